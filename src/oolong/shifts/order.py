"""Shifts of word order that need no parse: reversing and shuffling."""

import functools
import random
from collections.abc import Sequence
from typing import Literal

from pydantic import PositiveInt

from oolong.common.hashing import derive_seed
from oolong.common.iteration import batched
from oolong.data.text.words import (
    Word,
    is_latin,
    is_unsegmented,
    split_at_separators,
    split_characters,
    split_words,
    with_separators,
)
from oolong.shifts.base import Rewrite, ShiftContext, Strength, TextShift
from oolong.shifts.partial import in_part

# Events that a reordering counts. The descriptions are stored in its job's record and shown in the report.
BY_CHARACTER = "texts without spaces, reordered by character"
BY_SYLLABLE = "Tibetan texts, reordered by syllable"
ONE_WORD = "texts in which no word boundary was found, left as they were"

NO_WORDS = "no words to move; put spaces between their words, or move subwords with `split-pieces` before it"


class Reordering(TextShift):
    """Base class of shifts that reorder each text field, or each sentence in it. A subclass implements `reorder`."""

    factor = "word order"
    keeps_words = True
    unit: Literal["field", "sentence"] = "field"
    separators: Literal["any", "spaces"] = "any"  # whether marks such as the Ethiopic word space separate words too
    strength: Strength = 1.0

    def reorder(self, words: list[Word], rng: random.Random, seed: int) -> list[Word]:
        """Return the words in their new order. `rng` is seeded for this example; `seed` is the same for all."""
        raise NotImplementedError

    def prepare(self, context: ShiftContext) -> Rewrite:
        reorder = in_part(functools.partial(self.reorder, seed=context.seed), self.unit, self.strength)

        def rewrite(words: list[Word], rng: random.Random) -> Sequence[str]:
            words, marks, by_character = self._split(words)
            if by_character:
                context.counts[BY_SYLLABLE if any("\u0f0b" in word for word in words) else BY_CHARACTER] += 1
            if len(words) == 1 and not is_latin(words[0]):  # its script may separate words in some other way
                context.counts[ONE_WORD] += 1
            reordered = reorder(words, rng)
            return with_separators(reordered, marks) if marks else reordered

        return rewrite

    def why_unsuited(self, text: str) -> str | None:
        return NO_WORDS if len(self._split(split_words(text))[0]) < 2 else None

    def _split(self, words: list[Word]) -> tuple[list[Word], dict[int, Word], bool]:
        """Return what moves, the marks that stay in their places, and whether the text is split into characters."""
        parts, marks = split_at_separators(words) if self.separators == "any" else (words, {})
        if is_unsegmented(parts):
            return split_characters(words), {}, True
        return parts, marks, False


class Reverse(Reordering):
    """Reverse the words."""

    name = "reverse"
    always_needs = ()

    def reorder(self, words: list[Word], rng: random.Random, seed: int) -> list[Word]:
        return words[::-1]


class Random(Reordering):
    """Shuffle the words, differently for each example."""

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
    """Shuffle n-grams of SIZE words, keeping each n-gram whole."""

    name = "ngram-shuffle"
    argument = "size"
    size: PositiveInt = 2

    def reorder(self, words: list[Word], rng: random.Random, seed: int) -> list[Word]:
        ngrams = list(batched(words, self.size))
        return [word for ngram in rng.sample(ngrams, len(ngrams)) for word in ngram]


class FixedPermutation(Reordering):
    """Apply one permutation to all texts of the same length."""

    name = "fixed-permutation"

    def reorder(self, words: list[Word], rng: random.Random, seed: int) -> list[Word]:
        return [words[i] for i in _permutation(len(words), seed)]


@functools.lru_cache(maxsize=1024)
def _permutation(length: int, seed: int) -> list[int]:
    return random.Random(derive_seed(seed, length)).sample(range(length), length)
