"""Targets that are not English stop the scorer, unless they have phones or a language."""

import pandas as pd
import pytest

from babblelab.evaluation.scoring import ScoringOptions, score
from babblelab.stimuli.errors import InputError

NON_WORDS = ["vup", "zeeg", "thob"]


def build_table(targets, **columns):
    return pd.DataFrame({"target": targets, "response": targets, **columns})


@pytest.mark.slow
@pytest.mark.parametrize(
    "targets",
    [
        ["Haus", "Hund", "Katze", "Wasser", "Kind", "Buch", "Stuhl"],
        ["der Hund schläft im Garten", "wir kaufen heute frisches Brot"],
        ["el perro come carne", "la niña tiene una manzana", "mi casa es pequeña"],
        ["de kat slaapt op de bank", "wij fietsen naar school"],
        ["床", "猫"],
        NON_WORDS,
    ],
)
def test_score_foreign_targets_asks_for_language(targets):
    with pytest.raises(InputError, match=r"not English words.*\(row \d\).*--language"):
        score(build_table(targets))


@pytest.mark.slow
@pytest.mark.parametrize(
    "targets",
    [["bad", "bed", "bid", *NON_WORDS], ["say vup again", "say zeeg again"], ["vigour", "shes", "café"]],
)
def test_score_mostly_english_targets_needs_no_language(targets):
    assert score(build_table(targets))["word_correct"].all()


@pytest.mark.parametrize(
    ("columns", "language"),
    [
        ({}, "en"),
        ({"Language": "en-GB"}, None),
        ({"language": "Dutch"}, "en"),
        ({"target_phones": ["V AH P", "Z IY G", "TH AA B"]}, None),
    ],
)
def test_score_non_words_with_language_or_phones_are_scored(columns, language):
    scores = score(build_table(NON_WORDS, **columns), scoring=ScoringOptions(language=language))
    assert scores["word_correct"].all()


def test_score_unknown_language_raises_and_lists_known_ones():
    with pytest.raises(InputError, match=r"row 1: The language 'xx' is not known.*de \(German\).* nl,"):
        score(build_table(["hand", "Hand"], language=["", "xx"]))
    with pytest.raises(InputError, match=r"'Elvish' is not known.*zh \(Mandarin\)"):
        score(build_table(["Hand"]), scoring=ScoringOptions(language="Elvish"))


def test_score_english_targets_with_other_language_column_warns(caplog):
    score(build_table(["Hand", "Arm", "Wind", "Ball", "Stuhl"], language="de"))
    assert not caplog.text
    score(build_table(["bad", "bed", "good", "dead", "house"], language="Dutch"))
    assert "gives Dutch for targets that are all English words" in caplog.text


def test_score_syllable_with_letter_name_phones_asks_for_phones():
    table = pd.DataFrame({"target": ["ba", "ABA", "tv", "aba"], "response": "ada"})
    with pytest.raises(InputError, match="'aba' would be scored as the names of its letters"):
        score(table)
    scores = score(table.assign(target_phones=["", "", "", "AA1 B AH0"]))
    assert scores["target_phones"].iloc[-1] == "AA1 B AH0"
