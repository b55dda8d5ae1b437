"""Whisper's closed-set scores."""

import numpy as np
import pytest
import torch

from babblelab.evaluation.listening.recogniser import ClosedSet
from babblelab.evaluation.listening.spellings import list_equivalent_spellings
from babblelab.evaluation.listening.whisper import choice
from babblelab.evaluation.listening.whisper.choice import (
    ChoiceScorer,
    compute_log_likelihoods,
)
from babblelab.stimuli.errors import InputError


@pytest.fixture
def scorer(transcriber):
    return ChoiceScorer(transcriber)


def test_list_equivalent_spellings_monosyllable_returns_only_same_phones():
    assert {"hade", "haid"} <= set(list_equivalent_spellings("hayed", lambda _: False))
    assert {"too", "2"} <= set(list_equivalent_spellings("two", lambda _: True))
    assert "hood" not in list_equivalent_spellings("who'd", lambda _: True)


@pytest.mark.slow
def test_estimate_log_priors_favours_frequent_word_regardless_of_earlier_clips(scorer, clips):
    closed_set = ClosedSet(("booed", "good"))
    booed_prior, good_prior = scorer.estimate_log_priors(closed_set).tolist()
    assert good_prior > booed_prior + 2
    scorer.score_choices(clips["water"], ClosedSet(("water", "yellow")))
    scorer._log_priors.clear()
    assert scorer.estimate_log_priors(closed_set).tolist() == [booed_prior, good_prior]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("word", "closed_set"),
    [
        ("seven", ClosedSet(("fellow", "heaven", "seven", "yellow"))),
        ("yellow", ClosedSet(("fellow", "heaven", "seven", "yellow"))),
        ("window", ClosedSet(("widow", "willow", "window"), "please select the word")),
    ],
)
def test_score_choices_clear_speech_ranks_spoken_word_first(scorer, clips, word, closed_set):
    scores = scorer.score_choices(clips[closed_set.add_carrier(word)], closed_set)
    assert closed_set.choices[np.argmax(scores.values)] == word


def test_score_choices_choice_over_context_length_raises(scorer, clips):
    with pytest.raises(InputError, match="too long for Whisper"):
        scorer.score_choices(clips["water"], ClosedSet(("water", "on and " * 300 + "on")))


@pytest.mark.slow
@pytest.mark.parametrize("max_nodes", [512, 12], ids=["one large tree", "many small trees"])
def test_compute_log_likelihoods_prefix_tree_matches_separate_passes(
    transcriber, clips, monkeypatch, max_nodes
):
    monkeypatch.setattr(choice, "MAX_TREE_NODES", max_nodes)
    network, tokenizer = transcriber.float32_network, transcriber.tokenizer
    features = transcriber.encode_clips(network, [clips["water"]])
    start_tokens, end_tokens = tokenizer.sot_sequence_including_notimestamps, torch.tensor([0, 13])
    texts = [" water", " water under the bridge", " Waughter", " water under", " daughter" * 60]
    transcripts = [tuple(tokenizer.encode(text)) for text in texts]
    log_likelihoods = compute_log_likelihoods(network, features[0], start_tokens, transcripts, end_tokens)
    for transcript, actual in zip(transcripts, log_likelihoods, strict=True):
        logits = transcriber.model.decoder(torch.tensor([start_tokens + transcript]), features)[0]
        log_probabilities = logits.log_softmax(-1)
        expected = log_probabilities[-1, end_tokens].logsumexp(0) + sum(
            log_probabilities[index, token] for index, token in enumerate(transcript, len(start_tokens) - 1)
        )
        assert float(actual) == pytest.approx(float(expected), abs=0.02)


def test_score_choices_language_unknown_to_whisper_raises(scorer, clips):
    with pytest.raises(InputError, match="does not know Esperanto"):
        scorer.score_choices(clips["water"], ClosedSet(("akvo", "flava"), language="eo"))
