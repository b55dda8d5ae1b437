"""Listener review and the deletion of a participant's data.

Review is blind: nothing here returns a listener's test responses or accuracy. Functions identify a listener
by either their code or their recruiter id.
"""

import secrets
from typing import Any

from sqlalchemy import Connection, Row, null, select

from babblelab.app.database.schema import answers, listeners, recordings, studies
from babblelab.app.home import Home
from babblelab.app.job_queue import delete_result_jobs, delete_study_jobs
from babblelab.app.research.overview import STANDING_COLUMN
from babblelab.app.session.enrolment import EnrolmentRequest, claim_slot, compute_person_hash, lock_slots
from babblelab.app.session.participant import compute_flags, find_participant
from babblelab.app.store.purging import purge_deleted_data
from babblelab.app.studies.study import Study
from babblelab.stimuli.errors import InputError

MAX_REASON_LENGTH = 500
UNCOUNTED_EXPLANATIONS = {  # by standing
    "surplus": "their group has no quota slot available",
    "unfinished": "they have not finished",
}

_HAS_RECORDING = select(recordings.c.listener_id).where(recordings.c.listener_id == listeners.c.id).exists()
_LISTENER_QUERY = select(
    *(column for column in listeners.c if column.name != "plan"),
    STANDING_COLUMN,
    _HAS_RECORDING.label("has_recording"),
).where(listeners.c.status != "deleted")


class ListenerNotFoundError(InputError):
    """The study has no such listener, or the listener has no recording."""


def list_listeners(home: Home, study: Study, kind: str = "human") -> list[Row]:
    """List a study's listeners, except deleted ones, in order of arrival.

    Args:
        home: The data directory and database.
        study: The study.
        kind: "human" or "simulated".

    Returns:
        Rows of the `listeners` table, without `plan` and with the added columns `standing` and
        `has_recording`.
    """
    query = _LISTENER_QUERY.where(listeners.c.study_id == study.id, listeners.c.kind == kind)
    with home.database.open_connection() as connection:
        return list(connection.execute(query.order_by(listeners.c.id)))


def get_listener_details(home: Home, study: Study, identifier: str) -> tuple[Row, dict[str, str]]:
    """Return a listener's row, as in `list_listeners`, and their current flags with the evidence for each."""
    with home.database.open_connection() as connection:
        row = _get_listener_row(home, connection, study, identifier)
        listener = find_participant(connection, row.code)
        return row, compute_flags(connection, study, listener) if listener else {}


def recording_of(home: Home, study: Study, who: str) -> bytes:
    """Read a listener's read-aloud recording.

    Args:
        home: The data directory and database.
        study: The study.
        who: The listener's code or recruiter id.

    Returns:
        The contents of a WAV file.

    Raises:
        InputError: If there is no such listener, or they have no recording.
    """
    with home.database.open_connection() as connection:
        row = _get_listener_row(home, connection, study, who)
        if wav_bytes := connection.scalar(select(recordings.c.wav).filter_by(listener_id=row.id)):
            return wav_bytes
    raise ListenerNotFoundError(f"Listener {who!r} has no recording.")


def exclude(home: Home, study: Study, who: str, reason: str) -> None:
    """Exclude a listener from the results and release their quota slot. They can still finish and be paid.

    The reports and tables stored by the admin pages are deleted, because they do not reflect the exclusion.

    Args:
        home: The data directory and database.
        study: The study.
        who: The listener's code or recruiter id.
        reason: The reason for the exclusion, of 1 to 500 characters.

    Raises:
        InputError: If `reason` is empty or too long, there is no such listener, or they have no group.
    """
    reason = reason.strip()
    if not 0 < len(reason) <= MAX_REASON_LENGTH:
        raise InputError(f"An exclusion needs a reason of 1 to {MAX_REASON_LENGTH} characters.")
    with home.database.begin_transaction() as connection:
        row = _lock_assigned_listener(home, connection, study, who)
        _update_listener(connection, row.id, decision="exclude", reason=reason, holds_place=False)
        delete_result_jobs(home, connection, study.id, row.kind)


