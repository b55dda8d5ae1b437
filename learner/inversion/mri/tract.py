"""The `mri` tract: a trajectory in a GAN's latent space, with the airway measured in each generated image.

There is one small generator for each of two subjects of the USC 75-speaker corpus of real-time MRI (Lim et
al. 2021, CC BY 4.0). The head is stationary in these scans, so inexpensive dense layers can model them.
"""

import os
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn

from babblelab.learner.inversion.adam import FunctionalAdam
from babblelab.learner.inversion.midsagittal import (
    ControlTrajectory,
    compute_closure_penalty,
    compute_continuity_penalty,
    compute_velocity_penalty,
    convert_width_to_area,
    interpolate_gridlines,
)
from babblelab.learner.inversion.tract import SECTION_COUNT, Airway, ArrayAxes, FrameArrays, Piece, Tract
from babblelab.learner.weights import SHIPPED_MODEL_DIRECTORY, load_model
from babblelab.stimuli.files import compute_checksum

IMAGE_SIZE_PX, PIXEL_CM = 64, 0.24
PIXEL_COUNT = IMAGE_SIZE_PX**2
DISPLAY_SIZE_PX = 320

SAMPLES_PER_GRIDLINE = 24
CONTACT_GAP_CM = 0.25  # tissues in contact still have a dark line of this width between them
AIR_THRESHOLD, AIR_THRESHOLD_SOFTNESS = 0.45, 0.11  # as fractions of the tissue's brightness
CALIBRATION_IMAGE_COUNT = 2000
# A midsagittal image does not show that the airway is laterally narrow at the larynx, velum and lips.
LATERAL_SCALES = np.interp(range(SECTION_COUNT), [0, 6, 13, 18, 27, 30], [0.4, 1, 0.7, 0.7, 1, 0.25])

LATENT_LEARNING_RATE, STRETCH_LEARNING_RATE = 0.2, 0.02
LATENT_PRIOR_WEIGHT, VELOCITY_WEIGHT = 0.06, 0.2
# The gridlines are fixed, so each chunk has one length. It lies within this fraction of the estimate.
MAX_STRETCH_FRACTION = 0.1
SCHWA_WIDTH_TO_LENGTH = 0.045


@dataclass(frozen=True)
class MriSubject:
    """The geometry of one subject, in pixels of the scan, with x to the right and y downwards.

    The corpus has no segmentation masks, so these coordinates are model-labelled.
    """

    crop_origin: tuple[int, int]
    reference_lines: tuple[tuple[float, float, float, float], ...]  # see `interpolate_gridlines`


# fmt: off
SUBJECTS = {
    "sub001": MriSubject((10, 8), (
        (58.5, 60, 52.5, 60), (59, 56, 52, 56), (60, 52, 50, 52), (60, 46, 48, 46), (60, 40, 47, 41),
        (58, 34, 46, 39), (54, 30, 45, 39), (48, 28.5, 44, 40), (42, 28, 42, 41), (37, 29.5, 40, 42),
        (33.5, 32.5, 37, 44), (30, 33.5, 30, 44), (25, 32, 26, 46),
    )),
    "sub006": MriSubject((6, 0), (
        (57.5, 54, 50, 56), (58, 49, 48, 50), (58.5, 43, 46, 43), (58.5, 36, 44, 36), (58.5, 29, 43, 31),
        (56, 21, 42, 29), (50, 15.5, 41, 28), (44, 13, 39, 28), (37, 12, 36, 28), (31, 14, 33, 28),
        (26, 17, 28.5, 29), (21, 16, 20, 27), (15.5, 13, 16, 28),
    )),
}
# fmt: on


def build_dense_network(*layer_sizes: int) -> nn.Sequential:
    """Build a multilayer perceptron. Its activation is smooth, so that its gradient is continuous."""
    layers = [layer for sizes in pairwise(layer_sizes) for layer in (nn.Linear(*sizes), nn.SiLU())]
    return nn.Sequential(*layers[:-1])


class ImageGenerator(nn.Module):
    """A map from a standard normal latent to a flattened image, with brightness from about 0 to 1.

    The names of the constructor's arguments and of the layers are keys in model files.
    """

    def __init__(self, latents: int, width: int) -> None:
        super().__init__()
        self.latent_size = latents
        self.features = build_dense_network(latents, 2 * width, 2 * width, width)
        self.paint = nn.Linear(width, PIXEL_COUNT)

    def forward(self, latent: Tensor, pixel_indices: Tensor | slice = slice(None)) -> Tensor:
        logits = nn.functional.linear(
            self.features(latent), self.paint.weight[pixel_indices], self.paint.bias[pixel_indices]
        )
        # Black must correspond to a finite logit, or isolated bright pixels appear.
        return 1.2 * logits.float().sigmoid() - 0.1


