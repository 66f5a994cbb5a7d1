"""Shifts the text of a user's file (lines of text, a table or CoNLL-U), and writes the result."""

import csv
import functools
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from oolong.common.errors import InputError
from oolong.common.files import atomic_write
from oolong.common.progress import track
from oolong.data.examples import Example, Reservoir
from oolong.data.formats.header import Layout, normalize_name
from oolong.data.formats.tables import Column, Row, Table, format_of
from oolong.data.formats.text_files import COMPRESSION_SUFFIXES
from oolong.data.formats.treebank import read_treebank
from oolong.data.parsing.parsers import Parser
from oolong.data.parsing.trees import with_trees
from oolong.data.text.words import Word, join_words
from oolong.models.tokenization.tokenizer import TokenizerSource
from oolong.shifts.base import ShiftContext, TextShift
from oolong.shifts.condition import Rewriter, needs_of, refuse_unsuited_shifts
from oolong.shifts.morphology.idle import refuse_idle_shifts

TEXT_COLUMNS = (
    *("text", "sentence", "sentence1", "sentence2", "question", "question1", "question2"),
    *("premise", "hypothesis", "#1 string", "#2 string"),
)
# The output format for standard output, where it differs from the input's.
_STREAM_FORMATS = {"conllu": "text", "parquet": "jsonl", "json": "jsonl", "xlsx": "csv"}


def text_columns(table: Table, requested: Sequence[Column]) -> list[int]:
    """Return the indices of the requested columns. The default is those named in TEXT_COLUMNS, or the only one."""
    if requested:
        return [table.find(column) for column in requested]
    if standard := [i for i, name in enumerate(table.columns) if normalize_name(name) in TEXT_COLUMNS]:
        return standard
    if len(table.columns) != 1:
        raise InputError(f"{table.path}: say with --column which of these hold text: {', '.join(table.columns)}")
    if table.layout.header:
        remedy = "If so, name it with --column; if not, use --no-header, or name the file .txt"
        raise InputError(f"{table.path}: is '{table.columns[0]:.40}' a header? {remedy}")
    return [0]


