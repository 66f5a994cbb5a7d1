"""Scores by condition and regime, with drops and intervals over seeds."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from scipy.special import stdtrit

from oolong.report.results import Results

METHOD = (
    "For each seed, the learning rate with the better score on the task's main evaluation set is kept, as "
    "published, unless a note says otherwise. A score is the mean over seeds; ± is half of a 95% Student-t "
    "interval over seeds, and needs two. A drop is the control's score minus the condition's, paired by seed "
    "within the regime. The baseline is the best that one constant answer can score."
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

    @property
    def name(self) -> str:
        return self.condition + ("" if self.repair == "none" else f" + {self.repair}")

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
    """One model on one evaluation set, or on the mean of its tasks."""

    model: str
    task: str
    tasks: list[str]  # as the study names them
    metric: str
    baseline: float
    main: bool
    cells: list[Cell]

    @property
    def title(self) -> str:
        return f"{self.model}: {self.task}"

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


Place = tuple[str, str, str]  # a condition, a repair and a regime
Scores = dict[Place, dict[int, _Chosen]]  # then by seed


def summarise(results: Results) -> list[Panel]:
    runs, control = results.manifest["runs"], results.manifest["control"]
    grid = list(dict.fromkeys((run["condition"], run["repair"], run["regime"]) for run in runs))
    seeds = len({run["seed"] for run in runs})
    scores, about = _choose_rates(results)

    panels = []
    for model in dict.fromkeys(run["model"] for run in runs):
        own = [place for place in scores if place[0] == model]
        tasks = list(dict.fromkeys(run["task"] for run in runs if run["model"] == model))
        main = [place for place in own if about[place]["main"]]
        if len(tasks) > 1 and len(main) == len(tasks):
            baseline = statistics.fmean(about[place]["baseline"] for place in main)
            cells = _cells(_average([scores[place] for place in main]), grid, control, seeds)
            panels.append(Panel(model, f"mean of {len(tasks)} tasks", tasks, "main metrics", baseline, True, cells))
        for place in own:
            row = about[place]
            task = row["task"] + (f" ({row['eval_set']})" if sum(other[1] == place[1] for other in own) > 1 else "")
            cells = _cells(scores[place], grid, control, seeds)
            panels.append(Panel(model, task, [row["task"]], row["metric"], row["baseline"], row["main"], cells))
    return panels


def _choose_rates(
    results: Results,
) -> tuple[dict[tuple[str, ...], Scores], dict[tuple[str, ...], dict[str, Any]]]:
    """By model, task and evaluation set: the scores at each seed's better rate, and one of the rows."""

    def group(run: dict[str, Any]) -> tuple[Any, ...]:
        return run["model"], run["task"], run["condition"], run["repair"], run["regime"], run["seed"]

    planned = Counter(map(group, results.manifest["runs"]))
    candidates = defaultdict(list)
    for row in results.rows:
        if row["main"]:
            candidates[group(row)].append(row)
    best = {name: max(rows, key=lambda row: row["score"])["key"] for name, rows in candidates.items()}

    scores: dict[tuple[str, ...], Scores] = {}
    about: dict[tuple[str, ...], dict[str, Any]] = {}
    for row in results.rows:
        if row["key"] == best[group(row)]:
            partial = len(candidates[group(row)]) < planned[group(row)]
            flags = frozenset(
                flag for flag, on in zip(FLAGS, (row["constant"], partial, row["stale"]), strict=True) if on
            )
            place = row["model"], row["task"], row["eval_set"]
            by_seed = scores.setdefault(place, {}).setdefault((row["condition"], row["repair"], row["regime"]), {})
            by_seed[row["seed"]], about[place] = _Chosen(row["score"], flags), row
    return scores, about


def _average(tasks: list[Scores]) -> Scores:
    """A seed counts only where it has every task, so that all means cover the same ones."""
    averages: Scores = {}
    for cell, by_seed in tasks[0].items():
        for seed in by_seed:
            chosen = [task[cell][seed] for task in tasks if seed in task.get(cell, {})]
            if len(chosen) == len(tasks):
                flags = frozenset().union(*(each.flags for each in chosen))
                averages.setdefault(cell, {})[seed] = _Chosen(statistics.fmean(each.score for each in chosen), flags)
    return averages


def _cells(scores: Scores, grid: list[Place], control: str | None, seeds: int) -> list[Cell]:
    cells = []
    for condition, repair, regime in grid:
        own = scores.get((condition, repair, regime), {})
        reference = scores.get((control or "", "none", regime), {}) if condition != control else {}
        paired = [seed for seed in own if seed in reference]
        drop = Estimate.over(reference[seed].score - own[seed].score for seed in paired)
        level = statistics.fmean(reference[seed].score for seed in paired) if paired else 0
        flags = {flag for chosen in own.values() for flag in chosen.flags} | ({"i"} if len(own) < seeds else set())
        score = Estimate.over(chosen.score for chosen in own.values())
        relative = drop.mean / level if drop and level > 0 else None
        by_seed, marks = {seed: chosen.score for seed, chosen in own.items()}, "".join(sorted(flags)) if score else ""
        cells.append(Cell(condition, repair, regime, by_seed, score, drop, relative, marks))
    return cells


def legend(panels: list[Panel]) -> str:
    used = {flag for panel in panels for cell in panel.cells for flag in cell.flags}
    return "; ".join(f"{flag}: {meaning}" for flag, meaning in FLAGS.items() if flag in used)
