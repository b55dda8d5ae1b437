"""ABX, AX and oddity: proportion correct, d', bias, binomial tests and the discrimination function."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from babblelab.evaluation.blocks import (
    CellFormatter,
    FigureBlock,
    ReportBlock,
    build_number_formatter,
    build_percent_formatter,
    build_table_block,
    build_text_formatter,
    format_p_value,
)
from babblelab.evaluation.columns import (
    FALSE_FLAGS,
    IDENTIFICATION,
    TRUE_FLAGS,
    get_text_column,
    map_distinct,
)
from babblelab.evaluation.statistics import sensitivity
from babblelab.evaluation.statistics.clustering import MIN_CLUSTERS
from babblelab.evaluation.statistics.sensitivity import (
    UNKNOWN_TARGET,
    DecisionModel,
    ProportionEstimator,
    SensitivityEstimator,
    compute_binomial_p_values,
)
from babblelab.evaluation.tasks.estimation import (
    AnalysisContext,
    EstimationAnalysis,
    build_estimate_formatter,
    check_rows,
    count_responses,
    identify_listeners,
    require_columns,
)
from babblelab.evaluation.tasks.identification import (
    IdentificationResults,
    convert_to_labels,
    drop_missing_responses,
    format_condition,
    parse_optional_numbers,
)
from babblelab.evaluation.tasks.means import build_estimate_figure
from babblelab.stimuli.table_parsing import normalise_column_name
from babblelab.stimuli.tables import find_column

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from babblelab.evaluation.curves import Curve

PROPORTION_CORRECT, D_PRIME, BIAS = "proportion_correct", "d_prime", "bias"
SIGNIFICANCE_LEVELS = {"significant_05": 0.05, "significant_01": 0.01}
MISSING_CELLS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none"})
OUTCOME_CELLS = (
    dict.fromkeys((*TRUE_FLAGS, "correct", "right"), 1.0)
    | dict.fromkeys((*FALSE_FLAGS, "incorrect", "wrong"), 0.0)
    | dict.fromkeys(MISSING_CELLS, np.nan)
)
MAX_CURVE_ROWS = 8
POSITION_DECIMALS = 9


class _CurveRow(NamedTuple):
    """One condition's panels. `points` has `midpoint`, `estimate`, `low`, `high` and `predicted`."""

    condition: str
    points: pd.DataFrame
    identification_curves: Sequence[Curve]


