"""Short searches on the fast engine: constraints, convergence, the second pass and the starting point."""

from dataclasses import replace

import numpy as np
import pytest

from babblelab.learner.motor.articulation import CONTROL_STEP_SIZES
from babblelab.learner.search.loop import select_best_candidate

MINIMAL_OBJECTIVES = ["voicing", "open-tract", "closure"]


def compute_tract_targets(search, points):
    """Compute the tract targets (targets, controls) of the first of `points`."""
    gestures, _ = search.plan.build_gestures(points)
    return gestures.tiers["tract"].targets[0]


def test_evaluate_constraints_neutral_shape_violates_only_stops(search_runner, vtl_engine):
    (search,) = search_runner("bod", 0)
    onset, vowel, coda = search.evaluator.evaluate_constraints(
        search.estimate_optimum(), vtl_engine
    ).violations[0]
    assert onset > 0
    assert vowel == 0
    assert coda > 0


@pytest.mark.slow
@pytest.mark.parametrize("optimiser", ["cma", "anneal", "tpe"])
def test_search_with_constraints_counts_only_feasible_candidates(optimiser, search_runner):
    (search,) = search_runner("dad", 70, optimiser=optimiser, motor="xu", objectives=MINIMAL_OBJECTIVES)
    assert len(search.losses) == len(search.best_points) == 70
    gestures, _ = search.plan.build_gestures(search.best_points)
    tract_controls, _ = gestures.sample_controls()
    assert search.engine.compute_tubes(tract_controls).area_cm2.min((1, 2)).max() < 0.01
    assert search.evaluator.evaluate_constraints(search.best_points, search.engine).is_feasible.all()


def test_search_without_objectives_synthesises_all_candidates(search_runner):
    (search,) = search_runner("dad", 32, objectives=[])
    assert len(search.losses) == 32
    evaluator = replace(search.evaluator, objectives=MINIMAL_OBJECTIVES)
    assert not evaluator.evaluate_constraints(search.best_points, search.engine).is_feasible.all()


@pytest.mark.slow
@pytest.mark.parametrize(("word", "zone_cm"), [("bead", (-3, 0.6)), ("deed", (0, 3)), ("good", (3, 10))])
def test_select_best_candidate_after_search_has_low_loss_and_correct_closure(
    word, zone_cm, search_runner, vtl_engine
):
    (search,) = search_runner(word, 640)
    candidate = select_best_candidate(search, vtl_engine, search.feedback)
    assert candidate.loss < 0.6 * np.median(search.losses[:32])
    tubes = vtl_engine.compute_tubes(
        candidate.gesture.tiers["tract"].compute_positions(candidate.gesture.compute_arrival_times_s())[0]
    )
    closure_positions_cm = tubes.behind_incisors_cm[0][tubes.area_cm2[0] < 0.001]
    assert zone_cm[0] < closure_positions_cm.mean() < zone_cm[1]
    assert tubes.area_cm2[1, 6:].min() > 0.2


@pytest.mark.parametrize(("exact_losses", "expected_count"), [([0], 1), ([99, 0], 2), ([99, 98, 99], 3)])
def test_select_best_candidate_loss_above_search_synthesises_further_candidates(
    exact_losses, expected_count, search_runner
):
    (search,) = search_runner("oh", 32)
    calls = []

    def compute_exact_loss(waveforms):
        calls.append(waveforms)
        return np.array([[exact_losses[len(calls) - 1]]])

    assert select_best_candidate(search, search.engine, compute_exact_loss).loss == min(exact_losses)
    assert len(calls) == expected_count


@pytest.mark.slow
def test_second_pass_with_coarticulation_fixes_vowel_and_moves_consonant_towards_it(search_runner):
    def compute_zero_loss(waveforms, rate_hz, phones):
        return np.zeros(len(waveforms))

    first_pass, second_pass = search_runner(
        "bee",
        256,
        motor="van-niekerk",
        feedback=compute_zero_loss,
        objectives=[*MINIMAL_OBJECTIVES, "coarticulation"],
        articulatory_weight=20,
    )
    first_targets = compute_tract_targets(first_pass, first_pass.best_points[:1])
    second_targets = compute_tract_targets(second_pass, second_pass.best_points[:1])
    assert "coarticulation" not in first_pass.evaluator.objectives
    assert second_targets[1] == pytest.approx(
        compute_tract_targets(first_pass, first_pass.estimate_optimum())[1]
    )
    first_distance = np.abs(first_targets[0] - first_targets[1]).sum()
    assert np.abs(second_targets[0] - second_targets[1]).sum() < first_distance
    assert sum(first_pass.plan.consonant_mask) == len(CONTROL_STEP_SIZES) + 2


@pytest.mark.slow
def test_search_from_repertoire_has_lower_initial_loss_than_from_neutral(search_runner):
    (repertoire_search,) = search_runner("sheep", 32, start="repertoire")
    (neutral_search,) = search_runner("sheep", 32, start="neutral")
    assert np.median(repertoire_search.losses) < 0.6 * np.median(neutral_search.losses)
