import pytest
import torch

from babblelab.learner.inversion.simulator.synthesis import compute_flow_derivative, compute_pulse_spectrum


def test_flow_derivative_over_one_period_integrates_to_zero():
    derivative, _ = compute_flow_derivative(1.0)
    assert derivative.sum() == pytest.approx(0, abs=1e-6)


def test_pulse_spectrum_increasing_rd_raises_h1_h2_as_in_fant_regression():
    rd, pitch_hz = torch.tensor([0.5, 1.0, 2.0]), torch.full((3,), 100.0)
    power = compute_pulse_spectrum(rd, pitch_hz, torch.tensor([100.0, 200.0]), as_power=True)
    h1_h2_db = 10 * (power[:, 0] / (4 * power[:, 1])).log10()
    assert h1_h2_db.numpy() == pytest.approx((-7.6 + 11.1 * rd).numpy(), abs=1.5)
