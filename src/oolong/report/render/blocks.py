"""The building blocks of a report. The HTML page, the terminal text and every export are written from them."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from oolong.report.statistics.bootstrap import ALPHA, Estimate
from oolong.report.statistics.panels import FLAGS, Cell

MAIN = "main"  # the name of the table and the figure that are made for a paper
SMALLEST_SHOWN_P = 0.001
ONE_SEED = "†"
INTERVAL_NOTE = "Brackets hold 95% intervals."
# Every mark that can follow a number, and its meaning for the legend.
MARKS = {
    ONE_SEED: "only one seed, so the interval covers the variation over examples but not over seeds",
    "*": "it differs significantly from zero, after Holm's correction",
    **FLAGS,
}


@dataclass(frozen=True)
class Number:
    """A number in a table. It stays unrounded until an output format applies `style`."""

    value: float
    style: str = "z.3f"  # a format specification
    estimate: Estimate | None = None  # its 95% interval is shown in brackets
    marks: str = ""  # characters from MARKS
    shade: float | None = None  # the darkness of its cell in a heat map, from 0 to 1
    is_brief: bool = False  # only the CSV file gives its interval

    @classmethod
    def of(cls, estimate: Estimate, style: str = "z.3f", marks: str = "") -> "Number":
        if estimate.seeds == 1:
            marks = ONE_SEED + marks
        if estimate.is_stale and "s" not in marks:
            marks += "s"
        return cls(estimate.mean, style, estimate, marks)

    @property
    def digits(self) -> str:
        return format(self.value, self.style)

    @property
    def interval(self) -> str:
        """The interval in the form "[low, high]", or "" if there is none."""
        if self.is_brief or not self.estimate:
            return ""
        return f"[{self.estimate.low:{self.style}}, {self.estimate.high:{self.style}}]"

    def __str__(self) -> str:
        return " ".join(filter(None, [self.digits, self.interval, self.marks]))


class PValue(Number):
    """A p-value, which is never rounded to zero."""

    @property
    def digits(self) -> str:
        return f"<{SMALLEST_SHOWN_P}" if self.value < SMALLEST_SHOWN_P else super().digits


Entry = Number | str  # the content of a table cell


def number(value: float | None, style: str = "z.3f") -> Entry:
    """Return the value as a table entry, which is blank for None."""
    return "" if value is None else Number(value, style)


def estimates_in(row: Sequence[Entry]) -> list[Estimate]:
    return [entry.estimate for entry in row if isinstance(entry, Number) and entry.estimate]


def score_of(cell: Cell) -> Entry:
    """Return the cell's score as a table entry, or a word that says why it has none."""
    if cell.score:
        return Number.of(cell.score, marks=cell.flags)
    if "n" in cell.flags:
        return "undefined"
    return "diverged" if "d" in cell.flags and "i" not in cell.flags else "missing"


def drop_of(cell: Cell) -> Entry:
    """Return the cell's drop as a table entry, marked * if it is significant."""
    is_significant = cell.p_value is not None and cell.p_value < ALPHA
    return Number.of(cell.drop, marks="*" if is_significant else "") if cell.drop else ""


@dataclass(frozen=True)
class Table:
    """A table, which is shown on the page and exported as LaTeX, Markdown and CSV."""

    name: str  # its file names are made from this
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Entry]]
    caption: str = ""
    footer: Sequence[Entry] = ()
    folded: bool = False  # collapsed on the page until it is clicked
    printed: bool = False  # also printed in the terminal
    is_stale: bool = False  # set by `stale.with_warning`

    @property
    def all_rows(self) -> list[list[Entry]]:
        """The rows and the footer, padded to the length of the header."""
        rows = [*self.rows, self.footer] if self.footer else self.rows
        return [[*row, *[""] * (len(self.header) - len(row))] for row in rows]

    @property
    def is_main(self) -> bool:
        """Whether it is the main table, whose first column holds the headings of its blocks."""
        return self.name == MAIN

    @property
    def columns(self) -> Sequence[str]:
        """The header that goes with the rows of `blocks`."""
        return self.header[1:] if self.is_main else self.header

    @property
    def blocks(self) -> list[tuple[str, list[list[Entry]]]]:
        """Each block's heading, which may be empty, and its rows. Only the main table has several."""
        if not self.is_main:
            return [("", self.all_rows)]
        body = itertools.groupby(self.rows, lambda row: str(row[0]))
        blocks = [(heading, [list(row[1:]) for row in rows]) for heading, rows in body]
        return [*blocks, ("", [self.all_rows[-1][1:]])] if self.footer else blocks

    @property
    def note(self) -> str:
        """The caption, and the meaning of each mark in the table. The main table's caption already has those."""
        return self.caption if self.is_main else f"{self.caption} {legend(marks_in(self.rows))}".strip()


def marks_in(rows: Iterable[Sequence[Entry]]) -> str:
    return "".join(entry.marks for row in rows for entry in row if isinstance(entry, Number))


def legend(used: str) -> str:
    """Explain each of these marks."""
    return " ".join(f'Marked "{mark}": {meaning}.' for mark, meaning in MARKS.items() if mark in used)


@dataclass(frozen=True)
class Figure:
    """A chart, which is shown on the page and exported as SVG, PDF and PNG."""

    name: str  # its file names are made from this
    title: str
    caption: str
    height: float  # in inches
    draw: Callable[[Any], None]  # draws the chart on a matplotlib figure
    folded: bool = False  # collapsed on the page until it is clicked
    on_page: bool = True  # False if it is only exported, because the page shows the same data as a table
    fits_column: bool = True  # it stays legible in one column of a two-column paper


@dataclass(frozen=True)
class Section:
    """A titled part of the report. Its paragraphs come first, then its tables and figures."""

    title: str
    blocks: Sequence[Table | Figure] = ()
    paragraphs: Sequence[str] = ()
    printed: bool = False  # its paragraphs are also printed in the terminal
    files: Mapping[str, str] = field(default_factory=dict)  # the text of its CSV files, by name
