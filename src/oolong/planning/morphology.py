"""What the morphology shifts of a study's conditions mean for the scoring of its tasks."""

from collections.abc import Iterator, Sequence

from oolong.config.entries import TaskEntry
from oolong.shifts.condition import EVAL, Condition
from oolong.shifts.morphology.case_marking import CaseMarking
from oolong.shifts.morphology.drop import Drop


def unscored_classes(conditions: Sequence[Condition]) -> Drop | None:
    """Return the words that any condition may drop from the evaluation text. No condition is scored on those."""
    shifts = (shift for condition in conditions for shift in condition.on_side(EVAL).shifts)
    classes = {each for shift in shifts if isinstance(shift, Drop) for each in shift.upos.split("+")}
    return Drop(upos="+".join(sorted(classes))) if classes else None


def morphology_notes(conditions: Sequence[Condition], tasks: Sequence[TaskEntry]) -> Iterator[str]:
    unscored = unscored_classes(conditions)
    marks_case = any(isinstance(shift, CaseMarking) for condition in conditions for shift in condition.shifts)
    for task in tasks:
        if unscored and task.task_kind.labels_words:
            yield f"{task.name}: a condition drops words ({unscored.upos}), so no condition is scored on them."
        if marks_case and task.task_kind.labels_words and str(task.label).lower() == "deprel":
            yield f"{task.name}: case-marking's suffixes come from the relations to be tagged, so they give some away."
