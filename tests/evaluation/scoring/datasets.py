"""Published response data, shared by the tests and `benchmarks.scoring_agreement`.

`data_directory` contains responses/, whose sources are cited in docs/scoring.md.
"""

import pandas as pd

from babblelab.evaluation.importing import ImportOptions
from babblelab.evaluation.scoring import score, score_with_review

# Xu et al. (2024), Fig. A7 B: the percentage of each response to each of the adult model's words.
FIGURE_A7_PERCENTAGES = {
    "good": {"bed": 1, "bod": 1, "bud": 2, "did": 2, "god": 8, "good": 86},
    "god": {"bad": 4, "bod": 2, "bud": 1, "dad": 29, "dead": 1, "did": 1, "god": 60, "good": 1},
    "did": {"dead": 26, "did": 74},
    "deed": {"bid": 1, "dead": 11, "deed": 46, "did": 42},
    "dead": {"bad": 3, "bed": 13, "dad": 49, "dead": 34},
    "dad": {"bad": 27, "bed": 7, "dad": 52, "dead": 13, "good": 1},
    "bud": {"bad": 18, "bed": 2, "bod": 8, "bud": 69, "god": 1, "good": 1},
    "booed": {"bad": 1, "bed": 2, "bid": 19, "booed": 22, "bud": 19, "did": 1, "god": 1, "good": 34},
    "bod": {"bad": 24, "bod": 75, "god": 1},
    "bid": {"bad": 1, "bed": 18, "bid": 74, "dad": 2, "dead": 3, "did": 1},
    "bed": {"bad": 38, "bed": 61, "bid": 1},
    "bead": {"bead": 32, "bed": 4, "bid": 51, "dead": 7, "deed": 3, "did": 2},
    "bad": {"bad": 93, "bed": 1, "dad": 6},
}


def build_figure_a7_responses():
    """Return a response table with one row per percentage point of Fig. A7 B."""
    rows = [
        (target, response)
        for target, percentages in FIGURE_A7_PERCENTAGES.items()
        for response, percentage in percentages.items()
        for _ in range(percentage)
    ]
    return pd.DataFrame(rows, columns=["target", "response"]).assign(task="choice")


def score_clarity_sentences(data_directory):
    """Return the scored Clarity sentences, whose `hits` column is the organisers' count of correct words."""
    options = ImportOptions(columns={"target": "prompt"})
    return score(data_directory / "responses/clarity_sentences.csv", importing=options)


def score_synonyms(data_directory):
    """Return the scored table and the review table of the synonyms in noise."""
    options = ImportOptions(columns={"target": "Target_word"})
    return score_with_review(data_directory / "responses/synonyms_in_noise.csv", importing=options)


def score_confusion_corpus(data_directory):
    """Return the scored table and the review table of the confusion corpus."""
    tokens = pd.read_csv(data_directory / "responses/confusion_corpus.csv", keep_default_na=False)
    # `Raw` holds all listeners' responses to a token.
    responses = pd.DataFrame({"target": tokens["Target"], "response": tokens["Raw"].str.split("|")})
    return score_with_review(responses.explode("response"))
