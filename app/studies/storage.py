"""Writing studies and their revisions to the database, and maintaining the links between studies.

`studies` holds a copy of the current revision's settings and design. Only this module writes either table.
"""

import secrets
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, select

from babblelab.app.config_files import suggest_closest
from babblelab.app.database.connections import acquire_advisory_lock
from babblelab.app.database.schema import listeners, revisions, studies
from babblelab.app.design import StudyDesign
from babblelab.app.home import Home
from babblelab.app.job_queue import delete_result_jobs
from babblelab.app.studies.settings import StudySettings
from babblelab.app.studies.study import FIRST_STEPS, Study, count_started_listeners
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.files import name_path_in_errors


class StudyExistsError(InputError):
    """A study with the same name already exists."""


class StudyLockedError(InputError):
    """`keys` cannot change, because a human listener has begun the study."""

    def __init__(self, study: Study, keys: Sequence[str]) -> None:
        super().__init__(
            f"{', '.join(f'`{key}`' for key in keys)} cannot change, because a human listener has begun "
            f"{study.name!r}. Only wording, completion codes and quotas can. To change the rest, make a "
            f"copy: babblelab study copy {study.name} NEW"
        )


class StudyChangedError(InputError):
    """Another revision was stored while this one was being prepared."""

    def __init__(self, study: Study) -> None:
        super().__init__(
            f"Someone else has changed {study.name!r} meanwhile, so nothing was stored. "
            "Look at its revisions, and then repeat your change."
        )


@contextmanager
def create_audio_directory(home: Home, study_name: str) -> Iterator[Path]:
    """Yield a new directory for a study's audio, which is removed if the block raises."""
    audio_directory = home.studies_directory / f"{study_name}-{secrets.token_hex(4)}"
    try:
        with name_path_in_errors(home.studies_directory):
            audio_directory.mkdir(parents=True)
            yield audio_directory
    except BaseException:
        shutil.rmtree(audio_directory, ignore_errors=True)
        raise


def check_study_names(home: Home, settings: StudySettings, study: Study | None = None) -> None:
    """Check that `name` is free and that `linked_studies` exist, for a new study or a revision of `study`."""
    with home.database.open_connection() as connection:
        _find_linked_families(connection, settings, study)


def insert_study(
    home: Home,
    settings: StudySettings,
    design: StudyDesign,
    audio_directory: Path,
    *,
    paused: bool,
) -> None:
    """Insert a study, as revision 1."""
    with home.database.begin_transaction() as connection:
        acquire_advisory_lock(connection, "studies")
        family = audio_directory.name
        _merge_families(connection, _find_linked_families(connection, settings, None), family)
        values = {
            "folder": audio_directory.name,
            "settings": settings.model_dump(mode="json"),
            "design": design.model_dump(mode="json"),
            "created_at": time.time(),
        }
        statement = studies.insert().values(
            name=settings.name,
            family=family,
            places=settings.listeners_per_group * len(design.groups),
            state="paused" if paused else "open",
            **values,
        )
        study_id = connection.scalar(statement.returning(studies.c.id))
        values |= {"study_id": study_id, "number": 1, "base_number": 1, "design_number": 1}
        connection.execute(revisions.insert().values(changed_keys=[], author="", **values))


