"""Find shifts by name: those that are built in, those in a study's plug-in files, and installed ones."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path

from oolong.common.errors import InputError, unknown_name
from oolong.common.options import error_prefix
from oolong.shifts import gloss, order, pieces, plugins, script, spacing, syntax, vocabulary, word_swap
from oolong.shifts.base import Shift
from oolong.shifts.galactic.shift import Galactic
from oolong.shifts.morphology.agglutinate import Agglutinate
from oolong.shifts.morphology.case_marking import CaseMarking
from oolong.shifts.morphology.drop import Drop
from oolong.shifts.morphology.lemmatize import Lemmatize
from oolong.shifts.plugin_source import Function
from oolong.shifts.user_shift import UserShift

ORIGINAL = "original"  # the condition with no shift
_CLASSES: tuple[type[Shift], ...] = (
    *(order.Random, order.Reverse, order.WindowShuffle, order.NgramShuffle, order.FixedPermutation),
    *(Galactic, syntax.HeadFinal, syntax.HeadInitial),
    *(Agglutinate, CaseMarking, Lemmatize, Drop),
    *(word_swap.WordSwap, gloss.Gloss, script.Script),
    *(vocabulary.TokenSwap, vocabulary.Reinit, vocabulary.BorrowTokenizer),
    *(syntax.Tokenize, spacing.SplitPunctuation, spacing.SplitCharacters, pieces.SplitPieces),
)
# Stored studies and models may have plug-ins of these names.
_REPLACEABLE = (gloss.Gloss, pieces.SplitPieces, Agglutinate, CaseMarking, Lemmatize, Drop)
BUILTIN = {shift.name: shift for shift in _CLASSES}


class Registry:
    """The shift classes that a study can name."""

    def __init__(self, plugins_given: Iterable[str | PathLike[str] | Function] = ()) -> None:
        self.shifts = dict(BUILTIN)
        for plugin in plugins_given:
            if callable(plugin):
                self.add_function(plugin)
            else:
                for name, shift in plugins.load_file(Path(plugin)).items():
                    self._add(name, shift, f"{plugin}: ")

    def add_function(self, function: Function) -> str:
        """Register a function that is marked as a shift, unless it has been already, and return its name."""
        name = plugins.shift_name(function)
        known = self.shifts.get(name)
        if not (known and issubclass(known, UserShift) and known.origin.function is function):
            self._add(name, plugins.load_function(function))
        return name

    def _add(self, name: str, shift: type[Shift], place: str = "") -> None:
        if (name in self.shifts and self.shifts[name] not in _REPLACEABLE) or name == ORIGINAL:
            raise InputError(f"{place}there is already a shift called {name}; rename the function")
        self.shifts[name] = shift

    def find(self, spec: str) -> type[Shift]:
        """Return the class that `spec` names, as `name` or `name:argument`."""
        name = spec.partition(":")[0].strip()
        if name not in self.shifts or self.shifts[name] in _REPLACEABLE:
            installed = plugins.entry_points()
            if name in installed:
                self.shifts[name] = plugins.load_entry_point(name)  # installed code is only run if a study names it
            elif name not in self.shifts:
                raise unknown_name("shift", name, [ORIGINAL, *self.shifts, *installed])
        return self.shifts[name]

    def make(self, spec: str, options: Mapping[str, object]) -> Shift:
        """Build the shift that `spec` names, with the given options."""
        name, colon, argument = (part.strip() for part in spec.partition(":"))
        shift = self.find(spec)
        options = dict(options)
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
        """Return a line of help for each shift, for `oolong list`."""
        lines = {ORIGINAL: "No change."}
        for name, shift in self.shifts.items():
            usage = f"{name}:{shift.argument.upper()}" if shift.argument else name
            options = [option for option in shift.model_fields if option != shift.argument]
            summary = (shift.__doc__ or "").strip().partition("\n")[0]
            lines[usage] = summary + (f" Options: {', '.join(options)}." if options else "")
        installed = {name: point for name, point in plugins.entry_points().items() if name not in self.shifts}
        return lines | {name: f"Installed, from {point.module}." for name, point in installed.items()}
