"""Recognising inputs that the store already has under other names, so that a harmless edit retrains nothing.

A task's fingerprint hashes the names of its evaluation sets, and its options as they were written. That can't change
without orphaning finished jobs. So planning looks for a stored spelling of the same examples, and uses that instead.
"""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from oolong.common.cache import disk_cached
from oolong.common.errors import InputError
from oolong.jobs.dataset import Dataset
from oolong.store.folder import Store
from oolong.tasks.split import Split
from oolong.tasks.task import Task

_LAYOUT_OPTIONS = ("delimiter", "quoting", "header")


@dataclass(frozen=True)
class StoredInputs:
    store: Store

    @functools.cached_property
    def _datasets(self) -> dict[str, tuple[str, ...]]:
        """By fingerprint, the split names of each data set that a stored job has shifted."""
        records = self.store.records(having="0.parquet")
        return {record["settings"]["data"]: tuple(record["splits"]) for record in records if "splits" in record}

    def model_revisions(self) -> set[str]:
        return {record.get("settings", {}).get("model_revision") for record in self.store.records()} - {None}

    def as_stored(self, data: Dataset) -> Dataset:
        """Return a task's data as the store's jobs know it, or unchanged if they don't have the same examples."""
        assert data.task
        namings = {names for names in self._datasets.values() if len(names) == len(data.task.splits)}
        if data.fingerprint in self._datasets or not namings:
            return data
        # Trying the spellings hashes the files many times, so their fingerprints are cached.
        spellings = [
            replace(data.task, splits=dict(zip(names, splits, strict=True)))
            for splits in _spellings(data.task)
            for names in sorted(namings)
        ]
        fingerprints = disk_cached(
            ["spellings", data.fingerprint, sorted(namings)], lambda: [task.fingerprint() for task in spellings]
        )
        for task, fingerprint in zip(spellings, fingerprints, strict=True):
            if fingerprint in self._datasets and _same_examples(data.task, task):
                return Dataset(task, fingerprint, task.stats())
        return data


def _spellings(task: Task) -> Iterator[list[Split]]:
    """Yield the task's splits with each reading option left out, and with it set to the value that it ends up with."""
    train = task.splits["train"]
    columns = {
        "text": {train.text, (), task.kind.text_columns},
        "label": {train.label, None, task.kind.label_column, "upos"},
    }
    try:
        details = task.kind.open_table(train, train.paths[0]).table.details
    except InputError:  # it is not read as a table
        details = {}
    options: dict[str, set[Any]] = columns | {"decimal": {train.decimal, None, "."}}
    options |= {name: {getattr(train.layout, name), None, details.get(name)} for name in _LAYOUT_OPTIONS}
    yield list(task.splits.values())
    if not task.labels:  # a built-in task's options are fixed
        for values in itertools.product(*(sorted(choices, key=repr) for choices in options.values())):
            chosen = dict(zip(options, values, strict=True))
            layout = {name: chosen.pop(name) for name in _LAYOUT_OPTIONS}
            yield [
                replace(split, layout=split.layout.model_copy(update=layout), **chosen)
                for split in task.splits.values()
            ]


def _same_examples(task: Task, other: Task) -> bool:
    def compare() -> bool:
        try:
            splits = (
                itertools.zip_longest(task.examples(a), other.examples(b))
                for a, b in zip(task.splits, other.splits, strict=True)
            )
            return all(ours == theirs for pairs in splits for ours, theirs in pairs)
        except InputError:
            return False

    return bool(disk_cached(["same examples", task.fingerprint(), other.fingerprint()], compare))
