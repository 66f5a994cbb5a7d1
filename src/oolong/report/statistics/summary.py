"""Arrange a study's runs as panels: choose each seed's learning rate, resample its score, and average over tasks."""

import math
import statistics
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from oolong.report.grouping import group_by
from oolong.report.results import Results, Row, floor_of, metric_of
from oolong.report.statistics.bootstrap import RESAMPLES, Sample, replicates
from oolong.report.statistics.clusters import clusters_of, effective_size
from oolong.report.statistics.drops import with_estimates
from oolong.report.statistics.panels import Cell, Panel, flags_of
from oolong.store.records import RunLabels
from oolong.tasks.kinds.registry import get_kind

CellKey = tuple[str, str, str]  # a condition, a repair and a regime


def summarise(results: Results) -> list[Panel]:
    """Return the panels of each model and size: the mean of its tasks if it has several, then each evaluation set."""
    subjects = group_by(results.runs, lambda run: (run["title"], _size_name(run)))
    by_task = {subject: group_by(runs, lambda run: run["task"]) for subject, runs in subjects.items()}

    # The outer loop is over tasks, so that each evaluation set's resamples are drawn once and then come from the cache.
    task_panels = {}
    for task in dict.fromkeys(run["task"] for run in results.runs):
        for subject, tasks in by_task.items():
            if task in tasks:
                grid = _grid([run for runs in tasks.values() for run in runs])
                task_panels[subject, task] = _task_panels(results, tasks[task], grid)

    panels = []
    excluded = results.manifest["outside_mean"]
    for subject, tasks in by_task.items():
        own = [panel for task in tasks for panel in task_panels[subject, task]]
        averaged = [panel for panel in own if panel.main and panel.can_average and panel.tasks[0] not in excluded]
        if len(averaged) > 1:
            panels.append(_mean_panel(averaged))
        panels += own
    return [with_estimates(panel) for panel in panels]


def _size_name(run: RunLabels) -> str:
    """Return the label of the run's training size, or "" if the study doesn't vary it."""
    size = run["size"]
    if run["regime"] == "in-context":
        return f"{size} in the prompt"
    if size is None:
        return ""
    examples = "all examples" if size == "all" else f"{size:,} examples"
    return f"{examples} in the language" if "labelled" in run else examples


def _mean_panel(panels: list[Panel]) -> Panel:
    """Average over tasks. A seed counts only if it finished every task, so that all means cover the same tasks."""
    cells = []
    for parts in zip(*(panel.cells for panel in panels), strict=True):
        sample = Sample.mean_of(cell.sample for cell in parts)
        flags = flags_of(parts)
        if {"d", "n"}.isdisjoint(flags) and any(len(cell.sample.by_seed) > len(sample.by_seed) for cell in parts):
            flags += "i"
        rows = [row for cell in parts for row in cell.rows if row["seed"] in sample.by_seed]
        diverged = [row for cell in parts for row in cell.diverged if row["seed"] in sample.by_seed]
        baselines = [cell.baseline for cell in parts if cell.baseline is not None]
        baseline = statistics.fmean(baselines) if len(baselines) == len(parts) else None
        cells.append(replace(parts[0], sample=sample, flags=flags, baseline=baseline, rows=rows, diverged=diverged))
    names = {panel.baseline_name for panel in panels}
    return replace(
        panels[0],
        task=f"mean of {len(panels)} tasks",
        tasks=[panel.tasks[0] for panel in panels],
        examples=0,
        bounds=(min(panel.bounds[0] for panel in panels), 1),
        metric="main metrics",
        positive=None,
        baseline_name=names.pop() if len(names) == 1 else "baselines",
        cells=cells,
    )


def _grid(runs: list[RunLabels]) -> list[CellKey]:
    """Return every combination of the runs' regimes with their conditions and repairs, planned or not."""
    pairs = dict.fromkeys((run["condition"], run["repair"]) for run in runs)
    return [(*pair, regime) for regime in dict.fromkeys(run["regime"] for run in runs) for pair in pairs]


