"""Reading a retrieval task: a table of queries and their documents, or BEIR's queries, corpus and judgements.

A training split has a record for each relevant pair. An evaluation split has one for each query, which shows its most
relevant document, and then one for each document to search, with an empty query.
"""

import hashlib
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import regex

from oolong.common.errors import InputError
from oolong.common.options import error_prefix
from oolong.data.formats.header import Layout, normalize_name
from oolong.data.formats.tables import Table, cell_text, format_of, open_table, open_text
from oolong.data.formats.text_files import uncompressed_name
from oolong.data.text.words import TERMINALS
from oolong.tasks.reading.cells import as_text, parse_list
from oolong.tasks.reading.labels import parse_number
from oolong.tasks.reading.parallel import parallel_rows
from oolong.tasks.reading.rows import Note, Record, SplitTable, bad_row, checked_records
from oolong.tasks.split import Split

COLUMNS = ("query", "document")
RELEVANCE_COLUMNS = ("relevance", "score", "label")
BEIR_COLUMNS = ("query-id", "corpus-id")
ID_COLUMNS = ("_id", "id", "docid", "doc_id")
_LIKE_ID = regex.compile(r"(?=.*[0-9_])[!-~]+")  # one word of ASCII, such as 17, doc-3 or faq_reset


class Judged(NamedTuple):
    """The label of a record. Queries and documents are known by numbers, which no shift changes."""

    query: int | None = None
    document: int | None = None  # set if the record's document is one of those to search
    relevant: tuple[int, ...] = ()  # for a query, its documents; for a document, itself if some query wants it
    gains: tuple[float, ...] = ()  # the relevance of each of a query's documents
    itself: int | None = None  # for a query: the document that is a copy of it, which its search leaves out


class Document(NamedTuple):
    name: str  # its id in the corpus, or else its text
    text: str  # with any title
    body: str
    place: str


@dataclass
class Query:
    text: str
    place: str
    gains: dict[str, float] = field(default_factory=dict)  # by the document's name


def find_judgements(path: Path, is_training: bool) -> Path:
    """Given BEIR's folder, return its judgements for training or for testing. Return any other path as it is."""
    if not (path / "qrels").is_dir():
        return path
    name = "train" if is_training else "test"
    if found := _file_named(path / "qrels", name):
        return found
    others = ", ".join(sorted(each.name for each in (path / "qrels").iterdir())) or "nothing"
    raise InputError(f"{path}: qrels has no {name}.tsv, but {others}; name one of those files")


def with_beir_files(split: Split) -> Split:
    """If the split's file is in a folder `qrels`, add the queries and the corpus that lie beside that folder."""
    if split.paths[0].parent.name != "qrels":
        return split
    folder = split.paths[0].parent.parent
    queries = _file_named(folder, "queries")
    corpus = split.corpus or _file_named(folder, "corpus")
    if not (queries and corpus):
        raise InputError(f"{folder}: BEIR's layout needs queries.jsonl and corpus.jsonl beside qrels; add them")
    return replace(split, queries=queries, corpus=corpus)


def open_judgements(split: Split, path: Path) -> SplitTable:
    """Open the table whose rows have a query, a document and perhaps its relevance."""
    text = split.text or (BEIR_COLUMNS if split.queries else COLUMNS)
    if len(split.targets) > 1:
        raise InputError(f"{path}: give one file of `targets`, which has each query's document on the same line")
    if split.targets:
        table = Table(path, "text", list(COLUMNS), lambda: parallel_rows(split, path))
    else:
        table = open_table(path, split.layout, text)
    if len(table.columns) == 1 and not split.text:  # named columns may be the keys of one
        remedy = "add a column of documents, or name a file with each query's document on the same line as `targets`"
        raise InputError(f"{path}: it has only one column; {remedy}")
    is_guessed = table.layout.header and split.layout.header is None and all(isinstance(each, int) for each in text)
    if is_guessed and any(map(_is_sentence, table.columns)):
        table = open_table(path, split.layout.model_copy(update={"header": False}), text)
    label = split.label
    if label is None:
        label = next((name for name in _columns(table, RELEVANCE_COLUMNS) if name not in text), None)
    return SplitTable(table, replace(split, totals=split.totals or "keep"), text, label)


