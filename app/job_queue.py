"""The queue of background jobs: the exports, reports and study imports requested on the admin pages.

A job is a row of the `jobs` table and a directory for its input and output files. Its state goes from
"queued" to "running" to "done" or "failed". `babblelab.app.job_runner` executes jobs in a separate process.
"""

import secrets
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Row, select

from babblelab.app.database.schema import jobs, studies
from babblelab.app.home import Home

PENDING_STATES = ("queued", "running")
PAYMENT_TASKS = ("approvals", "bonuses")
STIMULUS_TASK = "stimuli"  # applies any correction of a target, and checks the stimuli
UPLOAD_FILE_NAME = "upload.zip"
# A failed import keeps its form and upload for a retry, within these limits.
MAX_FAILED_IMPORT_AGE_S = 24 * 3600
MAX_FAILED_IMPORT_COUNT = 5


def submit_job(
    home: Home,
    task: str,
    study_id: int | None,
    options: dict[str, Any],
    save_upload: Callable[[Path], object] | None = None,
) -> str:
    """Queue a job, start a runner, and return the job's id.

    `save_upload` is called with the path at which to store the job's input file. A job without an input file
    is not queued twice: if an identical job is already queued, its id is returned.
    """
    job_id = None if save_upload else _find_queued_duplicate(home, task, study_id, options)
    if job_id is None:
        job_id = _create_job(home, save_upload, task=task, study_id=study_id, options=options, state="queued")
    start_runner(home)
    return job_id


def store_failed_import(
    home: Home, options: dict[str, Any], save_upload: Callable[[Path], object], message: str
) -> str:
    """Keep the upload of an invalid form as an import job that failed with `message`, and return its id."""
    return _create_job(home, save_upload, task="import", options=options, state="failed", result=message)


def get_upload_path(home: Home, job_id: str) -> Path:
    """Return the path of a job's input file, which may not exist."""
    return home.jobs_directory / job_id / UPLOAD_FILE_NAME


def delete_abandoned_imports(home: Home) -> None:
    """Delete the failed import jobs that are too old or too many to be retried, with their uploads."""
    query = select(jobs.c.id, jobs.c.created_at).filter_by(task="import", state="failed")
    with home.database.open_connection() as connection:
        rows = connection.execute(query.order_by(jobs.c.created_at.desc())).all()
    for index, row in enumerate(rows):
        if index >= MAX_FAILED_IMPORT_COUNT or row.created_at < time.time() - MAX_FAILED_IMPORT_AGE_S:
            with home.database.begin_transaction() as connection:
                delete_job(home, connection, row.id)


def start_runner(home: Home) -> None:
    """Start a process that waits for any current runner, executes the queued jobs and exits."""
    run_process = partial(
        subprocess.call,
        [sys.executable, "-P", "-m", "babblelab.app.job_runner"],
        env=home.build_environment() | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        stdin=subprocess.DEVNULL,
        creationflags=getattr(subprocess, "BELOW_NORMAL_PRIORITY_CLASS", 0),  # Windows only
    )

    def supervise_runner() -> None:
        if run_process() != 0:  # probably out of memory; a second runner marks the job as failed
            run_process()

    threading.Thread(target=supervise_runner, daemon=True).start()


def resume_jobs(home: Home) -> None:
    """Start a runner if any jobs were pending when the server last stopped."""
    delete_abandoned_imports(home)
    with home.database.open_connection() as connection:
        pending_job_id = connection.scalar(select(jobs.c.id).where(jobs.c.state.in_(PENDING_STATES)).limit(1))
    if pending_job_id:
        start_runner(home)


def find_job(home: Home, job_id: str) -> Row | None:
    """Return the row of the `jobs` table with this id, if there is one."""
    with home.database.open_connection() as connection:
        return connection.execute(jobs.select().filter_by(id=job_id)).first()


def list_study_jobs(home: Home, study_id: int) -> list[Row]:
    """List a study's jobs, newest first."""
    query = jobs.select().filter_by(study_id=study_id).order_by(jobs.c.created_at.desc())
    with home.database.open_connection() as connection:
        return list(connection.execute(query))


def delete_study_jobs(home: Home, connection: Connection, study_id: int) -> None:
    """Delete a study's jobs and their files. The runner discards the output of a job deleted mid-run."""
    for job in _list_dependent_jobs(connection, study_id):
        delete_job(home, connection, job.id)


def delete_result_jobs(home: Home, connection: Connection, study_id: int, kind: str) -> None:
    """Delete a study's reports and tables of one `kind` of listener. Payment lists are kept."""
    for job in _list_dependent_jobs(connection, study_id):
        if job.task not in PAYMENT_TASKS and job.options["kind"] == kind:
            delete_job(home, connection, job.id)


def delete_import_jobs(home: Home, connection: Connection, study_name: str) -> None:
    """Delete the import jobs that created or changed a study, or failed to, with their form values."""
    query = jobs.select().where(jobs.c.task == "import", jobs.c.state.not_in(PENDING_STATES))
    for job in connection.execute(query).all():
        form_names = [name.strip().lower() for name in job.options.get("form", {}).get("name", [])]
        form_names += [job.options.get("study")]
        if study_name in ([job.result] if job.state == "done" else form_names):
            delete_job(home, connection, job.id)


def delete_orphaned_job_directories(home: Home) -> None:
    """Delete the output of jobs that were deleted mid-run, if their runner has not done so."""
    # A new job's directory precedes its row, but is then empty or contains only the upload.
    paths = [path for path in home.jobs_directory.glob("*/*") if path.name != UPLOAD_FILE_NAME]
    with home.database.open_connection() as connection:
        job_ids = set(connection.scalars(select(jobs.c.id)))
    for directory in {path.parent for path in paths if path.parent.name not in job_ids}:
        shutil.rmtree(directory, ignore_errors=True)


def delete_job(home: Home, connection: Connection, job_id: str) -> None:
    """Delete a job's row and directory."""
    connection.execute(jobs.delete().filter_by(id=job_id))
    shutil.rmtree(home.jobs_directory / job_id, ignore_errors=True)


def _list_dependent_jobs(connection: Connection, study_id: int) -> list[Row]:
    """List the study's jobs, and the joint reports of other studies that include its data."""
    study_name = connection.scalar(select(studies.c.name).filter_by(id=study_id))
    query = jobs.select().where((jobs.c.study_id == study_id) | (jobs.c.task == "report"))
    return [
        job
        for job in connection.execute(query)
        if job.study_id == study_id or study_name in job.options.get("linked_studies", ())
    ]


def _find_queued_duplicate(
    home: Home, task: str, study_id: int | None, options: dict[str, Any]
) -> str | None:
    query = jobs.select().filter_by(task=task, study_id=study_id, state="queued")
    with home.database.open_connection() as connection:
        return next((job.id for job in connection.execute(query).all() if job.options == options), None)


def _create_job(home: Home, save_upload: Callable[[Path], object] | None, **values: Any) -> str:
    job_id = secrets.token_hex(8)
    job_directory = home.jobs_directory / job_id
    job_directory.mkdir(parents=True)
    try:
        if save_upload:
            save_upload(job_directory / UPLOAD_FILE_NAME)
        with home.database.begin_transaction() as connection:
            connection.execute(jobs.insert().values(id=job_id, created_at=time.time(), **values))
    except BaseException:
        shutil.rmtree(job_directory)
        raise
    return job_id
