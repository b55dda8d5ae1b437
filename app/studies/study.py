"""A stored study and its sequence of steps.

A step name is stored in the `step` columns and appears in URLs. `format_step` and `parse_step` are the only
functions that know its three forms:

- `STAGE`, a page without trials: `consent`, `welcome`, `questionnaire`, `recording` or `volume`;
- `SCREEN-ATTEMPT`, an attempt at a headphone screen, such as `huggins-2`;
- `practice-TASK` or `test-TASK`, such as `test-choice`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select

from babblelab.app.config_files import suggest_closest
from babblelab.app.database.schema import listeners, revisions, studies
from babblelab.app.design import StudyDesign
from babblelab.app.home import Home
from babblelab.app.studies.languages import find_stimulus_language, load_translator
from babblelab.app.studies.settings import StudySettings, build_settings_model
from babblelab.app.tasks import HEADPHONE_SCREENS, TASKS
from babblelab.app.tasks.base import Task, TrialBlock
from babblelab.app.translation.translator import Translator
from babblelab.stimuli.errors import InputError

TASK_STAGES = ("practice", "test")
FIRST_STEPS = ("consent", "welcome")  # a study has one of them; a listener who has passed it has begun


class StudyNotFoundError(InputError):
    """No study has the requested name."""


class StudyStep(NamedTuple):
    """A parsed step name.

    Attributes:
        stage: The name of a page or of a headphone screen, or else `practice` or `test`.
        task_name: The registered name of the step's task or screen, or an empty string if it has no trials.
        attempt: The 1-based attempt at a headphone screen, or 0 in any other step.
    """

    stage: str
    task_name: str = ""
    attempt: int = 0

    @property
    def is_screen(self) -> bool:
        """Whether the step is an attempt at a headphone screen."""
        return self.attempt > 0

    @property
    def task(self) -> Task[Any] | None:
        """The task that defines the step's trials, if it has any."""
        return HEADPHONE_SCREENS[self.task_name] if self.is_screen else TASKS.get(self.task_name)


def format_step(stage: str, qualifier: str | int) -> str:
    """Return the name of a step with trials. `qualifier` is a task name, or the attempt at a screen."""
    return f"{stage}-{qualifier}"


def parse_step(step: str) -> StudyStep:
    """Parse a step name. Any other text, such as a mistyped URL segment, gives a step without a task."""
    stage, _, qualifier = step.partition("-")
    if stage in TASK_STAGES:
        return StudyStep(stage, qualifier)
    if stage in HEADPHONE_SCREENS and len(qualifier) == 1 and qualifier.isdecimal():
        return StudyStep(stage, stage, int(qualifier))
    return StudyStep(stage)


@dataclass(frozen=True, eq=False)
class Study:
    """One revision of a study, which is immutable. `read_study_state` returns whether it is open.

    Attributes:
        id: The primary key in the `studies` table.
        audio_directory: The directory that holds the study's copy of the audio.
        settings: The contents of the study file, with every default filled in.
        design: The items and groups.
        revision: The number of this revision, from 1.
        base_revision: The latest revision that changed more than wording, codes, quotas or targets.
        base_design: The design of `base_revision`. Trials are planned on it, so that a corrected target does
            not disturb the counterbalancing.
    """

    id: int
    audio_directory: Path
    settings: StudySettings
    design: StudyDesign
    revision: int
    base_revision: int
    base_design: StudyDesign

    @property
    def name(self) -> str:
        """The name in the study's URL."""
        return self.settings.name

    @property
    def capacity(self) -> int:
        """The total number of slots in all groups."""
        return self.settings.listeners_per_group * len(self.design.groups)

    @cached_property
    def stimulus_language(self) -> str:
        """The language tag of the test stimuli, or an empty string if they have several."""
        return find_stimulus_language(self.design.items)

    @cached_property
    def translator(self) -> Translator:
        """The messages of the listener's pages."""
        return load_translator(self.settings, self.stimulus_language)

    @cached_property
    def practice_counts(self) -> dict[str, int]:
        """The number of practice trials of each task."""
        return {name: count_practice_trials(self.settings, self.design, name) for name in self.settings.tasks}

    @cached_property
    def entry_steps(self) -> list[str]:
        """The steps before group assignment. Each attempt at a headphone screen is one step."""
        settings = self.settings
        steps = ["consent" if settings.consent.enabled else "welcome"]
        if settings.questionnaire.questions:
            steps.append("questionnaire")
        if settings.recording.enabled:
            steps.append("recording")
        if settings.volume.enabled:
            steps.append("volume")
        for screen_name in settings.headphones.screens if settings.headphones.enabled else ():
            attempt_count = HEADPHONE_SCREENS[screen_name].get_attempt_count(settings.headphones)
            steps += [format_step(screen_name, attempt) for attempt in range(1, attempt_count + 1)]
        return steps

    @property
    def entry_stages(self) -> list[str]:
        """The distinct stages of `entry_steps`, in which each headphone screen occurs once."""
        return list(dict.fromkeys(parse_step(step).stage for step in self.entry_steps))

    def list_trial_steps(self, group_index: int) -> list[str]:
        """Return the steps after group assignment, such as `practice-choice` and `test-choice`."""
        return [
            format_step(stage, task_name)
            for task_name in self.design.groups[group_index].tasks
            for stage in (TASK_STAGES if self.practice_counts[task_name] else ("test",))
        ]

    def build_block(
        self, step: str, seed: str, group_index: int | None, plan: Mapping[str, Sequence[int]] | None
    ) -> TrialBlock[Any]:
        """Return the trials of `step`, which must have a task, from the columns of a listener's row."""
        parsed_step = parse_step(step)
        if (task := parsed_step.task) is None:
            raise ValueError(f"step {step!r} has no registered task")
        return TrialBlock(
            task=task,
            settings=self.settings.get_task_settings(task),
            step=step,
            seed=seed,
            group_index=group_index,
            item_indices=plan.get(step, ()) if plan else (),
            max_plays=1 if parsed_step.is_screen else self.settings.get_max_plays(parsed_step.task_name),
            # Other tasks may compose their trials by text, so a correction must not reach them.
            design=self.design if task.uses_shared_items else self.base_design,
            audio_directory=self.audio_directory,
            max_duration_ms=self._max_duration_ms,
            confidence_labels=self.settings.get_confidence_labels(parsed_step.task_name),
            translator=self.translator,
        )

    @cached_property
    def _max_duration_ms(self) -> float:
        return max(item.duration_ms for item in self.design.items if item.role != "support")


