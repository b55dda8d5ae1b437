import numpy as np
import pytest

from babblelab.learner.physics.constants import AIR_DENSITY, SOFT_WALL, SOUND_SPEED
from babblelab.learner.physics.transmission_line import compute_formants_hz
from tests.learner.physics.area_functions import compute_vtl_formant_errors


@pytest.mark.parametrize("length_cm", [11.0, 17.5])
def test_compute_formants_uniform_tube_matches_quarter_wave_resonances(length_cm):
    area_cm2, (wall_mass, wall_resistance) = 3.0, SOFT_WALL
    radius_cm = np.sqrt(area_cm2 / np.pi)
    hard_wall_hz = (2 * np.arange(3) + 1) * SOUND_SPEED / (4 * (length_cm + 8 * radius_cm / (3 * np.pi)))
    wall_resonance_hz = SOUND_SPEED / (2 * np.pi) * np.sqrt(2 * AIR_DENSITY / (radius_cm * wall_mass))
    wall_resonance_hz /= np.hypot(1, wall_resistance / (2 * np.pi * hard_wall_hz * wall_mass))

    formants_hz = compute_formants_hz(np.full(32, area_cm2), length_cm, include_fossae=False)

    assert formants_hz == pytest.approx(np.hypot(hard_wall_hz, wall_resonance_hz), rel=0.01)


@pytest.mark.slow
def test_compute_formants_vtl_vowels_match_vtl_within_five_percent():
    assert np.abs(compute_vtl_formant_errors()).max() < 0.05
