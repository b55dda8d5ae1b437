"""The contents of individual sections, without drawing them."""

import numpy as np
import pandas as pd
import pytest

from babblelab.evaluation.reporting.sections.comparisons import build_agreement_section, build_test_section
from babblelab.evaluation.reporting.sections.confusions import (
    build_confusion_section,
    compute_transmitted_information,
    count_phone_confusions,
    count_word_confusions,
)
from babblelab.evaluation.reporting.sections.rhymes import build_rhyme_section
from tests.evaluation.reporting.helpers import compute_results
from tests.evaluation.samples import build_response_table, simulate_word_study


def test_count_word_confusions_sentence_with_deletion_counts_omitted_word():
    table = build_response_table("one two three four>one two three", "oh no>go", "oh no>oh no")
    counts = count_word_confusions(compute_results(table))
    assert ["four", "(no word)", 1] in counts[["said", "heard", "count"]].values.tolist()


def test_count_phone_confusions_transposed_phone_counts_substitutions():
    counts = count_phone_confusions(compute_results(build_response_table("bed>dean", "bod>odd")))
    errors = {
        (target, response) for target, response in counts[["said", "heard"]].values if target != response
    }
    assert errors == {("B", "D"), ("EH", "IY"), ("D", "N"), ("B", "(deleted)")}


def test_build_test_section_mixed_designs_selects_tests_on_unit_means():
    within_listener_tables = [
        simulate_word_study(0.3 * seed, seed=seed, condition=condition)
        for seed, condition in enumerate("abc", 1)
    ]
    between_listener_table = simulate_word_study(condition="a", task="choice", listener_prefix="M")
    machine_tables = [
        simulate_word_study(0.3 * seed, 3, seed, condition=condition, listener="w", listener_kind="w")
        for seed, condition in enumerate("ab", 1)
    ]
    results = compute_results(*within_listener_tables, between_listener_table, *machine_tables)
    blocks = build_test_section(results, []).blocks
    tests = pd.concat(block.data for block in blocks if not isinstance(block, str)).query("measure == 'Word'")
    assert set(tests[["factor", "units", "test", "n"]].itertuples(index=False, name=None)) == {
        *(("condition", "listeners", test, "8") for test in ("Friedman", "Paired t", "Wilcoxon signed-rank")),
        *(("task", "listeners", test, "8 + 8") for test in ("Welch's t", "Wilcoxon rank-sum")),
        *(("condition", "words", test, "13") for test in ("Paired t", "Wilcoxon signed-rank")),
    }
    paired_tests = tests.query("units == 'listeners' and test == 'Paired t'")
    expected_p = np.minimum(3 * paired_tests["p"], 1)
    assert paired_tests["p_bonferroni"].tolist() == pytest.approx(expected_p.tolist())


@pytest.mark.parametrize(
    ("listener", "expected_reason"), [("L1", "fewer than 5 listeners"), ("", "no listener IDs")]
)
def test_build_test_section_too_few_listeners_states_reason(listener, expected_reason):
    tables = [simulate_word_study(condition=condition, listener=listener) for condition in "ab"]
    blocks = build_test_section(compute_results(*tables), []).blocks
    assert all(isinstance(block, str) for block in blocks)
    assert expected_reason in blocks[-1]


@pytest.mark.parametrize("condition", ["adult", ""])
def test_build_agreement_section_identical_responses_gives_full_agreement(condition):
    machine_table = simulate_word_study(
        0.5, listener_count=1, listener_kind="whisper-small", condition="adult"
    )
    listener_table = pd.concat(
        [machine_table.assign(listener=name, listener_kind="simulated", condition=condition) for name in "ab"]
    )
    correlations = build_agreement_section(compute_results(machine_table, listener_table)).blocks[-1].data
    assert correlations[["by", "n", "same_answer"]].values.tolist() == [["token", 13, 1], ["word", 13, 1]]
    assert correlations["rho"].tolist() == pytest.approx([1, 1])


