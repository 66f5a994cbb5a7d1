"""The CoNLL column format: a word and its tags on each line, and a blank line after each sentence."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from oolong.common.errors import InputError
from oolong.data.delimited import unquoted_lines

_COMMENT = re.compile(r"# ?\w[\w .-]+=[^\t]*|# id .*|# new(doc|par)")  # must not match a hashtag, which is a word
_HEADER = re.compile(r"(?i)(.*\s)?(word|token|form|text)s?\s(.*\s)?(tag|label|u?pos|ner|ner_tag)s?")


def read_columns(path: Path, header: bool | None = None) -> Iterator[tuple[int, list[list[str]]]]:
    """Yield each sentence's first line number and its columns.

    If `header` is None, the first line is skipped if it has common column names, such as `word` and `tag`.
    """
    rows: list[list[str]] = []
    start = width = 0
    for number, line in enumerate(itertools.chain(unquoted_lines(path), [""]), 1):  # "" ends the last sentence
        text = line.rstrip()
        if number == 1 and (header or (header is None and _HEADER.fullmatch(text[:200]))):
            continue
        if not text or text.startswith("-DOCSTART-"):
            if rows:
                yield start, [*map(list, zip(*rows, strict=True))]
            rows = []
        elif rows or not _COMMENT.fullmatch(text):
            cells = [cell.strip() for cell in (text.split("\t") if "\t" in text else re.split(" +", text.strip()))]
            start, width = start if rows else number, width or len(cells)
            if len(cells) != width or width < 2 or not all(cells):
                cause = f"{sum(map(bool, cells))} columns where {max(width, 2)} are expected"
                raise InputError(f"{path}, line {number}: {cause}; follow each word with a tab or space and its tag")
            rows.append(cells)
