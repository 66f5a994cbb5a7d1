"""Examples, and what every source of them offers."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from oolong.data.words import Span, Word

SAMPLE_SIZE = 400
SHOWN_LENGTH = 90  # characters


class TaggedWords(NamedTuple):
    words: list[str]
    tags: list[str]

    @property
    def spans(self) -> list[Span]:
        """Of the words, once they are joined by spaces."""
        ends = itertools.accumulate(len(word) + 1 for word in self.words)
        return [(end - 1 - len(word), end - 1) for word, end in zip(self.words, ends, strict=True)]


class Answers(NamedTuple):
    texts: list[str]  # none, if the passage doesn't answer the question
    span: Span | None  # of the first, in the passage


class Example(NamedTuple):
    row: int  # position in its split, from 0
    fields: tuple[str, ...]
    label: Any = None  # a class's name, a number, Tagged, Answers, or a list of references
    tree: list[Word] | None = None  # of its one field, where the file gives it


@dataclass(frozen=True)
class DatasetStats:
    """What one pass over a source found."""

    sizes: dict[str, int]
    samples: dict[str, list[list[str]]]  # the fields of some examples, for estimates
    labels: list[str] = field(default_factory=list)
    lines: int = 0  # of a corpus's training part, blank ones included
    notes: list[str] = field(default_factory=list)
    unanswerable: bool = False  # some training questions have no answer
    answer_words: float = 0  # in a text to generate, on average


class DataSource(Protocol):
    """A task or a corpus. Its first split is `train`."""

    @property
    def name(self) -> str: ...
    @property
    def has_trees(self) -> bool: ...
    @property
    def language(self) -> str | None: ...
    def fingerprint(self) -> str: ...
    def stats(self) -> DatasetStats: ...
    def examples(self, split: str) -> Iterator[Example]: ...


def sample_rows(size: int, limit: int | None, seed: int) -> np.ndarray:
    """A seeded sample of rows, in order. A smaller sample is part of every larger one."""
    return np.sort(np.random.default_rng(seed).permutation(size)[:limit])


class Reservoir:
    """A fixed-size random sample of the fields of a stream of examples."""

    def __init__(self) -> None:
        self.fields: list[list[str]] = []
        self.seen = 0
        self._rng = np.random.default_rng(0)

    def add(self, example: Example) -> None:
        self.seen += 1
        if self.seen <= SAMPLE_SIZE:
            self.fields.append(list(example.fields))
        elif (slot := int(self._rng.random() * self.seen)) < SAMPLE_SIZE:
            self.fields[slot] = list(example.fields)


def pick_display_example(examples: Iterable[dict[str, Any]]) -> dict[str, Any] | None:
    """The one to show a shift on: the first whose `original` has the best length, so the same in all conditions."""
    return min(examples, key=lambda example: abs(len(example["original"][0]) - SHOWN_LENGTH), default=None)
