"""A split's files to texts and labels, for each kind of task."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from oolong.common.errors import InputError, unknown
from oolong.common.options import at
from oolong.data.examples import Answers, Tagged
from oolong.data.heading import fold
from oolong.data.parallel import parallel_lines
from oolong.data.tables import Column, Row, Table, cell_reader, format_of, open_columns, open_table
from oolong.data.treebank import FIELDS, read_treebank
from oolong.data.words import Word
from oolong.tasks.labels import class_name, is_ambiguous, is_missing, number, require_label
from oolong.tasks.split import Split
from oolong.tasks.tagging import tag_name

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
    with at(f"{split.paths[0]}, {'articles' if kind == 'qa' else 'rows'}"):
        wanted = split.part.of(count)
    return itertools.chain.from_iterable(itertools.islice(units(), wanted.start, wanted.stop))


def remarks_on(kind: str, split: Split) -> Iterator[str]:
    """What was guessed in reading it, where a wrong guess would go unseen."""
    if split.targets or (kind == "tagging" and format_of(split.paths[0]) == "conllu"):
        return
    table, text, label = _open(kind, split, split.paths[0])
    for title in table.details.get("titles", []):
        yield f"has '{title:.60}' above its header, which is taken as a title"
    by_number = all(isinstance(column, int) for column in (*text, label))
    if by_number and table.details.get("header") and split.layout.header is None:
        yield f"begins with '{' '.join(table.columns):.60}', which is taken as a header; if not, set `header: false`"
    if table.details.get("encoding") == "cp1252":
        yield "is not UTF-8, and is read as Windows-1252; check its accents with `oolong data`"


def _read(kind: str, split: Split, path: Path) -> Iterator[Record]:
    if split.targets:
        return _parallel(path, split.targets)
    if kind == "tagging" and format_of(path) == "conllu":
        return _treebank(path, "upos" if split.label is None else split.label)
    return _rows(kind, split, path)


def _open(kind: str, split: Split, path: Path) -> tuple[Table, tuple[Column, ...], Column]:
    by_name = any(isinstance(column, str) for column in (*split.text, split.label))
    if kind == "tagging" and format_of(path) in ("conll", "text", "tsv") and not by_name:
        table = open_columns(path)
        firsts = [row.cells[0] for row in itertools.islice(table.rows(), 20)]
        if not split.text and all(cells[:2] in (["1"], ["1", "2"], ["0"], ["0", "1"]) for cells in firsts):
            raise InputError(f"{path}: its first column numbers the words; name the words' own, as in `text: 1`")
        return table, split.text or (0,), -1 if split.label is None else split.label
    text, label = split.text or USUAL_COLUMNS[kind][0], USUAL_COLUMNS[kind][1] if split.label is None else split.label
    return open_table(path, split.layout, [*text, label]), text, label


def _rows(kind: str, split: Split, path: Path) -> Iterator[Record]:
    table, text, label = _open(kind, split, path)
    texts, labels = [cell_reader(table, column) for column in text], cell_reader(table, label)
    named = [column if "." in str(column) else table.columns[table.find(column)] for column in (*text, label)]
    if named[-1] in named[:-1]:
        raise InputError(f"{path}: '{named[-1]}' is both text and label; choose others")
    if kind == "regression" and split.decimal is None:
        _refuse_ambiguous_commas(table, labels)
    parse = _parser(kind, split, table.details.get("class_names", {}).get(named[-1], []))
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
            return lambda cells, label: (tuple(map(_text, cells)), named(label))
        case "regression":
            return lambda cells, label: (tuple(map(_text, cells)), number(label, split.decimal))
        case "tagging":
            return lambda cells, label: _tagged(cells[0], label, names)
        case "qa":
            return lambda cells, label: _answered(cells[0], cells[1], label)
    return lambda cells, label: ((join_texts(cells),), _references(label))


def join_texts(cells: Sequence[Any]) -> str:
    """Several columns, or a list of sentences in one, as a single text."""
    parts = (part for cell in cells for part in (cell if isinstance(cell, list) else [cell]))
    return " ".join(filter(None, map(_text, parts)))


def _text(cell: object) -> str:
    if is_missing(cell):
        raise InputError('a text is missing (null); write "" for an empty text')
    if isinstance(cell, list | dict | bytes):
        raise InputError(f"the text {cell!r:.40} is not a string; join it into one")
    # Outer spaces would be a token in `original` that no reordered text has.
    return str(cell).strip()


def _tagged(words: object, tags: object, names: Sequence[str] = ()) -> tuple[tuple[str, ...], Tagged]:
    words, tags = (cell if isinstance(cell, list) else _text(cell).split() for cell in (words, tags))
    if len(words) != len(tags) or not words:
        raise InputError(f"{len(words)} words and {len(tags)} tags; give each word one tag")
    for tag in tags:
        require_label(tag)
        if names and tag not in range(len(names)):
            raise InputError(f"the tag {tag} has no name, as in an unlabelled row; use a labelled split")
    tagged = Tagged([*map(_text, words)], [tag_name(names[int(tag)] if names else str(tag).strip()) for tag in tags])
    if not all(tagged.words):
        raise InputError(f"word {tagged.words.index('') + 1} is blank; remove it and its tag")
    return (" ".join(tagged.words),), tagged


def _treebank(path: Path, column: Column) -> Iterator[Record]:
    if isinstance(column, str) and fold(column) not in FIELDS:
        raise InputError(f"{path}: {unknown('CoNLL-U column', column, FIELDS)}")
    if isinstance(column, int) and column not in range(-len(FIELDS), len(FIELDS)):
        raise InputError(f"{path}: no column {column}; CoNLL-U has {len(FIELDS)}, from 0")
    position = FIELDS.index(fold(column)) if isinstance(column, str) else column
    for sentence in read_treebank(path):
        with at(place := f"{path}, sentence at line {sentence.line}"):
            tags = [row[position] for row in sentence.rows]
            if FIELDS[position] == "upos" and "_" in tags:
                raise InputError("a word has no UPOS tag; tag it, or remove the sentence")
            fields, tagged = _tagged(sentence.words, tags)
        yield Record(place, fields, tagged, sentence.words)


def _answered(question: object, passage: object, cell: object) -> tuple[tuple[str, ...], Answers]:
    """The answers as SQuAD's files have them, as the hub has them, or as bare strings."""
    fields, given = (_text(question), _text(passage)), [cell] if isinstance(cell, str) and cell.strip() else cell
    if isinstance(cell, dict) and isinstance(cell.get("text"), list):
        starts = cell.get("answer_start") or []
        given = [{"text": text, "answer_start": start} for text, start in itertools.zip_longest(cell["text"], starts)]
    elif isinstance(cell, dict):
        given = [cell]
    if not isinstance(given, list):
        raise InputError("the answer is missing; give its text, or an empty list if the passage has none")
    answers = [answer if isinstance(answer, dict) else {"text": answer} for answer in given]
    texts = [_text(answer.get("text")) for answer in answers]
    if not texts:
        return fields, Answers([], None)
    raw, start = str(answers[0]["text"]), answers[0].get("answer_start")
    if start is None:
        start = str(passage).find(raw)
    elif re.fullmatch(r"\d{1,9}(\.0)?", str(start)):
        start = int(float(start))
    if not texts[0] or not isinstance(start, int) or start < 0 or not str(passage).startswith(raw, start):
        raise InputError(f"the answer '{raw:.40}' is not in the passage at its `answer_start`; mend the offset")
    start += _indent(raw) - _indent(str(passage))
    return fields, Answers(texts, (start, start + len(texts[0])))


