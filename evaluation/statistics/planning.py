"""Predicting the precision and power of a study from the variance components of its pilot.

The sampling variance of a mean or a difference has three parts. The listeners' part falls with the number of
listeners, the items' part (which includes the talkers') with the number of items, and the residual part with
both. The pilot's parts come from the cluster-robust variances that a report uses.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, nctdtr, stdtrit

from babblelab.evaluation.columns import factorise_columns
from babblelab.evaluation.statistics.clustering import FloatArray, IndexArray
from babblelab.evaluation.statistics.intervals import ClusteredRateEstimator

MIN_LISTENER_COUNT = 5  # a report tests nothing with fewer
MAX_LISTENER_COUNT = 100_000


@dataclass(frozen=True)
class PilotSample:
    """The responses to one condition, or to two that are compared. Each array has an element per response.

    Attributes:
        levels: 0 for the first condition, and 1 for the second.
        listeners: An integer that identifies the listener.
        items: An integer that identifies the item.
        talkers: The talker index, counted from 0.
        values: The response's value of the measure.
        weights: The weight of the value in its condition's mean.
    """

    levels: IndexArray
    listeners: IndexArray
    items: IndexArray
    talkers: IndexArray
    values: FloatArray
    weights: FloatArray


@dataclass(frozen=True)
class VarianceComponents:
    """The sampling variance of a pilot's mean or difference.

    Attributes:
        estimate: The mean, or the first condition's mean minus the second's.
        listener_count: The mean number of listeners per condition.
        item_count: The mean number of items per condition.
        is_paired: Whether most listeners heard both conditions, or there is only one condition.
        by_listener: The variance if the items are fixed. It includes `residual`.
        item_excess: What generalising over items and talkers adds to it; NaN if there are too few items.
        residual: The part of `by_listener` that more items would reduce.
        item_df: The degrees of freedom of the variance between items.
    """

    estimate: float
    listener_count: float
    item_count: float
    is_paired: bool
    by_listener: float
    item_excess: float
    residual: float
    item_df: float

    def predict_error(
        self, listener_count: int, item_factor: float, has_random_items: bool
    ) -> tuple[float, float]:
        """Return the standard error and its degrees of freedom, with `item_factor` times as many items."""
        listener_factor = listener_count / self.listener_count
        residual = self.residual / listener_factor / item_factor
        by_listener = (self.by_listener - self.residual) / listener_factor + residual
        listener_df = (listener_count - 1) * (1 if self.is_paired else 2)
        if not has_random_items:
            return math.sqrt(by_listener), listener_df
        item_excess, item_df = self.item_excess / item_factor, (self.item_df + 1) * item_factor - 1
        variance = by_listener + item_excess
        inverse_df = (by_listener / variance) ** 2 / listener_df + (
            (item_excess + residual) / variance
        ) ** 2 / item_df
        return math.sqrt(variance), max(1 / inverse_df, min(listener_df, item_df))


def estimate_components(sample: PilotSample) -> VarianceComponents:
    """Estimate the variance components. `by_listener` is NaN if listeners are too few or do not differ."""
    level_count, constant = int(sample.levels.max()) + 1, np.zeros_like(sample.levels)

    def estimate_variance(
        listeners: IndexArray, items: IndexArray, talkers: IndexArray | None = None
    ) -> tuple[float, float, float]:
        estimator = ClusteredRateEstimator(sample.levels, listeners, items, talkers, level_count)
        if level_count == 1:
            estimate, se, df = estimator.estimate_means(sample.values, sample.weights).loc[
                0, ["estimate", "se", "df"]
            ]
            return estimate, se**2 if se > 0 and df > 0 else math.nan, df
        result = estimator.estimate_differences(sample.values, sample.weights)
        return result.differences[0, 0, 1], result.se[0, 0, 1] ** 2, result.df[0, 0, 1]

    def count_per_level(clusters: IndexArray) -> float:
        return len(factorise_columns(sample.levels, clusters)[1]) / level_count

    estimate, by_listener, listener_df = estimate_variance(sample.listeners, constant)
    _, by_item, item_df = estimate_variance(constant, sample.items, sample.talkers)
    total = estimate_variance(sample.listeners, sample.items, sample.talkers)[1]
    residual = estimate_variance(factorise_columns(sample.listeners, sample.items)[0], constant)[1]
    listener_count = count_per_level(sample.listeners)
    # A sample variance is more often too small than too large, which would make most studies too small.
    median_correction = listener_df / chdtri(listener_df, 0.5)
    return VarianceComponents(
        estimate=estimate,
        listener_count=listener_count,
        item_count=count_per_level(sample.items),
        is_paired=len(np.unique(sample.listeners)) < 1.5 * listener_count,
        by_listener=by_listener * median_correction,
        item_excess=math.nan if math.isnan(by_item) else max(total - by_listener, 0.0),
        residual=min(residual, by_listener),
        item_df=item_df,
    )


def compute_power(difference: float, se: float, df: float, alpha: float) -> float:
    """Return the probability that a two-sided t test at level `alpha` detects `difference`."""
    critical_value, noncentrality = stdtrit(df, 1 - alpha / 2), abs(difference) / se
    # SciPy gives NaN for a probability that underflows.
    below_upper, below_lower = np.nan_to_num(nctdtr(df, noncentrality, [critical_value, -critical_value]))
    return float(1 - below_upper + below_lower)


def compute_half_width(se: float, df: float, alpha: float) -> float:
    """Return the expected half-width of a t interval with coverage 1 - `alpha`."""
    return float(se * stdtrit(df, 1 - alpha / 2))


def find_listener_count(predict: Callable[[int], float], goal: float) -> int | None:
    """Return the fewest listeners at which the increasing function `predict` reaches `goal`, or None."""
    counts = range(MIN_LISTENER_COUNT, MAX_LISTENER_COUNT + 1)
    index = bisect_left(counts, goal, key=predict)
    return counts[index] if index < len(counts) else None
