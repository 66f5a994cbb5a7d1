"""Find each condition's factor: the property of language that its shifts change, such as word order."""

from typing import Any

from oolong.report.results import Results
from oolong.shifts.registry import BUILTIN

Shifts = list[dict[str, Any]]  # each has the shift's name under "shift", and the options that differ from its defaults
ORDER, TOKENIZER, SPACING = (BUILTIN[name].factor for name in ("reverse", "tokenizer", "tokenize"))


def shifts_of(results: Results, condition: str) -> Shifts:
    return list(results.manifest["conditions"].get(condition, []))


def factor_of(results: Results, condition: str) -> str:
    """Return the name of the condition's factor, or of all its factors joined by "with".

    Spacing counts only if the condition changes nothing else. A user-defined shift is a factor of its own.
    """
    names = [shift["shift"] for shift in shifts_of(results, condition)]
    factors = [BUILTIN[name].factor if name in BUILTIN else name for name in names]
    return " with ".join(sorted(set(factors) - {SPACING}) or factors[:1]) or condition


def strength_of(results: Results, condition: str) -> float:
    """Return the lowest `strength` among the condition's shifts. Full strength is 1."""
    return float(min((shift.get("strength", 1) for shift in shifts_of(results, condition)), default=1))
