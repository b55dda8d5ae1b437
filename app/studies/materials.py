"""Loading the stimulus sets that a study file names, and validating them as items and groups."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from babblelab.app.config_files import suggest_closest
from babblelab.app.design import ItemRole, ListenerGroup, StudyItem
from babblelab.app.studies.counterbalancing import (
    DesignCell,
    build_balanced_cycle,
    list_design_cells,
    list_task_orders,
)
from babblelab.app.studies.languages import (
    assign_languages,
    check_page_language,
    find_stimulus_language,
    get_manifest_language,
)
from babblelab.app.studies.settings import StudySettings
from babblelab.app.tasks import TASKS
from babblelab.app.tasks.base import MAX_TRIAL_COUNT, TaskSettings
from babblelab.app.texts import is_english, split_words
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.languages import DEFAULT_LANGUAGE
from babblelab.stimuli.sets import MANIFEST_NAMES, Stimulus, list_audio_files, name_sets, read_set, read_sets

BUILT_IN_WORDS_DIRECTORY = Path(__file__).parents[1] / "sounds" / "words"
MIN_BUILT_IN_WORD_COUNT = 5  # per role
MAX_BUILT_IN_WORD_COUNT = 12
MAX_STIMULUS_COUNT = 20_000
MAX_GROUP_COUNT = 200

type ItemSource = tuple[StudyItem, Path]  # an item and its audio file


@dataclass(frozen=True)
class StudyMaterials:
    """A study's items and groups, before its audio has been copied."""

    items: list[StudyItem]
    audio_paths: list[Path]  # one per item
    groups: list[ListenerGroup]


class SetLibrary(Protocol):
    """A source of the stimulus sets that a study file names."""

    def read_sources(
        self, names: Iterable[str], role: ItemRole, key: str, text_sets: Collection[str]
    ) -> list[ItemSource]:
        """Read the sets that `key` names as items with `role`. Every stimulus of `text_sets` needs a text.

        An item's `language` is as its manifest gives it, and may be empty.
        """

    def build_labels(self, names: Iterable[str]) -> dict[str, str]:
        """Map each set name of a study file to the label that `recognise` and `report` give the same set."""

    def correct_item(self, item: StudyItem, key: str) -> StudyItem:
        """Return an item of `key`, whose carrier phrase has been removed, with any corrected target."""
        return item


class DirectoryLibrary(SetLibrary):
    """The sets relative to `base_directory`. If `archive_root` is given, they must be inside it.

    `language` is that of the phones in a manifest that gives no language.
    """

    def __init__(self, base_directory: Path, archive_root: Path | None, language: str | None) -> None:
        self._base_directory, self._archive_root, self._language = base_directory, archive_root, language

    def has_set(self, name: str) -> bool:
        """Return whether the set's directory exists and has a manifest or audio."""
        directory = _get_set_directory(self._base_directory, name)
        return directory.is_dir() and (
            any(path.name.lower() in MANIFEST_NAMES for path in directory.iterdir())
            or bool(list_audio_files(directory))
        )

    def read_sources(
        self, names: Iterable[str], role: ItemRole, key: str, text_sets: Collection[str]
    ) -> list[ItemSource]:
        names_by_directory: dict[Path, str] = {}
        for name in names:
            directory = _get_set_directory(self._base_directory, name)
            _check_inside_archive(directory, self._archive_root, key)
            if not directory.exists():
                sibling_names = [entry.name for entry in directory.parent.glob("*") if entry.is_dir()]
                suggestion = suggest_closest(directory.name, sibling_names)
                raise InputError(f"`{key}` names {name!r}, but {directory} does not exist. {suggestion}")
            if (first_name := names_by_directory.setdefault(directory.resolve(), name)) != name:
                raise InputError(
                    f"`{key}` names one directory as both {first_name!r} and {name!r}. Remove one."
                )
        directories = {
            name: _get_set_directory(self._base_directory, name) for name in names_by_directory.values()
        }
        all_need_text = all(name in text_sets for name in directories)
        stimulus_sets = read_sets(directories.values(), needs_text=all_need_text, language=self._language)
        if not all_need_text:
            read_sets(
                (directory for name, directory in directories.items() if name in text_sets),
                language=self._language,
            )  # only validates
        sources = []
        for name, stimulus_set in zip(names_by_directory.values(), stimulus_sets.values(), strict=True):
            for stimulus in stimulus_set:
                _check_inside_archive(stimulus.path, self._archive_root, key)
                sources.append((_build_item(stimulus, role, name), stimulus.path))
        return sources

    def build_labels(self, names: Iterable[str]) -> dict[str, str]:
        directories = {name: _get_set_directory(self._base_directory, name) for name in names}
        labels = name_sets(directories.values())
        return {name: labels[directory] for name, directory in directories.items()}


