"""`EstimationAnalysis`, the report's side of a task that has its own measures, and what such tasks share.

The methods of an analysis receive the included responses of one task and one listener kind. They have:

- the categorical columns `listener_kind`, `task`, `condition`, `listener`, `stimulus`, `item` and `talker`,
  where "" is an unknown listener or talker, and `item` defaults to the stimulus;
- the float columns `x` (the column that `--x` names), `rt_ms` and `confidence`, which may be NaN;
- the columns that `parse_responses` returned.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from babblelab.evaluation.blocks import (
    MISSING_VALUE,
    CellFormatter,
    ReportBlock,
    TableCell,
    format_number,
)
from babblelab.evaluation.columns import (
    FALSE_FLAGS,
    HUMAN,
    SIMULATED,
    TRUE_FLAGS,
    get_text_column,
    map_distinct,
)
from babblelab.evaluation.statistics.intervals import ClusteredRateEstimator
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.tables import MISSING_VALUES
from babblelab.stimuli.text import normalise_text

# The columns of `estimates.csv`. An analysis supplies all but the first two.
ESTIMATE_COLUMNS = [
    *("listener_kind", "task", "condition", "measure"),
    *("estimate", "low", "high", "n", "listeners"),
]


@dataclass(frozen=True)
class AnalysisContext:
    """What an analysis may need besides its own responses.

    Attributes:
        x_name: The user's name for the column `x`, or "" if there is none.
        responses_by_task: The responses of the same listener kind to every `EstimationAnalysis`.
    """

    x_name: str
    responses_by_task: Mapping[str, pd.DataFrame]


class EstimationAnalysis(ABC):
    """The validation, estimates, tables and figures of one listening task.

    Attributes:
        label: The task's name in headings and captions.
        needs_scores: Whether responses are text that is scored against `target` before `parse_responses`.
            A table that lacks either column has `correct` instead, and is not scored.
        primary_measure: The measure that `power` plans for by default.
        value_column: The column whose mean by condition is `primary_measure`, or None if it is no mean.
        null_value: The value of `primary_measure` that one condition is tested against, such as no
            preference, or None if conditions are compared with each other.
    """

    label: str
    needs_scores = False
    primary_measure = ""
    value_column: str | None = None
    null_value: float | None = None

    @abstractmethod
    def parse_responses(self, table: pd.DataFrame, source: str) -> pd.DataFrame:
        """Validate the task's rows of one table, and return its own columns with the same index.

        `table` holds text, and is indexed by row number. It includes excluded rows. A returned `condition` or
        `item` replaces the table's.

        Raises:
            InputError: A row is invalid. The message names `source` and the row.
        """

    def screen_listeners(self, responses: pd.DataFrame) -> tuple[pd.DataFrame, Sequence[ReportBlock]]:
        """Apply the task's post-screening. Return the remaining responses, and blocks that describe it."""
        return responses, ()

    @abstractmethod
    def estimate_measures(self, responses: pd.DataFrame, context: AnalysisContext) -> pd.DataFrame:
        """Return a row per condition and measure, with `ESTIMATE_COLUMNS[2:]` and any further columns.

        For `--by`, it is also called on the responses of each level, which may be few.
        """

    @abstractmethod
    def build_blocks(
        self, responses: pd.DataFrame, estimates: pd.DataFrame, context: AnalysisContext
    ) -> Sequence[ReportBlock]:
        """Build the tables and figures of the task's section, given the result of `estimate_measures`."""

    @abstractmethod
    def describe_methods(self, responses: pd.DataFrame) -> str:
        """Return the task's sentences of the methods paragraph."""


def check_rows(is_valid: pd.Series, cells: pd.Series, source: str, problem: str) -> None:
    """Raise `InputError` for the first row that is not valid. It quotes its cell, followed by `problem`."""
    if not is_valid.all():
        row = is_valid.idxmin()
        raise InputError(f"{source}, row {row}: {cells.name} {cells[row]!r} {problem}")


