"""Reading and writing tables as DataFrames: CSV, TSV, workbooks and JSON, as users save them.

Every cell is read as text and an empty cell as "", so that responses such as "null" and "true" are preserved.
A frame's index holds the row numbers that the user sees, for error messages. pandas is imported on first use.

Every CSV and TSV file is written here, with its formulas escaped. Reading reverses the escape exactly.
"""

import csv
import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import batched, chain, count, filterfalse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from babblelab.stimuli.errors import InputError
from babblelab.stimuli.files import write_atomically
from babblelab.stimuli.table_parsing import (
    JSON_SUFFIXES,
    make_default_column_name,
    normalise_column_name,
    open_table,
)
from babblelab.stimuli.workbooks import is_own_workbook, write_workbook

if TYPE_CHECKING:
    import pandas as pd

BLOCK_ROWS = 200  # a small block stays in the CPU cache and in the garbage collector's youngest generation
MAX_CACHED_CELLS = 100_000
FORMULA_SIGNS = r"=+\-@\uff1d\uff0b\uff0d\uff20"  # East Asian spreadsheets also accept the full-width forms
# A formula can start at the start of a cell, and after a character at which a spreadsheet that assumes
# another separator splits the cell. Apostrophes are skipped in matching, which makes the escape reversible.
FORMULA_POSITIONS = (
    (r"\A", rf"(?='*[\t\r\n]|['\s\0]*[{FORMULA_SIGNS}])"),
    (r"(?<=[;\t\r\n])", rf"(?=(?:['\"\0]|[^\S\t\r\n])*+[{FORMULA_SIGNS}])"),
)
FORMULA_START = re.compile("|".join(before + after for before, after in FORMULA_POSITIONS))
FORMULA_ESCAPE = re.compile("|".join(f"{before}'{after}" for before, after in FORMULA_POSITIONS))
FORMULA_CHARACTER = re.compile(rf"[\t\r\n{FORMULA_SIGNS}]")
SIGNED_NUMBER = re.compile(r" *[+-](?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d+)? *", re.ASCII)

MISSING_VALUES = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "."})
FALSE_VALUES = frozenset(
    {"", "0", "0.0", "0,0", "false", "no", "n", "f", "na", "n/a", "nan", "none", "null", "-"}
) | {"falsch", "faux", "falso", "onwaar"}  # spreadsheets translate FALSE
NUMBER_PATTERNS = {
    decimal_mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group_mark} ']\d{{3}})+(?!.*e))"
        rf"(?:[{decimal_mark}]\d*)?|[{decimal_mark}]\d+)(?:e[+-]?\d+)?"
    )
    for decimal_mark, group_mark in (".,", ",.")
}
ASCII_EQUIVALENTS = str.maketrans({"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u2019": "'"})


def read_table(
    path: Path | str,
    required: Sequence[str] = (),
    *,
    known: Iterable[str] = (),
    alternatives: Sequence[Sequence[str]] = (),
    verbatim: Collection[str] = ("response",),
) -> pd.DataFrame:
    """Read a table, with every cell as text.

    Blank rows, repeats of the header and a final row of totals are dropped, but no empty response is.
    The apostrophes with which `write_table` escapes formulas are removed.

    Args:
        path: A delimited text file, a workbook or a JSON file.
        required: The columns that identify the header. They are matched regardless of case, spaces and
            punctuation, and returned in this spelling.
        known: Optional columns, matched in the same way. All other columns keep the file's spelling.
        alternatives: Sets of columns to try in turn if no header has the `required` ones.
        verbatim: The columns whose cells keep their surrounding spaces.

    Returns:
        A frame indexed by row number. `frame.attrs["required"]` is the set of columns that matched.

    Raises:
        InputError: The file is missing, too large or malformed, or has no such header.
    """
    import numpy as np
    import pandas as pd

    layouts = [required, *alternatives] if required or not alternatives else alternatives
    table = open_table(Path(path), layouts, known)
    # Each distinct cell is stored once, under an integer code, so that a million rows need little memory.
    codebook: dict[str, int] = defaultdict(count().__next__)
    row_numbers: list[int] = []
    code_blocks = [np.empty(0, np.int32)]
    for block in batched(table.iter_rows(), BLOCK_ROWS, strict=False):
        block_numbers, block_rows = zip(*block, strict=True)
        row_numbers += block_numbers
        code_blocks.append(np.fromiter(map(codebook.__getitem__, chain.from_iterable(block_rows)), np.int32))
    codes_by_column = np.concatenate(code_blocks).reshape(-1, len(table.columns)).T
    unescape = get_unescaper(table.path)
    raw_values = pd.array(list(map(unescape, codebook)), dtype=str)
    clean_values = pd.array([clean_cell(cell, unescape) for cell in codebook], dtype=str)
    names = list(map(unescape, table.columns))
    index, columns = pd.Index(np.fromiter(row_numbers, np.int64)), {}
    for column_number, (name, codes) in enumerate(zip(names, codes_by_column, strict=True), 1):
        column = pd.Series((raw_values if name in verbatim else clean_values).take(codes), index, copy=False)
        if name != make_default_column_name(column_number) or (column != "").any():
            columns[name] = column
    frame = pd.DataFrame(columns, copy=False)
    frame.attrs["required"] = table.required
    return frame


