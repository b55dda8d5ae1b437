"""Hosting MUSHRA tests: the plan, the served audio, the export, and the audio that browsers play."""

import base64
import random
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from selenium.webdriver import Keys

from babblelab.app.rehearsal.rehearse import rehearse
from babblelab.app.research.report import make_report
from babblelab.app.studies.counterbalancing import plan_trials
from babblelab.app.studies.create import create_study
from babblelab.app.studies.revisions import copy_study
from babblelab.stimuli.errors import InputError
from tests.app.harness.browsers import BrowserListener, open_chromium, open_firefox
from tests.app.harness.clients import read_export
from tests.app.harness.materials import NO_SCREENING, decode_wav
from tests.app.harness.processes import with_database

pytestmark = with_database("sqlite")

EXAMPLE_PATH = Path(__file__).parents[3] / "examples" / "studies" / "mushra.toml"
FADE_S = 0.005
# Routes everything but the keep-alive noise through a recorder, as soon as the page creates an audio context.
RECORD_OUTPUT_SCRIPT = """
window.blocks = [];
const connect = AudioNode.prototype.connect;
let tap;
AudioNode.prototype.connect = function (destination) {
  const { context } = this;
  if (!tap) {
    tap = new GainNode(context, { channelCount: 1, channelCountMode: "explicit" });
    const silence = new ConstantSourceNode(context, { offset: 0 });
    connect.call(silence, tap);
    silence.start();
    context.audioWorklet.addModule("/static/capture.js").then(() => {
      window.recorder = new AudioWorkletNode(context, "capture");
      recorder.port.onmessage = ({ data }) => blocks.push(data);
      connect.call(tap, recorder);
      connect.call(recorder, context.destination);
      window.rateHz = context.sampleRate;
    });
  }
  if (destination === context.destination && this instanceof GainNode) connect.call(this, tap);
  return connect.call(this, destination);
};
"""
READ_RECORDING_SCRIPT = """
const reader = new FileReader();
reader.onload = () => arguments[0](reader.result.split(",")[1]);
reader.readAsDataURL(new Blob(blocks.splice(0)));
"""


def write_noise_sets(directory, conditions, item_count=3, rate_hz=32_000):
    """Write a set of white noise for each condition. Later conditions are longer."""
    for condition_index, condition in enumerate(conditions):
        (directory / condition).mkdir()
        for item_index in range(item_count):
            rng = np.random.default_rng([condition_index, item_index])
            noise = rng.normal(0, 0.1, round((0.6 + 0.02 * condition_index) * rate_hz))
            soundfile.write(directory / condition / f"item{item_index}.wav", noise, rate_hz)


@pytest.fixture
def make_mushra(make_study, tmp_path):
    """A function that creates a study of `conditions`, with `keys` in `[mushra]`."""

    def create_mushra(keys="", conditions=("reference", "opus", "lyra"), **options):
        if not (tmp_path / conditions[0]).exists():
            write_noise_sets(tmp_path, conditions, **options)
        return make_study(f'stimuli = {list(conditions)}\n{NO_SCREENING}tasks = "mushra"\n[mushra]\n{keys}')

    return create_mushra


def list_conditions(study):
    return {item.condition for item in study.design.items}


def list_plan_items(study, plan, step):
    return list(dict.fromkeys(study.design.items[index].extra["item"] for index in plan[step]))


def measure_gain_db(samples, reference, rate_hz, low_hz, high_hz):
    frequencies_hz = np.fft.rfftfreq(len(reference), 1 / rate_hz)
    is_in_band = (low_hz <= frequencies_hz) & (frequencies_hz <= high_hz)
    window = np.hanning(len(reference))
    powers = [(abs(np.fft.rfft(each * window)[is_in_band]) ** 2).sum() for each in (samples, reference)]
    return 10 * np.log10(powers[0] / powers[1])


