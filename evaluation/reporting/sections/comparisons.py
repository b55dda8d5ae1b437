"""Sections of inferential statistics: hypothesis tests, the logistic mixed model and rank correlations.

The factors are condition, task and each `by` column. A factor is tested within each *stratum*: a combination
of the remaining group columns. A record is one row of a table of tests; where a test is not possible, the
record has a `statement` with the reason instead. Where a level of the factor has several talkers, the tests
use the cluster-robust variance of the intervals; otherwise they are the classical tests on unit means.

Each correlation is computed over two kinds of unit: tokens (recordings) and words, both within condition.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from babblelab.evaluation.blocks import (
    CellFormatter,
    FigureBlock,
    ReportBlock,
    ReportSection,
    TableBlock,
    TableCell,
    build_number_formatter,
    build_percent_formatter,
    build_table_block,
    build_text_formatter,
    format_count,
    format_listener_kind,
    format_number,
    format_p_value,
    join_phrases,
)
from babblelab.evaluation.columns import BLANK_LABEL, DEFAULT_CONDITION, HUMAN
from babblelab.evaluation.reporting.figures import draw_scatter_plots
from babblelab.evaluation.reporting.loading import BY_PREFIX
from babblelab.evaluation.reporting.results import (
    MAX_COMPARED_LEVELS,
    MAX_STRATA,
    SHARED_POSITION_ACCURACY,
    TASK_COLUMNS,
    ReportResults,
    build_level_estimator,
    format_group,
    get_measure_arrays,
    is_machine,
)
from babblelab.evaluation.statistics.clustering import MIN_TALKERS
from babblelab.evaluation.statistics.comparisons import (
    HypothesisTestResult,
    UnsuitableDataError,
    apply_bonferroni_correction,
    compare_two_samples,
    compute_rank_correlation,
    run_omnibus_test,
)
from babblelab.evaluation.statistics.mixed import MixedModelFit, build_random_factors, fit_logistic_model
from babblelab.evaluation.tasks.analysis import GROUP_COLUMNS, PHONEME_ACCURACY, WORD_ACCURACY, Measure

type ComparisonRecord = dict[str, Any]

MAX_PAIRWISE_LEVELS = 10
MAX_DISPLAYED_PAIRWISE_LEVELS = 4  # with more, the ranking replaces the pairs on the page
MAX_LISTED_NAMES = 6
OMNIBUS_TEST_NAME = "Minimum corrected p"
REACTION_TIME_MEASURES = (
    Measure("rt_ms", "Reaction time"),
    Measure("imported_rt_ms", "Imported reaction time"),
)
# The page's wording of the values in the `measure` column, where it differs from the CSV files'.
MEASURE_DISPLAY_LABELS = {SHARED_POSITION_ACCURACY.label: "Phoneme, same positions"}

type CorrelationRecord = dict[str, Any]

UNIT_KEYS = {"token": ["condition", "word", "token"], "word": ["condition", "word"]}
DEPENDENCE_CAVEAT = (
    "A p-value is given only where the points are independent: one point per word, with the same talkers for "
    "each word or a different talker for each."
)
MIN_CROSSED_FRACTION = 0.9  # of the combinations of word and talker, for the two to count as crossed


def build_test_section(results: ReportResults, by: Sequence[str]) -> ReportSection:
    """Build every test that the design allows, and state the reason for each test that it does not."""
    responses = results.responses
    time_measures = [measure for measure in REACTION_TIME_MEASURES if responses[measure.name].notna().any()]
    measures = [*results.measures, *time_measures]
    task_measures = [
        measure for measure in (WORD_ACCURACY, SHARED_POSITION_ACCURACY) if measure.name in responses
    ]
    measures_by_factor = {"condition": measures, "task": task_measures}
    measures_by_factor |= {BY_PREFIX + name: measures for name in by}
    records = pd.DataFrame(
        [
            record
            for factor, factor_measures in measures_by_factor.items()
            for record in _compare_within_strata(responses, factor, factor_measures)
        ]
    )
    if records.empty:
        note = "There is nothing to compare: each listener kind has one task and one condition."
        return ReportSection("Tests", [note])

    blocks: list[ReportBlock] = []
    is_clustered = records["units"].str.contains("talkers")
    if is_clustered.any():
        blocks.append(
            f"Where a compared level has at least {MIN_TALKERS} talkers, the tests are cluster-robust: "
            "like the intervals, they generalise over talkers as well as listeners and words."
        )
    if not is_clustered.all():
        blocks.append(
            f"{'Elsewhere, the' if is_clustered.any() else 'The'} units of analysis are listener means for "
            "people and simulated listeners, and word means for machines; single responses are never tested. "
            "A by-listener test generalises to other listeners, but not to other recordings or talkers."
        )
    if "test" in records:
        tests = records[records["test"].notna()].drop(columns="statement", errors="ignore")
        primary_labels = [measure.label for measure in (*results.primary_measures, SHARED_POSITION_ACCURACY)]
        is_primary = tests["measure"].isin(primary_labels)
        for factor, factor_tests in tests[is_primary].groupby("factor", sort=False):
            subject = f"the primary measures by {factor}"
            blocks.append(_build_test_table(f"tests-by-{factor}", subject, factor_tests))
        if not is_primary.all():
            table = _build_test_table("tests-other-measures", "the secondary measures", tests[~is_primary])
            blocks.append(replace(table, is_collapsed=True))
    if "statement" in records:
        blocks += _describe_omitted_tests(records)
    return ReportSection("Tests", blocks)


def _compare_within_strata(
    responses: pd.DataFrame, factor: str, measures: Sequence[Measure]
) -> Iterator[ComparisonRecord]:
    """Yield the records of `factor` for each stratum in which it has at least two levels."""
    factor_name = factor.removeprefix(BY_PREFIX)
    value_columns = {name for measure in measures for name in (measure.name, measure.weight_column) if name}
    responses = responses[
        list({*GROUP_COLUMNS, factor, "listener", "word", "token", "talker", *value_columns})
    ]
    strata = responses.groupby([name for name in GROUP_COLUMNS if name != factor], observed=True)
    for index, ((listener_kind, *levels), rows) in enumerate(strata):
        if rows[factor].nunique() < 2:
            continue
        unit = "word" if is_machine(listener_kind) else "listener"
        labels = [
            format_listener_kind(listener_kind),
            *(level for level in levels if level != DEFAULT_CONDITION),
        ]
        context = {"within": ", ".join(labels), "factor": factor_name, "units": f"{unit}s"}
        rows = rows[rows[unit] != ""]
        if rows.empty or index >= MAX_STRATA:
            reason = (
                "the responses have no listener IDs" if rows.empty else f"only {MAX_STRATA} groups are tested"
            )
            yield context | {"measure": "any measure", "comparison": factor_name, "statement": reason}
            continue
        if factor == "task" and SHARED_POSITION_ACCURACY.name in rows:
            is_shared_target = rows[SHARED_POSITION_ACCURACY.name].notna()
            rows = rows[is_shared_target] if is_shared_target.any() else rows
        if rows.groupby(factor, observed=True)["talker"].nunique().max() >= MIN_TALKERS:
            units = [f"{name}s" for name in ("talker", "listener", "word") if rows[name].nunique() > 1]
            for record in _compare_levels_over_talkers(rows, factor, measures):
                yield context | {"units": join_phrases(units)} | record
            continue
        for measure in measures:
            samples = _compute_samples(rows, factor, unit, measure)
            for record in _compare_levels(samples, factor_name, unit):
                yield context | {"measure": measure.label} | record


def _compare_levels_over_talkers(
    responses: pd.DataFrame, factor: str, measures: Sequence[Measure]
) -> Iterator[ComparisonRecord]:
    """Yield the cluster-robust omnibus and pairwise tests of each measure."""
    factor_name = factor.removeprefix(BY_PREFIX)
    if responses[factor].nunique() > MAX_COMPARED_LEVELS:
        reason = f"it has more than {MAX_COMPARED_LEVELS} levels"
        yield {"measure": "any measure", "comparison": factor_name, "statement": reason}
        return
    estimator, estimator_rows = None, responses.index[:0]
    for measure in measures:
        rows = responses[responses[measure.name].notna()]
        level_indices, levels = pd.factorize(rows[factor], sort=True)
        if len(levels) < 2:
            continue
        if estimator is None or not rows.index.equals(estimator_rows):
            estimator, estimator_rows = build_level_estimator(rows, level_indices, len(levels)), rows.index
            talker_sets = rows.groupby(level_indices)["talker"].unique().map(frozenset).tolist()
        estimates = estimator.estimate_differences(*get_measure_arrays(rows, measure))
        differences, df, p_values = estimates.differences[0], estimates.df[0], estimates.compute_p_values()[0]
        t = differences / estimates.se[0]
        tests = {}
        if len(levels) > 2:
            # Unlike Wald's test, this inverts no covariance matrix, which a few talkers cannot estimate.
            pair = divmod(int(np.nan_to_num(p_values, nan=np.inf).argmin()), len(levels))
            p, n = estimates.compute_corrected_p_values()[0][pair], str(rows["talker"].nunique())
            tests[tuple(levels)] = HypothesisTestResult(OMNIBUS_TEST_NAME, "t", abs(t[pair]), p, n, df[pair])
        pairs = itertools.combinations(range(len(levels)), 2) if len(levels) <= MAX_PAIRWISE_LEVELS else ()
        for pair in pairs:
            first, second = (talker_sets[index] for index in pair)
            n = str(len(first | second)) if first & second else f"{len(first)} + {len(second)}"
            difference = differences[pair] * (1 if measure in REACTION_TIME_MEASURES else 100)
            tests[tuple(levels[list(pair)])] = HypothesisTestResult(
                "Cluster-robust t", "t", t[pair], p_values[pair], n, df[pair], difference=difference
            )
        for compared_levels, test in tests.items():
            record = {
                "measure": measure.label,
                "comparison": _format_comparison(compared_levels, factor_name),
            }
            if np.isnan(test.p):
                yield record | {"statement": "the scores do not vary, or there are too few of them"}
            else:
                yield record | _build_test_record(test, len(compared_levels), len(levels))


def _format_comparison(levels: Sequence[str], factor_name: str) -> str:
    if len(levels) > 2:
        return f"all {len(levels)} of {factor_name}"
    return " vs ".join(level or BLANK_LABEL for level in levels)


def _build_test_record(test: HypothesisTestResult, compared_count: int, level_count: int) -> ComparisonRecord:
    """Convert a test of `compared_count` of a factor's levels, correcting a pair for the number of pairs."""
    is_pairwise = compared_count == 2
    return asdict(test) | {
        "p_bonferroni": apply_bonferroni_correction(test.p, math.comb(level_count, 2))
        if is_pairwise
        else None,
        "is_displayed": not is_pairwise or level_count <= MAX_DISPLAYED_PAIRWISE_LEVELS,
    }