def test_compute_transmitted_information_only_place_confused_transmits_voicing_and_manner():
    table = build_response_table(*(f"{said}>{heard}" for said in ("pa", "ta") for heard in ("pa", "ta")))
    table = pd.concat([table, build_response_table("ma>ma", "ma>nah", "nah>ma", "nah>nah")])
    table = table.replace({"pa": "pie", "ta": "tie", "ma": "my", "nah": "nigh"})
    information = compute_transmitted_information(count_phone_confusions(compute_results(table)))
    assert information["feature"].tolist() == ["voicing", "place", "manner"]
    assert information["input_bits"].tolist() == pytest.approx([1, 1, 1])
    assert information["relative_information"].tolist() == pytest.approx([1, 0, 1])


def test_compute_transmitted_information_binary_symmetric_channel_matches_its_capacity():
    table = build_response_table(*["pie>pie", "buy>buy"] * 9, "pie>buy", "buy>pie")
    information = compute_transmitted_information(count_phone_confusions(compute_results(table)))
    assert information["feature"].tolist() == ["voicing"]
    assert information["transmitted_bits"].item() == pytest.approx(
        1 + 0.9 * np.log2(0.9) + 0.1 * np.log2(0.1)
    )


def test_build_confusion_section_closed_set_ignores_fixed_consonants():
    table = build_response_table("pad>pad", "pad>bad", "bad>bad", "bad>pad", choices="pad|bad")
    blocks = build_confusion_section(compute_results(table)).blocks
    information = next(
        block.data for block in blocks if getattr(block, "name", "") == "transmitted-information"
    )
    assert information[["feature", "n", "transmitted_bits"]].values.tolist() == [["voicing", 4, 0]]


def test_build_rhyme_section_features_gives_right_minus_wrong():
    voicing = build_response_table(*["veal>veal"] * 3, "feel>veal", choices="veal|feel", Feature="voicing")
    nasality = build_response_table("meat>beat", "beat>meat", choices="meat|beat", Feature="nasality")
    six_way = build_response_table(
        "went>went", "sent>bent", choices="went|sent|bent|dent|tent|rent", condition="mrt"
    )
    results = compute_results(pd.concat([voicing, nasality]).assign(condition="drt"), six_way)
    overall, by_feature = (block.data for block in build_rhyme_section(results).blocks)
    assert overall["estimate"].tolist() == pytest.approx([0, 100 * (1 - 1 / 5) / 2])
    assert dict(zip(by_feature["feature"], by_feature["estimate"], strict=True)) == {
        "nasality": -100,
        "voicing": 50,
    }


def test_build_rhyme_section_without_choices_gives_no_score():
    table = build_response_table("veal>veal", "meat>beat", task="choice", feature="voicing")
    assert build_rhyme_section(compute_results(table)).blocks == [
        "Responses without `choices` have no corrected score: their guessing rate is unknown."
    ]


@pytest.mark.slow
def test_build_rhyme_section_published_drt_counts_reproduces_scores(shared_data):
    words = pd.read_csv(shared_data / "drt" / "en" / "manifest.csv", keep_default_na=False)
    rows = [
        (word.text, word.text if index < word.right_nb_amr_5900 else foil, word.choices, word.feature)
        for word in words.itertuples()
        for foil in set(word.choices.split("|")) - {word.text}
        for index in range(word.n_nb_amr_5900)
    ]
    table = pd.DataFrame(rows, columns=["target", "response", "choices", "feature"])
    overall, by_feature = (block.data for block in build_rhyme_section(compute_results(table)).blocks)
    totals = words.groupby("feature")[["right_nb_amr_5900", "n_nb_amr_5900"]].sum()
    assert overall["estimate"].item() == pytest.approx(2 * 92.0 - 100, abs=0.15)
    assert by_feature["estimate"].tolist() == pytest.approx(
        (200 * totals.iloc[:, 0] / totals.iloc[:, 1] - 100).tolist()
    )
