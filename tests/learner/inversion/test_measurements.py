import numpy as np

from babblelab.learner.inversion.measurements import estimate_length_cm, measure_recording
from babblelab.learner.inversion.simulator.synthesis import Clock
from babblelab.stimuli.audio import read_audio
from tests.learner.inversion.vowels import simulate_vowel


def test_measure_recording_low_voice_pitch_ignores_f1(shared_data):
    pitch = measure_recording(read_audio(shared_data / "hillenbrand" / "m39ih.flac"), Clock(), 0).pitch
    assert np.median(pitch.pitch_hz[pitch.is_voiced]) < 200


def test_estimate_length_equal_pitch_follows_formants():
    vowels = (simulate_vowel(np.full(32, 3.0), length_cm, 160) for length_cm in (13.5, 17.0))
    short_cm, long_cm = (estimate_length_cm(measure_recording(vowel, Clock(), 0)) for vowel in vowels)
    assert short_cm + 1.5 < long_cm
