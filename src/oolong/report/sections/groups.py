"""The "Scores by group" section and groups.csv, for tasks that name a `group` column."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from oolong.report.render.blocks import INTERVAL_NOTE, Entry, Number, Section, Table
from oolong.report.render.table_formats import estimates_csv
from oolong.report.results import Results, metric_of
from oolong.report.sections.common import task_and_set
from oolong.report.statistics.bootstrap import RESAMPLES, Sample, replicates, with_pooled_variance
from oolong.report.statistics.clusters import clusters_of, effective_size
from oolong.report.statistics.panels import Cell, Panel
from oolong.tasks.kinds.registry import get_kind
from oolong.tasks.metrics.base import SufficientStatistics

COLUMNS = ("model", "task", "eval_set", "condition", "repair", "regime", "group", "examples", "score")


class Group(NamedTuple):
    examples: int
    sample: Sample


def by_group(results: Results, panels: list[Panel]) -> Section:
    """Show a table for each panel, with a row for each group and a column for each condition."""
    tables: list[Table] = []
    estimates = []
    for panel in (panel for panel in panels if len(panel.tasks) == 1):
        columns = [(cell, groups) for cell in panel.cells if (groups := dict(_groups(results, cell)))]
        if not columns:
            continue
        for name in columns[0][1]:  # each group is a panel of its own
            samples = with_pooled_variance([groups[name].sample for _, groups in columns])
            for (_, groups), sample in zip(columns, samples, strict=True):
                groups[name] = groups[name]._replace(sample=sample)
        header = ["group"]
        rows: dict[str, list[Entry]] = {}
        for cell, groups in columns:
            header.append(cell.with_regime(cell.name))
            labels = [panel.subject, *task_and_set(panel), cell.condition, cell.repair, cell.regime]
            for name, (examples, sample) in groups.items():
                if score := sample.estimate():
                    rows.setdefault(name, [name or "(blank)"]).append(Number.of(score, marks=cell.flags))
                    estimates.append(([*labels, name, examples], score))
        title = f"{panel.title}, {panel.metric_label} by group"
        folded = bool(tables) or len(rows) > 20
        body = list(rows.values())
        tables.append(
            Table(f"groups {panel.title}", title, header, body, INTERVAL_NOTE, folded=folded, printed=not folded)
        )
    return Section("Scores by group", tables, files={"groups.csv": estimates_csv(COLUMNS, estimates)} if tables else {})


def _groups(results: Results, cell: Cell) -> Iterator[tuple[str, Group]]:
    """Yield the score of each group, if the cell's task has groups and all its predictions are there."""
    if not cell.rows or "group" not in get_kind(cell.rows[0]["kind"]).options:
        return
    predictions = {row["seed"]: prediction for row in cell.rows if (prediction := results.predictions(row))}
    clusters = clusters_of(results, cell.rows[0])
    if len(predictions) < len(cell.rows) or clusters is None:
        return
    metric = metric_of(cell.rows[0])
    names = np.array(get_kind(cell.rows[0]["kind"]).groups(next(iter(predictions.values()))))
    statistics = {seed: metric.statistics(prediction) for seed, prediction in predictions.items()}
    for name in dict.fromkeys(names.tolist()):
        members = names == name
        _, firsts, positions = np.unique(clusters[members], return_index=True, return_inverse=True)
        own_clusters = firsts[positions]  # numbered within the group
        by_seed = {row["seed"]: np.full(1 + RESAMPLES, row["baseline"]) for row in cell.diverged}
        for seed, (counts, combine) in statistics.items():
            own = SufficientStatistics(counts[members], combine)
            by_seed[seed] = np.r_[combine(own.counts.sum(0)[None]), replicates(own, own_clusters)]
        size: dict[Hashable, int] = {name: effective_size(own_clusters)}
        sample = Sample(by_seed, metric.bounds, size, stale_seeds=cell.sample.stale_seeds)
        yield name, Group(int(members.sum()), sample)
