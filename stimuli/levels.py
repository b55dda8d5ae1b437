"""Speech level and endpoints. Levels are RMS amplitudes, with full scale at 1.

Single words are too short for the 400 ms blocks of LUFS, so loudness here is the RMS of active speech:
the 10 ms frames within `ACTIVE_RANGE_DB` of the loudest. Silence around a word does not change it.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from babblelab.stimuli.audio import Audio

FRAME_S = 0.01
ACTIVE_RANGE_DB = 25.0
SPAN_RANGE_DB = 45.0  # wide enough for a weak fricative or a release
ABOVE_BACKGROUND_DB = 8.0
SILENT_RMS = 1e-4  # -80 dB: three steps of 16-bit audio
DEFAULT_RMS = 0.05  # -26 dB, the conventional level of speech in listening tests
MAX_PEAK = 0.95


def to_decibels(amplitude: float) -> float:
    """Convert an amplitude to dB relative to full scale; zero gives -200."""
    return float(20 * np.log10(max(amplitude, 1e-10)))


def measure_peak(audio: Audio) -> float:
    """Return the largest absolute sample; 0 for empty audio."""
    return float(np.abs(audio.samples).max(initial=0.0))


def measure_active_rms(audio: Audio) -> float:
    """Return the RMS of the active speech; 0 for digital silence and for empty audio."""
    power = compute_frame_power(audio)
    return float(np.sqrt(power[power >= power.max() * 10 ** (-ACTIVE_RANGE_DB / 10)].mean()))


def is_silent(audio: Audio) -> bool:
    """Return whether the active level is below `SILENT_RMS`."""
    return measure_active_rms(audio) < SILENT_RMS


def find_endpoints(audio: Audio) -> tuple[float, float]:
    """Return the start and end, in seconds, of the signal above the background level; (0, 0) for silence."""
    if is_silent(audio):
        return 0.0, 0.0
    power = compute_frame_power(audio)
    max_power = power.max()
    background = np.percentile(power, 5) * 10 ** (ABOVE_BACKGROUND_DB / 10)
    threshold = np.clip(
        background, max_power * 10 ** (-SPAN_RANGE_DB / 10), max_power * 10 ** (-ACTIVE_RANGE_DB / 10)
    )
    active_frames = np.flatnonzero(power >= threshold)
    frame_s = get_frame_length(audio) / audio.rate_hz
    return float(active_frames[0] * frame_s), min(float((active_frames[-1] + 1) * frame_s), audio.duration_s)


def set_level(audio: Audio, rms: float) -> Audio:
    """Scale the active speech to `rms`, regardless of the resulting peak. Silence is returned unchanged."""
    if (active_rms := measure_active_rms(audio)) < SILENT_RMS:
        return audio
    return Audio(audio.samples * np.float32(rms / active_rms), audio.rate_hz)


def find_common_level(clips: Iterable[Audio], rms: float = DEFAULT_RMS) -> float:
    """Return `rms`, or the highest level below it at which none of `clips` exceeds `MAX_PEAK`."""
    return min(
        [
            rms,
            *(
                MAX_PEAK * measure_active_rms(clip) / measure_peak(clip)
                for clip in clips
                if not is_silent(clip)
            ),
        ]
    )


def equalise_levels(clips: Sequence[Audio], rms: float = DEFAULT_RMS) -> list[Audio]:
    """Scale all `clips` to `rms`, or to one lower level if any would clip."""
    level = find_common_level(clips, rms)
    return [set_level(clip, level) for clip in clips]


def get_frame_length(audio: Audio) -> int:
    """Return the number of samples in a frame of `FRAME_S`."""
    return max(1, round(FRAME_S * audio.rate_hz))


def compute_frame_power(audio: Audio) -> NDArray[np.float64]:
    """Return each frame's mean square after removing the DC offset, which is inaudible."""
    if not len(audio.samples):
        return np.zeros(1)
    length = get_frame_length(audio)
    frames = np.zeros((-(-len(audio.samples) // length), length), audio.samples.dtype)
    np.subtract(audio.samples, audio.samples.mean(), out=frames.ravel()[: len(audio.samples)])
    return np.einsum("ft,ft->f", frames, frames).astype(np.float64) / length
