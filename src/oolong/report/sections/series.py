"""The curves of a model that is scored many times: at checkpoints of its pretraining, or by a probe at each layer."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from oolong.report.render.blocks import INTERVAL_NOTE, Entry, Figure, Section, Table, number, score_of
from oolong.report.render.drawing import Point, line_chart
from oolong.report.render.table_formats import csv_text
from oolong.report.results import Results, Row
from oolong.report.sections.common import describe_error_bars, task_and_set, to_point
from oolong.report.statistics.similarity import similarities
from oolong.report.statistics.summary import Cell, Panel

CURVE_COLUMNS = ("model", "task", "eval_set", "condition", "repair", "regime", "step", "layer", "score", "low", "high")
CKA_COLUMNS = ("model", "task", "condition", "repair", "regime", "layer", "cka")
CKA_CAPTION = (
    "Linear CKA between the mean states of up to 500 examples of the first evaluation set, unshifted and under each "
    "condition, averaged over seeds. 1 means that the states differ only by a rotation and a scale."
)
X_LABELS = {"step": "pretraining step", "layer": "layer"}


class Series(NamedTuple):
    """A model's last panel on one evaluation set, and its panel at each step or at each layer."""

    final: Panel
    axis: str  # "step" or "layer"
    panels: dict[int, Panel]


class Similarity(NamedTuple):
    panel: Panel
    cell: Cell
    by_layer: dict[int, np.ndarray]  # each seed's CKA


def find_series(panels: list[Panel]) -> list[Series]:
    """A curve by step is at the top layer, and one by layer is at the last step."""
    groups: dict[tuple[str, str, str], list[tuple[Panel, Row]]] = {}
    for panel in panels:
        if (row := _any_row(panel)) and row.keys() & X_LABELS.keys():
            groups.setdefault((panel.model.replace(panel.suffix, "", 1), panel.size, panel.task), []).append(
                (panel, row)
            )
    found = []
    for group in groups.values():
        for final, last in ((panel, row) for panel, row in group if not panel.suffix):
            for axis, other in (("step", "layer"), ("layer", "step")):
                by_x = {row[axis]: panel for panel, row in group if axis in row and row.get(other) == last.get(other)}
                found += [Series(final, axis, dict(sorted(by_x.items())))] * (len(by_x) > (axis == "step"))
    return found


def _any_row(panel: Panel) -> Row | None:
    return next((row for cell in panel.cells for row in cell.rows), None)


def find_similarities(results: Results, series: list[Series]) -> list[Similarity]:
    """The panels must have their drops measured from the unshifted condition."""
    found = []
    for panel in (
        each.final for each in series if each.axis == "layer" and each.final.main and len(each.final.tasks) == 1
    ):
        for cell in (cell for cell in panel.cells if cell.condition != panel.control):
            control = panel.cell(panel.control, cell.regime)
            if control and len(values := similarities(results, control, cell)):
                layers = map(int, results.records[cell.rows[0]["key"]]["layers"])
                found.append(Similarity(panel, cell, dict(zip(layers, values.T, strict=True))))
    return found


def by_step(series: list[Series]) -> Section:
    return Section(
        "Learning from scratch", [block for each in series if each.axis == "step" for block in _blocks(each)]
    )


def by_layer(series: list[Series], found: list[Similarity]) -> Section:
    blocks = [block for each in series if each.axis == "layer" for block in _blocks(each)]
    for panel in dict.fromkeys(each.panel for each in found):
        curves = {each.cell.with_regime(each.cell.name): each.by_layer for each in found if each.panel is panel}
        lines = {
            name: [(x, Point(v.mean(), by_seed=v.tolist())) for x, v in curve.items()] for name, curve in curves.items()
        }
        name, title = f"cka {panel.title}", f"{panel.title}: similarity to the states on unshifted text"
        blocks.append(line_chart(name, title, CKA_CAPTION, lines, "layer", "CKA", bounds=(0, 1), whole_x=True))
        rows: list[list[Entry]] = [
            [label, *(number(point.value) for _, point in line)] for label, line in lines.items()
        ]
        header = ["condition", *(f"layer {x}" for x in next(iter(curves.values())))]
        blocks.append(Table(name, f"{title}, as a table", header, rows, CKA_CAPTION, folded=True, printed=True))
    return Section("Layers", blocks)


def _blocks(series: Series) -> Iterator[Table | Figure]:
    final, axis, panels = series
    cells = {
        cell.with_regime(cell.name): {x: panel.cells[i] for x, panel in panels.items()}
        for i, cell in enumerate(final.cells)
    }
    lines = {
        name: [(x, point) for x, cell in row.items() if (point := to_point(cell.score))] for name, row in cells.items()
    }
    name, title, caption = (
        f"{axis} {final.title}",
        f"{final.title}, by {X_LABELS[axis]}",
        describe_error_bars(*panels.values()),
    )
    yield line_chart(name, title, caption, lines, X_LABELS[axis], final.metric_label, bounds=final.bounds, whole_x=True)
    rows: list[list[Entry]] = [[label, *map(score_of, row.values())] for label, row in cells.items()]
    header = ["condition", *(f"{axis} {x}" for x in panels)]
    yield Table(name, f"{title}, as a table", header, rows, INTERVAL_NOTE, folded=True)


def curves_csv(series: list[Series]) -> str:
    rows = []
    for panel, final in {panel: each.final for each in series for panel in each.panels.values()}.items():
        for cell in panel.cells:
            if score := cell.score:
                labels = [final.subject, *task_and_set(panel), cell.condition, cell.repair, cell.regime]
                rows.append([*labels, *map(cell.rows[0].get, X_LABELS), score.mean, score.low, score.high])
    return csv_text(CURVE_COLUMNS, rows)


def cka_csv(found: list[Similarity]) -> str:
    rows = (
        [panel.subject, panel.tasks[0], cell.condition, cell.repair, cell.regime, layer, float(values.mean())]
        for panel, cell, by_layer in found
        for layer, values in by_layer.items()
    )
    return csv_text(CKA_COLUMNS, rows)
