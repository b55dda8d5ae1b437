"""Complete studies in real browsers, against gunicorn, by keyboard and with interruptions."""

import re
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from selenium.webdriver import Keys

from babblelab.app.rehearsal.rehearse import rehearse
from babblelab.app.research import review
from babblelab.app.sounds.wav import render_calibration_noise
from babblelab.app.studies.create import store_study
from babblelab.app.studies.materials import load_materials
from babblelab.app.studies.settings import read_study_file
from tests.app.harness.browsers import BrowserListener, open_chromium, open_firefox, run_fast_server
from tests.app.harness.clients import read_export
from tests.app.harness.materials import WORDS, decode_wav, write_tone_set
from tests.app.harness.processes import find_free_port, with_database

pytestmark = pytest.mark.browser

EXAMPLES_DIRECTORY = Path(__file__).parents[3] / "examples"
CAPTURE_STREAM_SCRIPT = """
const getUserMedia = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
navigator.mediaDevices.getUserMedia = async (options) => (window.stream = await getUserMedia(options));
"""


def create_example_study(home, directory, name, words, token_count=1):
    """Create a study from an example file, with small sets and a minimal lead-in."""
    settings = read_study_file(EXAMPLES_DIRECTORY / f"{name}.toml")
    settings = settings.model_copy(update={"test": settings.test.model_copy(update={"lead_in_ms": 30})})
    for set_name in settings.test_sets:
        write_tone_set(directory / set_name, words, token_count)
    return store_study(home, settings, load_materials(settings, directory), paused=False)


@pytest.fixture
def restartable_server(home):
    """A server's URL, and a context manager that stops the server and then restarts it."""
    port = find_free_port()
    with ExitStack() as servers:

        @contextmanager
        def suspend_server():
            servers.close()
            yield
            servers.enter_context(run_fast_server(home, port))

        yield servers.enter_context(run_fast_server(home, port)).url, suspend_server


def complete_test_with_interruptions(listener, suspend_server):
    driver, step = listener.driver, listener.participant.step
    listener.wait_for_step(step)
    listener.press_button("Start")
    listener.wait_for_trial(1)
    driver.refresh()  # the play count survives a reload
    listener.press_button("Start")
    listener.wait_for_text("2 plays left")
    listener.answer_trial(0)
    listener.wait_for_trial(2)
    with suspend_server():
        listener.answer_trial(1)
        listener.wait_for_text("The connection was lost")
    listener.wait_for_trial(3)
    assert "connection was lost" not in driver.page_source
    study_url = driver.current_url
    driver.back()  # to an earlier step in Chromium; Firefox keeps one entry for the whole study
    driver.get(study_url.partition("/s/")[0])
    driver.back()
    listener.press_button("Carry on")
    listener.answer_trial(2)
    listener.wait_for_trial(4)
    first_tab = driver.current_window_handle
    driver.switch_to.new_window("tab")
    driver.get(study_url)
    listener.press_button("Carry on")
    listener.answer_trial(3)
    listener.wait_for_text("5 of")
    driver.close()
    driver.switch_to.window(first_tab)
    listener.press_button("Carry on here instead")
    listener.wait_for_text("you have answered 4")
    listener.press_button("Carry on")
    listener.answer_remaining_trials(4)


def assert_all_responses_correct(home, study, expected_count):
    rows = read_export(home, study)
    assert len({(row["set"], row["stimulus"]) for row in rows}) == len(rows) == expected_count
    assert [row["response"] for row in rows] == [row["target"] for row in rows]
    assert rows[0]["rt_ms"] == "" and float(rows[1]["rt_ms"]) >= float(rows[1]["duration_ms"]) > 0


