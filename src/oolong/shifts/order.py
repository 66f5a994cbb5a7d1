"""Word orders that need no syntax."""

import random
from typing import Literal

from oolong.data.words import Word, join_words, lacks_spaces, sentences, split_characters
from oolong.shifts.base import Rewrite, Setting, TextShift


class Reordering(TextShift):
    """Reorders each text field, or each sentence of it."""

    unit: Literal["field", "sentence"] = "field"

    def reorder(self, words: list[Word], rng: random.Random, seed: int) -> list[Word]:
        raise NotImplementedError

    def prepare(self, setting: Setting) -> Rewrite:
        def rewrite(words: list[Word], rng: random.Random) -> list[Word]:
            if words and words[0].sentence < 0 and lacks_spaces(join_words(words)):
                setting.counts["texts without spaces, reordered by character"] += 1
                words = split_characters(words)
            units = sentences(words) if self.unit == "sentence" else [words]
            return [word for unit in units for word in self.reorder(unit, rng, setting.seed)]

        return rewrite


class Reverse(Reordering):
    """Reverse the words."""

    name = "reverse"

    @property
    def needs(self) -> set[str]:
        return set()

    def reorder(self, words: list[Word], rng: random.Random, seed: int) -> list[Word]:
        return words[::-1]


class Random(Reordering):
    """Shuffle the words, anew for each example."""

    name = "random"

    def reorder(self, words: list[Word], rng: random.Random, seed: int) -> list[Word]:
        return rng.sample(words, len(words))
