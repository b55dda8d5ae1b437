"""Reports with several talkers or many conditions: tests, rankings and each talker's change."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from babblelab.evaluation.reporting.loading import RecordingCatalogue, load_report_responses
from babblelab.evaluation.reporting.sections.comparisons import (
    build_agreement_section,
    build_model_section,
    build_test_section,
)
from babblelab.evaluation.reporting.sections.differences import (
    build_ranking_section,
    build_talker_section,
    describe_talker_limits,
)
from babblelab.evaluation.scoring import ScoringOptions
from babblelab.stimuli.sets import write_manifest
from tests.evaluation.reporting.helpers import compute_results
from tests.evaluation.samples import build_response_table, simulate_word_study

ACCURACIES = {"pre": [0.4, 0.4, 0.5, 0.6, 0.6, 0.5], "post": [0.95, 0.9, 0.4, 0.5, 0.5, 0.45]}


def simulate_talkers(accuracies, *, is_nested=False, listener_count=12):
    """Simulate each talker in each condition, with the accuracy that `accuracies[condition]` lists."""
    rng = np.random.default_rng(0)
    tables = [
        simulate_word_study(
            accuracy, listener_count, rng, condition=condition, speaker=f"T{talker}{condition * is_nested}"
        )
        for condition, talker_accuracies in accuracies.items()
        for talker, accuracy in enumerate(talker_accuracies)
    ]
    return pd.concat(tables, ignore_index=True)


def compute_talker_means(table):
    return (table["target"] == table["response"]).groupby([table["condition"], table["speaker"]]).mean()


def get_table(section, name):
    return next(block for block in section.blocks if getattr(block, "name", "") == name)


@pytest.mark.slow
@pytest.mark.parametrize(("is_nested", "expected_n"), [(False, "6"), (True, "6 + 6")])
def test_build_test_section_talkers_differ_agrees_with_test_on_talker_means(is_nested, expected_n):
    table = simulate_talkers(ACCURACIES, is_nested=is_nested)
    tests = get_table(build_test_section(compute_results(table), []), "tests-by-condition").data
    means = compute_talker_means(table)
    expected = (stats.ttest_ind if is_nested else stats.ttest_rel)(means["pre"], means["post"])
    assert tests[["test", "n"]].drop_duplicates().values.tolist() == [["Cluster-robust t", expected_n]]
    assert tests["p"].iloc[0] == pytest.approx(expected.pvalue, abs=0.04)


def test_build_test_section_consistent_change_is_significant():
    results = compute_results(simulate_talkers({"pre": [0.2, 0.4, 0.5, 0.6], "post": [0.5, 0.7, 0.8, 0.9]}))
    assert get_table(build_test_section(results, []), "tests-by-condition").data["p"].max() < 0.01


def test_summary_talkers_differ_has_interval_as_wide_as_over_talker_means():
    table = simulate_talkers(ACCURACIES)
    rates = compute_results(table).summary.set_index("condition").loc["post"]
    expected = stats.ttest_1samp(compute_talker_means(table)["post"], 0).confidence_interval()
    assert rates[["word_accuracy_low", "word_accuracy_high"]].tolist() == pytest.approx(expected, abs=0.06)


def test_build_talker_section_crossed_talkers_gives_each_change():
    table = simulate_talkers(ACCURACIES)
    section = build_talker_section(compute_results(table), [])
    changes = get_table(section, "talker-changes-by-condition").data.query("measure == 'Word'")
    means = compute_talker_means(table)
    assert changes["change"].tolist() == pytest.approx((means["post"] - means["pre"]).tolist())
    assert (changes["change_low"] > 0).tolist() == [True, True, False, False, False, False]
    assert "from pre to post. Of 6 talkers" in section.blocks[0]


def test_build_talker_section_nested_talkers_gives_rates_only():
    section = build_talker_section(compute_results(simulate_talkers(ACCURACIES, is_nested=True)), [])
    assert [(block.name, len(block.data)) for block in section.blocks] == [("talkers", 12)]


@pytest.mark.parametrize(
    ("talker_count", "expected"),
    [(1, "has one talker"), (2, "only two talkers"), (4, "fewer than 8 talkers")],
)
def test_describe_talker_limits_few_talkers_names_condition(talker_count, expected):
    table = simulate_talkers({"tts": [0.5] * talker_count, "natural": [0.5] * 8}, listener_count=1)
    (sentence,) = describe_talker_limits(compute_results(table))
    assert sentence.startswith("The condition tts")
    assert expected in sentence


def test_load_responses_no_speaker_column_reads_talkers_from_set(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.wav").touch()
    write_manifest(tmp_path, [{"file": f"{name}.wav", "text": "bad", "speaker": name * 2} for name in "ab"])
    table = build_response_table("bad>bad", "bad>bed", stimulus=["b.wav", "a.wav"])
    responses, _ = load_report_responses([table], RecordingCatalogue([tmp_path]), [], ScoringOptions())
    assert responses["talker"].tolist() == ["bb", "aa"]


@pytest.mark.slow
@pytest.mark.parametrize("talker_count", [1, 3])
def test_build_ranking_section_five_systems_replaces_pairwise_tests(talker_count):
    accuracies = {"a": 0.5, "b": 0.98, "c": 0.05, "d": 0.56, "e": 0.44}
    results = compute_results(
        simulate_talkers({name: [value] * talker_count for name, value in accuracies.items()})
    )
    section = build_ranking_section(results, [])
    ranking = get_table(section, "ranking-by-condition").data.query("measure == 'Word'")
    assert ranking["level"].iloc[[0, -1]].tolist() == ["b", "c"]
    assert ranking["rate"].is_monotonic_decreasing
    assert ranking["from_first"].tolist()[1:] == pytest.approx(
        (ranking["rate"] - ranking["rate"][0])[1:].tolist()
    )
    assert ranking["from_first_high"].iloc[-1] < 0 < ranking["from_previous_high"].iloc[2]
    assert ranking["rank"].between(ranking["best_rank"], ranking["worst_rank"]).all()
    tests = get_table(build_test_section(results, []), "tests-by-condition")
    assert len(tests.rows) == 3  # a heading, and the omnibus test of each primary measure
    assert tests.data["comparison"].nunique() == 11


@pytest.mark.slow
def test_build_model_section_sentences_models_words_correct_without_inference():
    rng = np.random.default_rng(0)
    rows = []
    for condition, accuracy in {"a": 0.25, "b": 0.5}.items():
        for noun in ("cat", "dog", "hen", "fox", "pig", "cow") * 8:
            words = np.array(f"one big {noun} ran past our old red barn".split())
            response = " ".join(words[rng.random(len(words)) < accuracy])
            rows.append((condition, " ".join(words), response, "asr"))
    table = pd.DataFrame(rows, columns=["condition", "target", "response", "listener_kind"])
    (block,) = build_model_section(compute_results(table), []).blocks
    assert block.data["estimate"].tolist() == pytest.approx([-np.log(3), np.log(3)], abs=0.3)
    assert not {"p", "se", "low", "high"} & set(block.data)


def test_build_agreement_section_repeated_words_gives_p_within_conditions_only():
    tables = [
        simulate_word_study(0.5, 3, seed, condition=condition, listener_kind=kind, listener_prefix=f"{seed}-")
        for seed, (condition, kind) in enumerate(
            (condition, kind) for condition in "ab" for kind in ("human", "asr")
        )
    ]
    correlations = build_agreement_section(compute_results(*tables)).blocks[-1].data
    assert correlations.loc[correlations["p"].notna(), "by"].tolist() == ["word in a", "word in b"]
