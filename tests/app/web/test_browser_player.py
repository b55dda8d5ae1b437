"""The onset times that player.js reports in real browsers."""

import sys

import pytest

from tests.app.harness.browsers import BrowserPage, open_chromium, open_firefox
from tests.app.harness.processes import with_database

pytestmark = pytest.mark.browser

LATENCY_MS = 60_000  # longer than any delay of a busy machine
PLAY_ON_CLICK_SCRIPT = """
const [latencyMs, ready] = arguments;
window.readCount = 0;
Object.defineProperty(AudioContext.prototype, "outputLatency", {
  get: () => (readCount++, latencyMs / 1000),
});
import("/static/player.js").then((player) => {
  const sound = { buffer: new AudioBuffer({ length: 800, sampleRate: 16000 }), durationS: 0.05 };
  const onOnset = ({ onsetMs }) => (window.onset = { aheadMs: onsetMs - performance.now(), readCount });
  document.onclick = async () => (await player.unlockAudio()) && player.playSound(sound, 30, onOnset);
  ready();
});
"""


def measure_onset(open_browser, server):
    with open_browser() as driver:
        driver.get(f"{server.url}/admin/login")
        driver.execute_async_script(PLAY_ON_CLICK_SCRIPT, LATENCY_MS)
        driver.find_element("tag name", "h1").click()
        return BrowserPage(driver).wait_for_script("window.onset")


@with_database("sqlite")
def test_play_sound_in_chromium_adds_output_latency_to_onset(server):
    assert measure_onset(open_chromium, server)["aheadMs"] == pytest.approx(LATENCY_MS, rel=0.1)


@pytest.mark.skipif(sys.platform != "linux", reason="outputLatency is read on other systems")
@with_database("sqlite")
def test_play_sound_in_firefox_on_linux_never_reads_output_latency(server):
    onset = measure_onset(open_firefox, server)
    assert onset["readCount"] == 0 and abs(onset["aheadMs"]) < 0.1 * LATENCY_MS
