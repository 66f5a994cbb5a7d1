"""Decides whether a run starts from the head that its model was fine-tuned with before."""

from collections.abc import Sequence

from oolong.common.errors import InputError
from oolong.data.formats.header import normalize_name
from oolong.planning.grid import GridPoint
from oolong.planning.models import ResolvedModel
from oolong.planning.tasks import label_words
from oolong.tasks.kinds.base import TaskFormat


def kept_head_rows(
    model: ResolvedModel, point: GridPoint, task_format: TaskFormat, notes: list[str]
) -> tuple[int, ...] | None:
    """Return the row of the model's trained head for each of the task's outputs, or None if the run doesn't use it.

    Either way, the outcome for a fine-tuned model is added to `notes`.
    """
    info = model.info
    if not (info and info.head_class and model.transfer.is_pretrained):
        return None
    task = point.task
    rows = None
    if task_format.head.uses_lm_head:
        reason = f"in the {point.regime} regime it answers with its language-model head"
    elif not info.head_labels or info.head_class != task_format.head.auto_class:
        reason = "this task needs another kind of head"
    elif model.transfer.has_task_network:
        reason = f"the method {model.transfer.name} has a head of its own"
    else:
        names = task_format.head.output_names(task_format.labels)
        if task_format.labels:
            words = label_words(task, list(task_format.labels))
            rows = _positions(names, info.head_labels) or _positions(words, info.head_labels)
        elif len(names) == len(info.head_labels):  # a score, or the two ends of an answer
            rows = tuple(range(len(names)))
        reason = f"its outputs are {', '.join(info.head_labels):.200}, and the task's are {', '.join(names):.200}"
        if task_format.labels and rows is None:
            remedy = "the task's `label_words`" if "label_words" in task.task_kind.options else "the model's `id2label`"
            reason += f"; if they mean the same, match them in {remedy}"
        # Without some of its labels, it would make other predictions than the checkpoint does.
        if not point.trains and len(rows or ()) < len(info.head_labels):
            raise InputError(f"{model.title} can't be scored as it is on {task.name}: {reason}")
    if rows is None:
        notes.append(f"{model.title} is already fine-tuned, but its head is not used for {task.name}: {reason}.")
    else:
        notes.append(f"{model.title} is already fine-tuned, and keeps its head for {task.name}.")
    return rows


def _positions(names: Sequence[str], known: Sequence[str]) -> tuple[int, ...] | None:
    """Return where each name is in `known`, as written or else ignoring case. None unless each has its own place."""
    positions = []
    for name in names:
        exact = [i for i, other in enumerate(known) if other == name]
        found = exact or [i for i, other in enumerate(known) if normalize_name(other) == normalize_name(name)]
        if len(found) != 1 or found[0] in positions:
            return None
        positions += found
    return tuple(positions)
