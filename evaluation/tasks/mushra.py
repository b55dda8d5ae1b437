"""MUSHRA: post-screening, and the mean, median and distribution of each condition's ratings."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit, stdtrit

from babblelab.evaluation.blocks import (
    CellFormatter,
    FigureBlock,
    ReportBlock,
    build_number_formatter,
    build_table_block,
    build_text_formatter,
    format_count,
    format_p_value,
    join_phrases,
)
from babblelab.evaluation.columns import factorise_columns, get_text_column, map_distinct, parse_float_column
from babblelab.evaluation.statistics.clustering import VARIANCE_TOLERANCE
from babblelab.evaluation.statistics.comparisons import (
    UnsuitableDataError,
    apply_bonferroni_correction,
    compare_two_samples,
)
from babblelab.evaluation.statistics.intervals import SIGNIFICANCE_LEVEL
from babblelab.evaluation.tasks.estimation import (
    AnalysisContext,
    EstimationAnalysis,
    build_estimate_formatter,
    build_estimator,
    check_rows,
    count_responses,
)
from babblelab.evaluation.tasks.means import (
    ScoreScale,
    build_mean_blocks,
    create_row_axes,
    estimate_condition_means,
)
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.mushra import (
    BAND_LABELS,
    MAX_FAILED_PERCENT,
    MAX_ITEM_FAILED_PERCENT,
    MAX_RATING,
    MID_ANCHOR,
    REFERENCE,
    ROLE_LABELS,
    ROLES,
    SCREENING_RATING,
    infer_role,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

logger = logging.getLogger(__name__)

MEAN, MEDIAN = "mushra", "mushra_median"  # values of `measure`
SCALE = ScoreScale("rating", "mushra", "MUSHRA score", 0, MAX_RATING, decimals=1)
SYSTEM_ROLES = ("", "none", "system", "test", "condition")  # cells of `role` that denote no role
NO_CONDITION = "none"  # the value of `reference_condition` in a test without a reference
MAX_LISTED_NAMES = 30
MAX_DETAILED_CONDITIONS = 30  # for box plots, rank tests and the figure by item
MAX_PLOTTED_ITEMS = 60
MAX_ITEM_PAIR_COUNT = 50_000


class Screening(NamedTuple):
    """The outcome of post-screening.

    Attributes:
        listeners: A row per identified listener, with counts for both rules and a `reason` for exclusion.
        skipped_items: The items to which the mid-anchor rule was not applied.
    """

    listeners: pd.DataFrame
    skipped_items: list[str]

    @property
    def excluded_listeners(self) -> list[str]:
        """The listeners who failed either rule."""
        return self.listeners.loc[self.listeners["reason"] != "", "listener"].tolist()


class MushraAnalysis(EstimationAnalysis):
    """Ratings from 0 to 100, with a row for each signal of a trial."""

    label = "MUSHRA"
    primary_measure = MEAN
    value_column = "rating"

    def parse_responses(self, table: pd.DataFrame, source: str) -> pd.DataFrame:
        ratings = parse_float_column(table, "response", source)
        is_valid = ratings.between(0, MAX_RATING)
        check_rows(is_valid, table["response"], source, f"is not a MUSHRA rating from 0 to {MAX_RATING}.")
        roles = _parse_roles(table, source)
        conditions = get_text_column(table, "condition")
        return pd.DataFrame(
            {
                "condition": conditions.mask(conditions == "", roles),
                "rating": ratings,
                "role": pd.Categorical(roles, pd.Index(["", *ROLES], object)),
                "is_role_inferred": float("role" not in table)
                * (roles == map_distinct(conditions, infer_role)),
            }
        )

    def screen_listeners(self, responses: pd.DataFrame) -> tuple[pd.DataFrame, Sequence[ReportBlock]]:
        screening = apply_screening_rules(responses)
        blocks: list[ReportBlock] = [
            " ".join(filter(None, [_describe_screening(responses, screening), _describe_roles(responses)]))
        ]
        if len(screening.listeners):
            blocks.append(_build_screening_table(screening))
        is_kept = ~responses["listener"].isin(screening.excluded_listeners)
        return responses[is_kept].reset_index(drop=True), blocks

    def estimate_measures(self, responses: pd.DataFrame, context: AnalysisContext) -> pd.DataFrame:
        means = estimate_means(responses).assign(measure=MEAN)
        return pd.concat([means, estimate_medians(responses).assign(measure=MEDIAN)], ignore_index=True)

    def build_blocks(
        self, responses: pd.DataFrame, estimates: pd.DataFrame, context: AnalysisContext
    ) -> Sequence[ReportBlock]:
        means, medians = (
            estimates[estimates["measure"] == measure][columns]
            for measure, columns in (
                (MEAN, ["condition", "n", "listeners", "estimate", "low", "high", "sd", "median"]),
                (MEDIAN, ["condition", "n", "listeners", "estimate", "low", "high", "q1", "q3"]),
            )
        )
        order = np.argsort(-means["estimate"].to_numpy(float), kind="stable")
        conditions = means["condition"].iloc[order].tolist()
        blocks = list(build_mean_blocks(responses, means, SCALE))
        if len(conditions) <= MAX_DETAILED_CONDITIONS:
            caption = (
                "Distribution of the ratings. A box spans the quartiles and has a line at the median, and "
                "its whiskers reach at most 1.5 interquartile ranges. Diamonds and bars are means with 95% "
                "confidence intervals."
            )
            draw = partial(_draw_distributions, responses, means.iloc[order])
            blocks.append(FigureBlock("mushra-distributions", caption, draw))
        blocks.append(_build_median_table(medians.iloc[order]))
        if len(conditions) <= MAX_DETAILED_CONDITIONS:
            blocks += _build_rank_test_blocks(responses, conditions)
        return blocks + _build_item_blocks(responses, conditions)

    def describe_methods(self, responses: pd.DataFrame) -> str:
        screening = _describe_screening(responses, apply_screening_rules(responses))
        return (
            f"MUSHRA ratings were from 0 to {MAX_RATING}. {screening} Means and their differences have t "
            "intervals with a cluster-robust variance (by listener, by item and, where there were at least "
            "three, by talker), which for means are on the logit scale. Medians have Woodruff's intervals "
            "with the same clusters. Pairwise tests were two-sided, with the Bonferroni correction."
        )


def _parse_roles(table: pd.DataFrame, source: str) -> pd.Series:
    """Return each row's role: from the `ROLE_condition` options, else `role`, else the condition's name."""
    conditions = get_text_column(table, "condition")
    if "role" in table:
        roles = map_distinct(table["role"], _normalise_role)
        check_rows(roles.notna(), table["role"], source, f"is not {', '.join(ROLES)} or empty.")
    else:
        roles = map_distinct(conditions, infer_role)
    keys = map_distinct(conditions, str.lower)
    listed_conditions = _list_names([name for name in conditions.unique() if name] or ["none"])
    options = {role: get_text_column(table, f"{role}_condition").iloc[0] for role in ROLES}
    for role, name in options.items():
        if name.lower() == NO_CONDITION:
            roles = roles.mask(roles == role, "")
        elif name:
            if not (is_named := keys == name.lower()).any():
                raise InputError(
                    f"{source}: {role}_condition is {name!r}, but the conditions are: {listed_conditions}."
                )
            roles = roles.mask(roles == role, "").mask(is_named, role)
    if "role" not in table:
        for role in (REFERENCE, MID_ANCHOR):
            if keys[roles == role].nunique() > 1:
                raise InputError(
                    f"{source}: {join_phrases(map(repr, conditions[roles == role].unique()))} could each be "
                    f"the {ROLE_LABELS[role]}. Name one with --value {role}_condition=NAME."
                )
        if role_description := _list_roles(conditions, roles):
            logger.info(f"{source} has no column 'role'. Using {role_description}.")
    # A `role` column without any role is the export of a test without an open reference.
    if options[REFERENCE].lower() != NO_CONDITION and ("role" not in table or (roles != "").any()):
        if not (roles == REFERENCE).any():
            raise InputError(
                f"{source}, row {table.index[0]}: this trial has no hidden reference, and nor has any other. "
                "Name it with --value reference_condition=NAME, or pass --value "
                f"reference_condition={NO_CONDITION} if there was none. The conditions are: "
                f"{listed_conditions}."
            )
        _check_references(table, roles, source)
    return roles


def _normalise_role(cell: str) -> str | None:
    name = re.sub(r"[\s-]+", "_", cell.lower())
    return "" if name in SYSTEM_ROLES else infer_role(name) or None


def _check_references(table: pd.DataFrame, roles: pd.Series, source: str) -> None:
    """Raise `InputError` for the first row whose trial has no hidden reference."""
    trial_column = "item" if "item" in table else "trial"
    key_columns = [get_text_column(table, name) for name in ("listener", "trial_kind", trial_column)]
    trial_indices, _ = factorise_columns(*key_columns)
    has_reference = (np.bincount(trial_indices, roles == REFERENCE) > 0)[trial_indices]
    if not has_reference.all():
        index = int(has_reference.argmin())
        labels = [
            f"{column.name} {column.iloc[index]!r}" for column in key_columns[::2] if column.iloc[index]
        ]
        raise InputError(
            f"{source}, row {table.index[index]}: this trial ({', '.join(labels) or 'unnamed'}) has no "
            "hidden reference. Add the reference's row, or remove the trial's other rows."
        )


def _list_names(names: Sequence[str]) -> str:
    remainder = f" and {len(names) - MAX_LISTED_NAMES:,} more" if len(names) > MAX_LISTED_NAMES else ""
    return ", ".join(names[:MAX_LISTED_NAMES]) + remainder


def _list_roles(conditions: pd.Series, roles: pd.Series) -> str:
    """Return a phrase such as "Ref as the hidden reference and LP7 as the mid anchor", or ""."""
    phrases = [
        f"{_list_names(conditions[roles == role].unique().tolist())} as the {label}"
        for role, label in ROLE_LABELS.items()
        if (roles == role).any()
    ]
    return join_phrases(phrases) if phrases else ""


def _describe_roles(responses: pd.DataFrame) -> str:
    is_inferred = responses["is_role_inferred"] == 1
    sentences = [
        f"{introduction} {phrase}."
        for introduction, rows in (
            ("The analysis used", responses[~is_inferred]),
            ("From the names of the conditions, the analysis identified", responses[is_inferred]),
        )
        if (phrase := _list_roles(rows["condition"], rows["role"]))
    ]
    return " ".join(sentences)


def apply_screening_rules(responses: pd.DataFrame) -> Screening:
    """Apply both rules to every identified listener. Each presentation of a repeated item counts.

    An item that the mid-anchor rule skips counts neither as a failure nor towards the listener's total.
    """
    responses = responses[responses["listener"] != ""]
    references, anchors = (responses[responses["role"] == role] for role in (REFERENCE, MID_ANCHOR))
    is_high = anchors["rating"] > SCREENING_RATING
    item_listeners = is_high.groupby([anchors["item"], anchors["listener"]], observed=True).mean()
    item_counts = item_listeners.groupby(level=0, observed=True).agg(["sum", "size"])
    skipped_items = item_counts.index[
        100 * item_counts["sum"] > MAX_ITEM_FAILED_PERCENT * item_counts["size"]
    ]
    failures = {
        REFERENCE: references["rating"] < SCREENING_RATING,
        MID_ANCHOR: is_high[~anchors["item"].isin(skipped_items)],
    }
    is_screened = responses["role"].isin(list(failures))
    table = pd.DataFrame(index=responses[is_screened].groupby("listener", observed=True).size().index)
    reasons = pd.Series("", table.index, dtype=object)
    for (role, is_failed), direction in zip(failures.items(), ("below", "above"), strict=True):
        counts = is_failed.groupby(responses["listener"], observed=True).agg(["sum", "size"])
        failed_counts, totals = (counts[name].reindex(table.index, fill_value=0) for name in ("sum", "size"))
        table[f"{role}_failed"], table[f"{role}_items"] = failed_counts, totals
        reason = f"{ROLE_LABELS[role]} {direction} {SCREENING_RATING}; "
        reasons = reasons.mask(100 * failed_counts > MAX_FAILED_PERCENT * totals, reasons + reason)
    table["reason"] = [reason.removesuffix("; ") for reason in reasons]
    return Screening(table.reset_index(), skipped_items.tolist())


def _describe_screening(responses: pd.DataFrame, screening: Screening) -> str:
    roles = set(responses["role"].unique())
    if not roles & {REFERENCE, MID_ANCHOR}:
        return (
            "There was no post-screening, because no signal had the role of hidden reference or mid anchor."
        )
    if screening.listeners.empty:
        return "There was no post-screening, because the listeners were not identified."
    rules = [
        f"the {ROLE_LABELS[role]} {direction} {SCREENING_RATING}"
        for role, direction in ((REFERENCE, "below"), (MID_ANCHOR, "above"))
        if role in roles
    ]
    excluded, listener_count = screening.excluded_listeners, len(screening.listeners)
    text = (
        f"Post-screening followed ITU-R BS.1534-3: a listener was excluded who rated {' or '.join(rules)} "
        f"on more than {MAX_FAILED_PERCENT}% of items. This excluded {len(excluded) or 'none'} of "
        f"{format_count(listener_count, 'listener')}{f' ({_list_names(excluded)})' if excluded else ''}."
    )
    if len(excluded) == listener_count:
        text += " So none of their ratings remains to be analysed."
    if MID_ANCHOR not in roles:
        text += " There was no mid anchor."
    if screening.skipped_items:
        text += (
            f" The mid-anchor rule skipped {format_count(len(screening.skipped_items), 'item')} on which "
            f"more than {MAX_ITEM_FAILED_PERCENT}% of listeners rated that anchor above {SCREENING_RATING} "
            f"({_list_names(screening.skipped_items)})."
        )
    return text


def _build_screening_table(screening: Screening) -> ReportBlock:
    def build_count_formatter(role: str) -> CellFormatter:
        return lambda row: f"{row[f'{role}_failed']} of {row[f'{role}_items']}"

    table = screening.listeners.assign(excluded=(screening.listeners["reason"] != "").astype(int))
    columns: dict[str, CellFormatter] = {
        "Listener": build_text_formatter("listener"),
        "Outcome": lambda row: f"Excluded: {row['reason']}" if row["reason"] else "Kept",
        f"Reference below {SCREENING_RATING}": build_count_formatter(REFERENCE),
    }
    if table[f"{MID_ANCHOR}_items"].any():
        columns[f"Mid anchor above {SCREENING_RATING}"] = build_count_formatter(MID_ANCHOR)
    return build_table_block(
        "mushra-screening",
        "Post-screening: the items on which each listener failed a rule. Excluded listeners are first.",
        table.sort_values("excluded", ascending=False, kind="stable"),
        columns,
        label_column_count=2,
        is_collapsed=not screening.excluded_listeners,
    )


def estimate_means(responses: pd.DataFrame) -> pd.DataFrame:
    """Estimate each condition's mean rating, with the columns of `estimate_condition_means`."""
    return _convert_to_logit_intervals(estimate_condition_means(responses, SCALE))


