"""Bilingual dictionaries."""

import unicodedata
from pathlib import Path

from oolong.common.errors import InputError
from oolong.data.formats.header import Layout
from oolong.data.formats.tables import cell_text, open_pairs


def headword(word: str) -> str:
    """Return the form under which a dictionary lists a word."""
    return unicodedata.normalize("NFC", word.lower())


def read_dictionary(path: Path, layout: Layout) -> list[tuple[str, str]]:
    """Read lower-cased pairs of a word in the model's language and its translation, one per row, with no header."""
    table = open_pairs(path, layout)
    pairs = []
    for row in table.rows():
        has_no_tab = table.format == "tsv" and len(row.cells) == 1
        cells = row.cells[0].split() if has_no_tab else row.cells
        words = [headword(text) for text in map(cell_text, cells) if text]
        if len(words) != 2:
            raise InputError(f"{table.place(row)}: expected a word and its translation, separated by a tab or a space")
        pairs.append((words[0], words[1]))
    return pairs
