"""Spelling correction and the review table."""

from pathlib import Path

import pandas as pd
import pytest

from babblelab.evaluation.scoring import ScoringOptions, score, score_with_review
from babblelab.evaluation.scoring.spelling import read_misspellings
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.lexicon import Lexicon
from babblelab.stimuli.tables import read_table, write_table
from tests.evaluation.samples import build_response_table


@pytest.mark.parametrize("target", ["guard", "bead", "dad", "book", "did"])
def test_correction_any_target_gives_same_result(target):
    responses = ["gaurd", "beed", "dod", "gid", "booke", "bead"]
    scores, review_table = score_with_review(pd.DataFrame({"target": target, "response": responses}))
    assert scores["response_words"].tolist() == ["guard", "bead", "dod", "gid", "booke", "bead"]
    expected_phones = ["G AA R D", "B IY D", "D AA D", "G IH D", "B UH K", "B IY D"]
    assert scores["response_phones"].tolist() == expected_phones
    assert dict(zip(review_table["typed"], review_table["how"], strict=True)) == {
        "gaurd": "misspelling",
        "beed": "same phones",
        "dod": "guessed",
        "gid": "guessed",
        "booke": "guessed",
    }


def test_correction_vocabulary_word_keeps_spelling_and_table_phones():
    scores, review_table = score_with_review(
        build_response_table("gaurd>gaurd", "bad>gaurd", "beed>beed", target_phones=["G AW D", "", ""])
    )
    assert scores["response_words"].tolist() == ["gaurd", "gaurd", "beed"]
    assert scores["response_phones"][1] == "G AW D"
    assert review_table[["typed", "how"]].values.tolist() == [["beed", "guessed target"]]


def test_read_misspellings_built_in_table_maps_to_dictionary_words():
    lexicon = Lexicon()
    words = [word for correction in read_misspellings().values() for word in correction.split()]
    assert [word for word in words if word not in lexicon] == []


@pytest.mark.parametrize("path_type", [Path, str])
def test_correction_custom_misspellings_and_lexicon_are_used(tmp_path, path_type):
    misspellings_path, lexicon_path = tmp_path / "misspellings.csv", tmp_path / "words.txt"
    misspellings_path.write_text("typed,word\nbda,bad\n")
    lexicon_path.write_text("zoog Z UH1 G\n")
    options = ScoringOptions(misspellings=path_type(misspellings_path), lexicon=path_type(lexicon_path))
    scores = score(build_response_table("bad>bda", "guard>gaurd", "good>zoog"), scoring=options)
    assert scores["word_correct"].tolist() == [1, 0, 0]
    assert scores["response_phones"][2] == "Z UH G"


def test_review_table_edits_are_applied_and_never_overwritten(tmp_path):
    responses = build_response_table(
        "dad>dod", "did>gid", "bed>blorf", "bed>no idea", "bead>beed", "zoog>zug"
    )
    output_path, review_path = tmp_path / "scored.csv", tmp_path / "scored.review.csv"
    assert score(responses, output_path)["word_correct"].tolist() == [0, 0, 0, 0, 1, 0]
    score(responses, output_path)  # an unedited review table may be replaced
    review_table = read_table(review_path).set_index("typed")
    review_table.loc["dod", "read_as"] = "dad"
    review_table.loc[["gid", "zoog"], "phones"] = ["d ih d", "Z AH1 G"]
    review_table.loc["blorf", "read_as"] = ""
    review_table.loc["no idea", "read_as"] = "unintelligible"
    write_table(review_path, review_table.reset_index())
    with pytest.raises(InputError, match="holds your edits"):
        score(responses, output_path)
    for _ in range(3):
        scores = score(responses, output_path, scoring=ScoringOptions(review=review_path))
        assert scores["phoneme_accuracy"].tolist() == [1, 1, 0, 0, 1, 1]
    with pytest.raises(InputError, match="holds your edits"):
        score(responses, output_path)
