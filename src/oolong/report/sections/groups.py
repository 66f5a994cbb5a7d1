"""The "Scores by group" section and groups.csv, for tasks that name a `group` column."""

from collections.abc import Iterator

import numpy as np

from oolong.report.render.blocks import INTERVAL_NOTE, Entry, Number, Section, Table
from oolong.report.render.table_formats import estimates_csv
from oolong.report.results import Results, metric_of
from oolong.report.sections.common import task_and_set
from oolong.report.statistics.bootstrap import Estimate, Sample, replicates
from oolong.report.statistics.panels import Cell, Panel
from oolong.tasks.kinds.registry import get_kind
from oolong.tasks.metrics.base import SufficientStatistics

COLUMNS = ("model", "task", "eval_set", "condition", "repair", "regime", "group", "examples", "score")


def by_group(results: Results, panels: list[Panel]) -> Section:
    """Show a table for each panel, with a row for each group and a column for each condition."""
    tables: list[Table] = []
    estimates = []
    for panel in (panel for panel in panels if len(panel.tasks) == 1):
        columns = [(cell, scores) for cell in panel.cells if (scores := dict(_scores(results, cell)))]
        if not columns:
            continue
        header = ["group"]
        rows: dict[str, list[Entry]] = {}
        for cell, scores in columns:
            header.append(cell.with_regime(cell.name))
            labels = [panel.subject, *task_and_set(panel), cell.condition, cell.repair, cell.regime]
            for name, score in scores.items():
                rows.setdefault(name, [name or "(blank)"]).append(Number.of(score, marks=cell.flags))
                estimates.append(([*labels, name, score.examples], score))
        title = f"{panel.title}, {panel.metric_label} by group"
        folded = bool(tables) or len(rows) > 20
        body = list(rows.values())
        tables.append(
            Table(f"groups {panel.title}", title, header, body, INTERVAL_NOTE, folded=folded, printed=not folded)
        )
    return Section("Scores by group", tables, files={"groups.csv": estimates_csv(COLUMNS, estimates)} if tables else {})


def _scores(results: Results, cell: Cell) -> Iterator[tuple[str, Estimate]]:
    """Yield the score of each group, if the cell's task has groups and all its predictions are there."""
    if not cell.rows or "group" not in get_kind(cell.rows[0]["kind"]).options:
        return
    predictions = {row["seed"]: prediction for row in cell.rows if (prediction := results.predictions(row))}
    if len(predictions) < len(cell.rows):
        return
    metric = metric_of(cell.rows[0])
    names = np.array(get_kind(cell.rows[0]["kind"]).groups(next(iter(predictions.values()))))
    statistics = {seed: metric.statistics(prediction) for seed, prediction in predictions.items()}
    for name in dict.fromkeys(names.tolist()):
        by_seed = {}
        for seed, (counts, combine) in statistics.items():
            own = counts[names == name]
            by_seed[seed] = np.r_[combine(own.sum(0)[None]), replicates(SufficientStatistics(own, combine))]
        sample = Sample(by_seed, metric.bounds, {name: int((names == name).sum())}, stale_seeds=cell.sample.stale_seeds)
        if estimate := sample.estimate():
            yield name, estimate
