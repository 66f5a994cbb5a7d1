"""The "Scores by group" section and groups.csv, for tasks that name a `group` column."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from oolong.report.render.blocks import INTERVAL_NOTE, Entry, Number, Section, Table
from oolong.report.render.table_formats import csv_text
from oolong.report.results import Results, metric_of
from oolong.report.statistics.bootstrap import Estimate, Sample, replicates
from oolong.report.statistics.summary import Cell, Panel
from oolong.tasks.kinds.registry import get_kind
from oolong.tasks.metrics.base import SufficientStatistics

COLUMNS = ("model", "task", "eval_set", "condition", "repair", "regime", "group", "examples", "score", "low", "high")


class GroupScores(NamedTuple):
    panel: Panel
    cell: Cell
    scores: dict[str, Estimate]  # by group


def find_group_scores(results: Results, panels: list[Panel]) -> list[GroupScores]:
    cells = ((panel, cell) for panel in panels if len(panel.tasks) == 1 for cell in panel.cells if cell.rows)
    grouped = ((panel, cell) for panel, cell in cells if "group" in get_kind(cell.rows[0]["kind"]).options)
    return [GroupScores(panel, cell, scores) for panel, cell in grouped if (scores := dict(_scores(results, cell)))]


def _scores(results: Results, cell: Cell) -> Iterator[tuple[str, Estimate]]:
    kind, metric = get_kind(cell.rows[0]["kind"]), metric_of(cell.rows[0])
    predictions = {row["seed"]: prediction for row in cell.rows if (prediction := results.predictions(row))}
    names = np.array(kind.groups(next(iter(predictions.values()))) if len(predictions) == len(cell.rows) else ())
    statistics = {seed: metric.statistics(prediction) for seed, prediction in predictions.items()}
    for name in dict.fromkeys(names.tolist()):
        parts = {seed: SufficientStatistics(counts[names == name], f) for seed, (counts, f) in statistics.items()}
        by_seed = {
            seed: np.r_[part.combine(part.counts.sum(0)[None]), replicates(part)] for seed, part in parts.items()
        }
        if estimate := Sample(by_seed, metric.bounds, {name: int((names == name).sum())}).estimate():
            yield name, estimate


def group_section(found: list[GroupScores]) -> Section:
    """Show a table for each panel, with a row for each group and a column for each condition."""
    by_panel: dict[Panel, list[GroupScores]] = {}
    for each in found:
        by_panel.setdefault(each.panel, []).append(each)
    tables: list[Table] = []
    for panel, columns in by_panel.items():
        header = ["group", *(each.cell.with_regime(each.cell.name) for each in columns)]
        rows: list[list[Entry]] = [
            [name or "(blank)", *(Number.of(each.scores[name], marks=each.cell.flags) for each in columns)]
            for name in columns[0].scores
        ]
        title, folded = f"{panel.title}, {panel.metric_label} by group", bool(tables) or len(rows) > 20
        tables.append(
            Table(f"groups {panel.title}", title, header, rows, INTERVAL_NOTE, folded=folded, printed=not folded)
        )
    return Section("Scores by group", tables)


def groups_csv(found: list[GroupScores]) -> str:
    rows = (
        [
            *(panel.subject, panel.tasks[0], cell.rows[0]["eval_set"], cell.condition, cell.repair, cell.regime),
            *(name, score.examples, score.mean, score.low, score.high),
        ]
        for panel, cell, scores in found
        for name, score in scores.items()
    )
    return csv_text(COLUMNS, rows)
