"""The analysis of ratings on one or more scales: mean opinion scores (MOS), their ranking and distributions.

It also parses and tabulates the ratings of the comparison task.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from babblelab.evaluation.blocks import (
    FigureBlock,
    ReportBlock,
    build_number_formatter,
    build_percent_formatter,
    build_table_block,
    build_text_formatter,
    format_count,
    join_phrases,
)
from babblelab.evaluation.columns import BLANK_LABEL, get_text_column, parse_float_column, unify_spellings
from babblelab.evaluation.importing.responses import standardise_columns
from babblelab.evaluation.tasks.estimation import (
    AnalysisContext,
    EstimationAnalysis,
    check_rows,
)
from babblelab.evaluation.tasks.means import (
    INTERVAL_METHODS,
    MAX_PLOTTED_ROWS,
    ScoreScale,
    build_mean_blocks,
    create_row_axes,
    estimate_condition_means,
)
from babblelab.stimuli.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ACR_RANGE = (1, 5)
RANGE_COLUMNS = ("scale_min", "scale_max")
MAX_SCALE_COUNT = 50
MAX_CATEGORY_COUNT = 11  # a scale with more points is tabulated in bins
BIN_COUNT = 5
BAR_HEIGHT = 0.78  # in rows


class RatingAnalysis(EstimationAnalysis):
    """The `mos` of each condition. With several scales, its label is "CONDITION (SCALE)"."""

    label = "ratings"
    primary_measure = "mos"
    value_column = "rating"

    def parse_responses(self, table: pd.DataFrame, source: str) -> pd.DataFrame:
        """Return `rating`, `scale` and the scale's range."""
        return parse_ratings(table, source, ACR_RANGE).assign(scale=get_text_column(table, "scale"))

    def screen_listeners(self, responses: pd.DataFrame) -> tuple[pd.DataFrame, Sequence[ReportBlock]]:
        """Drop the missing ratings. If the tables have several scales, add the scale to each `condition`."""
        responses, blocks = drop_missing_ratings(responses)
        scales = unify_spellings(responses["scale"]).replace("", BLANK_LABEL)
        if (scale_count := scales.nunique()) > MAX_SCALE_COUNT:
            raise InputError(f"The column scale has {scale_count:,} values. The limit is {MAX_SCALE_COUNT}.")
        conditions = responses["condition"]
        responses = responses.assign(scale=scales, system=conditions, has_several_scales=scale_count > 1)
        if scale_count > 1:
            labels = conditions.astype(object) + " (" + scales + ")"
            responses["condition"] = pd.Categorical(labels, labels.iloc[conditions.argsort()].unique())
        return responses, blocks

    def estimate_measures(self, responses: pd.DataFrame, context: AnalysisContext) -> pd.DataFrame:
        """Return the `mos` of each scale and condition."""
        return pd.concat(
            estimate_condition_means(rows, scale).assign(scale=name, measure="mos")
            for name, scale, rows in _split_by_scale(responses)
        )

    def build_blocks(
        self, responses: pd.DataFrame, estimates: pd.DataFrame, context: AnalysisContext
    ) -> Sequence[ReportBlock]:
        """Build each scale's ranked means, their differences and the distributions of its ratings."""
        blocks: list[ReportBlock] = []
        for name, scale, rows in _split_by_scale(responses):
            means = estimates[estimates["scale"] == name].drop(columns="measure")
            systems = rows.groupby("condition", observed=True)["system"].first()
            means["condition"] = systems.to_numpy(object)
            rows["condition"] = rows["system"]
            blocks += build_mean_blocks(rows, means, scale)
            ranked_conditions = means.sort_values("estimate", ascending=False, kind="stable")["condition"]
            blocks += build_distribution_blocks(rows, scale, ranked_conditions.tolist())
        return blocks

    def describe_methods(self, responses: pd.DataFrame) -> str:
        """Name the scales and the estimator."""
        scales = responses.drop_duplicates(["scale", *RANGE_COLUMNS])[["scale", *RANGE_COLUMNS]]
        phrases = dict.fromkeys(
            f"{low:g} to {high:g}" + (f" ({name.lower()})" if name else "")
            for name, low, high in scales.itertuples(index=False)
        )
        return (
            f"Ratings were on {'scales' if len(phrases) > 1 else 'a scale'} of {join_phrases(phrases)}. "
            f"Each mean opinion score (MOS) is the mean of a condition's ratings. {INTERVAL_METHODS} "
            "Differences have t intervals with the same variance, and ranges of ranks come from simultaneous "
            "intervals for all pairs (Bonferroni)."
        )


def _split_by_scale(responses: pd.DataFrame) -> Iterator[tuple[str, ScoreScale, pd.DataFrame]]:
    """Yield each scale's name, description and responses, in order of first appearance."""
    for name, rows in responses.groupby("scale", sort=False):
        prefix = f"rating-{name}" if rows["has_several_scales"].iloc[0] else "rating"
        label = "MOS" if name == BLANK_LABEL else f"MOS ({name})"
        yield str(name), ScoreScale("rating", prefix, label, *get_rating_range(rows, label)), rows


