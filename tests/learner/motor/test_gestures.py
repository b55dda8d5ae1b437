"""Target approximation, checked against its analytic solution and its transfer function."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

from babblelab.learner.motor.gestures import approximate_targets


def compute_trajectory(targets, onset_s, tau_s, times_s):
    """Compute the trajectory of one control that starts at rest at 0."""
    batches = (np.array([values], float) for values in (onset_s, tau_s, times_s))
    return approximate_targets(np.zeros(1), np.array(targets, float)[None, :, None], *batches)[0, :, 0]


def test_approximate_targets_single_target_follows_gamma_cdf():
    times_s = np.linspace(0, 0.3, 50)
    expected = stats.gamma.cdf(times_s, 5, scale=0.015)
    assert compute_trajectory([1], [0], [0.015], times_s) == pytest.approx(expected)


def test_approximate_targets_target_sequence_matches_transfer_function():
    times_s = np.arange(4000) / 10_000
    step_input = np.array([1, -2, 0.5])[np.searchsorted([0.05, 0.12], times_s, "right")]
    _, expected, _ = signal.lsim(([], [-100] * 5, 100**5), step_input, times_s, interp=False)
    actual = compute_trajectory([1, -2, 0.5], [0, 0.05, 0.12], [0.01] * 3, times_s)
    assert actual == pytest.approx(expected, abs=1e-6)


@given(st.floats(0.008, 0.04), st.floats(0.008, 0.04), st.floats(0.01, 0.2))
def test_approximate_targets_tau_change_keeps_position_and_velocity(first_tau_s, second_tau_s, onset_s):
    times_s = onset_s + np.array([-2e-6, -1e-6, 1e-6, 2e-6])
    positions = compute_trajectory([1, -1], [0, onset_s], [first_tau_s, second_tau_s], times_s)
    velocity_before, _, velocity_after = np.diff(positions) * 1e6
    assert positions[1] == pytest.approx(positions[2], abs=1e-4)
    assert velocity_before == pytest.approx(velocity_after, abs=0.01)
