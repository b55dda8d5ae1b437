"""Parsing delimited files, workbooks and JSON into a header and rows of text, without pandas.

A file has several candidate readers: one per separator, per sheet or per JSON list. `open_table` selects the
reader whose first rows contain the required columns. Row numbers are those that a spreadsheet shows; JSON
records are numbered from 1.
"""

import csv
import gzip
import json
import re
import zlib
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from babblelab.stimuli.errors import InputError
from babblelab.stimuli.workbooks import Sheet, read_sheets

type Row = tuple[int, list[str]]  # the row number and the cells
type RowReader = Callable[[], Generator[Row]]

SEPARATORS = ",;\t|"
TEXT_SUFFIXES = (".csv", ".tsv")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
MARKDOWN_FENCE = re.compile(r"\s*```\w*\s*")
TOTAL_LABEL = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
HEADER_SEARCH_ROWS = 50
MAX_COLUMNS = 16_384  # as in Excel
MAX_FILE_BYTES = 1_000_000_000
MAX_CELL_CHARACTERS = 50_000_000  # jsPsych stores whole recordings in a cell


class EmptyTableError(InputError):
    """The file is readable, but has no row with any text."""


class MissingColumnsError(InputError):
    """No row of the file is a header with the required columns."""


@dataclass(frozen=True)
class ParsedTable:
    """A table whose header has been found."""

    path: Path
    columns: list[str]
    required: tuple[str, ...]  # the layout that the header matched
    header: Row
    reader: RowReader

    def iter_rows(self) -> Iterator[Row]:
        """Yield the data rows at the header's width, skipping blank rows, repeated headers and final totals.

        Each row is yielded one step late, since only the last can be a row of totals.
        """
        (header_number, header_cells), width = self.header, len(self.columns)
        previous_row = last_row = None
        with closing(self.reader()) as rows:
            for row in rows:
                row_number, cells = row
                if row_number <= header_number:
                    continue
                if len(cells) != width:
                    row = row_number, (cells := self._resize_row(row))
                if cells != header_cells and (cells[0].strip() or "".join(cells).strip()):
                    if last_row:
                        yield last_row
                    previous_row, last_row = last_row, row
        if last_row and not (previous_row and self._is_total_row(last_row, previous_row)):
            yield last_row

    def _resize_row(self, row: Row) -> list[str]:
        (row_number, cells), width = row, len(self.columns)
        if overflow := "".join(cells[width:]).strip():
            raise InputError(
                f"{self.path}, row {row_number}: {overflow[:40]!r} is beyond the last of the "
                f"{width} columns. Put a cell that contains the separator in quotation marks."
            )
        return cells[:width] + [""] * (width - len(cells))

    def _is_total_row(self, row: Row, previous_row: Row) -> bool:
        row_number, cells = row
        index, label = next((index, cell.strip()) for index, cell in enumerate(cells) if cell.strip())
        filled_columns = [name for name in self.required if cells[self.columns.index(name)].strip()]
        if (
            not TOTAL_LABEL.fullmatch(label)
            or not self.required
            or set(filled_columns) - {self.columns[index]}
        ):
            return False
        # In a required column, "total" may be a target with no response. A change of case is ambiguous.
        if filled_columns and label[0].isupper() and previous_row[1][index].islower():
            raise InputError(
                f"{self.path}, row {row_number} starts with {label!r}. If it holds totals, remove it; "
                "if that is a word, write it in lower case."
            )
        return not filled_columns


def normalise_column_name(name: str) -> str:
    """Return the key by which column names are compared: "RT (ms)" and "rt_ms" both give "rtms"."""
    return re.sub(r"[\W_]+", "", name.casefold())


def make_default_column_name(column_number: int) -> str:
    """Return the name of a column whose header cell is empty. `column_number` counts from 1."""
    return f"column_{column_number}"


