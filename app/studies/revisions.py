"""Changing and copying a stored study.

Every change is a numbered revision. Until a human listener has passed the first page, anything can change.
After that only wording, completion codes, quotas and targets can. A listener keeps the revision that they
began with, except that quotas and exit pages are always the current ones.

The web workers import this module, so `create`, which needs the audio libraries, is imported on first use.
"""

import filecmp
import shutil
import wave
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w
from sqlalchemy import Row, func, select

from babblelab.app.config_files import format_key
from babblelab.app.database.schema import listeners, revisions, studies
from babblelab.app.design import StudyDesign, StudyItem
from babblelab.app.home import Home
from babblelab.app.store.purging import remove_superseded_audio
from babblelab.app.studies.languages import check_page_language
from babblelab.app.studies.libraries import RevisedDirectoryLibrary, StoredLibrary, apply_target
from babblelab.app.studies.materials import SetLibrary, StudyMaterials, build_materials
from babblelab.app.studies.settings import (
    LevelMode,
    PracticeSettings,
    StudySettings,
    parse_settings,
    read_study_file,
)
from babblelab.app.studies.storage import (
    StudyLockedError,
    check_study_names,
    create_audio_directory,
    insert_revision,
    insert_study,
)
from babblelab.app.studies.study import FIRST_STEPS, Study, count_started_listeners, find_study, load_revision
from babblelab.app.tasks import TASKS
from babblelab.app.tasks.base import Task
from babblelab.app.texts import load_language
from babblelab.stimuli.errors import InputError

type KeyPath = tuple[str | int, ...]

# In any table, including a task's, a string with one of these keys or a key that ends in `_text` is wording.
WORDING_KEYS = ("title", "text", "passage", "prompt", "question", "instructions")
REVISABLE_PATHS = (
    ("listeners_per_group",),
    ("exits",),
    ("consent", "statements"),
    ("limits",),
    ("messages",),
    ("catalogue",),
    ("recruiter", "allowed_ids"),
)
FACTOR_KEYS = ("between", "within")  # the keys of their tables are names that the researcher chose
MAX_TARGET_LENGTH = 2000
MIN_SAME_AUDIO_CORRELATION = 0.999


def update_study(
    home: Home,
    study: Study,
    file: Path | str,
    *,
    keep_stimuli: bool = False,
    rename: bool = False,
    author: str = "",
) -> Study:
    """Replace a study's settings with those of a study file, as a new revision.

    Until a human listener has passed the first page, anything can change, including the stimuli. Such a
    change deletes the study's previews and simulated listeners. After that, only wording, completion codes
    and `listeners_per_group` can.

    Args:
        home: The data directory and database.
        study: The study to change.
        file: The whole TOML study file. If the stimulus sets that it names are not beside it, the study's
            own copy of them is used.
        keep_stimuli: Use the study's own copy even if the sets are beside the file.
        rename: Accept a file whose `name` differs, which otherwise suggests that it is another study's.
        author: The name to record in the revision history.

    Returns:
        The current revision. If nothing differs, no revision is added.

    Raises:
        InputError: A setting or a stimulus is invalid, or can no longer change. Nothing was stored.
    """
    path, study = Path(file), _reload_study(home, study)
    settings = read_study_file(path)
    if settings.name != study.name and not rename:
        raise InputError(
            f"{path}: `name` is {settings.name!r}, so this may be another study's file. Set name = "
            f'"{study.name}" in it, or pass --rename to change the name and link of the study.'
        )
    library = RevisedDirectoryLibrary(path.parent, None, study, settings.language)
    try:
        is_stored = keep_stimuli or library.lacks_stored_sets(settings)
        return revise_study(home, study, settings, None if is_stored else library, author=author)
    except StudyLockedError:
        raise
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def revise_study(
    home: Home, study: Study, settings: StudySettings, library: SetLibrary | None, *, author: str = ""
) -> Study:
    """Store the revision after `study`, with the sets in `library` or, if it is None, the stored ones."""
    changes = _iterate_changes(study.settings.model_dump(), settings.model_dump(), ())
    changed_keys = [format_key(path) for path, _ in changes]
    locked_keys, is_locked = list_locked_keys(study, settings), is_study_locked(home, study)
    if is_locked and locked_keys:
        raise StudyLockedError(study, locked_keys)
    check_study_names(home, settings, study)
    revised_study = replace(study, settings=settings)
    with create_audio_directory(home, settings.name) as new_directory:
        if library or locked_keys:
            design, audio_directory = _build_design(study, settings, library, new_directory)
            candidate = replace(revised_study, design=design, audio_directory=audio_directory)
            if is_locked:
                _check_same_stimuli(study, candidate)
            elif design != study.design or not _has_identical_audio(study, candidate):
                revised_study, locked_keys = candidate, locked_keys or ["stimuli"]
                changed_keys = list(dict.fromkeys(changed_keys + (["stimuli"] if library else [])))
        if changed_keys:
            check_page_language(settings, revised_study.design.items)
            insert_revision(
                home, study, revised_study, changed_keys=changed_keys, locked_keys=locked_keys, author=author
            )
    if revised_study.audio_directory != new_directory:
        shutil.rmtree(new_directory)
    remove_superseded_audio(home)
    return _reload_study(home, study)


