"""Proportion correct, sensitivity (d') and response bias in ABX, same-different and oddity designs.

Each decision model gives the proportion correct of an unbiased observer as a function of d', as in the R
package psyphy. With two response options, the hit rate H and the false-alarm rate F are first reduced to that
proportion, Phi((z(H) - z(F)) / 2). A rate of 0 or 1 is replaced by 1/(2n) or 1 - 1/(2n), and performance at
or below chance has a d' of 0.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import bdtrc, ndtr, ndtri

from babblelab.evaluation.statistics.clustering import MIN_CLUSTERS, FloatArray, IndexArray
from babblelab.evaluation.statistics.intervals import NORMAL_QUANTILE, ClusteredRateEstimator

UNKNOWN_TARGET = -1
MAX_D_PRIME = 12.0
D_PRIME_GRID_SIZE = 4801
BISECTION_COUNT = 40
QUADRATURE_POINT_COUNT = 80
QUADRATURE_LIMIT = 8.0
SQRT_2 = np.sqrt(2)


@dataclass(frozen=True)
class DecisionModel:
    """An observer's decision rule in one design.

    Attributes:
        label: The model's name in tables.
        compute_proportion_correct: The proportion correct of an unbiased observer, for each d'.
        invert_rates: Gives d' from H and F, if that is not a function of z(H) - z(F) alone.
    """

    label: str
    compute_proportion_correct: Callable[[FloatArray], FloatArray]
    invert_rates: Callable[[FloatArray, FloatArray], FloatArray] | None = None

    @cached_property
    def _table(self) -> tuple[FloatArray, FloatArray]:
        d_primes = np.linspace(0, MAX_D_PRIME, D_PRIME_GRID_SIZE)
        return self.compute_proportion_correct(d_primes), d_primes

    def compute_d_prime(self, proportion_correct: FloatArray, bias: FloatArray | None = None) -> FloatArray:
        """Invert the unbiased `proportion_correct`. `bias` is the criterion c, or NaN where it is unknown."""
        d_primes = np.interp(proportion_correct, *self._table)
        if self.invert_rates is None or bias is None:
            return d_primes
        z = ndtri(proportion_correct)
        return np.where(np.isnan(bias), d_primes, self.invert_rates(ndtr(z - bias), ndtr(-z - bias)))


def _compute_sign_agreement(first: FloatArray, second: FloatArray) -> FloatArray:
    """Compute the probability that two unit normal variables with these means have the same sign."""
    return ndtr(first) * ndtr(second) + ndtr(-first) * ndtr(-second)


def _compute_different_rate(d_prime: FloatArray | float, criterion: FloatArray) -> FloatArray:
    """Compute the probability that the absolute difference between two observations exceeds `criterion`."""
    return ndtr((d_prime - criterion) / SQRT_2) + ndtr((-d_prime - criterion) / SQRT_2)


def _compute_ax_differencing(d_prime: FloatArray) -> FloatArray:
    d_prime_above_zero = np.maximum(d_prime, 1e-3)
    criterion = 2 * np.arccosh(np.exp(d_prime_above_zero**2 / 4)) / d_prime_above_zero  # likelihood ratio 1
    return (1 + _compute_different_rate(d_prime, criterion) - _compute_different_rate(0, criterion)) / 2


def _invert_ax_differencing(hit_rate: FloatArray, false_alarm_rate: FloatArray) -> FloatArray:
    criterion = -SQRT_2 * ndtri(false_alarm_rate / 2)
    d_prime, step = np.zeros(hit_rate.shape), 2 * MAX_D_PRIME
    for _ in range(BISECTION_COUNT):
        step /= 2
        d_prime += step * (_compute_different_rate(d_prime + step, criterion) < hit_rate)
    return np.where(np.isnan(hit_rate), np.nan, np.where(hit_rate > false_alarm_rate, d_prime, 0))


def _compute_oddity(d_prime: FloatArray) -> FloatArray:
    nodes, weights = np.polynomial.legendre.leggauss(QUADRATURE_POINT_COUNT)
    z, shift = (nodes + 1) * QUADRATURE_LIMIT / 2, np.sqrt(2 / 3) * np.asarray(d_prime)[..., None]
    probabilities = ndtr(shift - np.sqrt(3) * z) + ndtr(-shift - np.sqrt(3) * z)
    return QUADRATURE_LIMIT * probabilities @ (weights * _compute_normal_density(z))


def _compute_normal_density(z: FloatArray) -> FloatArray:
    return np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)


INDEPENDENT, DIFFERENCING = "independent observations", "differencing"
ABX_INDEPENDENT = DecisionModel(INDEPENDENT, lambda d: _compute_sign_agreement(d / SQRT_2, d / 2))
ABX_DIFFERENCING = DecisionModel(DIFFERENCING, lambda d: _compute_sign_agreement(d / SQRT_2, d / np.sqrt(6)))
AX_INDEPENDENT = DecisionModel(INDEPENDENT, lambda d: _compute_sign_agreement(d / 2, d / 2))
AX_DIFFERENCING = DecisionModel(DIFFERENCING, _compute_ax_differencing, _invert_ax_differencing)
ODDITY_DIFFERENCING = DecisionModel(DIFFERENCING, _compute_oddity)


def compute_binomial_p_values(
    correct_counts: IndexArray, counts: IndexArray, guess_rate: float
) -> FloatArray:
    """Compute the exact probability of at least `correct_counts` correct responses by guessing."""
    return bdtrc(correct_counts - 1, counts, guess_rate)


class ProportionEstimator:
    """A `ClusteredRateEstimator` that treats the trials of a group with too few clusters as independent.

    Args:
        groups: The group index of each response, counted from 0.
        listeners: An integer that identifies each response's listener. By default, trials are independent.
        items: The item index of each response. Fewer than `MIN_CLUSTERS` items are treated as fixed.
        talkers: The talker index of each response.
    """

    def __init__(
        self,
        groups: IndexArray,
        listeners: IndexArray | None = None,
        items: IndexArray | None = None,
        talkers: IndexArray | None = None,
    ) -> None:
        self.groups = groups
        constant = np.zeros(len(groups), np.int64)
        if items is None or np.count_nonzero(np.bincount(items)) < MIN_CLUSTERS:
            items = constant
        self._independent = ClusteredRateEstimator(groups, np.arange(len(groups)), constant)
        self._clustered = self._independent
        if listeners is not None:
            self._clustered = ClusteredRateEstimator(groups, listeners, items, talkers)

    def estimate_rates(self, values: FloatArray, trial_counts: FloatArray | None = None) -> pd.DataFrame:
        """Return each group's `estimate`, with the limits `low` and `high` of `ClusteredRateEstimator`."""
        rates = self._apply_estimators(lambda estimator: estimator.estimate_rates(values, None, trial_counts))
        return rates.rename(columns={"rate": "estimate"})

    def estimate_means(self, values: FloatArray) -> pd.DataFrame:
        """Return each group's `estimate`, with the t limits `low` and `high`."""
        means = self._apply_estimators(lambda estimator: estimator.estimate_means(values))
        return means[["estimate", "low", "high"]]

    def _apply_estimators(self, estimate: Callable[[ClusteredRateEstimator], pd.DataFrame]) -> pd.DataFrame:
        table = estimate(self._clustered)
        return table.fillna(estimate(self._independent)) if table["low"].isna().any() else table


