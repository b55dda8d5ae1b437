"""Removing the copies of deleted data that remain outside the database's tables."""

import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from filelock import FileLock, Timeout
from sqlalchemy import select

from babblelab.app.database.schema import jobs, listeners, revisions, studies
from babblelab.app.home import SQLITE_FILE_NAME, Home
from babblelab.app.job_queue import delete_orphaned_job_directories
from babblelab.stimuli.errors import InputError

logger = logging.getLogger(__name__)

PURGE_TIMEOUT_S = 60
BACKUP_LOCK_FILE_NAME = "backup.lock"
STAGING_RECORD_FILE_NAME = "backup.staging"  # holds the path of the current backup's staging directory
STAGING_PREFIX = ".partial-backup-"
TEMPORARY_DIRECTORY_PATTERN = re.compile(r"tmp[a-z0-9_]{8}")  # the default names of `tempfile`
RESPONSE_HEADER_PREFIX = b"listener,listener_kind,"


class PurgeIncompleteError(InputError):
    """Rows were deleted, but the database's files still contain them."""


def purge_deleted_data(home: Home) -> None:
    """Remove deleted rows from SQLite's files, and the temporary files of killed processes.

    A read transaction, such as a backup's, keeps deleted rows in the files. This function waits for it to
    end, without blocking listeners.

    Args:
        home: The data directory and database.

    Raises:
        PurgeIncompleteError: A read transaction was still open after `PURGE_TIMEOUT_S`.
    """
    home.database.rewrite_tables(listeners, jobs)  # they hold the identifiers, and are small
    is_purged = home.database.purge_deleted_rows(PURGE_TIMEOUT_S)
    with suppress(Timeout), _create_backup_lock(home).acquire(timeout=0):
        _remove_staging_directory(home)  # a running backup holds the lock, and removes its own directory
    for path in filter(_is_temporary_copy, list(home.directory.iterdir())):
        shutil.rmtree(path)
    delete_orphaned_job_directories(home)
    remove_superseded_audio(home)
    if not is_purged:
        raise PurgeIncompleteError(
            f"The deletion is incomplete: the rows were removed from the tables, but {SQLITE_FILE_NAME} "
            "still contains them, because a backup or another program has been reading it for "
            f"{PURGE_TIMEOUT_S:g} s. When that has ended, run: babblelab admin purge"
        )


def remove_superseded_audio(home: Home) -> None:
    """Remove the stimuli that revisions have replaced, unless a backup is running, which does so later."""
    query = select(revisions.c.folder).where(revisions.c.folder.not_in(select(studies.c.folder))).distinct()
    with suppress(Timeout), _create_backup_lock(home).acquire(timeout=0):
        with home.database.open_connection() as connection:
            directory_names = connection.scalars(query).all()
        for directory_name in directory_names:
            shutil.rmtree(home.studies_directory / directory_name, ignore_errors=True)


@contextmanager
def open_staging_directory(home: Home, parent_directory: Path) -> Iterator[Path]:
    """Wait for any other backup of `home`, and yield a private temporary directory in `parent_directory`.

    If this process is killed, the next backup or purge removes the directory.
    """
    with _create_backup_lock(home):
        _remove_staging_directory(home)
        parent_directory.mkdir(parents=True, exist_ok=True)
        directory = Path(mkdtemp(prefix=STAGING_PREFIX, dir=parent_directory)).absolute()
        try:
            (home.directory / STAGING_RECORD_FILE_NAME).write_bytes(bytes(directory))
            yield directory
        finally:
            shutil.rmtree(directory)
            _remove_staging_directory(home)


def _create_backup_lock(home: Home) -> FileLock:
    # With this mode, the service's user can still open a lock file that a backup by root created.
    return FileLock(home.directory / BACKUP_LOCK_FILE_NAME, mode=0o666)


def _remove_staging_directory(home: Home) -> None:
    """Remove the recorded staging directory and the record. The caller holds the backup lock."""
    record_path = home.directory / STAGING_RECORD_FILE_NAME
    if not record_path.exists():
        return
    directory = Path(os.fsdecode(record_path.read_bytes()))
    try:
        if directory.name.startswith(STAGING_PREFIX):
            with suppress(FileNotFoundError):
                shutil.rmtree(directory)
    except OSError as error:  # under systemd, the service cannot write to the backup directory
        logger.warning("The partial backup %s has personal data, but cannot be removed: %s", directory, error)
    else:
        record_path.unlink()


def _is_temporary_copy(path: Path) -> bool:
    """Identify the directory of a killed restore, or of a killed backup or report of version 0.1.0."""
    if not (TEMPORARY_DIRECTORY_PATTERN.fullmatch(path.name) and path.is_dir()):
        return False
    return (path / SQLITE_FILE_NAME).exists() or any(map(_is_response_table, path.glob("*.csv")))


def _is_response_table(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(RESPONSE_HEADER_PREFIX)) == RESPONSE_HEADER_PREFIX
