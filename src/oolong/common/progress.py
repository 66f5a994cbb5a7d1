"""Progress reporting on standard error: live bars on a terminal, and an occasional line in a log file."""

import html
import importlib
import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn

T = TypeVar("T")
LOG_EVERY_SECONDS = 30

_IN_NOTEBOOK = Console().is_jupyter
# In a notebook, messages are plain lines of the cell's output, without the red of standard error.
console = Console(stderr=not _IN_NOTEBOOK, force_jupyter=False, highlight=False, markup=False, soft_wrap=True)


class Display(Protocol):
    """Where progress is shown. `key` identifies a bar, and `fraction` is None if the total is unknown."""

    def show(self, key: object, title: str, fraction: float | None, status: str, /) -> None: ...
    def close(self, key: object) -> None: ...


class _ConsoleDisplay:
    def __init__(self) -> None:
        self.bars: dict[object, TaskID] = {}
        self.last_logged: dict[object, float] = {}
        title = TextColumn("{task.description}", markup=False)
        status = TextColumn("{task.fields[status]}")
        columns = (title, BarColumn(), TaskProgressColumn(), status)
        self.live = Progress(*columns, console=console, transient=True, redirect_stdout=False)

    def show(self, key: object, title: str, fraction: float | None, status: str) -> None:
        if not console.is_terminal:
            if time.monotonic() - self.last_logged.setdefault(key, time.monotonic()) > LOG_EVERY_SECONDS:
                self.last_logged[key] = time.monotonic()
                log(f"{title}: {status}" if fraction is None else f"{title}: {fraction:.0%}, {status}")
            return
        if key not in self.bars:
            self.live.start()
            self.bars[key] = self.live.add_task(title, total=None if fraction is None else 1, status=status)
        self.live.update(self.bars[key], completed=fraction or 0, status=status)

    def close(self, key: object) -> None:
        self.last_logged.pop(key, None)
        if key in self.bars:
            self.live.remove_task(self.bars.pop(key))
            if not self.bars:
                self.live.stop()


class _NotebookDisplay:
    """Shows all open bars in one output of the cell. It needs no widgets, and leaves nothing behind."""

    def __init__(self) -> None:
        self.bars: dict[object, str] = {}
        self.output: Any = None

    def show(self, key: object, title: str, fraction: float | None, status: str) -> None:
        value = "" if fraction is None else f' value="{fraction:.3f}"'
        self.bars[key] = f"<div><progress{value}></progress> {html.escape(f'{title}: {status}')}</div>"
        self._draw()

    def close(self, key: object) -> None:
        if self.bars.pop(key, None):
            self._draw()
        self.output = self.output if self.bars else None  # the next bar may belong to another cell

    def _draw(self) -> None:
        content = {"text/html": "".join(self.bars.values())}
        if self.output:
            self.output.update(content, raw=True)
        else:
            self.output = importlib.import_module("IPython.display").display(content, raw=True, display_id=True)


# A worker process replaces this with a pipe to its parent.
display: Display = _NotebookDisplay() if _IN_NOTEBOOK else _ConsoleDisplay()
_keys = itertools.count()


def log(message: str) -> None:
    console.print(message)


def format_duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.0f} s"


def format_bytes(amount: float) -> str:
    for unit, size in (("GB", 1e9), ("MB", 1e6)):
        if amount >= size:
            return f"{amount / size:,.1f} {unit}"
    return f"{amount / 1e3:.0f} kB"


@contextmanager
def progress_bar(title: str, total: float | None, done: float = 0) -> Iterator[Callable[[float], None]]:
    """Show a bar with the time remaining, and yield a function that advances it by a given amount."""
    key = next(_keys)
    started = time.monotonic()
    initial = done
    last_shown = 0.0

    def advance(amount: float) -> None:
        nonlocal done, last_shown
        done += amount
        now = time.monotonic()
        if now - last_shown > 0.2 and done > initial:
            last_shown = now
            if total:
                seconds_left = (now - started) * max(total - done, 0) / (done - initial)
                display.show(key, title, min(done / total, 1), f"{format_duration(seconds_left)} left")
            else:
                display.show(key, title, None, f"{done:,.0f} done")

    display.show(key, title, done / total if total else None, "starting")
    try:
        yield advance
    finally:
        display.close(key)


def track(items: Iterable[T], title: str, total: int | None) -> Iterator[T]:
    """Yield the items while showing a progress bar."""
    with progress_bar(title, total) as advance:
        for item in items:
            yield item
            advance(1)
