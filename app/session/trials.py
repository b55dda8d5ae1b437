"""Running trials: serving their sounds, and recording plays and responses.

A browser may send any event twice. Each is stored once, and is committed before it is acknowledged. A write
applies only to the participant's current trial, and only if it comes from the tab that began last or is
recovered from a browser's outbox.

These are the service's most frequent requests, so they use as few statements as each database allows. A
block is cached per process, and the history is read only for an adaptive task. `code` is always the
participant's listener code.
"""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Annotated, Any

from pydantic import BaseModel, Field
from sqlalchemy import Connection, bindparam, cast, select

from babblelab.app.database.schema import answers, listeners
from babblelab.app.home import Home
from babblelab.app.session.limits import check_step_pace
from babblelab.app.session.participant import Participant, StaleStepError, find_participant, lock_participant
from babblelab.app.session.steps import advance_step, lock_at_step
from babblelab.app.studies.study import Study, format_step, parse_step
from babblelab.app.tasks import HEADPHONE_SCREENS
from babblelab.app.tasks.base import (
    InvalidResponseError,
    ListeningTrial,
    PastResponse,
    TrialBlock,
    build_past_response,
)
from babblelab.app.tasks.headphones import MAX_REPLACEMENT_COUNT

# The JSON that describes the current trial, or {"over": true}. Either may have `feedback`.
type TrialState = dict[str, Any]

MAX_RESPONSE_LENGTH = 1000
SOUND_GRANT_DURATION_S = 2.0
MAX_SOUND_GRANT_COUNT = 4096
UNSTORABLE_CHARACTERS = re.compile("[\0\ud800-\udfff]")
TIME_FIELDS = ("onset_ms", "offset_ms", "first_key_ms", "submit_ms")
BoundedCount = Annotated[int, Field(ge=0, le=1_000_000)]
ClockTimeMs = Annotated[float, Field(gt=-1e12, lt=1e12, allow_inf_nan=False)] | None

# An UPDATE reserves the column names as parameter names, so these parameters have the prefix `event_`.
_UPDATE_CURRENT_TRIAL = (
    listeners.update()
    .filter_by(code=bindparam("event_code"), step=bindparam("event_step"), status="active")
    .filter_by(position=bindparam("event_position"), tab=bindparam("event_tab"))
    .where(listeners.c.plays <= bindparam("event_plays"))
    .values(seen_at=bindparam("event_answered_at"))
)
_UPDATE_PLAYS = _UPDATE_CURRENT_TRIAL.values(plays=bindparam("event_plays"))
_ADVANCE_POSITION = _UPDATE_CURRENT_TRIAL.values(position=listeners.c.position + 1, plays=0).returning(
    listeners.c.id
)
_INSERT_RESPONSE = answers.insert()
_RESPONSE_VALUES = [
    cast(bindparam(f"event_{column.name}", type_=column.type), column.type)
    for column in answers.c
    if column is not answers.c.listener_id
]
_ADVANCE_AND_INSERT = (  # PostgreSQL only
    answers.insert()
    .from_select(list(answers.c), select(_ADVANCE_POSITION.cte().c.id, *_RESPONSE_VALUES))
    .execution_options(preserve_rowcount=True)
)
_SELECT_POSITION = select(listeners.c.position).filter_by(
    code=bindparam("code"), step=bindparam("step"), status="active"
)
_SELECT_HISTORY = (
    select(answers.c.item, answers.c.response, answers.c.outcome)
    .join_from(answers, listeners)
    .where(listeners.c.code == bindparam("code"), answers.c.step == bindparam("step"))
    .order_by(answers.c.position)
)

# A response moves one trial into the prefetch window, and the page requests its sound at once. This process
# then serves it once without a query. (code, step, position) -> expiry time
_sound_grants: dict[tuple[str, str, int], float] = {}


class SupersededTabError(Exception):
    """The participant has continued in another tab or browser."""


class PlayEvent(BaseModel):
    """The page's report that a trial has now been played `plays` times. Fields are JSON keys and columns."""

    step: Annotated[str, Field(pattern=r"^[a-z0-9-]{1,30}$")]
    position: BoundedCount
    tab: BoundedCount
    plays: BoundedCount


class BeginEvent(BaseModel):
    """The page's request to begin a block. `heard_position` is the last trial that it played to the end."""

    heard_position: BoundedCount | None = None


