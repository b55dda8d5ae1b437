"""Hanyu Pinyin: splitting typed text into syllables, and each syllable's phones in IPA.

A normalised syllable has its tone as a digit, 5 for the neutral tone, or no digit if the tone is not given:
"lü4", "ma5", "ma". Its phones are an initial, a glide, a vowel and a nasal, each where present, and then one
of `TONES` or `NO_TONE`.
"""

# ruff: noqa: RUF001

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cache

from babblelab.stimuli.errors import InputError
from babblelab.stimuli.languages.ipa import IpaInventory
from babblelab.stimuli.phones import Phones

TONES = {"1": "˥", "2": "˧˥", "3": "˨˩˦", "4": "˥˩", "5": "˧"}
NO_TONE = "."  # IPA's syllable break
TONE_DIGITS = {"\u0304": "1", "\u0301": "2", "\u030c": "3", "\u0306": "3", "\u0300": "4"}
INITIALS = {
    "b": "p", "p": "pʰ", "m": "m", "f": "f", "d": "t", "t": "tʰ", "n": "n", "l": "l", "g": "k", "k": "kʰ",
    "h": "x", "j": "tɕ", "q": "tɕʰ", "x": "ɕ", "zh": "ʈʂ", "ch": "ʈʂʰ", "sh": "ʂ", "r": "ʐ", "z": "ts",
    "c": "tsʰ", "s": "s",
}  # fmt: skip
# Each final in its full spelling. Vowels are phonemic, so that -an and -ang differ in one phone.
FINALS = {
    "a": "a", "o": "o", "e": "ɤ", "er": "ɚ", "ai": "ai", "ei": "ei", "ao": "au", "ou": "ou", "an": "a n",
    "en": "ɤ n", "ang": "a ŋ", "eng": "ɤ ŋ", "ong": "u ŋ", "i": "i", "ia": "j a", "io": "j o", "ie": "j e",
    "iao": "j au", "iou": "j ou", "ian": "j a n", "in": "i n", "iang": "j a ŋ", "ing": "i ŋ", "iong": "j u ŋ",
    "u": "u", "ua": "w a", "uo": "w o", "uai": "w ai", "uei": "w ei", "uan": "w a n", "uen": "w ɤ n",
    "uang": "w a ŋ", "ueng": "w ɤ ŋ", "ü": "y", "üe": "ɥ e", "üan": "ɥ a n", "ün": "y n",
}  # fmt: skip
# The spelling rules of pinyin, reversed.
EXPANSIONS = (
    (r"^(?:yu|yü)", "ü"), (r"(?<=[jqx])u|(?<=[nl])u(?=e)", "ü"), (r"^yi?", "i"), (r"^wu?", "u"),
    (r"iu$", "iou"), (r"ui$", "uei"), (r"un$", "uen"), (r"(?<=[bpmf])o$", "uo"),
)  # fmt: skip
APICAL_INITIALS = ("z", "c", "s", "zh", "ch", "sh", "r")
SEGMENTS = " ".join([*INITIALS.values(), "ŋ j w ɥ i y ɨ u e ɤ o a ɚ ai ei au ou"])
# Other conventions of transcription.
REWRITES = [
    ("[ɹɻzʐ]\u0329|[ɿʅɯ]", "ɨ"), ("[ː\u032f]", ""), ("tʂ", "ʈʂ"), ("ɻ", "ʐ"), ("[hχ]", "x"),
    ("ɪ", "i"), ("ʊ", "u"), ("[ɑæ]|ɛ(?=n)", "a"), ("ɛ", "e"), ("ə", "ɤ"), ("ɔ", "o"),
]  # fmt: skip
MAX_SYLLABLE_LETTERS = 7
MAX_RUN_LETTERS = 200


@cache
def _load_syllables() -> dict[str, Phones]:
    """Return the segments of each syllable that some character has."""
    from pypinyin.constants import PINYIN_DICT
    from pypinyin.contrib.tone_convert import to_normal

    readings = {reading for cell in PINYIN_DICT.values() for reading in cell.split(",")}
    syllables = {to_normal(reading, v_to_u=True) for reading in readings}
    return {syllable: segments for syllable in syllables if (segments := _derive_segments(syllable))}


def _derive_segments(syllable: str) -> Phones:
    for pattern, replacement in EXPANSIONS:
        syllable = re.sub(pattern, replacement, syllable)
    initial = max((letters for letters in INITIALS if syllable.startswith(letters)), key=len, default="")
    final = syllable.removeprefix(initial)
    if final not in FINALS:
        return ()
    rime = "ɨ" if final == "i" and initial in APICAL_INITIALS else FINALS[final]
    return tuple(f"{INITIALS.get(initial, '')} {rime}".split())


def transcribe_syllable(syllable: str) -> Phones:
    """Return the phones of a normalised syllable, or none if Mandarin has no such syllable."""
    segments = _load_syllables().get(syllable.rstrip("12345"))
    return (*segments, TONES.get(syllable[-1], NO_TONE)) if segments else ()


def spell_pinyin(phones: Phones) -> str:
    """Return `phones` as pinyin with tone digits and v for ü, raising `InputError` if that is impossible."""
    spellings = {segments: syllable for syllable, segments in sorted(_load_syllables().items())}
    digits = {tone: digit for digit, tone in TONES.items()}
    syllables = split_at_tones(phones)
    if not all(syllable[:-1] in spellings and syllable[-1] in digits for syllable in syllables):
        raise InputError(f"{' '.join(phones)!r} is not a sequence of Mandarin syllables, each with its tone.")
    return " ".join(spellings[syllable[:-1]] + digits[syllable[-1]] for syllable in syllables).replace(
        "ü", "v"
    )


