import numpy as np
import pytest

from babblelab.stimuli.audio import Audio
from babblelab.stimuli.pitch import track_pitch
from tests.stimuli.singing import HOP_SIZE, measure_pitch_error_cents, sing_vowel


@pytest.mark.slow
def test_track_pitch_glide_is_within_25_cents():
    pitch_hz = np.geomspace(70, 900, 16_000)
    assert measure_pitch_error_cents(sing_vowel("o", pitch_hz), pitch_hz[::HOP_SIZE])[3:-3].max() < 25


def test_track_pitch_white_noise_is_unvoiced():
    noise = np.random.default_rng(0).normal(0, 0.1, 4000).astype(np.float32)
    assert not track_pitch(Audio(noise, 16_000), 25, 100).is_voiced.any()
