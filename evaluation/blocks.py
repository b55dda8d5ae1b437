"""The content model of a report (sections, tables, figures and galleries) and the formatting of its values.

Both the task analyses and the report's common sections build these blocks. All text in them is unescaped:
each output format applies its own escaping.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from babblelab.evaluation.columns import BLANK_LABEL, HUMAN, SIMULATED

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_DISPLAYED_ROWS = 400
MAX_EXPANDED_ROWS = 60
MISSING_VALUE = "\u2013"
NO_RESPONSE = "(no word)"


class TableCell(NamedTuple):
    """A displayed value. A rate also has its interval and chance level, in small type."""

    text: str
    interval: str = ""
    chance_level: str = ""


type CellFormatter = Callable[[pd.Series], TableCell | str]


@dataclass(frozen=True)
class TableBlock:
    """A table, written to the page and as `tables/<name>.csv` and `.tex`.

    Attributes:
        data: The complete table, for the CSV file.
        rows: The formatted rows for the page and LaTeX. A string is a heading over the rows that follow.
        label_column_count: The number of leading columns that are left-aligned. The others hold numbers.
    """

    name: str
    caption: str
    data: pd.DataFrame
    header: Sequence[str]
    rows: Sequence[str | Sequence[TableCell]]
    label_column_count: int = 1
    is_collapsed: bool = False


@dataclass(frozen=True)
class FigureBlock:
    """A figure, written to the page and to `figures/`. `draw` sizes and fills an empty matplotlib figure."""

    name: str
    caption: str
    draw: Callable[[Figure], None]
    is_collapsed: bool = False


@dataclass(frozen=True)
class StimulusCard:
    """One stimulus in a gallery. Its audio and spectrogram are data URLs."""

    text: str
    file: str
    audio_url: str
    spectrogram_url: str
    duration_s: float
    summary_lines: Sequence[str]


@dataclass(frozen=True)
class GalleryBlock:
    """The stimuli of one condition."""

    title: str
    cards: Sequence[StimulusCard]


type ReportBlock = str | TableBlock | FigureBlock | GalleryBlock


@dataclass(frozen=True)
class ReportSection:
    """A titled part of the page.

    Attributes:
        blocks: Its content, where a string is a paragraph. A section without blocks is omitted.
        latex_file: The name of a file that also receives the paragraphs, as LaTeX.
    """

    title: str
    blocks: Sequence[ReportBlock] = ()
    latex_file: str | None = None


def build_table_block(
    name: str,
    caption: str,
    data: pd.DataFrame,
    columns: Mapping[str, CellFormatter],
    format_heading: Callable[[pd.Series], str] | None = None,
    *,
    label_column_count: int = 1,
    is_collapsed: bool = False,
) -> TableBlock:
    """Format the first `MAX_DISPLAYED_ROWS` rows of `data` as a table.

    Args:
        name: The stem of the table's file names.
        caption: The text above the table.
        data: The complete table, for the CSV file.
        columns: For each displayed column, its header and the function that formats a row of `data`.
        format_heading: Gives a row's heading. Consecutive rows with the same heading are listed under it.
        label_column_count: The number of leading columns that are left-aligned.
        is_collapsed: Whether the table starts collapsed. One above `MAX_EXPANDED_ROWS` rows always does.

    Returns:
        The table.
    """
    rows: list[str | Sequence[TableCell]] = []
    previous_heading = ""
    for _, row in data.head(MAX_DISPLAYED_ROWS).astype(object).iterrows():
        if format_heading and (heading := format_heading(row)) != previous_heading:
            rows.append(heading)
            previous_heading = heading
        cells = (format_cell(row) for format_cell in columns.values())
        rows.append([cell if isinstance(cell, TableCell) else TableCell(cell) for cell in cells])
    if len(data) > MAX_DISPLAYED_ROWS:
        caption += f" The first {MAX_DISPLAYED_ROWS} of {len(data):,} rows are shown; the CSV file has all."
    is_collapsed = is_collapsed or len(data) > MAX_EXPANDED_ROWS
    return TableBlock(name, caption, data, list(columns), rows, label_column_count, is_collapsed)


def build_text_formatter(column: str) -> CellFormatter:
    """Build a formatter that displays `column` as text."""
    return lambda row: str(row[column]) or BLANK_LABEL


def build_number_formatter(column: str, decimals: int = 0) -> CellFormatter:
    """Build a formatter that displays `column` as a number."""
    return lambda row: format_number(row[column], decimals)


def build_percent_formatter(column: str) -> CellFormatter:
    """Build a formatter that displays the proportions in `column` as percentages."""
    return lambda row: format_percent(row[column])


def format_number(value: float, decimals: int = 2) -> str:
    """Format `value` with a Unicode minus sign, and NaN as a dash."""
    return MISSING_VALUE if pd.isna(value) else f"{value:z,.{decimals}f}".replace("-", "\u2212")


def format_percent(proportion: float) -> str:
    """Format `proportion` as a percentage with one decimal and no percent sign."""
    return format_number(100 * proportion, 1)


def format_p_value(p: float) -> str:
    """Format `p` in journal style, such as ".032" or "< .001"."""
    if pd.isna(p):
        return MISSING_VALUE
    return "< .001" if p < 0.001 else f"{p:.3f}".removeprefix("0")


def format_count(count: int, noun: str) -> str:
    """Format `count` with its noun, such as "1 word" or "1,300 words"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def join_phrases(phrases: Iterable[str]) -> str:
    """Join one or more phrases as "a, b and c"."""
    *leading_phrases, last_phrase = phrases
    return f"{', '.join(leading_phrases)} and {last_phrase}" if leading_phrases else last_phrase


def format_listener_kind(listener_kind: str) -> str:
    """Return the display label of `listener_kind`. An ASR model's label is its name."""
    return {HUMAN: "People", SIMULATED: "Simulated listeners"}.get(listener_kind, listener_kind)
