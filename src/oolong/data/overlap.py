"""Finding the passages that two texts share."""

import zlib
from collections.abc import Iterable, Sequence

import numpy as np
import regex

RUN = 12  # words; shorter runs recur by chance
_WORD = regex.compile(r"\p{Han}|[\p{L}\p{N}]+")


def normalized_words(text: str) -> list[str]:
    """Without case, spacing and punctuation, in which two copies of a text may differ."""
    return list(_WORD.findall(text.lower()))


def find_shared_passages(passages: Sequence[str], others: Iterable[str]) -> np.ndarray:
    """Whether most of each passage is in runs of words that the others have too, wherever their lines break."""
    (ours, lengths), (theirs, _) = _runs(passages), _runs(others)
    starts = np.isin(ours, theirs)
    covered = np.convolve(starts, np.ones(RUN))[: len(starts)] > 0 if len(starts) else starts
    return np.asarray(np.bincount(np.repeat(np.arange(len(lengths)), lengths), covered, len(lengths)) > lengths / 2)


def _runs(passages: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
    """A hash of the run that starts at each word, and each passage's length."""
    hashed = [np.array([zlib.crc32(word.encode()) for word in normalized_words(text)], np.uint64) for text in passages]
    words = np.concatenate([np.zeros(0, np.uint64), *hashed])
    runs = np.zeros_like(words)
    for offset in range(RUN):
        runs = runs * np.uint64(0x9E3779B97F4A7C15) + np.roll(words, -offset)
    return runs, np.array([len(each) for each in hashed], int)
