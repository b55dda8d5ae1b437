"""The motor plan of a word or a phrase: the mapping from search points to gestures, under one motor model.

The `graded` model narrows some parameter ranges to those of clear speech. The recogniser was trained mostly
on connected speech. Without these ranges it accepts a breathy initial stop whose transitions end before
voicing starts, and a final stop that is barely voiced or released.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from babblelab.learner.controls import TRACT_CONTROLS, Float64Array
from babblelab.learner.motor.articulation import (
    Articulation,
    build_dimension_specific_articulation,
    build_whole_tract_articulation,
)
from babblelab.learner.motor.gestures import Gestures, Tier
from babblelab.learner.motor.parameters import NamedParameters, ParameterDecoder, ParameterRanges
from babblelab.learner.motor.phonation import (
    PitchContour,
    build_falling_pitch_tier,
    build_fitted_pitch_tier,
    build_folds_tier,
    build_lungs_tier,
    build_phrase_pitch_tier,
)
from babblelab.learner.motor.prosody import Prosody
from babblelab.learner.motor.segments import Manner, Segment, compute_nominal_duration_s, is_medial_consonant
from babblelab.learner.motor.variation import TokenVariation
from babblelab.learner.speakers.speaker import Speaker, load_adult_speaker

MAX_DIMENSIONS_PER_SEGMENT = 100


@dataclass(frozen=True)
class MotorModel:
    """A variant of motor control, with any values that a template recording fixes.

    Attributes:
        name: "graded", "xu" or "van-niekerk".
        phone_durations_s: The fixed duration of each phone, or None for nominal durations.
        contour: The fixed pitch contour, or None for a falling contour.
        prosody: The prosody of a phrase, or None for a word in isolation.
        rate: The speaking rate, by which every duration is divided.
        pitch_hz: Replaces the speaker's nominal pitch.
        voice_quality: A key of `VOICE_QUALITY_OFFSETS`.
        variation: The random offsets of one token, or None for none.
    """

    name: str = "graded"
    phone_durations_s: Float64Array | None = None
    contour: PitchContour | None = None
    prosody: Prosody | None = None
    rate: float = 1.0
    pitch_hz: float | None = None
    voice_quality: str = "modal"
    variation: TokenVariation | None = None

    @property
    def is_graded(self) -> bool:
        return self.name == "graded"

    @property
    def fixed_pattern(self) -> str | None:
        """A regular expression for the names of the parameters that are not learned.

        The models of the papers do not learn voice quality, lung pressure or pitch.
        """
        patterns = [] if self.is_graded else ["^(voice|pressure|end|pitch|fall)"]
        if self.phone_durations_s is not None:
            patterns.append("duration$")
        if self.prosody:
            patterns.append("^vowel duration")
        return "|".join(patterns) or None

    def build_range_overrides(self, segments: Sequence[Segment], speaker: Speaker) -> ParameterRanges:
        """Build the clear-speech ranges of the learned parameters. The models of the papers have none."""
        rate = self._compute_rate(segments[-2:][0])  # only the penultimate segment's ranges depend on it
        ranges = _build_clear_speech_ranges(segments, speaker, rate) if self.is_graded else {}
        if self.is_graded and not self.prosody:
            ranges |= _build_citation_ranges(segments)
        pattern = self.fixed_pattern
        return {
            (position, name): limits
            for (position, name), limits in ranges.items()
            if not (pattern and re.search(pattern, name))
        }

    def compute_segment_duration_s(self, segments: Sequence[Segment], index: int) -> float:
        """Compute the nominal duration of a segment. A fixed phone duration is split among its segments."""
        phone_durations_s = self.prosody.durations_s if self.prosody else self.phone_durations_s
        rate = self._compute_rate(segments[index])
        if phone_durations_s is None:
            return compute_nominal_duration_s(segments, index) / rate
        position = segments[index].position
        segment_count = sum(segment.position == position for segment in segments)
        return float(phone_durations_s[position]) / segment_count / rate

    def _compute_rate(self, segment: Segment) -> float:
        return self.rate / self.variation.duration_ratios[segment.position] if self.variation else self.rate


class MotorPlan:
    """The search space of one word or phrase, and the gestures at its points.

    Args:
        segments: The word's segments.
        speaker: Supplies the control ranges and the nominal pitch.
        motor_model: The default is the `graded` model.

    Attributes:
        parameter_names: The parameter name of each dimension.
        parameter_positions: The phone index of each dimension; None for a parameter of the whole word.
        bounds: The lower and upper bounds (2, dimensions) at the origin, in steps.
        target_segments: The segment of each learned tract target; None for the final release.
        phones: The learned phones. They exclude a preset coda.
        roles: The role of each learned phone: "onset", "vowel", "medial" or "coda".
        phone_count: The number of learned phones.
        feedback_duration_s: The onset of a preset coda, where the feedback ends; None if there is none.

    Raises:
        InputError: The motor model does not support `segments`.
    """

    def __init__(
        self, segments: Sequence[Segment], speaker: Speaker, motor_model: MotorModel | None = None
    ) -> None:
        self.segments = segments
        self.speaker = speaker
        self.motor_model = motor_model or MotorModel()
        self._range_overrides = self.motor_model.build_range_overrides(segments, speaker)
        self._durations_s = [
            self.motor_model.compute_segment_duration_s(segments, index) for index in range(len(segments))
        ]

        # Decoding the origin once reveals which parameters the motor model requests.
        decoder = self._create_decoder(np.zeros((1, MAX_DIMENSIONS_PER_SEGMENT * len(segments))))
        _, articulation = self._decode_gestures(decoder)
        self.parameter_names = decoder.names
        self.parameter_positions = decoder.positions
        self.bounds = np.array([[np.ravel(bound)[0] for bound in pair] for pair in decoder.bounds]).T
        self.target_segments = articulation.target_segments

        segment_indices = {
            segment.position: index
            for index, segment in enumerate(segments)
            if segment in self.target_segments
        }
        self.phones = [segments[index].phone for index in segment_indices.values()]
        self.roles = [_classify_role(segments, index) for index in segment_indices.values()]
        self.phone_count = len(segment_indices)
        has_preset_coda = segments[-1] not in self.target_segments
        self.feedback_duration_s = (
            float(articulation.onset_s[self.phone_count][0]) if has_preset_coda else None
        )

    @property
    def consonant_mask(self) -> list[bool]:
        """Whether each dimension belongs to a consonant."""
        return [
            position is not None and self.roles[position] != "vowel" for position in self.parameter_positions
        ]

    def build_gestures(self, points: Float64Array) -> tuple[Gestures, Float64Array]:
        """Build the gestures at `points` (batch, dimensions).

        Returns:
            The gestures, and the signed distance (batch, dimensions) of each parameter beyond its bounds.
        """
        decoder = self._create_decoder(points)
        gestures, _ = self._decode_gestures(decoder)
        return gestures, np.stack(decoder.bound_violations, 1)

    def build_tract_tier(self, points: Float64Array) -> Tier:
        """Build only the tract tier at `points` (batch, dimensions), which is all that constraints need."""
        return self._decode_articulation(self._create_decoder(points)).tract_tier

    def build_named_parameters(self, point: Float64Array) -> NamedParameters:
        """Convert `point` (dimensions,) to named parameters, rounded to four decimal places."""
        word: dict[str, float] = {}
        phones: list[dict[str, float]] = [{} for _ in range(self.phone_count)]
        for name, position, value in zip(
            self.parameter_names, self.parameter_positions, point.tolist(), strict=True
        ):
            (word if position is None else phones[position])[name] = round(value, 4)
        return NamedParameters(word, phones, self.motor_model.name)

    def build_point(self, parameters: NamedParameters) -> Float64Array:
        """Convert `parameters` to a search point (dimensions,).

        A phone may come from another context or motor model, so a parameter that is absent stays neutral and
        one that this plan does not use is ignored. `NamedParameters` has already rejected unknown names.
        """
        return np.array(
            [
                (parameters.word if position is None else parameters.phones[position]).get(name, 0.0)
                for name, position in zip(self.parameter_names, self.parameter_positions, strict=True)
            ]
        )

    def _create_decoder(self, points: Float64Array) -> ParameterDecoder:
        return ParameterDecoder(points, self.motor_model.fixed_pattern, self._range_overrides)

    def _decode_articulation(self, decoder: ParameterDecoder) -> Articulation:
        if self.motor_model.name == "van-niekerk":
            return build_whole_tract_articulation(self.segments, self._durations_s, self.speaker, decoder)
        return build_dimension_specific_articulation(
            self.segments, self._durations_s, self.speaker, decoder, self.motor_model.is_graded
        )

    def _decode_gestures(self, decoder: ParameterDecoder) -> tuple[Gestures, Articulation]:
        articulation = self._decode_articulation(decoder)
        segments, speaker, onset_s = self.segments, self.speaker, articulation.onset_s
        model, prosody = self.motor_model, self.motor_model.prosody
        folds = articulation.folds_tier or build_folds_tier(
            segments,
            onset_s,
            speaker,
            decoder,
            model.voice_quality,
            model.variation.breathiness if model.variation else 0,
        )
        lungs, duration_s = build_lungs_tier(segments, onset_s, decoder, prosody.pressures if prosody else ())
        pitch_hz = model.pitch_hz or speaker.pitch_hz
        if prosody:
            pitch = build_phrase_pitch_tier(segments, onset_s, pitch_hz, prosody.pitch_targets)
        elif model.contour:
            pitch = build_fitted_pitch_tier(model.contour, pitch_hz, decoder.batch_size)
        else:
            pitch = build_falling_pitch_tier(segments, onset_s, pitch_hz, decoder)
        if model.variation:
            pitch = model.variation.scale_pitch_tier(pitch, pitch_hz)
        tiers = {"tract": articulation.tract_tier, "folds": folds, "lungs": lungs, "pitch": pitch}
        return Gestures(tiers, duration_s), articulation


def _classify_role(segments: Sequence[Segment], index: int) -> str:
    if segments[index].role:
        return segments[index].role
    if segments[index].manner is Manner.VOWEL:
        return "vowel"
    is_vowel = [segment.manner is Manner.VOWEL for segment in segments]
    if not any(is_vowel[:index]):
        return "onset"
    return "medial" if any(is_vowel[index:]) else "coda"


def _build_clear_speech_ranges(segments: Sequence[Segment], speaker: Speaker, rate: float) -> ParameterRanges:
    fold_scale = speaker.anatomy.fold_length_cm / load_adult_speaker().anatomy.fold_length_cm
    ranges: ParameterRanges = {(None, "voice gap"): (0.004, 0.02)}
    if segments[0].manner is Manner.STOP:
        ranges |= _build_initial_stop_ranges(segments, fold_scale)
    if segments[-1].manner is Manner.STOP and segments[-1].voiced:
        ranges |= _build_final_voiced_stop_ranges(segments, fold_scale, rate)
    if segments[-1].phone in ("T", "D"):  # their bursts need a high jaw, with the teeth close together
        neutral_degrees = speaker.neutral[TRACT_CONTROLS.index("JA")]
        ranges[segments[-1].position, "release JA"] = (0.8 * neutral_degrees, 0.3 * neutral_degrees)
    return ranges


def _build_citation_ranges(segments: Sequence[Segment]) -> ParameterRanges:
    """Build ranges for the slow transitions of glides and final liquids, and for an audible final release."""
    ranges: ParameterRanges = {}
    for index, (previous, segment) in enumerate(pairwise(segments), 1):
        if previous.phone in ("W", "Y") and segment.stressed:
            ranges[segment.position, "vowel tau"] = (0.014, 0.02)
        is_coda = previous.manner is Manner.VOWEL and not is_medial_consonant(segments, index)
        if is_coda and segment.manner is Manner.APPROXIMANT:
            ranges[segment.position, "approximant tau"] = (0.012, 0.018)
    if segments[-1].manner is Manner.STOP and not segments[-1].voiced:
        ranges[segments[-1].position, "pressure stop"] = (0.065, 0.105)
    if segments[0].manner not in (Manner.STOP, Manner.VOWEL):
        ranges[0, "pressure onset"] = (0, 0.04)
    return ranges


def _build_initial_stop_ranges(segments: Sequence[Segment], fold_scale: float) -> ParameterRanges:
    """Build ranges for early lung pressure and, if the stop is voiced, for a slow and voiced release."""
    stop, next_segment = segments[:2]
    ranges: ParameterRanges = {(0, "pressure onset"): (0, 0.02)}
    if stop.voiced and next_segment.manner is not Manner.FRICATIVE:
        # A labial burst is weak, so the stop is prevoiced. A lingual burst needs airflow through the glottis.
        max_gap_cm, chink_range_cm2 = (
            (0.012, (0.002, 0.014)) if stop.place.is_labial else (0.025, (0.05, 0.12))
        )
        ranges |= {
            (0, "stop duration"): (0.06, 0.08),
            (0, "stop gap"): (0.005 * fold_scale, max_gap_cm * fold_scale),
            (0, "stop CA"): (chink_range_cm2[0] * fold_scale, chink_range_cm2[1] * fold_scale),
            (0, "stop RA"): (0.9, 1),
            (1, f"{next_segment.manner.value} lag"): (-0.01, 0.015),
            (1, "vowel tau"): (0.012, 0.016) if stop.place.is_labial else (0.015, 0.019),
        }
    return ranges


def _build_final_voiced_stop_ranges(
    segments: Sequence[Segment], fold_scale: float, rate: float
) -> ParameterRanges:
    """Build ranges that sustain voicing through the closure and a brief release, after a long vowel."""
    previous_segment, stop = segments[-2:]
    nominal_duration_s = compute_nominal_duration_s(segments, len(segments) - 2) / rate
    stop_ranges = {
        "stop gap": (0.003 * fold_scale, 0.012 * fold_scale),
        "stop CA": (0, 0.02 * fold_scale),
        "stop RA": (0.9, 1),
        "end lag": (0.015, 0.04),
        "pressure coda": (0.6, 0.85),
        "pressure stop": (0.025, 0.04),
    }
    if previous_segment.manner is Manner.VOWEL:
        stop_ranges |= {"stop duration": (0.08, 0.1), "stop tau": (0.011, 0.015)}
    return {(stop.position, name): limits for name, limits in stop_ranges.items()} | {
        (previous_segment.position, "vowel duration"): (0.97 * nominal_duration_s, 1.17 * nominal_duration_s)
    }
