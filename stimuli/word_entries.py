"""The words that a user asks to synthesise: collecting them, finding their phones, and logging the result.

CMUdict and G2P read some syllables letter by letter ("ba" as B IY2 EY1). Only the typed case shows whether
that is intended, so an entry keeps its case until its phones are known.
"""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import cast

from babblelab.stimuli.errors import InputError
from babblelab.stimuli.languages.word_lists import read_typed_words
from babblelab.stimuli.lexicon import Lexicon
from babblelab.stimuli.phones import SYMBOLS, VOWELS, Phones, Pronunciation, parse_phones
from babblelab.stimuli.text import normalise_text

logger = logging.getLogger(__name__)

type Word = str | tuple[str, Phones | str | None]  # a spelling, or a spelling and its ARPAbet phones

MAX_LOGGED_WORDS = 20
TYPED_WORD = re.compile(r"[^\W\d_]+(?:['\u2019][^\W\d_]+)*")
PHONES_ADVICE = "in a word list (--words-file, --lexicon), or in Python as a pair of a word and its phones"


def collect_words(words: Iterable[Word] | Word, words_file: Path | str | None = None) -> list[Word]:
    """Return `words` (one entry or several), followed by the entries of `words_file`.

    Raises:
        InputError: `words_file` is invalid, or phones are given as a word of their own.
    """
    is_single_entry = isinstance(words, str) or _is_word_and_phones(words)
    entries = cast("list[Word]", [words] if is_single_entry else list(words))
    for entry in entries:
        if isinstance(entry, str) and _is_arpabet(entry):
            raise InputError(f"{entry!r} is ARPAbet, not a word. Put it after its word, {PHONES_ADVICE}.")
    return [*entries, *(read_typed_words(words_file) if words_file else ())]


def _is_word_and_phones(words: object) -> bool:
    """Distinguish the entry ("zog", "Z AA1 G") from two entries, such as ("bad", "ah")."""
    match words:
        case tuple((str(), None)):
            return True
        case tuple((str(spelling), str(phones))):
            symbols = re.findall(r"\w+", phones.upper())
            if len(symbols) == 1:
                return _is_arpabet(phones) or (phones in VOWELS and not spelling.isupper())
            # A majority suffices, so that a misspelt phone is reported as such.
            return 2 * sum(symbol in SYMBOLS for symbol in symbols) > len(symbols)
        case tuple((str(), [*phones])):
            return all(phone in SYMBOLS for phone in map(str, phones))
    return False


def _is_arpabet(text: str) -> bool:
    """Return whether `text` has only phones, with a stress digit that rules out a spelling."""
    symbols = re.findall(r"\w+", text.upper())
    return SYMBOLS.issuperset(symbols) and any(symbol[-1].isdigit() for symbol in symbols)


def get_spelling(entry: Word) -> str:
    """Return the entry's spelling as it was typed."""
    return entry if isinstance(entry, str) else entry[0]


def pronounce_entry(entry: Word, lexicon: Lexicon) -> tuple[str, Pronunciation]:
    """Return the normalised spelling and the pronunciation of an entry that passed `check_abbreviations`."""
    spelling, phones = (entry, None) if isinstance(entry, str) else entry
    if (text := normalise_text(spelling)) and phones:
        arpabet = phones if isinstance(phones, str) else " ".join(phones)
        return text, Pronunciation(parse_phones(arpabet), "user")
    return text, lexicon.pronounce(spelling, spell_out=True)


def check_abbreviations(entries: Sequence[Word], lexicon: Lexicon) -> None:
    """Reject the words that would be read letter by letter, unless their capitals show that intention.

    Raises:
        InputError: Such a word has no phones, and is in lower case or in a list that is all in capitals.
    """
    spellings = [get_spelling(entry) for entry in entries if isinstance(entry, str) or not entry[1]]
    words = [
        word for text in spellings if not lexicon.has_addition(text) for word in TYPED_WORD.findall(text)
    ]
    abbreviations = [word for word in dict.fromkeys(words) if lexicon.is_spelled_out(word)]
    if rejected_words := [word for word in abbreviations if sum(map(str.isupper, word)) < 2]:
        advice = f"If the letters are intended, type it in capitals: {rejected_words[0].upper()}."
    elif all(map(str.isupper, words)) and any(len(word) > 1 for word in {*words} - {*abbreviations}):
        # Where ordinary words are in capitals too, BA may still be a syllable, though BBC cannot be.
        rejected_words = [word for word in abbreviations if re.search("[AEIOU]", word)]
        advice = "If the letters are intended, type only the abbreviations in capitals."
    if not rejected_words:
        return
    word, *other_words = rejected_words
    phones = " ".join(lexicon.pronounce(word, spell_out=True).phones)
    others = f" The same applies to {_format_list(other_words)}." if other_words else ""
    raise InputError(
        f"{word!r} would be pronounced letter by letter, as an abbreviation: {phones}. "
        f"For a word or syllable, give its ARPAbet phones, as in 'ba B AA1', {PHONES_ADVICE}. "
        f"{advice}{others}"
    )


def log_pronunciations(entries: Iterable[tuple[str, Pronunciation]]) -> None:
    """Log the phones of each distinct word, and warn of each guess. A long list is summarised."""
    distinct_entries = list(dict.fromkeys(entries))
    for text, pronunciation in distinct_entries[:MAX_LOGGED_WORDS]:
        if pronunciation.source != "guessed":
            logger.info("%s: %s (%s)", text, " ".join(pronunciation.phones), pronunciation.source)
    guesses = [(text, guess.phones) for text, guess in distinct_entries if guess.source == "guessed"]
    for text, phones in guesses[:MAX_LOGGED_WORDS]:
        logger.warning("%r is not in the lexicon; guessed %s.", text, " ".join(phones))
    if len(distinct_entries) > MAX_LOGGED_WORDS:
        counts = Counter(pronunciation.source for _, pronunciation in distinct_entries)
        logger.info(
            "Sources of the phones of all %d words: %s. The manifest lists the phones of each.",
            len(distinct_entries),
            ", ".join(f"{source} {count}" for source, count in counts.items()),
        )


def _format_list(words: Sequence[str]) -> str:
    omitted_count = len(words) - MAX_LOGGED_WORDS
    return ", ".join(words[:MAX_LOGGED_WORDS]) + (f" and {omitted_count} more" if omitted_count > 0 else "")
