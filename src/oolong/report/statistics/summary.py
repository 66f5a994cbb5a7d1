"""Scores and drops by model, task, condition and regime. Every table and figure takes its numbers from here.

A `Cell` is the mean over seeds for one condition, repair and regime. A `Panel` is the grid of cells for one model,
training size and evaluation set. A drop is how much worse a cell is than the control in the same regime, on the same
seeds. The control is the study's `reference`, which by default is the unshifted condition.
"""

import statistics
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from oolong.config.labels import NO_REPAIR, treatment_name
from oolong.report.results import Results, Row, metric_of
from oolong.report.statistics.bootstrap import (
    RESAMPLES,
    Estimate,
    Sample,
    corrected_p_values,
    replicates,
    share_of,
    with_pooled_variance,
)
from oolong.tasks.kinds.registry import get_kind
from oolong.tasks.metrics.base import SufficientStatistics

# The letters that can follow a score, and their meanings for the legend.
FLAGS = {
    "c": "includes a run that made the same prediction for every example",
    "d": "a run diverged and is left out",
    "e": "a run's predictions are missing, so the interval leaves out its variation over examples",
    "i": "some runs are unfinished",
    "p": "leaves out seeds that another condition lacks, so that the scores and drops come from the same seeds",
    "s": "includes a stale run, computed by code that has since been fixed",
    "u": "lacks seeds that the other scores come from, so it has no drop",
}
SAME_SCORE = 1e-5  # a stored score that is further than this from the score of its predictions is stale
NEAR_BASELINE = 0.01  # a score this close to the baseline always counts as being at the baseline


class CellKey(NamedTuple):
    """The position of a cell in its panel."""

    condition: str
    repair: str
    regime: str


@dataclass(frozen=True)
class Cell:
    """The result of one condition, repair and regime, over all seeds."""

    condition: str
    repair: str
    regime: str
    sample: Sample
    flags: str  # letters from FLAGS
    baseline: float | None  # it can differ between cells, because a shift can change the references
    rows: list[Row]  # the runs that it averages: for each seed, the one with the chosen learning rate
    score: Estimate | None = None
    drop: Estimate | None = None
    relative_drop: float | None = None  # the drop as a fraction of the control's score, where that means something
    p_value: float | None = None  # of the drop, after Holm's correction within its panel; None if untestable

    @property
    def name(self) -> str:
        return treatment_name(self.condition, self.repair)

    def with_regime(self, label: str) -> str:
        """Append the regime to a label, unless it is the default one."""
        return label if self.regime == "direct" else f"{label}, {self.regime}"

    @property
    def sign(self) -> int:
        """1 if a higher score is better, and -1 if a lower one is."""
        return metric_of(self.rows[0]).sign if self.rows else 1

    @property
    def higher_is_better_scores(self) -> Sample:
        """The scores, negated if lower is better, so that a higher value is always better."""
        return self.sample * self.sign

    @property
    def is_planned(self) -> bool:
        return bool(self.rows or self.flags)

    @property
    def at_baseline(self) -> bool:
        """Whether no seed beats the baseline by more than two standard errors over examples, or `NEAR_BASELINE`."""
        return bool(self.sample) and all(
            self.sign * (scores[0] - (self.baseline or 0)) <= max(2 * scores[1:].std(), NEAR_BASELINE)
            for scores in self.sample.by_seed.values()
        )


