"""Errors that the user can act on."""

import difflib
import errno
import importlib.util
import os
from collections.abc import Iterable

MAX_MESSAGE = 900


class InputError(Exception):
    """Bad input. The message names the place, the cause and the remedy."""

    def __init__(self, message: str) -> None:
        # A value that it quotes may be of any length.
        half = MAX_MESSAGE // 2
        super().__init__(message if len(message) <= MAX_MESSAGE + 1 else f"{message[:half]}…{message[-half:]}")


class Unreachable(InputError):
    """A model or data set is neither cached nor to be had from the hub."""


def unknown_name(what: str, name: object, known: Iterable[str]) -> InputError:
    """An error for a name that is not among `known`, suggesting the nearest one."""
    names = list(known)
    nearest = difflib.get_close_matches(str(name)[:200], names, n=1)
    hint = f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(names[:30])}"
    return InputError(f"unknown {what} '{name}'; {hint}")


def first_line(error: BaseException) -> str:
    lines = str(error).strip().splitlines()
    return lines[0] if lines else type(error).__name__


def require_package(module: str, purpose: str) -> None:
    """Stop with the install command if an optional dependency is missing."""
    if importlib.util.find_spec(module) is None:
        raise InputError(f"{purpose} needs {module}; install it with: pip install {module.replace('_', '-')}")


def is_full_disk(error: BaseException) -> bool:
    """By its words, since safetensors and pyarrow raise errors of their own."""
    return any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT))


class Diverged(Exception):
    """The loss or the outputs stopped being finite, so there is no score to give."""
