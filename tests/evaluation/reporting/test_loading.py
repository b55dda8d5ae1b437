"""Reading and joining response tables, and matching their rows to recordings."""

import pytest

from babblelab.evaluation.reporting.loading import RecordingCatalogue, load_report_responses
from babblelab.evaluation.scoring import ScoringOptions, score
from babblelab.stimuli.errors import InputError
from tests.evaluation.reporting.helpers import compute_results
from tests.evaluation.samples import build_response_table


def test_load_responses_sets_with_same_name_identifies_table_and_recording(tmp_path):
    set_names = ["one/adult", "two/adult"]
    for name in set_names:
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "bad.wav").touch()
    path = tmp_path / "last year.csv"
    build_response_table("bad>bed", stimulus="bad.wav", set=set_names[1]).to_csv(path)
    sources = [path, build_response_table("bad>bad", stimulus="bad.wav", condition=set_names[0])]
    catalogue = RecordingCatalogue([tmp_path / name for name in set_names])
    responses, _ = load_report_responses(sources, catalogue, ["table"], ScoringOptions())
    assert responses[["by:table", "recording", "condition"]].values.tolist() == [
        ["last year", 1, "two/adult"],
        ["2", 0, "one/adult"],
    ]


def load_renamed_conditions(rename):
    tables = [
        build_response_table("bad>bad", "bad>bad", condition=["0", "5"]),
        build_response_table("bad>bad"),
    ]
    responses, _ = load_report_responses(tables, RecordingCatalogue([]), [], ScoringOptions(), rename=rename)
    return responses["condition"].tolist()


def test_load_responses_rename_replaces_conditions():
    assert load_renamed_conditions({"0": "noise", "all": "quiet"}) == ["noise", "5", "quiet"]


def test_load_responses_rename_of_unknown_condition_raises():
    with pytest.raises(InputError, match="no condition '1' to rename"):
        load_renamed_conditions({"1": "noise"})


def test_load_responses_mixed_labels_sorts_naturally_and_unifies_case():
    labels = ["10", "-5", "5", "adult", "Adult", "adult", "Sw", "sW"]
    summary = compute_results(build_response_table(*["bad>bad"] * 8, condition=labels)).summary
    assert summary["condition"].tolist() == ["-5", "5", "10", "adult", "Sw", "sW"]


def test_load_responses_blank_condition_among_named_ones_differs_from_all():
    partly_labelled_table = build_response_table("bad>bad", "bad>bad", condition=["", "adult"])
    summary = compute_results(partly_labelled_table, build_response_table("bad>bad")).summary
    assert summary["condition"].tolist() == ["(blank)", "adult", "all"]


@pytest.fixture
def scored_table():
    return score(build_response_table("cot>caught", "bad>bad"), scoring=ScoringOptions(merges=["AA=AO"]))


def test_load_responses_scored_table_keeps_edited_scores(scored_table):
    scored_table.loc[1, "word_correct"] = 0
    assert compute_results(scored_table).responses["word_accuracy"].tolist() == [1, 0]


def test_load_responses_scored_table_with_scoring_options_raises(scored_table):
    with pytest.raises(InputError, match="already scored"):
        compute_results(scored_table, merges=["pin-pen"])


def test_load_responses_different_merges_raises(scored_table):
    with pytest.raises(InputError, match="different --merge"):
        compute_results(scored_table, build_response_table("bad>bad"))
