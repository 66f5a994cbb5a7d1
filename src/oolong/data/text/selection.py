"""Selecting text up to a budget, and holding some of it out. All code that samples a corpus uses these functions."""

import math
from collections.abc import Callable, Container, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def without_rows(items: Iterable[T], left_out: Container[int]) -> Iterator[T]:
    """Yield the items whose positions, from 0, are not `left_out`."""
    return (item for position, item in enumerate(items) if position not in left_out)


def take_budget(items: Iterable[T], budget: float, size: Callable[[T], int]) -> Iterator[T]:
    """Yield items until their sizes reach the budget. An iterator is left at the first item that was not taken."""
    if budget <= 0:
        return
    for item in items:
        yield item
        budget -= size(item)
        if budget <= 0:
            return


def hold_out(
    items: Iterable[T], size: Callable[[T], int], budget: float = math.inf, share: float = 0.1, limit: int = 20_000
) -> tuple[list[T], list[T]]:
    """Return the first items up to `budget`, to train on, and the next ones, to hold out.

    The held-out items' size is a `share` of the budget, and at most `limit`. If the items run out, the last are held
    out, and the share is that of them all.
    """

    def held_out_size(total: float) -> int:
        return max(1, round(min(total * share, limit)))

    remaining = iter(items)
    train = list(take_budget(remaining, budget, size))
    held_out = list(take_budget(remaining, held_out_size(budget), size))
    if sum(map(size, held_out)) >= held_out_size(budget):
        return train, held_out
    taken = train + held_out
    last = list(take_budget(reversed(taken), held_out_size(sum(map(size, taken))), size))
    boundary = min(len(train), len(taken) - len(last))
    return taken[:boundary], taken[boundary:]
