"""Enrolling a participant or resuming their session, and allocating the slots of a study's groups.

A participant holds a slot from the end of screening. Exclusion or deletion frees it, and it is reassigned if
its holder is inactive and another participant needs it. Human, preview and simulated participants have
separate quotas.
"""

import secrets
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from sqlalchemy import Connection, bindparam, func, select

from babblelab.app.database.connections import acquire_advisory_lock
from babblelab.app.database.schema import answers, listeners, recordings, studies
from babblelab.app.design import hash_seed
from babblelab.app.home import Home
from babblelab.app.session.invitations import is_allowed_id
from babblelab.app.session.limits import (
    IS_ABANDONED,
    build_quota_parameters,
    check_arrival_rate,
)
from babblelab.app.session.participant import SELECT_PARTICIPANT, Participant, lock_participant
from babblelab.app.studies.study import Study, read_study_state

CODE_ALPHABET = "23456789ABCDEFGHJKMNPQRSTVWXYZ"  # omits the characters that are easily confused
CODE_RANDOM_LENGTH = 11
SESSION_KEY_LENGTH = 12

# These statements are built once, because other transactions wait for a lock while they execute.
_HOLDS_SLOT = (
    (listeners.c.study_id == bindparam("study"))
    & (listeners.c.kind == bindparam("listener_kind"))
    & listeners.c.holds_place
)
_COUNT_BY_GROUP = (
    select(listeners.c.group, func.count()).where(_HOLDS_SLOT, ~IS_ABANDONED).group_by(listeners.c.group)
)
_SELECT_HELD_SLOTS = select(listeners.c.slot).where(
    _HOLDS_SLOT, listeners.c.group == bindparam("group_index")
)
_SELECT_LONGEST_INACTIVE = (
    _SELECT_HELD_SLOTS.add_columns(listeners.c.id).where(IS_ABANDONED).order_by(listeners.c.seen_at).limit(1)
)
_SELECT_CAPACITY = select(studies.c.places).where(studies.c.id == bindparam("study"))
_SELECT_FAMILY = select(studies.c.family).where(studies.c.id == bindparam("study")).scalar_subquery()
_SELECT_LINKED_STUDIES = select(studies.c.id).where(
    studies.c.family == _SELECT_FAMILY, studies.c.id != bindparam("study")
)
_SELECT_LINKED_PARTICIPATION = select(listeners.c.id).where(
    listeners.c.person == bindparam("person_hash"),
    listeners.c.study_id.in_(_SELECT_LINKED_STUDIES),
    listeners.c.group.is_not(None)
    | (listeners.c.status == "screened_out")
    | (listeners.c.status == "deleted"),
)
_SELECT_BY_PERSON = SELECT_PARTICIPANT.filter_by(person=bindparam("person_hash"), study_id=bindparam("study"))
_LOCK_BY_PERSON = _SELECT_BY_PERSON.with_for_update()


class StudyNotOpenError(Exception):
    """A new participant arrived while the study's `state` was paused or closed."""

    def __init__(self, state: str) -> None:
        self.state = state


class IdNotAllowedError(Exception):
    """A new participant's id is not in `recruiter.allowed_ids`."""


@dataclass(frozen=True)
class EnrolmentRequest:
    """A person who has followed a study's link, identified by `recruiter_id` or else by `browser_id`."""

    kind: str  # human, preview or simulated
    browser_id: str
    recruiter_id: str | None = None
    recruiter_details: dict[str, str] = field(default_factory=dict)
    known_session_keys: tuple[str, ...] = ()  # of the participants who have used this browser


def compute_person_hash(home: Home, request: EnrolmentRequest) -> str:
    """Return the keyed hash that identifies a person across studies."""
    if request.recruiter_id:
        identity = f"id:{request.recruiter_id.casefold()}"
    else:
        identity = f"browser:{request.browser_id}"
    return home.sign_text(f"person {request.kind}", identity)


def compute_session_key(home: Home, code: str) -> str:
    """Return the pseudonym of the listener code `code` in URLs and browser storage. It grants no access."""
    return home.sign_text("listener session key", code)[:SESSION_KEY_LENGTH]


def is_enrolled(home: Home, study: Study, request: EnrolmentRequest) -> bool:
    """Return whether `enrol_participant` would resume an existing participant."""
    parameters = {"person_hash": compute_person_hash(home, request), "study": study.id}
    with home.database.open_connection() as connection:
        return connection.execute(_SELECT_BY_PERSON, parameters).first() is not None


