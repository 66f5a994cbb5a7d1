"""Checks around a user's code: its exceptions become clear errors, and it can't draw from a global generator."""

import functools
import random
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from oolong.common.errors import InputError, first_line
from oolong.data.text.words import Word
from oolong.shifts.plugin_source import Function


def guarded(name: str, function: Function, imports: Callable[[], Any]) -> Function:
    """Wrap a user's function, so that it finds its modules and can't draw from a global random generator."""

    def call(words: list[Word], options: dict[str, Any]) -> Any:
        with imports():
            result = function(list(words), **options)
            return result if result is None or isinstance(result, str) else list(result)  # a generator runs here

    @functools.wraps(function)
    def checked(words: list[Word], **options: Any) -> Any:
        before = global_random_states()
        rng_state = options["rng"].getstate() if "rng" in options else None
        result = call(words, options)
        if has_drawn_since(before):
            # A function that seeds the generator itself is deterministic: two equal calls leave it in the same state.
            states = []
            for _ in range(2):
                if rng_state:
                    options["rng"].setstate(rng_state)  # so that the call takes the same branches
                call(words, options)
                states.append(global_random_states())
            if states[0] != states[1]:
                raise InputError(f"{name} draws from a global random generator; draw only from its `rng`")
        return result

    return checked


def has_drawn_since(states: list[object]) -> bool:
    return any(before != now for before, now in zip(states, global_random_states(), strict=False))


def global_random_states() -> list[object]:
    """Return the states of Python's and NumPy's global generators, and of torch's if it is loaded."""
    states: list[object] = [random.getstate(), [np.asarray(part).tobytes() for part in np.random.get_state()]]
    if torch := sys.modules.get("torch"):
        states.append(torch.get_rng_state().numpy().tobytes())
    return states


@contextmanager
def as_input_error(place: str) -> Iterator[None]:
    """Turn an exception in a user's code into an InputError that names the place and the line."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        innermost = traceback.extract_tb(error.__traceback__)[-1]
        line = "" if isinstance(error, SyntaxError) else f" at line {innermost.lineno}"
        raise InputError(f"{place}: {type(error).__name__}{line}: {first_line(error)}") from error
