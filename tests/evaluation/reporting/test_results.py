"""Measures and rates."""

import pytest

from babblelab.evaluation.reporting.results import SHARED_POSITION_ACCURACY
from babblelab.evaluation.tasks.analysis import GROUP_COLUMNS
from tests.evaluation.reporting.helpers import compute_results
from tests.evaluation.samples import build_response_table
from tests.evaluation.scoring.datasets import build_figure_a7_responses


def test_summary_xu_figure_a7_reproduces_published_rates():
    rates = compute_results(build_figure_a7_responses()).summary.iloc[0]
    assert round(100 * rates["phoneme_accuracy"]) == 76
    assert rates["phoneme_accuracy"] == pytest.approx((rates["onset_accuracy"] + rates["vowel_accuracy"]) / 2)
    assert rates["word_accuracy_floor"] == pytest.approx(1 / 13, abs=0.001)


def test_summary_several_listener_kinds_keeps_them_separate():
    listener_kinds = ["", "Human", "simulated", "whisper-small"]
    table = build_response_table("bad>bad", "bad>bad", "bad>bed", "bad>", listener_kind=listener_kinds)
    assert compute_results(table).summary[["listener_kind", "n", "word_accuracy"]].values.tolist() == [
        ["human", 2, 1],
        ["simulated", 1, 0],
        ["whisper-small", 1, 0],
    ]


def test_summary_sentences_weights_by_word_count():
    table = build_response_table("one two three four>one two three", "oh no>go", "oh no>oh no")
    rates = compute_results(table).summary.iloc[0]
    assert rates[["word_accuracy", "wer", "sentence_accuracy"]].tolist() == [5 / 8, 3 / 8, 1 / 3]


def test_compute_rates_open_and_closed_set_tasks_uses_shared_positions():
    results = compute_results(
        build_response_table("bad>bat", "bed>bid", "cat>dog"),
        build_response_table("bad>bad", "bed>bad", task="choice"),
    )
    assert results.summary["phoneme_accuracy"].tolist() == pytest.approx([4 / 9, 1 / 2])
    rates = results.compute_rates(GROUP_COLUMNS, [SHARED_POSITION_ACCURACY])
    assert rates[SHARED_POSITION_ACCURACY.name].tolist() == [0.5, 0.5]
