"""`UserShift`: a user's function as a shift, with its parameters as the options."""

import inspect
import pickle
import random
import typing
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import pydantic

from oolong.common.cache import file_digest
from oolong.common.errors import InputError
from oolong.data.formats.text_files import require_file
from oolong.data.text.words import Word, as_words, tree_word
from oolong.shifts.base import Rewrite, SearchPaths, ShiftContext, Strength, TextShift
from oolong.shifts.partial import in_part
from oolong.shifts.pieces import piece_tokenizer, split_pieces
from oolong.shifts.plugin_guards import as_input_error, guarded
from oolong.shifts.plugin_source import Function, pickled

_ADDED_OPTIONS: dict[str, tuple[Any, Any]] = {
    "strength": (Strength, 1.0),
    "unit": (Literal["field", "sentence"], "field"),
}


@dataclass(frozen=True)
class Origin:
    """Where a user's function comes from, so that another process can load it again."""

    name: str
    source: str  # a hash of the code that it depends on
    reads: tuple[Path, ...]  # the files whose paths occur in that code
    reload: Callable[[], type["UserShift"]] | None = None  # if it is in a file or a package
    function: Function | None = None  # if it was given as a condition


class UserShift(TextShift):
    """A user's function as a shift. `make_shift_class` makes one subclass for each function."""

    changes_length = True
    origin: ClassVar[Origin]
    function: ClassVar[Function]
    _added: ClassVar[frozenset[str]]  # which of `strength` and `unit` are not the function's own options

    def located(self, paths: SearchPaths) -> Self:
        files = {name: require_file(paths.base / path).resolve() for name, path in self._files().items()}
        located = self.model_copy(update=files)
        if located._try_out() != located._try_out():
            raise InputError(f"{self.name} gave different results for the same text and seed; draw only from its `rng`")
        return located

    def identity(self) -> dict[str, Any]:
        unchanged = {name for name in self._added if getattr(self, name) == _ADDED_OPTIONS[name][1]}
        options = self.model_dump(mode="json", exclude=unchanged)
        options |= {name: file_digest(path) for name, path in self._files().items()}
        reads = list(dict.fromkeys(map(file_digest, self.origin.reads)))
        return {"shift": self.name, "source": self.origin.source, "reads": reads, "options": options}

    def prepare(self, context: ShiftContext) -> Rewrite:
        whole = self._on_words()
        if "pieces" not in self.needs:
            return whole
        tokenizer = piece_tokenizer(context)
        vocabulary = tokenizer.get_vocab()

        def rewrite_pieces(words: list[Word], rng: random.Random) -> list[Word]:
            pieces = as_words(whole(split_pieces(words, tokenizer), rng))
            for piece in pieces:
                if piece not in vocabulary:
                    cause = f"returned '{piece:.40}', which is not one of the model's tokens"
                    raise InputError(f"the shift {self.name} {cause}")
                piece.given = piece.is_piece = True
            return pieces

        return rewrite_pieces

    def _on_words(self) -> Rewrite:
        function = type(self).function
        options = {name: value for name, value in self if name not in self._added}
        added = {name: getattr(self, name) for name in self._added}
        takes_rng = "rng" in inspect.signature(function).parameters

        def rewrite(words: list[Word], rng: random.Random) -> list[str]:
            if not words:
                return []
            with as_input_error(f"the shift {self.name}, given '{' '.join(words[:10])}'"):
                result = function(words, **options, **({"rng": rng} if takes_rng else {}))
            if not isinstance(result, list) or not all(isinstance(word, str) for word in result):
                raise InputError(f"the shift {self.name} returned {result!r:.60}; return a list of words")
            return result

        return in_part(rewrite, added.get("unit", "field"), added.get("strength", 1), "trees" in self.needs)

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


def make_shift_class(origin: Origin, function: Function, imports: Callable[[], Any] = nullcontext) -> type[UserShift]:
    """Make a shift class from a function. Its parameters, apart from the first and `rng`, become the options."""
    name = origin.name
    hints = typing.get_type_hints(inspect.unwrap(function))
    fields = {}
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
    shift_class.name = name
    shift_class.function = guarded(name, function, imports)
    inputs = [kind for kind, is_read in getattr(function, "oolong_shift", {}).items() if is_read]
    shift_class.always_needs = ("seed", "tokenizer", "pieces") if "pieces" in inputs else ("seed", *inputs)
    shift_class.origin = origin
    shift_class._added = frozenset(added)
    return shift_class


def _unpickle(data: bytes, options: dict[str, Any]) -> UserShift:
    origin = pickle.loads(data)
    shift_class: type[UserShift] = origin.reload() if origin.reload else make_shift_class(origin, origin.function)
    return shift_class.model_construct(**options)  # the job itself checks that the source is unchanged