def test_mushra_served_trial_has_hidden_reference_and_filtered_anchors(home, make_mushra, visit_app):
    study, listener = make_mushra(), visit_app().give_consent()
    assert listener.current_step == "practice-mushra"  # although `practice` is false
    assert "You can play each" not in listener.text
    listener.begin_block()
    assert not any(name in listener.text for name in ("opus", "anchor", "item"))
    wav_files = [listener.fetch_sound(0, index) for index in range(listener.progress["sound_count"])]
    assert len(set(wav_files)) == 6 and len(set(map(len, wav_files))) == 1
    listener.answer_trial("0,1,2,3,4")
    (reference, *signals), rate_hz = [decode_wav(each)[0][0] for each in wav_files], study.design.rate_hz
    assert all(samples[-1] for samples in signals)
    rows = read_export(home, study, everything=True)
    signals_by_role = {row["role"]: signals[int(row["response"])] for row in rows}
    assert abs(signals_by_role["reference"] - reference).max() <= 2 / 32768
    for role, cutoff_hz in (("low_anchor", 3500), ("mid_anchor", 7000)):
        anchor = signals_by_role[role]
        for low_hz in range(0, cutoff_hz, 500):
            assert abs(measure_gain_db(anchor, reference, rate_hz, low_hz, low_hz + 500)) < 0.1
        assert measure_gain_db(anchor, reference, rate_hz, cutoff_hz * 8 / 7, cutoff_hz * 9 / 7) < -50
        assert measure_gain_db(anchor, reference, rate_hz, cutoff_hz * 9 / 7, rate_hz) < -50


@pytest.mark.parametrize(
    ("keys", "rate_hz", "expected_anchors"),
    [
        ("", 16_000, {"anchor35"}),
        ("", 8_000, set()),
        ('anchors = "both"', 16_000, {"anchor35", "anchor70"}),
        ('anchors = "low"', 32_000, {"anchor35"}),
        ('anchors = "none"', 32_000, set()),
        ('low_anchor = "lyra"', 32_000, {"anchor70"}),
    ],
)
def test_mushra_anchors_depend_on_bandwidth_and_keys(make_mushra, caplog, keys, rate_hz, expected_anchors):
    study = make_mushra(keys, rate_hz=rate_hz)
    assert list_conditions(study) - {"reference", "opus", "lyra"} == expected_anchors
    assert ("7 kHz anchor is omitted" in caplog.text) == (not keys)


@pytest.mark.parametrize(
    ("keys", "conditions", "message"),
    [
        ("", ("original", "opus"), "`mushra.reference` is missing"),
        ('reference = "orignal"', ("original", "opus"), "Did you mean `original`"),
        ("", ("ref", "reference"), "has the references"),
        ("", ("ref",), "no matching recording in another condition"),
        ("", ("ref", *"abcdefghij"), "has 13 signals"),
        ("practice_trials = 0", ("ref", "opus"), "practice_trials"),
        ("max_plays = 2", ("ref", "opus"), "plays are unlimited"),
        ('labels = ["Bad", "Good"]', ("ref", "opus"), "needs 5 `labels`"),
        ('reference = "ref"\nlow_anchor = "ref"', ("ref", "opus"), "two roles"),
        ("trials = 2", ("ref", "opus"), "more than the 1 possible trials"),
    ],
)
def test_mushra_invalid_study_is_rejected(make_mushra, keys, conditions, message):
    with pytest.raises(InputError, match=message):
        make_mushra(keys, conditions, item_count=1)


def test_mushra_item_without_reference_names_its_file(make_mushra, tmp_path):
    write_noise_sets(tmp_path, ["reference", "opus", "lyra"])
    (tmp_path / "reference" / "item1.wav").unlink()
    with pytest.raises(InputError, match=r"opus/item1\.wav has no matching reference"):
        make_mushra()