def _compute_samples(
    responses: pd.DataFrame, factor: str, unit: str, measure: Measure
) -> dict[str, pd.Series]:
    """Compute the unit means of `measure` at each level of `factor`: rates in percent, and times in ms."""
    values = responses[measure.name]
    weights = values.notna() * (responses[measure.weight_column] if measure.weight_column else 1.0)
    sums = pd.DataFrame({"total": values * weights, "weight": weights})
    sums = sums.groupby([responses[factor], responses[unit].cat.codes], observed=True).sum()
    means = (sums["total"] / sums["weight"]).dropna() * (1 if measure in REACTION_TIME_MEASURES else 100)
    return {level: sample.droplevel(0) for level, sample in means.groupby(level=0, observed=True)}


def _compare_levels(samples: dict[str, pd.Series], factor_name: str, unit: str) -> Iterator[ComparisonRecord]:
    """Yield the omnibus test and the pairwise tests on unit means."""
    contrasts = [tuple(samples)] if len(samples) > 2 else []
    if len(samples) <= MAX_PAIRWISE_LEVELS:
        contrasts += itertools.combinations(samples, 2)
    for levels in contrasts:
        record = {"comparison": _format_comparison(levels, factor_name)}
        level_samples = [samples[level] for level in levels]
        try:
            tests = (
                compare_two_samples(*level_samples) if len(levels) == 2 else [run_omnibus_test(level_samples)]
            )
        except UnsuitableDataError as error:
            yield record | {"statement": error.format_reason(unit)}
            continue
        for test in tests:
            yield record | _build_test_record(test, len(levels), len(samples))


