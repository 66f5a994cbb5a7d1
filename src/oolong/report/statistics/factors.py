"""Find each condition's factor: the property of language that its shifts change, such as word order."""

from oolong.report.results import Results
from oolong.shifts.condition import EVAL, TRAIN
from oolong.shifts.registry import BUILTIN
from oolong.store.records import Shifts

ORDER, TOKENIZER, SPACING = (BUILTIN[name].factor for name in ("reverse", "tokenizer", "tokenize"))
_SIDES = {TRAIN: " in training", EVAL: " in evaluation"}


def shifts_of(results: Results, condition: str) -> Shifts:
    return list(results.manifest["conditions"].get(condition, []))


def factor_of(results: Results, condition: str) -> str:
    """Return the name of the condition's factor, or of all its factors joined by "with".

    Spacing counts only if the condition changes nothing else. A condition with a user-defined shift is a factor of its
    own, under its label, because that shift's options may change anything.
    """
    shifts = shifts_of(results, condition)
    if not shifts or any(shift["shift"] not in BUILTIN for shift in shifts):
        return condition
    factors = [BUILTIN[shift["shift"]].factor + _SIDES.get(str(shift.get("apply")), "") for shift in shifts]
    return " with ".join(sorted(set(factors) - {SPACING}) or factors[:1])


def changes_tokenizer(results: Results, condition: str) -> bool:
    names = (shift["shift"] for shift in shifts_of(results, condition))
    return any(name in BUILTIN and BUILTIN[name].factor == TOKENIZER for name in names)


def strength_of(results: Results, condition: str) -> float:
    """Return the lowest `strength` among the condition's shifts. Full strength is 1.

    A user-defined shift may have an option of that name with another meaning, so only a fraction counts.
    """
    strengths = (shift.get("strength") for shift in shifts_of(results, condition))
    return float(min((value for value in strengths if isinstance(value, int | float) and 0 <= value < 1), default=1))