class DiscriminationAnalysis(EstimationAnalysis):
    """What the three paradigms share.

    `parse_responses` returns `correct`; the indices in `options` of the target and the response, as
    `target_option` and `response_option` (NaN where unknown); and the columns that describe the pair.

    Attributes:
        guess_rate: The proportion correct at chance.
        options: The accepted spellings of each response option, in the order of their numbers.
        models: The decision model of each measure of d'.
        signal_option: The option whose trials give the hit rate, or None if there are more than two options.
        bias_text: What a positive bias means.
    """

    primary_measure = PROPORTION_CORRECT
    value_column = "correct"
    guess_rate: float
    options: tuple[tuple[str, ...], ...]
    models: ClassVar[Mapping[str, DecisionModel]]
    signal_option: int | None = None
    bias_text = ""

    def parse_responses(self, table: pd.DataFrame, source: str) -> pd.DataFrame:
        targets, responses = (_normalise_cells(table, name) for name in ("target", "response"))
        has_targets, has_responses = (targets != "").any(), (responses != "").any()
        option_indices = self._index_options(targets, responses)
        target_options, response_options = (cells.map(option_indices) for cells in (targets, responses))
        option_names = ", ".join(spellings[0] for spellings in self.options)
        if "correct" in table and not (has_targets and has_responses):
            correct = _normalise_cells(table, "correct")
            check_rows(correct.isin(list(OUTCOME_CELLS)), table["correct"], source, "is not 1 or 0.")
            correct = correct.map(OUTCOME_CELLS).astype(float)
            if len(self.options) == 2:
                target_options = target_options.fillna((response_options + 1 - correct) % 2)
        else:
            require_columns(table, ["response", "target"], source)
            check_rows(targets != "", table["target"], source, "is missing. Give the correct option.")
            if target_options.notna().any():
                problem = f"is not one of the options {option_names}, or their numbers."
                check_rows(target_options.notna(), table["target"], source, problem)
                check_rows(response_options.notna() | (responses == ""), table["response"], source, problem)
                is_correct = response_options == target_options
            else:  # the options have other names, such as those of the stimuli
                is_valid = responses.isin([*targets.unique(), ""])
                check_rows(is_valid, table["response"], source, "is not the target of any trial.")
                is_correct = responses == targets
            correct = is_correct.astype(float).mask(responses == "")
        positions = {
            name: parse_optional_numbers(table, name, source)
            for name in ("pair_low", "pair_high", "midpoint")
        }
        positions["midpoint"] = positions["midpoint"].fillna(
            (positions["pair_low"] + positions["pair_high"]) / 2
        )
        return pd.DataFrame(
            {
                "correct": correct,
                "target_option": target_options.astype(float),
                "response_option": response_options.astype(float),
                "has_named_options": self._find_named_options(targets, responses).astype(float),
                "pair": convert_to_labels(get_text_column(table, find_column(table, "pair") or "pair")),
                "continuum_column": convert_to_labels(get_text_column(table, "continuum_column")),
                **positions,
            }
        )

    def _index_options(self, targets: pd.Series, responses: pd.Series) -> dict[str, int]:
        """Map each spelling to its option. Numbers count from 1, or from 0 if a target is 0."""
        first_number = 0 if ((targets if (targets != "").any() else responses) == "0").any() else 1
        return {
            spelling.casefold(): index
            for index, spellings in enumerate(self.options)
            for spelling in (*spellings, str(first_number + index))
        }

    def _find_named_options(self, targets: pd.Series, responses: pd.Series) -> pd.Series:
        """Return True where the cells say which option is which."""
        return pd.Series(True, targets.index)

    def screen_listeners(self, responses: pd.DataFrame) -> tuple[pd.DataFrame, Sequence[ReportBlock]]:
        return drop_missing_responses(responses, responses["correct"].isna())

    def estimate_groups(self, responses: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
        """Return a row per group, with each measure's `NAME_estimate`, `NAME_low` and `NAME_high`."""
        table, groups = count_responses(responses, by)
        estimator = ProportionEstimator(groups)
        if "listener" not in by:
            items, talkers = (responses[name].cat.codes.to_numpy() for name in ("item", "talker"))
            estimator = ProportionEstimator(groups, identify_listeners(responses), items, talkers)
        correct, options = responses["correct"].to_numpy(float), responses["target_option"].to_numpy(float)
        targets = np.full(len(responses), UNKNOWN_TARGET)
        if self.signal_option is not None:
            targets = np.where(np.isnan(options), UNKNOWN_TARGET, options == self.signal_option)
        sensitivity_estimator = SensitivityEstimator(estimator, correct, targets)
        measures = {PROPORTION_CORRECT: sensitivity_estimator.estimate_proportions_correct()}
        measures |= {
            name: sensitivity_estimator.estimate_d_primes(model) for name, model in self.models.items()
        }
        table["n_correct"] = np.bincount(groups, correct).round().astype(int)
        if self.signal_option is not None:
            measures[BIAS] = sensitivity_estimator.estimate_biases()
            table["hit_rate"] = sensitivity_estimator.hit_rates
            table["false_alarm_rate"] = sensitivity_estimator.false_alarm_rates
        tables = [table, *(estimates.add_prefix(f"{name}_") for name, estimates in measures.items())]
        return self._mask_undetermined(pd.concat(tables, axis=1), responses, groups)

    def _mask_undetermined(
        self, table: pd.DataFrame, responses: pd.DataFrame, groups: np.ndarray
    ) -> pd.DataFrame:
        """Set the cells of `table` that a group's responses do not determine to NaN."""
        return table

    def estimate_measures(self, responses: pd.DataFrame, context: AnalysisContext) -> pd.DataFrame:
        table = self.estimate_groups(responses, ["condition"])
        tables = [
            table[["condition", "n", "listeners"]].assign(
                measure=name, **{limit: table[f"{name}_{limit}"] for limit in ("estimate", "low", "high")}
            )
            for name in (PROPORTION_CORRECT, *self.models, *([BIAS] if _has_bias(table) else []))
        ]
        return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)

    def build_blocks(
        self, responses: pd.DataFrame, estimates: pd.DataFrame, context: AnalysisContext
    ) -> Sequence[ReportBlock]:
        task = str(responses["task"].iloc[0])
        rates = estimates[estimates["measure"] == PROPORTION_CORRECT]
        rate_figure = build_estimate_figure(
            f"{task}-conditions",
            "Correct responses by condition, with 95% confidence intervals. The dashed line is chance.",
            rates.assign(**{name: 100 * rates[name] for name in ("estimate", "low", "high")}),
            "Correct (%)",
            limits=(0, 100),
            null_value=100 * self.guess_rate,
        )
        return [
            *(list(self._build_curve_blocks(responses, context, task)) or [rate_figure]),
            *self._build_tables(responses, task),
        ]

    def _list_measure_columns(
        self, table: pd.DataFrame, has_all_models: bool = False
    ) -> dict[str, CellFormatter]:
        columns = {"Correct (%)": build_estimate_formatter(1, 100, f"{PROPORTION_CORRECT}_")}
        for name in self.models if has_all_models else [D_PRIME]:
            header = "d\u2032" if name == D_PRIME else f"d\u2032, {self.models[name].label}"
            columns[header] = build_estimate_formatter(prefix=f"{name}_")
        if _has_bias(table):
            columns["Bias"] = build_estimate_formatter(prefix=f"{BIAS}_")
        return columns | {"Trials": build_number_formatter("n")}

    def _build_tables(self, responses: pd.DataFrame, task: str) -> Iterator[ReportBlock]:
        table = self.estimate_groups(responses, ["condition"])
        listeners = self.estimate_groups(responses, ["condition", "listener"]).drop(columns="listeners")
        correct_counts, counts = (listeners[name].to_numpy() for name in ("n_correct", "n"))
        listeners["p"] = compute_binomial_p_values(correct_counts, counts, self.guess_rate)
        columns = {"Condition": build_text_formatter("condition")} | self._list_measure_columns(
            table, has_all_models=True
        )
        caption = (
            f"Estimates by condition, with 95% confidence intervals. d\u2032 assumes the "
            f"{self.models[D_PRIME].label} model. It is 0 at or below chance, and a lower bound for a "
            f"perfect score. With fewer than {MIN_CLUSTERS} listeners and items, intervals assume "
            "independent trials."
        )
        if _has_bias(table):
            caption += f" A positive bias (the criterion c) favours {self.bias_text}."
        yield build_table_block(f"{task}-conditions", caption, table, columns)
        yield from self._describe_undetermined(table)
        if table["listeners"].any():
            yield _build_significance_table(listeners[listeners["listener"] != ""], task)
        yield build_table_block(
            f"{task}-listeners",
            "Estimates by listener, with exact one-sided binomial tests against chance "
            f"({self.guess_rate:.1%}). The p-values are not corrected for multiple tests.",
            listeners,
            {"Listener": build_text_formatter("listener")}
            | self._list_measure_columns(listeners)
            | {"Correct": build_number_formatter("n_correct"), "p": lambda row: format_p_value(row["p"])},
            format_condition,
            is_collapsed=len(listeners) > len(table),
        )
        if responses["midpoint"].isna().all() and responses["pair"].nunique() > len(table):
            pairs = self.estimate_groups(responses, ["condition", "pair"])
            yield build_table_block(
                f"{task}-pairs",
                "Estimates by pair, with 95% confidence intervals.",
                pairs,
                {"Pair": build_text_formatter("pair")} | self._list_measure_columns(pairs),
                format_condition,
            )

    def _describe_undetermined(self, table: pd.DataFrame) -> Iterator[str]:
        """Yield the reason for any estimate that `_mask_undetermined` has removed."""
        yield from ()

    def _build_curve_blocks(
        self, responses: pd.DataFrame, context: AnalysisContext, task: str
    ) -> Iterator[ReportBlock]:
        """Build the discrimination function, beside the identification function if it has the same axis."""
        identification = None
        if IDENTIFICATION in context.responses_by_task:
            identification = IdentificationResults(context.responses_by_task[IDENTIFICATION], context)
            if not identification.has_continuum:
                identification = None
        if identification and responses["midpoint"].isna().all():
            responses = responses.assign(midpoint=responses["x"])
        if (responses := responses[responses["midpoint"].notna()].reset_index(drop=True)).empty:
            return
        x_name = ", ".join(filter(None, responses["continuum_column"].unique()))
        if identification and normalise_column_name(x_name) not in (
            "",
            normalise_column_name(identification.x_name),
        ):
            identification = None
        x_name = identification.x_name if identification else x_name or "position"
        points = self.estimate_groups(responses, ["condition", "midpoint"])
        points["predicted"] = np.nan
        if identification:
            predictions = predict_discrimination(responses, identification.responses, self.guess_rate)
            groups = predictions.groupby([responses["condition"], responses["midpoint"]], observed=True)
            points["predicted"] = groups.mean().to_numpy()
        yield self._build_curve_figure(points, identification, task, x_name)
        columns: dict[str, CellFormatter] = {f"Midpoint ({x_name})": lambda row: f"{row['midpoint']:g}"}
        if points["predicted"].notna().any():
            columns["Predicted (%)"] = build_percent_formatter("predicted")
        columns |= self._list_measure_columns(points)
        caption = "Estimates by the midpoint of the pair, with 95% confidence intervals."
        yield build_table_block(f"{task}-continuum", caption, points, columns, format_condition)

    def _build_curve_figure(
        self, points: pd.DataFrame, identification: IdentificationResults | None, task: str, x_name: str
    ) -> FigureBlock:
        points = points.rename(columns=lambda name: name.removeprefix(f"{PROPORTION_CORRECT}_"))
        conditions, rows = points["condition"].unique().tolist(), []
        for condition in conditions[:MAX_CURVE_ROWS]:
            curves = []
            if identification and (match := _match_condition(condition, identification.responses)):
                curves = identification.build_curves(match)
            rows.append(_CurveRow(condition, points[points["condition"] == condition], curves))
        caption = "Discrimination by the midpoint of the pair, with 95% confidence intervals."
        if any(row.identification_curves for row in rows):
            caption = f"Left: identification. Right: {caption}"
        if points["predicted"].notna().any():
            caption += (
                " The prediction is the Haskins model's, in which a listener discriminates two stimuli "
                "only by labelling them differently."
            )
        if len(conditions) > len(rows):
            caption += f" The first {len(rows)} of {len(conditions):,} conditions are shown."
        return FigureBlock(f"{task}-continuum", caption, partial(_draw_curves, rows, x_name, self.guess_rate))

    def describe_methods(self, responses: pd.DataFrame) -> str:
        source = "proportion correct"
        if self.signal_option is not None and responses["target_option"].notna().all():
            source = "hit and false-alarm rates"
        return (
            f"In the {self.label} task, d\u2032 was computed from the pooled {source} under the "
            f"{self.models[D_PRIME].label} model, with rates of 0 and 1 replaced by 1/(2n) and "
            "1 \u2212 1/(2n). The 95% intervals are cluster-robust over listeners, items and talkers. Each "
            "listener was compared with chance by an exact one-sided binomial test."
        )


