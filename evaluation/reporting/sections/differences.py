"""Sections of differences with confidence intervals: the ranking of conditions, and each talker's own change.

As in the tests, the factors are condition and each `by` column, and each is compared within its strata.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from babblelab.evaluation.blocks import (
    MISSING_VALUE,
    CellFormatter,
    ReportBlock,
    ReportSection,
    TableBlock,
    TableCell,
    build_number_formatter,
    build_percent_formatter,
    build_table_block,
    build_text_formatter,
    format_count,
    format_number,
    format_p_value,
    format_percent,
    join_phrases,
)
from babblelab.evaluation.columns import BLANK_LABEL, DEFAULT_CONDITION
from babblelab.evaluation.reporting.loading import BY_PREFIX
from babblelab.evaluation.reporting.results import (
    MAX_COMPARED_LEVELS,
    MAX_STRATA,
    ReportResults,
    build_level_estimator,
    format_group,
    get_measure_arrays,
)
from babblelab.evaluation.reporting.sections.rates import build_rate_table
from babblelab.evaluation.statistics.clustering import MIN_TALKERS
from babblelab.evaluation.statistics.intervals import LevelDifferences
from babblelab.evaluation.tasks.analysis import GROUP_COLUMNS, Measure

MIN_RANKED_LEVELS = 3
FEW_TALKERS = 8  # with fewer, the page says that the talkers limit the precision
MAX_LISTED_GROUPS = 4


def _iterate_strata(
    results: ReportResults, factor: str, min_level_count: int
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the label and the responses of each stratum whose levels of `factor` can be compared."""
    strata = results.responses.groupby([name for name in GROUP_COLUMNS if name != factor], observed=True)
    level_counts = strata[factor].nunique().head(MAX_STRATA)
    for key in level_counts.index[level_counts.between(min_level_count, MAX_COMPARED_LEVELS)]:
        yield format_group(*key), strata.get_group(key)


def _list_factors(by: Sequence[str]) -> list[str]:
    return ["condition", *(BY_PREFIX + name for name in by)]


def build_ranking_section(results: ReportResults, by: Sequence[str]) -> ReportSection:
    """Rank the levels of each factor that has at least `MIN_RANKED_LEVELS`, by each primary measure."""
    blocks: list[ReportBlock] = []
    for factor in _list_factors(by):
        rankings, pairs = [], []
        for stratum, responses in _iterate_strata(results, factor, MIN_RANKED_LEVELS):
            for measure in results.primary_measures:
                rows = responses[responses[measure.name].notna()]
                level_indices, levels = pd.factorize(rows[factor], sort=True)
                if len(levels) < MIN_RANKED_LEVELS:
                    continue
                estimator = build_level_estimator(rows, level_indices, len(levels))
                estimates = estimator.estimate_differences(*get_measure_arrays(rows, measure))
                if np.isnan(estimates.se).all():
                    continue
                context = {"within": stratum, "measure": measure.label}
                ranking, level_pairs = _rank_levels(estimates, np.asarray(levels), measure)
                rankings.append(pd.DataFrame(context | ranking))
                pairs.append(pd.DataFrame(context | level_pairs))
        if rankings:
            name = factor.removeprefix(BY_PREFIX)
            blocks.append(_build_ranking_table(name, pd.concat(rankings, ignore_index=True)))
            blocks.append(_build_pair_table(name, pd.concat(pairs, ignore_index=True)))
    return ReportSection("Ranking", blocks)