def read_judgements(split: Split) -> Iterator[Record]:
    """Yield a split's records. Its `first` and `last` count queries."""
    table = open_judgements(split, split.paths[0])
    rows = list(table.records(lambda cells, relevance: _parse_row(table, cells, relevance)))
    documents, by_id = _named_documents(split, rows)
    texts = {each.name: each.body for each in _read_texts(split.queries, split)} if split.queries else None
    if by_id:
        rows = [_check_ids(row, texts, documents, split) for row in rows]
    rows = list(checked_records(lambda: rows, split))
    yield from (row for row in rows if row.skipped)

    queries = _group_by_query((row for row in rows if not row.skipped), texts, documents)
    if split.part:
        with error_prefix(f"{split.paths[0]}, queries"):
            wanted = split.part.of(len(queries))
        queries = dict(list(queries.items())[wanted.start : wanted.stop])
    documents = {each.name: each for each in documents.values()}
    for name, query in queries.items():
        yield from _query_records(name, query, documents, split.is_training)
    if not split.is_training and any(gain > 0 for query in queries.values() for gain in query.gains.values()):
        yield from _document_records(split, queries.values(), documents, by_id)


def _parse_row(table: SplitTable, cells: list[Any], relevance: object) -> tuple[tuple[str, ...], float]:
    """Return a row's query and its documents, of which a cell may list several, and their relevance."""
    listed = parse_list(cells[1])
    fields = tuple(map(as_text, [cells[0], *(listed if isinstance(listed, list) else [listed])]))
    if len(fields) < 2 or not all(fields):
        raise InputError("its query or its document is empty; fill it in, or give further documents in a `corpus`")
    if table.label is None:
        return fields, 1.0
    try:
        return fields, float(relevance) if isinstance(relevance, bool) else parse_number(relevance, table.split.decimal)
    except InputError:
        cause = f"the column '{table.label}' is taken as the relevance, and '{relevance!s:.40}' is not a number"
        raise InputError(f"{cause}; correct it, or rename the column") from None


def _named_documents(split: Split, rows: list[Record]) -> tuple[dict[str, Document], bool]:
    """Return the document that each cell stands for, and whether the cells are ids in the corpus and not texts."""
    places = {_plain(cell): (cell, row.place) for row in reversed(rows) for cell in row.fields[1:]}
    query_ids = {_plain(row.fields[0]) for row in rows if split.queries and not row.skipped}
    with_id: dict[str, Document] = {}
    with_text: dict[str, Document] = {}
    for document in _read_texts(split.corpus, split) if split.corpus else ():
        if (document.name in places or document.name in query_ids) and document.name != _plain(document.text):
            with_id[document.name] = document
        for text in places.keys() & {_plain(document.text), _plain(document.body)}:
            with_text.setdefault(text, document._replace(name=_plain(document.text)))
    if split.queries or len(with_id) > len(with_text):
        return with_id, True
    ids = [each for name, each in places.items() if name not in with_text and _LIKE_ID.fullmatch(name)]
    if len(ids) > len(places) / 2:
        cell, place = ids[-1]
        remedy = "give a `corpus` with the columns `id` and `text` that has them, or if they are texts, that lists them"
        raise InputError(f"{place}: most documents, such as '{cell:.40}', look like ids, and have no text; {remedy}")
    return {name: Document(name, text, text, place) for name, (text, place) in places.items()} | with_text, False


def _check_ids(row: Record, texts: dict[str, str] | None, documents: dict[str, Document], split: Split) -> Record:
    """Return the row, or a bad one if it names a query or a relevant document that doesn't exist."""
    if row.skipped:
        return row
    query, *names = map(_plain, row.fields)
    if texts is not None and not texts.get(query):
        cause = f"{split.queries} has no text for the query '{query:.40}'"
    elif row.label > 0 and (missing := [name for name in names if name not in documents]):
        cause = f"{split.corpus} has no document '{missing[0]:.40}'"
    else:
        return row
    return bad_row(row.place, InputError(f"{cause}; correct the id"))


def _group_by_query(
    rows: Iterable[Record], texts: dict[str, str] | None, documents: dict[str, Document]
) -> dict[str, Query]:
    queries: dict[str, Query] = {}
    for row in rows:
        name, *cells = map(_plain, row.fields)
        query = queries.setdefault(name, Query(row.fields[0] if texts is None else texts[name], row.place))
        for document in (documents[cell] for cell in cells if cell in documents):
            if query.gains.setdefault(document.name, row.label) != row.label:
                raise InputError(f"{row.place}: an earlier row gives this pair another relevance; keep one of them")
    return queries


