"""Excel workbooks: choosing a sheet, and reading its cell values."""

import datetime
import functools
import io
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from oolong.common.cache import file_digest
from oolong.common.errors import InputError, first_line, unknown_name
from oolong.data.formats.header import SNIFFED_LINES, Grid, Layout, Sample, find_header, normalize_name, read_header
from oolong.data.formats.text_files import open_binary

MAX_UNPACKED_BYTES = 1_000_000_000
MAX_ROWS = 1_048_576  # Excel's own limit

Rows = list[tuple[int, list[Any]]]


class Formula(str):
    """The text of a formula that has no stored result, because no spreadsheet program has computed it."""


def open_sheet(path: Path, layout: Layout, wanted: Sequence[str]) -> Grid:
    """Open the sheet that `layout` names, or else the only one that has the `wanted` columns."""
    sheets = _read_workbook(path, file_digest(path))
    samples = {name: _sample(rows) for name, rows in sheets.items() if rows}
    if layout.sheet is None:
        names = [name for name, rows in samples.items() if find_header(rows, wanted, layout.header).has_names]
        names = names or list(samples)
    elif not (names := [name for name in sheets if normalize_name(name) == normalize_name(layout.sheet)]):
        raise InputError(f"{path}: {unknown_name('sheet', layout.sheet, sheets)}")
    if len(names) > 1:
        raise InputError(f"{path}: it has the sheets {', '.join(names):.200}; choose one with `sheet`")
    if not names or names[0] not in samples:
        raise InputError(f"{path}: the {'sheet' if names else 'file'} has no rows")
    header = read_header(path, samples[names[0]], wanted, layout.header)

    def records() -> Iterator[tuple[int, list[Any]]]:
        for number, cells in sheets[names[0]]:
            if number >= header.line:
                yield number, cells + [""] * (len(header.columns) - len(cells))

    return Grid(header, records, Layout(header=header.has_header, sheet=names[0]))


def check_cells(cells: Sequence[object], used: Sequence[int], place: str) -> None:
    """Refuse a date or an uncomputed formula in the `used` columns or, if there are none, such a formula in any."""
    for cell in [cells[i] for i in used] or cells:
        if isinstance(cell, Formula):
            raise InputError(f"{place}: {cell:.40} is a formula with no value; save the file in a spreadsheet")
        if used and isinstance(cell, datetime.date | datetime.time | datetime.timedelta):
            raise InputError(f"{place}: the cell became the date {cell}; format it as text, and type it again")


def _sample(rows: Rows) -> Sample:
    """Return the first rows as strings, padded to the same width, for detecting the header."""
    width = max(len(cells) for _, cells in rows[:SNIFFED_LINES])
    return [(number, [*map(str, cells)] + [""] * (width - len(cells))) for number, cells in rows[:SNIFFED_LINES]]


@functools.lru_cache(maxsize=2)  # openpyxl is slow, and a table is opened several times
def _read_workbook(path: Path, _digest: str) -> dict[str, Rows]:
    """Read every sheet, replacing formulas with their stored results. `_digest` only serves as a cache key."""
    with open_binary(path) as file:
        content = io.BytesIO(file.read())
    try:
        if sum(entry.file_size for entry in zipfile.ZipFile(content).infolist()) > MAX_UNPACKED_BYTES:
            raise ValueError(f"over {MAX_UNPACKED_BYTES:,} bytes unpacked")
        sheets = _read_cells(content, computed=False)
        if any(isinstance(cell, Formula) for rows in sheets.values() for cells in rows.values() for cell in cells):
            for name, rows in _read_cells(content, computed=True).items():
                for number, values in rows.items():
                    pairs = zip(sheets[name][number], values, strict=True)
                    sheets[name][number] = [written if value is None else value for written, value in pairs]
    except Exception as error:  # zip, XML and openpyxl each raise their own exception types
        raise InputError(f"{path}: not a readable workbook ({first_line(error)}); save it as .xlsx or CSV") from None
    return {name: _trimmed(rows) for name, rows in sheets.items()}


def _read_cells(content: io.BytesIO, computed: bool) -> dict[str, dict[int, list[Any]]]:
    """Return the cells by sheet name and row number, with formulas as their results if `computed` is set."""
    from openpyxl import load_workbook
    from openpyxl.utils.escape import unescape

    def value(cell: Any) -> Any:
        if cell.data_type == "f":
            return Formula(cell.value)
        if cell.data_type == "str" and cell.value is None:  # a formula whose result is an empty string
            return ""
        return unescape(cell.value) if isinstance(cell.value, str) else cell.value

    sheets: dict[str, dict[int, list[Any]]] = {}
    with warnings.catch_warnings(action="ignore"):  # openpyxl warns about styles and extensions
        for sheet in load_workbook(content, read_only=True, data_only=computed).worksheets:
            sheet.reset_dimensions()  # some programs declare too few rows
            rows = sheets[sheet.title] = {}
            for number, cells in enumerate(sheet.iter_rows(), 1):
                if number > MAX_ROWS:
                    raise ValueError(f"over {MAX_ROWS:,} rows")
                if cells:
                    rows[number] = [*map(value, cells)]
    return sheets


def _trimmed(rows: dict[int, list[Any]]) -> Rows:
    """Drop empty rows, trailing empty cells and leading empty columns."""
    texts = {number: ["" if cell is None else cell for cell in cells] for number, cells in rows.items()}
    filled = {number: [i for i, cell in enumerate(cells) if str(cell).strip()] for number, cells in texts.items()}
    left = min((columns[0] for columns in filled.values() if columns), default=0)
    return [(number, texts[number][left : columns[-1] + 1]) for number, columns in filled.items() if columns]
