"""Components of the midsagittal tracts, `muscles` and `mri`.

Both are driven by smooth trajectories of a few controls. Both measure the airway's width along fixed
gridlines in the midsagittal plane, and convert the widths to areas by a power law.
"""

from math import ceil

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from babblelab.learner.inversion.tract import SECTION_COUNT, Piece

MIN_AREA_CM2 = 0.01
SOFT_CLOSURE_CM = 0.12  # the area approaches its minimum over about this width, so a closure has a gradient
CLOSURE_THRESHOLD_CM2, CLOSURE_WEIGHT = 0.2, 1.0
KNOT_SPACINGS_S, KNOT_WEIGHTS = (0.015, 0.05, 0.2), (1.0, 0.7, 0.5)
CONTINUITY_WEIGHT = 0.02


def interpolate_gridlines(reference_lines: ArrayLike) -> tuple[NDArray[np.float64], float]:
    """Interpolate one gridline through the centre of each of `SECTION_COUNT` equally long sections.

    Args:
        reference_lines: A few lines across the airway, from the glottis to the lips, (lines, 2, 2). Each has
            the (x, y) of its end on the outer wall, then that of its end in the tongue.

    Returns:
        The gridlines in the same layout, and the length of the midline, which crosses each line at a third
        of its length from the outer wall.
    """
    endpoints = np.asarray(reference_lines, float)
    midline = (2 * endpoints[:, 0] + endpoints[:, 1]) / 3
    distances = np.append(0, np.linalg.norm(np.diff(midline, axis=0), axis=1).cumsum())
    centres = (np.arange(SECTION_COUNT) + 0.5) / SECTION_COUNT * distances[-1]
    gridlines = np.apply_along_axis(lambda values: np.interp(centres, distances, values), 0, endpoints)
    return gridlines, distances[-1]


def convert_width_to_area(width_cm: Tensor, lateral_scale: Tensor | float = 1.0) -> Tensor:
    """Convert midsagittal widths to areas in cm2. A negative width means that the tissues are compressed.

    `lateral_scale` is the airway's extent from side to side, relative to the nominal extent.
    """
    positive_width_cm = nn.functional.softplus(width_cm, beta=1 / SOFT_CLOSURE_CM)
    return MIN_AREA_CM2 + 2.0 * lateral_scale * positive_width_cm**1.4


class ControlTrajectory(nn.Module):
    """A sum of piecewise-linear trajectories at three knot spacings. Coarse knots move whole syllables."""

    def __init__(self, chunk: Piece, control_count: int) -> None:
        super().__init__()
        self.frame_count, duration_s = chunk.frames, chunk.frames / chunk.frames_per_s
        self.knots = nn.ParameterList(
            torch.zeros(1, control_count, min(ceil(duration_s / spacing_s) + 1, chunk.frames))
            for spacing_s in KNOT_SPACINGS_S
        )

    def forward(self) -> Tensor:
        """Return the controls, (frames, controls), which are initially zero."""
        components = [
            weight
            * nn.functional.interpolate(knots, self.frame_count, mode="linear", align_corners=True)[0].T
            for weight, knots in zip(KNOT_WEIGHTS, self.knots, strict=True)
        ]
        return torch.stack(components).sum(0)


def compute_closure_penalty(area_cm2: Tensor) -> Tensor:
    """Compute a penalty on closed sections. The source level is free, so a vowel could otherwise have one."""
    return CLOSURE_WEIGHT * (CLOSURE_THRESHOLD_CM2 / area_cm2).log().relu().square().mean()


def compute_velocity_penalty(controls: Tensor, chunk: Piece) -> Tensor:
    """Compute the mean squared change of `controls` (frames, controls) per 10 ms."""
    return controls.diff(dim=0).square().mean() * (chunk.frames_per_s / 100) ** 2


def compute_continuity_penalty(controls: Tensor, chunk: Piece, pose_name: str) -> Tensor | float:
    """Compute a penalty on the distance from the previous chunk's pose array `pose_name`, in the overlap.

    Without it, the chunks could reach acoustically equivalent poses that cross-fade badly.
    """
    if chunk.before is None:
        return 0.0
    previous_controls = controls.new_tensor(chunk.before[pose_name])
    squared_distance = (controls[: len(previous_controls)] - previous_controls).square().sum()
    return CONTINUITY_WEIGHT * squared_distance / len(controls)
