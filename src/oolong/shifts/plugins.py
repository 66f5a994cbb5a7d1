"""Marking a user's function as a shift, and loading it from a plug-in file, an entry point or a notebook."""

import functools
import inspect
import sys
import types
from collections import Counter
from importlib import metadata
from pathlib import Path
from typing import Any

from oolong.common.errors import InputError
from oolong.common.hashing import digest
from oolong.data.formats.text_files import SAVE_AS_UTF8, read_lines
from oolong.shifts.plugin_guards import as_input_error, global_random_states, has_drawn_since
from oolong.shifts.plugin_imports import PluginImports
from oolong.shifts.plugin_source import Function, content_digest, is_marked, pickled, source_of
from oolong.shifts.user_shift import Origin, UserShift, make_shift_class

ENTRY_POINTS = "oolong.shifts"


def shift(function: Function | None = None, *, trees: bool = False, pieces: bool = False) -> Any:
    """Mark a function as a shift. Use it as `@oolong.shift`, or as `@oolong.shift(trees=True)`.

    The shift is named after the function, with hyphens for underscores. To use it, list its file under `plugins`,
    or in Python give the function itself as a condition. It also takes the options `strength` and `unit`.

    Args:
        function: Called as `function(words, rng, **options)` for each text field, and returns the new list of words.
            `rng` is a `random.Random` seeded for the example, and must be its only source of randomness; a function
            that needs none can leave it out. Further parameters become the shift's options, checked by type hint.
        trees: Parse the text first, so that each word has `position`, `head`, `sentence`, `upos`, `deprel`,
            `lemma` and `feats`.
        pieces: Give it the model's subword tokens in place of words. The model reads exactly those that it returns.

    Returns:
        The same function, marked. Without `function`, a decorator that marks one.

    Raises:
        InputError: Not here, but when the shift is loaded or run: if its name is taken, an option has a reserved
            name, it is not deterministic, it raises an exception, or it returns anything but a list of words.

    Examples:
        In `my_shifts.py`:

            @oolong.shift
            def drop_short(words, rng, length: int = 3):
                return [word for word in words if len(word) >= length]

        Then:

            oolong.transform("drop-short", "a cat is here", plugins=["my_shifts.py"])  # "cat here"
    """

    if trees and pieces:
        raise InputError("a shift reads `trees` or `pieces`, not both")

    def mark(function: Function) -> Function:
        vars(function)["oolong_shift"] = {"trees": trees, "pieces": pieces}
        return function

    return mark(function) if function else mark


def load_file(path: Path) -> dict[str, type[UserShift]]:
    """Run a plug-in file, and return by name the shifts that it marks with `@oolong.shift`."""
    source = "".join(read_lines(path, remedy=SAVE_AS_UTF8))
    path = path.resolve()
    before = global_random_states()
    module, imports = _execute(source, path)
    if has_drawn_since(before):
        # Loading it again tells a draw from the effect of seeding, or of a library's first import.
        _execute(source, path)
        before = global_random_states()
        module, imports = _execute(source, path)
        if has_drawn_since(before):
            raise InputError(f"{path}: it draws from a global random generator as it loads; use random.Random(SEED)")
    functions = {name: value for name, value in vars(module).items() if inspect.isfunction(value) and is_marked(value)}
    if not functions:
        raise InputError(f"{path}: it defines no shift; put @oolong.shift above a function")
    # A function from a factory also goes by its variable's name. Its own name counts only if no other function has it.
    own_names = Counter(function.__name__ for function in set(functions.values()))
    functions |= {each.__name__: each for each in functions.values() if own_names[each.__name__] == 1}
    shifts = {}
    for variable, function in functions.items():
        name = variable.replace("_", "-")
        origin = Origin(name, *source_of(function), reload=functools.partial(_load_from_file, path, name))
        shifts[name] = make_shift_class(origin, function, imports.active)
    return shifts


def _load_from_file(path: Path, name: str) -> type[UserShift]:
    return load_file(path)[name]


def _execute(source: str, path: Path) -> tuple[types.ModuleType, PluginImports]:
    module = types.ModuleType(f"oolong_plugin_{digest(str(path))}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    with as_input_error(str(path)):
        imports = PluginImports(path)
        with imports.active():
            exec(compile(source, str(path), "exec"), vars(module))
    return module, imports


def entry_points() -> dict[str, metadata.EntryPoint]:
    return {point.name: point for point in metadata.entry_points(group=ENTRY_POINTS)}


def load_entry_point(name: str) -> type[UserShift]:
    with as_input_error(f"the installed shift {name}"):
        function = entry_points()[name].load()
        origin = Origin(name, *source_of(function), reload=functools.partial(load_entry_point, name))
        return make_shift_class(origin, function)


def load_function(function: Function) -> type[UserShift]:
    """Make a shift of a function that may have no file, as in a notebook."""
    name = shift_name(function)
    with as_input_error(f"the shift {name} can't be sent to other processes"):
        origin = Origin(name, content_digest(function), (), function=function)
        pickled(function)
    return make_shift_class(origin, function)


def shift_name(function: Function) -> str:
    if not is_marked(function):
        raise InputError(f"{getattr(function, '__name__', function)!r:.60} is not a shift; put @oolong.shift above it")
    return function.__name__.replace("_", "-")