class AbxAnalysis(DiscriminationAnalysis):
    """Matching X to A or B. A hit is the response A when X is A."""

    label = "ABX"
    guess_rate = null_value = 1 / 2
    options = (("A", "first"), ("B", "second"))
    models: ClassVar = {
        D_PRIME: sensitivity.ABX_INDEPENDENT,
        "d_prime_differencing": sensitivity.ABX_DIFFERENCING,
    }
    signal_option = 0
    bias_text = "B"


class AxAnalysis(DiscriminationAnalysis):
    """Same-different judgements. A hit is the response "different" to a different pair."""

    label = "AX"
    guess_rate = null_value = 1 / 2
    options = (("same", "s"), ("different", "diff", "d"))
    models: ClassVar = {
        D_PRIME: sensitivity.AX_INDEPENDENT,
        "d_prime_differencing": sensitivity.AX_DIFFERENCING,
    }
    signal_option = 1
    bias_text = "\u201csame\u201d"

    def _find_named_options(self, targets: pd.Series, responses: pd.Series) -> pd.Series:
        return ~map_distinct(targets.mask(targets == "", responses), str.isdecimal).astype(bool)

    def _mask_undetermined(
        self, table: pd.DataFrame, responses: pd.DataFrame, groups: np.ndarray
    ) -> pd.DataFrame:
        by_group = responses.groupby(groups)
        has_one_target = (by_group["target_option"].nunique() == 1).to_numpy()
        table.loc[has_one_target, table.columns.str.startswith(D_PRIME)] = np.nan
        # Exchanging the options leaves only the independent-observations d' unchanged.
        is_ambiguous = (by_group["has_named_options"].min() == 0).to_numpy()
        prefixes = ("d_prime_differencing", BIAS, "hit_rate", "false_alarm_rate")
        table.loc[is_ambiguous, table.columns.str.startswith(prefixes)] = np.nan
        return table

    def _describe_undetermined(self, table: pd.DataFrame) -> Iterator[str]:
        if table[[f"{name}_estimate" for name in self.models]].isna().any(axis=None):
            yield (
                "d\u2032 needs both same and different trials in a condition. The bias and the "
                "differencing model also need the options written as same and different, because numbers do "
                "not say which is which."
            )


