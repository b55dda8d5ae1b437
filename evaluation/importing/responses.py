"""Read a response table from a file or a DataFrame, and give its columns their standard names.

Column names are matched regardless of case, spaces and punctuation. A column that has to be replaced is kept
with the prefix "original_".
"""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from babblelab.evaluation.columns import (
    ADAPTIVE,
    CHOICE,
    DICTATION,
    HUMAN,
    IDENTIFICATION,
    OPTIONAL_COLUMNS,
    PRESCORABLE_TASKS,
    REQUIRED_COLUMNS,
    SIMULATED,
    UNSCORED_TASKS,
    WORD_IDENTIFICATION,
    check_exclusion_columns,
    get_text_column,
    map_distinct,
    normalise_trial_kind,
)
from babblelab.evaluation.importing.events import (
    FIELD_COLUMN,
    SPREADSHEET_PREFIX,
    ImportRequest,
    Platform,
    match_value,
    resolve_column,
)
from babblelab.evaluation.importing.gorilla import GORILLA
from babblelab.evaluation.importing.jspsych import JSPSYCH
from babblelab.evaluation.importing.pcibex import PCIBEX, read_results_file
from babblelab.evaluation.importing.psychopy import PSYCHOPY
from babblelab.evaluation.importing.qualtrics import QUALTRICS, WILDCARD
from babblelab.evaluation.importing.targets import join_labels
from babblelab.evaluation.importing.trials import FILTERED, TrialImporter
from babblelab.evaluation.importing.webmushra import (
    WEBMUSHRA_HEADER,
    convert_webmushra_results,
    is_webmushra_results,
)
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.table_parsing import MissingColumnsError, normalise_column_name
from babblelab.stimuli.tables import find_column, read_table
from babblelab.stimuli.text import normalise_text

type ResponseSource = pd.DataFrame | Path | str
type Assignments = Mapping[str, str] | Iterable[str] | str

logger = logging.getLogger(__name__)

PLATFORMS = (GORILLA, JSPSYCH, PCIBEX, QUALTRICS, PSYCHOPY)
STANDARD_NAMES = {normalise_column_name(name): name for name in (*REQUIRED_COLUMNS, *OPTIONAL_COLUMNS)}
NUMERIC_STANDARD_COLUMNS = ("rt_ms", "duration_ms", "imported_rt_ms", "loss")
TASK_PATTERNS = {CHOICE: re.compile(r"choice|closed|\bafc\b"), DICTATION: re.compile(r"dictation")}
COLUMN_OPTION_HINT = "Name your columns with --column, as in --column target=Word --column response=Answer."


@dataclass(frozen=True, init=False)
class ImportOptions:
    """How to interpret a table that does not follow the response table format.

    `columns`, `values` and `only` each take a mapping, or one or several "NAME=VALUE" strings.

    Args:
        columns: The table's name for each standard column, as in `{"target": "Word"}`.
        values: A constant value for each named column, as in `{"task": "choice"}`.
        only: A filter: only the rows with these values in these columns are read.
        rt_from_onset: Whether imported reaction times are measured from stimulus onset. Only then can they
            exclude a response.

    Raises:
        InputError: A string is not of the form "NAME=VALUE".
    """

    columns: Mapping[str, str]
    values: Mapping[str, str]
    only: Mapping[str, str]
    rt_from_onset: bool

    def __init__(
        self,
        columns: Assignments = (),
        values: Assignments = (),
        only: Assignments = (),
        rt_from_onset: bool = False,
    ) -> None:
        object.__setattr__(self, "columns", parse_assignments(columns))
        object.__setattr__(self, "values", parse_assignments(values))
        object.__setattr__(self, "only", parse_assignments(only))
        object.__setattr__(self, "rt_from_onset", rt_from_onset)


def parse_assignments(assignments: Assignments, expected_form: str = "NAME=VALUE") -> dict[str, str]:
    """Convert a mapping or "NAME=VALUE" strings to a dict. An error message quotes `expected_form`."""
    if isinstance(assignments, Mapping):
        return dict(assignments)
    values = {}
    for assignment in [assignments] if isinstance(assignments, str) else assignments:
        name, separator, value = assignment.partition("=")
        if not name.strip() or not separator:
            raise InputError(f"{assignment!r} is not of the form {expected_form}.")
        values[name.strip()] = value.strip()
    return values


def describe_source(responses: ResponseSource) -> str:
    """Return the name by which error messages refer to `responses`."""
    return "The response table" if isinstance(responses, pd.DataFrame) else str(responses)


