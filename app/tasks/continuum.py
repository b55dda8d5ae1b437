"""Locating stimuli on a continuum, for identification and discrimination.

The manifest column is resolved once, when a study is created. Each stimulus then has the cells
`continuum_column` and `continuum_value` in `StudyItem.extra`, so exports carry them and need no `--x`.
"""

import math
import re
from collections.abc import Callable, Sequence

from babblelab.app.config_files import suggest_closest
from babblelab.app.design import StudyItem
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.table_parsing import normalise_column_name
from babblelab.stimuli.tables import to_numbers

NAME_CELL, VALUE_CELL = "continuum_column", "continuum_value"
DEFAULT_COLUMN = "step"
# Numeric columns that describe how a recording was made, or that identify it.
METADATA_PATTERN = re.compile(r"loss|seed|trials|item|list|id|index|repetition|continuum(value)?")
NUMBER_PATTERN = re.compile(r"[-+\u2212]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


def get_continuum_value(item: StudyItem) -> float | None:
    """Return the item's position on its continuum, or None if it has none."""
    return float(cell) if (cell := item.extra.get(VALUE_CELL)) else None


def list_candidate_columns(items: Sequence[StudyItem]) -> list[str]:
    """Return the `step` column if there is one, and otherwise every complete numeric column that varies."""
    columns = _list_columns(items)
    if step_columns := [name for name in columns if normalise_column_name(name) == DEFAULT_COLUMN]:
        return step_columns[:1]
    return [
        name
        for name in columns
        if not METADATA_PATTERN.fullmatch(normalise_column_name(name))
        and len(cells := {_get_cell(item, name) for item in items}) > 1
        and all(map(NUMBER_PATTERN.fullmatch, cells))
    ]


def assign_continuum(items: list[StudyItem], column: str | None, key: str) -> list[StudyItem]:
    """Store each item's value of `column`, which the study file sets with `key`.

    By default it is the column that an earlier task uses, or else the only one of `list_candidate_columns`.
    If there is no candidate, the items are returned unchanged.

    Raises:
        InputError: The column is missing, ambiguous or not numeric, or another task uses a different one.
    """
    import pandas as pd

    assigned_column = next(filter(None, (item.extra.get(NAME_CELL) for item in items)), None)
    if not (column := column or assigned_column):
        if not (candidates := list_candidate_columns(items)):
            return items
        if len(candidates) > 1:
            raise InputError(
                f"`{key}` is missing, and the manifests have several numeric columns: "
                f'{", ".join(candidates)}. Name the continuum\'s, as in continuum = "{candidates[0]}".'
            )
        column = candidates[0]
    columns = {normalise_column_name(name): name for name in (*_list_columns(items), "condition", "token")}
    if (name := columns.get(normalise_column_name(column))) is None:
        suggestion = suggest_closest(column, columns.values())
        raise InputError(f"`{key}` names {column!r}, which is not a manifest column. {suggestion}")
    if assigned_column and normalise_column_name(assigned_column) != normalise_column_name(name):
        raise InputError(
            f"`{key}` is {name!r}, but another task has these stimuli on the continuum {assigned_column!r}. "
            "Use one column for both."
        )
    cells = pd.Series([_get_cell(item, name) for item in items], [f"{i.set}/{i.file}" for i in items])
    values = to_numbers(cells.rename(name), f"`{key}`: the manifest")
    if values.nunique() < 2:
        raise InputError(f"`{key}`: the manifest column {name!r} needs at least two different numbers.")
    return [
        item.model_copy(update={"extra": item.extra | {NAME_CELL: name, VALUE_CELL: format_value(value)}})
        for item, value in zip(items, values.tolist(), strict=True)
    ]


def format_value(value: float) -> str:
    """Format a position on a continuum without trailing zeros, and NaN as an empty cell."""
    return "" if math.isnan(value) else f"{value:z.12g}"


def spans_steps(items: Sequence[StudyItem], get_label: Callable[[StudyItem], str]) -> bool:
    """Return whether some label has several steps. If none has, the labels name the steps themselves."""
    pairs = {(get_label(item), item.extra.get(VALUE_CELL)) for item in items}
    return len(pairs) > len({label for label, _ in pairs})


def _list_columns(items: Sequence[StudyItem]) -> list[str]:
    return list(dict.fromkeys(name for item in items for name in item.extra))


def _get_cell(item: StudyItem, column: str) -> str:
    """Return the item's cell of `column`, which each manifest may spell differently."""
    cells = item.extra | {"condition": item.condition, "token": item.token}
    if column in cells:
        return cells[column]
    key = normalise_column_name(column)
    return next((cell for name, cell in cells.items() if normalise_column_name(name) == key), "")
