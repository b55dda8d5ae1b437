"""The listener's HTML pages. A participant has one URL, which always shows their current step."""

import unicodedata
from typing import Any

from flask import Blueprint, Response, abort, make_response, redirect, request
from werkzeug import Response as BaseResponse

from babblelab.app.session import steps
from babblelab.app.session.enrolment import (
    EnrolmentRequest,
    IdNotAllowedError,
    StudyNotOpenError,
    compute_session_key,
    enrol_participant,
    is_enrolled,
)
from babblelab.app.session.limits import ArrivalLimitError
from babblelab.app.session.participant import Participant, StaleStepError, find_participant
from babblelab.app.studies import settings
from babblelab.app.studies.study import Study, parse_step
from babblelab.app.translation.translator import N_
from babblelab.app.web.context import get_home, get_study, render_notice, render_page
from babblelab.app.web.listener import identity

NOT_OPEN_MESSAGES = {
    "paused": N_("This study is not taking new listeners just now. Please try again later."),
    "closed": N_("This study has ended. Thank you for your interest."),
}
PROLIFIC_NOT_OPEN_MESSAGES = {
    "paused": N_(
        "This study is not taking new listeners just now. Please go back to Prolific and return your "
        "submission, or try again in a few minutes."
    ),
    "closed": N_("This study has ended. Please go back to Prolific and return your submission."),
}
ID_NOT_ALLOWED_MESSAGE = N_(
    "That participant ID is not on this study's list. Please check it, or ask the researcher."
)
ARRIVAL_RETRY_AFTER_S = 60
REVISED_MESSAGE = N_("The study has just been updated. Please read this page again.")
PARTICIPANT_LABEL_LENGTH = 4
DEFAULT_EXIT_TEXTS = {
    "done": "",
    "screened_out": settings.SCREENED_OUT,
    "no_consent": settings.NO_CONSENT,
    "full": settings.FULL,
    "repeat": settings.REPEAT,
}

blueprint = Blueprint("listener", __name__)
blueprint.url_value_preprocessor(identity.extract_session_key)


@identity.add_session_route(blueprint, "GET", "/")
def show_step(access_mode: str, name: str) -> BaseResponse:
    """Enrol the participant or resume their session, and show the current step."""
    study = get_study(name)
    if request.method == "HEAD":  # link checkers must not be enrolled
        return Response()
    if name != study.name:  # a cookie's path is case-sensitive, so the browser has not sent the session
        query = request.query_string.decode(errors="replace")
        return redirect(f"{request.path.replace(name, study.name, 1)}?{query}", 303)
    session, participant = _load_session(access_mode, study)
    try:
        enrolment = identity.parse_enrolment_request(access_mode, study, session, participant)
    except identity.UnidentifiedParticipantError as error:
        return _render_identification(study, 400, error=str(error))
    return _enter_study(access_mode, study, session, enrolment, participant)


@identity.add_session_route(blueprint, "POST", "/")
def submit_step(access_mode: str, name: str) -> BaseResponse:
    """Process a step's form, and redirect to the current step. A form from an earlier step is ignored."""
    if identity.is_foreign_tab(identity.load_session(access_mode)):
        return redirect(request.path, 303)  # that page explains why
    session = identity.require_session(access_mode)
    study, step = get_study(name, session.study_id, session.revision), request.form.get("step", "")
    session_path = identity.build_session_path(access_mode, study, session.code)
    try:
        if errors := _process_form(access_mode, study, session.code, step):
            participant = _load_participant(session.code) or abort(404)
            participant.require_step(step)
            return make_response(_render_step(access_mode, study, participant, errors), 422)
    except StaleStepError:
        return redirect(f"{session_path}#stale", 303)  # page.js shows a message
    return redirect(session_path, 303)


@blueprint.get("/next")
def show_next_participant_form(access_mode: str, name: str) -> BaseResponse:
    """Show the form that hands a shared computer to the next participant."""
    return _render_identification(get_study(name), 200) if access_mode == "s" else abort(404)


@blueprint.post("/next")
def switch_participant(access_mode: str, name: str) -> BaseResponse:
    """Enrol the person whose id is in the form or, without an id, close the browser's session."""
    study = get_study(name) if access_mode == "s" else abort(404)
    session, _ = _load_session(access_mode, study)
    recruiter_kind = study.settings.recruiter.kind
    recruiter_id = unicodedata.normalize("NFKC", request.form.get("id", "")).strip()  # IMEs type full width
    needs_link = recruiter_kind == "prolific" or (
        study.settings.recruiter.personal_links and not recruiter_id
    )
    if needs_link or (recruiter_kind == "none" and not recruiter_id):
        response = redirect(f"/s/{study.name}", 303)
        if session:
            identity.require_session(access_mode)
            identity.clear_session_cookies(response, study)
        return response
    try:  # this needs no CSRF token, because it does no more than a link with the same id
        enrolment = identity.build_recruited_request(study, session, recruiter_id)
    except identity.UnidentifiedParticipantError as error:
        return _render_identification(study, 400, error=str(error))
    if "resume" not in request.form and is_enrolled(get_home(), study, enrolment):
        return _render_identification(study, 200, enrolled_id=recruiter_id)  # it may be a typing error
    return _enter_study(access_mode, study, session, enrolment)


