"""Word orders that move whole subtrees."""

import random
from collections.abc import Callable
from typing import Literal

from oolong.common.errors import InputError
from oolong.data.words import Word, split_sentences
from oolong.shifts.base import Rewrite, ShiftContext, Strength, TextShift, is_selected

Arrange = Callable[[Word, list[Word]], list[Word]]  # orders a head's family, which includes the head


def linearise(sentence: list[Word], arrange: Arrange) -> list[Word]:
    """The sentence with each family arranged, and each dependent taking its subtree along."""
    families: dict[int, list[Word]] = {word.position: [] for word in sentence}
    roots = []
    for word in sentence:
        families[word.position].append(word)
        if word.head in families:
            families[word.head].append(word)
        else:
            roots.append(word)
    ordered = []
    waiting = [(root, False) for root in reversed(roots)]  # a stack, since chains are deeper than Python's
    while waiting:
        word, placed = waiting.pop()
        family = families[word.position]
        if placed or len(family) == 1:
            ordered.append(word)
        else:
            waiting += [(member, member is word) for member in reversed(arrange(word, family))]
    return ordered


class TreeShift(TextShift):
    """Reorders each sentence by its tree."""

    factor = "word order"
    final_punctuation: Literal["move", "keep"] = "move"
    strength: Strength = 1.0

    @property
    def needs(self) -> set[str]:
        return {"trees"} | ({"seed"} if self.strength < 1 else set())

    def arranger(self, sentence: list[Word], rng: random.Random, setting: ShiftContext) -> tuple[list[Word], Arrange]:
        """The words whose tree is to be followed, and how to order a family."""
        raise NotImplementedError

    def prepare(self, setting: ShiftContext) -> Rewrite:
        def rewrite(words: list[Word], rng: random.Random) -> list[Word]:
            if any(word.sentence < 0 for word in words) or len({word.position for word in words}) < len(words):
                raise InputError(f"a shift before {self.name} made words that are in no tree; put {self.name} first")
            return [word for sentence in split_sentences(words) for word in self._reorder(sentence, rng, setting)]

        return rewrite

    def _reorder(self, sentence: list[Word], rng: random.Random, setting: ShiftContext) -> list[Word]:
        end = len(sentence)
        if self.final_punctuation == "keep":
            while end and sentence[end - 1].upos == "PUNCT":
                end -= 1
        tree, arrange = self.arranger(sentence[:end], rng, setting)

        def sometimes(head: Word, family: list[Word]) -> list[Word]:
            return arrange(head, family) if is_selected(rng, self.strength) else family

        given = {word.position: word for word in sentence}
        return [given[word.position] for word in linearise(tree, sometimes)] + sentence[end:]


class HeadFinal(TreeShift):
    """Put every head after its dependents."""

    name = "head-final"

    def arranger(self, sentence: list[Word], rng: random.Random, setting: ShiftContext) -> tuple[list[Word], Arrange]:
        return sentence, lambda head, family: sorted(family, key=lambda word: word is head)


class HeadInitial(TreeShift):
    """Put every head before its dependents."""

    name = "head-initial"

    def arranger(self, sentence: list[Word], rng: random.Random, setting: ShiftContext) -> tuple[list[Word], Arrange]:
        return sentence, lambda head, family: sorted(family, key=lambda word: word is not head)


class Tokenize(TextShift):
    """Only cut the text into the parser's words, as the shifts on trees do: a control."""

    name = "tokenize"
    factor = "spacing"

    @property
    def needs(self) -> set[str]:
        return {"tags"}

    def prepare(self, setting: ShiftContext) -> Rewrite:
        return lambda words, _: words
