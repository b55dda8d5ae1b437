"""A participant's row in the `listeners` table, and the quality flags that their responses raise.

The trial order, position and play count are stored on the server, so that neither a reload nor a second tab
can reset them.
"""

import time
from collections import Counter
from dataclasses import dataclass, fields
from itertools import groupby
from operator import attrgetter
from typing import Any

from sqlalchemy import Connection, bindparam, select

from babblelab.app.database.schema import answers, listeners
from babblelab.app.studies.study import Study, format_step, parse_step
from babblelab.app.tasks.base import History, TrialBlock, build_past_response

FAST_RESPONSE_MS = 200  # measured from the offset of the sound
FAST_RESPONSE_FRACTION = 0.5
IDENTICAL_RESPONSE_FRACTION = 0.8
IRREGULAR_TRIAL_FRACTION = 0.2  # for lost focus and for missing times
MIN_FLAG_RESPONSE_COUNT = 5
PACE_FLAG = "impossible pace"  # stored as soon as it is raised, by session/limits.py


class StaleStepError(Exception):
    """The request refers to a step or trial other than the participant's current one. Nothing was changed."""


@dataclass
class Participant:
    """The columns of `listeners` that a session uses. The field names are the column names.

    `status` is active, done, screened_out, no_consent, full, repeat or deleted.
    """

    id: int
    study_id: int
    code: str
    kind: str
    person: str
    recruiter_id: str | None
    seed: str
    status: str
    step: str
    position: int
    plays: int
    tab: int
    other_browsers: int
    group: int | None
    plan: dict[str, list[int]] | None
    screens: dict[str, int] | None
    revision: int
    flags: dict[str, str] | None

    @property
    def has_pace_flag(self) -> bool:
        """Whether the participant completed a step faster than a person can."""
        return PACE_FLAG in (self.flags or ())

    def update_row(self, connection: Connection, **changes: Any) -> None:
        """Store `changes`, which may name any column of the table, and update `seen_at`."""
        connection.execute(_UPDATE_BY_ID, {"row_id": self.id, "seen_at": time.time(), **changes})
        vars(self).update((name, value) for name, value in changes.items() if name in vars(self))

    def enter_step(self, connection: Connection, step: str, **changes: Any) -> None:
        """Move to the start of `step`, and store `changes` in the same statement."""
        self.update_row(connection, step=step, position=0, plays=0, **changes)

    def end_session(self, connection: Connection, status: str) -> None:
        """Store the final `status`."""
        self.update_row(connection, status=status, ended_at=time.time())

    def require_step(self, step: str) -> None:
        """Raise `StaleStepError` unless the participant is active and at `step`."""
        if self.status != "active" or self.step != step:
            raise StaleStepError

    def build_current_block(self, study: Study) -> TrialBlock[Any] | None:
        """Return the trials of the current step, or None if it has none or the session has ended."""
        if self.status != "active" or not parse_step(self.step).task_name:
            return None
        return study.build_block(self.step, self.seed, self.group, self.plan)


# These statements are built once, because most requests execute one of them.
SELECT_PARTICIPANT = select(*(listeners.c[field.name] for field in fields(Participant)))
_SELECT_BY_CODE = SELECT_PARTICIPANT.where(listeners.c.code == bindparam("code"))
_LOCK_BY_CODE = _SELECT_BY_CODE.with_for_update()
_UPDATE_BY_ID = listeners.update().where(listeners.c.id == bindparam("row_id"))


def find_participant(connection: Connection, code: str) -> Participant | None:
    """Return the participant with the listener code `code`, or None."""
    row = connection.execute(_SELECT_BY_CODE, {"code": code}).first()
    return Participant(*row) if row else None


def find_participant_by_id(connection: Connection, row_id: int) -> Participant | None:
    """Return the participant whose primary key is `row_id`, or None."""
    row = connection.execute(SELECT_PARTICIPANT.where(listeners.c.id == row_id)).first()
    return Participant(*row) if row else None


def lock_participant(connection: Connection, code: str) -> Participant:
    """Return the participant, whose row stays locked until the transaction ends."""
    if (row := connection.execute(_LOCK_BY_CODE, {"code": code}).first()) is None:
        raise StaleStepError
    return Participant(*row)


def compute_flags(connection: Connection, study: Study, participant: Participant) -> dict[str, str]:
    """Return the flags that the participant's test responses raise so far, each with its evidence.

    A flag marks a participant for review. It never excludes anyone, and none depends on test accuracy. The
    keys are stored and exported, so they must not change.
    """
    test_steps = [format_step("test", task_name) for task_name in study.settings.tasks]
    query = answers.select().where(answers.c.listener_id == participant.id, answers.c.step.in_(test_steps))
    rows = connection.execute(query.order_by(answers.c.step, answers.c.position)).all()
    row_count = len(rows)
    flags = {name: evidence for name, evidence in (participant.flags or {}).items() if name == PACE_FLAG}

    fast_count = sum(
        row.submit_ms is not None and row.submit_ms - row.offset_ms < FAST_RESPONSE_MS for row in rows
    )
    if row_count >= MIN_FLAG_RESPONSE_COUNT and fast_count >= FAST_RESPONSE_FRACTION * row_count:
        flags["too fast"] = (
            f"{fast_count} of {row_count} responses came within {FAST_RESPONSE_MS} ms of the sound's end"
        )
    responses = [
        item.normalise_text(row.response)
        for row in rows
        if (item := study.design.items[row.item]).role == "test"
    ]
    if len(responses) >= MIN_FLAG_RESPONSE_COUNT:
        identical_count = max(Counter(responses).values())
        if identical_count >= IDENTICAL_RESPONSE_FRACTION * len(responses):
            flags["one answer"] = f"{identical_count} of {len(responses)} responses were the same"
    catch_scores = []
    for step, step_rows in groupby(rows, attrgetter("step")):
        block = study.build_block(step, participant.seed, participant.group, participant.plan)
        history = [build_past_response(row.item, row.response, row.outcome) for row in step_rows]
        flags |= block.task.compute_flags(block, history)
        catch_scores += _score_catch_trials(block, history)
    if error_count := catch_scores.count(False):
        flags["failed catch"] = f"{error_count} of {len(catch_scores)} catch trials were wrong"
    if paste_count := sum(row.pasted for row in rows):
        flags["pasting"] = f"text was pasted into {paste_count} of {row_count} responses"
    min_irregular_count = max(IRREGULAR_TRIAL_FRACTION * row_count, MIN_FLAG_RESPONSE_COUNT)
    if (unfocused_count := sum(row.left_page for row in rows)) >= min_irregular_count:
        flags["left the page"] = f"the page lost the focus in {unfocused_count} of {row_count} trials"
    if (untimed_count := sum(row.submit_ms is None for row in rows)) >= min_irregular_count:
        flags["no timing"] = f"{untimed_count} of {row_count} responses had missing or impossible times"
    if participant.other_browsers:
        flags["another browser"] = "the study was resumed in a different browser"
    return flags


def _score_catch_trials(block: TrialBlock[Any], history: History) -> list[bool]:
    """Return whether each catch trial in `history` was answered correctly."""
    return [
        block.is_response_correct(position, history)
        for position, (item_index, _) in enumerate(history)
        if item_index is not None and block.design.items[item_index].role == "catch"
    ]
