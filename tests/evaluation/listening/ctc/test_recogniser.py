"""CTC recognisers, tested with wav2vec 2.0 base."""

import json

import numpy as np
import pytest

from babblelab.evaluation.listening.ctc.recogniser import find_model_directory
from babblelab.evaluation.listening.recognise import recognise
from babblelab.evaluation.listening.recogniser import CLIP_RATE_HZ, ClosedSet, create_recogniser
from babblelab.stimuli.audio import Audio
from babblelab.stimuli.errors import InputError

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def recogniser():
    return create_recogniser("wav2vec2")


@pytest.fixture
def model_directory(tmp_path):
    """A local copy of the model, made of links."""
    directory = tmp_path / "my-model"
    directory.mkdir()
    for path in find_model_directory("wav2vec2")[1].iterdir():
        (directory / path.name).symlink_to(path.resolve())
    return directory


@pytest.mark.parametrize("task", ["dictation", "choice"])
def test_recognise_clear_words_responds_correctly(recogniser, set_directory, task):
    responses = recognise(set_directory, model=recogniser, task=task)
    assert responses["response"].tolist() == ["water", "yellow"]
    assert set(responses["listener"]) == {"wav2vec2-base-960h"}


def test_score_choices_carrier_phrase_selects_keyword(recogniser, clips):
    closed_set = ClosedSet(("widow", "willow", "window"), "please select the word")
    scores = recogniser.score_choices(clips["please select the word window"], closed_set)
    assert np.argmax(scores.values) == 2


def test_score_choices_text_longer_than_frames_returns_finite_scores(recogniser):
    clip = Audio(np.full(1, 0.5, np.float32), CLIP_RATE_HZ)
    scores = recogniser.score_choices(clip, ClosedSet(("a", "on and " * 30 + "on"))).values
    assert np.isfinite(scores).all()
    assert scores[0] > scores[1]


def test_score_choices_character_outside_vocabulary_raises(recogniser, clips):
    with pytest.raises(InputError, match="cannot spell '水'"):
        recogniser.score_choices(clips["water"], ClosedSet(("water", "水")))


def test_create_recogniser_alias_id_and_directory_share_cache_identity(recogniser, model_directory):
    local_recogniser = create_recogniser(model_directory)
    assert local_recogniser.name == "my-model"
    assert local_recogniser.cache_identity == recogniser.cache_identity
    assert create_recogniser("facebook/wav2vec2-base-960h").cache_identity == recogniser.cache_identity


def test_create_recogniser_directory_without_weights_raises(model_directory):
    (model_directory / "model.safetensors").unlink()
    with pytest.raises(InputError, match=r"has no weights: model\.safetensors"):
        create_recogniser(model_directory)


def test_recognise_corrupt_weights_raises(model_directory, set_directory):
    (model_directory / "model.safetensors").unlink()
    (model_directory / "model.safetensors").write_text("not weights")
    with pytest.raises(InputError, match="my-model cannot be loaded"):
        recognise(set_directory, model=model_directory)


def test_create_recogniser_whisper_directory_is_not_ctc(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"architectures": ["WhisperForConditionalGeneration"]}))
    (tmp_path / "model.safetensors").touch()
    assert create_recogniser(tmp_path).name.startswith("whisper-")
