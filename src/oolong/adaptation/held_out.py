"""Holding out some of a corpus, for checking the adapted model.

A random 5% is held out, within limits, and nothing that shares a text with it is left to learn from.
"""

from dataclasses import dataclass, field

import numpy as np

from oolong.common.errors import InputError
from oolong.common.hashing import derive_seed
from oolong.data.corpus import count_words
from oolong.data.formats.pairs.base import Pair
from oolong.data.text.selection import take_budget
from oolong.parallel.corpus import MIN_PAIRS, BilingualCorpus

SHARE = 0.05
PAIRS_RANGE = (30, 500)
MAX_WORDS = 2500  # in each of the two parts of plain text
MIN_WORDS = 1000  # of all the plain text
MIN_LINES = 10
BLOCKS = 200  # text is held out in contiguous blocks, so that few documents are split between parts


@dataclass
class HeldOut:
    pairs: list[Pair] = field(default_factory=list)
    selection: list[str] = field(default_factory=list)  # plain text to choose a model by
    test: list[str] = field(default_factory=list)  # plain text to report on

    @property
    def texts(self) -> list[str]:
        """All that is in the new language."""
        return [*self.test, *self.selection, *(target for _, target in self.pairs)]


def hold_out(corpus: BilingualCorpus, seed: int, scores_text: bool = True) -> HeldOut:
    """Remove the held-out part from the corpus, and return it. It is pairs, or else plain text if `scores_text`."""
    held_out = HeldOut()
    if len(corpus.pairs) >= MIN_PAIRS:
        held_out.pairs = _choose_pairs(corpus.pairs)
    elif corpus.texts and scores_text:
        corpus.texts = list(dict.fromkeys(corpus.texts))
        held_out.selection, held_out.test = _choose_texts(corpus.texts, seed)
    seen = {text.casefold() for text in held_out.texts} | {source.casefold() for source, _ in held_out.pairs}
    corpus.pairs = [pair for pair in corpus.pairs if seen.isdisjoint(map(str.casefold, pair))]
    corpus.texts = [text for text in corpus.texts if text.casefold() not in seen]
    if held_out.test and sum(map(count_words, corpus.texts)) < sum(map(count_words, held_out.texts)):
        raise InputError("a few lines hold most of the text; put each paragraph on a line of its own")
    return held_out


def _choose_pairs(shuffled: list[Pair]) -> list[Pair]:
    """Return the first pairs in which no text occurs twice, since retrieval needs one right answer for each."""
    size = int(np.clip(SHARE * len(shuffled), *PAIRS_RANGE))
    chosen: list[Pair] = []
    seen: set[str] = set()
    for pair in shuffled:
        if len(chosen) < size and seen.isdisjoint(map(str.casefold, pair)):
            chosen.append(pair)
            seen.update(map(str.casefold, pair))
    return chosen


def _choose_texts(texts: list[str], seed: int) -> list[list[str]]:
    """Return two parts, each made of random blocks of lines."""
    total = sum(map(count_words, texts))
    if total < MIN_WORDS or len(texts) < MIN_LINES:
        minimum = f"the minimum is {MIN_WORDS:,} in {MIN_LINES}"
        raise InputError(f"the text has {total:,} words in {len(texts):,} lines; {minimum}")
    budget = min(SHARE * total, MAX_WORDS)
    blocks = np.array_split(np.arange(len(texts)), min(len(texts), max(BLOCKS, int(total / budget * 10))))
    order = np.random.default_rng(derive_seed(seed, "held out")).permutation(len(blocks))
    remaining = ([texts[line] for line in blocks[i]] for i in order)
    parts = (take_budget(remaining, budget, lambda block: sum(map(count_words, block))) for _ in range(2))
    return [[text for block in part for text in block] for part in parts]
