"""A split's files to texts and labels, for each kind of task."""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from oolong.common.errors import InputError, unknown_name
from oolong.common.options import error_prefix
from oolong.data.header import normalize_name
from oolong.data.parallel import parallel_lines
from oolong.data.tables import Column, Row, Table, cell_reader, format_of, open_columns, open_table
from oolong.data.text import detect_encoding, read_lines
from oolong.data.treebank import FIELDS, read_treebank
from oolong.data.words import Word
from oolong.tasks.cells import as_answered, as_references, as_tagged, as_text, join_texts
from oolong.tasks.labels import class_name, is_ambiguous, number
from oolong.tasks.split import Split

USUAL_COLUMNS: dict[str, tuple[tuple[str, ...], str]] = {
    "classification": (("text",), "label"),
    "regression": (("text",), "label"),
    "tagging": (("tokens",), "tags"),
    "qa": (("question", "context"), "answers"),
    "generation": (("source",), "target"),
}


class Record(NamedTuple):
    place: str
    fields: tuple[str, ...]
    label: Any
    tree: list[Word] | None = None
    unit: object = None  # neighbours that share one, such as an article's questions, stay on one side of a cut


def read_split(kind: str, split: Split) -> Iterator[Record]:
    def units() -> Iterator[Iterator[Record]]:
        records = (record for path in split.paths for record in _read(kind, split, path))
        return (group for _, group in itertools.groupby(records, lambda record: record.unit or object()))

    if split.part is None:
        return itertools.chain.from_iterable(units())
    count = sum(1 for _ in units())
    with error_prefix(f"{split.paths[0]}, {'articles' if kind == 'qa' else 'rows'}"):
        wanted = split.part.of(count)
    return itertools.chain.from_iterable(itertools.islice(units(), wanted.start, wanted.stop))


def remarks_on(kind: str, split: Split) -> Iterator[str]:
    """What was guessed in reading it, where a wrong guess would go unseen."""
    for path in (*split.paths, *split.targets):
        if format_of(path) not in ("parquet", "xlsx") and detect_encoding(path) == "cp1252":
            yield "is not UTF-8, and is read as Windows-1252; check its accents with `oolong data`"
    if split.targets or (kind == "tagging" and format_of(split.paths[0]) == "conllu"):
        return
    table, text, label = _open(kind, split, split.paths[0])
    for title in table.details.get("titles", []):
        yield f"has '{title:.60}' above its header, which is taken as a title"
    by_number = all(isinstance(column, int) for column in (*text, label))
    if by_number and table.details.get("header") and split.layout.header is None:
        yield f"begins with '{' '.join(table.columns):.60}', which is taken as a header; if not, set `header: false`"


def _read(kind: str, split: Split, path: Path) -> Iterator[Record]:
    if split.targets:
        return _parallel(path, split.targets)
    if kind == "tagging" and format_of(path) == "conllu":
        return _treebank(path, "upos" if split.label is None else split.label)
    return _rows(kind, split, path)


def _open(kind: str, split: Split, path: Path) -> tuple[Table, tuple[Column, ...], Column]:
    by_name = any(isinstance(column, str) for column in (*split.text, split.label))
    if kind == "tagging" and format_of(path) in ("conll", "text", "tsv") and not by_name and not _has_lists(path):
        table = open_columns(path, split.layout.header)
        if not split.text and all(
            word.isdecimal() for row in itertools.islice(table.rows(), 20) for word in row.cells[0]
        ):
            raise InputError(f"{path}: its first column is numbers; name the columns, as in `text: 1` and `label: 3`")
        return table, split.text or (0,), -1 if split.label is None else split.label
    text, label = split.text or USUAL_COLUMNS[kind][0], USUAL_COLUMNS[kind][1] if split.label is None else split.label
    return open_table(path, split.layout, [*text, label]), text, label


def _has_lists(path: Path) -> bool:
    """Whether it has a sentence a row, under the usual names, and not a word a line."""
    header, *rows = [line.split("\t") for line in itertools.islice(read_lines(path), 20)] or [[]]
    return {"tokens", "tags"} <= {*map(normalize_name, header)} and any(" " in row[-1].strip() for row in rows)


