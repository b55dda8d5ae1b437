"""Identification: the proportion of each label along a continuum, and the boundaries between labels.

Labels are ordered by the mean position of the stimuli that received them. Of two adjacent labels, the upper
one is modelled, so that a slope is positive whatever the labels are called and wherever their buttons were.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from babblelab.evaluation.blocks import (
    CellFormatter,
    FigureBlock,
    ReportBlock,
    TableBlock,
    build_number_formatter,
    build_table_block,
    build_text_formatter,
    format_count,
)
from babblelab.evaluation.columns import (
    DEFAULT_CONDITION,
    IDENTIFICATION,
    get_text_column,
    map_distinct,
    parse_float_column,
)
from babblelab.evaluation.statistics.clustering import MIN_CLUSTERS, IndexArray
from babblelab.evaluation.statistics.psychometric import PsychometricFit, compute_curve
from babblelab.evaluation.statistics.sensitivity import ProportionEstimator
from babblelab.evaluation.tasks.estimation import (
    AnalysisContext,
    EstimationAnalysis,
    build_estimate_formatter,
    check_rows,
    count_responses,
    identify_listeners,
    require_columns,
)
from babblelab.evaluation.tasks.means import MAX_COMPARED_CONDITIONS, build_difference_table, rank_conditions
from babblelab.stimuli.tables import find_column

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from babblelab.evaluation.curves import Curve

MAX_LABEL_COUNT = 200
MAX_LEVEL_COUNT = 60  # more distinct positions are displayed in bins
BIN_COUNT = 20
MAX_CURVE_FIGURES = 12
MAX_LISTENER_PANELS = 24
PANEL_COLUMN_COUNT = 6
CONTRAST_COLUMNS = ["condition", "lower_label", "upper_label"]


class IdentificationAnalysis(EstimationAnalysis):
    """Labels without a correct answer. `parse_responses` returns `label` and the continuum's columns."""

    label = "identification"
    primary_measure = "boundary"

    def parse_responses(self, table: pd.DataFrame, source: str) -> pd.DataFrame:
        require_columns(table, ["response"], source)
        labels = _unify_spellings(map_distinct(table["response"], str.strip), table)
        check_rows(
            pd.Series(pd.factorize(labels)[0] < MAX_LABEL_COUNT, table.index),
            table["response"],
            source,
            f"exceeds the limit of {MAX_LABEL_COUNT} labels. For typed words, use the task dictation.",
        )
        choices = get_text_column(table, "choices")
        keys = list(zip(labels.tolist(), choices.tolist(), strict=True))
        is_offered = {
            (label, cell): not (label and cell)
            or label.casefold() in map(str.strip, cell.casefold().split("|"))
            for label, cell in set(keys)
        }
        is_valid = pd.Series([is_offered[key] for key in keys], table.index)
        check_rows(is_valid, table["response"], source, "is not among the row's choices.")
        return pd.DataFrame(
            {
                "label": convert_to_labels(labels),
                "continuum_column": convert_to_labels(get_text_column(table, "continuum_column")),
                "continuum_value": parse_optional_numbers(table, "continuum_value", source),
            }
        )

    def screen_listeners(self, responses: pd.DataFrame) -> tuple[pd.DataFrame, Sequence[ReportBlock]]:
        return drop_missing_responses(responses, responses["label"] == "")

    def estimate_measures(self, responses: pd.DataFrame, context: AnalysisContext) -> pd.DataFrame:
        results = IdentificationResults(responses, context)
        if not results.has_continuum:
            rates = estimate_label_rates(responses, ["condition"])
            return rates.assign(measure="proportion:" + rates["label"])
        fits = results.fits
        suffixes = (":" + fits["lower_label"] + "|" + fits["upper_label"]).where(
            fits["is_one_of_several"], ""
        )
        tables = [
            fits[["condition", "n", "listeners"]].assign(
                measure=name + suffixes,
                estimate=fits[name],
                low=fits[f"{name}_low"],
                high=fits[f"{name}_high"],
            )
            for name in ("boundary", "slope")
        ]
        return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)

    def build_blocks(
        self, responses: pd.DataFrame, estimates: pd.DataFrame, context: AnalysisContext
    ) -> Sequence[ReportBlock]:
        results = IdentificationResults(responses, context)
        if results.has_continuum:
            return list(_build_continuum_blocks(results))
        return [
            "To fit boundaries and slopes, name the numeric column of the continuum with --x, or with the "
            "key `continuum` in the study file.",
            _build_rate_table(
                estimate_label_rates(responses, ["condition", "stimulus"]), "stimulus", "stimulus"
            ),
        ]

    def describe_methods(self, responses: pd.DataFrame) -> str:
        if responses[["x", "continuum_value"]].isna().all(axis=None):
            return "Proportions of identification responses have cluster-robust 95% Wilson intervals."
        return (
            "Identification responses were pooled by condition and fitted by logistic regression on the "
            "position on the continuum, without guess or lapse rates. The boundary is the position at which "
            "two adjacent labels are equally likely, and the slope is in logits per unit. Their 95% "
            "intervals are cluster-robust over listeners, and over items and talkers if at least "
            f"{MIN_CLUSTERS} span the continuum."
        )


