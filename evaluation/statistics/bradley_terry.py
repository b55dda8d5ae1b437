"""The Bradley-Terry model of paired comparisons, with cluster-robust intervals.

The log odds that system B is preferred to system A are B's strength minus A's. A tie is half a win for each.
Strengths are identified up to a constant within a connected set of comparisons, and are centred on zero.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, stdtrit

from babblelab.evaluation.columns import factorise_columns
from babblelab.evaluation.statistics.clustering import (
    CovarianceEstimator,
    FloatArray,
    IndexArray,
    RandomFactor,
)
from babblelab.evaluation.statistics.intervals import SIGNIFICANCE_LEVEL, LevelDifferences

MAX_ITERATIONS = 500
MAX_STEP = 2.0  # in log odds
STEP_TOLERANCE = 1e-9


@dataclass(frozen=True)
class StrengthEstimates:
    """The strength of each system in log odds, and its 95% confidence interval.

    Attributes:
        strengths: The estimates, whose mean is zero.
        margins: The half-width of each interval; NaN if the system has too few clusters.
        differences: The differences between the strengths, as one stratum.
        is_penalised: Whether the maximum likelihood estimate is infinite, and Firth's replaces it.
    """

    strengths: FloatArray
    margins: FloatArray
    differences: LevelDifferences
    is_penalised: bool


def label_components(first: IndexArray, second: IndexArray, connection: str = "weak") -> IndexArray:
    """Return each system's component in the graph of edges from `first` to `second`, counted from 0."""
    from scipy.sparse import coo_array, csgraph

    system_count = max(first.max(), second.max()) + 1
    graph = coo_array((np.ones(len(first)), (first, second)), (system_count, system_count))
    return csgraph.connected_components(graph, connection=connection)[1].astype(np.int64)


def estimate_strengths(
    a: IndexArray, b: IndexArray, outcomes: FloatArray, factors: Sequence[RandomFactor]
) -> StrengthEstimates:
    """Fit the model to one connected set of comparisons.

    The covariance is the sandwich estimate with multiway clustering. No variance is below that of independent
    responses, because the residuals of a system with few wins or few losses understate it.

    Args:
        a: The index of system A in each response, counted from 0 without gaps.
        b: The index of system B, which differs from `a`.
        outcomes: 1 if B was preferred, 0 if A was, and 0.5 for a tie.
        factors: The listener, item and talker of each response.

    Returns:
        The estimates.
    """
    strengths, is_penalised = fit_strengths(a, b, outcomes)
    system_count = len(strengths)
    probabilities = expit(strengths[b] - strengths[a])
    variances = probabilities * (1 - probabilities)
    inverse_information = _invert_information(a, b, variances, system_count)

    # Each response contributes to the score function of both of its systems.
    systems, residuals = np.concatenate([b, a]), outcomes - probabilities
    weights = np.tile(variances, 2) / np.bincount(systems, np.tile(variances, 2))[systems]
    doubled_factors = [replace(factor, clusters=np.tile(factor.clusters, 2)) for factor in factors]
    scores = CovarianceEstimator(systems, (1, system_count), doubled_factors).estimate_covariance(
        np.concatenate([residuals, -residuals]), weights
    )
    covariance = replace(
        scores,
        total=inverse_information @ scores.total @ inverse_information,
        by_factor=inverse_information @ scores.by_factor @ inverse_information,
    )

    # A tie has less variance than a win or a loss. The pseudo-count keeps some if every response is a tie.
    dispersion = 1 - (outcomes == 0.5).sum() / (4 * variances.sum() + 1)
    independent_covariance = inverse_information * max(dispersion, 1 / len(outcomes))
    min_variances = np.diag(independent_covariance)
    variance, df = (array[0] for array in covariance.compute_mean_variances())
    margins = np.sqrt(np.fmax(variance, min_variances)) * stdtrit(df, 1 - SIGNIFICANCE_LEVEL / 2)
    pair_variance, pair_df = covariance.compute_difference_variances()
    pair_variance = np.fmax(
        pair_variance, min_variances[:, None] + min_variances - 2 * independent_covariance
    )
    pair_se = np.sqrt(np.where(np.eye(system_count, dtype=bool), np.nan, pair_variance))
    differences = LevelDifferences(strengths[None], pair_se, pair_df)
    return StrengthEstimates(strengths, margins, differences, is_penalised)


def fit_strengths(a: IndexArray, b: IndexArray, outcomes: FloatArray) -> tuple[FloatArray, bool]:
    """Return the strengths of one connected set of comparisons, and whether Firth's penalty was applied.

    The maximum likelihood estimate is finite unless some group of systems never wins or ties against the
    others. `outcomes` may be any proportions.
    """
    system_count = int(max(a.max(), b.max())) + 1
    winners = np.concatenate([b[outcomes > 0], a[outcomes < 1]])
    losers = np.concatenate([a[outcomes > 0], b[outcomes < 1]])
    is_penalised = bool(label_components(winners, losers, "strong").any())

    pair_indices, first_rows = factorise_columns(a, b)
    a, b = a[first_rows], b[first_rows]
    counts, wins = np.bincount(pair_indices), np.bincount(pair_indices, outcomes)
    strengths = np.zeros(system_count)
    for _ in range(MAX_ITERATIONS):
        probabilities = expit(strengths[b] - strengths[a])
        unit_variances = probabilities * (1 - probabilities)
        inverse = _invert_information(a, b, counts * unit_variances, system_count)
        residuals = wins - counts * probabilities
        if is_penalised:  # equivalent to adding half of each pair's leverage to its wins and to its losses
            leverages = counts * unit_variances * (inverse[a, a] + inverse[b, b] - 2 * inverse[a, b])
            residuals += leverages * (0.5 - probabilities)
            inverse = _invert_information(a, b, (counts + leverages) * unit_variances, system_count)
        step = inverse @ (np.bincount(b, residuals, system_count) - np.bincount(a, residuals, system_count))
        step_size = np.abs(step).max()
        strengths += step / max(step_size / MAX_STEP, 1)
        if step_size < STEP_TOLERANCE:
            break
    return strengths, is_penalised


def _invert_information(a: IndexArray, b: IndexArray, variances: FloatArray, system_count: int) -> FloatArray:
    """Return the pseudo-inverse of the Fisher information, which is the Laplacian of the comparison graph."""
    adjacency = np.bincount(a * system_count + b, variances, system_count**2).reshape(system_count, -1)
    adjacency = adjacency + adjacency.T
    laplacian = np.diag(adjacency.sum(axis=1)) - adjacency
    return np.linalg.inv(laplacian + 1 / system_count) - 1 / system_count
