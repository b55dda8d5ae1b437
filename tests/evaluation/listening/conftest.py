import shutil

import pytest

from babblelab.evaluation.listening.recogniser import read_clip
from babblelab.evaluation.listening.whisper.dictation import WhisperTranscriber
from babblelab.evaluation.listening.whisper.recogniser import find_checkpoint
from babblelab.stimuli.reference import reference

TEXTS = ["yellow", "seven", "water", "please select the word window"]


@pytest.fixture(autouse=True)
def isolated_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BABBLELAB_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def speech_paths(tmp_path_factory):
    """The path of a text-to-speech recording of each of `TEXTS`."""
    stimuli = reference(TEXTS, tmp_path_factory.mktemp("speech") / "set")
    return {stimulus.text: stimulus.path for stimulus in stimuli}


@pytest.fixture(scope="session")
def clips(speech_paths):
    return {text: read_clip(path) for text, path in speech_paths.items()}


@pytest.fixture
def set_directory(speech_paths, tmp_path):
    """A stimulus set of two words, with no manifest."""
    directory = tmp_path / "words"
    directory.mkdir()
    for word in ("water", "yellow"):
        shutil.copy(speech_paths[word], directory / f"{word}.wav")
    return directory


@pytest.fixture(scope="session")
def transcriber():
    """Whisper tiny, in the fastest precision."""
    return WhisperTranscriber(find_checkpoint("tiny").path)
