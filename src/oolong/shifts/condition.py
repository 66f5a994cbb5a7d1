"""`Condition`, a labelled list of shifts, and the functions that apply shifts to text and to models."""

import copy
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from oolong.common.errors import InputError, unknown_name
from oolong.common.hashing import derive_seed
from oolong.data.text.morphemes import affixed_text
from oolong.data.text.offsets import AlignedText, attach_offsets, regroup_spans
from oolong.data.text.words import Span, Word, as_words, join_words, split_words
from oolong.shifts.base import ModelShift, SearchPaths, Shift, ShiftContext, TextShift
from oolong.shifts.gloss import Gloss
from oolong.shifts.morphology.base import MorphologyShift
from oolong.shifts.morphology.lemmatize import Lemmatize
from oolong.shifts.order import Reordering
from oolong.shifts.registry import ORIGINAL, Registry
from oolong.shifts.script import Script
from oolong.shifts.word_swap import WordSwap

if TYPE_CHECKING:
    from oolong.models.pretrained import Pretrained
    from oolong.models.wordlevel.model import WordModel

S = TypeVar("S", bound=Shift)
Trees = Sequence[list[Word]] | None  # the parsed words of each text field, or None without a parse
SIDES = ("train", "eval", "both")  # the values of `apply`
TRAIN, EVAL, BOTH = SIDES
JOINED_SAMPLE = 1000  # words, on which a study checks how its tokenizers read affixes


@dataclass(frozen=True)
class Condition:
    """The shifts to apply, in order, and the label that they have in the report. `original` has no shifts."""

    label: str
    shifts: tuple[Shift, ...] = ()
    sides: tuple[str, ...] = ()  # for each shift, the text that it applies to

    @classmethod
    def parse(cls, spec: object, registry: Registry | None = None) -> "Condition":
        """Build a condition from a name, from `{shift: name, label: ..., option: ...}`, or from a list of them."""
        registry = registry or Registry()
        options = as_mapping(named_functions(spec, registry.add_function))
        name = options.pop("shift")
        label = options.pop("label", None)
        if isinstance(name, list) and "apply" in options:
            side = options.pop("apply")
            entries = (as_mapping(entry) for entry in name if entry != ORIGINAL)
            name = [entry | {"apply": entry.get("apply", side)} for entry in entries]
        if (isinstance(name, list) or name == ORIGINAL) and options:
            raise InputError(f"'{next(iter(options))}' is an option of a single shift; move it into that shift's entry")
        if isinstance(name, list):
            condition = cls.combining([cls.parse(entry, registry) for entry in name])
        else:
            condition = cls(ORIGINAL) if name == ORIGINAL else cls._single(name, options, registry)
        if condition.shifts and label == ORIGINAL:
            raise InputError(f"the label '{ORIGINAL}' is kept for the condition with no shift; choose another")
        return condition if label is None else replace(condition, label=str(label))

    @classmethod
    def _single(cls, name: str, options: dict[str, Any], registry: Registry) -> "Condition":
        settings = ",".join(f"{key}={value}" for key, value in options.items())
        is_own_option = "apply" in registry.find(name).model_fields  # a plug-in may have an argument of that name
        side = BOTH if is_own_option else options.pop("apply", BOTH)
        if side not in SIDES:
            raise InputError(f"apply: {unknown_name('side', side, SIDES)}")
        shift = registry.make(name, options)
        if side != BOTH and isinstance(shift, ModelShift):
            raise InputError(
                f"{shift.name} changes the model, which training and evaluation share, so it can't have "
                f"`apply: {side}`; word-swap changes the words of one side's text"
            )
        return cls(f"{name}({settings})" if settings else name, (shift,), (side,))

    @classmethod
    def combining(cls, conditions: Sequence["Condition"]) -> "Condition":
        """Return the condition that applies the shifts of these, in order."""
        shifts = tuple(shift for each in conditions for shift in each.shifts)
        sides = tuple(side for each in conditions for side in each.sides)
        # A shift's seed depends on how many of its name come before it, which must not differ between the sides.
        for i, shift in enumerate(shifts):
            earlier = [side for other, side in zip(shifts[:i], sides, strict=False) if other.name == shift.name]
            if sides[i] == BOTH and earlier.count(TRAIN) != earlier.count(EVAL):
                raise InputError(f"list the {shift.name} that applies to both sides before the one with `apply`")
        text_shifts = [shift for shift in shifts if isinstance(shift, TextShift)]
        for i, shift in enumerate(text_shifts):
            if in_pieces(text_shifts[:i]) and not (in_pieces([shift]) or isinstance(shift, Reordering)):
                raise InputError(f"{shift.name} works on words, so it must come before the text is split into pieces")
            respelling = [each.name for each in text_shifts[:i] if isinstance(each, WordSwap | Gloss | Script)]
            if respelling and isinstance(shift, Lemmatize):
                raise InputError(
                    f"lemmatize writes the parser's lemmas, which would undo {respelling[0]}; put it first"
                )
        return cls("+".join(each.label for each in conditions if each.shifts) or ORIGINAL, shifts, sides)

    def located(self, paths: SearchPaths) -> "Condition":
        return replace(self, shifts=tuple(shift.located(paths) for shift in self.shifts))

    def on_side(self, side: str) -> "Condition":
        """Return the condition that applies to all text what this one applies to the training or evaluation text."""
        shifts = tuple(shift for shift, own in zip(self.shifts, self.sides, strict=True) if own in (side, BOTH))
        return Condition(self.label, shifts, (BOTH,) * len(shifts))

    @property
    def one_sided_shifts(self) -> tuple[Shift, ...]:
        return tuple(shift for shift, side in zip(self.shifts, self.sides, strict=True) if side != BOTH)

    def outside_study(self) -> "Condition":
        """Return this condition for use on one text, where there are no sides."""
        if self.one_sided_shifts:
            raise InputError("`apply` chooses between a study's training and evaluation text; leave it out here")
        return self

    def describe(self) -> list[dict[str, Any]]:
        """Return each shift's name and the options that differ from their defaults."""
        return [
            {"shift": shift.name}
            | shift.model_dump(mode="json", exclude_defaults=True)
            | ({} if side == BOTH else {"apply": side})
            for shift, side in zip(self.shifts, self.sides, strict=True)
        ]

    @property
    def text_shifts(self) -> tuple[TextShift, ...]:
        return tuple(shift for shift in self.shifts if isinstance(shift, TextShift))

    @property
    def model_shifts(self) -> tuple[ModelShift, ...]:
        return tuple(shift for shift in self.shifts if isinstance(shift, ModelShift))


