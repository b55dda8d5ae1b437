"""Simulated ratings and paired comparisons, shared by the tests and `benchmarks.calibration_ratings`.

Each response thresholds a latent value: the condition's effect, plus normal effects of the listener, the
item, their interactions with the condition, and noise. The true values are the population's, in closed form.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from babblelab.evaluation.statistics.bradley_terry import fit_strengths
from babblelab.evaluation.tasks.means import (
    ScoreScale,
    estimate_condition_differences,
    estimate_condition_means,
)
from babblelab.evaluation.tasks.paired import estimate_preference_rates, fit_components, split_pairs

LISTENER_SD, ITEM_SD, NOISE_SD = 0.45, 0.25, 0.65  # the main effects cancel in a pair
LISTENER_INTERACTION_SD, ITEM_INTERACTION_SD = 0.2, 0.3
ACR_THRESHOLDS = np.arange(1.5, 5)
CCR_THRESHOLDS = np.arange(-2.5, 3)
ACR_SCALE = ScoreScale("rating", "rating", "MOS", 1, 5)
CCR_SCALE = ScoreScale("rating", "comparison", "CMOS", -3, 3)


class Design(NamedTuple):
    """The size of a study, and the fraction of its trials that each listener hears."""

    listener_count: int
    item_count: int
    system_count: int
    fraction: float = 1.0
    has_nested_items: bool = False  # each rated stimulus is its own item, with a sentence of its own
    has_baseline: bool = False
    tie_threshold: float = 0.0


RATING_DESIGNS = [
    Design(8, 10, 4),
    Design(20, 20, 4),
    Design(30, 8, 4),
    Design(60, 40, 6, 0.15),
    Design(30, 20, 4, 0.5, has_nested_items=True),
]
PAIRED_DESIGNS = [
    Design(10, 10, 2),
    Design(30, 20, 2, tie_threshold=0.4),
    Design(20, 10, 4),
    Design(40, 30, 5, 0.15, tie_threshold=0.4),
    Design(20, 20, 4, 0.5, has_baseline=True),
]


def sample_trials(design: Design, condition_count: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Return the listener, item and condition index of each trial."""
    shape = (design.listener_count, design.item_count, condition_count)
    return np.nonzero(rng.random(shape) < design.fraction)


def build_responses(listeners: np.ndarray, items: np.ndarray, **columns: object) -> pd.DataFrame:
    zeros = np.zeros(len(items), int)
    labels = {"listener": listeners, "item": items, "talker": zeros, "listener_kind": zeros}
    return pd.DataFrame({name: pd.Categorical(codes) for name, codes in labels.items()} | columns)


def sample_interactions(design: Design, rng: np.random.Generator) -> np.ndarray:
    """Return the sum of the interactions with each system, of shape (listeners, items, systems)."""
    return rng.normal(
        0, LISTENER_INTERACTION_SD, (design.listener_count, 1, design.system_count)
    ) + rng.normal(0, ITEM_INTERACTION_SD, (design.item_count, design.system_count))


def check_coverage(estimates: pd.DataFrame, true_values: np.ndarray) -> float:
    return np.mean(
        (estimates["low"].to_numpy() <= true_values) & (true_values <= estimates["high"].to_numpy())
    )


def count_expected_crossings(means: np.ndarray, thresholds: np.ndarray, sd: float) -> np.ndarray:
    return ndtr((means[:, None] - thresholds) / sd).sum(axis=1)


def simulate_rating_study(design: Design, rng: np.random.Generator) -> dict[str, float]:
    """Return the fraction of one study's intervals that cover the true value, by measure."""
    effects = np.linspace(1.8, 4.6, design.system_count)
    sd = np.linalg.norm([LISTENER_SD, ITEM_SD, NOISE_SD, LISTENER_INTERACTION_SD, ITEM_INTERACTION_SD])
    true_means = 1 + count_expected_crossings(effects, ACR_THRESHOLDS, sd)
    listeners, items, systems = sample_trials(design, design.system_count, rng)
    latent = effects[systems] + sample_interactions(design, rng)[listeners, items, systems]
    if design.has_nested_items:
        items = items * design.system_count + systems
    latent += rng.normal(0, LISTENER_SD, design.listener_count)[listeners]
    latent += rng.normal(0, ITEM_SD, items.max() + 1)[items] + rng.normal(0, NOISE_SD, len(items))
    responses = build_responses(
        listeners, items, condition=systems, rating=1 + ACR_THRESHOLDS.searchsorted(latent)
    )
    differences = estimate_condition_differences(responses, ACR_SCALE)
    errors = abs(differences.differences - (true_means[:, None] - true_means))
    return {
        "mos": check_coverage(estimate_condition_means(responses, ACR_SCALE), true_means),
        "difference": np.mean((errors <= differences.compute_margins())[0][np.triu_indices(len(effects), 1)]),
    }


def simulate_paired_study(design: Design, rng: np.random.Generator) -> dict[str, float]:
    """Return the fraction of one study's intervals that cover the true value, by measure."""
    effects = np.linspace(0, 0.35 * (design.system_count - 1), design.system_count)
    pairs = [
        pair for pair in combinations(range(design.system_count), 2) if not (design.has_baseline and pair[0])
    ]
    pair_a, pair_b = np.array(pairs).T
    sd = np.sqrt(2) * np.linalg.norm([NOISE_SD, LISTENER_INTERACTION_SD, ITEM_INTERACTION_SD])
    gaps, tie_thresholds = effects[pair_b] - effects[pair_a], design.tie_threshold * np.array([-1, 1])
    true_cmos = count_expected_crossings(gaps, CCR_THRESHOLDS, sd) - 3
    true_rates = count_expected_crossings(gaps, tie_thresholds, sd) / 2
    sides = np.concatenate([pair_a, pair_b])
    true_condition_rates = np.bincount(sides, np.concatenate([1 - true_rates, true_rates])) / np.bincount(
        sides
    )
    true_strengths, _ = fit_strengths(pair_a, pair_b, true_rates)

    listeners, items, pair_indices = sample_trials(design, len(pairs), rng)
    a, b, values = pair_a[pair_indices], pair_b[pair_indices], effects + sample_interactions(design, rng)
    latent = values[listeners, items, b] - values[listeners, items, a]
    latent += rng.normal(0, np.sqrt(2) * NOISE_SD, len(items))
    responses = build_responses(
        listeners,
        items,
        condition=pair_indices,
        condition_a=a,
        condition_b=b,
        rating=CCR_THRESHOLDS.searchsorted(latent) - 3,
        outcome=tie_thresholds.searchsorted(latent) / 2,
    )
    ((strengths, fit),) = fit_components(responses)
    errors = abs(fit.differences.differences - (true_strengths[:, None] - true_strengths))
    is_covered = (errors <= fit.differences.compute_margins())[0]
    return {
        "cmos": check_coverage(estimate_condition_means(responses, CCR_SCALE), true_cmos),
        "pair preference": check_coverage(estimate_preference_rates(responses), true_rates),
        "condition preference": check_coverage(
            estimate_preference_rates(split_pairs(responses)), true_condition_rates
        ),
        "strength": check_coverage(strengths, true_strengths),
        "strength difference": np.mean(is_covered[np.triu_indices(len(effects), 1)]),
    }


def measure_coverage(design: Design, is_paired: bool, study_count: int) -> pd.Series:
    """Return the coverage of each measure over `study_count` seeded studies."""
    rng, simulate_study = (
        np.random.default_rng(0),
        simulate_paired_study if is_paired else simulate_rating_study,
    )
    return pd.DataFrame([simulate_study(design, rng) for _ in range(study_count)]).mean()