def build_generators(latents: int, width: int) -> nn.ModuleDict:
    """Build the module that a model file stores: one generator under each subject's name."""
    return nn.ModuleDict({name: ImageGenerator(latents, width) for name in SUBJECTS})


class AirwayReader(nn.Module):
    """A differentiable measurement of the airway's width: a soft threshold, integrated along each gridline.

    It reads only `pixel_indices` of a flattened image, so a fit does not need to generate the other pixels.
    """

    pixel_indices: Tensor
    interpolation_weights: Tensor
    sample_spacing_cm: Tensor
    tissue_brightness: Tensor

    def __init__(self, subject: MriSubject) -> None:
        super().__init__()
        reference_lines = np.reshape(subject.reference_lines, (-1, 2, 2)) - subject.crop_origin
        gridlines, length_px = interpolate_gridlines(reference_lines)
        self.length_cm = length_px * PIXEL_CM
        outer_ends, inner_ends = torch.from_numpy(gridlines).float().unbind(1)
        fractions = (torch.arange(SAMPLES_PER_GRIDLINE)[:, None] + 0.5) / SAMPLES_PER_GRIDLINE
        points = outer_ends[:, None].lerp(inner_ends[:, None], fractions)
        distances_px = (points.reshape(-1, 2, 1) - torch.arange(IMAGE_SIZE_PX)).abs()
        column_weights, row_weights = (1 - distances_px).relu().unbind(1)
        bilinear_weights = (row_weights[:, :, None] * column_weights[:, None]).flatten(1)
        spacing_cm = (inner_ends - outer_ends).norm(dim=1) * PIXEL_CM / SAMPLES_PER_GRIDLINE
        self.pixel_indices = nn.Buffer(bilinear_weights.any(0).nonzero()[:, 0], persistent=False)
        self.interpolation_weights = nn.Buffer(bilinear_weights[:, self.pixel_indices].T, persistent=False)
        self.sample_spacing_cm = nn.Buffer(spacing_cm, persistent=False)
        self.tissue_brightness = nn.Buffer(torch.ones(SECTION_COUNT))

    def forward(self, brightness: Tensor) -> Tensor:
        """Return the widths in cm, (frames, sections), given the brightness at `pixel_indices`."""
        relative_brightness = self._sample_gridlines(brightness) / self.tissue_brightness[:, None]
        air_fraction = torch.sigmoid((AIR_THRESHOLD - relative_brightness) / AIR_THRESHOLD_SOFTNESS)
        return air_fraction.sum(-1) * self.sample_spacing_cm - CONTACT_GAP_CM

    def calibrate_brightness(self, brightness: Tensor) -> None:
        """Estimate the tissue's brightness on each gridline from many images. It decreases with depth."""
        peak_brightness = self._sample_gridlines(brightness).amax(-1).median(0).values.clamp_min(0.01)
        # A gridline may run along a tooth, which is dark, so take the maximum over its neighbours.
        self.tissue_brightness = nn.functional.max_pool1d(peak_brightness[None], 3, 1, 1)[0]

    def _sample_gridlines(self, brightness: Tensor) -> Tensor:
        return (brightness @ self.interpolation_weights).unflatten(1, (SECTION_COUNT, SAMPLES_PER_GRIDLINE))


class SubjectModel(NamedTuple):
    """A subject's generator, a reader that is calibrated on its images, and the latent of a schwa."""

    generator: ImageGenerator
    reader: AirwayReader
    schwa_latent: Tensor


def get_model_path() -> Path:
    """Return `$BABBLELAB_MRI_MODEL`, or else the path of the shipped model."""
    return Path(os.environ.get("BABBLELAB_MRI_MODEL") or SHIPPED_MODEL_DIRECTORY / "mri.safetensors")


