"""A network that approximates VocalTractLab's geometry, which takes three quarters of its running time.

The network's attribute and argument names are stored in model files. This module does not import numba, so
that training does not load it.
"""

from pathlib import Path

import torch
from torch import nn

from babblelab.learner.controls import TRACT_CONTROLS
from babblelab.learner.engines.engine import TUBE_SECTION_COUNT
from babblelab.learner.weights import load_model


class GeometryNetwork(nn.Module):
    """A multilayer perceptron from tract shapes (..., tract controls) to the fields of `TubeGeometry`.

    It predicts the square root of each area instead of the area. The root is negative where the articulators
    press together, so that a closure is a simple zero crossing.

    Args:
        width: The number of units in each hidden layer.
        depth: The number of hidden layers.
    """

    centre: torch.Tensor
    scale: torch.Tensor
    mean_length_cm: torch.Tensor

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(len(TRACT_CONTROLS)))
        self.register_buffer("scale", torch.ones(len(TRACT_CONTROLS)))
        self.register_buffer("mean_length_cm", torch.ones(TUBE_SECTION_COUNT))
        layers: list[nn.Module] = []
        for input_count in [len(TRACT_CONTROLS)] + [width] * (depth - 1):
            layers += [nn.Linear(input_count, width), nn.ReLU(inplace=True)]
        self.layers = nn.Sequential(*layers, nn.Linear(width, 2 * TUBE_SECTION_COUNT + 3))

    def forward(self, tract: torch.Tensor) -> tuple[torch.Tensor, ...]:
        outputs = self.layers((tract - self.centre) * self.scale)
        length_cm = self.mean_length_cm * (1 + 0.1 * outputs[..., TUBE_SECTION_COUNT:-3])
        # The last three outputs are distances from the mouth opening, scaled to be close to 1.
        incisor_offset_cm, tongue_offset, lip_offset = (1 + outputs[..., -3:]).unbind(-1)
        root_area = 1 + outputs[..., :TUBE_SECTION_COUNT]
        incisors_cm = length_cm.sum(-1) - incisor_offset_cm
        tongue_end, lip_start = TUBE_SECTION_COUNT - 6 * tongue_offset, TUBE_SECTION_COUNT - 3 * lip_offset
        return root_area, length_cm, incisors_cm, tongue_end, lip_start


def load_geometry_network(path: Path) -> GeometryNetwork:
    """Load a model file created by `babblelab train tract`."""
    return load_model(GeometryNetwork, path, "babblelab train tract")
