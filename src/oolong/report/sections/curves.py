"""Scores against the training size and a shift's strength, and the loss against the step."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from oolong.config.labels import NO_REPAIR
from oolong.report import drawing
from oolong.report.blocks import Figure, Section, Table, number
from oolong.report.drawing import Point
from oolong.report.factors import factor_of, shifts_of, strength_of
from oolong.report.results import Results
from oolong.report.sections.common import MOST_DRAWN, by_subject, error_bars, headlines, point
from oolong.report.summary import Cell, Panel

MOST_LINES = 7
LOSS_POINTS = 40
Lines = dict[str, list[tuple[float, Point]]]


def learning_curves(panels: list[Panel]) -> Section:
    """Several models get a figure for each condition."""
    several, figures = len({panel.model for panel in panels}) > 1, dict[str, tuple[Lines, list[Panel]]]()
    for panel in sorted((each for each in panels if each.size and each.examples), key=lambda each: each.examples):
        for cell in panel.cells:
            lines, drawn = figures.setdefault(panel.task + (f", {cell.name}" if several else ""), ({}, []))
            if found := point(cell.score):
                lines.setdefault(_line(panel.model if several else cell.name, cell), []).append((panel.examples, found))
                drawn.append(panel)
    return Section(
        "Learning curves",
        [
            _figure(
                f"learning {title}", title, error_bars(*drawn), lines, "training examples", drawn[0].metric, log=True
            )
            for title, (lines, drawn) in figures.items()
            # Many lines between two sizes say less than the models' comparison does.
            if any(len(line) > 1 + (len(lines) > MOST_LINES) for line in lines.values())
        ],
    )


def dose_response(results: Results, panels: list[Panel]) -> Section:
    figures = []
    for panel in headlines(panels):
        lines: Lines = {}
        for cell in panel.cells:
            if (
                len(shifts := shifts_of(results, cell.condition)) == 1
                and cell.repair == NO_REPAIR
                and (found := point(cell.score))
            ):
                name = " ".join(
                    str(value) if key == "shift" else f"{key}={value}"
                    for key, value in shifts[0].items()
                    if key != "strength"
                )
                control = panel.cell(panel.control, cell.regime)
                start = [(0.0, first)] if control and (first := point(control.score)) else []
                lines.setdefault(_line(name, cell), start).append((strength_of(results, cell.condition), found))
        if lines := {name: sorted(line) for name, line in lines.items() if any(0 < x < 1 for x, _ in line)}:
            caption = f"{error_bars(panel)} Strength 0 is the unshifted run."
            figures.append(
                _figure(f"dose {panel.title}", panel.title, caption, lines, "the shift's strength", panel.metric)
            )
    return Section("Dose and response", figures)


def losses(results: Results, panels: list[Panel]) -> Section:
    groups = by_subject(panels)
    blocks: list[Table | Figure] = []
    for group in groups if len(groups) <= MOST_DRAWN else ():
        tasks = [panel for panel in group if panel.main and len(panel.tasks) == 1]
        for panel in tasks[: MOST_DRAWN // len(groups)]:
            blocks += _loss_figures(results, panel, panel.regimes[0], "finetune")
        blocks += _loss_figures(results, tasks[0], "continued", "pretrain")
    if pretraining := [record for record in results.records.values() if record["kind"] == "pretrain"]:
        blocks.append(_pretraining(pretraining))
    return Section("Training", blocks)


def _line(name: str, cell: Cell) -> str:
    return name if cell.regime == "direct" else f"{name}, {cell.regime}"


def _figure(
    name: str, title: str, caption: str, lines: Lines, across: str, up: str, folded: bool = False, **how: bool
) -> Figure:
    draw = partial(drawing.lines, series=lines, across=across, up=up, **how)
    return Figure(name, title, caption, drawing.lines_height(lines), draw, folded)


def _loss_figures(results: Results, panel: Panel, regime: str, kind: str) -> Iterator[Figure]:
    cells = [cell for cell in panel.cells if cell.regime == regime]
    curves = {cell.name: curve for cell in cells if (curve := _mean_loss(results, cell, kind))}
    control = {name: curve for name, curve in curves.items() if name == panel.control}
    parts: dict[str, Lines] = {}
    for cell in (cell for cell in cells if cell.name in curves):
        if len(curves) <= MOST_LINES or cell.name not in control:
            factor = factor_of(results, cell.condition) if len(curves) > MOST_LINES else ""
            parts.setdefault(factor, dict(control))[cell.name] = curves[cell.name]
    stage = f"{panel.title}, {regime}" if kind == "finetune" else f"{panel.subject}: continued pretraining"
    caption = "The mean over seeds and over stretches of steps, at each seed's chosen rate, as far as all seeds went."
    for i, (part, lines) in enumerate(parts.items()):
        title = ", ".join(filter(None, [stage, part]))
        yield _figure(f"loss {title}", f"Loss of {title}", caption, lines, "step", "training loss", i > 0, dense=True)


def _mean_loss(results: Results, cell: Cell, kind: str) -> list[tuple[float, Point]]:
    keys = [row["key"] for row in cell.rows]
    if kind == "pretrain":  # after a race, that of the chosen rate is not told apart
        keys = [found[0]["key"] for key in keys if len(found := results.upstream(key, kind)) == 1]
    curves = [table.column(0).to_numpy() for key in keys if (table := results.table(key, "curve", ["loss"]))]
    if not curves:
        return []
    steps = min(map(len, curves))
    mean = np.mean([curve[:steps] for curve in curves], 0)
    stretches = np.array_split(np.arange(steps), min(LOSS_POINTS, -(-steps // 4)))
    return [(float(stretch.mean()) + 1, Point(float(mean[stretch].mean()))) for stretch in stretches]


def _pretraining(records: list[dict[str, Any]]) -> Table:
    rows = [
        [
            record["title"],
            number(record["steps"], ","),
            *(number(loss) or "none held out" for loss in record["held_out_loss"].values()),
            "newly drawn" if record["new_lm_head"] else "pretrained",
        ]
        for record in records
    ]
    caption = (
        "The loss of the model's own objective on held-out text, with the same masks before and after. "
        "Losses under different tokenizers or objectives don't compare."
    )
    header = ["job", "steps", "before", "after", "head"]
    return Table("pretraining", "Continued pretraining", header, rows, caption, folded=len(rows) > 12)