def _task_panels(results: Results, runs: list[RunLabels], grid: list[CellKey]) -> list[Panel]:
    """Choose each seed's learning rate, and return a panel for each evaluation set of one task."""
    chosen: list[Row] = []
    flags: dict[CellKey, set[str]] = defaultdict(set)
    diverged: dict[CellKey, list[int]] = defaultdict(list)  # the seeds that diverged at every learning rate
    for (key, seed), at_each_rate in group_by(runs, lambda run: (_cell_key(run), run["seed"])).items():
        if finished := [results.row(run, 0) for run in at_each_rate if run["key"] in results.records]:
            best = max(finished, key=_selection_score)
            chosen += [results.row(best, number) for number in range(len(best["eval_sets"]))]
        unfinished = {run["key"] for run in at_each_rate if run["key"] not in results.records}
        if unfinished - results.diverged:
            flags[key].add("i")
        elif not finished:
            flags[key].add("d")
            diverged[key].append(seed)

    first = chosen[0] if chosen else runs[0]
    metric = metric_of(first)
    eval_sets = group_by(chosen, lambda row: row["eval_set"]) or {"": []}
    panels = []
    for i, (name, rows) in enumerate(eval_sets.items()):
        by_cell = group_by(rows, _cell_key)
        cells = []
        for key in grid:
            own = by_cell.get(key, [])
            cells.append(make_cell(results, key, own, flags[key], _stand_ins(own or rows, diverged[key])))
        if all(row["score"] is None for row in rows):  # the set may allow no score, as when its label never varies
            cells = [replace(cell, sample=Sample({})) for cell in cells]
        details = ", ".join(filter(None, [name if len(eval_sets) > 1 else "", metric.qualifier]))
        panel = Panel(
            model=first["title"],
            size=_size_name(first),
            examples=runs[0].get("labelled", runs[0]["train_size"] or 0),
            counts_labelled="labelled" in runs[0],
            task=f"{first['task']} ({details})" if details else first["task"],
            tasks=[first["task"]],
            metric=first["metric"],
            baseline_name=get_kind(first["kind"]).baseline_name(first["metric"]),
            main=i == 0,
            control=results.reference,
            cells=cells,
            bounds=metric.bounds,
            can_average=metric.higher_is_better and metric.bounds[1] == 1,
            positive=first.get("positive"),
            control_is_shifted=results.reference != results.control,
            suffix=first.get("suffix", ""),
        )
        panels.append(panel)
    return panels


def _cell_key(run: RunLabels) -> CellKey:
    return run["condition"], run["repair"], run["regime"]


def _selection_score(row: Row) -> float:
    """Return the value that learning rates are compared by. Higher is better, and an undefined score is the worst."""
    score = row["score"] if row["select"] == "published" else row["held_out"]
    return -math.inf if score is None else metric_of(row).sign * score


def _stand_ins(finished: list[Row], seeds: list[int]) -> list[Row]:
    """Return a row with no score for each of these seeds. A finished run on the same set tells its baseline."""
    return [row | {"seed": seed, "score": None, "stale": False} for row in finished[:1] for seed in seeds]


def make_cell(results: Results, key: CellKey, rows: list[Row], flags: set[str], diverged: Sequence[Row] = ()) -> Cell:
    """Score each seed's run on the bootstrap resamples. `with_estimates` fills in the rest later.

    A run that diverged, or whose score is undefined, failed to learn, and counts as scoring `floor_of`.
    """
    if not (outcomes := [*rows, *diverged]):
        return Cell(*key, Sample({}), "".join(sorted(flags)), baseline=None, rows=[])
    first = outcomes[0]
    metric = metric_of(first)
    if any(row["score"] is None for row in rows):
        flags = flags | {"n"}
    if (clusters := clusters_of(results, first)) is None:
        clusters = np.arange(first["evaluation"]["examples"])
        flags = flags | {"e"}
    counted = clusters
    by_seed = {}
    for row in outcomes:
        if row["score"] is None:
            by_seed[row["seed"]] = np.full(1 + RESAMPLES, floor_of(row))
        elif prediction := results.predictions(row):
            by_seed[row["seed"]] = np.r_[row["score"], replicates(metric.statistics(prediction), clusters)]
            if "positive" in row:  # the F1 of one class rests on its examples, however many others there are
                counted = clusters[prediction.gold == prediction.positive]
        else:
            by_seed[row["seed"]] = np.full(1 + RESAMPLES, row["score"])
            flags = flags | {"e"}
    sizes: dict[Hashable, int] = {(first["task"], first["eval_set"]): effective_size(counted)}
    stale_seeds = frozenset(row["seed"] for row in rows if row["stale"])
    sample = Sample(by_seed, metric.bounds, sizes, is_resampled="e" not in flags, stale_seeds=stale_seeds)
    baseline = statistics.fmean(row["baseline"] for row in outcomes)
    return Cell(*key, sample, "".join(sorted(flags)), baseline, rows, diverged)