def open_table(path: Path, layouts: Sequence[Sequence[str]], known: Iterable[str] = ()) -> ParsedTable:
    """Find the header that has every column of one of `layouts`, preferring an earlier layout.

    The layout's columns and the `known` ones get the caller's spelling. Other columns keep the file's.
    """
    previews = read_previews(path)
    for required in layouts:
        keys = {normalise_column_name(name) for name in required}
        matches = [(reader, row) for reader, rows in previews if (row := _find_header(rows, keys))]
        if len(matches) > 1 and path.suffix.lower() in WORKBOOK_SUFFIXES:
            raise InputError(
                f"{path}: {len(matches)} sheets hold such a table. Save each as a separate file."
            )
        if matches:
            reader, header = max(matches, key=lambda match: (_measure_width(match[1]), -match[1][0]))
            if isinstance(reader, _DelimitedReader) and any(cell[:1] == " " for cell in header[1][1:]):
                reader = replace(reader, skip_initial_space=True)
                header = next(row for row in reader() if row[0] == header[0])
            columns = _name_columns(path, header, [*known, *required])
            return ParsedTable(path, columns, tuple(required), header, reader)
    keys = {normalise_column_name(name) for required in layouts for name in required}
    _, nearest_cells = max(
        (row for _, rows in previews for row in rows),
        key=lambda row: (
            len(keys.intersection(map(normalise_column_name, row[1]))),
            _count_filled_cells(row),
        ),
    )
    expected = ", or ".join(" and ".join(map(repr, required)) for required in layouts)
    actual = ", ".join(repr(cell.strip()[:40]) for cell in nearest_cells[:30] if cell.strip())
    raise MissingColumnsError(
        f"{path}: found no header with the columns {expected}. The nearest row has: {actual}."
    )


def read_previews(path: Path) -> list[tuple[RowReader, list[Row]]]:
    """Return each candidate reader that yields any text, with its first non-blank rows."""
    previews = []
    last_error: InputError = EmptyTableError(f"{path} is empty, or holds no rows.")
    for reader in _list_candidate_readers(path):
        preview: list[Row] = []
        try:
            with closing(reader()) as rows:
                preview.extend(islice(filter(_count_filled_cells, rows), HEADER_SEARCH_ROWS))
        except (
            InputError
        ) as error:  # the separator may be wrong; with the right one, it is raised again later
            last_error = error
        if preview:
            previews.append((reader, preview))
    if not previews:
        raise last_error
    return previews


def check_syntax(path: Path) -> None:
    """Read a whole file with its likeliest reader, to raise any error of encoding or syntax."""
    reader, _ = max(read_previews(path), key=lambda preview: max(map(_count_filled_cells, preview[1])))
    deque(reader(), maxlen=0)


def _count_filled_cells(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row[1])


def _measure_width(row: Row) -> int:
    """Count the filled cells, plus the empty one that R and pandas write above their row names."""
    filled_count = _count_filled_cells(row)
    return filled_count + (filled_count > 1 and not row[1][0].strip())


def _find_header(rows: list[Row], keys: set[str]) -> Row | None:
    if not keys:
        max_filled_count = max(map(_count_filled_cells, rows))
        return next(row for row in rows if _measure_width(row) >= max_filled_count)
    return next((row for row in rows if keys <= set(map(normalise_column_name, row[1]))), None)


def _name_columns(path: Path, header: Row, known: Iterable[str]) -> list[str]:
    row_number, cells = header
    if len(cells) > MAX_COLUMNS:
        raise InputError(f"{path}, row {row_number}: there are more than {MAX_COLUMNS:,} columns.")
    spellings = {normalise_column_name(name): name for name in known}
    names: dict[str, None] = {}
    for column_number, cell in enumerate(cells, 1):
        key = normalise_column_name(cell)
        name = spellings.get(key) or cell.strip() or make_default_column_name(column_number)
        if name in names and normalise_column_name(name) in spellings:
            raise InputError(
                f"{path}, row {row_number}: two columns are named {name!r}. Rename or remove one."
            )
        while name in names:
            name = f"{name}_{column_number}"
        names[name] = None
    return list(names)


def _list_candidate_readers(path: Path) -> list[RowReader]:
    if path.is_dir():
        raise InputError(f"{path} is a directory, but a file is needed.")
    if not path.is_file():
        raise InputError(f"{path}: there is no such file.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 10**9} GB. Split it.")
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return [partial(_read_sheet_rows, sheet) for sheet in read_sheets(path)]
    if path.suffix.lower() in JSON_SUFFIXES:
        return [partial(_read_record_rows, records) for records in _read_json_lists(path)]
    return [_DelimitedReader(path, separator) for separator in SEPARATORS]


