"""Run metadata and incremental manifests."""

import json

import pytest

from babblelab.learner.runs.directory import IncrementalManifest, open_run_directory
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.sets import read_set, write_manifest


def store_metadata(directory, trials=1, **templates):
    """Open `directory` for a run, and return the metadata that it then contains."""
    metadata = {"format": 1, "settings": {"trials": trials}, "models": {}, "templates": templates}
    with open_run_directory(directory / "learning.json", metadata):
        return json.loads((directory / "learning.json").read_text())


def test_open_run_directory_after_first_token_accepts_only_new_templates(tmp_path):
    store_metadata(tmp_path, trials=5)
    assert store_metadata(tmp_path, bad="a")["settings"] == {"trials": 1}
    (tmp_path / "bad_1.wav").touch()
    assert store_metadata(tmp_path, good="b")["templates"] == {"bad": "a", "good": "b"}
    with pytest.raises(InputError, match="the template of 'bad' was a, is now c"):
        store_metadata(tmp_path, bad="c")
    with pytest.raises(InputError, match="trials was 1, is now 5"):
        store_metadata(tmp_path, trials=5)


def test_incremental_manifest_deleted_audio_drops_row(tmp_path):
    write_manifest(tmp_path, [{"file": f"{word}.wav", "text": word, "note": "edited"} for word in "ab"])
    for word in "bc":
        (tmp_path / f"{word}.wav").touch()
    manifest = IncrementalManifest(tmp_path, {"c.wav": "c"}, lambda text: {"file": "c.wav", "text": text})
    manifest.add_item("c")
    assert [(stimulus.text, stimulus.extra["note"]) for stimulus in read_set(tmp_path)] == [
        ("b", "edited"),
        ("c", ""),
    ]
