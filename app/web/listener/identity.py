"""Identifying the participant who sent a request.

A browser holds one participant per study, in a signed cookie. Each page's URL contains that participant's
session key, so a tab cannot act as another participant after the cookie has changed, and a reload differs
from a link without an id. No URL that the server creates contains a recruiter id or a listener code.

`access_mode` is the first segment of the URL: `s` for listeners, `preview` or `rehearsal`. It is part of the
cookie's signing purpose, so a cookie is valid in one mode only.
"""

import hmac
import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

from flask import Blueprint, abort, g, request
from werkzeug import Response
from werkzeug.http import parse_cookie

from babblelab.app.home import Home
from babblelab.app.session.enrolment import EnrolmentRequest, compute_person_hash, compute_session_key
from babblelab.app.session.invitations import (
    RECRUITER_ID_PATTERN,
    SIGNATURE_PARAMETER,
    is_placeholder,
    is_valid_signature,
)
from babblelab.app.session.participant import Participant, find_participant_by_id
from babblelab.app.studies.settings import PROLIFIC_DETAIL_PARAMETERS
from babblelab.app.studies.study import Study
from babblelab.app.tickets import is_valid_ticket
from babblelab.app.translation.translator import N_
from babblelab.app.web.context import get_home

LISTENER_KINDS = {"s": "human", "preview": "preview", "rehearsal": "simulated"}  # by access mode
# Parameters that mail and social media sites append to a link. They cannot be a misspelt id parameter.
TRACKING_PARAMETER_PATTERN = re.compile(r"utm_\w+|mc_[ce]id|\w+clid|igshid", re.IGNORECASE)
OUTBOX_TOKEN_PATTERN = re.compile(r"([0-9]{1,9})\.[0-9a-f]+")
COOKIE_MAX_AGE_S = 365 * 86_400
MAX_KNOWN_KEY_COUNT = 30
MAX_CACHED_COOKIE_LENGTH = 1000

MISSING_ID_MESSAGE = N_(
    "Your participant ID is missing. Please allow cookies, and follow your own link again."
)
OTHER_SESSION_MESSAGE = N_(
    "This tab was opened for a participant whose session is not open in this browser. "
    "Someone else may have begun since, or cookies may be blocked."
)
PERSONAL_LINK_MESSAGE = N_(
    "This is not a valid personal link. Please check that you copied the whole of yours."
)
AMBIGUOUS_LINK_MESSAGE = N_(
    "This link does not say who you are, and someone has already begun in this browser."
)


class UnidentifiedParticipantError(Exception):
    """The request does not establish who the participant is. The message is addressed to the listener."""


@dataclass(frozen=True)
class ParticipantSession:
    """The contents of the `listener` cookie.

    `known_keys` holds the session keys of this browser's latest participants. It is empty if the participant
    has no recruiter id, and in a cookie from version 0.1.0, whose tabs have no session key in their URL.
    """

    study_id: int
    code: str
    known_keys: tuple[str, ...] = ()
    revision: int = 1  # of the study; frequent requests use it instead of querying the database

    @cached_property
    def key(self) -> str:
        """The session key, which binds a tab to this participant."""
        return compute_session_key(get_home(), self.code)

    @cached_property
    def csrf_token(self) -> str:
        """The token that every POST request of this session must carry."""
        return get_home().sign_text("listener csrf", self.code)


def add_session_route[ViewT: Callable[..., Any]](
    blueprint: Blueprint, method: str, rule: str
) -> Callable[[ViewT], ViewT]:
    """Return a decorator that registers a view at `rule`, with and without a session key before it."""

    def register_view(view: ViewT) -> ViewT:
        for prefix in ("", "/p/<session_key>"):
            blueprint.add_url_rule(prefix + rule, view_func=view, methods=[method], strict_slashes=False)
        return view

    return register_view


def extract_session_key(_endpoint: str | None, view_arguments: dict[str, Any] | None) -> None:
    """Move the URL's session key, or None, from the view's arguments to `g.session_key`."""
    g.session_key = (view_arguments or {}).pop("session_key", None)


def build_session_path(access_mode: str, study: Study, code: str) -> str:
    """Return the path of the pages of the participant whose listener code is `code`."""
    return f"/{access_mode}/{study.name}/p/{compute_session_key(get_home(), code)}"


