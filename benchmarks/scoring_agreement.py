"""Check the scorer on published responses: `python -m benchmarks.scoring_agreement [DATA]`.

DATA (default ../shared/data) contains the directory responses/, whose sources are cited in docs/scoring.md.
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd

from babblelab.evaluation.reporting import report
from tests.evaluation.scoring.datasets import (
    build_figure_a7_responses,
    score_clarity_sentences,
    score_confusion_corpus,
    score_synonyms,
)


def main() -> None:
    data_directory = Path(sys.argv[1] if sys.argv[1:] else "../shared/data")
    scores = score_clarity_sentences(data_directory)
    differences = scores["words_correct"] - scores["hits"].astype(int)
    agreement = (differences == 0).mean()
    print(f"Clarity: words_correct equals hits on {agreement:.1%} of {len(scores):,} sentences;")
    print(f"  it is higher on {(differences > 0).sum()} and lower on {(differences < 0).sum()}.")

    for name, score_dataset in {
        "Synonyms": score_synonyms,
        "Confusion corpus": score_confusion_corpus,
    }.items():
        scores, review_table = score_dataset(data_directory)
        scored_count = scores["phoneme_accuracy"].notna().sum()
        correction_counts = review_table["how"].value_counts().to_dict()
        print(f"{name}: {scored_count:,} of {len(scores):,} scored; {correction_counts}")

    with tempfile.TemporaryDirectory() as directory:
        page_path = report(build_figure_a7_responses(), directory)
        summary = pd.read_csv(page_path.with_name("summary.csv")).iloc[0]
    rates = (f"{unit} {summary[f'{unit}_accuracy']:.1%}" for unit in ("phoneme", "onset", "vowel", "word"))
    print(f"Fig. A7, synthetic words: {', '.join(rates)}")


if __name__ == "__main__":
    main()
