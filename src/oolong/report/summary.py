"""Scores and drops by model, task, condition and regime. Every table and figure takes its numbers from here."""

import statistics
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from oolong.config.labels import NO_REPAIR, treatment_name
from oolong.report.bootstrap import RESAMPLES, Estimate, Sample, holm, replicates
from oolong.report.results import Results, Row, metric_of
from oolong.tasks.kinds.registry import get_kind

FLAGS = {
    "c": "a run collapsed, giving one answer to every example",
    "d": "a run diverged",
    "e": "predictions are lost, so ± leaves out the examples",
    "i": "some runs are unfinished",
    "s": "stale",
}
NEAR_BASELINE = 0.01


class Place(NamedTuple):
    condition: str
    repair: str
    regime: str


@dataclass(frozen=True)
class Cell:
    condition: str
    repair: str
    regime: str
    sample: Sample
    flags: str
    baseline: float | None  # on its own text: shifted references have another
    rows: list[Row]  # the runs behind it
    score: Estimate | None = None
    drop: Estimate | None = None
    relative_drop: float | None = None
    p_value: float | None = None  # of the drop, by Holm's correction within its panel

    @property
    def name(self) -> str:
        return treatment_name(self.condition, self.repair)

    @property
    def sign(self) -> int:
        """1 if a higher score is better, and -1 if a lower one is."""
        return metric_of(self.rows[0]).sign if self.rows else 1

    @property
    def merit(self) -> Sample:
        """The scores, negated if lower is better. A difference of merits is positive when the first is better."""
        return self.sample * self.sign

    @property
    def is_planned(self) -> bool:
        return bool(self.rows or self.flags)

    @property
    def at_baseline(self) -> bool:
        """Whether every seed is no further above it than the choice of examples could put it."""
        return bool(self.sample) and all(
            self.sign * (own[0] - (self.baseline or 0)) <= max(2 * own[1:].std(), NEAR_BASELINE)
            for own in self.sample.by_seed.values()
        )


@dataclass(frozen=True, eq=False)
class Panel:
    """One model at one training size, on one evaluation set or on the mean of some tasks."""

    model: str
    size: str  # empty if the study has no such axis
    examples: int  # trained on, or in the prompt; 0 for a mean
    task: str
    tasks: list[str]  # as the study names them
    metric: str
    baseline_name: str
    main: bool
    control: str
    cells: list[Cell]
    bounds: tuple[float, float]  # of the metric
    averages: bool  # its scores are fractions where higher is better, so they can be averaged with other tasks'

    @property
    def subject(self) -> str:
        return self.model + (f" with {self.size}" if self.size else "")

    @property
    def title(self) -> str:
        return f"{self.model}: {self.task}" + (f", {self.size}" if self.size else "")

    @property
    def regimes(self) -> list[str]:
        return list(dict.fromkeys(cell.regime for cell in self.cells))

    @property
    def baseline(self) -> float | None:
        cells = sorted(self.cells, key=lambda cell: cell.condition != self.control)
        return next((cell.baseline for cell in cells if cell.baseline is not None), None)

    def cell(self, condition: str, regime: str, repair: str = NO_REPAIR) -> Cell | None:
        return next((each for each in self.cells if _place(vars(each)) == (condition, repair, regime)), None)

    def by_condition(self) -> dict[str, list[Cell]]:
        """Each row has a cell for each regime."""
        rows: dict[str, list[Cell]] = {}
        for cell in self.cells:
            rows.setdefault(cell.name, []).append(cell)
        return rows


def size_name(run: Row) -> str:
    size = run["size"]
    if run["regime"] == "in-context":
        return f"{size} in the prompt"
    return "" if size is None else "all examples" if size == "all" else f"{size:,} examples"


