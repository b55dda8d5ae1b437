"""The sampling variance of means and their differences, where responses share listeners, items or talkers.

Listeners, items and talkers are *random factors*. Two responses are correlated if they have a level of any of
them in common. The covariance of two means is the sum of the residual products of all such pairs, which
inclusion-exclusion gives from cluster totals (multiway clustering), divided by the weight of all other pairs.
The division makes it unbiased in a balanced design, whether a factor is crossed with the means or nested in
them.

Means are arranged as (strata, levels). The levels of one stratum can be compared; strata are independent.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from babblelab.evaluation.columns import factorise_columns

type FloatArray = NDArray[np.float64]
type IndexArray = NDArray[np.int64]

MIN_CLUSTERS = 3  # of at least one random factor, for any variance
MIN_TALKERS = 3  # fewer talkers are treated as fixed, since two give one degree of freedom
VARIANCE_TOLERANCE = 1e-18  # a smaller variance is rounding error
WEIGHT_TOLERANCE = 1e-9


@dataclass(frozen=True)
class RandomFactor:
    """A source of variation that estimates generalise over.

    Attributes:
        clusters: An integer that identifies the listener, item or talker of each response.
        min_clusters: A mean with fewer clusters treats the factor as fixed.
        share_exponent: The power of the factor's share of the variance in the degrees of freedom. 2 is
            Satterthwaite's formula, and 1 approximates Cochran and Cox's more conservative one.
    """

    clusters: IndexArray
    min_clusters: int = 2
    share_exponent: float = 2.0


class _Clustering:
    """A partition of each stratum's responses into clusters. A *cell* is one level's part of a cluster."""

    def __init__(self, groups: IndexArray, shape: tuple[int, int], keys: Sequence[IndexArray]) -> None:
        self._shape = shape
        self._response_cells, first_rows = factorise_columns(groups, *keys)
        self._cell_groups = groups[first_rows]
        if shape[1] > 1:
            cell_keys = (key[first_rows] for key in keys)
            self._cell_clusters = factorise_columns(self._cell_groups // shape[1], *cell_keys)[0]

    def sum_products(self, values: FloatArray) -> FloatArray:
        """Sum the products of two levels' totals over the clusters. The shape is (strata, levels, levels)."""
        stratum_count, level_count = self._shape
        totals = np.bincount(self._response_cells, values)
        if level_count == 1:
            return np.bincount(self._cell_groups, totals**2, stratum_count).astype(float).reshape(-1, 1, 1)
        matrix = sparse.csr_array((totals, (self._cell_clusters, self._cell_groups)))
        products = (matrix.T @ matrix).tocoo()
        sums = np.zeros((stratum_count * level_count, level_count))
        sums[products.row, products.col % level_count] = products.data
        return sums.reshape(stratum_count, level_count, level_count)

    def count_clusters(self, weights: FloatArray) -> FloatArray:
        """Count the clusters that have a positive total weight. The shape is (strata, levels)."""
        has_weight = np.bincount(self._response_cells, weights) > 0
        counts = np.bincount(self._cell_groups, has_weight, self._shape[0] * self._shape[1])
        return counts.astype(float).reshape(self._shape)


