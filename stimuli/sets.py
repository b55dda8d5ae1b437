"""Stimulus sets: a directory of audio files with a manifest, or with files named after their words."""

import json
import logging
import os
import re
import shutil
import tempfile
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product
from pathlib import Path, PurePosixPath
from typing import Any

from babblelab.stimuli.errors import InputError
from babblelab.stimuli.file_names import (
    AUDIO_SUFFIX,
    EXAMPLE_PATTERN,
    NamePattern,
    find_coded_stems,
    parse_stem,
    suggest_pattern,
)
from babblelab.stimuli.files import check_output_directory, name_path_in_errors
from babblelab.stimuli.languages import get_language
from babblelab.stimuli.phones import Phones
from babblelab.stimuli.table_parsing import (
    JSON_SUFFIXES,
    TEXT_SUFFIXES,
    WORKBOOK_SUFFIXES,
    EmptyTableError,
    MissingColumnsError,
    ParsedTable,
    Row,
    check_syntax,
    make_default_column_name,
    open_table,
    read_previews,
)
from babblelab.stimuli.tables import clean_cell, get_unescaper, write_delimited_rows

logger = logging.getLogger(__name__)

MANIFEST = "manifest.csv"
MANIFEST_NAMES = (MANIFEST, "manifest.tsv", "manifest.xlsx", "manifest.json")
MANIFEST_COLUMNS = ("file", "text", "phones", "condition", "speaker", "token")
FILE_COLUMN_NAMES = ("file", "filename", "audio", "audio file", "sound file", "wav", "path")
TEXT_COLUMN_NAMES = ("text", "sentence", "transcript", "transcription", "phrase", "utterance", "word")
SPREADSHEET_SUFFIXES = (*TEXT_SUFFIXES, *WORKBOOK_SUFFIXES)
OTHER_LIST_SUFFIXES = (".txt", *JSON_SUFFIXES)  # these are stimulus lists only if they name the recordings
LIST_PREVIEW_BYTES = 65_536
MAX_MANIFEST_CANDIDATES = 20  # among more tables, those named after a recording are per-recording data
MAX_STEM_LENGTH, MAX_LABEL_LENGTH = 50, 90
PROVENANCE, PROVENANCE_FORMAT = "provenance.json", 1


@dataclass(frozen=True)
class Stimulus:
    """One recording and its row of the manifest. A text field that the manifest omits is "".

    Attributes:
        path: The audio file.
        file: Its path relative to the set's directory.
        text: The word or sentence.
        phones: The manifest's phones, if it gives any: ARPAbet in English, and otherwise IPA.
        condition: What reports group by.
        speaker: The talker.
        token: The repetition's label.
        extra: The manifest's other columns, as written.
    """

    path: Path
    file: str
    text: str
    phones: Phones | None = None
    condition: str = ""
    speaker: str = ""
    token: str = ""
    extra: dict[str, str] = field(default_factory=dict, hash=False)

    @property
    def loss(self) -> float | None:
        """The final loss of a learned token, or None if the manifest has none."""
        cell = self.extra.get("loss")
        return float(cell.replace(",", ".")) if cell else None  # a spreadsheet may have saved a decimal comma

    @property
    def language(self) -> str:
        """The manifest's `language` as it is written, or "" if it has none."""
        return _get_language_cell(self.extra)

    def to_row(self) -> dict[str, str]:
        """Return the stimulus as a manifest row."""
        cells = (self.file, self.text, " ".join(self.phones or ()), self.condition, self.speaker, self.token)
        return dict(zip(MANIFEST_COLUMNS, cells, strict=True)) | self.extra


@dataclass(frozen=True)
class StimulusSet:
    """A sequence of stimuli, in the manifest's order or sorted by file name.

    Attributes:
        folder: The set's directory.
        stimuli: Its stimuli.
    """

    folder: Path
    stimuli: tuple[Stimulus, ...]

    def __iter__(self) -> Iterator[Stimulus]:
        return iter(self.stimuli)

    def __len__(self) -> int:
        return len(self.stimuli)

    def __getitem__(self, index: int) -> Stimulus:
        return self.stimuli[index]


