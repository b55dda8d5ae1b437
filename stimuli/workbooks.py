"""Reading the sheets of a workbook as rows of values, and writing a frame as a workbook without loss.

calamine reads quickly, but allocates the whole rectangle around a sheet's cells. An `.xlsx` file in which a
distant cell makes that rectangle far larger than the content is streamed by openpyxl instead,
and such an `.ods` file is rejected.
"""

import math
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from babblelab.stimuli.errors import InputError
from babblelab.stimuli.files import write_atomically

if TYPE_CHECKING:
    import pandas as pd

type CellRange = tuple[tuple[int, int], tuple[int, int]]  # the first and last (row, column), from 0

MAX_SHEET_ROWS = 1_048_575  # below the header
MAX_SHEET_COLUMNS = 16_384
WHITESPACE = re.compile(r"[\0- ]")
CREATOR = "babblelab"
MAX_PROPERTIES_BYTES = 65_536
MAX_CELL_LENGTH = 32_767  # in UTF-16 code units
MAX_EXACT_INTEGER = 10**15 - 1  # Excel keeps 15 significant digits
MAX_EMPTY_CELLS = 1_000_000  # calamine needs 32 bytes for each
XML_BYTES_PER_CELL = 4  # a filled cell needs over 20, so a sheet that is one fifth full counts as dense
XML_CHUNK_BYTES = 1 << 20
ARCHIVE_ERRORS = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)
XML_ERRORS = (
    SyntaxError,
    LookupError,
    ValueError,
    TypeError,
)  # openpyxl has no exception for invalid content
CELL_COLUMN = re.compile(rb' r="([A-Z]+)')
ROW_NUMBER = re.compile(rb'row [^>]*?\br="(\d+)')
MERGED_RANGE = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
ODS_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"
# ECMA-376 (ST_Xstring) writes a character as _xHHHH_, and so must escape text that already has that form.
ESCAPED_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
SURROGATE = re.compile(r"[\ud800-\udfff]")


@dataclass(frozen=True)
class Sheet:
    """A visible sheet.

    Attributes:
        iter_rows: Yields each row's index, from 0, and its values. Empty rows may be omitted.
        column_indices: The sheet's column for each value of a row, from 0.
        merged_ranges: The merged cells.
    """

    iter_rows: Callable[[], Iterable[tuple[int, list[Any]]]]
    column_indices: list[int]
    merged_ranges: list[CellRange]


def read_sheets(path: Path) -> list[Sheet]:
    """Return the visible sheets that have any cell."""
    from python_calamine import CalamineError

    try:
        if path.suffix.lower() == ".ods":
            _check_ods_density(path)
        return _read_sparse_sheets(path) if _has_sparse_sheet(path) else _read_dense_sheets(path)
    except (CalamineError, *ARCHIVE_ERRORS, *XML_ERRORS) as error:
        raise InputError(f"{path} cannot be read as a workbook: {error}.") from error


def _read_dense_sheets(path: Path) -> list[Sheet]:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    def iter_rows(sheet: Any) -> Iterable[tuple[int, list[Any]]]:
        return enumerate(sheet.iter_rows())

    has_merge_info = path.suffix.lower() != ".ods"  # calamine does not report OpenDocument's merged cells
    with CalamineWorkbook.from_path(path) as workbook:
        sheets = [
            workbook.get_sheet_by_name(metadata.name, load_merged_cells=has_merge_info)
            for metadata in workbook.sheets_metadata
            if metadata.visible == SheetVisibleEnum.Visible
        ]
    return [
        Sheet(
            partial(iter_rows, sheet),
            list(range(sheet.start[1], sheet.end[1] + 1)),
            sheet.merged_cell_ranges if has_merge_info else [],
        )
        for sheet in sheets
        if sheet.start and sheet.end
    ]


