"""Hosting of identification, ABX, AX and oddity, on stimuli that are tones of known frequencies."""

import random
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

from babblelab.app.rehearsal.rehearse import rehearse
from babblelab.app.research.report import make_report
from babblelab.app.studies.counterbalancing import plan_trials
from babblelab.app.studies.create import create_study
from babblelab.app.studies.revisions import update_study
from babblelab.stimuli.errors import InputError
from tests.app.harness.browsers import BrowserListener, open_chromium, open_firefox, run_fast_server
from tests.app.harness.clients import read_export
from tests.app.harness.materials import NO_SCREENING, decode_wav
from tests.app.harness.processes import with_database
from tests.evaluation.reporting.helpers import read_report_table

pytestmark = with_database("sqlite")

EXAMPLE_DIRECTORY = Path(__file__).parents[3] / "examples" / "studies"
RATE_HZ = 22_050
STEP_COUNT = 5
ISI_MS = 120
OPTIONS = {"abx": ("A", "B"), "ax": ("Same", "Different"), "oddity": ("1", "2", "3")}
CHAINED_STUDY = """
tasks = ["identification", "abx"]
task_design = "within"
identification = {labels = ["ba", "pa"], keys = ["F", "J"], repetitions = 4}
"""
RECORD_PLAYBACK_SCRIPT = """
window.playedSounds = [];
window.highlights = [];
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (...parameters) {
  if (!this.loop) playedSounds.push([Array.from(this.buffer.getChannelData(0)), this.buffer.sampleRate]);
  start.apply(this, parameters);
};
new MutationObserver((records) => {
  for (const { target, oldValue } of records) {
    if (target.matches(".intervals li") && oldValue === "playing") highlights.push(target.textContent);
  }
}).observe(document.body, { subtree: true, attributeFilter: ["class"], attributeOldValue: true });
"""


def write_tones(directory, rows):
    """Write a set with a tone for each manifest row. `hz` is its frequency, and higher tones are longer."""
    directory.mkdir()
    manifest = pd.DataFrame(rows)
    manifest["file"] = [f"s{index}.wav" for index in range(len(manifest))]
    for file, frequency_hz in zip(manifest["file"], manifest.pop("hz"), strict=True):
        time_s = np.arange(round(get_duration_ms(frequency_hz) * RATE_HZ / 1000)) / RATE_HZ
        soundfile.write(directory / file, 0.2 * np.cos(2 * np.pi * frequency_hz * time_s), RATE_HZ)
    manifest.to_csv(directory / "manifest.csv", index=False)


def get_duration_ms(frequency_hz):
    return 50 + frequency_hz / 50


@pytest.fixture(autouse=True)
def stimulus_sets(tmp_path):
    write_tones(
        tmp_path / "continuum", [{"vot_ms": 10 * step, "hz": 1000 + 200 * step} for step in range(STEP_COUNT)]
    )
    for offset, name in enumerate(("original", "codec", "other")):
        write_tones(
            tmp_path / name, [{"text": "", "hz": 1000 + 600 * item + 200 * offset} for item in range(3)]
        )
    words = [("bat", "b-p"), ("pat", "b-p"), ("din", "d-t"), ("tin", "d-t")]
    rows = [
        {"text": text, "item": item, "speaker": speaker, "token": token, "hz": 1000 + 200 * index}
        for index, (text, item) in enumerate(words)
        for speaker in ("f1", "f2", "m1")
        for token in (1, 2)
    ]
    write_tones(tmp_path / "minimal-pairs", rows)


@pytest.fixture
def create_tone_study(make_study):
    return lambda text, sets=("continuum",), screening=NO_SCREENING: make_study(
        f"stimuli = {list(sets)}\n{screening}{text}"
    )


def build_block(study, step, slot=0):
    seed = f"listener {slot}"
    return study.build_block(
        step, seed, 0, plan_trials(study.settings, study.design, study.design.groups[0], slot, seed)
    )


def list_trials(study, step, slot=0):
    block = build_block(study, step, slot)
    return [block.build_trial(position, []) for position in range(block.trial_count)]


