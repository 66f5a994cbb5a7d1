"""Shifts that users write: functions in a plug-in file, or registered by a package as entry points."""

import functools
import inspect
import pickle
import random
import sys
import traceback
import types
import typing
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pydantic

from oolong.common.cache import file_digest
from oolong.common.errors import InputError, first_line
from oolong.common.hashing import digest
from oolong.data.formats.text_files import read_lines, require_file
from oolong.data.text.words import Word, tree_word
from oolong.shifts.base import Rewrite, SearchPaths, ShiftContext, Strength, TextShift
from oolong.shifts.partial import in_part
from oolong.shifts.pieces import piece_tokenizer, split_pieces
from oolong.shifts.plugin_imports import PluginImports
from oolong.shifts.plugin_source import Function, content_digest, is_marked, pickled, source_of

ENTRY_POINTS = "oolong.shifts"
_ADDED_OPTIONS: dict[str, tuple[Any, Any]] = {
    "strength": (Strength, 1.0),
    "unit": (Literal["field", "sentence"], "field"),
}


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


@dataclass(frozen=True)
class Origin:
    """Where a user's function comes from, so that another process can load it again."""

    name: str
    file: Path | None  # None for an entry point, and for a function that was given as a condition
    source: str  # a hash of the code that it depends on
    reads: tuple[Path, ...]  # the files whose paths occur in that code
    function: Function | None = None  # if it was given as a condition


class UserShift(TextShift):
    """A user's function as a shift. `_shift_class` makes one subclass for each function."""

    changes_length = True
    origin: ClassVar[Origin]
    function: ClassVar[Function]
    _inputs: ClassVar[frozenset[str]]  # what it needs besides the seed
    _added: ClassVar[frozenset[str]]  # which of `strength` and `unit` are not the function's own options

    @property
    def needs(self) -> set[str]:
        return {"seed", *self._inputs}

    def located(self, paths: SearchPaths) -> Self:
        files = {name: require_file(paths.base / path).resolve() for name, path in self._files().items()}
        located = self.model_copy(update=files)
        if located._try_out() != located._try_out():
            raise InputError(f"{self.name} gave different results for the same text and seed; draw only from its `rng`")
        return located

    def identity(self) -> dict[str, Any]:
        unchanged = {name for name in self._added if getattr(self, name) == _ADDED_OPTIONS[name][1]}
        options = self.model_dump(mode="json", exclude=unchanged) | {
            name: file_digest(path) for name, path in self._files().items()
        }
        reads = list(dict.fromkeys(map(file_digest, self.origin.reads)))
        return {"shift": self.name, "source": self.origin.source, "reads": reads, "options": options}

    def prepare(self, context: ShiftContext) -> Rewrite:
        whole = self._on_words()
        if "pieces" not in self._inputs:
            return whole
        tokenizer = piece_tokenizer(context)
        vocabulary = tokenizer.get_vocab()

        def rewrite_pieces(words: list[Word], rng: random.Random) -> list[Word]:
            pieces = [
                each if isinstance(each, Word) else Word(each) for each in whole(split_pieces(words, tokenizer), rng)
            ]
            for piece in pieces:
                if piece not in vocabulary:
                    raise InputError(
                        f"the shift {self.name} returned '{piece:.40}', which is not one of the model's tokens"
                    )
                piece.given = piece.is_piece = True
            return pieces

        return rewrite_pieces

    def _on_words(self) -> Rewrite:
        function, options = type(self).function, {name: value for name, value in self if name not in self._added}
        added = {name: getattr(self, name) for name in self._added}
        takes_rng = "rng" in inspect.signature(function).parameters

        def rewrite(words: list[Word], rng: random.Random) -> list[str]:
            if not words:
                return []
            with _as_input_error(f"the shift {self.name}, given '{' '.join(words[:10])}'"):
                result = function(words, **options, **({"rng": rng} if takes_rng else {}))
            if not isinstance(result, list) or not all(isinstance(word, str) for word in result):
                raise InputError(f"the shift {self.name} returned {result!r:.60}; return a list of words")
            return result

        return in_part(rewrite, added.get("unit", "field"), added.get("strength", 1), "trees" in self._inputs)

    def _files(self) -> dict[str, Path]:
        """Return the options whose values are paths."""
        return {name: value for name, value in self if isinstance(value, Path)}

    def _try_out(self) -> list[list[str]]:
        """Run the shift on a parsed sample sentence with several seeds, to check that it is deterministic."""
        arcs = "The DET 2 det, old ADJ 2 amod, cat NOUN 3 nsubj, saw VERB -1 root, a DET 5 det, bird NOUN 3 obj"
        rows = [arc.split() for arc in arcs.split(", ")]
        words = [tree_word(form, i, 0, int(head), upos, deprel) for i, (form, upos, head, deprel) in enumerate(rows)]
        for word in words:
            word.lemma = word.lower()
        return [list(self._on_words()(words, random.Random(seed))) for seed in range(8)]

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle by origin and options, since a class made at run time can't be imported by name."""
        return _unpickle, (pickled(self.origin), dict(self))


