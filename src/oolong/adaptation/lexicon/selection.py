"""Choosing the sentences whose translation would teach a model the most, for the fewest words."""

import heapq
from collections.abc import Sequence

import numpy as np
import regex

from oolong.adaptation.lexicon.words import Lexicon
from oolong.parallel.corpus import MAX_CHARACTERS

WORDS_RANGE = (3, 80)  # of a sentence; adapting leaves out much longer pairs
MIN_LETTER_SHARE = 0.6  # of its characters, apart from spaces
MIN_DISTINCT_SHARE = 0.4  # of its words
DISCOUNT = 0.9  # from each word's count, since one that occurs once will seldom occur again
COUNT_POWER = 0.5  # the commonest words will be in any choice of sentences
DECAY = 0.3  # the share of a word's value that is left after each sentence that has it
_NOT_PROSE = regex.compile(r"https?://|www\.|\w@\w+\.\w|</?\w+[^<>]*>|\{\{|\ufffd")
_NOT_LETTERS = regex.compile(r"[^\p{L}\p{M}]+")


def choose_sentences(lexicon: Lexicon, texts: Sequence[str], count: int, is_base_language: bool) -> list[str]:
    """Return up to `count` of the texts, best first.

    A word's value grows with its frequency, and with the model's doubt of it. In the base model's language, the
    doubt is whether the new language's word for it is known.
    """
    prose = [text for text in dict.fromkeys(texts) if _is_prose(text)]
    words, split = lexicon.words_of(prose)
    distinct: dict[tuple[int, ...], str] = {}  # texts that differ only in case, numbers or punctuation count once
    for text, numbers in zip(prose, split, strict=True):
        if WORDS_RANGE[0] <= len(numbers) <= WORDS_RANGE[1] and len(set(numbers)) >= MIN_DISTINCT_SHARE * len(numbers):
            distinct.setdefault(tuple(numbers), text)
    if not distinct:
        return []
    counts = np.bincount([number for numbers in distinct for number in set(numbers)], minlength=len(words))
    known = lexicon.translated(words) if is_base_language else lexicon.known(words)
    values = (counts - DISCOUNT).clip(0) ** COUNT_POWER * (1 - known)
    sentences = list(distinct.values())
    return [sentences[i] for i in greedy_cover(list(distinct), values.tolist(), count)]


def greedy_cover(sentences: Sequence[Sequence[int]], values: list[float], count: int) -> list[int]:
    """Return the indices of the sentences that add, each in its turn, the most value for each of their words."""
    values = values.copy()

    def entry(index: int) -> tuple[float, int]:
        return -sum(map(values.__getitem__, set(sentences[index]))) / len(sentences[index]), index

    # Values only fall, so a sentence is the best if its new gain still beats the others' old ones.
    heap = sorted(map(entry, range(len(sentences))))
    chosen: list[int] = []
    while heap and len(chosen) < count:
        _, index = heapq.heappop(heap)
        if heap and (current := entry(index)) > heap[0]:
            heapq.heappush(heap, current)
            continue
        chosen.append(index)
        for word in set(sentences[index]):
            values[word] *= DECAY
    return chosen


def _is_prose(text: str) -> bool:
    if len(text) > MAX_CHARACTERS or _NOT_PROSE.search(text):
        return False
    return len(_NOT_LETTERS.sub("", text)) >= MIN_LETTER_SHARE * (len(text) - text.count(" "))
