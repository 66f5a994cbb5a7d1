"""Shifts of word order that move whole subtrees of a dependency parse.

A family is a head together with its direct dependents. These shifts reorder the members of each family.
"""

import random
from collections.abc import Callable, Sequence
from typing import Literal

from oolong.common.errors import InputError
from oolong.data.text.words import WORD_OR_SIGN, Word, lacks_spaces, split_sentences
from oolong.shifts.base import Rewrite, ShiftContext, Strength, TextShift, is_selected

Arrange = Callable[[Word, list[Word]], list[Word]]  # given a head and its family, returns the family's new order


def require_tree(words: Sequence[Word], shift: str) -> None:
    if len({word.position for word in words if word.sentence >= 0}) < len(words):
        raise InputError(f"a shift before {shift} made words that are in no tree; put {shift} first")


def families_by_head(sentence: Sequence[Word]) -> dict[int, list[Word]]:
    """Map each word's position to its family: the word and its direct dependents, in sentence order."""
    families: dict[int, list[Word]] = {word.position: [] for word in sentence}
    for word in sentence:
        families[word.position].append(word)
        if word.head in families:
            families[word.head].append(word)
    return families


def linearise(sentence: list[Word], arrange: Arrange) -> list[Word]:
    """Reorder each family of the sentence with `arrange`. Each dependent takes its subtree along."""
    families = families_by_head(sentence)
    ordered = []
    # An explicit stack, since a tree can be deeper than Python's recursion limit.
    stack = [(root, False) for root in reversed(sentence) if root.head not in families]
    while stack:
        word, is_arranged = stack.pop()
        family = families[word.position]
        if is_arranged or len(family) == 1:
            ordered.append(word)
        else:
            stack += [(member, member is word) for member in reversed(arrange(word, family))]
    return ordered


class TreeShift(TextShift):
    """Base class of shifts that reorder each sentence along its dependency tree. A subclass implements `arranger`."""

    factor = "word order"
    always_needs = ("trees",)
    final_punctuation: Literal["move", "keep"] = "move"
    strength: Strength = 1.0

    def arranger(self, sentence: list[Word], rng: random.Random, context: ShiftContext) -> tuple[list[Word], Arrange]:
        """Return the tree to follow (the sentence, or a copy with other arcs) and a function that orders a family."""
        raise NotImplementedError

    def prepare(self, context: ShiftContext) -> Rewrite:
        def rewrite(words: list[Word], rng: random.Random) -> list[Word]:
            require_tree(words, self.name)
            return [word for sentence in split_sentences(words) for word in self._reorder(sentence, rng, context)]

        return rewrite

    def why_unsuited(self, text: str) -> str | None:
        has_words = lacks_spaces(text) or len(WORD_OR_SIGN.findall(text)) > 1
        return None if has_words else "no words to move; leave this shift out"

    def _reorder(self, sentence: list[Word], rng: random.Random, context: ShiftContext) -> list[Word]:
        end = len(sentence)
        while self.final_punctuation == "keep" and end and sentence[end - 1].upos == "PUNCT":
            end -= 1
        tree, arrange = self.arranger(sentence[:end], rng, context)

        def arrange_if_selected(head: Word, family: list[Word]) -> list[Word]:
            return arrange(head, family) if is_selected(rng, self.strength) else family

        # `tree` may hold edited copies of the words.
        originals = {word.position: word for word in sentence}
        return [originals[word.position] for word in linearise(tree, arrange_if_selected)] + sentence[end:]


class HeadFinal(TreeShift):
    """Put every head after its dependents."""

    name = "head-final"

    def arranger(self, sentence: list[Word], rng: random.Random, context: ShiftContext) -> tuple[list[Word], Arrange]:
        return sentence, lambda head, family: sorted(family, key=lambda word: word is head)


class HeadInitial(TreeShift):
    """Put every head before its dependents."""

    name = "head-initial"

    def arranger(self, sentence: list[Word], rng: random.Random, context: ShiftContext) -> tuple[list[Word], Arrange]:
        return sentence, lambda head, family: sorted(family, key=lambda word: word is not head)


class Tokenize(TextShift):
    """Only split the text into the parser's words, as the shifts on trees do: a control."""

    name = "tokenize"
    factor = "spacing"
    always_needs = ("tags",)

    def prepare(self, context: ShiftContext) -> Rewrite:
        return lambda words, _: words
