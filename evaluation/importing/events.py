"""The interface between a platform's module and the selection of responses, and helpers for both.

A `Platform` knows one export layout. It lists the export's events, and gives each a trial, a field and a
kind. It does not decide which event is a trial's response: `trials` does that for all platforms.
"""

import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from babblelab.evaluation.columns import get_text_column, map_distinct
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.file_names import AUDIO_SUFFIX
from babblelab.stimuli.tables import find_column

# The kinds of event. The value of a LABEL is a button's text, and that of an INDEX is its 0-based position.
TEXT, LABEL, INDEX, KEY = "text", "label", "index", "key"
RATING, NAVIGATION, TIMEOUT, OTHER = "rating", "navigation", "timeout", "other"
CLOSED_SET_KINDS = (LABEL, INDEX, KEY)

FIELD_COLUMN = "response_field"
SPREADSHEET_PREFIX = "Spreadsheet:"  # Gorilla's Task Builder 2 adds it to the researcher's columns
TARGET_COLUMNS = (
    *("target", "answer", "correct_answer", "correct_response", "correct_word", "corr_ans", "correct_ans"),
    *("correct_key", "target_word", "target_sentence", "word", "sentence"),
)
LISTENER_COLUMNS = (
    *("listener", "subject_id", "subject", "participant_id", "participant"),
    *("PROLIFIC_PID", "prolific_id", "worker_id", "run_id"),
)
PHASE_COLUMNS = ("task", "trial_type", "phase", "block", "test_part", "trial_part")
NULL_CELLS = ("null", "NULL", "undefined", "NA", "None")
NAVIGATION_PATTERN = re.compile(
    r"\W*(|(click (here )?to )?(continue|next|submit|start|begin|proceed|confirm|replay|repeat|play|listen)"
    r"( (again|trial|word|sentence|sound|audio|answer|page))?|ok|okay|done|ready|finish|weiter"
    r"|space|spacebar|enter|return)\W*",
    re.IGNORECASE,
)
MAX_AUDIO_CELL_CHARACTERS = 2000  # longer cells hold recordings or whole pages
MAX_LISTED_COLUMNS = 80


@dataclass(frozen=True)
class ImportRequest:
    """The name of the table for messages, and the user's `--column`, `--value` and `--only` options."""

    source: str
    columns: Mapping[str, str]
    values: Mapping[str, str]
    only: Mapping[str, str]

    def is_explicit(self, name: str) -> bool:
        """Return whether an option supplies the standard column `name`."""
        return name in self.columns or name in self.values


@dataclass(frozen=True)
class EventLog:
    """An export with one row per event.

    Attributes:
        cells: The export's columns for each event, indexed by the event's row number.
        events: The result of `build_events`, in the same order.
        phases: For each event, names that may mark a practice phase, the most specific first.
        value_columns: The columns that the events' values come from.
        field_columns: The columns that identify a field. `--only` on one of them selects that field, and
            keeps the trials in which it timed out.
        notes: Lines for the summary of what was read.
    """

    cells: pd.DataFrame
    events: pd.DataFrame
    phases: Sequence[pd.Series] = ()
    value_columns: Collection[str] = ()
    field_columns: Collection[str] = ()
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Platform:
    """An experiment platform whose exports can be read.

    Attributes:
        name: The name in messages.
        headers: Sets of columns, each of which identifies the header row of an export.
        is_export: Returns whether a table is this platform's export.
        list_events: Converts an export, whose cells are all text, to events.
    """

    name: str
    headers: Sequence[Sequence[str]]
    is_export: Callable[[pd.DataFrame], bool]
    list_events: Callable[[pd.DataFrame, ImportRequest], EventLog]


def build_events(
    *,
    listener: Any,
    trial: Any,
    section: Any,
    field: Any,
    kind: Any,
    value: Any,
    rt_ms: Any = "",
    is_inherited: Any = False,
    skip_reason: Any = "",
) -> pd.DataFrame:
    """Build the table of events. Each argument is a scalar, or has one element per event.

    Args:
        listener: The listener's ID.
        trial: A code that is unique to the trial across listeners.
        section: A code shared by trials with the same screens. A trial without a response counts as an empty
            response only if some trial in its section has one.
        field: The name of the text box, set of buttons or other input.
        kind: TEXT, LABEL, INDEX, KEY, RATING, TIMEOUT or OTHER.
        value: What the listener entered.
        rt_ms: The reaction time, as text.
        is_inherited: Whether the event is linked to its trial only by its position, as a closing comment is.
        skip_reason: Why the event must not be read, or "".
    """
    columns = {"listener": listener, "trial": trial, "section": section, "field": field, "kind": kind}
    columns |= {"value": value, "rt_ms": rt_ms, "is_inherited": is_inherited, "skip_reason": skip_reason}
    return pd.DataFrame(
        {name: cells if np.isscalar(cells) else np.asarray(cells) for name, cells in columns.items()}
    )


