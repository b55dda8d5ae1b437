"""Exporting a study's responses, listeners and payment lists.

Recruiter ids appear only in the listener table and the payment lists. Unless `overwrite` is set, an export
replaces only an earlier export of the same kind from the same study. CSV and TSV responses are streamed, one
listener at a time.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, partial
from itertools import compress
from pathlib import Path
from typing import Any

from sqlalchemy import Integer, Row, bindparam, cast, select

from babblelab.app.database.schema import answers, listeners
from babblelab.app.design import StudyItem
from babblelab.app.home import Home
from babblelab.app.research.payments import build_payment_list, write_payment_list
from babblelab.app.research.review import list_listeners
from babblelab.app.studies.languages import LANGUAGE_COLUMN
from babblelab.app.studies.study import Study, load_revision, parse_step
from babblelab.app.tasks import TASKS
from babblelab.app.tasks.base import History, TrialBlock, build_past_response
from babblelab.app.texts import is_english
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.table_parsing import JSON_SUFFIXES, open_table
from babblelab.stimuli.tables import (
    FALSE_VALUES,
    get_unescaper,
    get_writable_suffix,
    write_delimited_rows,
    write_table,
)

type RowBatch = Sequence[Sequence[Any]]

SESSION_COLUMNS = ("listener", "listener_kind", "group", "excluded", "task")
ITEM_COLUMNS = (
    *("trial_kind", "target", "target_phones", "condition", "set"),
    *("stimulus", "speaker", "token", "duration_ms"),
)
RESPONSE_COLUMNS = ("trial", "response", "unintelligible", "plays", "choices", "rt_ms", "first_key_ms")
TIMESTAMP_COLUMNS = ("arrived_at", "consented_at", "ended_at")
LISTENER_COLUMNS = (
    *("listener", "listener_kind", "recruiter_id", "recruiter_study", "recruiter_session", "standing"),
    *("status", "step", "group", "slot", "seed", "decision", "reason", "flags", *TIMESTAMP_COLUMNS),
)
MAX_EMPTY_FILE_BYTES = 2  # the size of a JSON table without rows

_SELECT_PLAN = select(listeners.c.plan).where(listeners.c.id == bindparam("listener_id"))
_SELECT_RESPONSES = (
    select(
        answers.c.position + 1,
        answers.c.item,
        answers.c.response,
        cast(answers.c.unintelligible, Integer),
        answers.c.plays,
        answers.c.submit_ms - answers.c.onset_ms,
        answers.c.first_key_ms - answers.c.onset_ms,
        answers.c.confidence,
        answers.c.outcome,
    )
    .where(answers.c.listener_id == bindparam("listener_id"), answers.c.step == bindparam("step"))
    .order_by(answers.c.position)
)


def export_responses(
    home: Home,
    study: Study,
    out: Path | str,
    *,
    kind: str = "human",
    everything: bool = False,
    spreadsheet: bool = False,
    raw: bool = False,
    overwrite: bool = False,
) -> int:
    """Write a response table. By default it holds the test trials of the listeners who are counted.

    Args:
        home: The data directory and database.
        study: The study to export.
        out: The output path. Its suffix selects the format: .csv, .tsv, .xlsx or .json.
        kind: The kind of listener: "human" or "simulated".
        everything: Also include practice and catch trials (see the column `trial_kind`), and unfinished,
            surplus and excluded listeners (see the column `excluded`).
        spreadsheet: Start a CSV or TSV file with the byte order mark that Excel needs to recognise UTF-8.
        raw: Write text exactly as typed. By default, CSV and TSV files have an apostrophe before text that a
            spreadsheet would evaluate as a formula, which `score`, `report` and `read_table` remove.
        overwrite: Replace `out` even if it is not an earlier export of this study's responses.

    Returns:
        The number of rows, excluding the header.

    Raises:
        InputError: The format cannot be written, both `spreadsheet` and `raw` are set, or `out` holds other
            data and `overwrite` is false.
    """
    path = Path(out)
    if not overwrite:
        _check_table_replaceable(home, study, path, build_response_header(study), kind)
    listener_rows = [
        row for row in list_listeners(home, study, kind) if everything or row.standing == "counted"
    ]
    batches = iterate_response_batches(home, study, listener_rows, include_all_trials=everything)
    return write_row_batches(path, batches, spreadsheet=spreadsheet, raw=raw)


def export_listeners(
    home: Home,
    study: Study,
    out: Path | str,
    *,
    kind: str = "human",
    spreadsheet: bool = False,
    raw: bool = False,
    overwrite: bool = False,
) -> int:
    """Write one row per enrolled listener. The table links listener codes to recruiter ids: keep it private.

    The parameters, result and errors are those of `export_responses`.
    """
    path = Path(out)
    screen_steps = [step for step in study.entry_steps if parse_step(step).is_screen]
    question_ids = [question.id for question in study.settings.questionnaire.questions]
    header = [*LISTENER_COLUMNS, *screen_steps, *(f"q_{question_id}" for question_id in question_ids)]
    header.append("revision")
    if not overwrite:
        _check_table_replaceable(home, study, path, header, kind)
    rows: list[list[Any]] = [header]
    for row in list_listeners(home, study, kind):
        details, replies = row.recruiter_details or {}, map((row.questionnaire or {}).get, question_ids)
        group_name = None if row.group is None else study.design.groups[row.group].name
        cells = [row.code, kind, row.recruiter_id, details.get("STUDY_ID"), details.get("SESSION_ID")]
        cells += [row.standing, row.status, row.step, group_name, row.slot, row.seed]
        cells += [row.decision, row.reason, "|".join(row.flags or ())]
        cells += [_format_timestamp(getattr(row, column)) for column in TIMESTAMP_COLUMNS]
        cells += [(row.screens or {}).get(step) for step in screen_steps]
        cells += ["|".join(reply) if isinstance(reply, list) else reply for reply in replies]
        rows.append([*cells, row.revision])
    return write_row_batches(path, [rows], spreadsheet=spreadsheet, raw=raw)


def export_payments(
    home: Home,
    study: Study,
    out: Path | str,
    *,
    bonus: str | None = None,
    status: str = "done",
    top_up: bool = False,
    batch: str | None = None,
    overwrite: bool = False,
) -> int:
    """Write Prolific's approval list or bonus list.

    It includes excluded and surplus listeners, because payment does not depend on whether data are used.

    Args:
        home: The data directory and database.
        study: The study to export.
        out: The output path.
        bonus: The amount for a bonus list, such as "1.50". None writes an approval list.
        status: The final status of the listeners to list.
        top_up: List the listeners even if Prolific pays them automatically, as it does screen-outs.
        batch: Whom a bonus list includes: "new" (those in no earlier bonus list), the number of an earlier
            batch, or "all". It is required once the listeners span several batches.
        overwrite: Replace `out` even if it is not an earlier list of this study's listeners with `status`.

    Returns:
        The number of listeners in the list.

    Raises:
        InputError: `bonus` is not a positive amount, the list would pay listeners twice without `top_up`
            or `batch`, or `out` holds other data and `overwrite` is false.
    """
    path = Path(out)
    payment_list = build_payment_list(home, study, bonus=bonus, status=status, top_up=top_up, batch=batch)
    if not overwrite:
        _check_payment_list_replaceable(path, set(payment_list.payee_ids))
    write_payment_list(study, payment_list, path)
    return len(payment_list.payee_ids)


def build_response_header(study: Study) -> list[str]:
    """Return the standard columns, then those of the tasks, the between-listener factors and the manifests.

    A factor or a manifest column whose name is already in use gets the prefix `group_` or `stimulus_`.
    """
    header = _list_named_columns(study)
    for prefix, names in (("group", study.settings.between), ("stimulus", _list_manifest_columns(study))):
        for name in names:
            header.append(f"{prefix}_{name}" if name.lower() in map(str.lower, header) else name)
    return header


def has_language_column(study: Study) -> bool:
    """Return whether the response table names the language. Without that column, a table is English."""
    return bool(study.settings.language) or not all(is_english(item.language) for item in study.design.items)


def iterate_response_batches(
    home: Home, study: Study, listener_rows: Iterable[Row], include_all_trials: bool = False
) -> Iterator[RowBatch]:
    """Yield the header, and then one batch of rows per listener and step.

    Practice and catch trials are omitted unless `include_all_trials` is set. A batch is assembled by column,
    which avoids most per-row Python code. No connection is held between batches, so that a long export does
    not block listeners.
    """
    yield [build_response_header(study)]
    items, named_columns = study.design.items, _list_named_columns(study)
    manifest_columns = _list_manifest_columns(study)
    item_cells = [_build_item_cells(item, manifest_columns) for item in items]
    is_included = [include_all_trials or item.role == "test" for item in items]
    load_seen_study = cache(partial(load_revision, home, study.id))
    for listener in listener_rows:
        if listener.group is None:
            continue
        group = study.design.groups[listener.group]
        seen_study = study if listener.revision == study.revision else load_seen_study(listener.revision)
        listener_cells = (listener.code, listener.kind, group.name, _format_exclusion(listener))
        for step in study.list_trial_steps(listener.group):
            with home.database.open_connection() as connection:
                plan = connection.scalar(_SELECT_PLAN, {"listener_id": listener.id})
                rows = connection.execute(_SELECT_RESPONSES, {"listener_id": listener.id, "step": step}).all()
            if not rows or (parse_step(step).stage == "practice" and not include_all_trials):
                continue
            block = seen_study.build_block(step, listener.seed, listener.group, plan)
            history = [build_past_response(row[1], row[2], row[-1]) for row in rows]
            cells: Sequence[Sequence[Any]] = rows
            if (export_rows := block.task.list_export_rows(block, history)) is not None:
                cells = [(position + 1, *row, *rows[position][3:]) for position, *row in export_rows]
            row_count = len(cells)
            trials, item_indices, responses, unintelligible, plays, rts_ms, first_keys_ms, confidences, _ = (
                zip(*cells, strict=True)
            )
            session_cells = (*listener_cells, parse_step(step).task_name)
            item_columns = list(zip(*map(item_cells.__getitem__, item_indices), strict=True))
            columns: dict[str, Sequence[Any]] = {
                **{
                    name: [cell] * row_count
                    for name, cell in zip(SESSION_COLUMNS, session_cells, strict=True)
                },
                **dict(zip(ITEM_COLUMNS, item_columns, strict=False)),
                "trial": trials,
                "response": responses,
                "unintelligible": unintelligible,
                "plays": plays,
                "confidence": confidences,
                "rt_ms": _round_latencies(rts_ms),
                "first_key_ms": _round_latencies(first_keys_ms),
            }
            if LANGUAGE_COLUMN in named_columns:
                columns[LANGUAGE_COLUMN] = [items[index].language for index in item_indices]
            if block.is_practice:  # a task may practise on test items
                columns["trial_kind"] = ["practice"] * row_count
            if block.design is not study.design:
                columns["target"] = [
                    _find_scored_target(block, history, trial - 1, index, items[index].text)
                    for trial, index in zip(trials, item_indices, strict=True)
                ]
            columns.update(block.task.build_export_columns(block, history))
            table = zip(
                *(columns.get(name, [None] * row_count) for name in named_columns),
                *([group.levels[factor]] * row_count for factor in study.settings.between),
                *item_columns[len(ITEM_COLUMNS) :],
                strict=True,
            )
            yield list(compress(table, map(is_included.__getitem__, item_indices)))


def write_row_batches(
    path: Path, batches: Iterable[RowBatch], *, spreadsheet: bool = False, raw: bool = False
) -> int:
    """Write a table whose first row is the header, in the format of `path`, and return the data row count."""
    if spreadsheet and raw:
        raise InputError("A raw table is unsafe in a spreadsheet. Pass --raw or --spreadsheet, but not both.")
    if get_writable_suffix(path) in (".xlsx", *JSON_SUFFIXES):
        import pandas as pd

        header, *rows = (row for batch in batches for row in batch)
        write_table(path, pd.DataFrame(rows, columns=list(header), dtype=object))
        return len(rows)
    return write_delimited_rows(path, batches, byte_order_mark=spreadsheet, raw=raw) - 1


def _find_scored_target(
    block: TrialBlock[Any], history: History, position: int, item_index: int, corrected_target: str
) -> str:
    """Return `corrected_target`, unless the trial's choices had only the target that the listener saw."""
    seen_item = block.design.items[item_index]
    if seen_item.text != corrected_target and (trial := block.build_trial(position, history)):
        choices = set(map(seen_item.normalise_text, trial.choices or ()))
        if seen_item.normalised_text in choices and seen_item.normalise_text(corrected_target) not in choices:
            return seen_item.text
    return corrected_target


