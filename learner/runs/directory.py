"""Output directories of long runs: locking, resuming, and a manifest that grows with the results.

A run stores its metadata as JSON in its output directory. Once the directory contains a result, only a run
with the same "format", "settings", "models" and "templates" may resume it. A result's audio is written last,
so the presence of the audio file marks the result as complete.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from babblelab.stimuli.errors import InputError
from babblelab.stimuli.files import check_output_directory, write_file
from babblelab.stimuli.sets import MANIFEST, MANIFEST_COLUMNS, list_audio_files, write_manifest
from babblelab.stimuli.tables import read_table

type RunMetadata = Mapping[str, Any]


@contextmanager
def open_run_directory(metadata_path: Path, metadata: RunMetadata) -> Iterator[None]:
    """Lock the directory of `metadata_path` and store `metadata`, unless it conflicts with an earlier run."""
    check_run_directory(metadata_path)
    with lock_directory(metadata_path.parent):
        merged_metadata = merge_run_metadata(metadata_path, metadata)
        write_file(metadata_path, json.dumps(merged_metadata, indent=2).encode() + b"\n")
        yield


def check_run_directory(metadata_path: Path) -> None:
    """Raise `InputError` unless the directory of `metadata_path` is new, empty or from an earlier run."""
    if not metadata_path.exists():
        check_output_directory(metadata_path.parent)


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Create `directory` and hold its lock. Raise `InputError` if another run holds it."""
    directory.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(directory / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise InputError(
            f"Another run is writing to {directory}. Wait for it to finish, or use a new directory."
        ) from error
    with lock:
        yield


def merge_run_metadata(metadata_path: Path, metadata: RunMetadata) -> RunMetadata:
    """Return the metadata to store at `metadata_path`, without writing anything.

    Once the directory contains a result, `metadata` may only add templates to the stored metadata. Any other
    difference raises `InputError`.
    """
    if not metadata_path.exists():
        return metadata
    directory = metadata_path.parent
    try:
        stored_metadata = json.loads(metadata_path.read_bytes())
        templates = metadata.get("templates", {}) | stored_metadata.get("templates", {})
        if templates:
            stored_metadata["templates"] = templates
        old_values, new_values = _flatten_metadata(stored_metadata), _flatten_metadata(metadata)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{metadata_path} is not the metadata of an earlier run. Use a new directory."
        ) from error
    if not (directory / MANIFEST).exists() and not list_audio_files(directory):
        return metadata
    differences = [
        f"{key} was {old_values.get(key)}, is now {value}"
        for key, value in new_values.items()
        if old_values.get(key) != value
    ]
    if differences:
        raise InputError(
            f"{directory} was created with other settings or models: {'; '.join(differences)}. "
            "Use the original ones to resume that set, or use a new directory."
        )
    return stored_metadata


def _flatten_metadata(metadata: RunMetadata) -> dict[str, Any]:
    """Return the values that must match for a run to resume, keyed by their names in the error message."""
    templates = {
        f"the template of {word!r}": checksum for word, checksum in metadata.get("templates", {}).items()
    }
    return {"format": metadata["format"], **metadata["settings"], **metadata["models"], **templates}


class IncrementalManifest[Item]:
    """The manifest of a stimulus set that is filled by one or more runs.

    Rows from earlier runs come first. The others follow the order of `items`, whatever order they were
    completed in. An existing row is preserved, with any columns that the user added, unless its audio file
    has been deleted.

    Args:
        directory: The directory of the set.
        items: This run's items, keyed by the names of their audio files.
        build_row: Returns the manifest row of an item whose files exist.
    """

    def __init__(
        self, directory: Path, items: Mapping[str, Item], build_row: Callable[[Item], Mapping[str, Any]]
    ) -> None:
        self._directory = directory
        self._build_row = build_row
        self._unwritten_count = 0
        self._row_indices = {file_name: index for index, file_name in enumerate(items)}
        self._rows: dict[str, Mapping[Any, Any]] = {}
        if (directory / MANIFEST).exists():
            for row in read_table(directory / MANIFEST, ["file"], known=MANIFEST_COLUMNS).to_dict("records"):
                if (directory / row["file"].replace("\\", "/")).exists():
                    self._rows[row["file"]] = row
        self.pending_items: list[Item] = []  # the items that had no audio file when the manifest was opened
        for file_name, item in items.items():
            if (directory / file_name).exists():
                self._store_row(item)
            else:
                self.pending_items.append(item)

    def add_item(self, item: Item) -> None:
        """Add the row of a completed item. The file is rewritten whenever over 1% of the rows are new."""
        self._store_row(item)
        self._unwritten_count += 1
        if self._unwritten_count > len(self._rows) // 100:
            self.write_rows()

    def write_rows(self) -> None:
        """Write the manifest file, unless there are no rows."""
        self._unwritten_count = 0
        if self._rows:
            rows = sorted(self._rows.values(), key=lambda row: self._row_indices.get(row["file"], -1))
            write_manifest(self._directory, rows)

    def _store_row(self, item: Item) -> None:
        row = self._build_row(item)
        self._rows.setdefault(row["file"], row)
