"""`Condition`, a labelled list of shifts, and the functions that apply shifts to text and to models."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from oolong.common.errors import InputError
from oolong.common.hashing import derive_seed
from oolong.data.offsets import AlignedText, attach_offsets, regroup_spans
from oolong.data.words import Span, Word, join_words, split_words
from oolong.shifts.base import ModelShift, SearchPaths, Shift, ShiftContext, TextShift
from oolong.shifts.registry import ORIGINAL, Registry

if TYPE_CHECKING:
    from oolong.models.pretrained import Pretrained
    from oolong.models.wordlevel.model import WordModel

S = TypeVar("S", bound=Shift)
Trees = Sequence[list[Word]] | None  # the parsed words of each text field, or None without a parse


@dataclass(frozen=True)
class Condition:
    """The shifts to apply, in order, and the label that they have in the report. `original` has no shifts."""

    label: str
    shifts: tuple[Shift, ...] = ()

    @classmethod
    def parse(cls, spec: object, registry: Registry | None = None) -> "Condition":
        """Build a condition from a name, from `{shift: name, label: ..., option: ...}`, or from a list of them."""
        if isinstance(spec, str | list | tuple):
            spec = {"shift": spec if isinstance(spec, str) else list(spec)}
        if not isinstance(spec, dict) or not isinstance(spec.get("shift"), str | list):
            raise InputError(f"{spec!r:.60} is not a condition; write a name, a list, or {{shift: name, ...}}")
        options = dict(spec)
        name, label = options.pop("shift"), options.pop("label", None)
        if (isinstance(name, list) or name == ORIGINAL) and options:
            raise InputError(f"'{next(iter(options))}' is an option of a single shift; move it into that shift's entry")
        if isinstance(name, list):
            parts = [part for part in (cls.parse(entry, registry) for entry in name) if part.shifts]
            shifts = tuple(shift for part in parts for shift in part.shifts)
            default_label = "+".join(part.label for part in parts) or ORIGINAL
        else:
            shifts = () if name == ORIGINAL else ((registry or Registry()).make(name, options),)
            settings = ",".join(f"{key}={value}" for key, value in options.items())
            default_label = f"{name}({settings})" if options else name
        if shifts and label == ORIGINAL:
            raise InputError(f"the label '{ORIGINAL}' is kept for the condition with no shift; choose another")
        return cls(default_label if label is None else str(label), shifts)

    def located(self, paths: SearchPaths) -> "Condition":
        return Condition(self.label, tuple(shift.located(paths) for shift in self.shifts))

    @property
    def text_shifts(self) -> tuple[TextShift, ...]:
        return tuple(shift for shift in self.shifts if isinstance(shift, TextShift))

    @property
    def model_shifts(self) -> tuple[ModelShift, ...]:
        return tuple(shift for shift in self.shifts if isinstance(shift, ModelShift))


def needs_of(shifts: Sequence[TextShift]) -> set[str]:
    """Return all the inputs that the shifts depend on. See `TextShift.needs`."""
    return {need for shift in shifts for need in shift.needs}


def needs_parse(shifts: Sequence[TextShift]) -> bool:
    return not needs_of(shifts).isdisjoint({"trees", "tags"})


def with_seeds(shifts: Sequence[S], seed: int) -> Iterator[tuple[S, int]]:
    """Pair each shift with its own seed. Adding a shift of another name to the list does not change that seed."""
    for i, shift in enumerate(shifts):
        occurrence = sum(earlier.name == shift.name for earlier in shifts[:i])
        yield shift, derive_seed(seed, "shift", shift.name, occurrence)


def shift_model(model: "Pretrained", shifts: Sequence[ModelShift], seed: int) -> "Pretrained":
    for shift, shift_seed in with_seeds(shifts, seed):
        model = shift.apply(model, np.random.default_rng(shift_seed))
    return model


def shift_word_model(model: "WordModel", shifts: Sequence[ModelShift], seed: int) -> "WordModel":
    for shift, shift_seed in with_seeds(shifts, seed):
        model = model.with_table(shift.apply_to_table(model.table.numpy(), np.random.default_rng(shift_seed)))
    return model


class ShiftedWithOffsets(NamedTuple):
    """The result of `Rewriter.rewrite_with_offsets`."""

    fields: list[str]
    last_field: AlignedText  # the last field, aligned to its original
    regrouped: int  # how many spans the shifts split or reordered, and had to be put back together


class Rewriter:
    """Applies text shifts to examples. The result depends only on the seed and the example, not on earlier ones."""

    def __init__(self, shifts: Sequence[TextShift], context: ShiftContext) -> None:
        seeded = with_seeds(shifts, context.seed)
        self.steps = [(shift.prepare(context.with_seed(seed)), seed) for shift, seed in seeded]

    def words(self, fields: Sequence[str], trees: Trees = None) -> list[list[Word]]:
        """Return the shifted words of each text field."""
        return self._apply(fields, _words_of(fields, trees))

    def _apply(self, fields: Sequence[str], texts: list[list[Word]]) -> list[list[Word]]:
        for rewrite, seed in self.steps:
            rng = random.Random(derive_seed(seed, list(fields)))
            texts = [[w if isinstance(w, Word) else Word(w) for w in rewrite(words, rng)] for words in texts]
        return texts

    def rewrite_with_offsets(
        self, fields: Sequence[str], trees: Trees = None, units: Sequence[Span] = (), segmented: bool = False
    ) -> ShiftedWithOffsets:
        """Shift the fields, and track where each character of the last one goes.

        Each span of that field in `units` moves as one word. If the text is `segmented`, its spaces mark the word
        boundaries, even in a script such as Chinese.
        """
        if not self.steps:
            return ShiftedWithOffsets(list(fields), AlignedText.unshifted(fields[-1]), 0)
        texts = _words_of(fields, trees)
        texts[-1] = attach_offsets(texts[-1], fields[-1])
        for word in texts[-1]:
            word.given = segmented
        *earlier_fields, last_field = self._apply(fields, texts)
        last_field, regrouped = regroup_spans(last_field, units)
        aligned = AlignedText.of(last_field, fields[-1])
        if (new := next((word for word in last_field if word.origins is None), None)) and aligned.has_lost_letters():
            remedy = "in the shift, change a word with `word.respell(...)`"
            raise InputError(f"a shift wrote '{new}' as a plain string, so no label can follow it; {remedy}")
        return ShiftedWithOffsets([*map(join_words, earlier_fields), aligned.text], aligned, regrouped)

    def fields(self, fields: Sequence[str], trees: Trees = None) -> list[str]:
        """Return the shifted text of each field."""
        return [join_words(words) for words in self.words(fields, trees)] if self.steps else list(fields)


def _words_of(fields: Sequence[str], trees: Trees) -> list[list[Word]]:
    return [list(tree) for tree in trees] if trees else [split_words(text) for text in fields]
