"""Shifts by name: built in, from a study's plug-ins, or installed."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from oolong.common.errors import InputError, unknown_name
from oolong.common.options import error_prefix
from oolong.shifts import order, plugins, spacing, syntax, vocabulary
from oolong.shifts.base import Shift
from oolong.shifts.galactic.shift import Galactic
from oolong.shifts.script import Script
from oolong.shifts.word_swap import WordSwap

ORIGINAL = "original"
_CLASSES: tuple[type[Shift], ...] = (
    *(order.Random, order.Reverse, order.WindowShuffle, order.NgramShuffle, order.FixedPermutation),
    *(Galactic, syntax.HeadFinal, syntax.HeadInitial),
    *(WordSwap, Script, vocabulary.TokenSwap, vocabulary.Reinit, vocabulary.BorrowTokenizer),
    *(syntax.Tokenize, spacing.SplitPunctuation, spacing.SplitCharacters),
)
BUILTIN = {shift.name: shift for shift in _CLASSES}


class Registry:
    def __init__(self, plugin_files: Iterable[Path] = ()) -> None:
        self.shifts = dict(BUILTIN)
        for path in plugin_files:
            for name, shift in plugins.load_file(path).items():
                if name in self.shifts or name == ORIGINAL:
                    raise InputError(f"{path}: there is already a shift called {name}; rename the function")
                self.shifts[name] = shift

    def make(self, written: str, options: Mapping[str, object]) -> Shift:
        """The shift that `name` or `name:argument` stands for."""
        name, colon, argument = (part.strip() for part in written.partition(":"))
        if name not in self.shifts:
            if name not in (installed := plugins.entry_points()):
                raise unknown_name("shift", name, [ORIGINAL, *self.shifts, *installed])
            self.shifts[name] = plugins.load_entry_point(name)  # installed code runs only once it is named
        shift, options = self.shifts[name], dict(options)
        if colon and not shift.argument:
            raise InputError(f"{name} takes nothing after a colon; give options as {{shift: {name}, key: value}}")
        if shift.argument:
            if argument and options.setdefault(shift.argument, argument) != argument:
                raise InputError(f"{name} is given its {shift.argument} twice; keep one")
            if shift.argument not in options and shift.model_fields[shift.argument].is_required():
                raise InputError(f"{name} needs a value after a colon, as in {name}:{shift.argument.upper()}")
        with error_prefix(name):
            return shift.parse(options)

    def summaries(self) -> dict[str, str]:
        lines = {ORIGINAL: "No change."}
        for name, shift in self.shifts.items():
            written = f"{name}:{shift.argument.upper()}" if shift.argument else name
            options = [option for option in shift.model_fields if option != shift.argument]
            summary = (shift.__doc__ or "").strip().partition("\n")[0]
            lines[written] = summary + (f" Options: {', '.join(options)}." if options else "")
        installed = plugins.entry_points().items()
        return lines | {
            name: f"Installed, from {point.module}." for name, point in installed if name not in self.shifts
        }