@cache
def load_subject_models(path: Path) -> list[SubjectModel]:
    """Load and calibrate the model of each subject, in the order of `SUBJECTS`."""
    models = []
    for name, generator in load_model(build_generators, path, "babblelab train mri").items():
        assert isinstance(generator, ImageGenerator)
        rng = torch.Generator().manual_seed(0)
        latents = torch.randn(CALIBRATION_IMAGE_COUNT, generator.latent_size, generator=rng)
        reader = AirwayReader(SUBJECTS[name])
        reader.calibrate_brightness(generator(latents, reader.pixel_indices))
        models.append(SubjectModel(generator, reader, _find_schwa_latent(generator, reader)))
    return models


@torch.enable_grad()
def _find_schwa_latent(generator: ImageGenerator, reader: AirwayReader) -> Tensor:
    """Find the latent with the most uniform airway, where fits start. The zero latent has a closed mouth."""
    latent = torch.zeros(1, generator.latent_size, requires_grad=True)
    optimiser = FunctionalAdam([{"params": [latent], "lr": 0.05}], (0.9, 0.999), fused=False)
    for _ in range(100):
        width_cm = reader(generator(latent, reader.pixel_indices))
        width_error = (width_cm - SCHWA_WIDTH_TO_LENGTH * reader.length_cm).square().mean()
        optimiser.take_step(width_error + LATENT_PRIOR_WEIGHT * latent.square().mean())
    return latent.detach()


class MriTract(Tract):
    """A latent trajectory of the subject whose tract length is nearest the speaker's, scaled to match it."""

    pose_axes: ClassVar[ArrayAxes] = {
        "latent": (("latent_dimension",), "standard deviations"),
        "subject": ((), ", ".join(f"{index} for {name}" for index, name in enumerate(SUBJECTS))),
    }

    def __init__(self, chunk: Piece, rng: torch.Generator) -> None:
        super().__init__(chunk, rng)
        models = load_subject_models(get_model_path())
        length_errors_cm = [abs(model.reader.length_cm - chunk.length_cm) for model in models]
        self.subject_index = int(np.argmin(length_errors_cm))
        self.generator, self.reader, schwa_latent = deepcopy(models[self.subject_index])
        self.schwa_latent = nn.Buffer(schwa_latent)
        self.trajectory = ControlTrajectory(chunk, self.generator.latent_size)
        self.stretch = nn.Parameter(torch.zeros(1))

    def forward(self) -> Airway:
        self._latent = self.schwa_latent + self.trajectory()
        width_cm = self.reader(self.generator(self._latent, self.reader.pixel_indices))
        length_cm = self.chunk.length_cm * (1 + MAX_STRETCH_FRACTION * self.stretch.tanh())
        scale = self.chunk.length_cm / self.reader.length_cm
        area_cm2 = convert_width_to_area(scale * width_cm, width_cm.new_tensor(LATERAL_SCALES))
        return Airway(area_cm2, length_cm.expand(self.chunk.frames))

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [
            {"params": self.trajectory.parameters(), "lr": LATENT_LEARNING_RATE},
            {"params": [self.stretch], "lr": STRETCH_LEARNING_RATE},
        ]

    def penalty(self, airway: Airway) -> Tensor:
        return (
            VELOCITY_WEIGHT * compute_velocity_penalty(self._latent, self.chunk)
            + LATENT_PRIOR_WEIGHT * self._latent.square().mean()
            + compute_closure_penalty(airway.area_cm2)
            + compute_continuity_penalty(self._latent, self.chunk, "latent")
        )

    def pose(self) -> FrameArrays:
        return {
            "latent": (self.schwa_latent + self.trajectory()).numpy(force=True),
            "subject": np.full(self.chunk.frames, self.subject_index, np.float32),
        }

    @classmethod
    def pictures(cls, arrays: FrameArrays) -> Iterator[NDArray[np.uint8]]:
        models = load_subject_models(get_model_path())
        for latent, subject_index in zip(arrays["latent"], arrays["subject"], strict=True):
            generator = models[round(float(subject_index))].generator
            brightness = generator(torch.tensor(latent)).view(IMAGE_SIZE_PX, IMAGE_SIZE_PX)
            image = Image.fromarray((255 * brightness.clamp(0, 1)).byte().numpy())
            image = image.resize((DISPLAY_SIZE_PX, DISPLAY_SIZE_PX), Image.Resampling.BICUBIC)
            yield np.asarray(image.convert("RGB"))

    @classmethod
    def models(cls) -> dict[str, str]:
        load_subject_models(get_model_path())  # raises InputError if the file is missing or invalid
        return {"mri": compute_checksum(get_model_path())}
