"""Black-box optimisers with an ask-and-tell interface. They are independent of the tract and the engine.

Each is constructed from a search space, the number of trials and a random generator. The TPE optimiser is in
`parzen`, so that hyperopt is imported only when it is used.
"""

from typing import Protocol

import cmaes
import numpy as np

from babblelab.learner.controls import Float64Array
from babblelab.learner.motor.repertoire import SearchSpace


class Optimiser(Protocol):
    """An optimiser that proposes one population of points at a time.

    Attributes:
        population_size: The number of points that `report_losses` receives.
        has_chains: Whether each index in a population belongs to a chain, so that points must keep their
            indices.
    """

    population_size: int
    has_chains: bool

    def sample_points(self, population_count: int) -> Float64Array:
        """Sample points (population_count * population_size, dimensions), some of which may be discarded."""

    def report_losses(self, points: Float64Array, losses: Float64Array, progress: float) -> None:
        """Update the state with one population. `progress` is the fraction of trials that are complete."""

    def estimate_optimum(self) -> Float64Array:
        """Return the best estimate (dimensions,) so far, which need not have been evaluated."""


class CmaOptimiser:
    """The covariance matrix adaptation evolution strategy, CMA-ES (Hansen 2016)."""

    population_size = 32
    has_chains = False

    def __init__(self, space: SearchSpace, trial_count: int, rng: np.random.Generator) -> None:
        self._space = space
        self._strategy = cmaes.CMA(
            np.zeros(len(space.start)),
            1.0,
            seed=int(rng.integers(2**31)),
            population_size=self.population_size,
        )

    def sample_points(self, population_count: int) -> Float64Array:
        z_scores = np.array([self._strategy.ask() for _ in range(population_count * self.population_size)])
        return self._space.start + self._space.spread * z_scores

    def report_losses(self, points: Float64Array, losses: Float64Array, progress: float) -> None:
        z_scores = (points - self._space.start) / self._space.spread
        self._strategy.tell(list(zip(z_scores, losses, strict=True)))

    def estimate_optimum(self) -> Float64Array:
        return self._space.start + self._space.spread * self._strategy.mean


class AnnealingOptimiser:
    """Simulated annealing as in Xu et al. (2024, section 2.1.4).

    Ten chains explore, and then each refines the best point that it has visited. The paper gives no step
    sizes; here steps are uniform and proportional to each dimension's range. In a long search, a chain
    proposes three steps at once and accepts or rejects them in turn, which fills the fast engine's batches.
    """

    CHAIN_COUNT = 10
    LONG_SEARCH_TRIALS = 10_000
    EXPLORATION_FRACTION = 2000 / 2200  # of the trials
    MIN_TEMPERATURE = 0.1
    MAX_STEP_SIZE, REFINEMENT_STEP_SIZE = 0.2, 0.02  # as fractions of each range

    has_chains = True

    def __init__(self, space: SearchSpace, trial_count: int, rng: np.random.Generator) -> None:
        self.population_size = self.CHAIN_COUNT * (3 if trial_count >= self.LONG_SEARCH_TRIALS else 1)
        self._space = space
        self._rng = rng
        self._step_size = self.MAX_STEP_SIZE
        self._points, self._best_points = np.tile(space.start, (2, self.CHAIN_COUNT, 1))
        self._losses, self._best_losses = np.full((2, self.CHAIN_COUNT), np.inf)

    def sample_points(self, population_count: int) -> Float64Array:
        low, high = self._space.low, self._space.high
        points = np.tile(self._points, (population_count * self.population_size // self.CHAIN_COUNT, 1))
        steps = self._step_size * (high - low) * self._rng.uniform(-1, 1, points.shape)
        return np.clip(points + steps, low, high)

    def report_losses(self, points: Float64Array, losses: Float64Array, progress: float) -> None:
        for start in range(0, self.population_size, self.CHAIN_COUNT):
            rows = slice(start, start + self.CHAIN_COUNT)
            self._update_chains(points[rows], losses[rows], progress)

    def _update_chains(self, points: Float64Array, losses: Float64Array, progress: float) -> None:
        """Accept or reject one step of each chain: by the Metropolis rule, or greedily during refinement."""
        is_best = losses < self._best_losses
        self._best_points[is_best], self._best_losses[is_best] = points[is_best], losses[is_best]
        if progress >= self.EXPLORATION_FRACTION:
            self._points, self._step_size = self._best_points, self.REFINEMENT_STEP_SIZE
            return
        temperature = max(1 - progress / self.EXPLORATION_FRACTION, self.MIN_TEMPERATURE)
        is_accepted = losses - self._losses < temperature * self._rng.exponential(size=len(losses))
        self._points[is_accepted], self._losses[is_accepted] = points[is_accepted], losses[is_accepted]
        self._step_size = self.MAX_STEP_SIZE * temperature

    def estimate_optimum(self) -> Float64Array:
        return self._best_points[self._best_losses.argmin()]
