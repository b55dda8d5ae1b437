"""The outbox, shared computers and the listener's controls, in Chromium against gunicorn."""

import json
from contextlib import closing, suppress

import pytest
from selenium.common.exceptions import WebDriverException
from selenium.webdriver import Keys

from babblelab.app.sounds.wav import render_calibration_noise
from tests.app.harness.browsers import BrowserListener, open_chromium
from tests.app.harness.clients import ListenerClient, read_export
from tests.app.harness.materials import NO_SCREENING
from tests.app.harness.processes import wait_until, with_database

pytestmark = [pytest.mark.browser, pytest.mark.slow]

FAST_STUDY = f"{NO_SCREENING}test.lead_in_ms = 30\n"
GENERIC_STUDY = f'{FAST_STUDY}recruiter.kind = "generic"'
HANG_REQUESTS_SCRIPT = """
const originalFetch = fetch;
const networkRestored = new Promise((resolve) => (window.restoreNetwork = resolve));
window.fetch = (...options) => networkRestored.then(() => originalFetch(...options));
"""
READ_OUTBOX_SCRIPT = """
const request = indexedDB.open("outbox");
request.onsuccess = () => {
  const query = request.result.transaction("events").objectStore("events").getAll();
  query.onsuccess = () => arguments[0](query.result);
};
"""


@pytest.fixture
def driver(tmp_path):
    (tmp_path / "voice.wav").write_bytes(render_calibration_noise(0.05))
    with open_chromium(microphone_path=tmp_path / "voice.wav") as chromium_driver:
        yield chromium_driver


def start_trials(listener, link):
    listener.driver.get(link)
    listener.give_consent()
    listener.press_button("Start")
    listener.wait_for_trial(1)


def replay_sound(listener, expected_text):
    listener.press_button("Play again")
    listener.wait_for_text(expected_text)


def open_tab(driver, link):
    """Open `link` in a new tab, and return the handle of the previous tab."""
    previous_tab = driver.current_window_handle
    driver.switch_to.new_window("tab")
    driver.get(link)
    return previous_tab


def read_responses(listener, *columns):
    rows = read_export(listener.home, listener.study, everything=True)
    return [tuple(row[column] for column in columns) for row in rows]


def test_outbox_with_hung_network_is_delivered_by_new_tab(home, make_study, server, driver):
    listener, link = BrowserListener(driver, home, make_study(FAST_STUDY)), f"{server.url}/s/words"
    start_trials(listener, link)
    driver.execute_script(HANG_REQUESTS_SCRIPT)
    replay_sound(listener, "1 play left")
    replay_sound(listener, "No plays left")
    listener.type_keys("waiting", Keys.ENTER)
    first_tab = open_tab(driver, link)
    listener.press_button("Carry on")
    listener.wait_for_trial(2)
    assert read_responses(listener, "response", "plays") == [("waiting", "3")]
    driver.switch_to.window(first_tab)
    listener.wait_for_text("Sending your last answer")
    driver.execute_script("restoreNetwork()")
    listener.wait_for_text("Your answers are saved")
    assert read_responses(listener, "response", "plays") == [("waiting", "3")]


@with_database("sqlite")
def test_outbox_unsent_plays_count_in_tab_that_was_already_open(home, make_study, server, driver):
    listener, link = BrowserListener(driver, home, make_study(FAST_STUDY)), f"{server.url}/s/words"
    start_trials(listener, link)
    first_tab = open_tab(driver, link)
    listener.find_control("Start")
    second_tab = driver.current_window_handle
    driver.switch_to.window(first_tab)
    driver.execute_script(HANG_REQUESTS_SCRIPT)
    replay_sound(listener, "1 play left")
    driver.switch_to.window(second_tab)
    listener.press_button("Start")
    listener.wait_for_text("1 play left")
    listener.answer_trial(0)
    listener.wait_for_trial(2)
    assert read_responses(listener, "plays") == [("2",)]


