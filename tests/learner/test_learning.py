"""`learn`: the files of a set, resuming a run, and input validation."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from filelock import FileLock
from PIL import Image

from babblelab.learner.feedback.losses import DEFAULT_RECOGNISER_PATH
from babblelab.learner.learning import learn
from babblelab.learner.settings import Settings
from babblelab.stimuli.audio import read_audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.sets import read_set, write_manifest
from tests.learner.example_sets import EXAMPLE_SETTINGS, EXAMPLE_WORDS, learn_example_set, run_command

INVALID_WORD_SCRIPT = """
import sys
from babblelab.learner.learning import learn
from babblelab.stimuli.errors import InputError
try:
    learn("hmm", sys.argv[1])
except InputError:
    print("torch" in sys.modules)
"""


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if not path.name.startswith(".")}


@pytest.fixture
def example_set(tmp_path_factory):
    return learn_example_set(tmp_path_factory.getbasetemp())


@pytest.fixture
def set_copy(example_set, tmp_path):
    return shutil.copytree(example_set, tmp_path / "copy")


@pytest.mark.slow
def test_learn_each_token_writes_audio_gesture_curve_and_figures(example_set):
    stimuli = list(read_set(example_set))
    assert [(stimulus.file, stimulus.text, stimulus.extra["seed"]) for stimulus in stimuli] == [
        ("bad_1.wav", "bad", "0"),
        ("bad_2.wav", "bad", "1"),
        ("good_1.wav", "good", "0"),
        ("good_2.wav", "good", "1"),
    ]
    assert stimuli[2].phones == ("G", "UH1", "D")
    assert 0.3 < read_audio(stimuli[0].path).duration_s < 0.8
    assert stimuli[0].path.read_bytes() != stimuli[1].path.read_bytes()
    assert len((example_set / "bad_1.curve.csv").read_text().splitlines()) == 1 + EXAMPLE_SETTINGS.trials
    for figure_name in ("curve", "spectrogram", "tract"):
        with Image.open(example_set / f"bad_1.{figure_name}.png") as image:
            assert np.asarray(image.convert("L")).std() > 5
    assert len(json.loads((example_set / "learning.json").read_text())["models"]["recogniser"]) == 64


@pytest.mark.slow
def test_learn_interrupted_on_one_core_resumes_to_identical_set(example_set, tmp_path):
    arguments = ["learn", *EXAMPLE_WORDS, "--trials", "64", "--jobs", "1", "--out", str(tmp_path)]
    with subprocess.Popen(
        [sys.executable, "-m", "babblelab.app", *arguments],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits SIG_IGN
    ) as process:
        while not (tmp_path / "manifest.csv").exists() and process.poll() is None:
            time.sleep(0.02)
        os.killpg(process.pid, signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert len(read_set(tmp_path)) == 1
    modification_time_ns = (tmp_path / "bad_1.wav").stat().st_mtime_ns

    assert run_command(*arguments).exit_code == 0

    assert (tmp_path / "bad_1.wav").stat().st_mtime_ns == modification_time_ns
    expected_files = {name: content for name, content in read_files(example_set).items() if "_2." not in name}
    rows = expected_files["manifest.csv"].splitlines(keepends=True)
    expected_files["manifest.csv"] = b"".join(row for row in rows if b"_2." not in row)
    assert read_files(tmp_path) == expected_files


@pytest.mark.slow
def test_learn_same_word_and_seed_in_other_run_gives_identical_audio(example_set, tmp_path):
    learn("good", tmp_path, Settings(trials=64, seed=1, pictures=False))
    assert (tmp_path / "good_1.wav").read_bytes() == (example_set / "good_2.wav").read_bytes()


@pytest.mark.slow
def test_learn_new_words_in_existing_set_preserves_edited_manifest(set_copy, caplog):
    write_manifest(set_copy, [stimulus.to_row() | {"note": "edited"} for stimulus in read_set(set_copy)])
    extended_set = learn([("zog", "z aa1 g"), "dod"], set_copy, Settings(trials=64, pictures=False), jobs=1)
    stimuli = {stimulus.text: stimulus for stimulus in extended_set}
    assert stimuli["bad"].extra["note"] == "edited"
    sources = [stimuli[word].extra["phones_source"] for word in ("bad", "zog", "dod")]
    assert sources == ["dictionary", "user", "guessed"]
    assert "'dod' is not in the lexicon" in caplog.text


@pytest.mark.slow
def test_learn_with_text_arguments_matches_command(tmp_path):
    lexicon_path, words_path = tmp_path / "lexicon.txt", tmp_path / "words.txt"
    lexicon_path.write_text("zog Z UW1 G\n")
    words_path.write_text("zog\n")
    settings = Settings(trials=0, objectives="none", pictures=False)
    python_directory, command_directory = tmp_path / "python", tmp_path / "command"

    _, zog = learn(
        "bee", str(python_directory), settings, jobs=1, lexicon=str(lexicon_path), words_file=str(words_path)
    )
    options = ["--trials", 0, "--objectives", "none", "--no-pictures", "--jobs", 1]
    run_command(
        "learn",
        "bee",
        *options,
        "--lexicon",
        lexicon_path,
        "--words-file",
        words_path,
        "--out",
        command_directory,
    )

    assert zog.phones == ("Z", "UW1", "G")
    assert read_files(python_directory) == read_files(command_directory)


@pytest.mark.slow
def test_learn_with_vtl_engine_needs_no_tract_model(tmp_path):
    (stimulus,) = learn("bee", tmp_path, Settings(trials=3, engine="vtl", pictures=False))
    assert stimulus.extra["trials"] == "3"
    assert json.loads((tmp_path / "learning.json").read_text())["models"]["tract_model"] is None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "expected_message"),
    [(["--trials", 65], "trials was 64, is now 65"), (["--trials", 64, "--seed", 3], "seed was 0, is now 3")],
)
def test_learn_changed_settings_leaves_set_unchanged(options, expected_message, set_copy, example_set):
    assert expected_message in run_command("learn", "bad", "--out", set_copy, *options).output
    assert read_files(set_copy) == read_files(example_set)


@pytest.mark.slow
def test_learn_changed_model_or_pronunciation_leaves_set_unchanged(set_copy, example_set, tmp_path):
    weights = bytearray(DEFAULT_RECOGNISER_PATH.read_bytes())
    weights[-2] ^= 1
    (tmp_path / "recogniser.safetensors").write_bytes(weights)
    with pytest.raises(InputError, match="recogniser was"):
        learn("bad", set_copy, Settings(trials=64, recogniser=tmp_path / "recogniser.safetensors"))
    with pytest.raises(InputError, match="as B AE1 D, not as B AA1 D"):
        learn([("bad", "B AA1 D")], set_copy, EXAMPLE_SETTINGS)
    assert read_files(set_copy) == read_files(example_set)


def test_learn_user_recording_in_set_is_not_overwritten(set_copy):
    (set_copy / "bed_1.wav").write_text("user data")
    with pytest.raises(InputError, match=r"bed_1\.wav has no gesture"):
        learn("bed", set_copy, EXAMPLE_SETTINGS)
    assert (set_copy / "bed_1.wav").read_text() == "user data"


def test_learn_locked_directory_raises(set_copy):
    with FileLock(set_copy / ".lock"), pytest.raises(InputError, match="Another run"):
        learn("bed", set_copy, EXAMPLE_SETTINGS)


def test_learn_directory_with_unrelated_files_is_unchanged(tmp_path):
    (tmp_path / "bad.wav").write_text("user data")
    assert "holds other work (bad.wav)" in run_command("learn", "bad", "--out", tmp_path).output
    assert [path.read_text() for path in tmp_path.iterdir()] == ["user data"]


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["bad", "日本"], "日本"),
        (["bad", "hmm"], "'hmm' (HH M) has no vowel"),
        (["intelligibility", "--motor", "xu"], "up to 3 syllables"),
        ([], "no words"),
        (["--words-file", "absent.txt"], "absent.txt"),
        (["bad", "--recogniser", "absent.safetensors"], "absent.safetensors is missing"),
        (["bad", "--tract-model", __file__], "is not a model"),
        (["bad", "--speaker", "giant"], "no speaker or file giant"),
        (["bad", "--trials", -1], "from 0 to"),
        (["bad", "--tokens", 10**9], "100,000 tokens"),
    ],
)
def test_learn_invalid_input_fails_before_writing(arguments, expected_message, tmp_path):
    result = run_command("learn", *arguments, "--out", tmp_path / "set")
    assert result.exit_code == 1
    assert expected_message in result.output
    assert not (tmp_path / "set").exists()


@pytest.mark.slow
def test_learn_invalid_word_raises_before_importing_torch(tmp_path):
    output = subprocess.check_output([sys.executable, "-c", INVALID_WORD_SCRIPT, tmp_path], text=True)
    assert output.strip() == "False"


def test_learn_command_lower_case_abbreviation_stops_before_writing(tmp_path):
    result = run_command("learn", "ba", "--out", tmp_path / "out")
    assert (result.exit_code, "'ba' would be pronounced letter by letter" in result.output) == (1, True)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_learn_single_pair_learns_one_word_and_logs_its_phones(tmp_path, caplog):
    with caplog.at_level("INFO", "babblelab"):
        (stimulus,) = learn(("ba", "B AA1"), tmp_path, Settings(trials=0, pictures=False), jobs=1)
    assert (stimulus.text, stimulus.phones) == ("ba", ("B", "AA1"))
    assert "ba: B AA1 (user)" in caplog.messages
