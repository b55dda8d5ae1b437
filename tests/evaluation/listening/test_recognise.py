"""The `recognise` function and command, with Whisper tiny."""

import hashlib
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from babblelab.app.cli import main
from babblelab.evaluation.listening.recognise import recognise
from babblelab.evaluation.listening.whisper import dictation
from babblelab.evaluation.listening.whisper.recogniser import find_checkpoint
from babblelab.stimuli.audio import Audio, write_audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.sets import read_set, write_manifest
from babblelab.stimuli.tables import read_table
from babblelab.stimuli.text import normalise_text


def run_command(*arguments):
    return CliRunner().invoke(main, ["recognise", "--model", "tiny", *map(str, arguments)])


def forbid_model_loading(monkeypatch):
    monkeypatch.setattr(dictation, "load_whisper", lambda _: pytest.fail("the model was loaded"))


def write_silence(path, duration_s=0.5):
    write_audio(path, Audio(np.zeros(round(duration_s * 16000), np.float32), 16000))


@pytest.fixture
def silent_directory(tmp_path):
    """A set of two silent clips, for tests that need no model to be loaded."""
    directory = tmp_path / "silent"
    directory.mkdir()
    for word in ("bad", "bed"):
        write_silence(directory / f"{word}.wav")
    return directory


@pytest.mark.slow
def test_recognise_command_dictation_writes_table_and_reruns_from_cache(set_directory, tmp_path, monkeypatch):
    write_silence(set_directory / "gap.wav")
    shared_cells = {"speaker": "s1", "loss": "-0.25", "task": "naming", "note": "=1+1"}
    rows = [
        {"file": "yellow.wav", "text": "yellow", "phones": "Y EH1 L OW0"},
        {"file": "gap.wav", "text": "bid", "phones": ""},
    ]
    write_manifest(set_directory, [row | shared_cells for row in rows])
    output_path = tmp_path / "new" / "responses.csv"
    assert run_command(set_directory, "--out", output_path).exit_code == 0
    speech_row, silence_row = read_table(output_path, ("target", "response")).to_dict("records")
    assert (normalise_text(speech_row["response"]), silence_row["response"]) == ("yellow", "")
    expected = {"listener_kind": "whisper-tiny", "task": "dictation", "stimulus": "yellow.wav"}
    expected |= {"condition": "words", "target_phones": "Y EH1 L OW0", "speaker": "s1", "loss": "-0.25"}
    assert expected.items() <= speech_row.items()
    expected_checksum = hashlib.sha256(find_checkpoint("tiny").path.read_bytes()).hexdigest()
    assert speech_row["model_checksum"] == silence_row["model_checksum"] == expected_checksum
    assert speech_row["manifest_task"] == "naming"
    assert "'=1+1" in output_path.read_text()

    first_output = output_path.read_bytes()
    forbid_model_loading(monkeypatch)
    assert run_command(set_directory, "--out", output_path).exit_code == 0
    assert output_path.read_bytes() == first_output