def convert_to_labels(column: pd.Series) -> pd.Series:
    """Convert a column of text to the categorical type that the report's loader can concatenate."""
    codes, labels = pd.factorize(column.fillna("").astype(str))
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(labels, object)), column.index)


def format_condition(row: pd.Series) -> str:
    """Return the heading of a table's row."""
    return str(row["condition"])


def parse_optional_numbers(table: pd.DataFrame, name: str, source: str) -> pd.Series:
    """Return the column that matches `name` in any spelling as floats, or NaN if there is none."""
    return parse_float_column(table, find_column(table, name) or name, source)


def drop_missing_responses(
    responses: pd.DataFrame, is_missing: pd.Series
) -> tuple[pd.DataFrame, Sequence[ReportBlock]]:
    """Remove the trials without a response, and return the others with a paragraph that counts them."""
    if not is_missing.any():
        return responses, ()
    note = f"{format_count(int(is_missing.sum()), 'trial')} had no response and did not count."
    return responses[~is_missing].reset_index(drop=True), [note]


def _unify_spellings(labels: pd.Series, table: pd.DataFrame) -> pd.Series:
    """Merge labels that differ in case, unless case is what distinguishes them, as in SAMPA's s and S."""
    spellings = labels[labels != ""].value_counts().index.tolist()
    label_sets = [set(cell.split("|")) for cell in get_text_column(table, "choices").unique()]
    has_case_contrast = any(len({label.casefold() for label in cell}) < len(cell) for cell in label_sets)
    most_frequent = {label.casefold(): label for label in reversed(spellings)}
    if has_case_contrast or len(most_frequent) < 2:
        return labels
    return map_distinct(labels, lambda label: most_frequent.get(label.casefold(), label))


def estimate_label_rates(responses: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """Return the proportion of each of a condition's labels in each group. `by` starts with `condition`."""
    counts, groups = count_responses(responses, by)
    estimator = ProportionEstimator(groups, identify_listeners(responses))
    tables = []
    for label, conditions in responses.groupby("label", observed=True)["condition"]:
        rates = estimator.estimate_rates((responses["label"] == label).to_numpy(float))
        tables.append(counts.assign(label=label, **rates)[counts["condition"].isin(conditions.unique())])
    return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)