class ResponseEvent(PlayEvent):
    """A response, with times on the page's clock."""

    response: Annotated[str, Field(max_length=MAX_RESPONSE_LENGTH)] = ""
    unintelligible: bool = False
    onset_ms: ClockTimeMs = None  # of the first play; None if a reload followed it
    offset_ms: ClockTimeMs = None
    first_key_ms: ClockTimeMs = None
    submit_ms: ClockTimeMs = None
    pasted: bool = False
    left_page: bool = False
    confidence: BoundedCount | None = None  # from 1

    @property
    def text(self) -> str:
        """The response as typed, with U+FFFD for each character that a database cannot store."""
        return "" if self.unintelligible else UNSTORABLE_CHARACTERS.sub("\ufffd", self.response)

    @property
    def validated_times(self) -> dict[str, float | None]:
        """The times as sent, or all None if they are incomplete or inconsistent with a single clock."""
        times = {name: getattr(self, name) for name in TIME_FIELDS}
        onset_ms, offset_ms, first_key_ms, submit_ms = times.values()
        is_consistent = (
            None not in (onset_ms, offset_ms, submit_ms)
            and 0 <= onset_ms <= offset_ms <= submit_ms
            and (first_key_ms or 0) <= submit_ms
        )
        return times if is_consistent else dict.fromkeys(times)


def load_block(home: Home, study: Study, code: str, step: str) -> TrialBlock[Any]:
    """Return the block of a step that the participant has reached. Only a headphone screen's can change."""
    return (_read_block if parse_step(step).is_screen else _read_cached_block)(home, study, code, step)


def _read_block(home: Home, study: Study, code: str, step: str) -> TrialBlock[Any]:
    with home.database.open_connection() as connection:
        participant = find_participant(connection, code)
    if not participant or participant.step != step or not (block := participant.build_current_block(study)):
        raise StaleStepError
    return block


_read_cached_block = lru_cache(maxsize=4096)(_read_block)


def begin_block(
    home: Home, study: Study, code: str, step: str, heard_position: int | None = None
) -> TrialState:
    """Make the calling tab the only one that may respond, and return the current trial.

    A screening trial whose only play was interrupted is replaced by a new random one. It stays, with no play
    left, if the page reports that it played to the end (`heard_position`) or the attempt has had
    `MAX_REPLACEMENT_COUNT` replacements, so that reloading cannot skip every difficult trial.
    """
    with lock_at_step(home, code, step) as (connection, participant):
        changes: dict[str, Any] = {"tab": participant.tab + 1}
        if parse_step(step).is_screen and participant.plays and participant.position != heard_position:
            plan = participant.plan or {}
            if len(replaced_positions := plan.get(step, [])) < MAX_REPLACEMENT_COUNT:
                changes |= {"plays": 0, "plan": plan | {step: [*replaced_positions, participant.position]}}
        participant.update_row(connection, **changes)
    return _load_trial_state(home, study, participant, step)


def render_sound(
    home: Home, study: Study, code: str, step: str, position: int, sound_index: int
) -> bytes | None:
    """Return one sound of a trial as a WAV file, or None if the trial or the sound does not exist.

    Raises:
        StaleStepError: The trial is neither the current one nor within the prefetch window after it.
    """
    block = load_block(home, study, code, step)
    if position >= block.trial_count:
        return None
    _require_prefetch_window(home, code, block, position)
    trial = block.build_trial(position, _load_required_history(home, code, block, position))
    return trial.sounds[sound_index]() if trial and sound_index < len(trial.sounds) else None


def _require_prefetch_window(home: Home, code: str, block: TrialBlock[Any], position: int) -> None:
    """Raise `StaleStepError` unless the trial at `position` is the current one or may be prefetched."""
    if _sound_grants.pop((code, block.step, position), 0) > time.monotonic():
        return
    with home.database.open_connection() as connection:
        current_position = connection.scalar(_SELECT_POSITION, {"code": code, "step": block.step})
    if current_position is None or not 0 <= position - current_position <= block.prefetch_count:
        raise StaleStepError


def _grant_sound(code: str, step: str, position: int) -> None:
    if len(_sound_grants) >= MAX_SOUND_GRANT_COUNT:
        _sound_grants.clear()  # most were for requests that went to another worker
    _sound_grants[code, step, position] = time.monotonic() + SOUND_GRANT_DURATION_S


