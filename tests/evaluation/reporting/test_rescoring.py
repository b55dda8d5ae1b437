"""Fixed phone positions and the permutation baseline."""

import numpy as np
import pandas as pd
import pytest

from babblelab.evaluation.reporting import rescoring
from babblelab.evaluation.tasks.analysis import GROUP_COLUMNS
from tests.evaluation.reporting.helpers import compute_results
from tests.evaluation.samples import WORDS, build_response_table, simulate_word_study


def compute_phoneme_chance_level(table):
    return compute_results(table).summary["phoneme_accuracy_floor"].item()


def test_permutation_baseline_constant_response_equals_accuracy():
    rates = compute_results(pd.DataFrame({"target": WORDS, "response": "bed"})).summary.iloc[0]
    assert rates["phoneme_accuracy"] == pytest.approx(22 / 39)
    assert rates["phoneme_accuracy_floor"] == pytest.approx(22 / 39)


@pytest.mark.slow
def test_permutation_baseline_sampled_approximates_exact_in_any_row_order(monkeypatch):
    table = build_response_table(
        *(
            f"{target}>{response}"
            for target in WORDS
            for response in [target, target, "bat", "dog", target + "s"]
        )
    )
    exact_level = compute_phoneme_chance_level(table)
    monkeypatch.setattr(rescoring, "MAX_PHONE_COMPARISONS", 16 * 300)
    sampled_level = compute_phoneme_chance_level(table)
    assert compute_phoneme_chance_level(table[::-1]) == pytest.approx(sampled_level)
    assert 0 < abs(sampled_level - exact_level) < 0.04


def test_permutation_baseline_random_foils_equals_guessing_rate():
    rng = np.random.default_rng(0)
    table = simulate_word_study(accuracy=1.0, listener_count=30)
    table["choices"] = [
        "|".join([target, *rng.choice([word for word in WORDS if word != target], 3, replace=False)])
        for target in table["target"]
    ]
    results = compute_results(table)
    assert results.summary["word_accuracy_floor"].item() == pytest.approx(1 / 4, abs=0.002)
    word_rates = results.compute_rates([*GROUP_COLUMNS, "word"])
    assert word_rates["word_accuracy_floor"].tolist() == pytest.approx([1 / 4] * 13, abs=0.01)


def test_position_masks_different_alternatives_fix_different_positions():
    choices = ["pin|sin|tin", "sin|tin|pin", "bad|bat", "bad|bat"]
    results = compute_results(build_response_table("pin>sin", "sin>sin", "bad>bad", "bad>", choices=choices))
    assert results.responses["phoneme_accuracy"].tolist() == [0, 1, 1, 0]
    assert results.responses["onset_accuracy"].notna().tolist() == [True, True, False, False]
    assert results.summary["word_accuracy_floor"].item() == pytest.approx((1 / 2 + 1 / 2 + 1 / 2 + 0) / 4)


def test_keyword_accuracy_is_weighted_by_keywords_and_has_chance_level():
    table = build_response_table(
        "the cat drank milk>a cat drank", "dial 371 now>dial three seven one", "oh no>oh no"
    ).assign(keywords=["cat drank milk", "371", ""])
    rates = compute_results(table).summary.iloc[0]
    assert rates["keyword_accuracy"] == pytest.approx(3 / 4)
    assert rates["keyword_accuracy_floor"] == pytest.approx((3 * 1 / 3 + 1 / 2) / 4)