@dataclass(frozen=True)
class ClusteredCovariance:
    """The covariance of the means of each stratum. Every array ends in the axes (strata, levels, levels).

    Attributes:
        total: The multiway estimate; NaN where every pair of responses has a cluster in common.
        by_factor: The estimate that clusters by one factor alone, for each factor; 0 where it is fixed.
        overlaps: For each factor, the weight of the pairs of responses in one cluster; 0 where it is fixed.
            On the diagonal, it is the reciprocal of the effective number of clusters.
        share_exponents: `RandomFactor.share_exponent` for each factor.
        is_estimable: Whether a mean has `MIN_CLUSTERS` of any factor. The shape is (strata, levels).
    """

    total: FloatArray
    by_factor: FloatArray
    overlaps: FloatArray
    share_exponents: FloatArray
    is_estimable: NDArray[np.bool_]

    def compute_mean_variances(self) -> tuple[FloatArray, FloatArray]:
        """Compute the variance of each mean and its degrees of freedom, both of shape (strata, levels)."""
        variance, df = self._combine_factors(
            _get_diagonal(self.total), _get_diagonal(self.by_factor), self._compute_inverse_dfs()
        )
        return variance, np.where(self.is_estimable, df, np.nan)

    def compute_difference_variances(self) -> tuple[FloatArray, FloatArray]:
        """Compute the variance of each difference between two levels, and its degrees of freedom."""
        first_variances, second_variances = _broadcast_pairs(_get_diagonal(self.by_factor))
        first_inverse_dfs, second_inverse_dfs = _broadcast_pairs(self._compute_inverse_dfs())
        first_overlaps, second_overlaps = _broadcast_pairs(_get_diagonal(self.overlaps))
        # A factor has a paired test's degrees of freedom if it is crossed with the levels, and Welch's if it
        # is nested in them. Partial crossing interpolates between the two.
        paired = np.maximum(first_inverse_dfs, second_inverse_dfs)
        with np.errstate(invalid="ignore", divide="ignore"):
            first_share = first_variances / (first_variances + second_variances)
            crossed_fraction = np.nan_to_num(self.overlaps / np.sqrt(first_overlaps * second_overlaps))
        welch = first_share**2 * first_inverse_dfs + (1 - first_share) ** 2 * second_inverse_dfs
        inverse_dfs = np.where(np.isnan(welch), paired, welch + crossed_fraction * (paired - welch))
        variance, df = self._combine_factors(
            _compute_contrasts(self.total), np.maximum(_compute_contrasts(self.by_factor), 0), inverse_dfs
        )
        return variance, np.where(np.logical_and(*_broadcast_pairs(self.is_estimable)), df, np.nan)

    def _compute_inverse_dfs(self) -> FloatArray:
        """Compute 1 / (effective clusters - 1), at most 1, for each factor and mean; 0 where it is fixed."""
        overlaps = np.minimum(_get_diagonal(self.overlaps), 0.5)
        return overlaps / (1 - overlaps)

    def _combine_factors(
        self, total: FloatArray, by_factor: FloatArray, inverse_dfs: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Bound the multiway variance `total` from below, and compute its degrees of freedom."""
        # The multiway estimate has negative terms, and can be negative.
        lower_bound = np.where(inverse_dfs > 0, by_factor, np.inf).min(axis=0)
        variance = np.where(np.isnan(total), by_factor.max(axis=0), np.maximum(total, lower_bound))
        exponents = self.share_exponents.reshape(-1, *[1] * total.ndim)
        max_inverse_df = inverse_dfs.max(axis=0)
        with np.errstate(invalid="ignore", divide="ignore"):
            inverse_df = ((by_factor / variance) ** exponents * inverse_dfs).sum(axis=0)
            has_variance = variance > VARIANCE_TOLERANCE
            return variance, 1 / np.where(
                has_variance, np.minimum(inverse_df, max_inverse_df), max_inverse_df
            )


class CovarianceEstimator:
    """Estimator of a `ClusteredCovariance` for any values of a fixed set of responses.

    Args:
        groups: For each response, its stratum times the level count plus its level.
        shape: The numbers of strata and of levels.
        factors: The random factors.
    """

    def __init__(self, groups: IndexArray, shape: tuple[int, int], factors: Sequence[RandomFactor]) -> None:
        self._groups, self._shape, self._factors = groups, shape, factors
        self._clusterings: dict[tuple[int, ...], _Clustering] = {}

    def estimate_covariance(self, residuals: FloatArray, weights: FloatArray) -> ClusteredCovariance:
        """Estimate the covariance from `weights` that sum to 1 in each group, and weighted `residuals`."""
        indices = range(len(self._factors))
        counts = np.array([self._get_clustering((index,)).count_clusters(weights) for index in indices])
        is_random = counts >= np.array([factor.min_clusters for factor in self._factors])[:, None, None]
        is_random_pair = np.logical_and(*_broadcast_pairs(is_random))
        by_factor, overlaps = np.zeros(is_random_pair.shape), np.zeros(is_random_pair.shape)
        product_sum, overlap_sum = np.zeros(by_factor.shape[1:]), np.zeros(by_factor.shape[1:])
        for subset in (subset for size in indices for subset in combinations(indices, size + 1)):
            applies = is_random_pair[list(subset)].all(axis=0)
            if not applies.any():
                continue
            clustering = self._get_clustering(subset)
            products, overlap = (applies * clustering.sum_products(values) for values in (residuals, weights))
            sign = 1 if len(subset) % 2 else -1
            product_sum += sign * products
            overlap_sum += sign * overlap
            if len(subset) == 1:
                by_factor[subset], overlaps[subset] = np.nan_to_num(_correct_bias(products, overlap)), overlap
        return ClusteredCovariance(
            _correct_bias(product_sum, overlap_sum),
            by_factor,
            overlaps,
            np.array([factor.share_exponent for factor in self._factors]),
            counts.max(axis=0) >= MIN_CLUSTERS,
        )

    def _get_clustering(self, subset: tuple[int, ...]) -> _Clustering:
        if subset not in self._clusterings:
            keys = [self._factors[index].clusters for index in subset]
            self._clusterings[subset] = _Clustering(self._groups, self._shape, keys)
        return self._clusterings[subset]


def _correct_bias(products: FloatArray, overlap: FloatArray) -> FloatArray:
    return products / np.where(overlap < 1 - WEIGHT_TOLERANCE, 1 - overlap, np.nan)


def _get_diagonal(matrices: FloatArray) -> FloatArray:
    return np.diagonal(matrices, axis1=-2, axis2=-1)


def _broadcast_pairs(values: NDArray) -> tuple[NDArray, NDArray]:
    """Return the values of the first and of the second level of each pair of levels."""
    return values[..., :, None], values[..., None, :]


def _compute_contrasts(covariance: FloatArray) -> FloatArray:
    """Compute the variance of the difference of each pair of levels."""
    return np.add(*_broadcast_pairs(_get_diagonal(covariance))) - 2 * covariance
