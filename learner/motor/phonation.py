"""Tiers of the larynx and the lungs: vocal fold settings, lung pressure and pitch.

Pitch is the falling contour of a word in isolation, a prosody model's contour for a phrase, or a sequence of
targets fitted to a recording (Xu and Prom-on 2014).

`onset_s` always lists the onset (batch,) of each segment, followed by the end of the word. The order of the
decoder calls defines the order of the search dimensions.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from babblelab.learner.controls import Float64Array
from babblelab.learner.motor.gestures import ControlValues, Tier, TimedTarget, approximate_targets, build_tier
from babblelab.learner.motor.parameters import ParameterDecoder
from babblelab.learner.motor.prosody import PitchTarget
from babblelab.learner.motor.segments import (
    GLOTTAL,
    Manner,
    Segment,
    compute_aspiration_s,
    is_medial_consonant,
)
from babblelab.learner.speakers.speaker import Speaker, load_adult_speaker

MODAL_VOICE = {
    "XB": 0.01, "XT": 0.02, "CA": 0.03, "PL": 1.1, "RA": 1, "DP": 0, "PS": 0, "FL": 25, "AS": -12,
}  # fmt: skip
# Added to the speaker's voice in vowels and sonorants. The keys are the values of `Settings.voice_quality`.
VOICE_QUALITY_OFFSETS: dict[str, dict[str, float]] = {
    "modal": {},
    "breathy": {"XB": 0.03, "XT": 0.025, "CA": 0.06, "AS": 6},
    "pressed": {"XB": -0.02, "XT": -0.02, "CA": -0.015, "AS": -6},
}
# Added to the woman's voice in the same phones. A wider gap and a smaller phase lag raise the open quotient.
WOMAN_VOICE_OFFSETS = {"XB": 0.012, "XT": 0.012, "PL": -0.4}
GLOTTAL_CONSTRICTION = {"XB": -0.025, "XT": -0.025, "CA": 0.0, "RA": 0.6}
GLOTTAL_CONSTRICTION_S = 0.04
LUNG_PRESSURE_DPA = 8000.0
FOLDS_TAU_S = 0.008
PITCH_TAU_S = 0.022
PHRASE_PITCH_TAU_S, PHRASE_PITCH_LEAD_S = 0.016, 0.05
INITIAL_PITCH_ONSET_S = -0.5  # early enough for the first fitted target to be reached at time 0
MAX_PITCH_RATIO = 1.6  # between a fitted target and the median; creak would otherwise pull targets lower


def build_folds_tier(
    segments: Sequence[Segment],
    onset_s: Sequence[Float64Array],
    speaker: Speaker,
    decoder: ParameterDecoder,
    voice_quality: str,
    breathiness: float = 0,
) -> Tier:
    """Build the vocal fold tier: the speaker's voice, with a separate setting for most obstruents.

    `breathiness` is a further offset of vowels and sonorants, as a fraction of that of the breathy voice.
    """
    min_burst_chink_cm2 = 0.05 * speaker.anatomy.fold_length_cm / load_adult_speaker().anatomy.fold_length_cm
    decoder.current_position = None
    rest_cm = decoder.decode_linear("voice gap", 0.01, 0.006, 0, 0.03)
    voice: ControlValues = MODAL_VOICE | {
        "XB": rest_cm,
        "XT": rest_cm + 0.01,
        "CA": decoder.decode_linear("voice CA", MODAL_VOICE["CA"], 0.015, 0, 0.08),
        "PL": decoder.decode_linear("voice PL", MODAL_VOICE["PL"], 0.2, 0.6, 1.5),
        "PS": decoder.decode_linear("voice PS", MODAL_VOICE["PS"], 0.12, -0.2, 0.35),
        "AS": decoder.decode_linear("voice AS", MODAL_VOICE["AS"], 4, -25, 0),
    }
    vowel_voice = _add_offsets(voice, VOICE_QUALITY_OFFSETS[voice_quality])
    vowel_voice = _add_offsets(vowel_voice, VOICE_QUALITY_OFFSETS["breathy"], breathiness)
    if speaker.is_woman:
        vowel_voice = _add_offsets(vowel_voice, WOMAN_VOICE_OFFSETS)
    targets: list[TimedTarget] = []
    for index, segment in enumerate(segments):
        prefix, setting = segment.manner.value, vowel_voice
        decoder.current_position = segment.position
        if not segment.voiced:
            gap_cm = 0.06 if segment.place == GLOTTAL else 0.1
            setting = _decode_abduction(decoder, prefix, voice, gap_cm, amplitude=0)
            setting["AS"] = decoder.decode_linear(f"{prefix} AS", -5, 4, -20, 0)
        elif segment.manner is Manner.FRICATIVE or (
            segment.manner is Manner.STOP
            and (segment.role in ("onset", "coda") or not is_medial_consonant(segments, index))
        ):
            # A word-initial stop needs airflow through the chink for its burst; a later one would devoice.
            # A medial voiced stop keeps the word's voice setting.
            gap_cm = 0.015 if segment.manner is Manner.STOP else 0.05
            min_chink_cm2 = 0 if index else min_burst_chink_cm2
            setting = _decode_abduction(decoder, prefix, voice, gap_cm, 0.9, min_chink_cm2)
        nominal_lag_s = 0.015 + compute_aspiration_s(segments, index)
        lag_range_s = nominal_lag_s - 0.035, nominal_lag_s + 0.035
        lag_s = decoder.decode_linear(f"{prefix} lag", nominal_lag_s, 0.012, *lag_range_s) if index else -0.1
        if index and segment.is_word_initial and segment.stressed:  # glottalisation marks the word boundary
            constriction = voice | GLOTTAL_CONSTRICTION
            targets.append(TimedTarget("glottal", onset_s[index] + lag_s - 0.015, 0.005, constriction))
            lag_s = lag_s + GLOTTAL_CONSTRICTION_S - 0.015
        targets.append(TimedTarget(segment.phone, onset_s[index] + lag_s, FOLDS_TAU_S, setting))
    if segments[-1].voiced:
        lag_s = decoder.decode_linear("end lag", 0.03, 0.02, -0.03, 0.08)
        setting = _decode_abduction(decoder, "end", voice, gap_cm=0.04, amplitude=0.6)
        targets.append(TimedTarget("end", onset_s[-1] + lag_s, 0.012, setting))
    return build_tier(MODAL_VOICE, targets, decoder.batch_size)


def _add_offsets(setting: ControlValues, offsets: dict[str, float], weight: float = 1) -> ControlValues:
    return setting | {control: setting[control] + weight * offset for control, offset in offsets.items()}


def _decode_abduction(
    decoder: ParameterDecoder,
    prefix: str,
    voice: ControlValues,
    gap_cm: float,
    amplitude: float,
    min_chink_cm2: float = 0,
) -> ControlValues:
    """Decode the fold distance, chink area and relative amplitude, as Xu et al. (2024) do for a consonant.

    `gap_cm` and `amplitude` are nominal values; an `amplitude` of 0 selects the voiceless range.
    """
    rest_cm = decoder.decode_linear(f"{prefix} gap", gap_cm, 0.008 + 0.25 * gap_cm, 0, 0.16)
    amplitude_range = (0.4, 1) if amplitude else (-0.3, 0.2)
    return voice | {
        "XB": rest_cm,
        "XT": rest_cm + 0.005,
        "CA": decoder.decode_linear(f"{prefix} CA", 0.08, 0.04, min_chink_cm2, 0.25),
        "RA": decoder.decode_linear(f"{prefix} RA", amplitude, 0.2, *amplitude_range),
    }


def build_lungs_tier(
    segments: Sequence[Segment],
    onset_s: Sequence[Float64Array],
    decoder: ParameterDecoder,
    pressures: Sequence[float] = (),
) -> tuple[Tier, Float64Array]:
    """Build the lung pressure tier, which rises, declines during the last vowel and falls to zero.

    `pressures` holds the relative pressure of each phone of a phrase.

    Returns:
        The tier, and the time (batch,) by which the sound has decayed to silence.
    """
    last_vowel_index = max(index for index, segment in enumerate(segments) if segment.manner is Manner.VOWEL)
    vowel_start_s, vowel_end_s = onset_s[last_vowel_index], onset_s[last_vowel_index + 1]
    decoder.current_position = 0
    rise_s = decoder.decode_linear("pressure onset", 0.02, 0.02, 0, 0.07)
    decoder.current_position = None
    peak_dpa = decoder.decode_logarithmic("pressure", LUNG_PRESSURE_DPA, 1.25)
    late_vowel_dpa = peak_dpa * decoder.decode_linear("pressure eased", 0.75, 0.12, 0.45, 1)
    decoder.current_position = segments[-1].position
    lag_s, decay_tau_s = (0.05, 0.008) if segments[-1].manner is Manner.STOP else (0.02, 0.012)
    offset_s = onset_s[-1] + decoder.decode_linear("pressure stop", lag_s, 0.015, lag_s - 0.04, lag_s + 0.035)
    ratios = [pressures[segment.position] if pressures else 1.0 for segment in segments]
    targets = [TimedTarget("rise", rise_s, 0.006, {"PR": peak_dpa * ratios[0]})]
    for index in range(1, last_vowel_index + 1):
        if ratios[index] != ratios[index - 1]:
            targets.append(TimedTarget("level", onset_s[index], 0.008, {"PR": peak_dpa * ratios[index]}))
    ease_s = 0.6 * vowel_start_s + 0.4 * vowel_end_s
    targets.append(TimedTarget("ease", ease_s, 0.022, {"PR": late_vowel_dpa * ratios[last_vowel_index]}))
    if last_vowel_index + 1 < len(segments):
        coda_dpa = peak_dpa * ratios[-1] * decoder.decode_linear("pressure coda", 0.75, 0.12, 0.4, 1)
        targets.append(TimedTarget("coda", vowel_end_s + 0.05, 0.012, {"PR": coda_dpa}))
    targets.append(TimedTarget("stop", offset_s, decay_tau_s, {"PR": 0.0}))
    return build_tier({"PR": 0.0}, targets, decoder.batch_size), offset_s + 0.03 + 10 * decay_tau_s


def build_falling_pitch_tier(
    segments: Sequence[Segment], onset_s: Sequence[Float64Array], pitch_hz: float, decoder: ParameterDecoder
) -> Tier:
    """Build a pitch tier that is high into the first stressed vowel and falls during it."""
    accent_index = next(index for index, segment in enumerate(segments) if segment.stressed)
    vowel_start_s, vowel_end_s = onset_s[accent_index], onset_s[accent_index + 1]
    decoder.current_position = None
    high_ratio = decoder.decode_logarithmic("pitch high", 1.12, 1.1)
    low_ratio = decoder.decode_logarithmic("pitch low", 0.8, 1.08)
    fall_fraction = decoder.decode_linear("fall", 0.3, 0.12, 0.1, 0.6)
    fall_s = vowel_start_s + fall_fraction * (vowel_end_s - vowel_start_s)
    targets = [
        TimedTarget("high", vowel_start_s - 0.08, PITCH_TAU_S, {"F0": high_ratio * pitch_hz}),
        TimedTarget("low", fall_s, 1.6 * PITCH_TAU_S, {"F0": low_ratio * pitch_hz}),
    ]
    return build_tier({"F0": pitch_hz}, targets, decoder.batch_size)


def build_phrase_pitch_tier(
    segments: Sequence[Segment],
    onset_s: Sequence[Float64Array],
    pitch_hz: float,
    pitch_targets: Sequence[PitchTarget],
) -> Tier:
    """Build a pitch tier from a prosody model's targets. The first one is reached before the sound starts."""
    positions = [segment.position for segment in segments]
    targets: list[TimedTarget] = []
    for phone_index, fraction, semitones in pitch_targets or [PitchTarget(0, 0, 0)]:
        start_s, end_s = (
            onset_s[bisect_left(positions, phone_index)],
            onset_s[bisect_right(positions, phone_index)],
        )
        target_s = start_s + fraction * (end_s - start_s) - PHRASE_PITCH_LEAD_S if targets else -0.1
        targets.append(
            TimedTarget("tone", target_s, PHRASE_PITCH_TAU_S, {"F0": pitch_hz * 2 ** (semitones / 12)})
        )
    return build_tier({"F0": pitch_hz}, targets, len(onset_s[0]))


