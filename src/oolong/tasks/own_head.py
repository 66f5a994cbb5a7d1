"""Matching the outputs of a trained head to a task's labels by name, so that the model can be scored as it is."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from oolong.common.errors import InputError
from oolong.data.formats.header import normalize_name
from oolong.tasks.kinds.base import TaskFormat
from oolong.tasks.reading.labels import normalize_class
from oolong.tasks.tags import entity_types, is_entity_tag, tag_name, without_types

MAX_LIST = 250  # characters of each list of labels in a message


class HeadMatch(NamedTuple):
    """A task as one trained head sees it."""

    task_format: TaskFormat  # its `labels` are the head's outputs, in their order and in the task's spelling
    notes: list[str]


def match_head(task_format: TaskFormat, outputs: Sequence[str], other_names: Sequence[str] = ()) -> HeadMatch:
    """Name each of a head's outputs as the task does, or raise an InputError if the head can't do the task.

    `other_names` has a second name for each of the task's labels, which is tried if the first ones don't match.
    """
    labels = task_format.labels
    if not labels:  # a score, or the two ends of an answer
        if len(outputs) != len(task_format.head.output_names(labels)):
            raise InputError(f"the model's outputs are {_listed(outputs)}, and this task has no classes")
        return HeadMatch(task_format, [])
    if task_format.kind.has_spans(labels):
        return _match_entities(task_format, outputs)
    # transformers calls the outputs LABEL_0, LABEL_1 and so on if nobody named them.
    numbered = [f"LABEL_{label}" for label in labels] if len(labels) == len(outputs) else []
    found = next(filter(None, (positions_of(names, outputs) for names in (labels, other_names, numbered))), None)
    if found is None:
        remedy = ", or leave out a class's rows with `missing_labels` (--missing-label CLASS)"
        raise _unknown_labels(labels, outputs, "" if task_format.kind.has_given_words else remedy)
    own = dict(zip(found, labels, strict=True))
    names = tuple(own.get(i, name) for i, name in enumerate(outputs))
    extra = [name for i, name in enumerate(outputs) if i not in own]
    notes = [f"labels that only the model has count as wrong where it gives them: {_listed(extra)}"] if extra else []
    positive = task_format.positive
    if positive is not None:
        positive = found[positive] if len(labels) == len(outputs) == 2 else None
    return HeadMatch(replace(task_format, labels=names, positive=positive), notes)


def positions_of(names: Sequence[str], known: Sequence[str]) -> tuple[int, ...] | None:
    """Return where each name is in `known`, as written or else in any spelling. None unless each has its own place."""
    positions = []
    for name in names:
        exact = [i for i, other in enumerate(known) if other == name]
        found = exact or [i for i, other in enumerate(known) if normalize_class(other) == normalize_class(name)]
        if len(found) != 1 or found[0] in positions:
            return None
        positions += found
    return tuple(positions)


def leaving_out(task_format: TaskFormat, types: Collection[str]) -> TaskFormat:
    """Return the format in which neither the labels nor the predictions have entities of these types."""
    labels = without_types(task_format.labels, types)
    return replace(task_format, labels=tuple(labels), left_out=tuple(sorted({*task_format.left_out, *types})))


def check_metric(metric: str, labels: Sequence[str], task_format: TaskFormat) -> None:
    """Refuse a metric that suits the task's own `labels`, but not those of the head."""
    if reason := task_format.kind.metrics[metric].incompatibility(task_format.labels):
        raise InputError(f"with the model's labels, {metric} {reason}")
    if metric == "accuracy" and task_format.kind.has_spans(labels):
        ours, theirs = ({tag[0] for tag in tags} - {"I", "O"} for tags in (labels, task_format.labels))
        if ours != theirs:
            raise InputError("the model marks entities in another scheme, so its tags would differ; use entity_f1")


def _match_entities(task_format: TaskFormat, outputs: Sequence[str]) -> HeadMatch:
    """Entities match by type, whatever the scheme of their tags. A tag that is a bare type, such as PER, is I-PER."""
    tags = [tag if is_entity_tag(tag) else f"I-{tag}" for tag in map(tag_name, outputs)]
    types = entity_types(task_format.labels)
    spellings = {normalize_name(name): name for name in types}
    tags = [tag if tag[2:] in types else tag[:2] + spellings.get(normalize_name(tag[2:]), tag[2:]) for tag in tags]
    known = entity_types(tags)
    if "O" not in tags or types.isdisjoint(known):
        raise _unknown_labels(task_format.labels, outputs)
    sides = {"the file": types - known, "the model": known - types}
    notes = [
        f"entity types that only {side} has are left out: {_listed(sorted(own))}" for side, own in sides.items() if own
    ]
    return HeadMatch(leaving_out(replace(task_format, labels=tuple(tags)), types ^ known), notes)


def _unknown_labels(labels: Sequence[str], outputs: Sequence[str], other_remedy: str = "") -> InputError:
    unknown = [label for label in labels if not positions_of([label], outputs)] or labels
    return InputError(
        f"the model doesn't know {_listed(unknown):.100}. The file's labels are {_listed(labels)}, and the model's are "
        f"{_listed(outputs)}. Give a label the model's name for it with `rename` (--rename OLD=NEW){other_remedy}"
    )


def _listed(names: Sequence[str]) -> str:
    text = ", ".join(names)
    return text if len(text) <= MAX_LIST else f"{text[:MAX_LIST]}… ({len(names):,} in all)"
