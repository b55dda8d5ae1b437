"""Area functions for the tests and benchmarks of the transmission line."""

import numpy as np
import torch
import vocaltractlab_cython as vtl
from scipy.signal import find_peaks

from babblelab.learner.controls import SYNTHESIS_RATE_HZ
from babblelab.learner.engines.vtl import activate_speaker
from babblelab.learner.physics.transmission_line import compute_formants_hz, resample_sections
from babblelab.learner.speakers.speaker import load_adult_speaker

VTL_VOWELS = ("a", "e", "i", "o", "u", "E:", "2", "y", "I", "E", "O", "U", "9", "Y", "@", "6")
SPECTRUM_SIZE, SECTION_COUNT = 16384, 32


def create_random_tubes(frame_count, section_count=SECTION_COUNT, log_area_std=0.8):
    """Return areas (frames, sections) and lengths (frames,), from a fixed seed."""
    rng = torch.Generator().manual_seed(0)
    area_cm2 = (log_area_std * torch.randn(frame_count, section_count, generator=rng)).exp()
    return area_cm2, 15 + 2 * torch.rand(frame_count, generator=rng)


def compute_vtl_formant_errors():
    """Return the errors of F1 to F3, (vowels, 3), relative to the peaks of VocalTractLab's own transfer."""
    activate_speaker(load_adult_speaker())  # the speaker is global, and earlier code may have changed it
    errors = []
    for vowel in VTL_VOWELS:
        shape = vtl.get_shape(vowel, "tract")
        tube = vtl.tract_state_to_tube_state(shape)
        spectrum = vtl.tract_state_to_transfer_function(shape, SPECTRUM_SIZE)["magnitude_spectrum"]
        area_cm2 = resample_sections(tube["tube_area"], tube["tube_length"], SECTION_COUNT)
        peaks_hz = find_peaks(spectrum)[0][:3] * SYNTHESIS_RATE_HZ / SPECTRUM_SIZE
        errors.append(compute_formants_hz(area_cm2, tube["tube_length"].sum()) / peaks_hz - 1)
    return np.array(errors)
