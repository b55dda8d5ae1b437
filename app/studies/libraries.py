"""The sources of stimulus sets for a study that is being revised or copied."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from babblelab.app.config_files import suggest_closest
from babblelab.app.design import ItemRole, StudyItem
from babblelab.app.studies.languages import get_manifest_language
from babblelab.app.studies.materials import DirectoryLibrary, ItemSource, SetLibrary
from babblelab.app.studies.settings import StudySettings
from babblelab.app.studies.study import Study
from babblelab.app.tasks import TASKS
from babblelab.app.tasks.continuum import NAME_CELL, VALUE_CELL
from babblelab.stimuli.errors import InputError

TEST_KEY = "stimuli"
MANIFEST_FIELDS = {"file", "text", "phones", "speaker", "token", "source_target"}


class StoredLibrary(SetLibrary):
    """A study's own copy of its sets, under their names in its study file."""

    def __init__(self, study: Study) -> None:
        self._study = study
        indices_by_key: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for index, item in enumerate(study.design.items):
            key = item.pool or (TEST_KEY if item.role == "test" else f"{item.role}.stimuli")
            indices_by_key[key][item.set].append(index)
        # By set name and then by the key that names it. Items are stored in the order of their sets.
        self._indices: dict[str, dict[str, list[int]]] = defaultdict(dict)
        self._labels: dict[str, str] = {}
        self._items: dict[tuple[str, str, str], StudyItem] = {}
        for key, names in list_set_names(study.settings).items():
            for name, (label, indices) in zip(names, indices_by_key[key].items(), strict=False):
                self._labels[name], self._indices[name][key] = label, indices
                items = [study.design.items[index] for index in indices]
                self._items |= {(key, name, item.file): item for item in items}

    @property
    def set_names(self) -> list[str]:
        """The names of the stored sets."""
        return list(self._labels)

    def has_item(self, item_index: int) -> bool:
        """Return whether an item is from one of the researcher's sets, and not built in or derived."""
        return any(item_index in indices for keys in self._indices.values() for indices in keys.values())

    def find_item(self, item: StudyItem, key: str) -> StudyItem | None:
        """Return the stored item of `key` with the set name and the file of `item`."""
        return self._items.get((key, item.set, item.file))

    def read_sources(
        self, names: Iterable[str], role: ItemRole, key: str, text_sets: Collection[str]
    ) -> list[ItemSource]:
        sources = []
        for name in names:
            if name not in self._labels:
                raise InputError(
                    f"`{key}` names {name!r}, which is not among the study's stored sets. "
                    f"{suggest_closest(name, self._labels)}"
                )
            for index in self._indices[name].get(key) or next(iter(self._indices[name].values())):
                item = self._restore_source_item(self._study.design.items[index], name, role)
                if name in text_sets and not item.text:
                    raise InputError(
                        f"`{key}` names {name!r}, but the task needs texts and {item.file} has none."
                    )
                sources.append((item, self._study.audio_directory / f"{index}.wav"))
        return sources

    def build_labels(self, names: Iterable[str]) -> dict[str, str]:
        return {name: self._labels.get(name, name) for name in names}

    def correct_item(self, item: StudyItem, key: str) -> StudyItem:
        """Restore the spelling and the phones that the removal of the carrier phrase has changed."""
        stored_item = self.find_item(item, key)
        if stored_item and stored_item.normalised_text == item.normalised_text:
            return item.model_copy(update={"text": stored_item.text, "phones": stored_item.phones})
        return item

    def _restore_source_item(self, item: StudyItem, set_name: str, role: ItemRole) -> StudyItem:
        """Undo what the stored settings derived, so that other settings can be applied."""
        settings, values = self._study.settings, item.model_dump(include=MANIFEST_FIELDS)
        condition, extra = item.condition, item.extra
        if item.role == "test" and not item.pool:
            if settings.between or settings.within:
                condition = condition.removeprefix(f"{item.set}/")
            derived_columns = {*settings.within, *([NAME_CELL, VALUE_CELL] if NAME_CELL in extra else [])}
            extra = {column: cell for column, cell in extra.items() if column not in derived_columns}
            if settings.test.carrier and item.text:
                prefix, _, suffix = settings.test.carrier.partition("_")
                values |= {"text": f"{prefix.strip()} {item.text} {suffix.strip()}".strip(), "phones": ""}
        # Without the key, the stored language is kept, so that a study from version 0.1.0 stays English.
        values["language"] = get_manifest_language(item) if settings.language else item.language
        return StudyItem(role=role, set=set_name, condition=condition, extra=extra, **values)


class RevisedDirectoryLibrary(DirectoryLibrary):
    """Sets on disk, with the corrections of `study` applied to the rows that still have the faulty target."""

    def __init__(
        self, base_directory: Path, archive_root: Path | None, study: Study, language: str | None
    ) -> None:
        super().__init__(base_directory, archive_root, language)
        self._stored_library = StoredLibrary(study)

    def lacks_stored_sets(self, settings: StudySettings) -> bool:
        """Return whether the study stores every set that `settings` names, and none of them is on disk."""
        names = {name for key_names in list_set_names(settings).values() for name in key_names}
        missing_names = {name for name in names if not self.has_set(name)}
        if not missing_names or not names <= set(self._stored_library.set_names):
            return False
        if missing_names != names:
            raise InputError(
                f"The set {min(missing_names)!r} is missing, but {min(names - missing_names)!r} is present. "
                "Restore it, or pass --keep-stimuli to use the study's own copy of every set."
            )
        return True

    def correct_item(self, item: StudyItem, key: str) -> StudyItem:
        stored_item = self._stored_library.find_item(item, key)
        if stored_item and stored_item.source_target == (item.text, item.phones):
            return apply_target(item, stored_item.text, stored_item.phones)
        return item


def apply_target(item: StudyItem, text: str, phones: str) -> StudyItem:
    """Return `item` with a corrected target, which also replaces the former one in its `choices` cell."""
    extra, choices = item.extra, item.extra.get("choices", "").split("|")
    if "choices" in extra and item.normalise_text(text) not in map(item.normalise_text, choices):
        choices = [
            text if item.normalise_text(choice) == item.normalised_text else choice for choice in choices
        ]
        extra = extra | {"choices": "|".join(choices)}
    source_target = item.source_target or (item.text, item.phones)
    return item.model_copy(
        update={"text": text, "phones": phones, "extra": extra, "source_target": source_target}
    )


def list_set_names(settings: StudySettings) -> dict[str, list[str]]:
    """Return the names of the sets that `settings` loads, by the key under which they are read."""
    names = {TEST_KEY: settings.test_sets}
    if settings.practice.enabled and settings.practice.trials:
        names["practice.stimuli"] = settings.practice.stimuli
    if settings.catch.trials:
        names["catch.stimuli"] = settings.catch.stimuli
    for task in (TASKS[task_name] for task_name in settings.tasks):
        auxiliary_sets = task.list_auxiliary_sets(settings.get_task_settings(task))
        names |= {key: list(sets.names) for key, sets in auxiliary_sets.items()}
    return names
