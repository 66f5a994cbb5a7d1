"""Refusing a morphology shift that has nothing to change, since its drop of zero would look like a finding."""

from collections.abc import Iterable, Sequence

from oolong.common.errors import InputError
from oolong.data.text.words import Word
from oolong.shifts.base import TextShift
from oolong.shifts.morphology.base import MorphologyShift


def refuse_idle_shifts(shifts: Sequence[TextShift], trees: Iterable[list[Word]], place: object) -> None:
    """Read unshifted trees until each morphology shift has found a word to change, which is usually at once."""
    idle = [shift for shift in shifts if isinstance(shift, MorphologyShift)]
    remaining = iter(trees)
    while idle:
        if (tree := next(remaining, None)) is None:
            raise InputError(f"{place}: {idle[0].name} finds {idle[0].why_idle}")
        idle = [shift for shift in idle if not shift.finds_words_in(tree)]