def load_materials(
    settings: StudySettings, base_directory: Path, archive_root: Path | None = None
) -> StudyMaterials:
    """Load the sets that `settings` names, relative to `base_directory`.

    If `archive_root` is given, every set and audio file must be inside that directory.
    """
    materials = build_materials(settings, DirectoryLibrary(base_directory, archive_root, settings.language))
    check_page_language(settings, materials.items)
    return materials


def build_materials(settings: StudySettings, library: SetLibrary) -> StudyMaterials:
    """Read the sets that `settings` names from `library`, and validate them as items and groups."""
    if len(list_task_orders(settings)) * math.prod(map(len, settings.between.values())) > MAX_GROUP_COUNT:
        raise InputError(f"`between` makes more than {MAX_GROUP_COUNT} groups. Use fewer factors or levels.")
    text_tasks = [name for name in settings.tasks if TASKS[name].needs_text]
    text_sets = {name for task_name in text_tasks for name in settings.list_task_sets(task_name)}
    test_sources = _read_item_sources(settings, settings.test_sets, "test", "stimuli", library, text_sets)
    if len(test_sources) > MAX_STIMULUS_COUNT:
        raise InputError(
            f"`stimuli` contains {len(test_sources):,} recordings, but the limit is {MAX_STIMULUS_COUNT:,}."
        )
    items = _assign_conditions([item for item, _ in test_sources], settings, library)
    for task_name in settings.tasks:
        task, set_names = TASKS[task_name], settings.list_task_sets(task_name)
        indices = [index for index, item in enumerate(items) if item.set in set_names]
        prepared_items = task.prepare_test_items(
            settings.get_task_settings(task), [items[i] for i in indices]
        )
        for index, item in zip(indices, prepared_items, strict=True):
            items[index] = item
    groups = [_build_group(settings, items, cell) for cell in list_design_cells(settings)]
    language = find_stimulus_language(items) or items[0].language
    auxiliary_sources = _load_shared_sources(settings, items, groups, library, language)
    auxiliary_sources += _load_task_sources(settings, groups, library, language)
    items += [item for item, _ in auxiliary_sources]
    set_labels = library.build_labels({item.set for item in items})
    items = [item.model_copy(update={"set": set_labels[item.set]}) for item in items]
    return StudyMaterials(items, [path for _, path in test_sources + auxiliary_sources], groups)


def _get_set_directory(base_directory: Path, set_name: str) -> Path:
    """Return the set's directory, which may be named in the composed form (NFC) of `set_name`."""
    relative_path = set_name.replace("\\", "/")
    directory = base_directory / relative_path
    return directory if directory.exists() else base_directory / unicodedata.normalize("NFC", relative_path)


def _read_item_sources(
    settings: StudySettings,
    names: Iterable[str],
    role: ItemRole,
    key: str,
    library: SetLibrary,
    text_sets: Collection[str],
    default_language: str = "",
) -> list[ItemSource]:
    sources = library.read_sources(names, role, key, text_sets)
    items = assign_languages(settings, [item for item, _ in sources], default_language)
    carrier = settings.test.carrier if role == "test" else None
    return [
        (library.correct_item(_strip_carrier(item, carrier), key), path)
        for item, (_, path) in zip(items, sources, strict=True)
    ]


def _check_inside_archive(path: Path, archive_root: Path | None, key: str) -> None:
    if archive_root and not path.resolve().is_relative_to(archive_root.resolve()):
        raise InputError(f"`{key}` refers to {path.name!r}, which is outside the zip.")


def _build_item(stimulus: Stimulus, role: ItemRole, set_name: str) -> StudyItem:
    cells = {column: cell for column, cell in stimulus.to_row().items() if column not in stimulus.extra}
    item = StudyItem.model_validate(cells | {"role": role, "set": set_name, "extra": stimulus.extra})
    return item.model_copy(update={"language": get_manifest_language(item)})


