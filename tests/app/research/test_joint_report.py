"""The joint report of linked studies, and its deletion when their data change."""

import csv

import pytest
from click.testing import CliRunner

from babblelab.app import job_queue
from babblelab.app.cli import main
from babblelab.app.research import report, review
from babblelab.app.research.lifecycle import delete_study
from babblelab.app.research.overview import list_linked_studies
from tests.app.harness.materials import NO_SCREENING, create_tone_study, write_tone_set
from tests.app.harness.processes import with_database

LINKED = f'{NO_SCREENING}linked_studies = ["words"]\n'


@pytest.mark.slow
@with_database("sqlite")
def test_report_command_with_linked_gives_rates_by_study(home, make_study, visit_app, tmp_path):
    make_study(f'{NO_SCREENING}recruiter.kind = "generic"')
    make_study(f'{LINKED}within.study = {{one = ["adult"], two = ["natural"]}}', name="more")
    make_study(LINKED, name="empty")
    make_study(name="unrelated")
    for path in ("/s/words?id=P01", "/s/words?id=P02", "/s/unrelated"):
        visit_app(path).finish_study()
    visit_app("/s/more").finish_study("god")
    runner = CliRunner(env=home.build_environment())
    arguments = ["study", "report", "--linked", "--out", str(tmp_path / "report")]
    assert "No study is linked" in runner.invoke(main, [*arguments, "unrelated"]).output
    result = runner.invoke(main, [*arguments, "more"])
    assert result.exit_code == 0, result.output
    page_text = (tmp_path / "report" / "report.html").read_text()
    assert "words + more + empty" in page_text
    assert "<audio" in page_text
    with min((tmp_path / "report" / "tables").glob("*study*.csv")).open(encoding="utf-8-sig") as file:
        rates = {(row["study"], row["n"], float(row["word_accuracy"])) for row in csv.DictReader(file)}
    assert rates == {("words", "6", 1.0), ("more", "3", 0.0)}


@with_database("sqlite")
def test_joint_sets_with_same_names_are_shared_only_if_audio_is_identical(home, make_study, tmp_path):
    studies = [make_study(), make_study(LINKED, name="same")]
    write_tone_set(tmp_path / "other" / "adult", duration_s=0.2)
    studies.append(create_tone_study(home, tmp_path / "other", f'stimuli = ["adult"]\n{LINKED}', "other"))
    stimulus_sets = report._build_test_sets(report._disambiguate_set_names(studies))
    sizes = {stimulus_set.folder.name: len(stimulus_set) for stimulus_set in stimulus_sets}
    assert sizes == {"adult": 3, "natural": 3, "adult (other)": 3}


@pytest.mark.slow
def test_joint_report_job_after_change_in_linked_study_is_deleted(
    home, make_study, visit_app, researcher, monkeypatch
):
    monkeypatch.setattr(job_queue, "start_runner", lambda _home: None)
    first_study, second_study = make_study(), make_study(LINKED, name="more")
    assert list_linked_studies(home, first_study) == ["words", "more"]
    assert "Generate the joint report" in researcher.get("/admin/studies/words").text
    code = visit_app("/s/more").finish_study().code
    researcher.post("/admin/studies/words/jobs", task="report")
    for change_data in (
        lambda: review.exclude(home, second_study, code, "noise"),
        lambda: review.keep(home, second_study, code),
        lambda: review.forget_person(home, second_study, code),
        lambda: delete_study(home, second_study),
    ):
        job_path = researcher.post("/admin/studies/words/jobs", task="report", linked="true").request.path
        assert researcher.get(job_path).status_code == 200
        change_data()
        assert researcher.get(job_path).status_code == 410
        assert len(job_queue.list_study_jobs(home, first_study.id)) == 1