def test_copy_study_mushra_keeps_its_anchors(home, make_mushra):
    study = make_mushra(item_count=1)
    assert copy_study(home, study, "copy").design.items == study.design.items


def test_mushra_subsets_are_balanced_and_orders_vary(make_mushra):
    study = make_mushra("trials = 2", item_count=5)
    design = study.design
    plans = [
        plan_trials(study.settings, design, design.groups[0], slot, f"seed {slot}") for slot in range(25)
    ]
    counts = Counter(index for plan in plans for index in plan["test-mushra"])
    assert counts == dict.fromkeys(range(len(design.items)), 10)
    assert {design.items[plan["test-mushra"][0]].condition for plan in plans} == list_conditions(study)
    for plan in plans:
        (training_item,) = list_plan_items(study, plan, "practice-mushra")
        assert training_item not in list_plan_items(study, plan, "test-mushra")


def test_mushra_between_groups_share_reference_and_anchors(make_study, tmp_path):
    write_noise_sets(tmp_path, ["ref", "opus", "lyra"], item_count=1)
    keys = 'tasks = "mushra"\nbetween.codec = { a = ["opus"], b = ["lyra"] }'
    study = make_study(f'stimuli = ["ref"]\n{keys}')
    for group, codec in zip(study.design.groups, ["opus", "lyra"], strict=True):
        indices = plan_trials(study.settings, study.design, group, 0, "seed")["test-mushra"]
        conditions = sorted(study.design.items[index].condition for index in indices)
        assert conditions == ["anchor35", "anchor70", codec, "ref"]


@pytest.mark.parametrize("response", ["", "1,2,3,4", "1,2,3,4,5,6", "1,2,3,4,101", "1,2,3,4,-1", "1,2,3,4,٥"])  # noqa: RUF001
def test_mushra_invalid_response_is_rejected(make_mushra, visit_app, response):
    make_mushra(item_count=1)
    listener = visit_app().give_consent().begin_block()
    assert listener.post("answer", listener.trial_key | {"plays": 1, "response": response}).status == 422


def test_mushra_low_reference_ratings_raise_flag(home, make_mushra, visit_app):
    study = make_mushra()
    visit_app().finish_study("89,89,89,89,89")
    visit_app().finish_study("90,90,90,90,90")
    assert [row["flags"] for row in read_export(home, study, "listeners")] == ["missed reference", ""]


def test_mushra_without_open_reference_exports_no_roles(home, make_mushra, visit_app):
    study = make_mushra("open_reference = false", ("tacotron", "vits"))
    listener = visit_app().give_consent().begin_block()
    assert (listener.progress["sound_count"], listener.progress["has_reference"]) == (2, False)
    listener.finish_study("40,60")
    assert [row["role"] for row in read_export(home, study)] == [""] * 6


def test_simulate_response_full_accuracy_rates_reference_highest(make_mushra):
    study = make_mushra()
    plan = plan_trials(study.settings, study.design, study.design.groups[0], 0, "seed")
    block = study.build_block("test-mushra", "seed", 0, plan)
    response = block.task.simulate_response(block, block.build_trial(0, []), 1, random.Random(0))
    best_index = plan["test-mushra"][np.argmax([int(rating) for rating in response.split(",")])]
    assert study.design.items[best_index].condition == "reference"


@pytest.mark.slow
def test_mushra_example_rehearsal_gives_report_with_effects(home, server, tmp_path):
    write_noise_sets(tmp_path, ["original", "codec-a", "codec-b"], item_count=4)
    study = create_study(home, shutil.copy(EXAMPLE_PATH, tmp_path))
    assert rehearse(home, study, server.url, listeners=6, accuracy=1).exits == {"done": 6}
    make_report(home, study, tmp_path / "report", kind="simulated")
    estimates = pd.read_csv(tmp_path / "report" / "estimates.csv").query("measure == 'mushra'")
    means = estimates.set_index("condition")["estimate"]
    assert len(means) == 5 and means["anchor35"] < means["anchor70"] < 90 < means["original"]


