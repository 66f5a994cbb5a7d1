"""Parallel text: files whose lines belong together."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from oolong.common.errors import InputError
from oolong.data.text import read_lines


def parallel_lines(paths: Sequence[Path]) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Each line's number, and its text in each file. Lines that are blank in all the files are left out."""
    for number, lines in enumerate(itertools.zip_longest(*map(read_lines, paths)), 1):
        texts = tuple((line or "").strip() for line in lines)
        if any(texts) and None in lines:
            short, long = paths[lines.index(None)], paths[[*map(bool, texts)].index(True)]
            raise InputError(f"{short}: it has {number - 1:,} lines, and {long} has more; they must match line by line")
        if any(texts):
            yield number, texts
