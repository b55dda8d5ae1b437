"""The vocal tract tier under each motor model.

`xu` is synchronised, dimension-specific sequential target approximation (Xu et al. 2024). A consonant governs
only the controls of its place of articulation. From the same instant, all other controls move towards the
following vowel. A coda is the onset of a further, hypothetical syllable, whose vowel releases it.

`graded` extends `xu` in two ways. Every vowel has a second target, because American English vowels are not
static. A closure also moves some further controls part of the way to a target of its own, as its locus
equation shows.

`van-niekerk` has a consonant and a vowel that each govern the whole tract (van Niekerk et al. 2023).
Durations are fixed, and the tract and the glottis have one time constant each (their Table 1). A coda is
VocalTractLab's preset for its place of articulation; it is not learned, and the feedback excludes it.

The order of the decoder calls defines the order of the search dimensions.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from babblelab.learner.controls import TRACT_CONTROLS, Float64Array
from babblelab.learner.motor.gestures import ControlValues, Tier, TimedTarget, build_tier
from babblelab.learner.motor.parameters import ParameterDecoder
from babblelab.learner.motor.phonation import MODAL_VOICE
from babblelab.learner.motor.segments import (
    ALVEOLAR,
    BILABIAL,
    DIPHTHONGS,
    GROOVED_ALVEOLAR,
    POSTALVEOLAR,
    VELAR,
    Manner,
    Segment,
    is_medial_consonant,
)
from babblelab.learner.speakers.speaker import Speaker, load_adult_speaker
from babblelab.stimuli.errors import InputError

# The adult's step size for each learned control, in the control's unit.
CONTROL_STEP_SIZES = {
    "HX": 0.3, "HY": 0.5, "JX": 0.15, "JA": 1.2, "LP": 0.45, "LD": 0.4, "VS": 0.3, "TCX": 0.9, "TCY": 0.55,
    "TTX": 0.55, "TTY": 0.6, "TBX": 0.7, "TBY": 0.7, "TS1": 0.2, "TS2": 0.2, "TS3": 0.2,
}  # fmt: skip
LEARNED_CONTROLS = tuple(CONTROL_STEP_SIZES)
GLIDE_CONTROLS = ("JA", "LP", "LD", "TCX", "TCY", "TTY", "TBY")
RELEASE_CONTROLS = ("JA", "LD", "TCX", "TCY", "TTX", "TTY", "TBX", "TBY")
CONSONANT_STEP_SCALE = 1.3  # larger steps, because the target of a closure lies beyond the tract wall

FIRST_ONSET_S = -0.11  # the first movement starts before the audio
TRACT_TAU_S = 0.011
MEDIAL_TAU_S = 0.0075  # a medial consonant has less time to reach its target
SHARED_CONTROL_WEIGHT = 0.6  # of the consonant's target, against the following vowel's
MIN_TIP_RETRACTION_CM = 0.3  # from neutral: a stop that is released at the teeth has no burst
NASAL_PORT_AREA_CM2 = 0.6

# Used only by the `van-niekerk` model.
CODA_PRESETS = {
    BILABIAL: "ll-labial-closure(a)",
    ALVEOLAR: "tt-alveolar-closure(a)",
    VELAR: "tb-velar-closure(a)",
}
LEARNED_SEGMENT_COUNT = 2
RELEASE_ABDUCTION = {"XB": 0.05, "XT": 0.05, "RA": 0.5}  # keeps the release from forming a second syllable


@dataclass(frozen=True)
class Articulation:
    """The tract movements of a batch of candidates.

    Attributes:
        tract_tier: The tier of the tract controls.
        target_segments: The segment of each learned target; None for the final release.
        onset_s: The onset (batch,) of each segment, followed by the end of the word.
        folds_tier: The vocal fold tier, if the motor model synchronises it with the tract.
    """

    tract_tier: Tier
    target_segments: tuple[Segment | None, ...]
    onset_s: list[Float64Array]
    folds_tier: Tier | None = None


def build_dimension_specific_articulation(
    segments: Sequence[Segment],
    durations_s: Sequence[float],
    speaker: Speaker,
    decoder: ParameterDecoder,
    is_graded: bool,
) -> Articulation:
    """Build the articulation of the `xu` model, or of the `graded` model if `is_graded`.

    `durations_s` holds the nominal duration of each segment.
    """
    start = dict(zip(TRACT_CONTROLS, speaker.neutral, strict=True))
    neutral: ControlValues = {**start}
    onset_s = [np.zeros(decoder.batch_size)]
    targets: list[TimedTarget] = []
    target_segments: list[Segment | None] = []
    shared_shapes: dict[int, ControlValues] = {}  # by target index
    last_vowel_shape = neutral
    for index, segment in enumerate(segments):
        prefix, start_s = segment.manner.value, onset_s[-1]
        decoder.current_position = segment.position
        # The recogniser was trained mostly on connected speech, and would favour vowels that are too short.
        max_ratio = 1.1 if segment.manner is Manner.VOWEL else 1.25
        end_s = start_s + decoder.decode_logarithmic(f"{prefix} duration", durations_s[index], max_ratio)
        onset_s.append(end_s)
        is_quick = is_medial_consonant(segments, index) or (segment.role == "vowel" and not segment.stressed)
        nominal_tau_s = MEDIAL_TAU_S if is_quick else TRACT_TAU_S
        tau_s = decoder.decode_logarithmic(f"{prefix} tau", nominal_tau_s, 1.3) if index else nominal_tau_s

        if segment.manner is Manner.VOWEL:
            shape = neutral | _decode_shape(decoder, prefix, speaker, LEARNED_CONTROLS, neutral)
            if segment.role and any(
                other.manner is Manner.NASAL for other in segments[index + 1 : index + 2]
            ):
                shape["VO"] = decoder.decode_linear("vowel VO", 0.05, 0.1, 0, NASAL_PORT_AREA_CM2)
            last_vowel_shape = shape
        else:
            shape = _decode_consonant_shape(decoder, speaker, segment, neutral)
            if is_graded:
                shared_shapes[len(targets)] = _decode_shape(
                    decoder,
                    prefix,
                    speaker,
                    segment.place.shared_controls,
                    neutral,
                    CONSONANT_STEP_SCALE,
                    allow_raised_body=False,
                )
        targets.append(TimedTarget(segment.phone, start_s, tau_s, shape))
        target_segments.append(segment)

        is_diphthong = segment.phone in DIPHTHONGS
        if segment.manner is Manner.VOWEL and (is_graded or is_diphthong):
            step_scale = 1 if is_diphthong else 0.35
            glide_shape = _decode_shape(decoder, "vowel glide", speaker, GLIDE_CONTROLS, shape, step_scale)
            last_vowel_shape = shape | glide_shape
            glide_fraction = decoder.decode_linear("vowel glide onset", 0.4, 0.1, 0.15, 0.6)
            glide_s = start_s + (end_s - start_s) * glide_fraction
            targets.append(TimedTarget(f"{segment.phone} glide", glide_s, 0.02, last_vowel_shape))
            target_segments.append(segment)

    if segments[-1].manner is not Manner.VOWEL:
        shape = last_vowel_shape | _decode_shape(decoder, "release", speaker, RELEASE_CONTROLS, neutral)
        # Only a stop is released while air is still flowing.
        delay_s = 0.0 if segments[-1].manner is Manner.STOP else 0.08
        tau_s = decoder.decode_logarithmic("release tau", TRACT_TAU_S, 1.4)
        targets.append(TimedTarget("release", onset_s[-1] + delay_s, tau_s, shape))
        target_segments.append(None)

    max_tip_cm = start["TTX"] - MIN_TIP_RETRACTION_CM * speaker.range_ratios[TRACT_CONTROLS.index("TTX")]
    targets = _coarticulate_targets(targets, target_segments, shared_shapes, max_tip_cm, start["VO"])
    return Articulation(build_tier(start, targets, decoder.batch_size), tuple(target_segments), onset_s)


def _coarticulate_targets(
    targets: Sequence[TimedTarget],
    target_segments: Sequence[Segment | None],
    shared_shapes: dict[int, ControlValues],
    max_tip_cm: float,
    closed_port_cm2: float,
) -> list[TimedTarget]:
    """Fill in the controls that each target does not govern, from the next vowel, approximant or release.

    `max_tip_cm` limits the fronting of the tongue tip in a non-final /t/ or /d/. Only a nasal, or a vowel
    before one, has a velum other than `closed_port_cm2`.
    """
    complete_targets: list[TimedTarget] = []
    next_shape: ControlValues = {}
    for index, segment in reversed(list(enumerate(target_segments))):
        label, onset_s, tau_s, shape = targets[index]
        blended_shape = {
            control: next_shape[control] + SHARED_CONTROL_WEIGHT * (value - next_shape[control])
            for control, value in shared_shapes.get(index, {}).items()
        }
        if segment and segment.phone in ("T", "D") and blended_shape and target_segments[index + 1]:
            blended_shape["TTX"] = np.minimum(blended_shape["TTX"], max_tip_cm)
        complete_shape = {**next_shape, **blended_shape, **shape}
        complete_targets.append(
            TimedTarget(label, onset_s if index else FIRST_ONSET_S, tau_s, complete_shape)
        )
        if segment is None or segment.manner in (Manner.VOWEL, Manner.APPROXIMANT):
            next_shape = {**next_shape, **shape, "VO": closed_port_cm2}
    return complete_targets[::-1]


def _decode_shape(
    decoder: ParameterDecoder,
    prefix: str,
    speaker: Speaker,
    controls: Sequence[str],
    nominal_shape: ControlValues,
    step_scale: float = 1,
    *,
    allow_lateral: bool = False,
    allow_raised_body: bool = True,
) -> ControlValues:
    """Decode `controls` around `nominal_shape`, as the parameters "`prefix` `control`"."""
    shape: ControlValues = {}
    for control in controls:
        index = TRACT_CONTROLS.index(control)
        low, high = speaker.low[index], speaker.high[index]
        if control == "TS3" and not allow_lateral:
            low = 0  # lowered tongue sides make a lateral, and suppress the noise at the teeth
        if control == "TCY" and not allow_raised_body:
            high = speaker.neutral[index]  # a raised tongue body would make an alveolar sound velar
        step = step_scale * CONTROL_STEP_SIZES[control] * speaker.range_ratios[index]
        shape[control] = decoder.decode_linear(f"{prefix} {control}", nominal_shape[control], step, low, high)
    return shape


def _decode_consonant_shape(
    decoder: ParameterDecoder, speaker: Speaker, segment: Segment, neutral: ControlValues
) -> ControlValues:
    """Decode only the controls that the consonant governs. A sibilant's nominal shape has a groove."""
    prefix, nominal_shape = segment.manner.value, neutral
    if segment.place in (GROOVED_ALVEOLAR, POSTALVEOLAR):
        nominal_shape = neutral | {"TS3": 0.9 * speaker.high[TRACT_CONTROLS.index("TS3")]}
    shape = _decode_shape(
        decoder,
        prefix,
        speaker,
        segment.place.controls,
        nominal_shape,
        CONSONANT_STEP_SCALE,
        allow_lateral=segment.phone == "L",
    )
    if segment.manner is Manner.NASAL:
        shape["VO"] = decoder.decode_logarithmic(f"{prefix} VO", NASAL_PORT_AREA_CM2, 1.6)
    return shape


