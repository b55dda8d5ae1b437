"""A word or a phrase as a sequence of segments, with phonological features and nominal durations.

This is all of the learner's prior knowledge, and it is by class: the active articulator, the voicing and the
duration. Nothing here specifies the tract shape of a phone.

The durations here are those of a word in isolation; a phrase takes its own from a prosody model. The search
varies around them. Vowel durations follow the classes of Hillenbrand et al. (1995), and the shortening
rules follow Klatt (1976).
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from itertools import pairwise

from babblelab.learner.motor.utterance import SpokenWord
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.phones import VOWELS, Phones, strip_stress


class Manner(Enum):
    """A manner of articulation. The values are prefixes of stored motor parameter names."""

    STOP = "stop"
    NASAL = "nasal"
    FRICATIVE = "fricative"
    APPROXIMANT = "approximant"
    VOWEL = "vowel"


@dataclass(frozen=True)
class PlaceOfArticulation:
    """The controls and the constriction of a class of consonants.

    Attributes:
        controls: The tract controls that the consonant governs.
        zone_cm: The range of the constriction's distance behind the incisors.
        max_closed_sections: The maximum number of tube sections in a closure.
        is_labial: Whether the active articulator is the lower lip rather than the tongue.
        shared_controls: Further controls, which the consonant shares with the adjacent vowel.
    """

    controls: tuple[str, ...]
    zone_cm: tuple[float, float] | None = None
    max_closed_sections: int = 0
    is_labial: bool = False
    shared_controls: tuple[str, ...] = ()


# The first three govern the controls listed in Xu et al. (2024), section 2.1.2.
BILABIAL = PlaceOfArticulation(("LD", "JX", "JA"), (-3.0, 0.6), 4, is_labial=True, shared_controls=("LP",))
ALVEOLAR = PlaceOfArticulation(
    ("TTY", "TBY", "TS3", "JX", "JA"), (0.1, 1.6), 4, shared_controls=("TCX", "TCY", "TTX", "TBX")
)
VELAR = PlaceOfArticulation(("TCY", "TS2", "JX", "JA"), (3.0, 9.0), 8, shared_controls=("TCX",))
LABIODENTAL = PlaceOfArticulation(("LD", "LP", "JX", "JA"), (-1.0, 0.6), is_labial=True)
DENTAL = PlaceOfArticulation(("TTX", "TTY", "TBY", "TS3", "JX", "JA"), (-0.3, 0.9))
GROOVED_ALVEOLAR = PlaceOfArticulation(
    ("TTX", "TTY", "TBX", "TBY", "TCY", "TS3", "JX", "JA", "LD"), (0.3, 1.6)
)
POSTALVEOLAR = PlaceOfArticulation(
    ("TTX", "TTY", "TBX", "TBY", "TCX", "TCY", "TS3", "JA", "LD", "LP"), (1.0, 3.0), 7
)
ORAL_CAVITY = PlaceOfArticulation(
    ("TCX", "TCY", "TTX", "TTY", "TBX", "TBY", "TS1", "TS2", "TS3", "JA", "LD", "LP")
)
GLOTTAL = PlaceOfArticulation(())

_CONSONANT_FEATURES = {
    phone: (manners, place)
    for phones, manners, place in (
        ("P B", [Manner.STOP], BILABIAL),
        ("T D", [Manner.STOP], ALVEOLAR),
        ("K G", [Manner.STOP], VELAR),
        ("M", [Manner.NASAL], BILABIAL),
        ("N", [Manner.NASAL], ALVEOLAR),
        ("NG", [Manner.NASAL], VELAR),
        ("F V", [Manner.FRICATIVE], LABIODENTAL),
        ("TH DH", [Manner.FRICATIVE], DENTAL),
        ("S Z", [Manner.FRICATIVE], GROOVED_ALVEOLAR),
        ("SH ZH", [Manner.FRICATIVE], POSTALVEOLAR),
        ("CH JH", [Manner.STOP, Manner.FRICATIVE], POSTALVEOLAR),
        ("HH", [Manner.FRICATIVE], GLOTTAL),
        ("L R W Y", [Manner.APPROXIMANT], ORAL_CAVITY),
    )
    for phone in phones.split()
}
VOICELESS_PHONES = frozenset({"P", "T", "K", "F", "TH", "S", "SH", "CH", "HH"})
LAX_VOWELS = frozenset({"IH", "EH", "AH", "UH"})
DIPHTHONGS = frozenset({"AY", "AW", "OY", "EY", "OW"})
LEGAL_ONSET_PATTERN = re.compile(
    r"(S )?([PBKGF] [LRY]|[TDK] W|[TD] R|[MV] Y)|(TH|SH) R|S [PTKMNLW]|(?!NG)[A-Z]+"
)

ASPIRATION_S = 0.055
WEAK_ASPIRATION_S = 0.025  # before an unstressed vowel inside a word
ACOUSTIC_LAG_S = 0.03  # from the onset of a movement to the acoustic segment boundary
# The initial, medial and final duration of a consonant in an isolated word, by manner and voicing. Clear
# speech has longer consonants than connected speech (Picheny, Durlach and Braida 1986). An initial stop is
# short because its closure is complete when the audio starts.
CONSONANT_DURATIONS_S = {
    (Manner.STOP, True): (0.065, 0.09, 0.09),
    (Manner.STOP, False): (0.065, 0.09, 0.11),
    (Manner.NASAL, True): (0.12, 0.09, 0.18),
    (Manner.FRICATIVE, True): (0.145, 0.104, 0.22),
    (Manner.FRICATIVE, False): (0.175, 0.13, 0.26),
    (Manner.APPROXIMANT, True): (0.125, 0.095, 0.19),
}
CLUSTER_DURATION_RATIO = 0.85


@dataclass(frozen=True)
class Segment:
    """An interval with one manner of articulation. An affricate is two segments of one phone.

    Attributes:
        phone: The ARPAbet symbol, without a stress mark.
        position: The index of the phone in the word.
        manner: The manner of articulation.
        place: The place of articulation; `GLOTTAL`, which governs no control, for a vowel.
        stressed: Whether the segment is a stressed vowel.
        role: In a phrase, "vowel", "onset", "coda", or "medial" for a consonant that two syllables share.
        aspiration_s: In a phrase, the voicing delay at the start of the segment.
        is_flap: Whether the segment is a /t/ or /d/ that is reduced to a voiced tap.
        is_word_initial: Whether the segment starts a word of a phrase.
    """

    phone: str
    position: int
    manner: Manner
    place: PlaceOfArticulation = GLOTTAL
    stressed: bool = False
    role: str = ""
    aspiration_s: float | None = None
    is_flap: bool = False
    is_word_initial: bool = False

    @property
    def has_closure(self) -> bool:
        """Whether the segment has an oral closure."""
        return self.manner in (Manner.STOP, Manner.NASAL)

    @property
    def voiced(self) -> bool:
        return self.phone not in VOICELESS_PHONES or self.is_flap


def build_segments(word: str, phones: Phones) -> tuple[Segment, ...]:
    """Convert a pronunciation to segments.

    Args:
        word: The spelling, quoted in error messages.
        phones: ARPAbet phones. If no vowel has primary or secondary stress, the first is stressed.

    Raises:
        InputError: `phones` has no vowel.
    """
    vowel_positions = [position for position, phone in enumerate(strip_stress(phones)) if phone in VOWELS]
    if not vowel_positions:
        raise InputError(
            f"{word!r} ({' '.join(phones)}) has no vowel. Syllabic consonants are not supported."
        )
    marked_positions = [position for position in vowel_positions if phones[position][-1] in "12"]
    stressed_positions = marked_positions or vowel_positions[:1]
    segments: list[Segment] = []
    for position, phone in enumerate(strip_stress(phones)):
        manners, place = _CONSONANT_FEATURES.get(phone, ([Manner.VOWEL], GLOTTAL))
        segments += [
            Segment(phone, position, manner, place, position in stressed_positions) for manner in manners
        ]
    return tuple(segments)


def build_phrase_segments(words: Sequence[SpokenWord]) -> tuple[Segment, ...]:
    """Convert the words of a phrase to segments, with their roles in syllables and their allophones."""
    segments: list[Segment] = []
    offset = 0
    for word in words:
        word_segments, roles = build_segments(word.text, word.phones), _assign_roles(word)
        for index, segment in enumerate(word_segments):
            position = segment.position
            is_flap = _is_flap(word, position)
            is_aspirated = (
                index and roles[word_segments[index - 1].position] != "coda" and not segments[-1].is_flap
            )
            aspiration_s = compute_aspiration_s(word_segments, index) if is_aspirated else 0.0
            if position > 1 and word.phones[position][-1] == "0":
                aspiration_s = min(aspiration_s, WEAK_ASPIRATION_S)
            segments.append(
                replace(
                    segment,
                    position=offset + position,
                    stressed=segment.stressed and word.is_stressed,
                    role=roles[position],
                    aspiration_s=aspiration_s,
                    is_flap=is_flap,
                    is_word_initial=index == 0,
                )
            )
        offset += len(word.phones)
    return tuple(segments)


def _assign_roles(word: SpokenWord) -> list[str]:
    """Return each phone's role. Between two vowels, the longest legal onset belongs to the second."""
    phones, vowel_indices = word.phones, word.vowel_indices
    roles = ["onset" if index < vowel_indices[0] else "coda" for index in range(len(phones))]
    for previous_vowel, vowel in pairwise(vowel_indices):
        starts = range(previous_vowel + 1, vowel)
        start = next((i for i in starts if LEGAL_ONSET_PATTERN.fullmatch(" ".join(phones[i:vowel]))), vowel)
        is_shared = len(starts) == 1 and phones[vowel][-1] == "0"
        roles[start:vowel] = ["medial" if is_shared else "onset"] * (vowel - start)
    for vowel in vowel_indices:
        roles[vowel] = "vowel"
    return roles


