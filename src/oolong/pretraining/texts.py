"""Select the text to pretrain on. A line holds one text, or for CoVe a text and its translation."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from oolong.common.errors import InputError
from oolong.data.corpus import count_words
from oolong.data.text.selection import hold_out, take_budget
from oolong.pretraining.recipe import Recipe

MIN_LINES = 20

Line = tuple[str, ...]


class Text(NamedTuple):
    train: list[Line]
    held_out: list[Line]  # on which the loss is measured

    @property
    def lines(self) -> list[Line]:
        return self.train + self.held_out


def select_text(lines: Iterable[Line], recipe: Recipe) -> Text:
    """Take the first lines that are not blank, up to about the recipe's `words`, and hold some out."""
    lines = filter(all, lines)
    budget = recipe.words or math.inf
    if recipe.is_transformer:  # as a study divides a corpus
        text = Text(*hold_out(lines, words_in, budget))
    else:
        text = Text(*hold_out(take_budget(lines, budget, words_in), lambda line: 1, share=0.05, limit=500))
    if len(text.lines) < MIN_LINES:
        raise InputError(f"the text has {len(text.lines)} lines; give at least {MIN_LINES}, with one passage per line")
    return text


def words_in(line: Line) -> int:
    return count_words(line[0])
