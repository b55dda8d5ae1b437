"""The background process that executes queued jobs one at a time, then exits.

`babblelab.app.job_queue` starts it as `python -m babblelab.app.job_runner`. A file lock allows one runner per
data directory. The code for each task is imported on demand, so that an idle runner stays small.
"""

import logging
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlalchemy import Row

from babblelab.app.database.schema import jobs
from babblelab.app.home import Home
from babblelab.app.job_queue import (
    PAYMENT_TASKS,
    STIMULUS_TASK,
    UPLOAD_FILE_NAME,
    delete_abandoned_imports,
    delete_job,
    delete_orphaned_job_directories,
    list_study_jobs,
)
from babblelab.stimuli.errors import InputError

logger = logging.getLogger(__name__)


def run_jobs(home: Home) -> None:
    """Execute queued jobs, oldest first, until none is left."""
    home.jobs_directory.mkdir(parents=True, exist_ok=True)
    with FileLock(home.jobs_directory / "lock"):
        _fail_interrupted_jobs(home)
        delete_orphaned_job_directories(home)
        while job := _claim_next_job(home):
            _run_job(home, job)
        delete_abandoned_imports(home)


def _fail_interrupted_jobs(home: Home) -> None:
    """Mark running jobs as failed. The caller holds the runner lock, so their runner must have died."""
    statement = (
        jobs.update()
        .filter_by(state="running")
        .values(state="failed", result="The job was interrupted. Please request it again.")
        .returning(jobs.c.id)
    )
    with home.database.begin_transaction() as connection:
        for job_id in connection.scalars(statement).all():
            shutil.rmtree(home.jobs_directory / job_id, ignore_errors=True)


def _claim_next_job(home: Home) -> Row | None:
    with home.database.begin_transaction() as connection:
        job = connection.execute(jobs.select().filter_by(state="queued").order_by(jobs.c.created_at)).first()
        if job:
            connection.execute(jobs.update().filter_by(id=job.id).values(state="running"))
    return job


def _run_job(home: Home, job: Row) -> None:
    """Execute `job` and store its outcome. On success, delete the older jobs that it supersedes."""
    job_directory = home.jobs_directory / job.id
    try:
        # Only the task's thread has low priority. This thread takes the database's write lock, and at low
        # priority it would delay listeners' responses.
        with ThreadPoolExecutor(1, initializer=_lower_thread_priority) as executor:
            state, result = "done", executor.submit(_execute_task, home, job, job_directory).result()
    except (InputError, OSError) as error:
        state, result = "failed", str(error)
    except Exception:
        logger.exception("Job %s (%s) failed", job.id, job.task)
        state, result = "failed", "The job failed with an unexpected error. See the server's log."
    if state == "done":  # after a failure, the form can be sent again with the same upload
        (job_directory / UPLOAD_FILE_NAME).unlink(missing_ok=True)
    superseded_jobs = _list_superseded_jobs(home, job) if state == "done" else []
    with home.database.begin_transaction() as connection:
        update = connection.execute(jobs.update().filter_by(id=job.id).values(state=state, result=result))
        if update.rowcount == 0:  # the job was deleted mid-run, with a participant's data or the study
            shutil.rmtree(job_directory, ignore_errors=True)
        for superseded_job in superseded_jobs:
            delete_job(home, connection, superseded_job.id)


def _list_superseded_jobs(home: Home, job: Row) -> list[Row]:
    return [
        other_job
        for other_job in list_study_jobs(home, job.study_id)
        if other_job.created_at < job.created_at
        and (other_job.task, other_job.options) == (job.task, job.options)
    ]


def _lower_thread_priority() -> None:
    """Set the lowest priority, which on Linux affects only this thread. On Windows, `start_runner` does."""
    if hasattr(os, "nice"):
        os.nice(19)


def _execute_task(home: Home, job: Row, job_directory: Path) -> str:
    """Return the name of the imported study, or the output's path relative to `job_directory`."""
    if job.task == "import":
        study_name = _import_study(home, job.options, job_directory / UPLOAD_FILE_NAME)
        with suppress(InputError, OSError):  # the study is stored, and its stimulus page repeats the check
            _correct_and_check_stimuli(home, {"study": study_name})
        return study_name
    if job.task == STIMULUS_TASK:
        return _correct_and_check_stimuli(home, job.options)
    writers = {"report": _write_report} | dict.fromkeys(PAYMENT_TASKS, _write_payment_list)
    write_output = writers.get(job.task, _write_table)
    return str(write_output(home, job, job_directory).relative_to(job_directory))


