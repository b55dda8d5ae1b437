"""Tests of the psychometric fits."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit, xlogy

from babblelab.evaluation.statistics import psychometric
from babblelab.evaluation.statistics.psychometric import PsychometricFit


def fit_counts(successes, trial_count=20.0, x=None, **options) -> pd.Series:
    x = np.arange(len(successes), dtype=float) if x is None else np.array(x, float)
    fit = PsychometricFit(np.zeros(len(x), int), x, np.array(successes, float), trial_count, **options)
    return fit.build_table().iloc[0]


@pytest.mark.parametrize(("guess_rate", "lapse_rate"), [(0.0, 0.0), (0.5, 0.02), (0.25, None), (None, None)])
def test_fit_random_counts_matches_general_optimiser(guess_rate, lapse_rate):
    generator, x = np.random.default_rng(1), np.linspace(-12, 12, 9)
    lower = 0.03 if guess_rate is None else guess_rate
    successes = generator.binomial(200, lower + (0.96 - lower) * expit(0.6 * (x - 1)), (6, len(x)))
    groups = np.repeat(np.arange(6), len(x))
    table = PsychometricFit(
        groups, np.tile(x, 6), successes.ravel(), 200.0, guess_rate=guess_rate, lapse_rate=lapse_rate
    ).build_table()

    def compute_loss(parameters, counts):
        threshold, slope, guess, lapse = parameters
        p = guess + (1 - guess - lapse) * expit(slope * (x - threshold))
        return -(xlogy(counts, p) + xlogy(200 - counts, 1 - p)).sum()

    rate_bounds = [(0, 0.1) if rate is None else (rate, rate) for rate in (guess_rate, lapse_rate)]
    for counts, row in zip(successes, table.itertuples(), strict=True):
        bounds = [(-5, 5), (0.1, 2), *rate_bounds]
        expected = minimize(compute_loss, [1, 0.6, lower, 0.03], (counts,), bounds=bounds, tol=1e-13).x
        assert [row.threshold, row.slope, row.guess_rate, row.lapse_rate] == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(
    ("successes", "status", "threshold"),
    [
        ([0, 0, 20, 20], psychometric.SEPARATED, 1.5),
        ([20, 20, 20, 0], psychometric.SEPARATED, 2.5),
        ([0, 0, 7, 20], psychometric.SEPARATED, 2.0),
        ([10, 11, 9, 10], psychometric.FLAT, np.nan),
        ([20, 20, 20, 20], psychometric.OUT_OF_RANGE, np.nan),
        ([0, 0, 0, 0], psychometric.OUT_OF_RANGE, np.nan),
        ([15, 20, 20, 20], psychometric.OUT_OF_RANGE, np.nan),
        ([7], psychometric.TOO_FEW_LEVELS, np.nan),
    ],
)
def test_fit_degenerate_data_states_status_without_interval(successes, status, threshold):
    fit = fit_counts(successes)
    assert fit["status"] == status
    assert fit["threshold"] == pytest.approx(threshold, abs=0.05, nan_ok=True)
    assert np.isnan(fit["threshold_low"])
    assert np.isnan(fit["slope"]) == (status != psychometric.FLAT)


def test_fit_scores_below_guess_rate_gives_no_threshold():
    assert np.isnan(fit_counts([9, 5, 8, 7, 6], guess_rate=0.5, lapse_rate=None)["threshold"])


def test_fit_rescaled_x_rescales_estimates():
    fit, rescaled = (fit_counts([2, 7, 15, 19], x=scale * np.arange(4.0)) for scale in (1, -1e6))
    assert rescaled["threshold"] == pytest.approx(-1e6 * fit["threshold"])
    assert rescaled["slope_se"] == pytest.approx(fit["slope_se"] / 1e6)


def test_fit_listeners_with_different_thresholds_widens_interval_but_not_paired_difference():
    generator = np.random.default_rng(2)
    groups, listeners, x = (array.ravel() for array in np.mgrid[:2, :20, -6:7:2])
    successes = generator.binomial(30, expit(x - generator.normal(0, 2, 20)[listeners] - groups))
    arguments = (groups, x.astype(float), successes.astype(float), 30.0)
    fit = PsychometricFit(*arguments, listeners=listeners)
    se = fit.build_table()["threshold_se"][0]
    assert se > 4 * PsychometricFit(*arguments).build_table()["threshold_se"][0]
    differences = fit.compare_thresholds()
    assert differences.se[0, 1, 0] < se / 3
    assert abs(differences.differences[0, 1, 0] - 1) < differences.compute_margins()[0, 1, 0]