def measure_intervals(samples, rate_hz):
    """Return the frequency, start in ms, end in ms and samples of each tone."""
    indices = np.flatnonzero(np.abs(samples) > 0.002)
    intervals = []
    for run in np.split(indices, np.flatnonzero(np.diff(indices) > 0.005 * rate_hz) + 1):
        tone = samples[run[0] : run[-1] + 1]
        frequency_hz = 200 * round(np.abs(np.fft.rfft(tone)).argmax() * rate_hz / len(tone) / 200)
        intervals.append((frequency_hz, 1000 * run[0] / rate_hz, 1000 * (run[-1] + 1) / rate_hz, tone))
    return intervals


def measure_wav(wav_bytes):
    samples, rate_hz = decode_wav(wav_bytes)
    return measure_intervals(samples[0], rate_hz)


def answer_from_audio(task, frequencies_hz):
    """Return the response of an ideal listener."""
    if task == "identification":
        return "pa" if frequencies_hz[0] > 1400 else "ba"
    if task == "abx":
        assert frequencies_hz[0] != frequencies_hz[1]
        return "AB"[frequencies_hz.index(frequencies_hz[2])]
    if task == "ax":
        return "Same" if frequencies_hz[0] == frequencies_hz[1] else "Different"
    return str(1 + [frequencies_hz.count(value) for value in frequencies_hz].index(1))


@pytest.mark.parametrize(("task", "order_count"), [("abx", 4), ("ax", 4), ("oddity", 6)])
def test_discrimination_on_continuum_is_balanced_and_reveals_nothing(
    home, create_tone_study, visit_app, task, order_count
):
    study = create_tone_study(f'tasks = "{task}"\n{task} = {{isi_ms = {ISI_MS}, distance = 3}}')
    listener, sizes, states, tones = visit_app().give_consent().begin_block(), set(), set(), []
    while "over" not in listener.progress:
        wav_bytes = listener.fetch_sound(listener.progress["position"])
        assert wav_bytes == listener.fetch_sound(listener.progress["position"])
        frequencies_hz, starts_ms, ends_ms, samples = zip(*measure_wav(wav_bytes), strict=True)
        assert np.subtract(starts_ms[1:], ends_ms[:-1]) == pytest.approx(ISI_MS, abs=0.2)
        sizes.add(len(wav_bytes))
        states.add(str(listener.progress | {"position": 0}))
        tones += [tone[:500].tobytes() for tone in samples]
        listener.answer_trial(answer_from_audio(task, frequencies_hz))
    assert (len(sizes), len(states), len(set(tones))) == (1, 1, len(tones))
    rows = pd.DataFrame(read_export(home, study))
    assert (rows["target"] == rows["response"]).all() and set(rows["correct"]) == {"1"}
    assert set(zip(rows["pair"], rows["midpoint"], strict=True)) == {("0 vs 30", "15"), ("10 vs 40", "25")}
    assert len(rows.drop_duplicates(["pair", "order"])) == len(rows) == 2 * order_count
    assert rows["target"].value_counts().to_dict() == dict.fromkeys(
        OPTIONS[task], len(rows) // len(OPTIONS[task])
    )


