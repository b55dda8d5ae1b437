"""Qualtrics' exports, which have one row per respondent and one column per question.

The column names are followed by a row of question texts and, except in workbooks, a row of import IDs. A
respondent has either one target, or one per question in columns that are numbered like the questions.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from babblelab.evaluation.columns import OPTIONAL_COLUMNS, get_text_column, map_distinct
from babblelab.evaluation.importing.events import (
    LABEL,
    LISTENER_COLUMNS,
    MAX_LISTED_COLUMNS,
    OTHER,
    PHASE_COLUMNS,
    TARGET_COLUMNS,
    TEXT,
    EventLog,
    ImportRequest,
    Platform,
    build_events,
    describe_columns,
    find_audio_files,
    get_policy,
    get_populated_column,
    list_columns,
    resolve_column,
)
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.table_parsing import normalise_column_name
from babblelab.stimuli.tables import FALSE_VALUES, find_column

IMPORT_ID_PATTERN = re.compile(r"""\{\s*["']ImportId["']\s*:\s*["']([^"']*)""")
METADATA_PATTERN = re.compile(
    r"(start|end|recorded)date|status|ipaddress|progress|durationinseconds|finished|responseid|recipient.*"
    r"|external(data)?reference|location(lat|long)itude|distributionchannel|userlanguage"
    r"|.*(firstclick|lastclick|pagesubmit|clickcount)"
)
TEST_STATUSES = ("survey preview", "survey test", "spam", "1", "2", "8")
SEEN_UNANSWERED = "-99"  # the default code of the export option "Recode seen but unanswered questions"
MIN_ANSWERED_FRACTION = 0.75  # counterbalanced lists show each respondent at most half of the questions
WILDCARD = "*"
TARGET_KEYS = frozenset(map(normalise_column_name, TARGET_COLUMNS))
# The standard column that a numbered column fills, by its name without the number.
STANDARD_NAMES = {normalise_column_name(name): name for name in ("target", *OPTIONAL_COLUMNS)}


@dataclass(frozen=True)
class _Question:
    column: str
    item: str  # shared by the questions of one trial; "" if each respondent has one trial
    field: str
    columns: dict[str, str]  # the export's column for each of the trial's columns, as in {"word": "word_3"}
    constants: dict[str, str]


def _is_export(table: pd.DataFrame) -> bool:
    has_metadata = find_column(table, "ResponseId") and list_columns(table, ("StartDate", "Finished"))
    return bool(has_metadata) or _find_import_id_rows(table.iloc[:2]).any()


def _find_import_id_rows(table: pd.DataFrame) -> pd.Series:
    return table.map(lambda cell: bool(IMPORT_ID_PATTERN.match(str(cell)))).any(axis=1)


def _list_events(table: pd.DataFrame, request: ImportRequest) -> EventLog:
    is_id_row = _find_import_id_rows(table)
    metadata = list_columns(table, ("ResponseId", "StartDate", "Finished"))
    is_text_row = is_id_row.shift(-1, fill_value=False)
    for column in metadata:
        is_text_row |= map_distinct(column, normalise_column_name) == normalise_column_name(str(column.name))
    import_ids = table[is_id_row].iloc[0].to_dict() if is_id_row.any() else {}
    question_texts = table[is_text_row].iloc[0].to_dict() if is_text_row.any() else {}
    statuses = get_populated_column(table, ["Status"]).str.lower()
    skip_reasons = np.select(
        [is_id_row | is_text_row, statuses.isin(TEST_STATUSES)], ["header row", "preview, test or spam"], ""
    )
    questions = _list_questions(table, import_ids, question_texts, request)
    values = table[[question.column for question in questions]].to_numpy(object)
    is_shown = _find_shown_questions(table, values, skip_reasons == "", questions, request)
    listeners = get_populated_column(table[skip_reasons == ""], [*LISTENER_COLUMNS, "ResponseId"])
    listeners = listeners.reindex(table.index, fill_value="")
    listeners = listeners.mask(listeners == "", get_populated_column(table, ["ResponseId"]))
    item_codes, items = pd.factorize(np.array([question.item for question in questions], object))
    # Other trials' columns are left out, or the result would grow with the square of their number.
    item_names = {name for question in questions for name in (question.column, *question.columns.values())}
    shared_cells = table[[name for name in table if len(items) == 1 or name not in item_names]]
    cell_parts, event_parts = [], []
    for index, question in enumerate(questions):
        import_id = import_ids.get(question.column, "_TEXT")
        kind = LABEL if "QID" in import_id and "TEXT" not in import_id else TEXT
        own_cells = {name: table[column] for name, column in question.columns.items()}
        cell_parts.append(shared_cells.assign(question=question.column, **question.constants | own_cells))
        events = build_events(
            listener=listeners,
            trial=np.arange(len(table)) * len(items) + item_codes[index],
            section=0,
            field=question.field,
            is_inherited=True,
            kind=np.where(is_shown[:, index], kind, OTHER),
            value=np.where(values[:, index] == SEEN_UNANSWERED, "", values[:, index]),
            skip_reason=np.where((skip_reasons == "") & ~is_shown[:, index], "not shown", skip_reasons),
        )
        event_parts.append(events)
    events = pd.concat(event_parts)
    order = np.argsort(events.index, kind="stable")
    cells = pd.concat(cell_parts).fillna("").iloc[order]
    unread_names = [name for name in table if _is_question(name, import_ids) and name not in item_names]
    notes = [f"ignored the questions {', '.join(unread_names[:MAX_LISTED_COLUMNS])}"] if unread_names else []
    events = events.iloc[order]
    return EventLog(cells, events, [*list_columns(cells, PHASE_COLUMNS), events["field"]], notes=notes)


def _list_questions(
    table: pd.DataFrame, import_ids: dict[str, str], texts: dict[str, str], request: ImportRequest
) -> list[_Question]:
    """List the columns that may hold a response, each with the columns that belong to its trial."""
    pattern = request.columns.get("response", "response" if "response" in table else "")
    names = [name for name in table if _is_question(name, import_ids)]
    if not pattern:
        items = {name: _split_item(name, ())[1] for name in names}
    elif WILDCARD in pattern:
        items = _match_wildcard(names if pattern == WILDCARD else table, pattern)
    else:
        name = resolve_column(table, pattern, request.source)
        items = {name: _split_item(name, ())[1]}
    is_named_after_target = request.values.get("target") == WILDCARD
    if list_columns(table, TARGET_COLUMNS) and not is_named_after_target:
        if WILDCARD in pattern and len(items) > 1:
            pattern = ""  # each is a field of the respondent's only trial
        return [_Question(name, "", pattern or name, {}, {}) for name in items]
    columns_by_item = _group_columns(table, items, request)
    questions = []
    for name, item in items.items():
        columns = columns_by_item.get(item, {}) | columns_by_item.get(name, {})
        constants = {"target": item} if is_named_after_target else {}
        if files := [file for word in texts.get(name, "").split() for file in find_audio_files(word)]:
            constants["stimulus"] = "\n".join(files)
        if constants or {*TARGET_KEYS, "stimulus"}.intersection(map(normalise_column_name, columns)):
            field = pattern or (name.replace(item, WILDCARD, 1) if item else name)
            is_own_trial = not item or name in columns_by_item or "stimulus" in constants
            questions.append(_Question(name, name if is_own_trial else item, field, columns, constants))
    if not questions or not (request.is_explicit("target") or _is_pairing_plausible(table, questions)):
        raise InputError(
            f"{request.source}: cannot determine which target belongs to which question. If columns hold the "
            "targets, pair them by number, as in --column 'response=Q*' --column 'target=word*'. If the "
            "questions are named after their targets, pass --column 'response=heard_*' --value 'target=*'. "
            "Otherwise give each one, as in --value target_Q1=bad --value target_Q2=bed. "
            f"{describe_columns(table)}"
        )
    return questions


def _group_columns(
    table: pd.DataFrame, question_names: Collection[str], request: ImportRequest
) -> dict[str, dict[str, str]]:
    """Group the columns other than questions by the trial's number or the question's name in theirs."""
    columns_by_item: dict[str, dict[str, str]] = defaultdict(dict)
    for name in table:
        stem, item = _split_item(name, question_names)
        if (
            item
            and stem
            and name not in question_names
            and not METADATA_PATTERN.fullmatch(normalise_column_name(name))
        ):
            columns_by_item[item][STANDARD_NAMES.get(normalise_column_name(stem), stem)] = name
    for standard_name, pattern in request.columns.items():
        if WILDCARD in pattern and standard_name != "response":
            for name, item in _match_wildcard(table, pattern).items():
                columns_by_item[item][standard_name] = name
    # A name such as "L1" only looks numbered.
    stem_counts = Counter(stem for columns in columns_by_item.values() for stem in columns)
    return {
        item: {
            stem: name
            for stem, name in columns.items()
            if stem_counts[stem] > 1 or normalise_column_name(stem) in (*TARGET_KEYS, *STANDARD_NAMES)
        }
        for item, columns in columns_by_item.items()
    }


def _is_pairing_plausible(table: pd.DataFrame, questions: list[_Question]) -> bool:
    """Return False if the responses fit the targets at another offset, as when Q1 is the consent form."""
    pairs = [
        (question.column, name)
        for question in questions
        for stem, name in question.columns.items()
        if normalise_column_name(stem) in TARGET_KEYS and not name.endswith(f"_{question.column}")
    ]
    responses = table[[name for name, _ in pairs]].map(str.casefold).to_numpy()
    targets = table[[name for _, name in pairs]].map(str.casefold).to_numpy()
    match_counts = [
        ((responses == np.roll(targets, offset, axis=1)) & (responses != "")).sum()
        for offset in range(len(pairs))
    ]
    return not pairs or max(match_counts) <= 2 * match_counts[0]


def _is_question(name: str, import_ids: dict[str, str]) -> bool:
    key = normalise_column_name(name)
    if METADATA_PATTERN.fullmatch(key) or "_DO" in name:  # DO columns give the display order
        return False
    if import_ids:
        return "QID" in import_ids[name] and name not in STANDARD_NAMES.values()
    stem = re.sub(r"(q?\d+)+$|^\d+", "", key)
    return stem not in (*TARGET_KEYS, *STANDARD_NAMES, "audio", "sound", *LISTENER_COLUMNS, *PHASE_COLUMNS)


def _split_item(name: str, question_names: Collection[str]) -> tuple[str, str]:
    """Split "word_3", "3_word" or "word_Q3" into "word" and the trial's number or the question's name."""
    for separator in re.finditer(r"[_. ]", name):
        prefix, suffix = name[: separator.start()], name[separator.end() :]
        for stem, item in ((prefix, suffix), (suffix, prefix)):
            if item in question_names and normalise_column_name(stem) in (*TARGET_KEYS, *STANDARD_NAMES):
                return stem, item
    match = re.search(r"\d+", name)
    return ((name[: match.start()] + name[match.end() :]).strip("_. "), match[0]) if match else (name, "")


def _match_wildcard(names: Iterable[str], pattern: str) -> dict[str, str]:
    """Return the text that the wildcard matches, for each name that fits `pattern`."""
    expression = re.compile("(.+)".join(map(re.escape, pattern.split(WILDCARD))), re.IGNORECASE)
    return {name: "".join(match.groups()) for name in names if (match := expression.fullmatch(name))}


def _find_shown_questions(
    table: pd.DataFrame,
    values: np.ndarray,
    is_respondent: np.ndarray,
    questions: list[_Question],
    request: ImportRequest,
) -> np.ndarray:
    """Return whether each respondent saw each question. An empty cell may be unanswered or not shown."""
    is_filled = values != ""
    policy = get_policy(request, "unanswered", ("incorrect", "skip"))
    if policy == "skip" or (policy is None and (values == SEEN_UNANSWERED).any()):
        return is_filled
    finished = get_text_column(table, find_column(table, "Finished") or "").str.lower()
    is_finished = ~finished.isin(FALSE_VALUES - {""}).to_numpy()
    answered_items = pd.DataFrame(is_filled[is_respondent & is_finished].T)
    answered_items = answered_items.groupby([question.item for question in questions]).any()
    if policy is None and len(answered_items) > 1 and answered_items.mean().max() < MIN_ANSWERED_FRACTION:
        raise InputError(
            f"{request.source}: no respondent answered more than {answered_items.sum().max()} of the "
            f"{len(answered_items)} questions. If the others were not shown, pass --value unanswered=skip. "
            "If they were, pass --value unanswered=incorrect."
        )
    return is_filled | is_finished[:, None]


QUALTRICS = Platform(
    "Qualtrics", [("ResponseId", "StartDate"), ("ResponseId", "Finished")], _is_export, _list_events
)