def _is_flap(word: SpokenWord, index: int) -> bool:
    """Return whether a phone is /t/ or /d/ between a vowel or /r/ and an unstressed vowel, as in "water"."""
    previous_phone, phone, next_phone, later_phone = ("", *word.phones, "", "")[index : index + 4]
    follows_vowel = previous_phone == "R" or previous_phone[-1:].isdigit()
    is_before_syllabic_nasal = (next_phone, later_phone) == ("AH0", "N")  # as in "button"
    return phone in ("T", "D") and follows_vowel and next_phone.endswith("0") and not is_before_syllabic_nasal


def is_medial_consonant(segments: Sequence[Segment], index: int) -> bool:
    """Return whether the segment at `index` is a consonant with a vowel somewhere on each side."""
    sides = segments[:index], segments[index + 1 :]
    return segments[index].manner is not Manner.VOWEL and all(
        any(segment.manner is Manner.VOWEL for segment in side) for side in sides
    )


def compute_aspiration_s(segments: Sequence[Segment], index: int) -> float:
    """Compute the voicing delay at the start of the segment at `index`, if it follows a voiceless stop."""
    if (aspiration_s := segments[index].aspiration_s) is not None:
        return aspiration_s
    if index == 0 or segments[index - 1].manner is not Manner.STOP or segments[index - 1].voiced:
        return 0.0
    is_s_cluster = index > 1 and segments[index - 2].phone == "S"
    return 0.0 if is_s_cluster or segments[index].manner in (Manner.STOP, Manner.FRICATIVE) else ASPIRATION_S