def build_whole_tract_articulation(
    segments: Sequence[Segment], durations_s: Sequence[float], speaker: Speaker, decoder: ParameterDecoder
) -> Articulation:
    """Build the articulation of the `van-niekerk` model, with the fixed segment durations `durations_s`.

    Raises:
        InputError: `segments` is not a CV or CVC syllable whose consonants are voiced stops.
    """
    _validate_syllable(segments)
    start = dict(zip(TRACT_CONTROLS, speaker.neutral, strict=True))
    neutral: ControlValues = {**start}
    boundaries_s = np.cumsum([0, *durations_s])
    tract_tau_s = decoder.decode_linear("tract tau", 0.01, 0.0015, 0.005, 0.01)
    folds_tau_s = decoder.decode_linear("folds tau", 0.01, 0.0015, 0.005, 0.01)
    tract_targets: list[TimedTarget] = []
    fold_targets: list[TimedTarget] = []
    for segment, start_s in zip(segments, (FIRST_ONSET_S, boundaries_s[1]), strict=False):
        prefix = segment.manner.value
        decoder.current_position = segment.position
        shape = _decode_shape(decoder, prefix, speaker, LEARNED_CONTROLS, neutral, allow_lateral=True)
        setting: ControlValues = MODAL_VOICE | {
            "CA": decoder.decode_linear(f"{prefix} CA", 0, 0.08, -0.25, 0.25),
            "RA": decoder.decode_linear(f"{prefix} RA", 1, 0.3, -1, 1),
        }
        tract_targets.append(TimedTarget(segment.phone, start_s, tract_tau_s, neutral | shape))
        fold_targets.append(TimedTarget(segment.phone, start_s, folds_tau_s, setting))
    for coda in segments[LEARNED_SEGMENT_COUNT:]:
        closure_s, release_s = boundaries_s[-2:]
        tract_targets += [
            TimedTarget(coda.phone, closure_s, TRACT_TAU_S, _scale_coda_preset(coda, speaker)),
            TimedTarget("release", release_s, TRACT_TAU_S, neutral),
        ]
        fold_targets += [
            TimedTarget(coda.phone, closure_s, TRACT_TAU_S, MODAL_VOICE),
            TimedTarget("end", release_s, TRACT_TAU_S, MODAL_VOICE | RELEASE_ABDUCTION),
        ]
    return Articulation(
        tract_tier=build_tier(start, tract_targets, decoder.batch_size),
        target_segments=tuple(segments[:LEARNED_SEGMENT_COUNT]),
        onset_s=[np.full(decoder.batch_size, boundary_s) for boundary_s in boundaries_s],
        folds_tier=build_tier(MODAL_VOICE, fold_targets, decoder.batch_size),
    )


def _validate_syllable(segments: Sequence[Segment]) -> None:
    def classify_segment(segment: Segment) -> str:
        if segment.manner is Manner.VOWEL:
            return "V"
        return "C" if segment.manner is Manner.STOP and segment.voiced else "?"

    if "".join(map(classify_segment, segments)) not in ("CV", "CVC"):
        raise InputError(
            f"The motor model 'van-niekerk' cannot say {' '.join(segment.phone for segment in segments)}. "
            "It supports only CV and CVC syllables whose consonants are B, D or G."
        )


@cache
def _scale_coda_preset(coda: Segment, speaker: Speaker) -> ControlValues:
    """Map the adult's preset to the same relative position in each of the speaker's control ranges."""
    adult = load_adult_speaker()
    shape = (
        speaker.low + (adult.read_preset_shape(CODA_PRESETS[coda.place]) - adult.low) * speaker.range_ratios
    )
    return dict(zip(TRACT_CONTROLS, shape, strict=True))