def read_responses(
    responses: ResponseSource, options: ImportOptions | None = None, *, allow_prescored: bool = False
) -> pd.DataFrame:
    """Read a response table, converting it first if it is an export of one of `PLATFORMS`.

    What was read and what was skipped is logged at level INFO.

    Args:
        responses: A DataFrame, or the path of a CSV, TSV, workbook or JSON file.
        options: Column names, constant values and row filters.
        allow_prescored: Whether the column `correct` may replace `target` and `response`.

    Returns:
        The table, indexed by the row numbers that error messages cite. A file's cells are text. A
        DataFrame's standard columns are converted to text, except for its times and `loss`.

    Raises:
        InputError: The table cannot be read, lacks a required column, has no responses or has an unknown
            value in a column that excludes rows, or a trial's response or target is ambiguous.
    """
    options = options or ImportOptions()
    source = describe_source(responses)
    column_mapping = {_standardise_name(name): column for name, column in options.columns.items()}
    constants = {_standardise_name(name): value for name, value in options.values.items()}
    if isinstance(responses, pd.DataFrame):
        table = _standardise_frame(responses)
    else:
        table = _read_file(responses, column_mapping, constants, allow_prescored)
    request = ImportRequest(source, column_mapping, constants, options.only)
    # A scored table keeps the columns of its export, but has already been converted.
    is_converted = table.empty or "response_phones" in table or FIELD_COLUMN in table
    notes: list[str] = []
    if is_webmushra := not is_converted and is_webmushra_results(table):
        table, notes = convert_webmushra_results(table.apply(_convert_to_text), request)
    platform = (
        None
        if is_converted or is_webmushra
        else next((item for item in PLATFORMS if item.is_export(table)), None)
    )
    if platform:
        table, filters, notes = _convert_export(table, platform, request)
    else:
        table = _apply_column_mapping(table, column_mapping, source).assign(**constants)
        filters = options.only
        notes += [f"{name}: column {column!r}" for name, column in column_mapping.items()]
    row_count = len(table)
    for name, value in filters.items():
        table = table[match_value(table[resolve_column(table, name, source)], value)]
    if len(table) < row_count:
        notes.append(f"skipped {row_count - len(table):,} of {row_count:,} trials: {FILTERED}")
    if not len(table):
        raise InputError(f"{source} has no responses{' that match --only' if options.only else ''}.")
    if "task" in table:
        table = table.assign(task=map_distinct(table["task"], _normalise_task))
    if missing_columns := [name for name in _list_required_columns(table) if name not in table]:
        if not (allow_prescored and _is_prescored(table)):
            raise InputError(f"{source} has no column {missing_columns[0]!r}. {COLUMN_OPTION_HINT}")
        notes.append(f"no column {missing_columns[-1]!r}: the scores are those of the column 'correct'")
    if options.rt_from_onset and "imported_rt_ms" in table:
        table = table.drop(columns="rt_ms", errors="ignore").rename(columns={"imported_rt_ms": "rt_ms"})
    check_exclusion_columns(table, source)
    normalisers = {
        "listener_kind": _normalise_listener_kind,
        "trial_kind": normalise_trial_kind,
    }
    table = table.assign(
        **{name: map_distinct(table[name], normalisers[name]) for name in normalisers if name in table}
    )
    origin = platform.name if platform else "webMUSHRA" if is_webmushra else ""
    _log_summary(table, f"{source} ({origin})" if origin else source, notes)
    return table


def rename_word_identification(table: pd.DataFrame) -> pd.DataFrame:
    """Rename the task identification if each of its rows has a target, so that it is scored as dictation."""
    is_identification = get_text_column(table, "task") == IDENTIFICATION
    if not is_identification.any() or (get_text_column(table, "target")[is_identification] == "").any():
        return table
    logger.info(
        f"The task {IDENTIFICATION!r} has targets, so it is scored as {WORD_IDENTIFICATION!r}. For labels on "
        "a continuum, pass the raw table to `babblelab report` with --x."
    )
    return table.assign(task=table["task"].mask(is_identification, WORD_IDENTIFICATION))


def _list_required_columns(table: pd.DataFrame) -> Sequence[str]:
    needs_target = not get_text_column(table, "task").isin(UNSCORED_TASKS).all()
    return REQUIRED_COLUMNS if needs_target else ("response",)


def _is_prescored(table: pd.DataFrame) -> bool:
    """Check whether `correct` holds the scores. Typed responses without targets suggest a misnamed column."""
    tasks = (ADAPTIVE,) if "response" in table else PRESCORABLE_TASKS
    return bool(find_column(table, "correct")) and bool(get_text_column(table, "task").isin(tasks).all())


def _convert_export(
    table: pd.DataFrame, platform: Platform, request: ImportRequest
) -> tuple[pd.DataFrame, Mapping[str, str], list[str]]:
    """Return one row per trial, the filters that remain to be applied, and notes on what was read."""
    table = table.apply(_convert_to_text)
    # The platform's module and the importer interpret the response column and the wildcards.
    column_mapping = {
        name: column
        for name, column in request.columns.items()
        if name != "response" and not (platform is QUALTRICS and WILDCARD in column)
    }
    constants = {
        name: value for name, value in request.values.items() if (name, value) != ("target", WILDCARD)
    }
    table = _apply_column_mapping(table, column_mapping, request.source)
    # `task` is set afterwards, because an export's own column of that name may mark its practice trials.
    table = table.assign(**{name: value for name, value in constants.items() if name != "task"})
    importer = TrialImporter(platform.list_events(table, request), request)
    return importer.import_trials().assign(**constants), importer.pending_filters, importer.notes