@dataclass(frozen=True, eq=False)
class Panel:
    """The cells of one model at one training size, on one evaluation set or on the mean of several tasks."""

    model: str
    size: str  # a label such as "1,000 examples"; empty if the study doesn't vary the size
    examples: int  # the number trained on, or given in the prompt; 0 for a mean of tasks
    task: str  # the label that the report shows
    tasks: list[str]  # the tasks that it covers, as the study names them
    metric: str
    baseline_name: str
    main: bool  # it is the task's first evaluation set, or a mean of such sets
    control: str
    cells: list[Cell]
    bounds: tuple[float, float]  # the metric's lowest and highest values
    can_average: bool  # its scores are fractions where higher is better, so they can be averaged with other tasks'
    positive: str | None = None  # the class that the metric scores, if it scores only one
    control_is_shifted: bool = False
    suffix: str = ""  # of the model's name, for an earlier checkpoint or a lower layer, which only curves show

    @property
    def control_score(self) -> str:
        """How a sentence names the score that drops are measured from."""
        return f"score of {self.control}" if self.control_is_shifted else "unshifted score"

    @property
    def metric_label(self) -> str:
        """The metric as the report names it, such as "accuracy" or "f1 of hate"."""
        return self.metric if self.positive is None else f"{self.metric} of {self.positive}"

    @property
    def subject(self) -> str:
        """The model and its training size, as one label."""
        return self.model + (f" with {self.size}" if self.size else "")

    @property
    def title(self) -> str:
        return f"{self.model}: {self.task}" + (f", {self.size}" if self.size else "")

    @property
    def regimes(self) -> list[str]:
        return list(dict.fromkeys(cell.regime for cell in self.cells))

    @property
    def baseline(self) -> float | None:
        """The control's baseline, or else the first that any cell has."""
        cells = sorted(self.cells, key=lambda cell: cell.condition != self.control)
        return next((cell.baseline for cell in cells if cell.baseline is not None), None)

    def without_repair(self, regime: str) -> list[Cell]:
        """Return the regime's cells that have no repair: one for each condition."""
        return [cell for cell in self.cells if (cell.regime, cell.repair) == (regime, NO_REPAIR)]

    def cell(self, condition: str, regime: str) -> Cell | None:
        """Return the cell of that condition and regime that has no repair."""
        return next((cell for cell in self.without_repair(regime) if cell.condition == condition), None)

    def by_condition(self) -> dict[str, list[Cell]]:
        """Return the cells as table rows: one row for each condition and repair, with a cell for each regime."""
        rows: dict[str, list[Cell]] = {}
        for cell in self.cells:
            rows.setdefault(cell.name, []).append(cell)
        return rows


def size_name(run: Row) -> str:
    """Return the label of the run's training size, or "" if the study doesn't vary it."""
    size = run["size"]
    if run["regime"] == "in-context":
        return f"{size} in the prompt"
    return "" if size is None else "all examples" if size == "all" else f"{size:,} examples"


