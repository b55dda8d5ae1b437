"""Decision models, and the intervals of d' and bias."""

import numpy as np
import pytest
from scipy.special import ndtr, ndtri

from babblelab.evaluation.statistics import sensitivity
from babblelab.evaluation.statistics.sensitivity import ProportionEstimator, SensitivityEstimator
from tests.evaluation.statistics.perception_simulation import (
    DiscriminationDesign,
    IdentificationDesign,
    estimate_coverage,
)


def build_estimator(hit_count, false_alarm_count, trial_count):
    ranks = np.arange(trial_count)
    correct = np.concatenate([ranks < hit_count, ranks >= false_alarm_count]).astype(float)
    estimator = ProportionEstimator(np.zeros(len(correct), int))
    return SensitivityEstimator(estimator, correct, np.repeat([1, 0], trial_count))


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (sensitivity.ABX_INDEPENDENT, [0.5997, 0.7877]),
        (sensitivity.ABX_DIFFERENCING, [0.5825, 0.7468]),
        (sensitivity.AX_INDEPENDENT, [0.5733, 0.7330]),
        (sensitivity.ODDITY_DIFFERENCING, [0.4180, 0.6048]),
    ],
)
def test_decision_model_at_d_prime_1_and_2_matches_psyphy(model, expected):
    assert model.compute_proportion_correct(np.array([1.0, 2.0])) == pytest.approx(expected, abs=5e-5)
    assert model.compute_d_prime(np.array([0.2, *expected])) == pytest.approx([0, 1, 2], abs=1e-3)


@pytest.mark.parametrize("criterion", [0.8, 1.6, 3.0])
def test_ax_differencing_simulated_observer_recovers_d_prime_at_any_criterion(criterion):
    differences = np.sqrt(2) * np.random.default_rng(0).standard_normal((2, 50_000)) + [[2], [0]]
    estimator = build_estimator(*(abs(differences) > criterion).sum(axis=1), 50_000)
    assert estimator.estimate_d_primes(sensitivity.AX_DIFFERENCING)["estimate"][0] == pytest.approx(
        2, abs=0.05
    )


def test_ax_differencing_from_proportion_correct_assumes_best_criterion():
    criteria = np.linspace(0, 5, 5000)
    hit_rates = ndtr((2 - criteria) / np.sqrt(2)) + ndtr((-2 - criteria) / np.sqrt(2))
    best = np.max(hit_rates + 1 - 2 * ndtr(-criteria / np.sqrt(2))) / 2
    assert sensitivity.AX_DIFFERENCING.compute_d_prime(np.array([best])) == pytest.approx(2, abs=1e-3)


@pytest.mark.parametrize(("counts", "rates"), [((18, 8), (0.9, 0.4)), ((20, 0), (39 / 40, 1 / 40))])
def test_sensitivity_biased_or_perfect_listener_uses_corrected_rates(counts, rates):
    estimator, (z_hit, z_false_alarm) = build_estimator(*counts, 20), ndtri(rates)
    d_prime = estimator.estimate_d_primes(sensitivity.AX_INDEPENDENT).iloc[0]
    bias = estimator.estimate_biases().iloc[0]
    unbiased_rate = ndtr((z_hit - z_false_alarm) / 2)
    assert d_prime["estimate"] == pytest.approx(2 * ndtri((1 + np.sqrt(2 * unbiased_rate - 1)) / 2), abs=1e-3)
    assert bias["estimate"] == pytest.approx(-(z_hit + z_false_alarm) / 2, abs=1e-9)
    assert all(row["low"] < row["estimate"] < row["high"] for row in (d_prime, bias))


@pytest.mark.parametrize(
    "design",
    [
        IdentificationDesign(16, 1, 21),
        *(DiscriminationDesign(12, 1, 24, task) for task in ("abx", "ax", "oddity")),
    ],
)
def test_intervals_in_simulation_cover_the_truth(design):
    coverage = estimate_coverage(design, study_count=500, population_response_count=200_000)
    assert all(91.5 <= percentage <= 98 for percentage in coverage.values()), coverage
