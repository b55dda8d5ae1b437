"""Hypothesis tests and rank correlation, checked against SciPy and by simulation."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from babblelab.evaluation.statistics.comparisons import (
    UnsuitableDataError,
    compare_two_samples,
    compute_rank_correlation,
    run_omnibus_test,
)
from tests.evaluation.statistics.simulation import estimate_false_positive_rates

SAMPLE_A = pd.Series([0.61, 0.72, 0.55, 0.80, 0.66, 0.91, 0.47])
SAMPLE_B = pd.Series([0.50, 0.74, 0.41, 0.62, 0.59, 0.70, 0.44])


def shift_units(sample, offset):
    return sample.set_axis(sample.index + offset)


@pytest.mark.slow
def test_comparisons_identical_conditions_have_nominal_false_positive_rate():
    rates = estimate_false_positive_rates(80, np.random.default_rng(0))
    assert len(rates) == 9
    assert 0.02 < np.mean(list(rates.values())) < 0.08


def test_compare_two_samples_different_units_runs_welch_and_rank_sum():
    welch, rank_sum = compare_two_samples(SAMPLE_A, shift_units(SAMPLE_B, 100))
    expected = stats.ttest_ind(SAMPLE_A, SAMPLE_B, equal_var=False)
    assert (welch.test, rank_sum.symbol) == ("Welch's t", "W")
    assert (welch.statistic, welch.df, welch.p) == pytest.approx(
        (expected.statistic, expected.df, expected.pvalue)
    )
    pooled_sd = np.sqrt((SAMPLE_A.var() + SAMPLE_B.var()) / 2)
    assert welch.d == pytest.approx((SAMPLE_A.mean() - SAMPLE_B.mean()) / pooled_sd)
    assert rank_sum.statistic == sum(a > b for a in SAMPLE_A for b in SAMPLE_B)


def test_compare_two_samples_same_units_pairs_by_index():
    paired_t, signed_rank = compare_two_samples(SAMPLE_A, SAMPLE_B[::-1])
    assert paired_t.p == pytest.approx(stats.ttest_rel(SAMPLE_A, SAMPLE_B).pvalue)
    assert (signed_rank.statistic, signed_rank.p) == pytest.approx(
        (27, stats.wilcoxon(SAMPLE_A, SAMPLE_B).pvalue)
    )


def test_compare_two_samples_tied_differences_gives_exact_signed_rank_p():
    differences = np.array([1, 1, -1, 2, 2, 0, 3, -2])
    _, signed_rank = compare_two_samples(pd.Series(differences / 3 + 0.1), pd.Series(np.full(8, 0.1)))
    assert signed_rank.p == pytest.approx(
        stats.wilcoxon(differences, method=stats.PermutationMethod()).pvalue
    )


def test_run_omnibus_test_same_units_runs_friedman():
    assert run_omnibus_test([SAMPLE_A, SAMPLE_B, SAMPLE_A / 2]).test == "Friedman"


def test_run_omnibus_test_different_units_runs_kruskal_wallis():
    result = run_omnibus_test([SAMPLE_A, shift_units(SAMPLE_B, 10), shift_units(SAMPLE_B, 20)])
    assert result.test == "Kruskal-Wallis"
    assert result.p == pytest.approx(stats.kruskal(SAMPLE_A, SAMPLE_B, SAMPLE_B).pvalue)


def test_compute_rank_correlation_five_concordant_units_gives_exact_p():
    assert compute_rank_correlation(SAMPLE_A[:5], SAMPLE_A[:5] ** 2).p == pytest.approx(2 / 120)


@pytest.mark.parametrize("run_test", [compare_two_samples, compute_rank_correlation])
@pytest.mark.parametrize("samples", [(SAMPLE_A[:4], SAMPLE_B[:4]), (SAMPLE_A * 0, SAMPLE_B * 0)])
def test_comparisons_small_or_constant_samples_raise(run_test, samples):
    with pytest.raises(UnsuitableDataError):
        run_test(*samples)
