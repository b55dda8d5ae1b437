import json
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from click.testing import CliRunner
from scipy.io import netcdf_file

from babblelab.app.cli import main
from babblelab.learner.inversion.inverting import invert, list_originals
from babblelab.learner.inversion.output.tract_file import read_tract
from babblelab.learner.inversion.settings import Settings
from babblelab.stimuli.audio import read_audio, write_audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.sets import read_set, write_manifest
from tests.stimuli.singing import sing_vowel

SETTINGS = Settings(steps=20)


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    """A directory whose stimulus set `sung` has two valid recordings and three invalid ones."""
    root = tmp_path_factory.mktemp("invert")
    vowel, directory = sing_vowel("a", np.full(4800, 200.0)), root / "sung"
    write_audio(directory / "ah.flac", vowel)
    soundfile.write(directory / "stereo.wav", np.column_stack([vowel.samples, -vowel.samples]), 16_000)
    soundfile.write(directory / "quiet.wav", np.zeros(8000), 16_000)
    (directory / "empty.wav").touch()
    (directory / "text.wav").write_text("not audio")
    file_names = ("empty.wav", "ah.flac", "quiet.wav", "text.wav", "stereo.wav")
    write_manifest(
        directory, [{"file": name, "text": "ah", "speaker": "s1", "room": "booth"} for name in file_names]
    )
    return root


@pytest.fixture(scope="module")
def command_result(run_directory):
    """The result of `babblelab invert` from `sung` to `out`."""
    paths = [str(run_directory / "sung"), "--out", str(run_directory / "out")]
    return CliRunner().invoke(main, ["invert", *paths, "--steps", "20", "--jobs", "1"])


@pytest.fixture
def output_directory(run_directory, command_result):
    return run_directory / "out"


@pytest.fixture
def run_copy(run_directory, command_result, tmp_path):
    """A copy of the completed run, which a test may modify."""
    return Path(shutil.copytree(run_directory, tmp_path / "copy"))


@pytest.mark.slow
def test_invert_command_invalid_files_are_reported_and_others_inverted(command_result, output_directory):
    assert command_result.exit_code == 1
    assert "3 of 5 recordings could not be inverted" in command_result.output
    for expected_message in ("it is empty", "quiet.wav: the recording is silent", "not audio"):
        assert expected_message in command_result.output
    mono, stereo = read_set(output_directory)
    assert (mono.file, stereo.file) == ("ah.wav", "stereo.wav")
    assert (mono.text, mono.condition, mono.speaker, mono.extra["room"]) == (
        "ah",
        "sung-field",
        "s1",
        "booth",
    )
    assert json.loads((output_directory / "inversion.json").read_text())["settings"]["steps"] == 20


@pytest.mark.parametrize(
    "option",
    ["--steps=0", "--length-cm=170", "--length-cm=nan", "--rate-hz=44", "--window-ms=5", "--device=abacus"],
)
def test_invert_command_invalid_option_fails_before_writing(run_directory, tmp_path, option):
    arguments = ["invert", str(run_directory / "sung"), "--out", str(tmp_path / "out"), option]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 1
    assert result.output.startswith("Error: ")
    assert not (tmp_path / "out").exists()


def test_invert_partial_output_fits_only_missing_recordings_identically(output_directory, run_copy):
    (run_copy / "out" / "ah.wav").unlink()
    (run_copy / "out" / "manifest.csv").unlink()
    expected_mtime_ns = (run_copy / "out" / "stereo.wav").stat().st_mtime_ns

    sources = [run_copy / "sung" / "ah.flac", run_copy / "sung" / "stereo.wav"]
    assert len(invert(sources, run_copy / "out", SETTINGS)) == 2

    assert (run_copy / "out" / "stereo.wav").stat().st_mtime_ns == expected_mtime_ns
    for name in ("ah.wav", "manifest.csv"):
        assert (run_copy / "out" / name).read_bytes() == (output_directory / name).read_bytes()


def test_invert_output_of_different_settings_raises_input_error(run_copy):
    with pytest.raises(InputError, match="other settings"):
        invert(run_copy / "sung", run_copy / "out", Settings(steps=21))


def test_invert_output_with_unrelated_files_raises_input_error(run_copy):
    with pytest.raises(InputError, match="other work"):
        invert(run_copy / "sung", run_copy / "sung")


def test_invert_output_of_different_audio_raises_input_error(run_copy):
    write_audio(run_copy / "ah.wav", sing_vowel("i", np.full(1600, 200.0)))
    with pytest.raises(InputError, match="was not made from"):
        invert(run_copy / "ah.wav", run_copy / "out", SETTINGS)


def test_list_originals_without_text_uses_file_name(run_copy):
    directory, unlisted_path = run_copy / "sung", run_copy / "good_night_2.wav"
    write_manifest(directory, [{"file": "stereo.wav", "text": "ah"}, {"file": "quiet.wav", "text": ""}])
    assert [original.text for original in list_originals(directory)] == ["ah", "quiet"]

    write_audio(unlisted_path, sing_vowel("i", np.full(1600, 200.0)))
    originals = list_originals([directory / "stereo.wav", unlisted_path, unlisted_path])
    assert [original.text for original in originals] == ["ah", "good night"]


def test_list_originals_missing_file_raises_input_error(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        list_originals(tmp_path / "missing.wav")


def test_tract_file_from_invert_has_axes_and_units_and_reproduces_audio(output_directory):
    with netcdf_file(output_directory / "ah.tract.nc", mmap=False) as file:
        assert file.variables["area_cm2"].dimensions == ("time", "place")
        assert all(variable.units for variable in file.variables.values())
    samples = read_tract(output_directory / "ah.tract.nc").render().samples[:4800]
    assert np.abs(samples - read_audio(output_directory / "ah.wav").samples).max() < 1e-4


def test_read_tract_format_1_is_readable():
    tract = read_tract(Path(__file__).with_name("format-1.tract.nc"))
    assert tract.arrays["area_cm2"].shape == (len(tract.arrays["time"]), 32)
    assert tract.render().samples.std() > 0.01


@pytest.mark.parametrize("byte_count", [0, 3, 100, 2000])
def test_read_tract_truncated_file_raises_error_naming_it(output_directory, tmp_path, byte_count):
    (tmp_path / "truncated.nc").write_bytes((output_directory / "ah.tract.nc").read_bytes()[:byte_count])
    with pytest.raises(InputError, match=r"truncated\.nc"):
        read_tract(tmp_path / "truncated.nc")


def test_animation_from_invert_has_motion_and_audio(output_directory):
    path = output_directory / "ah.mp4"
    with av.open(path) as container:
        frames = [frame.to_ndarray(format="gray").astype(int) for frame in container.decode(video=0)]
    assert len(frames) == 8
    assert np.abs(frames[0] - frames[-1]).max() > 50
    assert read_audio(path).samples.std() > 0.05