class MushraListener(BrowserListener):
    """Operates the MUSHRA widget by keyboard."""

    def wait_for_trial(self, trial_number):
        is_shown = f"$('#count').textContent.startsWith('{trial_number} of') && !$('#trial').hidden"
        self.wait_for_script(is_shown)

    def rate_signals(self, letters):
        """Give A 60, B 40, C 60 and so on."""
        keys = [letter + (Keys.PAGE_DOWN if ord(letter) % 2 == 0 else Keys.PAGE_UP) for letter in letters]
        self.type_keys(*keys)

    def read_ratings(self):
        return self.driver.execute_script(
            "return [...document.querySelectorAll('.rating')].map((element) => element.textContent)"
        )

    def record_output(self, duration_s):
        """Return the output since the last call, once it has grown by `duration_s`."""
        block_count = self.wait_for_script(f"blocks.length + {duration_s} * rateHz / 128")
        self.wait_for_script(f"blocks.length > {block_count}")
        return np.frombuffer(base64.b64decode(self.driver.execute_async_script(READ_RECORDING_SCRIPT)), "<f4")


def write_ramp_sets(directory, rate_hz=48_000):
    """Write 12 conditions whose sample values give the playback position. Only `reference` is positive."""
    for index, condition in enumerate(["reference", *"abcdefghijk"]):
        (directory / condition).mkdir()
        ramp = np.linspace(0.1, 0.2, 3 * rate_hz) * (-1 if index else 1)
        for item_index in range(2):
            soundfile.write(directory / condition / f"{item_index}.wav", ramp, rate_hz)


def find_fades(samples, fade_length):
    """Return the index of each point of silence that has sound for 20 ms on both sides."""
    levels, margin = abs(samples), 4 * fade_length
    candidates = np.flatnonzero(levels < 0.01 * levels.max())
    runs = np.split(candidates, np.flatnonzero(np.diff(candidates) > 1) + 1)
    return [
        round((run[0] + run[-1]) / 2)
        for run in runs
        if 0 < len(run) < fade_length and margin < run[0] and run[-1] < len(samples) - margin
    ]


def measure_fade_error(samples, index, fade_length):
    """Return the largest deviation from a 5 ms raised-cosine fade-out that is followed by such a fade-in."""
    offsets = np.arange(-2 * fade_length, 2 * fade_length + 1)
    gains = (1 - np.cos(np.pi * np.minimum(abs(offsets) / fade_length, 1))) / 2
    levels = np.where(offsets < 0, samples[index + offsets[0]], samples[index + offsets[-1]])
    return abs(samples[index + offsets] / levels - gains).max()


def count_exact_switches(samples, fade_length):
    """Count the changes of sign that have both fades, and keep the playback position."""
    ratios = {
        index: -samples[index + 2 * fade_length] / samples[index - 2 * fade_length]
        for index in find_fades(samples, fade_length)
    }
    # The ramp rises by 0.3 to 0.7% in the 20 ms between the two samples.
    return sum(
        1.002 < ratio < 1.008 and measure_fade_error(samples, index, fade_length) < 0.03
        for index, ratio in ratios.items()
    )