class OddityAnalysis(DiscriminationAnalysis):
    """Finding the odd one of three intervals."""

    label = "oddity"
    guess_rate = null_value = 1 / 3
    options = (("first", "A"), ("second", "B"), ("third", "C"))
    models: ClassVar = {D_PRIME: sensitivity.ODDITY_DIFFERENCING}

    def _build_tables(self, responses: pd.DataFrame, task: str) -> Iterator[ReportBlock]:
        yield from super()._build_tables(responses, task)
        if (responses := responses.dropna(subset=["target_option", "response_option"])).empty:
            return
        shares = {
            f"{role}_{index + 1}": responses[f"{role}_option"] == index
            for role in ("response", "target")
            for index in range(len(self.options))
        }
        table = pd.DataFrame(shares).groupby(responses["condition"], observed=True).mean().reset_index()
        columns = {
            f"{name.replace('_', ' ').capitalize()} (%)": build_percent_formatter(name) for name in shares
        }
        yield build_table_block(
            f"{task}-positions",
            "Position bias: how often each interval was the response, and how often it was the target.",
            table,
            {"Condition": build_text_formatter("condition")} | columns,
        )


def _build_significance_table(listeners: pd.DataFrame, task: str) -> ReportBlock:
    flags = {name: listeners["p"] < level for name, level in SIGNIFICANCE_LEVELS.items()}
    counts = pd.DataFrame({"listeners": 1} | flags).groupby(listeners["condition"], observed=True).sum()
    columns = {
        "Condition": build_text_formatter("condition"),
        "Listeners": build_number_formatter("listeners"),
    }
    columns |= {
        f"With p < {level}": build_number_formatter(name) for name, level in SIGNIFICANCE_LEVELS.items()
    }
    caption = "The number of listeners who were above chance, by exact one-sided binomial tests."
    return build_table_block(f"{task}-significance", caption, counts.reset_index(), columns)


