"""The "Models and sizes compared" section, which puts models and training sizes side by side."""

from collections.abc import Iterator

from oolong.report.render import drawing
from oolong.report.render.blocks import INTERVAL_NOTE, Figure, Section, Table, number, score_of
from oolong.report.sections.common import MAX_SEPARATE, describe_error_bars, describe_flags, score_point
from oolong.report.statistics.summary import Cell, Panel

Column = tuple[str, str]  # a task and a training size
Rows = dict[str, dict[Column, Cell]]  # one row for each model and regime


def comparison(panels: list[Panel]) -> Section:
    """Compare the models under each condition. The section is empty unless two models or sizes share a task."""
    panels = [panel for panel in panels if len(panel.tasks) == 1]  # different models' means may cover different tasks
    tasks = list(dict.fromkeys(panel.task for panel in panels))
    ordered = sorted(panels, key=lambda panel: (tasks.index(panel.task), "prompt" in panel.size, panel.examples))
    by_condition: dict[str, Rows] = {}
    for panel in panels if len(panels) > len(tasks) else ():
        for cell in panel.cells:
            row = by_condition.setdefault(cell.name, {}).setdefault(cell.with_regime(panel.model), {})
            row[panel.task, panel.size] = cell
    blocks: list[Table | Figure] = []
    for i, (condition, rows) in enumerate(by_condition.items()):
        columns = {(panel.task, panel.size): panel for panel in ordered if condition in panel.by_condition()}
        folded = i > 0 and len(by_condition) > 2
        if len(tasks) <= MAX_SEPARATE and len(rows) > 1 and not folded:
            blocks += _figures(condition, rows, columns)
        blocks.append(_table(condition, rows, columns, folded))
    return Section("Models and sizes compared", blocks)


def _baseline(rows: Rows, column: Column) -> float | None:
    return next((row[column].baseline for row in rows.values() if column in row and row[column].score), None)


def _table(condition: str, rows: Rows, columns: dict[Column, Panel], folded: bool) -> Table:
    metrics = {}
    for panel in columns.values():
        baseline = "" if "constant" in panel.baseline_name else f" (baseline: {panel.baseline_name})"
        metrics[panel.task] = f"{panel.task}: {panel.metric_label}{baseline}"
    blank = " A blank cell was not part of the study." * any(len(row) < len(columns) for row in rows.values())
    title, caption = f"Compared under {condition}", f"{INTERVAL_NOTE} Metrics: {'; '.join(metrics.values())}.{blank}"
    header = ["model", *(", ".join(filter(None, column)) for column in columns)]
    body = [
        [name, *(score_of(row[column]) if column in row else "" for column in columns)] for name, row in rows.items()
    ]
    footer = ["(baseline)", *(number(_baseline(rows, column)) for column in columns)]
    return Table(f"models {condition}", title, header, body, caption, footer, folded, printed=not folded)


def _figures(condition: str, rows: Rows, columns: dict[Column, Panel]) -> Iterator[Figure]:
    """Yield a dot plot for each task that has scores in several rows, with a series for each training size."""
    for task in dict.fromkeys(task for task, _ in columns):
        panels = {column: panel for column, panel in columns.items() if column[0] == task}
        scored = {name: row for name, row in rows.items() if any(row[c].score for c in panels.keys() & row.keys())}
        series = {c[1]: [score_point(row[c]) if c in row else None for row in scored.values()] for c in panels}
        baselines, first = {size: _baseline(rows, (task, size)) for _, size in panels}, next(iter(panels.values()))
        if len(scored) > 1:
            name, title = f"models {task} {condition}", f"{task}, under {condition}"
            caption = describe_error_bars(*panels.values()) + describe_flags(*panels.values())
            heading = drawing.Heading(name, title, caption)
            yield drawing.dots(heading, list(scored), series, first.metric_label, baselines, first.bounds)
