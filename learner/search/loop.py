"""The search loop, and the final selection of a gesture on VocalTractLab.

In each generation, the optimisers propose candidates, the feasible ones are synthesised and scored, and the
losses are reported back. A trial is a candidate that was synthesised.

The optimisers of the two papers treat a word as one block of parameters. CMA-ES has one block per phone:
the feedback gives a loss for each phone, so each block can learn mainly from the losses of its own phone and
the adjacent ones, while all blocks share the same trials.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from babblelab.learner.controls import SYNTHESIS_RATE_HZ, Float32Array, Float64Array
from babblelab.learner.engines.engine import Engine
from babblelab.learner.feedback.losses import Feedback
from babblelab.learner.motor.gestures import Gestures
from babblelab.learner.motor.parameters import NamedParameters
from babblelab.learner.motor.plan import MotorPlan
from babblelab.learner.motor.repertoire import SearchSpace
from babblelab.learner.search.constraints import (
    ConstraintEvaluator,
    ConstraintResult,
    resample_infeasible_phones,
    sample_feasible_population,
)
from babblelab.learner.search.optimisers import AnnealingOptimiser, CmaOptimiser, Optimiser

AUDITORY_WEIGHTS = (1.0, 0.5, 0.1)  # of a block's own phone, of the adjacent phones, and of all others
EFFORT_WEIGHT = 0.008  # of the squared distance from the start, which breaks ties in the auditory loss
BOUND_VIOLATION_WEIGHT = 0.03
CONSTRAINT_VIOLATION_WEIGHT = 10.0
INFEASIBLE_LOSS = 1e6  # ranks infeasible candidates below all synthesised ones

MAX_EXTRA_GENERATIONS = 200  # beyond four times the number of generations that the trials would fill
MAX_BEST_TRIALS = 200

RERANKED_TRIAL_COUNT = 8  # of the best trials, whose constraints are evaluated again on VocalTractLab
MAX_FINAL_CANDIDATES = 3
TRIALS_PER_FINAL_CANDIDATE = 1000
RECENT_TRIAL_COUNT = 32


@dataclass(frozen=True)
class ParameterBlock:
    """Dimensions of the search space that share an optimiser.

    Attributes:
        dimensions: The indices of the dimensions.
        auditory_weights: The weight (phones,) of each phone's auditory loss.
        constraint_mask: The phones (phones,) whose violations and penalties apply. A phone's block has only
            its own, so that a vowel is not distorted to help a stop close.
        optimiser: The optimiser of these dimensions.
    """

    dimensions: NDArray[np.intp]
    auditory_weights: Float64Array
    constraint_mask: NDArray[np.bool_]
    optimiser: Optimiser


def group_dimensions_by_phone(
    plan: MotorPlan, dimensions: NDArray[np.intp]
) -> dict[int | None, NDArray[np.intp]]:
    """Group `dimensions` by the index of their phone. The key None has those of the whole word."""
    phone_indices = [plan.parameter_positions[dimension] for dimension in dimensions]
    return {key: dimensions[[index == key for index in phone_indices]] for key in phone_indices}


def create_phone_block(
    plan: MotorPlan, phone_index: int | None, dimensions: NDArray[np.intp], optimiser: Optimiser
) -> ParameterBlock:
    """Create the block of one phone, or that of the word-level `dimensions` if `phone_index` is None."""
    indices = np.arange(plan.phone_count)
    distances = np.zeros_like(indices) if phone_index is None else np.abs(indices - phone_index)
    auditory_weights = np.take(AUDITORY_WEIGHTS, distances, mode="clip")
    return ParameterBlock(dimensions, auditory_weights, indices == phone_index, optimiser)


def create_parameter_blocks(
    optimiser_name: str,
    plan: MotorPlan,
    space: SearchSpace,
    free_dimensions: NDArray[np.intp],
    trial_count: int,
    rng: np.random.Generator,
) -> list[ParameterBlock]:
    """Create the blocks that optimise `free_dimensions`: one per phone for "cma", and otherwise just one."""
    optimiser: Optimiser
    if optimiser_name == "anneal":
        optimiser = AnnealingOptimiser(space[free_dimensions], trial_count, rng)
    elif optimiser_name == "tpe":
        from babblelab.learner.search.parzen import TpeOptimiser  # hyperopt is slow to import

        optimiser = TpeOptimiser(space[free_dimensions], trial_count, rng)
    else:
        return [
            create_phone_block(plan, index, dimensions, CmaOptimiser(space[dimensions], trial_count, rng))
            for index, dimensions in group_dimensions_by_phone(plan, free_dimensions).items()
        ]
    phone_count = plan.phone_count
    return [ParameterBlock(free_dimensions, np.ones(phone_count), np.ones(phone_count, bool), optimiser)]


class SearchPass:
    """One optimisation pass for one word. Dimensions that are in no block stay at `space.start`.

    Attributes:
        losses: The auditory loss of each trial, in order.
        best_points: The points of the best trials, in order of increasing loss.
        best_losses: The losses of the best trials, including their articulatory penalties.
    """

    def __init__(
        self,
        plan: MotorPlan,
        engine: Engine,
        feedback: Feedback,
        evaluator: ConstraintEvaluator,
        blocks: Sequence[ParameterBlock],
        space: SearchSpace,
    ) -> None:
        self.plan = plan
        self.engine = engine
        self.feedback = feedback
        self.evaluator = evaluator
        self.blocks = blocks
        self.losses: list[float] = []
        self.best_points = np.empty((0, len(plan.parameter_names)))
        self.best_losses = np.empty(0)
        self._space = space
        # All blocks have the same type of optimiser.
        self._population_size = blocks[0].optimiser.population_size
        self._has_chains = blocks[0].optimiser.has_chains

    def _merge_blocks(self, block_points: list[Float64Array]) -> Float64Array:
        points = np.tile(self._space.start, (len(block_points[0]), 1))
        for block, values in zip(self.blocks, block_points, strict=True):
            points[:, block.dimensions] = values
        return points

    def _sample_populations(self, population_count: int) -> Float64Array:
        return self._merge_blocks([block.optimiser.sample_points(population_count) for block in self.blocks])

    def _update_best_trials(self, points: Float64Array, losses: Float64Array) -> None:
        points, losses = np.r_[self.best_points, points], np.r_[self.best_losses, losses]
        best_indices = losses.argsort(kind="stable")[:MAX_BEST_TRIALS]
        self.best_points, self.best_losses = points[best_indices], losses[best_indices]

    def estimate_optimum(self) -> Float64Array:
        """Return the optimisers' best estimate (1, dimensions) so far."""
        return self._merge_blocks([block.optimiser.estimate_optimum()[None] for block in self.blocks])

    def propose_population(self) -> ConstraintResult:
        """Propose the next population, with as many feasible candidates as limited resampling finds."""
        evaluate_constraints = partial(self.evaluator.evaluate_constraints, engine=self.engine)
        if self._has_chains:
            phone_masks = np.arange(self.plan.phone_count)[:, None] == np.array(self.plan.parameter_positions)
            return resample_infeasible_phones(
                self._sample_populations, evaluate_constraints, self._population_size, phone_masks
            )
        return sample_feasible_population(
            self._sample_populations, evaluate_constraints, self._population_size
        )

    def run_trials(self, trial_count: int) -> Iterator[int]:
        """Run `trial_count` trials, and yield the number completed after each generation.

        The pass ends early if too few candidates are feasible.
        """
        for _ in range(MAX_EXTRA_GENERATIONS + 4 * trial_count // self._population_size):
            if len(self.losses) == trial_count:
                return
            self.run_generation(trial_count)
            yield len(self.losses)

    def run_generation(self, trial_count: int) -> None:
        """Evaluate one population and update the optimisers, up to a total of `trial_count` trials."""
        population = self.propose_population()
        gestures, bound_violations = self.plan.build_gestures(population.points)
        population = self.evaluator.add_formant_penalties(population, gestures.tiers["tract"], self.engine)
        points, violations, penalties = population.points, population.violations, population.penalties

        phone_losses = np.full(violations.shape, INFEASIBLE_LOSS)
        trial_indices = np.flatnonzero(population.is_feasible)[: trial_count - len(self.losses)]
        if len(trial_indices):
            waveforms = self.engine.synthesise_waveforms(
                *gestures[trial_indices].sample_controls(self.plan.feedback_duration_s)
            )
            phone_losses[trial_indices] = self.feedback(waveforms)
            self.losses += phone_losses[trial_indices].sum(-1).tolist()
            self._update_best_trials(points[trial_indices], (phone_losses + penalties)[trial_indices].sum(-1))

        effort = EFFORT_WEIGHT * (points - self._space.start) ** 2 * ("effort" in self.evaluator.objectives)
        regularisation = (effort + BOUND_VIOLATION_WEIGHT * bound_violations**2) / self.plan.phone_count
        constraint_losses = CONSTRAINT_VIOLATION_WEIGHT * violations + penalties
        progress = len(self.losses) / trial_count
        for block in self.blocks:
            articulatory_losses = constraint_losses @ block.constraint_mask
            articulatory_losses += regularisation[:, block.dimensions].sum(-1)
            losses = phone_losses @ block.auditory_weights + articulatory_losses
            block.optimiser.report_losses(points[:, block.dimensions], losses, progress)


@dataclass(frozen=True)
class EvaluatedCandidate:
    """A candidate's named parameters, its gesture (a batch of one), its waveform and its auditory loss."""

    parameters: NamedParameters
    gesture: Gestures
    waveform: Float32Array
    loss: float


def evaluate_candidate(
    plan: MotorPlan, point: Float64Array, engine: Engine, feedback: Feedback
) -> EvaluatedCandidate:
    """Synthesise the whole word at `point` (dimensions,), and score the part that `plan` learns."""
    gesture, _ = plan.build_gestures(point[None])
    waveforms = engine.synthesise_waveforms(*gesture.sample_controls())
    scored_waveforms = (
        waveforms
        if plan.feedback_duration_s is None
        else waveforms[:, : round(plan.feedback_duration_s * SYNTHESIS_RATE_HZ)]
    )
    loss = float(feedback(scored_waveforms).sum())
    return EvaluatedCandidate(plan.build_named_parameters(point), gesture, waveforms[0], loss)


def count_final_candidates(trial_count: int) -> int:
    """Count the minimum of candidates to synthesise on VocalTractLab after `trial_count` trials.

    Each costs as much as 200 trials, so a short search has fewer.
    """
    return min(1 + trial_count // TRIALS_PER_FINAL_CANDIDATE, MAX_FINAL_CANDIDATES)


def select_best_candidate(search: SearchPass, exact_engine: Engine, feedback: Feedback) -> EvaluatedCandidate:
    """Re-rank the estimated optimum and the best trials of `search` on `exact_engine`.

    Only candidates with the smallest constraint violation on that engine are synthesised. The one with the
    lowest sum of auditory loss and penalties is returned. If its loss is above that of the median recent
    trial, the engines disagree about it, and further candidates are synthesised.
    """
    plan, evaluator = search.plan, search.evaluator
    points = np.r_[search.estimate_optimum(), search.best_points[:RERANKED_TRIAL_COUNT]]
    _, unique_indices = np.unique(points.round(6), axis=0, return_index=True)
    points = points[np.sort(unique_indices)]
    result = evaluator.evaluate_constraints(points, exact_engine)
    result = evaluator.add_formant_penalties(result, plan.build_tract_tier(points), exact_engine)
    violations, penalties = result.violations.sum(-1), result.penalties.sum(-1)
    min_count, recent_losses = count_final_candidates(len(search.losses)), search.losses[-RECENT_TRIAL_COUNT:]
    ranked: list[tuple[float, EvaluatedCandidate]] = []
    for index in np.flatnonzero(violations == violations.min())[:MAX_FINAL_CANDIDATES]:
        candidate = evaluate_candidate(plan, points[index], exact_engine, feedback)
        ranked.append((candidate.loss + penalties[index], candidate))
        _, best = min(ranked, key=itemgetter(0))
        if len(ranked) >= min_count and (not recent_losses or best.loss <= np.median(recent_losses)):
            break
    return best
