"""Word orders that need no syntax."""

import functools
import itertools
import random
from typing import Literal

from pydantic import PositiveInt

from oolong.common.hashing import derive_seed
from oolong.common.iteration import batched
from oolong.data.words import Word, join_words, lacks_spaces, split_characters, split_sentences
from oolong.shifts.base import Rewrite, ShiftContext, Strength, TextShift, is_selected


class Reordering(TextShift):
    """Reorders each text field, or each sentence of it."""

    factor = "word order"
    unit: Literal["field", "sentence"] = "field"
    strength: Strength = 1.0

    def reorder(self, words: list[Word], rng: random.Random, seed: int) -> list[Word]:
        raise NotImplementedError

    def prepare(self, setting: ShiftContext) -> Rewrite:
        def rewrite(words: list[Word], rng: random.Random) -> list[Word]:
            if words and words[0].sentence < 0 and not words[0].given and lacks_spaces(join_words(words)):
                setting.counts["texts without spaces, reordered by character"] += 1
                words = split_characters(words)
            units = split_sentences(words) if self.unit == "sentence" else [words]
            return [word for unit in units for word in partly(unit, rng)]

        def partly(words: list[Word], rng: random.Random) -> list[Word]:
            """The words that take part are reordered among their own places."""
            taking = [is_selected(rng, self.strength) for _ in words]
            moved = iter(self.reorder(list(itertools.compress(words, taking)), rng, setting.seed))
            return [next(moved) if takes else word for word, takes in zip(words, taking, strict=True)]

        return rewrite


class Reverse(Reordering):
    """Reverse the words."""

    name = "reverse"

    @property
    def needs(self) -> set[str]:
        return {"seed"} if self.strength < 1 else set()

    def reorder(self, words: list[Word], rng: random.Random, seed: int) -> list[Word]:
        return words[::-1]


class Random(Reordering):
    """Shuffle the words, anew for each example."""

    name = "random"

    def reorder(self, words: list[Word], rng: random.Random, seed: int) -> list[Word]:
        return rng.sample(words, len(words))


class WindowShuffle(Reordering):
    """Shuffle the words within each window of SIZE words."""

    name = "window-shuffle"
    argument = "size"
    size: PositiveInt = 3

    def reorder(self, words: list[Word], rng: random.Random, seed: int) -> list[Word]:
        return [word for window in batched(words, self.size) for word in rng.sample(window, len(window))]


class NgramShuffle(Reordering):
    """Shuffle runs of SIZE words, keeping each run whole."""

    name = "ngram-shuffle"
    argument = "size"
    size: PositiveInt = 2

    def reorder(self, words: list[Word], rng: random.Random, seed: int) -> list[Word]:
        runs = list(batched(words, self.size))
        return [word for run in rng.sample(runs, len(runs)) for word in run]


class FixedPermutation(Reordering):
    """Apply one permutation to all texts of the same length."""

    name = "fixed-permutation"

    def reorder(self, words: list[Word], rng: random.Random, seed: int) -> list[Word]:
        return [words[i] for i in _permutation(len(words), seed)]


@functools.lru_cache(maxsize=1024)
def _permutation(length: int, seed: int) -> list[int]:
    return random.Random(derive_seed(seed, length)).sample(range(length), length)
