"""`IpaLanguage`, the base of every language but English: tokenisation, word lists and pronunciations.

A subclass sets its attributes, and overrides a method where its orthography needs that.
"""

import re
import threading
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache

from babblelab.stimuli.errors import InputError
from babblelab.stimuli.espeak import LANGUAGE_SWITCH, phonemise_word
from babblelab.stimuli.languages.ipa import STRESS, IpaInventory
from babblelab.stimuli.languages.numbers import CURRENCY_SYMBOLS, NumberFormat, NumberReader
from babblelab.stimuli.languages.protocol import (
    PhoneInventory,
    PronunciationLexicon,
    TextDirection,
    Token,
    WrittenText,
)
from babblelab.stimuli.phones import Phones, Pronunciation, join_pronunciations
from babblelab.stimuli.text import APOSTROPHES

MAX_WORD_CHARACTERS = 100
MAX_CACHED_WORDS = 50_000
# Any other character that is not a letter, a mark or a digit becomes a semicolon.
SYNTAX_CHARACTERS = f" '.,:;(%&°\u2212-{CURRENCY_SYMBOLS}"
LETTER = rf"[^\d{re.escape(SYNTAX_CHARACTERS)}]"  # unlike \w, it includes the vowel signs of Indic scripts
_WORD_LIST_LOCK = threading.Lock()  # without it, each of a web worker's threads would load its own list


class _CharacterFilter(dict[int, str]):
    """A table for `str.translate` that drops invisible characters and unifies other punctuation."""

    def __missing__(self, code: int) -> str:
        char, category = chr(code), unicodedata.category(chr(code))
        is_kept = category[0] in "LM" or category == "Nd" or char in SYNTAX_CHARACTERS
        is_invisible = category == "Cf" or "VARIATION SELECTOR" in unicodedata.name(char, "")
        self[code] = "" if is_invisible else char if is_kept else " " if char.isspace() else ";"
        return self[code]


_CHARACTER_FILTER = _CharacterFilter()


def parse_exceptions(text: str) -> dict[str, str]:
    """Parse entries such as "porc,porcs=pɔʁ", separated by white space, into the IPA of each word."""
    entries = (entry.split("=") for entry in text.split())
    return {word: ipa for words, ipa in entries for word in words.split(",")}


