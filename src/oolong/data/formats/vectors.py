"""Reading word vectors from the text and binary formats of word2vec, GloVe and fastText."""

import codecs
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from oolong.common.errors import InputError
from oolong.data.formats.delimited import unquoted_lines
from oolong.data.formats.text_files import NAME_THE_ENCODING, format_suffix, open_binary, read_lines, require_file

MAX_WIDTH = 100_000
_LONG_WORD = 50  # bytes; word2vec may cut a longer word in the middle of a character
_TRAILING_NUMBER = re.compile(r" -?\d+\.\d+(e-?\d+)?$")
_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")

Entries = Iterator[tuple[str, np.ndarray]]


def read_vectors(path: Path, limit: int | None = None, encoding: str | None = None) -> tuple[list[str], np.ndarray]:
    """Return the first `limit` words and their vectors, of shape [words, width].

    These files list the most frequent words first. A repeated word keeps its first vector.
    """
    vectors: dict[str, np.ndarray] = {}
    read = _read_word2vec if _is_bin(path) else _read_text
    if len(vector_files(path)) > 1:
        read = _read_glove_binary
    for word, vector in itertools.islice(read(path, encoding or "utf-8"), limit):
        if not np.isfinite(vector).all():
            raise InputError(f"{path}: the vector of '{word:.40}' is not all numbers; check that the file is complete")
        vectors.setdefault(word, vector)
    if not vectors:
        raise InputError(f"{path}: the file has no vectors")
    return list(vectors), np.stack(list(vectors.values()))


def vector_files(path: Path) -> list[Path]:
    """Return the files that the vectors are read from: `path`, and for GloVe's binary format also its vocab.txt."""
    if not _is_bin(require_file(path)) or _word2vec_header(path):
        return [path]
    if not (words := path.with_name("vocab.txt")).is_file():
        remedy = "if it is GloVe's, put its vocab.txt beside it; or give the vectors as text"
        raise InputError(f"{path}: not word2vec's binary format; {remedy}")
    return [path, words]


def _is_bin(path: Path) -> bool:
    return format_suffix(path) == ".bin"


def _word2vec_header(path: Path) -> tuple[int, int] | None:
    """Return the number of words and the vector width from a word2vec header, or None if the file has none."""
    with open_binary(path) as file:
        line = file.readline(100)
    if line.startswith(_FASTTEXT_MAGIC):
        raise InputError(f"{path}: this is a whole fastText model; give its .vec file")
    numbers = line.split()
    if len(numbers) == 2 and all(map(bytes.isdigit, numbers)) and int(numbers[1]) in range(1, MAX_WIDTH + 1):
        return int(numbers[0]), int(numbers[1])
    return None


def _read_text(path: Path, encoding: str) -> Entries:
    """Read a text file with a word and its vector on each line, after an optional header."""
    width = declared = count = 0
    for number, line in enumerate(unquoted_lines(path, encoding), 1):
        line = line.rstrip().replace("\t", " ")
        if not line:
            continue
        if not width and re.fullmatch(r"[0-9]{1,12} [0-9]{1,12}", line):
            declared, width = map(int, line.split())
            continue
        width = width or line.count(" ")
        word, *numbers = line.rsplit(" ", width)  # a few words contain spaces
        if "," in line[len(word) :]:  # decimal commas
            numbers = [value.replace(",", ".") for value in numbers]
        try:
            with np.errstate(over="ignore"):
                vector = np.array(numbers, np.float32)
        except ValueError:
            vector = np.zeros(0, np.float32)
        if not width or len(vector) != width or not np.isfinite(vector).all() or _TRAILING_NUMBER.search(word):
            raise InputError(f"{path}, line {number}: expected a word and {width or 'its'} space-separated numbers")
        if not count and re.fullmatch(r"-?\d\.\d{3,}(e[-+]\d+)?", word):
            raise InputError(f"{path}, line {number}: it begins with a number; put each vector's word before it")
        if not count and width > 1 and numbers == [*map(str, range(width))]:  # pandas' default header
            continue
        count += 1
        yield word, vector
    if count < declared:
        raise InputError(f"{path}: its first line declares {declared:,} words, but it has {count:,}; fix that line")


def _read_word2vec(path: Path, encoding: str) -> Entries:
    count, width = _word2vec_header(path) or (0, 0)
    with open_binary(path) as file:
        file.readline()
        for number in range(count):
            word = b"".join(itertools.takewhile(lambda byte: byte not in b" ", map(file.read, itertools.repeat(1))))
            if len(numbers := file.read(4 * width)) < 4 * width:
                raise InputError(f"{path}: truncated after {number:,} of {count:,} words; copy the file again")
            try:
                text = codecs.getincrementaldecoder(encoding)().decode(word, final=len(word) < _LONG_WORD)
            except UnicodeError:
                cause = f"{word.strip()!r:.60} is not valid {encoding}"
                raise InputError(f"{path}, word {number + 1}: {cause}; {NAME_THE_ENCODING}") from None
            yield text.lstrip("\n"), np.frombuffer(numbers, "<f4")
        if file.read(3).strip():
            raise InputError(f"{path}: there is more data after its {count:,} words; if it is text, name it .txt")


def _read_glove_binary(path: Path, encoding: str) -> Entries:
    """Read GloVe's binary format: every word's vector and bias as float64, then every context vector and bias.

    Return the sum of the word and context vectors, which is what GloVe's own text output contains.
    """
    words = [line.rpartition(" ")[0] for line in read_lines(vector_files(path)[1], encoding) if line.strip()]
    with open_binary(path) as file:
        content = file.read()
    if not words or len(content) % (16 * len(words)) or len(content) < 32 * len(words):
        raise InputError(f"{path}: its size doesn't fit the {len(words):,} words of vocab.txt; use files from one run")
    table = np.frombuffer(content, "<f8").reshape(2, len(words), -1)  # [word or context, words, width + 1]
    return zip(words, table.sum(0)[:, :-1].astype(np.float32), strict=True)