def _query_records(name: str, query: Query, documents: dict[str, Document], is_training: bool) -> Iterator[Record]:
    gains = {document: gain for document, gain in query.gains.items() if gain > 0}
    if not gains:
        yield Record((), None, (Note("have a query with no relevant document, and are left out"),), place=query.place)
    elif is_training:  # known by their texts, since two ids may have one text, and two files one id
        for document, gain in gains.items():
            text = documents[document].text
            number = _number(_plain(text))
            label = Judged(_number(_plain(query.text)), number, (number,), (gain,))
            yield Record((query.text, text), label, place=query.place)
    else:
        best = documents[max(gains, key=gains.__getitem__)]
        label = Judged(_number(name), None, tuple(map(_number, gains)), tuple(gains.values()))
        record = Record((query.text, best.text), label, place=query.place)
        # In ArguAna a query is one of the documents, and would find itself first. In other sets ids coincide by chance.
        if name in documents and name not in gains and _plain(documents[name].body) == _plain(query.text):
            note = Note("have a query that is a document too, with the same id, and don't search that one")
            record = record._replace(label=label._replace(itself=_number(name))).noting(note)
        yield record


def _document_records(
    split: Split, queries: Iterable[Query], documents: dict[str, Document], by_id: bool
) -> Iterator[Record]:
    """Yield the corpus, and then the judged documents that it lacks. Without ids, equal texts are one document."""
    is_relevant: dict[str, bool] = {}
    for name, gain in (pair for query in queries for pair in query.gains.items()):
        is_relevant[name] = is_relevant.get(name, False) or gain > 0
    seen = set()

    def record(document: Document, *notes: Note) -> Record:
        number = _number(document.name)
        seen.add(number)
        label = Judged(None, number, (number,) if is_relevant.get(document.name) else ())
        return Record(("", document.text), label, notes, place=document.place)

    for document in _read_texts(split.corpus, split) if split.corpus else ():
        document = document if by_id else document._replace(name=_plain(document.text))
        if _number(document.name) not in seen:
            yield record(document)
        elif by_id:
            raise InputError(f"{document.place}: an earlier document has the id '{document.name:.40}' too; keep one")
    notes = [Note("have a document that the corpus lacks, which is added to it")] if split.corpus else []
    yield from (record(documents[name], *notes) for name in is_relevant if _number(name) not in seen)


def _read_texts(path: Path, split: Split) -> Iterator[Document]:
    """Read a corpus, or BEIR's queries: a table with perhaps ids and titles, or a file with a text on each line."""
    encoding = split.layout.encoding
    table = open_text(path, encoding) if format_of(path) == "text" else open_table(path, Layout(encoding=encoding))
    own = [name for name in split.text[1:] if isinstance(name, str)]
    if not (names := _columns(table, ("text", *own, "document"))):
        raise InputError(f"{path}: it has no column `text` or `document`; name one so, or give a .txt file of lines")
    found = (names, _columns(table, ID_COLUMNS), _columns(table, ["title"]))
    columns = [table.find(each[0]) if each else None for each in found]
    for row in table.rows():
        cells = [None if column is None else row.cells[column] for column in columns]
        with error_prefix(table.place(row)):
            body = as_text("" if cells[0] is None else cells[0])
        id, title = map(cell_text, cells[1:])
        text = f"{title} {body}".strip()  # as BEIR joins them
        if id or text:
            yield Document(_plain(id or text), text, body, table.place(row))


def _columns(table: Table, names: Iterable[str]) -> list[str]:
    """Return those of the names that the table has."""
    return [name for name in names if normalize_name(name) in map(normalize_name, table.columns)]


def _file_named(folder: Path, stem: str) -> Path | None:
    files = (path for path in sorted(folder.iterdir()) if path.is_file() and format_of(path) != "text")
    return next((path for path in files if uncompressed_name(path).stem == stem), None)


def _is_sentence(cell: str) -> bool:
    """Whether a cell is unlike the name of a column."""
    return len(cell.split()) > 3 or regex.search(rf"[{TERMINALS}]$", cell) is not None


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def _number(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)
