"""Measures the voiced part of words: formants, pitch, H1-H2, duration, and their token-to-token variability.

    python -m benchmarks.voices SET [--condition woman]

Natural and learned sets are measured alike, from their audio alone.
"""

import argparse
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import norm

from babblelab.learner.pictures.formants import NUCLEUS_FRACTIONS, formants_hz
from babblelab.stimuli.audio import Audio, read_audio
from babblelab.stimuli.pitch import track_pitch
from babblelab.stimuli.sets import read_set

ANALYSIS_RATE_HZ = 16_000
FRAME_SAMPLES = 80
VOWEL_LEVEL_THRESHOLD = 0.2  # relative to the highest RMS level of a frame
MIN_VOICED_FRAMES = 12
MAX_MALE_PITCH_HZ = 165
HARMONIC_PERIOD_COUNT = 6


def measure_h1_h2_db(audio: Audio, time_s: float, pitch_hz: float) -> float:
    """Measure the level of the first harmonic relative to the second, without a correction for formants."""
    half_width = round(HARMONIC_PERIOD_COUNT / 2 * audio.rate_hz / pitch_hz)
    frame = np.pad(audio.samples, half_width)[round(time_s * audio.rate_hz) :][: 2 * half_width]
    spectrum = np.abs(np.fft.rfft(frame * np.hanning(len(frame)), audio.rate_hz))  # one bin per Hz
    first, second = (spectrum[round(0.9 * hz) : round(1.1 * hz)].max() for hz in (pitch_hz, 2 * pitch_hz))
    return 20 * np.log10(first / second)


def measure_word(audio: Audio) -> dict[str, float]:
    """Measure the span of the loud, voiced frames of a word. A word without one has no measurements."""
    frame_count, frame_s = len(audio.samples) // FRAME_SAMPLES, FRAME_SAMPLES / audio.rate_hz
    powers = audio.samples[: frame_count * FRAME_SAMPLES].reshape(-1, FRAME_SAMPLES).var(1)
    levels = np.sqrt(np.convolve(powers, np.hanning(7), "same"))
    track = track_pitch(audio, frame_count, 1 / frame_s)
    frames = np.flatnonzero(track.is_voiced & (levels > VOWEL_LEVEL_THRESHOLD * levels.max()))
    if len(frames) < MIN_VOICED_FRAMES:
        return {}
    pitch_hz = np.median(track.pitch_hz[frames])
    start, end = np.interp(NUCLEUS_FRACTIONS, [0, 1], frames[[0, -1]]).round().astype(int)
    ceiling_hz = 5000 if pitch_hz < MAX_MALE_PITCH_HZ else 5500
    f1_hz, f2_hz, f3_hz = formants_hz(audio, start * frame_s, end * frame_s, ceiling_hz)
    h1_h2_db = [
        measure_h1_h2_db(audio, index * frame_s, track.pitch_hz[index]) for index in range(start, end)
    ]
    return {
        "f1_hz": f1_hz,
        "f2_hz": f2_hz,
        "f3_hz": f3_hz,
        "f0_hz": pitch_hz,
        "f0_range_semitones": np.ptp(12 * np.log2(np.percentile(track.pitch_hz[frames], [5, 95]))),
        "duration_ms": 1000 * np.ptp(frames) * frame_s,
        "h1_h2_db": np.median(h1_h2_db),
    }


def measure_set(directory: Path, condition: str | None = None) -> pd.DataFrame:
    """Return the measurements of each token, indexed by speaker and text."""
    rows = [
        {"speaker": stimulus.speaker, "text": stimulus.text}
        | measure_word(read_audio(stimulus.path, ANALYSIS_RATE_HZ))
        for stimulus in read_set(directory)
        if condition in (None, stimulus.condition)
    ]
    return pd.DataFrame(rows).set_index(["speaker", "text"]).dropna()


def compute_repetition_stds(measurements: pd.DataFrame) -> pd.Series:
    """Estimate the SDs among one speaker's tokens of one word: in dB for H1-H2, and otherwise in percent.

    The estimate is the scaled median difference within pairs of tokens, which ignores tracking errors.
    """
    values = 100 * np.log(measurements.drop(columns="h1_h2_db").clip(lower=0.1))
    values["h1_h2_db"] = measurements["h1_h2_db"]
    differences = [
        np.abs(first - second)
        for _, tokens in values.groupby(["speaker", "text"])
        for first, second in combinations(tokens.to_numpy(), 2)
    ]
    return pd.DataFrame(differences, columns=values.columns).median() / (np.sqrt(2) * norm.ppf(0.75))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path)
    parser.add_argument("--condition", help="Measure only this condition of the set.")
    arguments = parser.parse_args()
    measurements = measure_set(arguments.set, arguments.condition)
    print(measurements.groupby("text").median().round(1).to_string())
    if measurements.index.has_duplicates:
        print("SD among repetitions (% or dB):", compute_repetition_stds(measurements).round(1).to_dict())


if __name__ == "__main__":
    main()
