"""Dropping the passages that only repeat part of a longer one, as the phrases of SST-2 do."""

import numpy as np

from oolong.models.tokenization.tokens import Tokens

REPEAT_TOKENS = 8  # the length of the n-grams, at its start and at its end, by which a passage counts as a repeat
SKIPPED_START = 2  # tokens left out of that comparison, since a word is tokenised differently at a passage's start


def without_repeats(text: Tokens) -> Tokens:
    """Drop each passage whose first and last n-gram both occur in longer ones. Every type is kept."""
    lengths = np.diff(text.offsets)
    precedence = np.argsort(np.argsort(-lengths, kind="stable"))
    token_order = np.argsort(precedence[text.passage_of], kind="stable")
    ngram_sizes = np.clip(lengths - SKIPPED_START, 1, REPEAT_TOKENS)
    first_ends = text.offsets[:-1] + np.minimum(SKIPPED_START + ngram_sizes, lengths)
    ngram_ends = np.stack([first_ends, text.offsets[1:]]) - 1  # of each passage's first n-gram, and of its last
    repeats = np.zeros(len(text), bool)
    hashes = np.zeros(len(text.ids), np.uint64)
    for size in range(1, REPEAT_TOKENS + 1):
        # Hash the `size` tokens that end at each position. The overflow is intended.
        hashes = hashes * np.uint64(0x9E3779B97F4A7C15) + (text.neighbours(1 - size) + 2).astype(np.uint64)
        distinct, first = np.unique(hashes[token_order], return_index=True)
        first_passage = text.passage_of[token_order[first]]
        if size == 1:
            first_with_type = first_passage
        tested = np.flatnonzero(ngram_sizes == size)
        repeats[tested] = (first_passage[np.searchsorted(distinct, hashes[ngram_ends[:, tested]])] != tested).all(0)
    repeats[first_with_type] = False
    return Tokens.split_at(text.ids[~repeats[text.passage_of]], np.cumsum([0, *lengths[~repeats]]))
