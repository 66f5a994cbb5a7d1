"""Choosing text up to a budget, and holding some of it out. Every reader of running text selects it through these."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def take_budget(items: Iterable[T], budget: float, size: Callable[[T], int]) -> Iterator[T]:
    """Yield items until their sizes reach the budget. An iterator is left at the first item that was not taken."""
    for item in items if budget > 0 else ():
        yield item
        if (budget := budget - size(item)) <= 0:
            return


def hold_out_last(items: list[T], budget: float, size: Callable[[T], int]) -> tuple[list[T], list[T]]:
    """Split into the items to train on, and the last ones, whose sizes reach the budget."""
    cut = len(items) - sum(1 for _ in take_budget(reversed(items), budget, size))
    return items[:cut], items[cut:]
