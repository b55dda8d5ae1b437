"""Reports on comparison ratings and preferences."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit

from babblelab.evaluation.importing import ImportOptions
from babblelab.evaluation.reporting import report
from babblelab.evaluation.statistics.bradley_terry import fit_strengths
from babblelab.stimuli.errors import InputError
from tests.evaluation.reporting.helpers import read_report_table
from tests.evaluation.tasks.estimates import compute_estimates, get_table
from tests.evaluation.tasks.rating_simulation import PAIRED_DESIGNS, measure_coverage


def build_pairs(task, *trials):
    """Build a table with one listener per trial, from texts of the form "A,B,RESPONSE"."""
    table = pd.DataFrame(
        [trial.split(",") for trial in trials], columns=["condition_a", "condition_b", "response"]
    )
    return table.assign(task=task, listener=[f"L{index}" for index in range(len(trials))])


def get_estimates(measure, *tables):
    return compute_estimates(*tables)[0].loc[measure, "estimate"].to_dict()


def test_cmos_pair_in_one_order_keeps_that_order():
    table = build_pairs("comparison", "old,new,2", "old,new,+1", "old,old,0")
    assert get_estimates("cmos", table) == {"new vs old": 1.5, "old vs old": 0}


def test_cmos_pair_in_both_orders_is_pooled_alphabetically():
    forward, backward = build_pairs("comparison", "base,ours,2"), build_pairs("comparison", "OURS,Base,-1")
    for tables in ([forward, forward, backward], [pd.concat([backward, forward, forward])]):
        assert get_estimates("cmos", *tables) == {"ours vs base": pytest.approx(5 / 3)}


def test_preference_ties_aliases_and_orders_are_pooled():
    trials = [
        "base,ours,ours",
        "ours,base, OURS",
        "base,ours,B",
        "ours,base,b",
        "base,ours,",
        "ours,base,Neither",
    ]
    estimates, blocks = compute_estimates(build_pairs("preference", *trials))
    assert estimates.loc["preference", "estimate"].to_dict() == pytest.approx(
        {"ours vs base": 4 / 6, "base": 2 / 6, "ours": 4 / 6}
    )
    assert get_table(blocks, "preference-rates")[["wins", "ties", "losses"]].to_numpy().tolist() == [
        [3, 2, 1]
    ]
    assert estimates.loc["strength", "estimate"].tolist() == pytest.approx(logit([2 / 6, 4 / 6]) / 2)


def test_strength_system_without_wins_gets_finite_estimate_and_note():
    estimates, blocks = compute_estimates(build_pairs("preference", *["a,b,b"] * 10))
    strengths = estimates.loc["strength"]
    assert strengths["estimate"].diff().iloc[1] == pytest.approx(np.log(10.5 / 0.5))
    assert (strengths["high"] - strengths["low"] > 2).all()
    assert any("Firth" in block.caption for block in blocks)


def test_strength_disconnected_design_is_fitted_by_component():
    trials = ["a,b,a", "a,b,b", "a,b,b", "c,d,c", "c,d,d"]
    assert get_estimates("strength", build_pairs("preference", *trials)) == pytest.approx(
        {"a (component 1)": -np.log(2) / 2, "b (component 1)": np.log(2) / 2}
        | {"c (component 2)": 0, "d (component 2)": 0}
    )


@given(st.lists(st.floats(-4, 4), min_size=2, max_size=8))
def test_fit_strengths_exact_probabilities_recovers_strengths(strengths):
    strengths = np.array(strengths) - np.mean(strengths)
    a, b = np.triu_indices(len(strengths), 1)
    estimates, is_penalised = fit_strengths(a, b, expit(strengths[b] - strengths[a]))
    assert not is_penalised
    assert estimates == pytest.approx(strengths, abs=1e-6)


@pytest.mark.slow
@settings(max_examples=15)
@given(st.lists(st.tuples(st.permutations("abcd"), st.sampled_from([0, 1, None])), min_size=1, max_size=12))
def test_preference_tiny_tables_have_finite_estimates_inside_intervals(trials):
    texts = (f"{a},{b},{'' if winner is None else (a, b)[winner]}" for (a, b, *_), winner in trials)
    estimates, _ = compute_estimates(build_pairs("preference", *texts))
    assert np.isfinite(estimates["estimate"]).all()
    estimates = estimates.dropna()
    assert estimates["estimate"].between(estimates["low"], estimates["high"]).all()
    assert (estimates["low"] < estimates["high"]).all()


@pytest.mark.parametrize(
    ("task", "trial", "message"),
    [
        ("comparison", "a,b,4", "response '4' is outside the scale of -3 to 3"),
        ("comparison", ",b,1", "condition_a '' is empty"),
        ("preference", "b,c,a", r"response 'a' is neither condition_a \('b'\) nor condition_b \('c'\)"),
        ("preference", "b,b,b", "condition_b 'b' is also condition_a"),
    ],
)
def test_report_invalid_pair_names_file_and_row(tmp_path, task, trial, message):
    valid_trial = "a,b,1" if task == "comparison" else "a,b,b"
    build_pairs(task, valid_trial, trial).to_csv(tmp_path / "pairs.csv", index=False)
    with pytest.raises(InputError, match=f"pairs.csv, row 3: {message}"):
        report(tmp_path / "pairs.csv", tmp_path / "report")


@pytest.mark.slow
def test_report_vocaltractlab_preferences_reproduces_computed_figures(shared_data, tmp_path):
    options = ImportOptions(
        {"response": "result"}, {"task": "preference", "condition_a": "0", "condition_b": "1"}
    )
    path = shared_data / "ab_vocaltractlab" / "choices.csv"
    report(path, tmp_path, importing=options, rename={"0": "plain", "1": "modified"})
    estimates = pd.read_csv(tmp_path / "estimates.csv").set_index("condition")
    assert round(estimates.loc["modified vs plain", "estimate"], 3) == 0.532
    tests = read_report_table(tmp_path, "preference-tests").set_index("unit")
    assert tests["p"].round(3).to_dict() == {"listener": 0.012, "item": 0.039}


@pytest.mark.slow
def test_paired_intervals_in_simulation_cover_true_values():
    assert measure_coverage(PAIRED_DESIGNS[2], True, 60).between(0.9, 0.99).all()