def read_set(
    directory: Path | str, *, needs_text: bool = True, pattern: str | None = None, language: str | None = None
) -> StimulusSet:
    """Read a stimulus set from its manifest, or from its file names if it has none.

    Args:
        directory: The set's directory.
        needs_text: Whether a stimulus with no text is an error. Without a manifest or a `pattern`, a file
            whose name holds codes, such as `P01_bad.wav`, has no text.
        pattern: The fields of the file names, as for `create_manifest`. A manifest takes precedence.
        language: The language of the manifest's `phones`, where it has no `language`. The default is English.

    Returns:
        The set. Each audio file exists, but none has been opened.

    Raises:
        InputError: The directory has no stimuli, a stimulus list in it is unreadable, invalid or ambiguous,
            or its file names do not give the texts.
    """
    directory = Path(directory)
    _check_directory(directory)
    name_pattern = None if pattern is None else NamePattern(pattern)
    if manifest := _find_manifest(directory, needs_text):
        if name_pattern:
            logger.warning(
                "%s gives its set's texts, so the pattern is not applied to that set.", manifest.path
            )
        if not (stimuli := tuple(_parse_manifest(manifest, needs_text, language))):
            raise InputError(f"{manifest.path} lists no stimuli.")
    elif name_pattern:
        condition = directory.resolve().name
        rows = _match_files(directory, name_pattern)
        stimuli = tuple(_make_stimulus(directory, row, condition) for row in rows)
    else:
        stimuli = _parse_file_names(directory, needs_text)
    return StimulusSet(directory, stimuli)


def create_manifest(directory: Path | str, pattern: str) -> StimulusSet:
    """Write a directory's `manifest.csv` from the fields in the paths of its audio files.

    Args:
        directory: A directory of recordings that has no manifest.
        pattern: A path without its suffix, such as `{speaker}_{condition}_{text}` or `{speaker}/{text}`.
            Each field becomes a column, `{text}` is required, and `*` matches a field to discard.

    Returns:
        The set, as every command now reads it.

    Raises:
        InputError: `pattern` is invalid, a file does not match it, or the directory has a manifest.
    """
    directory = Path(directory)
    _check_directory(directory)
    name_pattern = NamePattern(pattern)
    if manifest := _find_manifest(directory):
        raise InputError(f"{manifest.path} is already the set's manifest. To replace it, move it away first.")
    write_manifest(directory, _match_files(directory, name_pattern))
    return read_set(directory)


def read_sets(
    directories: Iterable[Path | str],
    *,
    needs_text: bool = True,
    pattern: str | None = None,
    language: str | None = None,
) -> dict[str, StimulusSet]:
    """Read each distinct set as `read_set` does, under its name from `name_sets`.

    Where directories have the same name, those longer names replace the default conditions too.
    """
    paths = {Path(directory).resolve(): directory for directory in directories}
    sets = {
        name: read_set(paths[path], needs_text=needs_text, pattern=pattern, language=language)
        for path, name in name_sets(paths).items()
    }
    set_counts = Counter(
        condition for stimuli in sets.values() for condition in {stimulus.condition for stimulus in stimuli}
    )
    for name, stimuli in sets.items():
        if set_counts[default_condition := Path(name).name] > 1:
            renamed_stimuli = (
                replace(stimulus, condition=name) if stimulus.condition == default_condition else stimulus
                for stimulus in stimuli
            )
            sets[name] = StimulusSet(stimuli.folder, tuple(renamed_stimuli))
    return sets


def name_sets(directories: Iterable[Path]) -> dict[Path, str]:
    """Name each directory by the shortest suffix of its path that no other directory shares."""
    parts_by_directory = {directory: directory.resolve().parts for directory in directories}
    names = {}
    for directory, parts in parts_by_directory.items():
        other_paths = set(parts_by_directory.values()) - {parts}
        suffixes = (parts[-length:] for length in range(1, len(parts) + 1))
        names[directory] = "/".join(
            next(suffix for suffix in suffixes if all(path[-len(suffix) :] != suffix for path in other_paths))
        )
    return names