def _convert_to_logit_intervals(means: pd.DataFrame) -> pd.DataFrame:
    """Replace t intervals by those on the logit scale, because ratings near either end are skewed."""
    shares, low, high = (means[name] / MAX_RATING for name in ("estimate", "low", "high"))
    is_interior = shares.between(0, 1, inclusive="neither")
    shares = shares.where(is_interior)
    margins = np.maximum(shares - low, high - shares) / (shares * (1 - shares))  # one limit may be clipped
    limits = {
        name: (MAX_RATING * expit(logit(shares) + sign * margins)).where(is_interior, means[name])
        for name, sign in (("low", -1), ("high", 1))
    }
    return means.assign(**limits)


def _compute_quantiles(ratings: NDArray[np.float64], shares: NDArray[np.float64]) -> NDArray[np.float64]:
    """Compute quantiles. An integer stands for its rounding interval, so that ties widen no interval."""
    if (ratings % 1).any():
        return np.quantile(ratings, shares)
    counts = np.bincount(ratings.astype(int))
    values = np.flatnonzero(counts)
    upper_counts = np.cumsum(counts[values])
    indices = np.searchsorted(upper_counts, shares * len(ratings))
    quantiles = (
        values[indices] + 0.5 - (upper_counts[indices] - shares * len(ratings)) / counts[values[indices]]
    )
    return quantiles.clip(0, MAX_RATING)


