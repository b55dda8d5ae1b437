"""The `RecognitionAnalysis` protocol, and the measures that dictation and choice have in common.

It is the report's side of a task whose responses are words. The service's side is `Task`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import pandas as pd

from babblelab.evaluation.blocks import ReportSection
from babblelab.evaluation.scoring.vocabulary import SYLLABLE_PARTS

# A report never pools responses that differ in one of these columns.
GROUP_COLUMNS = ["listener_kind", "task", "condition"]


@dataclass(frozen=True)
class Measure:
    """A per-response score whose mean is reported as a rate.

    Attributes:
        name: Its column in `summary.csv`.
        label: Its name on the page and in the tables of tests.
        weight_column: The response column that weights the mean. By default the weights are equal.
        trial_count_column: The response column that counts the Bernoulli trials behind each score.
        is_accuracy: False for an error rate, which can exceed 1 and is not plotted.
        is_primary: Whether it appears in the main tables of tests and in the table of exclusion effects.
    """

    name: str
    label: str
    weight_column: str | None = None
    trial_count_column: str | None = None
    is_accuracy: bool = True
    is_primary: bool = False


class RecognitionAnalysis(Protocol):
    """What a report needs to know about one listening task.

    The methods receive only this task's rows, from all listener kinds and conditions. `responses` has the
    categorical columns of `GROUP_COLUMNS`, `listener`, `word` (the normalised target) and `response_words`.
    """

    @property
    def label(self) -> str:
        """The task's name in headings and captions."""

    @property
    def measures(self) -> Sequence[Measure]:
        """The measures to report, in display order.

        The sections about words and phones cover the task only if these include `WORD_ACCURACY` and
        `PHONEME_ACCURACY`.
        """

    def list_alternatives(self, responses: pd.DataFrame) -> pd.Series | None:
        """List each response's alternatives, separated by "|", or return None for an open-set task.

        The alternatives determine which phone positions count, since a position that is correct for all of
        them is not scored. They also determine the chance level, since targets are permuted only among
        responses with the same alternatives. `responses` includes the table's `choices` column.
        """

    def compute_measures(self, scores: pd.DataFrame) -> pd.DataFrame:
        """Compute a column for each of `measures` from the scorer's columns, keeping the index of `scores`.

        It is called on the observed responses and, for the chance level, on the permuted ones.
        """

    def build_sections(self, responses: pd.DataFrame) -> Sequence[ReportSection]:
        """Build the sections that only this task has. `responses` includes a column for each measure."""


WORD_ACCURACY = Measure(
    "word_accuracy", "Word", weight_column="word_count", trial_count_column="word_count", is_primary=True
)
PHONEME_ACCURACY = Measure(
    "phoneme_accuracy", "Phoneme", trial_count_column="position_count", is_primary=True
)
TONE_ACCURACY = Measure(
    "tone_accuracy", "Tone", weight_column="word_count", trial_count_column="word_count", is_primary=True
)
SENTENCE_ACCURACY = Measure("sentence_accuracy", "Sentence")
WORD_ERROR_RATE = Measure("wer", "WER", weight_column="word_count", is_accuracy=False)
CHARACTER_ERROR_RATE = Measure("cer", "CER", weight_column="character_count", is_accuracy=False)
RECOGNITION_MEASURES = (
    WORD_ACCURACY,
    PHONEME_ACCURACY,
    TONE_ACCURACY,
    *(Measure(f"{part}_accuracy", part.capitalize()) for part in SYLLABLE_PARTS),
    SENTENCE_ACCURACY,
    WORD_ERROR_RATE,
    CHARACTER_ERROR_RATE,
)


def compute_recognition_measures(scores: pd.DataFrame) -> pd.DataFrame:
    """Compute `RECOGNITION_MEASURES` from the scorer's columns.

    Word accuracy is the proportion of the target's words that are correct, so 0 or 1 for a single word.
    """
    is_sentence = scores["words_in_target"].notna()
    proportion_correct = scores["words_correct"] / scores["words_in_target"]
    columns = {
        WORD_ACCURACY.name: proportion_correct.where(is_sentence, scores["word_correct"]),
        PHONEME_ACCURACY.name: scores["phoneme_accuracy"],
        TONE_ACCURACY.name: scores.get(TONE_ACCURACY.name, float("nan")),
        **{f"{part}_accuracy": scores[f"{part}_correct"] for part in SYLLABLE_PARTS},
        SENTENCE_ACCURACY.name: scores["word_correct"].where(is_sentence),
        WORD_ERROR_RATE.name: scores["wer"],
        CHARACTER_ERROR_RATE.name: scores["cer"],
    }
    return pd.DataFrame(columns, copy=False)
