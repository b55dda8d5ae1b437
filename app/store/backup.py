"""Backup and restore.

A backup is one tar file that contains a SQLite snapshot of the database, the signing key and the stimuli. The
format is the same for SQLite and PostgreSQL, so a backup and a restore also move data between them. Jobs and
login attempts are not backed up.
"""

import logging
import shutil
import tarfile
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import Timeout
from sqlalchemy import Connection, func, select

from babblelab.app.database.schema import (
    accounts,
    answers,
    installation,
    listeners,
    migrate_database,
    recordings,
    revisions,
    studies,
)
from babblelab.app.home import KEY_FILE_NAME, SQLITE_FILE_NAME, Home
from babblelab.app.store.purging import open_staging_directory, remove_superseded_audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.files import name_path_in_errors, write_atomically

logger = logging.getLogger(__name__)

# In foreign-key order.
BACKUP_TABLES = (installation, accounts, studies, revisions, listeners, answers, recordings)
RESPONSE_BATCH_SIZE = 5000
DEFAULT_BATCH_SIZE = 20  # a row can hold a whole recording or study design


def back_up(home: Home, out: Path | str) -> Path:
    """Write a consistent snapshot of the service's data. A server may be running.

    The snapshot is staged beside the output file, because deleting a participant must leave no copy of their
    data in the data directory.

    Args:
        home: The data directory and database to back up.
        out: The tar file to create, or an existing directory in which to create a timestamped one.

    Returns:
        The path of the backup, which only its owner can read.

    Raises:
        InputError: If `home` has no data, or the output file exists.
    """
    backup_path = Path(out)
    if backup_path.is_dir():
        backup_path /= f"babblelab-{datetime.now(UTC):%Y-%m-%dT%H%M%S}.tar"
    if not home.key_path.exists():
        raise InputError(
            f"{home.directory} has no data to back up. Set BABBLELAB_HOME to the data directory."
        )
    if backup_path.resolve().is_relative_to(home.directory.resolve()):
        logger.warning("%s is in the data directory, but deleting data will not change it.", backup_path)
    with open_staging_directory(home, backup_path.parent) as staging_directory:
        if backup_path.exists():
            raise InputError(
                f"{backup_path} already exists, and a backup never replaces a file. Choose another name."
            )
        with name_path_in_errors(backup_path):
            _write_archive(home, staging_directory).replace(backup_path)
    remove_superseded_audio(home)
    return backup_path


def _write_archive(home: Home, staging_directory: Path) -> Path:
    """Write the snapshot and the tar file in `staging_directory`, and return the path of the tar file."""
    with closing(Home(staging_directory).open_unmigrated_database()) as snapshot_database:
        migrate_database(snapshot_database)
        with home.database.begin_snapshot() as source, snapshot_database.begin_transaction() as destination:
            _copy_tables(source, destination)
            directory_names = destination.scalars(select(studies.c.folder)).all()
    home.database.purge_deleted_rows(timeout_s=0)  # the snapshot retained any rows deleted meanwhile
    archive_path = staging_directory / "backup.tar"
    with (
        write_atomically(archive_path, private=True) as partial_path,
        tarfile.open(partial_path, "w") as archive,
    ):
        archive.add(staging_directory / SQLITE_FILE_NAME, SQLITE_FILE_NAME)
        archive.add(home.key_path, KEY_FILE_NAME)
        for directory_name in directory_names:
            archive.add(home.studies_directory / directory_name, f"studies/{directory_name}")
    return archive_path


def restore(home: Home, backup: Path | str) -> None:
    """Restore a backup into an empty data directory and database. Existing data are never overwritten.

    Args:
        home: The destination, on either SQLite or PostgreSQL.
        backup: A file written by `back_up`.

    Raises:
        InputError: If a server is using `home`, `home` already has data, or `backup` is invalid or truncated.
    """
    with ExitStack() as stack:
        database = stack.enter_context(closing(home.open_unmigrated_database()))
        try:
            serving_lock = stack.enter_context(closing(home.open_serving_lock()))
            stack.enter_context(serving_lock.write_lock(timeout=0))
        except Timeout:
            raise InputError(
                f"A server is using {home.directory}. Stop it, or restore into another directory."
            ) from None
        migrate_database(database)
        temporary_directory = Path(stack.enter_context(TemporaryDirectory(dir=home.directory)))
        _extract_backup(Path(backup), temporary_directory)
        _check_backup_complete(Path(backup), temporary_directory)
        backup_home = stack.enter_context(Home(temporary_directory))
        with backup_home.database.begin_snapshot() as source, database.begin_transaction() as destination:
            _check_destination_empty(home, destination, backup_home.key)
            destination.execute(installation.delete())
            _copy_tables(source, destination)
            for study_directory in backup_home.studies_directory.glob("*"):
                shutil.copytree(
                    study_directory, home.studies_directory / study_directory.name, dirs_exist_ok=True
                )
            backup_home.key_path.chmod(0o600)
            shutil.copy2(backup_home.key_path, home.key_path)
            vars(home).pop("key", None)  # invalidate the cached property


def _extract_backup(backup_path: Path, directory: Path) -> None:
    """Extract the regular files, skipping any whose path leads outside `directory`."""
    try:
        with tarfile.open(backup_path) as archive:
            for member in archive:
                path = (directory / member.name).resolve()
                if not path.is_relative_to(directory.resolve()) or not member.isfile():
                    continue
                if source := archive.extractfile(member):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    with path.open("wb") as destination:
                        shutil.copyfileobj(source, destination)
    except tarfile.TarError, EOFError:
        raise InputError(f"{backup_path} is corrupt, or is not a babblelab backup.") from None


def _check_backup_complete(backup_path: Path, directory: Path) -> None:
    """Check that the backup extracted in `directory` has the database, the key and every stimulus."""
    if not all((directory / name).is_file() for name in (SQLITE_FILE_NAME, KEY_FILE_NAME)):
        raise InputError(f"{backup_path} is not a babblelab backup.")
    with Home(directory) as backup_home, backup_home.database.open_connection() as connection:
        for directory_name, design in connection.execute(select(studies.c.folder, studies.c.design)):
            study_directory = backup_home.studies_directory / directory_name
            if not all((study_directory / f"{index}.wav").is_file() for index in range(len(design["items"]))):
                raise InputError(f"{backup_path} is truncated: stimuli of {directory_name} are missing.")


def _check_destination_empty(home: Home, connection: Connection, backup_key: bytes) -> None:
    if any(connection.execute(table.select().limit(1)).first() for table in (studies, accounts)):
        raise InputError(
            "The database already has studies or accounts, and a restore never overwrites them. Set "
            "BABBLELAB_HOME to an empty directory and BABBLELAB_DATABASE_URL, if used, to an empty database."
        )
    if home.key_path.exists() and home.key != backup_key and any(home.studies_directory.glob("*")):
        raise InputError(f"{home.directory} belongs to another database. Restore into an empty directory.")


def _copy_tables(source: Connection, destination: Connection) -> None:
    for table in BACKUP_TABLES:
        batch_size = RESPONSE_BATCH_SIZE if table is answers else DEFAULT_BATCH_SIZE
        with source.execute(table.select().execution_options(yield_per=batch_size)) as rows:
            for batch in rows.partitions():
                destination.execute(table.insert(), [row._asdict() for row in batch])
    if destination.dialect.name == "postgresql":  # inserting explicit ids does not advance the sequences
        for table in (studies, listeners):
            sequence = func.pg_get_serial_sequence(table.name, "id")
            next_id = func.coalesce(func.max(table.c.id), 0) + 1
            destination.execute(select(func.setval(sequence, next_id, False)))
