"""Fixtures for the learner's tests: loaded models, engines, reference recordings and short searches."""

import os
import shutil
from itertools import pairwise

import numpy as np
import pytest
import torch
from praatio import textgrid

from babblelab.learner import token_learning
from babblelab.learner.engines.fast import FastEngine
from babblelab.learner.engines.vtl import VtlEngine
from babblelab.learner.settings import Settings
from babblelab.learner.token_tasks import build_token_tasks
from babblelab.learner.training.provisioning import prepare_learner
from babblelab.stimuli.lexicon import Lexicon
from babblelab.stimuli.reference import reference


@pytest.fixture(scope="session")
def learner():
    return prepare_learner(Settings())


@pytest.fixture(scope="session")
def vtl_engine(learner):
    return VtlEngine(learner.speaker)


@pytest.fixture(scope="session")
def fast_engine(learner):
    return FastEngine(learner.speaker, learner.geometry, np.random.default_rng(0))


@pytest.fixture(scope="session")
def recogniser(learner):
    return learner.perception_model


@pytest.fixture(scope="session")
def tts_set(tmp_path_factory):
    """A stimulus set of four words from a text-to-speech voice."""
    return reference(("bad", "ship", "moon", "good"), tmp_path_factory.mktemp("speech") / "set")


@pytest.fixture
def annotated_set_factory(tts_set, tmp_path):
    """A function that gives "bad" a TextGrid in a copy of `tts_set`, and returns the copy's directory."""
    directory = shutil.copytree(tts_set.folder, tmp_path / "templates")
    path = directory / next(iter(tts_set)).path.with_suffix(".TextGrid").name

    def write_textgrid(*boundaries_s, encoding="utf-8", file_format="long_textgrid"):
        grid = textgrid.Textgrid()
        grid.addTier(textgrid.IntervalTier("word", [(boundaries_s[0], boundaries_s[-1], "bad")], 0, 9))
        intervals = [(start_s, end_s, "æ") for start_s, end_s in pairwise(boundaries_s)]
        grid.addTier(textgrid.IntervalTier("1", intervals, 0, 9))
        grid.save(str(path), file_format, includeBlankSpaces=True)
        path.write_text(path.read_text("utf-8"), encoding)
        return directory

    return write_textgrid


@pytest.fixture(scope="session")
def search_runner():
    """A function that searches for a word, by default from the neutral shape, and returns the passes."""

    def run_search(word, trial_count, **overrides):
        settings = Settings(trials=trial_count, **{"start": "neutral", "seed": 1} | overrides)
        tasks = build_token_tasks([word], 1, settings, Lexicon())
        return token_learning.run_search_passes(prepare_learner(settings, tasks), tasks[0])

    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)  # as in a worker; more threads are slower on batches this small
    yield run_search
    torch.set_num_threads(thread_count)


@pytest.fixture(scope="session")
def align_extra():
    """Skip the test if the `align` extra is not installed, except in CI."""
    if os.environ.get("CI") != "true":
        pytest.importorskip("pocketsphinx")
