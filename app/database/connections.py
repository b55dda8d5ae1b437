"""Connections and transactions for SQLite and PostgreSQL.

Connections are in autocommit mode until a transaction is requested. A write transaction that exits without
an exception has been synced to disk. On SQLite, concurrent transactions share one sync (group commit),
because one sync per transaction would limit throughput.
"""

import logging
import os
import sqlite3
import threading
import time
import zlib
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock
from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, func, make_url, select
from sqlalchemy.exc import ArgumentError, DBAPIError

from babblelab.stimuli.errors import InputError

try:
    import fcntl
except ImportError:  # on Windows
    fcntl = None  # type: ignore[assignment]

logger = logging.getLogger(__name__)

POOL_SIZE = 8  # connections per process
SQLITE_PRAGMAS = (
    "journal_mode=WAL",
    "synchronous=FULL",
    "fullfsync=ON",
    "foreign_keys=ON",
    "secure_delete=ON",
)
WINDOWS_LOCK_POLL_INTERVAL_S = 0.0005
# A truncating checkpoint blocks writers while it waits for readers, so it waits briefly and is retried.
CHECKPOINT_BUSY_TIMEOUT_MS = 20
CHECKPOINT_RETRY_INTERVAL_S = 0.25
WINDOWS_LOCK_TIMEOUT_S = 600


class Database:
    """A connection pool for PostgreSQL at `url` or, if `url` is None, for SQLite at `sqlite_path`."""

    def __init__(self, url: str | None, sqlite_path: Path) -> None:
        self.engine = _create_postgresql_engine(url) if url else _create_sqlite_engine(sqlite_path)
        self._sqlite_writer = (
            None if url else _GroupCommitWriter(self.engine, sqlite_path.with_suffix(".lock"))
        )

    def open_connection(self) -> AbstractContextManager[Connection]:
        """Open an autocommit connection: each statement sees the latest commits and keeps no lock."""
        return self.engine.connect()

    @contextmanager
    def begin_snapshot(self) -> Iterator[Connection]:
        """Begin a read transaction that sees one consistent state and does not block writers."""
        with self.engine.connect() as connection:
            if self._sqlite_writer:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    def begin_transaction(self, *, single_statement: bool = False) -> AbstractContextManager[Connection]:
        """Begin a write transaction. Transactions must not be nested.

        If the block executes a single statement, the keyword lets PostgreSQL skip BEGIN and COMMIT.
        """
        if self._sqlite_writer:
            return self._sqlite_writer.begin_transaction()
        if single_statement:
            return self.engine.connect()
        return self.engine.execution_options(isolation_level="READ COMMITTED").begin()

    def rewrite_tables(self, *tables: Table) -> None:
        """Rewrite SQLite's pages of `tables`, blocking writers meanwhile. This is a no-op on PostgreSQL.

        When SQLite moves a row between pages, it can leave a copy in the unused part of the old page, which
        `secure_delete` does not overwrite. VACUUM would also remove it, but rewrites the whole database.
        """
        if not self._sqlite_writer:
            return
        with self._sqlite_writer.open_exclusive_connection() as connection:
            connection.exec_driver_sql("PRAGMA foreign_keys=OFF")  # so that the deletion does not cascade
            connection.exec_driver_sql("PRAGMA temp_store=MEMORY")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            for table in tables:
                connection.exec_driver_sql(f"CREATE TEMP TABLE table_copy AS SELECT * FROM {table.name}")
                connection.exec_driver_sql(f"DELETE FROM {table.name}")
                connection.exec_driver_sql(f"INSERT INTO {table.name} SELECT * FROM table_copy")
                connection.exec_driver_sql("DROP TABLE table_copy")
            connection.commit()

    def purge_deleted_rows(self, timeout_s: float) -> bool:
        """Remove deleted rows from SQLite's file and write-ahead log. PostgreSQL relies on autovacuum.

        Returns False if a read transaction, which may still need those rows, outlasts `timeout_s`.
        """
        deadline_s, is_first_attempt = time.monotonic() + timeout_s, True
        while self._sqlite_writer and not self._sqlite_writer.truncate_log():
            if time.monotonic() >= deadline_s:
                return False
            if is_first_attempt:
                logger.info("Waiting for a backup or another reader of the database to finish.")
                is_first_attempt = False
            time.sleep(CHECKPOINT_RETRY_INTERVAL_S)
        return True

    def close(self) -> None:
        """Close the pooled connections."""
        self.engine.dispose()


def acquire_advisory_lock(connection: Connection, name: str, *, shared: bool = False) -> None:
    """Hold the lock `name` until the transaction ends. This is a no-op on SQLite, which has one writer."""
    if connection.dialect.name == "postgresql":
        lock_function = func.pg_advisory_xact_lock_shared if shared else func.pg_advisory_xact_lock
        connection.execute(select(lock_function(zlib.crc32(name.encode()) >> 1)))