def _describe_omitted_tests(records: pd.DataFrame) -> Iterator[str]:
    for (stratum, reason), rows in records.groupby(["within", "statement"], sort=False):
        measures = ", ".join(map(_get_display_label, rows["measure"].unique()[:MAX_LISTED_NAMES]))
        comparisons = ", ".join(rows["comparison"].unique()[:MAX_LISTED_NAMES])
        if rows["comparison"].nunique() > MAX_LISTED_NAMES:
            comparisons += " and others"
        yield f"{stratum}: no test of {comparisons} ({measures.lower()}): {reason}."


def _get_display_label(measure_label: str) -> str:
    return MEASURE_DISPLAY_LABELS.get(measure_label, measure_label)


def _build_test_table(name: str, subject: str, tests: pd.DataFrame) -> TableBlock:
    columns: dict[str, CellFormatter] = {
        "Measure": lambda row: _get_display_label(row["measure"]),
        "Comparison": build_text_formatter("comparison"),
        "Test": build_text_formatter("test"),
        "n": build_text_formatter("n"),
        "Difference": build_number_formatter("difference", 1),
        "Statistic": _format_statistic,
        "d": build_number_formatter("d", 2),
        "p": lambda row: format_p_value(row["p"]),
        "Corrected p": lambda row: format_p_value(row["p_bonferroni"]),
    }
    caption = (
        f"Two-sided tests of {subject}. A difference is the first level minus the second, in percentage "
        "points (ms for reaction times), and d is Cohen's d. The Bonferroni correction covers the pairwise "
        "comparisons of one measure under one heading."
    )
    if tests["units"].str.contains("talkers").any():
        caption += " In a cluster-robust test, n counts the talkers."
    is_displayed = tests["is_displayed"].astype(bool)
    if not is_displayed.all():
        caption += (
            f" With more than {MAX_DISPLAYED_PAIRWISE_LEVELS} levels, the ranking replaces the pairwise "
            "tests, which are in the CSV file."
        )
    if tests["d"].isna().all():
        del columns["d"]
        caption = caption.replace(", and d is Cohen's d", "")
    table = build_table_block(
        name,
        caption,
        tests[is_displayed],
        columns,
        lambda row: f"{row['within']}: by {row['factor']}, with {row['units']} as units",
        label_column_count=3,
    )
    return replace(
        table, data=tests.drop(columns="is_displayed"), rows=list(_clear_repeated_labels(table.rows))
    )


