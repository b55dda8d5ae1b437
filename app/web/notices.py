"""The front page and the error pages, in the language of the study that the URL names.

If it names none, they are in the shipped language that the browser prefers. The admin pages are in English.
"""

from contextlib import suppress
from functools import cache

from flask import Flask, Response, current_app, request
from sqlalchemy.exc import DataError, DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from werkzeug.exceptions import HTTPException

from babblelab.app.research.review import ListenerNotFoundError
from babblelab.app.studies.study import StudyNotFoundError
from babblelab.app.translation.languages import find_shipped_language, parse_language_tag
from babblelab.app.translation.translator import ENGLISH, N_, SOURCE_LANGUAGE, Translator
from babblelab.app.web.context import get_last_translator, get_study, render_notice
from babblelab.app.web.listener.identity import LISTENER_KINDS
from babblelab.stimuli.errors import InputError

# Views catch the InputErrors that the request causes. Any other comes from opening the database.
STORAGE_ERROR_TYPES = (DBAPIError, PoolTimeoutError, OSError, InputError)
FRONT_PAGE_NOTICE = (
    N_("Listening studies"),
    N_("To take part in a study, please follow the link that you were given."),
)
ERROR_NOTICES = {  # the heading and the message, by status code
    404: (
        N_("Not found"),
        N_(
            "There is nothing at this address. To take part in a study, please follow the link that you "
            "were given."
        ),
    ),
    413: (N_("Request entity too large"), N_("That is larger than this server accepts.")),
    500: (
        N_("Internal server error"),
        N_("Something went wrong on the server. What was saved before is safe. Please reload the page."),
    ),
}
FORBIDDEN_HEADING = N_("Forbidden")
BAD_REQUEST_NOTICE = (
    N_("Bad request"),
    N_("The server could not process this request. Please follow your link again."),
)
STORAGE_ERROR_NOTICE = (
    N_("Please try again"),
    N_("The server cannot save anything just now. What was saved before is safe. Please reload shortly."),
)


def register_error_handlers(app: Flask) -> None:
    """Give every error of `app` a page. A storage failure has status 503."""
    app.register_error_handler(HTTPException, _handle_http_error)
    # DataError means that the URL has text that PostgreSQL cannot store, which therefore matches no row.
    for not_found_type in (StudyNotFoundError, ListenerNotFoundError, DataError):
        app.register_error_handler(not_found_type, _handle_not_found)
    for storage_error_type in STORAGE_ERROR_TYPES:
        app.register_error_handler(storage_error_type, _handle_storage_error)


def show_front_page() -> Response:
    """Show the page at the server's root."""
    return render_notice(*FRONT_PAGE_NOTICE, 200, _select_translator())


def _handle_http_error(error: HTTPException) -> Response:
    if study_name := _get_study_name():
        with suppress(*STORAGE_ERROR_TYPES):
            get_study(study_name)  # this process may not have served the study yet
    status_code = error.code or 500
    if status_code in ERROR_NOTICES:
        notice = ERROR_NOTICES[status_code]
    elif _is_admin_request():
        notice = error.name.capitalize(), error.description or ""
    else:  # Werkzeug's own descriptions are not messages
        notice = (FORBIDDEN_HEADING, error.description or "") if status_code == 403 else BAD_REQUEST_NOTICE
    return render_notice(*notice, status_code, _select_translator())


def _handle_not_found(_error: Exception) -> Response:
    return render_notice(*ERROR_NOTICES[404], 404, _select_translator())


def _handle_storage_error(error: Exception) -> Response:
    first_line = str(getattr(error, "orig", error)).partition("\n")[0]  # later lines can quote a row
    current_app.logger.error("Storage failed: %s", first_line)
    response = render_notice(*STORAGE_ERROR_NOTICE, 503, _select_translator())
    response.retry_after = 2
    return response


def _is_admin_request() -> bool:
    return request.path.startswith("/admin")


def _get_study_name() -> str:
    """Return the study name in a listener's URL, which need not match a route, or an empty string."""
    access_mode, _, remainder = request.path.removeprefix("/").partition("/")
    return remainder.partition("/")[0] if access_mode in LISTENER_KINDS else ""


def _select_translator() -> Translator:
    if _is_admin_request():
        return ENGLISH
    if translator := get_last_translator(_get_study_name()):
        return translator
    tags = (parse_language_tag(text) or "" for text, quality in request.accept_languages if quality)
    return _load_shipped_translator(next(filter(None, map(find_shipped_language, tags)), SOURCE_LANGUAGE))


@cache
def _load_shipped_translator(language: str) -> Translator:
    if language == SOURCE_LANGUAGE:
        return ENGLISH
    from babblelab.app.translation.catalogues import build_translator

    return build_translator(language)