@pytest.mark.slow
def test_recognise_fully_cached_does_not_import_torch(set_directory):
    recognise(set_directory, model="tiny")
    script = (
        "import sys; from babblelab.evaluation.listening.recognise import recognise; "
        "print(all(recognise(sys.argv[1], model='tiny')['response']), 'torch' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, set_directory], text=True)
    assert output.split() == ["True", "False"]


@pytest.mark.slow
def test_recognise_command_carrier_phrase_reports_keyword_only(speech_paths, set_directory, tmp_path):
    shutil.copy(speech_paths["please select the word window"], set_directory / "a.wav")
    write_manifest(set_directory, [{"file": "a.wav", "text": "Please select the word widow."}])
    output_path = tmp_path / "responses.xlsx"
    for _ in range(2):
        options = ("--out", output_path, "--task", "choice", "--choices", "window, widow")
        assert run_command(set_directory, *options).exit_code == 0
    (row,) = read_table(output_path, ("target", "response")).to_dict("records")
    expected = {"target": "widow", "response": "window", "choices": "widow|window", "task": "choice"}
    assert (expected | {"carrier": "please select the word _"}).items() <= row.items()


def test_recognise_numeric_manifest_columns_are_parsed_but_written_verbatim(silent_directory, tmp_path):
    rows = [
        {"file": "bad.wav", "text": "bad", "token": "01", "item": "007", "loss": "0.50", "trials": "160"},
        {"file": "bed.wav", "text": "bed", "token": "2", "item": "8", "seed": "3", "snr_db": "-6"},
    ]
    write_manifest(silent_directory, rows)
    output_path = tmp_path / "responses.csv"
    for _ in range(2):  # the second run compares its rows with the existing file
        responses = recognise(silent_directory, output_path, model="tiny")
    expected = pd.DataFrame(
        {
            "loss": [0.5, np.nan],
            "trials": pd.array([160, None], "Int64"),
            "seed": pd.array([None, 3], "Int64"),
            "snr_db": pd.array([None, -6], "Int64"),
            "duration_ms": [500, 500],
            "token": ["01", "2"],
            "item": ["007", "8"],
        }
    )
    pd.testing.assert_frame_equal(responses[expected.columns], expected)
    assert read_table(output_path)[["loss", "trials"]].values.tolist() == [["0.50", "160"], ["", ""]]


@pytest.mark.parametrize("choices", ["bad,bed,bid", "bad | bed | bid", ("bid", "bed", "bad")])
def test_recognise_choices_as_text_or_sequence_gives_same_closed_set(silent_directory, choices):
    responses = recognise(silent_directory, model="tiny", task="choice", choices=choices)
    assert responses["choices"].tolist() == ["bad|bed|bid"] * 2


def test_recognise_choices_file_extends_choices(silent_directory, tmp_path):
    word_list_path = tmp_path / "choices.txt"
    word_list_path.write_text("bed\nbud\n")
    responses = recognise(
        silent_directory, model="tiny", task="choice", choices="bad", choices_file=str(word_list_path)
    )
    assert responses["choices"].tolist() == ["bad|bed|bud"] * 2


def test_recognise_set_as_string_object_or_list_gives_same_table(silent_directory, tmp_path):
    expected = recognise([silent_directory], model="tiny")
    for sets in (str(silent_directory), read_set(silent_directory), [read_set(silent_directory)]):
        pd.testing.assert_frame_equal(
            recognise(sets, str(tmp_path / "responses.csv"), model="tiny"), expected
        )


@pytest.mark.slow
def test_recognise_interrupted_run_resumes_from_cache(set_directory, tmp_path, monkeypatch):
    finalise_result, calls = dictation.WhisperTranscriber._finalise_result, []

    def interrupt_second_call(self, *arguments):
        calls.append(arguments)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return finalise_result(self, *arguments)

    monkeypatch.setattr(dictation.WhisperTranscriber, "_finalise_result", interrupt_second_call)
    assert run_command(set_directory, "--out", tmp_path / "responses.csv").exit_code == 1
    assert not (tmp_path / "responses.csv").exists()
    assert len(recognise(set_directory, model="tiny")) == 2
    assert len(calls) == 3


@pytest.mark.slow
def test_recognise_existing_output_is_replaced_only_by_superset(set_directory, tmp_path, monkeypatch):
    output_path = tmp_path / "responses.csv"
    (set_directory / "water.wav").unlink()
    recognise(set_directory, output_path, model="tiny")
    forbid_model_loading(monkeypatch)
    shutil.copy(set_directory / "yellow.wav", set_directory / "yellow_2.wav")
    assert len(recognise(set_directory, output_path, model="tiny")) == 2

    edited_csv = read_table(output_path, ("target", "response")).assign(response="mellow").to_csv(index=False)
    for content in (edited_csv, "target,response,listener\nbid,bed,p1\n", "notes on the experiment\n"):
        output_path.write_text(content)
        with pytest.raises(InputError, match=r"responses\.csv already holds"):
            recognise(set_directory, output_path, model="tiny")
        assert output_path.read_text() == content
    assert len(recognise(set_directory, output_path, model="tiny", overwrite=True)) == 2

    write_audio(set_directory / "yellow.wav", Audio(np.linspace(-1, 1, 9000, dtype=np.float32), 16000))
    with pytest.raises(InputError, match="row 2 is not part of this run"):
        recognise(set_directory, output_path, model="tiny")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model", "smal"], "no Whisper model 'smal'"),
        (["--choices", "water,yellow"], "Add --task choice"),
        (["--device", "abacus"], "cannot use the device 'abacus'"),
        (["--out", "."], "is a directory"),
        (["--out", "responses.xls"], "name a .csv"),
        (["--out", "words/water.wav/responses.csv"], "Cannot write"),
    ],
)
def test_recognise_command_invalid_option_fails_before_loading_model(
    set_directory, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    forbid_model_loading(monkeypatch)
    result = run_command(set_directory, "--out", "responses.csv", *arguments)
    assert result.exit_code == 1
    assert message in result.output
    assert not (tmp_path / "responses.csv").exists()


def test_recognise_invalid_audio_raises_before_loading_model(set_directory, monkeypatch):
    forbid_model_loading(monkeypatch)
    write_audio(set_directory / "zoo.wav", Audio(np.zeros(31 * 8000, np.float32), 8000))
    with pytest.raises(InputError, match=r"zoo\.wav lasts longer than the limit of 29\.8 s"):
        recognise(set_directory, model="tiny", task="choice")
    (set_directory / "zoo.wav").write_text("not audio")
    with pytest.raises(InputError, match=r"zoo\.wav: cannot read"):
        recognise(set_directory, model="tiny")


@pytest.mark.slow
def test_recognise_corrupt_cache_raises_unless_disabled(set_directory, tmp_path):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "whisper.sqlite").write_text("corrupt" * 100)
    (set_directory / "water.wav").unlink()
    with pytest.raises(InputError, match=r"whisper\.sqlite, cannot be used"):
        recognise(set_directory, model="tiny")
    assert normalise_text(recognise(set_directory, model="tiny", cache=False)["response"][0]) == "yellow"


@pytest.mark.slow
def test_recognise_language_option_makes_whisper_write_its_script(set_directory):
    (set_directory / "water.wav").unlink()
    (response,) = recognise(set_directory, model="tiny", language="Russian")["response"]
    assert re.search("[\u0400-\u04ff]", response)


def test_recognise_english_ctc_model_other_language_raises(set_directory):
    with pytest.raises(InputError, match=r"knows only English\. For German"):
        recognise(set_directory, model="wav2vec2", language="de")