def _rank_levels(
    estimates: LevelDifferences, levels: np.ndarray, measure: Measure
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Return the columns of one stratum's ranking, and those of all its pairs in rank order."""
    sign = 1 if measure.is_accuracy else -1
    scores = LevelDifferences(sign * estimates.means, estimates.se, estimates.df)
    descending_scores = -scores.means[0].round(12)
    order = np.argsort(descending_scores, kind="stable")
    best_ranks, worst_ranks = (ranks[0, order] for ranks in scores.compute_rank_ranges())
    differences = estimates.differences[0]
    margins = estimates.compute_margins(is_simultaneous=True)[0]
    ranking = {
        "rank": 1 + np.searchsorted(descending_scores[order], descending_scores[order]),
        "level": levels[order],
        "rate": estimates.means[0, order],
        "best_rank": best_ranks,
        "worst_rank": worst_ranks,
    }
    for name, references in (("from_first", order[0]), ("from_previous", order[:-1])):
        columns = _build_interval_columns(
            measure, name, differences[order[1:], references], margins[order[1:], references]
        )
        ranking |= {key: np.append(np.nan, values) for key, values in columns.items()}

    first, second = (order[ranks] for ranks in np.triu_indices(len(levels), 1))
    pairs = {"first": levels[first], "second": levels[second]}
    pairs |= _build_interval_columns(
        measure, "difference", differences[first, second], estimates.compute_margins()[0, first, second]
    )
    pairs["p_bonferroni"] = estimates.compute_corrected_p_values()[0, first, second]
    return ranking, pairs


def _build_interval_columns(
    measure: Measure, name: str, differences: np.ndarray, margins: np.ndarray
) -> dict[str, np.ndarray]:
    bound = 1 if measure.is_accuracy else np.inf  # of a difference between two rates
    low, high = np.clip([differences - margins, differences + margins], -bound, bound)
    return {name: differences, f"{name}_low": low, f"{name}_high": high}


def _build_difference_formatter(name: str) -> CellFormatter:
    def format_difference(row: pd.Series) -> TableCell:
        difference, low, high = (row[name + suffix] for suffix in ("", "_low", "_high"))
        if pd.isna(difference):
            return TableCell(MISSING_VALUE)
        interval = "no interval" if pd.isna(low) else f"[{format_percent(low)}, {format_percent(high)}]"
        return TableCell(format_percent(difference), interval)

    return format_difference


def _format_heading(row: pd.Series) -> str:
    return f"{row['within']}: {row['measure']}"


def _format_rank_range(row: pd.Series) -> str:
    return " to ".join(dict.fromkeys(format_number(row[name], 0) for name in ("best_rank", "worst_rank")))


def _build_ranking_table(factor_name: str, rankings: pd.DataFrame) -> TableBlock:
    columns: dict[str, CellFormatter] = {
        "Rank": build_number_formatter("rank"),
        factor_name[:1].upper() + factor_name[1:]: build_text_formatter("level"),
        "Rate (%)": build_percent_formatter("rate"),
        "Minus the first": _build_difference_formatter("from_first"),
        "Minus the previous": _build_difference_formatter("from_previous"),
        "Possible ranks": _format_rank_range,
    }
    caption = (
        f"Ranking by {factor_name}, with differences in percentage points. The 95% intervals are "
        "simultaneous for all pairs under one heading (Bonferroni), so they hold although the data "
        "determined the order. The possible ranks are those that the intervals of all pairs allow."
    )
    return build_table_block(
        f"ranking-by-{factor_name}", caption, rankings, columns, _format_heading, label_column_count=2
    )


def _build_pair_table(factor_name: str, pairs: pd.DataFrame) -> TableBlock:
    columns: dict[str, CellFormatter] = {
        "Higher rank": build_text_formatter("first"),
        "Lower rank": build_text_formatter("second"),
        "Difference": _build_difference_formatter("difference"),
        "Corrected p": lambda row: format_p_value(row["p_bonferroni"]),
    }
    caption = (
        f"Every difference by {factor_name}, in percentage points and in rank order. Each 95% interval holds "
        "for a pair that was chosen before seeing the data; the p-values have the Bonferroni correction."
    )
    return build_table_block(
        f"differences-by-{factor_name}",
        caption,
        pairs,
        columns,
        _format_heading,
        label_column_count=2,
        is_collapsed=True,
    )


def build_talker_section(results: ReportResults, by: Sequence[str]) -> ReportSection:
    """Build each talker's rates and changes, unless every condition has a single talker."""
    if results.talker_counts.max() < 2:
        return ReportSection("Talkers")
    blocks: list[ReportBlock] = []
    for factor in _list_factors(by):
        frames = [
            changes.assign(within=stratum, measure=measure.label)
            for stratum, responses in _iterate_strata(results, factor, 2)
            for measure in results.primary_measures
            if (changes := _estimate_talker_changes(responses, factor, measure)) is not None
        ]
        if frames:
            blocks += _build_change_blocks(
                factor.removeprefix(BY_PREFIX), pd.concat(frames, ignore_index=True)
            )
    rates = results.compute_rates([*GROUP_COLUMNS, "talker"])
    caption = "Recognition rates by talker. Intervals are clustered by listener and word."
    blocks.append(build_rate_table("talkers", caption, rates, "talker", results.measures))
    return ReportSection("Talkers", blocks)


def _estimate_talker_changes(responses: pd.DataFrame, factor: str, measure: Measure) -> pd.DataFrame | None:
    """Estimate the change from each talker's first level to the others; None if talkers are nested."""
    responses = responses[responses[measure.name].notna() & (responses["talker"] != "")]
    responses = responses[responses.groupby("talker", observed=True)[factor].transform("nunique") > 1]
    if responses["talker"].nunique() < 2:
        return None
    groups = responses.groupby(["talker", factor], observed=True)
    cells = groups.size().index.to_frame(index=False, name=["talker", "level"])
    talker_indices = pd.factorize(cells["talker"])[0]
    level_indices = cells.groupby(talker_indices).cumcount().to_numpy()
    level_count = int(level_indices.max()) + 1
    group_indices = (talker_indices * level_count + level_indices)[groups.ngroup()]
    estimator = build_level_estimator(responses, group_indices, level_count)
    estimates = estimator.estimate_differences(*get_measure_arrays(responses, measure))
    index = (talker_indices, level_indices, 0)
    changes = cells.assign(
        reference=cells.groupby(talker_indices)["level"].transform("first"),
        reference_rate=estimates.means[talker_indices, 0],
        rate=estimates.means[talker_indices, level_indices],
        **_build_interval_columns(
            measure, "change", estimates.differences[index], estimates.compute_margins()[index]
        ),
    )
    return changes[level_indices > 0].sort_values(["reference", "level", "talker"])


def _build_change_blocks(factor_name: str, changes: pd.DataFrame) -> Iterator[ReportBlock]:
    def format_heading(row: pd.Series) -> str:
        reference, level = (row[name] or BLANK_LABEL for name in ("reference", "level"))
        return f"{_format_heading(row)}, from {reference} to {level}"

    keys = ["within", "measure", "reference", "level"]
    comparisons = changes[changes["measure"] == changes["measure"].iloc[0]].groupby(
        keys, observed=True, sort=False
    )
    if comparisons.ngroups <= MAX_LISTED_GROUPS:
        for _, rows in comparisons:
            signs = np.sign(rows["change"].round(12))
            yield (
                f"{format_heading(rows.iloc[0])}. Of {format_count(len(rows), 'talker')}, the rate rises for "
                f"{(signs > 0).sum()} and falls for {(signs < 0).sum()}. The interval is above zero for "
                f"{(rows['change_low'] > 0).sum()}, and below zero for {(rows['change_high'] < 0).sum()}."
            )
    columns: dict[str, CellFormatter] = {
        "Talker": build_text_formatter("talker"),
        "From (%)": build_percent_formatter("reference_rate"),
        "To (%)": build_percent_formatter("rate"),
        "Change": _build_difference_formatter("change"),
    }
    caption = (
        f"Each talker's own change by {factor_name}, in percentage points. The 95% intervals generalise over "
        "listeners and words for that talker, and are not corrected for the number of talkers."
    )
    data = changes[[*keys, *changes.columns.drop(keys)]]
    yield build_table_block(f"talker-changes-by-{factor_name}", caption, data, columns, format_heading)


def describe_talker_limits(results: ReportResults) -> Iterator[str]:
    """Yield a sentence for each way in which the numbers of talkers limit the conclusions."""
    counts = results.talker_counts.groupby("condition", observed=True)

    def list_conditions(is_selected: pd.Series) -> str:
        names = is_selected.index[is_selected].tolist()
        if is_selected.all():
            return "The study" if names == [DEFAULT_CONDITION] else "Each condition"
        if len(names) > MAX_LISTED_GROUPS:
            names[MAX_LISTED_GROUPS:] = [f"{len(names) - MAX_LISTED_GROUPS} more"]
        return f"{'Each of the conditions' if len(names) > 1 else 'The condition'} {join_phrases(names)}"

    if (results.responses["talker"] == "").all():
        yield (
            "No talkers are named, so the results apply to these voices only. To generalise over talkers, "
            "add a speaker column to the responses or to the stimulus set."
        )
        return
    fewest = counts.min()
    if (is_single := fewest == 1).any():
        yield (
            f"{list_conditions(is_single)} has one talker, or names none. Its results apply to that voice "
            "only, and where conditions have different talkers, a difference may be due to the talker."
        )
    if (is_fixed := fewest.between(2, MIN_TALKERS - 1)).any():
        yield (
            f"{list_conditions(is_fixed)} has only two talkers, too few to generalise over. Its intervals "
            "and tests apply to these two talkers only."
        )
    if (is_few := fewest.between(MIN_TALKERS, FEW_TALKERS - 1)).any():
        yield (
            f"{list_conditions(is_few)} has fewer than {FEW_TALKERS} talkers. The variation among talkers is "
            "then poorly estimated: intervals are wide, and a test can miss a large effect."
        )
