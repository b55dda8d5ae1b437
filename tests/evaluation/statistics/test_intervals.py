"""Cluster-robust confidence intervals."""

import numpy as np
import pytest
from scipy import stats

from babblelab.evaluation.statistics.intervals import ClusteredRateEstimator
from tests.evaluation.statistics.simulation import SimulatedDesign, estimate_coverage


def estimate_rate(values, listeners, items):
    estimator = ClusteredRateEstimator(np.zeros(len(values), int), np.array(listeners), np.array(items))
    return estimator.estimate_rates(np.array(values, float)).iloc[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    "design",
    [SimulatedDesign(tokens_per_word=1), SimulatedDesign(word_sd=0.8, token_sd=0.6, trials_per_response=3)],
)
def test_estimate_rates_simulated_studies_has_nominal_coverage(design):
    assert 0.93 <= estimate_coverage(design, 2000, np.random.default_rng(0)) <= 0.97


@pytest.mark.parametrize("is_nested", [False, True])
def test_estimate_differences_one_random_factor_equals_classical_t_test(is_nested):
    values = np.random.default_rng(0).normal(0, [[1], [3]], (2, 6))
    levels, talkers = (axis.ravel() for axis in np.indices(values.shape))
    constant = np.zeros(12, int)
    estimator = ClusteredRateEstimator(levels, constant, constant, talkers + 6 * is_nested * levels, 2)
    estimates = estimator.estimate_differences(values.ravel())
    expected = stats.ttest_ind(*values, equal_var=False) if is_nested else stats.ttest_rel(*values)
    assert estimates.df[0, 0, 1] == pytest.approx(expected.df)
    assert estimates.compute_p_values()[0, 0, 1] == pytest.approx(expected.pvalue)


def test_estimate_rates_repeated_responses_keeps_interval():
    values, listeners, items = [1, 1, 0, 0, 1, 0, 1, 1], [0, 0, 1, 1, 2, 2, 3, 3], [0, 1] * 4
    expected = estimate_rate(values, listeners, items).tolist()
    assert estimate_rate(values * 50, listeners * 50, items * 50).tolist() == pytest.approx(expected)


def test_estimate_rates_all_correct_has_nonzero_width():
    assert 0.5 < estimate_rate([1] * 13, [0] * 13, range(13))["low"] < 0.8


def test_estimate_rates_two_responses_has_no_interval():
    assert np.isnan(estimate_rate([1, 0], [0, 0], [0, 1])["low"])
