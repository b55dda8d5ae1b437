"""The trial-by-trial files of PsychoPy and Pavlovia, which have one row per iteration of a loop.

Each input component has its own columns, as in `textbox.text` and `key_resp.keys`. So has each loop, as in
`trials.thisN`. Routines outside the loops, such as instructions, have rows of their own.
"""

import re

import numpy as np
import pandas as pd

from babblelab.evaluation.columns import factorise_columns, get_text_column, map_distinct
from babblelab.evaluation.importing.events import (
    KEY,
    LISTENER_COLUMNS,
    PHASE_COLUMNS,
    RATING,
    TEXT,
    TIMEOUT,
    EventLog,
    ImportRequest,
    Platform,
    build_events,
    fill_listeners,
    get_populated_column,
    list_columns,
    parse_labels,
)

# `clicked_name` is the name of a component, which stands for a word as a key does.
KINDS_BY_ATTRIBUTE = {"text": TEXT, "keys": KEY, "clicked_name": KEY, "response": RATING, "rating": RATING}
LOOP_COLUMN_PATTERN = re.compile(r"(.+)\.this(N|TrialN|RepN|Index)")
MARKER_COLUMNS = ("psychopyVersion", "expName", "frameRate", "trials.thisN")


def _is_export(table: pd.DataFrame) -> bool:
    has_component = any(_get_kind(name) for name in table)
    return any(map(LOOP_COLUMN_PATTERN.fullmatch, table)) or (
        has_component and bool(list_columns(table, MARKER_COLUMNS))
    )


def _get_kind(column_name: str) -> str | None:
    component, _, attribute = column_name.rpartition(".")
    return KINDS_BY_ATTRIBUTE.get(attribute.lower()) if component else None


def _list_events(table: pd.DataFrame, request: ImportRequest) -> EventLog:
    loops = _list_active_loops(table)
    # A column `response` is one that the researcher's code added to hold the response.
    has_response_column = "response" in table and "response" not in request.columns
    kinds = {"response": TEXT} if has_response_column else {name: _get_kind(name) for name in table}
    sessions = pd.Series(factorise_columns(get_populated_column(table, ["date"]))[0], table.index)
    listeners = fill_listeners(get_populated_column(table, LISTENER_COLUMNS), sessions, request.source)
    shared = {"listener": listeners, "trial": np.arange(len(table)), "section": loops}
    parts = []
    for name, kind in kinds.items():
        if kind:
            values = table[name] if kind == TEXT else map_distinct(table[name], _parse_value)
            times = get_text_column(table, f"{name.rpartition('.')[0]}.rt")
            rt_ms = map_distinct(times, _convert_to_milliseconds)
            events = build_events(**shared, field=name, kind=kind, value=values, rt_ms=rt_ms)
            parts.append(events[events["value"] != ""])
    # An input without a response leaves no trace, so every row also stands for a timeout.
    parts.append(build_events(**shared, field="", kind=TIMEOUT, value=""))
    events = pd.concat(parts).sort_index(kind="stable")
    cells = table.iloc[events.index]
    return EventLog(cells, events, [*list_columns(cells, PHASE_COLUMNS), events["section"]])


def _list_active_loops(table: pd.DataFrame) -> pd.Series:
    """Return the names of the loops that each row is inside, joined by "/"."""
    loop_columns = {match[1]: name for name in table if (match := LOOP_COLUMN_PATTERN.fullmatch(name))}
    loops = get_text_column(table, "")
    for loop_name, column_name in loop_columns.items():
        loops = loops.mask(table[column_name] != "", loops + f"{loop_name}/")
    return loops


def _parse_value(cell: str) -> str:
    """Unwrap a list of one key or click, as in "['f']". PsychoPy writes None for no response."""
    if cell in ("None", "[]"):
        return ""
    items = parse_labels(cell) if cell.startswith("[") else []
    return items[0] if len(set(items)) == 1 else cell


def _convert_to_milliseconds(cell: str) -> str:
    try:
        return f"{1000 * float(cell.strip('[]').replace(',', '.')):.1f}"
    except ValueError:
        return ""


PSYCHOPY = Platform("PsychoPy", [(name,) for name in MARKER_COLUMNS], _is_export, _list_events)
