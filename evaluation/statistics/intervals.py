"""Cluster-robust 95% confidence intervals for rates and their differences, for many groups at once.

The intervals generalise over listeners, items and talkers; `clustering` gives their variances. A rate gets
Wilson's interval on the effective sample size, which stays within the range of the scores and has nonzero
width even when every response is correct. A difference gets a t interval.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from babblelab.evaluation.statistics.clustering import (
    MIN_TALKERS,
    VARIANCE_TOLERANCE,
    ClusteredCovariance,
    CovarianceEstimator,
    FloatArray,
    IndexArray,
    RandomFactor,
)

SIGNIFICANCE_LEVEL = 0.05
NORMAL_QUANTILE = 1.959964  # at 0.975
MAX_DF = 1e9
# With few talkers, Satterthwaite's degrees of freedom (2) are too many exactly when their variance is
# underestimated, and Cochran and Cox's (1) are too few. `benchmarks.report_calibration` checks this value.
TALKER_SHARE_EXPONENT = 1.5
# The power of the non-binomial share of a proportion's variance in its degrees of freedom. In the same
# benchmark, 0 makes a word's interval too wide with four talkers, and 0.5 makes a sentence's too narrow.
EXCESS_SHARE_EXPONENT = 0.25


@dataclass(frozen=True)
class LevelDifferences:
    """The differences between the levels of each stratum.

    Attributes:
        means: The mean of each level, of shape (strata, levels).
        se: The standard error of each difference, of shape (strata, levels, levels). It is NaN where there
            are too few clusters or the difference does not vary.
        df: The degrees of freedom of `se`.
    """

    means: FloatArray
    se: FloatArray
    df: FloatArray

    @property
    def differences(self) -> FloatArray:
        """The mean of the row's level minus that of the column's level."""
        return self.means[:, :, None] - self.means[:, None, :]

    @property
    def _pair_count(self) -> int:
        return math.comb(self.means.shape[1], 2)

    def compute_p_values(self) -> FloatArray:
        """Compute the two-sided p-value of each difference."""
        return 2 * stdtr(self.df, -abs(self.differences / self.se))

    def compute_corrected_p_values(self) -> FloatArray:
        """Compute the p-values with Bonferroni's correction for all pairs of a stratum."""
        return np.minimum(self.compute_p_values() * self._pair_count, 1)

    def compute_margins(self, *, is_simultaneous: bool = False) -> FloatArray:
        """Compute the half-width of each 95% interval, or of Bonferroni's for all pairs of a stratum."""
        pair_count = self._pair_count if is_simultaneous else 1
        return self.se * stdtrit(self.df, 1 - SIGNIFICANCE_LEVEL / 2 / pair_count)

    def compute_rank_ranges(self) -> tuple[IndexArray, IndexArray]:
        """Compute each level's best and worst rank (1 is highest) under the simultaneous intervals."""
        is_higher = self.differences > self.compute_margins(is_simultaneous=True)
        return 1 + is_higher.sum(axis=1), self.means.shape[1] - is_higher.sum(axis=2)


