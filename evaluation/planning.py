"""The `power` function, which `babblelab power` calls: the number of listeners that a study needs."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from babblelab.evaluation.columns import HUMAN, SIMULATED
from babblelab.evaluation.importing import ImportOptions
from babblelab.evaluation.reporting.estimates import select_rows, split_by_task
from babblelab.evaluation.reporting.loading import RecordingCatalogue, ResponseSource, load_report_responses
from babblelab.evaluation.reporting.results import ReportResults, get_measure_arrays
from babblelab.evaluation.scoring import ScoringOptions
from babblelab.evaluation.statistics.clustering import MIN_CLUSTERS
from babblelab.evaluation.statistics.intervals import SIGNIFICANCE_LEVEL
from babblelab.evaluation.statistics.planning import (
    MAX_LISTENER_COUNT,
    PilotSample,
    VarianceComponents,
    compute_half_width,
    compute_power,
    estimate_components,
    find_listener_count,
)
from babblelab.evaluation.tasks import list_estimation_analyses
from babblelab.evaluation.tasks.analysis import WORD_ACCURACY
from babblelab.evaluation.tasks.estimation import AnalysisContext, EstimationAnalysis
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.progress import track_progress
from babblelab.stimuli.table_parsing import open_table
from babblelab.stimuli.tables import write_table

MAX_ALL_PAIRS_CONDITIONS = 6  # among more, only conditions of adjacent rank are compared


@dataclass(frozen=True)
class _PilotValues:
    """One task's values of one measure.

    Attributes:
        rows: The categorical columns `condition`, `listener`, `item` and `talker`, and `value` and `weight`.
        null_value: See `EstimationAnalysis`.
    """

    task: str
    measure: str
    rows: pd.DataFrame
    null_value: float | None = None

    def estimate_components(self, conditions: Sequence[str]) -> VarianceComponents:
        """Estimate the variance of the mean of one condition, or of the difference between two."""
        rows = self.rows[self.rows["condition"].isin(conditions)]
        levels = (rows["condition"] != conditions[0]).to_numpy(np.int64)
        listeners, items, talkers = (pd.factorize(rows[name])[0] for name in ("listener", "item", "talker"))
        values, weights = (rows[name].to_numpy(float) for name in ("value", "weight"))
        return estimate_components(PilotSample(levels, listeners, items, talkers, values, weights))


@dataclass(frozen=True)
class _PlanningGoal:
    """The validated arguments of `power` that define what the study must achieve."""

    precision: float | None
    difference: float | None
    power: float
    alpha: float
    listeners: int | None
    items: int | None
    compare: Sequence[str]

    def __post_init__(self) -> None:
        for name in ("precision", "items"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise InputError(f"{name} is {value}, but must be above 0.")
        if self.difference is not None and not 0 < abs(self.difference) < math.inf:
            raise InputError(f"difference is {self.difference}, but must be a number other than 0.")
        if not 0 < self.alpha < self.power < 1:
            raise InputError(f"alpha ({self.alpha}) and power ({self.power}) need 0 < alpha < power < 1.")
        if (
            min(self.listeners or MIN_CLUSTERS, self.items or MIN_CLUSTERS) < MIN_CLUSTERS
            or self.listeners == 0
        ):
            raise InputError(f"listeners and items must each be at least {MIN_CLUSTERS}.")
        if self.precision and self.difference:
            raise InputError("Give either precision or difference, not both.")
        if len(set(self.compare)) != len(self.compare) or len(self.compare) not in (0, 2):
            raise InputError(f"compare is {list(self.compare)}, but must name two different conditions.")


def power(
    responses: ResponseSource | Iterable[ResponseSource],
    out: Path | str | None = None,
    *,
    difference: float | None = None,
    precision: float | None = None,
    power: float = 0.8,
    alpha: float = SIGNIFICANCE_LEVEL,
    compare: Sequence[str] = (),
    listeners: int | None = None,
    items: int | None = None,
    measure: str | None = None,
    x: str | None = None,
    same_listeners: bool | None = None,
    scoring: ScoringOptions | None = None,
    importing: ImportOptions | None = None,
) -> pd.DataFrame:
    """Estimate from a pilot how many listeners a study of the same design needs.

    Args:
        responses: One or more response tables of the pilot, each a path or a DataFrame.
        out: A .csv, .tsv, .xlsx or .json file to write the result to. It may replace only an earlier result.
        difference: The smallest difference to detect, in the measure's unit; a rate is from 0 to 1. The
            default is each difference in the pilot.
        precision: Plan for this half-width of each condition's confidence interval, instead of for a test.
        power: The probability of detecting `difference`.
        alpha: The two-sided significance level. It is divided among all pairs of conditions (Bonferroni),
            as in a report, unless `compare` is given.
        compare: Two conditions, if theirs is the only difference of interest.
        listeners: Give the power and precision at this number of listeners, instead of finding a number.
        items: The number of items per condition in the study. The default is the pilot's.
        measure: A measure of the task, such as "phoneme_accuracy". The default is its main one.
        x: The numeric column of an identification task.
        same_listeners: As in `report`.
        scoring: Options for scoring the raw tables.
        importing: Options for reading the tables.

    Returns:
        A row for each task and each condition or pair of conditions. `listeners` (per condition), `power`
        and `half_width` hold for the pilot's items. With the suffix `_new_items`, they hold for conclusions
        that generalise over items and talkers. A number of listeners is missing if none suffices.

    Raises:
        InputError: An argument or a table is invalid, or the pilot has too few listeners.
    """
    goal = _PlanningGoal(precision, difference, power, alpha, listeners, items, compare)
    if out is not None and Path(out).exists():
        _check_output_replaceable(Path(out))
    sources = [responses] if isinstance(responses, pd.DataFrame | Path | str) else list(responses)
    all_responses, _ = load_report_responses(
        sources, RecordingCatalogue([]), [], scoring or ScoringOptions(), importing, None, same_listeners, x
    )
    pilots = list(_list_pilot_values(_select_listeners(all_responses), measure, x or ""))
    if not pilots:
        raise InputError(
            f"The pilot has no values of {f'the measure {measure!r}' if measure else 'its measure'}."
        )
    if compare:
        conditions = sorted({name for pilot in pilots for name in pilot.rows["condition"].unique()})
        if not (
            pilots := [pilot for pilot in pilots if set(compare) <= set(pilot.rows["condition"].unique())]
        ):
            raise InputError(
                f"No task has both conditions {list(compare)}. The conditions are: {', '.join(conditions)}."
            )
    table = pd.DataFrame([row for pilot in pilots for row in _plan_contrasts(pilot, goal)])
    if table.empty:
        raise InputError(
            "The pilot has one condition, so there is no difference to detect. Give --precision, the "
            "half-width of its confidence interval, or --difference."
        )
    if table["pilot_se"].isna().all():
        raise InputError(
            f"The pilot needs at least {MIN_CLUSTERS} listeners per condition, with different results."
        )
    table = table.astype({"listeners": "Int64", "listeners_new_items": "Int64"})
    if out is not None:
        write_table(out, table)
    return table


def _check_output_replaceable(path: Path) -> None:
    try:
        open_table(path, [("pilot_estimate", "listeners_new_items")])
    except InputError as error:
        raise InputError(
            f"{path} exists and is not a result of `power`. Give another --out, or remove it."
        ) from error


def _select_listeners(all_responses: pd.DataFrame) -> pd.DataFrame:
    """Return the included responses of people, or else of simulated listeners."""
    is_included = all_responses["exclusion"] == ""
    for listener_kind in (HUMAN, SIMULATED):
        if (is_selected := is_included & (all_responses["listener_kind"] == listener_kind)).any():
            if (all_responses.loc[is_selected, "listener"] == "").any():
                raise InputError(
                    "Some responses have no `listener`, so the variation between listeners is unknown. "
                    "Name that column with --column listener=NAME."
                )
            return select_rows(all_responses, is_selected)
    raise InputError("The pilot has no included responses of people. An ASR model is a single listener.")


def _list_pilot_values(responses: pd.DataFrame, measure: str | None, x_name: str) -> Iterator[_PilotValues]:
    """Yield the values of each task that has `measure`."""
    analyses = list_estimation_analyses()
    if (is_recognition := ~responses["task"].isin(list(analyses))).any():
        results = ReportResults(responses[is_recognition])
        name = measure or WORD_ACCURACY.name
        for selected_measure in (candidate for candidate in results.measures if candidate.name == name):
            values, weights = get_measure_arrays(results.responses, selected_measure)
            rows = results.responses.assign(value=values, weight=1.0 if weights is None else weights)
            for task, task_rows in rows.dropna(subset="value").groupby("task", observed=True):
                has_one_word = task_rows["word"].nunique() == 1
                yield _PilotValues(
                    str(task), name, task_rows.assign(item=task_rows["token" if has_one_word else "word"])
                )
    for _, responses_by_task in split_by_task(responses):
        for task, task_responses in responses_by_task.items():
            analysis, name = analyses[task], measure or analyses[task].primary_measure
            rows = analysis.screen_listeners(task_responses)[0]
            is_primary = name == analysis.primary_measure
            if is_primary and analysis.value_column:
                rows = rows.assign(value=rows[analysis.value_column].astype(float))
            elif len(rows):
                rows = _estimate_by_listener(analysis, rows, AnalysisContext(x_name, responses_by_task), name)
            if len(rows) and len(rows := rows.dropna(subset="value")):
                yield _PilotValues(
                    task, name, rows.assign(weight=1.0), analysis.null_value if is_primary else None
                )


def _estimate_by_listener(
    analysis: EstimationAnalysis, responses: pd.DataFrame, context: AnalysisContext, measure: str
) -> pd.DataFrame:
    """Return each listener's own estimate of a measure that is not a mean, such as a threshold."""
    listeners = responses["listener"].unique().tolist()
    estimates = pd.concat(
        analysis.estimate_measures(select_rows(responses, responses["listener"] == listener), context).assign(
            listener=listener
        )
        for listener in track_progress(listeners, "Fitting listeners", len(listeners))
    )
    estimates = estimates[estimates["measure"] == measure]
    return estimates.assign(value=estimates["estimate"], item="", talker="")