def _format_statistic(row: pd.Series) -> str:
    df = "" if pd.isna(row["df"]) else f"({round(row['df'], 1):g})"
    decimals = 1 if row["symbol"] in ("V", "W") else 2
    return f"{row['symbol']}{df} = {format_number(row['statistic'], decimals)}"


def _clear_repeated_labels(rows: Sequence[str | Sequence[TableCell]]) -> Iterator[str | Sequence[TableCell]]:
    """Clear the measure, and then the comparison, where it repeats that of the previous row."""
    previous_row: Sequence[TableCell] = ()
    for row in rows:
        if isinstance(row, str):
            previous_row = ()
            yield row
            continue
        repeat_count = 2 if row[:2] == previous_row[:2] else 1 if row[:1] == previous_row[:1] else 0
        yield [*[TableCell("")] * repeat_count, *row[repeat_count:]]
        previous_row = row


def build_model_section(results: ReportResults, by: Sequence[str]) -> ReportSection:
    """Build a logistic mixed model for each listener kind and task. Each word of a sentence is one trial."""
    blocks: list[ReportBlock] = []
    for (listener_kind, task), responses in results.responses.groupby(TASK_COLUMNS, observed=True):
        factors = {"condition": responses["condition"]} | {name: responses[BY_PREFIX + name] for name in by}
        fixed_factors = pd.DataFrame(
            {name: levels for name, levels in factors.items() if levels.nunique() > 1}, responses.index
        )
        units = ["word"] if is_machine(listener_kind) else ["listener", "word"]
        if responses.groupby("condition", observed=True)["talker"].nunique().max() >= MIN_TALKERS:
            units.append("talker")
        random_factors = build_random_factors(responses, units)
        if (responses["word_count"] > 1).any():
            # The words of one sentence are not independent trials.
            random_factors["response"] = responses.index
        try:
            fit = fit_logistic_model(
                responses[WORD_ACCURACY.name], fixed_factors, random_factors, responses["word_count"]
            )
        except UnsuitableDataError as error:
            blocks.append(f"{format_group(listener_kind, task)}: no model, because {error}.")
        else:
            blocks.append(_build_model_table(listener_kind, task, fit, len(responses)))
    return ReportSection("Logistic mixed model", blocks)


