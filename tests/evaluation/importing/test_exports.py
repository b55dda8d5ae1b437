"""Conversion of Gorilla and jsPsych exports."""

# ruff: noqa: E501

import json

import pandas as pd
import pytest

from babblelab.evaluation.importing import read_responses
from babblelab.evaluation.scoring import score
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.tables import read_table, write_table

OLD_GORILLA_EXPORT = """\
Event Index,Participant Private ID,Trial Number,Zone Type,Reaction Time,Response,Timed Out,display,ANSWER,sound,duration_ms
1,4001,BEGIN TASK,,,,,,,,
2,4001,1,response_button_text,900,I agree,,consent,,,
3,4001,1,response_text_entry,1500,cat,,practice,cat,cat.wav,600
4,4001,1,content_web_audio,10,AUDIO STARTED,,trial,bead,bead.wav,600
5,4001,1,response_text_entry,300.5,Beed,,trial,bead,bead.wav,600
6,4001,1,response_button_text,310,Next,,trial,bead,bead.wav,600
7,4001,2,timelimit_screen,500,,1,trial,bad,bad.wav,600
8,4001,2,response_text_entry,2100,,,trial,bad,bad.wav,600
9,4001,3,timelimit_screen,500,,1,trial,god,god.wav,600
10,4001,3,timelimit_screen,5000,,1,trial,god,god.wav,600
1,4002,1,response_button_text,1200,bid,,trial,bed,bed.wav,600
END OF FILE,,,,,,,,,,
"""
NEW_GORILLA_EXPORT = """\
Event Index;Participant Private ID;Response Type;Response;Reaction Time;Component Name;Spreadsheet: Word;Spreadsheet: Condition
1;4001;info;AUDIO STARTED;3,5;Audio;bead;adult
2;4001;response;bead;1200,5;Text Entry;bead;adult
3;4001;continue;;1300;Continue Button;bead;adult
4;4001;response;bud;800;Response Button;bad;child
END OF FILE
"""


def select_rows(responses, *columns):
    return [tuple(row) for row in responses[list(columns)].values]


def build_jspsych_records(*screens):
    return [
        {"trial_type": plugin, "trial_index": index, "rt": 700} | fields
        for index, (plugin, fields) in enumerate(screens)
    ]


JSPSYCH_DICTATION_RECORDS = build_jspsych_records(
    ("survey-text", {"response": {"Q0": "thirty"}}),
    ("html-button-response", {"stimulus": "<p>Ready?</p>", "response": 0}),
    ("audio-keyboard-response", {"stimulus": "audio/bead_1.wav", "response": None, "rt": None}),
    ("survey-text", {"response": {"Q0": "beed"}}),
    ("audio-button-response", {"stimulus": "audio/bad_2.wav", "response": 0}),
    ("survey-text", {"response": {"Q0": ""}}),
    ("survey-text", {"response": {"Q0": "It was fun"}}),
)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
def test_gorilla_old_layout_gives_one_row_per_trial(tmp_path, suffix):
    (tmp_path / "raw.csv").write_text(OLD_GORILLA_EXPORT)
    write_table(tmp_path / f"export{suffix}", read_table(tmp_path / "raw.csv"))
    scores = score(tmp_path / f"export{suffix}", tmp_path / "scored.csv")
    assert select_rows(scores, "listener", "task", "stimulus", "target", "response", "exclusion") == [
        ("4001", "dictation", "cat.wav", "cat", "cat", "practice"),
        ("4001", "dictation", "bead.wav", "bead", "Beed", ""),  # 300 ms, from an unknown time origin
        ("4001", "dictation", "bad.wav", "bad", "", ""),
        ("4001", "dictation", "god.wav", "god", "", ""),
        ("4002", "choice", "bed.wav", "bed", "bid", ""),
    ]
    assert len(read_responses(tmp_path / "scored.csv")) == 5


def test_gorilla_rt_from_onset_excludes_premature_response(importer):
    assert score(importer(OLD_GORILLA_EXPORT, rt_from_onset=True))["exclusion"].iloc[1] == "too quick"


def test_gorilla_dataframe_input_converts_cells_to_text(tmp_path):
    (tmp_path / "raw.csv").write_text(OLD_GORILLA_EXPORT)
    responses = read_responses(pd.read_csv(tmp_path / "raw.csv"))
    assert select_rows(responses, "listener", "response")[1:3] == [("4001", "Beed"), ("4001", "")]


def test_gorilla_new_layout_strips_spreadsheet_prefix(importer):
    responses = importer(NEW_GORILLA_EXPORT)
    assert select_rows(responses, "task", "condition", "target", "response", "imported_rt_ms") == [
        ("dictation", "adult", "bead", "bead", "1200,5"),
        ("choice", "child", "bad", "bud", "800"),
    ]


def test_gorilla_unconventional_target_column_requires_mapping(importer):
    export = NEW_GORILLA_EXPORT.replace("Word", "Item")
    with pytest.raises(InputError, match="--column target="):
        importer(export)
    assert importer(export, columns={"target": "Item"})["target"].tolist() == ["bead", "bad"]


@pytest.mark.parametrize("suffix", [".json", ".csv"])
def test_jspsych_dictation_merges_audio_and_response_rows(tmp_path, suffix):
    (tmp_path / "raw.json").write_text(json.dumps(JSPSYCH_DICTATION_RECORDS * 2))
    if suffix == ".csv":
        write_table(tmp_path / "raw.csv", read_table(tmp_path / "raw.json"))
    responses = read_responses(tmp_path / f"raw{suffix}")
    expected = [("bead", "beed", "audio/bead_1.wav", "700"), ("bad", "", "audio/bad_2.wav", "700")]
    assert select_rows(responses, "target", "response", "stimulus", "imported_rt_ms") == expected * 2
    assert responses["listener"].tolist() == ["raw/1", "raw/1", "raw/2", "raw/2"]


def test_jspsych_button_indices_require_labels(importer):
    records = build_jspsych_records(
        ("audio-button-response", {"stimulus": "check.wav", "response": 2, "subject_id": "s1"}),
        ("audio-button-response", {"stimulus": "01.wav", "response": 1, "word": "bad", "task": "response"}),
        ("audio-button-response", {"stimulus": "02.wav", "response": None, "word": "bed"}),
    )
    with pytest.raises(InputError, match="row 2: the response is a button index"):
        importer(records, "export.json")
    expected = [("s1", "choice", "bad", "bed", "bad|bed"), ("s1", "choice", "bed", "", "bad|bed")]
    columns = ("listener", "task", "target", "response", "choices")
    assert select_rows(importer(records, "export.json", values={"choices": "bad|bed"}), *columns) == expected
    labelled_records = [record | {"choices": ["bad", "bed"]} for record in records]
    assert select_rows(importer(labelled_records, "export.json"), *columns) == expected


def test_export_detection_similar_column_names_leaves_table_unchanged(importer):
    text = "trial_type,trial_index,Response Type,target,response\nfiller,1,typed,bad,bed\n"
    assert select_rows(importer(text), "target", "response") == [("bad", "bed")]