@dataclass(frozen=True)
class PitchContour:
    """Pitch targets relative to the median, so that any speaker can follow them in their own register.

    Attributes:
        onsets_s: The onset of each target.
        ratios: Each target divided by the median pitch of the recording.
    """

    onsets_s: Float64Array
    ratios: Float64Array


def fit_pitch_contour(times_s: Float64Array, pitch_hz: Float64Array, onsets_s: Float64Array) -> PitchContour:
    """Fit pitch targets to a pitch track by least squares.

    Args:
        times_s: The times of the voiced frames.
        pitch_hz: The pitch of those frames.
        onsets_s: The target onsets. An initial target, already reached at time 0, is added before them.
    """
    onsets_s = np.r_[INITIAL_PITCH_ONSET_S, onsets_s]
    target_count = len(onsets_s)
    ratios = (pitch_hz / np.median(pitch_hz)).clip(1 / MAX_PITCH_RATIO, MAX_PITCH_RATIO)
    # The model is linear in its targets, so each column is the response to one unit target.
    basis = approximate_targets(
        np.zeros(target_count),
        np.eye(target_count)[None],
        onsets_s[None],
        np.full((1, target_count), PITCH_TAU_S),
        times_s[None],
    )[0]
    # The penalty on differences makes a target without voiced frames follow its neighbours.
    smoothness_penalty = 0.3 * np.diff(np.eye(target_count), axis=0)
    targets = np.linalg.lstsq(np.r_[basis, smoothness_penalty], np.r_[ratios, np.zeros(target_count - 1)])[0]
    return PitchContour(onsets_s, targets.clip(1 / MAX_PITCH_RATIO, MAX_PITCH_RATIO))


def build_fitted_pitch_tier(contour: PitchContour, pitch_hz: float, batch_size: int) -> Tier:
    """Build a pitch tier that follows `contour` around `pitch_hz`."""
    targets = [
        TimedTarget("fitted", onset_s, PITCH_TAU_S, {"F0": ratio * pitch_hz})
        for onset_s, ratio in zip(contour.onsets_s, contour.ratios, strict=True)
    ]
    return build_tier({"F0": pitch_hz}, targets, batch_size)
