"""Finding the passages that two texts share."""

import zlib
from collections.abc import Iterable, Sequence

import numpy as np

from oolong.data.text.words import plain_words

NGRAM_SIZE = 12  # words; shorter n-grams recur by coincidence


def find_shared_passages(passages: Sequence[str], others: Iterable[str]) -> np.ndarray:
    """Return a boolean mask of the passages that are mostly covered by word n-grams that also occur in `others`.

    N-grams cross line boundaries, so it does not matter where either text breaks its lines.
    """
    ngrams, lengths = _ngram_hashes(passages)
    other_ngrams, _ = _ngram_hashes(others)
    starts = np.isin(ngrams, other_ngrams)
    covered = np.convolve(starts, np.ones(NGRAM_SIZE))[: len(starts)] > 0 if len(starts) else starts
    return np.asarray(np.bincount(np.repeat(np.arange(len(lengths)), lengths), covered, len(lengths)) > lengths / 2)


def _ngram_hashes(passages: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return a hash of the n-gram that starts at each word, and the number of words in each passage."""
    hashed = [np.array([zlib.crc32(word.encode()) for word in plain_words(text)], np.uint64) for text in passages]
    words = np.concatenate([np.zeros(0, np.uint64), *hashed])
    hashes = np.zeros_like(words)
    for offset in range(NGRAM_SIZE):
        hashes = hashes * np.uint64(0x9E3779B97F4A7C15) + np.roll(words, -offset)
    return hashes, np.array([len(passage) for passage in hashed], int)
