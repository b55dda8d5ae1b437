"""Viscous resistance of laminar flow through a tube, in CGS units."""

import numpy as np

from babblelab.learner.physics.constants import AIR_VISCOSITY, SLIT_HALF_WIDTH_CM
from babblelab.learner.physics.simd import Lanes, kernel


@kernel
def compute_poiseuille_resistance(area: Lanes, length: Lanes, aspect_ratio: Lanes) -> Lanes:
    """Compute the resistance of an elliptical tube. `py_func` is plain arithmetic, so it accepts tensors."""
    return (
        4 * np.pi * AIR_VISCOSITY * length * (1 + aspect_ratio * aspect_ratio) / (aspect_ratio * area * area)
    )


@kernel
def compute_viscous_resistance(area: Lanes, length: Lanes) -> Lanes:
    """Compute the resistance of a tube that is circular when wide and a slit when narrow."""
    return compute_poiseuille_resistance(area, length, min(area * (1 / (np.pi * SLIT_HALF_WIDTH_CM**2)), 1))