class ClusteredRateEstimator:
    """Estimator of the rate of each group of responses, and of the differences between groups.

    Args:
        groups: The group index of each response, counted from 0.
        listeners: An integer that identifies the listener of each response.
        items: An integer that identifies the item of each response.
        talkers: The talker index of each response, counted from 0. By default there is one talker.
        level_count: The number of consecutive groups that form a stratum, within which they are compared.
    """

    def __init__(
        self,
        groups: IndexArray,
        listeners: IndexArray,
        items: IndexArray,
        talkers: IndexArray | None = None,
        level_count: int = 1,
    ) -> None:
        self._groups = groups
        self._shape = (int(groups.max(initial=-1)) // level_count + 1, level_count)
        factors = [RandomFactor(listeners), RandomFactor(items)]
        self._has_random_talkers = False
        if talkers is not None and np.count_nonzero(np.bincount(talkers)) >= MIN_TALKERS:
            self._has_random_talkers = True
            factors.append(RandomFactor(talkers, MIN_TALKERS, TALKER_SHARE_EXPONENT))
        self._covariance_estimator = CovarianceEstimator(groups, self._shape, factors)

    def compute_means(self, values: FloatArray, weights: FloatArray | None = None) -> FloatArray:
        """Compute each group's weighted mean, ignoring NaN. A group without values gets NaN."""
        weights = np.where(np.isnan(values), 0.0, 1.0 if weights is None else weights)
        with np.errstate(invalid="ignore"):
            return self._sum_by_group(np.nan_to_num(values) * weights) / self._sum_by_group(weights)

    def estimate_rates(
        self,
        values: FloatArray,
        weights: FloatArray | None = None,
        trial_counts: FloatArray | None = None,
        *,
        is_proportion: bool = True,
    ) -> pd.DataFrame:
        """Estimate each group's rate and its 95% confidence interval.

        Args:
            values: The score of each response; NaN where it has none.
            weights: The weight of each response. By default they are equal.
            trial_counts: The number of Bernoulli trials behind each value, such as its phones. The interval
                is never narrower than it would be if these trials were independent.
            is_proportion: False for an error rate, which can exceed 1.

        Returns:
            A row for each group, with the columns `rate`, `low` and `high`. The limits are NaN for a group
            with fewer than `MIN_CLUSTERS` of each of listeners, items and talkers.
        """
        rate, covariance = self._estimate_moments(values, weights)
        variance, df = (array.ravel() for array in covariance.compute_mean_variances())
        has_variance = variance > VARIANCE_TOLERANCE
        with np.errstate(invalid="ignore", divide="ignore"):
            if is_proportion:
                has_value = ~np.isnan(values)
                response_totals = self._sum_by_group(has_value.astype(float))
                trial_totals = self._sum_by_group(
                    np.where(has_value, 1.0 if trial_counts is None else trial_counts, 0.0)
                )
                if self._has_random_talkers:
                    binomial_share = np.where(has_variance, rate * (1 - rate) / trial_totals / variance, 0)
                    df = _discount_binomial_variance(df, binomial_share, trial_totals)
                t = stdtrit(df, 1 - SIGNIFICANCE_LEVEL / 2)
                max_size = trial_totals * (t / NORMAL_QUANTILE) ** 2
                size = np.where(
                    has_variance, np.minimum(rate * (1 - rate) / variance, max_size), response_totals
                )
                low, high = _compute_wilson_interval(rate, size, t)
            else:
                t = stdtrit(df, 1 - SIGNIFICANCE_LEVEL / 2)
                # An error rate is a proportion of the largest score in its group, or of 1 if that is larger.
                scale = np.ones(len(rate))
                np.fmax.at(scale, self._groups, values)
                size = np.where(has_variance, rate * (scale - rate) / variance, np.nan)
                low, high = (scale * limit for limit in _compute_wilson_interval(rate / scale, size, t))
        return pd.DataFrame({"rate": rate, "low": low, "high": high})

    def estimate_means(self, values: FloatArray, weights: FloatArray | None = None) -> pd.DataFrame:
        """Estimate each group's mean, ignoring NaN, in the columns `estimate`, `low`, `high`, `se` and `df`.

        The interval is a t interval. It is NaN for a group with too few clusters.
        """
        means, covariance = self._estimate_moments(values, weights)
        variance, df = (array.ravel() for array in covariance.compute_mean_variances())
        se = np.sqrt(np.maximum(variance, 0))
        margin = se * stdtrit(df, 1 - SIGNIFICANCE_LEVEL / 2)
        return pd.DataFrame(
            {"estimate": means, "low": means - margin, "high": means + margin, "se": se, "df": df}
        )

    def estimate_differences(self, values: FloatArray, weights: FloatArray | None = None) -> LevelDifferences:
        """Estimate the differences between the weighted means of the groups of each stratum, ignoring NaN."""
        means, covariance = self._estimate_moments(values, weights)
        variance, df = covariance.compute_difference_variances()
        se = np.sqrt(np.where((variance > VARIANCE_TOLERANCE) & ~np.isnan(df), variance, np.nan))
        return LevelDifferences(means.reshape(self._shape), se, df)

    def _estimate_moments(
        self, values: FloatArray, weights: FloatArray | None
    ) -> tuple[FloatArray, ClusteredCovariance]:
        means = self.compute_means(values, weights)
        weights = np.where(np.isnan(values), 0.0, 1.0 if weights is None else weights)
        with np.errstate(invalid="ignore"):
            weights = np.nan_to_num(weights / self._sum_by_group(weights)[self._groups])
        residuals = np.nan_to_num(values - means[self._groups]) * weights
        return means, self._covariance_estimator.estimate_covariance(residuals, weights)

    def _sum_by_group(self, values: FloatArray) -> FloatArray:
        return np.bincount(self._groups, values, self._shape[0] * self._shape[1]).astype(float)


def _discount_binomial_variance(df: FloatArray, binomial_share: FloatArray, n: FloatArray) -> FloatArray:
    """Raise `df` for the part of a proportion's variance that the rate of `n` trials determines.

    Wilson's interval already allows for that part. Counting it as estimated from a few talkers would widen
    the interval of a single word or listener to 99% coverage.
    """
    inverse_df = (1 / df - 1 / (n - 1)) * np.maximum(1 - binomial_share, 0) ** EXCESS_SHARE_EXPONENT
    return 1 / np.maximum(inverse_df, 1 / MAX_DF)


def _compute_wilson_interval(rate: FloatArray, n: FloatArray, t: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Compute Wilson's limits for the sample size `n` and the critical value `t`."""
    centre = (rate + t**2 / (2 * n)) / (1 + t**2 / n)
    margin = t * np.sqrt(rate * (1 - rate) / n + t**2 / (4 * n**2)) / (1 + t**2 / n)
    return np.clip(centre - margin, 0, rate), np.clip(centre + margin, rate, 1)