def summarise(results: Results) -> list[Panel]:
    """Return the panels of each model and size: the mean of its tasks if it has several, then each evaluation set."""
    groups: dict[tuple[str, str], dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for run in results.runs:
        groups[run["title"], size_name(run)][run["task"]].append(run)
    finished: dict[str, list[Row]] = defaultdict(list)
    for row in results.rows:
        finished[_run_id(row)].append(row)

    # The outer loop is over tasks, so that each evaluation set's resamples are drawn once and then come from the cache.
    task_panels = {}
    for task in dict.fromkeys(run["task"] for run in results.runs):
        for group, tasks in groups.items():
            if task in tasks:
                grid = _grid([run for runs in tasks.values() for run in runs])
                task_panels[group, task] = _task_panels(results, group, tasks[task], finished, grid)

    panels, excluded = [], results.manifest.get("outside_mean", [])
    for group, tasks in groups.items():
        group_panels = [panel for task in tasks for panel in task_panels[group, task]]
        averaged = [
            panel for panel in group_panels if panel.main and panel.can_average and panel.tasks[0] not in excluded
        ]
        panels += ([_mean_panel(averaged)] if len(averaged) > 1 else []) + group_panels
    return [_with_estimates(panel) for panel in panels]


def _mean_panel(panels: list[Panel]) -> Panel:
    """Average over tasks. A seed counts only if it finished every task, so that all means cover the same tasks."""
    cells = []
    for parts in zip(*(panel.cells for panel in panels), strict=True):
        sample, flags = Sample.mean_of(cell.sample for cell in parts), {flag for cell in parts for flag in cell.flags}
        if "d" not in flags and any(len(cell.sample.by_seed) > len(sample.by_seed) for cell in parts):
            flags.add("i")
        rows = [row for cell in parts for row in cell.rows if row["seed"] in sample.by_seed]
        baselines = [cell.baseline for cell in parts if cell.baseline is not None]
        baseline = statistics.fmean(baselines) if len(baselines) == len(parts) else None
        cells.append(replace(parts[0], sample=sample, flags="".join(sorted(flags)), baseline=baseline, rows=rows))
    names, tasks = {panel.baseline_name for panel in panels}, [panel.tasks[0] for panel in panels]
    return replace(
        panels[0],
        task=f"mean of {len(tasks)} tasks",
        tasks=tasks,
        examples=0,
        bounds=(min(panel.bounds[0] for panel in panels), 1),
        metric="main metrics",
        positive=None,
        baseline_name=min(names) if len(names) == 1 else "baselines",
        cells=cells,
    )


def _cell_key(run: Row) -> CellKey:
    return CellKey(run["condition"], run["repair"], run["regime"])


def _run_id(run: Row) -> str:
    """Identify a run by its job key and its labels, because runs with different labels may share a job."""
    return repr((run["key"], run["title"], run["task"], run["size"], run["seed"], _cell_key(run)))


def _grid(runs: list[Row]) -> list[CellKey]:
    """Return every combination of the runs' regimes with their conditions and repairs, planned or not."""
    pairs = dict.fromkeys((run["condition"], run["repair"]) for run in runs)
    return [CellKey(*pair, regime) for regime in dict.fromkeys(run["regime"] for run in runs) for pair in pairs]


def _task_panels(
    results: Results, group: tuple[str, str], runs: list[Row], finished: dict[str, list[Row]], grid: list[CellKey]
) -> list[Panel]:
    """Choose each seed's learning rate, and return a panel for each evaluation set of one task."""
    candidates: dict[tuple[CellKey, int], list[Row]] = defaultdict(list)  # a run for each learning rate
    for run in runs:
        candidates[_cell_key(run), run["seed"]].append(run)
    chosen: dict[CellKey, list[Row]] = defaultdict(list)
    flags: dict[CellKey, set[str]] = defaultdict(set)
    for (key, _), seed_runs in candidates.items():
        done = [rows for run in seed_runs if (rows := finished.get(_run_id(run)))]
        chosen[key] += max(done, key=lambda rows: _selection_score(rows[0]), default=[])
        unfinished = (run["key"] for run in seed_runs if run["key"] not in results.records)
        flags[key] |= {"d" if job in results.diverged else "i" for job in unfinished}

    eval_sets = list(dict.fromkeys(row["eval_set"] for rows in chosen.values() for row in rows)) or [""]
    task, metric_name, metric, panels = runs[0]["task"], runs[0]["metric"], metric_of(runs[0]), []
    examples, baseline_name = runs[0]["train_size"] or 0, get_kind(runs[0]["kind"]).baseline_name(metric_name)
    positive = next((row.get("positive") for rows in chosen.values() for row in rows), runs[0].get("positive"))
    bounds, can_average = metric.bounds, metric.higher_is_better and metric.bounds[1] == 1
    for i, name in enumerate(eval_sets):
        cells = [
            make_cell(results, key, [row for row in chosen[key] if row["eval_set"] == name], flags[key]) for key in grid
        ]
        details = ", ".join(filter(None, [name * (len(eval_sets) > 1), metric.qualifier]))
        title = f"{task} ({details})" if details else task
        panel = Panel(
            *group,
            examples,
            title,
            [task],
            metric_name,
            baseline_name,
            i == 0,
            results.reference,
            cells,
            bounds,
            can_average,
            positive,
            results.reference != results.control,
            runs[0].get("suffix", ""),
        )
        panels.append(panel)
    return panels


def _selection_score(row: Row) -> float:
    """Return the value that learning rates are compared by: the held-out score if there is one. Higher is better."""
    return metric_of(row).sign * float(row["score"] if row["held_out"] is None else row["held_out"])


def make_cell(results: Results, key: CellKey, rows: list[Row], flags: set[str]) -> Cell:
    """Score each seed's run on the bootstrap resamples. `_with_estimates` fills in the rest later."""
    by_seed, checked, examples = {}, [], dict[Hashable, int]()
    for row in rows:
        metric, evaluation_set = metric_of(row), (row["task"], row["eval_set"])
        if prediction := results.predictions(row):
            counts, combine = metric.statistics(prediction)
            by_seed[row["seed"]] = np.r_[row["score"], replicates(SufficientStatistics(counts, combine))]
            rescored = np.clip(combine(np.asarray(counts.sum(0))[None])[0], *metric.bounds)
            checked.append(row | {"stale": row["stale"] or bool(abs(rescored - row["score"]) > SAME_SCORE)})
            # The F1 of one class rests on the examples of that class, however many others there are.
            examples[evaluation_set] = (
                row["examples"] if row.get("positive") is None else int(np.sum(prediction.gold == prediction.positive))
            )
        else:
            by_seed[row["seed"]] = np.full(1 + RESAMPLES, row["score"])
            checked.append(row)
            examples.setdefault(evaluation_set, row["examples"])
            flags = flags | {"e"}
    sample = Sample(by_seed, metric_of(rows[0]).bounds, examples, "e" not in flags) if rows else Sample({})
    baseline = statistics.fmean(row["baseline"] for row in rows) if rows else None
    return Cell(*key, sample, "".join(sorted(flags)), baseline, checked)


def _with_estimates(panel: Panel) -> Panel:
    """Return the panel with its scores, drops and corrected p-values filled in."""
    samples = with_pooled_variance([cell.sample for cell in panel.cells])
    panel = replace(panel, cells=[replace(c, sample=sample) for c, sample in zip(panel.cells, samples, strict=True)])
    seeds, cells = {regime: _paired_seeds(panel, regime) for regime in panel.regimes}, []
    for cell in panel.cells:
        control = panel.cell(panel.control, cell.regime)
        cell = _on_seeds(cell, seeds[cell.regime])
        if control and cell.condition != panel.control and cell.sample.by_seed.keys() == seeds[cell.regime]:
            drop = (control.sample - cell.sample) * cell.sign
            cell = replace(cell, drop=drop.estimate(), relative_drop=share_of(drop, control.sample))
        cells.append(replace(cell, score=cell.sample.estimate()))
    p_values = corrected_p_values([cell.drop for cell in cells])
    return replace(panel, cells=[replace(cell, p_value=p) for cell, p in zip(cells, p_values, strict=True)])


def _paired_seeds(panel: Panel, regime: str) -> set[int]:
    """Return the seeds that the regime's drops, and the scores beside them, all come from.

    They are the seeds that the control shares with every condition. A condition is passed over if it would leave the
    others with no seed, or with one where they have more.
    """
    control = panel.cell(panel.control, regime)
    seeds = set(control.sample.by_seed if control else ())
    shifted = (cell for cell in panel.cells if cell.regime == regime and cell.condition != panel.control)
    overlaps = sorted((seeds & cell.sample.by_seed.keys() for cell in shifted), key=len, reverse=True)
    for overlap in filter(None, overlaps):
        if len(seeds & overlap) >= min(2, len(overlaps[0])):
            seeds &= overlap
    return seeds


def _on_seeds(cell: Cell, seeds: set[int]) -> Cell:
    """Restrict the cell to those seeds if it has them all, and flag what it then holds."""
    flags = set(cell.flags)
    if seeds and seeds < cell.sample.by_seed.keys():
        rows = [row for row in cell.rows if row["seed"] in seeds]
        baseline = statistics.fmean(row["baseline"] for row in rows)
        cell = replace(cell, sample=cell.sample.on_seeds(seeds), rows=rows, baseline=baseline)
        flags.add("p")
    elif cell.sample and not seeds <= cell.sample.by_seed.keys():
        flags.add("u")
    flags |= {flag for flag, field in (("c", "constant"), ("s", "stale")) if any(row[field] for row in cell.rows)}
    return replace(cell, flags="".join(sorted(flags)))