def _plan_contrasts(pilot: _PilotValues, goal: _PlanningGoal) -> Iterator[dict[str, object]]:
    """Yield a row of the result for each condition, or for each compared pair, that has a goal."""
    means = pilot.rows.groupby("condition", observed=True)["value"].mean()
    conditions, alpha = means.index.tolist(), goal.alpha
    contrasts: Iterable[Sequence[str]] = [[condition] for condition in conditions]
    if goal.compare:
        contrasts = [goal.compare]
    elif not goal.precision and pilot.null_value is None and len(conditions) > 1:
        alpha /= math.comb(len(conditions), 2)
        is_small = len(conditions) <= MAX_ALL_PAIRS_CONDITIONS
        ranking = means.sort_values(ascending=False).index.tolist()
        contrasts = combinations(ranking, 2) if is_small else pairwise(ranking)
    for contrast in contrasts:
        components, difference = pilot.estimate_components(contrast), goal.difference
        baseline = 0.0 if len(contrast) == 2 else pilot.null_value
        if difference is None and baseline is not None and not goal.precision:
            difference = components.estimate - baseline
        if difference is None and not (goal.precision or goal.listeners):
            continue
        row: dict[str, object] = {
            "task": pilot.task,
            "measure": pilot.measure,
            "condition": contrast[0],
            "versus": contrast[1] if len(contrast) == 2 else "",
            "pilot_estimate": components.estimate,
            "pilot_se": math.sqrt(components.by_listener),
            "pilot_listeners": components.listener_count,
            "same_listeners": components.is_paired,
            "difference": math.nan if difference is None else abs(difference),
            "alpha": alpha,
        }
        for suffix, has_random_items in (("", False), ("_new_items", True)):
            plan = _plan_study(components, goal, difference, alpha, has_random_items)
            row |= {
                name + suffix: value
                for name, value in zip(("listeners", "power", "half_width"), plan, strict=True)
            }
        yield row