def list_audio_files(directory: Path) -> list[Path]:
    """List the audio files directly in `directory`, sorted by name, without hidden ones."""
    paths = (path for path in directory.iterdir() if AUDIO_SUFFIX.fullmatch(path.suffix) and path.is_file())
    return sorted((path for path in paths if not path.name.startswith(".")), key=lambda path: path.name)


@contextmanager
def create_set_directory(output_directory: Path) -> Iterator[Path]:
    """Yield a temporary directory whose contents move to `output_directory`, manifest last, on success."""
    check_output_directory(output_directory)
    existed_before = output_directory.exists()
    output_directory.mkdir(parents=True, exist_ok=True)
    temporary_directory = Path(tempfile.mkdtemp(prefix=".partial-", dir=output_directory))
    try:
        with name_path_in_errors(output_directory):
            yield temporary_directory
        check_output_directory(output_directory)
        for path in sorted(temporary_directory.iterdir(), key=lambda path: path.name == MANIFEST):
            path.rename(output_directory / path.name)
    finally:
        shutil.rmtree(temporary_directory)
        if not existed_before:
            with suppress(OSError):  # after a success it is not empty
                output_directory.rmdir()


class FileNameAllocator:
    """Allocates WAV file names that are portable, and distinct on case-insensitive file systems too."""

    def __init__(self) -> None:
        self._use_counts: dict[str, int] = {}

    def allocate_name(self, stem: str, label: str = "") -> str:
        """Return `stem.wav`, then `stem_2.wav` and so on. `label` follows the stem, even a shortened one."""
        text = stem[:MAX_STEM_LENGTH] + label[:MAX_LABEL_LENGTH]
        safe_text = "".join(char if char.isalnum() or char in "+-'." else "_" for char in text)
        name = base_name = safe_text.strip("_.+-'") or "stimulus"
        while name.casefold() in self._use_counts:
            self._use_counts[base_name.casefold()] += 1
            name = f"{base_name}_{self._use_counts[base_name.casefold()]}"
        self._use_counts[name.casefold()] = 1
        return f"{name}.wav"


def write_manifest(directory: Path | str, rows: Sequence[Mapping[str, Any]]) -> None:
    """Write `manifest.csv` atomically, with the standard columns first. `phones` may be text or a tuple."""
    names = dict.fromkeys(["file", "text", *(name for row in rows for name in row)])
    columns = list(dict.fromkeys([*(name for name in MANIFEST_COLUMNS if name in names), *names]))
    lines = [
        [" ".join(cell) if isinstance(cell, tuple | list) else cell for cell in map(row.get, columns)]
        for row in rows
    ]
    write_delimited_rows(Path(directory) / MANIFEST, [[columns], lines])


def write_provenance(directory: Path, command: str, details: Mapping[str, Any]) -> None:
    """Record the command that made a set, with the `details` that are needed to reproduce it."""
    from importlib.metadata import version

    record = {"format": PROVENANCE_FORMAT, "made_by": command, "babblelab": version("babblelab"), **details}
    (directory / PROVENANCE).write_text(json.dumps(record, indent=2, default=str) + "\n", encoding="utf-8")


def read_provenance(directory: Path) -> dict[str, Any]:
    """Read the record of a set that `stimuli prepare` or `stimuli reference` made."""
    return json.loads((directory / PROVENANCE).read_text(encoding="utf-8"))


def _check_directory(directory: Path) -> None:
    if not directory.is_dir():
        cause = "is a file, but a stimulus set is a directory" if directory.exists() else "does not exist"
        raise InputError(f"{directory} {cause}.")


