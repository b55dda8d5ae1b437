"""Opening, pausing, closing and deleting a study."""

import shutil
from typing import Literal

from sqlalchemy import select

from babblelab.app.database.schema import listeners, revisions, studies
from babblelab.app.home import Home
from babblelab.app.job_queue import delete_import_jobs, delete_study_jobs
from babblelab.app.store.purging import purge_deleted_data
from babblelab.app.studies.study import Study, count_started_listeners
from babblelab.stimuli.errors import InputError

STUDY_STATES = ("open", "paused", "closed")


def set_state(home: Home, study: Study, state: str) -> None:
    """Open, pause or close a study. Listeners already assigned to a group can finish in every state.

    Args:
        home: The data directory and database.
        study: The study to change.
        state: "open"; "paused", to admit no new listeners; or "closed", to also stop assigning listeners who
            are still in screening to groups.

    Raises:
        InputError: If `state` is none of these.
    """
    if state not in STUDY_STATES:
        raise InputError(f"state must be one of {', '.join(STUDY_STATES)}, not {state!r}.")
    with home.database.begin_transaction() as connection:
        connection.execute(studies.update().filter_by(id=study.id).values(state=state))


def delete_study(home: Home, study: Study, *, with_data: bool = False) -> None:
    """Delete a study with its listeners, its copy of the stimuli, and its stored exports, reports and form.

    Args:
        home: The data directory and database.
        study: The study to delete.
        with_data: Delete the study even if human listeners have gone past its first page. Those whose data
            were already deleted do not require it.

    Raises:
        InputError: If human listeners have started the study and `with_data` is false, or a long read
            transaction keeps the deleted rows in SQLite's files.
    """
    with home.database.begin_transaction() as connection:
        if (started_count := count_started_listeners(connection, study)) and not with_data:
            raise InputError(
                f"{started_count} human listener(s) have started {study.name!r}, so it was not deleted. "
                f"To delete it with their data, run: babblelab study delete {study.name} --with-data"
            )
        delete_study_jobs(home, connection, study.id)
        delete_import_jobs(home, connection, study.name)
        directory_names = set(connection.scalars(select(revisions.c.folder).filter_by(study_id=study.id)))
        connection.execute(studies.delete().filter_by(id=study.id))
    for directory_name in directory_names:
        shutil.rmtree(home.studies_directory / directory_name, ignore_errors=True)
    purge_deleted_data(home)


def delete_listeners(home: Home, study: Study, kind: Literal["simulated", "preview"]) -> None:
    """Delete the listeners that earlier rehearsals or previews of `study` created."""
    with home.database.begin_transaction() as connection:
        connection.execute(listeners.delete().filter_by(study_id=study.id, kind=kind))