def _has_bias(table: pd.DataFrame) -> bool:
    return f"{BIAS}_estimate" in table and bool(table[f"{BIAS}_estimate"].notna().any())


def _normalise_cells(table: pd.DataFrame, name: str) -> pd.Series:
    """Return a column in lower case, with "1" for "1.0" or "1,0", and "" for a missing value."""

    def normalise_cell(cell: str) -> str:
        text = cell.strip().casefold().removesuffix(".0").removesuffix(",0")
        return "" if text in MISSING_CELLS else text

    return map_distinct(get_text_column(table, name), normalise_cell)


def _match_condition(condition: str, identification_responses: pd.DataFrame) -> str | None:
    """Return the identification condition of the same name, or else the only one."""
    conditions = identification_responses["condition"].unique().tolist()
    return condition if condition in conditions else conditions[0] if len(conditions) == 1 else None


def predict_discrimination(
    responses: pd.DataFrame, identification_responses: pd.DataFrame, guess_rate: float
) -> pd.Series:
    """Predict the probability of each correct response from labelling alone (the Haskins model).

    It is guess + (1 - guess) D in all three designs, where D is half the sum of the squared differences
    between the two stimuli's label proportions. These are the listener's own if they labelled both stimuli,
    and otherwise those of all listeners. The result is NaN where nobody did.
    """
    matches = {
        name: _match_condition(name, identification_responses) for name in responses["condition"].unique()
    }
    trials = responses.assign(condition=responses["condition"].astype(object).map(matches))
    labelled = identification_responses.assign(x=identification_responses["x"].round(POSITION_DECIMALS))
    distances = pd.Series(np.nan, responses.index)
    for keys in (["condition", "listener"], ["condition"]):
        counts = labelled.groupby([*keys, "x", "label"], observed=True).size().unstack(fill_value=0)
        proportions = counts.div(counts.sum(axis=1), axis=0)
        low, high = (
            proportions.reindex(
                pd.MultiIndex.from_frame(
                    trials[keys].astype(object).assign(x=trials[name].round(POSITION_DECIMALS))
                )
            ).to_numpy()
            for name in ("pair_low", "pair_high")
        )
        distances = distances.fillna(pd.Series(((low - high) ** 2).sum(axis=1) / 2, responses.index))
    return guess_rate + (1 - guess_rate) * distances


