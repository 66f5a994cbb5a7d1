"""The files of a tagging task: CoNLL-U, CoNLL columns, or a table with a sentence or a word in each row."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from oolong.common.errors import InputError
from oolong.data.formats import treebank
from oolong.data.formats.conll import read_sentences
from oolong.data.formats.header import normalize_name
from oolong.data.formats.tables import Column, Row, Table, cell_text, format_of, open_conll, open_table
from oolong.data.formats.text_files import read_lines
from oolong.tasks.reading.cells import as_tagging_example, parse_list
from oolong.tasks.reading.rows import Note, Record, SplitTable, parse_row
from oolong.tasks.split import Split

_SENTENCE_COLUMN = re.compile(r"(sentence|sent)[ _.-]?(#|id|idx|index|no\.?|nr|num|number)?")
_WORD_COLUMN = re.compile(r"(word|token|form)s?")
_TAG_COLUMN = re.compile(r"(tag|label|ner|ner_tag)s?")


def open_by_word(split: Split, path: Path) -> SplitTable | None:
    """Open a file that has one word on each line. Return None if it has a sentence in each row."""
    if format_of(path) == "conllu":
        return _open_treebank(split, path)
    if format_of(path) == "conll":
        return _open_conll(split, path)
    if not _may_be_conll(split, path):
        return _open_word_table(split, path)
    # Unless `sentence` is set, blank lines between sentences count for more than a column of ids.
    later_sentences = itertools.islice(read_sentences(path, split.layout.header, split.layout.encoding), 1, 2)
    if split.sentence is None and any(later_sentences):
        return _open_conll(split, path)
    return _open_word_table(split, path) or _open_conll(split, path)


def _may_be_conll(split: Split, path: Path) -> bool:
    by_name = any(isinstance(column, str) for column in (*split.text, split.label))
    if format_of(path) not in ("text", "tsv") or by_name:
        return False
    # A table with a sentence in each row has the usual column names, and several tags in a cell.
    lines = itertools.islice(read_lines(path, split.layout.encoding), 20)
    header, *rows = [line.split("\t") for line in lines] or [[]]
    return not ({"tokens", "tags"} <= {*map(normalize_name, header)} and any(" " in row[-1].strip() for row in rows))


def _open_conll(split: Split, path: Path) -> SplitTable:
    """Unless the split numbers other columns, the words are in the first and the tags in the last."""
    table = open_conll(path, split.layout, keep_errors=True)
    words = [word for row in itertools.islice(table.rows(), 20) if not row.error for word in row.cells[0]]
    if not split.text and words and all(map(str.isdecimal, words)):
        raise InputError(f"{path}: its first column is numbers; name the columns, as in `text: 1` and `label: 3`")
    return SplitTable(table, split, split.text or (0,), -1 if split.label is None else split.label)


def _open_treebank(split: Split, path: Path) -> SplitTable:
    """The columns are CoNLL-U's, with the words as `text` in place of their numbers."""
    label = "upos" if split.label is None else split.label

    def rows() -> Iterator[Row]:
        column = table.find(label)
        for sentence in treebank.read_treebank(path, split.layout.encoding):
            cells = [sentence.words, *map(list, [*zip(*sentence.rows, strict=True)][1:])]
            is_untagged = table.columns[column] == "upos" and "_" in cells[column]
            error = "a word has no UPOS tag; tag it, or remove the sentence" if is_untagged else ""
            yield Row(sentence.line, cells, sentence.words, error=error)

    table = Table(path, "conllu", ["text", *treebank.FIELDS[1:]], rows)
    return SplitTable(table, split, ("text",), label)


def _open_word_table(split: Split, path: Path) -> SplitTable | None:
    """Open a table that has one word in each row, and find its column of sentence ids. Return None for other files."""
    named = [column for column in (*split.text, split.label, split.sentence) if column is not None]
    try:
        table = open_table(path, split.layout, named)
        sentence = _named_or_usual(table, split.sentence, _SENTENCE_COLUMN, "sentence")
        words = _named_or_usual(table, split.text[0] if split.text else None, _WORD_COLUMN, "text")
        tags = _named_or_usual(table, split.label, _TAG_COLUMN, "label")
        if split.sentence is None and (sentence == words or any(_is_list(row.cells[tags]) for row in table.rows())):
            return None
    except InputError:
        if split.sentence is None:
            return None
        raise
    if sentence in (words, tags):
        raise InputError(f"{path}: `sentence` names the column of words or of tags; name the column of sentence ids")
    return SplitTable(table, split, (table.columns[words],), table.columns[tags], sentence)


def word_table_records(table: SplitTable, sentence: int) -> Iterator[Record]:
    """Join consecutive rows that have one sentence id. A row with no id continues the sentence above it."""
    current = ""
    seen = set[str]()
    names = table.class_names

    def sentence_id(row: Record) -> str | None:
        nonlocal current
        if row.skipped:
            return None
        current = cell_text(row.fields[1]) or current
        return current

    for id, group in itertools.groupby(table.records(lambda cells, tag: (tuple(cells), tag), [sentence]), sentence_id):
        rows = list(group)
        if id is None:
            yield from rows
            continue
        words = [row.fields[0] for row in rows]
        tags = [row.label for row in rows]
        record = parse_row(rows[0].place, as_tagging_example, words, tags, names)
        record = record.noting(*(note for row in rows for note in row.notes))
        yield record.noting(Note("repeat an earlier sentence's id, and are kept apart", id)) if id in seen else record
        seen.add(id)


def _named_or_usual(table: Table, given: Column | None, usual: re.Pattern[str], key: str) -> int:
    if given is not None:
        return table.find(given)
    found = [i for i, name in enumerate(table.columns) if usual.fullmatch(normalize_name(name))]
    if len(found) != 1:
        raise InputError(f"{table.path}: set `{key}` to one of its columns: {', '.join(table.columns):.200}")
    return found[0]


def _is_list(cell: object) -> bool:
    return isinstance(parse_list(cell, numbers=True), list) or len(str(cell).split()) > 1