def summarise(results: Results) -> list[Panel]:
    """For each model and size: the mean of its tasks if it has several, and then each evaluation set."""
    groups: dict[tuple[str, str], dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for run in results.runs:
        groups[run["title"], size_name(run)][run["task"]].append(run)
    finished: dict[str, list[Row]] = defaultdict(list)
    for row in results.rows:
        finished[_identity(row)].append(row)

    # Task by task, so that each set's resamples are drawn once.
    found = {}
    for task in dict.fromkeys(run["task"] for run in results.runs):
        for group, tasks in groups.items():
            if task in tasks:
                grid = _grid([run for runs in tasks.values() for run in runs])
                found[group, task] = _panels(results, group, tasks[task], finished, grid)

    panels = []
    for group, tasks in groups.items():
        own = [panel for task in tasks for panel in found[group, task]]
        averaged = [
            p for p in own if p.main and p.averages and p.tasks[0] not in results.manifest.get("outside_mean", [])
        ]
        panels += ([mean_of(averaged)] if len(averaged) > 1 else []) + own
    return panels


def mean_of(panels: list[Panel]) -> Panel:
    """A seed counts only where it has every task, so that all means cover the same ones."""
    cells = []
    for own in zip(*(panel.cells for panel in panels), strict=True):
        sample, known = Sample.mean_of(cell.sample for cell in own), [c.baseline for c in own if c.baseline is not None]
        flags = {flag for cell in own for flag in cell.flags}
        if "d" not in flags and any(len(cell.sample.by_seed) > len(sample.by_seed) for cell in own):
            flags.add("i")
        rows = [row for cell in own for row in cell.rows if row["seed"] in sample.by_seed]
        baseline = statistics.fmean(known) if len(known) == len(own) else None
        cells.append(Cell(*_place(vars(own[0])), sample, "".join(sorted(flags)), baseline, rows))
    names, tasks = {panel.baseline_name for panel in panels}, [panel.tasks[0] for panel in panels]
    return replace(
        panels[0],
        task=f"mean of {len(tasks)} tasks",
        tasks=tasks,
        examples=0,
        bounds=(min(panel.bounds[0] for panel in panels), 1),
        metric="main metrics",
        baseline_name=min(names) if len(names) == 1 else "baselines",
        cells=_with_drops(cells, panels[0].control),
    )


def _place(run: dict[str, Any]) -> Place:
    return Place(run["condition"], run["repair"], run["regime"])


def _identity(run: Row) -> str:
    """Runs with other labels may share a job."""
    return repr((run["key"], run["title"], run["task"], run["size"], run["seed"], _place(run)))


def _grid(runs: list[Row]) -> list[Place]:
    treatments = dict.fromkeys((run["condition"], run["repair"]) for run in runs)
    return [Place(*each, regime) for regime in dict.fromkeys(run["regime"] for run in runs) for each in treatments]


def _panels(
    results: Results, group: tuple[str, str], runs: list[Row], finished: dict[str, list[Row]], grid: list[Place]
) -> list[Panel]:
    """Those of one task."""
    planned: dict[Place, dict[int, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        planned[_place(run)][run["seed"]].append(run)
    chosen: dict[Place, list[Row]] = defaultdict(list)
    flags: dict[Place, set[str]] = defaultdict(set)
    for place, by_seed in planned.items():
        for rates in by_seed.values():
            done = [rows for run in rates if (rows := finished.get(_identity(run)))]
            chosen[place] += max(done, key=lambda rows: _merit(rows[0]), default=[])
            unfinished = (run["key"] for run in rates if run["key"] not in results.records)
            flags[place] |= {"d" if key in results.diverged else "i" for key in unfinished}

    names = list(dict.fromkeys(row["eval_set"] for rows in chosen.values() for row in rows)) or [""]
    task, metric, panels = runs[0]["task"], runs[0]["metric"], []
    for name in names:
        cells = [_cell(results, each, [r for r in chosen[each] if r["eval_set"] == name], flags[each]) for each in grid]
        title, baseline = (
            f"{task} ({name})" if len(names) > 1 else task,
            get_kind(runs[0]["kind"]).baseline_name(metric),
        )
        cells = _with_drops(cells, results.control)
        scale = metric_of(runs[0]).bounds, metric_of(runs[0]).higher_is_better and metric_of(runs[0]).bounds[1] == 1
        examples = runs[0]["train_size"] or 0
        panels.append(
            Panel(*group, examples, title, [task], metric, baseline, name == names[0], results.control, cells, *scale)
        )
    return panels


def _merit(row: Row) -> float:
    """What a learning rate is chosen by."""
    return metric_of(row).sign * float(row["score"] if row["held_out"] is None else row["held_out"])


def _cell(results: Results, place: Place, rows: list[Row], flags: set[str]) -> Cell:
    by_seed = {}
    for row in rows:
        if (prediction := results.predictions(row)) is None:
            flags = flags | {"e"}
        resampled = (
            replicates(metric_of(row).statistics(prediction)) if prediction else np.full(RESAMPLES, row["score"])
        )
        by_seed[row["seed"]] = np.r_[row["score"], resampled]
    marks = flags | {flag for flag, key in (("c", "constant"), ("s", "stale")) if any(row[key] for row in rows)}
    baseline = statistics.fmean(row["baseline"] for row in rows) if rows else None
    return Cell(*place, Sample(by_seed), "".join(sorted(marks)), baseline, rows)


def _with_drops(cells: list[Cell], control: str) -> list[Cell]:
    controls = {cell.regime: cell.sample for cell in cells if (cell.condition, cell.repair) == (control, NO_REPAIR)}
    found = []
    for cell in cells:
        reference = controls.get(cell.regime, Sample({})) if cell.condition != control else Sample({})
        drop, paired = ((reference - cell.sample) * cell.sign).estimate(), reference.on_seeds_of(cell.sample)
        relative = drop.mean / paired.mean if drop and paired.mean > 0 else None
        found.append(replace(cell, score=cell.sample.estimate(), drop=drop, relative_drop=relative))
    corrected = iter(holm([cell.drop.p_value for cell in found if cell.drop]))
    return [replace(cell, p_value=next(corrected)) if cell.drop else cell for cell in found]