def _plan_study(
    components: VarianceComponents,
    goal: _PlanningGoal,
    difference: float | None,
    alpha: float,
    has_random_items: bool,
) -> tuple[int | None, float, float]:
    """Return the number of listeners with their power and half-width.

    If no number suffices, return None with the limits that many listeners approach.
    """
    if math.isnan(components.by_listener) or (has_random_items and math.isnan(components.item_excess)):
        return None, math.nan, math.nan
    has_items = components.item_count > 1
    item_factor = goal.items / components.item_count if goal.items and has_items else 1.0

    def predict_power(listener_count: int) -> float:
        error = components.predict_error(listener_count, item_factor, has_random_items)
        return math.nan if difference is None else compute_power(difference, *error, alpha)

    def predict_half_width(listener_count: int) -> float:
        return compute_half_width(
            *components.predict_error(listener_count, item_factor, has_random_items), alpha
        )

    if goal.listeners:
        count: int | None = goal.listeners
    elif goal.precision:
        count = find_listener_count(lambda count: -predict_half_width(count), -goal.precision)
    else:
        count = find_listener_count(predict_power, goal.power)
    return count, predict_power(count or MAX_LISTENER_COUNT), predict_half_width(count or MAX_LISTENER_COUNT)


def format_plan(table: pd.DataFrame) -> str:
    """Describe each row of the result of `power` in a few lines."""
    lines = []
    for row in table.to_dict("records"):
        contrast = f"{row['condition']} minus {row['versus']}" if row["versus"] else row["condition"]
        lines.append(
            f"{row['task']}, {row['measure']}, {contrast}: {row['pilot_estimate']:.3g} in the pilot of "
            f"{row['pilot_listeners']:.0f} listeners."
        )
        if math.isnan(row["pilot_se"]):
            lines.append("  No prediction: the pilot has too few listeners, or their results are identical.")
            continue
        if not math.isnan(row["difference"]):
            lines.append(
                f"  To detect a difference of {row['difference']:.3g} at alpha = {row['alpha']:.3g}:"
            )
        for suffix, scope in (("", "For these items"), ("_new_items", "To generalise over items")):
            count, predicted_power, half_width = (
                row[name + suffix] for name in ("listeners", "power", "half_width")
            )
            if math.isnan(half_width):
                continue
            outcome = f"half-width {half_width:.3g}"
            if not math.isnan(predicted_power):
                outcome = f"power {predicted_power:.0%}, {outcome}"
            if pd.isna(count):
                advice = " Raise --items." if suffix else ""
                lines.append(f"  {scope}: no number of listeners suffices (at best {outcome}).{advice}")
            else:
                unit = "listeners" if row["same_listeners"] else "listeners per condition"
                lines.append(f"  {scope}: {count:,} {unit} ({outcome}).")
    return "\n".join(lines)
