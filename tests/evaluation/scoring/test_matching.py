"""Written forms match their spoken readings in both directions, and minimal errors do not."""

import numpy as np
import pandas as pd
import pytest
from num2words import num2words

from babblelab.evaluation.scoring import score
from tests.evaluation.samples import build_response_table

EQUIVALENT_FORMS = """
    371 = three seven one; 371 = three hundred seventy-one; 371 = three seventy one; 371 = 3 7 1; 371 = 3-7-1
    105 = a hundred and five; 105 = one oh five; 007 = double oh seven; 555-0123 = 5550123; 1,200 = 1200
    1200 = twelve hundred; 1984 = nineteen eighty-four; 2005 = two thousand five; 2005 = twenty oh five
    2024 = two thousand and twenty four; 0.5 = point five; 2.5 = two and a half; -5 = minus five
    371 = 3.7.1; 10 000 = ten thousand; 10k = ten thousand; 2x4 = two by four; 5 GBP = five pounds
    1½ = one and a half; 3/4 = three quarters; 5-10 = five to ten; 21 = twentyone
    6:00 = six o'clock; 6:00 = six; 6:00 = 6 oclock; 6:05 = six oh five; 6:30 = half past six
    6:45 = a quarter to seven; 18:30 = six thirty; 6.30 = six thirty; 6pm = six p.m.; 6:00 AM = 6 a.m.
    $40 = forty dollars; $1 = a dollar; $5.20 = five dollars and twenty cents; $5.20 = five twenty
    $0.50 = fifty cents; £3.50 = three pounds fifty; 50p = fifty pence; 20€ = twenty euros; $40 = 40 dollars
    $2 million = two million dollars; $1.5m = one point five million dollars; 50¢ = fifty cents
    70s = seventies; '70s = 70's; 1970s = nineteen seventies; 1800s = eighteen hundreds
    21st = twenty-first; 100th = hundredth; May 5 = May the fifth; 5 May = the fifth of May
    50% = fifty percent; 50 % = fifty per cent; 2.5% = two point five percent; #1 = number one
    No. 7 = number seven; 5 km = five kilometres; 1kg = one kilogram; 6 ft = six foot; 10 m = ten meters
    30 mph = thirty miles an hour; 20°C = twenty degrees Celsius; salt & pepper = salt and pepper
    Mr. Lee = mister Lee; Mrs Lee = missus Lee; Dr. Lee = doctor Lee; St. John St. = saint John street
    colour = color; neighbour's = neighbors; realised = realized; theatre = theater; grey = gray
    travelling = traveling; vigour = vigor; aluminium = aluminum; OK = okay
    she's = shes; you'll = youll; won't = wont; I'd = id; don't = do not; dont = do not; can't = cannot
    cannot = can not; won't = will not; he's = he has; they'd = they would; let's = let us; I'm = I am
    it's not = it isn't; the dog's = the dog is; shouldn't've = should not have
    raincoat = rain coat; ice-cream = icecream; altogether = all together; alright = all right
    postman = post man; bookkeeper = book keeper; newspaper = news paper; USA = U.S.A.
    watercolor = water colour; café = cafe; naïve = naive; fiancée = fiancee; jalapeños = jalapenos
"""
DIFFERENT_FORMS = """
    371 = three one seven; 371 = 372; 371 = three seven; 15 = fifty; 13 = 30; twelve = 1 2; 1.5 = 15; -5 = 5
    105 = one five; 100 = 1000; 1984 = nineteen forty-eight; 6:00 = seven o'clock; 6:15 = quarter to six
    6:30 = half past seven; 6:00 = 600; 6am = 6pm; $40 = forty; $40 = forty pounds; $40 = £40; $5.20 = £5.20
    $5.20 = five dollars; $5.20 = $520; $0.50 = fifty dollars; 70s = seventy; 70s = sixties; 1st = one
    50% = fifty; 5 km = five miles; 5 kg = five grams; Mr. Lee = Mrs. Lee; Mrs Lee = miss Lee; in = inches
    four = for a; hour = or; tour = tor; we'll = well; she'll = shell; can't = can
    don't = did not; don't = do; he's = he was; he is = he has; he's = he'd; dogs = dog is; won't = would not
    notable = not able; therapist = the rapist; nowhere = now here; raincoat = rain goat; beat = be at
    schön = schon; año = ano; mā = mǎ; rosé = rose
"""


