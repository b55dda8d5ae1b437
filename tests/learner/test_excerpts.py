"""`excerpt`: cutting tokens from a corpus."""

import shutil

import pytest

from babblelab.learner.excerpts import excerpt
from babblelab.stimuli.audio import read_audio
from babblelab.stimuli.sets import write_manifest

pytestmark = pytest.mark.usefixtures("align_extra")


def test_excerpt_untranscribed_recording_is_skipped(tts_set, tmp_path):
    corpus = shutil.copytree(tts_set.folder, tmp_path / "corpus")
    rows = [{"file": stimulus.file, "text": stimulus.text.replace("moon", "")} for stimulus in tts_set]
    write_manifest(corpus, rows)
    source = list(tts_set)[1]
    (token,) = excerpt(["Ship", "moon"], corpus, tmp_path / "tokens")
    assert (token.text, token.extra["source"]) == ("ship", source.file)
    assert 0.2 < read_audio(token.path).duration_s <= read_audio(source.path).duration_s


def test_excerpt_single_string_is_one_word(tts_set, tmp_path):
    assert [token.text for token in excerpt("ship", str(tts_set.folder), str(tmp_path / "tokens"))] == [
        "ship"
    ]