def _strip_carrier(item: StudyItem, carrier: str | None) -> StudyItem:
    """Reduce the item's text to the words that replace `_` in the `carrier` phrase."""
    if not carrier or not item.text:
        return item
    prefix, _, suffix, text = (
        " ".join(split_words(item.normalise_text(part), item.language))
        for part in (*carrier.partition("_"), item.text)
    )
    pattern = " ".join(filter(None, (re.escape(prefix), "(.+)", re.escape(suffix))))
    if not (match := re.fullmatch(pattern, text)):
        raise InputError(
            f"`test.carrier` does not match {item.text!r} ({item.set}/{item.file}). "
            'Write the phrase with _ for the word, as in "say _ again".'
        )
    return item.model_copy(update={"text": item.normalise_text(match[1]), "phones": ""})


def _assign_conditions(
    items: list[StudyItem], settings: StudySettings, library: SetLibrary
) -> list[StudyItem]:
    """Add the within-listener levels, and prefix a condition that spans levels with its set's label."""
    factors = settings.between | settings.within
    levels_by_set = {
        set_name: {
            (factor, level)
            for factor, sets_by_level in factors.items()
            for level, level_sets in sets_by_level.items()
            if set_name in level_sets
        }
        for set_name in settings.test_sets
    }
    set_labels = library.build_labels(levels_by_set)
    sets_by_condition = defaultdict(set)
    for item in items:
        sets_by_condition[item.condition].add(item.set)
    labelled_items = []
    for item in items:
        condition, levels, set_label = item.condition, levels_by_set[item.set], set_labels[item.set]
        spans_levels = any(levels_by_set[set_name] != levels for set_name in sets_by_condition[condition])
        if spans_levels and condition != set_label:
            condition = f"{set_label}/{condition}"
        extra = item.extra | {factor: level for factor, level in sorted(levels) if factor in settings.within}
        labelled_items.append(item.model_copy(update={"condition": condition, "extra": extra}))
    return labelled_items


def _build_group(settings: StudySettings, items: list[StudyItem], cell: DesignCell) -> ListenerGroup:
    name = ", ".join([*cell.levels.values(), " + ".join(cell.task_names)])
    cycles = {}
    for task_name in cell.task_names:
        set_names = set(cell.set_names) & set(settings.list_task_sets(task_name))
        item_indices = [index for index, item in enumerate(items) if item.set in set_names]
        if not item_indices:
            raise InputError(
                f"`between` leaves the group {name!r} with no stimuli. Give each combination of levels a set."
            )
        cycles[task_name] = build_balanced_cycle(items, item_indices)
    cycle = cycles[cell.task_names[0]]
    task_cycles = {task_name: other for task_name, other in cycles.items() if other != cycle}
    group = ListenerGroup(
        name=name, levels=cell.levels, tasks=cell.task_names, cycle=cycle, words=[], task_cycles=task_cycles
    )
    for task_name, task_cycle in cycles.items():
        task, task_items = TASKS[task_name], [items[index] for index in sorted(task_cycle)]
        group = task.prepare_group(settings.get_task_settings(task), group, task_items)
        _validate_trial_count(settings, task_name, task_items, name)
    return group


def _validate_trial_count(
    settings: StudySettings, task_name: str, items: list[StudyItem], group_name: str
) -> None:
    task, each_text_once = TASKS[task_name], settings.test.each_text_once
    if each_text_once and (item := next((item for item in items if not item.text), None)):
        raise InputError(f"`test.each_text_once` needs texts, but {item.set}/{item.file} has none.")
    table, trial_count = settings.get_task_settings(task), settings.get_trial_count(task_name)
    if isinstance(table, TaskSettings):  # `practice = false` overrides the task's own key
        table = table.model_copy(update={"practice_trials": settings.get_practice_count(task_name)})
    available_count = task.count_available_trials(table, items, each_text_once)
    unit = "possible trials" if not task.uses_shared_items else "texts" if each_text_once else "stimuli"
    key = f"{task.settings_table if getattr(table, 'trials', None) == trial_count else 'test'}.trials"
    if (trial_count or 0) > available_count:
        raise InputError(f"`{key}` is more than the {available_count} {unit} of {group_name!r}. Lower it.")
    if not trial_count and available_count > MAX_TRIAL_COUNT:
        raise InputError(
            f"The group {group_name!r} has {available_count:,} {unit}. "
            f"Set `{key}` to at most {MAX_TRIAL_COUNT:,}."
        )