@dataclass(frozen=True)
class IdentificationResults:
    """The fits and curves of some identification responses.

    The labels to contrast depend on all of the listener kind's responses, so that they are the same for every
    listener and for every level of `--by`.
    """

    all_responses: pd.DataFrame
    context: AnalysisContext

    @cached_property
    def _task_responses(self) -> pd.DataFrame:
        return self.context.responses_by_task.get(IDENTIFICATION, self.all_responses)

    @cached_property
    def _x_column(self) -> str:
        return "x" if self._task_responses["x"].notna().any() else "continuum_value"

    @cached_property
    def x_name(self) -> str:
        """The user's name for the continuum's column."""
        if self._x_column == "x":
            return self.context.x_name
        return ", ".join(filter(None, self._task_responses["continuum_column"].unique())) or self._x_column

    @cached_property
    def _has_condition_per_step(self) -> bool:
        level_counts = self._task_responses.groupby("condition", observed=True)[self._x_column].nunique()
        return bool(level_counts.max() == 1 and self._task_responses[self._x_column].nunique() > 1)

    @cached_property
    def has_continuum(self) -> bool:
        """Whether any response has a position on the continuum."""
        return len(self.responses) > 0

    @cached_property
    def responses(self) -> pd.DataFrame:
        """The responses that have a position, as `x`. Conditions that only name the steps are pooled."""
        return self._locate_responses(self.all_responses)

    def _locate_responses(self, responses: pd.DataFrame) -> pd.DataFrame:
        x = responses[self._x_column]
        responses = responses.assign(x=x)[np.isfinite(x) & (responses["label"] != "")].reset_index(drop=True)
        if self._has_condition_per_step:
            responses["condition"] = pd.Categorical([DEFAULT_CONDITION] * len(responses))
        return responses

    @cached_property
    def contrasts(self) -> pd.DataFrame:
        """The `CONTRAST_COLUMNS` of each boundary.

        A label has boundaries only if it is the most frequent response at some position, or if it is needed
        to make two. Stray responses thus have none.
        """
        responses = self._locate_responses(self._task_responses)
        centred_x = responses["x"] - responses.groupby("condition", observed=True)["x"].transform("mean")
        mean_x = centred_x.groupby(responses["label"], observed=True).mean().round(9).to_dict()
        counts = _bin_positions(responses).groupby(["condition", "x", "label"], observed=True).size()
        frequent_labels = responses["label"].value_counts().loc[lambda totals: totals > 0].index.tolist()
        rows = []
        for condition, cells in counts.sort_values(ascending=False).groupby("condition", observed=True):
            labels = cells.groupby("x").head(1).index.get_level_values("label").unique().tolist()
            if len(labels) < 2:
                totals = cells.groupby("label", observed=True).sum().sort_values(ascending=False)
                labels = list(dict.fromkeys([*labels, *totals.index, *frequent_labels]))[:2]
            ordered_labels = sorted(labels, key=lambda label: (mean_x[label], label))
            pairs = list(pairwise(ordered_labels)) or [("", ordered_labels[0])]
            rows += [(condition, lower, upper, len(pairs) > 1) for lower, upper in pairs]
        return pd.DataFrame(rows, columns=[*CONTRAST_COLUMNS, "is_one_of_several"])

    @cached_property
    def contrast_responses(self) -> pd.DataFrame:
        """Each response, once for each `contrast` (a row of `contrasts`) that has its label."""
        names = ["listener_kind", "condition", "listener", "item", "talker", "label", "x"]
        sides = [
            self.contrasts[["condition"]].assign(
                label=self.contrasts[column], is_upper=float(is_upper), contrast=self.contrasts.index
            )
            for is_upper, column in enumerate(CONTRAST_COLUMNS[1:])
        ]
        return self.responses[names].merge(pd.concat(sides), on=["condition", "label"])

    def _fit_groups(self, by: Sequence[str]) -> tuple[pd.DataFrame, PsychometricFit]:
        responses = self.contrast_responses
        counts, groups = count_responses(responses, by)
        is_pooled = "listener" not in by
        fit = PsychometricFit(
            groups,
            responses["x"].to_numpy(float),
            responses["is_upper"].to_numpy(float),
            listeners=identify_listeners(responses) if is_pooled else None,
            items=_get_spanning_clusters(responses, "item") if is_pooled else None,
            talkers=_get_spanning_clusters(responses, "talker") if is_pooled else None,
        )
        table = self.contrasts.iloc[counts["contrast"]].reset_index(drop=True)
        fit_table = fit.build_table().rename(columns=lambda name: name.replace("threshold", "boundary"))
        return pd.concat([table, counts, fit_table], axis=1), fit

    @cached_property
    def _pooled_fit(self) -> tuple[pd.DataFrame, PsychometricFit]:
        return self._fit_groups(["contrast"])

    @property
    def fits(self) -> pd.DataFrame:
        """`PsychometricFit.build_table` for each contrast, with `boundary` in place of `threshold`."""
        return self._pooled_fit[0]

    @cached_property
    def listener_fits(self) -> pd.DataFrame:
        """As `fits`, for each contrast and identified listener."""
        fits = self._fit_groups(["contrast", "listener"])[0]
        return fits[fits["listener"] != ""]

    @cached_property
    def label_rates(self) -> pd.DataFrame:
        """The proportion of each label, by condition and position."""
        return estimate_label_rates(_bin_positions(self.responses), ["condition", "x"])

    def compare_boundaries(self) -> pd.DataFrame:
        """Return the differences between the conditions' boundaries, as `rank_conditions` lists them."""
        estimates = self.fits.assign(estimate=self.fits["boundary"])
        return rank_conditions(estimates, self._pooled_fit[1].compare_thresholds())[1].dropna(
            subset="estimate"
        )

    def build_curves(self, condition: str) -> list[Curve]:
        """Build the fitted curve of a condition with two labels, or else each label's response curve."""
        from babblelab.evaluation.curves import Curve  # imports matplotlib

        rates = self.label_rates[self.label_rates["condition"] == condition]
        fits = self.fits[self.fits["condition"] == condition]
        if len(fits) != 1 or rates["label"].nunique() > 2:
            curves = [Curve(str(label), points) for label, points in rates.groupby("label")]
            return sorted(
                curves, key=lambda curve: np.average(curve.points["x"], weights=curve.points["estimate"])
            )
        fit = fits.iloc[0]
        points = rates[rates["label"] == fit["upper_label"]]
        if points.empty:  # every response was the lower label
            points = rates.assign(
                estimate=1 - rates["estimate"], low=1 - rates["high"], high=1 - rates["low"]
            )
        listener_fits = self.listener_fits[self.listener_fits["condition"] == condition]
        return [
            Curve(
                fit["upper_label"],
                points,
                fit.rename(_restore_fit_name),
                listener_fits.rename(columns=_restore_fit_name) if len(listener_fits) > 1 else None,
            )
        ]


