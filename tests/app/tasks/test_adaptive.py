"""The task `adaptive`. Its stimuli are tones, so that a test can separate the speech from the noise."""

import csv
import subprocess
import sys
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
from babblelab.app.studies.validation import list_study_warnings
from babblelab.app.tasks import adaptive
from babblelab.stimuli.audio import Audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.levels import MAX_PEAK, measure_active_rms
from tests.app.harness.browsers import BrowserListener, open_chromium
from tests.app.harness.clients import read_export
from tests.app.harness.materials import NO_SCREENING, decode_wav
from tests.app.harness.processes import with_database

RATE_HZ = 22_050
DIGITS = list("0123456789")
NOUNS = ("cats", "dogs", "men", "cars", "birds", "trees", "books", "ships", "hats")
SENTENCES = [f"{name} sees two {noun}" for name in ("Ann", "Bob", "Kim", "Max", "Sue") for noun in NOUNS]
EXAMPLES_DIRECTORY = Path(__file__).parents[3] / "examples" / "studies"
RECORD_SOUNDS_SCRIPT = """
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (...parameters) {
  if (!this.loop) window.played = [this.buffer.sampleRate, [...this.buffer.getChannelData(0)]];
  start.apply(this, parameters);
};
"""


def write_set(directory, texts, **columns):
    """Write a tone for each text, whose frequency and duration depend on its index, and a manifest."""
    directory.mkdir()
    for index in range(len(texts)):
        time_s = np.arange(2205 + 50 * index) / RATE_HZ
        tone = (0.1 + 0.01 * index) * np.cos(2 * np.pi * (1000 + 100 * index) * time_s)
        soundfile.write(directory / f"{index}.wav", tone, RATE_HZ)
    manifest = pd.DataFrame(
        {"file": [f"{index}.wav" for index in range(len(texts))], "text": texts, **columns}
    )
    manifest.to_csv(directory / "manifest.csv", index=False)


@pytest.fixture
def make_adaptive_study(make_study, tmp_path):
    """A function that creates a study of `texts` in each set of `names`, with `keys` in `[adaptive]`."""

    def create_adaptive_study(texts, keys="", names=("a",), preamble=NO_SCREENING, **columns):
        for name in names:
            write_set(tmp_path / name, texts, **columns)
        return make_study(f'stimuli = {list(names)}\ntasks = "adaptive"\n{preamble}[adaptive]\n{keys}')

    return create_adaptive_study


def read_speech(study, text):
    index = next(index for index, item in enumerate(study.design.items) if item.text == text)
    return soundfile.read(study.audio_directory / f"{index}.wav", dtype="float32")[0]


def measure_mixture(study, wav_bytes, onset_index):
    """Return the text, the SNR and the noise level of a mixture, by projection on each of the stimuli."""
    mixture, fits = decode_wav(wav_bytes)[0][0], []
    for text in dict.fromkeys(item.text for item in study.design.items if item.role == "test"):
        speech = read_speech(study, text)
        segment = mixture[onset_index : onset_index + len(speech)]
        gain = segment @ speech / (speech @ speech)
        speech_rms = abs(gain) * measure_active_rms(Audio(speech, RATE_HZ))
        noise_rms = (segment - gain * speech).std()
        fits.append((20 * np.log10(speech_rms / noise_rms), text, noise_rms))
    snr_db, text, noise_rms = max(fits)
    return text, snr_db, noise_rms


def write_noise_set(directory, duration_s=3.0, silent_s=0.0):
    """Write noise from 6 to 8 kHz, where the stimuli have no energy. It gets louder over time."""
    directory.mkdir()
    length = round(duration_s * RATE_HZ)
    spectrum = np.fft.rfft(np.random.default_rng(0).normal(0, 0.1, length))
    noise = np.fft.irfft(spectrum * (abs(np.fft.rfftfreq(length, 1 / RATE_HZ) - 7000) < 1000)) * np.linspace(
        0.5, 1, length
    )
    noise[RATE_HZ : RATE_HZ + round(silent_s * RATE_HZ)] = 0
    soundfile.write(directory / "hiss.wav", noise, RATE_HZ)


