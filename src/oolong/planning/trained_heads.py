"""Decides whether a run starts from the head that its model was fine-tuned with before."""

from collections.abc import Sequence
from dataclasses import replace

from oolong.common.options import error_prefix
from oolong.data.examples import DatasetStats
from oolong.jobs.providers import HeadRows
from oolong.planning.grid import GridPoint
from oolong.planning.models import ResolvedModel
from oolong.planning.tasks import label_words, stated_metric
from oolong.tasks.kinds.base import TaskFormat
from oolong.tasks.own_head import check_metric, match_head, positions_of
from oolong.tasks.tags import entity_types


def with_trained_head(
    model: ResolvedModel, point: GridPoint, task_format: TaskFormat, notes: list[str]
) -> tuple[TaskFormat, HeadRows | None]:
    """Return the run's task format, and its `kept_head_rows`. A model that is scored as it is keeps all its outputs."""
    info = model.info
    if point.trains or not (info and info.head_labels and info.head_class == task_format.head.auto_class):
        return task_format, kept_head_rows(model, point, task_format, notes)
    task = point.task
    labels = task_format.labels
    with error_prefix(f"{model.title} can't be scored as it is on {task.name}"):
        matched, remarks = match_head(task_format, info.head_labels, label_words(task, list(labels)))
        if metric := stated_metric(task):
            check_metric(metric, labels, matched)
    notes.append(f"{model.title} is already fine-tuned, and keeps its head for {task.name}.")
    if point.size == 0 and matched.left_out:  # the other sizes are scored on all of the task's types
        matched = replace(matched, left_out=())
        remarks = ["with no training rows, entities of a type that the model lacks count as missed"]
    notes += [f"{model.title}, on {task.name}: {remark}." for remark in remarks]
    rows = list(range(len(info.head_labels)))
    if not labels or task_format.kind.has_spans(labels):
        return matched, tuple(rows)
    # The task's labels come first and in its order, so that a class has one number for all models.
    rows.sort(key=lambda row: labels.index(name) if (name := matched.labels[row]) in labels else len(labels))
    return replace(task_format, labels=tuple(matched.labels[row] for row in rows)), tuple(rows)


def unshared_types(
    model: ResolvedModel, point: GridPoint, task_format: TaskFormat, stats: DatasetStats, notes: list[str]
) -> dict[str, set[str]]:
    """For a tagger that is scored as it is, return the further entity types that each evaluation set leaves out.

    A set is scored as it would be alone, so a type that only another set marks is no error in it.
    """
    if point.trains or point.size == 0 or not (stats.labels and task_format.kind.has_spans(stats.labels)):
        return {}
    known = entity_types(task_format.labels)
    by_set = {}
    for name, labels in stats.set_labels.items():
        if types := (known ^ entity_types(labels)).difference(task_format.left_out):
            by_set[name] = types
            remark = f"entity types that only the model or {name} has are left out there: {', '.join(sorted(types))}"
            notes.append(f"{model.title}, on {point.task.name}: {remark}.")
    return by_set


def kept_head_rows(
    model: ResolvedModel, point: GridPoint, task_format: TaskFormat, notes: list[str]
) -> HeadRows | None:
    """Return the row of the model's trained head for each of the task's outputs, or None if the run doesn't use it.

    Either way, the outcome for a fine-tuned model is added to `notes`.
    """
    info = model.info
    if not (info and info.head_class and model.transfer.is_pretrained):
        return None
    task = point.task
    rows: HeadRows | None = None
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
            rows = positions_of(names, info.head_labels) or positions_of(words, info.head_labels)
            rows = rows or _most_positions(names, info.head_labels) or _most_positions(words, info.head_labels)
        elif len(names) == len(info.head_labels):  # a score, or the two ends of an answer
            rows = tuple(range(len(names)))
        reason = f"its outputs are {', '.join(info.head_labels):.200}, and the task's are {', '.join(names):.200}"
        if task_format.labels and rows is None:
            remedy = "the task's `label_words`" if "label_words" in task.task_kind.options else "the model's `id2label`"
            reason += f"; if they mean the same, match them in {remedy}"
    if rows is None:
        notes.append(f"{model.title} is already fine-tuned, but its head is not used for {task.name}: {reason}.")
        return None
    added = [label for label, row in zip(task_format.labels, rows, strict=False) if row is None]
    detail = f", with new outputs for {', '.join(added):.200}" if added else ""
    notes.append(f"{model.title} is already fine-tuned, and keeps its head for {task.name}{detail}.")
    return rows


def _most_positions(names: Sequence[str], known: Sequence[str]) -> HeadRows | None:
    """If `known` has more than half of the names, return where each is in it, or None for one that it lacks."""
    shared = [name for name in names if positions_of([name], known)]
    if 2 * len(shared) <= len(names) or not (positions := positions_of(shared, known)):
        return None
    return tuple(map(dict(zip(shared, positions, strict=True)).get, names))