def _restore_fit_name(name: str) -> str:
    return name.replace("boundary", "threshold")


def _get_spanning_clusters(responses: pd.DataFrame, name: str) -> IndexArray | None:
    """Return the codes of the column `name`, unless its values are too few or only name single stimuli."""
    level_counts = responses.groupby(name, observed=True)["x"].nunique()
    return responses[name].cat.codes.to_numpy() if (level_counts > 1).sum() >= MIN_CLUSTERS else None


def _bin_positions(responses: pd.DataFrame) -> pd.DataFrame:
    """If there are more than `MAX_LEVEL_COUNT` positions, replace each by the mean of its quantile bin."""
    x = responses["x"]
    if x.nunique() <= MAX_LEVEL_COUNT:
        return responses
    return responses.assign(x=x.groupby(np.ceil(BIN_COUNT * x.rank(pct=True))).transform("mean"))


def _count_decimals(magnitudes: pd.Series, digit_count: int) -> int:
    """Return the number of decimals that shows the largest of `magnitudes` to `digit_count` digits."""
    magnitude = magnitudes.abs().max()
    return min(max(digit_count - 1 - math.floor(math.log10(magnitude)), 0), 8) if magnitude > 0 else 2


def _build_continuum_blocks(results: IdentificationResults) -> Iterator[ReportBlock]:
    fits, listener_fits, x_name = results.fits, results.listener_fits, results.x_name
    yield from _build_curve_figures(results)
    decimals = _count_decimals(fits["x_max"] - fits["x_min"], 4)
    slope_decimals = _count_decimals(fits["slope"], 3)
    columns: dict[str, CellFormatter] = {
        "Labels": _format_contrast,
        "Fit": build_text_formatter("status"),
        f"Boundary ({x_name})": _build_fit_formatter("boundary", decimals),
        "Slope": _build_fit_formatter("slope", slope_decimals),
        "Responses": build_number_formatter("n"),
    }
    caption = (
        "Boundaries and slopes, with 95% confidence intervals. A slope is the change in the log-odds of the "
        f"second label, against the first, per unit of {x_name}. The second label is the one that higher "
        f"values received over all conditions. With fewer than {MIN_CLUSTERS} listeners and items, intervals "
        "assume independent trials."
    )
    internal_columns = ["contrast", "is_one_of_several", "guess_rate", "lapse_rate"]
    yield build_table_block(
        "identification-boundaries",
        caption,
        fits.drop(columns=internal_columns),
        {"Condition": build_text_formatter("condition")}
        | columns
        | {"Listeners": build_number_formatter("listeners")},
        label_column_count=3,
    )
    can_compare = 2 <= len(fits) <= MAX_COMPARED_CONDITIONS and not fits["is_one_of_several"].any()
    if can_compare and len(pairs := results.compare_boundaries()):
        yield build_difference_table("identification-differences", "Boundary", pairs, decimals)
    if len(listener_fits):
        yield _build_listener_summary(listener_fits, decimals, slope_decimals)
        yield _build_listener_figure(results)
        yield build_table_block(
            "identification-listeners",
            "Each listener's boundary and slope. A listener without inconsistent responses has a step "
            "function, whose slope is infinite.",
            listener_fits.drop(columns=[*internal_columns, "listeners"]),
            {"Listener": build_text_formatter("listener")} | columns,
            format_condition,
            label_column_count=3,
            is_collapsed=True,
        )
    yield _build_rate_table(results.label_rates, "x", x_name)
    if omitted_count := len(results.all_responses) - len(results.responses):
        yield f"{format_count(omitted_count, 'response')} had no value of {x_name} and did not count."


