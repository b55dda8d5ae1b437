"""Sections about the listeners: individual rates, reaction times, attrition and exclusions."""

from collections.abc import Iterator, Sequence
from functools import partial

import pandas as pd

from babblelab.evaluation.blocks import (
    CellFormatter,
    FigureBlock,
    ReportBlock,
    ReportSection,
    TableBlock,
    build_number_formatter,
    build_table_block,
    build_text_formatter,
    format_count,
    format_listener_kind,
)
from babblelab.evaluation.plotting import MAX_FIGURE_ROWS
from babblelab.evaluation.reporting.figures import (
    draw_funnel,
    draw_listener_distributions,
    draw_reaction_times,
)
from babblelab.evaluation.reporting.results import (
    ReportResults,
    build_rate_formatter,
    format_group,
    format_task_heading,
    is_machine,
)
from babblelab.evaluation.reporting.sections.rates import build_rate_table
from babblelab.evaluation.scoring.run import CATCH, EXCLUDED_LISTENER, PRACTICE, TOO_QUICK
from babblelab.evaluation.tasks.analysis import GROUP_COLUMNS, PHONEME_ACCURACY, WORD_ACCURACY

# The file stem and title for each column of reaction times.
REACTION_TIME_OUTPUTS = {
    "rt_ms": ("reaction-times", "Reaction times from stimulus onset"),
    "imported_rt_ms": ("imported-reaction-times", "Imported reaction times, from an unknown origin"),
}
# The CSV column and page header for each value of the `exclusion` column.
EXCLUSION_COLUMNS = {
    PRACTICE: ("practice", "Practice"),
    CATCH: ("catch", "Catch trials"),
    EXCLUDED_LISTENER: ("excluded_listeners_answers", "Excluded listeners"),
    TOO_QUICK: ("too_quick", "Before stimulus offset"),
    "": ("counted", "Included"),
}
# The CSV value and page label of each step of a funnel that is derived from the response tables.
DERIVED_FUNNEL_STEPS = {
    "Gave answers": "Responded",
    "Reached the test": "Reached the test",
    "Not excluded by hand": "Not manually excluded",
    "Counted": "Included",
}


def build_listener_section(results: ReportResults) -> ReportSection:
    """Build each listener's rates and their distributions."""
    if results.summary["listeners"].max() < 2:
        return ReportSection("Listeners")
    rates = results.compute_rates([*GROUP_COLUMNS, "listener"]).drop(columns="listeners")
    groups = rates[rates["listener"] != ""].groupby(GROUP_COLUMNS, observed=True)
    rates_by_group = {group: group_rates for group, group_rates in groups if len(group_rates) > 1}
    blocks: list[ReportBlock] = []
    if len(rates_by_group) <= MAX_FIGURE_ROWS:
        titles = {measure.name: f"{measure.label} accuracy" for measure in (WORD_ACCURACY, PHONEME_ACCURACY)}
        draw = partial(
            draw_listener_distributions,
            samples=[
                group_rates[list(titles)].rename(columns=titles) for group_rates in rates_by_group.values()
            ],
            headings=[format_group(listener_kind, task) for listener_kind, task, _ in rates_by_group],
            labels=[condition for _, _, condition in rates_by_group],
        )
        caption = "Mean accuracy by listener. Points are listeners; boxes show the median and the quartiles."
        blocks.append(FigureBlock("listeners", caption, draw))
    caption = "Recognition rates by listener. Intervals are clustered by word and talker."
    blocks.append(build_rate_table("rates-by-listener", caption, rates, "listener", results.measures))
    return ReportSection("Listeners", blocks)


