"""Asking training to save a checkpoint and stop, as Ctrl-C or a scheduler's warning does."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

stop_requested = threading.Event()
_USUAL: dict[int, Any] = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}


class Interrupted(BaseException):
    """Training stopped on request, with its checkpoint saved. It is not a failure."""


@contextmanager
def deferring_signals() -> Iterator[None]:
    """Ctrl-C and SIGTERM request a stop, and act when the block ends. A second one acts at once."""
    is_main = threading.current_thread() is threading.main_thread()
    ours = [number for number, usual in _USUAL.items() if is_main and signal.getsignal(number) == usual]
    received: list[int] = []

    def restore() -> None:
        for number in ours:
            signal.signal(number, _USUAL[number])

    def defer(number: int, _frame: object) -> None:
        restore()
        received.append(number)
        stop_requested.set()

    for number in ours:
        signal.signal(number, defer)
    try:
        yield
    finally:
        restore()
        if received:
            stop_requested.clear()
            signal.raise_signal(received[0])
