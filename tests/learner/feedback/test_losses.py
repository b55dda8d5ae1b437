"""The auditory losses: surprisal, embedding distance, acoustic matching and custom functions."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from babblelab.learner.controls import SYNTHESIS_RATE_HZ
from babblelab.learner.feedback.losses import RecogniserFeedback, build_feedback, find_viterbi_path
from babblelab.learner.settings import Settings
from babblelab.learner.templates import read_templates
from babblelab.stimuli.audio import read_audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.lexicon import Lexicon
from babblelab.stimuli.sets import read_set

WORDS = {"bad": ("B", "AE1", "D"), "good": ("G", "UH1", "D")}


@pytest.fixture(scope="module")
def templates(tts_set, align_extra):
    return read_templates(Settings(templates=tts_set.folder), WORDS)


@given(seed=st.integers(0, 10**6), state_count=st.integers(1, 4), extra_frame_count=st.integers(0, 5))
def test_find_viterbi_path_random_costs_matches_exhaustive_search(seed, state_count, extra_frame_count):
    frame_count = state_count + extra_frame_count
    costs = np.random.default_rng(seed).random((1, frame_count, state_count), np.float32)
    paths = [
        np.searchsorted(transitions, range(frame_count), "right")
        for transitions in combinations(range(1, frame_count), state_count - 1)
    ]
    expected = min(paths, key=lambda path: costs[0, range(frame_count), path].sum())
    assert find_viterbi_path(costs)[0].tolist() == expected.tolist()


@pytest.mark.slow
def test_recogniser_feedback_unseen_natural_words_ranks_correct_word_first(recogniser, shared_data):
    stimuli = list(read_set(shared_data / "natural_words" / "american_woman"))
    feedback_by_word = {
        stimulus.text: RecogniserFeedback(recogniser, Lexicon().pronounce(stimulus.text).phones)
        for stimulus in stimuli
    }
    correct_count = 0
    for stimulus in stimuli:
        waveforms = read_audio(stimulus.path, SYNTHESIS_RATE_HZ).samples[None]
        losses = {word: feedback(waveforms).sum() for word, feedback in feedback_by_word.items()}
        correct_count += min(losses, key=losses.get) == stimulus.text
    assert correct_count >= len(stimuli) - 2


def test_recogniser_feedback_silence_has_high_loss(recogniser):
    phone_losses = RecogniserFeedback(recogniser, WORDS["bad"])(
        np.zeros((2, SYNTHESIS_RATE_HZ // 2), np.float32)
    )
    assert phone_losses.shape == (2, 3)
    assert phone_losses.sum(-1) == pytest.approx(phone_losses[0].sum())
    assert phone_losses[0].sum() > 4


@pytest.mark.slow
@pytest.mark.parametrize(
    "overrides",
    [
        {"feedback": "mfcc"},
        {"feedback": "logmel"},
        {"feedback": "mfcc", "features": "van-niekerk"},
        {"goal": "percept"},
    ],
    ids=str,
)
def test_build_feedback_attenuated_template_matches_only_itself(overrides, tts_set, templates, recogniser):
    settings = Settings(templates=tts_set.folder, **overrides)
    perception_model = None if "feedback" in overrides else recogniser
    feedback = build_feedback(settings, perception_model, WORDS["bad"], templates["bad"])
    matching_losses, mismatching_losses = (feedback(0.1 * templates[word].waveform[None]) for word in WORDS)
    assert matching_losses.shape == (1, 3)
    assert matching_losses.sum() < 0.01 * mismatching_losses.sum()


@pytest.mark.slow
def test_build_feedback_euclidean_loss_is_bounded_and_prefers_correct_vowel(templates, recogniser):
    feedback = build_feedback(Settings(loss="euclidean"), recogniser, WORDS["bad"])
    matching_losses, mismatching_losses = (feedback(templates[word].waveform[None])[0] for word in WORDS)
    assert 0 < matching_losses[1] < 0.7 < mismatching_losses[1] <= 2


def test_custom_feedback_wrong_shape_raises_input_error(search_runner):
    with pytest.raises(InputError, match="a finite number for each"):
        search_runner("ah", 32, feedback=lambda waveforms, rate_hz, phones: 1.0)


@pytest.mark.parametrize(
    ("result", "expected_message"),
    [([], r"shape \(0,\)"), ([[1], [1, 2]], "not a numeric array"), ([1, np.inf], "returned inf")],
)
def test_custom_feedback_invalid_result_error_names_cause(result, expected_message):
    feedback = build_feedback(Settings(feedback=lambda *_: result), None, WORDS["bad"])
    with pytest.raises(InputError, match=expected_message):
        feedback(np.zeros((2, 100), np.float32))