def _list_named_columns(study: Study) -> list[str]:
    """Return the standard columns, followed by those that the study's tasks add."""
    task_columns = [column for name in study.settings.tasks for column in TASKS[name].export_columns]
    if study.settings.confidence.enabled:
        task_columns.append("confidence")
    if has_language_column(study):
        task_columns.append(LANGUAGE_COLUMN)
    return list(dict.fromkeys([*SESSION_COLUMNS, *ITEM_COLUMNS, *RESPONSE_COLUMNS, *task_columns]))


def _list_manifest_columns(study: Study) -> list[str]:
    """Return the manifests' other columns, without a `language` that repeats the table's own."""
    items = study.design.items
    columns = dict.fromkeys(column for item in items for column in item.extra)
    if has_language_column(study) and all(
        item.extra.get(LANGUAGE_COLUMN, "") in ("", item.language) for item in items
    ):
        columns.pop(LANGUAGE_COLUMN, None)
    return list(columns)


def _build_item_cells(item: StudyItem, manifest_columns: list[str]) -> tuple[Any, ...]:
    """Return the item's cells for `ITEM_COLUMNS` and then for `manifest_columns`."""
    labels = item.condition, item.set, item.file, item.speaker, item.token
    manifest_cells = (item.extra.get(column, "") for column in manifest_columns)
    return item.role, item.text, item.phones, *labels, round(item.duration_ms), *manifest_cells


