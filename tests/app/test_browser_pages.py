"""The JavaScript of the trial page and the admin pages, in Chromium."""

import zipfile

import pytest
from selenium.webdriver import ActionChains, Keys

from babblelab.app.research.review import get_listener_details
from babblelab.app.tickets import ticket_path
from tests.app.harness.browsers import BrowserListener, BrowserPage
from tests.app.harness.clients import PASSWORD, read_export
from tests.app.harness.materials import NO_SCREENING, write_tone_set
from tests.app.harness.processes import wait_until, with_database

pytestmark = with_database("sqlite")

RECORD_PLAYBACKS_SCRIPT = """
window.playbacks = [];
const originalStart = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (when = 0, ...rest) {
  const hasSignal = this.buffer.getChannelData(0).some((sample) => sample !== 0);
  playbacks.push({ loop: this.loop, hasSignal, leadInS: when - this.context.currentTime });
  originalStart.call(this, when, ...rest);
};
"""
BLOCK_AUDIO_SCRIPT = (
    "Object.defineProperty(AudioContext.prototype, 'state', { get: () => 'suspended', configurable: true })"
)


@pytest.fixture
def enter_study(driver, home, make_study, server):
    """A function that creates a study and returns a listener at the instructions of its test."""

    def create_listener(extra_settings=""):
        listener = BrowserListener(driver, home, make_study(NO_SCREENING + extra_settings))
        driver.get(f"{server.url}/s/words")
        listener.give_consent()
        listener.find_control("Start")
        return listener

    yield create_listener
    driver.get("about:blank")


def export_all_responses(listener):
    return read_export(listener.home, listener.study, everything=True)


@pytest.mark.browser
def test_trial_page_on_start_uses_preloading_lead_in_and_keep_alive_noise(enter_study, driver):
    listener = enter_study()
    listener.wait_for_script(
        "performance.getEntriesByType('resource').filter((entry) => /sound/.test(entry.name)).length === 4"
    )
    driver.execute_script(RECORD_PLAYBACKS_SCRIPT)
    listener.press_button("Start")
    listener.wait_for_trial(1)
    keep_alive_noise, stimulus = driver.execute_script("return playbacks")
    assert keep_alive_noise["loop"]
    assert keep_alive_noise["hasSignal"]
    assert stimulus["leadInS"] > 0.3
    for expected_text in ("1 play left", "No plays left"):
        listener.press_button("Play again")
        listener.wait_for_text(expected_text)
    wait_until(lambda: listener.participant.plays == 3)
    listener.wait_for_script("$('#play').textContent === 'Play again' && $('#play').ariaDisabled === 'true'")


@pytest.mark.browser
def test_trial_page_with_audio_blocked_accepts_no_response(enter_study, driver):
    listener = enter_study("test.break_every = 2")
    listener.check_option("Wait for me")
    listener.press_button("Start")
    listener.find_control("Play")
    driver.execute_script(BLOCK_AUDIO_SCRIPT)
    listener.press_button("Play")
    listener.wait_for_text("The sound could not start")
    driver.find_element("id", "response").send_keys("guess", Keys.ENTER)
    driver.execute_script("delete AudioContext.prototype.state")
    assert (export_all_responses(listener), listener.participant.plays) == ([], 0)
    listener.press_button("Play")
    listener.wait_for_trial(1)
    listener.press_button("Unintelligible")
    listener.wait_for_text("2 of 6")
    listener.type_keys(Keys.ENTER)  # the Play button has the focus
    listener.answer_trial(1)
    listener.wait_for_text("Rest for a moment")
    assert [row["unintelligible"] for row in export_all_responses(listener)] == ["1", "0"]


@pytest.mark.browser
def test_dictation_with_pasted_text_is_stored_verbatim_and_flagged(enter_study, driver):
    listener = enter_study()
    listener.press_button("Start")
    listener.wait_for_trial(1)
    text_input = driver.find_element("id", "response")
    attribute_names = ("autocomplete", "autocorrect", "autocapitalize", "spellcheck")
    assert [text_input.get_dom_attribute(name) for name in attribute_names] == ["off", "off", "none", "false"]
    listener.type_keys(" teh Bed")
    select_copy_paste = ActionChains(driver).key_down(Keys.CONTROL).send_keys("acv").key_up(Keys.CONTROL)
    select_copy_paste.send_keys(Keys.ENTER).perform()
    listener.wait_for_text("2 of 6")
    (row,) = export_all_responses(listener)
    assert row["response"] == " teh Bed"
    assert 0 < float(row["first_key_ms"]) < float(row["rt_ms"])
    _, flags = get_listener_details(listener.home, listener.study, row["listener"])
    assert "pasting" in flags


@pytest.mark.browser
def test_response_submitted_offline_is_stored_after_reload(enter_study, driver):
    listener = enter_study('tasks = "choice"')
    listener.press_button("Start")
    listener.wait_for_trial(1)
    driver.set_network_conditions(offline=True, latency=0, throughput=0)
    listener.type_keys("b", Keys.RIGHT)
    selected_choice = driver.switch_to.active_element.text
    listener.type_keys(Keys.ENTER)
    listener.wait_for_text("The connection was lost")
    driver.refresh()
    driver.delete_network_conditions()
    driver.refresh()
    listener.wait_for_text("you have answered 1 of 6")
    assert [row["response"] for row in export_all_responses(listener)] == [selected_choice]


@pytest.mark.browser
def test_admin_pages_from_first_login_to_report_log_no_errors(driver, home, server, visit_server, tmp_path):
    with zipfile.ZipFile(tmp_path / "sets.zip", "w") as zip_file:
        for path in write_tone_set(tmp_path / "adult").iterdir():
            zip_file.write(path, f"adult/{path.name}")
    page = BrowserPage(driver)
    driver.get(server.url + ticket_path(home, "welcome"))
    page.fill_fields(name="lab", password=PASSWORD, password_confirmation=PASSWORD + Keys.ENTER)
    page.press_button("New study")
    page.fill_fields(archive=str(tmp_path / "sets.zip"), name="words")
    assert page.is_accessible()
    page.press_button("Create the study")
    page.press_button("Open")
    page.find_control("Pause")
    assert page.is_accessible()
    visit_server().finish_study()
    page.wait_for_text("1 of 30")  # the counts refresh without a reload
    driver.get_log("browser")  # reading the log clears it
    page.press_button("Generate the report")
    page.wait_for_script(
        "location.pathname.endsWith('/file') && [...document.images].some((image) => image.naturalWidth)"
    )
    assert [entry for entry in driver.get_log("browser") if "favicon" not in entry["message"]] == []
