"""The analysis of dictation or choice from a table that has a `correct` column and no responses."""

import numpy as np
import pandas as pd

from babblelab.evaluation.blocks import (
    ReportBlock,
    build_number_formatter,
    build_table_block,
    build_text_formatter,
)
from babblelab.evaluation.columns import CHOICE, PRESCORED_SUFFIX
from babblelab.evaluation.tasks.estimation import (
    AnalysisContext,
    EstimationAnalysis,
    build_estimate_formatter,
    build_estimator,
    count_responses,
    identify_items,
    parse_correct_column,
    parse_guess_rates,
)


class PrescoredAnalysis(EstimationAnalysis):
    """The proportion correct of each condition. `task` is the task that produced the scores."""

    primary_measure, value_column = "proportion_correct", "correct"

    def __init__(self, task: str) -> None:
        self._task, self.label = task, task + PRESCORED_SUFFIX
        self.guess_rate = np.nan if task == CHOICE else 0.0  # of the rows without `choices`

    def parse_responses(self, table: pd.DataFrame, source: str) -> pd.DataFrame:
        columns = {"correct": parse_correct_column(table, source), "guess_rate": parse_guess_rates(table)}
        return pd.DataFrame(columns | {"item": identify_items(table)})

    def estimate_measures(self, responses: pd.DataFrame, context: AnalysisContext) -> pd.DataFrame:
        counts, group_indices = count_responses(responses, ["condition"])
        rates = build_estimator(responses, group_indices).estimate_rates(responses["correct"].to_numpy(float))
        return counts.join(rates.rename(columns={"rate": "estimate"})).assign(measure="proportion_correct")

    def build_blocks(
        self, responses: pd.DataFrame, estimates: pd.DataFrame, context: AnalysisContext
    ) -> list[ReportBlock]:
        columns = {
            "Condition": build_text_formatter("condition"),
            "Correct (%)": build_estimate_formatter(1, factor=100),
            "Responses": build_number_formatter("n"),
            "Listeners": build_number_formatter("listeners"),
        }
        caption = (
            "The mean of the column correct, with 95% confidence intervals over listeners and items. The "
            "table has no column response, so nothing was scored by word or phoneme."
        )
        return [build_table_block(f"{self._task}-proportion-correct", caption, estimates, columns)]

    def describe_methods(self, responses: pd.DataFrame) -> str:
        return (
            "Responses that had been scored elsewhere were summarised as proportions correct, with Wilson "
            "intervals on a variance that is cluster-robust by listener, item and talker."
        )
