"""ARPAbet as CMUdict writes it, and its conversion to and from the IPA symbols of eSpeak NG.

There are 39 phones. A vowel may carry a stress digit: 0, 1 or 2.
"""

# ruff: noqa: RUF001

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from babblelab.stimuli.errors import InputError

type Phones = tuple[str, ...]
type PronunciationSource = Literal["user", "dictionary", "guessed"]

VOWELS = frozenset({"AA", "AE", "AH", "AO", "AW", "AY", "EH", "ER", "EY", "IH", "IY", "OW", "OY", "UH", "UW"})
CONSONANTS = frozenset({*"BDFGKLMNPRSTVWYZ", "CH", "DH", "HH", "JH", "NG", "SH", "TH", "ZH"})
PHONES: Phones = tuple(sorted(VOWELS | CONSONANTS))
SYMBOLS = frozenset(PHONES) | {vowel + stress for vowel in VOWELS for stress in "012"}

_CONSONANTS_BY_FEATURE = {
    "voicing": {"voiceless": "P T K CH F TH S SH HH", "voiced": "B D G JH V DH Z ZH M N NG L R W Y"},
    "place": {
        "labial": "P B M F V W",
        "dental": "TH DH",
        "alveolar": "T D N S Z L R",
        "palatal": "CH JH SH ZH Y",
        "velar": "K G NG",
        "glottal": "HH",
    },
    "manner": {
        "stop": "P B T D K G",
        "affricate": "CH JH",
        "fricative": "F V TH DH S Z SH ZH HH",
        "nasal": "M N NG",
        "approximant": "L R W Y",
    },
}
CONSONANT_FEATURES = {  # feature -> consonant -> value
    feature: {phone: value for value, phones in phones_by_value.items() for phone in phones.split()}
    for feature, phones_by_value in _CONSONANTS_BY_FEATURE.items()
}

STRESS_DIGITS = {"\u02c8": "1", "\u02cc": "2"}
STRESS_MARKS = {digit: mark for mark, digit in STRESS_DIGITS.items()}
# fmt: off
IPA_TO_ARPABET = {
    "aɪ": "AY", "aʊ": "AW", "eɪ": "EY", "oʊ": "OW", "ɔɪ": "OY", "ɜːɹ": "ER", "ɚɹ": "ER", "ɜ": "ER", "ɚ": "ER",
    "ɑ": "AA", "a": "AE", "æ": "AE", "ʌ": "AH", "ə": "AH", "ɐ": "AH", "ɔ": "AO", "oːɹ": "AO R", "o": "OW",
    "ɛ": "EH", "e": "EY", "ɪ": "IH", "ᵻ": "IH", "i": "IY", "ʊ": "UH", "u": "UW",
    "tʃ": "CH", "dʒ": "JH", "ð": "DH", "θ": "TH", "ʃ": "SH", "ʒ": "ZH", "ŋ": "NG", "h": "HH", "j": "Y",
    "ɡ": "G", "ɹ": "R", "ɾ": "T", "ʔ": "T", "x": "K", "ɬ": "L", "n\u0329": "AH N", "l\u0329": "AH L",
    "\u0303": "N", **{letter: letter.upper() for letter in "bdfklmnprstvwz"},
}
AMERICAN_IPA = {
    "AA": "ɑː", "AE": "æ", "AH": "ʌ", "AH0": "ə", "AO": "ɔː", "AW": "aʊ", "AY": "aɪ", "EH": "ɛ", "ER": "ɜː",
    "ER0": "ɚ", "EY": "eɪ", "IH": "ɪ", "IY": "iː", "IY0": "i", "OW": "oʊ", "OY": "ɔɪ", "UH": "ʊ", "UW": "uː",
    "CH": "tʃ", "DH": "ð", "G": "ɡ", "HH": "h", "JH": "dʒ", "NG": "ŋ", "R": "ɹ", "SH": "ʃ", "TH": "θ",
    "Y": "j", "ZH": "ʒ",
}
# fmt: on
BRITISH_IPA = AMERICAN_IPA | {"AA": "ɒ", "AE": "a", "ER0": "ə", "OW": "əʊ"}
IPA_SYMBOL = re.compile("|".join(sorted([*IPA_TO_ARPABET, *STRESS_DIGITS], key=len, reverse=True)))


@dataclass(frozen=True)
class Pronunciation:
    """Phones with their stress digits, and their source."""

    phones: Phones
    source: PronunciationSource


def join_pronunciations(parts: Sequence[Pronunciation]) -> Pronunciation:
    """Join the words of a phrase, which is "guessed" if any word is."""
    sources = {part.source for part in parts}
    source: PronunciationSource = (
        "guessed" if "guessed" in sources else "user" if "user" in sources else "dictionary"
    )
    return Pronunciation(tuple(phone for part in parts for phone in part.phones), source)


def parse_phones(text: str) -> Phones:
    """Parse text such as "B AA1 D" or "/b aa d/", keeping stress digits. Blank text gives ()."""
    phones = tuple(re.findall(r"[^\s,./\[\]]+", text.upper()))
    for phone in phones:
        if phone not in SYMBOLS:
            raise InputError(
                f"{phone!r} in {text!r} is not an ARPAbet phone. Write phones with spaces between them, "
                f"as in 'B AA1 D', from: {' '.join(PHONES)}."
            )
    return phones


def strip_stress(phones: Iterable[str]) -> Phones:
    """Return the phones without their stress digits."""
    return tuple(phone.rstrip("012") for phone in phones)


def to_ipa(phones: Phones, british: bool = False) -> str:
    """Convert to IPA, with stress marks before vowels. Without stress digits, the first vowel is stressed."""
    if not any(phone[-1].isdigit() for phone in phones):
        first_vowel = next((index for index, phone in enumerate(phones) if phone in VOWELS), None)
        phones = tuple(f"{phone}1" if index == first_vowel else phone for index, phone in enumerate(phones))
    bases = strip_stress(phones)
    symbols = []
    for phone, base, next_base in zip(phones, bases, (*bases[1:], None), strict=True):
        table = BRITISH_IPA if british and not (base == "AA" and next_base in ("R", None)) else AMERICAN_IPA
        symbols.append(STRESS_MARKS.get(phone[-1], "") + table.get(phone, table.get(base, base.lower())))
    return "".join(symbols)


def to_arpabet(ipa: str) -> Phones:
    """Convert eSpeak's American IPA to phones with stress digits, ignoring unknown symbols."""
    phones: list[str] = []
    stress = "0"
    for symbol in IPA_SYMBOL.findall(ipa):
        if symbol in STRESS_DIGITS:
            stress = STRESS_DIGITS[symbol]
            continue
        for phone in IPA_TO_ARPABET[symbol].split():
            if phone in VOWELS:
                phones.append(phone + stress)
                stress = "0"
            elif phones[-1:] != [phone]:  # English has no geminates
                phones.append(phone)
    return tuple(phones)
