"""Simulated studies of identification and discrimination, shared by the tests and a benchmark.

Listeners, and items if there are several, are drawn anew in each study. The true value of an estimate is its
value for the whole population's pooled responses, which one very large study approximates.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit

from babblelab.evaluation.statistics.clustering import FloatArray, IndexArray
from babblelab.evaluation.statistics.psychometric import PsychometricFit
from babblelab.evaluation.statistics.sensitivity import (
    UNKNOWN_TARGET,
    ProportionEstimator,
    SensitivityEstimator,
)
from babblelab.evaluation.tasks.discrimination import AbxAnalysis, AxAnalysis, OddityAnalysis

STUDY_COUNT = 2000
BATCH_RESPONSE_COUNT = 400_000
POPULATION_RESPONSE_COUNT = 3_000_000
ANALYSES = {"abx": AbxAnalysis, "ax": AxAnalysis, "oddity": OddityAnalysis}

type Estimates = dict[str, pd.DataFrame]  # measure -> `estimate`, `low` and `high` for each study


@dataclass(frozen=True)
class CrossedDesign:
    """A study in which every listener has `trial_count` trials with every item."""

    listener_count: int
    item_count: int
    trial_count: int

    @property
    def response_count(self) -> int:
        """The number of responses in one study."""
        return self.listener_count * self.item_count * self.trial_count

    def build_indices(self, study_count: int) -> IndexArray:
        """Return the study, listener, item and trial of each response."""
        shape = (study_count, self.listener_count, self.item_count, self.trial_count)
        return np.indices(shape).reshape(4, -1)

    def draw_effects(self, rng: np.random.Generator, indices: IndexArray, axis: int, sd: float) -> FloatArray:
        """Draw the normal effect of each response's listener (`axis` 1) or item (2), if there are several."""
        count = (self.listener_count, self.item_count)[axis - 1]
        return rng.normal(0, sd * (count > 1), (indices[0, -1] + 1, count))[indices[0], indices[axis]]

    def simulate_studies(self, rng: np.random.Generator, study_count: int, *, is_pooled: bool) -> Estimates:
        """Return the estimates of `study_count` studies, or with `is_pooled` one from all their responses."""
        raise NotImplementedError


@dataclass(frozen=True)
class IdentificationDesign(CrossedDesign):
    """Seven steps, with normal effects on the boundary and log-normal ones on each listener's slope."""

    step_count: int = 7

    def simulate_studies(self, rng: np.random.Generator, study_count: int, *, is_pooled: bool) -> Estimates:
        studies, listeners, items, trials = indices = self.build_indices(study_count)
        x = (1 + trials % self.step_count).astype(float)
        boundaries = 4.2 + self.draw_effects(rng, indices, 1, 0.5) + self.draw_effects(rng, indices, 2, 0.3)
        slopes = 1.5 * np.exp(self.draw_effects(rng, indices, 1, 0.3))
        responses = (rng.random(len(x)) < expit(slopes * (x - boundaries))).astype(float)
        fit = PsychometricFit(
            studies * (not is_pooled),
            x,
            responses,
            listeners=None if is_pooled else listeners,
            items=None if is_pooled else items,
        ).build_table()
        return {
            measure: fit[[name, f"{name}_low", f"{name}_high"]].set_axis(["estimate", "low", "high"], axis=1)
            for measure, name in (("boundary", "threshold"), ("slope", "slope"))
        }


@dataclass(frozen=True)
class DiscriminationDesign(CrossedDesign):
    """Observers who compare noisy observations, with log-normal effects on d' and normal ones on bias."""

    task: str = "abx"
    d_prime: float = 2.0

    def simulate_studies(self, rng: np.random.Generator, study_count: int, *, is_pooled: bool) -> Estimates:
        studies, listeners, items, trials = indices = self.build_indices(study_count)
        effects = self.draw_effects(rng, indices, 1, 0.3) + self.draw_effects(rng, indices, 2, 0.2)
        d_primes, biases = self.d_prime * np.exp(effects), 0.2 + self.draw_effects(rng, indices, 1, 0.3)
        targets, (first, second, third) = trials % 2, rng.standard_normal((3, len(trials)))
        if self.task == "abx":
            evidence = abs(third + d_primes * targets - second) - abs(
                third + d_primes * (targets - 1) - first
            )
            correct = (evidence > biases) == targets
        elif self.task == "ax":
            correct = (abs(first + d_primes * targets - second) > 1.6 + biases) == targets
        else:
            odd = third + d_primes
            correct = abs(first - second) < np.minimum(abs(odd - first), abs(odd - second))
            targets = np.full(len(trials), UNKNOWN_TARGET)
        estimator = (
            ProportionEstimator(0 * studies) if is_pooled else ProportionEstimator(studies, listeners, items)
        )
        sensitivity = SensitivityEstimator(estimator, correct.astype(float), targets)
        estimates = {"proportion_correct": sensitivity.estimate_proportions_correct()}
        estimates |= {
            name: sensitivity.estimate_d_primes(model) for name, model in ANALYSES[self.task].models.items()
        }
        return estimates | ({} if self.task == "oddity" else {"bias": sensitivity.estimate_biases()})


def estimate_coverage(
    design: CrossedDesign,
    study_count: int = STUDY_COUNT,
    population_response_count: int = POPULATION_RESPONSE_COUNT,
) -> dict[str, float]:
    """Return, for each measure, the percentage of studies whose interval covers the truth."""
    rng = np.random.default_rng(0)
    # The smallest study with the same effects gives the most independent draws of them.
    population = replace(
        design,
        listener_count=min(design.listener_count, 2),
        item_count=min(design.item_count, 2),
        trial_count=getattr(design, "step_count", 2),
    )
    truths = population.simulate_studies(
        rng, population_response_count // population.response_count, is_pooled=True
    )
    batch_size = min(max(BATCH_RESPONSE_COUNT // design.response_count, 1), study_count)
    batches = [
        design.simulate_studies(rng, batch_size, is_pooled=False) for _ in range(0, study_count, batch_size)
    ]
    coverage = {}
    for measure, truth in truths.items():
        estimates, value = pd.concat(batch[measure] for batch in batches), truth["estimate"].iloc[0]
        coverage[measure] = 100 * float(((estimates["low"] <= value) & (value <= estimates["high"])).mean())
    return coverage
