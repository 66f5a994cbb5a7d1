"""Shifting a user's file: lines of text, a table or CoNLL-U."""

import csv
import functools
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from oolong.common.errors import InputError
from oolong.common.files import atomic_write
from oolong.common.progress import track
from oolong.data.examples import Example
from oolong.data.header import normalize_name
from oolong.data.parsing.parsers import Parser
from oolong.data.parsing.trees import with_trees
from oolong.data.tables import Column, Table, format_of
from oolong.data.text import COMPRESSED
from oolong.data.treebank import read_treebank
from oolong.data.words import Word, join_words
from oolong.models.tokenizer import TokenizerSource
from oolong.shifts.base import ShiftContext, TextShift
from oolong.shifts.condition import Rewriter, needs_of

TEXT_COLUMNS = (
    *("text", "sentence", "sentence1", "sentence2", "question", "question1", "question2"),
    *("premise", "hypothesis", "#1 string", "#2 string"),
)


def text_columns(table: Table, wanted: Sequence[Column]) -> list[int]:
    """The columns that were asked for, or else those with the usual names of text."""
    if wanted:
        return [table.find(column) for column in wanted]
    found = [i for i, name in enumerate(table.columns) if normalize_name(name) in TEXT_COLUMNS]
    if not found and len(table.columns) == 1:
        if table.details.get("header"):
            raise InputError(
                f"{table.path}: is '{table.columns[0]:.40}' a header? If so, name it with --column; if not, "
                "use --no-header, or name the file .txt"
            )
        return [0]
    if not found:
        raise InputError(f"{table.path}: say with --column which of these hold text: {', '.join(table.columns)}")
    return found


@dataclass
class Transformation:
    table: Table
    columns: list[int]
    shifts: Sequence[TextShift]
    seed: int
    tokenizer: TokenizerSource | None = None
    parser: Parser | None = None

    @functools.cached_property
    def setting(self) -> ShiftContext:
        def word_counts() -> Counter[str]:
            return Counter(word for row in self.table.rows() for word in " ".join(self._fields(row.cells)).split())

        return ShiftContext(self.seed, word_counts, self.tokenizer)

    def rows(self) -> Iterator[list[Any]]:
        """Every row, with its text cells shifted."""
        for cells, texts in self._shifted():
            for column, words in zip(self.columns, texts, strict=True):
                if self.shifts and cells[column] is not None:
                    cells[column] = join_words(words)
            yield cells

    def write(self, path: Path) -> None:
        """Write in the format that the name asks for."""
        wanted = format_of(path)
        if path.suffix.lower() in COMPRESSED or wanted in ("xlsx", "conll"):
            raise InputError(f"{path}: {path.suffix} is not written; use .txt, .csv, .tsv, .jsonl, .parquet or .conllu")
        if path.exists() and path.samefile(self.table.path):
            raise InputError(f"{path}: this is the input; write to another file")
        with atomic_write(path) as scratch:
            if wanted == "parquet":
                import pyarrow as pa
                import pyarrow.parquet as pq

                schema = pq.read_schema(self.table.path) if self.table.format == "parquet" else None
                try:
                    pq.write_table(pa.Table.from_pylist(list(self._objects()), schema), scratch)
                except (pa.ArrowException, OverflowError) as error:
                    raise InputError(f"{path}: Parquet needs one type a column ({error}); write to .jsonl") from None
            else:
                with scratch.open("w", encoding="utf-8", newline="") as file:
                    self.write_to(file, wanted)

    def write_to(self, file: TextIO, wanted: str | None = None) -> None:
        source = self.table.format
        wanted = wanted or {"conllu": "text", "parquet": "jsonl", "json": "jsonl", "xlsx": "csv"}.get(source, source)
        if wanted == "conllu":
            if source != "conllu":
                raise InputError(f"{self.table.path}: only CoNLL-U input can be written as CoNLL-U; write to .txt")
            for sentence, (_, texts) in zip(read_treebank(self.table.path), self._shifted(), strict=True):
                file.write(sentence.rewritten(texts[0]))
        elif wanted == "text":
            for cells in self.rows():
                file.write("\t".join(re.sub(r"\r\n?|\n", " ", str(cells[i] or "")) for i in self.columns) + "\n")
        elif wanted == "jsonl":
            file.writelines(json.dumps(row, ensure_ascii=False, default=str) + "\n" for row in self._objects())
        else:
            self._write_delimited(file, wanted)

    def _write_delimited(self, file: TextIO, wanted: str) -> None:
        details = self.table.details if wanted == self.table.format else {}
        delimiter = details.get("delimiter", "\t" if wanted == "tsv" else ",")
        quoting: dict[str, Any] = {} if details.get("quoting", True) else {"quoting": csv.QUOTE_NONE, "quotechar": None}
        writer = csv.writer(file, delimiter=delimiter, lineterminator="\n", **quoting)
        if self.table.details.get("header", True):
            writer.writerow(self.table.columns)
        for cells in self.rows():  # the csv module would leave a lone CR unquoted
            writer.writerow([re.sub(r"\r\n?", "\n", cell) if isinstance(cell, str) else cell for cell in cells])

    def _objects(self) -> Iterator[dict[str, Any]]:
        if len(set(self.table.columns)) < len(self.table.columns):
            raise InputError(f"{self.table.path}: two columns share a name; rename one, or write to .csv")
        return (dict(zip(self.table.columns, cells, strict=True)) for cells in self.rows())

    def _fields(self, cells: Sequence[Any]) -> list[str]:
        if any(isinstance(cells[i], list | dict) for i in self.columns):
            raise InputError(f"{self.table.path}: a text cell is not a string; join it into one")
        return ["" if cells[i] is None else str(cells[i]).strip() for i in self.columns]

    def _shifted(self) -> Iterator[tuple[list[Any], list[list[Word]]]]:
        return ((cells, texts) for cells, _, texts in self.before_and_after())

    def before_and_after(self) -> Iterator[tuple[list[Any], list[list[Word]], list[list[Word]]]]:
        """For each row: its cells, its fields' trees if it has any, and its fields' shifted words."""
        rewriter = Rewriter(self.shifts, self.setting)
        rows, copies = itertools.tee(track(self.table.rows(), "shifting", self.table.count_rows()))
        examples = (
            Example(r.number, tuple(self._fields(r.cells)), tree=r.tree if self.columns == [0] else None)
            for r in copies
        )
        parsed = with_trees(examples, self.parser, check="trees" in needs_of(self.shifts), place=self.table.path)
        for row, (example, trees) in zip(rows, parsed, strict=True):
            yield list(row.cells), trees or [], rewriter.words(example.fields, trees)