def _parse_file_names(directory: Path, needs_text: bool) -> tuple[Stimulus, ...]:
    if not (paths := list_audio_files(directory)):
        hint = ""
        if nested_path := next(iter_nested_audio_files(directory), None):
            depth = len(nested_path.relative_to(directory).parts) - 1
            pattern = "/".join([*["*"] * (depth - 2), *["{condition}", "{speaker}"][-depth:], "{text}"])
            hint = (
                f" Name the directories inside it, such as {nested_path.parent}, or make them one set with: "
                f"{_format_manifest_command(directory, pattern)}"
            )
        raise InputError(f"{directory} holds no audio files and no {MANIFEST}.{hint}")
    labels = {path: parse_stem(path.stem) for path in paths}
    coded_stems = dict.fromkeys(find_coded_stems([path.stem for path in paths]))
    if needs_text or not coded_stems:
        _reject_unrecognised_manifest(directory, {path: text for path, (text, _) in labels.items()})
    if needs_text and coded_stems:
        path = next(path for path in paths if path.stem in coded_stems)
        pattern = suggest_pattern(list(coded_stems)) or EXAMPLE_PATTERN
        raise InputError(
            f"{path}: this name seems to hold codes, and would give the text {labels[path][0]!r} "
            f"({len(coded_stems):,} of {len(paths):,} names are like it). List the recordings in a "
            f"{MANIFEST} with the columns file and text, or write one from a pattern of the names, such as: "
            f"{_format_manifest_command(directory, pattern)}\n"
            'If the names are exactly the texts, the pattern is "{text}".'
        )
    condition = directory.resolve().name
    return tuple(
        Stimulus(path, path.name, "" if path.stem in coded_stems else text, None, condition, "", token)
        for path, (text, token) in labels.items()
    )


def _format_manifest_command(directory: Path, pattern: str) -> str:
    return f'babblelab stimuli manifest "{directory}" --pattern "{pattern}"'


def iter_nested_audio_files(directory: Path) -> Iterator[Path]:
    """Yield the audio files at any depth, in order, except in hidden directories and cycles of links."""
    for parent, names, _ in os.walk(directory, followlinks=True):
        path = Path(parent)
        names[:] = sorted(
            name
            for name in names
            if not name.startswith((".", "__MACOSX")) and not _is_link_to_ancestor(path / name)
        )
        yield from list_audio_files(path)


def _is_link_to_ancestor(path: Path) -> bool:
    return path.is_symlink() and any(
        parent.resolve().is_relative_to(path.resolve()) for parent in path.parents
    )


def _match_files(directory: Path, pattern: NamePattern) -> list[dict[str, str]]:
    """Return a manifest row for each audio file at the pattern's depth."""
    files = [path.relative_to(directory).as_posix() for path in iter_nested_audio_files(directory)]
    other_files = [file for file in files if file.count("/") != pattern.depth]
    if not files:
        raise InputError(f"{directory} holds no audio files.")
    try:
        # If no file has the pattern's depth, the first one raises the error for a mismatch.
        candidates = [file for file in files if file.count("/") == pattern.depth] or files
        rows = [{"file": file} | pattern.parse_path(file) for file in candidates]
    except InputError as error:
        raise InputError(f"{directory}: {error}") from error
    if other_files:
        logger.warning(
            "%s: audio files at another depth than the pattern's are not in the set: %d, such as %s.",
            directory,
            len(other_files),
            other_files[0],
        )
    return rows


def _get_language_cell(row: Mapping[str, str]) -> str:
    return next((cell for name, cell in row.items() if name.strip().lower() == "language"), "")


def _make_stimulus(
    directory: Path, row: Mapping[str, str], default_condition: str, language: str | None = None
) -> Stimulus:
    file, text, phones_text, condition, speaker, token = (row.get(name, "") for name in MANIFEST_COLUMNS)
    extra = {name: cell for name, cell in row.items() if name not in MANIFEST_COLUMNS}
    phones = None
    if phones_text:
        phones = (
            get_language(_get_language_cell(extra) or language).inventory.parse_phones(phones_text) or None
        )
    return Stimulus(
        directory / file, file, text, phones, condition or default_condition, speaker, token, extra
    )


