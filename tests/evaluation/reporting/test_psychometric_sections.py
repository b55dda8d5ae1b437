"""`report --x`, and tables that have scores in place of responses."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from babblelab.evaluation.importing import ImportOptions, read_responses
from babblelab.evaluation.reporting import report
from babblelab.evaluation.reporting.series import assign_series
from babblelab.stimuli.errors import InputError
from tests.evaluation.reporting.helpers import read_report_table
from tests.evaluation.statistics.psychometric_simulation import DESIGNS, measure_coverage

WORDS = ["bad", "bed", "bid", "bud"]


def read_estimates(directory):
    return (
        pd.read_csv(directory / "estimates.csv").set_index(["measure", "condition"])["estimate"].sort_index()
    )


def simulate_trials(thresholds_db, guess_rate=0.0, lapse_rate=0.0):
    """Return trials of six listeners, with a condition for each system and SNR, and one in quiet."""
    levels = [list(thresholds_db), [-15, -10, -5, 0, 5, 15, np.inf], list("ABCDEF"), WORDS, range(10)]
    table = pd.MultiIndex.from_product(levels, names=["system", "snr_db", "listener", "target", "token"])
    table = table.to_frame(index=False)
    logistic = expit(0.5 * (table["snr_db"] - table["system"].map(thresholds_db)))
    probabilities = guess_rate + (1 - guess_rate - lapse_rate) * logistic
    return table.assign(
        condition=table["system"] + table["snr_db"].map("_snr{:+g}".format).replace("_snr+inf", "_quiet"),
        correct=np.random.default_rng(0).random(len(table)) < probabilities,
    )


@pytest.mark.slow
def test_report_keywords_in_noise_reproduces_threshold_and_slope(tmp_path, shared_data):
    report(
        pd.read_csv(shared_data / "psychometric_snr" / "keywords.csv.gz"),
        tmp_path,
        x="snr",
        importing=ImportOptions({"item": "sentence"}),
    )
    estimates = read_estimates(tmp_path)
    assert (round(estimates["threshold", "all"], 2), round(estimates["slope", "all"], 3)) == (-2.94, 0.321)


@pytest.mark.slow
def test_report_choice_conditions_that_encode_snr_gives_one_corrected_curve_per_system(tmp_path):
    table = simulate_trials({"natural": -6, "synthetic": -1}, guess_rate=0.25, lapse_rate=0.04)
    foils = table["target"].map(dict(zip(WORDS, WORDS[::-1], strict=True)))
    table = table.assign(response=table["target"].where(table.pop("correct"), foils), choices="|".join(WORDS))
    page = report(table, tmp_path, x="SNR dB").read_text()
    assert read_estimates(tmp_path)["threshold"].to_dict() == pytest.approx(
        {"natural": -6, "synthetic": -1}, abs=1
    )
    fits = read_report_table(tmp_path, "psychometric-fits-human-choice")
    assert fits["guess_rate"].tolist() == pytest.approx([0.25, 0.25])
    assert fits["lapse_rate"].tolist() == pytest.approx([0.04, 0.04], abs=0.025)
    assert len(read_report_table(tmp_path, "thresholds-by-listener-human-choice")) == 12
    assert read_report_table(tmp_path, "threshold-differences-human-choice")["high"][0] < -3
    assert "omits 480 responses" in page


@pytest.mark.slow
def test_report_file_with_only_scores_gives_proportions_and_fits_by_level(tmp_path):
    table = simulate_trials({"a": -6, "b": 0}).drop(columns=["target", "condition"])
    table.rename(columns=str.upper).to_csv(path := tmp_path / "scores.csv", index=False)
    report(path, tmp_path, x="snr_db", by="system")
    assert read_estimates(tmp_path)["proportion_correct", "all"] == pytest.approx(table["correct"].mean())
    assert set(pd.read_csv(tmp_path / "estimates.csv")["task"]) == {"dictation"}
    fits = next((tmp_path / "tables").glob("psychometric-fits-by-system*.csv"))
    assert pd.read_csv(fits)["threshold"].tolist() == pytest.approx([-6, 0], abs=0.7)
    with pytest.raises(InputError, match="found no header with 'target' and 'response'"):
        read_responses(path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "note"), [("dictation", "too few levels"), ("choice", "guess rate is unknown")]
)
def test_report_too_little_information_states_reason(tmp_path, task, note):
    assert (
        note
        in report(pd.DataFrame({"task": [task], "correct": 1, "level": 3}), tmp_path, x="level").read_text()
    )


@pytest.mark.parametrize(
    ("values", "expected_series"),
    [
        ({"a_snr-5": -5, "a_snr+5": 5, "b_snr-5": -5, "b_snr+2.5": 2.5}, ["a", "a", "b", "b"]),
        ({"v0_snr+0": 0, "v0_snr+4": 4, "v4_snr+0": 0, "v4_snr+4": 4}, ["v0", "v0", "v4", "v4"]),
        (
            {"a_snr+4_lp4": 4, "a_snr+0_lp4": 0, "a_snr+4_lp8": 4, "a_snr+8_lp8": 8},
            ["a_lp4"] * 2 + ["a_lp8"] * 2,
        ),
        ({"-6 dB": -6, "0 dB": 0, "+6 dB": 6}, ["all"] * 3),
        ({"ssn_m6": -6, "ssn_0": 0, "ssn_p6": 6}, ["ssn"] * 3),
        ({"a hard": -5, "a easy": 5, "b hard": -5, "b easy": 5}, ["a", "a", "b", "b"]),
        ({"a_snr-5": -5, "b_snr+0": 0}, ["a_snr-5", "b_snr+0"]),
        ({"a": 0, "b": 0}, ["a", "b"]),
    ],
)
def test_assign_series_conditions_lose_only_their_value_of_x(values, expected_series):
    series = assign_series(pd.Series(list(values)), pd.Series(list(values.values())), "snr_db")
    assert [series[name] for name in values] == expected_series


def test_psychometric_intervals_in_simulation_cover_truth():
    assert all(91 <= coverage <= 98.5 for coverage in measure_coverage(DESIGNS[2], 300).values())


@pytest.mark.slow
def test_report_oddity_and_ratings_gives_corrected_threshold_and_means(tmp_path):
    table = simulate_trials({"a": -4}, guess_rate=1 / 3).drop(columns="target")
    ratings = table.assign(task="rating", response=1 + 4 * table["correct"]).drop(columns="correct")
    report([table.assign(task="oddity"), ratings], tmp_path, x="snr_db", same_listeners=True)
    assert read_estimates(tmp_path)["threshold", "a"] == pytest.approx(-4, abs=1.2)
    means = read_report_table(tmp_path, "psychometric-points-human-rating").set_index("x")["estimate"]
    expected_means = ratings.groupby("snr_db")["response"].mean().drop(np.inf)
    assert means.to_dict() == pytest.approx(expected_means.to_dict())
