"""The Flask application factory, with the security headers common to all routes.

Listeners' routes are under `/s/NAME`, `/preview/NAME` and `/rehearsal/NAME`; researchers' routes are under
`/admin`. A storage failure returns 503, after which the listener's page retries the request.
"""

from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask, Request, Response, request
from flask.sessions import SecureCookieSession, SecureCookieSessionInterface
from sqlalchemy import select

from babblelab.app.database.schema import installation
from babblelab.app.home import Home
from babblelab.app.translation.translator import ENGLISH
from babblelab.app.web import notices
from babblelab.app.web.admin import accounts, auth, links, listeners, stimuli, studies, study_form
from babblelab.app.web.context import get_home, render_markdown
from babblelab.app.web.listener import api, pages
from babblelab.app.web.startup import enable_log_redaction

LISTENER_URL_PREFIX = "/<any(s,preview,rehearsal):access_mode>/<name>"
DEFAULT_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; media-src 'self' blob:; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
HTTPS_HEADERS = DEFAULT_HEADERS | {"Strict-Transport-Security": "max-age=31536000"}


class AdminSessionInterface(SecureCookieSessionInterface):
    """Flask's cookie sessions, restricted to the admin pages."""

    def open_session(self, app: Flask, request: Request) -> SecureCookieSession | None:
        return super().open_session(app, request) if request.path.startswith("/admin") else None

    def get_cookie_secure(self, app: Flask) -> bool:
        return request.is_secure  # the WSGI server accepts a forwarded scheme only from a trusted proxy


class ListeningApp(Flask):
    """Flask with the security headers, and without two costs that every request would pay."""

    def ensure_sync(self, func: Callable[..., Any]) -> Callable[..., Any]:
        """Skip the test for a coroutine, because no view or hook is one."""
        return func

    def wsgi_app(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        """Add the default headers that the view has not set, and HSTS over HTTPS, without validating them."""

        def start_secure_response(status: str, headers: list[tuple[str, str]], error: Any = None) -> Any:
            default_headers = HTTPS_HEADERS if environ["wsgi.url_scheme"] == "https" else DEFAULT_HEADERS
            existing_names = {name for name, _ in headers}
            missing_headers = [
                header for header in default_headers.items() if header[0] not in existing_names
            ]
            return start_response(status, headers + missing_headers, error)

        return super().wsgi_app(environ, start_secure_response)


def create_app(home: Home | None = None) -> Flask:
    """Create the application for `home` (default: from the environment), without opening the database."""
    home = home or Home.from_environment()
    app = ListeningApp(__name__)
    app.extensions["home"] = home
    app.session_interface = AdminSessionInterface()
    app.config.update(
        SECRET_KEY=home.sign_text("sessions", ""),
        SESSION_COOKIE_NAME="researcher",
        SESSION_COOKIE_PATH="/admin",
        SESSION_COOKIE_SAMESITE="Lax",
        PERMANENT_SESSION_LIFETIME=timedelta(hours=12),
        MAX_CONTENT_LENGTH=500_000,  # raised per request for study uploads and recordings
        WTF_CSRF_CHECK_DEFAULT=False,  # `auth` checks the login first, so anonymous uploads are never read
        WTF_CSRF_TIME_LIMIT=None,
    )
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True}
    app.add_template_filter(render_markdown, "markdown")
    app.jinja_env.globals["translator"] = ENGLISH  # for the admin pages
    enable_log_redaction(app.logger)
    auth.protect_admin_routes(app)
    _register_routes(app)
    notices.register_error_handlers(app)
    return app


def _register_routes(app: Flask) -> None:
    for blueprint in (pages.blueprint, api.blueprint):
        app.register_blueprint(blueprint, url_prefix=LISTENER_URL_PREFIX)
    for module in (auth, accounts, studies, study_form, stimuli, listeners, links):
        app.register_blueprint(module.blueprint, url_prefix="/admin")
    app.add_url_rule("/", view_func=notices.show_front_page)
    app.add_url_rule("/healthz", view_func=_check_health)


def _check_health() -> Response:
    with get_home().database.open_connection() as connection:
        connection.execute(select(installation))
    return Response("ok\n", mimetype="text/plain")
