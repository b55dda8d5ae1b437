"""Column mappings, constant values and row filters."""

import pandas as pd
import pytest

from babblelab.evaluation.importing import ImportOptions, read_responses
from babblelab.evaluation.scoring import score
from babblelab.stimuli.errors import InputError

CUSTOM_TABLE = "My study\n\nSubj;Item;Typed;response;Block\nA;bad;bed;x;Main\nB;bid;bid;y;warm-up\n"
COLUMN_MAPPING = {"Target": "item", "response": "typed", "listener": "SUBJ"}


def test_read_responses_missing_target_column_suggests_mapping(importer):
    with pytest.raises(InputError, match="--column target=Word"):
        importer(CUSTOM_TABLE)


def test_read_responses_with_options_maps_fills_and_filters(importer):
    responses = importer(
        CUSTOM_TABLE, columns=COLUMN_MAPPING, values={"task": "Multiple choice"}, only={"block": "main"}
    )
    columns = ["listener", "task", "target", "response", "original_response"]
    assert responses[columns].values.tolist() == [["A", "choice", "bad", "bed", "x"]]


def test_read_responses_unknown_filter_column_raises(importer):
    with pytest.raises(InputError, match="no column 'absent'"):
        importer(CUSTOM_TABLE, columns=COLUMN_MAPPING, only={"absent": "1"})


@pytest.mark.parametrize(("rt_from_onset", "expected"), [(False, ""), (True, "too quick")])
def test_read_responses_mapped_rt_excludes_only_if_from_onset(importer, rt_from_onset, expected):
    text = "Word,Answer,RT,duration_ms\nbad,bad,100,600\n"
    columns = {"target": "word", "response": "Answer", "rt_ms": "rt"}
    assert score(importer(text, columns=columns, rt_from_onset=rt_from_onset))["exclusion"].item() == expected


def test_import_options_assignment_strings_equal_mappings():
    options = ImportOptions(columns=["target=Word", "response = Typed"], only="block=main")
    assert options == ImportOptions({"target": "Word", "response": "Typed"}, only={"block": "main"})


@pytest.mark.parametrize("assignment", ["target", "=Word"])
def test_import_options_malformed_assignment_raises(assignment):
    with pytest.raises(InputError, match=f"'{assignment}' is not of the form NAME=VALUE"):
        ImportOptions(columns=assignment)


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("trial_kind", ["test", "filler", "attention check"], "'filler', 'attention check'"),
        ("unintelligible", ["0", "maybe", "2"], "'maybe', '2'"),
        ("excluded", ["", "keep", "noisy room"], "'keep'"),
        ("excluded", ["no", "unsure", "yes"], "'unsure'"),
        ("excluded", ["kyllä", "ei", "ei"], "'kyllä', 'ei'"),
    ],
)
def test_read_responses_unknown_exclusion_values_raises(importer, name, cells, expected):
    frame = pd.DataFrame({"target": "bad", "response": "bad", name: cells})
    message = f"{name} has unknown values: {expected}\\."
    with pytest.raises(InputError, match=message):
        read_responses(frame)
    with pytest.raises(InputError, match=message):
        importer(frame.to_csv(index=False))


@pytest.mark.parametrize("cells", [["nein", "ja"], ["Non", "Oui"], [False, True], [None, 1.0]])
def test_score_boolean_words_are_parsed(cells):
    frame = pd.DataFrame({"target": "bad", "response": "bad", "unintelligible": cells, "excluded": cells})
    scores = score(frame)
    assert scores["word_correct"].tolist() == [1, 0]
    assert scores["exclusion"].tolist() == ["", "excluded listener"]


def test_read_responses_filtered_unknown_trial_kind_is_accepted(importer):
    text = "target,response,trial_kind\nbad,bad,main\nbed,bed,filler\n"
    responses = importer(text, columns="kind=trial_kind", only="kind=main", values="trial_kind=test")
    assert responses[["target", "trial_kind"]].values.tolist() == [["bad", "test"]]
