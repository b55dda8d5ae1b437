"""The `muscles` tract, whose airway is that of a soft body driven by muscle activations, and its drawing."""

from collections.abc import Iterator
from functools import cache
from itertools import starmap
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw
from torch import Tensor

from babblelab.learner.inversion.midsagittal import (
    ControlTrajectory,
    compute_closure_penalty,
    compute_continuity_penalty,
    compute_velocity_penalty,
    convert_width_to_area,
)
from babblelab.learner.inversion.muscles.anatomy import MUSCLE_PARTS, MUSCLES, REFERENCE_LINES, Point
from babblelab.learner.inversion.muscles.body import SoftBody, soft_body
from babblelab.learner.inversion.muscles.motion import move
from babblelab.learner.inversion.tract import SECTION_COUNT, Airway, ArrayAxes, FrameArrays, Piece, Tract

LEARNING_RATE = 0.25
RESTING_LOGIT = -2.0
VELOCITY_WEIGHT, EFFORT_WEIGHT, CONTINUITY_SCALE = 0.05, 0.02, 16
SETTLING_S = 0.08  # the first activations are applied for this long before a chunk, starting from rest
MAX_WIDTH_CM = 4.0
CHEEK_DISTANCE_CM = 1.5  # from the midsagittal plane
CHEEK_WEIGHTS = torch.linspace(-2, 3, SECTION_COUNT).clamp(0, 1)  # the cheeks' influence on each section

IMAGE_SIZE_PX, SUPERSAMPLING = 360, 2
VIEW_LEFT_CM, VIEW_TOP_CM, VIEW_SIZE_CM = 0.6, 16.8, 15.4
TISSUE_RGB, BONE_RGB, WALL_RGB = (240, 196, 184), (232, 226, 204), (205, 205, 205)
ACTIVE_RGB, OUTLINE_RGB, EMPTY_BAR_RGB = (170, 10, 30), (70, 70, 70), (235, 235, 235)
GROUP_NAMES = tuple(dict.fromkeys(MUSCLES.values()))
ROOF_CM = [line[:2] for line in REFERENCE_LINES]
PHARYNX_CM = [(13.1, 2.6), *ROOF_CM[:5], (13.9, 11), (13.9, 13.4), (15.2, 13.4), (15.2, 2.6)]
PALATE_CM = [(10.5, 12.23), *ROOF_CM[8:14], (4.9, 11.4), (5.3, 12.9), (10.5, 12.9)]
# The floor of the mouth and the throat are not simulated. This polygon connects the tissues in the drawing.
THROAT_VERTICES = (
    ("mandible", (6.9, 7.6)), ("tongue", (7.2, 7.5)), ("tongue", (12.5, 5.9)), ("larynx", (12.45, 5.2)),
    ("larynx", (11.4, 2.6)), ("larynx", (11.1, 4)), ("lower lip", (6.5, 5)), ("lower lip", (5.4, 5.2)),
    ("lower lip", (5.3, 8.4)),
)  # fmt: skip


class MuscleTract(Tract):
    """A trajectory of muscle activations. The body is simulated on the CPU, whatever the fit's device."""

    pose_axes: ClassVar[ArrayAxes] = {
        "activation": (("muscle",), f"0 to 1, for: {', '.join(MUSCLES)}"),
        "landmark_cm": (("landmark", "x_y"), "cm, before scaling to the speaker"),
    }

    def __init__(self, chunk: Piece, rng: torch.Generator) -> None:
        super().__init__(chunk, rng)
        self.trajectory = ControlTrajectory(chunk, len(MUSCLES))

    def forward(self) -> Airway:
        self._controls = self.trajectory()
        self._activation = activation = torch.sigmoid(self._controls + RESTING_LOGIT)
        settling_frames = round(SETTLING_S * self.chunk.frames_per_s)
        padded_activation = torch.cat([activation[:1].expand(settling_frames, -1), activation])
        position_cm, width_cm = move(soft_body(), padded_activation, 1 / self.chunk.frames_per_s)
        position_cm, width_cm = position_cm[settling_frames:], width_cm[settling_frames:]
        self._position_cm = position_cm.detach()
        airway = compute_body_airway(soft_body(), position_cm, width_cm, self.chunk.length_cm)
        return Airway(*(values.to(activation) for values in airway))

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": self.trajectory.parameters(), "lr": LEARNING_RATE}]

    def penalty(self, airway: Airway) -> Tensor:
        return (
            VELOCITY_WEIGHT * compute_velocity_penalty(self._controls, self.chunk)
            + EFFORT_WEIGHT * self._controls.square().mean()
            + compute_closure_penalty(airway.area_cm2)
            + CONTINUITY_SCALE * compute_continuity_penalty(self._activation, self.chunk, "activation")
        )

    def pose(self) -> FrameArrays:
        self()  # updates `_activation` and `_position_cm`
        landmark_cm = self._position_cm[:, _list_landmarks()].float().numpy()
        return {"activation": self._activation.numpy(force=True), "landmark_cm": landmark_cm}

    @classmethod
    def pictures(cls, arrays: FrameArrays) -> Iterator[NDArray[np.uint8]]:
        return map(_draw_pose, arrays["landmark_cm"], arrays["activation"], strict=False)