def keep(home: Home, study: Study, who: str, reason: str = "") -> str:
    """Mark a listener as reviewed and kept, which reverses an exclusion.

    A listener without a quota slot is given one if their group has one available. If their standing changes,
    the reports and tables stored by the admin pages are deleted.

    Args:
        home: The data directory and database.
        study: The study.
        who: The listener's code or recruiter id.
        reason: An optional note, truncated to 500 characters.

    Returns:
        The listener's new standing, such as "counted" or "surplus".

    Raises:
        InputError: If there is no such listener, or they have no group.
    """
    with home.database.begin_transaction() as connection:
        row = _lock_assigned_listener(home, connection, study, who)
        _update_listener(
            connection, row.id, decision="keep", reason=reason.strip()[:MAX_REASON_LENGTH] or None
        )
        if not row.holds_place:
            lock_slots(connection)
            if (slot := claim_slot(connection, study, row.kind, row.group, [row.slot])) is not None:
                _update_listener(connection, row.id, slot=slot, holds_place=True)
        standing = _get_listener_row(home, connection, study, who).standing
        if standing != row.standing:
            delete_result_jobs(home, connection, study.id, row.kind)
        return standing


def describe_kept_listener(identifier: str, standing: str) -> str:
    """Describe the outcome of `keep`, including whether a listener with `standing` is in the results."""
    if standing == "counted":
        return f"{identifier} was kept, and is counted."
    explanation = UNCOUNTED_EXPLANATIONS.get(standing, f"their standing is {standing}")
    return f"{identifier} is marked as reviewed, but is not counted: {explanation}."


def forget_person(home: Home, study: Study, who: str) -> list[str]:
    """Delete a participant's data from a study, except the keyed hash that prevents repeat participation.

    The study's exports and reports stored by the admin pages are also deleted, because they contain the
    participant's responses.

    Args:
        home: The data directory and database.
        study: The study.
        who: The listener's code or recruiter id.

    Returns:
        The names of the other studies that still have data on this participant.

    Raises:
        InputError: If there is no such listener, or a long read transaction keeps the deleted rows in
            SQLite's files.
    """
    cleared_values: dict[str, Any] = {column.name: null() for column in listeners.c if column.nullable}
    cleared_values |= {"position": 0, "plays": 0, "tab": 0, "other_browsers": 0, "holds_place": False}
    cleared_values |= {"code": secrets.token_hex(8), "status": "deleted", "step": "", "revision": 0}
    with home.database.begin_transaction() as connection:
        row = _get_listener_row(home, connection, study, who)
        for table in (answers, recordings):
            connection.execute(table.delete().filter_by(listener_id=row.id))
        _update_listener(connection, row.id, **cleared_values)
        delete_study_jobs(home, connection, study.id)
        other_studies_query = (
            select(studies.c.name)
            .join(listeners)
            .where(listeners.c.person == row.person, listeners.c.status != "deleted")
        )
        other_study_names = list(connection.scalars(other_studies_query))
    purge_deleted_data(home)
    return other_study_names


def _get_listener_row(home: Home, connection: Connection, study: Study, identifier: str) -> Row:
    identity_hash = compute_person_hash(home, EnrolmentRequest("human", "", identifier.strip()))
    is_match = (listeners.c.code == identifier.strip().upper()) | (listeners.c.person == identity_hash)
    row = connection.execute(_LISTENER_QUERY.where(listeners.c.study_id == study.id, is_match)).first()
    if row is None:
        raise ListenerNotFoundError(
            f"Study {study.name!r} has no listener with the code or recruiter id {identifier!r}."
        )
    return row


def _lock_assigned_listener(home: Home, connection: Connection, study: Study, identifier: str) -> Row:
    """Lock a listener's row, read it again under the lock, and check that they have a group."""
    listener_id = _get_listener_row(home, connection, study, identifier).id
    connection.execute(select(listeners.c.id).filter_by(id=listener_id).with_for_update())
    row = _get_listener_row(home, connection, study, identifier)
    if row.group is None:
        raise InputError(
            f"Listener {identifier!r} has not been assigned to a group, so cannot be kept or excluded."
        )
    return row


def _update_listener(connection: Connection, listener_id: int, **values: Any) -> None:
    connection.execute(listeners.update().filter_by(id=listener_id).values(values))
