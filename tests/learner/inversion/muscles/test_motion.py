import numpy as np
import pytest
import torch

from babblelab.learner.inversion.muscles.anatomy import MUSCLES
from babblelab.learner.inversion.muscles.body import soft_body
from babblelab.learner.inversion.muscles.motion import move, transfer_through_grid
from tests.learner.inversion.muscles.activations import create_activation


@pytest.mark.slow
def test_transfer_through_grid_affine_velocity_is_unchanged():
    body = soft_body().mechanics
    point_masses_g = body.inertia[:, :1] * body.shape_functions[..., 0]
    node_mass_g = np.bincount(body.node_indices.ravel(), point_masses_g.ravel())
    undamped_body = body._replace(mobility=1 / node_mass_g.clip(1e-12))
    gradient, velocity = np.array([[0.3, -1.0], [0.7, 0.2]]), np.zeros((len(body.rest_cm), 2, 3))
    velocity[..., 0], velocity[..., 1:] = body.rest_cm @ gradient.T + [1, 2], gradient
    grid, result = np.empty((len(node_mass_g), 2)), np.empty_like(velocity)

    transfer_through_grid(undamped_body, body.inertia[:, None] * velocity, grid, result)

    is_soft_tissue = soft_body().tissue_names != ""
    assert result[is_soft_tissue] == pytest.approx(velocity[is_soft_tissue], abs=1e-6)


def test_move_without_activation_stays_at_rest_and_returns_to_rest():
    phases = [create_activation(), create_activation(*MUSCLES), create_activation(frame_count=60)]
    position_cm, _ = move(soft_body(), torch.cat(phases), 0.01)
    displacement_cm = np.abs(position_cm.numpy() - soft_body().mechanics.rest_cm).max((1, 2))
    assert displacement_cm[24] < 1e-9
    assert displacement_cm[49] > 1
    assert displacement_cm[-1] < 0.02


def test_move_abrupt_random_activations_remains_stable():
    activation = torch.rand(150, len(MUSCLES), generator=torch.Generator().manual_seed(0)).round()
    position_cm, width_cm = move(soft_body(), activation.repeat_interleave(6, 0), 0.01)
    assert np.abs(position_cm.numpy() - soft_body().mechanics.rest_cm).max() < 5
    assert width_cm.min() > -1


def test_move_gradient_during_contact_matches_finite_differences():
    activation = create_activation("masseter", "orbicularis oris", "anterior transversus", frame_count=12)
    activation += 0.2 * torch.rand(activation.shape, generator=torch.Generator().manual_seed(0))
    _, width_cm = move(soft_body(), activation, 0.01)
    assert width_cm.min() < -0.05
    assert torch.autograd.gradcheck(
        lambda values: move(soft_body(), values, 0.01), activation.requires_grad_(), fast_mode=True, rtol=1e-5
    )
