"""Training data, training and evaluation for the fast engine's model of VocalTractLab's geometry."""

from collections.abc import Sequence

import numpy as np
import torch

from babblelab.learner.controls import TRACT_CONTROLS
from babblelab.learner.engines.geometry import GeometryNetwork
from babblelab.learner.engines.vtl import VtlEngine
from babblelab.learner.physics.constants import CLOSED_AREA_CM2
from babblelab.learner.speakers.speaker import Speaker
from babblelab.learner.training.trainer import Arrays, Trainer

BATCH_SIZE, FINE_TUNING_BATCH_SIZE = 4096, 512
FULL_RANGE_CONTROLS = ("HX", "JX", "VS", "LP", "TS1", "TS2", "TS3")  # speech uses all of their short ranges
CLOSURE_THRESHOLD_CM2 = 0.01  # for evaluation

type TractExamples = Sequence[torch.Tensor]  # the shapes, followed by the fields of their tubes


def sample_tract_examples(task: tuple[Speaker, Sequence[int], int]) -> Arrays:
    """Sample shapes around the neutral one, and return them followed by the fields of their tubes.

    `task` is a speaker, a seed and the number of shapes.
    """
    speaker, seed, shape_count = task
    engine, rng = VtlEngine(speaker), np.random.default_rng(seed)
    stds = rng.uniform(0.08, 0.3, (shape_count, 1)) * (speaker.high - speaker.low)
    for name in FULL_RANGE_CONTROLS:
        stds[:, TRACT_CONTROLS.index(name)] *= 2
    shapes = np.clip(rng.normal(speaker.neutral, stds), speaker.low, speaker.high).astype(np.float32)
    return [shapes, *vars(engine.compute_tubes(shapes)).values()]


def _compute_loss(network: GeometryNetwork, batch: TractExamples) -> torch.Tensor:
    shapes, true_area_cm2, true_length_cm, true_incisors_cm, true_tongue_end, true_lip_start = batch
    sqrt_area, length_cm, incisors_cm, tongue_end, lip_start = network(shapes)
    true_sqrt_area = true_area_cm2.sqrt()
    is_closed = true_area_cm2 < 2 * CLOSED_AREA_CM2
    area_errors = torch.where(is_closed, (sqrt_area + 0.02).relu(), (sqrt_area - true_sqrt_area).abs())
    return (
        (area_errors / (0.4 + true_sqrt_area)).mean()  # constrictions dominate the acoustics
        + 2 * (length_cm - true_length_cm).abs().mean()
        + 0.05 * (incisors_cm - true_incisors_cm).abs().mean()
        + 0.004 * ((tongue_end - true_tongue_end).abs() + (lip_start - true_lip_start).abs()).mean()
    )


def fit_geometry(
    network: GeometryNetwork, examples: TractExamples, trainer: Trainer, batch_size: int = BATCH_SIZE
) -> None:
    """Set the normalisation of `network` from `examples`, and train it."""
    shapes, _, length_cm, *_ = examples
    network.centre.copy_(shapes.mean(0))
    network.scale.copy_(1 / shapes.std(0))
    network.scale[[TRACT_CONTROLS.index("TRX"), TRACT_CONTROLS.index("TRY")]] = (
        0  # VocalTractLab positions the tongue root
    )
    network.mean_length_cm.copy_(length_cm.mean(0))
    for _ in trainer:
        indices = torch.randint(len(shapes), (batch_size,), generator=trainer.generator, device=shapes.device)
        trainer.update_weights(_compute_loss(network, [tensor[indices] for tensor in examples]))


@torch.no_grad()
def evaluate_geometry(network: GeometryNetwork, examples: TractExamples) -> dict[str, float]:
    """Compute the median relative area error of open sections, and the agreement on whether shapes close."""
    shapes, true_area_cm2, *_ = examples
    area_cm2 = network(shapes)[0].relu().square()
    relative_errors = (area_cm2 / true_area_cm2 - 1)[true_area_cm2 > CLOSURE_THRESHOLD_CM2].abs()
    predicts_closure = area_cm2.amin(-1) < CLOSURE_THRESHOLD_CM2
    has_closure = true_area_cm2.amin(-1) < CLOSURE_THRESHOLD_CM2
    return {
        "shapes": len(shapes),
        "median_area_error": round(relative_errors.median().item(), 4),
        "closure_agreement": round((predicts_closure == has_closure).float().mean().item(), 4),
    }
