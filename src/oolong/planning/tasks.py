"""A study's task entries as tasks with their files found."""

from dataclasses import replace
from pathlib import Path

from oolong.common.errors import InputError, unknown_name
from oolong.config.entries import SplitEntry, TaskEntry
from oolong.data.header import Layout
from oolong.data.hub import hub_data_set
from oolong.data.text import require_file
from oolong.tasks.builtin import BUILTIN_TASKS
from oolong.tasks.labels import class_name
from oolong.tasks.split import RowRange, Split
from oolong.tasks.task import Task

DEFAULT_EPOCHS = 3


def default_epochs(entry: TaskEntry) -> int:
    return BUILTIN_TASKS[entry.name].epochs if entry.name in BUILTIN_TASKS else DEFAULT_EPOCHS


def stated_metric(entry: TaskEntry) -> str | None:
    return entry.metric or (BUILTIN_TASKS[entry.name].metric if entry.name in BUILTIN_TASKS else None)


def label_words(entry: TaskEntry, labels: list[str]) -> tuple[str, ...]:
    """How a model that answers in text writes each label: by default, as the label's own name."""
    builtin = BUILTIN_TASKS.get(entry.name)
    words = dict(zip(labels, builtin.words if builtin else labels, strict=True))
    for name, word in entry.label_words.items():
        if class_name(name) not in words:
            raise InputError(f"{entry.name}: label_words: {unknown_name('label', name, labels)}")
        words[class_name(name)] = word
    if len({word.strip() for word in words.values()} - {""}) < len(words):
        raise InputError(f"{entry.name}: label_words: give each label words of its own")
    return tuple(word.strip() for word in words.values())


def find_task(entry: TaskEntry, base: Path, data_dir: Path | None) -> Task:
    builtin = BUILTIN_TASKS.get(entry.name)
    evals = entry.eval or {name: SplitEntry(file=name) for name in (builtin.evals if builtin else ())}
    wanted = {"train": entry.train or SplitEntry(file="train")} | evals
    splits = {name: _find_split(entry, split, base, data_dir) for name, split in wanted.items()}
    kind = entry.task_kind
    kind.check_installed()
    if builtin is None:
        whole = entry.spans == "whole" if entry.spans else kind.whole_spans
        return Task(entry.name, kind, entry.metric, splits, (), (), entry.language, whole, entry.shift_target)
    notes = []
    if (train := wanted["train"]).file != "train":
        names = ", ".join(split.file or split.name for split in evals.values())
        source = train.file or train.hub
        notes.append(f"{entry.name} is trained on {source}, not on its training set, and evaluated on {names}.")
    language = builtin.hub[1] if entry.name.startswith("xnli/") and entry.name != "xnli/en" else None
    return Task(entry.name, kind, stated_metric(entry), splits, builtin.labels, tuple(notes), language)


def _find_split(task: TaskEntry, entry: SplitEntry, base: Path, data_dir: Path | None) -> Split:
    def file(name: str) -> Path:
        return require_file(base / Path(name).expanduser())

    own, (name, _, split) = BUILTIN_TASKS.get(task.name), (entry.file or "").partition(":")
    if own and entry.file in own.splits:
        found = own.find(entry.file or "", data_dir)
    elif other := BUILTIN_TASKS.get(name):  # as in xnli/es, or xnli/es:test
        if split and split not in other.splits:
            raise unknown_name(f"split of {name}", split, other.splits)
        if other.kind != task.task_kind.name:
            raise InputError(f"{name} is a {other.kind} task, and this one's kind is {task.task_kind.name}")
        found = other.find(split or other.evals[0], data_dir)
        found = replace(found, language=other.hub[1] if name.startswith("xnli/") else "en")
    else:
        path = (
            hub_data_set(entry.hub, entry.config, entry.split or "", entry.revision)
            if entry.hub
            else file(entry.file or "")
        )
        layout = Layout(delimiter=task.delimiter, quoting=task.quoting, header=task.header)
        found = own.read_as(path) if own else Split((path,), task.text or (), task.label, layout, decimal=task.decimal)
    amount = entry.first or entry.last
    return replace(
        found,
        layout=found.layout.model_copy(update={"sheet": entry.sheet or task.sheet}),
        targets=tuple(map(file, entry.targets)),
        part=RowRange(entry.last is not None, amount) if amount else None,
        language=entry.language or found.language,
    )
