"""The result files of webMUSHRA, which its `service/write.php` writes, one per kind of page.

Each has `session_test_id`, a column per questionnaire field, `trial_id`, and the page's own columns. A
session appends all its rows at once. Only the `mushra.csv` of later versions has a `session_uuid`.
"""

import re
from collections.abc import Callable

import pandas as pd

from babblelab.evaluation.columns import (
    ESTIMATION_COLUMNS,
    OPTIONAL_COLUMNS,
    PRACTICE,
    REQUIRED_COLUMNS,
    TEST,
    factorise_columns,
    map_distinct,
)
from babblelab.evaluation.importing.events import LISTENER_COLUMNS, ImportRequest, list_columns
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.mushra import infer_role
from babblelab.stimuli.table_parsing import normalise_column_name

type Converter = Callable[[pd.DataFrame, ImportRequest, list[str]], pd.DataFrame]

WEBMUSHRA_HEADER = ("session_test_id", "trial_id")
SESSION_COLUMN = "session_uuid"
IDENTIFYING_FIELDS = (*LISTENER_COLUMNS, "email", "participant_email", "name")
RESERVED_KEYS = {
    normalise_column_name(name) for name in (*REQUIRED_COLUMNS, *OPTIONAL_COLUMNS, *ESTIMATION_COLUMNS)
}
LIKERT_COLUMN_PATTERN = re.compile(r"stimuli_rating\d*")
TRAINING_PATTERN = re.compile(
    r"(?<!post)(?<!post[\W_])(?:training|practi[cs]e|warm[\W_]?up|familiari[sz]ation)", re.I
)
MAX_LISTED_PAGES = 10


def is_webmushra_results(table: pd.DataFrame) -> bool:
    """Return whether `table` is a result file of webMUSHRA that has not been converted yet."""
    return all(name in table for name in WEBMUSHRA_HEADER) and "response" not in table


def convert_webmushra_results(table: pd.DataFrame, request: ImportRequest) -> tuple[pd.DataFrame, list[str]]:
    """Add the standard columns to a result file, whose cells are text, and return it with notes on them.

    Raises:
        InputError: The file is of a kind of page that has no corresponding task, or a row is invalid.
    """
    stimulus_column = next((name for name in CONVERTERS if name in table), None)
    if stimulus_column is None:
        raise InputError(
            f"{request.source} is not one of webMUSHRA's mushra.csv, paired_comparison.csv, bs1116.csv, "
            "lss.csv and lms.csv, which are the result files that can be read."
        )
    listeners, listener_note = _identify_listeners(table, stimulus_column)
    notes = [] if request.is_explicit("listener") else [f"listener: {listener_note}"]
    table = table.rename(
        columns={name: f"original_{name}" for name in table if normalise_column_name(name) in RESERVED_KEYS}
    )
    table = table.assign(listener=listeners, item=table["trial_id"], condition=table[stimulus_column])
    is_training = map_distinct(table["trial_id"], TRAINING_PATTERN.search).notna()
    if is_training.any() and not is_training.all() and not request.is_explicit("trial_kind"):
        table["trial_kind"] = is_training.map({True: PRACTICE, False: TEST})
        pages = ", ".join(table.loc[is_training, "trial_id"].unique()[:MAX_LISTED_PAGES])
        notes.append(f"practice: the pages {pages}; to count them, pass --value trial_kind=test")
    return CONVERTERS[stimulus_column](table, request, notes), notes


def _identify_listeners(table: pd.DataFrame, stimulus_column: str) -> tuple[pd.Series, str]:
    """Return each row's listener, and its origin. No name or email address becomes a listener's label."""
    if SESSION_COLUMN in table and (table[SESSION_COLUMN] != "").all():
        return table[SESSION_COLUMN], f"column {SESSION_COLUMN!r}"
    fields = table.iloc[:, : list(table.columns).index("trial_id")]
    field_indices, _ = factorise_columns(*(fields[name] for name in fields), table["session_test_id"])
    if names := [column.name for column in list_columns(fields, IDENTIFYING_FIELDS) if (column != "").all()]:
        session_indices, origin = (
            field_indices.tolist(),
            f"one for each set of answers, including {names[0]!r}",
        )
    else:
        origin = "a new one wherever the questionnaire's answers change, or a page's stimulus occurs again"
        session_indices, session_index, previous_fields = [], -1, None
        seen_keys: set[tuple[str, str]] = set()
        keys = zip(table["trial_id"].tolist(), table[stimulus_column].tolist(), strict=True)
        for field_index, key in zip(field_indices.tolist(), keys, strict=True):
            if field_index != previous_fields or key in seen_keys:
                session_index, previous_fields, seen_keys = session_index + 1, field_index, set()
            seen_keys.add(key)
            session_indices.append(session_index)
    return pd.Series([f"S{index + 1}" for index in session_indices], table.index), origin


