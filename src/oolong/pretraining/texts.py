"""Select the text to pretrain on. A line holds one text, or for CoVe a text and its translation."""

import math
from collections.abc import Iterable

from oolong.common.errors import InputError
from oolong.data.corpus import count_words
from oolong.data.text.selection import hold_out_last, take_budget

HELD_OUT_SHARE = 0.05
MAX_HELD_OUT_LINES = 500
MIN_LINES = 20

Line = tuple[str, ...]


def take_words(lines: Iterable[Line], words: int | None) -> list[Line]:
    """Return the first lines that are not blank, up to about `words` words."""
    taken = list(take_budget(filter(all, lines), words or math.inf, lambda line: count_words(line[0])))
    if len(taken) < MIN_LINES:
        raise InputError(f"the text has {len(taken)} lines; give at least {MIN_LINES}, with one passage per line")
    return taken


def hold_out(lines: list[Line]) -> tuple[list[Line], list[Line]]:
    """Split the lines into those to train on, and the last few, on which the loss is measured."""
    return hold_out_last(lines, min(round(len(lines) * HELD_OUT_SHARE), MAX_HELD_OUT_LINES), lambda _: 1)
