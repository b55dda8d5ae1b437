"""`speak`: new words from the phones of a learned set."""

import shutil

import pytest

from babblelab.learner.gesture_file import read_gesture
from babblelab.learner.speaking import speak
from babblelab.stimuli.sets import read_set
from tests.learner.example_sets import learn_example_set, run_command


@pytest.fixture
def example_set(tmp_path_factory):
    return learn_example_set(tmp_path_factory.getbasetemp())


@pytest.mark.slow
def test_speak_new_words_reuses_learned_phones_without_search(example_set, tmp_path):
    options = ["--from", example_set, "--tokens", 2, "--jobs", 1, "--out", tmp_path]
    assert run_command("speak", "dab", "bad", *options).exit_code == 0
    assert [(stimulus.speaker, stimulus.extra["trials"]) for stimulus in read_set(tmp_path)] == [
        ("adult", "0")
    ] * 4
    donor = read_gesture(example_set / "bad_2.gesture.json")
    assert read_gesture(tmp_path / "dab_2.gesture.json").skill.phones[1] == donor.skill.phones[1]
    tract_controls, _ = read_gesture(tmp_path / "bad_2.gesture.json").build_gestures().sample_controls()
    expected_controls, _ = donor.build_gestures().sample_controls()
    assert tract_controls == pytest.approx(expected_controls, abs=0.01)
    assert "other settings" in run_command("learn", "dab", "--out", tmp_path).output


@pytest.mark.slow
def test_speak_single_word_and_lexicon_file_uses_that_pronunciation(example_set, tmp_path):
    (tmp_path / "lexicon.txt").write_text("zog G AE1 D\n")
    (stimulus,) = speak("zog", str(example_set), str(tmp_path / "out"), lexicon=str(tmp_path / "lexicon.txt"))
    assert stimulus.phones == ("G", "AE1", "D")


def test_speak_source_without_phone_or_gestures_fails_before_writing(example_set, tmp_path):
    output_directory = tmp_path / "new"
    assert (
        "'sad' needs S"
        in run_command("speak", "sad", "--from", example_set, "--out", output_directory).output
    )
    shutil.copy(example_set / "bad_1.wav", tmp_path)
    assert "no gestures" in run_command("speak", "bad", "--from", tmp_path, "--out", output_directory).output
    assert not output_directory.exists()
