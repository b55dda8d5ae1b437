"""The MUSHRA analysis: roles, post-screening, estimates, and published results."""

import numpy as np
import pandas as pd
import pytest

from babblelab.evaluation.importing import ImportOptions
from babblelab.evaluation.reporting import report
from babblelab.evaluation.reporting.estimates import run_estimation_analyses
from babblelab.evaluation.reporting.loading import RecordingCatalogue, load_report_responses
from babblelab.evaluation.scoring import ScoringOptions
from babblelab.evaluation.tasks.mushra import apply_screening_rules
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.mushra import infer_role
from tests.evaluation.reporting.helpers import read_report_table
from tests.evaluation.tasks.mushra_simulation import measure_coverage

SIGNALS = {"natural": ("reference", 100), "dull": ("mid_anchor", 50), "opus": ("", 70)}


def build_table(listener_count=8, item_count=20):
    rows = [
        (f"L{listener}", "mushra", f"i{item}", condition, role, rating)
        for listener in range(listener_count)
        for item in range(item_count)
        for condition, (role, rating) in SIGNALS.items()
    ]
    return pd.DataFrame(rows, columns=["listener", "task", "item", "condition", "role", "response"])


def set_ratings(table, listener, condition, items, rating):
    is_item = table["item"].isin([f"i{item}" for item in items])
    table.loc[(table["listener"] == listener) & (table["condition"] == condition) & is_item, "response"] = (
        rating
    )


def load_responses(table, **values):
    options = ImportOptions(values=values)
    return load_report_responses([table], RecordingCatalogue([]), [], ScoringOptions(), options)[0]


def analyse_table(table, **values):
    """Return the estimates, and the section's paragraphs."""
    results = run_estimation_analyses(load_responses(table, **values), [], "")
    return results.build_table(), " ".join(
        block for block in results.sections[0].blocks if type(block) is str
    )


@pytest.mark.parametrize(
    ("names", "role"),
    [
        ("Reference Ref hidden_ref HiddenReference en/ref", "reference"),
        ("Anchor anchor35 LP3.5 LP3,5kHz lowpass_3500 low-anchor anchor_3k5 anchor_LP35", "low_anchor"),
        ("anchor70 LP7 LP_7kHz lowpass7000 mid_anchor 7kHz_anchor", "mid_anchor"),
        ("natural refined ref2 anchor2 LP LPC LPCNet opus7 35", ""),
    ],
)
def test_infer_role_common_names_give_role(names, role):
    assert {name: infer_role(name) for name in names.split()} == dict.fromkeys(names.split(), role)


def test_screening_at_limits_excludes_only_beyond_them():
    table = build_table()
    set_ratings(table, "L0", "natural", range(3), 89)  # exactly 15%
    set_ratings(table, "L1", "natural", range(4), 89)
    set_ratings(table, "L2", "natural", range(20), 90)
    set_ratings(table, "L3", "dull", range(3), 91)
    set_ratings(table, "L4", "dull", range(4), 91)  # with L3, exactly 25% of the listeners
    set_ratings(table, "L5", "dull", range(20), 90)
    screening = apply_screening_rules(load_responses(table))
    reasons = screening.listeners.query("reason != ''").set_index("listener")["reason"].to_dict()
    assert reasons == {"L1": "hidden reference below 90", "L4": "mid anchor above 90"}
    estimates, text = analyse_table(table)
    assert set(estimates["listeners"]) == {6} and "excluded 2 of 8 listeners (L1, L4)" in text


def test_screening_item_failed_by_over_a_quarter_is_skipped():
    table = build_table()
    for listener in ("L0", "L1", "L2"):
        set_ratings(table, listener, "dull", range(5), 95)
    set_ratings(table, "L3", "dull", range(5, 8), 95)  # 3 of the 15 remaining items
    screening = apply_screening_rules(load_responses(table))
    assert screening.skipped_items == [f"i{item}" for item in range(5)]
    assert screening.excluded_listeners == ["L3"]


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("response", "100.5", "row 6: response '100.5' is not a MUSHRA rating"),
        ("response", "-1", "row 6: response '-1'"),
        ("response", "", "row 6: response ''"),
        ("response", "good", "row 6: response is 'good'"),
        ("role", "best", "row 6: role 'best' is not reference"),
        ("item", "other", r"row 6: this trial \(listener 'L0', item 'other'\) has no hidden reference"),
    ],
)
def test_parse_responses_invalid_row_is_named(tmp_path, column, cell, message):
    table = build_table(2, 2).astype(str)
    table.loc[4, column] = cell
    table.to_csv(tmp_path / "ratings.csv", index=False)
    with pytest.raises(InputError, match=f"ratings.csv, {message}"):
        load_responses(tmp_path / "ratings.csv")


