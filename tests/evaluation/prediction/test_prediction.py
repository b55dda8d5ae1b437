"""`predict`, `calibrate` and their report, with simulated listeners and a recogniser of tone frequencies."""

import json
import math

import numpy as np
import pandas as pd
import pytest
import soxr
from click.testing import CliRunner
from scipy.special import expit

from babblelab import ChoiceScores, calibrate, predict, report, summarise_predictions
from babblelab.app.cli import main
from babblelab.evaluation.prediction import fitting
from babblelab.evaluation.prediction.calibration import read_calibration
from babblelab.evaluation.prediction.evidence import Evidence, describe_contrast, measure_band_limitation
from babblelab.stimuli.audio import Audio, write_audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.reference import reference
from babblelab.stimuli.sets import write_manifest
from babblelab.stimuli.tables import read_table

RATE_HZ = 16_000
PAIRS = ("bat|pat", "dip|tip", "goal|coal", "fin|thin", "meat|neat", "sip|ship", "vet|bet", "deed|need")
LISTENER_COUNT = 40


class MarginRecogniser:
    """Gives the alphabetically first choice a margin that the clip's tone encodes: 0 nats is 1,000 Hz."""

    name, weights_checksum, cache_identity, max_choice_duration_s = "margins", "", ("margins", 1), math.inf

    def transcribe_clips(self, clips):
        raise NotImplementedError

    def score_choices(self, clip, closed_set):
        peak_hz = np.abs(np.fft.rfft(clip.samples)).argmax() / clip.duration_s
        return ChoiceScores([(peak_hz - 1000) / 100, *[0.0] * (len(closed_set.choices) - 1)])