def is_foreign_tab(session: ParticipantSession | None) -> bool:
    """Return whether the request's URL has a session key other than that of `session`."""
    return g.session_key is not None and (session is None or g.session_key != session.key)


def load_session(access_mode: str) -> ParticipantSession | None:
    """Return the session in the request's cookie, or None if it is missing or its signature is invalid."""
    cookie_header = request.environ.get("HTTP_COOKIE", "")
    is_cacheable = len(cookie_header) <= MAX_CACHED_COOKIE_LENGTH
    return (_parse_cached_session if is_cacheable else _parse_session)(get_home(), access_mode, cookie_header)


def _parse_session(home: Home, access_mode: str, cookie_header: str) -> ParticipantSession | None:
    payload, _, signature = parse_cookie(cookie_header).get("listener", "").rpartition(".")
    if not _is_same_secret(signature, _sign_cookie(home, access_mode, payload)):
        return None
    study_field, code, *known_keys = payload.split(".")
    study_id, _, revision = study_field.partition("r")
    return ParticipantSession(int(study_id), code, tuple(known_keys), int(revision or 1))


_parse_cached_session = lru_cache(maxsize=4096)(_parse_session)  # saves three signatures per request


def require_session(access_mode: str) -> ParticipantSession:
    """Return the request's session. Abort with 403 unless the URL and a POST's CSRF token belong to it."""
    session = load_session(access_mode)
    if session is None:
        abort(403, N_("This browser has not begun the study. Allow cookies, and follow your link again."))
    if is_foreign_tab(session):
        abort(403, OTHER_SESSION_MESSAGE)
    if request.method == "POST":
        csrf_token = request.headers.get("X-CSRF-Token") or request.form.get("csrf_token", "")
        if not _is_same_secret(csrf_token, session.csrf_token):
            abort(403, N_("This page is out of date. Please follow your link again."))
    return session


def build_outbox_token(participant: Participant) -> str:
    """Return the token that authorises the recovery of this participant's events, and nothing else."""
    return f"{participant.id}.{get_home().sign_text('listener outbox', participant.code)}"


def find_outbox_owner(token: str) -> Participant | None:
    """Return the participant whose outbox token is `token`, or None if it is invalid or they were deleted."""
    if not (match := OUTBOX_TOKEN_PATTERN.fullmatch(token)):
        return None
    with get_home().database.open_connection() as connection:
        participant = find_participant_by_id(connection, int(match[1]))
    return participant if participant and _is_same_secret(token, build_outbox_token(participant)) else None


def parse_enrolment_request(
    access_mode: str, study: Study, session: ParticipantSession | None, participant: Participant | None
) -> EnrolmentRequest | None:
    """Return the identity in the request's link, or None if it resumes `participant`, who owns `session`.

    Raises:
        UnidentifiedParticipantError: The id is invalid, or the request may not be from `participant`.
    """
    if access_mode != "s":
        if "key" not in request.args and is_foreign_tab(session):
            abort(403, OTHER_SESSION_MESSAGE)
        if "key" not in request.args and participant:
            return None
        if not is_valid_ticket(get_home(), access_mode, request.args.get("key", ""), study.name):
            abort(403, N_("This link is invalid or has expired. Ask for a new one."))
        return EnrolmentRequest(LISTENER_KINDS[access_mode], secrets.token_hex(16))
    recruiter = study.settings.recruiter
    if recruiter_ids := _list_query_values(recruiter.query_parameter):
        enrolment = build_recruited_request(study, session, recruiter_ids[0])
        if len({recruiter_id.casefold() for recruiter_id in recruiter_ids}) > 1:
            raise UnidentifiedParticipantError(N_("This link has more than one participant ID."))
        details = {
            name: value
            for name in PROLIFIC_DETAIL_PARAMETERS
            for value in _list_query_values(name)
            if RECRUITER_ID_PATTERN.fullmatch(value)
        }
        return replace(enrolment, recruiter_details=details)
    if is_foreign_tab(session):
        raise UnidentifiedParticipantError(OTHER_SESSION_MESSAGE)
    has_unknown_parameter = not all(map(TRACKING_PARAMETER_PATTERN.fullmatch, request.args))
    has_known_keys = bool(session and session.known_keys)
    if recruiter.kind != "none" or has_known_keys:
        if participant and not has_unknown_parameter and (g.session_key or not has_known_keys):
            return None
        raise UnidentifiedParticipantError(MISSING_ID_MESSAGE)
    if participant and has_unknown_parameter:
        raise UnidentifiedParticipantError(AMBIGUOUS_LINK_MESSAGE)
    return _parse_plain_link(participant)


