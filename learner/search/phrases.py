"""The search over one phrase of connected speech.

A phrase has hundreds of parameters, and few candidates satisfy the constraints of all its phones. Every
candidate is therefore synthesised, and a violation counts only against its own phone. The parameters of each
phone follow the gradient that an evolution strategy estimates from mirrored pairs of candidates, ranked by
the losses of that phone and its neighbours. All phones learn from the same trials.
"""

import numpy as np

from babblelab.learner.controls import Float64Array
from babblelab.learner.engines.engine import Engine
from babblelab.learner.feedback.losses import Feedback
from babblelab.learner.motor.repertoire import SearchSpace
from babblelab.learner.search.constraints import ConstraintEvaluator
from babblelab.learner.search.loop import BOUND_VIOLATION_WEIGHT, CONSTRAINT_VIOLATION_WEIGHT, EFFORT_WEIGHT

POPULATION_SIZE = 16  # one batch of the fast engine
AUDITORY_WEIGHTS = (1.0, 0.5, 0.1, 0.0)  # by the distance from a phone
REFERENCE_PHONE_COUNT = 3  # the weights of the penalties were chosen for a word of this length
SAMPLING_SCALE = 0.7  # of the repertoire's standard deviations
INITIAL_STEP_SIZE, FINAL_STEP_SIZE = 1.0, 0.3


class PhraseSearch:
    """The search over the phones of `evaluator.plan`. The parameters of the voice stay at their start.

    Attributes:
        plan: The phrase's motor plan.
        point: The current estimate of the optimum (dimensions,).
        losses: The auditory loss of each trial, in order.
    """

    def __init__(
        self,
        evaluator: ConstraintEvaluator,
        engine: Engine,
        feedback: Feedback,
        space: SearchSpace,
        rng: np.random.Generator,
    ) -> None:
        self.plan = plan = evaluator.plan
        self.point = space.start.copy()
        self.losses: list[float] = []
        self._evaluator, self._engine, self._feedback = evaluator, engine, feedback
        self._space, self._rng = space, rng
        phone_indices = np.arange(plan.phone_count)
        self._phone_masks = phone_indices[:, None] == np.array(
            plan.parameter_positions
        )  # (phones, dimensions)
        self._scale = SAMPLING_SCALE * space.spread * self._phone_masks.any(0)
        distances = np.abs(phone_indices[:, None] - phone_indices)
        # The feedback divides each phone's loss by the number of phones.
        self._auditory_weights = (
            np.take(AUDITORY_WEIGHTS, distances, mode="clip") * plan.phone_count / REFERENCE_PHONE_COUNT
        )

    def estimate_step(self) -> Float64Array:
        """Evaluate one population around `point`, and return a step (dimensions,) that lowers the loss."""
        perturbations = self._scale * self._rng.standard_normal((POPULATION_SIZE // 2, len(self.point)))
        perturbations = np.r_[perturbations, -perturbations]
        ranks = self._evaluate_phones(self.point + perturbations).argsort(0).argsort(0)
        utilities = 1 - 2 * ranks / (POPULATION_SIZE - 1)
        return 2 * ((utilities @ self._phone_masks) * perturbations).mean(0)

    def run_trials(self, trial_count: int) -> None:
        """Run `trial_count` trials, rounded up to whole populations."""
        generation_count = -(-trial_count // POPULATION_SIZE)
        for step_size in np.linspace(INITIAL_STEP_SIZE, FINAL_STEP_SIZE, generation_count):
            self.point += step_size * self.estimate_step()

    def _evaluate_phones(self, points: Float64Array) -> Float64Array:
        """Return the objective (candidates, phones) of each phone's parameters."""
        evaluator, engine = self._evaluator, self._engine
        gestures, bound_violations = evaluator.plan.build_gestures(points)
        result = evaluator.evaluate_constraints(points, engine, gestures.tiers["tract"])
        result = evaluator.add_formant_penalties(result, gestures.tiers["tract"], engine)
        auditory_losses = self._feedback(engine.synthesise_waveforms(*gestures.sample_controls()))
        self.losses += auditory_losses.sum(-1).tolist()
        effort = EFFORT_WEIGHT * (points - self._space.start) ** 2 * ("effort" in evaluator.objectives)
        regularisation = (effort + BOUND_VIOLATION_WEIGHT * bound_violations**2) / REFERENCE_PHONE_COUNT
        return (
            auditory_losses @ self._auditory_weights
            + CONSTRAINT_VIOLATION_WEIGHT * result.violations
            + result.penalties
            + regularisation @ self._phone_masks.T
        )
