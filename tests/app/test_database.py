"""Migrations, the key check, durable commits, and failures of the disk or the database server."""

import resource
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy.exc import DBAPIError

from babblelab.app.database import schema
from babblelab.app.database.schema import REVISIONS, installation, metadata
from babblelab.app.home import Home
from babblelab.app.rehearsal.rehearse import RehearsalError
from babblelab.stimuli.errors import InputError
from tests.app.harness.clients import read_export
from tests.app.harness.processes import list_worker_pids, wait_until, with_database


def assert_recovers_from(simulate_outage, home, study, listener):
    """Assert that a response sent during the outage gets a 503, and is stored once when it is retried."""
    listener.begin_block().answer_trial("before")
    payload = listener.trial_key | {"plays": 1, "response": "during"}
    with simulate_outage(), pytest.raises(RehearsalError, match="answered 503"):
        listener.post("answer", payload)
    listener.retry_timeout_s = 60
    assert listener.call_api("answer", payload)["position"] == 2
    with Home(home.directory, home.database_url) as reopened_home:
        rows = read_export(reopened_home, study, everything=True)
    assert [row["response"] for row in rows] == ["before", "during"]


def test_migrations_on_empty_database_match_table_definitions(home):
    with home.database.open_connection() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
    scripts = ScriptDirectory(Path(schema.__file__).with_name("migrations"))
    assert [script.revision for script in scripts.walk_revisions()][::-1] == list(REVISIONS)


@with_database("sqlite")
def test_database_with_unknown_revision_raises(home):
    with home.database.begin_transaction() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(InputError, match="newer babblelab"):
        Home(home.directory).database.open_connection()


@with_database("sqlite")
def test_key_of_new_home_is_unique_and_private(home, make_study, tmp_path):
    make_study()
    assert home.key != Home(tmp_path / "other").key
    assert [path.stat().st_mode & 0o077 for path in (home.directory, home.key_path)] == [0, 0]


@with_database("sqlite")
def test_database_with_different_key_raises(home, make_study):
    make_study()
    home.key_path.unlink()
    with pytest.raises(InputError, match="not the key"):
        Home(home.directory).database.open_connection()


def test_transaction_by_default_uses_synchronous_commit(home):
    with home.database.begin_transaction() as connection:
        query = "PRAGMA synchronous" if connection.dialect.name == "sqlite" else "SHOW synchronous_commit"
        assert connection.exec_driver_sql(query).scalar() in (2, "on")


@with_database("sqlite")
@pytest.mark.parametrize(("error_type", "expected_keys"), [(ValueError, {"first"}), (DBAPIError, set())])
def test_group_commit_with_failing_transaction_stores_only_acknowledged_writes(
    home, error_type, expected_keys
):
    database, first_write_done, acknowledged_keys = home.database, threading.Event(), set()

    def write_first_key():
        with suppress(DBAPIError):
            with database.begin_transaction() as connection:
                connection.execute(installation.insert().values(key_check="first"))
                first_write_done.set()
                wait_until(lambda: database._sqlite_writer._waiters)  # so that both share one batch
            acknowledged_keys.add("first")

    with ThreadPoolExecutor(1) as executor:
        executor.submit(write_first_key)
        first_write_done.wait()
        with pytest.raises(error_type), database.begin_transaction() as connection:
            connection.execute(installation.insert().values(key_check="second"))
            connection.exec_driver_sql("SELECT 1" if error_type is ValueError else "INVALID SQL")
            raise ValueError
    with database.open_connection() as connection:
        stored_keys = set(connection.scalars(installation.select())) & {"first", "second"}
    assert stored_keys == acknowledged_keys == expected_keys


@pytest.mark.slow
@with_database("sqlite")
def test_response_on_full_disk_returns_503_and_succeeds_on_retry(home, make_study, server, visit_server):
    def limit_file_size(size_bytes):
        wait_until(lambda: len(list_worker_pids(server.process)) == 2)
        for pid in list_worker_pids(server.process):
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (size_bytes, resource.RLIM_INFINITY))

    @contextmanager
    def simulate_full_disk():
        limit_file_size(4096)
        yield
        limit_file_size(resource.RLIM_INFINITY)

    assert_recovers_from(simulate_full_disk, home, make_study(), visit_server().give_consent())


@pytest.mark.slow
@with_database("postgresql")
def test_response_with_database_unreachable_returns_503_and_succeeds_on_retry(
    home, make_study, postgres, visit_server
):
    database_name = home.database_url.rpartition("/")[2]

    @contextmanager
    def block_connections():
        postgres.execute_sql(f"ALTER DATABASE {database_name} ALLOW_CONNECTIONS false")
        postgres.execute_sql(
            f"SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = '{database_name}'"
        )
        with pytest.raises(RehearsalError, match="answered 503"):
            visit_server("/healthz")
        yield
        postgres.execute_sql(f"ALTER DATABASE {database_name} ALLOW_CONNECTIONS true")

    assert_recovers_from(block_connections, home, make_study(), visit_server().give_consent())