def find_column(frame: pd.DataFrame, name: str) -> str | None:
    """Return the frame's column that matches `name` regardless of case, spaces and punctuation."""
    if name in frame.columns:
        return name
    key = normalise_column_name(name)
    return next((column for column in frame.columns if normalise_column_name(str(column)) == key), None)


def to_numbers(column: pd.Series, source: Path | str) -> pd.Series:
    """Convert a column of text to floats.

    The whole column determines whether the decimal mark is a point or a comma. If it fits both, "1,234" is
    rejected as ambiguous, and so is "1.234" among three-digit integers or in a column of milliseconds.

    Args:
        column: A column from `read_table`.
        source: The file to name in error messages.

    Returns:
        The values, with NaN for empty cells and for "NA" and its variants.

    Raises:
        InputError: A cell is not a number, or its decimal mark is inconsistent or ambiguous.
    """
    import numpy as np
    import pandas as pd

    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)
    codes, cells = pd.factorize(column.fillna(""))
    texts = [str(cell).strip().lower().translate(ASCII_EQUIVALENTS) for cell in cells.tolist()]

    def make_error(code: int, cause: str) -> InputError:
        row_number = column.index[np.argmax(codes == code)]
        return InputError(f"{source}, row {row_number}: {column.name} is {cells[code]!r}, which {cause}.")

    point_values, comma_values = _parse_numbers(texts, "."), _parse_numbers(texts, ",")
    fits_point, fits_comma = None not in point_values, None not in comma_values
    if not fits_point and not fits_comma:
        for code, values in enumerate(zip(point_values, comma_values, strict=True)):
            if values == (None, None):
                raise make_error(code, "is not a number")
        code = max(point_values.index(None), comma_values.index(None))
        raise make_error(code, "has another decimal mark than the rows above")
    if fits_point and fits_comma and (index := _find_ambiguous_number(texts, str(column.name))) is not None:
        raise make_error(
            index, "may have a decimal mark or a thousands separator. Save it with no such separator"
        )
    numbers = np.array(point_values if fits_point else comma_values, dtype=float)
    return pd.Series(numbers[codes], column.index, name=column.name)


def _parse_numbers(texts: Iterable[str], decimal_mark: str) -> list[float | None]:
    """Return each text's value under `decimal_mark`, or None where it is not a number."""
    translation = str.maketrans({**dict.fromkeys(".,' "), decimal_mark: "."})
    is_number = NUMBER_PATTERNS[decimal_mark].fullmatch
    return [
        float(text.translate(translation))
        if is_number(text)
        else math.nan
        if text in MISSING_VALUES
        else None
        for text in texts
    ]


def _find_ambiguous_number(texts: list[str], column_name: str) -> int | None:
    """Return the index of a text with two plausible values, in a column that fits both decimal marks."""
    expects_hundreds = column_name.endswith("_ms") or any(text.isdigit() and len(text) == 3 for text in texts)
    pattern = re.compile(r",|^\d{1,2}\." if expects_hundreds else ",")
    return next((index for index, text in enumerate(texts) if pattern.search(text)), None)


def escape_formula(text: str) -> str:
    """Insert an apostrophe wherever a spreadsheet could start a formula. A number is returned unchanged."""
    if not FORMULA_CHARACTER.search(text) or SIGNED_NUMBER.fullmatch(text):
        return text
    return FORMULA_START.sub("'", text)


def unescape_formula(text: str) -> str:
    """Invert `escape_formula`. An apostrophe before anything but a formula, as in "'tis", is kept."""
    return FORMULA_ESCAPE.sub("", text) if "'" in text else text


def get_unescaper(path: Path) -> Callable[[str], str]:
    """Return the identity for JSON and for our own workbooks. Any other may have been converted from CSV."""
    return str if path.suffix.lower() in JSON_SUFFIXES or is_own_workbook(path) else unescape_formula