def get_populated_column(table: pd.DataFrame, names: Iterable[str]) -> pd.Series:
    """Return the first of the columns `names` that has a non-empty cell, or a column of empty strings."""
    columns = (table[column_name] for name in names if (column_name := find_column(table, name)))
    return next((column for column in columns if (column != "").any()), get_text_column(table, ""))


def list_columns(table: pd.DataFrame, names: Iterable[str]) -> list[pd.Series]:
    """Return those of the columns `names` that exist."""
    return [table[column_name] for name in names if (column_name := find_column(table, name))]


def resolve_column(table: pd.DataFrame, name: str, source: str) -> str:
    """Return the column that an option names, or raise an `InputError` that lists the columns."""
    if column_name := find_column(table, name) or find_column(table, f"{SPREADSHEET_PREFIX} {name}"):
        return column_name
    raise InputError(f"{source} has no column {name!r}. {describe_columns(table)}")


def describe_columns(table: pd.DataFrame) -> str:
    """Return a sentence that lists the columns, for an error message."""
    return f"Its columns are: {', '.join(map(repr, table.columns[:MAX_LISTED_COLUMNS]))}."


def get_policy(request: ImportRequest, name: str, policies: Sequence[str]) -> str | None:
    """Return the value of `--value name=...`, which must be one of `policies`, or None if it is not given."""
    policy = request.values.get(name)
    if policy is not None and policy not in policies:
        raise InputError(f"--value {name}={policy} is not {' or '.join(map(repr, policies))}.")
    return policy


def map_to_mask(column: pd.Series, predicate: Callable[[Any], Any]) -> pd.Series:
    """Return True where `predicate` holds, with one call per distinct value."""
    return map_distinct(column, lambda cell: bool(predicate(cell))).astype(bool)


def match_value(column: pd.Series, value: str) -> pd.Series:
    """Return True where the cell equals `value`, regardless of case."""
    return map_to_mask(column, lambda cell: str(cell).casefold() == value.casefold())


def fill_listeners(listeners: pd.Series, sessions: pd.Series, source: str) -> pd.Series:
    """Fill empty IDs from the same session, or else with the file's stem and the session's number."""
    stem = Path(source).stem
    default_listeners = f"{stem}/" + (sessions + 1).astype(str) if sessions.any() else stem
    known_listeners = listeners.mask(listeners == "").groupby(sessions).ffill().groupby(sessions).bfill()
    return known_listeners.fillna(default_listeners)


def find_audio_files(cell: str) -> list[str]:
    """Return the audio files that a cell names: alone, one to a line, or quoted in a list or in HTML."""
    if len(cell) > MAX_AUDIO_CELL_CHARACTERS or "." not in cell:
        return []
    parts = re.split(r'["\n]' if '"' in cell or not cell.startswith(("[", "<")) else r"['\n]", cell)
    suffixes = (PurePosixPath(part.partition("?")[0]).suffix for part in parts)
    return [part for part, suffix in zip(parts, suffixes, strict=True) if AUDIO_SUFFIX.fullmatch(suffix)]


def parse_json_or_text(cell: str) -> Any:
    """Return the JSON list or object in `cell`, or else `cell` itself."""
    try:
        return json.loads(cell) if cell.lstrip().startswith(("[", "{")) else cell
    except ValueError, RecursionError:
        return cell


def parse_labels(cell: str) -> list[str]:
    """Parse a JSON list, a Python list of strings, or labels joined by "|". HTML tags are removed."""
    labels = parse_json_or_text(cell)
    if not isinstance(labels, list):
        is_python_list = cell.startswith("[") and cell.endswith("]")
        quoted_labels = re.findall(r"""(['"])(.*?)\1""", cell) if is_python_list else []
        labels = [label for _, label in quoted_labels] or (cell.split("|") if cell else [])
    return [re.sub(r"<[^<>]*>", "", str(label)).strip() or str(label) for label in labels]
