"""An utterance as a sequence of words, parsed from text with its punctuation and marks of focus.

A function word takes its weak form unless it is focused or ends a phrase. This module imports nothing heavy.
"""

import re
from dataclasses import dataclass, replace
from typing import Literal

from babblelab.stimuli.errors import InputError
from babblelab.stimuli.lexicon import Lexicon
from babblelab.stimuli.phones import VOWELS, Phones, PronunciationSource, parse_phones, strip_stress
from babblelab.stimuli.text import normalise_text

type Boundary = Literal["", "comma", "statement", "question", "rise"]

MAX_WORD_COUNT, MAX_PHONE_COUNT = 100, 400
MAX_WORD_PHONE_COUNT = 40
MAX_QUOTED_LENGTH = 60
FOCUS_MARK = "*"

TOKEN_PATTERN = re.compile(r"[\u2013\u2014]|--+|(?:[^\s\u2013\u2014-]|-(?!-))+")
PROSODIC_MARK_PATTERN = re.compile(r"[.,;:!?*\u2013\u2014\u2026]|--")
UNSPOKEN_SYMBOL_PATTERN = re.compile(r"[$\u00a3\u20ac\u00a5+=@#/\\<>\u00b0]|(?<!\w)-\d")
TRAILING_MARKS_PATTERN = re.compile(r"[\W_]*$")
TITLES = {"mr": "mister", "mrs": "missus", "dr": "doctor", "prof": "professor"}

WEAK_FORMS = {
    "a": "AH0", "an": "AH0 N", "the": "DH AH0", "of": "AH0 V", "to": "T AH0", "for": "F ER0",
    "from": "F R AH0 M", "was": "W AH0 Z", "can": "K AH0 N", "than": "DH AH0 N",
}  # fmt: skip
PREVOCALIC_WEAK_FORMS = {"the": "DH IY0", "to": "T UW0"}
# The words before which a long phrase may be divided.
PHRASE_OPENERS = frozenset({
    "and", "but", "or", "so", "because", "although", "if", "when", "while", "until", "unless", "that",
    "which", "who", "whom", "whose", "after", "before", "since", "as", "at", "by", "for", "from", "in",
    "into", "on", "onto", "over", "under", "through", "to", "with", "without", "about",
})  # fmt: skip
FUNCTION_WORDS = frozenset({
    "a", "an", "the", "of", "to", "for", "from", "at", "by", "in", "on", "with", "as", "and", "but", "or",
    "if", "than", "that", "i", "you", "he", "she", "it", "we", "they", "me", "him", "her", "us", "them", "my",
    "your", "his", "its", "our", "their", "am", "is", "are", "was", "were", "be", "been", "has", "have",
    "had", "do", "does", "did", "will", "would", "shall", "should", "can", "could", "must", "some", "i'm",
    "it's", "he's", "she's", "we're", "they're", "you're", "i'll", "we'll", "i've", "i'd",
})  # fmt: skip


@dataclass(frozen=True)
class SpokenWord:
    """One word of an utterance.

    Attributes:
        text: The normalised spelling.
        phones: ARPAbet with stress digits. A weak form has no stressed vowel.
        source: Where the pronunciation comes from.
        is_focused: Whether the word is marked for contrastive focus.
        boundary: The punctuation after the word. "rise" is a doubled question mark.
    """

    text: str
    phones: Phones
    source: PronunciationSource = "dictionary"
    is_focused: bool = False
    boundary: Boundary = ""

    @property
    def vowel_indices(self) -> list[int]:
        """The indices of the vowels in `phones`."""
        return [index for index, phone in enumerate(strip_stress(self.phones)) if phone in VOWELS]

    @property
    def is_stressed(self) -> bool:
        """Whether the word has a stressed vowel."""
        return any(phone[-1] in "12" for phone in self.phones)


@dataclass(frozen=True)
class Utterance:
    """The words of a text. The last one has a `boundary`."""

    words: tuple[SpokenWord, ...]

    @property
    def phones(self) -> Phones:
        """The phones of all words."""
        return tuple(phone for word in self.words for phone in word.phones)

    @property
    def source(self) -> PronunciationSource:
        """The least reliable source of any word's pronunciation."""
        sources = {word.source for word in self.words}
        return "guessed" if "guessed" in sources else "user" if "user" in sources else "dictionary"


def format_utterance_text(text: str) -> str:
    """Return the form of `text` that identifies its utterance: as typed if it has punctuation or focus."""
    return " ".join(text.split()) if PROSODIC_MARK_PATTERN.search(text) else normalise_text(text)