def score_forms(forms, template):
    """Score each pair of `forms` in both directions, inside `template`."""
    pairs = [pair.strip().split(" = ") for line in forms.strip().splitlines() for pair in line.split(";")]
    rows = [[template.format(form) for form in pair[::step]] for pair in pairs for step in (1, -1)]
    return score(pd.DataFrame(rows, columns=["target", "response"]).assign(language="en"))


def list_pairs(scores):
    return scores[["target", "response"]].values.tolist()


@pytest.mark.parametrize("template", ["{}", "we heard {} twice"])
def test_score_equivalent_forms_have_no_errors(template):
    scores = score_forms(EQUIVALENT_FORMS, template)
    assert list_pairs(scores[scores["phoneme_accuracy"] * scores["word_correct"] != 1]) == []
    sentences = scores.dropna(subset="wer")
    error_counts = sentences["words_in_target"] - sentences["words_correct"]
    assert list_pairs(sentences[error_counts + sentences["wer"] + sentences["cer"] != 0]) == []


@pytest.mark.parametrize("template", ["{}", "we heard {} twice"])
def test_score_minimally_different_forms_are_incorrect(template):
    scores = score_forms(DIFFERENT_FORMS, template)
    assert (
        list_pairs(scores[(scores["word_correct"] == 1) | (scores["wer"] == 0) | (scores["cer"] == 0)]) == []
    )


@pytest.mark.parametrize(
    ("pair", "word_count", "correct_count", "error_count"),
    [
        ("three seven one>372", 3, 2, 1),
        ("dial 371 now>dial three seven two now", 5, 4, 1),
        ("dial 371 now>dial now", 7, 2, 5),
        ("he owes sixty dollars>he owes $16", 4, 3, 1),
        ("I don't know>you do not know", 3, 2, 1),
        ("I do not know>you don't know", 4, 3, 1),
        ("I can go>I can't go", 3, 2, 1),
        ("take a rain coat>make a raincoat", 4, 3, 1),
        ("they sang all together>we sang altogether", 4, 3, 1),
        ("es ist schön>es ist schon", 3, 2, 1),
    ],
)
def test_score_form_beside_error_counts_only_the_error(pair, word_count, correct_count, error_count):
    row = score(build_response_table(pair, language="en")).iloc[0]
    assert (row["words_in_target"], row["words_correct"]) == (word_count, correct_count)
    assert row["wer"] == pytest.approx(error_count / word_count)


@pytest.mark.slow
def test_score_random_numbers_match_only_their_own_readings():
    values = np.random.default_rng(0).integers(10, 100_000, 30).tolist()
    rows = [
        (f"code {reading}", f"code {value + offset}", int(offset == 0))
        for value in values
        for reading in (num2words(value), " ".join(num2words(int(digit)) for digit in str(value)))
        for offset in (0, 1, 10)
    ]
    for columns in (["target", "response"], ["response", "target"]):
        scores = score(pd.DataFrame(rows, columns=[*columns, "expected"]))
        assert scores["word_correct"].tolist() == scores["expected"].tolist()


def test_score_long_passage_matches_forms_throughout():
    target = "she said that they do not sell a rain coat for forty dollars here " * 20
    response = "she read that they don't sell a raincoat for $40 here " * 20
    row = score(build_response_table(f"{target}>{response}")).iloc[0]
    assert (row["words_in_target"], row["words_correct"]) == (280, 260)
    assert row["wer"] == pytest.approx(20 / 280)


def test_score_target_phones_apply_to_every_reading():
    scores = score(build_response_table("10>ten", "10>one oh", "10>tin", target_phones="T EH N"))
    assert scores["word_correct"].tolist() == [1, 1, 0]


def test_score_selected_foil_is_not_read_as_target():
    scores = score(build_response_table("do not>don't", "do not>do not", choices="do not|don't"))
    assert scores["word_correct"].tolist() == [0, 1]


def test_score_normalised_choice_of_recogniser_is_correct():
    scores = score(build_response_table("$40>forty", "$40>fourteen", choices="forty|fourteen"))
    assert scores["word_correct"].tolist() == [1, 0]