def enrol_participant(home: Home, study: Study, request: EnrolmentRequest) -> Participant:
    """Return the person's existing participant in `study`, or create one.

    Raises:
        StudyNotOpenError, IdNotAllowedError, ArrivalLimitError: The person is new, and was not enrolled.
    """
    person_hash = compute_person_hash(home, request)
    with home.database.begin_transaction() as connection:
        acquire_advisory_lock(connection, person_hash)
        row = connection.execute(_LOCK_BY_PERSON, {"person_hash": person_hash, "study": study.id}).first()
        state = read_study_state(connection, study) if request.kind == "human" else "open"
        if row is None:
            if state != "open":
                raise StudyNotOpenError(state)
            if request.kind == "human":
                if not is_allowed_id(study, request.recruiter_id or ""):
                    raise IdNotAllowedError
                check_arrival_rate(connection, study)
            participant = _insert_participant(connection, study, request, person_hash)
            if has_taken_linked_study(connection, study, person_hash):
                participant.end_session(connection, "repeat")
            elif request.kind != "preview" and not _has_capacity(connection, study, request.kind):
                participant.end_session(connection, "full")
            return participant
        participant = Participant(*row)
        if (
            participant.status == "full"
            and state == "open"
            and _has_capacity(connection, study, request.kind)
        ):
            _restart_session(connection, study, participant)
        elif (
            participant.status == "active"
            and participant.tab
            and request.recruiter_id  # without one, the browser itself identified the participant
            and compute_session_key(home, participant.code) not in request.known_session_keys
        ):
            participant.update_row(connection, other_browsers=participant.other_browsers + 1)
        return participant


def _insert_participant(
    connection: Connection, study: Study, request: EnrolmentRequest, person_hash: str
) -> Participant:
    code = "L" + "".join(secrets.choice(CODE_ALPHABET) for _ in range(CODE_RANDOM_LENGTH))
    timestamp = time.time()
    row = {
        "study_id": study.id,
        "code": code,
        "kind": request.kind,
        "person": person_hash,
        "recruiter_id": request.recruiter_id,
        "recruiter_details": request.recruiter_details,
        "seed": f"s{secrets.token_hex(12)}",
        "status": "active",
        "step": study.entry_steps[0],
        "arrived_at": timestamp,
        "seen_at": timestamp,
        "revision": study.revision,
    }
    connection.execute(listeners.insert(), row)
    return lock_participant(connection, code)


def _restart_session(connection: Connection, study: Study, participant: Participant) -> None:
    """Discard the screening of a participant who found the study full: their device may have changed."""
    participant.enter_step(
        connection, study.entry_steps[0], status="active", ended_at=None, screens=None, plan=None
    )
    connection.execute(answers.delete().where(answers.c.listener_id == participant.id))
    connection.execute(recordings.delete().where(recordings.c.listener_id == participant.id))


def has_taken_linked_study(connection: Connection, study: Study, person_hash: str) -> bool:
    """Return whether a linked study has assigned, screened out or deleted this person."""
    parameters = {"study": study.id, "person_hash": person_hash}
    return connection.scalar(_SELECT_LINKED_PARTICIPATION, parameters) is not None


def lock_slots(connection: Connection) -> None:
    """Lock the slots of all studies, so that nobody can enter two linked studies concurrently."""
    acquire_advisory_lock(connection, "places")


def allocate_slot(connection: Connection, study: Study, participant: Participant) -> tuple[int, int] | None:
    """Return (group index, slot) in the smallest group, or None if all are full. Requires `lock_slots`."""
    group_sizes = _count_group_sizes(connection, study, participant.kind)
    group_index = min(
        range(len(study.design.groups)),
        key=lambda index: (group_sizes.get(index, 0), hash_seed(participant.seed, "group", index)),
    )
    slot = claim_slot(connection, study, participant.kind, group_index)
    return None if slot is None else (group_index, slot)


def claim_slot(
    connection: Connection,
    study: Study,
    kind: str,
    group_index: int,
    preferred_slots: Iterable[int] = (),
) -> int | None:
    """Return a free slot, or else revoke that of the longest-inactive holder. Requires `lock_slots`."""
    parameters = build_quota_parameters(study, kind) | {"group_index": group_index}
    held_slots = set(connection.scalars(_SELECT_HELD_SLOTS, parameters).all())
    quota = _read_group_quota(connection, study)
    if len(held_slots) < quota:
        return next(slot for slot in (*preferred_slots, *range(quota)) if slot not in held_slots)
    # Only a lowered quota can be exceeded. Its holders keep their slots, but none is reassigned.
    if len(held_slots) > quota:
        group_sizes = _count_group_sizes(connection, study, kind)
        if group_sizes.get(group_index, 0) >= quota:
            return None
    if (holder := connection.execute(_SELECT_LONGEST_INACTIVE, parameters).first()) is None:
        return None
    connection.execute(listeners.update().where(listeners.c.id == holder.id).values(holds_place=False))
    return holder.slot


def _read_group_quota(connection: Connection, study: Study) -> int:
    """Return the current `listeners_per_group`. `study` may be an earlier revision."""
    return (connection.scalar(_SELECT_CAPACITY, {"study": study.id}) or 0) // len(study.design.groups)


def _count_group_sizes(connection: Connection, study: Study, kind: str) -> dict[int, int]:
    parameters = build_quota_parameters(study, kind)
    return dict(connection.execute(_COUNT_BY_GROUP, parameters).all())


def _has_capacity(connection: Connection, study: Study, kind: str) -> bool:
    group_sizes, quota = _count_group_sizes(connection, study, kind), study.settings.listeners_per_group
    return any(group_sizes.get(index, 0) < quota for index in range(len(study.design.groups)))
