"""Asking training to save a checkpoint and stop, as a scheduler's warning does."""

import threading

stop_requested = threading.Event()


class Interrupted(BaseException):
    """Training stopped on request, with its checkpoint saved. It is not a failure."""