def test_parse_responses_without_role_column_needs_known_name_or_option():
    table = build_table(3, 3).drop(columns="role")
    with pytest.raises(InputError, match="--value reference_condition=NAME"):
        load_responses(table)
    with pytest.raises(InputError, match="the conditions are: natural, dull, opus"):
        load_responses(table, reference_condition="original")
    with pytest.raises(InputError, match="could each be the hidden reference"):
        load_responses(table.replace({"natural": "ref", "opus": "hidden_ref"}))
    assert "no post-screening" in analyse_table(table, reference_condition="none")[1]
    text = analyse_table(table.replace({"dull": "LP7"}), reference_condition="Natural")[1]
    assert "used natural as the hidden reference" in text and "identified LP7 as the mid anchor" in text


def test_parse_responses_other_case_and_decimal_commas_are_read(tmp_path):
    (tmp_path / "a.csv").write_text(
        "Task;Condition;ROLE;Response\nMUSHRA;x;Hidden Reference;99,5\nMUSHRA;y;;0,5\n"
    )
    estimates, text = analyse_table(tmp_path / "a.csv")
    assert estimates["estimate"].tolist() == [99.5, 0.5] * 2 and "listeners were not identified" in text


@pytest.mark.parametrize("shape", [(1, 1), (1, 4), (4, 1), (4, 4)])
@pytest.mark.parametrize("missing_columns", [[], ["listener"], ["item"], ["condition"], ["listener", "item"]])
def test_analysis_tiny_constant_data_gives_exact_estimates(shape, missing_columns):
    estimates, _ = analyse_table(build_table(*shape).drop(columns=missing_columns))
    assert sorted(estimates["estimate"].round(9)) == [50, 50, 70, 70, 100, 100]
    assert not ((estimates["low"] > estimates["estimate"] + 1e-9) | (estimates["high"] > 100)).any()


def test_analysis_table_with_other_task_uses_only_its_rows():
    words = pd.DataFrame({"listener": ["L0"], "task": "dictation", "target": "bad", "response": "bad"})
    responses = load_responses(pd.concat([build_table(2, 2), words], ignore_index=True))
    assert run_estimation_analyses(responses, [], "").build_table()["n"].tolist() == [4] * 6


def test_analysis_every_listener_excluded_states_reason():
    estimates, text = analyse_table(build_table(2, 2).assign(response=50))
    assert estimates.empty and "none of their ratings remains" in text


@pytest.mark.slow
def test_report_items_with_different_conditions_gives_paired_differences(tmp_path):
    from scipy import stats

    table = build_table(9, 3).query("not (item == 'i2' and condition == 'dull')")
    table["response"] -= np.random.default_rng(0).integers(0, 10, len(table))
    report(table, tmp_path)
    differences = read_report_table(tmp_path, "mushra-item-differences")
    assert differences["item"].tolist() == ["i0"] * 3 + ["i1"] * 3 + ["i2"]
    ratings = table.query("item == 'i1'").pivot(index="listener", columns="condition", values="response")
    row = differences.query("item == 'i1' and first == 'opus'").iloc[0]
    expected = stats.ttest_rel(ratings["opus"], ratings["dull"])
    assert [row["low"], row["high"]] == pytest.approx(expected.confidence_interval(), abs=0.001)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "expected_excluded", "expected_means"),
    [
        ("mushra_codecs", ["L001", "L016"], {"Reference": 99.1, "AudioDec": 66.7, "Anchor": 19.4}),
        ("mushra_odaq", [], {"LP3.5": 19.7, "LP7": 37.0, "Ref": 98.8}),
    ],
)
def test_report_human_ratings_reproduces_results(
    shared_data, tmp_path, name, expected_excluded, expected_means
):
    options = ImportOptions(columns="response=rating", values="task=mushra")
    report(shared_data / name / "ratings.csv", tmp_path, importing=options)
    screening = read_report_table(tmp_path, "mushra-screening")
    assert screening.query("excluded == 1")["listener"].tolist() == expected_excluded
    means = pd.read_csv(tmp_path / "estimates.csv").query("measure == 'mushra'").set_index("condition")
    assert means.loc[list(expected_means), "estimate"].round(1).to_dict() == expected_means


@pytest.mark.slow
def test_intervals_in_simulation_cover_truth():
    coverage = measure_coverage((12, 8, 8), batch_count=5)
    assert coverage.drop(columns="reference").mean(axis=1).between(0.93, 0.97).all()
    assert coverage.loc["mean", "reference"] > 0.92