def copy_study(home: Home, study: Study, name: str, *, paused: bool = True) -> Study:
    """Create a study with the settings and stimuli of another, and no listeners. It needs no original files.

    Args:
        home: The data directory and database.
        study: The study to copy.
        name: The name of the copy.
        paused: Create the copy paused instead of open.

    Returns:
        The copy.

    Raises:
        InputError: `name` is invalid or in use.
    """
    study = _reload_study(home, study)
    with home.database.open_connection() as connection:
        existing_names = set(connection.scalars(select(studies.c.name)))
    linked_names = [name for name in study.settings.linked_studies if name in existing_names]
    values = dump_settings(study.settings) | {"name": name, "linked_studies": linked_names}
    return derive_study(home, study, parse_settings(values, "The copy"), None, paused=paused)


def derive_study(
    home: Home, study: Study, settings: StudySettings, library: SetLibrary | None, *, paused: bool
) -> Study:
    """Create a study from `settings`, with the sets in `library` or, if it is None, those of `study`."""
    check_study_names(home, settings)
    has_same_design = library is None and set(list_locked_keys(study, settings)) <= {"name", "linked_studies"}
    with create_audio_directory(home, settings.name) as new_directory:
        design, audio_directory = study.design, study.audio_directory
        if not has_same_design:
            design, audio_directory = _build_design(study, settings, library, new_directory)
        check_page_language(settings, design.items)
        if audio_directory != new_directory:
            shutil.copytree(audio_directory, new_directory, dirs_exist_ok=True)
        insert_study(home, settings, design, new_directory, paused=paused)
    return find_study(home, settings.name)


def correct_target(
    home: Home, study: Study, item_index: int, text: str, phones: str = "", *, author: str = ""
) -> Study:
    """Correct the target of one stimulus, as a new revision. This is possible after listeners have begun.

    All responses to the stimulus, including earlier ones, are then exported with the corrected target. Only
    new listeners get corrected response buttons. A trial whose buttons offered the former target and not the
    corrected one keeps the former. Stored reports and tables are deleted.

    Args:
        home: The data directory and database.
        study: The revision that `item_index` refers to. It must be the current one.
        item_index: The index of the stimulus in `study.design.items`.
        text: The word or sentence, without any carrier phrase.
        phones: Its phones, in ARPAbet for English and otherwise in IPA, or an empty string for the lexicon's.
        author: The name to record in the revision history.

    Returns:
        The current revision. If the target is unchanged, no revision is added.

    Raises:
        InputError: The target is invalid or conflicts with the design, or `study` is no longer current.
    """
    if not 0 <= item_index < len(study.design.items):
        raise InputError(f"{study.name!r} has no stimulus with the index {item_index}.")
    language = load_language(study.design.items[item_index].language)
    text, phones = " ".join(text.split()), " ".join(language.inventory.parse_phones(phones))
    if (
        not (language.normalise_text(text) and text.isprintable())
        or max(len(text), len(phones)) > MAX_TARGET_LENGTH
    ):
        raise InputError(f"A target needs a word, in at most {MAX_TARGET_LENGTH:,} printable characters.")
    items = list(study.design.items)
    item, library = items[item_index], StoredLibrary(study)
    if (item.text, item.phones) == (text, phones):
        return study
    if not library.has_item(item_index):
        raise InputError(
            f"{item.text!r} is a built-in word or a derived sound, whose target cannot be changed."
        )
    items[item_index] = apply_target(item, text, phones)
    settings = _correct_listed_choices(study.settings, items, item, text)
    corrected_study = replace(study, design=study.design.model_copy(update={"items": items}))
    materials = build_materials(settings, StoredLibrary(corrected_study))
    correction = {"stimulus": f"{item.set}/{item.file}", "text": text, "phones": phones}
    correction |= {"former_text": item.text, "former_phones": item.phones}
    with create_audio_directory(home, study.name) as new_directory:
        design, audio_directory = _store_audio(study, settings, materials, new_directory)
        # A built-in practice word that has become a test word is replaced, which changes the stimuli.
        has_same_items = audio_directory == study.audio_directory
        needs_reset = not has_same_items or not is_study_locked(home, study)
        insert_revision(
            home,
            study,
            replace(study, settings=settings, design=design, audio_directory=audio_directory),
            changed_keys=["target"],
            locked_keys=["stimuli"] if needs_reset else [],
            author=author,
            correction=correction,
        )
    if has_same_items:
        shutil.rmtree(new_directory)
    remove_superseded_audio(home)
    return _reload_study(home, study)


