"""The endpoints that the listener's scripts call.

A sound's URL holds only the trial's position in this listener's order, so it does not identify the stimulus.
A rejected request gets the JSON `{"refused": REASON}`, whose fixed reasons the scripts compare.
"""

from flask import Blueprint, Response, abort, request
from pydantic import ValidationError

from babblelab.app.session import steps, trials
from babblelab.app.session.limits import RecordingLimitError
from babblelab.app.session.participant import StaleStepError
from babblelab.app.sounds.wav import render_calibration_noise
from babblelab.app.studies.study import Study, StudyNotFoundError, parse_step
from babblelab.app.tasks.base import InvalidResponseError
from babblelab.app.web.context import get_home, get_study
from babblelab.app.web.listener import identity

type ErrorReply = tuple[dict[str, str], int]

blueprint = Blueprint("listener_api", __name__)
blueprint.url_value_preprocessor(identity.extract_session_key)


@identity.add_session_route(blueprint, "POST", "/begin/<step>")
def begin_block(access_mode: str, name: str, step: str) -> trials.TrialState:
    """Claim the session for the calling tab, and return the current trial."""
    study, code = _authenticate_request(access_mode, name)
    event = trials.BeginEvent.model_validate(request.get_json(silent=True) or {})
    return trials.begin_block(get_home(), study, code, step, event.heard_position)


@identity.add_session_route(blueprint, "POST", "/play")
def record_play(access_mode: str, name: str) -> dict[str, str]:
    """Store a play count."""
    study, code = _authenticate_request(access_mode, name)
    trials.record_play(get_home(), study, code, trials.PlayEvent.model_validate(request.json))
    return {}


@identity.add_session_route(blueprint, "POST", "/answer")
def record_response(access_mode: str, name: str) -> trials.TrialState:
    """Store a response, and return the next trial."""
    study, code = _authenticate_request(access_mode, name)
    return trials.record_response(get_home(), study, code, trials.ResponseEvent.model_validate(request.json))


@blueprint.post("/recover/<any(play,answer):event_type>")
def recover_event(access_mode: str, name: str, event_type: str) -> dict[str, bool]:
    """Apply an event from a browser's outbox. Its token, not the cookie, identifies the participant.

    Every final outcome has status 200, because the browser keeps the event after any other status.
    """
    participant = identity.find_outbox_owner(request.headers.get("X-Outbox-Token", ""))
    if participant is None or participant.kind != identity.LISTENER_KINDS[access_mode]:
        return {"stored": False}
    event_class = trials.ResponseEvent if event_type == "answer" else trials.PlayEvent
    try:
        study = get_study(name, participant.study_id, participant.revision)
        event = event_class.model_validate(request.json)
        return {"stored": trials.recover_event(get_home(), study, participant.code, event)}
    except StudyNotFoundError, ValidationError, InvalidResponseError:
        return {"stored": False}


@identity.add_session_route(blueprint, "POST", "/recording")
def upload_recording(access_mode: str, name: str) -> dict[str, bool]:
    """Store the read-aloud recording, which is the request's body."""
    study, code = _authenticate_request(access_mode, name)
    if study.settings.recording.enabled:
        request.max_content_length = steps.compute_max_recording_bytes(study.settings.recording)
    steps.store_recording(get_home(), study, code, request.get_data())
    return {"over": True}


@identity.add_session_route(blueprint, "GET", "/sound/<step>/<int:position>")
@identity.add_session_route(blueprint, "GET", "/sound/<step>/<int:position>/<int:sound_index>")
def get_trial_sound(access_mode: str, name: str, step: str, position: int, sound_index: int = 0) -> Response:
    """Serve one sound of a trial."""
    study, code = _authenticate_request(access_mode, name)
    return _build_wav_response(trials.render_sound(get_home(), study, code, step, position, sound_index))


@identity.add_session_route(blueprint, "GET", "/sound/<step>/sample")
def get_sample_sound(access_mode: str, name: str, step: str) -> Response:
    """Serve the sound that a step lets listeners replay freely: the calibration noise or a task's example."""
    study, _ = _authenticate_request(access_mode, name)
    if step == "volume":
        return _build_wav_response(render_calibration_noise(study.design.level_rms))
    task = parse_step(step).task
    return _build_wav_response(task.render_example(study.design) if task else None)


@blueprint.errorhandler(StaleStepError)
def handle_stale_step(_error: Exception) -> ErrorReply:
    return {"refused": "out of step"}, 409


@blueprint.errorhandler(trials.SupersededTabError)
def handle_superseded_tab(_error: Exception) -> ErrorReply:
    return {"refused": "other tab"}, 409


@blueprint.errorhandler(RecordingLimitError)
def handle_recording_limit(_error: Exception) -> ErrorReply:
    return {"refused": "no room"}, 429


@blueprint.errorhandler(InvalidResponseError)
@blueprint.errorhandler(steps.InvalidRecordingError)
def handle_invalid_content(error: Exception) -> ErrorReply:
    return {"refused": str(error)}, 422


@blueprint.errorhandler(ValidationError)
def handle_malformed_json(_error: Exception) -> ErrorReply:
    return {"refused": "malformed"}, 400


def _authenticate_request(access_mode: str, study_name: str) -> tuple[Study, str]:
    """Return the study and the listener code of the request's session."""
    session = identity.require_session(access_mode)
    return get_study(study_name, session.study_id, session.revision), session.code


def _build_wav_response(wav_bytes: bytes | None) -> Response:
    return Response(wav_bytes or abort(404), mimetype="audio/wav")
