"""Phone inventories in the International Phonetic Alphabet (IPA).

A phone is a letter with its diacritics, or one of the language's affricates or diphthongs. Primary stress is
a prefix of its vowel, as in ("p", "a", "p", "ˈa"). Other stress, syllable breaks and tie bars are dropped.
"""

# ruff: noqa: RUF001, RUF002

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from babblelab.stimuli.errors import InputError
from babblelab.stimuli.phones import Phones

STRESS = "ˈ"
UNKNOWN_PHONE = "?"  # stands for a word that eSpeak cannot read
VOWEL_LETTERS = "iyɨʉɯuɪʏᵻʊeøɘɵɤoəɚɛœɜɝɞʌɔæɐaɶɑɒɿʅ"
VOICELESS_LETTERS = "ptʈckqʔɸfθsʃʂɕçxχħhɬʍɧʜʡ"
LETTERS_BY_FEATURE = {
    "place": {
        "labial": "pbmɱʙɸβfvʋwɥʍɓ",
        "dental": "θð",
        "alveolar": "tdnrɾszɬɮɹlɫɺɗ",
        "retroflex": "ʈɖɳɽʂʐɻɭ",
        "palatal": "ʃʒɕʑcɟɲçʝjʎʄ",
        "velar": "kɡŋxɣɰʟɠɧ",
        "uvular": "qɢɴʀχʁ",
        "glottal": "ħʕʔhɦʜʢʡ",
    },
    "manner": {
        "stop": "pbtdʈɖcɟkɡqɢʔɓɗʄɠʡ",
        "fricative": "ɸβfvθðszʃʒʂʐɕʑçʝxɣχʁħʕhɦɬɮʍɧʜʢ",
        "nasal": "mɱnɳɲŋɴ",
        "approximant": "ʋɹɻjɰlɫɭʎʟwɥ",
        "tap": "ɾɽɺ",
        "trill": "ʙrʀ",
    },
}
FEATURE_VALUES = {
    feature: {letter: value for value, letters in letters_by_value.items() for letter in letters}
    for feature, letters_by_value in LETTERS_BY_FEATURE.items()
}
LETTER = f"[{VOWEL_LETTERS}{''.join(FEATURE_VALUES['place'])}]"
DIACRITIC = "[\u0300-\u035b\u02b0-\u02b8\u02bc\u02d0\u02d1\u02de\u02e0-\u02e4\u207f]"
IGNORED_MARKS = re.compile("[ˌ.‿\u035c\u0361\u200d-]")
# Ligatures, and what people type in place of IPA's own symbols.
LOOKALIKES = str.maketrans(
    {
        "g": "ɡ",
        ":": "ː",
        "'": STRESS,
        "ʦ": "ts",
        "ʣ": "dz",
        "ʧ": "tʃ",
        "ʤ": "dʒ",
        "ʨ": "tɕ",
        "ʥ": "dʑ",
        "ε": "ɛ",
    }
)


class IpaInventory:
    """A `PhoneInventory` that maps eSpeak's and users' transcriptions to the same phonemes.

    Args:
        segments: The native consonants and vowels, separated by spaces. Other IPA letters are accepted too.
        rewrites: Patterns and their replacements, which remove allophones and notational variants. They are
            applied in order to each space-separated part of a transcription.
        named_merges: As in `PhoneInventory`.
        has_contrastive_stress: As in `PhoneInventory`.
    """

    notation = "IPA"
    tones: Mapping[str, str] = {}

    def __init__(
        self,
        segments: str,
        rewrites: Sequence[tuple[str, str]] = (),
        named_merges: Mapping[str, tuple[str, str]] | None = None,
        has_contrastive_stress: bool = False,
    ) -> None:
        self.segments: Phones = tuple(segments.split())
        self.named_merges: Mapping[str, tuple[str, str]] = named_merges or {}
        self.has_contrastive_stress = has_contrastive_stress
        self._rewrites = [(re.compile(pattern), replacement) for pattern, replacement in rewrites]
        units = [segment for segment in self.segments if len(re.findall(LETTER, segment)) > 1]
        letters = "|".join([*sorted(units, key=len, reverse=True), LETTER])
        self._symbol_pattern = re.compile(f"(?P<phone>(?:{letters}){DIACRITIC}*|\\?)|.")
        self._split_part = lru_cache(maxsize=10_000)(self._rewrite_and_split)

    def parse_phones(self, text: str) -> Phones:
        """Parse text such as "ʃ øː n" or "/ˈʃøːn/"."""
        symbols = self._split_symbols(text)
        for symbol, is_phone in symbols:
            if not is_phone and symbol != STRESS:
                raise InputError(
                    f"{symbol!r} in {text[:80]!r} is not an IPA symbol. Phones in this language are written "
                    f"in IPA, with or without spaces: {' '.join(self.segments)}."
                )
        return self._attach_stress(symbols)

    def convert_espeak_ipa(self, ipa: str) -> Phones:
        """Convert eSpeak's output for a word, ignoring unknown symbols. A monosyllable has no stress."""
        phones = self._attach_stress(self._split_symbols(ipa.replace(UNKNOWN_PHONE, "")))
        segments = self.list_segments(phones)
        return phones if sum(map(self.is_vowel, segments)) > 1 else segments

    def format_phones(self, phones: Iterable[str]) -> str:
        return " ".join(phones)

    def list_segments(self, phones: Iterable[str]) -> Phones:
        return tuple(phone.removeprefix(STRESS) for phone in phones)

    def is_vowel(self, segment: str) -> bool:
        return segment[0] in VOWEL_LETTERS

    def is_stressed(self, phone: str) -> bool:
        return phone[0] == STRESS

    def get_features(self, segment: str) -> Mapping[str, str]:
        letters = re.findall(LETTER, segment.replace("c\u0327", "ç"))
        if not letters or self.is_vowel(segment):
            return {}
        return {
            "voicing": "voiceless" if letters[0] in VOICELESS_LETTERS else "voiced",
            "place": FEATURE_VALUES["place"][letters[-1]],
            "manner": "affricate" if len(letters) > 1 else FEATURE_VALUES["manner"][letters[0]],
        }

    def _split_symbols(self, text: str) -> list[tuple[str, bool]]:
        """Return each symbol of `text`, and whether it is a phone."""
        return [symbol for part in re.findall(r"[^\s,/\[\]]+", text) for symbol in self._split_part(part)]

    def _rewrite_and_split(self, part: str) -> list[tuple[str, bool]]:
        part = unicodedata.normalize("NFD", part).replace("c\u0327", "ç").translate(LOOKALIKES)
        part = IGNORED_MARKS.sub("", part)
        for pattern, replacement in self._rewrites:
            part = pattern.sub(replacement, part)
        return [(match[0], bool(match["phone"])) for match in self._symbol_pattern.finditer(part)]

    def _attach_stress(self, symbols: Iterable[tuple[str, bool]]) -> Phones:
        phones, prefix = [], ""
        for symbol, is_phone in symbols:
            if symbol == STRESS:
                prefix = STRESS
            elif is_phone and self.is_vowel(symbol):
                phones.append(prefix + symbol)
                prefix = ""
            elif is_phone:
                phones.append(symbol)
        return tuple(phones)
