"""Acoustic measurements of a step. The gesture locates each window, and the audio gives the value."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import parselmouth
from scipy.signal import butter, sosfilt

from babblelab.learner.continua.constrictions import compute_arrival_times_s, find_closure_edge_s
from babblelab.learner.continua.editing import find_target_indices, list_segments, sample_tier
from babblelab.learner.controls import SYNTHESIS_RATE_HZ, Float32Array, Float64Array
from babblelab.learner.engines.vtl import VtlEngine
from babblelab.learner.gesture_file import GestureRecord
from babblelab.learner.motor.segments import Manner, Segment
from babblelab.learner.pictures.formants import MALE_CEILING_HZ, NUCLEUS_FRACTIONS, formants_hz
from babblelab.learner.pictures.spans import MIDPOINT_TIME_CONSTANTS, phone_spans
from babblelab.stimuli.audio import Audio

BURST_DELAY_S = 0.002  # VocalTractLab's typical delay from the last closed state to the burst
BURST_WINDOW_S = 0.01
VOICE_BAR_WINDOW_S = 0.02  # a stop is prevoiced if its voice bar reaches into this interval before the burst
MIN_PREVOICING_S = 0.002
MAX_OPEN_PHASE_S = 0.0058  # of the first glottal cycle, which is longest before a high vowel
# Thresholds, as fractions of the amplitude of the vowel's first cycles.
BURST_THRESHOLD, VOICE_BAR_THRESHOLD, OPENING_THRESHOLD, PULSE_THRESHOLD = 0.005, 0.012, 0.12, 0.18
ONSET_WINDOW_S = (0.01, 0.02)  # the frames of the onset formants, after the start of the voiced vowel
PITCH_RANGE_HZ = (50.0, 600.0)


@dataclass(frozen=True)
class StopTiming:
    """The times of a stop's closure and release on VocalTractLab's geometry."""

    closure_s: float
    release_s: float


def list_released_stops(record: GestureRecord) -> list[Segment]:
    """List the stops that have a VOT: those that are released into a vowel or an approximant."""
    segments, indices = list_segments(record), find_target_indices(record, "tract")
    targets = record.tiers["tract"].targets
    return [
        stop
        for stop, successor in pairwise(segments)
        if stop.manner is Manner.STOP
        and successor.manner in (Manner.VOWEL, Manner.APPROXIMANT)
        and all(target.label != "release" for target in targets[indices[stop] : indices[successor]])
    ]


def get_next_segment(record: GestureRecord, segment: Segment) -> Segment:
    """Return the segment after `segment`."""
    segments = list_segments(record)
    return segments[segments.index(segment) + 1]


def find_stop_timing(record: GestureRecord, stop: Segment, engine: VtlEngine) -> StopTiming | None:
    """Return the timing of `stop`, or None if the tract is not closed for it."""
    closed_s = compute_arrival_times_s(record)[stop]
    if (release_s := find_closure_edge_s(record, engine, closed_s, 1)) is None:
        return None
    onset_s = record.tiers["tract"].targets[find_target_indices(record, "tract")[stop]].onset_s
    closure_s = find_closure_edge_s(record, engine, closed_s, -1) if stop.position else None
    return StopTiming(max(closure_s or 0, onset_s, 0), release_s)


def compute_vot_window_end_s(record: GestureRecord, stop: Segment, timing: StopTiming) -> float:
    """Compute the time up to which `measure_vot_s` reads the waveform: a few cycles into the vowel."""
    index = find_target_indices(record, "folds")[get_next_segment(record, stop)]
    target = record.tiers["folds"].targets[index]
    return max(timing.release_s, target.onset_s + 7 * target.tau_s) + 0.04


def measure_vot_s(waveform: Float32Array, record: GestureRecord, stop: Segment, timing: StopTiming) -> float:
    """Measure the time from the burst to the first glottal pulse, or to the start of the voice bar.

    The burst is the first rise above 300 Hz. A glottal closure makes a negative peak, whereas the airflow of
    the release makes a positive one. Voicing throughout a closure gives minus the closure's duration. If the
    sound starts with the open phase of a glottal cycle, there is no separate burst, and the result is 0.
    """
    samples = waveform[: _to_index(compute_vot_window_end_s(record, stop, timing))].astype(float)
    release_index = _to_index(timing.release_s)
    amplitude = np.abs(samples[release_index:]).max()
    high_band = np.abs(_filter_samples(samples, 300, "highpass"))
    closure_level = high_band[max(release_index - _to_index(BURST_WINDOW_S), 0) : release_index + 1].max()
    burst_indices = np.flatnonzero(
        high_band[release_index : release_index + _to_index(BURST_WINDOW_S)]
        > max(BURST_THRESHOLD * amplitude, 2 * closure_level)
    )
    burst_index = release_index + (burst_indices[0] if len(burst_indices) else _to_index(BURST_DELAY_S))

    low_band = _filter_samples(samples, 1000, "lowpass")
    closure_index = _to_index(timing.closure_s)
    end_index = min(burst_index - _to_index(MIN_PREVOICING_S), release_index)  # later sound is the release
    voice_bar = _filter_samples(low_band, 40, "highpass")[closure_index:end_index]
    voiced_indices = closure_index + np.flatnonzero(np.abs(voice_bar) > VOICE_BAR_THRESHOLD * amplitude)
    gap_indices = np.flatnonzero(np.diff(voiced_indices, append=burst_index) > _to_index(VOICE_BAR_WINDOW_S))
    voiced_indices = voiced_indices[gap_indices[-1] + 1 :] if len(gap_indices) else voiced_indices
    if len(voiced_indices):
        return float(voiced_indices[0] - burst_index) / SYNTHESIS_RATE_HZ
    vowel = low_band[burst_index:]
    pulse_index = int(np.argmax(vowel < PULSE_THRESHOLD * vowel.min()))
    is_open_phase = vowel[: pulse_index + 1].max() > OPENING_THRESHOLD * amplitude
    # Behind a sealed glottis there is no oral pressure, so the first sound cannot be a burst.
    is_sealed = sample_tier(record, "folds", ["XB", "CA"], [timing.release_s - BURST_WINDOW_S]).max() < 1e-3
    if is_sealed and is_open_phase and pulse_index < _to_index(MAX_OPEN_PHASE_S):
        return 0.0
    return pulse_index / SYNTHESIS_RATE_HZ


def _to_index(time_s: float) -> int:
    return round(time_s * SYNTHESIS_RATE_HZ)


def _filter_samples(samples: Float64Array, cutoff_hz: float, kind: str) -> Float64Array:
    """Apply a causal filter, so that no event spreads backwards in time."""
    return np.asarray(sosfilt(butter(2, cutoff_hz, kind, fs=SYNTHESIS_RATE_HZ, output="sos"), samples))


def compute_phone_interval_s(record: GestureRecord, position: int) -> tuple[float, float]:
    """Compute the interval of the phone at `position`, without the silence before or after a phrase."""
    span = phone_spans(record)[position]
    start_s, end_s = span.start_s, span.end_s
    for target in record.tiers["lungs"].targets:
        midpoint_s = target.onset_s + MIDPOINT_TIME_CONSTANTS * target.tau_s
        if start_s < midpoint_s < end_s and target.label == "rise":
            start_s = midpoint_s
        elif start_s < midpoint_s < end_s and target.label == "stop":
            end_s = midpoint_s
    return start_s, end_s


def compute_median_pitch_hz(record: GestureRecord) -> float:
    """Compute the median of the F0 control over the voiced phones."""
    positions = {segment.position for segment in list_segments(record) if segment.manner is Manner.VOWEL}
    times_s = [np.arange(*compute_phone_interval_s(record, position), 0.002) for position in positions]
    return float(np.median(sample_tier(record, "pitch", ["F0"], np.concatenate(times_s))))


def measure_step(audio: Audio, record: GestureRecord, position: int, engine: VtlEngine) -> dict[str, float]:
    """Return the manifest's measurements around the phone at `position`, without those that do not apply."""
    vowel_positions = [
        segment.position for segment in list_segments(record) if segment.manner is Manner.VOWEL
    ]
    vowel_position = next((index for index in vowel_positions if index >= position), vowel_positions[-1])
    start_s, end_s = compute_phone_interval_s(record, vowel_position)
    phone_start_s, phone_end_s = compute_phone_interval_s(record, position)
    cells = {
        "duration_ms": 1000 * audio.duration_s,
        "phone_duration_ms": 1000 * (phone_end_s - phone_start_s),
    }

    stops = [stop for stop in list_released_stops(record) if position - 1 <= stop.position <= vowel_position]
    voice_onset_s = start_s
    if stops and (timing := find_stop_timing(record, stops[-1], engine)):
        vot_s = measure_vot_s(audio.samples, record, stops[-1], timing)
        cells["vot_ms"] = 1000 * vot_s
        if stops[-1].position + 1 == vowel_position:
            voice_onset_s = timing.release_s + BURST_DELAY_S + max(vot_s, 0)

    nucleus_s = [start_s + fraction * (end_s - start_s) for fraction in NUCLEUS_FRACTIONS]
    windows_s = {"hz": nucleus_s, "onset_hz": [voice_onset_s + offset_s for offset_s in ONSET_WINDOW_S]}
    for suffix, (first_s, last_s) in windows_s.items():
        frequencies_hz = formants_hz(audio, first_s, last_s, MALE_CEILING_HZ / engine.speaker.size)
        cells |= {f"f{number}_{suffix}": value for number, value in enumerate(frequencies_hz.round(), 1)}

    sound = parselmouth.Sound(audio.samples.astype(float), audio.rate_hz)
    pitch_hz = sound.to_pitch(0.005, *PITCH_RANGE_HZ).selected_array["frequency"]
    cells["f0_hz"] = np.median(pitch_hz[pitch_hz > 0]) if pitch_hz.any() else np.nan
    cells["rms_dbfs"] = 10 * np.log10(max(np.mean(np.square(audio.samples, dtype=float)), 1e-12))
    return {name: round(float(value), 1) for name, value in cells.items() if np.isfinite(value)}
