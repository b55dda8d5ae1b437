"""Authentication for the admin pages.

Every route under /admin requires a login, except `PUBLIC_ENDPOINTS`, and every POST requires a CSRF token.
A login also sets a signed known-browser cookie, which gives that browser its own throttling limit.
"""

import re
import secrets
from dataclasses import dataclass

from flask import Blueprint, Flask, abort, flash, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from flask_login import LoginManager, UserMixin, current_user, login_user
from flask_wtf.csrf import CSRFProtect, generate_csrf

from babblelab.app.research import accounts
from babblelab.app.tickets import is_valid_ticket
from babblelab.app.web.context import get_home
from babblelab.app.web.listener.identity import set_cookie
from babblelab.stimuli.errors import InputError

PUBLIC_ENDPOINTS = ("auth.log_in", "auth.create_first_account", "auth.accept_invitation")
UPLOAD_ENDPOINT = "study_form.submit_form"
MAX_UPLOAD_BYTES = 2_000_000_000
MAX_UPLOAD_FIELD_COUNT = 20_000
KNOWN_BROWSER_COOKIE = "known"
ORIGIN_PATTERN = re.compile(r"^https?://[^/]*")
RETURN_PATH_PATTERN = re.compile(r"/admin(?:[/?][^\s\\\x00-\x1f\x7f]{0,2000})?")

blueprint = Blueprint("auth", __name__)


@dataclass(eq=False)
class AdminUser(UserMixin):
    """A logged-in researcher. `id` is the account's session key, so rotating the key logs them out."""

    id: str
    name: str


def protect_admin_routes(app: Flask) -> None:
    """Install the login and CSRF checks for the routes under /admin."""
    csrf, login_manager = CSRFProtect(app), LoginManager(app)
    login_manager.session_protection = None  # it relies on a hash of the client's IP address

    @login_manager.user_loader
    def load_user(session_key: str) -> AdminUser | None:
        name = accounts.find_session_account(get_home(), session_key)
        return AdminUser(session_key, name) if name else None

    @app.before_request
    def check_admin_request() -> ResponseReturnValue | None:
        if not request.url_rule or not request.url_rule.rule.startswith("/admin"):
            return None
        if request.endpoint not in PUBLIC_ENDPOINTS and not current_user.is_authenticated:
            return _redirect_to_login()
        if request.endpoint == UPLOAD_ENDPOINT:  # the CSRF check reads the body, so raise the limit first
            request.max_content_length, request.max_form_parts = MAX_UPLOAD_BYTES, MAX_UPLOAD_FIELD_COUNT
        csrf.protect()
        return None


@blueprint.route("/login", methods=["GET", "POST"])
def log_in() -> ResponseReturnValue:
    """Show the login form, or check the credentials and redirect to the `next` parameter's admin page."""
    error_message, status_code = None, 200
    if request.method == "POST":
        name = accounts.normalise_account_name(request.form.get("name", ""))
        password, browser_id = request.form.get("password", ""), _read_known_browser_id(name)
        try:
            if session_key := accounts.authenticate_account(get_home(), name, password, browser_id):
                return start_session(session_key, name, _get_return_path())
            error_message, status_code = "The name or password is incorrect.", 401
        except accounts.LoginThrottledError as error:
            error_message, status_code = str(error), 429
    has_no_accounts = not accounts.list_accounts(get_home())
    page = render_template("admin/login.html", error_message=error_message, has_no_accounts=has_no_accounts)
    return page, status_code


@blueprint.route("/welcome", methods=["GET", "POST"])
def create_first_account() -> ResponseReturnValue:
    """Create an account through the signed link that `serve` prints. It works only while there is none."""
    if accounts.list_accounts(get_home()):
        return redirect(url_for("auth.log_in"))
    if not is_valid_ticket(get_home(), "welcome", request.args.get("key", "")):
        abort(403, "This link is invalid or has expired. On the server, run: babblelab admin add NAME")
    error_message = None
    if request.method == "POST":
        name = accounts.normalise_account_name(request.form.get("name", ""))
        try:
            session_key = accounts.add_account(get_home(), name, read_new_password(), only_if_first=True)
            return start_session(session_key, name)
        except InputError as error:
            error_message = str(error)
    page = render_template("admin/login.html", is_new_account=True, error_message=error_message)
    return page, 422 if error_message else 200


@blueprint.route("/invitation", methods=["GET", "POST"])
def accept_invitation() -> ResponseReturnValue:
    """Let an invited colleague choose a password, which creates their account."""
    token, error_message = request.args.get("key", ""), None
    if (invitation := accounts.find_invitation(get_home(), token)) is None:
        flash("This invitation has been used or revoked, or has expired.", "error")
        return redirect(url_for("auth.log_in"))
    if request.method == "POST":
        try:
            session_key = accounts.accept_invitation(get_home(), token, read_new_password())
            return start_session(session_key, invitation.name)
        except InputError as error:
            error_message = str(error)
    page = render_template(
        "admin/login.html", is_new_account=True, invitation=invitation, error_message=error_message
    )
    return page, 422 if error_message else 200


@blueprint.get("/session")
def renew_session() -> ResponseReturnValue:
    """Return the CSRF token for a form that is about to be sent, and restart the session's lifetime.

    The renewal prevents the session from expiring during a long upload.
    """
    session.modified = True
    return {"csrf_token": generate_csrf()}


@blueprint.post("/logout")
def log_out() -> ResponseReturnValue:
    """End all sessions of the current account."""
    accounts.end_sessions(get_home(), current_user.name)
    session.clear()
    return redirect(url_for("auth.log_in"))


def read_new_password() -> str:
    """Return the form's new password, or raise `InputError` if its confirmation differs."""
    if (password := request.form.get("password", "")) != request.form.get("password_confirmation"):
        raise InputError("The passwords do not match.")
    return password


def start_session(session_key: str, name: str, return_path: str | None = None) -> ResponseReturnValue:
    """Log the browser in to the account `name`, and redirect to `return_path` or to the list of studies."""
    session.clear()
    login_user(AdminUser(session_key, name))
    session.pop("_id")  # Flask-Login's hash of the client's IP address
    response = redirect(return_path or url_for("studies.show_studies"), 303)
    set_cookie(response, KNOWN_BROWSER_COOKIE, _sign_browser_id(secrets.token_hex(16), name), "/admin")
    return response


def _redirect_to_login() -> ResponseReturnValue:
    """Redirect to the login form, which then returns to the requested page, or to the page of a form."""
    if request.method == "POST":
        if request.endpoint == "auth.log_out":
            return redirect(url_for("auth.log_in"))
        flash("Your session had ended, so the form was not processed.", "error")
    url = (request.referrer or "") if request.method == "POST" else request.url
    return redirect(url_for("auth.log_in", next=ORIGIN_PATTERN.sub("", url) or None))


def _get_return_path() -> str | None:
    """Return the `next` parameter if it is the path of an admin page, which rules out other sites."""
    path = request.args.get("next", "")
    return path if RETURN_PATH_PATTERN.fullmatch(path) else None


def _read_known_browser_id(name: str) -> str | None:
    """Return the id in the known-browser cookie, if the cookie was signed for the account `name`."""
    cookie = request.cookies.get(KNOWN_BROWSER_COOKIE, "")
    browser_id = cookie.partition(".")[0]
    is_valid = secrets.compare_digest(cookie.encode(), _sign_browser_id(browser_id, name).encode())
    return browser_id if is_valid else None


def _sign_browser_id(browser_id: str, name: str) -> str:
    signature = get_home().sign_text("known browser", f"{browser_id} {name}")
    return f"{browser_id}.{signature}"