def _indent(text: str) -> int:
    return len(text) - len(text.lstrip())


def _references(cell: object) -> list[str]:
    references = [text for text in map(_text, cell if isinstance(cell, list) else [cell]) if text]
    if not references:
        raise InputError("the target is empty; give one, or remove the row")
    return references


def _parallel(path: Path, targets: tuple[Path, ...]) -> Iterator[Record]:
    for line, (source, *references) in parallel_lines((path, *targets)):
        if not source or not any(references):
            blank = targets[0] if source else path
            raise InputError(f"{blank}, line {line}: blank here but not in the other file; check that they match")
        yield Record(f"{path}, line {line}", (source,), _references(references))


def _matching(table: Table, column: str, value: str) -> Iterator[Row]:
    position = table.find(column)
    return (row for row in table.rows() if row.cells[position] == value)


def _refuse_ambiguous_commas(table: Table, read: Callable[[Row], Any]) -> None:
    """Commas mark decimals only if one of them must, and no number has a point."""
    first, settled, points = None, False, False
    for row in table.rows():
        if isinstance(cell := read(row), str):
            points = points or "." in cell
            if "," in cell:
                first, settled = first or row, settled or not is_ambiguous(cell)
    if first and (points or not settled):
        raise InputError(
            f"{table.place(first)}: the comma in '{read(first)}' may mark decimals or "
            'thousands in this column; set `decimal: ","` or `decimal: "."`'
        )
