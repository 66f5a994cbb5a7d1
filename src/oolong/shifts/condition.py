"""A condition: a list of shifts, and how it is applied."""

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
Trees = Sequence[list[Word]] | None


@dataclass(frozen=True)
class Condition:
    label: str
    shifts: tuple[Shift, ...] = ()

    @classmethod
    def parse(cls, written: object, registry: Registry | None = None) -> "Condition":
        """From a name, `{shift: name, label: ..., option: ...}`, or a list of either."""
        if isinstance(written, str):
            written = {"shift": written}
        elif isinstance(written, list | tuple):
            written = {"shift": list(written)}
        if not isinstance(written, dict) or not isinstance(written.get("shift"), str | list):
            raise InputError(f"{written!r:.60} is not a condition; write a name, a list, or {{shift: name, ...}}")
        options = dict(written)
        name, label = options.pop("shift"), options.pop("label", None)
        if (isinstance(name, list) or name == ORIGINAL) and options:
            raise InputError(f"'{next(iter(options))}' must stand with the one shift whose option it is")
        if isinstance(name, list):
            parts = [part for part in (cls.parse(each, registry) for each in name) if part.shifts]
            shifts = tuple(shift for part in parts for shift in part.shifts)
            default = "+".join(part.label for part in parts) or ORIGINAL
        else:
            shifts = () if name == ORIGINAL else ((registry or Registry()).make(name, options),)
            default = name + (f"({','.join(f'{key}={value}' for key, value in options.items())})" if options else "")
        if shifts and label == ORIGINAL:
            raise InputError(f"the label '{ORIGINAL}' is kept for the condition with no shift; choose another")
        return cls(default if label is None else str(label), shifts)

    def located(self, paths: SearchPaths) -> "Condition":
        return Condition(self.label, tuple(shift.located(paths) for shift in self.shifts))

    @property
    def text_shifts(self) -> tuple[TextShift, ...]:
        return tuple(shift for shift in self.shifts if isinstance(shift, TextShift))

    @property
    def model_shifts(self) -> tuple[ModelShift, ...]:
        return tuple(shift for shift in self.shifts if isinstance(shift, ModelShift))


def needs_of(shifts: Sequence[TextShift]) -> set[str]:
    return {need for shift in shifts for need in shift.needs}


def needs_parse(shifts: Sequence[TextShift]) -> bool:
    return not needs_of(shifts).isdisjoint({"trees", "tags"})


def with_seeds(shifts: Sequence[S], seed: int) -> Iterator[tuple[S, int]]:
    """Each shift with its own seed, which other kinds of shift in the list don't disturb."""
    for i, shift in enumerate(shifts):
        yield (
            shift,
            derive_seed(seed, "shift", shift.name, sum(earlier.name == shift.name for earlier in shifts[:i])),
        )


def shift_model(model: "Pretrained", shifts: Sequence[ModelShift], seed: int) -> "Pretrained":
    for shift, own_seed in with_seeds(shifts, seed):
        model = shift.apply(model, np.random.default_rng(own_seed))
    return model


def shift_word_model(model: "WordModel", shifts: Sequence[ModelShift], seed: int) -> "WordModel":
    for shift, own_seed in with_seeds(shifts, seed):
        model = model.with_table(shift.apply_to_table(model.table.numpy(), np.random.default_rng(own_seed)))
    return model


class ShiftedWithOffsets(NamedTuple):
    fields: list[str]
    last: AlignedText
    gathered: int  # units that the shifts alone would have torn or reordered


class Rewriter:
    """Applies text shifts. The result depends on the seed and the example alone."""

    def __init__(self, shifts: Sequence[TextShift], setting: ShiftContext) -> None:
        self.steps = [
            (shift.prepare(setting.with_seed(seed)), seed) for shift, seed in with_seeds(shifts, setting.seed)
        ]

    def words(self, fields: Sequence[str], trees: Trees = None) -> list[list[Word]]:
        return self._rewritten(fields, _words_of(fields, trees))

    def _rewritten(self, fields: Sequence[str], texts: list[list[Word]]) -> list[list[Word]]:
        for rewrite, seed in self.steps:
            rng = random.Random(derive_seed(seed, list(fields)))
            texts = [[w if isinstance(w, Word) else Word(w) for w in rewrite(words, rng)] for words in texts]
        return texts

    def rewrite_with_offsets(
        self, fields: Sequence[str], trees: Trees = None, units: Sequence[Span] = (), segmented: bool = False
    ) -> ShiftedWithOffsets:
        """As `fields`, keeping track of the last field's characters. Its spans in `units` move as one word.

        In `segmented` text the spaces mark the words, whatever the script.
        """
        if not self.steps:
            return ShiftedWithOffsets(list(fields), AlignedText.unshifted(fields[-1]), 0)
        texts = _words_of(fields, trees)
        texts[-1] = attach_offsets(texts[-1], fields[-1])
        for word in texts[-1]:
            word.given = segmented
        *others, last = self._rewritten(fields, texts)
        last, gathered = regroup_spans(last, units)
        traced = AlignedText.of(last, fields[-1])
        if (new := next((word for word in last if word.origins is None), None)) and traced.has_lost_letters():
            raise InputError(
                f"a shift wrote '{new}' as a plain string, so no label can follow it; "
                "in the shift, change a word with `word.respell(...)`"
            )
        return ShiftedWithOffsets([*map(join_words, others), traced.text], traced, gathered)

    def fields(self, fields: Sequence[str], trees: Trees = None) -> list[str]:
        return [join_words(words) for words in self.words(fields, trees)] if self.steps else list(fields)


def _words_of(fields: Sequence[str], trees: Trees) -> list[list[Word]]:
    return [list(tree) for tree in trees] if trees else [split_words(text) for text in fields]