def estimate_medians(responses: pd.DataFrame) -> pd.DataFrame:
    """Estimate each condition's median rating and quartiles, with Woodruff's 95% interval for the median.

    The limits are the quantiles at the limits of a cluster-robust interval for the share below the median.
    """
    counts, group_indices = count_responses(responses, ["condition"])
    ratings = responses["rating"].to_numpy(float)
    groups = pd.Series(ratings).groupby(group_indices)
    medians = groups.median().to_numpy()
    is_below = (1 + np.sign(medians[group_indices] - ratings)) / 2  # a tie counts as half
    shares = build_estimator(responses, group_indices).estimate_means(is_below)
    margins = np.minimum(shares["se"] * stdtrit(shares["df"], 1 - SIGNIFICANCE_LEVEL / 2), 0.5)
    limits = np.full((len(counts), 2), np.nan)
    for (index, values), margin in zip(groups, margins, strict=True):
        if not np.isnan(margin):
            low, high = _compute_quantiles(values.to_numpy(), 0.5 + np.array([-margin, margin]))
            limits[index] = min(low, medians[index]), max(high, medians[index])
    quartiles = {"q1": groups.quantile(0.25), "q3": groups.quantile(0.75)}
    return counts.assign(estimate=medians, low=limits[:, 0], high=limits[:, 1], **quartiles)


