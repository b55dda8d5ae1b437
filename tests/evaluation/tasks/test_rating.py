"""Reports on ratings: estimates, scales, invalid rows and published figures."""

import gzip

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from babblelab.evaluation.importing import ImportOptions
from babblelab.evaluation.reporting import report
from babblelab.stimuli.errors import InputError
from tests.evaluation.reporting.helpers import read_report_table
from tests.evaluation.tasks.estimates import compute_estimates, get_table
from tests.evaluation.tasks.rating_simulation import RATING_DESIGNS, measure_coverage


def build_ratings(ratings_by_condition, **columns):
    """Build a table in which each rating of a condition is another listener's."""
    rows = [
        {"task": "rating", "listener": f"L{index}", "condition": condition, "response": rating}
        for condition, ratings in ratings_by_condition.items()
        for index, rating in enumerate(ratings)
    ]
    return pd.DataFrame(rows).assign(**columns)


def test_mos_one_item_has_t_interval_and_paired_test():
    old, new = [2, 3, 3, 2, 4, 3], [3, 4, 3, 4, 5, 4]
    estimates, blocks = compute_estimates(build_ratings({"old": old, "new": new}))
    assert estimates.loc[
        ("mos", "old"), ["estimate", "low", "high", "n", "listeners"]
    ].tolist() == pytest.approx([np.mean(old), *stats.ttest_1samp(old, 0).confidence_interval(), 6, 6])
    (pair,) = get_table(blocks, "rating-differences").itertuples()
    assert (pair.first, pair.second) == ("new", "old")
    assert pair.p == pytest.approx(stats.ttest_rel(new, old).pvalue)
    assert get_table(blocks, "rating-means")[["best_rank", "worst_rank"]].to_numpy().tolist() == [
        [1, 1],
        [2, 2],
    ]
    shares = get_table(blocks, "rating-distribution").set_index("condition")
    assert shares.loc["old"].tolist() == pytest.approx([0, 2 / 6, 3 / 6, 1 / 6, 0, 6])


def test_mos_several_scales_labels_conditions_with_scale():
    tables = [
        build_ratings({"a": [1, 2], "b": [4, 4]}, scale="quality"),
        build_ratings({"a": [3]}, scale="Quality"),
        build_ratings({"a": [0, 90.5]}, scale="effort", scale_min=0, scale_max=100),
    ]
    estimates, blocks = compute_estimates(*tables)
    assert estimates.loc["mos", "estimate"].to_dict() == {
        "a (quality)": 2,
        "b (quality)": 4,
        "a (effort)": 45.25,
    }
    means = get_table(blocks, "rating-quality-means")
    assert means[["condition", "estimate"]].to_numpy().tolist() == [["b", 4], ["a", 2]]
    shares = get_table(blocks, "rating-effort-distribution")
    assert shares.loc[0, ["0 to 20", "20 to 40", "80 to 100"]].tolist() == [0.5, 0, 0.5]


def test_mos_constant_ratings_have_interval_with_width():
    estimates, _ = compute_estimates(build_ratings({"natural": [5] * 20}))
    assert 4 < estimates["low"].item() < estimates["estimate"].item() == estimates["high"].item() == 5


def test_mos_missing_ratings_are_omitted_and_counted():
    estimates, blocks = compute_estimates(build_ratings({"a": ["4", "", "NA", "2"], "b": [""]}))
    assert estimates[["estimate", "n"]].to_numpy().tolist() == [[3, 2]]
    assert "The estimates omit 3 rows whose response is empty." in blocks


@pytest.mark.parametrize(
    ("rating", "message"),
    [
        *(
            (rating, f"response '{rating}' is outside the scale of 1 to 5")
            for rating in ("0", "7", "5.5", "-3")
        ),
        ("Good", "response is 'Good', which is not a number"),
    ],
)
def test_report_invalid_rating_names_file_and_row(tmp_path, rating, message):
    build_ratings({"a": ["3", rating, "4"]}).to_csv(tmp_path / "ratings.csv", index=False)
    with pytest.raises(InputError, match=f"ratings.csv, row 3: {message}"):
        report(tmp_path / "ratings.csv", tmp_path / "report")


def test_mos_one_scale_with_two_ranges_raises_input_error():
    with pytest.raises(InputError, match="pool ratings on scales of 1 to 5 and 1 to 7"):
        compute_estimates(build_ratings({"a": [3]}), build_ratings({"a": [6]}, scale_max=7))


@pytest.mark.slow
def test_report_foreign_compressed_table_uses_declared_range(tmp_path):
    path = tmp_path / "scores.csv.gz"
    path.write_bytes(gzip.compress(b"System;Score;Lab\nAlpha;6,5;x\nALPHA;7;y\nAlpha;0;y\n"))
    options = ImportOptions(
        {"response": "score", "condition": "system"}, {"task": "Rating", "scale_min": "0", "scale_max": "7"}
    )
    report(path, tmp_path / "report", importing=options, by="lab")
    estimates = pd.read_csv(tmp_path / "report" / "estimates.csv")
    assert estimates[["condition", "estimate"]].to_numpy().tolist() == [["Alpha", 4.5]]
    assert read_report_table(tmp_path / "report", "rating-by-lab")["estimate"].tolist() == [6.5, 3.5]
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(InputError, match="is not a complete gzip file"):
        report(path, tmp_path / "report", importing=options)


@pytest.mark.slow
def test_report_vcc2020_reproduces_expected_means(shared_data, tmp_path):
    directory = shared_data / "mos_vcc2020"
    options = ImportOptions({"response": "rating", "condition": "system"}, {"task": "rating"}, {"valid": "1"})
    report(directory / "ratings.csv.gz", tmp_path, importing=options, by="panel")
    means = read_report_table(tmp_path, "rating-by-panel").set_index(["level", "condition"])
    expected = pd.read_csv(directory / "expected.csv").set_index(["panel", "system"])
    assert len(means) == len(expected)
    assert means.loc[expected.index, "n"].tolist() == expected["size"].tolist()
    assert means.loc[expected.index, "estimate"].tolist() == pytest.approx(
        expected["mean"].tolist(), abs=6e-5
    )
    assert means.loc["en", "estimate"].corr(means.loc["ja", "estimate"]) == pytest.approx(0.971, abs=5e-4)


@pytest.mark.slow
def test_mos_intervals_in_simulation_cover_true_values():
    assert measure_coverage(RATING_DESIGNS[0], False, 100).between(0.91, 0.99).all()
