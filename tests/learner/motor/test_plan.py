"""The gestures of each motor model, and conversion between search points and named parameters."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from babblelab.learner.controls import GLOTTIS_CONTROLS, TRACT_CONTROLS
from babblelab.learner.motor.parameters import PARAMETER_NAMES, NamedParameters
from babblelab.learner.motor.plan import MotorModel, MotorPlan
from babblelab.learner.motor.prosody import plan_phrases
from babblelab.learner.motor.segments import build_phrase_segments, build_segments
from babblelab.learner.motor.utterance import parse_utterance
from babblelab.learner.speakers.speaker import load_adult_speaker
from babblelab.stimuli.lexicon import Lexicon
from babblelab.stimuli.phones import PHONES, VOWELS

CONSONANTS = sorted(set(PHONES) - VOWELS)


def build_plan(arpabet, motor="graded"):
    return MotorPlan(build_segments(arpabet, tuple(arpabet.split())), load_adult_speaker(), MotorModel(motor))


def sample_gestures(plan, standard_deviation=1.0, seed=0):
    points = np.random.default_rng(seed).normal(0, standard_deviation, (4, len(plan.parameter_names)))
    return plan.build_gestures(points)[0]


@pytest.mark.parametrize(
    ("stop", "expected_controls"),
    [("B", {"LD", "JX", "JA"}), ("D", {"TTY", "TBY", "TS3", "JX", "JA"}), ("G", {"TCY", "TS2", "JX", "JA"})],
)
def test_xu_model_onset_stop_differs_from_vowel_only_in_its_controls(stop, expected_controls):
    tract = sample_gestures(build_plan(f"{stop} AA1 D", "xu")).tiers["tract"]
    is_different = (tract.targets[:, 0] != tract.targets[:, 1]).any(0)
    assert set(np.array(TRACT_CONTROLS)[is_different]) == expected_controls
    assert tract.labels == (stop, "AA", "D", "release")


def test_van_niekerk_model_cvc_has_38_dimensions_and_preset_coda():
    plan = build_plan("B AA1 D", "van-niekerk")
    tract = sample_gestures(plan).tiers["tract"]
    assert (len(plan.parameter_names), plan.phones) == (38, ["B", "AA"])
    assert (tract.targets[:, 0] != tract.targets[:, 1]).any(0).sum() == 16
    assert np.allclose(tract.targets[:, 2], load_adult_speaker().read_preset_shape("tt-alveolar-closure(a)"))
    assert tract.onset_s[:, 2] == pytest.approx(plan.feedback_duration_s)


def test_tract_tier_at_origin_has_neutral_targets():
    tract = sample_gestures(build_plan("B UH1 G"), standard_deviation=0).tiers["tract"]
    assert np.allclose(tract.targets, load_adult_speaker().neutral)


def test_tract_tier_prevocalic_alveolar_stop_keeps_tip_behind_teeth():
    plan = build_plan("D AE1 D")
    tract = plan.build_tract_tier(np.full((1, len(plan.parameter_names)), 9.0))
    tip_index = tract.controls.index("TTX")
    onset_tip_cm, *_, coda_tip_cm, _ = tract.targets[0, :, tip_index]
    assert onset_tip_cm < load_adult_speaker().neutral[tip_index] < coda_tip_cm


def test_folds_tier_final_voiced_stop_stays_voiced_only_in_graded_model():
    def compute_min_amplitude(motor):
        plan = build_plan("B UW1 D", motor)
        folds = plan.build_gestures(np.full((1, len(plan.parameter_names)), -9.0))[0].tiers["folds"]
        return folds.targets[0, folds.labels.index("D"), folds.controls.index("RA")]

    assert compute_min_amplitude("xu") < 0.5 < 0.85 < compute_min_amplitude("graded")


def test_glottis_states_isolated_word_have_falling_pitch_and_no_pressure_at_ends():
    _, glottis = sample_gestures(build_plan("B AE1 D")).sample_controls()
    pitch_hz = glottis[..., GLOTTIS_CONTROLS.index("F0")]
    pressure_dpa = glottis[..., GLOTTIS_CONTROLS.index("PR")]
    assert (pitch_hz[:, 30] > 1.1 * pitch_hz[:, -1]).all()
    assert (pressure_dpa[:, [0, -1]] < 0.01 * pressure_dpa.max()).all()


@given(
    st.lists(st.sampled_from(CONSONANTS), max_size=6),
    st.lists(st.tuples(st.integers(0, 6), st.sampled_from(sorted(VOWELS))), min_size=1, max_size=3),
    st.integers(0, 100),
)
def test_gestures_any_word_have_finite_states_and_targets_within_range(phones, vowel_insertions, seed):
    for index, vowel in vowel_insertions:
        phones.insert(index, vowel)
    gestures = sample_gestures(build_plan(" ".join(phones)), standard_deviation=3, seed=seed)
    targets, speaker = gestures.tiers["tract"].targets, load_adult_speaker()
    assert ((targets >= speaker.low) & (targets <= speaker.high)).all()
    assert all(np.isfinite(states).all() for states in gestures.sample_controls())


def test_parameter_names_over_all_models_and_contexts_equal_declared_names():
    plans = [
        build_plan(f"{consonant} {vowel} {consonant} AH0 {consonant}", motor)
        for consonant, vowel, motor in product(CONSONANTS, ("AA1", "AY1"), ("graded", "xu"))
    ]
    plans += [build_plan(f"{stop} AA1 {stop}", "van-niekerk") for stop in "BDG"]
    (phrase,) = plan_phrases(parse_utterance("a man", Lexicon()), "rules")
    plans.append(
        MotorPlan(
            build_phrase_segments(phrase.words), load_adult_speaker(), MotorModel(prosody=phrase.prosody)
        )
    )
    assert {name for plan in plans for name in plan.parameter_names} == PARAMETER_NAMES


def test_search_point_absent_parameters_are_neutral():
    plan = build_plan("B AA1")
    point = plan.build_point(NamedParameters({}, [{}, {"vowel JA": 1.5}]))
    assert {name: value for name, value in zip(plan.parameter_names, point, strict=True) if value} == {
        "vowel JA": 1.5
    }


def test_search_point_parameters_of_other_context_or_model_are_ignored():
    parameters = NamedParameters({"tract tau": 1.0}, [{"release JA": 1.0, "stop HX": 1.0}, {"vowel CA": 1.0}])
    assert not build_plan("B AA1").build_point(parameters).any()
