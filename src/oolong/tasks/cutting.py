"""Cutting long examples to a model's length before any shift, so that every condition gets the same words."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from oolong.common.iteration import batched
from oolong.data.examples import Example
from oolong.data.text.cutting import cut_before, words_within
from oolong.models.heads.base import Head
from oolong.models.tokenization.prompts import truncate_longest
from oolong.models.tokenization.tokenizer import Tokenizer
from oolong.models.tokenization.windows import OffsetTokens, tokenize_with_offsets
from oolong.shifts.condition import Trees
from oolong.tasks.kinds.base import TaskKind

MAX_ADDED_TOKENS = 16  # by a tokenizer, to a pair of texts


def may_be_too_long(head: Head, fields: Sequence[str], max_length: int) -> bool:
    """Tell without a tokenizer, since a token has at least one byte."""
    if head.scores_texts:
        return False
    if head.has_windows:  # the last text is read whole, and a question may fill half of a window
        fields = 2 * list(fields[:-1])
    fields = [head.prompted(i, text) for i, text in enumerate(fields)]
    return bool(fields) and sum(len(text.encode()) for text in fields) + MAX_ADDED_TOKENS > max_length


@dataclass(frozen=True)
class Cutter:
    """Drops the last words of an example's longest texts, until the head would read all that is left."""

    kind: TaskKind
    head: Head
    tokenizer: Tokenizer
    max_length: int
    has_references: bool = False  # they follow the first text, as under `shift_target`
    answer_length: int | None = None  # if set, the first reference is cut too, as it is to be trained on
    tokenizer_of_row: Callable[[int], Tokenizer] | None = None  # replaces `tokenizer` where rows differ in language

    def cut(self, examples: Iterable[Example]) -> Iterator[Example]:
        if tokenizer_of := self.tokenizer_of_row:
            for tokenizer, run in itertools.groupby(examples, lambda example: tokenizer_of(example.row)):
                yield from replace(self, tokenizer=tokenizer, tokenizer_of_row=None).cut(run)
            return
        for batch in batched(examples, 1000):
            for example, fields in zip(batch, self._cut_rows([each.fields for each in batch]), strict=True):
                tree = example.tree and words_within(example.tree, example.fields[0], len(fields[0]))
                yield example._replace(fields=tuple(fields), tree=tree)

    def cuts_any(self, examples: Iterable[Example]) -> bool:
        return any(batch != list(self.cut(batch)) for batch in map(list, batched(examples, 1000)))

    def cut_parsed(self, parsed: Iterable[tuple[Example, Trees]]) -> Iterator[tuple[Example, Trees]]:
        """Cut examples with their trees. They are parsed first, since a parser does better on whole sentences."""
        for batch in batched(parsed, 1000):
            for (whole, trees), cut in zip(batch, self.cut(example for example, _ in batch), strict=True):
                texts = zip(trees or (), whole.fields, cut.fields, strict=False)
                yield cut, trees and [words_within(tree, text, len(start)) for tree, text, start in texts]

    def _cut_rows(self, rows: Sequence[Sequence[str]]) -> list[list[str]]:
        if self.has_references:
            plain = replace(self, has_references=False)
            sources = plain._cut_rows([row[:1] for row in rows])
            targets: Sequence[Sequence[str]] = [row[1:2] for row in rows]
            if self.answer_length:
                targets = replace(plain, max_length=self.answer_length)._cut_rows(targets)
            return [[*source, *target, *row[2:]] for source, target, row in zip(sources, targets, rows, strict=True)]
        cut = [list(row) for row in rows]
        # Each input of the model is a row and the positions of some of its texts, such as a context and one choice.
        inputs = [
            (row, list(positions))
            for row in cut
            if may_be_too_long(self.head, row, self.max_length)
            for positions in cast(Any, self.kind).model_inputs(range(len(row)))
        ]
        while inputs:  # again for those that were cut, since a text's new end may be tokenised differently
            inputs = self._shorten(inputs)
        return cut

    def _shorten(self, inputs: list[tuple[list[str], list[int]]]) -> list[tuple[list[str], list[int]]]:
        """Cut the texts of the inputs that are too long, in place, and return those inputs."""
        texts = [[row[i] for i in positions] for row, positions in inputs]
        prompted = [[self.head.prompted(i, row[i]) for i in positions] for row, positions in inputs]
        excesses = self.head.tokenize(self.tokenizer, prompted, self.max_length).lost_tokens().tolist()
        shortened = []
        for (row, positions), before, excess in zip(inputs, texts, excesses, strict=True):
            if not excess:
                continue
            tokens = tokenize_with_offsets(self.tokenizer, before[:-1] if self.head.has_windows else before)
            kept = truncate_longest(tokens, max(sum(map(len, tokens)) - excess, 0))
            for i, text, own, part in zip(positions, before, tokens, kept, strict=False):
                row[i] = min(row[i], _first_tokens(text, own, len(part), self.head.cuts_inside_words), key=len)
            if before != [row[i] for i in positions]:
                shortened.append((row, positions))
        return shortened


def _first_tokens(text: str, tokens: OffsetTokens, count: int, inside_words: bool) -> str:
    if count == len(tokens):
        return text
    _, start, _ = tokens[count]
    if inside_words and start:
        return text[:start].rstrip()
    # A slow tokenizer gives each token the offsets of its whole word, which may be the whole text.
    return cut_before(text, start or len(text) * count // len(tokens))
