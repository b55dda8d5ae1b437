"""The scoring rule, on examples and on published responses."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from babblelab.evaluation.scoring import ScoringOptions, score
from babblelab.stimuli.errors import InputError
from tests.evaluation.samples import build_response_table
from tests.evaluation.scoring.datasets import score_clarity_sentences, score_confusion_corpus, score_synonyms

BINARY_SCORE_COLUMNS = ["word_correct", "onset_correct", "vowel_correct", "coda_correct"]


@pytest.mark.parametrize(
    ("pair", "expected_scores", "expected_accuracy"),
    [
        ("bod>blod", [0, 1, 0, 1], 2 / 3),  # the insertion of Xu's Table 3
        ("bod>odd", [0, 0, 1, 1], 2 / 3),  # the deletion of Xu's Table 3
        ("bead>beads", [0, 1, 1, 0], 2 / 3),
        ("bad>bland", [0, 1, 0, 0], 1 / 3),
        ("bad>bend", [0, 1, 0, 0], 1 / 3),  # EH replaces the vowel, so N is attributed to the coda
        ("bed>sped", [0, 0, 1, 1], 2 / 3),
        ("dad>D", [0, 1, 0, 0], 1 / 3),
        ("did>odd", [0, 0, 0, 1], 1 / 3),
        ("bed>", [0, 0, 0, 0], 0),
        ("bed>[Unintelligible]", [0, 0, 0, 0], 0),
        ("bed>???", [0, 0, 0, 0], 0),
        ("bed>  “BED”. ", [1, 1, 1, 1], 1),
        ("bed>bed 床", [0, 1, 1, 1], 1),
        ("who'd>Who\u2019d", [1, 1, 1, 1], 1),
        ("sea>see", [1, 1, 1, None], 1),
        ("ate>8", [1, None, 1, 1], 1),
        ("odd>god", [0, None, 0, 1], 1 / 2),
        ("strength>length", [0, 0, 1, 1], 4 / 7),
        ("about>abut", [0, None, 0, 1], 3 / 4),  # the vowel is the stressed one
        ("body>buddy", [0, 1, 0, None], 3 / 4),
        ("insight>incite", [1, None, 1, 1], 1),  # stress is ignored
        ("red>read", [1, 1, 1, 1], 1),
        ("reed>read", [1, 1, 1, 1], 1),
        ("read>reed", [0, 1, 0, 1], 2 / 3),  # a target has one pronunciation
        ("gid>good", [0, 1, 0, 1], 2 / 3),  # the reduced form of "good" is not accepted
        ("first-class>firstclass", [1, 1, 1, 1], 1),
        ("unintelligible>unintelligible", [1, None, 1, 1], 1),
    ],
)
def test_score_single_word_gives_expected_scores(pair, expected_scores, expected_accuracy):
    row = score(build_response_table(pair)).iloc[0]
    assert [None if pd.isna(row[name]) else row[name] for name in BINARY_SCORE_COLUMNS] == expected_scores
    assert row["phoneme_accuracy"] == pytest.approx(expected_accuracy)
    assert row["response"] == pair.split(">")[1]


def test_score_target_phones_override_dictionary_but_accept_target_spelling():
    target_phones = [*["R IY D"] * 3, "B AA TH"]
    responses = build_response_table(
        "read>reed", "read>red", "read>read", "bath>bath", target_phones=target_phones
    )
    assert score(responses)["word_correct"].tolist() == [1, 0, 1, 1]


def test_score_unintelligible_flag_makes_response_incorrect():
    assert score(build_response_table("bed>bed", "bed>bed", unintelligible=[1, 0]))[
        "word_correct"
    ].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("merge", "pair", "expected"),
    [
        ("cot-caught", "bod>bawd", 1),
        ("cot-caught", "card>cord", 0),
        ("pin-pen", "pin>pen", 1),
        ("pin-pen", "bid>bed", 0),
        ("ih=eh", "bid>bed", 1),
    ],
)
def test_score_merge_applies_only_in_its_context(merge, pair, expected):
    assert score(build_response_table(pair))["word_correct"].item() == 0
    assert (
        score(build_response_table(pair), scoring=ScoringOptions(merges=[merge]))["word_correct"].item()
        == expected
    )


def test_score_unknown_merge_raises():
    with pytest.raises(InputError, match="'AA=XX' is not a merge"):
        score(build_response_table("bad>bad"), scoring=ScoringOptions(merges=["AA=XX"]))


def test_score_sentences_adds_word_counts_and_error_rates():
    scores = score(
        build_response_table(
            "We went to the sea.>we want two the see now", "I saw 2 dogs>i saw two dogs", "oh no>"
        )
    )
    assert scores["words_in_target"].tolist() == [5, 4, 2]
    assert scores["words_correct"].tolist() == [4, 4, 0]
    assert scores["wer"].tolist() == pytest.approx([4 / 5, 0, 1])
    assert scores["cer"].tolist() == pytest.approx([7 / 18, 0, 1])
    assert scores["word_correct"].tolist() == [0, 1, 0]
    assert scores["onset_correct"].isna().all()


@pytest.mark.parametrize(
    ("pair", "keywords", "expected"),
    [
        ("The clown had a funny face>a clown has the funny vase", "CLOWN funny face", [3, 2]),
        ("The dog chased the cat>cat chased dog", "dog|chased|cat", [3, 3]),
        ("The dog bit a dog>the dog bit", "dog, dog", [2, 1]),
        ("We saw the sea>they see", "saw; sea", [2, 1]),
        ("Her rain coat cost forty dollars>his raincoat cost $40", "raincoat|40|dollars", [3, 3]),
        ("Dial 371 now>dial three seven one", "371 now", [2, 1]),
        ("Cold ice cream>cold cream", "cold|ice cream", [2, 1]),
        ("It cost 1,000 pounds>it cost a thousand", "1,000 pounds", [2, 1]),
        ("sea>see", "sea", [1, 1]),
        ("The grey cat>", "grey cat", [2, 0]),
    ],
)
def test_score_keywords_are_counted_in_any_order_and_form(pair, keywords, expected):
    row = score(build_response_table(pair, keywords=keywords)).iloc[0]
    assert row[["keywords_in_target", "keywords_correct"]].tolist() == expected


def test_score_keyword_outside_target_raises():
    with pytest.raises(InputError, match="row 0: the keyword 'cow' is not in the target"):
        score(build_response_table("the cat sat>the cat", keywords="cat cow"))


def test_score_sentence_homophone_has_every_word_correct():
    row = score(build_response_table("ice cream>I scream")).iloc[0]
    assert (row["word_correct"], row["words_correct"]) == (1, 2)


@pytest.mark.slow
@given(st.lists(st.text("0123456789$£:.,-/%' smk½é", max_size=10), min_size=1, max_size=5))
def test_score_arbitrary_numerals_are_scored(responses):
    scores = score(pd.DataFrame({"target": "at 6:30 for $5", "response": responses}))
    assert (scores["words_correct"] <= scores["words_in_target"]).all()


@pytest.mark.slow
@given(st.lists(st.text(max_size=12), min_size=1, max_size=5))
def test_score_arbitrary_text_is_scored_and_preserved(responses):
    scores = score(pd.DataFrame({"target": "bead", "response": responses}))
    assert scores["response"].tolist() == responses
    assert scores["phoneme_accuracy"].between(0, 1).all()


def test_score_clarity_sentences_agrees_with_organisers(shared_data):
    scores = score_clarity_sentences(shared_data)
    assert (scores["words_correct"] == scores["hits"].astype(int)).mean() >= 0.97


@pytest.mark.parametrize("score_dataset", [score_synonyms, score_confusion_corpus])
def test_score_published_responses_gives_every_word_phones(shared_data, score_dataset):
    scores, review_table = score_dataset(shared_data)
    assert scores["phoneme_accuracy"].between(0, 1).all()
    assert (scores["response_phones"] != "").eq(scores["response_words"] != "").all()
    assert "no phones" not in review_table["how"].tolist()
