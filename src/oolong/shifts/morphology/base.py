"""The base class of the morphology shifts, and what they share."""

import random
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Annotated, ClassVar

from pydantic import StringConstraints

from oolong.data.text.words import Word
from oolong.shifts.base import Rewrite, ShiftContext, Strength, TextShift
from oolong.shifts.syntax import require_tree

Separator = Annotated[str, StringConstraints(pattern=r"^( |\S*)$")]  # written between a stem and its affix


class MorphologyShift(TextShift):
    """Base class of shifts that change some words of a tree. A subclass implements `targets` and `change`.

    The result is a tree again, so any shift may follow.
    """

    factor = "morphology"
    always_needs = ("trees",)
    changed: ClassVar[str]  # the description under which it counts the words that it changes
    strength: Strength = 1.0

    @property
    def removes(self) -> str:
        """The information that the shifted text lacks, for the report."""
        raise NotImplementedError

    @property
    def why_idle(self) -> str:
        """Complete the sentence "it finds ..." for trees in which it has nothing to change, with a remedy."""
        raise NotImplementedError

    def targets(self, words: list[Word]) -> list[Word]:
        """Return the words, or morphemes, that it changes at full strength."""
        raise NotImplementedError

    def change(self, words: list[Word], chosen: set[int], counts: Counter[str]) -> list[Word]:
        """Return the words after changing the targets whose positions are `chosen`. It must not edit a word."""
        raise NotImplementedError

    def finds_words_in(self, tree: list[Word]) -> bool:
        return bool(self.targets(tree))

    def prepare(self, context: ShiftContext) -> Rewrite:
        def rewrite(words: list[Word], rng: random.Random) -> list[Word]:
            require_tree(words, self.name)
            positions = [word.position for word in self.targets(words)]
            if self.strength < 1:  # drawn in the unshifted order, so that an earlier reordering changes no choice
                positions = [position for position in sorted(positions) if rng.random() < self.strength]
            context.counts[self.changed] += len(positions)
            return self.change(words, set(positions), context.counts)

        return rewrite


def base_relation(word: Word) -> str:
    """Return a word's relation without its subtype."""
    return word.deprel.partition(":")[0]


def has_letters(word: str) -> bool:
    return any(map(str.isalpha, word))


def surviving_head(head: int, gone: Mapping[int, int]) -> int:
    """Return `head` or its nearest ancestor that remains. `gone` maps the positions of the others to their heads."""
    while head in gone:
        head = gone[head]
    return head


def reattached(words: Iterable[Word], gone: Mapping[int, int]) -> list[Word]:
    """Attach each word whose head is gone to the nearest ancestor that remains."""

    def moved(word: Word) -> Word:
        copy = word.respell(word)
        copy.head = surviving_head(word.head, gone)
        return copy

    return [moved(word) if word.head in gone else word for word in words]
