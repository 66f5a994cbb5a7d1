"""Parallel text: files that are aligned line by line."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from oolong.common.errors import InputError
from oolong.data.formats.text_files import read_lines


def parallel_lines(
    paths: Sequence[Path], encoding: str | list[str | None] | None = None
) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Yield each line number with that line's text in every file, skipping lines that are blank in all of them.

    `encoding` is that of all the files, or a list with each file's own.
    """
    encodings = encoding if isinstance(encoding, list) else [encoding] * len(paths)
    for number, lines in enumerate(itertools.zip_longest(*map(read_lines, paths, encodings)), 1):
        texts = tuple((line or "").strip() for line in lines)
        if not any(texts):
            continue
        if None in lines:
            short = paths[lines.index(None)]
            long = next(path for path, text in zip(paths, texts, strict=True) if text)
            raise InputError(f"{short}: it has {number - 1:,} lines, and {long} has more; they must match line by line")
        yield number, texts
