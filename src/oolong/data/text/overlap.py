"""Finding the passages that two texts share."""

import zlib
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from oolong.data.text.words import plain_words

NGRAM_SIZE = 12  # words; shorter n-grams recur by coincidence
MIN_CONTAINED_WORDS = 5  # a shorter text may be part of another by coincidence


class TextIndex:
    """Recognises some texts, such as those of evaluation sets, in other text: `line in index`.

    A line matches if it equals one of the texts, or shares NGRAM_SIZE words in a row with one. It also matches if
    either contains the other, and the shorter has MIN_CONTAINED_WORDS. Case and punctuation don't count.
    """

    def __init__(self, texts: Iterable[str]) -> None:
        self._spellings: set[str] = set()  # without spaces, so that `do n't` equals `don't`
        self._short_runs: set[int] = set()  # a line that has none of these needs no closer look
        self._runs: set[int] = set()  # each long n-gram, and each whole text that is shorter
        lines = []
        for text in dict.fromkeys(texts):
            words = tuple(plain_words(text))
            self._spellings.add("".join(words) or text.strip())
            if len(words) >= MIN_CONTAINED_WORDS:
                self._short_runs.update(_run_hashes(words, MIN_CONTAINED_WORDS))
                self._runs.update(_run_hashes(words, min(len(words), NGRAM_SIZE)))
                lines.append(f" {' '.join(words)} ")
        self._spellings.discard("")
        self._all_words = "\n".join(lines)

    def __contains__(self, line: str) -> bool:
        words = tuple(plain_words(line))
        if ("".join(words) or line.strip()) in self._spellings:
            return True
        if self._short_runs.isdisjoint(_run_hashes(words, MIN_CONTAINED_WORDS)):
            return False
        sizes = range(MIN_CONTAINED_WORDS, NGRAM_SIZE + 1)
        if any(not self._runs.isdisjoint(_run_hashes(words, size)) for size in sizes):
            return True
        could_be_part = self._short_runs.issuperset(_run_hashes(words, MIN_CONTAINED_WORDS))
        return could_be_part and f" {' '.join(words)} " in self._all_words


def _run_hashes(words: tuple[str, ...], size: int) -> Iterator[int]:
    """Yield a hash of each run of `size` words."""
    return map(hash, zip(*(words[start:] for start in range(size)), strict=False))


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
