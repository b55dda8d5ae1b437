"""Sections of rates, with their intervals and chance levels."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from babblelab.evaluation.blocks import (
    FigureBlock,
    ReportBlock,
    ReportSection,
    TableBlock,
    build_number_formatter,
    build_table_block,
    build_text_formatter,
    format_count,
    format_listener_kind,
    join_phrases,
)
from babblelab.evaluation.plotting import COLOURS, MAX_FIGURE_ROWS
from babblelab.evaluation.reporting.figures import draw_rates, draw_word_rates
from babblelab.evaluation.reporting.loading import BY_PREFIX
from babblelab.evaluation.reporting.results import (
    SHARED_POSITION_ACCURACY,
    TASK_COLUMNS,
    ReportResults,
    build_rate_formatter,
    format_condition_heading,
    format_group,
    format_task_heading,
)
from babblelab.evaluation.tasks.analysis import (
    GROUP_COLUMNS,
    PHONEME_ACCURACY,
    TONE_ACCURACY,
    WORD_ACCURACY,
    Measure,
)

FIGURE_LEGEND = (
    "Points are rates, lines are cluster-robust 95% confidence intervals, and grey bars extend to the chance "
    "level (permutation baseline)."
)
MAX_PLOTTED_WORDS = 50
MAX_EXPANDED_RATE_ROWS = 15


def build_main_rate_section(results: ReportResults) -> ReportSection:
    """Build the rates by listener kind, task and condition."""
    summary = results.summary
    caption = "Recognition rates by listener kind, task and condition."
    table_caption = (
        f"{caption} Each rate has its cluster-robust 95% confidence interval and its chance level "
        "(permutation baseline)."
    )
    if results.responses["has_fixed_positions"].any():
        table_caption += (
            " In closed-set tasks, phone positions that are the same in all alternatives are not scored; a "
            "dash marks a syllable constituent that has no other positions."
        )
    blocks: list[ReportBlock] = [
        *_build_rate_figures("rates", caption, summary, "condition", results.measures),
        build_rate_table("rates", table_caption, summary, "condition", results.measures),
    ]
    blocks += _describe_language_limits(results)
    if _has_missing_values(results, "_low"):
        blocks.append(
            "Some rates have no interval: one needs at least three listeners, words, recordings or talkers."
        )
    if _has_missing_values(results, "_floor"):
        blocks.append("Some rates have no chance level, because a single target cannot be permuted.")
    if SHARED_POSITION_ACCURACY.name in results.responses:
        blocks.append(_build_shared_position_table(results))
    return ReportSection("Main rates", blocks)


def _describe_language_limits(results: ReportResults) -> Iterator[str]:
    inventory = results.inventory
    if names := [dialect.language.name for dialect in inventory.dialects if dialect.language.is_best_effort]:
        yield (
            f"In {join_phrases(names)}, the phoneme, onset, vowel and coda scores are best-effort: they rest "
            "on unchecked pronunciations from eSpeak NG. Word and character scores use only the spelling."
        )
    has_tones = np.array([bool(dialect.inventory.tones) for dialect in inventory.dialects])
    tonal_responses = results.responses.loc[has_tones[inventory.language_indices]]
    if len(tonal_responses) and (count := int(tonal_responses[TONE_ACCURACY.name].isna().sum())):
        yield (
            f"For {format_count(count, 'response')}, the response or its target is pinyin without tones. The "
            "word scores of these ignore tone, and they have no tone score."
        )


def build_column_rate_section(results: ReportResults, name: str) -> ReportSection:
    """Build the rates by the user's column `name`, within each condition."""
    column, file_stem, caption = BY_PREFIX + name, f"rates-by-{name}", f"Recognition rates by {name}."
    rates = results.compute_rates([*GROUP_COLUMNS, column])
    figures = _build_rate_figures(file_stem, caption, rates, column, results.measures)
    table = build_rate_table(file_stem, caption, rates, column, results.measures)
    return ReportSection(f"By {name}", [*figures, table])


