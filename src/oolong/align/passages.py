"""Running text as ids, with no start or end tokens."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from oolong.common.iteration import batched
from oolong.common.progress import track
from oolong.models.quiet import quiet_transformers
from oolong.models.tokenizer import Tokenizer

QUOTED_TOKENS = 8  # a passage repeats another if this many of its first and of its last tokens do
LOOSE_START = 2  # tokens; a word is cut differently at the start of a passage


@dataclass(frozen=True)
class Passages:
    ids: np.ndarray
    offsets: np.ndarray  # passage i is [offsets[i], offsets[i + 1])

    @classmethod
    def of(cls, passages: Iterable[Sequence[int] | np.ndarray]) -> "Passages":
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
    def owners(self) -> np.ndarray:
        """For each token, its passage."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.offsets))

    def counts(self, size: int = 0) -> np.ndarray:
        return np.bincount(self.ids, minlength=size)

    def neighbours(self, distance: int, edge: int = -1) -> np.ndarray:
        """For each token, the id that far to its right (left, if negative), or `edge` beyond its passage."""
        places = np.arange(len(self.ids)) + distance
        inside = (places >= self.offsets[self.owners]) & (places < self.offsets[self.owners + 1])
        return np.where(inside, np.roll(self.ids, -distance), edge)

    def ranked(self) -> tuple["Passages", np.ndarray]:
        """The text with ids 0, 1, 2... by falling frequency, and the old id of each.

        Ties go by first occurrence, so every numbering of one text gives the same result.
        """
        types, first, inverse, counts = np.unique(self.ids, return_index=True, return_inverse=True, return_counts=True)
        order = np.lexsort((first, -counts))
        return Passages(np.argsort(order)[inverse], self.offsets), types[order]

    def without_repeats(self) -> "Passages":
        """Less the passages that only quote a longer one, as the phrases of SST-2 do. Every type stays."""
        lengths, starts, ends = np.diff(self.offsets), self.offsets[:-1], self.offsets[1:]
        seniority = np.argsort(np.argsort(-lengths, kind="stable"))
        by_seniority = np.argsort(seniority[self.owners], kind="stable")
        compared = np.clip(lengths - LOOSE_START, 1, QUOTED_TOKENS)
        repeats, grams = np.zeros(len(self), bool), np.zeros(len(self.ids), np.uint64)
        for size in range(1, QUOTED_TOKENS + 1):
            # A hash of the `size` tokens that end at each place; it wraps around.
            grams = grams * np.uint64(0x9E3779B97F4A7C15) + (self.neighbours(1 - size) + 2).astype(np.uint64)
            distinct, first = np.unique(grams[by_seniority], return_index=True)
            first_owners, judged = self.owners[by_seniority[first]], np.flatnonzero(compared == size)
            if size == 1:
                introducers = first_owners
            places = np.stack([np.minimum(starts + LOOSE_START + size, ends)[judged], ends[judged]]) - 1
            repeats[judged] = (first_owners[np.searchsorted(distinct, grams[places])] != judged).all(0)
        repeats[introducers] = False
        return Passages(self.ids[~repeats[self.owners]], np.cumsum([0, *lengths[~repeats]]))

    def cut(self, length: int) -> "Passages":
        """Each passage in even pieces of at most `length` tokens."""
        lengths = np.diff(self.offsets)
        pieces = -(-lengths // length)
        owners = np.repeat(np.arange(len(self)), pieces)
        numbers = np.arange(len(owners)) - (np.cumsum(pieces) - pieces)[owners]
        starts = self.offsets[owners] + numbers * lengths[owners] // pieces[owners]
        return Passages(self.ids, np.append(starts, self.offsets[-1]))