def _load_shared_sources(
    settings: StudySettings,
    test_items: list[StudyItem],
    groups: list[ListenerGroup],
    library: SetLibrary,
    language: str,
) -> list[ItemSource]:
    """Load the practice items and the catch items, whose default language is `language`.

    If every test item is English, a role that names no sets gets unused built-in words.
    """
    if not (task_names := [name for name in settings.tasks if TASKS[name].uses_shared_items]):
        return []
    test_texts = {item.normalised_text for item in test_items} | set(
        map(test_items[0].normalise_text, settings.test.choices)
    )
    test_words = {word for text in test_texts for word in text.split()}
    unused_stimuli = [
        stimulus for stimulus in read_set(BUILT_IN_WORDS_DIRECTORY) if stimulus.text not in test_words
    ]
    roles: list[ItemRole] = ["practice", "catch"] if settings.practice.enabled else ["catch"]
    shared_sources: list[ItemSource] = []
    for role in roles:
        table = settings.practice if role == "practice" else settings.catch
        if not table.trials:
            continue
        if table.stimuli:
            sources = _read_item_sources(
                settings, table.stimuli, role, f"{role}.stimuli", library, table.stimuli, language
            )
        elif not all(is_english(item.language) for item in test_items):
            if role == "practice" and "trials" not in table.model_fields_set:
                continue  # see `count_practice_trials`
            raise InputError(
                f"`{role}.stimuli` is required, because the built-in words are English and the stimuli are "
                f"not. Name a set of clear words that are not in the test, or set `{role}.trials` to 0."
            )
        else:
            word_count = min(max(table.trials, MIN_BUILT_IN_WORD_COUNT), MAX_BUILT_IN_WORD_COUNT)
            stimuli, unused_stimuli = unused_stimuli[:word_count], unused_stimuli[word_count:]
            sources = [
                (
                    _build_item(stimulus, role, "built-in").model_copy(update={"language": DEFAULT_LANGUAGE}),
                    stimulus.path,
                )
                for stimulus in stimuli
            ]
        items = [item for item, _ in sources]
        if role == "practice":
            _validate_practice_items(settings, items, test_texts)
        if not items:
            raise InputError(f"`{role}.stimuli` is required, because no built-in word is left unused.")
        for task_name in task_names:
            items = _prepare_auxiliary_items(settings, task_name, items, groups)
        shared_sources += zip(items, (path for _, path in sources), strict=True)
    return shared_sources


def _load_task_sources(
    settings: StudySettings, groups: list[ListenerGroup], library: SetLibrary, language: str
) -> list[ItemSource]:
    """Load the sets that only one task uses."""
    task_sources: list[ItemSource] = []
    for task_name in settings.tasks:
        task = TASKS[task_name]
        for key, (role, names, needs_text) in task.list_auxiliary_sets(
            settings.get_task_settings(task)
        ).items():
            if names:
                sources = _read_item_sources(
                    settings, names, role, key, library, names if needs_text else (), language
                )
                items = [item.model_copy(update={"pool": key}) for item, _ in sources]
                items = _prepare_auxiliary_items(settings, task_name, items, groups)
                task_sources += zip(items, (path for _, path in sources), strict=True)
    return task_sources


def _prepare_auxiliary_items(
    settings: StudySettings, task_name: str, items: list[StudyItem], groups: list[ListenerGroup]
) -> list[StudyItem]:
    task, task_groups = TASKS[task_name], [group for group in groups if task_name in group.tasks]
    return task.prepare_auxiliary_items(settings.get_task_settings(task), items, task_groups)


def _validate_practice_items(settings: StudySettings, items: list[StudyItem], test_texts: set[str]) -> None:
    if revealed_texts := [item.text for item in items if item.normalised_text in test_texts]:
        raise InputError(
            f"`practice.stimuli` would reveal the test word {min(revealed_texts)!r}. Use other words."
        )
    if len(items) < settings.practice.trials and "trials" in settings.practice.model_fields_set:
        raise InputError(f"`practice.trials` is more than the {len(items)} practice stimuli. Lower it.")
