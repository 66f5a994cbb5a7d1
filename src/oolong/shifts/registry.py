"""Shifts by name."""

from collections.abc import Mapping

from oolong.common.errors import InputError, unknown
from oolong.common.options import at
from oolong.shifts.base import Shift
from oolong.shifts.order import Random, Reverse
from oolong.shifts.spacing import SplitCharacters, SplitPunctuation
from oolong.shifts.vocabulary import BorrowTokenizer, Reinit, TokenSwap
from oolong.shifts.word_swap import WordSwap

ORIGINAL = "original"
_CLASSES: tuple[type[Shift], ...] = (
    Random,
    Reverse,
    WordSwap,
    TokenSwap,
    Reinit,
    BorrowTokenizer,
    SplitPunctuation,
    SplitCharacters,
)
BUILTIN = {shift.name: shift for shift in _CLASSES}


def make_shift(written: str, options: Mapping[str, object], registry: Mapping[str, type[Shift]]) -> Shift:
    """The shift that `name` or `name:argument` stands for."""
    name, colon, argument = (part.strip() for part in written.partition(":"))
    if name not in registry:
        raise unknown("shift", name, [ORIGINAL, *registry])
    shift = registry[name]
    if shift.argument and not argument and shift.argument not in options:
        raise InputError(f"{name} needs a value after a colon, as in {name}:{shift.argument.upper()}")
    if colon and not shift.argument:
        raise InputError(f"{name} takes nothing after a colon; give options as {{shift: {name}, key: value}}")
    with at(name):
        return shift.parse({**options, shift.argument: argument} if shift.argument and argument else dict(options))


def summaries(registry: Mapping[str, type[Shift]]) -> dict[str, str]:
    lines = {ORIGINAL: "No change."}
    for name, shift in registry.items():
        written = f"{name}:{shift.argument.upper()}" if shift.argument else name
        options = [option for option in shift.model_fields if option != shift.argument]
        summary = (shift.__doc__ or "").strip().partition("\n")[0]
        lines[written] = summary + (f" Options: {', '.join(options)}." if options else "")
    return lines
