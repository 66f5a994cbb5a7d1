"""Progress on standard error: live bars on a terminal, an occasional line in a log."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Protocol, TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn

T = TypeVar("T")
LOG_EVERY_SECONDS = 30

console = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)


class Display(Protocol):
    def show(self, key: object, title: str, share: float | None, left: str) -> None: ...
    def close(self, key: object) -> None: ...


class _Screen:
    def __init__(self) -> None:
        self.bars: dict[object, TaskID] = {}
        self.logged: dict[object, float] = {}
        columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn())
        self.live = Progress(
            *columns,
            TextColumn("{task.fields[left]}"),
            console=console,
            transient=True,
            redirect_stdout=False,
        )

    def show(self, key: object, title: str, share: float | None, left: str) -> None:
        if not console.is_terminal:
            if time.monotonic() - self.logged.setdefault(key, time.monotonic()) > LOG_EVERY_SECONDS:
                self.logged[key] = time.monotonic()
                log(f"{title}: {left}" if share is None else f"{title}: {share:.0%}, {left}")
            return
        if key not in self.bars:
            self.live.start()
            self.bars[key] = self.live.add_task(title, total=None if share is None else 1, left=left)
        self.live.update(self.bars[key], completed=share or 0, left=left)

    def close(self, key: object) -> None:
        self.logged.pop(key, None)
        if key in self.bars:
            self.live.remove_task(self.bars.pop(key))
            if not self.bars:
                self.live.stop()


display: Display = _Screen()  # a worker process puts its pipe here
_keys = itertools.count()


def log(message: str) -> None:
    console.print(message)


def format_duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.0f} s"


def format_bytes(amount: float) -> str:
    """Of bytes."""
    for unit, each in (("GB", 1e9), ("MB", 1e6)):
        if amount >= each:
            return f"{amount / each:,.1f} {unit}"
    return f"{amount / 1e3:.0f} kB"


@contextmanager
def progress_bar(title: str, total: float | None, done: float = 0) -> Iterator[Callable[[float], None]]:
    """Show a bar with the time left; yields the function that advances it."""
    key, began, first, shown = next(_keys), time.monotonic(), done, 0.0

    def advance(amount: float) -> None:
        nonlocal done, shown
        done += amount
        now = time.monotonic()
        if now - shown > 0.2 and done > first:
            shown = now
            if total:
                left = (now - began) * max(total - done, 0) / (done - first)
                display.show(key, title, min(done / total, 1), f"{format_duration(left)} left")
            else:
                display.show(key, title, None, f"{done:,.0f} done")

    display.show(key, title, done / total if total else None, "starting")
    try:
        yield advance
    finally:
        display.close(key)


def track(items: Iterable[T], title: str, total: int | None) -> Iterator[T]:
    with progress_bar(title, total) as advance:
        for item in items:
            yield item
            advance(1)
