"""Researcher accounts, invitations, password checks and login throttling.

There is no default account: creating the first one requires access to the data directory. Account names are
case-insensitive. A login session stores its account's session key, so rotating the key ends all its sessions.

A pending invitation is a row of `accounts` whose `password_hash` is "invitation EXPIRES_AT INVITER" and whose
`session_key` is a signature of the link's token. Accepting it overwrites both, so a link works only once.
"""

import re
import secrets
import threading
import time
from typing import NamedTuple

from sqlalchemy import Connection, Row, func, select
from werkzeug.security import check_password_hash, generate_password_hash

from babblelab.app.config_files import suggest_closest
from babblelab.app.database.connections import acquire_advisory_lock
from babblelab.app.database.schema import accounts, login_attempts
from babblelab.app.home import Home
from babblelab.stimuli.errors import InputError

ACCOUNT_NAME_PATTERN = re.compile(r"[\w.@+-]{1,100}")
MIN_PASSWORD_LENGTH = 10
MAX_PASSWORD_LENGTH = 1000
THROTTLE_WINDOW_S = 600
MAX_ATTEMPTS_PER_BUCKET = 5  # for one account name, or one known browser
MAX_TOTAL_ATTEMPTS = 50
INVITATION_LIFETIME_DAYS = 7
INVITATION_PREFIX = "invitation "

_IS_INVITATION = accounts.c.password_hash.startswith(INVITATION_PREFIX)
_SELECT_ACCOUNT_NAMES = select(accounts.c.name).where(~_IS_INVITATION)
_hashing_lock = threading.Lock()  # each scrypt call uses 32 MB


class LoginThrottledError(Exception):
    """There were too many recent failed logins, so the password was not checked."""

    def __init__(self) -> None:
        super().__init__(f"Too many attempts. Please wait {THROTTLE_WINDOW_S // 60} minutes.")


class Invitation(NamedTuple):
    """A pending invitation for the account `name`. `expires_at` is a Unix time."""

    name: str
    inviter_name: str
    expires_at: int


def list_accounts(home: Home) -> list[str]:
    """List the researcher accounts.

    Args:
        home: The data directory and database.

    Returns:
        The account names, sorted.
    """
    with home.database.open_connection() as connection:
        return list(connection.scalars(_SELECT_ACCOUNT_NAMES.order_by(accounts.c.name)))


def add_account(home: Home, name: str, password: str, *, only_if_first: bool = False) -> str:
    """Create a researcher account, which replaces any invitation for `name`.

    Args:
        home: The data directory and database.
        name: 1 to 100 letters, digits or `_.@+-`. It is stored in lower case.
        password: 10 to 1,000 characters.
        only_if_first: Fail if any account exists.

    Returns:
        The session key of the new account.

    Raises:
        InputError: If `name` or `password` is invalid, or the account already exists.
    """
    name = _validate_account_name(name)
    credentials = _create_credentials(password)
    with home.database.begin_transaction() as connection:
        _insert_account(connection, name, credentials)
        if only_if_first and len(connection.scalars(_SELECT_ACCOUNT_NAMES).all()) > 1:
            raise InputError("There is already an account.")
    return credentials["session_key"]


def set_password(home: Home, name: str, password: str) -> None:
    """Change a password, end the account's sessions, and reset login throttling for all accounts.

    The invitations that the account has created are revoked.

    Args:
        home: The data directory and database.
        name: The account name.
        password: 10 to 1,000 characters.

    Raises:
        InputError: If the account does not exist or `password` is invalid.
    """
    credentials = _create_credentials(password)
    with home.database.begin_transaction() as connection:
        _replace_credentials(connection, name, credentials)
        connection.execute(login_attempts.delete())


def change_own_password(home: Home, name: str, current_password: str, new_password: str) -> str:
    """Change a password as `set_password` does, after `confirm_password`, and return the new session key.

    Unlike `set_password`, it does not reset login throttling.
    """
    confirm_password(home, name, current_password)
    credentials = _create_credentials(new_password)
    with home.database.begin_transaction() as connection:
        _replace_credentials(connection, name, credentials)
    return credentials["session_key"]


def confirm_password(home: Home, name: str, password: str) -> None:
    """Raise `InputError` unless `password` is that of the logged-in account `name`.

    Failed attempts have their own limit per account, beyond which `LoginThrottledError` is raised.
    """
    if not _check_password(home, name, password, {f"confirmation {name}": MAX_ATTEMPTS_PER_BUCKET}):
        raise InputError("Your current password is incorrect.")