def require_columns(table: pd.DataFrame, names: Sequence[str], source: str) -> None:
    """Raise `InputError` unless `table`, the rows of one task, has each of the columns `names`."""
    for name in names:
        if name not in table:
            raise InputError(
                f"{source} has no column {name!r}, which the task {table['task'].iloc[0]!r} needs. "
                f"If it has another name, pass --column {name}=NAME."
            )


def parse_correct_column(table: pd.DataFrame, source: str) -> pd.Series:
    """Parse the column `correct`, whose cells are flags such as 1, "no" or "TRUE", or proportions."""

    def parse_cell(cell: str) -> float:
        text = cell.lower()
        if text in MISSING_VALUES:
            return np.nan
        if text in TRUE_FLAGS - {"x"} or text in ("correct", "right"):
            return 1.0
        if text in FALSE_FLAGS or text in ("incorrect", "wrong"):
            return 0.0
        with suppress(ValueError):
            return float(text.replace(",", "."))
        return np.nan

    scores = map_distinct(table["correct"], parse_cell).astype(float)
    problem = (
        "is not 1, 0 or a proportion. If it is the correct response, pass --column target=correct --column "
        "response=NAME."
    )
    check_rows(scores.between(0, 1), table["correct"], source, problem)
    return scores


def count_choices(cell: str) -> int:
    """Count the distinct alternatives in a cell of the column `choices`."""
    labels = filter(normalise_text, cell.split("|"))
    # English normalisation drops accents, which distinguish words in other languages.
    return len({normalise_text(label) if label.isascii() else label.strip().lower() for label in labels})


def parse_guess_rates(table: pd.DataFrame) -> pd.Series:
    """Return the reciprocal of the number of each row's `choices`; NaN if it has fewer than two."""
    counts = map_distinct(get_text_column(table, "choices"), count_choices).astype(float)
    return 1 / counts.where(counts > 1)


def identify_items(table: pd.DataFrame) -> pd.Series:
    """Return each row's `item`, or else its `target`, for a task whose items are words or sentences."""
    items = get_text_column(table, "item")
    return items.mask(items == "", get_text_column(table, "target"))


def identify_listeners(responses: pd.DataFrame) -> NDArray[np.int64]:
    """Return an integer for each response's listener. Each anonymous response of a person has its own."""
    listeners = responses["listener"]
    is_anonymous = (listeners == "") & responses["listener_kind"].isin([HUMAN, SIMULATED])
    return np.where(is_anonymous, -1 - np.arange(len(listeners)), listeners.cat.codes)


def build_estimator(
    responses: pd.DataFrame, group_indices: NDArray[np.int64], level_count: int = 1
) -> ClusteredRateEstimator:
    """Build the estimator that clusters by listener, item and talker. See `ClusteredRateEstimator`."""
    items, talkers = (responses[name].cat.codes.to_numpy() for name in ("item", "talker"))
    return ClusteredRateEstimator(group_indices, identify_listeners(responses), items, talkers, level_count)


def count_responses(responses: pd.DataFrame, by: Sequence[str]) -> tuple[pd.DataFrame, NDArray[np.int64]]:
    """Return the `by` columns, `n` and `listeners` of each group, and the group index of each response."""
    groups = responses.groupby(list(by), observed=True)
    group_indices = groups.ngroup().to_numpy()
    counts = groups.size().reset_index(name="n")
    named_listeners = responses["listener"].where(responses["listener"] != "")
    counts["listeners"] = named_listeners.groupby(group_indices).nunique().to_numpy()
    return counts, group_indices


def build_estimate_formatter(decimals: int = 2, factor: float = 1.0, prefix: str = "") -> CellFormatter:
    """Build a formatter of the columns `estimate`, `low` and `high`, each with `prefix`, times `factor`."""

    def format_estimate(row: pd.Series) -> TableCell:
        estimate, low, high = (factor * row[prefix + name] for name in ("estimate", "low", "high"))
        if pd.isna(estimate):
            return TableCell(MISSING_VALUE)
        limits = f"[{format_number(low, decimals)}, {format_number(high, decimals)}]"
        return TableCell(format_number(estimate, decimals), "no interval" if pd.isna(low) else limits)

    return format_estimate
