"""Reports in languages other than English."""

import logging

import pandas as pd
import pytest

from babblelab.evaluation.reporting.figures import render_figure
from babblelab.evaluation.reporting.run import report
from babblelab.evaluation.reporting.sections.confusions import (
    compute_transmitted_information,
    count_phone_confusions,
    count_tone_confusions,
)
from babblelab.evaluation.scoring import ScoringOptions, score
from tests.evaluation.reporting.helpers import compute_results, read_report_table
from tests.evaluation.samples import build_response_table


def test_results_mandarin_has_tone_rate_chance_level_and_information():
    results = compute_results(build_response_table("妈>ma1", "妈>骂", "骂>ma4", "骂>妈"), language="zh")
    names = ["word_accuracy", "word_accuracy_floor", "phoneme_accuracy", "tone_accuracy"]
    assert results.summary[names].iloc[0].tolist() == pytest.approx([0.5, 0.5, 1, 0.5])
    tone_counts = count_tone_confusions(results)
    assert tone_counts["count"].tolist() == [1] * 4
    information = compute_transmitted_information(count_phone_confusions(results), tone_counts)
    assert information[["feature", "input_bits", "transmitted_bits"]].values.tolist() == [["tone", 1, 0]]


def test_results_scored_table_equals_raw_table():
    table = build_response_table("papá>papa", "papa>papa", "vaca>baca", "papá>papá")
    scored_results = compute_results(score(table, scoring=ScoringOptions(language="es")))
    pd.testing.assert_frame_equal(scored_results.summary, compute_results(table, language="es").summary)
    assert scored_results.summary["word_accuracy"].tolist() == [0.75]


def test_results_choice_scores_only_contrasting_phone():
    table = build_response_table("schön>schon", "schon>schon", choices="schön|schon", task="choice")
    summary = compute_results(table, language="de").summary
    assert summary[["word_accuracy", "phoneme_accuracy"]].values.tolist() == [[0.5, 0.5]]


@pytest.mark.slow
def test_report_mixed_languages_gives_rates_by_language_and_marks_best_effort(tmp_path):
    table = build_response_table("Rad>Rat", "Haus>Haus", "hart>hard", language=["de", "German", "nl"])
    page = report(table.assign(listener_kind="simulated"), tmp_path).read_text("utf-8")
    rates = read_report_table(tmp_path, "rates-by-language").set_index("language")
    assert rates["word_accuracy"].to_dict() == {"de": 1, "nl": 0}
    assert "In Dutch, the phoneme, onset, vowel and coda scores are best-effort" in page


def test_render_figure_chinese_text_embeds_glyphs(caplog):
    with caplog.at_level(logging.WARNING):
        images = render_figure(lambda figure: figure.text(0, 0, "妈 tɕʰ", weight="bold"), ["svg", "pdf"])
    assert b"NotoSansCJK" in images["svg"]
    assert b"LastResort" not in images["svg"] + images["pdf"]
    assert caplog.records == []
