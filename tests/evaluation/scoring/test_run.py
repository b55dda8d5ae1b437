"""Exclusions, column types, and the files that `score` reads and writes."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from babblelab.app.cli import main
from babblelab.evaluation.scoring import ScoringOptions, score
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.tables import read_table
from tests.evaluation.samples import build_response_table


def run_command(input_path, output_path, *options):
    return CliRunner().invoke(main, ["score", str(input_path), "--out", str(output_path), *options])


def test_score_excluded_rows_are_marked_and_still_scored():
    responses = build_response_table(*["bad>bad"] * 6, listener=list("aabcde"), duration_ms=600)
    responses["rt_ms"] = [599, 600, None, 900, 100, 900]
    responses["excluded"] = ["", "", "no", "left early", "", ""]
    responses["trial_kind"] = ["test", "", "", "", "Practice", ""]
    scores = score(responses, scoring=ScoringOptions(exclude_listeners=["e"]))
    expected = ["too quick", "", "", "excluded listener", "practice", "excluded listener"]
    assert scores["exclusion"].tolist() == expected
    assert scores["word_correct"].sum() == 6


def test_score_unknown_excluded_listener_raises():
    with pytest.raises(InputError, match="no listener 'z'"):
        score(build_response_table("bad>bad", listener="a"), scoring=ScoringOptions(exclude_listeners=["z"]))


def test_scoring_options_single_string_is_one_item():
    options = ScoringOptions(merges="cot-caught", exclude_listeners="L1")
    scores = score(build_response_table("cot>caught", "bad>bad", listener=["L2", "L1"]), scoring=options)
    assert scores[["word_correct", "exclusion"]].values.tolist() == [[1, ""], [1, "excluded listener"]]


def test_score_conflicting_user_column_is_renamed():
    scores = score(build_response_table("bad>bed", word_correct="maybe"))
    assert scores[["original_word_correct", "word_correct"]].values.tolist() == [["maybe", 0]]
    assert list(score(scores).columns) == list(scores.columns)


def test_score_numeric_columns_are_parsed_but_written_verbatim(tmp_path):
    input_path, output_path = tmp_path / "responses.csv", tmp_path / "scored.csv"
    input_path.write_text(
        "listener;token;target;response;rt_ms;duration_ms;loss;seed\n"
        "007;01;eight;8;1200,50;600;NA;apple\n"
        "8;2;one;1;900;;-0,25;3\n"
    )
    expected = pd.DataFrame(
        {
            "rt_ms": [1200.5, 900],
            "duration_ms": pd.array([600, None], "Int64"),
            "loss": [np.nan, -0.25],
            "seed": ["apple", "3"],  # a user's column that is not numeric
            "listener": ["007", "8"],
            "token": ["01", "2"],
            "response": ["8", "1"],
        },
        index=[2, 3],
    )
    pd.testing.assert_frame_equal(score(str(input_path), str(output_path))[expected.columns], expected)
    input_table = read_table(input_path)
    pd.testing.assert_frame_equal(read_table(output_path)[input_table.columns], input_table)


def test_score_command_preserves_raw_cells_and_existing_files(tmp_path):
    text = "target,response,note\nnull,null,007\ntrue,TRUE ,1.10\nbad,=1+1,\n"
    input_path, unrelated_path = tmp_path / "responses.csv", tmp_path / "other.csv"
    input_path.write_text(text)
    unrelated_path.write_text(text)
    assert "Scored 3 responses" in run_command(input_path, tmp_path / "scored.csv").output
    scores = read_table(tmp_path / "scored.csv")
    assert scores["response"].tolist() == ["null", "TRUE ", "=1+1"]
    assert scores["note"].tolist() == ["007", "1.10", ""]
    assert scores["word_correct"].tolist() == ["1", "1", "0"]
    assert "never overwritten" in run_command(input_path, input_path).output
    assert "not a scored table" in run_command(input_path, unrelated_path).output
    assert input_path.read_text() == unrelated_path.read_text() == text


def test_score_command_malformed_assignment_is_usage_error(tmp_path):
    result = run_command(tmp_path / "responses.csv", tmp_path / "scored.csv", "--value", "choice")
    assert result.exit_code == 2
    assert "'choice' is not of the form COLUMN=VALUE" in result.output


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("bad,bad,\n,bed,\n", "row 3: the target is empty"),
        ("bad,bad,B QQ D\n", "row 2: 'QQ'"),
        ("bad,bad,\n床,bed,\n", "row 3: The phones of '床'"),
        pytest.param("bad " * 600 + ",bad,\n", "longer than the limit", id="long target"),
        pytest.param("bad," + "bad " * 1300 + ",\n", "row 2: the response is longer", id="long response"),
        ("", "has no responses"),
    ],
)
def test_score_invalid_table_raises_and_writes_nothing(tmp_path, rows, message):
    (tmp_path / "responses.csv").write_text(f"target,response,target_phones\n{rows}", encoding="utf-8")
    with pytest.raises(InputError, match=message):
        score(tmp_path / "responses.csv", tmp_path / "scored.csv")
    assert not (tmp_path / "scored.csv").exists()
