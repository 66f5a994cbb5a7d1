"""Shifting a user's file: lines of text, a table or CoNLL-U."""

import csv
import functools
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from oolong.common.errors import InputError
from oolong.common.files import replacing
from oolong.common.progress import track
from oolong.data.delimited import fold
from oolong.data.tables import Column, Table, format_of
from oolong.data.treebank import read_treebank
from oolong.data.words import Word, join_words
from oolong.models.tokenizer import TokenizerSource
from oolong.shifts.base import Setting, TextShift
from oolong.shifts.condition import Condition, Rewriter

TEXT_COLUMNS = (
    *("text", "sentence", "sentence1", "sentence2", "question", "question1", "question2"),
    *("premise", "hypothesis", "#1 string", "#2 string"),
)


def text_shifts(condition: Condition) -> list[TextShift]:
    if condition.model_shifts:
        raise InputError(f"{condition.model_shifts[0].name} changes the model, not the text; use it in a study")
    return [shift.located(Path.cwd()) for shift in condition.text_shifts]


def text_columns(table: Table, wanted: Sequence[Column]) -> list[int]:
    """The columns that were asked for, or else those with the usual names of text."""
    if wanted:
        return [table.find(column) for column in wanted]
    found = [i for i, name in enumerate(table.columns) if fold(name) in TEXT_COLUMNS or len(table.columns) == 1]
    if not found:
        raise InputError(f"{table.path}: say with --column which of these hold text: {', '.join(table.columns)}")
    return found


@dataclass
class Transformation:
    table: Table
    columns: list[int]
    shifts: list[TextShift]
    seed: int
    tokenizer: TokenizerSource | None = None

    @functools.cached_property
    def setting(self) -> Setting:
        def word_counts() -> Counter[str]:
            return Counter(word for row in self.table.rows() for word in " ".join(self._fields(row.cells)).split())

        return Setting(self.seed, word_counts, self.tokenizer)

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
        if path.suffix == ".gz":
            raise InputError(f"{path}: output is not compressed; leave out .gz")
        if path.exists() and path.samefile(self.table.path):
            raise InputError(f"{path}: this is the input; write to another file")
        with replacing(path) as scratch:
            if wanted == "parquet":
                import pyarrow as pa
                import pyarrow.parquet as pq

                schema = pq.read_schema(self.table.path) if self.table.format == "parquet" else None
                try:
                    pq.write_table(pa.Table.from_pylist(list(self._objects()), schema), scratch)
                except pa.ArrowException as error:
                    raise InputError(f"{path}: Parquet needs one type a column ({error}); write to .jsonl") from None
            else:
                with scratch.open("w", encoding="utf-8", newline="") as file:
                    self.write_to(file, wanted)

    def write_to(self, file: TextIO, wanted: str | None = None) -> None:
        source = self.table.format
        wanted = wanted or {"conllu": "text", "parquet": "jsonl"}.get(source, source)
        if wanted == "conllu":
            if source != "conllu":
                raise InputError(f"{self.table.path}: only CoNLL-U input can be written as CoNLL-U; write to .txt")
            for sentence, (_, texts) in zip(read_treebank(self.table.path), self._shifted(), strict=True):
                file.write(sentence.rewritten(texts[0]))
        elif wanted == "text":
            for cells in self.rows():
                file.write("\t".join(str(cells[i] or "").replace("\n", " ") for i in self.columns) + "\n")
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
        writer.writerows(self.rows())

    def _objects(self) -> Iterator[dict[str, Any]]:
        if len(set(self.table.columns)) < len(self.table.columns):
            raise InputError(f"{self.table.path}: two columns share a name; rename one, or write to .csv")
        return (dict(zip(self.table.columns, cells, strict=True)) for cells in self.rows())

    def _fields(self, cells: Sequence[Any]) -> list[str]:
        if any(isinstance(cells[i], list | dict) for i in self.columns):
            raise InputError(f"{self.table.path}: a text cell is not a string; join it into one")
        return ["" if cells[i] is None else str(cells[i]).strip() for i in self.columns]

    def _shifted(self) -> Iterator[tuple[list[Any], list[list[Word]]]]:
        rewriter = Rewriter(self.shifts, self.setting)
        for row in track(self.table.rows(), "shifting", sum(1 for _ in self.table.rows())):
            trees = [row.tree] if row.tree and self.columns == [0] else None
            yield list(row.cells), rewriter.words(self._fields(row.cells), trees)