def _draw_curves(rows: Sequence[_CurveRow], x_name: str, guess_rate: float, figure: Figure) -> None:
    from babblelab.evaluation.curves import Curve, plot_curves  # imports matplotlib
    from babblelab.evaluation.plotting import COLOURS, MAX_WIDTH_IN, format_label

    column_count = 1 + any(row.identification_curves for row in rows)
    figure.set_size_inches(min(MAX_WIDTH_IN, 4.2 * column_count), 0.3 + 2.4 * len(rows))
    panels = figure.subplots(len(rows), column_count, sharex=True, squeeze=False)
    for row_panels, (condition, points, identification_curves) in zip(panels, rows, strict=True):
        axes = row_panels[-1]
        axes.axhline(100 * guess_rate, color="#5F6368", linewidth=0.7, linestyle=":", label="Chance")
        plot_curves(axes, [Curve("Observed", points.assign(x=points["midpoint"]))])
        if points["predicted"].notna().any():
            line_style = {
                "linestyle": "--",
                "linewidth": 1,
                "marker": "s",
                "markersize": 3,
                "fillstyle": "none",
            }
            axes.plot(
                points["midpoint"], 100 * points["predicted"], COLOURS[1], label="Predicted", **line_style
            )
        axes.set(ylabel="Correct (%)", xlabel=format_label(f"Midpoint of the pair ({x_name})", 60))
        axes.legend(loc="lower center", ncols=3, columnspacing=1.2)
        if len(rows) > 1:
            row_panels[0].set_title(format_label(condition), loc="left")
        if identification_curves:
            plot_curves(row_panels[0], identification_curves[: len(COLOURS)])
            row_panels[0].set(xlabel=format_label(x_name, 60), ylabel="Responses (%)")
            labels = [format_label(curve.label) for curve in identification_curves[: len(COLOURS)]]
            row_panels[0].legend(row_panels[0].containers, labels)
            if (fit := identification_curves[0].fit) is not None and pd.notna(fit["threshold"]):
                axes.axvline(fit["threshold"], 0.15, color=COLOURS[0], linewidth=0.6, linestyle="--")