def build_reaction_time_section(results: ReportResults) -> ReportSection:
    """Build histograms and quartiles of reaction times. Imported times are never pooled with the others."""
    blocks: list[ReportBlock] = []
    for column, (name, title) in REACTION_TIME_OUTPUTS.items():
        responses = results.responses[[*GROUP_COLUMNS, column, WORD_ACCURACY.name]].dropna(subset=column)
        if responses.empty:
            continue
        groups = responses.groupby(GROUP_COLUMNS, observed=True)[column]
        if groups.ngroups <= MAX_FIGURE_ROWS:
            samples_s = {group: times_ms.to_numpy() / 1000 for group, times_ms in groups}
            draw = partial(
                draw_reaction_times,
                samples_s=list(samples_s.values()),
                headings=[format_group(listener_kind, task) for listener_kind, task, _ in samples_s],
                labels=[condition for _, _, condition in samples_s],
            )
            caption = f"{title}. Lines mark the medians; the slowest 1% is not shown."
            blocks.append(FigureBlock(name, caption, draw))
        blocks.append(_build_reaction_time_table(name, f"{title}, in ms.", responses, column))
    return ReportSection("Reaction times", blocks)


def _build_reaction_time_table(name: str, caption: str, responses: pd.DataFrame, column: str) -> TableBlock:
    times_ms, is_correct = responses[column], responses[WORD_ACCURACY.name] == 1
    keys = [responses[key] for key in GROUP_COLUMNS]
    groups = times_ms.groupby(keys)
    statistics = pd.DataFrame(
        {
            "n": groups.size(),
            "lower_quartile_ms": groups.quantile(0.25),
            "median_ms": groups.median(),
            "upper_quartile_ms": groups.quantile(0.75),
            "median_right_ms": times_ms.where(is_correct).groupby(keys).median(),
            "median_wrong_ms": times_ms.mask(is_correct).groupby(keys).median(),
        }
    )
    columns = {
        "Condition": build_text_formatter("condition"),
        "Responses": build_number_formatter("n"),
        "Lower quartile": build_number_formatter("lower_quartile_ms"),
        "Median": build_number_formatter("median_ms"),
        "Upper quartile": build_number_formatter("upper_quartile_ms"),
        "Median if correct": build_number_formatter("median_right_ms"),
        "Median if incorrect": build_number_formatter("median_wrong_ms"),
    }
    return build_table_block(name, caption, statistics.reset_index(), columns, format_task_heading)


def build_exclusion_section(
    all_responses: pd.DataFrame,
    is_recognition: pd.Series,
    results: ReportResults | None,
    funnel_steps: Sequence[tuple[str, int]],
) -> ReportSection:
    """Build the participant funnel, the counts of exclusions, and the effect of manual exclusions.

    Args:
        all_responses: Every row that was read, including excluded rows.
        is_recognition: Whether each row's task has a `RecognitionAnalysis`.
        results: The results of those rows that are included; None if there are none.
        funnel_steps: The steps of recruitment. If empty, funnels are derived from `all_responses`.
    """
    blocks: list[ReportBlock] = []
    if funnel_steps:
        labels = [step for step, _ in funnel_steps]
        blocks += _build_funnel_blocks("funnel", "The participant funnel.", funnel_steps, labels)
    else:
        blocks += _derive_funnel_blocks(all_responses)
    blocks.append(_build_exclusion_table(all_responses))

    if all_responses["imported_rt_ms"].notna().any():
        blocks.append("Imported reaction times are not used for exclusion, because their origin is unknown.")
    if unchecked_count := int((all_responses["rt_ms"].notna() & all_responses["duration_ms"].isna()).sum()):
        blocks.append(
            f"For {format_count(unchecked_count, 'response')} without duration_ms, the reaction time is not "
            "used for exclusion."
        )

    is_manual = all_responses["exclusion"] == EXCLUDED_LISTENER
    if is_manual.any():
        excluded_listeners = all_responses.loc[is_manual, ["listener_kind", "listener"]].drop_duplicates()
        blocks.append(
            f"Responses from {format_count(len(excluded_listeners), 'listener')} were manually excluded."
        )
        is_otherwise_included = is_recognition & (
            (all_responses["exclusion"] == "") | (is_manual & ~all_responses["is_premature"])
        )
        if is_otherwise_included.any():
            unfiltered_results = ReportResults(all_responses[is_otherwise_included])
            listener_kinds = excluded_listeners["listener_kind"].unique().tolist()
            blocks.append(_build_exclusion_effect_table(results, unfiltered_results, listener_kinds))
    return ReportSection("Funnel and exclusions", blocks)


