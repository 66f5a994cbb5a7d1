"""Word vectors, in the text and binary files of word2vec, GloVe and fastText."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from oolong.common.errors import InputError
from oolong.data.delimited import unquoted_lines
from oolong.data.text import format_suffix, open_binary, read_lines, require_file

MAX_WIDTH = 100_000
_SPARE_NUMBER = re.compile(r" -?\d+\.\d+(e-?\d+)?$")
_FASTTEXT_MARK = (793712314).to_bytes(4, "little")

Entries = Iterator[tuple[str, np.ndarray]]


def read_vectors(path: Path, limit: int | None = None) -> tuple[list[str], np.ndarray]:
    """The first `limit` words, which in such files are the most frequent. A repeated word keeps its first vector."""
    vectors: dict[str, np.ndarray] = {}
    entries = _glove_binary(path) if len(vector_files(path)) > 1 else _word2vec(path) if _is_bin(path) else _text(path)
    for word, vector in itertools.islice(entries, limit):
        if not np.isfinite(vector).all():
            raise InputError(f"{path}: the vector of '{word:.40}' is not all numbers; check that the file is whole")
        vectors.setdefault(word, vector)
    if not vectors:
        raise InputError(f"{path}: the file has no vectors")
    return list(vectors), np.stack(list(vectors.values()))


def vector_files(path: Path) -> list[Path]:
    """The file, and for GloVe's binary one also its word list."""
    if not _is_bin(require_file(path)) or _header(path):
        return [path]
    if not (words := path.with_name("vocab.txt")).is_file():
        raise InputError(
            f"{path}: not word2vec's binary format, and GloVe's needs its vocab.txt beside it; "
            "or give the vectors as text"
        )
    return [path, words]


def _is_bin(path: Path) -> bool:
    return format_suffix(path) == ".bin"


def _header(path: Path) -> tuple[int, int] | None:
    """word2vec's count of words and their width."""
    with open_binary(path) as file:
        line = file.readline(100)
    if line.startswith(_FASTTEXT_MARK):
        raise InputError(f"{path}: this is a whole fastText model; give its .vec file")
    numbers = line.split()
    if len(numbers) == 2 and all(map(bytes.isdigit, numbers)) and 0 < int(numbers[1]) <= MAX_WIDTH:
        return int(numbers[0]), int(numbers[1])
    return None


def _text(path: Path) -> Entries:
    """A word and its numbers on each line, under any header."""
    width = promised = found = 0
    for number, line in enumerate(unquoted_lines(path), 1):
        if not (line := line.rstrip().replace("\t", " ")):
            continue
        if not width and re.fullmatch(r"[0-9]{1,12} [0-9]{1,12}", line):
            promised, width = map(int, line.split())
            continue
        width = width or line.count(" ")
        word, *numbers = line.rsplit(" ", width)  # a few words hold spaces
        if "," in line[len(word) :]:
            numbers = [each.replace(",", ".") for each in numbers]
        try:
            with np.errstate(over="ignore"):
                vector = np.array(numbers, np.float32)
        except ValueError:
            vector = np.zeros(0, np.float32)
        if not width or len(vector) != width or not np.isfinite(vector).all() or _SPARE_NUMBER.search(word):
            raise InputError(f"{path}, line {number}: expected a word and {width or 'its'} numbers, split by spaces")
        if not found and re.fullmatch(r"-?\d\.\d{3,}(e[-+]\d+)?", word):
            raise InputError(f"{path}, line {number}: it begins with a number; put each vector's word before it")
        if not found and width > 1 and numbers == [*map(str, range(width))]:  # a header, as pandas writes
            continue
        found += 1
        yield word, vector
    if found < promised:
        raise InputError(f"{path}: its first line promises {promised:,} words, and it has {found:,}; mend that line")


def _word2vec(path: Path) -> Entries:
    count, width = _header(path) or (0, 0)
    with open_binary(path) as file:
        file.readline()
        for number in range(count):
            word = b"".join(itertools.takewhile(lambda byte: byte not in b" ", map(file.read, itertools.repeat(1))))
            if len(numbers := file.read(4 * width)) < 4 * width:
                raise InputError(f"{path}: it ends after {number:,} of {count:,} words; check that the file is whole")
            # word2vec cuts long words in mid-character.
            yield word.lstrip(b"\n").decode(errors="replace"), np.frombuffer(numbers, "<f4")
        if file.read(3).strip():
            raise InputError(f"{path}: it goes on after its {count:,} words; if it is text, name it .txt")


def _glove_binary(path: Path) -> Entries:
    """Doubles: every word's vector and bias, then its context's. GloVe's own text file holds their sum."""
    words = [line.rpartition(" ")[0] for line in read_lines(vector_files(path)[1]) if line.strip()]
    with open_binary(path) as file:
        content = file.read()
    if not words or len(content) % (16 * len(words)) or len(content) < 32 * len(words):
        raise InputError(f"{path}: its size doesn't fit the {len(words):,} words of vocab.txt; give the two of one run")
    table = np.frombuffer(content, "<f8").reshape(2, len(words), -1)
    return zip(words, table.sum(0)[:, :-1].astype(np.float32), strict=True)
