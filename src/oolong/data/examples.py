"""`Example` and its label types, and the `DataSource` protocol that tasks and corpora implement."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from oolong.data.text.words import Span, Word

SAMPLE_SIZE = 400
DISPLAY_LENGTH = 90  # characters


class TaggedWords(NamedTuple):
    """The label of a tagging example: its words, and one tag for each."""

    words: list[str]
    tags: list[str]

    @property
    def spans(self) -> list[Span]:
        """The character offsets of each word in the text made by joining the words with spaces."""
        ends = itertools.accumulate(len(word) + 1 for word in self.words)
        return [(end - 1 - len(word), end - 1) for word, end in zip(self.words, ends, strict=True)]


class Answers(NamedTuple):
    """The label of an extractive question answering example."""

    texts: list[str]  # empty if the passage does not answer the question
    span: Span | None  # the first answer's character offsets in the passage


class Example(NamedTuple):
    """One row of a data set: its input texts (`fields`) and its label."""

    row: int  # the index in its split, from 0
    fields: tuple[str, ...]
    label: Any = None  # a class name, a number, TaggedWords, Answers, or a list of references
    tree: list[Word] | None = None  # the dependency tree of its only field, if the file provides one


@dataclass(frozen=True)
class DatasetStats:
    """Sizes, samples and notes collected in one pass over a data source."""

    sizes: dict[str, int]  # the number of examples in each split
    samples: dict[str, list[list[str]]]  # the fields of a random sample of each split, for estimates
    labels: list[str] = field(default_factory=list)
    lines: int = 0  # the number of lines in a corpus's training split, including blank ones
    notes: list[str] = field(default_factory=list)
    unanswerable: bool = False  # whether some training questions have no answer
    answer_words: float = 0  # the mean number of words in a target text, for generation tasks
    digests: list[str | None] = field(default_factory=list)  # a hash of the examples in each of a task's splits
    training_rows: dict[str, int] = field(default_factory=dict)  # how many rows of each split `train` has too
    documents: dict[str, int] = field(default_factory=dict)  # how many of a split's last rows are documents to search
    set_labels: dict[str, list[str]] = field(default_factory=dict)  # those that each evaluation set has
    source_sizes: list[int] = field(default_factory=list)  # if `train` has several sources: the examples of each,
    source_samples: list[list[list[str]]] = field(default_factory=list)  # and a sample of each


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
    """Return the sorted indices of `limit` random rows. For one seed, a smaller sample is a subset of a larger one."""
    return np.sort(np.random.default_rng(seed).permutation(size)[:limit])


class Reservoir:
    """A reservoir sample of at most `SAMPLE_SIZE` examples' fields. `seen` counts all the examples added."""

    def __init__(self, examples: Iterable[Example] = ()) -> None:
        self.fields: list[list[str]] = []
        self.seen = 0
        self._rng = np.random.default_rng(0)
        for example in examples:
            self.add(example)

    def add(self, example: Example) -> None:
        self.seen += 1
        if self.seen <= SAMPLE_SIZE:
            self.fields.append(list(example.fields))
        elif (slot := int(self._rng.random() * self.seen)) < SAMPLE_SIZE:
            self.fields[slot] = list(example.fields)


def pick_display_example(examples: Iterable[dict[str, Any]]) -> dict[str, Any] | None:
    """Pick the example that illustrates a shift: the first whose length is closest to `DISPLAY_LENGTH`.

    It measures the `original` text, so every condition shows the same example.
    """
    return min(examples, key=lambda example: abs(len(example["original"][0]) - DISPLAY_LENGTH), default=None)
