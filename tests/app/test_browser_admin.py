"""Uploading, reviewing, paying and deleting at /admin, in Chromium against gunicorn."""

import re
import subprocess

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

from babblelab.app.database.schema import jobs
from babblelab.app.research import review
from babblelab.app.research.accounts import end_sessions
from babblelab.app.research.overview import list_studies, study_status
from babblelab.app.studies.study import find_study
from tests.app.harness.admin import AdminPage
from tests.app.harness.archives import write_unflagged_zip
from tests.app.harness.clients import PASSWORD
from tests.app.harness.materials import NO_SCREENING, write_tone_set
from tests.app.harness.processes import with_database

pytestmark = [pytest.mark.browser, pytest.mark.slow]

GENERIC_RECRUITER = f'{NO_SCREENING}recruiter.kind = "generic"\n'
PROLIFIC_WITH_SCREENING = f"""{NO_SCREENING}recruiter.kind = "prolific"
exits = {{done.code = "DONE", screened_out.code = "OUT"}}
questionnaire.questions = [{{id = "age", text = "Age?", type = "number", eligible_min = 18}}]
"""


@pytest.fixture
def page(driver, home, server):
    yield AdminPage(driver, home, server.url)
    driver.get("about:blank")


@pytest.fixture
def wav_bytes(tmp_path):
    return (write_tone_set(tmp_path / "source") / "bed_1.wav").read_bytes()


def test_upload_of_mac_zip_with_study_file_is_refused_then_used(home, page, tmp_path, wav_bytes):
    files = dict.fromkeys(["Rene\u0301e/nai\u0308ve.wav", "Rene\u0301e/won\u2019t.wav"], wav_bytes)
    files["study.toml"] = f'name = "words"\nstimuli = ["Renée"]\ntasks = "choice"\n{NO_SCREENING}'
    zip_path = str(write_unflagged_zip(tmp_path / "mac.zip", files))
    page.open_path("/new")
    page.fill_fields(archive=zip_path, name="from-form")
    page.press_button("Create the study")
    page.wait_for_text("The zip contains the study file study.toml")
    assert list_studies(home) == []
    page.check_option("From a study file")
    page.press_button("Create the study")
    page.wait_for_text("Link for listeners")
    page.open_path("/studies/words/preview?group=0")
    page.press_button("Start")
    page.wait_for_text("naïve")
    page.wait_for_text("won\u2019t")
    assert find_study(home, "words").design.items[0].condition == "Renée"


def test_delete_study_after_upload_removes_form_values(home, page, tmp_path, wav_bytes):
    for name, outcome in (("notes.txt", "no audio"), ("a/bed.wav", "Link for listeners")):
        page.open_path("/new")
        zip_path = write_unflagged_zip(tmp_path / "sets.zip", {name: wav_bytes})
        page.fill_fields(archive=str(zip_path), name="Words", title="Confidential")
        page.press_button("Design, levels")
        page.check_option("Keep all level differences")
        page.press_button("Create the study")
        page.wait_for_text(outcome)
    assert find_study(home, "words").settings.levels == "keep"
    page.open_path("/studies/words")
    page.press_button("Delete this study")
    page.press_button("Delete words")
    page.wait_for_text("was deleted")
    with home.database.open_connection() as connection:
        assert connection.execute(jobs.select()).all() == []
    assert subprocess.run(["grep", "-rq", "Confidential", home.directory]).returncode == 1


def test_review_exclusion_and_reversal_delete_stored_results(home, make_study, page, visit_server):
    study = make_study(f"{GENERIC_RECRUITER}listeners_per_group = 1")
    code = visit_server("/s/words?id=first").finish_study().code
    page.open_path("/studies/words")
    page.press_button("Approval list")
    _, approvals_url = page.wait_for_download()
    page.open_path("/studies/words")
    page.press_button("Export")
    _, table_url = page.wait_for_download()
    assert code in page.fetch_path(table_url)[1]
    if not home.database_url:  # a report takes several seconds, and is stored as a table is
        page.open_path("/studies/words")
        page.press_button("Generate the report")
        page.wait_for_script("location.pathname.endsWith('/file')")

    page.open_path(f"/studies/words/listeners/{code}")
    page.fill_fields(reason=f"wrong{Keys.ENTER} accent")
    assert page.is_accessible()
    assert review.list_listeners(home, study)[0].decision is None
    page.press_button("Exclude")
    page.wait_for_text(f"{code} was excluded")
    assert review.list_listeners(home, study)[0].reason == "wrong accent"
    assert (page.fetch_path(table_url)[0], page.fetch_path(approvals_url)) == (410, (200, "first\n"))
    page.open_path("/studies/words")
    assert "Latest report" not in page.driver.page_source

    visit_server("/s/words?id=second").finish_study()
    page.press_button("Export")
    _, table_url = page.wait_for_download()
    page.open_path(f"/studies/words/listeners/{code}")
    page.press_button("Keep")
    page.wait_for_text("is not counted: their group has no quota slot available")
    assert "was kept" not in page.driver.page_source
    assert page.fetch_path(table_url)[0] == 410


