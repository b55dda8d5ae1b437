"""The persistent state of the listening service: a data directory, a database and a signing key.

The data directory contains:

    secret.key        the key for cookies, signed links and identity hashes
    babblelab.sqlite  the database, unless PostgreSQL is used
    studies/          each study's copy of its stimuli
    jobs/             the input and output files of background jobs
"""

import hmac
import os
import secrets
from functools import cached_property
from pathlib import Path
from typing import Self

from filelock import ReadWriteLock

from babblelab.app.database.connections import Database
from babblelab.app.database.schema import prepare_database

HOME_VARIABLE = "BABBLELAB_HOME"
DATABASE_URL_VARIABLE = "BABBLELAB_DATABASE_URL"
DEFAULT_DIRECTORY = "babblelab-data"
SQLITE_FILE_NAME = "babblelab.sqlite"
KEY_FILE_NAME = "secret.key"


class Home:
    """A data directory and its database.

    Both are created or migrated on first use. Use the object as a context manager to close its connections.

    Args:
        folder: The data directory.
        database_url: A PostgreSQL URL. By default, the database is a SQLite file in the data directory.
    """

    def __init__(self, folder: Path | str, database_url: str | None = None) -> None:
        self.directory = Path(folder).absolute()
        self.database_url = database_url or None
        self.studies_directory = self.directory / "studies"
        self.jobs_directory = self.directory / "jobs"
        self.key_path = self.directory / KEY_FILE_NAME

    @classmethod
    def from_environment(cls) -> Self:
        """Create the instance that `$BABBLELAB_HOME` and `$BABBLELAB_DATABASE_URL` specify."""
        return cls(os.environ.get(HOME_VARIABLE) or DEFAULT_DIRECTORY, os.environ.get(DATABASE_URL_VARIABLE))

    @cached_property
    def database(self) -> Database:
        """The migrated database. Access raises `InputError` if it is unavailable or has another key."""
        database = self.open_unmigrated_database()
        try:
            prepare_database(database, self.sign_text("key check", ""), self.key_path)
        except BaseException:
            database.close()
            raise
        return database

    @cached_property
    def key(self) -> bytes:
        """The signing key, which is generated on first access."""
        if not self.key_path.exists():
            self._create_key()
        return self.key_path.read_bytes()

    def sign_text(self, purpose: str, text: str) -> str:
        """Compute the hexadecimal HMAC-SHA256 of `text`. Signatures for different purposes are unrelated."""
        return hmac.digest(self.key, f"{purpose}\0{text}".encode(), "sha256").hex()

    def build_environment(self) -> dict[str, str]:
        """Build the environment for a child process that uses this data directory and database."""
        return os.environ | {
            HOME_VARIABLE: str(self.directory),
            DATABASE_URL_VARIABLE: self.database_url or "",
        }

    def open_unmigrated_database(self) -> Database:
        """Open the database without creating tables or checking the key. The caller must close it."""
        self._create_directory()
        return Database(self.database_url, self.directory / SQLITE_FILE_NAME)

    def open_serving_lock(self) -> ReadWriteLock:
        """Open the lock that every running server holds for reading and a restore holds for writing."""
        return ReadWriteLock(self.directory / "serving.lock", is_singleton=False)

    def close(self) -> None:
        """Close the database connections. The next access to `database` opens new ones."""
        if database := vars(self).pop("database", None):
            database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    def _create_directory(self) -> None:
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)

    def _create_key(self) -> None:
        self._create_directory()
        temporary_path = self.directory / f".key-{secrets.token_hex(8)}"
        with os.fdopen(os.open(temporary_path, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
            file.write(secrets.token_hex(32))
            file.flush()
            os.fsync(file.fileno())
        try:
            os.link(temporary_path, self.key_path)  # unlike a rename, never replaces another process's key
        except FileExistsError:
            pass
        finally:
            temporary_path.unlink()