def remove_account(home: Home, name: str, *, requester_name: str | None = None) -> None:
    """Delete an account, which ends its sessions and revokes the invitations that it has created.

    Args:
        home: The data directory and database.
        name: The account name.
        requester_name: The account that requests the removal. It must exist and differ from `name`, so that
            at least one account remains.

    Raises:
        InputError: If the account does not exist, or `requester_name` cannot remove it.
    """
    with home.database.begin_transaction() as connection:
        acquire_advisory_lock(connection, "accounts")
        name = _resolve_account_name(connection, name)
        if requester_name and _resolve_account_name(connection, requester_name) == name:
            raise InputError("You cannot remove your own account. Ask a colleague to remove it.")
        connection.execute(accounts.delete().filter_by(name=name))
        _revoke_created_invitations(connection, name)


def create_invitation(home: Home, name: str, inviter_name: str) -> str:
    """Invite a colleague to create the account `name`, and return the secret token of the link.

    It replaces any earlier invitation for `name`. An invalid or existing `name` raises `InputError`.
    """
    name, token = _validate_account_name(name), secrets.token_urlsafe(24)
    expires_at = round(time.time()) + INVITATION_LIFETIME_DAYS * 86_400
    credentials = {
        "password_hash": f"{INVITATION_PREFIX}{expires_at} {inviter_name}",
        "session_key": home.sign_text("invitation", token),
    }
    with home.database.begin_transaction() as connection:
        _insert_account(connection, name, credentials)
        _resolve_account_name(connection, inviter_name)  # the inviter may have just been removed
    return token


def list_invitations(home: Home) -> list[Invitation]:
    """List the invitations that have not been accepted, including expired ones, by account name."""
    with home.database.open_connection() as connection:
        return _read_invitations(connection)


def find_invitation(home: Home, token: str) -> Invitation | None:
    """Return the invitation that `token` belongs to, unless it was accepted or revoked, or has expired."""
    query = accounts.select().filter_by(session_key=home.sign_text("invitation", token))
    with home.database.open_connection() as connection:
        row = connection.execute(query.where(_IS_INVITATION)).first()
    if row is None or (invitation := _parse_invitation(row)).expires_at <= time.time():
        return None
    return invitation


def accept_invitation(home: Home, token: str, password: str) -> str:
    """Create the invited account, and return its session key. Invalid arguments raise `InputError`."""
    if find_invitation(home, token):
        credentials = _create_credentials(password)
        statement = accounts.update().filter_by(session_key=home.sign_text("invitation", token))
        with home.database.begin_transaction() as connection:
            acquire_advisory_lock(connection, "accounts")
            if connection.execute(statement.values(credentials)).rowcount:
                return credentials["session_key"]
    raise InputError("This invitation has been used or revoked, or has expired. Ask for a new one.")


def revoke_invitation(home: Home, name: str) -> None:
    """Delete the invitation for the account `name`, or raise `InputError` if there is none."""
    with home.database.begin_transaction() as connection:
        if not connection.execute(accounts.delete().filter_by(name=name).where(_IS_INVITATION)).rowcount:
            raise InputError(f"There is no pending invitation for {name!r}. It may have been accepted.")


def authenticate_account(
    home: Home, name: str, password: str, known_browser_id: str | None = None
) -> str | None:
    """Return the account's session key, or None if `name` or `password` is incorrect.

    Failed attempts are limited per name and in total; beyond a limit, `LoginThrottledError` is raised. A
    browser that has logged in under `name` before passes its `known_browser_id` and has a separate limit, so
    that an attacker's guesses cannot lock the researcher out.
    """
    name = normalise_account_name(name)
    if known_browser_id:
        bucket_limits = {f"browser {known_browser_id}": MAX_ATTEMPTS_PER_BUCKET}
    else:
        bucket_limits = {f"name {name}": MAX_ATTEMPTS_PER_BUCKET, "all": MAX_TOTAL_ATTEMPTS}
    return _check_password(home, name, password, bucket_limits)


def find_session_account(home: Home, session_key: str) -> str | None:
    """Return the name of the account with this session key, if there is one."""
    with home.database.open_connection() as connection:
        return connection.scalar(_SELECT_ACCOUNT_NAMES.filter_by(session_key=session_key))


def end_sessions(home: Home, name: str) -> None:
    """End all sessions of the account `name` by rotating its session key."""
    with home.database.begin_transaction() as connection:
        connection.execute(accounts.update().filter_by(name=name).values(session_key=secrets.token_hex(16)))


def normalise_account_name(name: str) -> str:
    """Convert `name` to the form in which it is stored."""
    return name.strip().lower()


