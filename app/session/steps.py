"""Completing the steps that have no trials, and moving a participant from step to step.

Each function that takes a `Home` is one transaction. A repeated request raises `StaleStepError` and changes
nothing. `code` is always the participant's listener code.
"""

import io
import time
import wave
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from sqlalchemy import Connection

from babblelab.app.database.connections import acquire_advisory_lock
from babblelab.app.database.schema import recordings
from babblelab.app.design import hash_seed
from babblelab.app.home import Home
from babblelab.app.session.enrolment import allocate_slot, has_taken_linked_study, lock_slots
from babblelab.app.session.limits import check_step_pace, reserve_recording_space
from babblelab.app.session.participant import Participant, StaleStepError, compute_flags, lock_participant
from babblelab.app.sounds.wav import encode_wav
from babblelab.app.studies.counterbalancing import plan_trials
from babblelab.app.studies.settings import QuestionReply, RecordingSettings
from babblelab.app.studies.study import FIRST_STEPS, Study, parse_step, read_base_revision, read_study_state
from babblelab.app.translation.translator import Translator

MIN_RECORDING_RATE_HZ = 8000
MAX_RECORDING_RATE_HZ = 24_000  # the rate that recording.js uploads
LEVEL_FRAME_S = 0.05
SILENCE_RMS = 0.003  # -50 dB FS
MIN_ACTIVE_FRACTION = 0.2  # of `recording.min_s`
MAX_CLIPPED_FRACTION = 0.02


class InvalidRecordingError(Exception):
    """The read-aloud recording must be repeated. The message is addressed to the listener."""


@contextmanager
def lock_at_step(home: Home, code: str, step: str) -> Iterator[tuple[Connection, Participant]]:
    """Open a transaction and lock the participant, who must be at `step`."""
    with home.database.begin_transaction() as connection:
        if step in FIRST_STEPS:  # a revision then either precedes this transaction or sees its result
            acquire_advisory_lock(connection, "studies", shared=True)
        participant = lock_participant(connection, code)
        participant.require_step(step)
        yield connection, participant


def adopt_revision(home: Home, study: Study, participant: Participant) -> Participant:
    """Move a participant who has not begun to the current revision, `study`, and return them."""
    if not _is_outdated(study, participant):
        return participant
    with home.database.begin_transaction() as connection:
        participant = lock_participant(connection, participant.code)
        if _is_outdated(study, participant):
            cleared_values = {"group": None, "plan": None}  # set in a preview that began during the change
            participant.enter_step(
                connection, study.entry_steps[0], revision=study.revision, **cleared_values
            )
    return participant


def _is_outdated(study: Study, participant: Participant) -> bool:
    oldest_revision = study.revision if participant.step in FIRST_STEPS else study.base_revision
    return participant.status == "active" and participant.revision < oldest_revision


def record_consent(home: Home, study: Study, code: str, *, has_consented: bool) -> None:
    """Advance a participant who has consented, or else end the session."""
    with lock_at_step(home, code, "consent") as (connection, participant):
        if has_consented:
            participant.update_row(connection, consented_at=time.time())
            advance_step(connection, study, participant)
        else:
            participant.end_session(connection, "no_consent")


def acknowledge_page(home: Home, study: Study, code: str, step: str) -> None:
    """Complete a step that takes no input: `welcome` or `volume`."""
    with lock_at_step(home, code, step) as (connection, participant):
        advance_step(connection, study, participant)


def record_questionnaire(home: Home, study: Study, code: str, replies: dict[str, QuestionReply]) -> None:
    """Store `replies`, keyed by question id, and screen the participant out if any is ineligible."""
    with lock_at_step(home, code, "questionnaire") as (connection, participant):
        participant.update_row(connection, questionnaire=replies)
        questions = study.settings.questionnaire.questions
        if all(question.is_eligible(replies[question.id]) for question in questions):
            advance_step(connection, study, participant)
        else:
            participant.end_session(connection, "screened_out")


def store_recording(home: Home, study: Study, code: str, upload: bytes) -> None:
    """Store the read-aloud recording, or raise `InvalidRecordingError` or `RecordingLimitError`."""
    wav_bytes, duration_s = _validate_recording(upload, study.settings.recording, study.translator)
    with lock_at_step(home, code, "recording") as (connection, participant):
        check_step_pace(connection, study, participant, duration_s)
        reserve_recording_space(connection, study, participant, len(wav_bytes))
        connection.execute(recordings.insert(), {"listener_id": participant.id, "wav": wav_bytes})
        advance_step(connection, study, participant)


def decline_recording(home: Home, code: str) -> None:
    """Screen out a participant who cannot record."""
    with lock_at_step(home, code, "recording") as (connection, participant):
        participant.end_session(connection, "screened_out")


def compute_max_recording_bytes(settings: RecordingSettings) -> int:
    """Return the upload limit, which allows 2 s more than `settings.max_s`."""
    return round(2 * MAX_RECORDING_RATE_HZ * (settings.max_s + 2))