@pytest.mark.parametrize(
    ("home", "exit_command"),
    [("sqlite", "Browser.close"), ("sqlite", "Browser.crash"), ("postgresql", "Browser.close")],
    indirect=["home"],
)
def test_outbox_after_browser_exit_is_delivered_for_its_owner(
    home, make_study, fast_server, tmp_path, exit_command
):
    study, profile_directory = make_study(GENERIC_STUDY), tmp_path / "profile"
    with open_chromium(profile_directory=profile_directory) as driver:
        listener = BrowserListener(driver, home, study)
        start_trials(listener, f"{fast_server.url}/s/words?id=first-person")
        owner_code = listener.participant.code
        driver.set_network_conditions(offline=True, latency=0, throughput=0)
        listener.type_keys("offline", Keys.ENTER)
        listener.wait_for_text("The connection was lost")
        stored_text = json.dumps([driver.execute_async_script(READ_OUTBOX_SCRIPT), driver.get_cookies()])
        assert "offline" in stored_text and "first-person" not in stored_text
        with suppress(WebDriverException):
            driver.execute_cdp_cmd(exit_command, {})
    with open_chromium(profile_directory=profile_directory) as driver:
        listener = BrowserListener(driver, home, study)
        start_trials(listener, f"{fast_server.url}/s/words?id=second-person")
        wait_until(
            lambda: all(event["type"] == "play" for event in driver.execute_async_script(READ_OUTBOX_SCRIPT))
        )
    assert read_responses(listener, "listener", "response") == [(owner_code, "offline")]


@with_database("sqlite")
def test_outbox_trial_answered_in_other_browser_reports_unsaved_response(home, make_study, server, driver):
    listener = BrowserListener(driver, home, make_study(GENERIC_STUDY))
    start_trials(listener, f"{server.url}/s/words?id=P01")
    driver.execute_script(HANG_REQUESTS_SCRIPT)
    listener.type_keys("late", Keys.ENTER)
    with closing(ListenerClient(server.url)) as other_browser:
        other_browser.follow_link("/s/words?id=P01").begin_block().answer_trial("early")
    driver.execute_script("restoreNetwork()")
    listener.wait_for_text("could not be saved")
    listener.wait_for_script("!$('#superseded').hidden && !$('#outbox-status').textContent")
    assert read_responses(listener, "response") == [("early",)]


def test_shared_computer_old_tab_never_becomes_next_participant(home, make_study, server, driver):
    listener, link = BrowserListener(driver, home, make_study(GENERIC_STUDY)), f"{server.url}/s/words"
    start_trials(listener, f"{link}?id=P03")
    listener.wait_for_text("Participant P03")
    first_tab = open_tab(driver, f"{link}?id=P04")
    listener.wait_for_step("consent")
    listener.wait_for_text("Participant P04")
    driver.refresh()
    listener.wait_for_text("Participant P04")
    driver.switch_to.window(first_tab)
    listener.wait_for_text("is not open in this browser")
    for query, expected_text in (
        ("", "is missing"),
        ("?di=P05", "is missing"),
        ("?id=PARTICIPANT", "placeholder"),
    ):
        driver.get(link + query)
        listener.wait_for_text(expected_text)
    assert listener.is_accessible()
    listener.fill_fields(id="P03" + Keys.ENTER)
    listener.press_button("I am P03")
    listener.wait_for_step("test-dictation")
    assert [row["recruiter_id"] for row in read_export(home, listener.study, "listeners")] == ["P03", "P04"]


def test_shared_computer_default_study_asks_each_person_for_consent(home, make_study, server, driver):
    listener, link = BrowserListener(driver, home, make_study(FAST_STUDY)), f"{server.url}/s/words"
    for query in ("?id=P01", "?id=P02"):
        driver.get(link + query)
        listener.give_consent()
        listener.wait_for_step("test-dictation")
    for _ in range(2):
        listener.press_button("Next participant")
        listener.press_button("Start as the next participant")
        listener.give_consent()
        listener.wait_for_step("test-dictation")
    driver.get(link)
    listener.wait_for_step("test-dictation")
    rows = read_export(home, listener.study, "listeners")
    assert [row["recruiter_id"] for row in rows] == ["P01", "P02", "", ""]


@with_database("sqlite")
def test_choice_widget_number_key_chooses_and_long_word_is_not_split(home, make_study, server, driver):
    choices = ["bead", "bid", "bed", "WOMANHOOD", *(f"word {letter}" for letter in "abcdefghijklmnop")]
    study = make_study(f'{FAST_STUDY}tasks = "choice"\ntest.choices = {choices}')
    listener = BrowserListener(driver, home, study)
    start_trials(listener, f"{server.url}/s/words")
    assert (
        listener.wait_for_script("new Set([...$('#choices').children].map((b) => b.offsetHeight)).size") == 1
    )
    second_choice = listener.wait_for_script("$('#choices').children[1].textContent")
    listener.type_keys("2")
    listener.wait_for_trial(2)
    listener.wait_for_script("$('#choices').lastChild").click()
    listener.wait_for_trial(3)
    assert driver.execute_script("return document.querySelector('#count').getBoundingClientRect().top") >= 0
    assert read_responses(listener, "response")[0] == (second_choice,)