def _parse_manifest(table: ParsedTable, needs_text: bool, language: str | None) -> Iterator[Stimulus]:
    directory = table.path.parent
    resolver, default_condition = _FileResolver(directory), directory.resolve().name
    unnamed_columns = set(map(make_default_column_name, range(1, len(table.columns) + 1)))
    unescape = get_unescaper(table.path)
    columns = list(map(unescape, table.columns))
    for row_number, cells in table.iter_rows():
        named_cells = zip(columns, (clean_cell(cell, unescape) for cell in cells), strict=True)
        row = {name: cell for name, cell in named_cells if cell or name not in unnamed_columns}
        try:
            if not row["file"] or (needs_text and not row["text"]):
                raise InputError(f"the {'text' if row['file'] else 'file'} is missing.")
            row["file"] = resolver.resolve_file(row["file"])
            yield _make_stimulus(directory, row, default_condition, language)
        except InputError as error:
            raise InputError(f"{table.path}, row {row_number}: {error}") from error


class _FileResolver:
    """Resolves a manifest's file names, also without a suffix or in another case or Unicode normal form."""

    def __init__(self, directory: Path) -> None:
        self._directory, self._get_index = directory, cache(_index_audio_files)

    def resolve_file(self, cell: str) -> str:
        """Return the file's path relative to the directory, as it is spelled on disk."""
        file = cell.replace("\\", "/")
        path = self._directory / file
        if os.path.isfile(path):  # noqa: PTH113 - pathlib's version raises for a name that is too long
            return file
        if len(matches := self._get_index(path.parent).get(_fold_name(path.name), [])) != 1:
            raise InputError(f"there is no file {file!r} in {self._directory}.")
        return (PurePosixPath(file).parent / matches[0]).as_posix()


def _index_audio_files(directory: Path) -> dict[str, list[str]]:
    names_by_key = defaultdict(list)
    with suppress(OSError, ValueError):
        for path in list_audio_files(directory):
            for name in (path.name, path.stem):
                names_by_key[_fold_name(name)].append(path.name)
    return names_by_key


def _fold_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _find_manifest(directory: Path, needs_text: bool = True) -> ParsedTable | None:
    """Return the file named as a manifest, or else the only spreadsheet that gives each recording a text."""
    paths_by_name = {path.name.lower(): path for path in sorted(directory.iterdir())}
    if path := next((paths_by_name[name] for name in MANIFEST_NAMES if name in paths_by_name), None):
        try:
            return _open_manifest(path)
        except MissingColumnsError:
            if not needs_text:
                return _open_manifest(path, list(product(FILE_COLUMN_NAMES)))
            return open_table(path, [MANIFEST_COLUMNS[:2]])  # raises again, naming only the standard columns
    candidates = list(filter(None, map(_open_manifest_candidate, _list_tables(directory))))
    if not candidates:
        return None
    table, row_count = candidates[0]
    if len(candidates) > 1:
        raise InputError(
            f"{directory}: both {table.path.name} and {candidates[1][0].path.name} list files and their "
            f"texts. Save the right one as {MANIFEST}."
        )
    if row_count < (file_count := len(list_audio_files(directory))):
        raise InputError(
            f"{table.path} lists {row_count} of the directory's {file_count} recordings. To use only those, "
            f"save it as {MANIFEST}; to use the file names as texts, move it out of the directory."
        )
    return table


def _list_tables(directory: Path) -> list[Path]:
    """List the files that may be stimulus lists."""
    recordings = list_audio_files(directory)
    stems = {_fold_name(path.stem) for path in recordings}

    def is_named_after_recording(path: Path) -> bool:
        name = _fold_name(path.name)
        return any(name[: match.start()] in stems for match in re.finditer(r"[\W_]", name))

    paths = sorted(path for path in directory.iterdir() if path.name[0] not in ".~")
    spreadsheets = [path for path in paths if path.suffix.lower() in SPREADSHEET_SUFFIXES and path.is_file()]
    if len(spreadsheets) > MAX_MANIFEST_CANDIDATES:
        spreadsheets = [path for path in spreadsheets if not is_named_after_recording(path)]
    names = {_fold_name(path.name) for path in recordings}
    return spreadsheets + [
        path
        for path in paths
        if path.suffix.lower() in OTHER_LIST_SUFFIXES
        and not is_named_after_recording(path)
        and path.is_file()
        and _has_recording_cell(path, names, stems)
    ]


