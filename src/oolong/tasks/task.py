"""A task: labelled files, a kind and a metric."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

from oolong.common.cache import file_digest, remember
from oolong.common.errors import InputError, unknown
from oolong.common.hashing import digest
from oolong.data.delimited import Layout
from oolong.data.examples import Example, Reservoir, Survey
from oolong.data.tables import Column, Row, Table, format_of, open_table
from oolong.tasks.labels import class_name, class_order, is_ambiguous, number

MAX_CLASSES = 10_000
_MAY_MEAN_MISSING = {"na", "n/a", "nan", "null", "none", "-", "?"}


@dataclass(frozen=True)
class Split:
    paths: tuple[Path, ...]
    text: tuple[Column, ...]
    label: Column
    layout: Layout = field(default_factory=Layout)
    aliases: dict[str, str] = field(default_factory=dict)  # other spellings of class names
    decimal: str | None = None
    only: tuple[str, str] | None = None  # the rows with this value in this column

    def identity(self) -> list[object]:
        files = [(file_digest(path), format_of(path)) for path in self.paths]
        return [files, self.text, self.label, self.layout.model_dump(), self.aliases, self.decimal, self.only]


@dataclass(frozen=True)
class Task:
    name: str
    kind: str
    metric: str
    splits: dict[str, Split]  # `train`, then the evaluation sets, the main one first
    labels: tuple[str, ...] = ()  # if not given, those of the training set, sorted
    notes: tuple[str, ...] = ()
    language: str | None = None  # for the parser, if not the parser's own

    @property
    def has_trees(self) -> bool:
        return all(
            format_of(path) == "conllu" and split.text in (("text",), (0,))
            for split in self.splits.values()
            for path in split.paths
        )

    def fingerprint(self) -> str:
        return digest(self.kind, self.labels, [(name, split.identity()) for name, split in self.splits.items()])

    def survey(self) -> Survey:
        """Read every row once, so that mistakes surface before any training."""
        found = Survey(**remember(["task", self.name, self.fingerprint()], lambda: asdict(self._survey())))
        if self.metric == "f1" and len(found.labels) != 2:
            raise InputError(f"f1 is for two classes, and {self.name} has {len(found.labels)}; use macro_f1")
        return found

    def examples(self, split: str) -> Iterator[Example]:
        return (example for example, _, _ in self._read(self.splits[split]))

    def _read(self, split: Split) -> Iterator[tuple[Example, Table, Row]]:
        count = 0
        for path in split.paths:
            table = open_table(path, split.layout, [*split.text, split.label])
            text, label = [table.find(column) for column in split.text], table.find(split.label)
            if label in text:
                raise InputError(f"{path}: '{table.columns[label]}' is both text and label; choose others")
            names = table.details.get("class_names", {}).get(table.columns[label], [])
            aliases = {str(i): class_name(name) for i, name in enumerate(names)} | split.aliases
            if self.kind == "regression" and split.decimal is None:
                _refuse_ambiguous_commas(table, label)
            for row in _matching(table, *split.only) if split.only else table.rows():
                try:
                    fields = tuple(_text(row.cells[column]) for column in text)
                    if self.kind == "regression":
                        value: str | float = number(row.cells[label], split.decimal)
                    else:
                        name = class_name(row.cells[label])
                        if name == "-1" and names:
                            raise InputError("the label is -1, which marks unlabelled rows; use a labelled split")
                        value = aliases.get(name, name)
                except InputError as error:
                    raise InputError(f"{table.place(row)}: {error}") from None
                yield Example(count, fields, value, row.tree if text == [0] else None), table, row
                count += 1

    def _survey(self) -> Survey:
        labels, trained_on, notes = set(self.labels), set(), []
        samples = {name: Reservoir() for name in self.splits}
        for name, split in self.splits.items():
            empty = repeated = 0
            for example, table, row in self._read(split):
                samples[name].add(example)
                empty += not all(example.fields)
                if name == "train":
                    trained_on.add(hash(example.fields))
                else:
                    repeated += hash(example.fields) in trained_on
                if isinstance(example.label, str) and example.label not in labels:
                    if name != "train" or self.labels:
                        problem = unknown("label", example.label, sorted(labels))
                        raise InputError(f"{table.place(row)}: not among the training labels: {problem}")
                    labels.add(example.label)
                    if len(labels) > MAX_CLASSES:
                        raise InputError(f"{table.path}: over {MAX_CLASSES:,} classes; is this regression?")
            for title in open_table(split.paths[0], split.layout, [*split.text, split.label]).details.get("titles", []):
                notes.append(f"{self.name}: '{title:.60}', above the header of {name}, is taken as a title.")
            if not samples[name].seen:
                raise InputError(f"{split.paths[0]}: the file has no rows")
            if empty:
                notes.append(f"{self.name}: {empty:,} rows of {name} have an empty text; they are kept.")
            if repeated:
                notes.append(f"{self.name}: {repeated:,} rows of {name} also occur in the training set.")
            if self.kind == "classification" and len(labels) < 2:
                raise InputError(f"{split.paths[0]}: every row has the same label; check the `label` column")
        if doubtful := sorted(labels & _MAY_MEAN_MISSING):
            notes.append(
                f"{self.name}: the label '{doubtful[0]}' is a class; if it means unlabelled, remove those rows."
            )
        return Survey(
            sizes={name: sample.seen for name, sample in samples.items()},
            samples={name: sample.fields for name, sample in samples.items()},
            labels=list(self.labels) or sorted(labels, key=class_order),
            notes=notes,
        )


def _matching(table: Table, column: str, value: str) -> Iterator[Row]:
    position = table.find(column)
    return (row for row in table.rows() if row.cells[position] == value)


def _text(cell: object) -> str:
    if cell is None:
        raise InputError('a text is missing (null); write "" for an empty text')
    if isinstance(cell, list | dict | bytes):
        raise InputError(f"the text {cell!r:.40} is not a string; join it into one")
    # Outer spaces would be a token in `original` that no reordered text has.
    return str(cell).strip()


def _refuse_ambiguous_commas(table: Table, column: int) -> None:
    """Commas mark decimals only if one of them must, and no number has a point."""
    first, settled, points = None, False, False
    for row in table.rows():
        if isinstance(cell := row.cells[column], str):
            points = points or "." in cell
            if "," in cell:
                first, settled = first or row, settled or not is_ambiguous(cell)
    if first and (points or not settled):
        raise InputError(
            f"{table.place(first)}: the comma in '{first.cells[column]}' may mark decimals or "
            'thousands in this column; set `decimal: ","` or `decimal: "."`'
        )
