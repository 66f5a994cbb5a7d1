"""Errors that the user can act on."""

import difflib
import errno
import importlib.util
import os
import re
from collections.abc import Iterable

MAX_MESSAGE = 900  # characters


class InputError(Exception):
    """Bad input. The message names the place, the cause and the remedy."""

    def __init__(self, message: str) -> None:
        # A message may quote a value of any length, so the middle of a long one is dropped.
        half = MAX_MESSAGE // 2
        super().__init__(message if len(message) <= MAX_MESSAGE + 1 else f"{message[:half]}…{message[-half:]}")


class Unreachable(InputError):
    """A model or data set is not on this machine, and cannot be downloaded."""


def unknown_name(what: str, name: object, known: Iterable[str]) -> InputError:
    """Return an error for a name that is not among `known`, suggesting the closest match."""
    names = list(known)
    nearest = difflib.get_close_matches(str(name)[:200], names, n=1)
    hint = f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(names[:30])}"
    return InputError(f"unknown {what} '{name}'; {hint}")


def first_line(error: BaseException) -> str:
    """Return the first line of an error's message, or the name of its type if it has no message."""
    lines = str(error).strip().splitlines()
    return lines[0] if lines else type(error).__name__


def require_package(module: str, purpose: str) -> None:
    """Raise an `InputError` with the install command if an optional dependency is missing."""
    if importlib.util.find_spec(module) is None:
        raise InputError(f"{purpose} needs {module}; install it with: pip install {module.replace('_', '-')}")


def is_full_disk(error: BaseException) -> bool:
    """Return whether an error reports a full disk or an exceeded quota.

    It checks the message, because safetensors and pyarrow raise their own exception types.
    """
    return any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT))


def as_os_error(error: BaseException, path: object = None) -> OSError | None:
    """Return a library's failure to read or write as an OSError about `path`, or None if it is another kind of error.

    safetensors and tokenizers raise their own exception types, with the system's error number in the message.
    """
    if isinstance(error, InputError):
        return None
    if isinstance(error, OSError) and error.errno:
        code = error.errno
    elif number := re.search(r"\(os error (\d+)\)", str(error)):
        code = int(number[1])
    elif is_full_disk(error):
        code = errno.ENOSPC
    else:
        return None
    filename = getattr(error, "filename", None) or path
    return OSError(code, os.strerror(code), None if filename is None else str(filename))


class AdaptationFailed(Exception):
    """An adapted model failed its check on held-out text, so it was not saved. The message gives the likely cause."""


class Diverged(Exception):
    """The loss or the model's outputs became NaN or infinite, so the run has no score."""