def list_revisions(home: Home, study: Study) -> list[Row]:
    """List a study's revisions.

    Args:
        home: The data directory and database.
        study: The study.

    Returns:
        Rows, oldest first, with `number`, `created_at`, `author`, `changed_keys`, `correction` (None unless
        a target was corrected), and the `listener_count` of humans who began with that revision.
    """
    listener_count = select(func.count()).where(
        listeners.c.study_id == study.id,
        listeners.c.revision == revisions.c.number,
        listeners.c.kind == "human",
        listeners.c.status != "deleted",
        listeners.c.step.not_in(FIRST_STEPS),
    )
    columns = revisions.c["number", "created_at", "author", "changed_keys", "correction"]
    query = select(*columns, listener_count.scalar_subquery().label("listener_count"))
    with home.database.open_connection() as connection:
        return list(connection.execute(query.where(revisions.c.study_id == study.id).order_by("number")))


def describe_revision(row: Row) -> str:
    """Describe the change in a row of `list_revisions`."""
    if not (correction := row.correction):
        return ", ".join(row.changed_keys) or "created"
    former_target = _format_target(correction["former_text"], correction["former_phones"])
    target = _format_target(correction["text"], correction["phones"])
    return f"target of {correction['stimulus']}: {former_target} to {target}"


def _format_target(text: str, phones: str) -> str:
    return f'"{text}" /{phones}/' if phones else f'"{text}"'


def is_study_locked(home: Home, study: Study) -> bool:
    """Return whether a human listener has begun, so that only revisable keys can change."""
    with home.database.open_connection() as connection:
        return count_started_listeners(connection, study) > 0


def list_locked_keys(study: Study, settings: StudySettings) -> list[str]:
    """Return the keys in which `settings` differs from `study` and which are not revisable."""
    changes = _iterate_changes(study.settings.model_dump(), settings.model_dump(), ())
    return [format_key(path) for path, value in changes if not is_revisable(path, value)]


def is_revisable(path: KeyPath, value: object) -> bool:
    """Return whether the setting at `path`, which holds `value`, can change after listeners have begun."""
    if any(path[: len(prefix)] == prefix for prefix in REVISABLE_PATHS):
        return True
    key = str(path[-1])
    is_wording_key = key in WORDING_KEYS or key.endswith("_text")
    return is_wording_key and isinstance(value, str | None) and path[0] not in FACTOR_KEYS


def format_study_file(study: Study) -> str:
    """Return a study's settings as a TOML file that `create_study` and `update_study` accept.

    Args:
        study: The revision to describe.

    Returns:
        The text of the file, with the defaults written out.
    """
    return tomli_w.dumps(dump_settings(study.settings), multiline_strings=True)


def dump_settings(settings: StudySettings) -> dict[str, Any]:
    """Return the values of a study file for `settings`, without unset keys and unused tasks' defaults."""
    values = settings.model_dump(mode="json", exclude_none=True)
    used_tables = {*StudySettings.model_fields, *(TASKS[name].settings_table for name in settings.tasks)}
    for task in TASKS.values():
        if task.settings_table not in used_tables and settings.get_task_settings(task) == (
            type(settings).model_fields[task.settings_table].default
        ):
            values.pop(task.settings_table, None)
    if settings.practice.trials == PracticeSettings().trials:  # only the default may exceed the stimuli
        del values["practice"]["trials"]
    return values


def _reload_study(home: Home, study: Study) -> Study:
    with home.database.open_connection() as connection:
        return load_revision(
            home, study.id, connection.scalar(select(studies.c.revision).filter_by(id=study.id)) or 0
        )


