"""Muscle activations for the tests of the soft body."""

import torch

from babblelab.learner.inversion.muscles.anatomy import MUSCLES


def create_activation(*muscles, frame_count=25):
    """Create a constant activation, (frames, muscles), that is 1 for `muscles` and 0 for the others."""
    row = torch.tensor([float(name in muscles) for name in MUSCLES], dtype=torch.float64)
    return row.repeat(frame_count, 1)
