"""Reading and writing CoNLL-U treebanks."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import conllu
from conllu.parser import parse_comment_line

from oolong.common.errors import InputError
from oolong.data.formats.delimited import unquoted_lines
from oolong.data.text.words import ROOT, Word, tree_word

FIELDS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_NON_WORD_ID = re.compile(r"\d+[-.]\d+")  # the ID of a multiword token or an empty node


@dataclass(frozen=True)
class Sentence:
    """One sentence of a treebank, which starts at line number `line`."""

    line: int
    words: list[Word]  # syntactic words: no multiword tokens, no empty nodes
    rows: list[list[str]]  # the ten fields of each word, as written in the file
    comments: list[str]

    @property
    def metadata(self) -> dict[str, str | None]:
        return dict(pair for line in self.comments for pair in parse_comment_line(line))

    def rewritten(self, words: Sequence[Word]) -> str:
        """Return this sentence as CoNLL-U, with its words reordered or respelled as in `words`.

        Multiword tokens, empty nodes, enhanced dependencies and spacing describe the original order, so they are
        dropped.
        """
        if sorted(word.position for word in words) != list(range(len(self.words))):
            raise InputError("this condition adds or removes words, so no tree fits; write to a .txt file")
        new_id = {str(word.position + 1): number for number, word in enumerate(words, 1)} | {"0": 0}
        rows = []
        for number, word in enumerate(words, 1):
            token = dict(zip(FIELDS, self.rows[word.position], strict=True))
            misc = "|".join(part for part in token["misc"].split("|") if not part.startswith("Space"))
            changes = {"id": number, "form": str(word), "head": new_id.get(token["head"]), "deps": "_"}
            rows.append(conllu.Token({**token, **changes, "misc": misc or "_"}))
        metadata = conllu.Metadata({**self.metadata, "text": " ".join(words)})
        return conllu.TokenList(rows, metadata).serialize()


def read_treebank(path: Path, encoding: str | None = None) -> Iterator[Sentence]:
    """Yield the sentences of a CoNLL-U file, checking their columns, word numbers and heads."""
    block: list[str] = []
    start = 0
    has_words = False
    lines = itertools.chain(unquoted_lines(path, encoding), [""])  # "" ends the last sentence
    for number, line in enumerate(lines, 1):
        if line.strip():
            start = start if block else number
            if not line.startswith("#") and (width := line.rstrip().count("\t") + 1) != len(FIELDS):
                raise InputError(f"{path}, line {number}: {width} columns; CoNLL-U has 10, separated by tabs")
            block.append(line)
            has_words = has_words or not line.startswith("#")
        elif has_words:
            yield _parse_sentence(path, start, block)
            block = []
            has_words = False


def _parse_sentence(path: Path, line: int, block: list[str]) -> Sentence:
    place = f"{path}, sentence at line {line}"
    # Splitting at tabs is much faster than the conllu parser, which also splits at double spaces.
    rows = [text.rstrip().split("\t") for text in block if not text.startswith("#")]
    rows = [row for row in rows if not _NON_WORD_ID.fullmatch(row[0])]
    if not rows or any(row[0] != str(number) for number, row in enumerate(rows, 1)):
        raise InputError(f"{place}: words must be numbered 1, 2, 3...; is a blank line missing?")
    try:
        heads = [ROOT if row[6] == "_" else int(row[6]) - 1 for row in rows]
    except ValueError:
        raise InputError(f"{place}: a head is not a number; repair the HEAD column") from None
    if not all(row[1].strip() for row in rows):
        raise InputError(f"{place}: a word is blank; fill in the FORM column")
    words = [tree_word(row[1], i, 0, heads[i], row[3], row[7], row[2], row[5]) for i, row in enumerate(rows)]
    if not _is_forest(words):
        raise InputError(f"{place}: its heads form a cycle or point outside it; repair the HEAD column")
    return Sentence(line, words, rows, [text for text in block if text.startswith("#")])


def _is_forest(words: Sequence[Word]) -> bool:
    """Return whether following heads from every word leads to a root, with no cycle and no head out of range."""
    rooted = {ROOT}
    for word in words:
        path: set[int] = set()
        position = word.position
        while position not in rooted:
            if position in path or not 0 <= position < len(words):
                return False
            path.add(position)
            position = words[position].head
        rooted |= path
    return True