@with_database("sqlite")
def test_entry_steps_after_rejection_or_failure_explain_and_keep_input(home, make_study, server, driver):
    study = make_study(
        'recording = {min_s = 0.5, max_s = 1}\nquestionnaire.questions = [{id = "a", text = "A?"}]'
    )
    listener = BrowserListener(driver, home, study)
    driver.get(f"{server.url}/s/words")
    listener.give_consent()
    listener.fill_fields(**{"q-a": " " + Keys.ENTER})
    listener.wait_for_text("Please answer this question")
    listener.wait_for_step("questionnaire")
    listener.fill_fields(**{"q-a": "reply" + Keys.ENTER})
    listener.wait_for_step("recording")
    driver.back()
    listener.press_button("Start recording")
    listener.wait_for_text("cut off at the limit of 1 seconds")
    driver.execute_script("navigator.mediaDevices.getUserMedia = () => Promise.reject(new Error())")
    listener.press_button("Record again")
    listener.wait_for_text("send your previous recording")
    listener.press_button("Send this recording")
    listener.find_control("Play the noise")
    driver.find_element("id", "after-sample").click()
    listener.wait_for_text("Please play the noise first")


@with_database("sqlite")
def test_screen_trial_after_reload_is_replaced_only_if_interrupted(home, make_study, server, driver):
    listener = BrowserListener(driver, home, make_study("volume = false\npractice = false"))
    start_trials(listener, f"{server.url}/s/words")
    wait_until(lambda: listener.participant.plays)
    driver.refresh()
    listener.press_button("Start")
    listener.wait_for_text("has already been played")
    listener.answer_trial(0)
    listener.wait_for_script("$('#count').textContent.startsWith('2 of')")
    wait_until(lambda: listener.participant.plays)
    # The shortened sound may have ended by now, so remove any record of that.
    driver.execute_script("Storage.prototype.setItem = () => {}; sessionStorage.clear()")
    driver.refresh()
    listener.press_button("Carry on")
    listener.wait_for_trial(2)
    assert listener.participant.plan == {"antiphase-1": [1]}
    listener.wait_for_script(
        "performance.getEntriesByType('resource').filter(({ name }) => name.endsWith('-1/1')).length === 2"
    )


@with_database("sqlite")
def test_listener_pages_for_input_without_effect_show_message(home, make_study, server, driver):
    settings = f'{FAST_STUDY}tasks = ["dictation", "choice"]\ntask_design = "within"\n'
    listener = BrowserListener(driver, home, make_study(f"{settings}test.trials = 1\ntest.max_plays = 1"))
    driver.get(f"{server.url}/s/words")
    listener.wait_for_step("consent")
    with closing(ListenerClient(server.url)) as other_tab:
        other_tab.cookies["listener"] = driver.get_cookie("listener")["value"]
        other_tab.follow_link().give_consent()
    listener.give_consent()
    listener.wait_for_text("so it changed nothing")
    listener.find_control("Start")
    driver.execute_script("AudioContext.prototype.decodeAudioData = () => Promise.reject(new Error())")
    listener.press_button("Start")
    listener.wait_for_text("a sound could not be loaded")
    listener.press_button("Start")
    listener.wait_for_trial(1)
    listener.wait_for_script("$('#play')").send_keys(Keys.ENTER)
    listener.wait_for_text("cannot be played again")
    driver.execute_script("document.querySelector('#response').value = 'x'.repeat(1000)")
    listener.wait_for_script("$('#response')").send_keys("x", Keys.ENTER)
    listener.wait_for_text("too long")
    driver.execute_script(HANG_REQUESTS_SCRIPT)
    listener.type_keys(Keys.BACKSPACE, Keys.ENTER, Keys.BACKSPACE)
    listener.wait_for_text("wait for the next trial")
    driver.execute_script("restoreNetwork()")
    listener.wait_for_step("test-choice")
    listener.press_button("Start")
    listener.wait_for_trial(1)
    driver.execute_script("document.activeElement.blur()")
    listener.type_keys("9")
    listener.wait_for_text("The key 9 does not choose")
    listener.type_keys("1")
    assert listener.read_completion_code()
