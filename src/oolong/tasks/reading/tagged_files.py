"""Reading the tagging files that have one word on each line: CoNLL columns, CoNLL-U, and tables with sentence ids."""

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from oolong.common.errors import InputError
from oolong.data.formats import treebank
from oolong.data.formats.conll import read_sentences
from oolong.data.formats.header import normalize_name
from oolong.data.formats.tables import Column, Table, cell_text, find_column, open_table
from oolong.tasks.reading.cells import as_tagging_example, parse_list
from oolong.tasks.reading.rows import Note, Parsed, Record, SplitTable, bad_row, parse_row
from oolong.tasks.split import Split

_SENTENCE_COLUMN = re.compile(r"(sentence|sent)[ _.-]?(#|id|idx|index|no\.?|nr|num|number)?")
_WORD_COLUMN = re.compile(r"(word|token|form)s?")
_TAG_COLUMN = re.compile(r"(tag|label|ner|ner_tag)s?")


def conll_records(split: Split, path: Path) -> Iterator[Record]:
    """Read CoNLL columns. Unless the split numbers others, the words are in the first and the tags in the last."""
    sentences = read_sentences(path, split.layout.header, split.layout.encoding)
    sample = list(itertools.islice((sentence.columns for sentence in sentences if not sentence.error), 20))
    if sample:  # otherwise every sentence has an error
        if not split.text and all(word.isdecimal() for columns in sample for word in columns[0]):
            raise InputError(f"{path}: its first column is numbers; name the columns, as in `text: 1` and `label: 3`")
        names = [str(number) for number in range(len(sample[0]))]
        words = find_column(path, names, split.text[0] if split.text else 0)
        tags = find_column(path, names, -1 if split.label is None else split.label)
        if words == tags:
            raise InputError(f"{path}: '{words}' is both text and label; choose others")
    for line, columns, comment, error in read_sentences(path, split.layout.header, split.layout.encoding):
        place = f"{path}, line {line}"
        if error:
            yield bad_row(split, place, error)
        else:
            record = parse_row(split, place, as_tagging_example, columns[words], columns[tags])
            yield record.noting(Note("follow a line that is taken as a comment", comment)) if comment else record


def treebank_records(split: Split, path: Path) -> Iterator[Record]:
    position = find_column(path, treebank.FIELDS, "upos" if split.label is None else split.label)

    def parse(words: Sequence[str], tags: list[str]) -> Parsed:
        if treebank.FIELDS[position] == "upos" and "_" in tags:
            raise InputError("a word has no UPOS tag; tag it, or remove the sentence")
        if not all(word.strip() for word in words):  # leaving it out would break the tree
            raise InputError("a word is blank; fill it in, or remove the sentence")
        return as_tagging_example(words, tags)

    for sentence in treebank.read_treebank(path, encoding=split.layout.encoding):
        place = f"{path}, sentence at line {sentence.line}"
        tags = [row[position] for row in sentence.rows]
        yield parse_row(split, place, parse, sentence.words, tags)._replace(tree=sentence.words)


def open_word_table(split: Split, path: Path) -> tuple[SplitTable, Column] | None:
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
    return SplitTable(table, split, (table.columns[words],), table.columns[tags]), sentence


def word_table_records(table: SplitTable, sentence: Column) -> Iterator[Record]:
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
        record = parse_row(table.split, rows[0].place, as_tagging_example, words, tags, names)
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
