"""`Split`: the files of one split of a task, and which of their columns and rows to read."""

import math
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import Literal, NamedTuple

from oolong.common.errors import InputError
from oolong.data.formats.header import Layout
from oolong.data.formats.tables import Column, file_keys

LabelStyle = Literal["from-0", "from-1", "letters", "text"]  # how a label names one of several choices


class RowRange(NamedTuple):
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
    missing_labels: tuple[str, ...] | None = None  # those that mean "unlabelled"; if None, any that might is refused
    label_case: str | None = None  # "keep" or "ignore" the case of labels; by default it is ignored, except in codes
    label_style: LabelStyle | None = None  # if None, the one that fits all of a file's labels
    totals: str | None = None  # "keep" or "skip" the last rows that look like totals; by default they are refused
    scored_only: bool = False  # its task has no training set, so an answer need not be a span of its passage
    corpus: Path | None = None  # for retrieval: the documents to search
    queries: Path | None = None  # for retrieval: the queries' texts, if `paths` has only their ids
    is_training: bool = False
    others: tuple["Split", ...] = ()  # further sources of a training set, each with its own options

    @property
    def sources(self) -> tuple["Split", ...]:
        return (replace(self, others=()), *self.others)

    def identity(self) -> dict[str, object]:
        """Return its options and a hash of each file, for hashing."""
        return vars(self) | {
            "paths": file_keys(self.paths, self.layout.encoding),
            "targets": file_keys(self.targets, self.layout.encoding),
            "corpus": file_keys(filter(None, [self.corpus]), self.layout.encoding),
            "queries": file_keys(filter(None, [self.queries]), self.layout.encoding),
            "layout": self.layout.model_dump(exclude={"encoding"}),
            "others": [other.identity() for other in self.others],
        }
