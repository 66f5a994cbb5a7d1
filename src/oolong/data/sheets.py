"""Excel workbooks: choosing the sheet, and reading its cells as they were typed."""

import datetime
import functools
import io
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oolong.common.cache import file_digest
from oolong.common.errors import InputError, first_line, unknown_name
from oolong.data.header import SNIFFED_LINES, Header, Layout, Sample, find_header, normalize_name, read_header
from oolong.data.text import open_binary

MAX_UNPACKED = 1_000_000_000  # bytes
MAX_ROWS = 1_048_576  # Excel's own limit

Rows = list[tuple[int, list[Any]]]


class Formula(str):
    """One whose value no spreadsheet has computed."""


@dataclass(frozen=True)
class Sheet:
    path: Path
    name: str
    heading: Header
    rows: Rows

    def records(self, used: Sequence[int]) -> Iterator[tuple[int, list[Any]]]:
        """Each row that is not empty, with its number. The `used` columns must hold plain values."""
        heading, width = self.heading, len(self.heading.columns)
        for number, cells in self.rows:
            if number < heading.line + heading.has_header:
                continue
            place, cells = f"{self.path}, row {number}", cells + [""] * (width - len(cells))
            if len(cells) > width:
                raise InputError(f"{place}: it goes on beyond the {width} columns; name that column, or clear it")
            heading.refuse_repeat(cells, place)
            for cell in [cells[i] for i in used] or [cell for cell in cells if isinstance(cell, Formula)]:
                if isinstance(cell, Formula):
                    raise InputError(f"{place}: {cell:.40} is a formula with no value; save the file in a spreadsheet")
                if isinstance(cell, datetime.date | datetime.time | datetime.timedelta):
                    raise InputError(f"{place}: the cell became the date {cell}; format it as text, and type it again")
            yield number, cells


def open_sheet(path: Path, layout: Layout, wanted: Sequence[str]) -> Sheet:
    """The sheet that was named, or else the only one that has the `wanted` columns."""
    sheets = _read(path, file_digest(path))
    samples = {name: _sample(rows) for name, rows in sheets.items() if rows}
    if layout.sheet is None:
        names = [name for name, rows in samples.items() if find_header(rows, wanted, layout.header)[1][0]] or [*samples]
    elif not (names := [name for name in sheets if normalize_name(name) == normalize_name(layout.sheet)]):
        raise InputError(f"{path}: {unknown_name('sheet', layout.sheet, sheets)}")
    if len(names) > 1:
        raise InputError(f"{path}: it has the sheets {', '.join(names):.200}; choose one with `sheet`")
    if not names or names[0] not in samples:
        raise InputError(f"{path}: the {'sheet' if names else 'file'} has no rows")
    return Sheet(path, names[0], read_header(path, samples[names[0]], wanted, layout.header), sheets[names[0]])


def _sample(rows: Rows) -> Sample:
    width = max(len(cells) for _, cells in rows[:SNIFFED_LINES])
    return [(number, [*map(str, cells)] + [""] * (width - len(cells))) for number, cells in rows[:SNIFFED_LINES]]


@functools.lru_cache(maxsize=2)  # openpyxl is slow, and a table is opened several times
def _read(path: Path, _digest: str) -> dict[str, Rows]:
    with open_binary(path) as file:
        content = io.BytesIO(file.read())
    try:
        if sum(entry.file_size for entry in zipfile.ZipFile(content).infolist()) > MAX_UNPACKED:
            raise ValueError(f"over {MAX_UNPACKED:,} bytes unpacked")
        sheets = _cells(content, computed=False)
        if any(isinstance(cell, Formula) for rows in sheets.values() for cells in rows.values() for cell in cells):
            for name, rows in _cells(content, computed=True).items():
                for number, values in rows.items():
                    pairs = zip(sheets[name][number], values, strict=True)
                    sheets[name][number] = [written if value is None else value for written, value in pairs]
    except Exception as error:  # zip, XML and openpyxl each fail in ways of their own
        raise InputError(f"{path}: no workbook opens from it ({first_line(error)}); save it as .xlsx or CSV") from None
    return {name: _trimmed(rows) for name, rows in sheets.items()}


def _cells(content: io.BytesIO, computed: bool) -> dict[str, dict[int, list[Any]]]:
    from openpyxl import load_workbook
    from openpyxl.utils.escape import unescape

    def value(cell: Any) -> Any:
        if cell.data_type == "f":
            return Formula(cell.value)
        if cell.data_type == "str" and cell.value is None:  # a formula that gives an empty text
            return ""
        return unescape(cell.value) if isinstance(cell.value, str) else cell.value

    sheets: dict[str, dict[int, list[Any]]] = {}
    with warnings.catch_warnings(action="ignore"):  # about styles and extensions
        for sheet in load_workbook(content, read_only=True, data_only=computed).worksheets:
            sheet.reset_dimensions()  # some writers state too few rows
            rows = sheets[sheet.title] = {}
            for number, cells in enumerate(sheet.iter_rows(), 1):
                if number > MAX_ROWS:
                    raise ValueError(f"over {MAX_ROWS:,} rows")
                if cells:
                    rows[number] = [*map(value, cells)]
    return sheets


def _trimmed(rows: dict[int, list[Any]]) -> Rows:
    """Without empty rows, empty cells at the end of a row, and empty columns to the left."""
    texts = {number: ["" if cell is None else cell for cell in cells] for number, cells in rows.items()}
    filled = {number: [i for i, cell in enumerate(cells) if str(cell).strip()] for number, cells in texts.items()}
    left = min((own[0] for own in filled.values() if own), default=0)
    return [(number, texts[number][left : own[-1] + 1]) for number, own in filled.items() if own]
