"""`Passages`: tokenised text in one flat array, without start or end tokens."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from oolong.common.iteration import batched
from oolong.common.progress import track
from oolong.models.quiet import quiet_transformers
from oolong.models.tokenization.tokenizer import Tokenizer

REPEAT_TOKENS = 8  # the length of the n-grams, at its start and at its end, by which a passage counts as a repeat
SKIPPED_START = 2  # tokens left out of that comparison, since a word is tokenised differently at a passage's start


@dataclass(frozen=True)
class Passages:
    """A sequence of non-empty passages of token ids."""

    ids: np.ndarray
    offsets: np.ndarray  # passage i is ids[offsets[i] : offsets[i + 1]]

    @classmethod
    def of(cls, passages: Iterable[Sequence[int] | np.ndarray]) -> "Passages":
        """Concatenate lists of ids, dropping the empty ones."""
        arrays = [np.asarray(ids, np.int64) for ids in passages if len(ids)]
        return cls(np.concatenate([np.zeros(0, np.int64), *arrays]), np.cumsum([0, *map(len, arrays)]))

    @classmethod
    def encode(cls, tokenizer: Tokenizer, texts: Iterable[str]) -> "Passages":
        def encoded() -> Iterator[list[int]]:
            for batch in batched(track(texts, "tokenising", None), 1000):
                with quiet_transformers():
                    yield from tokenizer(batch, add_special_tokens=False, return_attention_mask=False)["input_ids"]

        return cls.of(encoded())

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self.ids[start:end] for start, end in itertools.pairwise(self.offsets))

    @functools.cached_property
    def passage_of(self) -> np.ndarray:
        """For each token, the index of its passage."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.offsets))

    def counts(self, size: int = 0) -> np.ndarray:
        """Return how often each id occurs, in an array of at least `size` entries."""
        return np.bincount(self.ids, minlength=size)

    def neighbours(self, distance: int, edge: int = -1) -> np.ndarray:
        """Return the id `distance` to the right of each token (left, if negative), or `edge` outside its passage."""
        positions = np.arange(len(self.ids)) + distance
        inside = (positions >= self.offsets[self.passage_of]) & (positions < self.offsets[self.passage_of + 1])
        return np.where(inside, np.roll(self.ids, -distance), edge)

    def ranked(self) -> tuple["Passages", np.ndarray]:
        """Return the text renumbered 0, 1, 2... by falling frequency, and the original id of each rank.

        Ties are broken by first occurrence, so every numbering of one text gives the same result.
        """
        types, first, inverse, counts = np.unique(self.ids, return_index=True, return_inverse=True, return_counts=True)
        order = np.lexsort((first, -counts))
        return Passages(np.argsort(order)[inverse], self.offsets), types[order]

    def without_repeats(self) -> "Passages":
        """Drop the passages that only repeat part of a longer one, as the phrases of SST-2 do. Every type is kept.

        Passages take precedence by length. One is a repeat if its first and its last n-gram both occur in passages
        that take precedence over it.
        """
        lengths, starts, ends = np.diff(self.offsets), self.offsets[:-1], self.offsets[1:]
        precedence = np.argsort(np.argsort(-lengths, kind="stable"))
        token_order = np.argsort(precedence[self.passage_of], kind="stable")
        ngram_sizes = np.clip(lengths - SKIPPED_START, 1, REPEAT_TOKENS)
        repeats, hashes = np.zeros(len(self), bool), np.zeros(len(self.ids), np.uint64)
        for size in range(1, REPEAT_TOKENS + 1):
            # Hash the `size` tokens that end at each position. The overflow is intended.
            hashes = hashes * np.uint64(0x9E3779B97F4A7C15) + (self.neighbours(1 - size) + 2).astype(np.uint64)
            distinct, first = np.unique(hashes[token_order], return_index=True)
            first_passage, tested = self.passage_of[token_order[first]], np.flatnonzero(ngram_sizes == size)
            if size == 1:
                first_with_type = first_passage
            ngram_ends = np.stack([np.minimum(starts + SKIPPED_START + size, ends)[tested], ends[tested]]) - 1
            repeats[tested] = (first_passage[np.searchsorted(distinct, hashes[ngram_ends])] != tested).all(0)
        repeats[first_with_type] = False
        return Passages(self.ids[~repeats[self.passage_of]], np.cumsum([0, *lengths[~repeats]]))

    def chunked(self, length: int) -> "Passages":
        """Split each passage into chunks of nearly equal size, with at most `length` tokens."""
        lengths = np.diff(self.offsets)
        chunk_counts = -(-lengths // length)
        passage = np.repeat(np.arange(len(self)), chunk_counts)  # for each chunk
        index = np.arange(len(passage)) - (np.cumsum(chunk_counts) - chunk_counts)[passage]  # within its passage
        starts = self.offsets[passage] + index * lengths[passage] // chunk_counts[passage]
        return Passages(self.ids, np.append(starts, self.offsets[-1]))