def _build_model_table(listener_kind: str, task: str, fit: MixedModelFit, response_count: int) -> TableBlock:
    sd_columns = {f"sd of {name}": sd for name, sd in fit.random_sds.items()}
    with np.errstate(over="ignore"):
        terms = fit.terms.assign(odds=np.exp(fit.terms["estimate"]), **sd_columns)
    intercepts = join_phrases(f"{name} (SD {format_number(sd)})" for name, sd in fit.random_sds.items())
    caption = (
        f"{format_group(listener_kind, task)}: a logistic mixed model of the words correct in "
        f"{format_count(response_count, 'response')}, with random intercepts for {intercepts}. It has no "
        "p-values or intervals, because its Wald statistics give too many false positives at these sample "
        "sizes. Use the tests and intervals above."
    )
    columns: dict[str, CellFormatter] = {
        "Term": build_text_formatter("term"),
        "Log-odds": build_number_formatter("estimate", 2),
        "Odds ratio": build_number_formatter("odds", 2),
    }
    return build_table_block(f"model-{listener_kind}-{task}", caption, terms, columns)


def build_agreement_section(results: ReportResults) -> ReportSection:
    """Correlate each machine's accuracy with that of people and of simulated listeners.

    They are compared by phoneme accuracy in each task that both did or, if there is none, by word accuracy.
    """
    groups = _split_by_kind_and_task(results)
    blocks: list[ReportBlock] = []
    records = []
    for (machine, machine_task), (listener_kind, listener_task) in product(groups, repeat=2):
        if not is_machine(machine) or is_machine(listener_kind):
            continue
        has_common_task = any((machine, task) in groups for kind, task in groups if kind == listener_kind)
        if has_common_task and listener_task != machine_task:
            continue
        measure = PHONEME_ACCURACY if has_common_task else WORD_ACCURACY
        measure_label = f"{measure.label.lower()} accuracy"
        machine_responses = groups[machine, machine_task]
        listener_responses = _infer_conditions(groups[listener_kind, listener_task], machine_responses)
        title = (
            f"{format_group(machine, machine_task)} against "
            f"{format_group(listener_kind, listener_task).lower()}: {measure_label}"
        )
        points_by_title = {}
        for unit, keys in UNIT_KEYS.items():
            machine_accuracy = _compute_percentages(machine_responses, keys, measure)
            points = _pair_values(
                machine_accuracy, _compute_percentages(listener_responses, keys, measure), unit
            )
            if len(points) and (unit == "word" or (listener_responses["stimulus"] != "").any()):
                points_by_title[f"By {unit}"] = points
                agreement = _compute_modal_agreement(machine_responses, listener_responses, keys)
                record = _build_correlation_record(title, points, unit, machine_responses)
                records.append(record | {"same_answer": agreement})
        if not points_by_title:
            blocks.append(f"{title}. They have no word in common within a condition.")
            continue
        word_points = points_by_title["By word"]
        if 1 < word_points["condition"].nunique() <= MAX_PAIRWISE_LEVELS:
            # Words repeat across conditions, so only the correlations within a condition have a p-value.
            for condition, points in word_points.groupby("condition", observed=True):
                rows = machine_responses[machine_responses["condition"] == condition]
                record = _build_correlation_record(title, points, "word", rows)
                agreement = _compute_modal_agreement(rows, listener_responses, UNIT_KEYS["word"])
                records.append(record | {"by": f"word in {condition}", "same_answer": agreement})
        x_label, y_label = (
            f"{format_listener_kind(kind)}: {measure_label} (%)" for kind in (machine, listener_kind)
        )
        draw = partial(
            draw_scatter_plots,
            points_by_title=points_by_title,
            x_label=x_label,
            y_label=y_label,
            has_diagonal=True,
        )
        name = f"{machine}-{machine_task}-against-{listener_kind}-{listener_task}"
        blocks.append(FigureBlock(name, f"{title}.", draw))
    if records:
        caption = (
            "Spearman's correlation between the accuracy of machines and of listeners, and how often the "
            f"machine gave the listeners' modal response. Each word counts once per condition. "
            f"{DEPENDENCE_CAVEAT}"
        )
        blocks.append(_build_correlation_block("machine-against-listeners", caption, records))
    has_humans = any(kind == HUMAN for kind, _ in groups)
    return ReportSection(f"Machine against {'human' if has_humans else 'simulated listeners'}", blocks)