def _has_recording_cell(path: Path, names: set[str], stems: set[str]) -> bool:
    """Search a file's ASCII bytes for a cell that names a recording, which works in any text encoding."""
    with path.open("rb") as file:
        text = file.read(LIST_PREVIEW_BYTES).replace(b"\0", b"").decode("utf-8", "replace").casefold()
    cells = set(map(str.strip, re.split(r'[\t\r\n,;|"\ufeff\ufffd]', text)))
    return not names.isdisjoint(cells) or not stems.isdisjoint(re.findall(r"(?m)^([^\t\n]+)\t", text))


def _open_manifest(path: Path, headers: Sequence[tuple[str, ...]] = ()) -> ParsedTable:
    table = open_table(path, headers or list(product(FILE_COLUMN_NAMES, TEXT_COLUMN_NAMES)), MANIFEST_COLUMNS)
    standard_names = dict(zip(table.required, MANIFEST_COLUMNS, strict=False))
    columns = [standard_names.get(name, name) for name in table.columns]
    return replace(table, columns=columns, required=MANIFEST_COLUMNS[: len(table.required)])


def _open_manifest_candidate(path: Path) -> tuple[ParsedTable, int] | None:
    """Return the table and its row count if it has one row per file. A table of measurements has several."""
    try:
        try:
            table = _open_manifest(path)
        except MissingColumnsError:
            check_syntax(path)  # a syntax error may have hidden the header
            return None
        column_index = table.columns.index("file")
        files = [cells[column_index] for _, cells in table.iter_rows()]
    except EmptyTableError:
        return None
    except InputError as error:
        raise InputError(f"{error} If it is not the stimulus list, move it out of the directory.") from error
    return (table, len(files)) if 0 < len(files) == len(set(files)) else None


def _reject_unrecognised_manifest(directory: Path, texts_by_path: Mapping[Path, str]) -> None:
    """Raise if a table with unknown headings or repeated files gives other texts than the file names do."""
    texts_by_name = {
        _fold_name(name): text for path, text in texts_by_path.items() for name in (path.name, path.stem)
    }
    for path in _list_tables(directory):
        try:
            previews = read_previews(path)
        except EmptyTableError:
            continue
        if any(_has_other_texts(rows, texts_by_name) for _, rows in previews):
            raise InputError(
                f"{path} seems to list the recordings' texts. Give it one row per recording, under the "
                "headings file and text; or, to use the file names as texts, move it out of the directory."
            )


def _has_other_texts(rows: Sequence[Row], texts_by_name: Mapping[str, str]) -> bool:
    """Detect a column that distinguishes more recordings than their names do, or that has their sentences.

    A row that repeats its file name's text agrees with the names.
    """
    name_texts, values_by_column = set(), defaultdict(set)
    row_count = sentence_count = 0
    for _, row in rows:
        cells = [_fold_name(cell.strip()) for cell in row]
        if file := next((cell for cell in cells if cell in texts_by_name), None):
            text, other_cells = texts_by_name[file], [cell for cell in cells if cell != file]
            if not re.search(r"\d", text):
                if cells.count(text) > (file == text):  # the cell that names the file does not count
                    return False
                name_texts.add(text)
            row_count += 1
            sentence_count += any(
                " " in cell and f" {text} " in re.sub(r"\W+", " ", f" {cell} ") for cell in other_cells
            )
            for column_index, cell in enumerate(cells):
                if cell != file and cell[:1].isalpha():
                    values_by_column[column_index].add(cell)
    has_more_texts = any(len(values) > max(len(name_texts), 1) for values in values_by_column.values())
    return has_more_texts or 2 * sentence_count > row_count