@pytest.mark.parametrize(("task", "trial_count"), [("abx", 8), ("ax", 4), ("oddity", 12)])
def test_discrimination_subset_balances_each_listener_and_the_group(create_tone_study, task, trial_count):
    text = f'tasks = "{task}"\n{task} = {{reference = "original", trials = {trial_count}}}'
    study, combinations = create_tone_study(text, ["original", "codec", "other"]), Counter()
    for slot in range(6):
        trials = list_trials(study, f"test-{task}", slot)
        counts = Counter((trial.pair[1].condition, trial.target) for trial in trials)
        assert set(counts.values()) == {trial_count // 2 // len(OPTIONS[task])}
        assert all(trial.pair[0].condition == "original" for trial in trials)
        assert all(trial.pair[0].file == trial.pair[1].file for trial in trials)
        combinations.update((trial.pair[1].condition, trial.pair[1].file, trial.order) for trial in trials)
    assert len(combinations) == 6 * len({order for *_, order in combinations})
    assert len(set(combinations.values())) == 1


@pytest.mark.parametrize("vary", ["token", "talker"])
@pytest.mark.parametrize("task", OPTIONS)
def test_discrimination_of_minimal_pairs_never_repeats_a_recording(create_tone_study, task, vary):
    study = create_tone_study(
        f'tasks = "{task}"\n{task} = {{pair_by = "text", vary = "{vary}"}}', ["minimal-pairs"]
    )
    for trial in list_trials(study, f"test-{task}"):
        items = trial.interval_items
        assert len({item.file for item in items}) == len(items)
        assert {item.text for item in trial.pair} in ({"bat", "pat"}, {"din", "tin"})
        assert [item.text for item in items] == [trial.pair[category].text for category in trial.order]
        expected_count = 1 if vary == "token" else 3 if task == "oddity" else 2
        assert len({item.speaker for item in items}) == expected_count


def test_abx_with_axb_sequence_and_rove_plays_x_second_at_varying_levels(create_tone_study):
    study, levels_db = create_tone_study('tasks = "abx"\nabx = {sequence = "AXB", rove_db = 10}'), []
    for trial in list_trials(study, "test-abx"):
        (a_hz, x_hz, b_hz), _, _, tones = zip(*measure_wav(trial.sounds[0]()), strict=True)
        assert trial.widget_data["interval_labels"] == ["A", "X", "B"]
        assert trial.target == answer_from_audio("abx", [a_hz, b_hz, x_hz])
        levels_db += [20 * np.log10(tone.std()) for tone in tones]
    assert 7 < np.ptp(levels_db) < 10.1


def test_practice_uses_endpoints_and_only_practice_has_feedback(create_tone_study):
    study = create_tone_study(CHAINED_STUDY, screening="")
    values = [
        study.design.items[trial.item_index].extra["vot_ms"]
        for trial in list_trials(study, "practice-identification")
    ]
    assert sorted(values) == ["0", "0", "40", "40"]
    trials = list_trials(study, "practice-abx")
    assert {tuple(item.extra["vot_ms"] for item in trial.pair) for trial in trials} == {("0", "40")}
    trial = next(trial for trial in trials if trial.target == "A")
    blocks = build_block(study, "practice-abx"), build_block(study, "test-abx")
    feedback = [block.task.get_feedback(block, trial, response) for block in blocks for response in "AB"]
    assert feedback == ["Correct.", "Incorrect. The answer was A.", None, None]


def test_identification_repeats_shuffled_blocks_and_counterbalances_labels(create_tone_study):
    text = (
        'tasks = "identification"\nidentification = {labels = ["ba", "pa"], label_order = "counterbalanced"}'
    )
    study = create_tone_study(text)
    for slot, expected_labels in enumerate((["ba", "pa"], ["pa", "ba"], ["ba", "pa"])):
        trials = list_trials(study, "test-identification", slot)
        blocks = np.reshape([trial.item_index for trial in trials], (5, STEP_COUNT))
        assert (np.sort(blocks) == np.arange(STEP_COUNT)).all() and len(np.unique(blocks, axis=0)) > 1
        assert all(trial.choices == expected_labels and not trial.target for trial in trials)
    sounds = [trial.sounds[0]() for trial in trials]
    assert len(set(sounds)) == len(sounds) and len(set(map(len, sounds))) == 1


def test_identification_with_one_set_per_step_practises_on_endpoints(tmp_path, create_tone_study):
    for step, text in enumerate(("ba", "ba", "pa")):
        write_tones(tmp_path / f"step{step}", [{"Step": f"{step},5", "text": text, "seed": step, "hz": 1000}])
    study = create_tone_study('tasks = "identification"', ["step2", "step0", "step1"], screening="")
    trials = list_trials(study, "practice-identification")
    assert {study.design.items[trial.item_index].extra["continuum_value"] for trial in trials} == {
        "0.5",
        "2.5",
    }
    assert trials[0].choices == ["ba", "pa"]


def test_update_study_with_stored_stimuli_can_change_continuum(home, tmp_path, create_tone_study):
    write_tones(tmp_path / "two", [{"f0": 100 + step, "f1": 500 - step, "hz": 1000} for step in range(3)])
    study, path = create_tone_study('tasks = "ax"\nax.continuum = "f0"', ["two"]), tmp_path / "words.toml"
    path.write_text(path.read_text().replace('"f0"', '"f1"'))
    study = update_study(home, study, path, keep_stimuli=True)
    assert [item.extra["continuum_value"] for item in study.design.items] == ["500", "499", "498"]


@pytest.mark.parametrize(
    ("text", "sets", "message"),
    [
        ('tasks = "identification"', ["continuum"], "texts give 0 labels"),
        (CHAINED_STUDY.replace('"F", "J"', '"F"'), ["continuum"], "one key for each of the 2 labels"),
        (CHAINED_STUDY.replace('"F", "J"', '"F", "f"'), ["continuum"], "lists a key twice"),
        (CHAINED_STUDY.replace('"J"', '"Enter"'), ["continuum"], "a key is one character"),
        ('tasks = "identification"', ["two"], "several numeric columns: f0, f1"),
        (f'{CHAINED_STUDY[:-2]}, continuum = "f0"}}\nabx.continuum = "f1"', ["two"], "another task"),
        ('tasks = "ax"\nax.continuum = "vot"', ["continuum"], "Did you mean `vot_ms`"),
        ('tasks = "ax"\nax.continuum = "item"', ["minimal-pairs"], "minimal-pairs/s0.wav: item is 'b-p'"),
        ('tasks = "ax"\nax.distance = 5', ["continuum"], "has only 5 steps"),
        ('tasks = "ax"', ["original"], "no position on a continuum"),
        ('tasks = "ax"', ["two", "copy"], "'f0' varies within"),
        ('tasks = "abx"\nabx.reference = "orignal"', ["original", "codec"], "Did you mean `original`"),
        ('tasks = "abx"\nabx.pair_by = "condition"', ["original"], "no recording of another condition"),
        ('tasks = "abx"\nabx.vary = "token"', ["continuum"], "needs another recording"),
        ('tasks = "oddity"\noddity.vary = "talker"', ["continuum"], "needs 3 talkers"),
        ('tasks = "abx"\nabx.trials = 13', ["continuum"], "more than the 12 possible trials"),
    ],
)
def test_create_study_unusable_settings_names_the_cause(tmp_path, create_tone_study, text, sets, message):
    write_tones(tmp_path / "two", [{"f0": 100 + step, "f1": 500 - step, "hz": 1000} for step in range(3)])
    shutil.copytree(tmp_path / "two", tmp_path / "copy")
    with pytest.raises(InputError, match=message):
        create_tone_study(text, sets)


@pytest.mark.parametrize("name", ["identification", *OPTIONS, "categorical-perception"])
def test_example_study_file_gives_trials_and_simulated_responses(home, tmp_path, name):
    study = create_study(home, shutil.copy(EXAMPLE_DIRECTORY / f"{name}.toml", tmp_path))
    for step in study.list_trial_steps(0):
        block = build_block(study, step)
        assert block.task.estimate_trial_duration_s(block) > 2
        for trial in list_trials(study, step):
            assert block.task.simulate_response(block, trial, 0.7, random.Random(0)) in trial.choices


@pytest.mark.slow
def test_chained_study_rehearsal_reports_both_curves_without_options(home, tmp_path, create_tone_study):
    study = create_tone_study(f"{CHAINED_STUDY}abx = {{distance = 1, repetitions = 2}}")
    with run_fast_server(home) as server:
        assert rehearse(home, study, server.url, listeners=4, accuracy=0.8).exits == {"done": 4}
    make_report(home, study, tmp_path / "report", kind="simulated")
    estimates = pd.read_csv(tmp_path / "report" / "estimates.csv").set_index(["task", "measure"])["estimate"]
    assert 5 < estimates["identification", "boundary"] < 35
    assert estimates["abx", "proportion_correct"] > 0.5
    points = read_report_table(tmp_path / "report", "abx-continuum").set_index("midpoint")
    assert points.index.tolist() == [5, 15, 25, 35]
    assert points["predicted"].between(0.5, 1).all() and points["predicted"].max() > 0.5
    assert "Predicted" in (tmp_path / "report" / "figures" / "abx-continuum.svg").read_text()


def start_recorded_block(listener):
    listener.wait_for_script("$('#start')?.ariaDisabled === 'false'")
    listener.driver.execute_script(RECORD_PLAYBACK_SCRIPT)
    listener.press_button("Carry on" if listener.participant.position else "Start")


def answer_played_trial(listener, task, trial_number):
    """Check the audio and the highlights of a trial, and return the key of the correct response."""
    listener.wait_for_trial(trial_number)
    (samples, rate_hz), highlights = listener.driver.execute_script(
        "return [playedSounds.pop(), highlights.splice(0)]"
    )
    frequencies_hz, starts_ms, ends_ms, _ = zip(*measure_intervals(np.array(samples), rate_hz), strict=True)
    assert np.subtract(ends_ms, starts_ms) == pytest.approx(
        list(map(get_duration_ms, frequencies_hz)), abs=1.5
    )
    assert np.subtract(starts_ms[1:], ends_ms[:-1]) == pytest.approx(ISI_MS, abs=1.5)
    assert "".join(highlights) == {"identification": "", "abx": "ABX", "ax": "12", "oddity": "123"}[task]
    response = answer_from_audio(task, frequencies_hz)
    return {"ba": "f", "pa": "J"}.get(response, response[0].lower())


@pytest.mark.browser
@pytest.mark.parametrize(
    ("open_browser", "tasks"), [(open_chromium, ["identification", *OPTIONS]), (open_firefox, ["abx"])]
)
def test_tasks_in_browser_survive_reload_and_outage_until_report(
    home, tmp_path, create_tone_study, open_browser, tasks
):
    tables = "".join(f"{task} = {{trials = 3, isi_ms = {ISI_MS}, max_plays = 2}}\n" for task in OPTIONS)
    study = create_tone_study(
        f'tasks = {tasks}\ntask_design = "within"\ntest.lead_in_ms = 0\n{tables}'
        'identification = {labels = ["ba", "pa"], keys = ["f", "j"], trials = 3, max_plays = 2}'
    )
    with run_fast_server(home) as server, open_browser() as driver:
        listener = BrowserListener(driver, home, study)
        driver.get(f"{server.url}/s/words")
        listener.give_consent()
        for task in tasks:
            listener.wait_for_step(f"test-{task}")
            start_recorded_block(listener)
            listener.type_keys(answer_played_trial(listener, task, 1))
            listener.wait_for_trial(2)
            driver.refresh()
            start_recorded_block(listener)
            listener.press_button("Play again")
            listener.wait_for_script("$('#plays').textContent.startsWith('No') && !$('#play.playing')")
            key = answer_played_trial(listener, task, 2)
            assert listener.is_accessible()
            driver.execute_script("document.activeElement.blur()")
            listener.type_keys("q")
            listener.wait_for_text("To answer, press")
            if open_browser is open_chromium:
                driver.set_network_conditions(offline=True, latency=0, throughput=0)
            listener.type_keys(key)
            if open_browser is open_chromium:
                listener.wait_for_text("The connection was lost")
                driver.delete_network_conditions()
            listener.type_keys(answer_played_trial(listener, task, 3))
        listener.read_completion_code()
    rows = read_export(home, study)
    assert [row["task"] for row in rows] == [task for task in tasks for _ in range(3)]
    for row in rows:
        assert row["response"] == (row["target"] or ("pa" if int(row["vot_ms"]) > 20 else "ba"))
    make_report(home, study, tmp_path / "report")
    estimates = pd.read_csv(tmp_path / "report" / "estimates.csv")
    assert set(estimates["task"]) == set(tasks)
    assert set(estimates.loc[estimates["measure"] == "proportion_correct", "estimate"]) == {1}


def test_admin_form_has_the_keys_of_each_task(researcher):
    page = researcher.get("/admin/new").text
    assert all(f"{task}.isi_ms" in page for task in OPTIONS) and "identification.labels" in page
