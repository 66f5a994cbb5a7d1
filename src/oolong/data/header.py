"""Where a table begins: any title, the header, and the first row."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field

from oolong.common.errors import InputError
from oolong.common.options import Options

SNIFFED_LINES = 200
MAX_COLUMNS = 16_384  # as in a spreadsheet
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")

Sample = list[tuple[int, list[str]]]  # the opening rows that are not empty, each with its number


class Layout(Options):
    """How a table is written. What is left out is worked out from the file."""

    delimiter: Literal[",", ";", "\t", "|"] | None = None
    quoting: bool | None = None
    header: bool | None = None
    sheet: str | None = Field(default=None, coerce_numbers_to_str=True)

    def key_fields(self) -> dict[str, object]:
        sheet = {} if self.sheet is None else {"sheet": self.sheet}
        return {"delimiter": self.delimiter, "quoting": self.quoting, "header": self.header, **sheet}


class Header(NamedTuple):
    columns: list[str]
    has_header: bool
    titles: list[str]  # lines above the header
    line: int  # of the header, or else of the first row

    def refuse_repeat(self, cells: Sequence[object], place: str) -> None:
        if (
            self.has_header
            and len(self.columns) > 1
            and str(cells[0]).strip().casefold() == normalize_name(self.columns[0])
        ):
            pairs = zip(cells, self.columns, strict=False)
            if all(normalize_name(str(cell)) == normalize_name(name) for cell, name in pairs):
                raise InputError(f"{place}: the header again, as when files are joined; delete it")


def normalize_name(name: str) -> str:
    """A name without the differences that people don't mean: case, stray spaces, and forms of one letter."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("\u200b", "").casefold().split())


def check_width(path: Path, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{path}: over {MAX_COLUMNS:,} columns; keep only those that are needed")


def find_header(rows: Sample, wanted: Sequence[str], header: bool | None) -> tuple[int, tuple[bool, float]]:
    """The first row of the table proper, whether it has the `wanted` names, and how regular the rest is."""
    width = Counter(len(cells) for _, cells in reversed(rows)).most_common(1)[0][0]
    names = {normalize_name(name) for name in wanted}
    named = [i for i, (_, cells) in enumerate(rows) if names and names <= set(map(normalize_name, cells))]
    # A title, even one that a spreadsheet padded with delimiters, fills a single cell.
    full = [i for i, (_, cells) in enumerate(rows) if sum(map(bool, map(str.strip, cells))) >= min(width, 2)]
    wide = [i for i in full[:20] if len(rows[i][1]) == width]
    unnamed_index = len(rows[0][1]) == width == 2 and not rows[0][1][0]  # as pandas writes
    first = (named or wide or [0])[0] if header is not False and (named or not unnamed_index) else 0
    regular = sum(len(cells) == len(rows[first][1]) for _, cells in rows[first:]) / len(rows)
    return first, (bool(named), regular * (1 if len(rows[first][1]) > 1 else 0.6))


def read_header(path: Path, rows: Sample, wanted: Sequence[str], header: bool | None) -> Header:
    first, _ = find_header(rows, wanted, header)
    (line, cells), below = rows[first], [cells for _, cells in rows[first + 1 :]]
    check_width(path, len(cells))
    for number, row in rows[:first]:
        if _looks_like_data(row, below):
            raise InputError(
                f"{path}, line {number}: a row comes before the header on line {line}; move that to the top"
            )
    if header is None:
        is_numbering = len(cells) > 1 and cells == [*map(str, range(len(cells)))]  # as pandas writes
        header = bool(wanted or first) or is_numbering or not _looks_like_data(cells, below)
    columns = [cell.strip() for cell in cells] if header else [*map(str, range(len(cells)))]
    used = max((i for _, row in rows[first:] for i, cell in enumerate(row) if cell.strip()), default=0)
    return Header(columns[: used + 1], header, [" ".join(row).strip() for _, row in rows[:first]], line)


def _looks_like_data(row: list[str], others: list[list[str]]) -> bool:
    """Whether a row has the others' shape, and shares a value or a column of numbers with them."""
    folded = [*map(normalize_name, row)]
    alike = [own for other in others if len(other) == len(row) and (own := [*map(normalize_name, other)]) != folded]
    return len(row) > 1 and any(
        cell and (cell in column or all(map(_NUMBER.fullmatch, [cell, *column])))
        for cell, *column in (zip(folded, *alike, strict=True) if alike else ())
    )
