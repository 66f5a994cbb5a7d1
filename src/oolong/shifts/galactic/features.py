"""The features of an ordering model.

A feature is a template applied to some members of a family. BI is an adjacent pair, and PRE is any pair in which the
first precedes the second. BFR, BTW and AFT are pairs of dependents that are both before the head, on either side of it,
or both after it. HI is a window of three to five adjacent members.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

from oolong.data.text.words import Word
from oolong.shifts.syntax import families_by_head

T = TypeVar("T")

HEAD = "@"  # stands in for the relation of the head itself
CLASSES = {"NOUN": "N", "PROPN": "N", "PRON": "N", "VERB": "V"}  # which model orders a head with this tag
LONGEST_WINDOW = 5


class Member(NamedTuple):
    """A word in a family, in the three views that features take of it: tag and relation joined, and each alone."""

    joint: str
    tag: str
    relation: str

    @staticmethod
    @functools.lru_cache(maxsize=4096)
    def of(upos: str, deprel: str) -> "Member":
        tag = HEAD + upos if deprel == HEAD else upos
        return Member(f"{tag}&{deprel}", tag, deprel)


BOS = Member("BOS", "BOS", "BOS")
EOS = Member("EOS", "EOS", "EOS")


def feature_names(template: str, members: Sequence[Member]) -> list[str]:
    """Return the names of a template's features: three for a pair, one for each view, but only the joint for HI."""
    views = list(zip(*members, strict=True))
    return ["_".join((template, *view)) for view in (views[:1] if template == "HI" else views)]


def active_templates(order: Sequence[T], head: int, start: T, end: T) -> Iterator[tuple[str, tuple[T, ...]]]:
    """Yield each template that applies to `order`, with the members that it applies to.

    `head` is the index of the head. `start` and `end` pad the order at its two ends.
    """
    n = len(order)
    yield from (("BI", pair) for pair in zip((start, *order), (*order, end), strict=True))
    for j in range(n):
        for i in range(j):
            yield "PRE", (order[i], order[j])
            if head not in (i, j):
                yield "BFR" if j < head else "BTW" if i < head else "AFT", (order[i], order[j])
    longest = min(n, LONGEST_WINDOW)
    padded = (*[start] * (longest - 1), *order, *[end] * (longest - 1))
    for stop in range(longest, len(padded) + 1):
        yield from (("HI", padded[stop - size : stop]) for size in range(3, longest + 1))


def families(sentence: Sequence[Word]) -> Iterator[tuple[str, list[Member]]]:
    """Yield the class and the ordered members of each family that has a noun or verb as its head, and a dependent."""
    by_head = families_by_head(sentence)
    for head in sentence:
        family = by_head[head.position]
        if head.upos in CLASSES and len(family) > 1:
            yield CLASSES[head.upos], [Member.of(word.upos, HEAD if word is head else word.deprel) for word in family]
