"""Scores by condition and regime, with drops and intervals over seeds."""

import itertools
import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from scipy.special import stdtrit

from oolong.report.results import Results
from oolong.study.repairs import NONE, treatment_name
from oolong.tasks.metrics import baseline_name

METHOD = (
    "For each seed, the learning rate with the better score on the task's main evaluation set is kept, as "
    "published, unless a note says otherwise. A score is the mean over seeds; ± is half of a 95% Student-t "
    "interval over seeds, and needs two. A drop is the control's score minus the condition's, paired by seed "
    "within the regime. A baseline needs no model; the constant one is the best that one answer can score."
)
FLAGS = {"c": "a run gave one answer to every example", "i": "some runs are unfinished", "s": "stale"}


class Estimate(NamedTuple):
    mean: float
    margin: float | None
    seeds: int

    @classmethod
    def over(cls, values: Iterable[float]) -> "Estimate | None":
        if not (sample := list(values)):
            return None
        n = len(sample)
        margin = float(stdtrit(n - 1, 0.975)) * statistics.stdev(sample) / math.sqrt(n) if n > 1 else None
        return cls(statistics.fmean(sample), margin, n)

    def __str__(self) -> str:
        return f"{self.mean:z.3f}" + ("" if self.margin is None else f" ±{self.margin:.3f}")


@dataclass(frozen=True)
class Cell:
    condition: str
    repair: str
    regime: str
    by_seed: dict[int, float]
    score: Estimate | None
    drop: Estimate | None
    relative_drop: float | None
    flags: str
    baseline: float | None  # on its own text: shifted references have another

    @property
    def name(self) -> str:
        return treatment_name(self.condition, self.repair)

    def shown(self) -> list[str]:
        """The score, the drop and the relative drop, as every table gives them."""
        relative = "" if self.relative_drop is None else f"{self.relative_drop:z.1%}"
        return [
            f"{self.score} {self.flags}".strip() if self.score else "missing",
            str(self.drop or ""),
            relative,
        ]


@dataclass(frozen=True)
class Panel:
    """One model at one training size, on one evaluation set or on the mean of its tasks."""

    model: str
    size: str  # empty if the study has no such axis
    examples: int  # trained on, or in the prompt
    task: str
    tasks: list[str]  # as the study names them
    metric: str
    baseline: float
    baseline_name: str
    main: bool
    cells: list[Cell]

    @property
    def title(self) -> str:
        return f"{self.model}: {self.task}" + (f", {self.size}" if self.size else "")

    @property
    def regimes(self) -> list[str]:
        return list(dict.fromkeys(cell.regime for cell in self.cells))

    def by_condition(self) -> dict[str, list[Cell]]:
        rows: dict[str, list[Cell]] = {}
        for cell in self.cells:
            rows.setdefault(cell.name, []).append(cell)
        return rows


class _Chosen(NamedTuple):
    score: float
    flags: frozenset[str]
    baseline: float


Place = tuple[str, str, str]  # a condition, a repair and a regime
Scores = dict[Place, dict[int, _Chosen]]  # then by seed


def size_name(run: dict[str, Any]) -> str:
    size = run["size"]
    if run["regime"] == "in-context":
        return f"{size} in the prompt"
    return "" if size is None else "all examples" if size == "all" else f"{size:,} examples"


def summarise(results: Results) -> list[Panel]:
    runs, control = results.manifest["runs"], results.manifest["control"]
    seeds, chosen = len({run["seed"] for run in runs}), _choose_rates(results)
    groups: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for run in runs:
        groups.setdefault((run["title"], size_name(run)), []).append(run)

    panels = []
    for (model, size), planned in groups.items():
        grid = list(dict.fromkeys((run["condition"], run["repair"], run["regime"]) for run in planned))
        tasks, sets, own = list(dict.fromkeys(run["task"] for run in planned)), chosen[model, size], []
        for (task, name), rows in sets.items():
            # Only a task whose references are shifted has a baseline that differs by condition.
            baseline = statistics.fmean(
                row["baseline"] for row in [r for r in rows if r["condition"] == control] or rows
            )
            row, title = rows[0], task + (f" ({name})" if sum(other == task for other, _ in sets) > 1 else "")
            about = (row["metric"], baseline, baseline_name(row["kind"], row["metric"]), row["main"])
            cells = _cells(_scores(rows), grid, control, seeds)
            own.append(Panel(model, size, row["train_size"], title, [task], *about, cells))
        if len(tasks) > 1 and len(main := [panel for panel in own if panel.main]) == len(tasks):
            names = {panel.baseline_name for panel in main}
            about = (
                "main metrics",
                statistics.fmean(p.baseline for p in main),
                min(names) if len(names) == 1 else "baselines",
                True,
            )
            cells = _cells(_average([_scores(rows) for rows in sets.values() if rows[0]["main"]]), grid, control, seeds)
            own.insert(0, Panel(model, size, 0, f"mean of {len(tasks)} tasks", tasks, *about, cells))
        panels += own
    return panels


