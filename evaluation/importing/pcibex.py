"""PCIbex's results files, which have one row per event of an element.

The file has no header row. Comments such as "# 8. PennElementType." name the columns, and later comments
rename some of them for the rows that follow. Commas and line breaks in a value are percent-encoded.
"""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote

import pandas as pd

from babblelab.evaluation.columns import factorise_columns, map_distinct
from babblelab.evaluation.importing.events import (
    KEY,
    LABEL,
    LISTENER_COLUMNS,
    NULL_CELLS,
    OTHER,
    PHASE_COLUMNS,
    RATING,
    TEXT,
    TIMEOUT,
    EventLog,
    ImportRequest,
    Platform,
    build_events,
    find_audio_files,
    get_populated_column,
    list_columns,
    map_to_mask,
)
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.table_parsing import normalise_column_name, read_previews

COLUMN_COMMENT = re.compile(r"#\s*(?:Col\. )?(\d{1,4})[.:] (.+?)\.?[,\s]*")
LINE_COMMENT = re.compile(r"#\s*Line (\d+):[,\s]*")  # starts one of several layouts that alternate
MAX_PREFIX_BYTES = 8  # a byte-order mark, a blank line or a quotation mark may precede the first "#"
FIELD_COLUMNS = ("PennElementType", "PennElementName", "Parameter")
# Each has a current and a former name.
TIME_COLUMNS = ("Results reception time", "Time results were received")
ITEM_COLUMNS = ("Order number of item", "Item number", "Inner element number", "Element number")
LABEL_COLUMNS = ("Label", "Type")
ADDRESS_COLUMN = "MD5 hash of participant's IP address"
# The kind of each element type and parameter. A selector records the name of the selected element.
KINDS = {
    "TextInput.Final": TEXT,
    "TextInput.EnterReturn": TEXT,
    "Key.PressedKey": KEY,
    "Selector.Selection": KEY,
    "DropDown.Selected": LABEL,
    "Scale.Choice": RATING,
    "PennController._Trial_": TIMEOUT,
}


def read_results_file(path: Path, standard_names: Mapping[str, str]) -> pd.DataFrame | None:
    """Read a results file as text, indexed by line number. Return None if `path` is another kind of file.

    Args:
        path: The file.
        standard_names: The spelling of each standard column, by its normalised name.

    Raises:
        InputError: A row has fewer cells than the comments name.
    """
    if not path.is_file():
        return None
    with path.open("rb") as file:
        if b"#" not in file.read(MAX_PREFIX_BYTES):
            return None
    # The right separator gives the widest rows.
    reader, preview = max(
        read_previews(path),
        key=lambda item: max((len(cells) for _, cells in item[1] if cells[0][:1] != "#"), default=0),
    )
    if not any(COLUMN_COMMENT.fullmatch(cells[0]) and "IP address" in cells[0] for _, cells in preview):
        return None
    records = dict(_parse_records(reader(), standard_names, path))
    return pd.DataFrame(list(records.values()), list(records)).fillna("")


def _parse_records(
    rows: Iterator[tuple[int, list[str]]], standard_names: Mapping[str, str], path: Path
) -> Iterator[tuple[int, dict[str, str]]]:
    layouts: list[dict[int, str]] = [{}]
    row_count = 0
    for row_number, cells in rows:
        if not any(cells):
            continue
        if cells[0].startswith("#"):
            if line_match := LINE_COMMENT.fullmatch(cells[0]):
                layouts, row_count = [{}] if line_match[1] == "1" else [*layouts, {}], 0
            elif "Columns below" in cells[0]:
                layouts = [{}]
            elif match := COLUMN_COMMENT.fullmatch(cells[0]):
                layouts[-1][int(match[1]) - 1] = standard_names.get(normalise_column_name(match[2]), match[2])
            continue
        names = layouts[row_count % len(layouts)]
        row_count += 1
        last_index = min((index for index, name in names.items() if name == "Comments"), default=0)
        if len(cells) <= last_index:
            raise InputError(
                f"{path}, row {row_number}: there are {len(cells)} cells, but the comments above name "
                f"{last_index + 1} columns. Correct the comments in a copy of the file."
            )
        record: dict[str, str] = {}
        for index, name in sorted(names.items()):
            if index < len(cells):
                record[f"{name}_{index + 1}" if name in record else name] = unquote(cells[index]).strip()
        yield row_number, record


def _is_export(table: pd.DataFrame) -> bool:
    return len(list_columns(table, (*FIELD_COLUMNS, "Value"))) == len(FIELD_COLUMNS) + 1


def _list_events(table: pd.DataFrame, _request: ImportRequest) -> EventLog:
    element_types, names, parameters, values = list_columns(table, (*FIELD_COLUMNS, "Value"))
    # Participants may share an IP address, but not the time at which their results arrived.
    sessions = get_populated_column(table, [ADDRESS_COLUMN]) + "/" + get_populated_column(table, TIME_COLUMNS)
    listeners = get_populated_column(table, [*LISTENER_COLUMNS, "ID"])
    listeners = listeners.mask(listeners.isin(["", *NULL_CELLS])).groupby(sessions).transform("first")
    labels = get_populated_column(table, LABEL_COLUMNS)
    trials, _ = factorise_columns(sessions, labels, *list_columns(table, ITEM_COLUMNS))
    kinds = map_distinct(element_types + "." + parameters, lambda name: KINDS.get(name, OTHER))
    kinds = kinds.mask(element_types == "Controller-Question", LABEL)
    kinds = kinds.mask((kinds != TEXT) & (kinds != OTHER) & values.isin(NULL_CELLS), TIMEOUT)
    # A text box logs its content at each press of Enter and at the end of the trial. The last state counts.
    texts = pd.DataFrame({"trial": trials, "name": names, "is_final": parameters == "Final"})[kinds == TEXT]
    is_superseded = texts.sort_values("is_final", kind="stable").duplicated(["trial", "name"], keep="last")
    kinds = kinds.mask(is_superseded.reindex(table.index, fill_value=False), OTHER)
    events = build_events(
        listener=listeners.fillna(sessions),
        trial=trials,
        section=labels,
        field=element_types + "." + names,
        kind=kinds,
        value=values,
    )
    played_files = names.where(map_to_mask(names, find_audio_files))
    if played_files.notna().any():
        files = played_files.groupby(trials).transform(lambda names: "\n".join(names.dropna()))
        table = table.assign(audio_elements=files)
    return EventLog(table, events, [*list_columns(table, PHASE_COLUMNS), labels], ["Value"], FIELD_COLUMNS)


PCIBEX = Platform("PCIbex", [FIELD_COLUMNS], _is_export, _list_events)