def check_played_audio(listener):
    rate_hz = listener.wait_for_script("window.rateHz")
    fade_length, step_length = round(FADE_S * rate_hz), 2 * round(FADE_S * rate_hz)
    first_item = listener.study.design.items[listener.participant.plan["practice-mushra"][0]]
    listener.type_keys("r")
    recordings = [listener.record_output(0.2)]
    # On an overloaded machine, an event can reach the audio thread too late for its fade.
    for key in ("br" if first_item.condition == "reference" else "ar") * 6:
        listener.type_keys(key)
        recordings.append(listener.record_output(0.15))
        if (exact_count := count_exact_switches(np.concatenate(recordings), fade_length)) >= 4:
            break
    assert exact_count >= 4

    listener.type_keys("p")
    listener.driver.find_element("id", "loop-start").send_keys(Keys.ARROW_RIGHT * 20)
    listener.driver.find_element("id", "loop-end").send_keys(Keys.HOME)
    listener.wait_for_text("A loop lasts at least 0.5 s")
    assert not listener.record_output(0.2)[-fade_length:].any()
    listener.type_keys("r")
    samples = listener.record_output(1.7)
    restarts = find_fades(samples, fade_length)
    assert len(restarts) >= 2 and np.diff(restarts) == pytest.approx(0.5 * rate_hz, abs=2)
    assert max(measure_fade_error(samples, index, fade_length) for index in restarts) < 0.03
    level_ratio = samples[restarts[0] - step_length] / samples[restarts[0] + step_length]
    assert level_ratio == pytest.approx((3 + 1.49) / (3 + 1.01), rel=0.005)  # from 1.5 s back to 1 s
    listener.driver.find_element("id", "loop-end").send_keys(Keys.END)
    listener.type_keys("[")
    assert listener.wait_for_script("$('#loop-start').valueAsNumber") >= 1000
    listener.type_keys("]")
    assert listener.wait_for_script("$('#loop-end').value - $('#loop-start').value") >= 500


@pytest.mark.browser
@pytest.mark.parametrize("open_browser", [open_chromium, open_firefox])
def test_mushra_in_browser_from_consent_to_report(home, make_mushra, server, tmp_path, open_browser):
    write_ramp_sets(tmp_path)
    study, letters = make_mushra('anchors = "none"', ("reference", *"abcdefghijk")), "abcdefghijkl"
    is_chromium = open_browser is open_chromium
    with open_browser() as driver:
        listener = MushraListener(driver, home, study)
        driver.get(f"{server.url}/s/words")
        listener.give_consent()
        listener.wait_for_step("practice-mushra")
        driver.execute_script(RECORD_OUTPUT_SCRIPT)
        listener.press_button("Start")
        listener.wait_for_trial(1)
        assert listener.is_accessible() and not driver.find_element("id", "play").is_displayed()
        check_played_audio(listener)
        listener.rate_signals(letters)
        listener.press_button("Next")

        listener.wait_for_step("test-mushra")
        listener.press_button("Start")
        listener.wait_for_trial(1)
        listener.rate_signals("ab")
        driver.find_element("id", "rate-A").send_keys(Keys.END)
        listener.wait_for_text("Play A to move its slider")
        driver.find_element("id", "next").send_keys(Keys.ENTER)
        listener.wait_for_text("Please play and rate C, D")
        driver.refresh()
        listener.press_button("Start")
        listener.wait_for_trial(1)
        assert listener.read_ratings() == ["60", "40", *"?" * 10]
        if is_chromium:
            assert driver.get_log("browser") == []
            driver.set_network_conditions(offline=True, latency=0, throughput=0)
        listener.rate_signals(letters[2:])
        driver.find_element("id", "next").send_keys(Keys.ENTER)
        listener.wait_for_text("Please play the reference")
        listener.type_keys("r")
        listener.press_button("Next")
        if is_chromium:
            listener.wait_for_text("The connection was lost")
            driver.delete_network_conditions()
        listener.wait_for_trial(2)
        assert listener.read_ratings() == ["?"] * 12
        listener.type_keys("r", *(letter + Keys.END for letter in letters))
        listener.press_button("Next")
        assert listener.read_completion_code() == listener.participant.code
    rows = read_export(home, study)
    assert [row["response"] for row in rows] == ["60", "40"] * 6 + ["100"] * 12
    assert sorted(row["item"] for row in rows if row["role"] == "reference") == ["0", "1"]
    if is_chromium:
        page = make_report(home, study, tmp_path / "report").read_text()
        assert "Excluded: hidden reference below 90" in page
