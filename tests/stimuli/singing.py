"""Sung vowels with a known pitch, for tests and benchmarks.

They are sums of harmonics shaped by five resonances, so they are independent of every simulator under test.
"""

import numpy as np

from babblelab.stimuli.audio import Audio
from babblelab.stimuli.pitch import track_pitch

SINGING_RATE_HZ, HOP_SIZE = 16_000, 160
VOWEL_FORMANTS_HZ = {
    "a": (850, 1250, 2800),
    "e": (450, 2300, 2950),
    "i": (310, 2750, 3300),
    "o": (500, 880, 2800),
    "u": (350, 750, 2650),
}
UPPER_FORMANTS_HZ, BANDWIDTHS_HZ = (4100, 5000), (80, 100, 140, 200, 250)


def sing_vowel(vowel, pitch_hz):
    """Synthesise `vowel`. `pitch_hz` has one value per sample."""
    harmonic_numbers = np.arange(1, SINGING_RATE_HZ / 2 / pitch_hz.min())[:, None]
    frequency_hz = harmonic_numbers * pitch_hz
    low_pass = np.clip((7600 - frequency_hz) / 300, 0, 1)
    gain = low_pass / harmonic_numbers * (1 + (frequency_hz / 3000) ** 4) + 0j
    formants_hz = VOWEL_FORMANTS_HZ[vowel] + UPPER_FORMANTS_HZ
    for formant_hz, bandwidth_hz in zip(formants_hz, BANDWIDTHS_HZ, strict=True):
        gain /= 1 - (frequency_hz / formant_hz) ** 2 + 1j * frequency_hz * bandwidth_hz / formant_hz**2
    samples = (gain * np.exp(2j * np.pi * frequency_hz.cumsum(1) / SINGING_RATE_HZ)).real.sum(0)
    return Audio((0.5 * samples / np.abs(samples).max()).astype(np.float32), SINGING_RATE_HZ)


def measure_pitch_error_cents(audio, expected_hz):
    """Return the absolute error on each 10 ms frame. It is infinite where the tracker finds no voicing."""
    pitch = track_pitch(audio, len(expected_hz), SINGING_RATE_HZ / HOP_SIZE)
    return np.where(pitch.is_voiced, 1200 * np.abs(np.log2(pitch.pitch_hz / expected_hz)), np.inf)