def _build_median_table(medians: pd.DataFrame) -> ReportBlock:
    columns = {
        "Condition": build_text_formatter("condition"),
        "Median": build_estimate_formatter(1),
        "Lower quartile": build_number_formatter("q1", 1),
        "Upper quartile": build_number_formatter("q3", 1),
        "Ratings": build_number_formatter("n"),
    }
    caption = "Median rating by condition, with 95% confidence intervals over listeners and items."
    return build_table_block("mushra-medians", caption, medians, columns)


def _build_rank_test_blocks(responses: pd.DataFrame, conditions: Sequence[str]) -> list[ReportBlock]:
    """Build the table of Wilcoxon tests on listener means, if any pair has enough listeners."""
    identified = responses[responses["listener"] != ""]
    means = identified.groupby(["listener", "condition"], observed=True)["rating"].mean().unstack()
    pairs, rows = list(combinations([name for name in conditions if name in means], 2)), []
    for first, second in pairs:
        with suppress(UnsuitableDataError):
            result = compare_two_samples(means[first], means[second])[-1]
            p_bonferroni = apply_bonferroni_correction(result.p, len(pairs))
            rows.append((first, second, result.test, result.n, result.statistic, result.p, p_bonferroni))
    if not rows:
        return []
    table = pd.DataFrame(rows, columns=["first", "second", "test", "n", "statistic", "p", "p_bonferroni"])
    columns: dict[str, CellFormatter] = {
        "Higher rank": build_text_formatter("first"),
        "Lower rank": build_text_formatter("second"),
        "Test": build_text_formatter("test"),
        "Listeners": build_text_formatter("n"),
        "Statistic": build_number_formatter("statistic", 1),
        "p": lambda row: format_p_value(row["p"]),
        "Corrected p": lambda row: format_p_value(row["p_bonferroni"]),
    }
    caption = (
        "Wilcoxon tests on listeners' mean ratings, with Bonferroni's correction. They generalise to other "
        "listeners, but not to other items."
    )
    return [
        build_table_block(
            "mushra-rank-tests", caption, table, columns, label_column_count=3, is_collapsed=True
        )
    ]


