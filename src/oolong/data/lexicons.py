"""Bilingual dictionaries."""

from pathlib import Path

from oolong.common.errors import InputError
from oolong.data.tables import format_of, open_table
from oolong.data.text import read_lines


def read_dictionary(path: Path) -> list[tuple[str, str]]:
    """Pairs in lower case: on each line a word of the model's language, then a translation."""
    if format_of(path) == "csv":
        rows = ((row.number, [str(cell) for cell in row.cells]) for row in open_table(path).rows())
    else:
        lines = enumerate(read_lines(path), 1)
        rows = ((number, line.strip().split("\t" if "\t" in line else None)) for number, line in lines if line.strip())
    pairs = []
    for number, words in rows:
        if len(words) != 2:
            raise InputError(f"{path}, line {number}: expected a word and its translation, split by a tab or a space")
        pairs.append((words[0].strip().lower(), words[1].strip().lower()))
    if not pairs:
        raise InputError(f"{path}: the dictionary is empty")
    return pairs
