"""Formant measurement on synthetic and natural vowels."""

import numpy as np
import pytest
from scipy.signal import lfilter

from babblelab.learner.pictures.formants import formants_hz
from babblelab.stimuli.audio import Audio, read_audio
from babblelab.stimuli.sets import read_set

# Mean F1 and F2 of the male speakers of Hillenbrand et al. (1995).
PUBLISHED_FORMANTS_HZ = {
    "IY": (342, 2322), "IH": (427, 2034), "EY": (476, 2089), "EH": (580, 1799), "AE": (588, 1952),
    "AA": (768, 1333), "AO": (652, 997), "OW": (497, 910), "UH": (469, 1122), "UW": (378, 997),
    "AH": (623, 1200), "ER": (474, 1379),
}  # fmt: skip


@pytest.mark.parametrize(("scale", "pitch_hz"), [(1, 110), (1.5, 220)])
def test_formants_hz_synthetic_vowel_recovers_resonances(scale, pitch_hz):
    resonances_hz, waveform = scale * np.array([600, 1200, 2500, 3500, 4500]), np.zeros(20_000)
    waveform[:: 44_100 // pitch_hz] = 1
    waveform = lfilter([1], [1, -0.99], waveform)
    for pole in np.exp((-np.pi * 80 + 2j * np.pi * resonances_hz) / 44_100):
        waveform = lfilter([1], np.poly([pole, pole.conjugate()]).real, waveform)
    audio = Audio((waveform / np.abs(waveform).max()).astype(np.float32), 44_100)
    assert formants_hz(audio, 0.1, 0.3, 5000 * scale) == pytest.approx(resonances_hz[:3], rel=0.04)
    assert np.isnan(formants_hz(audio, 5, 6)).all()


def test_formants_hz_silence_returns_nan():
    assert np.isnan(formants_hz(Audio(np.zeros(9000, np.float32), 16_000), 0, 0.5)).all()


@pytest.mark.slow
def test_formants_hz_hillenbrand_men_match_published_means(shared_data):
    measurements_hz = {vowel: [] for vowel in PUBLISHED_FORMANTS_HZ}
    for stimulus in read_set(shared_data / "hillenbrand"):
        if stimulus.condition == "man":
            audio = read_audio(stimulus.path, 10_000)
            rms_levels = audio.samples[: len(audio.samples) // 100 * 100].reshape(-1, 100).std(1)
            vowel_interval_s = np.flatnonzero(rms_levels > 0.3 * rms_levels.max())[[0, -1]] / 100
            nucleus_interval_s = np.interp([0.2, 0.5], [0, 1], vowel_interval_s)
            measurements_hz[stimulus.phones[1]].append(formants_hz(audio, *nucleus_interval_s)[:2])
    relative_errors = np.abs(
        [
            np.mean(measurements_hz[vowel], 0) / expected_hz - 1
            for vowel, expected_hz in PUBLISHED_FORMANTS_HZ.items()
        ]
    )
    assert relative_errors.max() < 0.06
    assert relative_errors.mean() < 0.025