def _build_listener_summary(listener_fits: pd.DataFrame, decimals: int, slope_decimals: int) -> TableBlock:
    summary = listener_fits.groupby(CONTRAST_COLUMNS, sort=False, as_index=False).agg(
        boundaries=("boundary", "count"),
        boundary_mean=("boundary", "mean"),
        boundary_sd=("boundary", "std"),
        slope_median=("slope", "median"),
    )
    columns: dict[str, CellFormatter] = {
        "Condition": build_text_formatter("condition"),
        "Labels": _format_contrast,
        "Listeners with a boundary": build_number_formatter("boundaries"),
        "Mean boundary": build_number_formatter("boundary_mean", decimals),
        "SD": build_number_formatter("boundary_sd", decimals),
        "Median finite slope": build_number_formatter("slope_median", slope_decimals),
    }
    caption = "Listeners' own fits. Where their boundaries differ, the pooled slope is shallower than theirs."
    return build_table_block(
        "identification-listener-summary", caption, summary, columns, label_column_count=2
    )


def _format_contrast(row: pd.Series) -> str:
    return " to ".join(filter(None, (row["lower_label"], row["upper_label"])))


def _build_fit_formatter(name: str, decimals: int) -> CellFormatter:
    format_estimate = build_estimate_formatter(decimals, prefix=f"{name}_")
    return lambda row: format_estimate(row.rename({name: f"{name}_estimate"}))


def _build_rate_table(rates: pd.DataFrame, column: str, name: str) -> TableBlock:
    def format_level(row: pd.Series) -> str:
        return f"{row[column]:g}" if column == "x" else str(build_text_formatter(column)(row))

    columns: dict[str, CellFormatter] = {
        f"Stimulus ({name})" if column == "x" else "Stimulus": format_level,
        "Label": build_text_formatter("label"),
        "Responses (%)": build_estimate_formatter(1, 100),
        "Trials": build_number_formatter("n"),
    }
    return build_table_block(
        "identification-proportions",
        f"The proportion of each label by {name}, with 95% confidence intervals.",
        rates,
        columns,
        format_condition,
        label_column_count=2,
        is_collapsed=column == "x",
    )


