"""`Split`: the files of one split of a task, and which of their columns and rows to read."""

import math
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

from oolong.common.errors import InputError
from oolong.data.header import Layout
from oolong.data.tables import Column, file_keys


@dataclass(frozen=True)
class RowRange:
    """Selects the first or the last rows of a split. The first 80% and the last 20% cover it without overlap."""

    last: bool
    amount: int | str  # a count, or a percentage such as "20%"

    def of(self, units: int) -> range:
        """Return the selected indices, out of `units` rows or groups of rows."""
        if isinstance(self.amount, str):
            share = Fraction(self.amount.removesuffix("%")) / 100
            boundary = math.floor(units * (1 - share if self.last else share))
        elif self.amount > units:
            raise InputError(f"it has only {units:,}, not the {self.amount:,} asked for")
        else:
            boundary = units - self.amount if self.last else self.amount
        return range(boundary, units) if self.last else range(boundary)


@dataclass(frozen=True)
class Split:
    paths: tuple[Path, ...]
    text: tuple[Column, ...] = ()  # if empty, the default columns of the task's kind
    label: Column | None = None
    layout: Layout = field(default_factory=Layout)
    aliases: dict[str, str] = field(default_factory=dict)  # other spellings of class names
    decimal: str | None = None  # the decimal mark of regression labels
    only: tuple[str, str] | None = None  # (column, value): keep only the rows that have this value
    targets: tuple[Path, ...] = ()  # files of references, aligned line by line with the single file in `paths`
    part: RowRange | None = None
    language: str | None = None  # for the parser, if it differs from the task's
    sentence: Column | None = None  # for a tagging table with one word in each row: the column of sentence ids
    skip_bad_rows: bool = False

    def identity(self) -> list[object]:
        """Return everything that decides the split's examples, for hashing. Files are identified by their content."""
        files = [file_keys(paths, self.layout.encoding) for paths in (self.paths, self.targets)]
        rows: list[object] = [self.only, self.part and {"last": self.part.last, "amount": self.part.amount}]
        # Keys that were added after the first release count only when they are set.
        rows += [] if self.sentence is None else [{"sentence": self.sentence}]
        rows += [{"skip_bad_rows": True}] if self.skip_bad_rows else []
        return [files, self.text, self.label, self.layout.key_fields(), self.aliases, self.decimal, rows]
