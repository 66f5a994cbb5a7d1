"""What each condition changes, from the shifts that it was planned with."""

from typing import Any

from oolong.report.results import Results
from oolong.shifts.registry import BUILTIN

Shifts = list[dict[str, Any]]  # each with its name, and the options that are not its defaults
ORDER, TOKENIZER, SPACING = (BUILTIN[name].factor for name in ("reverse", "tokenizer", "tokenize"))


def shifts_of(results: Results, condition: str) -> Shifts:
    return list(results.manifest["conditions"].get(condition, []))


def factor_of(results: Results, condition: str) -> str:
    """Cutting words apart counts only when it is all that a condition does. A user's shift is a factor of its own."""
    factors = [
        BUILTIN[name].factor if name in BUILTIN else name
        for name in (s["shift"] for s in shifts_of(results, condition))
    ]
    return " with ".join(sorted(set(factors) - {SPACING}) or factors[:1]) or condition


def strength_of(results: Results, condition: str) -> float:
    return float(min((shift.get("strength", 1) for shift in shifts_of(results, condition)), default=1))