def build_loss_section(results: ReportResults) -> ReportSection:
    """Correlate the learner's loss with phoneme accuracy.

    Each condition has its own correlation, because the losses of different feedback models differ in scale.
    """
    blocks: list[ReportBlock] = []
    records = []
    for (listener_kind, task), task_responses in _split_by_kind_and_task(results).items():
        responses = task_responses[task_responses["loss"].notna()]
        if responses.empty:
            continue
        points_by_title = {}
        for unit, keys in UNIT_KEYS.items():
            losses = responses.drop_duplicates(["token", "loss"]).groupby(keys, observed=True)["loss"].mean()
            accuracies = _compute_percentages(responses, keys, PHONEME_ACCURACY)
            points_by_title[f"By {unit}"] = _pair_values(losses, accuracies, unit)
        for condition, unit in product(responses["condition"].drop_duplicates().sort_values(), UNIT_KEYS):
            points = points_by_title[f"By {unit}"]
            label = format_group(listener_kind, task, condition)
            rows = responses[responses["condition"] == condition]
            records.append(
                _build_correlation_record(label, points[points["condition"] == condition], unit, rows)
            )
        draw = partial(
            draw_scatter_plots,
            points_by_title=points_by_title,
            x_label="Learner's loss",
            y_label="Phoneme accuracy (%)",
            has_diagonal=False,
        )
        caption = f"The learner's loss against phoneme accuracy: {format_group(listener_kind, task)}."
        blocks.append(FigureBlock(f"loss-{listener_kind}-{task}", caption, draw))
    if records:
        caption = f"Spearman's correlation of the learner's loss with phoneme accuracy. {DEPENDENCE_CAVEAT}"
        blocks.append(_build_correlation_block("loss-against-accuracy", caption, records))
    return ReportSection("Loss against accuracy", blocks)


def _split_by_kind_and_task(results: ReportResults) -> dict[Any, pd.DataFrame]:
    columns = [*GROUP_COLUMNS, "word", "token", "talker", "stimulus", "response_words", "loss"]
    responses = results.responses[[*columns, WORD_ACCURACY.name, PHONEME_ACCURACY.name]]
    return dict(iter(responses.groupby(TASK_COLUMNS, observed=True)))