def record_play(home: Home, study: Study, code: str, event: PlayEvent) -> None:
    """Store the play count of the current trial."""
    _validate_event(load_block(home, study, code, event.step), event)
    with home.database.begin_transaction(single_statement=True) as connection:
        parameters = _build_event_parameters(code, vars(event) | {"answered_at": time.time()})
        is_stored = bool(connection.execute(_UPDATE_PLAYS, parameters).rowcount)
    if not is_stored:
        with home.database.open_connection() as connection:
            _find_event_sender(connection, code, event)
        raise StaleStepError


def record_response(home: Home, study: Study, code: str, event: ResponseEvent) -> TrialState:
    """Store a response and return the next trial. A duplicate is acknowledged again without being stored."""
    with suppress(StaleStepError):
        return _record_new_response(home, study, code, event)
    with home.database.open_connection() as connection:
        participant = _find_event_sender(connection, code, event)
        if _read_stored_response(connection, participant, event) is None:
            raise StaleStepError
    return _load_trial_state(home, study, participant, event.step)


def recover_event(home: Home, study: Study, code: str, event: PlayEvent) -> bool:
    """Apply an unacknowledged play or response, whichever tab it came from, if its trial is still current.

    Returns:
        Whether `event` is a response that is now stored. It is not if the trial has a different response.
    """
    previous_state = None
    while True:  # repeats if a concurrent request changes the participant's row
        with home.database.open_connection() as connection:
            if (participant := find_participant(connection, code)) is None:
                return False
            if (stored_response := _read_stored_response(connection, participant, event)) is not None:
                return isinstance(event, ResponseEvent) and event.text == stored_response
        if participant == previous_state:
            return False
        previous_state = participant
        with suppress(StaleStepError, SupersededTabError):
            _apply_recovered_event(home, study, participant, event)
            return isinstance(event, ResponseEvent)


def _apply_recovered_event(home: Home, study: Study, participant: Participant, event: PlayEvent) -> None:
    """Store `event` as if the participant's latest tab had sent it."""
    is_screen, plan = parse_step(event.step).is_screen, participant.plan or {}
    if is_screen and event.tab != participant.tab and event.position in plan.get(event.step, ()):
        raise StaleStepError  # the event may be for the trial that was replaced
    plays = max(event.plays, participant.plays)
    current_event = event.model_copy(update={"tab": participant.tab, "plays": plays})
    if not isinstance(current_event, ResponseEvent):
        record_play(home, study, participant.code, current_event)
        return
    _record_new_response(home, study, participant.code, current_event)
    if event.tab != participant.tab:
        # The latest tab still shows this trial. Unless superseded, it would have its own response
        # acknowledged as a duplicate.
        with home.database.begin_transaction() as connection:
            participant = lock_participant(connection, participant.code)
            participant.update_row(connection, tab=participant.tab + 1)


def _read_stored_response(connection: Connection, participant: Participant, event: PlayEvent) -> str | None:
    key = {"listener_id": participant.id, "step": event.step, "position": event.position}
    return connection.scalar(select(answers.c.response).filter_by(**key))


def _record_new_response(home: Home, study: Study, code: str, event: ResponseEvent) -> TrialState:
    """Store a response to the current trial. For any other trial, raise `StaleStepError`."""
    block = load_block(home, study, code, event.step)
    _validate_event(block, event)
    history = _load_required_history(home, code, block, event.position)
    if (trial := block.build_trial(event.position, history)) is None:
        raise StaleStepError
    block.task.validate_response(trial, event.text, event.unintelligible)
    if event.confidence not in (range(1, len(block.confidence_labels) + 1) or [None]):
        raise InvalidResponseError(
            f"confidence is {event.confidence}, but the scale has {len(block.confidence_labels)} points"
        )
    next_position = event.position + 1
    outcome = block.task.compute_outcome(block, trial, event.text)
    response = build_past_response(trial.item_index, event.text, outcome)
    next_trial = block.build_trial(next_position, [*history, response])
    on_stored = None if next_trial else partial(_finish_block, study, code, block)
    if not _insert_response(home, code, event, {"item": trial.item_index, "outcome": outcome}, on_stored):
        raise StaleStepError
    _grant_sound(code, event.step, next_position + block.prefetch_count)
    state = _build_trial_state(next_trial, event.tab, next_position, plays=0)
    if feedback := block.task.get_feedback(block, trial, event.text):
        state["feedback"] = feedback
    return state