def _iterate_changes(old_value: Any, new_value: Any, path: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
    """Yield the path and the new value of each setting that differs."""
    if old_value == new_value:
        return
    if isinstance(old_value, dict) and isinstance(new_value, dict):
        for key in old_value | new_value:
            yield from _iterate_changes(old_value.get(key), new_value.get(key), (*path, key))
    elif _is_table_list(old_value) and _is_table_list(new_value) and len(old_value) == len(new_value):
        for index, tables in enumerate(zip(old_value, new_value, strict=True)):
            yield from _iterate_changes(tables[0], tables[1], (*path, index))
    else:
        yield path, new_value


def _is_table_list(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(entry, dict) for entry in value)


def _build_design(
    study: Study, settings: StudySettings, library: SetLibrary | None, new_directory: Path
) -> tuple[StudyDesign, Path]:
    """Return the design for `settings`, and its audio directory: `new_directory` or that of `study`."""
    if library is None and settings.levels == study.settings.levels:
        return _store_audio(study, settings, build_materials(settings, StoredLibrary(study)), new_directory)
    if library is None and settings.levels != "equalise":
        raise InputError(
            f'`levels` can become "{settings.levels}" only with the original stimuli, because the stored '
            "copy is already levelled. Supply them again."
        )
    materials = build_materials(settings, library or StoredLibrary(study))
    return _level_audio(settings, materials, settings.levels, new_directory), new_directory


def _level_audio(
    settings: StudySettings, materials: StudyMaterials, level_mode: LevelMode, audio_directory: Path
) -> StudyDesign:
    from babblelab.app.studies.create import add_derived_items, copy_audio

    return add_derived_items(settings, copy_audio(materials, level_mode, audio_directory), audio_directory)


def _store_audio(
    study: Study, settings: StudySettings, materials: StudyMaterials, new_directory: Path
) -> tuple[StudyDesign, Path]:
    """Reuse the audio of `study` if `materials` has the same items, or else copy it with its levels."""
    old_items, item_count = study.design.items, len(materials.items)
    old_files = [(item.set, item.file) for item in old_items[:item_count]]
    if [(item.set, item.file) for item in materials.items] != old_files:
        return _level_audio(settings, materials, "keep", new_directory), new_directory
    items = [
        item.model_copy(update={"duration_ms": old_item.duration_ms})
        for item, old_item in zip(materials.items, old_items, strict=False)
    ]
    design = study.design.model_copy(update={"items": items, "groups": materials.groups})
    derives_items = any(type(TASKS[name]).derive_items is not Task.derive_items for name in settings.tasks)
    if len(old_items) == item_count and not derives_items:
        return design, study.audio_directory
    from babblelab.app.studies.create import add_derived_items

    for index in range(item_count):
        shutil.copyfile(study.audio_directory / f"{index}.wav", new_directory / f"{index}.wav")
    design = add_derived_items(settings, design, new_directory)
    is_same = _has_identical_audio(study, replace(study, design=design, audio_directory=new_directory))
    return design, study.audio_directory if is_same else new_directory


def _iterate_audio_pairs(study: Study, other_study: Study) -> Iterator[tuple[Path, Path]]:
    for index in range(len(study.design.items)):
        yield study.audio_directory / f"{index}.wav", other_study.audio_directory / f"{index}.wav"


def _has_identical_audio(study: Study, other_study: Study) -> bool:
    return len(study.design.items) == len(other_study.design.items) and all(
        path == other_path or filecmp.cmp(path, other_path, shallow=False)
        for path, other_path in _iterate_audio_pairs(study, other_study)
    )


def _check_same_stimuli(study: Study, candidate: Study) -> None:
    """Refuse stimuli that differ from the stored ones in more than level, which varies between versions."""
    old_items, items = study.design.items, candidate.design.items
    differing_item = None
    if len(items) == len(old_items):
        differing_items = (
            item
            for item, old_item, paths in zip(
                items, old_items, _iterate_audio_pairs(study, candidate), strict=True
            )
            if (item.file, item.text, item.phones) != (old_item.file, old_item.text, old_item.phones)
            or not _is_same_sound(*paths)
        )
        if (differing_item := next(differing_items, None)) is None:
            return
    difference = f"{differing_item.set}/{differing_item.file}" if differing_item else "their number"
    raise InputError(
        f"`stimuli` differ from the stored ones ({difference}), and cannot change, because a human listener "
        f"has begun {study.name!r}. To change only wording, codes and quotas, pass --keep-stimuli. To "
        f"correct a target, use the admin pages. Otherwise make a copy: babblelab study copy {study.name} NEW"
    )


def _is_same_sound(path: Path, other_path: Path) -> bool:
    signals = []
    for wav_path in (path, other_path):
        with wave.open(str(wav_path)) as reader:
            signals.append(np.frombuffer(reader.readframes(reader.getnframes()), "<i2").astype(np.float64))
    length = min(map(len, signals))
    correlation = signals[0][:length] @ signals[1][:length] / np.prod([np.linalg.norm(x) for x in signals])
    return bool(correlation >= MIN_SAME_AUDIO_CORRELATION)


def _correct_listed_choices(
    settings: StudySettings, items: list[StudyItem], old_item: StudyItem, text: str
) -> StudySettings:
    """Add the corrected `text` to `test.choices`, in place of the former one if no item has that any more."""
    values, old_text = dump_settings(settings), old_item.normalised_text
    normalised_choices = list(map(old_item.normalise_text, settings.test.choices))
    if old_text in normalised_choices and old_item.normalise_text(text) not in normalised_choices:
        index = normalised_choices.index(old_text)
        is_still_used = any(item.normalised_text == old_text for item in items)
        values["test"]["choices"][index + is_still_used : index + 1] = [text]
    return parse_settings(values, "The corrected study")
