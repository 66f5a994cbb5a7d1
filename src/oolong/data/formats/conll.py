"""The CoNLL column format: a word and its tags on each line, and a blank line after each sentence."""

import itertools
import re
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from oolong.data.formats.delimited import unquoted_lines
from oolong.data.formats.header import SNIFFED_LINES

_METADATA = re.compile(r"# ?\w[\w .-]+=[^\t]*|# id .*|# new(doc|par)")  # must not match a hashtag, which is a word
_HEADER = re.compile(r"(?i)(.*\s)?(word|token|form|text)s?\s(.*\s)?(tag|label|u?pos|ner|ner_tag)s?")

Block = list[tuple[int, str]]  # the lines between two blank ones, each with its number


class Sentence(NamedTuple):
    line: int  # of its first word or, if it has an `error`, of that
    columns: list[list[str]]  # a cell may be blank
    comment: str = ""  # a line before it that begins with # and is taken as a comment, though it has no `key = value`
    error: str = ""  # why it can't be read


def read_sentences(path: Path, header: bool | None = None, encoding: str | None = None) -> Iterator[Sentence]:
    """Yield every sentence, including those that have a malformed line.

    If `header` is None, the first line is skipped if it has common column names, such as `word` and `tag`.
    """
    lines = (text for block in _blocks(path, header, encoding) for _, text in block)
    sample = [*map(_cells, itertools.islice(lines, SNIFFED_LINES))]
    sample = [cells for cells in sample if not cells[0].startswith("#")] or sample
    width = max(2, statistics.mode(map(len, sample))) if sample else 2
    is_numbered = all(cells[0].isdecimal() for cells in sample)
    tags = {cells[-1] for cells in sample if len(cells) == width}

    def is_comment(text: str) -> bool:
        """The character # is also a word, but then its line has the shape of the others."""
        cells = _cells(text)
        return text[0] == "#" and (is_numbered or (cells[0] == "#" and len(cells) != width))

    def parse(block: Block, comment: str) -> Sentence:
        rows = []
        for number, text in block:
            cells = _cells(text)
            if len(cells) == width - 1 and text[0].isspace() and cells[-1] in tags:  # the word is a space
                cells.insert(0, "")
            if len(cells) != width:
                cause = f"{sum(map(bool, cells))} columns where {width} are expected"
                return Sentence(number, [], error=f"{cause}; follow each word with a tab or space and its tag")
            tags.add(cells[-1])
            rows.append(cells)
        return Sentence(block[0][0], [*map(list, zip(*rows, strict=True))], comment)

    comment = ""
    for block in _blocks(path, header, encoding):
        words = [*itertools.dropwhile(lambda line: is_comment(line[1]) or _METADATA.fullmatch(line[1]), block)]
        if len(words) < len(block):
            comment = block[0][1]
        if words:
            yield parse(words, comment)
            comment = ""


def _blocks(path: Path, header: bool | None, encoding: str | None) -> Iterator[Block]:
    block: Block = []
    for number, line in enumerate(itertools.chain(unquoted_lines(path, encoding), [""]), 1):  # "" ends the last block
        text = line.rstrip()
        if number == 1 and (header or (header is None and _HEADER.fullmatch(text[:200]))):
            continue
        if not text or text.startswith("-DOCSTART-"):
            if block:
                yield block
            block = []
        elif block or not _METADATA.fullmatch(text):
            block.append((number, text))


def _cells(text: str) -> list[str]:
    return [cell.strip() for cell in (text.split("\t") if "\t" in text else re.split(" +", text.strip()))]
