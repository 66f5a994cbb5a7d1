"""Families, and the features that an order of one fires."""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

from oolong.data.words import Word

T = TypeVar("T")

HEAD = "@"
CLASSES = {"NOUN": "N", "PROPN": "N", "PRON": "N", "VERB": "V"}
LONGEST_WINDOW = 5


class Member(NamedTuple):
    """A member of a family, as its symbol in each of the three views."""

    joint: str
    tag: str
    relation: str

    @staticmethod
    @functools.lru_cache(maxsize=4096)
    def of(upos: str, deprel: str) -> "Member":
        tag = HEAD + upos if deprel == HEAD else upos
        return Member(f"{tag}&{deprel}", tag, deprel)


BOS, EOS = Member("BOS", "BOS", "BOS"), Member("EOS", "EOS", "EOS")


def feature_names(template: str, members: Sequence[Member]) -> list[str]:
    """`HI` fires in the joint view, and the pair templates in all three."""
    views = list(zip(*members, strict=True))
    return ["_".join((template, *view)) for view in (views[:1] if template == "HI" else views)]


def fired(order: Sequence[T], head: int, start: T, end: T) -> Iterator[tuple[str, tuple[T, ...]]]:
    """Each template that fires on `order`, whose head is at `head`, with what it fires on."""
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
    """The class and the members, in order, of each noun's and verb's family of two or more."""
    members: dict[int, list[Member]] = {word.position: [] for word in sentence}
    for word in sentence:
        members[word.position].append(Member.of(word.upos, HEAD))
        if word.head in members:
            members[word.head].append(Member.of(word.upos, word.deprel))
    for word in sentence:
        if word.upos in CLASSES and len(members[word.position]) > 1:
            yield CLASSES[word.upos], members[word.position]