def _build_item_blocks(responses: pd.DataFrame, conditions: Sequence[str]) -> list[ReportBlock]:
    """Build the figure and tables of each item's means and differences, if conditions share items."""
    table, group_indices = count_responses(responses, ["item", "condition"])
    item_count, ratings = table["item"].nunique(), responses["rating"].to_numpy(float)
    if not 1 < item_count < len(table):
        return []
    means = build_estimator(responses, group_indices).estimate_means(ratings)
    means.loc[means["se"] ** 2 <= VARIANCE_TOLERANCE, ["low", "high"]] = np.nan
    table = table.assign(
        **_convert_to_logit_intervals(means[["estimate", "low", "high"]]),
        median=pd.Series(ratings).groupby(group_indices).median(),
    )
    blocks: list[ReportBlock] = []
    if item_count <= MAX_PLOTTED_ITEMS and len(conditions) <= MAX_DETAILED_CONDITIONS:
        grid = table.pivot(index="item", columns="condition", values="estimate")[conditions]
        caption = "Mean rating by item and condition."
        blocks.append(FigureBlock("mushra-items", caption, partial(_draw_item_means, grid)))
    columns = {
        "Condition": build_text_formatter("condition"),
        "Mean": build_estimate_formatter(1),
        "Median": build_number_formatter("median", 1),
        "Ratings": build_number_formatter("n"),
    }
    caption = "Ratings by item, with 95% confidence intervals over listeners."
    blocks.append(build_table_block("mushra-items", caption, table, columns, _format_item, is_collapsed=True))
    if item_count * len(conditions) ** 2 <= 2 * MAX_ITEM_PAIR_COUNT:
        blocks.append(_build_item_difference_table(responses, conditions))
    return blocks


def _format_item(row: pd.Series) -> str:
    return f"Item: {row['item']}"


