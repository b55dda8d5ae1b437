"""Learned sets and helpers shared by the tests of `learn`, `speak`, `render`, `draw` and `export`."""

from functools import cache
from pathlib import Path

from click.testing import CliRunner

from babblelab.app.cli import main
from babblelab.learner.learning import learn
from babblelab.learner.settings import Settings

STORED_SET_DIRECTORY = Path(__file__).parent / "formats" / "1"  # one token of "bud", in gesture format 1
EXAMPLE_WORDS = ["bad", "Good"]
EXAMPLE_SENTENCE = "Bad dog, *eat* it!"
EXAMPLE_SETTINGS = Settings(trials=64)


@cache
def learn_example_set(parent_directory):
    """Learn two tokens of each example word, once per session. Tests must not modify the directory."""
    directory = parent_directory / "é set"
    learn(EXAMPLE_WORDS, directory, EXAMPLE_SETTINGS, tokens=2, jobs=2)
    return directory


@cache
def learn_sentence_set(parent_directory):
    """Create a set of one sentence without a search, once per session. Tests must not modify it."""
    directory = parent_directory / "sentence set"
    learn(EXAMPLE_SENTENCE, directory, Settings(trials=0, rate=1.2, pitch_hz=140), jobs=1)
    return directory


def run_command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