def split_at_tones(phones: Phones) -> list[Phones]:
    """Split a pronunciation into syllables, each of which ends with its tone or `NO_TONE`."""
    ends = [index + 1 for index, phone in enumerate(phones) if phone == NO_TONE or phone in TONES.values()]
    return [phones[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def split_syllables(run: str) -> list[str]:
    """Normalise lower-case pinyin without spaces, such as "nǐhǎo" or "lv4se4". Other text gives []."""
    syllables: list[str] = []
    run = unicodedata.normalize("NFD", run).replace("u\u0308", "v")
    for part, digit in re.findall(r"([^'\d]+)(\d?)", run):
        letters = re.findall(r"(.)([\u0300-\u036f]*)", part)
        spelling = "".join(letter for letter, _ in letters).replace("v", "ü")
        if spelling == "r" and syllables:  # "hua1r"
            syllables.append("er5")
            continue
        marks = [TONE_DIGITS.get(mark, "") for _, mark in letters]
        if len(spelling) > MAX_RUN_LETTERS or not (spans := _find_spans(spelling, marks)):
            return []
        for start, end in spans:
            tone = "".join(marks[start:end]) or (digit.replace("0", "5") if end == len(spelling) else "")
            if base := _look_up_spelling(spelling[start:end]):
                syllables.append(base + tone)
            else:  # the suffix -r is scored as its character, 儿
                syllables += [_look_up_spelling(spelling[start : end - 1]) + tone, "er5"]
    return syllables


def _look_up_spelling(spelling: str) -> str:
    """Return the standard spelling of a toneless syllable, or "" if there is none."""
    spelling = re.sub("(?<=[jqxy])ü", "u", re.sub("(?<=[nl])ue", "üe", spelling))
    return spelling if spelling in _load_syllables() else ""


def _find_spans(spelling: str, marks: list[str]) -> list[tuple[int, int]]:
    """Split `spelling` into the fewest syllables. By pinyin's rule, only the first starts with a, e or o."""
    best: dict[int, tuple[int, list[tuple[int, int]]]] = {len(spelling): (0, [])}
    for start in reversed(range(len(spelling))):
        for end in range(min(start + MAX_SYLLABLE_LETTERS, len(spelling)), start, -1):
            letters = spelling[start:end]
            has_suffix = not _look_up_spelling(letters)
            is_valid = not has_suffix or (letters[-1] == "r" and _look_up_spelling(letters[:-1]))
            if is_valid and end in best and len("".join(marks[start:end])) <= 1:
                cost = best[end][0] + 2 + has_suffix + 4 * (start > 0 and letters[0] in "aeo")
                if start not in best or cost < best[start][0]:
                    best[start] = (cost, [(start, end), *best[end][1]])
    return best.get(0, (0, []))[1]


class MandarinInventory(IpaInventory):
    """Mandarin's phones. A user's transcription is pinyin with tones, or IPA with tone letters."""

    tones: Mapping[str, str] = {symbol: f"tone {digit}" for digit, symbol in TONES.items()} | {"˧": "neutral"}

    def __init__(self) -> None:
        super().__init__(SEGMENTS, REWRITES)

    def parse_phones(self, text: str) -> Phones:
        if not re.search("[˥-˩.]", text):
            runs = list(map(split_syllables, re.findall(r"[^\s,/\[\]-]+", text.lower().replace("u:", "v"))))
            if all(runs) and all(map(transcribe_syllable, syllables := fill_neutral_tones(runs))):
                return tuple(phone for syllable in syllables for phone in transcribe_syllable(syllable))
        phones: list[str] = []
        for ipa, tone in re.findall(r"([^˥-˩.1-5]+)([˥-˩]+|[1-5]|\.|$)", text):
            if segments := self.list_segments(super().parse_phones(ipa)):
                phones += [*segments, self._parse_tone(tone, text)]
        return tuple(phones)

    def list_segments(self, phones: Iterable[str]) -> Phones:
        return super().list_segments(
            phone for phone in phones if phone != NO_TONE and phone not in self.tones
        )

    def get_features(self, segment: str) -> Mapping[str, str]:
        features = dict(super().get_features(segment))
        if features.pop("voicing", None):
            features["aspiration"] = "aspirated" if "ʰ" in segment else "unaspirated"
        return features

    def _parse_tone(self, tone: str, text: str) -> str:
        symbol = TONES.get(tone) or {"˧˩˧": "˨˩˦", "˨˩": "˨˩˦", "˥˥": "˥", "": NO_TONE}.get(tone, tone)
        if symbol != NO_TONE and symbol not in self.tones:
            raise InputError(f"{tone!r} in {text[:80]!r} is not a tone. Give one of {' '.join(self.tones)}.")
        return symbol


def fill_neutral_tones(runs: Iterable[list[str]]) -> list[str]:
    """Join lists of syllables. If any syllable has a tone, those without one have the neutral tone."""
    syllables = [syllable for run in runs for syllable in run]
    if not any(syllable[-1] in "1234" for syllable in syllables):
        return syllables
    return [syllable if syllable[-1].isdigit() else f"{syllable}5" for syllable in syllables]