@dataclass(frozen=True)
class _DelimitedReader:
    path: Path
    separator: str
    skip_initial_space: bool = False

    def __call__(self) -> Generator[Row]:
        csv.field_size_limit(MAX_CELL_CHARACTERS)
        row_number = 0
        try:
            with _open_text(self.path) as file:
                # Without `strict`, an unclosed quotation mark would silently absorb the following rows.
                reader = csv.reader(
                    file, delimiter=self.separator, skipinitialspace=self.skip_initial_space, strict=True
                )
                for row_number, cells in enumerate(reader, 1):
                    yield row_number, [] if len(cells) == 1 and MARKDOWN_FENCE.fullmatch(cells[0]) else cells
        except UnicodeDecodeError as error:
            raise _make_encoding_error(self.path) from error
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{self.path} is not a complete gzip file: {error}.") from error
        except csv.Error as error:
            location = f"{self.path}, row {row_number + 1}"
            if "field limit" in str(error):
                raise InputError(
                    f"{location}: a cell has more than {MAX_CELL_CHARACTERS:,} characters."
                ) from error
            raise InputError(
                f'{location}: a cell opens with a quotation mark (") and does not end with one. '
                "Remove the mark, or quote the whole cell and double the marks inside it."
            ) from error


def _open_text(path: Path) -> TextIO:
    """Open a delimited file, which is gzip-compressed if its name ends in .gz."""
    if path.suffix.lower() != ".gz":
        return path.open(encoding="utf-8-sig", newline="")
    with gzip.open(path) as file:
        if file.seek(MAX_FILE_BYTES + 1) > MAX_FILE_BYTES:
            raise InputError(f"{path} expands to more than {MAX_FILE_BYTES // 10**9} GB. Split it.")
    return gzip.open(path, "rt", encoding="utf-8-sig", newline="")


def _make_encoding_error(path: Path) -> InputError:
    return InputError(f"{path} is not UTF-8 text. Save it again as UTF-8 (in Excel: 'CSV UTF-8' or .xlsx).")


def _read_sheet_rows(sheet: Sheet) -> Generator[Row]:
    """Yield the rows, repeating a vertically merged cell, such as a listener's name, in each of its rows."""
    cell_indices = {column_index: index for index, column_index in enumerate(sheet.column_indices)}
    last_rows_by_origin = {
        (top, cell_indices[left]): bottom
        for (top, left), (bottom, _) in sheet.merged_ranges
        if bottom > top and left in cell_indices
    }
    merged_columns = {index for _, index in last_rows_by_origin}
    merged_cells: dict[int, tuple[int, str]] = {}  # by cell index: the merge's last row and its text
    for row_index, values in sheet.iter_rows():
        cells = [value if isinstance(value, str) else _format_cell(value) for value in values]
        for index in merged_columns:
            if last_row := last_rows_by_origin.get((row_index, index)):
                merged_cells[index] = last_row, cells[index]
            elif index in merged_cells and row_index <= merged_cells[index][0]:
                cells[index] = merged_cells[index][1]
        yield row_index + 1, cells


def _read_json_lists(path: Path) -> list[list[Any]]:
    """Return the top-level list of records, or the lists that are values of the top-level object."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix.lower() != ".json":  # JSON Lines, joined so that errors keep their line numbers
            lines = (f"{line}," if line.strip() else "" for line in text.split("\n"))
            text = "[" + "\n".join(lines).rstrip(",\n") + "]"
        document = json.loads(text)
    except UnicodeDecodeError as error:
        raise _make_encoding_error(path) from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from error
    candidates = document.values() if isinstance(document, dict) else [document]
    return [candidate for candidate in candidates if isinstance(candidate, list)]


def _read_record_rows(records: list[Any]) -> Generator[Row]:
    """Yield objects as rows under a header (row 0) of all their keys, and other values as they are."""
    keys = list({key: None for record in records if isinstance(record, dict) for key in record})
    if keys:
        yield 0, keys
    for row_number, record in enumerate(records, 1):
        if isinstance(record, dict):
            yield row_number, [_format_cell(record.get(key)) for key in keys]
        else:
            yield (
                row_number,
                [_format_cell(value) for value in (record if isinstance(record, list) else [record])],
            )


def _format_cell(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return str(value)