@pytest.mark.parametrize(
    ("home", "fixed_level"), [("sqlite", "noise"), ("postgresql", "overall")], indirect=["home"]
)
def test_adaptive_served_audio_has_exported_snr_and_constant_size(
    home, make_adaptive_study, visit_app, tmp_path, fixed_level
):
    write_noise_set(tmp_path / "hiss")
    keys = f'trials = 6\nnoise_stimuli = "hiss"\nfixed_level = "{fixed_level}"\nnoise_lead_ms = 200'
    study, listener = make_adaptive_study(SENTENCES[:6], keys), visit_app().give_consent()
    sounds, measurements = [], []
    for position, correct_count in enumerate([4, 4, 1, 2, 0, 3]):
        listener.follow_link().begin_block()
        assert set(listener.progress) == {"tab", "position", "plays", "choices"}
        sounds.append(listener.fetch_sound(position))
        assert listener.fetch_sound(position) == sounds[-1]
        measurements.append(measure_mixture(study, sounds[-1], RATE_HZ // 5))
        words = measurements[-1][0].upper().replace("TWO", "2").replace("SEES", "seas").split()
        listener.answer_trial(" ".join(words[:correct_count]) + " ...?")
    rows = read_export(home, study)
    texts, snrs_db, noise_levels = zip(*measurements, strict=True)
    assert [float(row["snr_db"]) for row in rows] == [0, -5, -10, -8.23, -8.23, -4.68]
    assert snrs_db == pytest.approx([float(row["snr_db"]) for row in rows], abs=0.05)
    assert [(row["trial"], row["target"]) for row in rows] == list(zip("123456", texts, strict=True))
    assert len(set(texts)) == len({sound[:2000] for sound in sounds}) == 6
    assert len(set(map(len, sounds))) == 1
    levels = np.array(noise_levels) * (
        1 if fixed_level == "noise" else np.hypot(1, 10 ** (np.array(snrs_db) / 20))
    )
    assert levels == pytest.approx(
        study.design.level_rms * (10 ** (-9 / 20) if fixed_level == "noise" else 1), rel=0.01
    )


@with_database("sqlite")
def test_adaptive_speech_with_high_peak_is_attenuated_with_its_noise(make_study, visit_app, tmp_path):
    write_noise_set(tmp_path / "hiss")
    write_set(tmp_path / "a", ["bad", "bed"])
    for index in range(2):
        samples = soundfile.read(tmp_path / "a" / f"{index}.wav")[0] / 4
        samples[1000] = 0.5
        soundfile.write(tmp_path / "a" / f"{index}.wav", samples, RATE_HZ)
    keys = 'noise_stimuli = "hiss"\nfixed_level = "noise"\nstart_snr_db = 15'
    study = make_study(f'stimuli = "a"\ntasks = "adaptive"\n{NO_SCREENING}[adaptive]\n{keys}')
    sound = visit_app().give_consent().begin_block().fetch_sound(0)
    assert abs(decode_wav(sound)[0]).max() == pytest.approx(MAX_PEAK, abs=1e-3)
    assert measure_mixture(study, sound, RATE_HZ // 2)[1] == pytest.approx(15, abs=0.1)


@with_database("sqlite")
def test_adaptive_changed_scorer_keeps_track_and_scores_each_response_once(
    home, make_adaptive_study, visit_app, monkeypatch
):
    study, listener = make_adaptive_study(SENTENCES[:5]), visit_app().give_consent().begin_block()
    scores = iter([1.0, 0.0, 1.0, 0.5, 0.5])
    monkeypatch.setattr(adaptive, "_score_response", lambda *_: next(scores))
    listener.complete_block("anything")
    rows = read_export(home, study)
    assert [float(row["snr_db"]) for row in rows] == [0, -5, -1.45, -3.96, -3.96]
    assert [float(row["online_score"]) for row in rows] == [1, 0, 1, 0.5, 0.5]


@with_database("sqlite")
def test_adaptive_plans_balance_sentences_over_conditions_without_repeats(make_adaptive_study):
    preamble = "volume = false\nheadphones = false\n"
    study = make_adaptive_study(SENTENCES[:27], "trials = 2\ntracks_per_condition = 2", "abc", preamble)
    design, counts = study.design, Counter()
    for slot in range(6):
        plan = plan_trials(study.settings, design, design.groups[0], slot, f"seed {slot}")
        test_items = [design.items[index] for index in plan["test-adaptive"]]
        texts = [design.items[index].text for indices in plan.values() for index in indices]
        assert len(set(texts)) == len(texts) == 15
        assert {item.condition for item in test_items[3:6]} == set("abc")
        counts.update(plan["test-adaptive"])
    assert (len(counts), set(counts.values())) == (72, {1})
    assert not list_study_warnings(study)


@with_database("sqlite")
@pytest.mark.parametrize("interleaved", ["true", "false"])
def test_adaptive_closed_set_tracks_stop_separately_at_reversal_count(
    home, make_adaptive_study, visit_app, interleaved
):
    keys = f'responses = "choice"\nnoise = "white"\nstart_snr_db = 8\ninterleaved = {interleaved}'
    keys += "\nstop_reversals = 2"
    study = make_adaptive_study(["bad", "bed", "bid"], f"{keys}\ntracks_per_condition = 2\ntrials = 9", "ab")
    listener = visit_app().give_consent().begin_block()
    assert listener.post("answer", listener.trial_key | {"plays": 1, "response": "bud"}).status == 422
    while "over" not in listener.progress:
        text, snr_db, _ = measure_mixture(
            study, listener.fetch_sound(listener.progress["position"]), RATE_HZ // 2
        )
        listener.answer_trial(text if snr_db > 2 else next(iter(set(listener.progress["choices"]) - {text})))
    table = pd.DataFrame(read_export(home, study))
    tracks = table.groupby(["condition", "track"])["snr_db"].agg(" ".join)
    assert tracks.tolist() == ["8.0 8.0 4.0 4.0 0.0 4.0 4.0"] * 4
    assert table["track"].is_monotonic_increasing == (interleaved == "false")
    assert set(table["choices"].str.count(r"\|")) == {2}


@with_database("sqlite")
@pytest.mark.parametrize(
    ("texts", "keys", "columns", "message"),
    [
        (SENTENCES[:4], "trials = 5", {}, "texts for 4 trials per track, but needs 5"),
        (SENTENCES[:2], 'scoring = "keywords"', {}, "a/0.wav has no keywords"),
        (SENTENCES[:2], "", {"keywords": "cats"}, "a/1.wav: the keyword 'cats' is not in the target"),
        (SENTENCES[:2], 'practice_stimuli = "a"', {}, "would reveal the test sentence"),
        (["1", "bad"], 'responses = "digits"', {}, "a/1.wav has the text 'bad'"),
        (["1", "two"], 'responses = "digits"', {}, "has 2 different digits"),
        (["bad"], 'responses = "choice"', {}, "`adaptive.choices`"),
        (["bad"], "", {"snr_db": 0}, "already has noise"),
        (["bad"], "start_snr_db = 20", {}, "`start_snr_db` is 20"),
        (["bad"], 'noise_stimuli = "hiss"\nnoise_lead_ms = 3000', {}, "lasts 3.0 s"),
        (["bad"], 'noise_stimuli = "hiss"', {}, "silent segment near 1.0 s"),
    ],
)
def test_adaptive_unusable_study_raises_input_error(
    make_adaptive_study, tmp_path, texts, keys, columns, message
):
    write_noise_set(tmp_path / "hiss", silent_s=0.2)
    with pytest.raises(InputError, match=message):
        make_adaptive_study(texts, keys, **columns)


@pytest.mark.slow
def test_adaptive_scoring_and_mixing_in_new_process_import_no_heavy_library():
    script = """
import sys, babblelab.app.tasks
from babblelab.evaluation.scoring.online import count_correct_words
assert count_correct_words("a raincoat for 2 zorps", "", "", "a rain coat four too blorp").words_correct == 4
print(*{"torch", "pandas", "scipy", "soundfile", "piper_tts"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b""


@pytest.mark.slow
@with_database("sqlite")
def test_adaptive_examples_rehearsal_gives_thresholds_in_study_report(home, server, tmp_path):
    for name, texts in (("natural", SENTENCES), ("synthetic", SENTENCES), ("digits", DIGITS)):
        write_set(tmp_path / name, texts)
    for name in ("adaptive-digits.toml", "adaptive.toml"):
        text = (EXAMPLES_DIRECTORY / name).read_text().replace("\n[", "volume = false\nheadphones = false\n[")
        (tmp_path / name).write_text(text)
        study = create_study(home, tmp_path / name)
        assert rehearse(home, study, server.url, listeners=3).exits == {"done": 3}
    page = make_report(home, study, tmp_path / "report", kind="simulated").read_text()
    estimates = pd.read_csv(tmp_path / "report" / "estimates.csv").set_index(["measure", "condition"])
    assert estimates.loc["threshold", "estimate"].between(-14, 0).tolist() == [True, True]
    assert estimates["n"].tolist() == [60] * 4
    assert estimates["low"].notna().all()
    assert "differs from the one that set" not in page


@pytest.mark.slow
@with_database("sqlite")
def test_study_report_stimuli_at_several_snrs_fits_function(home, make_study, visit_app, tmp_path):
    snrs_db = ["-5", "-5", "0", "0", "inf", "inf"]
    conditions = [f"natural_snr{snr_db}" for snr_db in snrs_db]
    write_set(tmp_path / "a", ["bad", "bed"] * 3, snr_db=snrs_db, condition=conditions)
    study = make_study(f'stimuli = "a"\n{NO_SCREENING}')
    visit_app().finish_study("bad")
    assert "omits 2 responses" in make_report(home, study, tmp_path / "report").read_text()
    with (tmp_path / "report" / "estimates.csv").open(encoding="utf-8-sig") as file:
        rows = [(row["condition"], row["measure"]) for row in csv.DictReader(file)]
    assert rows == [("natural", "threshold"), ("natural", "slope")]


def analyse_played_triplet(driver, study):
    """Return the digits and the SNR of the last sound, from its energy below and above 4 kHz."""
    rate_hz, samples = driver.execute_script("return played")
    spectrum = np.fft.rfft(samples)
    speech = np.fft.irfft(spectrum * (np.fft.rfftfreq(len(samples), 1 / rate_hz) < 4000), len(samples))
    interval_s = (max(item.duration_ms for item in study.design.items if item.role == "test") + 201) / 1000
    segments = [speech[round((0.5 + index * interval_s) * rate_hz) :][: rate_hz // 10] for index in range(3)]
    digits = "".join(str(round(abs(np.fft.rfft(segment)).argmax() / 10 - 10)) for segment in segments)
    noise = (samples - speech)[rate_hz // 2 : round((0.6 + 2 * interval_s) * rate_hz)]
    return digits, 20 * np.log10(measure_active_rms(Audio(speech, rate_hz)) / noise.std())


@pytest.mark.browser
@with_database("sqlite")
def test_adaptive_digits_in_chromium_survive_reload_and_outage(home, make_adaptive_study, server, tmp_path):
    write_noise_set(tmp_path / "hiss")
    keys = (
        'responses = "digits"\ntrials = 4\nnoise_stimuli = "hiss"\nnoise_tail_ms = 50\n[test]\nlead_in_ms = 0'
    )
    study, heard = make_adaptive_study(DIGITS, keys), []
    with open_chromium() as driver:
        driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": RECORD_SOUNDS_SCRIPT})
        listener = BrowserListener(driver, home, study)
        driver.get(f"{server.url}/s/words")
        listener.give_consent()
        listener.press_button("Start")
        for number in range(1, 5):
            listener.wait_for_trial(number)
            heard.append(analyse_played_triplet(driver, study))
            digits = heard[-1][0]
            if number == 1:
                listener.type_keys("77", Keys.ENTER)
                listener.wait_for_text("Enter 3 digits")
                assert listener.is_accessible()
                listener.type_keys(Keys.BACKSPACE, Keys.BACKSPACE, digits, Keys.ENTER)
            elif number == 2:
                driver.set_network_conditions(offline=True, latency=0, throughput=0)
                for label in (*digits, "Next"):
                    listener.find_control(label).click()
                listener.wait_for_script("$('#connection').textContent")
                driver.delete_network_conditions()
            elif number == 3:
                driver.refresh()
                listener.press_button("Carry on")
                listener.wait_for_trial(3)
                listener.type_keys(digits[::-1], Keys.ENTER)
            else:
                listener.type_keys(digits, Keys.ENTER)
        assert listener.read_completion_code()
    rows = read_export(home, study)
    assert [row["target"].replace(" ", "") for row in rows] == [digits for digits, _ in heard]
    assert [float(row["snr_db"]) for row in rows] == [0, -4, -8, -4]
    assert [snr_db for _, snr_db in heard] == pytest.approx([0, -4, -8, -4], abs=0.3)
    make_report(home, study, tmp_path / "report")
    reversals = pd.read_csv(tmp_path / "report" / "tables" / "adaptive-reversals.csv", encoding="utf-8-sig")
    assert reversals["trial"].tolist() == [3, 4]
