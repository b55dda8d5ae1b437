"""Vowels to invert, and measures of their resyntheses, for tests and benchmarks."""

from typing import NamedTuple

import numpy as np
import torch
import vocaltractlab_cython as vtl
from numpy.lib.stride_tricks import sliding_window_view

from babblelab.learner.controls import SAMPLES_PER_STATE, SYNTHESIS_RATE_HZ
from babblelab.learner.engines.vtl import activate_speaker
from babblelab.learner.inversion.fitting import fit
from babblelab.learner.inversion.simulator.synthesis import Clock, Simulator, Source
from babblelab.learner.inversion.tract import Airway
from babblelab.learner.pictures.formants import formants_hz
from babblelab.learner.speakers.speaker import load_adult_speaker
from babblelab.stimuli.audio import Audio
from tests.stimuli.singing import (
    HOP_SIZE,
    SINGING_RATE_HZ,
    VOWEL_FORMANTS_HZ,
    measure_pitch_error_cents,
    sing_vowel,
)

VTL_VOWELS = ("a", "i", "u", "e", "O", "o", "E", "I", "U", "y", "2", "@")
SIMULATED_VOWEL_S, CLIP_S = 0.3, 0.2
FORMANT_TOLERANCE = 0.15
HARMONIC_WINDOW_SIZE, MAX_HARMONIC_HZ = 640, 4000


class VowelClip(NamedTuple):
    """A vowel of `CLIP_S` seconds."""

    name: str
    audio: Audio
    formant_ceiling_hz: int  # the highest expected F5


class NoteScore(NamedTuple):
    """The accuracy of a sung note's resynthesis."""

    max_pitch_error_cents: float
    mean_harmonic_error_db: float
    is_vowel_preserved: bool  # whether the harmonics are nearer to this vowel's than to any other's


def simulate_vowel(area_cm2, length_cm, pitch_hz):
    """Synthesise a static area function with the simulator. The pitch falls by 20% of `pitch_hz`."""
    frame_count = round(SIMULATED_VOWEL_S * Clock().frames_per_s)
    areas = torch.tensor(area_cm2).float().repeat(frame_count, 1)
    source = Source.steady(frame_count)._replace(pitch_hz=pitch_hz * torch.linspace(1.1, 0.9, frame_count))
    samples = Simulator()(Airway(areas, torch.full((frame_count,), length_cm)), source)
    return Audio(samples.numpy(), Clock().rate_hz)


def synthesise_vtl_vowels(vowel_count):
    """Yield the first `vowel_count` of `VTL_VOWELS`, sustained by VocalTractLab at 120 Hz."""
    activate_speaker(load_adult_speaker())  # the speaker is global, and earlier code may have changed it
    state_count = round((CLIP_S + 0.1) * SYNTHESIS_RATE_HZ / SAMPLES_PER_STATE)
    glottis_states = np.tile([120, *vtl.get_shape("modal", "glottis")[1:]], (state_count, 1))
    for name in VTL_VOWELS[:vowel_count]:
        tract_states = np.tile(vtl.get_shape(name, "tract"), (state_count, 1))
        samples = vtl.synth_block(tract_states, glottis_states, SAMPLES_PER_STATE)
        steady_samples = samples[round(0.08 * SYNTHESIS_RATE_HZ) :][: round(CLIP_S * SYNTHESIS_RATE_HZ)]
        yield VowelClip(name, Audio(steady_samples.astype(np.float32), SYNTHESIS_RATE_HZ), 5000)


def measure_f1_f2_hz(audio, formant_ceiling_hz):
    """Measure F1 and F2 by linear prediction, over the middle of a clip."""
    return formants_hz(audio, 0.05, CLIP_S - 0.05, formant_ceiling_hz)[:2]


def score_sung_note(vowel, start_hz, end_hz, duration_s):
    """Fit a note that glides from `start_hz` to `end_hz`, and score its resynthesis."""
    pitch_hz = np.geomspace(start_hz, end_hz, round(duration_s * SINGING_RATE_HZ))
    resynthesis = fit(sing_vowel(vowel, pitch_hz)).audio
    harmonics_db = _measure_harmonics_db(resynthesis, pitch_hz)
    errors_db = {
        name: np.abs(_measure_harmonics_db(sing_vowel(name, pitch_hz), pitch_hz) - harmonics_db).mean()
        for name in VOWEL_FORMANTS_HZ
    }
    pitch_error_cents = measure_pitch_error_cents(resynthesis, pitch_hz[::HOP_SIZE])[3:-3].max()
    return NoteScore(pitch_error_cents, errors_db[vowel], errors_db[vowel] == min(errors_db.values()))


def _measure_harmonics_db(audio, pitch_hz):
    """Measure each harmonic below `MAX_HARMONIC_HZ` in each window, from 0 dB (the strongest) to -50 dB."""
    frequency_hz = np.arange(1, MAX_HARMONIC_HZ / pitch_hz.min())[:, None] * pitch_hz
    baseband = audio.samples * np.exp(-2j * np.pi * frequency_hz.cumsum(1) / SINGING_RATE_HZ)
    windows = sliding_window_view(baseband, HARMONIC_WINDOW_SIZE, 1)[:, ::HOP_SIZE]
    amplitudes = np.abs(windows @ np.hanning(HARMONIC_WINDOW_SIZE))
    levels_db = 20 * np.log10(np.maximum(amplitudes / amplitudes.max(0), 10**-2.5))
    window_frequency_hz = frequency_hz[:, HARMONIC_WINDOW_SIZE // 2 :: HOP_SIZE][:, : amplitudes.shape[1]]
    return levels_db[window_frequency_hz < MAX_HARMONIC_HZ]