def _has_sparse_sheet(path: Path) -> bool:
    """Measure each sheet from its cell references, since its declared dimension may be absent or wrong."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if "worksheets/" not in member.filename or not member.filename.endswith(".xml"):
                continue
            row_count, column_names = 0, set()
            with archive.open(member) as file:
                for chunk in _iter_xml_chunks(file):
                    row_count = max(row_count, max(map(int, ROW_NUMBER.findall(chunk)), default=0))
                    column_names.update(CELL_COLUMN.findall(chunk))
            column_count = max(map(_parse_column_name, column_names), default=0)
            if _is_sparse(row_count * column_count, member):
                return True
    return False


def _is_sparse(cell_count: int, member: zipfile.ZipInfo) -> bool:
    return cell_count > MAX_EMPTY_CELLS + member.file_size // XML_BYTES_PER_CELL


def _check_ods_density(path: Path) -> None:
    """Reject a sparse OpenDocument sheet, whose XML gives each run of equal rows or cells a repeat count."""
    from xml.etree.ElementTree import iterparse

    with zipfile.ZipFile(path) as archive, archive.open("content.xml") as file:
        member, row_count, column_count = archive.getinfo("content.xml"), 0, 0
        for _, element in iterparse(file):
            if element.tag == f"{ODS_TABLE}table":
                row_count = column_count = 0
            elif element.tag == f"{ODS_TABLE}table-row":
                row_count += int(element.get(f"{ODS_TABLE}number-rows-repeated", 1))
                ends = accumulate(int(cell.get(f"{ODS_TABLE}number-columns-repeated", 1)) for cell in element)
                filled_ends = [
                    end for end, cell in zip(ends, element, strict=True) if cell.get(ODS_VALUE_TYPE)
                ]
                column_count = max([column_count, *filled_ends])
                if filled_ends and _is_sparse(row_count * column_count, member):
                    raise InputError(
                        f"{path}: a sheet extends to row {row_count:,} and column {column_count:,}, but is "
                        "nearly empty. Delete its distant cells, or save it as .xlsx."
                    )
                element.clear()


def _parse_column_name(name: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(name)))


def _iter_xml_chunks(file: IO[bytes]) -> Iterator[bytes]:
    """Yield chunks that overlap, so that every tag is whole in at least one."""
    chunk = b""
    while block := file.read(XML_CHUNK_BYTES):
        yield (chunk := chunk[-1000:] + block)


def _read_sparse_sheets(path: Path) -> list[Sheet]:
    from openpyxl import load_workbook

    # openpyxl warns about each feature that it would not preserve on saving.
    with path.open("rb") as file, warnings.catch_warnings(action="ignore", category=UserWarning):
        workbook = load_workbook(file, read_only=True, data_only=True)
        sheets = [
            _read_sparse_sheet(path, worksheet)
            for worksheet in workbook.worksheets
            if worksheet.sheet_state == "visible"
        ]
    return [sheet for sheet in sheets if sheet.column_indices]


def _read_sparse_sheet(path: Path, worksheet: Any) -> Sheet:
    """Read only the rows and the columns that have a value."""
    from openpyxl.utils import range_boundaries
    from openpyxl.utils.escape import unescape

    worksheet.reset_dimensions()
    rows = {
        row_index: {
            column_index: unescape(value) if isinstance(value, str) else value
            for column_index, value in enumerate(values)
            if value is not None
        }
        for row_index, values in enumerate(worksheet.iter_rows(values_only=True))
        if values and values.count(None) < len(values)
    }
    column_indices = sorted({column_index for values in rows.values() for column_index in values})
    if len(rows) * len(column_indices) > MAX_EMPTY_CELLS + 100 * sum(map(len, rows.values())):
        raise InputError(
            f"{path}: the sheet {worksheet.title!r} has cells scattered over {len(rows):,} rows and "
            f"{len(column_indices):,} columns. Copy its table to a new workbook."
        )
    with worksheet._get_source() as file:  # a read-only worksheet does not report its merged cells
        references = {name for chunk in _iter_xml_chunks(file) for name in MERGED_RANGE.findall(chunk)}
    boundaries = (range_boundaries(reference.decode()) for reference in references)
    return Sheet(
        lambda: ((index, list(map(values.get, column_indices))) for index, values in rows.items()),
        column_indices,
        [((top - 1, left - 1), (bottom - 1, right - 1)) for left, top, right, bottom in boundaries],
    )


def is_own_workbook(path: Path) -> bool:
    """Return whether `write_workbook` created `path`. A spreadsheet keeps the creator when it saves."""
    if path.suffix.lower() != ".xlsx":
        return False
    with (
        suppress(KeyError, zipfile.BadZipFile, zlib.error),
        zipfile.ZipFile(path) as archive,
        archive.open("docProps/core.xml") as file,
    ):
        return f">{CREATOR}</dc:creator>".encode() in file.read(MAX_PROPERTIES_BYTES)
    return False


def write_workbook(path: Path, frame: pd.DataFrame) -> None:
    """Write `frame` atomically as an `.xlsx` file, with no text stored as a formula.

    Raises:
        InputError: A sheet cannot hold the frame's rows or columns, or one of its cells.
    """
    from openpyxl import Workbook
    from openpyxl.cell.cell import WriteOnlyCell

    for size, limit, unit in zip(
        frame.shape, (MAX_SHEET_ROWS, MAX_SHEET_COLUMNS), ("rows", "columns"), strict=True
    ):
        if size > limit:
            raise InputError(f"{path}: {size:,} {unit} do not fit on a sheet. Use .csv.")
    header = list(map(str, frame.columns))
    rows = [header.copy(), *frame.astype(object).where(frame.notna(), None).to_numpy().tolist()]
    for row_number, row in enumerate(rows, 1):
        for column_index, value in enumerate(row):
            try:
                row[column_index] = _encode_value(value)
            except ValueError as error:
                raise InputError(
                    f"{path}, row {row_number}: the cell in column {header[column_index][:40]!r} {error}. "
                    "Correct it, or use .csv or .json."
                ) from error

    def make_cell(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        cell = WriteOnlyCell(sheet, value)
        cell.data_type = "s"  # openpyxl would store "=..." as a formula
        return cell

    with write_atomically(path) as temporary_path:
        workbook = Workbook(write_only=True)
        workbook.properties.creator = CREATOR
        sheet = workbook.create_sheet()
        for row in rows:
            sheet.append(list(map(make_cell, row)))
        workbook.save(temporary_path)


def _encode_value(value: Any) -> Any:
    """Return a value that a cell stores exactly: as text if it has no exact numeric or date form."""
    if not isinstance(value, str):
        is_inexact = (
            (isinstance(value, float) and math.isinf(value))
            or (isinstance(value, int) and abs(value) > MAX_EXACT_INTEGER)
            or isinstance(value, list | tuple | dict)
            or getattr(value, "tzinfo", None)
        )
        if not is_inexact:
            return value
        value = str(value)
    if match := SURROGATE.search(value):
        raise ValueError(f"has the unpaired surrogate U+{ord(match[0]):04X}, which a workbook cannot store")
    pattern = WHITESPACE if value.isspace() else ESCAPED_CHARACTER  # readers drop text that is all whitespace
    text = pattern.sub(lambda match: f"_x{ord(match[0]):04X}_", value)
    if 2 * len(text) > MAX_CELL_LENGTH and (length := len(text.encode("utf-16-le")) // 2) > MAX_CELL_LENGTH:
        raise ValueError(f"needs {length:,} characters, but a workbook's limit is {MAX_CELL_LENGTH:,}")
    return text