def _validate_recording(
    upload: bytes, settings: RecordingSettings, translator: Translator
) -> tuple[bytes, float]:
    """Check a mono 16-bit WAV file. Return it re-encoded without metadata, and its duration in seconds."""
    try:
        with wave.open(io.BytesIO(upload)) as reader:
            rate_hz, layout = reader.getframerate(), (reader.getnchannels(), reader.getsampwidth())
            pcm = reader.readframes(reader.getnframes())
            samples = np.frombuffer(pcm, "<i2") / np.float32(32768)
    except wave.Error, EOFError, ValueError, RuntimeError:
        layout = None
    if layout != (1, 2) or not MIN_RECORDING_RATE_HZ <= rate_hz <= MAX_RECORDING_RATE_HZ:
        raise InvalidRecordingError(
            translator.gettext(
                "The recording did not arrive in a form that we can use. Please record it again."
            )
        )
    if len(samples) < settings.min_s * rate_hz:
        raise InvalidRecordingError(
            translator.gettext("The recording is too short. Please record the whole passage.")
        )
    if len(samples) > (settings.max_s + 1) * rate_hz:
        raise InvalidRecordingError(
            translator.gettext(
                "The recording is over {limit} seconds long. Please record it again.", limit=settings.max_s
            )
        )
    frame_length = round(LEVEL_FRAME_S * rate_hz)
    frames = samples[: len(samples) // frame_length * frame_length].reshape(-1, frame_length)
    active_duration_s = np.count_nonzero(frames.std(axis=1) > SILENCE_RMS) * LEVEL_FRAME_S
    if active_duration_s < MIN_ACTIVE_FRACTION * settings.min_s:
        raise InvalidRecordingError(
            translator.gettext(
                "The recording is too quiet. Check your microphone, move closer, and try again."
            )
        )
    if np.mean(np.abs(samples) > 0.999) > MAX_CLIPPED_FRACTION:
        raise InvalidRecordingError(
            translator.gettext("The recording is distorted. Move further from the microphone, and try again.")
        )
    return encode_wav(pcm, rate_hz, 1), len(samples) / rate_hz


def skip_preview_step(home: Home, study: Study, code: str, step: str) -> None:
    """Skip `step` if the participant is a researcher's preview."""
    with lock_at_step(home, code, step) as (connection, participant):
        if participant.kind == "preview":
            advance_step(connection, study, participant)


def select_preview_group(home: Home, study: Study, code: str, group_index: int) -> None:
    """Move a researcher's preview to the first trial of a group, if that group exists."""
    with home.database.begin_transaction() as connection:
        participant = lock_participant(connection, code)
        if participant.kind == "preview" and 0 <= group_index < len(study.design.groups):
            _enter_group(connection, study, participant, group_index, slot=0)


def advance_step(connection: Connection, study: Study, participant: Participant) -> None:
    """Move on from a completed step: to the next step, to group assignment, or to the end."""
    if participant.revision != study.revision or (
        participant.step in FIRST_STEPS and read_base_revision(connection, study) > study.revision
    ):
        raise StaleStepError
    steps = study.entry_steps if participant.group is None else study.list_trial_steps(participant.group)
    remaining_steps = steps[steps.index(participant.step) + 1 :]
    if (current_step := parse_step(participant.step)).is_screen:  # skip its remaining attempts
        remaining_steps = [step for step in remaining_steps if parse_step(step).stage != current_step.stage]
    if remaining_steps:
        participant.enter_step(connection, remaining_steps[0])
    elif participant.group is None:
        _assign_group(connection, study, participant)
    else:
        participant.update_row(connection, flags=compute_flags(connection, study, participant))
        participant.end_session(connection, "done")


def _assign_group(connection: Connection, study: Study, participant: Participant) -> None:
    # The funnel counts a participant who remains at this step as having passed screening without a slot.
    participant.enter_step(connection, "placing")
    if participant.kind == "preview":
        group_index = hash_seed(participant.seed, "group") % len(study.design.groups)
        _enter_group(connection, study, participant, group_index, slot=0)
    elif participant.kind == "human" and read_study_state(connection, study) == "closed":
        participant.end_session(connection, "full")
    else:
        lock_slots(connection)
        if has_taken_linked_study(connection, study, participant.person):
            participant.end_session(connection, "repeat")
        elif allocation := allocate_slot(connection, study, participant):
            _enter_group(connection, study, participant, *allocation)
        else:
            participant.end_session(connection, "full")


def _enter_group(
    connection: Connection, study: Study, participant: Participant, group_index: int, slot: int
) -> None:
    """Store the participant's group, slot and trial plan, and move them to the group's first step."""
    design = study.base_design
    plan = plan_trials(study.settings, design, design.groups[group_index], slot, participant.seed)
    plan = (participant.plan or {}) | plan  # keeps the record of replaced screening trials
    first_step = study.list_trial_steps(group_index)[0]
    participant.enter_step(connection, first_step, group=group_index, slot=slot, holds_place=True, plan=plan)