class IpaLanguage:
    """A `Language` whose phones are in IPA.

    Attributes:
        voice: eSpeak's voice for it.
        script: The start of the Unicode names of its letters, or "" for any script.
        number_format: How it writes and reads numbers.
        abbreviations: The readings of each abbreviation, separated by "|".
        exceptions: The IPA of the words that eSpeak misreads. "|" separates variants.
        phone_rules: Corrections of eSpeak's output. Each has a pattern that must be in the spelling, a
            pattern over the space-separated phones, and its replacement.
        espeak_symbols: eSpeak's symbol for each phone that it writes differently.
        word_list: The name of its list of words in pyspellchecker, or "" if every word counts as known.
        plain_spellings: For each letter that some keyboards lack, what is typed in its place.
    """

    tag: str
    name: str
    voice: str
    methods: str
    ipa: IpaInventory
    direction: TextDirection = "ltr"
    is_best_effort = False
    script = "LATIN"
    number_format = NumberFormat()
    abbreviations: Mapping[str, str] = {}
    exceptions: Mapping[str, str] = {}
    phone_rules: Sequence[tuple[str, str, str]] = ()
    espeak_symbols: Mapping[str, str] = {}
    word_list = ""
    plain_spellings: Mapping[str, str] = {}

    def __init__(self) -> None:
        self.code = self.tag.partition("-")[0]
        self.inventory: PhoneInventory = self.ipa
        self._numbers = NumberReader(self.number_format)
        self._token_pattern = re.compile(
            rf"{self._numbers.pattern}|(?P<word>{self._get_word_pattern()})|(?P<symbol>[&%°{CURRENCY_SYMBOLS}])"
        )
        self._plain_table = str.maketrans(dict(self.plain_spellings))
        self.predict_variants = lru_cache(MAX_CACHED_WORDS)(self._predict_variants)

    def normalise_text(self, text: str) -> str:
        return self.parse_text(text).text

    def parse_text(self, text: str) -> WrittenText:
        tokens = list(self._generate_tokens(self.clean_text(text)))
        default_reading = " ".join(token[0] for token in tokens)
        return WrittenText(default_reading, tuple(tokens) if any(len(token) > 1 for token in tokens) else ())

    def clean_text(self, text: str) -> str:
        """Return `text` in lower case and Unicode's compatibility form. Unlike case folding, it keeps ß."""
        return unicodedata.normalize("NFKC", text.translate(APOSTROPHES)).lower().translate(_CHARACTER_FILTER)

    def split_word(self, word: str) -> list[str]:
        """Split a run of letters into the units that are scored as words."""
        return [word]

    def create_lexicon(self, additions: Mapping[str, str] | None = None) -> PronunciationLexicon:
        return IpaLexicon(self, additions)

    def compute_spelling_key(self, word: str) -> str:
        return word.replace("'", "")

    def expand_contraction(self, word: str) -> tuple[str, ...]:
        return ()

    def is_compound(self, closed_form: str, parts: Sequence[str], lexicon: PronunciationLexicon) -> bool:
        return not closed_form.isdecimal()

    def correct_spelling(
        self, word: str, vocabulary: Iterable[str], lexicon: PronunciationLexicon
    ) -> tuple[str, str] | None:
        spelling = self.restore_letters(word, vocabulary)
        return None if spelling == word else (spelling, "other spelling")

    def is_word(self, word: str) -> bool:
        """Return whether a normalised word is in the language's word list."""
        return not self.word_list or word in self.exceptions or word in self.load_word_counts()

    def restore_letters(self, word: str, vocabulary: Iterable[str] = ()) -> str:
        """Return the word that `word` spells with `plain_spellings`, unless it is a word itself.

        A word of `vocabulary` is preferred, and then the most frequent one.
        """
        if not any(map(word.__contains__, self.plain_spellings.values())) or self.is_word(word):
            return word
        key, counts = word.translate(self._plain_table), self.load_word_counts()
        table_words = [other for other in vocabulary if not other.isascii()]
        for words in (table_words, self._words_by_plain_spelling.get(key, ())):
            if candidates := [other for other in words if self._is_plain_spelling(word, key, other)]:
                return max(sorted(candidates), key=lambda other: counts.get(other, 0))
        return word

    def load_word_counts(self) -> Mapping[str, int]:
        """Load the frequency of each word of `word_list`."""
        with _WORD_LIST_LOCK:
            return self._word_counts

    def respell_word(self, word: str) -> str:
        """Return a spelling of `word` that eSpeak's rules read correctly."""
        return word

    def is_read_by_voice(self, text: str) -> bool:
        """Return whether a text-to-speech voice is given the spelling of `text`, rather than its phones."""
        return len(text.split()) > 1

    def transcribe_for_voice(self, phones: Phones, espeak_ipa: str) -> str:
        """Return `phones` for a voice that was trained on eSpeak, preferring `espeak_ipa` if it agrees."""
        if self.ipa.convert_espeak_ipa(espeak_ipa) == phones:
            return espeak_ipa
        if not any(map(self.ipa.is_stressed, phones)):
            index = next((index for index, phone in enumerate(phones) if self.ipa.is_vowel(phone)), 0)
            phones = (*phones[:index], STRESS, *phones[index:])
        ipa = "".join(phones)
        for symbol, espeak_symbol in self.espeak_symbols.items():
            ipa = ipa.replace(symbol, espeak_symbol)
        return unicodedata.normalize("NFD", ipa)

    def _get_word_pattern(self) -> str:
        return f"{LETTER}+(?:'{LETTER}+)*"

    def _generate_tokens(self, text: str) -> Iterator[Token]:
        follows_number = False
        for match in self._token_pattern.finditer(text):
            if word := match["word"]:
                unit_readings = self.number_format.units.get(word) if follows_number else None
                if expansions := unit_readings or self.abbreviations.get(word):
                    yield word, *map(self._split_reading, expansions.split("|"))
                else:
                    yield from zip(self.split_word(word), strict=True)
            else:
                symbol = match["symbol"]
                readings = self._numbers.read_symbol(symbol) if symbol else self._numbers.list_readings(match)
                if token := tuple(filter(None, dict.fromkeys(map(self._split_reading, readings)))):
                    yield token
            follows_number = not match["word"]

    def _split_reading(self, reading: str) -> str:
        runs = re.findall(rf"\d+|{self._get_word_pattern()}", self.clean_text(reading))
        return " ".join(word for run in runs for word in self.split_word(run))

    def _is_plain_spelling(self, word: str, key: str, other: str) -> bool:
        """Check whether `word`, whose plainest spelling is `key`, is `other` with some letters replaced."""
        if other.translate(self._plain_table) != key:
            return False
        return bool(
            re.fullmatch("".join(f"(?:{char}|{char.translate(self._plain_table)})" for char in other), word)
        )

    @cached_property
    def _word_counts(self) -> Mapping[str, int]:
        from spellchecker import SpellChecker

        return SpellChecker(language=self.word_list).word_frequency.dictionary

    @cached_property
    def _words_by_plain_spelling(self) -> dict[str, list[str]]:
        words = defaultdict(list)
        for word in self.load_word_counts():
            if not word.isascii():
                words[word.translate(self._plain_table)].append(word)
        return words

    def _predict_variants(self, word: str) -> tuple[Phones, ...]:
        """Return the pronunciations of a normalised word, or none if it cannot be read."""
        word = self.restore_letters(word)
        if word in self.exceptions:
            return tuple(map(self.ipa.parse_phones, self.exceptions[word].split("|")))
        is_in_script = all(char == "'" or unicodedata.name(char, "").startswith(self.script) for char in word)
        if not is_in_script or len(word) > MAX_WORD_CHARACTERS:
            return ()
        ipa = phonemise_word(self.respell_word(word), self.voice)
        if LANGUAGE_SWITCH.search(ipa) and not self.script and not word.isascii():
            return ()  # eSpeak names the characters in English
        text = " ".join(self.ipa.convert_espeak_ipa(LANGUAGE_SWITCH.sub("", ipa)))
        for spelling_pattern, pattern, replacement in self.phone_rules:
            if re.search(spelling_pattern, word):
                text = re.sub(pattern, replacement, text)
        return (tuple(text.split()),) if text else ()