def _round_latencies(latencies_ms: Iterable[float | None]) -> list[int | None]:
    """Round to whole milliseconds. A missing or negative latency becomes None."""
    return [
        None if latency_ms is None or latency_ms < -0.5 else round(latency_ms) for latency_ms in latencies_ms
    ]


def _format_exclusion(listener: Row) -> str:
    """Return the `excluded` cell. A reason such as "n/a" is not used, because readers treat it as empty."""
    if listener.standing == "excluded" and listener.reason.lower() not in FALSE_VALUES:
        return listener.reason
    return "" if listener.standing == "counted" else listener.standing


def _format_timestamp(timestamp: float | None) -> str | None:
    return None if timestamp is None else datetime.fromtimestamp(timestamp, UTC).isoformat(timespec="seconds")


def _check_table_replaceable(home: Home, study: Study, path: Path, header: list[str], kind: str) -> None:
    """Allow human data to be replaced only by this study's human data. Simulated data are expendable."""
    if _is_missing_or_empty(path):
        return
    with suppress(InputError):
        table = open_table(path, [header[:2]])
        if list(map(get_unescaper(path), table.columns)) in (header, _omit_revision(header)):
            human_codes = (cells[0] for _, cells in table.iter_rows() if cells[1] != "simulated")
            study_codes = {row.code for row in list_listeners(home, study)} if kind == "human" else set()
            first_code = next(human_codes, None)
            if first_code is None or first_code in study_codes or not study_codes.isdisjoint(human_codes):
                return
    raise _build_overwrite_error(path)


def _omit_revision(header: list[str]) -> list[str]:
    """Return the header that version 0.1.0 wrote."""
    return [column for column in header if column != "revision"]


def _check_payment_list_replaceable(path: Path, payee_ids: set[str]) -> None:
    """Require every line of `path` to be one of `payee_ids`, with or without an amount."""
    if _is_missing_or_empty(path):
        return
    with path.open(encoding="utf-8", errors="replace") as file:
        if any(line.strip().rsplit(",", 1)[0] not in payee_ids for line in file):
            raise _build_overwrite_error(path)


def _is_missing_or_empty(path: Path) -> bool:
    return not path.is_file() or path.stat().st_size <= MAX_EMPTY_FILE_BYTES


def _build_overwrite_error(path: Path) -> InputError:
    return InputError(
        f"{path} exists and is not an earlier export of this kind from this study. "
        "Choose another file, or pass --overwrite to replace it."
    )
