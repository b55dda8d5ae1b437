"""The `[limits]` of a study, which bound what invented ids can occupy and store.

Every limit is computed from the database, so it holds across workers and needs no IP address. They apply only
to human participants, because previews and rehearsals need a signed link.

The pace check uses only the server's clock, and compares totals over a whole step. A response that an outbox
delivers late makes the step longer, so it cannot fail the check.
"""

import logging
import time

from sqlalchemy import ColumnElement, Connection, bindparam, func, select

from babblelab.app.database.connections import acquire_advisory_lock
from babblelab.app.database.schema import answers, listeners, recordings
from babblelab.app.session.participant import PACE_FLAG, Participant
from babblelab.app.studies.study import Study
from babblelab.app.tasks import headphones

logger = logging.getLogger(__name__)

MIN_PLAYBACK_FRACTION = 0.5  # below 1, because a reload can interrupt a sound
MAX_COUNTED_SOUND_S = 5.0  # a task may accept a response before a longer sound ends
BYTES_PER_MB = 1_000_000
MIN_UNFINISHED_RECORDINGS_MB = 100  # the default is 1 MB per slot, and at least this
MAX_FLAGGED_RECORDINGS_MB = 20

IS_ABANDONED = (listeners.c.status == "active") & (listeners.c.seen_at < bindparam("cutoff"))
HAS_PACE_FLAG = listeners.c.flags[PACE_FLAG].as_string().is_not(None) & listeners.c.decision.is_distinct_from(
    "keep"
)
_IS_STUDY_HUMAN = (listeners.c.study_id == bindparam("study")) & (listeners.c.kind == "human")
_COUNT_ARRIVALS = select(func.count()).where(_IS_STUDY_HUMAN, listeners.c.arrived_at > bindparam("since"))
_SELECT_RECORDING_SIZES = (
    select(listeners.c.id, func.length(recordings.c.wav).label("size"))
    .join_from(recordings, listeners)
    .where(_IS_STUDY_HUMAN)
)


class ArrivalLimitError(Exception):
    """The study has admitted its maximum number of new participants for now."""


class RecordingLimitError(Exception):
    """The study has no room for another recording for now."""


def build_quota_parameters(study: Study, kind: str) -> dict[str, object]:
    """Return the bound parameters of `IS_ABANDONED` and of the slot queries."""
    cutoff = time.time() - 60 * study.settings.abandon_after_minutes
    return {"study": study.id, "listener_kind": kind, "cutoff": cutoff}


def check_arrival_rate(connection: Connection, study: Study) -> None:
    """Raise `ArrivalLimitError` unless one more human participant may be enrolled in this transaction."""
    limits = study.settings.limits
    acquire_advisory_lock(connection, f"arrivals {study.id}")
    for window_s, max_count in ((60, limits.arrivals_per_minute), (3600, limits.arrivals_per_hour)):
        parameters = {"study": study.id, "since": time.time() - window_s}
        if connection.execute(_COUNT_ARRIVALS, parameters).scalar_one() >= max_count:
            raise ArrivalLimitError


def check_step_pace(
    connection: Connection, study: Study, participant: Participant, sound_duration_s: float | None = None
) -> None:
    """Flag a participant who completed their current step in much less time than its audio lasts.

    `sound_duration_s` is by default the total duration of the step's answered trials.
    """
    if not _needs_pace_check(study, participant):
        return
    is_own_response = answers.c.listener_id == participant.id
    if sound_duration_s is None:
        query = select(answers.c.item).where(is_own_response, answers.c.step == participant.step)
        sound_duration_s = sum(_get_trial_duration_s(study, index) for index in connection.scalars(query))
    last_response_at = select(func.max(answers.c.answered_at)).where(
        is_own_response, answers.c.step != participant.step
    )
    earlier_times = select(
        listeners.c.arrived_at, listeners.c.consented_at, last_response_at.scalar_subquery()
    )
    row = connection.execute(earlier_times.where(listeners.c.id == participant.id)).one()
    elapsed_s = time.time() - max(filter(None, row))
    if 0 <= elapsed_s < MIN_PLAYBACK_FRACTION * sound_duration_s:
        evidence = f"{participant.step} took {elapsed_s:.1f} s, but has {sound_duration_s:.1f} s of audio"
        participant.update_row(connection, flags={PACE_FLAG: evidence})


def reserve_recording_space(
    connection: Connection, study: Study, participant: Participant, size: int
) -> None:
    """Make room for a recording of `size` bytes in this transaction, or raise `RecordingLimitError`.

    Recordings with the pace flag have their own limit, so they never displace another. The others count while
    their participant is unfinished and has no slot. At the limit, those of participants who have left are
    deleted, oldest first.
    """
    if participant.kind != "human":
        return
    acquire_advisory_lock(connection, f"recordings {study.id}")
    limit_mb = study.settings.limits.unfinished_recordings_mb or max(
        MIN_UNFINISHED_RECORDINGS_MB, study.capacity
    )
    is_counted: ColumnElement[bool] = (
        ~HAS_PACE_FLAG & ~listeners.c.holds_place & (listeners.c.status != "done")
    )
    if participant.has_pace_flag:
        limit_mb, is_counted = min(limit_mb, MAX_FLAGGED_RECORDINGS_MB), HAS_PACE_FLAG
    has_left = (IS_ABANDONED | (listeners.c.status != "active")).label("has_left")
    query = _SELECT_RECORDING_SIZES.add_columns(has_left).where(is_counted).order_by(listeners.c.seen_at)
    rows = connection.execute(query, build_quota_parameters(study, "human")).all()
    excess_bytes = size + sum(row.size for row in rows) - limit_mb * BYTES_PER_MB
    evicted_ids = []
    for row in rows:
        if excess_bytes > 0 and row.has_left and not participant.has_pace_flag:
            evicted_ids.append(row.id)
            excess_bytes -= row.size
    if excess_bytes > 0 and rows:
        raise RecordingLimitError
    if evicted_ids:
        connection.execute(recordings.delete().where(recordings.c.listener_id.in_(evicted_ids)))
        logger.warning(
            "Study %s reached limits.unfinished_recordings_mb (%g). Deleted the recordings of %d "
            "participants who left without a slot.",
            *(study.name, limit_mb, len(evicted_ids)),
        )


def _needs_pace_check(study: Study, participant: Participant) -> bool:
    return study.settings.limits.check_pace and participant.kind == "human" and not participant.has_pace_flag


def _get_trial_duration_s(study: Study, item_index: int | None) -> float:
    if item_index is None:
        return len(headphones.INTERVAL_LABELS) * headphones.INTERVAL_S
    return min(study.design.items[item_index].duration_ms / 1000, MAX_COUNTED_SOUND_S)