@with_database("sqlite")
def test_xu_protocol_in_chromium_stores_every_response(home, tmp_path, restartable_server):
    study, (url, suspend_server) = (
        create_example_study(home, tmp_path, "xu-2024", WORDS[:2]),
        restartable_server,
    )
    (tmp_path / "voice.wav").write_bytes(render_calibration_noise(0.05))
    with open_chromium(microphone_path=tmp_path / "voice.wav") as driver:
        listener = BrowserListener(driver, home, study)
        driver.get(f"{url}/s/xu-2024?PROLIFIC_PID=5f3a&STUDY_ID=1&SESSION_ID=2")
        assert re.fullmatch(f"{url}/s/xu-2024/p/[0-9a-f]{{12}}", driver.current_url)
        listener.give_consent()
        listener.wait_for_step("questionnaire")
        listener.fill_fields(**{"q-age": "30"})
        listener.type_keys(
            Keys.TAB, Keys.SPACE, Keys.TAB * 3, Keys.SPACE, Keys.TAB, Keys.DOWN, Keys.TAB, Keys.ENTER
        )
        listener.wait_for_step("recording")
        driver.execute_script(CAPTURE_STREAM_SCRIPT)
        listener.press_button("Start recording")
        listener.wait_for_script("$('#level').dataset.seconds >= 6")
        listener.press_button("Stop recording")
        listener.find_control("Send this recording")
        assert driver.execute_script("return stream.getTracks().map((track) => track.readyState)") == [
            "ended"
        ]
        listener.press_button("Send this recording")
        listener.set_volume()
        listener.complete_block("antiphase-1")
        listener.wait_for_text("Practice")
        listener.complete_block(listener.participant.step)
        listener.wait_for_text("There are 8 recordings")
        assert driver.get_log("browser") == []
        complete_test_with_interruptions(listener, suspend_server)
        assert listener.read_completion_code() == "YOUR-DONE-CODE"
    assert_all_responses_correct(home, study, 8)
    voice, rate_hz = decode_wav(review.recording_of(home, study, "5f3a"))
    assert rate_hz == 24_000 and voice.shape[1] >= 6 * rate_hz


@with_database("postgresql")
def test_van_niekerk_protocol_in_chromium_stores_every_response(home, tmp_path, restartable_server):
    study, (url, suspend_server) = (
        create_example_study(home, tmp_path, "van-niekerk-2023", WORDS[:3]),
        restartable_server,
    )
    with open_chromium() as driver:
        listener = BrowserListener(driver, home, study)
        driver.get(f"{url}/s/van-niekerk-2023?workerId=A1B2")
        listener.give_consent()
        listener.check_option("American English")
        listener.press_button("Continue")
        listener.set_volume()
        listener.press_button("Start")
        listener.wait_for_text("Please play the example first")
        listener.press_button("Play the example")
        listener.wait_for_script("$('#sample').dataset.played")
        listener.complete_block("huggins-1")
        listener.complete_block("practice-dictation")
        listener.wait_for_text("There are 6 recordings")
        complete_test_with_interruptions(listener, suspend_server)
        assert listener.read_completion_code() == listener.participant.code
    assert_all_responses_correct(home, study, 6)


@with_database("sqlite")
def test_smallest_study_in_firefox_stores_every_response(home, tmp_path, restartable_server):
    study, (url, suspend_server) = (
        create_example_study(home, tmp_path, "smallest", WORDS[:3]),
        restartable_server,
    )
    with open_firefox() as driver:
        listener = BrowserListener(driver, home, study)
        driver.get(f"{url}/s/words")
        listener.give_consent()
        listener.set_volume()
        listener.complete_block("antiphase-1")
        listener.wait_for_text("Practice")
        listener.complete_block(listener.participant.step)
        listener.wait_for_text("There are 6 recordings")
        complete_test_with_interruptions(listener, suspend_server)
        assert listener.read_completion_code() == listener.participant.code
    assert_all_responses_correct(home, study, 6)


@with_database("sqlite")
def test_xu_design_at_full_size_balances_every_cell(home, tmp_path, server):
    study = create_example_study(home, tmp_path, "xu-2024", WORDS, 3)
    assert rehearse(home, study, server.url, listeners=4).exits == {"done": 4}
    rows = read_export(home, study, kind="simulated")
    cells = Counter((row["feedback"], row["task"], row["tract"]) for row in rows)
    assert len(cells) == 2 * 2 * 4 and set(cells.values()) == {17 * 3}
    assert all(row["condition"] in ("natural", f"{row['feedback']}/{row['tract']}") for row in rows)
    assert {len(row["choices"].split("|")) for row in rows if row["task"] == "choice"} == {17}
