"""The analysis of closed-set choice, where the listener selects one of several alternatives."""

import pandas as pd

from babblelab.evaluation.blocks import ReportSection
from babblelab.evaluation.tasks.analysis import RECOGNITION_MEASURES, compute_recognition_measures


class ChoiceAnalysis:
    """The `RecognitionAnalysis` of closed-set choice."""

    label = "closed-set choice"
    measures = RECOGNITION_MEASURES

    def list_alternatives(self, responses: pd.DataFrame) -> pd.Series:
        """Return the `choices` column, with inferred alternatives in its empty cells.

        The inferred alternatives are the task's targets and the responses in those rows, in the same
        language.
        """
        choices = responses["choices"]
        for tag in responses.loc[choices == "", "language"].unique():
            is_selected = responses["language"] == tag
            is_missing = is_selected & (choices == "")
            observed_responses = responses.loc[is_missing, "response_words"].unique()
            inferred_choices = "|".join([*responses.loc[is_selected, "word"].unique(), *observed_responses])
            if inferred_choices not in choices.cat.categories:
                choices = choices.cat.add_categories([inferred_choices])
            choices = choices.mask(is_missing, inferred_choices)
        return choices

    def compute_measures(self, scores: pd.DataFrame) -> pd.DataFrame:
        """Compute word, phoneme and sentence measures."""
        return compute_recognition_measures(scores)

    def build_sections(self, responses: pd.DataFrame) -> list[ReportSection]:
        """Return no sections: the common ones cover this task."""
        return []