def _compute_percentages(responses: pd.DataFrame, keys: list[str], measure: Measure) -> pd.Series:
    return 100 * responses.groupby(keys, observed=True)[measure.name].mean()


def _pair_values(x: pd.Series, y: pd.Series, unit: str) -> pd.DataFrame:
    """Return the units that have both values, as points for a scatter plot."""
    points = pd.concat({"x": x, "y": y}, axis=1, join="inner").reset_index()
    return points.assign(name=points["word"].astype(object) if unit == "word" else "")


def _infer_conditions(listener_responses: pd.DataFrame, machine_responses: pd.DataFrame) -> pd.DataFrame:
    """Copy the machine's conditions and tokens to listeners' responses that have no condition.

    Only stimuli that occur in exactly one of the machine's conditions are then kept.
    """
    has_conditions = (listener_responses["condition"] != DEFAULT_CONDITION).any()
    if has_conditions or (machine_responses["condition"] == DEFAULT_CONDITION).any():
        return listener_responses
    keys = ["word", "stimulus"] if (listener_responses["stimulus"] != "").any() else ["word"]
    tokens = machine_responses[list({*keys, "condition", "token"})].drop_duplicates()
    is_unambiguous = tokens.groupby(keys, observed=True)["condition"].transform("nunique") == 1
    return listener_responses.drop(columns=["condition", "token"]).merge(
        tokens[is_unambiguous].drop_duplicates(keys)
    )


def _compute_modal_agreement(
    machine_responses: pd.DataFrame, listener_responses: pd.DataFrame, keys: list[str]
) -> float:
    """Compute the proportion of the machine's responses that are a mode of the listeners' responses."""
    counts = (
        listener_responses.groupby([*keys, "response_words"], observed=True).size().reset_index(name="count")
    )
    counts["max_count"] = counts.groupby(keys, observed=True)["count"].transform("max")
    matches = machine_responses.merge(counts[keys].drop_duplicates()).merge(counts, how="left")
    return float((matches["count"] == matches["max_count"]).mean())


def _build_correlation_record(
    label: str, points: pd.DataFrame, unit: str, responses: pd.DataFrame
) -> CorrelationRecord:
    """Build a table row with the correlation of `points`, or with a `statement` of why there is none."""
    record = {"comparison": label, "by": unit, "n": len(points)}
    try:
        correlation = compute_rank_correlation(points["x"], points["y"])
    except UnsuitableDataError as error:
        return record | {"rho": np.nan, "p": np.nan, "statement": error.format_reason(unit)}
    p = correlation.p if _are_points_independent(points, responses) else np.nan
    return record | {"rho": correlation.statistic, "p": p, "statement": ""}


def _are_points_independent(points: pd.DataFrame, responses: pd.DataFrame) -> bool:
    """Check that no word, condition or talker is common to some of `points` but not to all."""
    if not points["word"].is_unique or points["condition"].nunique() > 1:
        return False
    pairs = responses[["word", "talker"]].drop_duplicates()
    word_count, talker_count = pairs.nunique()
    return bool(talker_count >= word_count or len(pairs) >= MIN_CROSSED_FRACTION * word_count * talker_count)


def _build_correlation_block(name: str, caption: str, records: list[CorrelationRecord]) -> ReportBlock:
    """Build the table of `records`, or a sentence if the table would contain no statistic."""
    data = pd.DataFrame(records)
    if data["rho"].isna().all() and "same_answer" not in data:
        return f"No correlation is given: {'; '.join(data['statement'].unique())}."
    columns: dict[str, CellFormatter] = {
        "Unit": build_text_formatter("by"),
        "n": build_number_formatter("n"),
        "\u03c1": lambda row: row["statement"] or format_number(row["rho"]),
        "p": lambda row: format_p_value(row["p"]),
    }
    if "same_answer" in data:
        columns["Modal response (%)"] = build_percent_formatter("same_answer")
    return build_table_block(name, caption, data, columns, lambda row: row["comparison"])
