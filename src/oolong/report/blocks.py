"""What a report is made of. The page, the terminal and every export are written from the same blocks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from oolong.report.bootstrap import ALPHA, Estimate
from oolong.report.summary import FLAGS, Cell

ONE_SEED = "†"
MARKS = {
    ONE_SEED: "one seed, so ± is over examples alone and says nothing of other seeds",
    "*": "the drop differs from zero, after Holm's correction",
    **FLAGS,
}


@dataclass(frozen=True)
class Number:
    value: float
    style: str = "z.3f"
    margin: float | None = None
    marks: str = ""
    shade: float | None = None  # from 0 to 1, in a heat map

    @classmethod
    def of(cls, estimate: Estimate, style: str = "z.3f", marks: str = "") -> "Number":
        return cls(estimate.mean, style, estimate.margin, ONE_SEED * (estimate.seeds == 1) + marks)

    def __str__(self) -> str:
        margin = "" if self.margin is None else f" ±{self.margin:{self.style}}"
        return f"{self.value:{self.style}}{margin} {self.marks}".strip()


Entry = Number | str


def number(value: float | None, style: str = "z.3f") -> Entry:
    return "" if value is None else Number(value, style)


def score_of(cell: Cell) -> Entry:
    if cell.score:
        return Number.of(cell.score, marks=cell.flags)
    return "diverged" if "d" in cell.flags and "i" not in cell.flags else "missing"


def drop_of(cell: Cell) -> Entry:
    return Number.of(cell.drop, marks="*" * ((cell.p_value or 1) < ALPHA)) if cell.drop else ""


@dataclass(frozen=True)
class Table:
    name: str  # of its files
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Entry]]
    caption: str = ""
    footer: Sequence[Entry] = ()
    folded: bool = False  # closed on the page, until it is asked for
    printed: bool = False  # also in the terminal

    @property
    def all_rows(self) -> list[list[Entry]]:
        rows = [*self.rows, self.footer] if self.footer else self.rows
        return [[*row, *[""] * (len(self.header) - len(row))] for row in rows]

    @property
    def note(self) -> str:
        """The caption, and the meaning of each mark in the table."""
        return f"{self.caption} {legend(self.rows)}".strip()


def legend(rows: Iterable[Sequence[Entry]]) -> str:
    used = {mark for row in rows for entry in row if isinstance(entry, Number) for mark in entry.marks}
    return " ".join(f"{mark}: {meaning}." for mark, meaning in MARKS.items() if mark in used)


@dataclass(frozen=True)
class Figure:
    name: str
    title: str
    caption: str
    height: float  # in inches
    draw: Callable[[Any], None]  # on a matplotlib figure
    folded: bool = False
    on_page: bool = True  # or only exported, where the page has it as a table


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Table | Figure] = ()
    paragraphs: Sequence[str] = field(default_factory=list)
