"""Column names of a response table, and operations on long columns with few distinct values.

Tables are read as text, with "" for an empty cell, so that identifiers such as "007" and responses such as
"null" are preserved. Numeric columns are parsed where they are needed.
"""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from babblelab.stimuli.errors import InputError
from babblelab.stimuli.tables import FALSE_VALUES, to_numbers

REQUIRED_COLUMNS = ("target", "response")
OPTIONAL_COLUMNS = (
    *("listener", "listener_kind", "task", "condition", "stimulus", "target_phones", "choices"),
    *("rt_ms", "duration_ms", "imported_rt_ms", "trial_kind", "excluded", "unintelligible", "loss"),
    *("keywords", "language"),
)
# Standard only in a report on a task that has its own measures. Elsewhere they are the user's columns.
ESTIMATION_COLUMNS = (
    "item",
    "scale",
    "role",
    "condition_a",
    "condition_b",
    "track",
    "trial",
    "snr_db",
    "correct",
)
PAIR_COLUMNS = ("condition_a", "condition_b")
SCORE_COLUMNS = ("word_correct", "onset_correct", "vowel_correct", "coda_correct", "phoneme_accuracy")

HUMAN, SIMULATED = "human", "simulated"  # values of `listener_kind`
DICTATION, CHOICE = "dictation", "choice"  # values of `task`
# The values of `task` whose responses are numbers or labels, which the scorer leaves alone.
UNSCORED_TASKS = ("identification", "rating", "comparison", "preference", "mushra", "abx", "ax", "oddity")
ADAPTIVE = "adaptive"
IDENTIFICATION = "identification"
WORD_IDENTIFICATION = "word identification"  # identification with targets, which is scored as dictation
# The tasks for which a report accepts the column `correct` in place of `target` and `response`.
PRESCORABLE_TASKS = ("", DICTATION, CHOICE, "abx", "ax", "oddity", ADAPTIVE)
PRESCORED_SUFFIX = " (prescored)"  # marks such rows of dictation and choice inside a report
TEST, PRACTICE, CATCH = "test", "practice", "catch"  # values of `trial_kind`
BLANK_LABEL = "(blank)"  # a report's label for an empty cell
DEFAULT_CONDITION = "all"  # a report's label for the condition of a table that has no conditions

TRIAL_KINDS = {"": "", TEST: TEST, PRACTICE: PRACTICE, "practise": PRACTICE, CATCH: CATCH}
FALSE_FLAGS = FALSE_VALUES | {"nein", "non", "nee", "nej", "nei", "nie", "não", "nao", "нет", "#n/a"}
TRUE_FLAGS = frozenset(
    {"1", "1.0", "1,0", "true", "t", "yes", "y", "x", "ja", "oui", "si", "sí", "sì", "sim", "tak", "да"}
    | {"wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"}  # spreadsheets translate TRUE
)
# Cells of `excluded` that are not reasons to exclude, but not conventional false values either.
INCLUSION_PATTERN = re.compile(
    r"(not? ?exclu\w+|include[ds]?|keep|kept|retain(ed)?|ok(ay)?|valid|pass(ed)?|good|fine)\W*|\W+"
)
MAX_LISTED_VALUES = 10

# Numeric columns are identified by name, because an identifier may also consist of digits.
NUMERIC_COLUMNS = ("loss", "trials", "seed", "target_probability")
UNIT_SUFFIXES = ("_ms", "_s", "_hz", "_db", "_cm")
INTEGER_PATTERN = re.compile(r"[+-]?[0-9]{1,18}")  # 18 digits always fit in int64


def get_text_column(table: pd.DataFrame, name: str) -> pd.Series:
    """Return the column `name`, or a column of empty strings if it is absent."""
    return table[name] if name in table else pd.Series("", table.index, dtype=object)


def parse_float_column(table: pd.DataFrame, name: str, source: str) -> pd.Series:
    """Return the column `name` as floats, with NaN where it is empty or absent. Errors cite `source`."""
    return to_numbers(table[name], source) if name in table else pd.Series(np.nan, table.index)


def parse_flag_column(table: pd.DataFrame, name: str) -> pd.Series:
    """Return True where the column `name` holds anything but a false value, such as "", "0" or "no"."""
    return map_distinct(get_text_column(table, name), lambda cell: cell.lower() not in FALSE_FLAGS).astype(
        bool
    )


def normalise_trial_kind(cell: str) -> str:
    """Return the standard spelling of a `trial_kind` that `check_exclusion_columns` accepts."""
    return TRIAL_KINDS[cell.lower()]