def _insert_response(
    home: Home,
    code: str,
    event: ResponseEvent,
    trial_cells: dict[str, object],
    on_stored: Callable[[Connection], None] | None,
) -> bool:
    """Insert a response, advance the position and call `on_stored`, in one transaction.

    Return False, with nothing changed, if the event is not for the current trial and tab.
    """
    row = vars(event) | event.validated_times | trial_cells
    row |= {"response": event.text, "answered_at": time.time()}
    parameters = _build_event_parameters(code, row)
    with home.database.begin_transaction(single_statement=on_stored is None) as connection:
        if connection.dialect.name == "postgresql":
            is_stored = bool(connection.execute(_ADVANCE_AND_INSERT, parameters).rowcount)
        elif is_stored := bool(listener_id := connection.scalar(_ADVANCE_POSITION, parameters)):
            connection.execute(_INSERT_RESPONSE, row | {"listener_id": listener_id})
        if is_stored and on_stored:
            on_stored(connection)
    return is_stored


def _build_event_parameters(code: str, row: dict[str, object]) -> dict[str, object]:
    return {f"event_{name}": value for name, value in row.items()} | {"event_code": code}


def _validate_event(block: TrialBlock[Any], event: PlayEvent) -> None:
    if event.position >= block.trial_count:
        raise StaleStepError
    if not 1 <= event.plays <= block.max_plays:
        raise InvalidResponseError(f"plays is {event.plays}, but must be from 1 to {block.max_plays}")


def _find_event_sender(connection: Connection, code: str, event: PlayEvent) -> Participant:
    """Return the participant, unless they have been deleted or the event's tab has been superseded."""
    if (participant := find_participant(connection, code)) is None:
        raise StaleStepError
    if participant.status == "active" and participant.tab != event.tab:
        raise SupersededTabError
    return participant


def _read_history(connection: Connection, code: str, step: str) -> list[PastResponse]:
    return [
        build_past_response(*row) for row in connection.execute(_SELECT_HISTORY, {"code": code, "step": step})
    ]


def _load_required_history(
    home: Home, code: str, block: TrialBlock[Any], position: int
) -> list[PastResponse]:
    """Return the responses that the trial at `position` depends on: none, unless the task is adaptive."""
    if not block.task.is_adaptive:
        return []
    with home.database.open_connection() as connection:
        history = _read_history(connection, code, block.step)
    if len(history) < position:
        raise StaleStepError
    return history[:position]


def _finish_block(study: Study, code: str, block: TrialBlock[Any], connection: Connection) -> None:
    """Advance the participant. After a failed headphone screen, offer another attempt or screen them out."""
    participant, step = lock_participant(connection, code), parse_step(block.step)
    check_step_pace(connection, study, participant)
    if not step.is_screen:
        advance_step(connection, study, participant)
        return
    history = _read_history(connection, code, block.step)
    score = sum(block.is_response_correct(position, history) for position in range(len(history)))
    participant.update_row(connection, screens=(participant.screens or {}) | {block.step: score})
    if score >= HEADPHONE_SCREENS[step.task_name].pass_mark:
        advance_step(connection, study, participant)
    elif (retry_step := format_step(step.stage, step.attempt + 1)) in study.entry_steps:
        participant.enter_step(connection, retry_step)
    else:
        participant.end_session(connection, "screened_out")


def _load_trial_state(home: Home, study: Study, participant: Participant, step: str) -> TrialState:
    """Describe the participant's current trial in `step`, which they may already have finished."""
    trial, position = None, participant.position
    if participant.step == step and (block := participant.build_current_block(study)):
        trial = block.build_trial(position, _load_required_history(home, participant.code, block, position))
    return _build_trial_state(trial, participant.tab, position, participant.plays)


def _build_trial_state(trial: ListeningTrial | None, tab: int, position: int, plays: int) -> TrialState:
    if trial is None:
        return {"over": True}
    state = {**trial.widget_data, "tab": tab, "position": position, "plays": plays, "choices": trial.choices}
    if len(trial.sounds) > 1:  # clients default to one sound
        state["sound_count"] = len(trial.sounds)
    return state
