"""Simulated MUSHRA studies, shared by the tests and `benchmarks.calibration_mushra`."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from babblelab.evaluation.tasks.estimation import build_estimator
from babblelab.evaluation.tasks.mushra import estimate_means, estimate_medians

LATENT_MEANS = {"low anchor": 18.2, "fair": 50.0, "good": 64.6, "excellent": 85.3, "reference": 104.0}
# The SDs of a listener's and an item's effects, overall and for one condition, and of the residual.
LISTENER_SD, ITEM_SD, LISTENER_CONDITION_SD, ITEM_CONDITION_SD, RESIDUAL_SD = 9.0, 4.0, 5.0, 5.0, 10.0
REFERENCE_SD_FACTOR = 0.4
BATCH_SIZE = 100


def draw_ratings(rng: np.random.Generator, listener_count: int, item_count: int) -> NDArray[np.float64]:
    """Draw integer ratings of shape (listeners, items, conditions), clipped to the scale."""
    condition_count = len(LATENT_MEANS)
    effects = (
        rng.normal(0, LISTENER_SD, (listener_count, 1, 1))
        + rng.normal(0, ITEM_SD, (item_count, 1))
        + rng.normal(0, LISTENER_CONDITION_SD, (listener_count, 1, condition_count))
        + rng.normal(0, ITEM_CONDITION_SD, (item_count, condition_count))
        + rng.normal(0, RESIDUAL_SD, (listener_count, item_count, condition_count))
    )
    effects[..., -1] *= REFERENCE_SD_FACTOR
    return np.rint(effects + list(LATENT_MEANS.values())).clip(0, 100)


def compute_true_values() -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Compute each condition's population mean and median, from the quantiles of its latent distribution."""
    from scipy.special import ndtri

    sds = np.full(
        len(LATENT_MEANS),
        np.hypot.reduce([LISTENER_SD, ITEM_SD, LISTENER_CONDITION_SD, ITEM_CONDITION_SD, RESIDUAL_SD]),
    )
    sds[-1] *= REFERENCE_SD_FACTOR
    quantiles = ndtri((np.arange(100_000) + 0.5) / 100_000)[:, None]
    ratings = np.rint(quantiles * sds + list(LATENT_MEANS.values())).clip(0, 100)
    return ratings.mean(axis=0), np.median(ratings, axis=0)


def measure_coverage(design: tuple[int, int, int], batch_count: int, seed: int = 0) -> pd.DataFrame:
    """Return the coverage of each condition's mean and median, and of its difference from "fair".

    The conditions of a batch's studies are estimated in one call, which treats each condition separately.
    """
    (listener_count, item_count, trial_count), condition_count = design, len(LATENT_MEANS)
    shape = (BATCH_SIZE, listener_count, trial_count, condition_count)
    studies, listeners, trials, conditions = np.indices(shape).reshape(4, -1)
    items, groups = (listeners * trial_count + trials) % item_count, studies * condition_count + conditions
    codes = {"listener": listeners, "item": items, "condition": groups, "talker": 0 * items}
    responses = pd.DataFrame({name: pd.Categorical(values) for name, values in codes.items()})
    responses["listener_kind"] = pd.Categorical(["human"] * len(responses))
    rng, (true_means, true_medians) = np.random.default_rng(seed), compute_true_values()
    estimator, hits = build_estimator(responses, groups, condition_count), np.zeros((3, condition_count))
    for _ in range(batch_count):
        ratings = np.stack([draw_ratings(rng, listener_count, item_count) for _ in range(BATCH_SIZE)])
        responses["rating"] = ratings[studies, listeners, items, conditions]
        for index, (estimate, truth) in enumerate(
            [(estimate_means, true_means), (estimate_medians, true_medians)]
        ):
            low, high = estimate(responses)[["low", "high"]].to_numpy().T.reshape(2, BATCH_SIZE, -1)
            hits[index] += ((low <= truth) & (truth <= high)).mean(axis=0)
        differences = estimator.estimate_differences(responses["rating"].to_numpy())
        errors = differences.differences[:, :, 1] - (true_means - true_means[1])
        hits[2] += (np.abs(errors) <= differences.compute_margins()[:, :, 1]).mean(axis=0)
    hits[2, 1] = np.nan
    return pd.DataFrame(hits / batch_count, ["mean", "median", "difference"], list(LATENT_MEANS))
