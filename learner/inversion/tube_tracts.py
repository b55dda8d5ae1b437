"""The `field` and `sections` tracts, which optimise the area function directly.

Both produce a *deviation* (frames, sections), which moves the log areas from a rest shape, and a *stretch*
(frames,), which scales the length. Both are unbounded, and are squashed into the permitted ranges.
"""

from math import ceil, pi
from typing import Any

import torch
from torch import Tensor, nn

from babblelab.learner.inversion.tract import SECTION_COUNT, Airway, Piece, Tract

# The centre of each section, from 0 at the glottis to 1 at the lips.
SECTION_POSITIONS = (torch.arange(SECTION_COUNT) + 0.5) / SECTION_COUNT
MIN_LOG_AREA, MAX_LOG_AREA = -4.6, 2.9  # 0.01 and 18 cm2
REST_LARYNX_CM2, REST_MOUTH_CM2, LARYNX_END_POSITION, ADULT_LENGTH_CM = 0.6, 3.0, 0.14, 17.0
MAX_STRETCH_FRACTION = 0.1  # by which the lips and the larynx can lengthen or shorten the tract

DEVIATION_WEIGHT, ROUGHNESS_WEIGHT, VELOCITY_WEIGHT, STRETCH_WEIGHT = 0.01, 0.05, 0.2, 0.02
LARYNX_DEVIATION_WEIGHT, LARYNX_SECTION_COUNT = 0.05, 3

SECTIONS_LEARNING_RATE, GRID_LEARNING_RATE, NETWORK_LEARNING_RATE = 0.1, 0.12, 0.01
GRID_SPACINGS_S = (0.01, 0.02, 0.04, 0.16)
FEATURES_PER_GRID, HIDDEN_SIZE = 24, 96
FOURIER_ROLL_OFF_ORDER = 8.0  # Fourier features of higher order are increasingly attenuated


def build_tube_airway(deviation: Tensor, stretch: Tensor, length_cm: Tensor | float) -> Airway:
    """Build an airway from a deviation and a stretch. At rest it is a uniform tube with a narrow larynx."""
    mouth_weight = torch.sigmoid(40 * (SECTION_POSITIONS - LARYNX_END_POSITION))
    rest_cm2 = REST_LARYNX_CM2 + (REST_MOUTH_CM2 - REST_LARYNX_CM2) * mouth_weight
    scale = torch.as_tensor(length_cm / ADULT_LENGTH_CM).to(deviation)[..., None]
    log_range = MAX_LOG_AREA - MIN_LOG_AREA
    rest_logit = ((rest_cm2.log() - MIN_LOG_AREA) / log_range).logit().to(deviation)
    log_area = MIN_LOG_AREA + log_range * torch.sigmoid(rest_logit + deviation * (4 / log_range))
    return Airway(scale * log_area.exp(), length_cm * (1 + MAX_STRETCH_FRACTION * stretch.tanh()))


def compute_shape_penalty(deviation: Tensor, stretch: Tensor, frames_per_s: float) -> Tensor:
    """Compute a penalty that favours smooth, slow shapes near rest among acoustically equivalent ones."""
    squared_velocity = deviation.diff(dim=0).square().mean() + 10 * stretch.diff().square().mean()
    return (
        DEVIATION_WEIGHT * deviation.square().mean()
        + LARYNX_DEVIATION_WEIGHT * deviation[:, :LARYNX_SECTION_COUNT].square().mean()
        + ROUGHNESS_WEIGHT * deviation.diff(dim=1).square().mean()
        + VELOCITY_WEIGHT * (frames_per_s / 100) ** 2 * squared_velocity
        + STRETCH_WEIGHT * stretch.square().mean()
    )


class TubeTract(Tract):
    """The defaults that `SectionsTract` and `FieldTract` have in common."""

    steps = 150
    hop_ms = 5.0
    piece_s = 6.0


class SectionsTract(TubeTract):
    """One free parameter for each section on each frame: the baseline of Chen and Sitzmann."""

    def __init__(self, chunk: Piece, rng: torch.Generator) -> None:
        super().__init__(chunk, rng)
        # Column 0 is the stretch, and the other columns are the deviation.
        self.controls = nn.Parameter(torch.zeros(chunk.frames, SECTION_COUNT + 1))

    def forward(self) -> Airway:
        return build_tube_airway(self.controls[:, 1:], self.controls[:, 0], self.chunk.length_cm)

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": [self.controls], "lr": SECTIONS_LEARNING_RATE}]

    def penalty(self, airway: Airway) -> Tensor:
        return compute_shape_penalty(self.controls[:, 1:], self.controls[:, 0], self.chunk.frames_per_s)


class FieldTract(TubeTract):
    """The area function as a neural field that is continuous in position and in time.

    Time is encoded by learned features on grids of several spacings, and position by Fourier features. A
    small network maps the time features to the coefficients of the Fourier features, so it runs once per
    frame and not once per section. Coarse features move many sections and frames together, which helps the
    optimiser to escape local minima.
    """

    def __init__(self, chunk: Piece, rng: torch.Generator) -> None:
        super().__init__(chunk, rng)

        def create_parameter(row_count: int, column_count: int, standard_deviation: float) -> nn.Parameter:
            return nn.Parameter(standard_deviation * torch.randn(row_count, column_count, generator=rng))

        duration_s = (chunk.frames - 1) / chunk.frames_per_s
        knot_counts = (ceil(duration_s / spacing_s) + 1 for spacing_s in GRID_SPACINGS_S)
        self.grids = nn.ParameterList(
            create_parameter(FEATURES_PER_GRID, knot_count, 0.01) for knot_count in knot_counts
        )
        input_size = FEATURES_PER_GRID * len(GRID_SPACINGS_S)
        output_fan_in = input_size + HIDDEN_SIZE
        self.hidden_weights = create_parameter(input_size, HIDDEN_SIZE, input_size**-0.5)
        self.output_weights = create_parameter(output_fan_in, SECTION_COUNT + 1, output_fan_in**-0.5)
        order = torch.arange(SECTION_COUNT)[:, None]
        self.fourier_basis = nn.Buffer(
            torch.cos(pi * order * SECTION_POSITIONS) / (1 + order / FOURIER_ROLL_OFF_ORDER) / 2
        )

    def forward(self) -> Airway:
        frame_count = self.chunk.frames
        grid_features = [
            nn.functional.interpolate(grid[None], frame_count, mode="linear", align_corners=True)[0]
            for grid in self.grids
        ]
        time_features = torch.cat(grid_features).T
        hidden_features = nn.functional.gelu(time_features @ self.hidden_weights)
        coefficients = torch.cat([time_features, hidden_features], 1) @ self.output_weights
        self._deviation, self._stretch = coefficients[:, 1:] @ self.fourier_basis, coefficients[:, 0]
        return build_tube_airway(self._deviation, self._stretch, self.chunk.length_cm)

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [
            {"params": list(self.grids), "lr": GRID_LEARNING_RATE},
            {"params": [self.hidden_weights, self.output_weights], "lr": NETWORK_LEARNING_RATE},
        ]

    def penalty(self, airway: Airway) -> Tensor:
        return compute_shape_penalty(self._deviation, self._stretch, self.chunk.frames_per_s)