def parse_ratings(table: pd.DataFrame, source: str, default_range: tuple[int, int]) -> pd.DataFrame:
    """Return the float columns `rating`, which is NaN where it is missing, `scale_min` and `scale_max`.

    Raises:
        InputError: A rating is not a number or is outside its range, or every rating is missing.
    """
    table = standardise_columns(table, RANGE_COLUMNS)
    ratings = parse_float_column(table, "response", source)
    if ratings.isna().all():
        raise InputError(f"{source}, row {table.index[0]}: response is empty, as in every row of its task.")
    minimums, maximums = (
        parse_float_column(table, name, source).fillna(default)
        for name, default in zip(RANGE_COLUMNS, default_range, strict=True)
    )
    is_range_valid = (minimums < maximums) & np.isfinite(maximums - minimums)
    check_rows(
        is_range_valid, minimums.map("{:g}".format).rename("scale_min"), source, "is not below scale_max."
    )
    is_valid = ratings.isna() | ratings.between(minimums, maximums)
    row = is_valid.idxmin()
    check_rows(
        is_valid,
        table["response"],
        source,
        f"is outside the scale of {minimums[row]:g} to {maximums[row]:g}. If the scale has another range, "
        "pass --value scale_min=LOWEST --value scale_max=HIGHEST, or add those columns.",
    )
    return pd.DataFrame({"rating": ratings, "scale_min": minimums, "scale_max": maximums})


def drop_missing_ratings(responses: pd.DataFrame) -> tuple[pd.DataFrame, Sequence[ReportBlock]]:
    """Return the responses that have a rating, and a paragraph that counts the others."""
    if not (missing_count := int(responses["rating"].isna().sum())):
        return responses, ()
    note = f"The estimates omit {format_count(missing_count, 'row')} whose response is empty."
    return responses.dropna(subset="rating").reset_index(drop=True), [note]


def get_rating_range(responses: pd.DataFrame, label: str) -> tuple[float, float]:
    """Return the range of the ratings that make up the mean `label`. They must all have the same one."""
    ranges = responses[list(RANGE_COLUMNS)].drop_duplicates().to_numpy(float)
    if len(ranges) > 1:
        phrases = join_phrases(f"{low:g} to {high:g}" for low, high in ranges[:2])
        raise InputError(f"The {label} would pool ratings on scales of {phrases}. Report them separately.")
    return ranges[0, 0], ranges[0, 1]


def build_distribution_blocks(
    responses: pd.DataFrame, scale: ScoreScale, conditions: Sequence[str]
) -> list[ReportBlock]:
    """Build the figure and table of the share of each rating, with a row for each of `conditions`."""
    categories = _categorise_ratings(responses[scale.column], scale)
    counts = responses.groupby([responses["condition"], categories], observed=False).size().unstack()
    counts = counts.reindex(conditions).set_axis(categories.cat.categories.tolist(), axis=1)
    shares = counts.div(counts.sum(axis=1), axis=0)
    columns = {
        "Condition": build_text_formatter("condition"),
        **{name: build_percent_formatter(name) for name in shares},
        "Ratings": build_number_formatter("n"),
    }
    data = shares.assign(n=counts.sum(axis=1)).rename_axis("condition").reset_index()
    name, caption = f"{scale.name}-distribution", f"The percentage of each rating behind the {scale.label}."
    return [
        build_share_figure(name, caption, shares, "Ratings (%)"),
        build_table_block(name, caption, data, columns, is_collapsed=True),
    ]


def _categorise_ratings(ratings: pd.Series, scale: ScoreScale) -> pd.Series:
    """Return each rating's point on the scale, or its bin if the scale is long or a rating is fractional."""
    points = ratings - scale.minimum
    point_count = scale.maximum - scale.minimum + 1
    if point_count <= MAX_CATEGORY_COUNT and not (point_count % 1 or (points % 1).any()):
        codes, labels = (
            points.astype(int),
            [f"{scale.minimum + index:g}" for index in range(int(point_count))],
        )
    else:
        edges = np.linspace(scale.minimum, scale.maximum, BIN_COUNT + 1).round(9)
        codes = np.searchsorted(edges[1:-1], ratings, side="right")
        labels = [f"{edges[index]:.10g} to {edges[index + 1]:.10g}" for index in range(BIN_COUNT)]
    labels = [label.replace("-", "\u2212") for label in labels]
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(labels)), ratings.index, name="category")


def build_share_figure(name: str, caption: str, shares: pd.DataFrame, axis_label: str) -> FigureBlock:
    """Build a figure with a stacked bar for each row of `shares`, whose columns are ordered categories."""
    if len(shares) > MAX_PLOTTED_ROWS:
        caption += f" The first {MAX_PLOTTED_ROWS} of {len(shares):,} rows are shown."
    return FigureBlock(name, caption, partial(_draw_shares, shares.head(MAX_PLOTTED_ROWS), axis_label))


def _draw_shares(shares: pd.DataFrame, axis_label: str, figure: Figure) -> None:
    from matplotlib.collections import PolyCollection
    from matplotlib.colors import LinearSegmentedColormap

    from babblelab.evaluation.plotting import COLOURS

    axes, y = create_row_axes(figure, shares.index.tolist()), np.arange(len(shares))
    figure.set_figheight(figure.get_figheight() + 0.2)
    colour_map = LinearSegmentedColormap.from_list("ratings", [COLOURS[1], "#E4E4E0", COLOURS[0]])
    edges = 100 * np.cumulative_sum(shares.to_numpy(float), axis=1, include_initial=True)
    corner_y = y[:, None] + BAR_HEIGHT * np.array([-0.5, -0.5, 0.5, 0.5])
    for index, colour in enumerate(colour_map(np.linspace(0, 1, shares.shape[1]))):
        corners = np.dstack([edges[:, [index, index + 1, index + 1, index]], corner_y])
        # One collection per category draws several times faster than the patches of `barh`.
        bars = PolyCollection(list(corners), facecolor=colour, edgecolor="white", linewidth=0.3)
        axes.add_collection(bars, autolim=False).set_label(shares.columns[index])
    axes.set(xlim=(0, 100), xlabel=axis_label)
    figure.legend(
        loc="outside upper right", ncols=shares.shape[1], handlelength=0.9, handletextpad=0.4, columnspacing=1
    )
