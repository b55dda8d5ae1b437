"""The admin pages for studies and listeners, and the background jobs that they submit."""

import io
import re
import zipfile

import pytest

from babblelab.app import job_queue
from babblelab.app.job_runner import run_jobs
from babblelab.app.research.overview import list_studies, study_status
from babblelab.app.studies import archive
from babblelab.app.studies.study import find_study
from babblelab.stimuli.errors import InputError
from tests.app.harness.materials import NO_SCREENING, write_tone_set
from tests.app.harness.processes import with_database

STUDY_PATH = "/admin/studies/words"


@pytest.fixture
def complete_job(home, researcher, monkeypatch):
    """A function that takes a queued job's page, runs the job in this process, and reloads the page."""
    monkeypatch.setattr(job_queue, "start_runner", lambda _home: None)

    def run_job_and_reload(job_page):
        assert "Waiting to start" in job_page.text  # the request itself did not execute the job
        run_jobs(home)
        return researcher.get(job_page.request.path)

    return run_job_and_reload


@pytest.fixture
def wav_bytes(tmp_path):
    return (write_tone_set(tmp_path / "source") / "bed_1.wav").read_bytes()


def build_zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as zip_file:
        for name, content in files.items():
            zip_file.writestr(name, content)
    return buffer.getvalue()


def upload_study(researcher, zip_bytes, fields):
    return researcher.post("/admin/new", archive=(io.BytesIO(zip_bytes), "stimuli.zip"), **fields)


@pytest.mark.slow
def test_upload_with_form_settings_creates_paused_study(home, researcher, complete_job, wav_bytes, visit_app):
    names = ["all/adult/bed.wav", "all/adult/bid.wav", "all/Practice/god.wav", "__MACOSX/all/adult/._bed.wav"]
    form = {"name": "words", "tasks": "dictation", "test.max_plays": "2", "test.trials": "", "title": "Mine"}
    form["headphones.screens"] = ""  # the browser's value when no box is ticked
    job_page = upload_study(researcher, build_zip(dict.fromkeys(names, wav_bytes)), form)
    assert "Link for listeners" in complete_job(job_page).text
    study = find_study(home, "words")
    assert [(item.role, item.text) for item in study.design.items] == [
        ("test", "bed"),
        ("test", "bid"),
        ("practice", "god"),
    ]
    assert (study.settings.test.max_plays, study.entry_stages) == (2, ["consent", "volume"])
    assert "not taking new listeners" in visit_app().text
    assert "nothing here is counted" in researcher.get(f"{STUDY_PATH}/preview").text
    researcher.post(f"{STUDY_PATH}/state", state="open")
    assert visit_app().finish_study().current_step == "done"
    assert list(home.jobs_directory.glob("*/*")) == []


@with_database("sqlite")
def test_upload_with_study_file_creates_study(home, researcher, complete_job, wav_bytes):
    files = {"lab/study.toml": 'name = "words"\nstimuli = ["adult"]', "lab/adult/bed.wav": wav_bytes}
    complete_job(upload_study(researcher, build_zip(files), {"source": "file"}))
    assert [study.name for study in list_studies(home)] == ["words"]


@with_database("sqlite")
def test_upload_with_invalid_form_or_zip_preserves_form_values(home, researcher, complete_job):
    form = {"name": "my words", "tasks": "dictation", "consent.text": "Long text"}
    form_page = upload_study(researcher, b"no zip", form)
    assert "my-words" in form_page.text
    assert "Long text" in form_page.text
    job_page = complete_job(upload_study(researcher, b"no zip", form | {"name": "w"}))
    assert "not a zip" in job_page.text
    assert "Long text" in job_page.text
    assert list_studies(home) == []


@with_database("sqlite")
@pytest.mark.usefixtures("wav_bytes")  # creates the set outside the zip that two cases refer to
@pytest.mark.parametrize(
    ("files", "expected_message"),
    [
        ({"../escaped.wav": "x"}, "leads outside"),
        ({"a/bomb.wav": 60_000_000}, "over the limit"),  # an integer is a count of zero bytes
        ({f"a/{index}.wav": "" for index in range(11)}, "more than 10 files"),
        ({"a/manifest.csv": "file,text\n../../source/bed_1.wav,bed"}, "outside the zip"),
        ({"s.toml": 'name = "w"\nstimuli = ["../source"]'}, "outside the zip"),
        ({"a": "file", "a/b.wav": "x"}, "cannot be unpacked"),
        ({"notes.txt": "x"}, "no audio"),
    ],
)
def test_import_zip_with_unsafe_or_invalid_archive_raises(
    home, tmp_path, monkeypatch, files, expected_message
):
    monkeypatch.setattr(archive, "MAX_FILE_COUNT", 10)
    contents = {name: bytes(value) if isinstance(value, int) else value for name, value in files.items()}
    (tmp_path / "stimuli.zip").write_bytes(build_zip(contents))
    with pytest.raises(InputError, match=expected_message):
        archive.import_zip(home, tmp_path / "stimuli.zip", None if "s.toml" in files else {"name": "w"})
    assert list_studies(home) == []
    assert not (tmp_path / "escaped.wav").exists()


@with_database("sqlite")
def test_run_jobs_after_runner_crash_marks_job_failed(home, make_study, researcher, complete_job):
    make_study()
    job_page = researcher.post(f"{STUDY_PATH}/jobs", task="responses")
    with home.database.begin_transaction() as connection:
        connection.exec_driver_sql("UPDATE jobs SET state = 'running'")
    assert "was interrupted" in complete_job(job_page).text


@pytest.mark.slow
def test_review_of_flagged_listener_hides_responses_and_requires_reason(
    home, make_study, visit_app, researcher
):
    study = make_study(f'{NO_SCREENING}recruiter.kind = "generic"')
    listener = visit_app("/s/words?id=worker1").finish_study("my answer")
    listener_page = researcher.get(f"{STUDY_PATH}/listeners?find=worker1")
    assert "6 of 6 responses were the same" in listener_page.text
    for page in (listener_page, researcher.get(f"{STUDY_PATH}/listeners?view=flagged")):
        assert listener.code in page.text
        assert "my answer" not in page.text
        assert "bead" not in page.text
    decision_path = f"{listener_page.request.path}/decision"
    assert "needs a reason" in researcher.post(decision_path, decision="exclude").text
    researcher.post(decision_path, decision="exclude", reason="one answer")
    assert study_status(home, study).standing_counts == {"excluded": 1}
    assert "1 excluded" in researcher.get(f"{STUDY_PATH}/counts").text


@pytest.mark.slow
def test_exports_after_participant_deletion_are_removed(
    home, make_study, visit_app, researcher, complete_job
):
    make_study()
    listener = visit_app().finish_study()
    for task, expected_text in (
        ("responses", "bead"),
        ("listeners", "counted"),
        ("bonuses", ",2.00"),
        ("responses", "bid"),
    ):
        job_page = complete_job(researcher.post(f"{STUDY_PATH}/jobs", task=task, amount="2"))
        download_path = re.search(r'href="([^"]+/file)"', job_page.text)[1]
        assert expected_text in researcher.get(download_path).text
    assert len(list(home.jobs_directory.glob("*/*"))) == 3  # the second response export replaced the first
    researcher.post(f"{STUDY_PATH}/listeners/{listener.code}/delete", confirmed="on")
    assert researcher.get(download_path).status_code == 410
    assert list(home.jobs_directory.glob("*/*")) == []
