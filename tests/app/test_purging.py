"""Deleted data must not survive in the data directory, whatever backups and jobs are doing."""

import random
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner
from sqlalchemy import select

from babblelab.app.cli import main
from babblelab.app.database.schema import answers, listeners
from babblelab.app.research.review import forget_person
from babblelab.app.session.enrolment import EnrolmentRequest, enrol_participant
from babblelab.app.store import purging
from tests.app.harness.materials import NO_SCREENING
from tests.app.harness.processes import wait_until, with_database

GENERIC_RECRUITER = f'{NO_SCREENING}recruiter.kind = "generic"\n'
RECRUITER_ID = "5f3e9worker"
# Runs `admin backup`, and raises a signal in SQLAlchemy's handler for the first statement with a prefix.
SIGNALLED_BACKUP_SCRIPT = """
import signal, sys
from sqlalchemy import Engine, event
from babblelab.app.cli import main

signal.signal(signal.SIGINT, signal.default_int_handler)
pending_signals = [int(sys.argv[1])]

def raise_signal(cursor, statement, *arguments):
    if statement.lstrip().startswith(sys.argv[2]) and pending_signals:
        signal.raise_signal(pending_signals.pop())

for name in ("do_execute", "do_executemany"):
    event.listen(Engine, name, raise_signal)
main(["admin", "backup", sys.argv[3]])
"""


def list_files_containing(directory, text):
    """Search in another process: closing a SQLite file in this one would release this process's locks."""
    result = subprocess.run(["grep", "-rlF", text, directory], capture_output=True, text=True)
    return result.stdout.splitlines()


def run_signalled_backup(home, signal_number, statement_prefix, output_directory):
    arguments = [str(int(signal_number)), statement_prefix, output_directory / "backup.tar"]
    command = [sys.executable, "-P", "-c", SIGNALLED_BACKUP_SCRIPT, *arguments]
    return subprocess.run(command, env=home.build_environment(), capture_output=True, text=True)


@pytest.mark.slow
def test_forget_after_killed_backup_leaves_id_nowhere(home, make_study, visit_server, tmp_path):
    study = make_study(GENERIC_RECRUITER)
    visit_server(f"/s/words?id={RECRUITER_ID}").finish_study()
    result = run_signalled_backup(home, signal.SIGKILL, "SELECT studies.folder", tmp_path / "backups")
    assert result.returncode == -signal.SIGKILL
    assert list((tmp_path / "backups").iterdir())
    forget_person(home, study, RECRUITER_ID)
    assert list_files_containing(home.directory, RECRUITER_ID) == []
    assert list((tmp_path / "backups").iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize("statement", ["CREATE TABLE answers", "SELECT answers", "INSERT INTO answers"])
def test_backup_on_sigint_prints_no_traceback_and_leaves_no_file(
    home, make_study, visit_app, tmp_path, statement
):
    make_study()
    visit_app().finish_study()
    result = run_signalled_backup(home, signal.SIGINT, statement, tmp_path / "backups")
    assert (result.returncode, result.stderr.strip()) == (1, "Aborted!")
    assert list((tmp_path / "backups").iterdir()) == []


@pytest.mark.slow
def test_forget_during_snapshot_lets_listeners_finish_and_leaves_id_nowhere(home, make_study, visit_server):
    study = make_study(GENERIC_RECRUITER)
    visit_server(f"/s/words?id={RECRUITER_ID}").finish_study()

    def is_row_deleted():
        with home.database.open_connection() as connection:
            return connection.scalar(select(listeners.c.status)) == "deleted"

    with ThreadPoolExecutor(1) as executor, home.database.begin_snapshot() as snapshot:
        assert snapshot.scalar(select(listeners.c.recruiter_id)) == RECRUITER_ID
        deletion = executor.submit(forget_person, home, study, RECRUITER_ID)
        wait_until(is_row_deleted)
        assert visit_server("/s/words?id=other").finish_study().current_step == "done"
        assert home.database_url or not deletion.done()
    assert deletion.result() == []
    assert list_files_containing(home.directory, RECRUITER_ID) == []


@with_database("sqlite")
def test_forget_with_reader_outlasting_timeout_fails_and_purge_completes(
    home, make_study, visit_app, monkeypatch
):
    monkeypatch.setattr(purging, "PURGE_TIMEOUT_S", 0)
    make_study(GENERIC_RECRUITER)
    visit_app(f"/s/words?id={RECRUITER_ID}").finish_study()
    runner = CliRunner(env=home.build_environment())
    with home.database.begin_snapshot() as snapshot:
        snapshot.scalar(select(listeners.c.id))
        result = runner.invoke(main, ["study", "forget", "words", RECRUITER_ID, "--yes"])
    assert result.exit_code == 1
    assert "admin purge" in result.output
    assert "Deleted" not in result.output
    assert runner.invoke(main, ["admin", "purge"]).exit_code == 0
    assert list_files_containing(home.directory, RECRUITER_ID) == []


@with_database("sqlite")
def test_forget_removes_temporary_copies_but_no_other_data(home, make_study, visit_app):
    study = make_study(GENERIC_RECRUITER)
    for recruiter_id in (RECRUITER_ID, "other"):
        visit_app(f"/s/words?id={recruiter_id}").finish_study()
    names = ["tmpab12cd_4/babblelab.sqlite", "tmp00000000/words.csv", "jobs/0123/words-listeners.csv"]
    for name in [*names, "tmp_my_notes/a.csv", "tmp_results/notes.txt", "jobs/4567/upload.zip"]:
        (home.directory / name).parent.mkdir(parents=True)
        (home.directory / name).write_text(
            f"listener,listener_kind,{RECRUITER_ID}" if name in names else "mine"
        )
    forget_person(home, study, RECRUITER_ID)
    assert list_files_containing(home.directory, RECRUITER_ID) == []
    assert len(list_files_containing(home.directory, "mine")) == 3
    with home.database.open_connection() as connection:
        assert len(connection.execute(answers.select()).all()) == 6


@pytest.mark.slow
@with_database("sqlite")
def test_purge_after_rows_moved_between_pages_leaves_no_stale_copy(home, make_study):
    study, rng = make_study(GENERIC_RECRUITER), random.Random(0)
    template = enrol_participant(home, study, EnrolmentRequest("human", "", "template"))
    with home.database.begin_transaction() as connection:
        row = connection.execute(listeners.select().filter_by(id=template.id)).one()._asdict()
        for index in range(2, 1000):
            values = {"id": index, "code": f"L{index}", "person": str(index), "recruiter_id": RECRUITER_ID}
            connection.execute(listeners.insert(), row | values)
            for _ in range(3):  # a row grows as its listener progresses
                statement = listeners.update().filter_by(id=rng.randint(max(index - 40, 1), index))
                connection.execute(statement.values(reason="x" * rng.randrange(400)))
        connection.execute(listeners.update().values(recruiter_id="y" * len(RECRUITER_ID)))
    purging.purge_deleted_data(home)
    assert list_files_containing(home.directory, RECRUITER_ID) == []
