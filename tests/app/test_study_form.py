"""The form that creates, edits and copies a study: generated fields, errors, uploads and locks."""

import io
import re
import shutil
import tomllib
from pathlib import Path
from typing import Literal

import pytest
from pydantic import Field

from babblelab.app import job_queue
from babblelab.app.config_files import ConfigTable, Label, Labels, MarkdownText
from babblelab.app.job_runner import run_jobs
from babblelab.app.studies.study import find_study
from babblelab.app.tasks import TASKS
from babblelab.app.tasks.base import TaskSettings
from babblelab.app.tasks.dictation import DictationTask
from tests.app.harness.admin import AdminPage
from tests.app.harness.browsers import open_chromium
from tests.app.harness.materials import NO_SCREENING, write_tone_set
from tests.app.harness.processes import with_database

pytestmark = with_database("sqlite")

UNUSUAL_VALUES = f"""{NO_SCREENING}abandon_after_minutes = 0.25
consent.text = "\\n  Indented\\r\\n\\n"
debrief.text = ""
between."a.b: c" = {{"x y" = ["adult"], z = ["natural"]}}
questionnaire.questions = [{{id = "q", text = "<b>?", type = "single", options = ["1", "é"], eligible = "1"}}]
"""


class ExampleScale(ConfigTable):
    text: Label
    points: Literal[5, 7] = 5


class ExampleSettings(TaskSettings):
    text: MarkdownText = "Rate it."
    scales: list[ExampleScale] = Field(default=[], title="Rating scales")
    pairs: list[Labels] = Field(default=[])
    levels_db: list[float] = Field(default=[0.0])
    reference: Label | Labels = "first"
    shows_feedback: bool | None = None


class ExampleTask(DictationTask):
    """A task with a table of every kind of field."""

    settings_table = "example"
    settings_class = ExampleSettings

    def get_instructions(self, settings):
        return settings.text


@pytest.fixture
def zip_path(tmp_path):
    for name in ("adult", "child"):
        write_tone_set(tmp_path / "upload" / "sets" / name)
    return shutil.make_archive(str(tmp_path / "my-sets"), "zip", tmp_path / "upload")


@pytest.fixture
def submit_form(home, researcher, monkeypatch):
    """A function that posts the form, runs any job in this process, and returns the final page's HTML."""
    monkeypatch.setattr(job_queue, "start_runner", lambda _home: None)

    def post_fields(fields, query=""):
        page = researcher.post(f"/admin/new{query}", **fields)
        if "Waiting to start" not in page.text:
            return page.text
        run_jobs(home)
        return researcher.get(page.request.path).text

    return post_fields


def open_upload(zip_path):
    return io.BytesIO(Path(zip_path).read_bytes()), "my-sets.zip"


def test_form_with_unknown_task_has_and_stores_its_keys(home, researcher, submit_form, zip_path, monkeypatch):
    monkeypatch.setitem(TASKS, "example", ExampleTask())
    html = researcher.get("/admin/new").text
    assert re.search(r'<details id="field-example" data-tasks="example" hidden>', html)
    assert "Add rating scale" in html and "Levels (dB)" in html
    fields = {"name": "words", "tasks": ["", "example"], "archive": open_upload(zip_path)}
    fields |= {
        "example.scales": ["a", "b", ""],
        "example.scales.a.text": "Clear?",
        "example.scales.b.points": "7",
    }
    fields |= {"example.pairs": ["a", ""], "example.pairs.a": "x\r\ny", "example.levels_db": "-3\nloud"}
    fields |= {
        "example.reference": '["a", "b"]',
        "example.shows_feedback": "false",
        "example.stimuli": "child",
    }
    html = submit_form(fields)
    assert '<a href="#field-example.scales.b.text">“Example: Rating scales 2: Text” is missing.</a>' in html
    assert '<a href="#field-example.levels_db">' in html
    del fields["archive"]
    fields |= {"upload": re.search(r'name="upload" value="(\w+)"', html)[1]}
    assert "Link for listeners" in submit_form(
        fields | {"example.scales.b.text": "Loud?", "example.levels_db": "-3"}
    )
    assert find_study(home, "words").settings.example == ExampleSettings(
        stimuli=["child"],
        scales=[{"text": "Clear?"}, {"text": "Loud?", "points": 7}],
        pairs=[["x", "y"]],
        levels_db=[-3],
        reference=["a", "b"],
        shows_feedback=False,
    )
    assert list(home.jobs_directory.glob("*/*")) == []