def _log_summary(table: pd.DataFrame, source: str, notes: list[str]) -> None:
    listener_count = len(set(get_text_column(table, "listener").unique()) - {""})
    counts = (
        f"trials: {len(table):,}; listeners: {f'{listener_count:,}' if listener_count else 'not identified'}"
    )
    logger.info("\n  ".join([f"Read {source}", counts, *notes]))
    is_unknown = (get_text_column(table, "task") == CHOICE) & (get_text_column(table, "choices") == "")
    if is_unknown.any():
        logger.warning(
            f"Warning: {source} does not give the choices of {is_unknown.sum():,} closed-set trials, so "
            "their chance level assumes that every target was offered. If not, pass "
            "--column 'choices=LEFT|RIGHT' with your columns, or --value 'choices=bad|bed'."
        )


def _standardise_name(name: str) -> str:
    return STANDARD_NAMES.get(normalise_column_name(name), name)


def _read_file(
    path: Path | str, column_mapping: dict[str, str], constants: dict[str, str], allow_prescored: bool
) -> pd.DataFrame:
    if (results := read_results_file(Path(path), STANDARD_NAMES)) is not None:
        return results
    required_columns = [column_mapping.get(name, name) for name in REQUIRED_COLUMNS if name not in constants]
    response_column, task_column = (column_mapping.get(name, name) for name in ("response", "task"))
    if _normalise_task(constants.get("task", "")) in UNSCORED_TASKS:
        required_columns = [response_column]
    alternatives = [header for platform in PLATFORMS for header in platform.headers]
    alternatives.append(WEBMUSHRA_HEADER)
    alternatives.append(tuple(map(_standardise_name, (response_column, task_column))))
    if allow_prescored:
        alternatives.append((column_mapping.get("correct", "correct"),))
    try:
        return read_table(
            path,
            [_standardise_name(name) for name in required_columns],
            known=STANDARD_NAMES.values(),
            alternatives=alternatives,
            verbatim={"response", response_column},
        )
    except MissingColumnsError as error:
        expected_names = " and ".join(map(repr, required_columns))
        nearest_header = str(error).partition("The nearest")[2]
        raise InputError(
            f"{path}: found no header with {expected_names}. The nearest{nearest_header} {COLUMN_OPTION_HINT}"
        ) from error


def standardise_columns(table: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """Give the columns that match `names` in any spelling those names, and convert them to text."""
    columns = {name: column for name in names if (column := find_column(table, name))}
    table = table.rename(columns={column: name for name, column in columns.items()})
    return table.assign(**{name: _convert_to_text(table[name]) for name in columns})


def _standardise_frame(frame: pd.DataFrame) -> pd.DataFrame:
    table = frame.rename(columns=lambda name: _standardise_name(str(name)))
    if not table.columns.is_unique:
        raise InputError(f"The table has two columns named {table.columns[table.columns.duplicated()][0]!r}.")
    if not table.index.is_unique:
        table = table.reset_index(drop=True)
    text_columns = [name for name in STANDARD_NAMES.values() if name not in NUMERIC_STANDARD_COLUMNS]
    return table.assign(**{name: _convert_to_text(table[name]) for name in text_columns if name in table})


def _convert_to_text(column: pd.Series) -> pd.Series:
    """Convert a column to the text that a file would hold. Only `response` keeps surrounding spaces."""

    def format_cell(cell: object) -> str:
        if isinstance(cell, float) and cell.is_integer():
            return str(int(cell))
        if pd.isna(cell):
            return ""
        return str(cell) if column.name == "response" else str(cell).strip()

    return map_distinct(column, format_cell)


def _apply_column_mapping(table: pd.DataFrame, column_mapping: dict[str, str], source: str) -> pd.DataFrame:
    """Copy each mapped column to its standard name, renaming any column that already has that name."""
    copies = {}
    for standard_name, user_name in column_mapping.items():
        # The time origin of a user's reaction times is unknown.
        new_name = "imported_rt_ms" if standard_name == "rt_ms" else standard_name
        if standard_name == "choices" and "|" in user_name:
            names = [resolve_column(table, name.strip(), source) for name in user_name.split("|")]
            copies[new_name] = join_labels(table[names].apply(_convert_to_text))
            continue
        # The researcher's column takes precedence over Gorilla's own of the same name, such as `Correct`.
        column_name = find_column(table, f"{SPREADSHEET_PREFIX} {user_name}") or resolve_column(
            table, user_name, source
        )
        if column_name != new_name:
            copies[new_name] = _convert_to_text(table[column_name].rename(new_name))
    displaced_names = [*copies, "rt_ms"] if "rt_ms" in column_mapping else list(copies)
    return table.rename(columns={name: f"original_{name}" for name in displaced_names}).assign(**copies)


def _normalise_task(cell: str) -> str:
    if cell.lower() in (*UNSCORED_TASKS, ADAPTIVE):
        return cell.lower()
    return next(
        (task for task, pattern in TASK_PATTERNS.items() if pattern.search(normalise_text(cell))), cell
    )


def _normalise_listener_kind(cell: str) -> str:
    return normalise_text(cell) if normalise_text(cell) in (HUMAN, SIMULATED) else cell
