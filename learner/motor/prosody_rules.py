"""The default `ProsodyModel`: rules for clear American English.

Durations follow Klatt (1979): each rule scales the part of a phone's inherent duration that lies above its
minimum. Intonation is a sequence of tones on a declining baseline (Pierrehumbert 1980): a high accent on each
stressed word, and a nuclear contour that the punctuation selects.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from babblelab.learner.motor.prosody import PitchTarget, Prosody
from babblelab.learner.motor.segments import Manner, Segment, build_phrase_segments
from babblelab.learner.motor.utterance import PHRASE_OPENERS, Boundary, SpokenWord, Utterance

# The inherent and the minimum duration. AX is an unstressed AH.
DURATIONS_MS = {
    "AA": (240, 100), "AE": (230, 80), "AH": (140, 60), "AO": (240, 100), "AW": (260, 100), "AX": (120, 60),
    "AY": (250, 150), "EH": (150, 70), "ER": (180, 80), "EY": (190, 100), "IH": (135, 40), "IY": (155, 55),
    "OW": (220, 80), "OY": (280, 150), "UH": (160, 60), "UW": (210, 70),
    "B": (85, 60), "D": (75, 50), "G": (80, 60), "P": (90, 50), "T": (75, 50), "K": (80, 60),
    "M": (70, 60), "N": (60, 50), "NG": (95, 60), "CH": (140, 100), "JH": (110, 80),
    "F": (100, 80), "V": (60, 40), "TH": (90, 60), "DH": (50, 30), "S": (105, 60), "Z": (75, 40),
    "SH": (105, 80), "ZH": (70, 40), "HH": (80, 20), "L": (80, 40), "R": (80, 30), "W": (80, 60),
    "Y": (80, 40),
}  # fmt: skip
CLEAR_SPEECH_FACTOR = 1.3
# The articulators need this long to reach a target, whatever the rules give.
MIN_DURATIONS_S = dict.fromkeys(Manner, 0.06) | {Manner.FRICATIVE: 0.07}
FLAP_DURATION_S = 0.045

PAUSES_S: dict[Boundary, float] = {"": 0.06, "comma": 0.22, "statement": 0.5, "question": 0.5, "rise": 0.5}
MAX_PHRASE_SYLLABLES = 18
QUESTION_WORDS = frozenset({"what", "when", "where", "which", "who", "whom", "whose", "why", "how"})
UNACCENTED_FINAL_WORDS = frozenset({
    "it", "me", "him", "her", "us", "them", "you", "to", "for", "at", "with", "of", "from",
})  # fmt: skip

# In semitones from the speaker's pitch, or from the baseline for an accent.
BASELINE_START, BASELINE_END = 0.5, -1.5
ACCENT, FOCUS_ACCENT = 3.5, 7.0
FINAL_LOW, CONTINUATION_HIGH, QUESTION_HIGH = -4.5, 1.5, 8.0

UNSTRESSED_PRESSURE, FOCUS_PRESSURE, FINAL_PRESSURE = 0.9, 1.2, 0.8


@dataclass(frozen=True)
class _PhoneContext:
    """A phone of a phrase, as its first segment, with its word and the vowel of its syllable."""

    segment: Segment
    word: SpokenWord
    index_in_word: int
    nucleus_index: int  # in the word
    is_in_last_word: bool

    @property
    def is_vowel(self) -> bool:
        return self.segment.manner is Manner.VOWEL

    @property
    def has_stressed_syllable(self) -> bool:
        return self.word.phones[self.nucleus_index][-1] != "0"

    @property
    def is_in_last_rhyme(self) -> bool:
        return self.is_in_last_word and self.index_in_word >= self.word.vowel_indices[-1]


class RuleProsody:
    """The `ProsodyModel` named "rules"."""

    def plan_prosody(self, utterance: Utterance) -> Prosody:
        """Return the prosody of `utterance`."""
        durations_s: list[float] = []
        pauses_s: list[float] = []
        pitch_targets: list[PitchTarget] = []
        pressures: list[float] = []
        for words, contour, is_after_focus in _list_phrases(utterance.words):
            phones, offset = _list_phone_contexts(words), len(durations_s)
            durations_s += [_compute_duration_s(phones, index) for index in range(len(phones))]
            pauses_s += [0.0] * (len(words) - 1) + [PAUSES_S[words[-1].boundary]]
            pitch_targets += [
                target._replace(phone_index=offset + target.phone_index)
                for target in _list_pitch_targets(phones, contour, is_after_focus)
            ]
            pressures += [_compute_pressure(phone, contour) for phone in phones]
        return Prosody(durations_s, pauses_s, pitch_targets, pressures)


def _list_phrases(words: Sequence[SpokenWord]) -> Iterator[tuple[Sequence[SpokenWord], Boundary, bool]]:
    """Yield the words of each phrase, its contour, and whether it continues a clause after its focus."""
    clause_ends = [index for index, word in enumerate(words, 1) if word.boundary]
    for start, end in pairwise([0, *clause_ends]):
        clause, contour = words[start:end], words[end - 1].boundary
        if contour == "question":  # a question falls if it begins with a question word
            opening_words = clause[:2] if clause[0].text in PHRASE_OPENERS - QUESTION_WORDS else clause[:1]
            is_falling = len(clause) > 1 and any(
                word.text.partition("'")[0] in QUESTION_WORDS for word in opening_words
            )
            contour = "statement" if is_falling else "rise"
        parts, is_after_focus = _divide_clause(clause), False
        for part in parts:
            yield part, contour if part is parts[-1] else "comma", is_after_focus
            is_after_focus |= any(word.is_focused for word in part)


def _divide_clause(words: Sequence[SpokenWord]) -> list[Sequence[SpokenWord]]:
    """Divide a long clause near its middle, preferably before a conjunction or a preposition."""
    if len(words) < 2 or sum(len(word.vowel_indices) for word in words) <= MAX_PHRASE_SYLLABLES:
        return [words]

    def compute_cost(index: int) -> float:
        previous_word, word = words[index - 1 : index + 1]
        preference = (
            2 * previous_word.is_stressed + 2 * (word.text in PHRASE_OPENERS) + (not word.is_stressed)
        )
        return 8 * abs(index / len(words) - 0.5) - preference

    index = min(range(1, len(words)), key=compute_cost)
    return _divide_clause(words[:index]) + _divide_clause(words[index:])


def _list_phone_contexts(words: Sequence[SpokenWord]) -> list[_PhoneContext]:
    segments = {segment.position: segment for segment in reversed(build_phrase_segments(words))}
    phones: list[_PhoneContext] = []
    for word_index, word in enumerate(words):
        for index in range(len(word.phones)):
            segment, vowel_indices = segments[len(phones)], word.vowel_indices
            if segment.role == "coda":
                nucleus_index = max(vowel_index for vowel_index in vowel_indices if vowel_index < index)
            else:
                nucleus_index = min(vowel_index for vowel_index in vowel_indices if vowel_index >= index)
            phones.append(_PhoneContext(segment, word, index, nucleus_index, word_index == len(words) - 1))
    return phones


def _compute_duration_s(phones: Sequence[_PhoneContext], index: int) -> float:
    phone = phones[index]
    segment = phone.segment
    if segment.is_flap:
        return FLAP_DURATION_S
    inherent_ms, min_ms = DURATIONS_MS[
        "AX" if segment.phone == "AH" and not segment.stressed else segment.phone
    ]
    factors = [1.4] if phone.is_in_last_rhyme else []
    factors += (
        _list_vowel_factors(phones, index) if phone.is_vowel else _list_consonant_factors(phones, index)
    )
    if phone.word.is_focused and phone.has_stressed_syllable:
        factors.append(1.5 if phone.is_vowel else 1.25)
    floor_ms = min_ms if phone.has_stressed_syllable else min_ms / 2
    duration_s = CLEAR_SPEECH_FACTOR * (floor_ms + (inherent_ms - floor_ms) * math.prod(factors)) / 1000
    segment_count = 2 if segment.phone in ("CH", "JH") else 1
    min_s = MIN_DURATIONS_S[segment.manner] * segment_count**0.75
    return max(duration_s, min_s) + 0.6 * (segment.aspiration_s or 0)


def _list_vowel_factors(phones: Sequence[_PhoneContext], index: int) -> list[float]:
    phone = phones[index]
    vowel_indices, factors = phone.word.vowel_indices, []
    if not phone.is_in_last_rhyme:
        factors.append(0.6)
    if phone.index_in_word != vowel_indices[-1]:
        factors.append(0.85)
    if len(vowel_indices) > 1:
        factors.append(0.8)
    if not phone.segment.stressed:
        factors.append(0.5 if phone.index_in_word in vowel_indices[1:-1] else 0.7)
    if index + 1 < len(phones) and phones[index + 1].is_vowel:
        factors.append(1.2)

    # The consonant that follows in the word; after a sonorant, it is the next obstruent that matters.
    following_count = len(phone.word.phones) - phone.index_in_word - 1
    following_segments = [other.segment for other in phones[index + 1 :][: min(following_count, 2)]]
    obstruents = [other for other in following_segments if other.manner in (Manner.STOP, Manner.FRICATIVE)]
    coda_factor = 1.0 if following_segments else 1.2
    if following_segments and following_segments[0].manner is Manner.NASAL:
        coda_factor = 0.85
    if obstruents and not phones[index + 1].is_vowel:
        is_stop = obstruents[0].manner is Manner.STOP
        coda_factor = (1.2 if is_stop else 1.6) if obstruents[0].voiced else (0.7 if is_stop else 1.0)
    return [*factors, coda_factor if phone.is_in_last_rhyme else 0.7 + 0.3 * coda_factor]


def _list_consonant_factors(phones: Sequence[_PhoneContext], index: int) -> list[float]:
    phone = phones[index]
    neighbours = [*phones[max(index - 1, 0) : index], *phones[index + 1 : index + 2]]
    factors = [(1.0, 0.7, 0.5)[sum(not neighbour.is_vowel for neighbour in neighbours)]]
    if phone.index_in_word:
        factors.append(0.85)
    if not phone.has_stressed_syllable:
        factors.append(0.7)
    return factors


def _list_accents(phones: Sequence[_PhoneContext]) -> list[int]:
    """Return the index of each accented vowel. Nothing is accented after the last focused word."""
    accents = [
        index
        for index, phone in enumerate(phones)
        if phone.index_in_word == _find_main_stress(phone.word)
        and (
            phone.word.is_focused or not (phone.is_in_last_word and phone.word.text in UNACCENTED_FINAL_WORDS)
        )
    ]
    last_focus = max((index for index in accents if phones[index].word.is_focused), default=len(phones))
    last_vowel = max(index for index, phone in enumerate(phones) if phone.is_vowel)
    return [index for index in accents if index <= last_focus] or [last_vowel]


def _find_main_stress(word: SpokenWord) -> int | None:
    indices_by_digit = {word.phones[index][-1]: index for index in reversed(word.vowel_indices)}
    return indices_by_digit.get("1", indices_by_digit.get("2"))


def _list_pitch_targets(
    phones: Sequence[_PhoneContext], contour: Boundary, is_after_focus: bool
) -> list[PitchTarget]:
    vowels = [index for index, phone in enumerate(phones) if phone.is_vowel]
    *accents, nucleus = _list_accents(phones)
    has_focus = is_after_focus or any(phone.word.is_focused for phone in phones)

    def compute_height(index: int, is_accented: bool) -> float:
        baseline = BASELINE_START + (BASELINE_END - BASELINE_START) * index / len(phones)
        if not is_accented:
            return baseline
        return baseline + (FOCUS_ACCENT if phones[index].word.is_focused else ACCENT / (1 + has_focus))

    targets = [
        PitchTarget(index, 0, compute_height(index, index in accents)) for index in vowels if index < nucleus
    ]
    tail = [index for index in vowels if index > nucleus]
    if contour == "rise":
        targets.append(PitchTarget(nucleus, 0, BASELINE_END - phones[nucleus].word.is_focused))
        if tail:
            targets += [
                PitchTarget(tail[0], 0, 0.6 * QUESTION_HIGH),
                PitchTarget(tail[-1], 0.3, QUESTION_HIGH),
            ]
        else:
            targets.append(PitchTarget(nucleus, 0.4, QUESTION_HIGH))
        return targets
    low = FINAL_LOW if contour == "statement" else BASELINE_END
    targets.append(PitchTarget(nucleus, 0, compute_height(nucleus, is_accented=True)))
    if tail:
        targets += [PitchTarget(nucleus, 0.8, (low + BASELINE_END) / 2), PitchTarget(tail[-1], 0, low)]
    else:
        targets.append(PitchTarget(nucleus, 0.4, low))
    if contour == "comma":
        targets.append(PitchTarget(vowels[-1], 0.75, CONTINUATION_HIGH))
    return targets


def _compute_pressure(phone: _PhoneContext, contour: Boundary) -> float:
    if phone.word.is_focused and phone.has_stressed_syllable:
        return FOCUS_PRESSURE
    pressure = 1.0 if phone.has_stressed_syllable else UNSTRESSED_PRESSURE
    is_final_coda = phone.is_in_last_rhyme and not phone.is_vowel
    return pressure * (FINAL_PRESSURE if is_final_coda and contour == "statement" else 1.0)
