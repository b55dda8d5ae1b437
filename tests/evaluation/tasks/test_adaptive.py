"""The report on adaptive tracks."""

import numpy as np
import pandas as pd
import pytest

from babblelab.evaluation.importing import ImportOptions
from babblelab.evaluation.reporting import report
from babblelab.evaluation.reporting.estimates import select_rows
from babblelab.evaluation.reporting.loading import RecordingCatalogue, load_report_responses
from babblelab.evaluation.scoring import ScoringOptions
from babblelab.evaluation.tasks.adaptive import ABOVE_RANGE, BELOW_RANGE, CONSTANT_SNR, analyse_tracks
from babblelab.stimuli.errors import InputError
from tests.evaluation.reporting.helpers import read_report_table
from tests.evaluation.statistics.track_simulation import DESIGNS, measure_design, simulate_tracks


def load_tracks(**columns):
    table = pd.DataFrame(columns).assign(task="adaptive")
    responses = load_report_responses([table], RecordingCatalogue([]), [], ScoringOptions())[0]
    return select_rows(responses, responses["exclusion"] == "")


@pytest.mark.slow
def test_report_levitt_tracks_gives_published_reversals(tmp_path, shared_data):
    importing = ImportOptions({"track": "figure", "snr_db": "level"}, {"task": "adaptive"})
    report(shared_data / "levitt_tracks" / "tracks.csv", tmp_path, importing=importing)
    reversals = read_report_table(tmp_path, "adaptive-reversals").groupby("track")["trial"].agg(list)
    assert reversals.to_dict() == {4: [3, 7, 9, 12, 17, 20, 22], 5: [5, 12, 16, 20]}
    assert read_report_table(tmp_path, "adaptive-tracks")["threshold"].between(-1, 1).all()


@pytest.mark.slow
def test_report_shuffled_foreign_table_gives_thresholds_and_difference(tmp_path):
    trials, srts_db = simulate_tracks(DESIGNS[0], 2)
    words = np.array(["Kim", "sees", "two", "red", "boats"])
    table = pd.DataFrame(
        {
            "Listener": trials["listener"].astype(str) + "L",
            "Task": "Adaptive",
            "Condition": trials["condition"].astype(str) + "C",
            "Target": " ".join(words),
            "Response": [" ".join(words[: int(count)]).replace("two", "2") for count in trials["successes"]],
            "Track": 1,
            "Trial": trials["trial"].astype(int),
            "SNR dB": trials["snr_db"],
        }
    )
    table.sample(frac=1, random_state=0).to_csv(tmp_path / "tracks.csv", sep=";", decimal=",", index=False)
    report(tmp_path / "tracks.csv", tmp_path / "report")
    estimates = pd.read_csv(tmp_path / "report" / "estimates.csv").set_index("measure")
    expected_db = srts_db.reshape(2, -1).mean(axis=1)
    assert estimates.loc["threshold", "estimate"].tolist() == pytest.approx(expected_db, abs=0.6)
    assert estimates.loc["slope", "estimate"].tolist() == pytest.approx([0.6, 0.6], abs=0.2)
    assert (estimates["low"] < estimates["estimate"]).all()
    difference = read_report_table(tmp_path / "report", "adaptive-differences").iloc[0]
    assert difference["low"] < -np.diff(expected_db)[0] < difference["high"]


@pytest.mark.parametrize(
    ("columns", "expected_scores"),
    [
        ({"target": "3 0 8", "response": ["308", "three oh eight", "380"]}, [(1, 1), (1, 1), (0, 1)]),
        ({"target": "308", "response": ["3-0-9", "3088"], "scoring": "Words"}, [(2, 3), (2, 3)]),
        ({"target": "a red boat", "response": "boat a", "keywords": ["red boat", ""]}, [(1, 2), (1, 3)]),
        ({"target": "a red boat", "response": "a red", "scoring": ["whole", "words"]}, [(0, 1), (2, 3)]),
        ({"response": "x", "correct": ["TRUE", "no", "0,5"]}, [(1, 1), (0, 1), (0.5, 1)]),
    ],
)
def test_adaptive_responses_are_scored_by_their_unit(columns, expected_scores):
    responses = load_tracks(snr_db=0, **columns)
    assert list(zip(responses["successes"], responses["trial_count"], strict=True)) == expected_scores


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"correct": [1, 0]}, "no column 'snr_db'"),
        ({"correct": [1, 0], "snr_db": [0, None]}, "row 1: snr_db '' is not an SNR"),
        ({"correct": [1, 2], "snr_db": 0}, "row 1: correct '2' is not 1, 0 or a proportion"),
        ({"correct": [1, 0], "snr_db": 0, "trial": 1}, "row 1: trial '1' occurs twice in one track"),
    ],
)
def test_adaptive_invalid_table_raises_input_error(columns, message):
    with pytest.raises(InputError, match=message):
        load_tracks(**columns)


@pytest.mark.parametrize(
    ("snrs_db", "scores", "status", "threshold_db"),
    [
        ([0, -2, -4], [1, 1, 1], BELOW_RANGE, np.nan),
        ([0], [0], ABOVE_RANGE, np.nan),
        ([0, 0, 0], [1, 0, 1], CONSTANT_SNR, np.nan),
        ([0, -2, -4, -2, -4, -2, -4], [1, 1, 0, 1, 0, 1, 0], "fitted", -3.0),
    ],
)
def test_analyse_tracks_degenerate_track_has_status_and_no_slope(snrs_db, scores, status, threshold_db):
    results = analyse_tracks(load_tracks(snr_db=snrs_db, correct=scores))
    assert results.tracks["status"].tolist() == [status]
    assert results.conditions["threshold"][0] == pytest.approx(threshold_db, abs=0.1, nan_ok=True)
    assert results.conditions[["slope", "threshold_low"]].isna().all(axis=None)


@pytest.mark.slow
def test_report_single_trial_has_no_estimate(tmp_path):
    report(pd.DataFrame({"task": ["adaptive"], "snr_db": 0, "correct": 1}), tmp_path)
    assert pd.read_csv(tmp_path / "estimates.csv")["estimate"].isna().all()


@pytest.mark.slow
def test_analyse_tracks_simulated_sentence_tracks_are_accurate_and_calibrated():
    figures = measure_design(DESIGNS[0], 100)
    assert abs(figures["track bias"]) < 0.3
    assert figures["track SD"] < 0.8
    assert min(figures[f"{name} coverage"] for name in ("track", "mean", "slope")) >= 89
