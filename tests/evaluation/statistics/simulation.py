"""Simulated studies that measure the coverage of intervals and the false positive rate of tests.

Listeners, words and tokens each add a normal random effect to the log-odds of a correct response, and all are
drawn anew for each study. The true rate is the mean over their populations. `benchmarks.report_calibration`
runs these simulations at full size.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from babblelab.evaluation.statistics.comparisons import compare_two_samples, run_omnibus_test
from babblelab.evaluation.statistics.intervals import SIGNIFICANCE_LEVEL, ClusteredRateEstimator


@dataclass(frozen=True)
class SimulatedDesign:
    """The size and the random effects of a study. The standard deviations are in log-odds."""

    listener_count: int = 30
    word_count: int = 13
    tokens_per_word: int = 3
    log_odds: float = 1.0
    listener_sd: float = 0.8
    word_sd: float = 0.0
    token_sd: float = 0.0
    word_in_condition_sd: float = 0.0
    trials_per_response: int = 1  # Bernoulli trials, such as the phones of a word
    presented_fraction: float = 1.0  # of the recordings, for each listener

    def compute_true_rate(self) -> float:
        """Integrate the probability of a correct response over the random effects."""
        nodes, weights = np.polynomial.hermite_e.hermegauss(60)
        sd = np.linalg.norm([self.listener_sd, self.word_sd, self.token_sd, self.word_in_condition_sd])
        return float(weights @ expit(self.log_odds + sd * nodes) / weights.sum())

    def simulate_scores(
        self, study_count: int, rng: np.random.Generator, condition_count: int = 1
    ) -> np.ndarray:
        """Simulate scores of shape (conditions, studies, listeners, words, tokens).

        The conditions of a study have the same listeners and words.
        """
        shape = (condition_count, study_count, self.listener_count, self.word_count, self.tokens_per_word)
        word_shape = (study_count, 1, self.word_count)
        log_odds = self.log_odds + rng.normal(0, self.listener_sd, (study_count, self.listener_count, 1, 1))
        log_odds = log_odds + rng.normal(0, self.word_sd, (*word_shape, 1))
        log_odds = log_odds + rng.normal(
            0, self.token_sd, (condition_count, *word_shape, self.tokens_per_word)
        )
        if self.word_in_condition_sd:
            log_odds = log_odds + rng.normal(0, self.word_in_condition_sd, (condition_count, *word_shape, 1))
        return rng.binomial(self.trials_per_response, expit(log_odds), shape) / self.trials_per_response


def estimate_coverage(design: SimulatedDesign, study_count: int, rng: np.random.Generator) -> float:
    """Estimate the fraction of studies whose 95% interval contains the true rate."""
    scores = design.simulate_scores(study_count, rng)[0]
    studies, listeners, words, tokens = np.nonzero(rng.random(scores.shape) < design.presented_fraction)
    values = scores[studies, listeners, words, tokens]
    trial_counts = np.full(len(values), float(design.trials_per_response))
    estimates = ClusteredRateEstimator(studies, listeners, words).estimate_rates(
        values, trial_counts=trial_counts
    )
    true_rate = design.compute_true_rate()
    return float(((estimates["low"] <= true_rate) & (true_rate <= estimates["high"])).mean())


def estimate_false_positive_rates(study_count: int, rng: np.random.Generator) -> dict[str, float]:
    """Estimate for each test and design the fraction of studies with p < .05 between identical conditions."""
    within_design = SimulatedDesign(word_sd=0.8)
    between_design = SimulatedDesign(listener_count=90, word_sd=0.8)
    machine_design = SimulatedDesign(
        listener_count=1, listener_sd=0, word_sd=0.8, token_sd=0.6, trials_per_response=3
    )
    within_means = within_design.simulate_scores(study_count, rng, 3).mean(axis=(3, 4))
    between_means = between_design.simulate_scores(study_count, rng)[0].mean(axis=(2, 3))
    machine_means = machine_design.simulate_scores(study_count, rng, 3).mean(axis=(2, 4))
    rejections = defaultdict(list)
    for study in range(study_count):
        listener_means = pd.Series(between_means[study])
        samples_by_design = {
            "30 listeners in every condition": list(map(pd.Series, within_means[:, study])),
            "30 different listeners in each": [listener_means[start::3] for start in range(3)],
            "a machine, on 13 words": list(map(pd.Series, machine_means[:, study])),
        }
        for name, samples in samples_by_design.items():
            for result in (*compare_two_samples(*samples[:2]), run_omnibus_test(samples)):
                rejections[f"{result.test}, {name}"].append(result.p < SIGNIFICANCE_LEVEL)
    return {name: float(np.mean(is_rejected)) for name, is_rejected in rejections.items()}