def check_exclusion_columns(table: pd.DataFrame, source: str) -> None:
    """Check the columns that exclude a row or override its response.

    `excluded` may hold any reason. Its other words are rejected where they may mean "not excluded": if they
    say so, if the column also holds true values, or if they would exclude every row.

    Raises:
        InputError: `trial_kind`, `unintelligible` or `excluded` has unknown values, which the message names.
    """
    flags = FALSE_FLAGS | TRUE_FLAGS
    _check_values(
        table,
        "trial_kind",
        TRIAL_KINDS.__contains__,
        source,
        "Write test, practice or catch. To read one kind as tests, pass --column kind=trial_kind --only "
        "kind=VALUE --value trial_kind=test.",
    )
    _check_values(table, "unintelligible", flags.__contains__, source, "Write 1 or 0, or yes or no.")
    cells = {cell.lower() for cell in get_text_column(table, "excluded").unique()}
    # The listening service, whose exports have `listener_kind`, writes a researcher's reason verbatim.
    is_service_export = "listener_kind" in table and "group" in table
    accepts_reasons = not cells.isdisjoint(FALSE_FLAGS) and cells.isdisjoint(TRUE_FLAGS)
    _check_values(
        table,
        "excluded",
        lambda cell: (
            is_service_export or cell in flags or (accepts_reasons and not INCLUSION_PATTERN.fullmatch(cell))
        ),
        source,
        "Write 1 or 0 in every row, or else a reason in the excluded rows and nothing in the others.",
    )


def _check_values(
    table: pd.DataFrame, name: str, is_known: Callable[[str], bool], source: str, advice: str
) -> None:
    column = get_text_column(table, name)
    if unknown_values := [cell for cell in column.unique() if not is_known(cell.lower())]:
        raise InputError(
            f"{source}, row {column.isin(unknown_values).idxmax()}: {name} has unknown values: "
            f"{', '.join(map(repr, unknown_values[:MAX_LISTED_VALUES]))}. {advice}"
        )


def parse_numeric_columns(table: pd.DataFrame) -> dict[str, pd.Series]:
    """Parse the text columns that are in `NUMERIC_COLUMNS` or whose name ends in a unit.

    Returns:
        The parsed columns by name: `Int64` if every value is written as an integer, otherwise `float64`.
        A column with a non-numeric value is omitted, because a user's column may have the same name.
    """
    columns = {}
    for name, column in table.items():
        has_numeric_name = name in NUMERIC_COLUMNS or name.endswith(UNIT_SUFFIXES)
        if has_numeric_name and pd.api.types.infer_dtype(column) == "string":
            with suppress(InputError):
                columns[name] = _parse_numbers(column)
    return columns


def _parse_numbers(column: pd.Series) -> pd.Series:
    codes, distinct_cells = pd.factorize(column, use_na_sentinel=False)
    cells = list(map(str, distinct_cells.tolist()))
    if any(cell and not INTEGER_PATTERN.fullmatch(cell) for cell in cells):
        return to_numbers(column, "The response table")
    integers = pd.array([int(cell) if cell else None for cell in cells], dtype="Int64")
    return pd.Series(integers.take(codes), column.index, name=column.name)


def map_distinct(column: pd.Series, function: Callable[[Any], Any]) -> pd.Series:
    """Compute `column.map(function)` with one call of `function` per distinct value."""
    codes, values = pd.factorize(column, use_na_sentinel=False)
    results = np.fromiter(map(function, values.tolist()), object, len(values))
    return pd.Series(results[codes], column.index, dtype=object, name=column.name)


def unify_spellings(column: pd.Series) -> pd.Series:
    """Give each label its most frequent spelling, so that Adult, ADULT and adult become one label.

    Case stays significant in a label with neither a digit nor four consecutive letters, such as the stress
    patterns Sw and sW.
    """
    spellings_by_key: dict[str, str] = {}
    spellings = {}
    for label in column.value_counts().index:
        key = unicodedata.normalize("NFKC", label)
        if re.search(r"[^\W\d]{4}|\d", key):
            key = key.lower()
        spellings[label] = spellings_by_key.setdefault(key, label)
    return map_distinct(column, spellings.get)


def factorise_columns(*columns: Any) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Encode each row's combination of values as an integer, in order of first appearance.

    Returns:
        The code of each row, and the index of the first row with each code.
    """
    codes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        column_codes, values = pd.factorize(column, use_na_sentinel=False)
        codes = pd.factorize(codes * len(values) + column_codes)[0]
    return codes, np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
