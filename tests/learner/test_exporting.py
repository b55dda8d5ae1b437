"""`export`: tract sequences and TextGrids."""

import json
import shutil
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
from praatio.textgrid import openTextgrid

from babblelab.learner.exports.exporting import export
from babblelab.learner.rendering import render
from babblelab.learner.speakers.speaker import load_adult_speaker
from babblelab.stimuli.audio import read_audio
from babblelab.stimuli.errors import InputError
from tests.learner.example_sets import STORED_SET_DIRECTORY, run_command

SYNTHESIS_SCRIPT = """
import sys, vocaltractlab_cython as vtl
vtl.VocalTractLabApi._close()
vtl.VocalTractLabApi._initialize(sys.argv[1])
vtl.motor_file_to_audio_file(*sys.argv[2:])
"""


@pytest.fixture
def source_directory(tmp_path):
    return shutil.copytree(STORED_SET_DIRECTORY, tmp_path / "learned")


@pytest.mark.slow
def test_export_tract_sequence_synthesised_by_vocaltractlab_matches_token(source_directory, tmp_path):
    """The set's speaker file disables the automatic tongue root, which the export must enable."""
    speaker_xml = load_adult_speaker().xml.replace('automatic_calc="1"', 'automatic_calc="0"')
    assert speaker_xml != load_adult_speaker().xml
    (source_directory / "speaker.xml").write_text(speaker_xml)
    (stimulus,) = export(str(source_directory), str(tmp_path / "out"))
    paths = [tmp_path / "out" / stimulus.extra[column] for column in ("speaker_file", "tract_sequence")]
    subprocess.run([sys.executable, "-c", SYNTHESIS_SCRIPT, *paths, tmp_path / "vtl.wav"], check=True)
    expected = render(source_directory / "bud_1.gesture.json").samples
    assert np.corrcoef(read_audio(tmp_path / "vtl.wav").samples, expected)[0, 1] > 0.99


@pytest.mark.parametrize("onset_s", [None, 5.0])
def test_export_textgrid_phones_cover_audio(source_directory, tmp_path, onset_s):
    if onset_s:  # the last movements start after the end of the audio
        gesture_path = source_directory / "bud_1.gesture.json"
        document = json.loads(gesture_path.read_text())
        for target in document["tiers"]["tract"]["targets"][-2:]:
            target["onset_s"] = onset_s
        gesture_path.write_text(json.dumps(document))
    output_directory = tmp_path / "out"

    result = run_command("export", source_directory, "--out", output_directory)

    assert result.exit_code == 0, result.output
    textgrid = openTextgrid(str(output_directory / "bud_1.TextGrid"), includeEmptyIntervals=True)
    phones = textgrid.getTier("phones").entries
    assert [phone.label for phone in phones] == ["B", "AH1", "D"]
    assert (phones[0].start, phones[-1].end) == (0, read_audio(output_directory / "bud_1.wav").duration_s)
    assert all(previous.start < previous.end == current.start for previous, current in pairwise(phones))
    assert [entry.label for entry in textgrid.getTier("tract targets").entries][:3] == ["B", "AH", "AH glide"]
    with pytest.raises(InputError, match="holds other work"):
        export(source_directory, output_directory)