def parse_utterance(text: str, lexicon: Lexicon, phones: Phones = ()) -> Utterance:
    """Split `text` into words, and find their pronunciations in connected speech.

    Args:
        text: Words with punctuation. `*asterisks*` mark focus.
        lexicon: The source of pronunciations.
        phones: The pronunciation of the whole text, which is then treated as one word.

    Raises:
        InputError: `text` has no word, a symbol without one reading or an unpaired asterisk, or is too long.
    """
    quoted_text = repr(text if len(text) <= MAX_QUOTED_LENGTH else f"{text[:MAX_QUOTED_LENGTH]}...")
    if text.count(FOCUS_MARK) % 2:
        raise InputError(f"{quoted_text} has an unpaired asterisk. Mark focus as in 'the *red* door'.")
    if not phones and (symbol := UNSPOKEN_SYMBOL_PATTERN.search(text)):
        raise InputError(f"{quoted_text} contains {symbol[0]!r}. Write it in words, as it should be said.")
    words = _split_words(text)
    if not words:
        raise InputError(f"{quoted_text} has no letters, so its phones cannot be found or guessed.")
    if len(words) > MAX_WORD_COUNT:
        raise InputError(f"{quoted_text} has {len(words):,} words, but the limit is {MAX_WORD_COUNT}.")
    words[-1] = replace(words[-1], boundary=words[-1].boundary or "statement")
    if phones or lexicon.has_addition(text):
        pronunciation = phones or lexicon.pronounce(text).phones
        words = [replace(words[-1], text=normalise_text(text), phones=pronunciation, source="user")]
    else:
        pronunciations = [lexicon.pronounce(word.text, spell_out=True) for word in words]
        words = [
            replace(word, phones=pronunciation.phones, source=pronunciation.source)
            for word, pronunciation in zip(words, pronunciations, strict=True)
        ]
    for word in words:
        _validate_word(word)
    words = [_add_default_stress(word) for word in words]
    utterance = Utterance(
        tuple(map(_weaken_word, [None, *words[:-1]], words, [*words[1:], None], strict=True))
    )
    if (phone_count := len(utterance.phones)) > MAX_PHONE_COUNT:
        raise InputError(f"{quoted_text} has {phone_count:,} phones, but the limit is {MAX_PHONE_COUNT}.")
    return utterance


def _split_words(text: str) -> list[SpokenWord]:
    """Return the words of `text` with their focus and punctuation, and without phones."""
    words: list[SpokenWord] = []
    is_in_focus = False
    for token in TOKEN_PATTERN.findall(text):
        is_focused = is_in_focus or FOCUS_MARK in token.rstrip(".,;:!?")[:-1]
        is_in_focus ^= token.count(FOCUS_MARK) % 2 == 1
        spellings = normalise_text(token).split()
        marks = token[TRAILING_MARKS_PATTERN.search(token).start() :]  # type: ignore[union-attr]
        if len(spellings) == 1 and spellings[0] in TITLES:
            spellings, marks = [TITLES[spellings[0]]], marks.removeprefix(".")
        elif len(spellings) > 1 and all(len(spelling) == 1 for spelling in spellings):  # as in U.S.
            spellings = ["ay" if spelling == "a" else spelling for spelling in spellings]
            marks = marks.removeprefix(".")
        words += [SpokenWord(spelling, (), is_focused=is_focused) for spelling in spellings]
        if words and (boundary := _classify_punctuation(marks)):
            words[-1] = replace(words[-1], boundary=boundary)
    return words


def _classify_punctuation(marks: str) -> Boundary:
    if "?" in marks:
        return "rise" if "??" in marks else "question"
    if re.search(r"[.!;:]", marks) and ".." not in marks:
        return "statement"
    return "comma" if re.search(r"[,.\u2013\u2014\u2026]|--|^-$", marks) else ""


def _validate_word(word: SpokenWord) -> None:
    if not word.vowel_indices:
        raise InputError(
            f"{word.text!r} ({' '.join(word.phones)}) has no vowel. Syllabic consonants are not supported."
        )
    if len(word.phones) > MAX_WORD_PHONE_COUNT:
        raise InputError(
            f"{word.text[:MAX_QUOTED_LENGTH]!r} has {len(word.phones)} phones, but the limit for one word is "
            f"{MAX_WORD_PHONE_COUNT}."
        )


def _add_default_stress(word: SpokenWord) -> SpokenWord:
    """Give every vowel a stress digit. If none is stressed, the first gets primary stress."""
    phones = [f"{phone}0" if phone in VOWELS else phone for phone in word.phones]
    if not word.is_stressed:
        phones[word.vowel_indices[0]] = f"{phones[word.vowel_indices[0]][:-1]}1"
    return replace(word, phones=tuple(phones))


def _weaken_word(
    previous_word: SpokenWord | None, word: SpokenWord, next_word: SpokenWord | None
) -> SpokenWord:
    if word.text not in FUNCTION_WORDS or word.is_focused or word.source == "user" or next_word is None:
        return word
    if word.boundary:
        return word
    if word.text == "a" and (previous_word is None or previous_word.boundary):
        return replace(
            word, phones=("EY0",)
        )  # as in careful speech: after a pause, a schwa is heard as "the"
    is_prevocalic = next_word.vowel_indices[0] == 0
    form = (is_prevocalic and PREVOCALIC_WEAK_FORMS.get(word.text)) or WEAK_FORMS.get(word.text)
    unstressed_phones = tuple(re.sub("[12]", "0", phone) for phone in word.phones)
    return replace(word, phones=parse_phones(form) if form else unstressed_phones)
