"""Let training save a checkpoint before it stops for Ctrl-C or for a scheduler's warning."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

stop_requested = threading.Event()
_DEFAULTS: dict[int, Any] = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}


class Interrupted(BaseException):
    """Training stopped on request, with its checkpoint saved. It is not a failure."""


@contextmanager
def deferring_signals() -> Iterator[None]:
    """Within the block, Ctrl-C and SIGTERM only set `stop_requested`. The signal is raised again when it ends.

    A second signal takes effect at once. Signals that have a custom handler are left alone.
    """
    is_main = threading.current_thread() is threading.main_thread()
    deferred = [number for number, default in _DEFAULTS.items() if is_main and signal.getsignal(number) == default]
    received: list[int] = []

    def restore() -> None:
        for number in deferred:
            signal.signal(number, _DEFAULTS[number])

    def defer(number: int, _frame: object) -> None:
        restore()
        received.append(number)
        stop_requested.set()

    for number in deferred:
        signal.signal(number, defer)
    try:
        yield
    finally:
        restore()
        if received:
            stop_requested.clear()
            signal.raise_signal(received[0])