def build_word_rate_section(results: ReportResults) -> ReportSection:
    """Build the rates by target."""
    rates = results.compute_rates([*GROUP_COLUMNS, "word"]).drop(columns="words")
    caption = (
        "Recognition rates by target. Intervals are clustered by listener, recording and talker. The chance "
        "level is the target's mean score against the permuted responses of its condition."
    )
    table = build_rate_table("rates-by-word", caption, rates, "word", results.measures)
    return ReportSection("Words", [*_build_word_figures(rates), table])


def build_rate_table(
    name: str, caption: str, rates: pd.DataFrame, label_column: str, measures: Sequence[Measure]
) -> TableBlock:
    """Build a table of `rates` whose rows are labelled by `label_column`."""
    column_name = label_column.removeprefix(BY_PREFIX)
    header = "Target" if label_column == "word" else column_name[:1].upper() + column_name[1:]
    columns = {header: build_text_formatter(label_column), "Responses": build_number_formatter("n")}
    columns |= {f"{measure.label} (%)": build_rate_formatter(measure) for measure in measures}
    is_collapsed = label_column != "condition" and len(rates) > MAX_EXPANDED_RATE_ROWS
    table = build_table_block(
        name, caption, rates, columns, _select_heading_formatter(label_column), is_collapsed=is_collapsed
    )
    # The CSV file omits the prefix, unless the name would then collide with another column.
    if column_name in rates:
        return table
    return replace(table, data=rates.rename(columns={label_column: column_name}))


def _select_heading_formatter(label_column: str) -> Callable[[pd.Series], str]:
    return format_task_heading if label_column == "condition" else format_condition_heading


def _has_missing_values(results: ReportResults, suffix: str) -> bool:
    """Check whether a primary rate of the summary lacks a value in its column with `suffix`."""
    summary = results.summary
    return any(
        (summary[measure.name].notna() & summary[measure.name + suffix].isna()).any()
        for measure in results.primary_measures
    )


def _build_rate_figures(
    name: str, caption: str, rates: pd.DataFrame, label_column: str, measures: Sequence[Measure]
) -> list[FigureBlock]:
    """Build the figure of a rate table, or none if it would exceed a page or have no panel."""
    accuracies = [measure for measure in measures if measure.is_accuracy]
    if len(rates) > MAX_FIGURE_ROWS or not accuracies:
        return []
    format_heading = _select_heading_formatter(label_column)
    headings = [format_heading(row) for _, row in rates.iterrows()]
    draw = partial(
        draw_rates, rates=rates.copy(), measures=accuracies, headings=headings, label_column=label_column
    )
    return [FigureBlock(name, f"{caption} {FIGURE_LEGEND}", draw)]


def _build_shared_position_table(results: ReportResults) -> TableBlock:
    rates = results.compute_rates(["listener_kind", "condition", "task"], [SHARED_POSITION_ACCURACY])
    rates = rates.dropna(subset=SHARED_POSITION_ACCURACY.name).drop(columns=["n", "listeners", "words"])
    caption = (
        "Tasks compared on the same phone positions: phoneme accuracy on the words that occur in both tasks, "
        "excluding the positions that are the same in all alternatives."
    )
    columns = {
        "Condition": build_text_formatter("condition"),
        "Task": build_text_formatter("task"),
        "Phoneme (%)": build_rate_formatter(SHARED_POSITION_ACCURACY),
    }
    return build_table_block(
        "tasks-on-same-slots",
        caption,
        rates,
        columns,
        lambda row: format_listener_kind(row["listener_kind"]),
        label_column_count=2,
    )


def _build_word_figures(rates: pd.DataFrame) -> Iterator[FigureBlock]:
    for (listener_kind, task), task_rates in rates.groupby(TASK_COLUMNS, observed=True):
        word_count, condition_count = task_rates[["word", "condition"]].nunique()
        if word_count <= MAX_PLOTTED_WORDS and condition_count <= len(COLOURS):
            draw = partial(draw_word_rates, rates=task_rates, measures=[WORD_ACCURACY, PHONEME_ACCURACY])
            caption = f"Rates by word: {format_group(listener_kind, task)}. {FIGURE_LEGEND}"
            yield FigureBlock(f"rates-by-word-{listener_kind}-{task}", caption, draw)
