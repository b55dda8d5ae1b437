"""hyperopt's tree-structured Parzen estimator, TPE (Bergstra et al. 2011), one population at a time.

`hyperopt.tpe.suggest` rebuilds and interprets a graph for each point, which takes at least 60 ms, or twenty
times as long as a trial. This module therefore calls hyperopt's density estimators directly, with their
default parameters, once per population and on a grid. Unit points are scaled to [0, 1] in each dimension.
"""

import warnings

import numpy as np
from hyperopt import tpe
from scipy.special import softmax

from babblelab.learner.controls import Float64Array
from babblelab.learner.motor.repertoire import SearchSpace

STARTUP_FRACTION = 0.05  # of the trials are sampled uniformly, as in van Niekerk et al. (2023)
GAMMA, CANDIDATE_COUNT, PRIOR_WEIGHT = 0.25, 24, 1.0  # hyperopt's defaults
# The density of the many bad trials is expensive and changes slowly, so it is refitted only when their
# number has grown by this factor.
REFIT_GROWTH_FACTOR = 1.1
CELL_COUNT = 128  # sufficient, because no kernel is narrower than a hundredth of the range
CELL_CENTRES = (np.arange(CELL_COUNT) + 0.5) / CELL_COUNT


def _estimate_log_densities(unit_points: Float64Array) -> Float64Array:
    """Estimate the marginal log densities (dimensions, cells) of `unit_points` (points, dimensions)."""
    mixtures = (tpe.adaptive_parzen_normal(values, PRIOR_WEIGHT, 0.5, 1.0) for values in unit_points.T)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Setting the shape", DeprecationWarning, "hyperopt")  # NumPy 2.5
        return np.array([tpe.GMM1_lpdf(CELL_CENTRES, *mixture, low=0, high=1) for mixture in mixtures])


def _compute_cell_probabilities(
    good_log_densities: Float64Array, bad_log_densities: Float64Array
) -> Float64Array:
    """Compute the probability (dimensions, cells) that TPE selects each cell.

    TPE draws `CANDIDATE_COUNT` candidates from the good density, and selects the one with the highest ratio
    of good to bad density.
    """
    order = (good_log_densities - bad_log_densities).argsort(1)
    ratio_cdf = np.take_along_axis(softmax(good_log_densities, 1), order, 1).cumsum(1)
    return np.take_along_axis(np.diff(ratio_cdf**CANDIDATE_COUNT, prepend=0), order.argsort(1), 1)


class TpeOptimiser:
    """An `Optimiser` that uses TPE. The first point that it proposes is the start of the search space."""

    population_size = 16
    has_chains = False

    def __init__(self, space: SearchSpace, trial_count: int, rng: np.random.Generator) -> None:
        self._space = space
        self._rng = rng
        self._startup_trial_count = STARTUP_FRACTION * trial_count
        self._unit_points = np.empty((0, len(space.start)))
        self._losses = np.empty(0)
        self._cell_probabilities: Float64Array = np.full((len(space.start), CELL_COUNT), 1 / CELL_COUNT)
        self._bad_log_densities = self._cell_probabilities  # constant until the first fit
        self._fitted_bad_count = 0

    def _sample_unit_points(self, point_count: int) -> Float64Array:
        """Sample each dimension independently, by inverting its cumulative distribution."""
        cell_edges = np.linspace(0, 1, CELL_COUNT + 1)
        quantiles = self._rng.random((len(self._cell_probabilities), point_count))
        coordinates = [
            np.interp(dimension_quantiles, np.r_[0, probabilities.cumsum()], cell_edges)
            for dimension_quantiles, probabilities in zip(quantiles, self._cell_probabilities, strict=True)
        ]
        return np.transpose(coordinates)

    def sample_points(self, population_count: int) -> Float64Array:
        low, high = self._space.low, self._space.high
        points = low + (high - low) * self._sample_unit_points(population_count * self.population_size)
        if not len(self._losses):
            points[0] = self._space.start
        return points

    def report_losses(self, points: Float64Array, losses: Float64Array, progress: float) -> None:
        low, high = self._space.low, self._space.high
        self._unit_points = np.r_[self._unit_points, (points - low) / (high - low)]
        self._losses = np.r_[self._losses, losses]
        if len(self._losses) < self._startup_trial_count:
            return
        indices = np.arange(len(self._losses))
        good_indices, bad_indices = tpe.ap_split_trials(indices, indices, indices, self._losses, GAMMA)
        if len(bad_indices) > REFIT_GROWTH_FACTOR * self._fitted_bad_count:
            self._bad_log_densities = _estimate_log_densities(self._unit_points[bad_indices])
            self._fitted_bad_count = len(bad_indices)
        good_log_densities = _estimate_log_densities(self._unit_points[good_indices])
        self._cell_probabilities = _compute_cell_probabilities(good_log_densities, self._bad_log_densities)

    def estimate_optimum(self) -> Float64Array:
        if not len(self._losses):
            return self._space.start
        low, high = self._space.low, self._space.high
        return low + (high - low) * self._unit_points[self._losses.argmin()]
