"""The contents of exports and reports, and which files an export may replace."""

import csv

import openpyxl
import pytest

from babblelab.app.research import exports, review
from babblelab.app.research.overview import study_status
from babblelab.app.research.report import make_report
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.tables import read_table
from tests.app.harness.clients import read_export
from tests.app.harness.materials import NO_SCREENING
from tests.app.harness.processes import with_database

GENERIC_RECRUITER = f'{NO_SCREENING}recruiter.kind = "generic"\n'
SPECIAL_RESPONSES = ["=1+1", "null", "true", " Caf\u00e9 ", 'a,"b"\nc', "@nan"]


def test_export_responses_by_default_includes_only_counted_listeners(home, make_study, visit_app):
    study = make_study(GENERIC_RECRUITER)
    counted_listener, excluded_listener = (
        visit_app(f"/s/words?id=worker{worker_number}").finish_study() for worker_number in (1, 2)
    )
    visit_app("/s/words?id=worker3").give_consent().begin_block().answer_trial()
    review.exclude(home, study, "worker2", "accent")
    rows = read_export(home, study)
    assert {(row["listener"], row["listener_kind"], row["task"]) for row in rows} == {
        (counted_listener.code, "human", "dictation")
    }
    assert all(row["response"] == row["target"] == row["stimulus"][:-6] for row in rows)
    all_rows = read_export(home, study, everything=True)
    assert [row["excluded"] for row in all_rows] == [""] * 6 + ["accent"] * 6 + ["unfinished"]
    assert all_rows[6]["listener"] == excluded_listener.code
    assert "worker" not in str(all_rows)
    assert study_status(home, study).describe_uncounted() == "1 excluded, 1 unfinished"


def test_export_responses_special_characters_round_trip_and_are_escaped_for_spreadsheets(
    home, make_study, visit_app, tmp_path
):
    study, listener = make_study(), visit_app().give_consent().begin_block()
    for response in SPECIAL_RESPONSES:
        listener.answer_trial(response)
    for name, is_for_spreadsheet in (("exact.csv", False), ("safe.csv", True), ("book.xlsx", False)):
        assert exports.export_responses(home, study, tmp_path / name, spreadsheet=is_for_spreadsheet) == 6
    assert list(read_table(tmp_path / "exact.csv", ["response"])["response"]) == SPECIAL_RESPONSES
    assert (tmp_path / "safe.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert [row["response"] for row in read_export(home, study, spreadsheet=True)] == [
        "'=1+1",
        *SPECIAL_RESPONSES[1:5],
        "'@nan",
    ]
    sheet = openpyxl.load_workbook(tmp_path / "book.xlsx").active
    cells = next(column[1:] for column in sheet.columns if column[0].value == "response")
    assert [(cell.value, cell.data_type) for cell in cells] == [
        (response, "s") for response in SPECIAL_RESPONSES
    ]


@with_database("sqlite")
def test_export_onto_unrelated_file_requires_overwrite(home, make_study, visit_app, tmp_path):
    study, other_study, output_path = make_study(), make_study(name="other"), tmp_path / "answers.csv"
    for _ in range(2):
        visit_app().finish_study()
        exports.export_responses(home, study, output_path)
    original_bytes = output_path.read_bytes()
    for export, exported_study, options in (
        (exports.export_responses, other_study, {}),
        (exports.export_responses, study, {"kind": "simulated"}),
        (exports.export_listeners, study, {}),
        (exports.export_payments, study, {}),
    ):
        with pytest.raises(InputError, match="--overwrite"):
            export(home, exported_study, output_path, **options)
    assert output_path.read_bytes() == original_bytes
    assert exports.export_responses(home, other_study, output_path, overwrite=True) == 0


@with_database("sqlite")
def test_export_payments_lists_every_finished_listener_in_prolific_format(
    home, make_study, visit_app, tmp_path
):
    study, output_path = make_study(GENERIC_RECRUITER), tmp_path / "list.txt"
    for person in ("kept", "excluded"):
        visit_app(f"/s/words?id={person}").finish_study()
    visit_app("/s/words?id=unfinished").give_consent()
    review.exclude(home, study, "excluded", "accent")
    exports.export_payments(home, study, output_path)
    assert output_path.read_bytes() == b"kept\nexcluded\n"
    exports.export_payments(home, study, output_path, bonus="1.5")
    assert output_path.read_bytes() == b"kept,1.50\nexcluded,1.50\n"
    for amount in ("1,50", "-1", "0.001", "nan", ""):
        with pytest.raises(InputError, match="must be an amount"):
            exports.export_payments(home, study, output_path, bonus=amount)


@pytest.mark.slow
@with_database("sqlite")
def test_study_report_with_exclusions_has_funnel_and_audio_but_no_recruiter_id(
    home, make_study, visit_app, tmp_path
):
    study = make_study(GENERIC_RECRUITER)
    with pytest.raises(InputError, match="no report"):
        make_report(home, study, tmp_path / "report")
    visit_app("/s/words?id=worker1").finish_study()
    visit_app("/s/words?id=worker2").give_consent().begin_block().answer_trial("wrong")
    visit_app("/s/words?id=worker3").finish_study("wrong")
    review.exclude(home, study, "worker3", "n/a")
    page = make_report(home, study, tmp_path / "report").read_text()
    assert "Assigned to a group" in page and "with and without the manual exclusions" in page
    assert page.count("<audio") == page.count("People, dictation: 100%") == 6
    assert not any(b"worker1" in file.read_bytes() for file in (tmp_path / "report").rglob("*.*"))
    with (tmp_path / "report/summary.csv").open(encoding="utf-8-sig") as file:
        rates = {
            row["condition"]: (int(row["n"]), float(row["word_accuracy"])) for row in csv.DictReader(file)
        }
    assert rates == {"adult": (3, 1.0), "natural": (3, 1.0)}