def _create_postgresql_engine(url: str) -> Engine:
    # The message omits `url`, which may contain a password.
    format_message = (
        "BABBLELAB_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/NAME. Unset it to use SQLite."
    )
    try:
        parsed_url = make_url(url)
    except ArgumentError, ValueError:
        raise InputError(format_message) from None
    if parsed_url.get_backend_name() not in ("postgres", "postgresql"):
        raise InputError(format_message)
    try:
        return create_engine(
            parsed_url.set(drivername="postgresql+psycopg"),
            isolation_level="AUTOCOMMIT",
            pool_size=POOL_SIZE,
            pool_timeout=10,
            hide_parameters=True,
            connect_args={"connect_timeout": 5, "tcp_user_timeout": 15_000, "client_encoding": "utf8"},
        )
    except ImportError:
        raise InputError("The PostgreSQL driver is missing. Run: pip install 'psycopg[binary]'") from None


def _create_sqlite_engine(path: Path) -> Engine:
    """Create an autocommit engine. A new database file is readable only by its owner."""
    if not path.exists():
        path.touch(mode=0o600)
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        pool_size=POOL_SIZE,
        hide_parameters=True,
        connect_args={"timeout": 15, "isolation_level": None},
    )

    @event.listens_for(engine, "connect")
    def apply_pragmas(connection: sqlite3.Connection, _record: object) -> None:
        for pragma in SQLITE_PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


@contextmanager
def _hold_write_lock(path: Path) -> Iterator[None]:
    """Exclude all other writers, in any process. The lock may be released by another thread.

    SQLite polls its own lock at intervals that grow to 100 ms. filelock polls too, and takes more CPU time
    than a transaction, so it is used only where `flock` is missing.
    """
    if fcntl is None:
        lock = FileLock(path, thread_local=False, poll_interval=WINDOWS_LOCK_POLL_INTERVAL_S)
        with lock.acquire(timeout=WINDOWS_LOCK_TIMEOUT_S):
            yield
    else:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


class _CommitBatch:
    """One SQLite transaction that contains the transactions of several threads as savepoints."""

    def __init__(self, engine: Engine, lock_path: Path) -> None:
        self.commit_future: Future[None] = Future()
        with ExitStack() as resources:
            resources.enter_context(_hold_write_lock(lock_path))
            self.connection = resources.enter_context(engine.connect())
            self.connection.exec_driver_sql("BEGIN IMMEDIATE")
            self._resources = resources.pop_all()

    def end_transaction(self, failure: BaseException | None) -> None:
        """Commit, or roll back if there is a `failure`, and pass the outcome to the waiting threads."""
        try:
            with self._resources:
                if failure:
                    raise failure
                self.connection.commit()
        except BaseException as error:
            self.commit_future.set_exception(error)
        else:
            self.commit_future.set_result(None)


class _GroupCommitWriter:
    """Serialises writes to SQLite. The last waiting thread commits the batch; the others wait for it."""

    def __init__(self, engine: Engine, lock_path: Path) -> None:
        self._engine = engine
        self._lock_path = lock_path
        self._thread_lock = threading.Lock()
        self._waiters: deque[None] = deque()  # a thread-safe count of threads waiting for `_thread_lock`
        self._batch: _CommitBatch | None = None

    @contextmanager
    def begin_transaction(self) -> Iterator[Connection]:
        """Join the open batch or start one, and exit only after the batch has been committed."""
        self._waiters.append(None)
        with self._thread_lock:
            self._waiters.pop()
            batch = self._batch = self._batch or _CommitBatch(self._engine, self._lock_path)
            failure = None
            try:
                with _begin_savepoint(batch.connection):
                    yield batch.connection
            except BaseException as error:
                # On a full disk, SQLite may have rolled back the whole batch. On KeyboardInterrupt during a
                # statement, SQLAlchemy closes the connection, which has the same effect.
                if isinstance(error, DBAPIError) or batch.connection.invalidated:
                    failure = error
                raise
            finally:
                if failure or not self._waiters:
                    self._batch = None
                    batch.end_transaction(failure)
        batch.commit_future.result()

    def truncate_log(self) -> bool:
        """Checkpoint and empty the write-ahead log. Return False if a reader prevents that."""
        with self._engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").close()  # blocks no writer
        with self.open_exclusive_connection() as connection:
            connection.exec_driver_sql(f"PRAGMA busy_timeout={CHECKPOINT_BUSY_TIMEOUT_MS}").close()
            return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()

    @contextmanager
    def open_exclusive_connection(self) -> Iterator[Connection]:
        """Hold the write lock between batches, with a connection that is discarded with its pragmas."""
        with _hold_write_lock(self._lock_path), self._engine.connect() as connection:
            connection.detach()
            yield connection


@contextmanager
def _begin_savepoint(connection: Connection) -> Iterator[None]:
    """Roll back the block if it raises. After a database error, the caller rolls back the whole batch."""
    connection.exec_driver_sql("SAVEPOINT thread_writes")
    try:
        yield
    except DBAPIError:
        raise
    except BaseException:
        if not connection.invalidated:
            connection.exec_driver_sql("ROLLBACK TO thread_writes")
        raise
