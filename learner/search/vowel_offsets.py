"""Conversion of a token's formant offsets into offsets of its vowels' tract targets.

Formants are far more sensitive to a control near a constriction than in an open tract, so a fixed
articulatory offset would not give a fixed acoustic one. All vowels are solved at once, without synthesis.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from babblelab.learner.controls import Float64Array
from babblelab.learner.engines.engine import Engine
from babblelab.learner.motor.plan import MotorPlan
from babblelab.learner.motor.repertoire import SearchSpace
from babblelab.learner.motor.segments import Manner
from babblelab.learner.physics.transmission_line import predict_vtl_formants_hz
from babblelab.learner.search.constraints import ConstraintEvaluator

VARIED_PARAMETERS = tuple(f"vowel {control}" for control in ("HY", "JA", "LP", "LD", "TCX", "TCY", "TBY"))
DIFFERENCE_STEP = 0.15  # in steps of the search space
DAMPING = 0.015  # a control that changes a formant by less than this fraction per step is barely used
ITERATION_COUNT = 2
MAX_OFFSET = 1.5  # in steps of the search space
BACKTRACKING_FRACTIONS = np.array([1, 0.7, 0.4, 0])
GUARDED_CONSTRAINTS = ("open-tract", "closure", "place")
MAX_VIOLATION_INCREASE = 0.05


def offset_vowel_targets(plan: MotorPlan, space: SearchSpace, engine: Engine) -> SearchSpace:
    """Move the start of `space` so that each vowel's formants change by the ratios of the plan's variation.

    An offset is reduced if it would open a closure or obstruct a vowel. Without a variation, `space` is
    returned unchanged.
    """
    if not (variation := plan.motor_model.variation):
        return space
    target_indices: dict[int, int] = {}  # of each vowel's first target, by phone index
    for index, segment in enumerate(plan.target_segments):
        if segment and segment.manner is Manner.VOWEL:
            target_indices.setdefault(segment.position, index)
    keys = zip(plan.parameter_positions, plan.parameter_names, strict=True)
    dimensions_by_key = {key: dimension for dimension, key in enumerate(keys)}
    positions = list(target_indices)
    dimensions = np.array(
        [[dimensions_by_key[position, name] for name in VARIED_PARAMETERS] for position in positions]
    )

    def build_points(offsets: Float64Array) -> Float64Array:
        """Add `offsets` (batch, vowels, parameters) to the start."""
        points = np.tile(space.start, (len(offsets), 1))
        # A mean beyond its bound would absorb the offset.
        low, high = space.low[dimensions], space.high[dimensions]
        points[:, dimensions] = (space.start[dimensions].clip(low, high) + offsets).clip(low, high)
        return points

    def compute_log_formants(offsets: Float64Array) -> Float64Array:
        tract = plan.build_tract_tier(build_points(offsets))
        shapes = tract.compute_positions(tract.compute_arrival_times_s()[:, list(target_indices.values())])
        formants_hz = predict_vtl_formants_hz(engine.compute_tubes(shapes.reshape(-1, shapes.shape[-1])))
        return np.log(formants_hz).reshape(len(offsets), len(positions), -1)

    offsets = np.zeros(dimensions.shape)
    goals = compute_log_formants(offsets[None])[0]
    goals += np.log(variation.formant_ratios[positions])
    probes = DIFFERENCE_STEP * np.eye(len(VARIED_PARAMETERS))[:, None]
    for _ in range(ITERATION_COUNT):  # damped Gauss-Newton
        errors = goals - compute_log_formants(offsets[None])[0]
        differences = compute_log_formants(offsets + probes) - compute_log_formants(offsets - probes)
        jacobians = differences.transpose(1, 2, 0) / (2 * DIFFERENCE_STEP)  # (vowels, formants, parameters)
        gram_matrices = jacobians @ jacobians.mT + DAMPING**2 * np.eye(goals.shape[1])
        steps = jacobians.mT @ np.linalg.solve(gram_matrices, errors[..., None])
        offsets = (offsets + steps[..., 0]).clip(-MAX_OFFSET, MAX_OFFSET)

    candidates = build_points(BACKTRACKING_FRACTIONS[:, None, None] * offsets)
    fractions = BACKTRACKING_FRACTIONS[_select_feasible_candidates(plan, candidates, positions, engine)]
    return replace(space, start=build_points((fractions[:, None] * offsets)[None])[0])


def _select_feasible_candidates(
    plan: MotorPlan, points: Float64Array, vowel_positions: list[int], engine: Engine
) -> NDArray[np.intp]:
    """Return, for each vowel, the index of the first of `points` that is about as feasible as the last.

    A consonant's violation counts against the vowel that supplies its other controls: the next, or the last.
    """
    violations = (
        ConstraintEvaluator(plan, GUARDED_CONSTRAINTS).evaluate_constraints(points, engine).violations
    )
    vowel_indices = np.searchsorted(vowel_positions[:-1], np.arange(plan.phone_count))
    increases = (violations - violations[-1]).clip(0) @ np.eye(len(vowel_positions))[vowel_indices]
    return (increases <= MAX_VIOLATION_INCREASE).argmax(0)
