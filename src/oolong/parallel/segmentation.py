"""Splits text into the words that can move, and those into the subwords that are aligned. It needs no model."""

import functools
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import regex
import tokenizers

from oolong.data.text.words import WORD_OR_SIGN, Span
from oolong.models.tokenization.training import unigram_scores

SIZE_FACTOR = 40  # the vocabulary is this many times the square root of the number of words
_MARK = regex.compile(r"[\p{M}\p{Cf}]")


class Sentence(NamedTuple):
    text: str
    spans: list[Span]  # of its words; a punctuation mark is a word
    ids: np.ndarray  # of its subwords
    owners: np.ndarray  # the word that each subword belongs to

    @property
    def words(self) -> list[str]:
        return [self.text[start:end] for start, end in self.spans]


class Segmenter:
    """A unigram subword model. One is trained on both languages, so that a name is split alike in each."""

    def __init__(self, texts: Iterable[str]) -> None:
        words = Counter(_spelling(match) for text in texts for match in WORD_OR_SIGN.finditer(text))
        alphabet = sorted({character for word in words for character in word})
        scores = unigram_scores(words, alphabet, int(SIZE_FACTOR * math.sqrt(words.total())))
        self.size = len(scores) + 1
        self._subwords = functools.cache(tokenizers.models.Unigram([("<unk>", 0.0), *scores.items()], 0).tokenize)

    def split(self, text: str, segmented: bool = False) -> Sentence:
        """Split a text. If it is `segmented`, its spaces alone divide its words.

        Otherwise, in a script without spaces, each subword counts as a word.
        """
        spans = list[Span]()
        ids = list[int]()
        starts = list[int]()
        for match in WORD_OR_SIGN.finditer(text):
            subwords = self._subwords(_spelling(match))
            ids += [subword.id for subword in subwords]
            if match["unspaced"]:
                own = (match.start() + np.cumsum([0, *(len(each.value) for each in subwords[:-1])])).tolist()
            else:
                own = [match.start()] * len(subwords)
            starts += own
            cuts = sorted({match.start(), *(start for start in own if not _MARK.match(text[start]))})
            spans += zip(cuts, [*cuts[1:], match.end()], strict=True)
        if segmented:
            spans = [match.span() for match in re.finditer(r"\S+", text)]  # `re` agrees with `str.split`
        owners = np.searchsorted([start for start, _ in spans], starts, side="right") - 1
        return Sentence(text, spans, np.array(ids, np.int64), owners)


def _spelling(match: regex.Match[str]) -> str:
    """The mark of a word's start is left off a script without spaces, whose words may start anywhere."""
    return match[0] if match["unspaced"] else "▁" + unicodedata.normalize("NFKC", match[0]).casefold().replace(" ", "")
