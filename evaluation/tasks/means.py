"""The mean score of each condition, and its ranking, for tasks whose response is a number on a bounded scale.

`responses` are those that an `EstimationAnalysis` receives, with a float column that `ScoreScale` names.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from babblelab.evaluation.blocks import (
    MISSING_VALUE,
    CellFormatter,
    FigureBlock,
    ReportBlock,
    TableBlock,
    build_number_formatter,
    build_table_block,
    build_text_formatter,
    format_number,
    format_p_value,
)
from babblelab.evaluation.statistics.clustering import MIN_TALKERS, VARIANCE_TOLERANCE
from babblelab.evaluation.statistics.comparisons import TIE_DECIMALS
from babblelab.evaluation.statistics.intervals import LevelDifferences
from babblelab.evaluation.tasks.estimation import build_estimate_formatter, build_estimator, count_responses

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_COMPARED_CONDITIONS = 300  # the pairs grow quadratically
MAX_PLOTTED_ROWS = 100
INTERVAL_METHODS = (
    "Its 95% confidence interval is a t interval with a multiway cluster-robust variance (by listener, by "
    f"item and by any {MIN_TALKERS} or more talkers) and Satterthwaite-type degrees of freedom."
)


@dataclass(frozen=True)
class ScoreScale:
    """A bounded scale, and how to display its means.

    Attributes:
        column: The float column of the responses that holds the scores.
        name: The prefix of the names of tables and figures.
        label: The name of a mean, such as "MOS".
        minimum: The lowest possible score.
        maximum: The highest possible score.
        decimals: The number of displayed decimals.
    """

    column: str
    name: str
    label: str
    minimum: float
    maximum: float
    decimals: int = 2


def estimate_condition_means(responses: pd.DataFrame, scale: ScoreScale) -> pd.DataFrame:
    """Estimate each condition's mean score, with a 95% interval over listeners, items and talkers.

    Returns:
        A row per condition, in the order of its categories, with the columns `condition`, `n`, `listeners`,
        `estimate`, `low`, `high`, `sd` and `median`. The limits are NaN if there are too few clusters.
    """
    counts, group_indices = count_responses(responses, ["condition"])
    scores = responses[scale.column].to_numpy(float)
    estimator = build_estimator(responses, group_indices)
    means = estimator.estimate_means(scores)
    limits = means[["low", "high"]].clip(scale.minimum, scale.maximum)
    if (is_constant := means["se"] ** 2 <= VARIANCE_TOLERANCE).any():
        # A t interval would have no width. Wilson's assumes the largest variance that the scale allows.
        span = scale.maximum - scale.minimum
        rates = estimator.estimate_rates((scores - scale.minimum) / span)
        limits[is_constant] = scale.minimum + span * rates.loc[is_constant, ["low", "high"]]
    groups = pd.Series(scores).groupby(group_indices)
    return counts.assign(estimate=means["estimate"], **limits, sd=groups.std(), median=groups.median())


def estimate_condition_differences(responses: pd.DataFrame, scale: ScoreScale) -> LevelDifferences:
    """Estimate the differences between all conditions, in the order of `estimate_condition_means`."""
    group_indices = responses.groupby("condition", observed=True).ngroup().to_numpy()
    estimator = build_estimator(responses, group_indices, int(group_indices.max()) + 1)
    return estimator.estimate_differences(responses[scale.column].to_numpy(float))


def rank_conditions(
    estimates: pd.DataFrame, differences: LevelDifferences | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Sort `estimates` from the highest, and list the `differences` between its rows.

    Returns:
        `estimates` with the columns `rank`, `best_rank` and `worst_rank`, and a row per pair in rank order.
        Without `differences`, the range of ranks is NaN and there are no pairs.
    """
    descending_values = -estimates["estimate"].to_numpy(float).round(TIE_DECIMALS)
    order = np.argsort(descending_values, kind="stable")
    ranking = estimates.iloc[order].reset_index(drop=True)
    ranking.insert(0, "rank", 1 + np.searchsorted(descending_values[order], descending_values[order]))
    if differences is None:
        return ranking.assign(best_rank=np.nan, worst_rank=np.nan), pd.DataFrame()
    best_ranks, worst_ranks = (ranks[0, order] for ranks in differences.compute_rank_ranges())
    first, second = (order[ranks] for ranks in np.triu_indices(len(order), 1))
    values, margins = (
        differences.differences[0, first, second],
        differences.compute_margins()[0, first, second],
    )
    conditions = estimates["condition"].to_numpy(object)
    pairs = {
        "first": conditions[first],
        "second": conditions[second],
        "estimate": values,
        "low": values - margins,
        "high": values + margins,
        "p": differences.compute_p_values()[0, first, second],
        "p_bonferroni": differences.compute_corrected_p_values()[0, first, second],
    }
    return ranking.assign(best_rank=best_ranks, worst_rank=worst_ranks), pd.DataFrame(pairs)


