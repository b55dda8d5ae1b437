"""The scorer that adaptive tracks use, compared with the scorer of tables."""

import random

import pandas as pd

from babblelab.evaluation.scoring import score
from babblelab.evaluation.scoring.online import count_correct_words

# Each word of a target, with ways to type it and with other words.
SPELLINGS = {
    "Dr.": ["doctor", "DR", "mister"],
    "don't": ["do not", "dont", "won't"],
    "2": ["two", "too", "three"],
    "21": ["twenty-one", "twenty", "12"],
    "colour": ["color", "collar"],
    "raincoat": ["rain coat", "rain"],
    "their": ["there", "they're", "the"],
    "café": ["cafe", "coffee"],
    "receive": ["recieve", "deceive"],
    "zorp": ["ZORP", "blick", "мир"],
}


def test_count_correct_words_random_responses_agrees_with_table_scorer():
    generator, rows = random.Random(0), []
    for _ in range(300):
        words = generator.sample(list(SPELLINGS), generator.randint(1, 5))
        typed_words = [generator.choice([word, *SPELLINGS[word], ""]) for word in words]
        rows.append((" ".join(words), "", words[-1], generator.choice([" ", ", "]).join(typed_words)))
    scores = score(pd.DataFrame(rows, columns=["target", "target_phones", "keywords", "response"]))
    scores = scores.fillna({"words_correct": scores["word_correct"], "words_in_target": 1})
    names = ["word_correct", "words_correct", "words_in_target", "keywords_correct", "keywords_in_target"]
    for row, expected in zip(rows, scores[names].itertuples(index=False), strict=True):
        assert count_correct_words(*row) == tuple(expected), row