def _build_curve_figures(results: IdentificationResults) -> Iterator[FigureBlock]:
    """Build one figure of the conditions that share a fitted label, and one for each other condition."""
    from babblelab.evaluation.curves import MAX_CURVES, Curve, draw_curves

    fitted_curves: dict[str, list[Curve]] = {}
    figures: list[tuple[str, str, list[Curve], str]] = []
    conditions = results.fits["condition"].unique().tolist()
    for condition in conditions[:MAX_CURVES]:
        curves = results.build_curves(condition)
        if (curve := curves[0]).fit is None:
            caption = f"The proportion of each label in {condition}, with 95% confidence intervals."
            figures.append((f"identification-labels-{condition}", caption, curves, "Responses (%)"))
        else:
            named_curve = Curve(condition, curve.points, curve.fit, curve.individual_fits)
            fitted_curves.setdefault(curve.label, []).append(named_curve)
    caption = (
        "Identification functions. Points are proportions with 95% confidence intervals, bold lines are "
        "pooled fits, faint lines are single listeners, and dashed lines mark the boundaries."
    )
    if len(conditions) > MAX_CURVES:
        caption += f" The first {MAX_CURVES} of {len(conditions):,} conditions are shown."
    fitted_figures = [
        ("identification-curves", caption, curves, f"\u201c{label}\u201d responses (%)")
        for label, curves in fitted_curves.items()
    ]
    for name, caption, curves, y_label in [*fitted_figures, *figures][:MAX_CURVE_FIGURES]:
        yield FigureBlock(
            name, caption, partial(draw_curves, curves=curves, x_label=results.x_name, y_label=y_label)
        )


def _build_listener_figure(results: IdentificationResults) -> FigureBlock:
    listeners = results.listener_fits["listener"].unique().tolist()
    caption = (
        "Each listener's proportions of the second label and fitted functions, with one colour per row of "
        "the table of boundaries."
    )
    if len(listeners) > MAX_LISTENER_PANELS:
        caption += f" It shows {MAX_LISTENER_PANELS} of {len(listeners):,}, evenly spaced in the table."
        listeners = [
            listeners[rank * len(listeners) // MAX_LISTENER_PANELS] for rank in range(MAX_LISTENER_PANELS)
        ]
    draw = partial(_draw_listener_panels, results, listeners)
    return FigureBlock("identification-listeners", caption, draw, is_collapsed=True)


def _draw_listener_panels(results: IdentificationResults, listeners: Sequence[str], figure: Figure) -> None:
    from babblelab.evaluation.plotting import COLOURS, MAX_WIDTH_IN, format_label

    column_count = min(len(listeners), PANEL_COLUMN_COUNT)
    row_count = math.ceil(len(listeners) / column_count)
    figure.set_size_inches(min(MAX_WIDTH_IN, 1 + 1.4 * column_count), 0.4 + 1.15 * row_count)
    panels = figure.subplots(row_count, column_count, sharex=True, sharey=True, squeeze=False).ravel()
    responses, fits = _bin_positions(results.contrast_responses), results.listener_fits
    for axes in panels[len(listeners) :]:
        axes.remove()
    for index, (axes, listener) in enumerate(zip(panels, listeners, strict=False)):
        rates = responses[responses["listener"] == listener].groupby(["contrast", "x"])["is_upper"].mean()
        for _, fit in fits[fits["listener"] == listener].head(len(COLOURS)).iterrows():
            colour, points = COLOURS[fit["contrast"] % len(COLOURS)], 100 * rates[fit["contrast"]]
            grid = np.linspace(fit["x_min"], fit["x_max"], 60)
            line_style = ":" if fit[["boundary", "slope"]].isna().any() else "none"
            axes.plot(points, color=colour, marker="o", markersize=2, linestyle=line_style, linewidth=0.8)
            axes.plot(
                grid, 100 * compute_curve(fit.rename(_restore_fit_name), grid), color=colour, linewidth=0.9
            )
        axes.set(ylim=(-5, 105), yticks=(0, 50, 100))
        axes.set_title(format_label(listener, 14), fontsize=7, weight="normal")
        axes.tick_params(labelbottom=index + column_count >= len(listeners))
    figure.supxlabel(format_label(results.x_name, 60), fontsize=8)
    figure.supylabel("Responses (%)", fontsize=8)
