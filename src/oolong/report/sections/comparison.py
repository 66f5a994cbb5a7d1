"""The "Models and sizes compared" section, which puts models and training sizes side by side."""

from collections.abc import Iterator
from dataclasses import replace

from oolong.report.grouping import group_by
from oolong.report.render import drawing
from oolong.report.render.blocks import INTERVAL_NOTE, Figure, Section, Table, number, score_of
from oolong.report.sections.common import (
    MAX_SEPARATE,
    baseline_label,
    describe_error_bars,
    describe_flags,
    score_axis,
    score_point,
)
from oolong.report.statistics.panels import Cell, Panel

TITLE = "Models and sizes compared"
Column = tuple[str, str]  # a task and a training size
Rows = dict[str, dict[Column, Cell]]  # one row for each model and regime


def comparison(panels: list[Panel]) -> Section:
    """Compare the models under each condition. The section is empty unless two models or sizes share a task."""
    panels = [panel for panel in panels if len(panel.tasks) == 1]  # different models' means may cover different tasks
    tasks = list(dict.fromkeys(panel.task for panel in panels))
    if len(panels) == len(tasks):
        return Section(TITLE)
    ordered = sorted(panels, key=lambda panel: (tasks.index(panel.task), "prompt" in panel.size, panel.examples))
    by_condition: dict[str, Rows] = {}
    for panel in panels:
        for cell in panel.cells:
            row = by_condition.setdefault(cell.name, {}).setdefault(cell.with_regime(panel.model), {})
            row[panel.task, panel.size] = cell
    if len(by_condition) > 1 and len({panel.model for panel in panels}) == 1:  # then the conditions are the rows
        rows: Rows = {}
        for panel in panels:
            for cell in panel.cells:
                rows.setdefault(cell.with_regime(cell.name), {})[panel.task, panel.size] = cell
        columns = {(panel.task, panel.size): panel for panel in ordered}
        title = f"{panels[0].model}: scores by training size"
        return Section(
            TITLE, [replace(_table("sizes", title, "condition", rows, columns, folded=False), printed=False)]
        )
    blocks: list[Table | Figure] = []
    for i, (condition, rows) in enumerate(by_condition.items()):
        columns = {(panel.task, panel.size): panel for panel in ordered if condition in panel.by_condition()}
        folded = i > 0 and len(by_condition) > 2
        if len(tasks) <= MAX_SEPARATE and len(rows) > 1 and not folded:
            blocks += _figures(condition, rows, columns)
        blocks.append(_table(f"models {condition}", f"Compared under {condition}", "model", rows, columns, folded))
    return Section(TITLE, blocks)


def _baseline(rows: Rows, column: Column) -> float | None:
    return next((row[column].baseline for row in rows.values() if column in row and row[column].score), None)


def _table(name: str, title: str, noun: str, rows: Rows, columns: dict[Column, Panel], folded: bool) -> Table:
    metrics = {}
    for panel in columns.values():
        baseline = "" if "constant" in panel.baseline_name else f" (baseline: {panel.baseline_name})"
        metrics[panel.task] = f"{panel.task}: {panel.metric_label}{baseline}"
    caption = f"{INTERVAL_NOTE} Metrics: {'; '.join(metrics.values())}."
    if any(len(row) < len(columns) for row in rows.values()):
        caption += " A blank cell was not part of the study."
    header = [noun, *(", ".join(filter(None, column)) for column in columns)]
    body = [
        [label, *(score_of(row[column]) if column in row else "" for column in columns)] for label, row in rows.items()
    ]
    footer = ["(baseline)", *(number(_baseline(rows, column)) for column in columns)]
    return Table(name, title, header, body, caption, footer=footer, folded=folded, printed=not folded)


def _figures(condition: str, rows: Rows, columns: dict[Column, Panel]) -> Iterator[Figure]:
    """Yield a dot plot for each task that has scores in several rows, with a series for each training size."""
    for task, panels in group_by(columns.values(), lambda panel: panel.task).items():
        names = [name for name, row in rows.items() if any(row[column].score for column in row if column[0] == task)]
        series = {}
        for panel in panels:
            column = (task, panel.size)
            points = [score_point(rows[name][column]) if column in rows[name] else None for name in names]
            series[panel.size] = drawing.Series(points, _baseline(rows, column))
        if len(names) > 1:
            caption = describe_error_bars(*panels) + describe_flags(*panels)
            size = f" with {panel.size}" if len(panels) == 1 and panel.size else ""  # it has no legend
            title = f"{task}{size}, under {condition}"
            heading = drawing.Heading(f"models {task} {condition}", title, caption)
            yield drawing.row_chart(
                heading, names, series, score_axis(panel), baseline_label(panel), panel.bounds, as_dots=True
            )