def load_file(path: Path) -> dict[str, type[UserShift]]:
    """Run a plug-in file, and return by name the shifts that it marks with `@oolong.shift`."""
    source, path = "".join(read_lines(path)), path.resolve()
    before = _global_random_states()
    module, imports = _execute(source, path)
    if _has_drawn_since(before):
        # Loading it again tells a draw from the effect of seeding, or of a library's first import.
        _execute(source, path)
        before = _global_random_states()
        module, imports = _execute(source, path)
        if _has_drawn_since(before):
            raise InputError(f"{path}: it draws from a global random generator as it loads; use random.Random(SEED)")
    functions = {name: value for name, value in vars(module).items() if inspect.isfunction(value) and is_marked(value)}
    if not functions:
        raise InputError(f"{path}: it defines no shift; put @oolong.shift above a function")
    # A function from a factory also goes by its variable's name. Its own name counts only if no other function has it.
    own_names = Counter(function.__name__ for function in set(functions.values()))
    functions |= {each.__name__: each for each in functions.values() if own_names[each.__name__] == 1}
    by_name = {name.replace("_", "-"): function for name, function in functions.items()}
    return {
        name: _shift_class(Origin(name, path, *source_of(function)), function, imports.active)
        for name, function in by_name.items()
    }


def _execute(source: str, path: Path) -> tuple[types.ModuleType, PluginImports]:
    module = types.ModuleType(f"oolong_plugin_{digest(str(path))}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    with _as_input_error(str(path)), (imports := PluginImports(path)).active():
        exec(compile(source, str(path), "exec"), vars(module))
    return module, imports


def entry_points() -> dict[str, metadata.EntryPoint]:
    return {point.name: point for point in metadata.entry_points(group=ENTRY_POINTS)}


def load_entry_point(name: str) -> type[UserShift]:
    with _as_input_error(f"the installed shift {name}"):
        function = entry_points()[name].load()
        return _shift_class(Origin(name, None, *source_of(function)), function, nullcontext)


def load_function(function: Function) -> type[UserShift]:
    """Make a shift of a function that may have no file, as in a notebook."""
    name = shift_name(function)
    with _as_input_error(f"the shift {name} can't be sent to other processes"):
        origin = Origin(name, None, content_digest(function), (), function)
        pickled(function)
    return _shift_class(origin, function, nullcontext)


def shift_name(function: Function) -> str:
    if not is_marked(function):
        raise InputError(f"{getattr(function, '__name__', function)!r:.60} is not a shift; put @oolong.shift above it")
    return function.__name__.replace("_", "-")


def _unpickle(data: bytes, options: dict[str, Any]) -> UserShift:
    if (origin := pickle.loads(data)).function:
        shift_class = _shift_class(origin, origin.function, nullcontext)
    else:
        shift_class = load_file(origin.file)[origin.name] if origin.file else load_entry_point(origin.name)
    return shift_class.model_construct(**options)  # the job itself checks that the source is unchanged


def _shift_class(origin: Origin, function: Function, imports: Callable[[], Any]) -> type[UserShift]:
    """Make a shift class from a function. Its parameters, apart from the first and `rng`, become the options."""
    name, hints, fields = origin.name, typing.get_type_hints(inspect.unwrap(function)), {}
    for parameter in list(inspect.signature(function).parameters.values())[1:]:
        if parameter.name in ("shift", "label") or hasattr(UserShift, parameter.name):
            raise InputError(f"the shift {name} can't have an option called '{parameter.name}'; rename it")
        if parameter.name != "rng":
            default = ... if parameter.default is parameter.empty else parameter.default
            fields[parameter.name] = (hints.get(parameter.name, Any), default)
    added = {option: field for option, field in _ADDED_OPTIONS.items() if option not in fields}
    fields |= added
    create: Any = pydantic.create_model
    shift_class: type[UserShift] = create("UserShift", __base__=UserShift, __doc__=function.__doc__ or "", **fields)
    shift_class.name, shift_class.function = name, _guarded(name, function, imports)
    inputs = {kind for kind, is_read in getattr(function, "oolong_shift", {}).items() if is_read}
    shift_class.origin, shift_class._added = origin, frozenset(added)
    shift_class._inputs = frozenset(inputs | ({"tokenizer"} if "pieces" in inputs else set()))
    return shift_class


def _guarded(name: str, function: Function, imports: Callable[[], Any]) -> Function:
    """Wrap a user's function, so that it finds its modules and can't draw from a global random generator."""

    def call(words: list[Word], options: dict[str, Any]) -> Any:
        with imports():
            result = function(list(words), **options)
            return result if result is None or isinstance(result, str) else list(result)  # a generator runs here

    @functools.wraps(function)
    def guarded(words: list[Word], **options: Any) -> Any:
        before, rng_state = _global_random_states(), options["rng"].getstate() if "rng" in options else None
        result = call(words, options)
        if _has_drawn_since(before):
            # A function that seeds the generator itself is deterministic: two equal calls leave it in the same state.
            states = []
            for _ in range(2):
                if rng_state:
                    options["rng"].setstate(rng_state)  # so that the call takes the same branches
                call(words, options)
                states.append(_global_random_states())
            if states[0] != states[1]:
                raise InputError(f"{name} draws from a global random generator; draw only from its `rng`")
        return result

    return guarded


def _has_drawn_since(states: list[object]) -> bool:
    return any(before != now for before, now in zip(states, _global_random_states(), strict=False))


def _global_random_states() -> list[object]:
    """Return the states of Python's and NumPy's global generators, and of torch's if it is loaded."""
    states = [random.getstate(), [np.asarray(part).tobytes() for part in np.random.get_state()]]
    return [*states, torch.get_rng_state().numpy().tobytes()] if (torch := sys.modules.get("torch")) else [*states]


@contextmanager
def _as_input_error(place: str) -> Iterator[None]:
    """Turn an exception in a user's code into an InputError that names the place and the line."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        innermost = traceback.extract_tb(error.__traceback__)[-1]
        line = "" if isinstance(error, SyntaxError) else f" at line {innermost.lineno}"
        raise InputError(f"{place}: {type(error).__name__}{line}: {first_line(error)}") from error
