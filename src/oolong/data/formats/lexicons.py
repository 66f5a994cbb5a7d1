"""Bilingual dictionaries, and notes on the word files that alignment methods read."""

import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from oolong.common.errors import InputError
from oolong.data.formats.delimited import unquoted_lines
from oolong.data.formats.header import Layout
from oolong.data.formats.tables import format_of, open_table
from oolong.data.formats.text_files import encoding_notes
from oolong.data.formats.vectors import vectors_encoding_notes


def headword(word: str) -> str:
    """Return the form under which a dictionary lists a word."""
    return unicodedata.normalize("NFC", word.lower())


def read_dictionary(path: Path, encoding: Any = None) -> list[tuple[str, str]]:
    """Read lower-cased pairs of a word in the model's language and its translation, one per line, with no header."""
    pairs = []
    encoding = getattr(encoding, "encoding", encoding)
    for place, cells in _rows(path, encoding):
        words = [headword(cell.strip()) for cell in cells]
        if len(words) != 2 or not all(words):
            raise InputError(f"{place}: expected a word and its translation, separated by a tab or a space")
        pairs.append((words[0], words[1]))
    if not pairs:
        raise InputError(f"{path}: the dictionary is empty")
    return pairs


def lexicon_notes(options: Mapping[str, Any]) -> Iterator[str]:
    """Name the encoding of each dictionary or vectors file among a method's options, where it is not UTF-8."""
    encoding = options.get("encoding")
    for key, path in options.items():
        if isinstance(path, Path):
            yield from vectors_encoding_notes(path, encoding) if "vectors" in key else encoding_notes([path], encoding)


def _rows(path: Path, encoding: str | None) -> Iterator[tuple[str, list[str]]]:
    """Yield the location (for error messages) and the cells of each non-empty row."""
    if format_of(path) in ("csv", "xlsx"):
        table = open_table(path, Layout(header=False, encoding=encoding))
        return ((table.place(row), [*map(str, row.cells)]) for row in table.rows())
    lines = ((number, line.strip()) for number, line in enumerate(unquoted_lines(path, encoding), 1))
    return ((f"{path}, line {n}", line.split("\t" if "\t" in line else None)) for n, line in lines if line)
