"""Compares learned vowels with the male speakers of Hillenbrand et al. (1995), using one formant tracker."""

from pathlib import Path

import numpy as np
import pandas as pd

from babblelab.learner.gesture_file import read_learned_tokens
from babblelab.learner.pictures.formants import NUCLEUS_FRACTIONS, formants_hz, measure_vowels
from babblelab.stimuli.audio import read_audio
from babblelab.stimuli.sets import read_set

HILLENBRAND_DIRECTORY = Path(__file__).parents[2] / "shared" / "data" / "hillenbrand"
FORMANT_COLUMNS = ["f1_hz", "f2_hz"]
ANALYSIS_RATE_HZ = 10_000
FRAME_SAMPLES = 100
VOWEL_LEVEL_THRESHOLD = 0.3  # relative to the highest RMS level of a frame


def measure_reference_vowels() -> pd.DataFrame:
    """Return the formants of each male token, in the nucleus of the interval above the level threshold."""
    rows = []
    for stimulus in read_set(HILLENBRAND_DIRECTORY):
        if stimulus.condition == "man" and stimulus.phones:
            audio = read_audio(stimulus.path, ANALYSIS_RATE_HZ)
            frame_count = len(audio.samples) // FRAME_SAMPLES
            rms_levels = audio.samples[: frame_count * FRAME_SAMPLES].reshape(-1, FRAME_SAMPLES).std(1)
            vowel_frames = np.flatnonzero(rms_levels > VOWEL_LEVEL_THRESHOLD * rms_levels.max())
            vowel_interval_s = vowel_frames[[0, -1]] * FRAME_SAMPLES / audio.rate_hz
            nucleus_interval_s = np.interp(NUCLEUS_FRACTIONS, [0, 1], vowel_interval_s)
            rows.append((stimulus.phones[1], *formants_hz(audio, *nucleus_interval_s)))
    return pd.DataFrame(rows, columns=["vowel", *FORMANT_COLUMNS, "f3_hz"])


def compute_formant_z_scores(set_directory: Path) -> pd.DataFrame:
    """Return the z-scores of F1 and F2 for each token whose vowel is one of the 12 in the reference."""
    reference = measure_reference_vowels().groupby("vowel")[FORMANT_COLUMNS]
    vowels = measure_vowels({"": read_learned_tokens(set_directory)})
    formants = vowels[vowels["vowel"].isin(reference.groups)].set_index("vowel")[FORMANT_COLUMNS]
    return (formants - reference.mean().loc[formants.index]) / reference.std().loc[formants.index]