def _choose_rates(results: Results) -> dict[tuple[str, str], dict[tuple[str, str], list[dict[str, Any]]]]:
    """By model and size, then by task and evaluation set: the rows at each seed's better rate."""

    def group(run: dict[str, Any]) -> tuple[Any, ...]:
        return tuple(run[label] for label in ("title", "task", "condition", "repair", "regime", "size", "seed"))

    planned = Counter(map(group, results.manifest["runs"]))
    candidates = defaultdict(list)
    for row in results.rows:
        if row["main"]:
            candidates[group(row)].append(row)
    best = {name: max(rows, key=lambda row: row["score"])["key"] for name, rows in candidates.items()}

    chosen: dict[tuple[str, str], dict[tuple[str, str], list[dict[str, Any]]]] = defaultdict(dict)
    for row in results.rows:
        if row["key"] == best[group(row)]:
            rows = chosen[row["title"], size_name(row)].setdefault((row["task"], row["eval_set"]), [])
            rows.append(row | {"partial": len(candidates[group(row)]) < planned[group(row)]})
    return chosen


def _scores(rows: list[dict[str, Any]]) -> Scores:
    scores: Scores = {}
    for row in rows:
        flags = frozenset(itertools.compress(FLAGS, (row["constant"], row["partial"], row["stale"])))
        by_seed = scores.setdefault((row["condition"], row["repair"], row["regime"]), {})
        by_seed[row["seed"]] = _Chosen(row["score"], flags, row["baseline"])
    return scores


def _average(tasks: list[Scores]) -> Scores:
    """A seed counts only where it has every task, so that all means cover the same ones."""
    averages: Scores = {}
    for cell, by_seed in tasks[0].items():
        for seed in by_seed:
            chosen = [task[cell][seed] for task in tasks if seed in task.get(cell, {})]
            if len(chosen) == len(tasks):
                flags = frozenset().union(*(each.flags for each in chosen))
                score, baseline = (
                    statistics.fmean(getattr(each, key) for each in chosen) for key in ("score", "baseline")
                )
                averages.setdefault(cell, {})[seed] = _Chosen(score, flags, baseline)
    return averages


def _cells(scores: Scores, grid: list[Place], control: str | None, seeds: int) -> list[Cell]:
    cells = []
    for condition, repair, regime in grid:
        own = scores.get((condition, repair, regime), {})
        reference = scores.get((control or "", NONE, regime), {}) if condition != control else {}
        paired = [seed for seed in own if seed in reference]
        drop = Estimate.over(reference[seed].score - own[seed].score for seed in paired)
        level = statistics.fmean(reference[seed].score for seed in paired) if paired else 0
        flags = {flag for chosen in own.values() for flag in chosen.flags} | ({"i"} if len(own) < seeds else set())
        score = Estimate.over(chosen.score for chosen in own.values())
        relative = drop.mean / level if drop and level > 0 else None
        by_seed, marks = {seed: chosen.score for seed, chosen in own.items()}, "".join(sorted(flags)) if score else ""
        baseline = statistics.fmean(chosen.baseline for chosen in own.values()) if own else None
        cells.append(Cell(condition, repair, regime, by_seed, score, drop, relative, marks, baseline))
    return cells


def legend(panels: list[Panel]) -> str:
    used = {flag for panel in panels for cell in panel.cells for flag in cell.flags}
    return "; ".join(f"{flag}: {meaning}" for flag, meaning in FLAGS.items() if flag in used)
