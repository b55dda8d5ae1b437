"""The `Language` protocol, and the types that its methods exchange.

A text is a sequence of tokens. A token is a tuple of readings, the default one first, and a reading is one or
more lower-case words separated by spaces. In English, "371" is one token, read as "three hundred and seventy
one", "three seven one" and so on.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

from babblelab.stimuli.phones import Phones, Pronunciation

type Token = tuple[str, ...]
type TextDirection = Literal["ltr", "rtl"]


class WrittenText(NamedTuple):
    """A target or a response, with its readings."""

    text: str  # the default reading; "" if there are no words
    tokens: tuple[Token, ...] = ()  # empty if `text` is the only reading
    currencies: frozenset[str] = frozenset()

    def list_tokens(self) -> list[Token]:
        """Return the tokens, which are the single words of a text that has one reading."""
        return list(self.tokens) or [(word,) for word in self.text.split()]


class PhoneInventory(Protocol):
    """The phones of a language, and their notation.

    A pronunciation may carry stress and tones. Its *segments* are its consonants and vowels without those.

    Attributes:
        notation: "ARPAbet" or "IPA".
        segments: The native segments, in the order in which figures show them.
        tones: The name of each tone's symbol. It is empty unless tones are scored.
        has_contrastive_stress: Whether stress alone makes two words different in scoring.
        named_merges: For each dialect's merger, a pattern over space-separated segments and its replacement.
    """

    notation: str
    segments: Phones
    tones: Mapping[str, str]
    has_contrastive_stress: bool
    named_merges: Mapping[str, tuple[str, str]]

    def parse_phones(self, text: str) -> Phones:
        """Parse a user's transcription, raising `InputError` if it is invalid. Blank text gives ()."""

    def format_phones(self, phones: Iterable[str]) -> str:
        """Return `phones` as they appear in a scored table."""

    def list_segments(self, phones: Iterable[str]) -> Phones:
        """Return `phones` without stress and tones."""

    def is_vowel(self, segment: str) -> bool:
        """Return whether `segment` is a vowel or a diphthong."""

    def is_stressed(self, phone: str) -> bool:
        """Return whether `phone` is a vowel with primary stress."""

    def get_features(self, segment: str) -> Mapping[str, str]:
        """Return the value of each feature of a consonant, such as its place. A vowel has none."""


class PronunciationLexicon(Protocol):
    """The pronunciations of one language, with a user's additions."""

    def __contains__(self, word: str) -> bool:
        """Return whether `word` is a known word."""

    def has_addition(self, word: str) -> bool:
        """Return whether the user's additions include the word or phrase."""

    def is_spelled_out(self, word: str) -> bool:
        """Return whether `word` is pronounced as the names of its letters."""

    def pronounce(self, word: str) -> Pronunciation:
        """Return the citation form of a word or phrase, raising `InputError` if it has none."""

    def list_variants(self, word: str) -> tuple[Phones, ...]:
        """List the pronunciations of `word`, citation form first, raising `InputError` if it has none."""


class Language(Protocol):
    """The text normalisation, pronunciations and phone inventory of a language.

    Attributes:
        tag: Its BCP 47 tag, such as "de" or "es-419".
        code: The first subtag of `tag`, which names its message catalogue and is Whisper's code for it.
        name: Its English name.
        direction: The direction of its script, as in HTML's `dir`.
        is_best_effort: Whether its pronunciations are unchecked. If so, words are compared by spelling.
        inventory: Its phones.
        methods: The sentences on normalisation and pronunciations in a report's section on methods.
    """

    tag: str
    code: str
    name: str
    direction: TextDirection
    is_best_effort: bool
    inventory: PhoneInventory
    methods: str

    def normalise_text(self, text: str) -> str:
        """Return `text` in lower case, without punctuation and with digits as words."""

    def parse_text(self, text: str) -> WrittenText:
        """Split `text` into the words that are scored, with every reading of its numbers and symbols."""

    def create_lexicon(self, additions: Mapping[str, str] | None = None) -> PronunciationLexicon:
        """Return the lexicon, in which `additions` gives the user's transcription of some words."""

    def compute_spelling_key(self, word: str) -> str:
        """Return a key that all the standard spellings of `word` share."""

    def expand_contraction(self, word: str) -> tuple[str, ...]:
        """Return the full forms of `word`, or none if it is not a contraction or an elided form."""

    def is_compound(self, closed_form: str, parts: Sequence[str], lexicon: PronunciationLexicon) -> bool:
        """Return whether `closed_form` means the same as `parts`, whose letters it joins."""

    def correct_spelling(
        self, word: str, vocabulary: Iterable[str], lexicon: PronunciationLexicon
    ) -> tuple[str, str] | None:
        """Correct a typed word that is not in `lexicon`, given the table's targets and choices.

        Returns:
            The standard spelling and the review table's label for the correction, or None.
        """