def insert_revision(
    home: Home,
    study: Study,
    revised_study: Study,
    *,
    changed_keys: Sequence[str],
    locked_keys: Sequence[str],
    author: str,
    correction: dict[str, str] | None = None,
) -> None:
    """Store the settings, design and audio directory of `revised_study` as the revision after `study`.

    `locked_keys` are the `changed_keys` that require that no human listener has begun. If there are any, the
    previews and simulated listeners are deleted, because they refer to the former design.
    """
    settings, number = revised_study.settings, study.revision + 1
    values = {"folder": revised_study.audio_directory.name, "settings": settings.model_dump(mode="json")}
    has_new_design = bool(locked_keys or correction)
    with home.database.begin_transaction() as connection:
        acquire_advisory_lock(connection, "studies")  # also keeps listeners from passing the first page
        query = select(studies.c.revision, studies.c.family).filter_by(id=study.id)
        if (row := connection.execute(query).first()) is None or row.revision != study.revision:
            raise StudyChangedError(study)
        if locked_keys:
            _reset_sessions(connection, study, revised_study, locked_keys)
            _update_links(connection, study, settings, row.family)
        design_number = connection.scalar(
            select(revisions.c.design_number).filter_by(study_id=study.id, number=study.revision)
        )
        if has_new_design:
            values["design"], design_number = revised_study.design.model_dump(mode="json"), number
            for kind in ("human", "simulated"):
                delete_result_jobs(home, connection, study.id, kind)
        connection.execute(
            studies.update()
            .filter_by(id=study.id)
            .values(name=settings.name, places=revised_study.capacity, revision=number, **values)
        )
        connection.execute(
            revisions.insert().values(
                study_id=study.id,
                number=number,
                base_number=number if locked_keys else study.base_revision,
                design_number=design_number,
                changed_keys=list(changed_keys),
                correction=correction,
                author=author,
                created_at=time.time(),
                **values,
            )
        )


def _reset_sessions(connection: Connection, study: Study, revised_study: Study, keys: Sequence[str]) -> None:
    """Discard every session, unless a human has begun. Humans on the first page keep their rows."""
    of_study = listeners.c.study_id == study.id
    if count_started_listeners(connection, study):
        raise StudyLockedError(study, keys)
    connection.execute(listeners.delete().where(of_study, listeners.c.kind != "human"))
    is_on_first_page = of_study & listeners.c.step.in_(FIRST_STEPS)
    connection.execute(listeners.update().where(is_on_first_page).values(step=revised_study.entry_steps[0]))


def _find_linked_families(connection: Connection, settings: StudySettings, study: Study | None) -> list[str]:
    """Return the `family` of each linked study. One that `study` already links may have been deleted."""
    query = select(studies.c.name, studies.c.family).where(studies.c.id != (study.id if study else 0))
    families = {row.name: row.family for row in connection.execute(query)}
    if settings.name in families:
        advice = "." if study else f", or change that study: babblelab study update {settings.name} FILE"
        raise StudyExistsError(
            f"`name`: there is already a study {settings.name!r}. Choose another name{advice}"
        )
    for name in settings.linked_studies:
        if name not in families and not (study and name in study.settings.linked_studies):
            suggestion = suggest_closest(name, families)
            raise InputError(f"`linked_studies` names {name!r}, which is not a study. {suggestion}")
    return [families[name] for name in settings.linked_studies if name in families]


def _merge_families(connection: Connection, families: Sequence[str], family: str) -> None:
    connection.execute(studies.update().where(studies.c.family.in_(families)).values(family=family))


def _update_links(connection: Connection, study: Study, settings: StudySettings, family: str) -> None:
    """Apply a change of `name` or `linked_studies` to the families."""
    query = select(studies.c.name, studies.c.settings).filter_by(family=family)
    links: dict[str, Any] = {row.name: row.settings["linked_studies"] for row in connection.execute(query)}
    if settings.name != study.name and (names := [name for name in links if study.name in links[name]]):
        raise InputError(f"`name` cannot change, because the study {names[0]!r} links to {study.name!r}.")
    if set(study.settings.linked_studies) - set(settings.linked_studies):
        links[study.name] = settings.linked_studies
        for member_names in _split_family(links):
            new_family = family if study.name in member_names else secrets.token_hex(8)
            is_member = studies.c.name.in_(member_names)
            connection.execute(studies.update().where(is_member).values(family=new_family))
    _merge_families(connection, _find_linked_families(connection, settings, study), family)


def _split_family(links: dict[str, list[str]]) -> list[set[str]]:
    """Return the connected components of `links`, which maps each member to the studies that it names."""
    components: list[set[str]] = []
    for name, linked_names in links.items():
        component = {name, *linked_names}
        merged_component = component.union(*(other for other in components if other & component))
        components = [*(other for other in components if not other & component), merged_component]
    return [component & links.keys() for component in components]