def count_practice_trials(settings: StudySettings, design: StudyDesign, task_name: str) -> int:
    """Return the task's number of practice trials. Dictation has none if it could only use the test words."""
    task = TASKS[task_name]
    if task.uses_shared_items and task.is_open_set and not design.list_item_indices("practice"):
        return 0
    return settings.get_practice_count(task_name)


def find_study(home: Home, name: str) -> Study:
    """Load the current revision of a study from the database.

    Args:
        home: The data directory and database.
        name: The study's name, in any letter case.

    Returns:
        The study.

    Raises:
        StudyNotFoundError: No study has this name. The message suggests the closest one.
    """
    with home.database.open_connection() as connection:
        row = connection.execute(
            select(studies.c.id, studies.c.revision).filter_by(name=name.lower())
        ).first()
        if row is None:
            suggestion = suggest_closest(name, connection.scalars(select(studies.c.name)))
            raise StudyNotFoundError(f"There is no study {name!r} in {home.directory}. {suggestion}")
    return load_revision(home, row.id, row.revision)


def load_revision(home: Home, study_id: int, number: int) -> Study:
    """Load one revision of a study, or raise `StudyNotFoundError`."""
    columns = (column for column in revisions.c if column is not revisions.c.design)
    with home.database.open_connection() as connection:
        row = connection.execute(select(*columns).filter_by(study_id=study_id, number=number)).first()
    if row is None:
        raise StudyNotFoundError(f"The study was deleted from {home.directory}.")
    return Study(
        id=study_id,
        audio_directory=home.studies_directory / row.folder,
        settings=build_settings_model().model_validate(row.settings),
        design=_load_design(home, row.folder, row.design_number),
        revision=number,
        base_revision=row.base_number,
        base_design=_load_design(home, row.folder, row.base_number),
    )


@lru_cache(maxsize=16)
def _load_design(home: Home, directory_name: str, number: int) -> StudyDesign:
    """Load a design once for all the revisions that share it."""
    query = select(revisions.c.design).filter_by(folder=directory_name, number=number)
    with home.database.open_connection() as connection:
        if (design := connection.scalar(query)) is None:
            raise StudyNotFoundError(f"The study was deleted from {home.directory}.")
    return StudyDesign.model_validate(design)


def read_base_revision(connection: Connection, study: Study) -> int:
    """Return the `base_revision` of the current revision. `study` may be an earlier one."""
    query = select(func.max(revisions.c.base_number)).filter_by(study_id=study.id)
    return connection.scalar(query) or study.base_revision


def count_started_listeners(connection: Connection, study: Study) -> int:
    """Count the human listeners who have passed the first page, except those whose data were deleted."""
    query = select(func.count()).where(
        listeners.c.study_id == study.id,
        listeners.c.kind == "human",
        listeners.c.status != "deleted",
        listeners.c.step.not_in(FIRST_STEPS),
    )
    return connection.execute(query).scalar_one()


def read_study_state(connection: Connection, study: Study) -> str:
    """Return `open`, `paused` or `closed`. A deleted study is closed."""
    return connection.scalar(select(studies.c.state).where(studies.c.id == study.id)) or "closed"