def compute_body_airway(body: SoftBody, position_cm: Tensor, width_cm: Tensor, length_cm: float) -> Airway:
    """Compute the airway of a body scaled to a rest length of `length_cm`, which lips and larynx modify."""

    def compute_displacement_cm(tissue: str, axis: int) -> Tensor:
        points = body.surfaces[tissue]
        return position_cm[:, points, axis].mean(1) - body.mechanics.rest_cm[points, axis].mean()

    scale = length_cm / body.length_cm
    lateral_scale = (CHEEK_WEIGHTS * compute_displacement_cm("cheek", 1)[:, None] / CHEEK_DISTANCE_CM).exp()
    larynx_raising_cm = compute_displacement_cm("larynx", 1)
    lip_retraction_cm = (
        compute_displacement_cm("upper lip", 0) + compute_displacement_cm("lower lip", 0)
    ) / 2
    area_cm2 = convert_width_to_area(scale * width_cm.clamp_max(MAX_WIDTH_CM), lateral_scale)
    return Airway(area_cm2, length_cm + scale * (-larynx_raising_cm - lip_retraction_cm))


def _draw_pose(landmark_cm: NDArray[np.float32], activation: NDArray[np.float32]) -> NDArray[np.uint8]:
    """Draw the tissues, each muscle in a red that shows its activation, and each group's mean activation."""
    image = _draw_background().copy()
    canvas, activations = ImageDraw.Draw(image), dict(zip(MUSCLES, activation.tolist(), strict=True))

    def locate_points(point_indices: ArrayLike) -> list[float]:
        return _convert_to_pixels(landmark_cm[np.searchsorted(_list_landmarks(), point_indices)])

    canvas.polygon(locate_points(list(starmap(_find_nearest_point, THROAT_VERTICES))), TISSUE_RGB)
    for tissue, outline in soft_body().outlines.items():
        canvas.polygon(locate_points(outline), BONE_RGB if tissue == "mandible" else TISSUE_RGB, OUTLINE_RGB)
    for part in sorted(MUSCLE_PARTS, key=lambda part: activations[part.name]):
        colour = np.add(TISSUE_RGB, activations[part.name] * np.subtract(ACTIVE_RGB, TISSUE_RGB))
        endpoints = locate_points([_find_nearest_point(part.tissue, point) for point in part.line])
        canvas.line(endpoints, tuple(colour.astype(int).tolist()), 4 * SUPERSAMPLING)
    for index, group in enumerate(GROUP_NAMES):
        x, y = _locate_legend_entry(index)
        mean_activation = np.mean([activations[name] for name in MUSCLES if MUSCLES[name] == group])
        bar_cm = [(x + 1.7, y + 0.3), (x + 1.7 + 1.6 * mean_activation, y)]
        canvas.rectangle(_convert_to_pixels(bar_cm), ACTIVE_RGB)
    return np.asarray(image.reduce(SUPERSAMPLING))


@cache
def _draw_background() -> Image.Image:
    image = Image.new("RGB", (SUPERSAMPLING * IMAGE_SIZE_PX, SUPERSAMPLING * IMAGE_SIZE_PX), "white")
    canvas = ImageDraw.Draw(image)

    def draw_label(position_cm: Point, text: str) -> None:
        x_px, y_px = _convert_to_pixels(position_cm)
        canvas.text((x_px, y_px), text, OUTLINE_RGB, font_size=11 * SUPERSAMPLING)

    canvas.polygon(_convert_to_pixels(PHARYNX_CM), WALL_RGB)
    canvas.polygon(_convert_to_pixels(PALATE_CM), BONE_RGB, OUTLINE_RGB)
    draw_label((11, 15.5), "cheek, from above")
    for index, group in enumerate(GROUP_NAMES):
        x, y = _locate_legend_entry(index)
        draw_label((x, y + 0.42), group)
        canvas.rectangle(_convert_to_pixels([(x + 1.7, y + 0.3), (x + 3.3, y)]), EMPTY_BAR_RGB)
    return image


@cache
def _list_landmarks() -> NDArray[np.intp]:
    """List the sorted indices of the material points that the drawing uses."""
    muscle_points = [_find_nearest_point(part.tissue, point) for part in MUSCLE_PARTS for point in part.line]
    throat_points = list(starmap(_find_nearest_point, THROAT_VERTICES))
    return np.unique(np.concatenate([*soft_body().outlines.values(), muscle_points, throat_points]))


@cache
def _find_nearest_point(tissue: str, position_cm: Point) -> int:
    body = soft_body()
    distance_cm = np.linalg.norm(body.mechanics.rest_cm - position_cm, axis=1)
    return int(np.where(body.tissue_names == tissue, distance_cm, np.inf).argmin())


def _locate_legend_entry(index: int) -> Point:
    return 1.0 + 3.6 * (index // 3), 3.0 - 0.6 * (index % 3)


def _convert_to_pixels(points_cm: ArrayLike) -> list[float]:
    offsets_cm = np.subtract(points_cm, (VIEW_LEFT_CM, VIEW_TOP_CM)) * (1, -1)
    return (offsets_cm * SUPERSAMPLING * IMAGE_SIZE_PX / VIEW_SIZE_CM).ravel().tolist()