def named_functions(spec: object, name_of: Callable[[Any], str]) -> Any:
    """Return a condition as a file would have it: with a name in place of each function that stands for a shift."""
    if isinstance(spec, list | tuple):
        return [named_functions(entry, name_of) for entry in spec]
    if isinstance(spec, dict) and "shift" in spec:
        return spec | {"shift": named_functions(spec["shift"], name_of)}
    return name_of(spec) if callable(spec) else spec


def as_mapping(spec: object) -> dict[str, Any]:
    if isinstance(spec, str | list | tuple):
        return {"shift": spec if isinstance(spec, str) else list(spec)}
    if not isinstance(spec, dict) or not isinstance(spec.get("shift"), str | list):
        raise InputError(f"{spec!r:.60} is not a condition; write a name, a list, or {{shift: name, ...}}")
    return dict(spec)


def needs_of(shifts: Sequence[TextShift]) -> set[str]:
    """Return all the inputs that the shifts depend on. See `TextShift.needs`."""
    return {need for shift in shifts for need in shift.needs}


def in_pieces(shifts: Sequence[TextShift]) -> bool:
    """Whether the shifts write the text as the tokenizer's own tokens, which must then be read as they are."""
    return "pieces" in needs_of(shifts)


def needs_parse(shifts: Sequence[TextShift]) -> bool:
    return not needs_of(shifts).isdisjoint({"trees", "tags"})


def refuse_unsuited_shifts(shifts: Sequence[TextShift], samples: Mapping[str, Sequence[Sequence[str]]]) -> None:
    """Refuse a shift that can't do its job on most examples of a split, since its drop would measure something else.

    `samples` has the text fields of some examples, under a name for each split.
    """
    for shift in shifts:
        for name, examples in samples.items():
            reasons = ([shift.why_unsuited(text) for text in fields if text] for fields in examples)
            unsuited = [each[0] for each in reasons if each and all(each)]
            if len(unsuited) > len(examples) / 2:
                raise InputError(
                    f"{name}: in {len(unsuited) / len(examples):.0%} of the texts, {shift.name} finds {unsuited[0]}"
                )
        if not shift.keeps_words:
            return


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
        self.joined: list[list[str]] = []  # the morphemes of the first words that the shifts joined
        self._may_join = any(isinstance(shift, MorphologyShift) for shift in shifts)

    def words(self, fields: Sequence[str], trees: Trees = None) -> list[list[Word]]:
        """Return the shifted words of each text field."""
        return self._apply(fields, _words_of(fields, trees))

    def _apply(self, fields: Sequence[str], texts: list[list[Word]], same_draw: bool = False) -> list[list[Word]]:
        for rewrite, seed in self.steps:
            rng = random.Random(derive_seed(seed, list(fields)))
            texts = [as_words(rewrite(words, copy.copy(rng) if same_draw else rng)) for words in texts]
        if self._may_join and len(self.joined) < JOINED_SAMPLE:
            self.joined += (affixed_text(word) for words in texts for word in words if len(word.morphemes) > 1)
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
        new = next((word for word in last_field if word.origins is None), None)
        if new and aligned.has_lost_letters():
            remedy = "in the shift, change a word with `word.respell(...)`"
            raise InputError(f"a shift wrote '{new}' as a plain string, so no label can follow it; {remedy}")
        return ShiftedWithOffsets([*map(join_words, earlier_fields), aligned.text], aligned, regrouped)

    def fields(self, fields: Sequence[str], trees: Trees = None, same_draw: bool = False) -> list[str]:
        """Return the shifted text of each field. With `same_draw`, each gets the same random numbers."""
        if not self.steps:
            return list(fields)
        return [*map(join_words, self._apply(fields, _words_of(fields, trees), same_draw))]


def _words_of(fields: Sequence[str], trees: Trees) -> list[list[Word]]:
    return [list(tree) for tree in trees] if trees else [split_words(text) for text in fields]