def _build_funnel_blocks(
    name: str, caption: str, steps: Sequence[tuple[str, int]], labels: Sequence[str]
) -> list[ReportBlock]:
    """Build a funnel's figure and table. `labels` are the names of `steps` on the page."""
    data = pd.DataFrame(steps, columns=["step", "count"])
    labelled_steps = list(zip(labels, data["count"].tolist(), strict=True))
    columns: dict[str, CellFormatter] = {
        "Step": lambda row: labels[row.name],
        "Count": build_number_formatter("count"),
    }
    return [
        FigureBlock(name, caption, partial(draw_funnel, steps=labelled_steps)),
        build_table_block(name, caption, data, columns, is_collapsed=True),
    ]


def _derive_funnel_blocks(all_responses: pd.DataFrame) -> Iterator[ReportBlock]:
    """Yield a funnel for each kind of listener, other than machines, that has attrition within the tables."""
    rows = all_responses.loc[all_responses["listener"] != "", ["listener_kind", "listener", "exclusion"]]
    for listener_kind, kind_rows in rows.drop_duplicates().groupby("listener_kind", observed=True):
        test_rows = kind_rows[~kind_rows["exclusion"].isin([PRACTICE, CATCH])]
        step_rows = (
            kind_rows,
            test_rows,
            test_rows[test_rows["exclusion"] != EXCLUDED_LISTENER],
            kind_rows[kind_rows["exclusion"] == ""],
        )
        counts = [frame["listener"].nunique() for frame in step_rows]
        if not is_machine(listener_kind) and counts[0] > counts[-1]:
            caption = (
                "The participant funnel, derived from the response tables: "
                f"{format_listener_kind(listener_kind).lower()}."
            )
            steps = list(zip(DERIVED_FUNNEL_STEPS, counts, strict=True))
            labels = list(DERIVED_FUNNEL_STEPS.values())
            yield from _build_funnel_blocks(f"funnel-{listener_kind}", caption, steps, labels)


def _build_exclusion_table(all_responses: pd.DataFrame) -> TableBlock:
    counts = pd.crosstab(all_responses["listener_kind"], all_responses["exclusion"].astype(object))
    counts = counts.reindex(columns=list(EXCLUSION_COLUMNS), fill_value=0)
    counts = counts.set_axis([column for column, _ in EXCLUSION_COLUMNS.values()], axis=1)
    counts.insert(0, "read", counts.sum(axis=1))
    columns: dict[str, CellFormatter] = {
        "Listeners": lambda row: format_listener_kind(row["listener_kind"]),
        "Total": build_number_formatter("read"),
        **{header: build_number_formatter(column) for column, header in EXCLUSION_COLUMNS.values()},
    }
    caption = "Excluded and included responses. Each is counted under the first reason that applies."
    return build_table_block("exclusions", caption, counts.reset_index(), columns)


def _build_exclusion_effect_table(
    results: ReportResults | None, unfiltered_results: ReportResults, listener_kinds: Sequence[str]
) -> TableBlock:
    variants = {"applied": results, "not applied": unfiltered_results}
    summaries = [
        variant.summary.assign(manual_exclusions=name) for name, variant in variants.items() if variant
    ]
    rates = pd.concat(summaries).sort_values(GROUP_COLUMNS, kind="stable")
    rates = rates[rates["listener_kind"].isin(listener_kinds)]
    columns = {
        "Condition": build_text_formatter("condition"),
        "Manual exclusions": build_text_formatter("manual_exclusions"),
        "Listeners": build_number_formatter("listeners"),
        "Responses": build_number_formatter("n"),
        **{
            f"{measure.label} (%)": build_rate_formatter(measure)
            for measure in unfiltered_results.primary_measures
        },
    }
    caption = "The main rates with and without the manual exclusions."
    return build_table_block(
        "manual-exclusions", caption, rates, columns, format_task_heading, label_column_count=2
    )
