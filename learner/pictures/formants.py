"""Formant measurement by linear prediction, with Praat's default window and number of poles."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.linalg import solve_toeplitz

from babblelab.learner.gesture_file import LearnedToken
from babblelab.learner.pictures.spans import list_vowel_spans
from babblelab.stimuli.audio import Audio, read_audio, resample_audio

MALE_CEILING_HZ = 5000.0
LPC_ORDER = 10
FORMANT_COUNT = 3
WINDOW_S = 0.05  # Gaussian, and equivalent to a Hann window of half this length
HOP_S = 0.005
PRE_EMPHASIS_HZ = 50.0
MIN_FREQUENCY_HZ = 150.0
MAX_BANDWIDTH_HZ = 700.0
NUCLEUS_FRACTIONS = (0.2, 0.5)  # of a vowel's duration: after the consonant transition, before the glide
VOWEL_COLUMNS = ["set", "file", "text", "vowel", "start_s", "end_s", "f1_hz", "f2_hz", "f3_hz"]


def formants_hz(
    audio: Audio, start_s: float, end_s: float, ceiling_hz: float = MALE_CEILING_HZ
) -> NDArray[np.float64]:
    """Measure the median F1, F2 and F3 of an interval of audio.

    Args:
        audio: The recording, at any sample rate.
        start_s: The centre of the first analysis frame.
        end_s: The latest centre of an analysis frame.
        ceiling_hz: The frequency below which five formants lie: 5,000 for a man, 5,500 for a woman, and up to
            8,000 for a child.

    Returns:
        The three medians in Hz, over the frames that have all three formants. NaN if no frame has.
    """
    audio = resample_audio(audio, round(2 * ceiling_hz))
    half_window = round(WINDOW_S * audio.rate_hz / 2)
    samples = np.pad(audio.samples.astype(float), (half_window + 1, half_window))
    samples = samples[1:] - np.exp(-2 * np.pi * PRE_EMPHASIS_HZ / audio.rate_hz) * samples[:-1]
    window = np.exp(-12 * np.linspace(-1, 1, 2 * half_window) ** 2)
    times_s = np.arange(max(start_s, 0), min(end_s, audio.duration_s) + 1e-9, HOP_S)
    frame_formants_hz = []
    for offset in (times_s * audio.rate_hz).astype(int):
        resonances_hz = _find_resonances_hz(samples[offset : offset + len(window)] * window, audio.rate_hz)
        if len(resonances_hz) >= FORMANT_COUNT:
            frame_formants_hz.append(resonances_hz[:FORMANT_COUNT])
    return np.median(frame_formants_hz, 0) if frame_formants_hz else np.full(FORMANT_COUNT, np.nan)


def measure_vowels(tokens_by_set: Mapping[str, Sequence[LearnedToken]]) -> pd.DataFrame:
    """Return a table of `VOWEL_COLUMNS`, with a row for each vowel of each token's `list_vowel_spans`.

    Formants are measured in the vowel's nucleus, with a ceiling scaled to the size of the speaker's tract.
    They are NaN where they cannot be measured.
    """
    rows = []
    for set_name, tokens in tokens_by_set.items():
        for token in tokens:
            ceiling_hz = MALE_CEILING_HZ / token.speaker.size
            audio = resample_audio(read_audio(token.stimulus.path), round(2 * ceiling_hz))
            for span in list_vowel_spans(token.record):
                start_s, end_s = (
                    span.start_s + fraction * (span.end_s - span.start_s) for fraction in NUCLEUS_FRACTIONS
                )
                frequencies_hz = formants_hz(audio, start_s, end_s, ceiling_hz)
                vowel_cells = (span.label.rstrip("012"), span.start_s, round(span.end_s, 4))
                rows.append(
                    (set_name, token.stimulus.file, token.record.text, *vowel_cells, *frequencies_hz.round())
                )
    return pd.DataFrame(rows, columns=VOWEL_COLUMNS)


def _find_resonances_hz(frame: NDArray[np.float64], rate_hz: int) -> NDArray[np.float64]:
    """Return the ascending frequencies of the narrow-band poles of a windowed frame."""
    autocorrelation = np.array([frame[lag:] @ frame[: len(frame) - lag] for lag in range(LPC_ORDER + 1)])
    if autocorrelation[0] < 1e-12:
        return np.empty(0)
    autocorrelation[0] *= 1 + 1e-9  # regularises the system, which is singular for a pure tone
    poles = np.roots([1, *-solve_toeplitz(autocorrelation[:-1], autocorrelation[1:])])
    poles = poles[poles.imag > 0]
    frequencies_hz = np.angle(poles) * rate_hz / (2 * np.pi)
    bandwidths_hz = -np.log(np.abs(poles)) * rate_hz / np.pi
    return np.sort(frequencies_hz[(frequencies_hz > MIN_FREQUENCY_HZ) & (bandwidths_hz < MAX_BANDWIDTH_HZ)])
