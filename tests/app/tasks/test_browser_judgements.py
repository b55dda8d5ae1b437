"""Ratings and paired comparisons from consent to report, in Chromium against gunicorn."""

import numpy as np
import pandas as pd
import pytest
from selenium.webdriver import Keys

from babblelab.app.research.report import make_report
from tests.app.harness.browsers import BrowserListener, open_chromium, run_fast_server
from tests.app.harness.clients import read_export
from tests.app.harness.judgements import identify_system, write_systems
from tests.app.harness.processes import with_database

pytestmark = [pytest.mark.browser, pytest.mark.slow, with_database("sqlite")]

GAP_MS, DURATION_MS = 120, 150
STUDY_KEYS = f"""
tasks = ["rating", "comparison", "preference"]
task_design = "within"
test.lead_in_ms = 30
comparison = {{ gap_ms = {GAP_MS} }}
preference = {{ gap_ms = {GAP_MS}, no_preference = true }}
rating = {{ gap_ms = {GAP_MS}, trials = 4, reference = "natural", scales = ["similarity", "naturalness"] }}
"""
RECORD_PLAYBACK_SCRIPT = """
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (...parameters) {
  if (!this.loop) Object.assign(window, { playedBuffer: this.buffer, highlights: [] });
  start.apply(this, parameters);
};
new MutationObserver((records) => {
  const labels = records.filter(({ target, oldValue }) => target.matches("li") && oldValue === "playing");
  window.highlights?.push(...labels.map(({ target }) => target.textContent));
}).observe(document, { subtree: true, attributeFilter: ["class"], attributeOldValue: true });
"""
# By task, the keys that respond to each sequence of systems, in favour of "natural".
RESPONSE_KEYS = {
    "rating": {("natural", "natural"): ("5", "4", Keys.ENTER), ("natural", "old"): ("2", "1", Keys.ENTER)},
    "comparison": {("old", "natural"): ("2",), ("natural", "old"): ("6",)},
    "preference": {("old", "natural"): ("2",), ("natural", "old"): ("1",)},
}


def measure_playback(driver):
    """Return the system of each played interval, and the duration in ms of the silence between them."""
    samples, rate_hz = driver.execute_script(
        "return [[...playedBuffer.getChannelData(0)], playedBuffer.sampleRate]"
    )
    audible_indices = np.flatnonzero(np.abs(samples) > 0.005)
    split_index = np.diff(audible_indices).argmax()
    offset, onset = audible_indices[split_index : split_index + 2]
    systems = tuple(identify_system(interval, rate_hz) for interval in (samples[:offset], samples[onset:]))
    return systems, 1000 * (onset - offset) / rate_hz


def complete_block_with_interruptions(listener, task_name):
    """Reload during the first trial, and answer the second offline."""
    driver = listener.driver
    listener.wait_for_step(f"test-{task_name}")
    trial_count = listener.participant.build_current_block(listener.study).trial_count
    listener.press_button("Start")
    listener.wait_for_trial(1)
    driver.refresh()
    listener.press_button("Start")
    listener.wait_for_text("2 plays left")
    listener.press_button("Play again")
    listener.wait_for_script("$('#plays').textContent === '1 play left' && !$('#play.playing')")
    assert listener.is_accessible()
    for number in range(1, trial_count + 1):
        listener.wait_for_trial(number)
        systems, gap_ms = measure_playback(driver)
        assert gap_ms == pytest.approx(GAP_MS, abs=2)
        labels = ["Reference", "Sample"] if task_name == "rating" else ["First", "Second"]
        assert list(dict.fromkeys(driver.execute_script("return highlights"))) in (labels, labels[:1])
        if number == 2:
            driver.set_network_conditions(offline=True, latency=0, throughput=0)
        listener.type_keys(*RESPONSE_KEYS[task_name][systems])
        if number == 2:
            listener.wait_for_text("The connection was lost")
            driver.delete_network_conditions()


def test_chained_tasks_with_reload_and_outage_reach_report(home, make_study, tmp_path):
    study = make_study(write_systems(tmp_path, ["natural", "old"], 3, DURATION_MS / 1000) + STUDY_KEYS)
    with run_fast_server(home) as server, open_chromium() as driver:
        listener = BrowserListener(driver, home, study)
        driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": RECORD_PLAYBACK_SCRIPT})
        driver.get(f"{server.url}/s/words")
        listener.give_consent()
        for task_name in RESPONSE_KEYS:
            complete_block_with_interruptions(listener, task_name)
        assert listener.read_completion_code() == listener.participant.code
        assert not [entry for entry in driver.get_log("browser") if entry["source"] != "network"]
    make_report(home, study, tmp_path / "report")
    estimates = pd.read_csv(tmp_path / "report" / "estimates.csv").query("measure != 'strength'")
    assert estimates[["condition", "measure", "estimate", "n"]].to_numpy().tolist() == [
        ["natural (similarity)", "mos", 5, 2],
        ["old (similarity)", "mos", 2, 2],
        ["natural (naturalness)", "mos", 4, 2],
        ["old (naturalness)", "mos", 1, 2],
        ["old vs natural", "cmos", -2, 3],
        ["old vs natural", "preference", 0, 3],
        ["natural", "preference", 1, 3],
        ["old", "preference", 0, 3],
    ]


def test_rating_widget_early_incomplete_or_unknown_input_shows_message(home, make_study, tmp_path):
    header = write_systems(tmp_path, ["natural"], 1) + 'tasks = "rating"\ntest.lead_in_ms = 30\n'
    several_scales = make_study(f'{header}rating.scales = ["signal", "background"]', name="several")
    single_scale = make_study(header, name="single")
    with run_fast_server(home) as server, open_chromium() as driver:
        listener = BrowserListener(driver, home, several_scales)
        driver.get(f"{server.url}/s/several")
        listener.give_consent()
        listener.check_option("Wait for me")
        listener.press_button("Start")
        listener.wait_for_script("!$('#trial').hidden && $('.scale button')").click()
        listener.wait_for_text("Please listen to the whole sound")
        listener.press_button("Play")
        listener.wait_for_trial(1)
        listener.type_keys("7")
        listener.wait_for_text("Use the arrow keys")
        listener.type_keys(Keys.DOWN, Keys.DOWN, Keys.ENTER)
        listener.press_button("Next")
        listener.wait_for_text("Please answer every question")
        listener.type_keys("2", Keys.ENTER)
        listener.read_completion_code()
        driver.get(f"{server.url}/s/single")
        listener.give_consent()
        listener.press_button("Start")
        listener.find_control("4 Good").click()
        listener.read_completion_code()
    assert [row["response"] for row in read_export(home, several_scales)] == ["4", "2"]
    assert [row["response"] for row in read_export(home, single_scale)] == ["4"]
