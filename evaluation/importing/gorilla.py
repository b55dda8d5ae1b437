"""Gorilla's exports, which have one row per event.

Task Builder 1 gives a row's type in `Zone Type`. Task Builder 2 gives it in `Response Type` and `Component
Name`, and adds a prefix to the columns of the researcher's spreadsheet.
"""

import numpy as np
import pandas as pd

from babblelab.evaluation.columns import OPTIONAL_COLUMNS, factorise_columns, map_distinct, parse_flag_column
from babblelab.evaluation.importing.events import (
    KEY,
    LABEL,
    NAVIGATION,
    OTHER,
    PHASE_COLUMNS,
    RATING,
    SPREADSHEET_PREFIX,
    TARGET_COLUMNS,
    TEXT,
    TIMEOUT,
    EventLog,
    ImportRequest,
    Platform,
    build_events,
    get_populated_column,
    list_columns,
    map_to_mask,
)
from babblelab.stimuli.table_parsing import normalise_column_name
from babblelab.stimuli.tables import find_column

ID_COLUMNS = ("Participant Private ID", "Participant Public ID")
SECTION_COLUMNS = ("Task Name", "display")
TRIAL_COLUMNS = (
    *("Tree Node Key", "Repeat Key", "Trial Number", "Spreadsheet Row", "Current Spreadsheet"),
    *("block", "condition", "stimulus"),
)
FIELD_COLUMNS = ("Screen Name", "Screen", "Zone Type", "Component Name", "Zone Name", "Object Name")
AUDIO_EVENT_PREFIXES = ("AUDIO STARTED", "AUDIO ENDED", "AUDIO FINISHED", "AUDIO PLAY")
# The first word that a zone type or component name contains gives its kind. Any other input is text.
KINDS_BY_WORD = {
    **dict.fromkeys(("rating", "likert", "slider"), RATING),
    **dict.fromkeys(("record", "microphone"), OTHER),
    "continue": NAVIGATION,
    "keyboard": KEY,
    **dict.fromkeys(("button", "click", "dropdown", "choice"), LABEL),
}


def _is_export(table: pd.DataFrame) -> bool:
    # "Response Type" alone is not sufficient: a laboratory's own table may have such a column.
    has_marker = any(find_column(table, name) for name in (*ID_COLUMNS, "Event Index", "Reaction Time"))
    response_types = get_populated_column(table, ["Response Type"])
    return "response" in table and (
        bool(find_column(table, "Zone Type"))
        or (has_marker and map_to_mask(response_types, lambda cell: str(cell).lower() == "response").any())
    )


def _list_events(table: pd.DataFrame, _request: ImportRequest) -> EventLog:
    table = _strip_spreadsheet_prefixes(table)
    listeners = get_populated_column(table, ["listener", *ID_COLUMNS])
    field_columns = list_columns(table, FIELD_COLUMNS) or [get_populated_column(table, [])]
    field_codes, first_rows = factorise_columns(*field_columns)
    field_cells = zip(*(column.iloc[first_rows] for column in field_columns), strict=True)
    field_names = ["/".join(dict.fromkeys(filter(None, cells))) or "Response" for cells in field_cells]
    kinds = _classify_rows(table)
    sections, _ = factorise_columns(np.zeros(len(table)), *list_columns(table, SECTION_COLUMNS))
    trials, _ = factorise_columns(
        listeners, sections, *list_columns(table, (*TRIAL_COLUMNS, *TARGET_COLUMNS))
    )
    if not find_column(table, "Trial Number"):
        # A trial is then a run of rows with one target, in which no field is repeated.
        runs = np.cumsum(np.diff(trials, prepend=-1) != 0)
        trials, _ = factorise_columns(runs, table.groupby([runs, field_codes, kinds]).cumcount())
    events = build_events(
        listener=listeners,
        trial=trials,
        section=sections,
        field=np.array(field_names, object)[field_codes],
        kind=kinds,
        value=table["response"],
        rt_ms=get_populated_column(table, ["Reaction Time"]),
    )
    phases = list_columns(table, ("display", *PHASE_COLUMNS, "Task Name"))
    return EventLog(table, events, phases, ["response"], FIELD_COLUMNS)


def _classify_rows(table: pd.DataFrame) -> np.ndarray:
    zone_types = get_populated_column(table, ["Zone Type"]).str.lower()
    response_types = map_distinct(get_populated_column(table, ["Response Type"]), normalise_column_name)
    components = zone_types + get_populated_column(table, ["Component Name", "Object Name"]).str.lower()
    is_response = zone_types.str.startswith("response") | (response_types == "response")
    is_response &= ~map_to_mask(table["response"], lambda cell: cell.strip().startswith(AUDIO_EVENT_PREFIXES))
    is_timeout = parse_flag_column(get_populated_column(table, ["Timed Out"]).to_frame("flag"), "flag")
    is_timeout |= (response_types == "timedout") | zone_types.str.startswith("timelimit")
    is_continue = (response_types == "continue") | zone_types.str.startswith("continue")
    kinds = map_distinct(
        components, lambda name: next((kind for word, kind in KINDS_BY_WORD.items() if word in name), TEXT)
    )
    return np.select([is_response, is_timeout, is_continue], [kinds, TIMEOUT, NAVIGATION], OTHER)


def _strip_spreadsheet_prefixes(table: pd.DataFrame) -> pd.DataFrame:
    """Remove the prefix from the researcher's columns, unless the name is in use."""
    standard_names = {normalise_column_name(name): name for name in ("target", *OPTIONAL_COLUMNS)}
    del standard_names["rtms"]  # the time origin of a researcher's column is unknown
    new_names = {}
    for name in table:
        if name.lower().startswith(SPREADSHEET_PREFIX.lower()):
            bare_name = name[len(SPREADSHEET_PREFIX) :].strip()
            new_name = standard_names.get(normalise_column_name(bare_name), bare_name)
            if not find_column(table, new_name):
                new_names[name] = new_name
    return table.rename(columns=new_names)


GORILLA = Platform(
    "Gorilla", [("Zone Type", "response"), ("Response Type", "response")], _is_export, _list_events
)