def test_failed_uploads_over_limits_are_deleted(home, researcher, submit_form, zip_path, monkeypatch):
    for _ in range(job_queue.MAX_FAILED_IMPORT_COUNT + 2):
        submit_form({"name": "", "archive": open_upload(zip_path)})
    assert len(list(home.jobs_directory.glob("*/*"))) == job_queue.MAX_FAILED_IMPORT_COUNT
    monkeypatch.setattr(job_queue, "MAX_FAILED_IMPORT_AGE_S", 0)
    researcher.get("/admin/new")
    assert list(home.jobs_directory.glob("*/*")) == []


def test_edit_with_new_zip_or_stale_form_is_applied_or_refused(
    home, make_study, submit_form, zip_path, visit_app
):
    make_study()
    query = "?mode=edit&study=words"
    submit_form({"revision": "1", "archive": open_upload(zip_path), "test.max_plays": "2"}, query)
    study = find_study(home, "words")
    assert (study.settings.stimuli, study.settings.test.max_plays) == (["adult", "child"], 2)
    assert "no longer on the server" in submit_form({"revision": "2", "upload": "expired"}, query)
    assert "Someone else has changed" in submit_form({"revision": "1", "title": "Stale"}, query)
    visit_app().give_consent()
    html = submit_form({"revision": "2", "title": "Kept", "test.max_plays": "1"}, query)
    assert "“Test: Maximum plays per stimulus” cannot change" in html
    assert 'value="Kept"' in html and re.search(r'value="2"[^>]*name="test.max_plays"[^>]*disabled', html)
    assert find_study(home, "words").revision == 2


@pytest.mark.browser
@pytest.mark.slow
def test_form_in_browser_creates_edits_and_copies(home, make_study, server, visit_server, zip_path):
    make_study(UNUSUAL_VALUES, "unusual")
    with open_chromium() as driver:
        page = AdminPage(driver, home, server.url)

        def replace_text(name, text):
            driver.find_element("name", name).clear()
            page.fill_fields(**{name: text})

        page.open_path("/studies/unusual/edit")
        page.press_button("Save the changes")
        page.wait_for_text("Nothing was changed")

        page.open_path("/new")
        page.fill_fields(archive=zip_path, name="my words")
        page.press_button("Design, levels")
        page.press_button("Add between-listener factor")
        page.type_keys("age")
        for level, set_name in (("old", "adult"), ("young", "chld")):
            page.press_button("Add level")
            page.type_keys(level, "\t", set_name)
        page.press_button("Questionnaire")
        for question_id in ("removed", "city"):
            page.press_button("Add question")
            page.type_keys(question_id, "\t", "Where?")
        page.press_button("Remove question")
        page.press_button("Headphone screens")
        page.wait_for_script("$('[type=checkbox][value=antiphase]')").send_keys(" ")
        assert page.is_accessible()
        page.press_button("Create the study")
        assert "my-words" in page.wait_for_script("$('#field-name .mistake')").text
        replace_text("name", "words")
        page.press_button("Create the study")
        page.wait_for_text("Did you mean “child”?")  # from the import job
        page.wait_for_text("Your upload my-sets.zip is kept")
        sets_input = page.wait_for_script(
            "[...document.querySelectorAll('textarea')].find((e) => e.value === 'chld')"
        )
        replace_text(sets_input.get_attribute("name"), "child")
        page.press_button("Create the study")
        page.press_button("Open")
        page.find_control("Pause")
        settings = find_study(home, "words").settings
        assert settings.between == {"age": {"old": ["adult"], "young": ["child"]}}
        assert (
            [question.id for question in settings.questionnaire.questions],
            settings.headphones.screens,
        ) == (["city"], [])

        early_listener = visit_server().give_consent()
        page.press_button("Edit")
        page.wait_for_text("Listeners have begun, so the design is locked")
        page.press_button("Questionnaire")
        replace_text("questionnaire.questions.0.text", "Which city?")
        replace_text("listeners_per_group", "40")
        assert page.is_accessible()
        page.press_button("Save the changes")
        page.wait_for_text("Revision 2 was saved")
        for _ in range(4):  # each new connection may reach either worker
            assert "Which city?" in visit_server().give_consent().text
        assert early_listener.current_step == "questionnaire" and "Where?" in early_listener.text
        assert (
            tomllib.loads(page.fetch_path("/admin/studies/words/study.toml")[1])["listeners_per_group"] == 40
        )
        page.press_button("Revision history")
        page.wait_for_text("listeners_per_group, questionnaire.questions[1].text")
        assert page.is_accessible()

        page.open_path("/studies/words/copy")
        page.check_option("Multiple choice")
        page.press_button("Create the copy")
        page.wait_for_text("Link for listeners")
    assert len(find_study(home, "words-copy").design.groups) == 4
