"""Listeners' text on its way from gunicorn through `study export` to `score`."""

import csv

import pytest
from click.testing import CliRunner

from babblelab.app.cli import main
from babblelab.stimuli.tables import read_table

RESPONSES = ["=1+1", "'=1+1", "'tis", "-3", "\uff20home", "-ing;=A1"]
ESCAPED_RESPONSES = ["'=1+1", "''=1+1", "'tis", "-3", "'\uff20home", "'-ing;'=A1"]


def read_response_cells(path):
    with path.open(encoding="utf-8", newline="") as file:
        return [row["response"] for row in csv.DictReader(file)]


@pytest.mark.slow
def test_export_command_by_default_escapes_formulas_and_score_restores_them(
    home, make_study, visit_server, tmp_path
):
    def run_command(*arguments, exit_code=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), env=home.build_environment())
        assert result.exit_code == exit_code, (result.output, result.exception)
        return result.output

    make_study()
    listener = visit_server().give_consent().begin_block()
    for response in RESPONSES:
        listener.answer_trial(response)
    export_path, scored_path = tmp_path / "export.csv", tmp_path / "scored.csv"
    run_command("study", "export", "words", "--out", export_path)
    run_command("score", export_path, "--out", scored_path)
    assert read_response_cells(export_path) == read_response_cells(scored_path) == ESCAPED_RESPONSES
    assert read_table(scored_path)["response"].tolist() == RESPONSES

    run_command("score", export_path, "--out", scored_path, "--raw")
    run_command("study", "export", "words", "--out", export_path, "--raw")
    assert read_response_cells(export_path) == read_response_cells(scored_path) == RESPONSES
    output = run_command(
        "study", "export", "words", "--out", export_path, "--raw", "--spreadsheet", exit_code=1
    )
    assert "not both" in output
