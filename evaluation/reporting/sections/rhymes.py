"""The section on rhyme tests and other closed sets: scores corrected for guessing, overall and by feature."""

from collections.abc import Sequence

import pandas as pd

from babblelab.evaluation.blocks import (
    ReportBlock,
    ReportSection,
    TableBlock,
    build_number_formatter,
    build_table_block,
    build_text_formatter,
)
from babblelab.evaluation.columns import CHOICE
from babblelab.evaluation.reporting.results import (
    ReportResults,
    build_level_estimator,
    format_condition_heading,
    format_task_heading,
)
from babblelab.evaluation.tasks.analysis import GROUP_COLUMNS, WORD_ACCURACY
from babblelab.evaluation.tasks.estimation import build_estimate_formatter, count_responses

SECTION_TITLE = "Scores corrected for guessing"
SCORE_DEFINITION = (
    "The score is 100 (right \u2212 wrong / (k \u2212 1)) / n for k alternatives, as in the Diagnostic and "
    "Modified Rhyme Tests, with its cluster-robust 95% confidence interval."
)


def build_rhyme_section(results: ReportResults) -> ReportSection:
    """Build the corrected scores of the choice task, by condition and by any `feature` and `state`."""
    responses = results.responses[results.responses["task"] == CHOICE]
    blocks: list[ReportBlock] = []
    if ((responses["choice_count"] < 2) & (responses["feature"] != "")).any():
        blocks.append("Responses without `choices` have no corrected score: their guessing rate is unknown.")
    if len(responses := responses[responses["choice_count"] >= 2]):
        blocks.append(_build_score_table("corrected-scores", responses, []))
    if len(responses := responses[responses["feature"] != ""]):
        blocks.append(_build_score_table("corrected-scores-by-feature", responses, ["feature"]))
    if len(responses := responses[responses["state"] != ""]):
        blocks.append(
            _build_score_table("corrected-scores-by-feature-state", responses, ["feature", "state"])
        )
    return ReportSection(SECTION_TITLE, blocks)


def compute_corrected_scores(responses: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """Return the `by` columns, `n`, `listeners`, and the score in percent as `estimate`, `low` and `high`."""
    scores, group_indices = count_responses(responses, by)
    estimator = build_level_estimator(responses, group_indices)
    choice_counts = responses["choice_count"].to_numpy(float)
    # A response scores 1 minus its weight if it is wrong, so the score is linear in the weighted accuracy.
    weights = choice_counts / (choice_counts - 1)
    rates = estimator.estimate_rates((responses[WORD_ACCURACY.name] == 1).to_numpy(float), weights).to_numpy()
    scores[["estimate", "low", "high"]] = 100 * (1 - estimator.compute_means(weights)[:, None] * (1 - rates))
    return scores


def _build_score_table(name: str, responses: pd.DataFrame, by: Sequence[str]) -> TableBlock:
    columns = {column.capitalize(): build_text_formatter(column) for column in by or ["condition"]}
    return build_table_block(
        name,
        f"Scores by {' and '.join(by or ['condition'])}. {SCORE_DEFINITION}",
        compute_corrected_scores(responses, [*GROUP_COLUMNS, *by]),
        columns | {"Responses": build_number_formatter("n"), "Score": build_estimate_formatter(1)},
        format_condition_heading if by else format_task_heading,
        label_column_count=len(columns),
        is_collapsed=len(by) > 1,
    )