def test_deleted_participant_keeps_funnel_sums_and_allows_study_deletion(
    home, make_study, page, visit_server
):
    study = make_study(GENERIC_RECRUITER)
    code = visit_server("/s/words?id=first").finish_study().code
    visit_server("/s/words?id=second")
    page.open_path(f"/studies/words/listeners/{code}")
    page.press_button("Delete this person's data")
    page.check_option("I understand")
    page.press_button("Delete their data")
    page.wait_for_text("were deleted")
    status = study_status(home, study)
    assert status.funnel[:2] == [("Arrived", 2), ("Data not deleted", 1)]
    assert status.standing_counts == {"deleted": 1, "unfinished": 1}
    page.open_path("/studies/words")
    page.wait_for_text("Data not deleted")
    page.press_button("Delete this study")
    page.press_button("Delete words")
    page.wait_for_text("The study words was deleted")


def test_payment_lists_name_recipients_and_refuse_paid_screen_outs(make_study, page, visit_server):
    make_study(PROLIFIC_WITH_SCREENING)
    for recruiter_id, age in (("first", "30"), ("second", "40"), ("minor", "12")):
        listener = visit_server(f"/s/words?PROLIFIC_PID={recruiter_id}").give_consent()
        listener.submit_form(**{"q-age": age})
        listener.finish_study()

    def request_bonus_list(status, *, top_up=False):
        page.open_path("/studies/words")
        Select(page.driver.find_element("name", "status")).select_by_value(status)
        page.fill_fields(amount="1.5")
        if top_up:
            page.check_option("Top up")
        page.press_button("Bonus list")

    request_bonus_list("done")
    name, url = page.wait_for_download()
    assert re.fullmatch(r"words-bonuses-2-finished-1\.50-each-3\.00-total-\w{6}\.txt", name)
    assert page.fetch_path(url) == (200, "first,1.50\nsecond,1.50\n")
    assert page.is_accessible()
    request_bonus_list("screened_out")
    page.wait_for_text("would pay them twice")
    request_bonus_list("screened_out", top_up=True)
    assert page.wait_for_download()[0].startswith("words-bonuses-1-screened-out-1.50-each")
    page.open_path("/studies/words")
    page.wait_for_text(name)
    assert page.is_accessible()
    late_listener = visit_server("/s/words?PROLIFIC_PID=late").give_consent()
    late_listener.submit_form(**{"q-age": "50"})
    late_listener.finish_study()
    request_bonus_list("done")
    assert page.fetch_path(page.wait_for_download()[1]) == (200, "late,1.50\n")


@with_database("sqlite")
def test_upload_after_session_ended_logs_in_and_leads_to_stimulus_page(home, page, tmp_path, wav_bytes):
    zip_path = write_unflagged_zip(tmp_path / "sets.zip", {"a/bed.wav": wav_bytes, "a/bedd.wav": wav_bytes})
    page.open_path("/new")
    page.fill_fields(archive=str(zip_path), name="words")
    end_sessions(home, "lab")
    page.press_button("Create the study")
    page.wait_for_text("Your session has ended")
    page.type_keys("lab", Keys.TAB, "wrong", Keys.ENTER)
    page.wait_for_text("is incorrect")
    page.type_keys(PASSWORD, Keys.ENTER)
    page.wait_for_text("Guessed word: 1 stimulus")
    page.wait_for_text("the same recording as a/bed.wav")
    assert page.is_accessible()
    assert page.driver.execute_script("return localStorage.length + sessionStorage.length") == 0
    assert page.driver.execute_script("return document.querySelector('audio').readyState") == 0
    page.wait_for_script("$('audio').preload = 'auto'")
    page.wait_for_script("$('audio').duration > 0.1")

    page.wait_for_script("$('#item-1 a')").send_keys(Keys.ENTER)
    page.wait_for_script("$('[name=text]')").clear()
    page.fill_fields(text="bid" + Keys.ENTER)
    page.wait_for_text("B IH1 D")
    page.press_button("Open the study")
    page.find_control("Pause")
    assert [item.text for item in find_study(home, "words").design.items[:2]] == ["bed", "bid"]


@with_database("sqlite")
def test_live_counts_with_focus_inside_refresh_and_report_ended_session(home, make_study, page, visit_server):
    make_study()
    page.open_path("/studies/words")
    refresh_script = "document.dispatchEvent(new Event('visibilitychange'))"
    region = page.wait_for_script("$('[aria-label=Groups]')")
    page.driver.execute_script("arguments[0].focus()", region)
    visit_server().finish_study()
    page.driver.execute_script(refresh_script)
    page.wait_for_text("1 of 30")
    assert page.driver.switch_to.active_element == region
    end_sessions(home, "lab")
    page.driver.execute_script(refresh_script)
    page.press_button("Reload")
    page.fill_fields(name="lab", password=PASSWORD + Keys.ENTER)
    page.wait_for_text("1 of 30")
    page.press_button("Accounts")
    page.find_control("Change the password")
    assert page.is_accessible()