def _check_password(home: Home, name: str, password: str, bucket_limits: dict[str, int]) -> str | None:
    """Return the session key if `password` is correct. A failure counts towards each of `bucket_limits`."""
    attempt_ids = _record_login_attempt(
        home, {home.sign_text("login", bucket): limit for bucket, limit in bucket_limits.items()}
    )
    # Matched in Python, because `name` may contain characters that PostgreSQL rejects.
    with home.database.open_connection() as connection:
        rows = connection.execute(accounts.select().where(~_IS_INVITATION))
        account = {row.name: row for row in rows}.get(name)
    with _hashing_lock:
        if account is None:
            generate_password_hash(password)  # so that timing does not reveal which names exist
            return None
        if not check_password_hash(account.password_hash, password):
            return None
    with home.database.begin_transaction() as connection:
        connection.execute(login_attempts.delete().where(login_attempts.c.id.in_(attempt_ids)))
    return account.session_key


def _record_login_attempt(home: Home, bucket_limits: dict[str, int]) -> list[int]:
    """Insert one attempt per bucket and return the row ids, or raise `LoginThrottledError`.

    Attempts are recorded before the password is checked, so that concurrent guesses are limited too.
    """
    now_s = time.time()
    with home.database.begin_transaction() as connection:
        acquire_advisory_lock(connection, "logins")
        is_expired = login_attempts.c.attempted_at < now_s - THROTTLE_WINDOW_S
        connection.execute(login_attempts.delete().where(is_expired))
        for bucket, limit in bucket_limits.items():
            count_query = select(func.count()).where(login_attempts.c.bucket == bucket)
            if connection.execute(count_query).scalar_one() >= limit:
                raise LoginThrottledError
        statement = login_attempts.insert().values(attempted_at=now_s).returning(login_attempts.c.id)
        return [connection.execute(statement.values(bucket=bucket)).scalar_one() for bucket in bucket_limits]


def _create_credentials(password: str) -> dict[str, str]:
    if not MIN_PASSWORD_LENGTH <= len(password) <= MAX_PASSWORD_LENGTH:
        raise InputError(f"The password must have {MIN_PASSWORD_LENGTH} to {MAX_PASSWORD_LENGTH} characters.")
    with _hashing_lock:
        return {"password_hash": generate_password_hash(password), "session_key": secrets.token_hex(16)}


def _validate_account_name(name: str) -> str:
    """Return the stored form of a new account's `name`."""
    if not ACCOUNT_NAME_PATTERN.fullmatch(name := normalise_account_name(name)):
        raise InputError(
            f"The account name {name!r} must be 1 to 100 letters, digits or _ . @ + - signs, with no spaces."
        )
    return name


def _insert_account(connection: Connection, name: str, credentials: dict[str, str]) -> None:
    """Insert an account or an invitation, which replaces any invitation for `name`."""
    acquire_advisory_lock(connection, "accounts")
    if connection.scalar(_SELECT_ACCOUNT_NAMES.filter_by(name=name)):
        raise InputError(f"There is already an account {name!r}.")
    connection.execute(accounts.delete().filter_by(name=name))
    connection.execute(accounts.insert().values(name=name, **credentials))


def _replace_credentials(connection: Connection, name: str, credentials: dict[str, str]) -> None:
    acquire_advisory_lock(connection, "accounts")
    name = _resolve_account_name(connection, name)
    connection.execute(accounts.update().filter_by(name=name).values(credentials))
    _revoke_created_invitations(connection, name)  # someone who knew the old password may have created them


def _revoke_created_invitations(connection: Connection, inviter_name: str) -> None:
    for invitation in _read_invitations(connection):
        if invitation.inviter_name == inviter_name:
            connection.execute(accounts.delete().filter_by(name=invitation.name))


def _read_invitations(connection: Connection) -> list[Invitation]:
    return sorted(map(_parse_invitation, connection.execute(accounts.select().where(_IS_INVITATION))))


def _parse_invitation(row: Row) -> Invitation:
    _, expires_at, inviter_name = row.password_hash.split(" ")
    return Invitation(row.name, inviter_name, int(expires_at))


def _resolve_account_name(connection: Connection, name: str) -> str:
    """Return the stored form of `name`, or raise an `InputError` that suggests a similar name."""
    existing_names = list(connection.scalars(_SELECT_ACCOUNT_NAMES))
    if (stored_name := normalise_account_name(name)) not in existing_names:
        raise InputError(f"There is no account {name!r}. {suggest_closest(name, existing_names)}")
    return stored_name
