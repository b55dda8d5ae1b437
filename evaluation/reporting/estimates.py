"""Applying each `EstimationAnalysis` to its responses, for `estimates.csv` and the task's sections."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import pandas as pd

from babblelab.evaluation.blocks import (
    ReportBlock,
    ReportSection,
    build_number_formatter,
    build_table_block,
    build_text_formatter,
    format_listener_kind,
)
from babblelab.evaluation.columns import factorise_columns
from babblelab.evaluation.reporting.loading import BY_PREFIX
from babblelab.evaluation.reporting.results import format_task_heading
from babblelab.evaluation.tasks import list_estimation_analyses
from babblelab.evaluation.tasks.analysis import GROUP_COLUMNS
from babblelab.evaluation.tasks.estimation import (
    ESTIMATE_COLUMNS,
    AnalysisContext,
    EstimationAnalysis,
    build_estimate_formatter,
    build_estimator,
    count_responses,
)
from babblelab.stimuli.errors import InputError

MAX_BY_LEVELS = 500  # each level is a separate analysis


@dataclass
class EstimationResults:
    """The estimates, sections and sentences on methods of all tasks and listener kinds."""

    estimate_tables: list[pd.DataFrame] = field(default_factory=list)
    sections: list[ReportSection] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)

    def build_table(self) -> pd.DataFrame:
        """Return the contents of `estimates.csv`."""
        tables = [
            table[ESTIMATE_COLUMNS].astype({"condition": object})
            for table in self.estimate_tables
            if len(table)
        ]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=ESTIMATE_COLUMNS)


def select_rows(responses: pd.DataFrame, is_selected: pd.Series) -> pd.DataFrame:
    """Return some rows, indexed from 0, without the categories and missing values that only others need."""
    rows = responses[is_selected].reset_index(drop=True).infer_objects()
    categorical_columns = rows.select_dtypes("category").items()
    return rows.assign(
        **{str(name): column.cat.remove_unused_categories() for name, column in categorical_columns}
    )


def split_by_task(responses: pd.DataFrame) -> Iterator[tuple[str, dict[str, pd.DataFrame]]]:
    """Yield each listener kind, with its responses to each task that has an `EstimationAnalysis`."""
    for listener_kind in responses["listener_kind"].cat.categories:
        is_kind = responses["listener_kind"] == listener_kind
        masks = {task: is_kind & (responses["task"] == task) for task in list_estimation_analyses()}
        yield (
            listener_kind,
            {task: select_rows(responses, mask) for task, mask in masks.items() if mask.any()},
        )


def run_estimation_analyses(
    responses: pd.DataFrame, by_columns: Sequence[str], x_name: str
) -> EstimationResults:
    """Analyse the included `responses` of `load_report_responses`, apart from those of recognition tasks."""
    results, analyses = EstimationResults(), list_estimation_analyses()
    for listener_kind, responses_by_task in split_by_task(responses):
        context = AnalysisContext(x_name, responses_by_task)
        for task, task_responses in responses_by_task.items():
            analysis = analyses[task]
            screened_responses, screening_blocks = analysis.screen_listeners(task_responses)
            blocks: list[ReportBlock] = []
            if len(screened_responses):
                estimates = analysis.estimate_measures(screened_responses, context)
                results.estimate_tables.append(estimates.assign(listener_kind=listener_kind, task=task))
                blocks += analysis.build_blocks(screened_responses, estimates, context)
                for name in by_columns:
                    blocks += _build_level_blocks(analysis, screened_responses, context, task, name)
            results.methods.append(analysis.describe_methods(task_responses))
            title = f"{format_listener_kind(listener_kind)}, {analysis.label}"
            results.sections.append(ReportSection(title, [*blocks, *screening_blocks]))
    return results


def add_confidence_results(results: EstimationResults, responses: pd.DataFrame) -> None:
    """Add the mean `confidence` of each listener kind, task and condition from `responses` that have one."""
    if responses.empty:
        return
    responses = responses.reset_index(drop=True)
    # A recognition task's items are its targets.
    item_columns = [responses[name] for name in ("item", "word") if name in responses]
    responses["item"] = pd.Categorical(factorise_columns(*item_columns)[0])
    estimates, group_indices = count_responses(responses, GROUP_COLUMNS)
    means = build_estimator(responses, group_indices).estimate_means(responses["confidence"].to_numpy())
    estimates = estimates.assign(measure="confidence", **means[["estimate", "low", "high"]])
    columns = {
        "Condition": build_text_formatter("condition"),
        "Responses": build_number_formatter("n"),
        "Mean confidence": build_estimate_formatter(),
    }
    caption = (
        "Mean confidence ratings, with cluster-robust 95% confidence intervals. For the results at each "
        "rating, pass --by confidence."
    )
    table = build_table_block("confidence", caption, estimates, columns, format_task_heading)
    results.estimate_tables.append(estimates)
    results.sections.append(ReportSection("Confidence", [table]))


def _build_level_blocks(
    analysis: EstimationAnalysis, responses: pd.DataFrame, context: AnalysisContext, task: str, name: str
) -> list[ReportBlock]:
    """Build the table of estimates for each level of the `--by` column `name`, if the task has it."""
    column = responses[BY_PREFIX + name]
    levels = column.cat.remove_unused_categories().cat.categories.tolist()
    if levels == [""]:
        return []
    if len(levels) > MAX_BY_LEVELS:
        raise InputError(
            f"--by {name} has {len(levels):,} levels, but {task} allows at most {MAX_BY_LEVELS}."
        )
    estimates = pd.concat(
        analysis.estimate_measures(select_rows(responses, column == level), context).assign(level=level)
        for level in levels
    )
    columns = {
        "Condition": build_text_formatter("condition"),
        "Measure": build_text_formatter("measure"),
        "Estimate": build_estimate_formatter(),
        "Responses": build_number_formatter("n"),
        "Listeners": build_number_formatter("listeners"),
    }
    table = build_table_block(
        f"{task}-by-{name}",
        f"Estimates by {name}, with 95% confidence intervals.",
        estimates[["level", *ESTIMATE_COLUMNS[2:]]],
        columns,
        lambda row: f"{name}: {build_text_formatter('level')(row)}",
        label_column_count=2,
    )
    return [table]