def build_mean_blocks(
    responses: pd.DataFrame, estimates: pd.DataFrame, scale: ScoreScale
) -> Sequence[ReportBlock]:
    """Build the figure and table of ranked means, and the table of their pairwise differences.

    `estimates` is the result of `estimate_condition_means`, and may have further columns.
    """
    can_compare = 2 <= len(estimates) <= MAX_COMPARED_CONDITIONS
    differences = estimate_condition_differences(responses, scale) if can_compare else None
    ranking, pairs = rank_conditions(estimates, differences)
    caption = f"{scale.label} by condition, with 95% confidence intervals over listeners and items."
    columns: dict[str, CellFormatter] = {
        "Rank": build_number_formatter("rank"),
        "Condition": build_text_formatter("condition"),
        scale.label: build_estimate_formatter(scale.decimals),
        "SD": build_number_formatter("sd", scale.decimals),
        "Median": build_number_formatter("median", 1),
        "Possible ranks": format_rank_range,
        "Ratings": build_number_formatter("n"),
        "Listeners": build_number_formatter("listeners"),
    }
    rank_note = " The possible ranks are those that simultaneous intervals for all pairs allow (Bonferroni)."
    blocks: list[ReportBlock] = [
        build_estimate_figure(
            f"{scale.name}-means", caption, ranking, scale.label, limits=(scale.minimum, scale.maximum)
        ),
        build_table_block(f"{scale.name}-means", caption + rank_note, ranking, columns, label_column_count=2),
    ]
    if can_compare:
        blocks.append(build_difference_table(f"{scale.name}-differences", scale.label, pairs, scale.decimals))
    elif len(estimates) > 1:
        blocks.append(f"Pairs are compared only if there are at most {MAX_COMPARED_CONDITIONS} conditions.")
    return blocks


def format_rank_range(row: pd.Series) -> str:
    """Format the columns `best_rank` and `worst_rank`, as in "2 to 5"."""
    if pd.isna(row["best_rank"]):
        return MISSING_VALUE
    return " to ".join(dict.fromkeys(format_number(row[name], 0) for name in ("best_rank", "worst_rank")))


def build_difference_table(name: str, label: str, pairs: pd.DataFrame, decimals: int = 2) -> TableBlock:
    """Build the table of the `pairs` that `rank_conditions` returned. `label` names the estimate."""
    columns: dict[str, CellFormatter] = {
        "Higher rank": build_text_formatter("first"),
        "Lower rank": build_text_formatter("second"),
        "Difference": build_estimate_formatter(decimals),
        "p": lambda row: format_p_value(row["p"]),
        "Corrected p": lambda row: format_p_value(row["p_bonferroni"]),
    }
    caption = (
        f"{label}: every difference, in rank order. Each 95% interval and uncorrected p-value holds for a "
        "pair that was chosen before seeing the data. The correction is Bonferroni's, for all pairs."
    )
    return build_table_block(name, caption, pairs, columns, label_column_count=2)


def build_estimate_figure(
    name: str,
    caption: str,
    estimates: pd.DataFrame,
    axis_label: str,
    *,
    limits: tuple[float, float] | None = None,
    null_value: float | None = None,
) -> FigureBlock:
    """Build a figure with a row for each `condition`, which shows its `estimate`, `low` and `high`.

    Args:
        name: The stem of the figure's file names.
        caption: The text below the figure.
        estimates: The rows, from the top.
        axis_label: The label of the horizontal axis.
        limits: The range of that axis. By default it fits the data.
        null_value: The position of a vertical reference line.

    Returns:
        The figure.
    """
    if len(estimates) > MAX_PLOTTED_ROWS:
        caption += f" The first {MAX_PLOTTED_ROWS} of {len(estimates):,} rows are shown."
    rows = estimates.head(MAX_PLOTTED_ROWS)
    return FigureBlock(name, caption, partial(_draw_estimates, rows, axis_label, limits, null_value))


def create_row_axes(figure: Figure, labels: Sequence[str], width_in: float = 5.0) -> Axes:
    """Size `figure` for one row per label, and return its axes, in which row `i` from the top has y = `i`."""
    from babblelab.evaluation.plotting import format_label  # imports matplotlib

    figure.set_size_inches(width_in, 0.7 + len(labels) * (0.22 if len(labels) <= 25 else 0.135))
    axes = figure.subplots()
    axes.set_yticks(range(len(labels)), [format_label(label, 48) for label in labels])
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0, pad=5)
    return axes


def _draw_estimates(
    estimates: pd.DataFrame,
    axis_label: str,
    limits: tuple[float, float] | None,
    null_value: float | None,
    figure: Figure,
) -> None:
    from babblelab.evaluation.plotting import COLOURS, format_label

    axes, y = create_row_axes(figure, estimates["condition"].tolist()), np.arange(len(estimates))
    if null_value is not None:
        axes.axvline(null_value, color="#5F6368", linewidth=0.7, linestyle=(0, (4, 2)))
    axes.hlines(y, estimates["low"], estimates["high"], COLOURS[0], linewidth=1.2)
    axes.scatter(estimates["estimate"], y, 14, COLOURS[0], zorder=3, clip_on=False)
    axes.set(xlabel=format_label(axis_label, 70), xlim=limits)
    axes.grid()