class SensitivityEstimator:
    """Estimator of each group's accuracy, d' and bias from its pooled responses.

    Intervals come from each response's influence on the estimate (the delta method), summed over clusters.

    Args:
        estimator: The groups and clusters of the responses.
        correct: 1 for each correct response, and otherwise 0.
        targets: For each response, 1 in a signal trial, 0 in a noise trial, or `UNKNOWN_TARGET`. A group
            without both kinds of trial, or with an unknown one, is assumed to be unbiased.

    Attributes:
        hit_rates: The uncorrected rate of each group, or NaN if it is assumed to be unbiased.
        false_alarm_rates: Likewise.
    """

    def __init__(self, estimator: ProportionEstimator, correct: FloatArray, targets: IndexArray) -> None:
        self._estimator, groups = estimator, estimator.groups
        counts = np.bincount(groups)
        signal_counts, noise_counts = (np.bincount(groups, targets == target) for target in (1, 0))
        self._has_rates = (signal_counts > 0) & (noise_counts > 0) & (signal_counts + noise_counts == counts)
        # A group has a cell of noise trials and one of signal trials, or else the same cell twice.
        cells = 2 * groups + np.where(self._has_rates[groups], targets, 0)
        cell_pairs = 2 * np.arange(len(counts))[:, None] + np.outer(self._has_rates, [0, 1])
        self._cell_counts = np.bincount(cells)[cell_pairs]
        rates = np.bincount(cells, correct)[cell_pairs] / self._cell_counts
        self.false_alarm_rates, self.hit_rates = np.where(
            self._has_rates, [1 - rates[:, 0], rates[:, 1]], np.nan
        )
        self._z = ndtri(rates.clip(0.5 / self._cell_counts, 1 - 0.5 / self._cell_counts))
        # Influences are scaled so that their mean over a group is the error of its cells' mean z.
        rows, columns = groups, cells % 2
        scales = counts[:, None] / self._cell_counts / _compute_normal_density(self._z)
        self._residuals, self._proportions = (
            correct - rates[rows, columns],
            np.bincount(groups, correct) / counts,
        )
        self._influences = self._residuals * scales[rows, columns]
        self._influences *= np.where(self._has_rates, 0.5, 1)[groups]
        self._bias_signs = 1 - 2 * columns
        self._biases = np.where(self._has_rates, (self._z[:, 0] - self._z[:, 1]) / 2, np.nan)

    def estimate_proportions_correct(self) -> pd.DataFrame:
        """Return each group's proportion correct as `estimate`, with its 95% limits `low` and `high`.

        The design fixes the numbers of signal and noise trials, so a difference between their accuracies is
        no sampling error. Counting it would widen the intervals of biased listeners.
        """
        groups, rates = self._estimator.groups, ndtr(self._z)
        mean_rates = np.average(rates, axis=1, weights=self._cell_counts)
        within_variances = np.average(rates * (1 - rates), axis=1, weights=self._cell_counts)
        efficiencies = mean_rates * (1 - mean_rates) / within_variances
        limits = self._estimator.estimate_rates(
            self._proportions[groups] + self._residuals, efficiencies[groups]
        )
        return limits.assign(estimate=self._proportions)

    def estimate_d_primes(self, model: DecisionModel) -> pd.DataFrame:
        """Return each group's d' under `model` as `estimate`, with its 95% limits `low` and `high`."""
        groups, z = self._estimator.groups, self._z.mean(axis=1)
        influences = self._influences
        if model.invert_rates:  # d' also varies with the bias, by the equivalent of this change in z
            influences = influences * (1 + self._compute_bias_slopes(model)[groups] * self._bias_signs)
        proportions = self._estimator.estimate_rates(
            ndtr(z)[groups] + _compute_normal_density(z)[groups] * influences
        )
        return proportions.apply(lambda column: model.compute_d_prime(column.to_numpy(), self._biases))

    def estimate_biases(self) -> pd.DataFrame:
        """Return each group's criterion c = -(z(H) + z(F)) / 2 as `estimate`, with `low` and `high`."""
        means = self._estimator.estimate_means(self._influences * self._bias_signs)
        margins = ((means["high"] - means["low"]) / 2).to_numpy()
        # A rate of 0 or 1 has no sample variance, so the binomial variance of the corrected rates applies.
        variances = ndtr(self._z) * ndtr(-self._z) / self._cell_counts / _compute_normal_density(self._z) ** 2
        binomial_margins = NORMAL_QUANTILE * np.sqrt(variances.sum(axis=1)) / 2
        is_extreme = np.isin([self.hit_rates, self.false_alarm_rates], (0, 1)).any(axis=0)
        margins = np.where(is_extreme | np.isclose(margins, 0), np.fmax(margins, binomial_margins), margins)
        biases = self._biases
        return pd.DataFrame({"estimate": biases, "low": biases - margins, "high": biases + margins})

    def _compute_bias_slopes(self, model: DecisionModel) -> FloatArray:
        """Compute the ratio of the derivatives of d' with respect to the bias and to the mean z."""
        z, step = self._z.mean(axis=1), 1e-3
        d_prime, z_shifted, bias_shifted = (
            model.compute_d_prime(ndtr(z + z_step), self._biases + bias_step)
            for z_step, bias_step in ((0, 0), (step, 0), (0, step))
        )
        is_defined = z_shifted > d_prime
        return np.divide(bias_shifted - d_prime, z_shifted - d_prime, np.zeros(len(z)), where=is_defined)
