"""Scores in German, Spanish, French and Mandarin, and best-effort scores in other languages."""

# ruff: noqa: RUF001

import random

import numpy as np
import pandas as pd
import pytest

from babblelab.evaluation.scoring import ScoringOptions, score
from babblelab.evaluation.scoring.online import count_correct_words
from tests.evaluation.samples import build_response_table
from tests.evaluation.scoring.word_pairs import HOMOPHONES, MINIMAL_PAIRS, split_pairs

# Each "target>response" with its `word_correct`.
WRITTEN_FORMS = {
    "de": {
        "21>einundzwanzig": 1, "21>zwölf": 0, "am 3. Mai>am dritten Mai": 1, "3,50 €>drei Euro fünfzig": 1,
        "14:30 Uhr>vierzehn Uhr dreißig": 1, "z. B.>zum Beispiel": 1, "schön>SCHOEN": 1, "Straße>Strasse": 1,
        "Fußball>Fuß Ball": 1, "Haus>": 0, "Haus>мир": 0,
    },
    "es": {"200 casas>doscientas casas": 1, "el 1.º>el primero": 1, "¿Canción?>cancion": 1, "caza>casa": 0},
    "es-MX": {"caza>casa": 1},
    "fr": {
        "80>quatre-vingts": 1, "70>septante": 1, "l'école>l’ecole": 1, "cœur>coeur": 1, "parlé>parler": 1,
        "M. Dupont>monsieur Dupont": 1, "ils parlent>il parle": 1,
    },
    "zh": {"学习>學習": 1, "二十一>21": 1, "两个人>2个人": 1, "银行>yin2 hang2": 1, "银行>yin2xing2": 0},
    "nl": {"huis>Huis!": 1, "21>eenentwintig": 1, "hart>hard": 0},
    "ar": {"كتاب>كِتاب": 1, "كتاب>باب": 0},
}  # fmt: skip


def score_pairs(pairs, language, **options):
    table = pd.DataFrame(pairs, columns=["target", "response"])
    return score(table, scoring=ScoringOptions(language=language, **options))


@pytest.mark.parametrize("language", ["de", "es", "fr", "zh"])
@pytest.mark.parametrize(
    ("texts", "expected"), [(HOMOPHONES, 1), (MINIMAL_PAIRS, 0)], ids=["same", "minimal"]
)
def test_score_homophones_are_correct_and_minimal_pairs_are_not(language, texts, expected):
    pairs = split_pairs(texts[language])
    assert len(set(map(frozenset, pairs))) == 50
    scores = score_pairs([*pairs, *(pair[::-1] for pair in pairs)], language)
    assert scores.loc[scores["word_correct"] != expected, ["target", "response"]].values.tolist() == []


@pytest.mark.parametrize("language", WRITTEN_FORMS)
def test_score_written_forms_match_their_readings(language):
    expected = WRITTEN_FORMS[language]
    scores = score(build_response_table(*expected, Language=language))
    assert dict(zip(expected, scores["word_correct"], strict=True)) == expected


def test_score_german_word_has_syllable_parts_and_character_error_rate():
    (row,) = score_pairs([("Miete", "Mitte")], "de").itertuples()
    assert (row.target_phones, row.response_phones) == ("m ˈiː t ə", "m ˈɪ t ə")
    assert (row.onset_correct, row.vowel_correct, row.phoneme_accuracy, row.cer) == (1, 0, 0.75, 0.2)
    assert (row.language, row.phoneme_scoring) == ("de", "full")


def test_score_mandarin_scores_tones_apart_from_phones():
    expected = {
        "妈>mā": [1, 1, 1], "ma1>妈": [1, 1, 1], "妈>马": [0, 1, 0], "妈>ba1": [0, 0.5, 1], "妈>": [0, 0, 0],
        "妈>ma": [1, 1, np.nan], "你好>ni2hao3": [1, 1, 1], "北京>背景": [0, 1, 0], "山西>陕西": [0, 1, 0.5],
    }  # fmt: skip
    scores = score(build_response_table(*expected, language="zh"))
    values = scores[["word_correct", "phoneme_accuracy", "tone_accuracy"]].to_numpy(float)
    np.testing.assert_array_equal(values, list(expected.values()))


@pytest.mark.parametrize(
    ("language", "merge", "pair"),
    [
        ("de", "bären-beeren", ("Bären", "Beeren")),
        ("es", "seseo", ("caza", "casa")),
        ("fr", "brun-brin", ("brun", "brin")),
        ("fr", "fée-fait", ("fée", "fait")),
        ("zh", "n=ŋ", ("心", "星")),
    ],
)
def test_score_merge_makes_minimal_pair_homophones(language, merge, pair):
    assert score_pairs([pair], language)["word_correct"].tolist() == [0]
    assert score_pairs([pair], language, merges=merge)["word_correct"].tolist() == [1]


def test_score_homophones_among_choices_are_distinct():
    table = build_response_table("Rad>Rat", "Rad>Rad", choices="Rad|Rat", task="choice", language="de")
    assert score(table)["word_correct"].tolist() == [0, 1]


def test_score_mixed_table_uses_each_rows_language_and_lexicon(tmp_path):
    lexicon = tmp_path / "lexicon.csv"
    rows = ["word,phones,language", "长,chang2,zh", "Blorf,/ʃøːn/,de", "gid,G UH1 D,", "zof,b a k a,es"]
    lexicon.write_text("\n".join([*rows, "zof,p ɔ ʁ,fr", "huis,m œ y s,nl"]), encoding="utf-8")
    pairs = ["长>常", "Blorf>schön", "gid>good", "zof>vaca", "zof>port", "huis>muis"]
    table = build_response_table(*pairs, language=["zh", "German", "", "es", "fr", "nl"])
    scores = score(table, tmp_path / "scored.csv", scoring=ScoringOptions(lexicon=lexicon))
    assert scores["phoneme_accuracy"].tolist() == [1] * 6
    assert scores["word_correct"].tolist() == [1] * 5 + [0]
    assert scores["phoneme_scoring"].tolist() == ["full"] * 5 + ["best-effort"]
    score(tmp_path / "scored.csv", tmp_path / "again.csv", scoring=ScoringOptions(lexicon=lexicon))
    assert (tmp_path / "again.csv").read_bytes() == (tmp_path / "scored.csv").read_bytes()


@pytest.mark.parametrize("language", ["de", "es", "fr", "zh"])
def test_count_correct_words_random_sentences_agrees_with_table_scorer(language):
    generator, pairs = random.Random(0), []
    word_pairs = split_pairs(HOMOPHONES[language] + MINIMAL_PAIRS[language])
    for _ in range(40):
        words = generator.sample(word_pairs, generator.randint(2, 4))
        typed_words = [generator.choice([*pair, ""]) for pair in words]
        pairs.append((" ".join(pair[0] for pair in words), " ".join(typed_words)))
    scores = score_pairs(pairs, language)[["word_correct", "words_correct", "words_in_target"]]
    for (target, response), expected in zip(pairs, scores.itertuples(index=False), strict=True):
        assert count_correct_words(target, "", "", response, language)[:3] == tuple(expected), target
