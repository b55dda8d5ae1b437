"""The analysis of dictation, where the listener types what they heard.

An open-set task has no known guessing rate. Beside the permutation baseline, its report therefore gives the
upper bound on chance from Appendix B of van Niekerk et al. (2023).
"""

import pandas as pd

from babblelab.evaluation.blocks import (
    ReportSection,
    build_number_formatter,
    build_percent_formatter,
    build_table_block,
    build_text_formatter,
    format_listener_kind,
)
from babblelab.evaluation.tasks.analysis import (
    GROUP_COLUMNS,
    RECOGNITION_MEASURES,
    WORD_ERROR_RATE,
    Measure,
    compute_recognition_measures,
)

FREQUENT_RESPONSE_COUNT = 25  # as in Fig. 8 of the paper
MIN_RESPONSES_FOR_BOUND = 20
BOUND_SECTION_TITLE = "Upper bound on chance"
KEYWORD_ACCURACY = Measure(
    "keyword_accuracy",
    "Keyword",
    weight_column="keyword_count",
    trial_count_column="keyword_count",
    is_primary=True,
)


class DictationAnalysis:
    """The `RecognitionAnalysis` of dictation."""

    label = "dictation"
    measures = (*RECOGNITION_MEASURES, KEYWORD_ACCURACY)

    def list_alternatives(self, responses: pd.DataFrame) -> None:
        """Return None: any response is possible, so every phone position counts."""

    def compute_measures(self, scores: pd.DataFrame) -> pd.DataFrame:
        """Compute word, phoneme, sentence and keyword measures, and the weight of the last."""
        keyword_counts = scores["keywords_in_target"]
        return compute_recognition_measures(scores).assign(
            keyword_accuracy=scores["keywords_correct"] / keyword_counts, keyword_count=keyword_counts
        )

    def build_sections(self, responses: pd.DataFrame) -> list[ReportSection]:
        """Build the section on the upper bound on chance, which applies to single words only."""
        is_single_word = responses[WORD_ERROR_RATE.name].isna()
        if not is_single_word.any():
            return []
        bounds = _compute_chance_bounds(
            responses.loc[is_single_word, [*GROUP_COLUMNS, "word", "response_words"]]
        )
        if bounds.empty:
            note = f"Too little data: the bound needs {MIN_RESPONSES_FOR_BOUND} responses in a condition."
            return [ReportSection(BOUND_SECTION_TITLE, [note])]
        columns = {
            "Condition": build_text_formatter("condition"),
            "Distinct responses": build_number_formatter("distinct_answers"),
            "Frequent responses": build_number_formatter("classes"),
            "Their proportion (%)": build_percent_formatter("share"),
            "Upper bound (%)": build_percent_formatter("upper_bound"),
        }
        caption = (
            "An upper bound on the word accuracy of random utterances, after Appendix B of van Niekerk et "
            f"al. (2023). The frequent responses (the targets and the {FREQUENT_RESPONSE_COUNT} most "
            "frequent others) are taken as equiprobable: the bound is their proportion of all responses "
            "divided by their number. The guessing rate itself is unknown in an open-set task."
        )
        table = build_table_block(
            "chance-bound",
            caption,
            bounds,
            columns,
            lambda row: f"{format_listener_kind(row['listener_kind'])}, {row['task']}",
        )
        return [ReportSection(BOUND_SECTION_TITLE, [table])]


def _compute_chance_bounds(responses: pd.DataFrame) -> pd.DataFrame:
    """Compute the bound for each group that has at least `MIN_RESPONSES_FOR_BOUND` responses."""
    rows = []
    for group, group_responses in responses.groupby(GROUP_COLUMNS, observed=True):
        if len(group_responses) < MIN_RESPONSES_FOR_BOUND:
            continue
        counts = group_responses["response_words"].astype(object).value_counts()
        is_target = counts.index.isin(group_responses["word"].unique())
        frequent_counts = pd.concat([counts[is_target], counts[~is_target].head(FREQUENT_RESPONSE_COUNT)])
        proportion = frequent_counts.sum() / len(group_responses)
        rows.append(
            (*group, len(counts), len(frequent_counts), proportion, proportion / len(frequent_counts))
        )
    return pd.DataFrame(rows, columns=[*GROUP_COLUMNS, "distinct_answers", "classes", "share", "upper_bound"])