def _import_study(home: Home, options: dict[str, Any], upload_path: Path) -> str:
    """Create, revise or copy a study as the admin form requested, and return its name."""
    from babblelab.app.studies.archive import import_zip, open_zip
    from babblelab.app.studies.libraries import RevisedDirectoryLibrary
    from babblelab.app.studies.revisions import derive_study, revise_study
    from babblelab.app.studies.settings import parse_settings
    from babblelab.app.studies.storage import StudyChangedError
    from babblelab.app.studies.study import find_study

    if "study" not in options:
        return import_zip(home, upload_path, options["settings"]).name
    study = find_study(home, options["study"])
    if options["mode"] == "edit" and study.revision != options["revision"]:
        raise StudyChangedError(study)
    store_study = partial(derive_study, paused=True)
    if options["mode"] == "edit":
        store_study = partial(revise_study, author=options["author"])
    if not options["upload_name"]:
        return store_study(home, study, parse_settings(options["settings"], "The form"), None).name
    with open_zip(upload_path, options["settings"]) as (settings, base_directory, root):
        library = RevisedDirectoryLibrary(base_directory, root, study, settings.language)
        return store_study(home, study, settings, library).name


def _correct_and_check_stimuli(home: Home, options: dict[str, Any]) -> str:
    """Apply the job's correction of a target, if any, check the stimuli, and return the study's name."""
    from babblelab.app.studies.checking import check_study
    from babblelab.app.studies.findings import format_stimulus_name
    from babblelab.app.studies.revisions import correct_target
    from babblelab.app.studies.study import find_study

    study = find_study(home, options["study"])
    if correction := options.get("correction"):
        names = dict(enumerate(map(format_stimulus_name, study.design.items)))
        if names.get(correction["item_index"]) != options["stimulus"]:
            raise InputError(
                f"The study's stimuli have changed. Find {options['stimulus']} in the list again."
            )
        study = correct_target(home, study, **correction)
    check_study(study)
    return study.name


def _write_report(home: Home, job: Row, job_directory: Path) -> Path:
    """Write the report and a zip archive of it, and return the path of its HTML page."""
    from babblelab.app.research.report import make_joint_report
    from babblelab.app.studies.study import find_study

    studies = [find_study(home, name) for name in job.options.get("linked_studies", [job.options["study"]])]
    page_path = make_joint_report(home, studies, job_directory / "report", kind=job.options["kind"])
    shutil.make_archive(str(job_directory / f"{job.options['study']}-report"), "zip", page_path.parent)
    return page_path


def _write_payment_list(home: Home, job: Row, job_directory: Path) -> Path:
    """Write an approval list or a bonus list under a name that describes it, and return its path."""
    from babblelab.app.research.payments import build_payment_list, write_payment_list
    from babblelab.app.studies.study import find_study

    study = find_study(home, job.options["study"])
    payment_list = build_payment_list(
        home,
        study,
        bonus=job.options["amount"] if job.task == "bonuses" else None,
        status=job.options["status"],
        top_up=job.options.get("top_up", False),
        batch=job.options.get("batch"),
    )
    output_path = job_directory / payment_list.build_file_name()
    write_payment_list(study, payment_list, output_path)
    return output_path


def _write_table(home: Home, job: Row, job_directory: Path) -> Path:
    """Write a table of responses or listeners, and return its path."""
    from babblelab.app.research.exports import export_listeners, export_responses
    from babblelab.app.studies.study import find_study

    study, kind = find_study(home, job.options["study"]), job.options["kind"]
    kind_suffix = "-simulated" if kind == "simulated" else ""
    extension = "xlsx" if job.options["format"] == "xlsx" else "csv"
    output_path = job_directory / f"{study.name}-{job.task}{kind_suffix}.{extension}"
    spreadsheet, raw = job.options["format"] == "spreadsheet", job.options["format"] == "raw"
    if job.task == "listeners":
        export_listeners(home, study, output_path, kind=kind, spreadsheet=spreadsheet, raw=raw)
    else:
        include_all_rows = job.task == "everything"
        export_responses(
            home, study, output_path, kind=kind, everything=include_all_rows, spreadsheet=spreadsheet, raw=raw
        )
    return output_path


if __name__ == "__main__":
    with Home.from_environment() as environment_home:
        run_jobs(environment_home)