def _enter_study(
    access_mode: str,
    study: Study,
    session: identity.ParticipantSession | None,
    enrolment: EnrolmentRequest | None,
    participant: Participant | None = None,
) -> BaseResponse:
    """Apply `enrolment`, or else resume `participant`, and show their step at their own URL."""
    if enrolment:
        try:
            participant = enrol_participant(get_home(), study, enrolment)
        except StudyNotOpenError as error:
            is_prolific = study.settings.recruiter.kind == "prolific"
            messages = PROLIFIC_NOT_OPEN_MESSAGES if is_prolific else NOT_OPEN_MESSAGES
            return render_notice(study.settings.title, messages[error.state], 200, study.translator)
        except IdNotAllowedError:
            return _render_identification(study, 403, error=ID_NOT_ALLOWED_MESSAGE)
        except ArrivalLimitError:
            busy_response = render_page("listener/busy.html", study.translator, 429, settings=study.settings)
            busy_response.retry_after = ARRIVAL_RETRY_AFTER_S
            return busy_response
    assert participant
    errors = {"revision": REVISED_MESSAGE} if participant.revision < study.base_revision else {}
    try:
        participant = steps.adopt_revision(get_home(), study, participant)
    except StaleStepError:
        abort(404)
    if participant.status == "active" and participant.revision != study.revision:
        study = get_study(study.name, study.id, participant.revision)
    group_index = request.args.get("group", type=int)
    if enrolment and access_mode == "preview" and group_index is not None:
        steps.select_preview_group(get_home(), study, participant.code, group_index)
    # Redirecting removes the recruiter id from the address bar, the tab's history and any Referer.
    session_path = identity.build_session_path(access_mode, study, participant.code)
    is_canonical_url = request.path == session_path and not request.query_string
    response: BaseResponse = redirect(session_path, 303)
    if is_canonical_url:
        response = _render_step(access_mode, study, participant, errors)
    identity.set_session_cookies(response, access_mode, study, participant, session, enrolment)
    return response


def _process_form(access_mode: str, study: Study, code: str, step: str) -> dict[str, str]:
    """Apply the request's form to `step`. If it is invalid, change nothing and return the errors by field."""
    form, errors = request.form, {}
    if "skip" in form and access_mode == "preview":
        steps.skip_preview_step(get_home(), study, code, step)
    elif step == "consent":
        has_consented = "decline" not in form
        if has_consented and len(set(form.getlist("statement"))) < len(study.settings.consent.statements):
            errors["statement"] = study.translator.gettext("To take part, please tick every box.")
        else:
            steps.record_consent(get_home(), study, code, has_consented=has_consented)
    elif step == "questionnaire":
        replies = {}
        for question in study.settings.questionnaire.questions:
            try:
                replies[question.id] = question.parse_reply(
                    form.getlist(f"q-{question.id}"), study.translator
                )
            except ValueError as error:
                errors[question.id] = str(error)
        if not errors:
            steps.record_questionnaire(get_home(), study, code, replies)
    elif step == "recording":
        steps.decline_recording(get_home(), code)
    elif step in ("welcome", "volume"):
        steps.acknowledge_page(get_home(), study, code, step)
    return errors


def _load_participant(code: str) -> Participant | None:
    with get_home().database.open_connection() as connection:
        return find_participant(connection, code)


def _load_session(
    access_mode: str, study: Study
) -> tuple[identity.ParticipantSession | None, Participant | None]:
    """Return the cookie's session in `study`, and its participant unless they have been deleted."""
    session = identity.load_session(access_mode)
    if session is None or session.study_id != study.id:
        return None, None
    return session, _load_participant(session.code)


def _format_participant_label(participant: Participant) -> str:
    """Return the name on a participant's pages. Their listener code is secret until they finish."""
    session_key = compute_session_key(get_home(), participant.code)
    return participant.recruiter_id or session_key[:PARTICIPANT_LABEL_LENGTH].upper()


def _render_identification(
    study: Study, status_code: int, *, error: str = "", enrolled_id: str = ""
) -> Response:
    """Render the page that asks who the participant is. It never reveals the cookie's recruiter id."""
    session, participant = _load_session("s", study)
    context: dict[str, Any] = {
        "settings": study.settings,
        "form_path": f"/s/{study.name}/next",
        "session": session,
        "error": error,
        "enrolled_id": enrolled_id,
    }
    if session and participant and not session.known_keys and not participant.recruiter_id:
        context["anonymous_label"] = _format_participant_label(participant)
        context["session_path"] = identity.build_session_path("s", study, participant.code)
    return render_page("listener/identification.html", study.translator, status_code, **context)


def _render_step(
    access_mode: str, study: Study, participant: Participant, errors: dict[str, str] | None = None
) -> Response:
    context: dict[str, Any] = {
        "access_mode": access_mode,
        "study_path": f"/{access_mode}/{study.name}",
        "session_path": identity.build_session_path(access_mode, study, participant.code),
        "participant_label": _format_participant_label(participant),
        "outbox_token": identity.build_outbox_token(participant),
        "settings": study.settings,
        "participant": participant,
        "session_token": identity.ParticipantSession(study.id, participant.code).csrf_token,
    }
    if participant.status != "active":
        template_name = "exit"
        context |= _build_exit_context(study, participant)
    elif block := participant.build_current_block(study):
        template_name = "trials"
        context |= {
            "block": block,
            "step": parse_step(participant.step),
            "stimulus_language": study.stimulus_language,
        }
    else:
        template_name = participant.step
        context |= {"errors": errors or {}}
    return render_page(f"listener/{template_name}.html", study.translator, **context)


def _build_exit_context(study: Study, participant: Participant) -> dict[str, Any]:
    status = "repeat" if participant.status == "deleted" else participant.status
    exit_page, recruiter = getattr(study.settings.exits, status), study.settings.recruiter
    completion_code = exit_page.code or (participant.code if status == "done" else None)
    return {
        "status": status,
        "text": DEFAULT_EXIT_TEXTS[status] if exit_page.text is None else exit_page.text,
        "completion_code": completion_code,
        "return_url": recruiter.build_return_url(exit_page, completion_code, participant.recruiter_id),
    }