def clean_cell(cell: str, unescape: Callable[[str], str]) -> str:
    """Remove a cell's escapes, and the spaces on either side of them."""
    return unescape(cell.lstrip(" ")).strip()


def _find_escapes(cells: Iterable[Any]) -> dict[str, str]:
    """Return the escaped form of each distinct text among `cells` that needs one."""
    texts = filter(FORMULA_CHARACTER.search, {cell for cell in cells if isinstance(cell, str)})
    return {text: escaped for text in texts if (escaped := escape_formula(text)) != text}


def get_writable_suffix(path: Path) -> str:
    """Return the suffix in lower case, rejecting the workbook formats that can only be read."""
    if path.suffix.lower() in (".xls", ".xlsm", ".ods"):
        raise InputError(f"{path}: cannot write a table of this kind. Use .csv, .tsv, .xlsx or .json.")
    return path.suffix.lower()


def write_table(path: Path | str, frame: pd.DataFrame, *, raw: bool = False) -> None:
    """Write a table atomically, without the index, so that `read_table` returns the same text.

    Args:
        path: The file, whose suffix selects .xlsx, .json, .jsonl, .tsv or else CSV.
        frame: The table.
        raw: Do not escape formulas in CSV and TSV. Such a file is unsafe to open in a spreadsheet.

    Raises:
        InputError: The format cannot be written, or cannot hold the table.
    """
    _write_frame(Path(path), frame, "utf-8", raw)


def write_spreadsheet(path: Path | str, frame: pd.DataFrame) -> None:
    """Write as `write_table` does, with the byte-order mark that Excel needs to recognise UTF-8."""
    _write_frame(Path(path), frame, "utf-8-sig", raw=False)


def write_delimited_rows(
    path: Path,
    batches: Iterable[Sequence[Sequence[Any]]],
    *,
    byte_order_mark: bool = False,
    raw: bool = False,
) -> int:
    """Stream batches of rows to a CSV or TSV file as `write_table` writes them, and return the row count."""
    row_count, encoding = 0, "utf-8-sig" if byte_order_mark else "utf-8"
    safe_cells: set[Any] = set()
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", encoding=encoding, newline="") as file,
    ):
        writer = csv.writer(file, delimiter=_get_separator(path))
        for batch in batches:
            writer.writerows(batch if raw else _escape_rows(batch, safe_cells))
            row_count += len(batch)
    return row_count


def _get_separator(path: Path) -> str:
    return "\t" if path.suffix.lower() == ".tsv" else ","


def _escape_rows(rows: Sequence[Sequence[Any]], safe_cells: set[Any]) -> Iterable[Iterable[Any]]:
    """Escape the formulas in `rows`. `safe_cells` caches the cells that are known to need no escape."""
    if len(safe_cells) > MAX_CACHED_CELLS:
        safe_cells.clear()
    unchecked_rows = list(filterfalse(safe_cells.issuperset, rows))
    new_cells = set(chain.from_iterable(unchecked_rows)) - safe_cells
    escapes = _find_escapes(new_cells)
    safe_cells.update(new_cells.difference(escapes))
    if not escapes:
        return rows
    return (row if safe_cells.issuperset(row) else [escapes.get(cell, cell) for cell in row] for row in rows)


def _escape_frame(frame: pd.DataFrame) -> pd.DataFrame:
    import pandas as pd

    frame = frame.rename(columns=_find_escapes(frame.columns))
    for index, (_, column) in enumerate(list(frame.items())):
        if pd.api.types.is_numeric_dtype(column):
            continue
        if escapes := _find_escapes((column if column.dtype == object else column.unique()).tolist()):
            cells = [escapes.get(cell, cell) if isinstance(cell, str) else cell for cell in column.tolist()]
            frame.isetitem(index, pd.Series(cells, frame.index, dtype=object))
    return frame


def _write_frame(path: Path, frame: pd.DataFrame, encoding: str, raw: bool) -> None:
    suffix = get_writable_suffix(path)
    if suffix == ".xlsx":
        write_workbook(path, frame)
        return
    with write_atomically(path) as temporary_path:
        if suffix in JSON_SUFFIXES:
            frame.to_json(temporary_path, orient="records", lines=suffix != ".json", double_precision=15)
        else:
            (frame if raw else _escape_frame(frame)).to_csv(
                temporary_path,
                sep=_get_separator(path),
                index=False,
                encoding=encoding,
                lineterminator="\r\n",  # RFC 4180's, with which the csv module also quotes a lone "\r"
                compression=None,
            )