def _rows(kind: str, split: Split, path: Path) -> Iterator[Record]:
    table, text, label = _open(kind, split, path)
    texts, labels = [cell_reader(table, column) for column in text], cell_reader(table, label)
    named = [column if "." in str(column) else table.columns[table.find(column)] for column in (*text, label)]
    if named[-1] in named[:-1]:
        raise InputError(f"{path}: '{named[-1]}' is both text and label; choose others")
    if kind == "regression" and split.decimal is None:
        _refuse_ambiguous_marks(table, labels)
    parse = _parser(kind, split, table.details.get("class_names", {}).get(named[-1], []))
    if kind == "qa" and "answer_start" in map(normalize_name, table.columns):
        texts.append(cell_reader(table, "answer_start"))
    article = next((table.find(name) for name in ("article", "title") if name in table.columns), None)
    for row in _matching(table, *split.only) if split.only else table.rows():
        try:
            fields, value = parse([read(row) for read in texts], labels(row))
        except InputError as error:
            raise InputError(f"{table.place(row)}: {error}") from None
        unit = None if kind != "qa" else (fields[-1] if article is None else row.cells[article],)
        yield Record(table.place(row), fields, value, row.tree if named[:-1] == ["text"] else None, unit)


def _parser(kind: str, split: Split, names: list[str]) -> Callable[[list[Any], Any], tuple[tuple[str, ...], Any]]:
    """From a row's text cells and its label cell to an example's. `names` are those of numbered classes."""
    aliases = {str(i): class_name(name) for i, name in enumerate(names)} | split.aliases

    def named(cell: object) -> str:
        name = class_name(cell)
        if name == "-1" and names:
            raise InputError("the label is -1, which marks unlabelled rows; use a labelled split")
        return aliases.get(name, name)

    match kind:
        case "classification":
            return lambda cells, label: (tuple(map(as_text, cells)), named(label))
        case "regression":
            return lambda cells, label: (tuple(map(as_text, cells)), number(label, split.decimal))
        case "tagging":
            return lambda cells, label: as_tagged(cells[0], label, names)
        case "qa":
            return lambda cells, label: as_answered(cells[0], cells[1], label, *cells[2:])
    return lambda cells, label: ((join_texts(cells),), as_references(label))


def _treebank(path: Path, column: Column) -> Iterator[Record]:
    if isinstance(column, str) and normalize_name(column) not in FIELDS:
        raise InputError(f"{path}: {unknown_name('CoNLL-U column', column, FIELDS)}")
    if isinstance(column, int) and column not in range(-len(FIELDS), len(FIELDS)):
        raise InputError(f"{path}: no column {column}; CoNLL-U has {len(FIELDS)}, from 0")
    position = FIELDS.index(normalize_name(column)) if isinstance(column, str) else column
    for sentence in read_treebank(path):
        with error_prefix(place := f"{path}, sentence at line {sentence.line}"):
            tags = [row[position] for row in sentence.rows]
            if FIELDS[position] == "upos" and "_" in tags:
                raise InputError("a word has no UPOS tag; tag it, or remove the sentence")
            fields, tagged = as_tagged(sentence.words, tags)
        yield Record(place, fields, tagged, sentence.words)


def _parallel(path: Path, targets: tuple[Path, ...]) -> Iterator[Record]:
    for line, (source, *references) in parallel_lines((path, *targets)):
        if not source or not any(references):
            blank = targets[0] if source else path
            raise InputError(f"{blank}, line {line}: blank here but not in the other file; check that they match")
        yield Record(f"{path}, line {line}", (source,), as_references(references))


def _matching(table: Table, column: str, value: str) -> Iterator[Row]:
    position = table.find(column)
    return (row for row in table.rows() if row.cells[position] == value)


def _refuse_ambiguous_marks(table: Table, read: Callable[[Row], Any]) -> None:
    """Commas mark decimals only if one of them must, and no number has a point. Between semicolons, so with points."""
    first: dict[str, Row] = {}
    settled = set()
    for row in table.rows():
        cell = read(row)
        for mark in (mark for mark in ",." if isinstance(cell, str) and mark in cell):
            first.setdefault(mark, row)
            settled |= set() if is_ambiguous(cell) else {mark}
    mark = "," if "," in first else "." if table.details.get("delimiter") == ";" else ""
    if mark in first and (len(first) > 1 or mark not in settled):
        raise InputError(
            f"{table.place(first[mark])}: the '{mark}' in '{read(first[mark])}' may mark decimals or "
            'thousands in this column; set `decimal: ","` or `decimal: "."`'
        )
