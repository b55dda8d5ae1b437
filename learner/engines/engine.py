"""The interface of a synthesis engine, and the tube geometry that it computes.

The motor model, the objectives and the optimisers use only this interface, so they run on either engine.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from babblelab.learner.controls import Float32Array

TUBE_SECTION_COUNT = 40
PHARYNX_SECTION_COUNT = 16  # these have equal lengths, and the velopharyngeal port is at their end
FIRST_TONGUE_SECTION = 8


@dataclass(frozen=True)
class TubeGeometry:
    """The vocal tract as 40 tube sections from the glottis to the lips, with any leading batch shape.

    Attributes:
        area_cm2: Cross-sectional areas (..., sections).
        length_cm: Section lengths (..., sections).
        incisors_cm: Distance from the glottis to the incisors (...).
        tongue_end: Index of the first section beyond the tongue (...). It may be fractional.
        lip_start: Index of the first section of the lower lip (...). It may be fractional.
    """

    area_cm2: Float32Array
    length_cm: Float32Array
    incisors_cm: Float32Array
    tongue_end: Float32Array
    lip_start: Float32Array

    def __getitem__(self, index: Any) -> TubeGeometry:
        return self.map_arrays(lambda array: array[index])

    def map_arrays(self, function: Callable[[Float32Array], Float32Array]) -> TubeGeometry:
        """Return a copy with `function` applied to every field."""
        return TubeGeometry(*map(function, vars(self).values()))

    @property
    def tongue_mask(self) -> NDArray[np.bool_]:
        """A mask (..., sections) of the sections bounded by the tongue."""
        indices = np.arange(TUBE_SECTION_COUNT)
        return (indices >= FIRST_TONGUE_SECTION) & (indices < self.tongue_end[..., None] - 0.5)

    @property
    def lip_mask(self) -> NDArray[np.bool_]:
        """A mask (..., sections) of the sections bounded by the lower lip."""
        return np.arange(TUBE_SECTION_COUNT) > self.lip_start[..., None] - 0.5

    @property
    def behind_incisors_cm(self) -> Float32Array:
        """The distance (..., sections) of each section's midpoint behind the incisors; negative in front."""
        return self.incisors_cm[..., None] - (self.length_cm.cumsum(-1) - np.float32(0.5) * self.length_cm)


class Engine(Protocol):
    """An articulatory synthesiser for one speaker."""

    def compute_tubes(self, tract: Float32Array) -> TubeGeometry:
        """Compute the tube geometry of each shape in `tract` (..., tract controls)."""

    def synthesise_waveforms(self, tract: Float32Array, glottis: Float32Array) -> Float32Array:
        """Synthesise a batch of control trajectories.

        Args:
            tract: Tract states (candidates, states, tract controls), `STATE_PERIOD_S` apart.
            glottis: Glottis states (candidates, states, glottis controls) at the same times.

        Returns:
            Waveforms (candidates, samples) at `SYNTHESIS_RATE_HZ`.
        """
