"""Differentiable simulation of the soft body by the material point method, with contact. Units: cm, g, s.

The method is MLS-MPM (Hu et al. 2018) in total Lagrangian form. Each tissue's grid is fixed to its rest
shape, so a point's weights are constant, and tissues in contact (the lips, or tongue and velum) do not merge.

Each per-point quantity is a 2 x 3 matrix: a vector, then its gradient with respect to the rest coordinates.
`state` is thus the position and the deformation gradient F, and `force` is a force and a negated Piola
stress. `d_x` is the gradient of the loss with respect to `x`.

The airway's width is measured along gridlines, each of which starts at a point of the roof and has a fixed
direction. The floor is a chain of segments between material points. Where a width is negative, a penalty
force separates the floor from the roof.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from babblelab.learner.inversion.muscles.body import TIME_STEP_S, BodyMechanics, SoftBody
from babblelab.learner.physics.simd import cached_kernel, kernel

type NumbaArray = Any

CONTACT_STIFFNESS = 7e4  # g/s^2 per gridline: about the maximum that is stable at `TIME_STEP_S`


def move(body: SoftBody, activation: Tensor, frame_s: float) -> tuple[Tensor, Tensor]:
    """Simulate the body from rest, differentiably with respect to `activation`.

    Args:
        body: The result of `soft_body()`.
        activation: The activations, from 0 to 1, (frames, muscles), in the order of `anatomy.MUSCLES`.
        frame_s: The duration of a frame. It is rounded to a whole number of time steps.

    Returns:
        The points' positions at the end of each frame, (frames, points, 2), and the airway's widths one time
        step earlier, (frames, sections). Both are in cm, as float64 on the CPU.
    """
    steps_per_frame = max(1, round(frame_s / TIME_STEP_S))
    loads = torch.tensordot(activation.cpu().double(), torch.from_numpy(body.muscle_loads), 1)
    position_cm, width_cm = _BodySimulation.apply(loads, body.mechanics, steps_per_frame)
    return position_cm, width_cm[steps_per_frame - 1 :: steps_per_frame]


class _BodySimulation(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, loads: Tensor, body: BodyMechanics, steps_per_frame: int
    ) -> tuple[Tensor, Tensor]:
        step_count = len(loads) * steps_per_frame
        point_count, line_count = len(body.rest_cm), len(body.roof_indices)
        states = np.empty((step_count + 1, point_count, 2, 3))
        states[0, ..., 0], states[0, ..., 1:] = body.rest_cm, np.eye(2)
        segments, widths = np.zeros((step_count, line_count), np.uint32), np.empty((step_count, line_count))
        workspace, grid = np.zeros((2, point_count, 2, 3)), np.empty((len(body.mobility), 2))
        context.arguments = body, loads.detach().numpy(), states, segments
        _simulate_steps(*context.arguments, widths, workspace, grid)
        positions = states[steps_per_frame::steps_per_frame, ..., 0].copy()
        return torch.from_numpy(positions), torch.from_numpy(widths)

    @staticmethod
    def backward(context: Any, *output_gradients: Tensor) -> tuple[Tensor, None, None]:
        body, loads, states, _ = context.arguments
        d_outputs = tuple(gradient.contiguous().numpy() for gradient in output_gradients)
        d_loads = np.zeros_like(loads)
        workspace, grid = np.zeros((3, *states.shape[1:])), np.empty((len(body.mobility), 2))
        _backpropagate_steps(*context.arguments, d_outputs, d_loads, workspace, grid)
        return torch.from_numpy(d_loads), None, None


@cached_kernel
def _simulate_steps(
    body: BodyMechanics,
    loads: NumbaArray,
    states: NumbaArray,
    segments: NumbaArray,
    widths: NumbaArray,
    workspace: NumbaArray,
    grid: NumbaArray,
) -> None:
    """Fill `states[1:]` from `states[0]`, and `segments` and `widths` for every state except the last."""
    force, velocity = workspace[0], workspace[1]
    for step in range(len(segments)):
        state, next_state = states[step], states[step + 1]
        _compute_tissue_forces(body, state, loads[step * len(loads) // len(segments)], force)
        _add_contact_forces(body, state, segments[step], widths[step], force)
        for point in range(len(state)):
            for axis in range(2):
                for column in range(3):  # overwrite `force` with the new momentum
                    momentum = body.inertia[point, column] * velocity[point, axis, column]
                    force[point, axis, column] = momentum + TIME_STEP_S * force[point, axis, column]
        transfer_through_grid(body, force, grid, velocity)
        for point in range(len(state)):
            for axis in range(2):
                for column in range(3):
                    next_state[point, axis, column] = (
                        state[point, axis, column] + TIME_STEP_S * velocity[point, axis, column]
                    )


@cached_kernel
def _backpropagate_steps(
    body: BodyMechanics,
    loads: NumbaArray,
    states: NumbaArray,
    segments: NumbaArray,
    d_outputs: tuple[NumbaArray, ...],
    d_loads: NumbaArray,
    workspace: NumbaArray,
    grid: NumbaArray,
) -> None:
    """Run the adjoint of `_simulate_steps`, adding to `d_loads`."""
    d_force, d_velocity, d_state = workspace[0], workspace[1], workspace[2]
    d_positions, d_widths = d_outputs
    for step in range(len(segments) - 1, -1, -1):
        frame = step * len(loads) // len(segments)
        for point in range(len(d_state)):
            for axis in range(2):
                if (step + 1) * len(loads) % len(segments) == 0:  # the last step of a frame
                    d_state[point, axis, 0] += d_positions[frame, point, axis]
                for column in range(3):
                    d_velocity[point, axis, column] += TIME_STEP_S * d_state[point, axis, column]
        transfer_through_grid(body, d_velocity, grid, d_force)
        for point in range(len(d_state)):
            for axis in range(2):
                for column in range(3):  # `d_force` holds the momentum's gradient until it is scaled
                    d_velocity[point, axis, column] = (
                        body.inertia[point, column] * d_force[point, axis, column]
                    )
                    d_force[point, axis, column] *= TIME_STEP_S
        _backpropagate_tissue_forces(body, states[step], loads[frame], d_force, d_state, d_loads[frame])
        _backpropagate_contact(body, states[step], segments[step], d_widths[step], d_force, d_state)


@kernel
def transfer_through_grid(
    body: BodyMechanics, momentum: NumbaArray, grid: NumbaArray, velocity: NumbaArray
) -> None:
    """Scatter `momentum` to the grid, divide by mass, and gather `velocity`. The map is self-adjoint."""
    nodes, weights = body.node_indices, body.shape_functions
    grid[:] = 0.0
    for point in range(len(nodes)):
        x0, x1, x2 = momentum[point, 0, 0], momentum[point, 0, 1], momentum[point, 0, 2]
        y0, y1, y2 = momentum[point, 1, 0], momentum[point, 1, 1], momentum[point, 1, 2]
        for index in range(9):
            w0, w1, w2 = weights[point, index, 0], weights[point, index, 1], weights[point, index, 2]
            grid[nodes[point, index], 0] += w0 * x0 + w1 * x1 + w2 * x2
            grid[nodes[point, index], 1] += w0 * y0 + w1 * y1 + w2 * y2
    for node in range(len(grid)):
        grid[node, 0] *= body.mobility[node]
        grid[node, 1] *= body.mobility[node]
    for point in range(len(nodes)):
        x0 = x1 = x2 = y0 = y1 = y2 = 0.0
        for index in range(9):
            w0, w1, w2 = weights[point, index, 0], weights[point, index, 1], weights[point, index, 2]
            x, y = grid[nodes[point, index], 0], grid[nodes[point, index], 1]
            x0, x1, x2 = x0 + w0 * x, x1 + w1 * x, x2 + w2 * x
            y0, y1, y2 = y0 + w0 * y, y1 + w1 * y, y2 + w2 * y
        velocity[point, 0, 0], velocity[point, 0, 1], velocity[point, 0, 2] = x0, x1, x2
        velocity[point, 1, 0], velocity[point, 1, 1], velocity[point, 1, 2] = y0, y1, y2


@kernel
def _compute_tissue_forces(
    body: BodyMechanics, state: NumbaArray, load: NumbaArray, force: NumbaArray
) -> None:
    """Fill `force` for a neo-Hookean solid that is attached to its rest position by springs.

    The energy is shear (|F|^2 / 2 - J) + bulk (J - 1)^2 / 2, where F = [[a, b], [c, d]] and J = det F. `load`
    holds each point's muscle force (x, y) and fibre stress (xx, xy, yy).
    """
    for point in range(len(state)):
        a, b, c, d = state[point, 0, 1], state[point, 0, 2], state[point, 1, 1], state[point, 1, 2]
        shear = body.shear_stiffness[point]
        pressure = body.bulk_stiffness[point] * (a * d - b * c - 1) - shear
        xx, xy, yy = shear + load[point, 2], load[point, 3], shear + load[point, 4]
        for axis in range(2):
            displacement_cm = state[point, axis, 0] - body.rest_cm[point, axis]
            force[point, axis, 0] = load[point, axis] - body.spring_stiffness[point] * displacement_cm
        force[point, 0, 1] = -a * xx - b * xy - pressure * d
        force[point, 0, 2] = -a * xy - b * yy + pressure * c
        force[point, 1, 1] = -c * xx - d * xy + pressure * b
        force[point, 1, 2] = -c * xy - d * yy - pressure * a


@kernel
def _backpropagate_tissue_forces(
    body: BodyMechanics,
    state: NumbaArray,
    load: NumbaArray,
    d_force: NumbaArray,
    d_state: NumbaArray,
    d_load: NumbaArray,
) -> None:
    """Run the adjoint of `_compute_tissue_forces`. [[e, f], [g, h]] is the gradient of the negated stress."""
    for point in range(len(state)):
        a, b, c, d = state[point, 0, 1], state[point, 0, 2], state[point, 1, 1], state[point, 1, 2]
        e, f, g, h = d_force[point, 0, 1], d_force[point, 0, 2], d_force[point, 1, 1], d_force[point, 1, 2]
        shear = body.shear_stiffness[point]
        pressure = body.bulk_stiffness[point] * (a * d - b * c - 1) - shear
        d_volume = body.bulk_stiffness[point] * (e * d - f * c - g * b + h * a)
        xx, xy, yy = shear + load[point, 2], load[point, 3], shear + load[point, 4]
        for axis in range(2):
            d_state[point, axis, 0] -= body.spring_stiffness[point] * d_force[point, axis, 0]
            d_load[point, axis] += d_force[point, axis, 0]
        d_state[point, 0, 1] -= e * xx + f * xy + pressure * h + d_volume * d
        d_state[point, 0, 2] -= e * xy + f * yy - pressure * g - d_volume * c
        d_state[point, 1, 1] -= g * xx + h * xy - pressure * f - d_volume * b
        d_state[point, 1, 2] -= g * xy + h * yy + pressure * e + d_volume * a
        d_load[point, 2] -= e * a + g * c
        d_load[point, 3] -= e * b + f * a + g * d + h * c
        d_load[point, 4] -= f * b + h * d


@kernel
def _add_contact_forces(
    body: BodyMechanics, state: NumbaArray, segments: NumbaArray, width_cm: NumbaArray, force: NumbaArray
) -> None:
    """Fill `width_cm`, and `segments` with the first floor segment on each gridline. Add to `force`."""
    for line in range(len(body.roof_indices)):
        width_cm[line], fraction = 1e3, 0.0
        previous_side = _project_onto_gridline(body, state, line, body.floor_indices[0])[1] > 0
        for segment in range(len(body.floor_indices) - 1):
            side = _project_onto_gridline(body, state, line, body.floor_indices[segment + 1])[1] > 0
            if side != previous_side:
                width, segment_fraction, _, _ = _intersect_floor_segment(body, state, line, segment)
                if width < width_cm[line]:
                    width_cm[line], fraction, segments[line] = width, segment_fraction, segment
            previous_side = side
        if width_cm[line] < 0:
            contact_force = -CONTACT_STIFFNESS * width_cm[line]
            _distribute_vector(body, line, segments[line], fraction, contact_force, 0.0, force)


@kernel
def _backpropagate_contact(
    body: BodyMechanics,
    state: NumbaArray,
    segments: NumbaArray,
    d_width: NumbaArray,
    d_force: NumbaArray,
    d_state: NumbaArray,
) -> None:
    """Run the adjoint of `_add_contact_forces`."""
    for line in range(len(body.roof_indices)):
        segment = segments[line]
        width, fraction, rise, run = _intersect_floor_segment(body, state, line, segment)
        d_axial, d_fraction = d_width[line], 0.0
        if width < 0:
            d_start_force, _ = _project_onto_gridline(body, d_force, line, body.floor_indices[segment])
            d_end_force, _ = _project_onto_gridline(body, d_force, line, body.floor_indices[segment + 1])
            d_axial -= CONTACT_STIFFNESS * (d_start_force + fraction * (d_end_force - d_start_force))
            d_fraction = -CONTACT_STIFFNESS * width * (d_end_force - d_start_force)
        d_lateral = (d_fraction + d_axial * rise) / run
        _distribute_vector(body, line, segment, fraction, d_axial, d_lateral, d_state)


@kernel
def _project_onto_gridline(
    body: BodyMechanics, state: NumbaArray, line: int, point: int
) -> tuple[float, float]:
    """Return the axial and lateral coordinates of `point`, relative to the start of the gridline."""
    directions = body.gridline_directions
    x = state[point, 0, 0] - state[body.roof_indices[line], 0, 0]
    y = state[point, 1, 0] - state[body.roof_indices[line], 1, 0]
    axial = x * directions[line, 0] + y * directions[line, 1]
    return axial, y * directions[line, 0] - x * directions[line, 1]


@kernel
def _intersect_floor_segment(
    body: BodyMechanics, state: NumbaArray, line: int, segment: int
) -> tuple[float, float, float, float]:
    """Return the width, the fraction of `segment` at the intersection, and the segment's rise and run."""
    start_axial, start_lateral = _project_onto_gridline(body, state, line, body.floor_indices[segment])
    end_axial, end_lateral = _project_onto_gridline(body, state, line, body.floor_indices[segment + 1])
    rise, run = end_axial - start_axial, start_lateral - end_lateral
    return start_axial + start_lateral / run * rise, start_lateral / run, rise, run


@kernel
def _distribute_vector(
    body: BodyMechanics,
    line: int,
    segment: int,
    fraction: float,
    axial: float,
    lateral: float,
    output: NumbaArray,
) -> None:
    """Add a vector to `output` at the gridline's intersection with the floor, and subtract it at the roof."""
    x = axial * body.gridline_directions[line, 0] - lateral * body.gridline_directions[line, 1]
    y = axial * body.gridline_directions[line, 1] + lateral * body.gridline_directions[line, 0]
    for point, weight in (
        (body.floor_indices[segment], 1 - fraction),
        (body.floor_indices[segment + 1], fraction),
        (body.roof_indices[line], -1.0),
    ):
        output[point, 0, 0] += weight * x
        output[point, 1, 0] += weight * y
