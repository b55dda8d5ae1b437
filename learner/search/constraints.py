"""Somatosensory feedback: evaluation of the articulatory objectives, and sampling of feasible candidates.

The objectives are evaluated at the closest approach to each target. They need the tract shape at those few
times only, so candidates are checked before any audio is synthesised.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from babblelab.learner.controls import TRACT_CONTROLS, Float32Array, Float64Array
from babblelab.learner.engines.engine import Engine
from babblelab.learner.motor.articulation import CONTROL_STEP_SIZES
from babblelab.learner.motor.gestures import Tier
from babblelab.learner.motor.plan import MotorPlan
from babblelab.learner.motor.segments import Manner
from babblelab.learner.search.objectives import (
    CONSTRAINTS,
    PENALTIES,
    Objective,
    TargetShapes,
    compute_formant_errors,
)

MIN_CLOSURE_S = 0.015  # a closure is also checked this long before its closest approach
COARTICULATION_CONTROL_INDICES = [TRACT_CONTROLS.index(name) for name in CONTROL_STEP_SIZES]

POOL_BATCH_SIZES = (32, 64, 64)  # sampled in turn, until enough candidates are feasible
RESAMPLING_ROUNDS = 3
CANDIDATES_PER_RESAMPLING_ROUND = 60

type PopulationSampler = Callable[[int], Float64Array]  # from a number of populations to their points
type ConstraintFunction = Callable[[Float64Array], ConstraintResult]


@dataclass(frozen=True)
class ConstraintResult:
    """Candidate `points` (candidates, dimensions), and their violations and penalties (candidates, phones).

    Indexing selects candidates, and `+` concatenates them.
    """

    points: Float64Array
    violations: Float64Array
    penalties: Float64Array

    @property
    def is_feasible(self) -> NDArray[np.bool_]:
        """Whether each candidate meets all constraints. Only those that do are synthesised."""
        return np.logical_not(self.violations.any(-1))

    def __getitem__(self, indices: NDArray[np.intp]) -> ConstraintResult:
        return ConstraintResult(self.points[indices], self.violations[indices], self.penalties[indices])

    def __add__(self, other: ConstraintResult) -> ConstraintResult:
        return ConstraintResult(
            np.concatenate([self.points, other.points]),
            np.concatenate([self.violations, other.violations]),
            np.concatenate([self.penalties, other.penalties]),
        )


@dataclass(frozen=True)
class ConstraintEvaluator:
    """Evaluates the articulatory objectives for one word.

    Attributes:
        plan: The word's motor plan.
        objectives: The names of the objectives to apply.
        min_open_cm2: The smallest area that counts as open; None selects the speaker's default.
        penalty_weight: The factor on all penalties.
    """

    plan: MotorPlan
    objectives: Collection[str]
    min_open_cm2: float | None = None
    penalty_weight: float = 0.2

    def _find_next_vowel(self, target_index: int) -> int | None:
        """Return the index of the first vowel target at or after `target_index`, if any."""
        for index, segment in enumerate(self.plan.target_segments[target_index:], target_index):
            if segment and segment.manner is Manner.VOWEL:
                return index
        return None

    def _sum_objectives(self, registry: dict[str, Objective], shapes: TargetShapes) -> Float32Array | float:
        return sum(objective(shapes) for name, objective in registry.items() if name in self.objectives)

    def _compute_coarticulation_penalty(self, tract: Tier, target_index: int) -> Float64Array | float:
        """Compute the mean distance from a consonant's target to its vowel's, relative to the ranges.

        See van Niekerk et al. (2023), appendix A.1.
        """
        vowel_index, speaker = self._find_next_vowel(target_index), self.plan.speaker
        if vowel_index is None:
            return 0
        differences = tract.targets[:, target_index] - tract.targets[:, vowel_index]
        distances = np.abs(differences) / (speaker.high - speaker.low)
        return distances[:, COARTICULATION_CONTROL_INDICES].mean(-1)

    def evaluate_constraints(
        self, points: Float64Array, engine: Engine, tract: Tier | None = None
    ) -> ConstraintResult:
        """Evaluate all objectives except `effort` and `formants` at `points`, whose `tract` may be known."""
        plan = self.plan
        violations, penalties = np.zeros((2, len(points), plan.phone_count))
        if set(self.objectives) <= {"effort", "formants"}:
            return ConstraintResult(points, violations, penalties)

        tract, segments = tract or plan.build_tract_tier(points), plan.target_segments
        reached_s = tract.compute_arrival_times_s()
        closure_indices = [
            index
            for index, segment in enumerate(segments)
            if segment and segment.has_closure and not segment.is_flap
        ]
        target_indices = [*range(len(segments)), *closure_indices]
        times_s = np.c_[reached_s[:, : len(segments)], reached_s[:, closure_indices] - MIN_CLOSURE_S]
        tubes = engine.compute_tubes(tract.compute_positions(times_s))
        min_open_cm2 = plan.speaker.min_open_area_cm2 if self.min_open_cm2 is None else self.min_open_cm2

        for time_index, target_index in enumerate(target_indices):
            segment, vowel_index = segments[target_index], self._find_next_vowel(target_index)
            next_vowel = "" if vowel_index is None else tract.labels[vowel_index]
            shapes = TargetShapes(segment, next_vowel, tubes[:, time_index], plan.speaker.size, min_open_cm2)
            phone_index = segment.position if segment else -1
            violations[:, phone_index] += self._sum_objectives(CONSTRAINTS, shapes)
            is_closest_approach = time_index == target_index
            if is_closest_approach and not shapes.is_vocalic:
                penalties[:, phone_index] += self._sum_objectives(PENALTIES, shapes)
                if "coarticulation" in self.objectives:
                    penalties[:, phone_index] += self._compute_coarticulation_penalty(tract, target_index)
        return ConstraintResult(points, violations, self.penalty_weight * penalties)

    def add_formant_penalties(
        self, result: ConstraintResult, tract: Tier, engine: Engine
    ) -> ConstraintResult:
        """Add the objective `formants`, which is too expensive to evaluate for rejected candidates."""
        if "formants" not in self.objectives:
            return result
        errors = compute_formant_errors(self.plan, tract, engine)
        return replace(result, penalties=result.penalties + self.penalty_weight * errors)


def sample_feasible_population(
    sample_populations: PopulationSampler, evaluate_constraints: ConstraintFunction, population_size: int
) -> ConstraintResult:
    """Select the `population_size` candidates with the smallest violations from a few sampled batches."""
    population = None
    for batch_size in POOL_BATCH_SIZES:
        batch = evaluate_constraints(sample_populations(batch_size // population_size))
        pool = batch if population is None else population + batch
        population = pool[pool.violations.sum(-1).argsort(kind="stable")[:population_size]]
        if population.is_feasible.all():
            break
    assert population is not None
    return population


def resample_infeasible_phones(
    sample_populations: PopulationSampler,
    evaluate_constraints: ConstraintFunction,
    population_size: int,
    phone_masks: NDArray[np.bool_],
) -> ConstraintResult:
    """Sample a population, and then resample only the dimensions of phones that violate a constraint.

    Each candidate keeps its index in the population. `phone_masks` (phones, dimensions) marks the dimensions
    of each phone.
    """
    population = evaluate_constraints(sample_populations(1))
    for _ in range(RESAMPLING_ROUNDS):
        infeasible_indices = np.flatnonzero(~population.is_feasible)
        infeasible_count = len(infeasible_indices)
        if not infeasible_count:
            break
        samples = sample_populations(CANDIDATES_PER_RESAMPLING_ROUND // infeasible_count)
        samples = samples.reshape(-1, *population.points.shape)[:, infeasible_indices]
        resampling_mask = (population.violations[infeasible_indices] > 0) @ phone_masks
        replacements = np.where(resampling_mask, samples, population.points[infeasible_indices])
        pool = population + evaluate_constraints(np.concatenate(replacements))
        # Each column holds the pool indices of one infeasible candidate and of its replacements.
        options = np.r_[infeasible_indices, population_size : len(pool.points)].reshape(-1, infeasible_count)
        best_rows = pool.violations.sum(-1)[options].argmin(0)
        selected_indices = np.arange(population_size)
        selected_indices[infeasible_indices] = options[best_rows, np.arange(infeasible_count)]
        population = pool[selected_indices]
    return population
