"""The `Tract` interface, which every parameterisation of the vocal tract implements.

A recording is fitted in chunks. For each chunk, the fit creates a new tract, optimises its parameters with
Adam, and stores its airway and its pose. The first frames of a chunk overlap the previous chunk. The fit
cross-fades the two airways there and computes the loss on the result, so a tract need not ensure continuity.
"""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from babblelab.learner.inversion.settings import TRACTS
from babblelab.stimuli.errors import InputError

SECTION_COUNT = 32  # of the built-in tracts; the simulator accepts any number

type FrameArrays = Mapping[str, NDArray[np.float32]]  # the first axis of each array is time, in frames
type ArrayAxes = Mapping[str, tuple[tuple[str, ...], str]]  # each array's axes after time, and its unit


class Airway(NamedTuple):
    """A time-varying area function: sections of equal length, from the glottis to the lips.

    Attributes:
        area_cm2: The positive area of each section, (frames, sections).
        length_cm: The total length, (frames,).
    """

    area_cm2: torch.Tensor
    length_cm: torch.Tensor


@dataclass(frozen=True)
class Piece:
    """The properties of one chunk (piece) of a recording that are available to a tract.

    Attributes:
        frames: The number of frames.
        frames_per_s: The frame rate.
        length_cm: The speaker's tract length, which is the same for the whole recording.
        before: The previous chunk's pose on the overlapping frames. It is None for the first chunk,
            and for a tract that has no pose.
    """

    frames: int
    frames_per_s: float
    length_cm: float
    before: FrameArrays | None = None


class Tract(torch.nn.Module, ABC):
    """A parameterisation of a moving vocal tract. It is created on the CPU, then moved to the fit's device.

    Args:
        chunk: The chunk to be fitted.
        rng: The generator from which the tract must draw all its random numbers.

    Attributes:
        steps: The default number of Adam steps per chunk.
        hop_ms: The default interval between frames.
        piece_s: The maximum duration of a chunk.
        pose_axes: For each array of the pose, the names of its axes after time, and its unit.
    """

    steps: ClassVar[int] = 200
    hop_ms: ClassVar[float] = 10.0
    piece_s: ClassVar[float] = 4.0
    pose_axes: ClassVar[ArrayAxes] = {}

    def __init__(self, chunk: Piece, rng: torch.Generator) -> None:
        super().__init__()
        self.chunk = chunk

    @abstractmethod
    def forward(self) -> Airway:
        """Compute the airway on each frame of the chunk."""

    @abstractmethod
    def parameter_groups(self) -> list[dict[str, Any]]:
        """Return Adam's groups, each with "params" and a peak "lr", which the fit's schedule scales."""

    def penalty(self, airway: Airway) -> torch.Tensor | float:
        """Compute a regularisation term.

        Args:
            airway: The result of the preceding call of `forward`.

        Returns:
            A term to add to the loss, which is a mean squared difference of natural logarithms of power.
        """
        return 0.0

    def pose(self) -> FrameArrays:
        """Compute the arrays to save beside the areas. The whole recording's pose is held in memory."""
        return {}

    @classmethod
    def pictures(cls, arrays: FrameArrays) -> Iterator[NDArray[np.uint8]] | None:
        """Draw the images that the animation shows beside the area function.

        Args:
            arrays: `area_cm2`, `length_cm` and the pose.

        Returns:
            One RGB image per frame, all of one size and at most 360 pixels a side; or None for no images.
        """
        return None

    @classmethod
    def models(cls) -> dict[str, str]:
        """Compute the checksum of each trained model that the tract uses, for `inversion.json`."""
        return {}


def load_tract_class(name: str) -> type[Tract]:
    """Import the tract that is registered under `name`, or raise `InputError` if there is none."""
    if name not in TRACTS:
        raise InputError(f"tract must be one of {', '.join(TRACTS)}, not {name!r}.")
    return pkgutil.resolve_name(TRACTS[name])
