"""Finds the parallel evaluation sets that `diagnose` compares, and builds the jobs that reorder them."""

import functools
from dataclasses import replace
from typing import Any, NamedTuple

from oolong.common.cache import disk_cached
from oolong.common.errors import InputError
from oolong.common.iteration import batched
from oolong.common.options import error_prefix
from oolong.config.entries import TaskEntry
from oolong.jobs.dataset import Dataset
from oolong.jobs.length_limit import LengthLimit
from oolong.jobs.reorder import ReorderJob
from oolong.parallel.corpus import BLOCK_ROWS, is_out_of_step
from oolong.planning.resources import Resources


class ParallelSets(NamedTuple):
    """The positions, among a task's evaluation sets, of the source set and of its translation."""

    source: int
    target: int


class Diagnosed(NamedTuple):
    """The jobs that diagnose one language on one task."""

    sets: ParallelSets
    text: ReorderJob
    floor: ReorderJob

    def labels(self) -> dict[str, Any]:
        """Where the report finds the versions in a run's record."""
        return {"source": self.sets.source, "set": self.sets.target, "text": self.text.key, "floor": self.floor.key}


class Diagnoses:
    """Checks a study's `diagnose`. It raises `InputError` for sets that can't be compared."""

    def __init__(self, resources: Resources) -> None:
        self.resources = resources
        study = resources.study
        self.sets: dict[str, dict[str, ParallelSets]] = {task.name: {} for task in study.tasks}
        self.jobs = functools.cache(self._make_jobs)
        for language in dict.fromkeys(study.diagnose):
            if not (tasks := [task for task in study.tasks if language in resources.languages.named_by(task)]):
                raise InputError(
                    f"diagnose: no evaluation set is in {language}; name one so, or give it that `language`"
                )
            # Only labels of whole texts or of single words can follow any new order.
            suited = [task for task in tasks if task.task_kind.head.pooled or task.task_kind.has_given_words]
            if not suited:
                kind = tasks[0].task_kind.name
                raise InputError(f"diagnose: {tasks[0].name} is a {kind} task; it needs classes, scores or tags")
            resources.notes += [
                f"{t.name} is not diagnosed, as it is a {t.task_kind.name} task." for t in tasks if t not in suited
            ]
            for task in suited:
                if resources.unscored and task.task_kind.labels_words:
                    raise InputError(f"diagnose: `drop` changes which words of {task.name} are scored; run it apart")
                if data := resources.tasks[task.name].value:
                    languages = resources.languages.named_by(task)
                    with error_prefix(f"diagnose: {task.name}"):
                        self.sets[task.name][language] = _find_sets(task, data, languages, language)

    def _make_jobs(self, task: str, max_eval: int | None, limit: LengthLimit | None) -> dict[str, Diagnosed]:
        """Return each language's jobs. All seeds share them, and so do models unless a text is cut."""
        data = replace(self.resources.tasks[task].get(), max_eval=max_eval).evaluation_part
        jobs = {}
        for language, sets in self.sets[task].items():
            source, target = (list(data.sizes)[1 + position] for position in sets)
            translations = self.resources.languages.translations(language)
            text = ReorderJob(f"reorder {task} by {language}", data, translations, source, target, limit=limit)
            floor = replace(text, title=f"reorder {task} by a renamed copy, for {language}", target=None)
            jobs[language] = Diagnosed(sets, text, floor)
        return jobs


def _find_sets(task: TaskEntry, data: Dataset, languages: list[str | None], language: str) -> ParallelSets:
    names = list(task.eval)
    splits = list(data.sizes)[1:]
    target, *more = (i for i, each in enumerate(languages) if each == language)
    if more:
        raise InputError(f"both {names[target]} and {names[more[0]]} are in {language}; give each its own task")
    reasons = {i: _difference(data, splits[i], splits[target]) for i, each in enumerate(languages) if each is None}
    if not reasons:
        raise InputError("every evaluation set is in one of `languages`; add the same examples in the source language")
    if not (parallel := [i for i, reason in reasons.items() if reason is None]):
        found = "; ".join(f"{names[i]} and {names[target]} are not parallel: {reason}" for i, reason in reasons.items())
        raise InputError(f"{found}. Give the same examples, in the same order, in both languages")
    if len(parallel) > 1:
        choices = " and ".join(names[i] for i in parallel[:2])
        raise InputError(f"{choices} could both be the source set; add one to `languages`, or remove it")
    return ParallelSets(parallel[0], target)


def _difference(data: Dataset, source: str, target: str) -> str | None:
    """Return why one set can't be a translation of the other, row for row, or None."""
    if data.sizes[source] != data.sizes[target]:
        return f"they have {data.sizes[source]:,} and {data.sizes[target]:,} examples"

    def compare() -> str | None:
        assert data.task
        pairs = list(zip(data.examples(source, "reading"), data.examples(target, "reading"), strict=True))
        if data.task.kind.head.pooled and (rows := [a.row + 1 for a, b in pairs if a.label != b.label]):
            return f"their labels differ in {len(rows):,} examples, first in number {rows[0]:,}"
        if any(len(a.fields) != len(b.fields) for a, b in pairs):
            return "their examples have different numbers of texts"
        texts = [(a.row + 1, " ".join(a.fields) + " ", " ".join(b.fields) + " ") for a, b in pairs]
        for block in batched(texts, 2 * BLOCK_ROWS):
            if is_out_of_step(block):
                return f"the lengths of their texts are unrelated in examples {block[0][0]:,} to {block[-1][0]:,}"
        return None

    positions = [data.position(source), data.position(target)]
    reason: str | None = disk_cached(["parallel sets", data.fingerprint, positions], compare)
    return reason
