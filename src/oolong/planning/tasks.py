"""Resolves each entry of a study's `tasks` to its data files."""

from dataclasses import replace
from pathlib import Path

from oolong.common.errors import InputError, unknown_name
from oolong.config.entries import SplitEntry, TaskEntry
from oolong.data.corpus import CORPORA, corpus_files
from oolong.data.formats.header import Layout
from oolong.data.formats.text_files import require_file
from oolong.data.hub import hub_data_set
from oolong.tasks.builtin import BUILTIN_TASKS
from oolong.tasks.reading.labels import class_name
from oolong.tasks.split import RowRange, Split
from oolong.tasks.task import Task

DEFAULT_EPOCHS = 3


def default_epochs(entry: TaskEntry) -> int:
    return BUILTIN_TASKS[entry.name].epochs if entry.name in BUILTIN_TASKS else DEFAULT_EPOCHS


def stated_metric(entry: TaskEntry) -> str | None:
    """Return the metric that the entry or its built-in task names, or None if the data decides it."""
    return entry.metric or (BUILTIN_TASKS[entry.name].metric if entry.name in BUILTIN_TASKS else None)


def label_words(entry: TaskEntry, labels: list[str]) -> tuple[str, ...]:
    """Return the text that a generating model gives for each label. By default it is the label's name."""
    builtin = BUILTIN_TASKS.get(entry.name)
    words = dict(zip(labels, builtin.words if builtin else labels, strict=True))
    for name, word in entry.label_words.items():
        if (label := class_name(name, entry.label_case)) not in words:
            raise InputError(f"{entry.name}: label_words: {unknown_name('label', name, labels)}")
        words[label] = word
    if len({word.strip() for word in words.values()} - {""}) < len(words):
        raise InputError(f"{entry.name}: label_words: give each label a different, non-empty text")
    return tuple(word.strip() for word in words.values())


def find_task(entry: TaskEntry, base: Path, data_dir: Path | None) -> Task:
    """Locate the files of each of the entry's splits, downloading them if necessary, and return the task."""
    builtin = BUILTIN_TASKS.get(entry.name)
    evals = entry.eval or {name: SplitEntry(file=name) for name in (builtin.evals if builtin else ())}
    sources = entry.train or ([SplitEntry(file="train")] if builtin else [])
    train, *others = [_find_split(entry, split, base, data_dir, is_training=True) for split in sources] or [Split(())]
    splits = {"train": replace(train, others=tuple(others))}
    splits |= {name: _find_split(entry, split, base, data_dir) for name, split in evals.items()}
    kind = entry.task_kind
    kind.check_installed()
    if builtin is None:
        whole_spans = entry.spans == "whole" if entry.spans else kind.whole_spans
        return Task(
            entry.name,
            kind,
            entry.metric,
            splits,
            language=entry.language,
            whole_spans=whole_spans,
            shift_target=entry.shift_target,
        )
    notes = []
    if entry.train and all(split.file != "train" for split in entry.train):
        names = ", ".join(split.file or split.name for split in evals.values())
        source = ", ".join(split.file or split.hub or "" for split in entry.train)
        notes.append(f"{entry.name} is trained on {source}, not on its training set, and evaluated on {names}.")
    language = None if builtin.language == "en" else builtin.language
    return Task(entry.name, kind, stated_metric(entry), splits, builtin.labels, tuple(notes), language)


def _find_split(
    task: TaskEntry, entry: SplitEntry, base: Path, data_dir: Path | None, is_training: bool = False
) -> Split:
    """Locate one split: that of a built-in task, a data set on the hub, or a file."""

    def file(name: str) -> Path:
        return require_file(base / Path(name).expanduser())

    builtin = BUILTIN_TASKS.get(task.name)
    name, _, split_name = (entry.file or "").partition(":")
    encoding = entry.encoding or task.encoding
    if builtin and entry.file in builtin.splits:
        split = builtin.find(entry.file or "", data_dir, encoding)
    elif other := BUILTIN_TASKS.get(name):  # another built-in task, such as xnli/es or xnli/es:test
        if split_name and split_name not in other.splits:
            raise unknown_name(f"split of {name}", split_name, other.splits)
        if other.kind != task.task_kind.name:
            raise InputError(f"{name} is a {other.kind} task, and this one's kind is {task.task_kind.name}")
        split = other.find(split_name or other.evals[0], data_dir, encoding)
        split = replace(split, language=other.language)
    elif name in CORPORA and split_name:
        split = Split(corpus_files(name, split_name, data_dir)[0], layout=Layout(encoding=encoding))
    else:
        if entry.hub:
            path = hub_data_set(entry.hub, entry.config, entry.split or "", entry.revision)
        else:
            path = require_file(task.task_kind.find_file(base / Path(entry.file or "").expanduser(), is_training))
        if builtin:
            split = builtin.read_as(path, encoding=encoding)
        else:
            layout = Layout(delimiter=task.delimiter, quoting=task.quoting, header=task.header, encoding=encoding)
            label = task.label if task.group is None else task.group
            split = Split((path,), task.text or (), label, layout, decimal=task.decimal)
    amount = entry.first or entry.last
    split = replace(
        split,
        layout=split.layout.model_copy(update={"sheet": entry.sheet or task.sheet}),
        targets=tuple(map(file, entry.targets)),
        part=RowRange(entry.last is not None, amount) if amount else None,
        language=entry.language or split.language,
        sentence=task.sentence,
        skip_bad_rows=task.skip_bad_rows,
        missing_labels=task.missing_labels,
        label_case=task.label_case,
        label_style=task.label_style,
        totals=task.totals,
        aliases=split.aliases | task.rename,
        scored_only=not task.has_training_set,
        corpus=file(corpus) if (corpus := entry.corpus or task.corpus) else None,
        is_training=is_training,
    )
    return task.task_kind.completed(split, split.language or task.language)