@pytest.fixture(scope="module", autouse=True)
def isolated_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("BABBLELAB_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def set_directory(tmp_path_factory):
    """A set of two conditions, whose simulated accuracy is a logistic function of each clip's margin."""
    directory, rng, rows = tmp_path_factory.mktemp("set"), np.random.default_rng(0), []
    for index in range(64):
        condition, choices = ("easy", "hard")[index // 32], PAIRS[index % len(PAIRS)]
        margin_nats = int(rng.integers(0, 9) if condition == "easy" else rng.integers(-4, 5))
        tone = np.sin(2 * np.pi * (1000 + 100 * margin_nats) * np.arange(RATE_HZ // 10) / RATE_HZ) / 2
        write_audio(directory / f"{index}.wav", Audio(tone.astype(np.float32), RATE_HZ))
        true_rate = expit(0.5 + 1.5 * np.arcsinh(margin_nats / 2))
        rows.append(
            {"file": f"{index}.wav", "text": min(choices.split("|")), "choices": choices}
            | {"condition": condition, "talker": f"t{index % 3}", "true_rate": true_rate}
            | {"right": rng.binomial(LISTENER_COUNT, true_rate), "n": LISTENER_COUNT}
        )
    write_manifest(directory, rows)
    return directory


@pytest.fixture(scope="module")
def responses(set_directory):
    """One row per simulated response, which the manifest's counts summarise."""
    rows = [
        {"listener": f"listener-{index}", "stimulus": row.file, "condition": row.condition}
        | {"target": row.text, "choices": row.choices, "task": "choice"}
        | {"response": (min if index < int(row.right) else max)(row.choices.split("|"))}
        for row in read_table(set_directory / "manifest.csv").itertuples()
        for index in range(LISTENER_COUNT)
    ]
    return pd.DataFrame(rows)


@pytest.fixture(scope="module")
def calibration_path(set_directory, tmp_path_factory):
    path = tmp_path_factory.mktemp("calibration") / "lab.json"
    calibrate(set_directory, path, counts=("Right", "N"), model=MarginRecogniser())
    return path


@pytest.fixture(scope="module")
def predictions(set_directory, calibration_path):
    return predict(set_directory, calibration=calibration_path, model=MarginRecogniser())


def test_calibrate_simulated_counts_recovers_true_rates(predictions, calibration_path):
    true_rates = predictions["true_rate"].astype(float)
    assert (predictions["p_correct"] - true_rates).abs().mean() < 0.03
    for rate in summarise_predictions(predictions).itertuples():
        assert rate.low < true_rates[predictions["condition"] == rate.condition].mean() < rate.high
        assert rate.high - rate.low < 0.35
    assert "2,560 closed-set responses" in read_calibration(calibration_path).validation


def test_calibrate_response_table_equals_counts_and_ignores_other_rows(
    set_directory, responses, calibration_path, tmp_path
):
    wrong_responses = responses.head(200).assign(response="")
    other_rows = [
        wrong_responses.assign(listener_kind="whisper"),
        wrong_responses.assign(trial_kind="practice"),
    ]
    table = pd.concat([responses, *other_rows], ignore_index=True).fillna("")
    fitted = calibrate(set_directory, tmp_path / "lab.json", responses=table, model=MarginRecogniser())
    assert fitted == read_calibration(calibration_path)


def test_cross_validate_training_rows_share_no_word_group_or_talker_with_test_rows(monkeypatch):
    rng = np.random.default_rng(0)
    observed = pd.DataFrame({"word_group": rng.integers(20, size=200), "talker": rng.integers(9, size=200)})
    monkeypatch.setattr(fitting, "fit_coefficients", lambda evidence, training, prior: training)

    def count_shared_labels(training, evidence):
        return sum(evidence.features[name].isin(training[name]) for name in observed) + 1

    monkeypatch.setattr(fitting, "compute_probabilities", count_shared_labels)
    assert (fitting.cross_validate(Evidence(observed, np.ones(200), np.ones(200)), observed, {}) == 1).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either --responses or --counts"),
        ({"counts": ("right", "absent")}, "no column 'absent'"),
        ({"counts": ("n", "right")}, "cannot exceed"),
        ({"counts": ("true_rate", "n")}, "must be numbers of responses"),
    ],
)
def test_calibrate_invalid_results_raises(set_directory, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        calibrate(set_directory, tmp_path / "lab.json", model=MarginRecogniser(), **options)


def test_calibrate_too_few_stimuli_or_existing_file_raises(
    set_directory, responses, calibration_path, tmp_path
):
    with pytest.raises(InputError, match="to 20 stimuli, but has 2"):
        calibrate(set_directory, tmp_path / "lab.json", responses=responses.head(2 * LISTENER_COUNT))
    with pytest.raises(InputError, match="already exists"):
        calibrate(set_directory, calibration_path, counts=("right", "n"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"condition_sd": -1}, "condition_sd"),
        ({"coefficients": {"intercept": math.nan}}, "finite"),
        ({"coefficients": {"intercept": 1}}, "no coefficient 'margin:margins'"),
        ({"format": 2}, "format"),
        ({}, "Pass it as --model"),
    ],
)
def test_predict_invalid_calibration_raises(set_directory, calibration_path, tmp_path, changes, message):
    path = tmp_path / "edited.json"
    path.write_text(json.dumps(json.loads(calibration_path.read_text()) | changes))
    with pytest.raises(InputError, match=message):
        predict(set_directory, calibration=path)


def test_predict_uncalibrated_model_or_dictation_raises(set_directory):
    with pytest.raises(InputError, match="fitted for whisper-small, not for margins"):
        predict(set_directory, model=MarginRecogniser())
    with pytest.raises(InputError, match="only for closed sets"):
        predict(set_directory, task="dictation")


def test_predict_command_writes_both_tables_and_preserves_other_data(
    set_directory, calibration_path, predictions, tmp_path
):
    output_path = tmp_path / "predicted.csv"
    output_path.write_text("target,response\nbat,pat\n")
    options = [
        "--calibration",
        calibration_path,
        "--model",
        f"{__file__}:MarginRecogniser",
        "--out",
        output_path,
    ]
    arguments = ["predict", str(set_directory), "--task", "choice", *map(str, options)]
    assert "not predictions" in CliRunner().invoke(main, arguments).output
    for flags in (["--overwrite"], []):
        assert CliRunner().invoke(main, [*arguments, *flags]).exit_code == 0
    columns = ["stimulus", "condition", "p_correct"]
    assert pd.read_csv(output_path)[columns].values.tolist() == predictions[columns].values.tolist()
    conditions = pd.read_csv(tmp_path / "predicted.conditions.csv")
    pd.testing.assert_frame_equal(conditions, summarise_predictions(predictions))


@pytest.mark.parametrize(
    ("language", "target", "competitor", "expected"),
    [
        ("en", "fin", "thin", ("both voiceless", "place", "both fricative")),
        ("de", "bier", "pier", ("voicing", "both labial", "both stop")),
        ("en", "had", "head", ("other",)),
    ],
)
def test_describe_contrast_names_features_alike_in_each_language(language, target, competitor, expected):
    assert describe_contrast(target, competitor, language) == tuple(f"contrast:{name}" for name in expected)


def test_measure_band_limitation_distinguishes_telephone_band_from_wideband():
    noise = np.random.default_rng(0).normal(0, 0.1, RATE_HZ).astype(np.float32)
    assert measure_band_limitation(Audio(noise, RATE_HZ)) < 0.01
    assert measure_band_limitation(Audio(soxr.resample(noise, 8000, RATE_HZ), RATE_HZ)) > 0.99


@pytest.mark.slow
def test_report_predictions_are_labelled_and_leave_rates_unchanged(predictions, responses, tmp_path):
    predictions.to_csv(tmp_path / "predicted.csv", sep=";", decimal=",", index=False)
    people = responses[responses["listener"] == "listener-20"].head(6)
    page = report([people, tmp_path / "predicted.csv"], tmp_path / "both").read_text()
    assert "not responses of people" in page
    assert predictions["validation"][0] in page
    summary = pd.read_csv(tmp_path / "both" / "summary.csv")
    assert summary[["listener_kind", "n"]].values.tolist() == [["human", 6]]
    report(predictions, tmp_path / "alone")
    expected = summarise_predictions(predictions)[["p_correct", "low", "high"]]
    for name in ("both", "alone"):
        estimates = pd.read_csv(tmp_path / name / "estimates.csv")
        assert estimates["listener_kind"].tolist() == ["predicted"] * 2
        np.testing.assert_allclose(estimates[["estimate", "low", "high"]], expected, atol=1e-4)


def test_report_predictions_joined_with_responses_raises(predictions, responses, tmp_path):
    with pytest.raises(InputError, match="separate tables"):
        report(pd.concat([predictions, responses], ignore_index=True), tmp_path / "report")


@pytest.mark.slow
def test_predict_default_calibration_ranks_speech_above_noise_and_mislabelled_speech(tmp_path):
    (stimulus,) = reference(["yellow"], tmp_path / "set")
    directory = stimulus.path.parent
    noise = np.random.default_rng(0).normal(0, 0.1, RATE_HZ // 2).astype(np.float32)
    write_audio(directory / "noise.wav", Audio(noise, RATE_HZ))
    write_audio(directory / "silence.wav", Audio(0 * noise, RATE_HZ))
    texts = [
        (stimulus.file, "yellow"),
        ("copy.wav", "fellow"),
        ("noise.wav", "yellow"),
        ("silence.wav", "yellow"),
    ]
    stimulus.path.copy(directory / "copy.wav")
    write_manifest(directory, [{"file": file, "text": text} for file, text in texts])
    speech_rate, mislabelled_rate, noise_rate, silence_rate = predict(directory)["p_correct"]
    assert speech_rate > 0.9
    assert mislabelled_rate < speech_rate - 0.15
    assert noise_rate == pytest.approx(0.5, abs=0.15)
    assert silence_rate == 0.5
