"""Waveform operations: cutting, trimming, ramps and masking noise.

An SNR is the level of active speech minus the RMS level of the noise during the speech.
"""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from babblelab.stimuli.audio import Audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.levels import (
    compute_frame_power,
    find_endpoints,
    get_frame_length,
    measure_active_rms,
    set_level,
)

CUT_RAMP_S = 0.002  # long enough to prevent a click, and shorter than a stop burst
PAUSE_RANGE_DB = 35.0
PAUSE_MARGIN_FRAMES = 5
NOISE_KINDS = ("speech", "white", "pink")
NOISE_SAMPLES = 2**20  # 24 s at 44.1 kHz
NOISE_RAMP_S = 0.02
MIN_NOISE_HZ = 20.0
SPECTRUM_WINDOW_S = 0.02  # too short to resolve a voice's harmonics, which would give the noise a pitch


def cut_interval(audio: Audio, start_s: float, end_s: float) -> Audio:
    """Return part of a recording, with a short ramp at each end that was cut."""
    start, end = max(0, round(start_s * audio.rate_hz)), round(end_s * audio.rate_hz)
    clip = Audio(audio.samples[start:end], audio.rate_hz)
    return apply_ramps(clip, CUT_RAMP_S if start else 0, CUT_RAMP_S if end < len(audio.samples) else 0)


def trim_silence(audio: Audio, margin_s: float) -> Audio:
    """Remove the silence at both ends, except for `margin_s` of it."""
    start_s, end_s = find_endpoints(audio)
    return cut_interval(audio, start_s - margin_s, end_s + margin_s)


def remove_pauses(audio: Audio) -> Audio:
    """Remove the silence that is over `PAUSE_MARGIN_FRAMES` frames from speech, and the DC offset."""
    power = compute_frame_power(audio)
    is_speech = power >= power.max() * 10 ** (-PAUSE_RANGE_DB / 10)
    margin = PAUSE_MARGIN_FRAMES
    is_kept = np.convolve(is_speech, np.ones(2 * margin + 1))[margin:-margin] > 0
    samples = audio.samples[is_kept.repeat(get_frame_length(audio))[: len(audio.samples)]]
    return apply_ramps(Audio(samples - samples.mean(), audio.rate_hz), CUT_RAMP_S, CUT_RAMP_S)


def apply_ramps(audio: Audio, rise_s: float, fall_s: float) -> Audio:
    """Fade in and out with raised-cosine ramps."""
    samples = audio.samples.copy()
    for view, ramp_s in ((samples, rise_s), (samples[::-1], fall_s)):
        length = min(round(ramp_s * audio.rate_hz), len(samples) // 2)
        view[:length] *= _make_ramp(length)
    return Audio(samples, audio.rate_hz)


def generate_noise(kind: str, speech: Iterable[Audio], rate_hz: int, rng: np.random.Generator) -> Audio:
    """Generate noise that loops seamlessly. The kind "speech" has the long-term spectrum of `speech`."""
    frequency_hz = np.fft.rfftfreq(NOISE_SAMPLES, 1 / rate_hz)
    if kind == "speech":
        length = round(SPECTRUM_WINDOW_S * rate_hz)
        power = np.sum([_compute_power_spectrum(set_level(clip, 1.0), length) for clip in speech], axis=0)
        magnitude = np.sqrt(np.interp(frequency_hz, np.fft.rfftfreq(length, 1 / rate_hz), power))
    else:
        magnitude = np.maximum(frequency_hz, MIN_NOISE_HZ) ** (-0.5 if kind == "pink" else 0.0)
    spectrum = magnitude * (frequency_hz >= MIN_NOISE_HZ) * np.exp(2j * np.pi * rng.random(len(magnitude)))
    samples = np.fft.irfft(spectrum)
    return Audio((samples / samples.std()).astype(np.float32), rate_hz)


def add_noise(speech: Audio, noise: Audio, snr_db: float, margin_s: float, rng: np.random.Generator) -> Audio:
    """Add to `speech` a scaled random segment of `noise` that is `margin_s` longer at each end."""
    margin = round(margin_s * speech.rate_hz)
    samples = np.pad(speech.samples, margin)
    start = rng.integers(max(1, len(noise.samples) - len(samples)))
    segment = np.resize(noise.samples[start : start + len(samples)], len(samples))
    noise_rms = float(segment[margin : len(samples) - margin].std())
    if noise_rms < 0.01 * np.abs(segment).max() or not noise_rms:
        raise InputError(f"The noise has a silent segment near {start / noise.rate_hz:.1f} s. Cut it out.")
    gain = np.float32(measure_active_rms(speech) / noise_rms * 10 ** (-snr_db / 20))
    ramp_s = min(NOISE_RAMP_S, max(margin_s, CUT_RAMP_S))
    masker = apply_ramps(Audio(segment * gain, noise.rate_hz), ramp_s, ramp_s)
    return Audio(samples + masker.samples, speech.rate_hz)


@lru_cache(maxsize=8)
def _make_ramp(length: int) -> NDArray[np.float32]:
    return np.sin(np.linspace(0, np.pi / 2, length, dtype=np.float32)) ** 2


def _compute_power_spectrum(audio: Audio, window_length: int) -> NDArray[np.float64]:
    frames = np.pad(audio.samples, (0, -len(audio.samples) % window_length)).reshape(-1, window_length)
    return (np.abs(np.fft.rfft((frames - audio.samples.mean()) * np.hanning(window_length))) ** 2).sum(axis=0)
