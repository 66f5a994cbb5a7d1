"""One split of a task: its files, and which of their columns and rows it takes."""

import math
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

from oolong.common.cache import file_digest
from oolong.common.errors import InputError
from oolong.data.header import Layout
from oolong.data.tables import Column, format_of


@dataclass(frozen=True)
class RowRange:
    """The first or the last units of a file. The first 80% and the last 20% make up all of it, once."""

    last: bool
    amount: int | str  # a count, or a percentage

    def of(self, units: int) -> range:
        if isinstance(self.amount, str):
            share = Fraction(self.amount.removesuffix("%")) / 100
            cut = math.floor(units * (1 - share if self.last else share))
        elif self.amount > units:
            raise InputError(f"it has only {units:,}, not the {self.amount:,} asked for")
        else:
            cut = units - self.amount if self.last else self.amount
        return range(cut, units) if self.last else range(cut)


@dataclass(frozen=True)
class Split:
    paths: tuple[Path, ...]
    text: tuple[Column, ...] = ()  # by default, the usual columns of the task's kind
    label: Column | None = None
    layout: Layout = field(default_factory=Layout)
    aliases: dict[str, str] = field(default_factory=dict)  # other spellings of class names
    decimal: str | None = None
    only: tuple[str, str] | None = None  # the rows with this value in this column
    targets: tuple[Path, ...] = ()  # references, line by line with the one path
    part: RowRange | None = None
    language: str | None = None  # for the parser, if not the task's

    def identity(self) -> list[object]:
        files = [[(file_digest(path), format_of(path)) for path in paths] for paths in (self.paths, self.targets)]
        rows = [self.only, self.part and {"last": self.part.last, "amount": self.part.amount}]
        return [files, self.text, self.label, self.layout.key_fields(), self.aliases, self.decimal, rows]
