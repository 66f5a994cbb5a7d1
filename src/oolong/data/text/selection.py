"""Selecting text up to a budget, and holding some of it out. All code that samples a corpus uses these functions."""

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
    """Split items into training and held-out lists. The last items are held out, until their sizes reach the budget."""
    boundary = len(items) - sum(1 for _ in take_budget(reversed(items), budget, size))
    return items[:boundary], items[boundary:]
