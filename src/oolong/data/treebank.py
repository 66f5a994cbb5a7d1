"""CoNLL-U files as sentences of words with their trees."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import conllu
from conllu.exceptions import ParseException

from oolong.common.errors import InputError
from oolong.data.text import read_lines
from oolong.data.words import ROOT, Word, tree_word

_FIELDS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
# These pass through as written.
_VERBATIM = {name: (lambda line, i: line[i]) for name in ("xpos", "feats", "deps", "misc")}


@dataclass(frozen=True)
class Sentence:
    line: int
    words: list[Word]  # syntactic words: no multiword tokens, no empty nodes
    source: conllu.TokenList

    def rewritten(self, words: Sequence[Word]) -> str:
        """CoNLL-U for the same words in another order or spelling.

        Multiword tokens, empty nodes, enhanced arcs and spacing describe the old order, and are left out.
        """
        if sorted(word.position for word in words) != list(range(len(self.words))):
            raise InputError("this condition adds or removes words, so no tree fits; write to a .txt file")
        tokens = [token for token in self.source if isinstance(token["id"], int)]
        new_id = {word.position + 1: number for number, word in enumerate(words, 1)} | {0: 0}
        rows = []
        for number, word in enumerate(words, 1):
            token = tokens[word.position]
            misc = "|".join(part for part in token["misc"].split("|") if not part.startswith("Space"))
            changes = {"id": number, "form": str(word), "head": new_id.get(token["head"]), "deps": "_"}
            rows.append(conllu.Token({**token, **changes, "misc": misc or "_"}))
        metadata = conllu.Metadata({**self.source.metadata, "text": " ".join(words)})
        return conllu.TokenList(rows, metadata).serialize()


def read_treebank(path: Path) -> Iterator[Sentence]:
    block: list[str] = []
    start = 0
    for number, line in enumerate(read_lines(path), 1):
        if line.strip():
            start = start if block else number
            if not line.startswith("#") and (width := line.rstrip().count("\t") + 1) != len(_FIELDS):
                raise InputError(f"{path}, line {number}: {width} columns; CoNLL-U has 10, split by tabs")
            block.append(line)
        elif any(not line.startswith("#") for line in block):
            yield _sentence(path, start, block)
            block = []
    if any(not line.startswith("#") for line in block):
        yield _sentence(path, start, block)


def _sentence(path: Path, line: int, block: list[str]) -> Sentence:
    place = f"{path}, sentence at line {line}"
    try:
        source = conllu.parse_token_and_metadata("".join(block), _FIELDS, dict(_VERBATIM))
    except ParseException as error:
        raise InputError(f"{place}: {error}") from None
    tokens = [token for token in source if isinstance(token["id"], int)]
    if not tokens or [token["id"] for token in tokens] != list(range(1, len(tokens) + 1)):
        raise InputError(f"{place}: words must be numbered 1, 2, 3...; is a blank line missing?")
    if any(len(token) != len(_FIELDS) for token in tokens):
        raise InputError(f"{place}: a field holds two spaces in a row; use one")
    words = [
        tree_word(token["form"], i, 0, (token["head"] or 0) - 1, token["upos"], token["deprel"])
        for i, token in enumerate(tokens)
    ]
    if not _is_forest(words):
        raise InputError(f"{place}: its heads form a cycle or point outside it; repair the HEAD column")
    return Sentence(line, words, source)


def _is_forest(words: Sequence[Word]) -> bool:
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
