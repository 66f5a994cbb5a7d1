"""Word vectors and bilingual dictionaries."""

import itertools
from pathlib import Path

import numpy as np

from oolong.common.errors import InputError
from oolong.data.tables import format_of, open_table
from oolong.data.text import read_lines

MAX_VECTORS = 200_000  # such files list frequent words first


def read_vectors(path: Path) -> tuple[list[str], np.ndarray]:
    """The text format of word2vec, fastText and GloVe: a word and its numbers on each line, under any header."""
    vectors: dict[str, np.ndarray] = {}
    lines = ((number, line.rstrip().replace("\t", " ")) for number, line in enumerate(read_lines(path), 1))
    width = 0
    for number, line in itertools.islice(((number, line) for number, line in lines if line), MAX_VECTORS + 1):
        if not width and line.count(" ") == 1 and line.replace(" ", "").isdecimal():
            width = int(line.split()[1])
            continue
        width = width or line.count(" ")
        word, *numbers = line.rsplit(" ", width)  # a few words hold spaces
        try:
            vector = np.array(numbers, np.float32)
        except ValueError:
            vector = np.zeros(0, np.float32)
        if not width or len(vector) != width or not np.isfinite(vector).all():
            raise InputError(f"{path}, line {number}: expected a word and {width or 'its'} numbers, split by spaces")
        vectors.setdefault(word, vector)
    if not vectors:
        raise InputError(f"{path}: the file has no vectors")
    return list(vectors), np.stack(list(vectors.values()))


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