@dataclass
class Transformation:
    """Applies text shifts to some columns of a table, one row at a time."""

    table: Table
    columns: list[int]  # the indices of the text columns
    shifts: Sequence[TextShift]
    seed: int
    tokenizer: TokenizerSource | None = None
    parser: Parser | None = None

    @functools.cached_property
    def context(self) -> ShiftContext:
        """The context that the shifts share. The table's words are counted only if a shift asks for them."""

        def word_counts() -> Counter[str]:
            return Counter(word for row in self.table.rows() for word in " ".join(self._fields(row.cells)).split())

        return ShiftContext(self.seed, word_counts, self.tokenizer)

    def check(self) -> None:
        """Refuse, as a study does, a shift that can't do its job on most of the texts."""
        rows = ((row.number, self._fields(row.cells)) for row in self.table.rows())
        sample = Reservoir(Example(number, fields) for number, fields in rows if any(fields))
        refuse_unsuited_shifts(self.shifts, {str(self.table.path): sample.fields})
        parsed = self._with_trees(self.table.rows())
        refuse_idle_shifts(self.shifts, (tree for _, trees in parsed for tree in trees or ()), self.table.path)

    def rows(self) -> Iterator[list[Any]]:
        """Yield the cells of each row, with the text cells shifted."""
        for cells, _, texts in self.before_and_after():
            for column, words in zip(self.columns, texts, strict=True):
                if self.shifts and cells[column] is not None:
                    cells[column] = join_words(words)
            yield cells

    def write(self, path: Path) -> None:
        """Write the shifted table to a file, in the format that its extension names."""
        out_format = format_of(path)
        if path.suffix.lower() in COMPRESSION_SUFFIXES or out_format in ("xlsx", "conll"):
            raise InputError(f"{path}: can't write {path.suffix}; use .txt, .csv, .tsv, .jsonl, .parquet or .conllu")
        if path.exists() and path.samefile(self.table.path):
            raise InputError(f"{path}: this is the input; write to another file")
        with atomic_write(path) as scratch:
            if out_format == "parquet":
                import pyarrow as pa
                import pyarrow.parquet as pq

                schema = pq.read_schema(self.table.path) if self.table.format == "parquet" else None
                try:
                    pq.write_table(pa.Table.from_pylist(list(self._row_dicts()), schema), scratch)
                except (pa.ArrowException, OverflowError) as error:
                    raise InputError(f"{path}: Parquet needs one type per column ({error}); write to .jsonl") from None
            else:
                with scratch.open("w", encoding="utf-8", newline="") as file:
                    self.write_to(file, out_format)

    def write_to(self, file: TextIO, out_format: str | None = None) -> None:
        """Write the shifted table to a text stream. The default format is the one closest to the input's."""
        out_format = out_format or _STREAM_FORMATS.get(self.table.format, self.table.format)
        if out_format == "conllu":
            if self.table.format != "conllu":
                raise InputError(f"{self.table.path}: only CoNLL-U input can be written as CoNLL-U; write to .txt")
            sentences = read_treebank(self.table.path, self.table.layout.encoding)
            for sentence, (_, _, texts) in zip(sentences, self.before_and_after(), strict=True):
                file.write(sentence.rewritten(texts[0]))
        elif out_format == "text":
            for cells in self.rows():
                file.write("\t".join(re.sub(r"\r\n?|\n", " ", str(cells[i] or "")) for i in self.columns) + "\n")
        elif out_format == "jsonl":
            file.writelines(json.dumps(row, ensure_ascii=False, default=str) + "\n" for row in self._row_dicts())
        else:
            self._write_delimited(file, out_format)

    def _write_delimited(self, file: TextIO, out_format: str) -> None:
        """Write CSV or TSV. If the input has the same format, keep its quoting, and any delimiter but a space."""
        layout = self.table.layout
        if out_format != self.table.format or layout.delimiter == " ":
            layout = Layout()
        delimiter = layout.delimiter or ("\t" if out_format == "tsv" else ",")
        quoting: dict[str, Any] = {"quoting": csv.QUOTE_NONE, "quotechar": None} if layout.quoting is False else {}
        writer = csv.writer(file, delimiter=delimiter, lineterminator="\n", **quoting)
        if self.table.layout.header is not False:
            writer.writerow(self.table.columns)
        for cells in self.rows():  # the csv module would leave a lone CR unquoted
            writer.writerow([re.sub(r"\r\n?", "\n", cell) if isinstance(cell, str) else cell for cell in cells])

    def _row_dicts(self) -> Iterator[dict[str, Any]]:
        if len(set(self.table.columns)) < len(self.table.columns):
            raise InputError(f"{self.table.path}: two columns share a name; rename one, or write to .csv")
        return (dict(zip(self.table.columns, cells, strict=True)) for cells in self.rows())

    def _fields(self, cells: Sequence[Any]) -> tuple[str, ...]:
        if any(isinstance(cells[i], list | dict) for i in self.columns):
            raise InputError(f"{self.table.path}: a text cell is not a string; join it into one")
        return tuple("" if cells[i] is None else str(cells[i]).strip() for i in self.columns)

    def before_and_after(self) -> Iterator[tuple[list[Any], list[list[Word]], list[list[Word]]]]:
        """Yield for each row its cells, the trees of its texts (empty if not parsed), and their shifted words."""
        rewriter = Rewriter(self.shifts, self.context)
        rows, copies = itertools.tee(track(self.table.rows(), "shifting", self.table.count_rows()))
        for row, (example, trees) in zip(rows, self._with_trees(copies), strict=True):
            yield list(row.cells), trees or [], rewriter.words(example.fields, trees)

    def _with_trees(self, rows: Iterable[Row]) -> Iterator[tuple[Example, list[list[Word]] | None]]:
        has_trees = self.columns == [0]  # a treebank's trees belong to its first column
        examples = (Example(r.number, self._fields(r.cells), tree=r.tree if has_trees else None) for r in rows)
        return with_trees(examples, self.parser, check="trees" in needs_of(self.shifts), place=self.table.path)
