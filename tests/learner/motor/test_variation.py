"""Token-to-token variation: the random offsets, and their effect on motor plans and learned sets."""

import json
from dataclasses import replace

import numpy as np
import pytest

from babblelab.learner.learning import learn
from babblelab.learner.motor.plan import MotorModel, MotorPlan
from babblelab.learner.motor.segments import build_segments
from babblelab.learner.motor.variation import FORMANT_STDS, PITCH_LEVEL_STD, TokenVariation, draw_variations
from babblelab.learner.physics.transmission_line import predict_vtl_formants_hz
from babblelab.learner.search.constraints import ConstraintEvaluator
from babblelab.learner.search.objectives import compute_formant_errors
from babblelab.learner.search.vowel_offsets import (
    GUARDED_CONSTRAINTS,
    MAX_VIOLATION_INCREASE,
    offset_vowel_targets,
)
from babblelab.learner.settings import Settings
from babblelab.learner.token_tasks import build_token_tasks
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.lexicon import Lexicon

IDENTITY = TokenVariation(np.ones((3, 3)), np.ones(3), 1, 1, 0)


def build_plan(learner, variation, arpabet="B EH1 D"):
    segments = build_segments("", tuple(arpabet.split()))
    return MotorPlan(segments, learner.speaker, MotorModel(variation=variation))


def build_initial_tiers(learner, **offsets):
    plan = build_plan(learner, replace(IDENTITY, **offsets))
    return plan.build_gestures(learner.repertoire.build_search_space(plan).start[None])[0].tiers


@pytest.mark.parametrize("scale", [0.5, 1])
def test_draw_variations_many_tokens_have_scaled_standard_deviations(scale):
    rng = np.random.default_rng(0)
    variations = [draw_variations([1], scale, rng)[0] for _ in range(1000)]
    ratios = [[*variation.formant_ratios[0], variation.pitch_level_ratio] for variation in variations]
    assert np.log(ratios).std(0) == pytest.approx(scale * np.r_[FORMANT_STDS, PITCH_LEVEL_STD], rel=0.1)


def test_draw_variations_same_task_repeats_and_phrases_share_pitch():
    tasks = build_token_tasks(["Yes, the shop is open."], 2, Settings(variation=1), Lexicon())
    first, second = ([variation.pitch_level_ratio for variation in task.draw_variations()] for task in tasks)
    assert first == [tasks[0].draw_variations()[0].pitch_level_ratio] * 2
    assert first != second


def test_motor_plan_duration_ratio_scales_only_its_phone(learner):
    durations_s = [
        np.diff(build_initial_tiers(learner, duration_ratios=ratios)["tract"].onset_s[0, [0, 1, 3, 4]])
        for ratios in (np.ones(3), np.array([1, 1.2, 1]))
    ]
    assert durations_s[1] / durations_s[0] == pytest.approx([1, 1.2, 1])


def test_motor_plan_pitch_ratios_scale_level_and_intervals(learner):
    original, varied = (
        np.log(build_initial_tiers(learner, **offsets)["pitch"].targets / learner.speaker.pitch_hz)
        for offsets in ({}, {"pitch_level_ratio": 1.1, "pitch_range_ratio": 0.5})
    )
    assert varied == pytest.approx(np.log(1.1) + 0.5 * original)


def test_motor_plan_breathiness_abducts_only_the_vowel(learner):
    original, varied = (build_initial_tiers(learner, breathiness=value)["folds"] for value in (0, 0.3))
    is_abducted = varied.targets[0, :, 0] > original.targets[0, :, 0]
    assert np.compress(is_abducted, varied.labels).tolist() == ["EH"]


@pytest.mark.parametrize("ratios", [(1.06, 0.96), (0.94, 1.04)])
def test_offset_vowel_targets_changes_formants_by_ratios_and_follows_goals(learner, fast_engine, ratios):
    plan = build_plan(learner, replace(IDENTITY, formant_ratios=np.tile([*ratios, 1], (3, 1))))
    space = learner.repertoire.build_search_space(plan)
    tract = plan.build_tract_tier(
        np.array([space.start, offset_vowel_targets(plan, space, fast_engine).start])
    )
    shapes = tract.compute_positions(tract.compute_arrival_times_s())[:, 1]
    original_hz, varied_hz = predict_vtl_formants_hz(fast_engine.compute_tubes(shapes))
    assert (varied_hz / original_hz)[:2] == pytest.approx(ratios, abs=0.02)
    original_error, varied_error = compute_formant_errors(plan, tract, fast_engine)[:, 1]
    assert varied_error < original_error


@pytest.mark.parametrize("arpabet", ["G IY1 S", "D UW1 K", "SH AA1 T"])
def test_offset_vowel_targets_largest_variation_keeps_constrictions(learner, fast_engine, arpabet):
    for seed in range(4):
        plan = build_plan(learner, *draw_variations([3], 2, np.random.default_rng(seed)), arpabet)
        space = learner.repertoire.build_search_space(plan)
        points = np.array([space.start, offset_vowel_targets(plan, space, fast_engine).start])
        result = ConstraintEvaluator(plan, GUARDED_CONSTRAINTS).evaluate_constraints(points, fast_engine)
        assert np.diff(result.violations.sum(-1)) <= MAX_VIOLATION_INCREASE


@pytest.mark.slow
@pytest.mark.parametrize("text", ["bee", "Me too?"])
def test_learn_variation_without_trials_gives_different_tokens(text, tmp_path):
    settings = Settings(speaker="woman", trials=0, variation=1, pictures=False)
    learn(text, tmp_path, settings, tokens=2, jobs=1)
    first, second = (json.loads(path.read_text())["tiers"] for path in tmp_path.glob("*.gesture.json"))
    for tier_name in ("tract", "folds", "pitch"):
        assert first[tier_name]["targets"][1]["target"] != second[tier_name]["targets"][1]["target"]
    assert json.loads((tmp_path / "learning.json").read_text())["settings"]["variation"] == 1


@pytest.mark.parametrize(
    "options",
    [
        {"variation": -0.1},
        {"variation": float("nan")},
        {"variation": 1, "templates": "recordings"},
        {"variation": 1, "motor": "van-niekerk"},
    ],
)
def test_settings_invalid_variation_raises(options):
    with pytest.raises(InputError, match="variation"):
        Settings(**options)