def _build_item_difference_table(responses: pd.DataFrame, conditions: Sequence[str]) -> ReportBlock:
    item_indices, items = pd.factorize(responses["item"], sort=True)
    group_indices = item_indices * len(conditions) + pd.Index(conditions).get_indexer(responses["condition"])
    estimator = build_estimator(responses, group_indices, len(conditions))
    differences = estimator.estimate_differences(responses["rating"].to_numpy(float))
    first, second = np.triu_indices(len(conditions), 1)
    values, margins, p_values = (
        array[:, first, second].ravel()
        for array in (differences.differences, differences.compute_margins(), differences.compute_p_values())
    )
    table = pd.DataFrame(
        {
            "item": np.repeat(np.array(items, object), len(first)),
            "first": np.tile(np.array(conditions, object)[first], len(items)),
            "second": np.tile(np.array(conditions, object)[second], len(items)),
            **{"estimate": values, "low": values - margins, "high": values + margins, "p": p_values},
        }
    ).dropna(subset="estimate")
    table["p_bonferroni"] = np.minimum(table["p"] * table.groupby("item")["p"].transform("size"), 1)
    columns: dict[str, CellFormatter] = {
        "First": build_text_formatter("first"),
        "Second": build_text_formatter("second"),
        "Difference": build_estimate_formatter(1),
        "p": lambda row: format_p_value(row["p"]),
        "Corrected p": lambda row: format_p_value(row["p_bonferroni"]),
    }
    caption = "Differences within each item, over listeners. Bonferroni's correction is for the item's pairs."
    return build_table_block(
        "mushra-item-differences",
        caption,
        table,
        columns,
        _format_item,
        label_column_count=2,
        is_collapsed=True,
    )


def _draw_distributions(responses: pd.DataFrame, means: pd.DataFrame, figure: Figure) -> None:
    from babblelab.evaluation.plotting import COLOURS

    conditions, y = means["condition"].tolist(), np.arange(len(means))
    axes = create_row_axes(figure, conditions, 5.5)
    figure.set_figheight(0.9 + 0.32 * len(conditions))
    ratings = responses.groupby("condition", observed=True)["rating"]
    line_style = {"color": "#5F6368", "linewidth": 0.7}
    axes.boxplot(
        [ratings.get_group(condition).to_numpy() for condition in conditions],
        positions=y,
        widths=0.6,
        orientation="horizontal",
        manage_ticks=False,
        patch_artist=True,
        showcaps=False,
        boxprops={"facecolor": "#D9EAF4", "edgecolor": "#5F6368", "linewidth": 0.7},
        whiskerprops=line_style,
        medianprops={"color": "black", "linewidth": 1.2},
        flierprops={"marker": ".", "markersize": 2.5, "markerfacecolor": "#5F6368", "markeredgewidth": 0},
    )
    axes.hlines(y, means["low"], means["high"], COLOURS[1], linewidth=1.4, zorder=3)
    axes.scatter(means["estimate"], y, 12, COLOURS[1], marker="D", zorder=4)
    boundaries = np.linspace(0, MAX_RATING, len(BAND_LABELS) + 1)
    axes.set(xlabel=SCALE.label, xlim=(-2, MAX_RATING + 2), xticks=boundaries)
    axes.grid(axis="x")
    band_axis = axes.secondary_xaxis("top")
    band_axis.set_ticks((boundaries[:-1] + boundaries[1:]) / 2, BAND_LABELS)
    band_axis.tick_params(length=0)
    band_axis.spines["top"].set_visible(False)


def _draw_item_means(grid: pd.DataFrame, figure: Figure) -> None:
    from babblelab.evaluation.plotting import MAX_WIDTH_IN, format_label

    figure.set_size_inches(min(2.4 + 0.42 * grid.shape[1], MAX_WIDTH_IN), 1.2 + 0.19 * len(grid))
    axes, means = figure.subplots(), grid.to_numpy(float)
    axes.pcolormesh(means, cmap="viridis", vmin=0, vmax=MAX_RATING, edgecolors="white", linewidth=0.3)
    for row, column in np.argwhere(~np.isnan(means)):
        colour = "black" if means[row, column] > 0.6 * MAX_RATING else "white"
        text = f"{means[row, column]:.0f}"
        axes.text(
            column + 0.5, row + 0.5, text, color=colour, size=7, ha="center", va="center", in_layout=False
        )
    column_labels = [format_label(name, 24) for name in grid.columns]
    axes.set_xticks(
        np.arange(grid.shape[1]) + 0.5, column_labels, rotation=40, ha="right", rotation_mode="anchor"
    )
    axes.set_yticks(np.arange(len(grid)) + 0.5, [format_label(name) for name in grid.index])
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