def build_recruited_request(
    study: Study, session: ParticipantSession | None, recruiter_id: str
) -> EnrolmentRequest:
    """Return the request of the person with `recruiter_id`, or raise `UnidentifiedParticipantError`."""
    if is_placeholder(study, recruiter_id):
        raise UnidentifiedParticipantError(
            N_("There is a placeholder where your participant ID should be. Please tell the researcher.")
        )
    if not RECRUITER_ID_PATTERN.fullmatch(recruiter_id):
        raise UnidentifiedParticipantError(
            N_("That participant ID is not valid. An ID has only letters, digits and . _ @ : + -")
        )
    signature = request.args.get(SIGNATURE_PARAMETER, "")
    if study.settings.recruiter.personal_links and not is_valid_signature(
        get_home(), study, recruiter_id, signature
    ):
        raise UnidentifiedParticipantError(PERSONAL_LINK_MESSAGE)
    return EnrolmentRequest("human", "", recruiter_id, known_session_keys=_list_known_keys(session))


def set_session_cookies(
    response: Response,
    access_mode: str,
    study: Study,
    participant: Participant,
    previous_session: ParticipantSession | None,
    enrolment: EnrolmentRequest | None,
) -> None:
    """Set the `listener` cookie and, for a person without a recruiter id, the `browser` cookie."""
    revision_suffix = f"r{participant.revision}" if participant.revision > 1 else ""
    fields = [f"{study.id}{revision_suffix}", participant.code]
    if participant.recruiter_id or (enrolment and enrolment.recruiter_id):  # deletion erases the stored id
        keys = [compute_session_key(get_home(), participant.code), *_list_known_keys(previous_session)]
        fields += list(dict.fromkeys(keys))[:MAX_KNOWN_KEY_COUNT]
    elif previous_session and previous_session.code == participant.code:
        fields += previous_session.known_keys
    payload = ".".join(fields)
    value = f"{payload}.{_sign_cookie(get_home(), access_mode, payload)}"
    set_cookie(response, "listener", value, f"/{access_mode}/{study.name}")
    if enrolment and access_mode == "s" and not enrolment.recruiter_id:
        set_cookie(response, "browser", enrolment.browser_id, "/s")  # their only identifier in a linked study


def clear_session_cookies(response: Response, study: Study) -> None:
    """Make the browser's next request to `study`, or by a plain link to any study, that of a new person."""
    set_cookie(response, "listener", "", f"/s/{study.name}")
    if study.settings.recruiter.kind == "none":
        set_cookie(response, "browser", secrets.token_hex(16), "/s")


def set_cookie(response: Response, name: str, value: str, path: str) -> None:
    """Set an HttpOnly, SameSite=Lax cookie that lasts one year."""
    response.set_cookie(
        name, value, COOKIE_MAX_AGE_S, path=path, secure=request.is_secure, httponly=True, samesite="Lax"
    )


def _parse_plain_link(participant: Participant | None) -> EnrolmentRequest | None:
    """Return the identity in the `browser` cookie, or None if the request resumes `participant`."""
    browser_id = request.cookies.get("browser")
    enrolment = EnrolmentRequest("human", browser_id or secrets.token_hex(16))
    if participant is None or participant.status == "full":  # a slot may since have been freed
        return enrolment
    # "Next participant" in any study replaces the browser id.
    has_changed = browser_id and compute_person_hash(get_home(), enrolment) != participant.person
    return enrolment if has_changed and not g.session_key else None


def _list_query_values(name: str) -> list[str]:
    """Return the non-empty values of the query parameter `name`, in any letter case."""
    pairs = request.args.items(multi=True)
    return [value.strip() for key, value in pairs if key.lower() == name.lower() and value.strip()]


def _list_known_keys(session: ParticipantSession | None) -> tuple[str, ...]:
    return (session.key, *session.known_keys) if session else ()


def _sign_cookie(home: Home, access_mode: str, payload: str) -> str:
    return home.sign_text(f"listener {access_mode}", payload)


def _is_same_secret(actual: str, expected: str) -> bool:
    return hmac.compare_digest(actual.encode(), expected.encode())