def _convert_mushra(table: pd.DataFrame, request: ImportRequest, notes: list[str]) -> pd.DataFrame:
    _require_columns(table, request, "rating_score")
    roles = map_distinct(table["condition"], infer_role)
    # webMUSHRA names the hidden reference itself, so a similar name is one of the researcher's conditions.
    if (is_reference := table["condition"] == "reference").any():
        roles = roles.mask((roles == "reference") & ~is_reference, "")
    pairs = dict(zip(table.loc[roles != "", "condition"], roles[roles != ""], strict=True))
    notes += [f"role {role}: {condition!r}" for condition, role in pairs.items()]
    table = table.assign(task="mushra", response=table["rating_score"])
    return table.assign(role=roles) if pairs else table


def _convert_paired_comparison(table: pd.DataFrame, request: ImportRequest, notes: list[str]) -> pd.DataFrame:
    """Convert choices of which of two signals is the reference: as ABX trials, or else as preferences."""
    _require_columns(table, request, "choice_reference", "choice_answer")
    answers, references = table["choice_answer"], table["choice_reference"]
    if not (is_valid := answers.isin(["correct", "incorrect", "undecided", "unknown"])).all():
        raise InputError(
            f"{request.source}, row {is_valid.idxmin()}: choice_answer {answers[is_valid.idxmin()]!r} is not "
            "correct, incorrect, undecided or unknown."
        )
    if request.values.get("task", "").lower() == "preference":
        responses = references.where(answers == "correct", table["condition"]).mask(
            answers == "undecided", ""
        )
        table = table.assign(condition_a=references, condition_b=table.pop("condition"), response=responses)
        return _skip_rows(table, answers == "unknown", "no answer", notes)
    notes.append("task: abx; if listeners chose the better signal, pass --value task=preference")
    table = table.assign(task="abx", response=answers, correct=(answers == "correct").astype(int).astype(str))
    return _skip_rows(table, answers.isin(["undecided", "unknown"]), "undecided, or no answer", notes)


def _convert_bs1116(table: pd.DataFrame, request: ImportRequest, notes: list[str]) -> pd.DataFrame:
    _require_columns(
        table, request, "rating_reference", "rating_reference_score", "rating_non_reference_score"
    )
    parts = {
        "rating_reference_score": table.assign(condition=table["rating_reference"]),
        "rating_non_reference_score": table,
    }
    notes.append("task: rating, with a row each for the hidden reference and the other signal")
    return _stack_ratings(parts, notes)


def _convert_likert(table: pd.DataFrame, request: ImportRequest, notes: list[str]) -> pd.DataFrame:
    names = [name for name in table if LIKERT_COLUMN_PATTERN.fullmatch(name)]
    _require_columns(table, request, *(names or ["stimuli_rating"]))
    return _stack_ratings(
        {name: table.assign(scale=name) if len(names) > 1 else table for name in names}, notes
    )


def _stack_ratings(parts: dict[str, pd.DataFrame], notes: list[str]) -> pd.DataFrame:
    """Join a table for each column of ratings. If there are several, the index names the row and column."""
    table = pd.concat(
        part.assign(task="rating", response=part[name]).set_axis(
            [f"{row} ({name})" for row in part.index] if len(parts) > 1 else part.index
        )
        for name, part in parts.items()
    )
    return _skip_rows(table, table["response"] == "", "no rating", notes)


def _skip_rows(table: pd.DataFrame, is_skipped: pd.Series, reason: str, notes: list[str]) -> pd.DataFrame:
    if is_skipped.any():
        notes.append(f"skipped {is_skipped.sum():,} rows, from row {is_skipped.idxmax()}: {reason}")
    return table[~is_skipped]


def _require_columns(table: pd.DataFrame, request: ImportRequest, *names: str) -> None:
    if missing_names := [name for name in names if name not in table]:
        raise InputError(f"{request.source} has no column {missing_names[0]!r}, which webMUSHRA writes.")


# The keys are the columns that name the stimulus, each of which identifies a kind of file.
CONVERTERS: dict[str, Converter] = {
    "rating_stimulus": _convert_mushra,
    "choice_non_reference": _convert_paired_comparison,
    "rating_non_reference": _convert_bs1116,
    "stimuli": _convert_likert,
}