def compute_nominal_duration_s(segments: Sequence[Segment], index: int) -> float:
    """Compute the duration of the segment at `index` from its class and context, including aspiration."""
    if segments[index].manner is Manner.VOWEL:
        duration_s = _compute_vowel_duration_s(segments, index)
    else:
        duration_s = _compute_consonant_duration_s(segments, index)
    return duration_s + 0.8 * compute_aspiration_s(segments, index)


def _compute_vowel_duration_s(segments: Sequence[Segment], index: int) -> float:
    vowel, following_segments = segments[index], segments[index + 1 :]
    is_lax = vowel.phone in LAX_VOWELS
    is_last_vowel = all(segment.manner is not Manner.VOWEL for segment in following_segments)
    duration_s = 0.22 if is_lax else 0.37 if vowel.phone in DIPHTHONGS else 0.35
    if not vowel.stressed:
        duration_s *= 0.6 if is_lax or not is_last_vowel else 0.5
    if not is_last_vowel:
        duration_s *= 0.55
    elif any(not segment.voiced for segment in following_segments[:2]):
        duration_s *= 0.75 if is_lax else 0.65
    elif not following_segments:
        duration_s *= 1.05
    elif following_segments[0].manner is Manner.APPROXIMANT:
        duration_s *= 0.68
    return duration_s


def _compute_consonant_duration_s(segments: Sequence[Segment], index: int) -> float:
    consonant = segments[index]
    initial_s, medial_s, final_s = CONSONANT_DURATIONS_S[consonant.manner, consonant.voiced]
    duration_s = {0: initial_s, len(segments) - 1: final_s}.get(index, medial_s)
    neighbours = [*segments[max(index - 1, 0) : index], *segments[index + 1 : index + 2]]
    if any(segment.manner is not Manner.VOWEL for segment in neighbours):
        duration_s *= CLUSTER_DURATION_RATIO
    elif is_medial_consonant(segments, index) and consonant.manner is Manner.STOP and consonant.voiced:
        duration_s *= 0.65  # a longer closure would devoice
    return duration_s
