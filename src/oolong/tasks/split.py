"""`Split`: the files of one split of a task, and which of their columns and rows to read."""

import math
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path

from oolong.common.cache import disk_cached
from oolong.common.errors import InputError
from oolong.data.formats.header import Layout
from oolong.data.formats.tables import Column, file_keys, format_of, open_table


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
    paths: tuple[Path, ...]  # empty for the training set of a task that has none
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
    others: tuple["Split", ...] = ()  # further sources of a training set, each with its own options

    @property
    def sources(self) -> tuple["Split", ...]:
        return (replace(self, others=()), *self.others)

    def identity(self) -> list[object]:
        """Return everything that decides the split's examples, for hashing. Files are identified by their content."""
        files = [file_keys(paths, self.layout.encoding) for paths in (self.paths, self.targets)]
        rows: list[object] = [self.only, self.part and {"last": self.part.last, "amount": self.part.amount}]
        # Keys that were added after the first release count only when they are set.
        rows += [] if self.sentence is None else [{"sentence": self.sentence}]
        rows += [{"skip_bad_rows": True}] if self.skip_bad_rows else []
        rows += [{"row_names": True}] if self._numbers_columns_after_row_names() else []
        rows += [{"others": [other.identity() for other in self.others]}] if self.others else []
        return [files, self.text, self.label, self.layout.key_fields(), self.aliases, self.decimal, rows]

    def _numbers_columns_after_row_names(self) -> bool:
        """Whether columns are numbered in a table from R. Keys without this mark stand for losing its first row."""

        def has_row_names() -> bool:
            try:
                return "row_names" in open_table(path, self.layout).details
            except InputError:  # it is not read as a table
                return False

        by_number = all(isinstance(column, int) for column in (*(self.text or [""]), self.label))
        if (
            not by_number
            or self.layout.header is False
            or format_of(path := self.paths[0]) not in ("csv", "tsv", "text")
        ):
            return False
        key = ["row names", file_keys([path], self.layout.encoding), self.layout.key_fields()]
        return bool(disk_cached(key, has_row_names))
