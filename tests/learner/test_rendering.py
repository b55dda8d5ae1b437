"""`render`: audio from gesture files."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

from babblelab.learner.rendering import render
from babblelab.stimuli.audio import read_audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.sets import read_set
from tests.learner.example_sets import STORED_SET_DIRECTORY, learn_example_set, run_command

IMPORT_SCRIPT = """
import sys
import babblelab.learner.exports.exporting, babblelab.learner.pictures.drawing, babblelab.learner.rendering
print("torch" in sys.modules)
"""


@pytest.fixture
def example_set(tmp_path_factory):
    return learn_example_set(tmp_path_factory.getbasetemp())


@pytest.mark.slow
def test_render_unedited_gesture_reproduces_token_audio(example_set, tmp_path):
    output_path = tmp_path / "rendered.wav"
    assert run_command("render", example_set / "bad_2.gesture.json", "--out", output_path).exit_code == 0
    assert output_path.read_bytes() == (example_set / "bad_2.wav").read_bytes()
    assert (
        "already exists"
        in run_command("render", example_set / "bad_1.gesture.json", "--out", output_path).output
    )


@pytest.mark.slow
def test_render_format_1_gesture_matches_stored_audio():
    (stimulus,) = read_set(STORED_SET_DIRECTORY)
    samples = render(STORED_SET_DIRECTORY / stimulus.extra["gesture"]).samples
    assert np.corrcoef(samples, read_audio(stimulus.path).samples)[0, 1] > 0.99


@pytest.mark.parametrize(
    ("old_text", "new_text", "expected_message"),
    [
        ('"tau_s": ', '"tau_s": -', "tiers.tract.targets.0.tau_s"),
        ('"PR"', '"XX"', "each of these"),
        ("{", "", "not JSON"),
    ],
)
def test_render_invalid_gesture_raises_with_cause(
    old_text, new_text, expected_message, example_set, tmp_path
):
    path = shutil.copytree(example_set, tmp_path / "copy") / "bad_1.gesture.json"
    path.write_text(path.read_text().replace(old_text, new_text))
    with pytest.raises(InputError, match=expected_message):
        render(path)


@pytest.mark.slow
def test_render_export_and_draw_modules_do_not_import_torch():
    assert subprocess.check_output([sys.executable, "-c", IMPORT_SCRIPT], text=True).strip() == "False"