class IpaLexicon:
    """The `PronunciationLexicon` of an `IpaLanguage`. `additions` gives IPA by word, and overrides eSpeak."""

    def __init__(self, language: IpaLanguage, additions: Mapping[str, str] | None = None) -> None:
        self.language = language
        self._additions = {
            language.parse_text(word).text: language.inventory.parse_phones(text)
            for word, text in (additions or {}).items()
        }
        if blank_words := [word for word, phones in self._additions.items() if not phones]:
            raise InputError(f"The addition {blank_words[0]!r} to the lexicon has no phones.")

    def __contains__(self, word: str) -> bool:
        spelling = self.language.parse_text(word).text
        return spelling in self._additions or (" " not in spelling and self.language.is_word(spelling))

    def has_addition(self, word: str) -> bool:
        return self.language.parse_text(word).text in self._additions

    def is_spelled_out(self, word: str) -> bool:
        return False

    def pronounce(self, word: str) -> Pronunciation:
        spelling = self.language.parse_text(word).text
        if spelling in self._additions:
            return Pronunciation(self._additions[spelling], "user")
        if " " in spelling:
            return join_pronunciations(list(map(self.pronounce, spelling.split())))
        return Pronunciation(self.list_variants(word)[0], "dictionary" if spelling in self else "guessed")

    def list_variants(self, word: str) -> tuple[Phones, ...]:
        spelling = self.language.parse_text(word).text
        if spelling in self._additions or " " in spelling:
            return (self.pronounce(spelling).phones,)
        if spelling and (variants := self.language.predict_variants(spelling)):
            return variants
        raise InputError(
            f"The phones of {word[:MAX_WORD_CHARACTERS]!r} cannot be found in {self.language.name}. Check "
            "its spelling and its language, or give its phones in IPA."
        )
