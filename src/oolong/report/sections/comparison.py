"""Models and training sizes side by side."""

from collections.abc import Iterator
from functools import partial

from oolong.report import drawing
from oolong.report.blocks import Figure, Section, Table, number, score_of
from oolong.report.sections.common import MOST_DRAWN, error_bars, marked, marks_in
from oolong.report.summary import Cell, Panel

Column = tuple[str, str]  # a task and a size


def comparison(panels: list[Panel]) -> Section:
    """Empty, unless two models or sizes share a task."""
    single = [panel for panel in panels if len(panel.tasks) == 1]  # models' means may cover different tasks
    tasks = list(dict.fromkeys(panel.task for panel in single))
    ordered = sorted(single, key=lambda panel: (tasks.index(panel.task), "prompt" in panel.size, panel.examples))
    by_condition: dict[str, dict[str, dict[Column, Cell]]] = {}
    for panel in single if len(single) > len(tasks) else ():
        for cell in panel.cells:
            name = panel.model if cell.regime == "direct" else f"{panel.model}, {cell.regime}"
            by_condition.setdefault(cell.name, {}).setdefault(name, {})[panel.task, panel.size] = cell
    blocks: list[Table | Figure] = []
    for i, (condition, rows) in enumerate(by_condition.items()):
        columns = {(panel.task, panel.size): panel for panel in ordered if condition in panel.by_condition()}
        folded = i > 0 and len(by_condition) > 2
        blocks += (
            _figures(condition, rows, columns) if len(tasks) <= MOST_DRAWN and len(rows) > 1 and not folded else ()
        )
        blocks.append(_table(condition, rows, columns, folded))
    return Section("Models and sizes compared", blocks)


def _baseline(rows: dict[str, dict[Column, Cell]], column: Column) -> float | None:
    return next((row[column].baseline for row in rows.values() if column in row and row[column].score), None)


def _table(condition: str, rows: dict[str, dict[Column, Cell]], columns: dict[Column, Panel], folded: bool) -> Table:
    about = {
        panel.task: f"{panel.task} by {panel.metric}"
        + ("" if "constant" in panel.baseline_name else f", beside {panel.baseline_name}")
        for panel in columns.values()
    }
    blank = " A blank was not part of the study." * any(len(row) < len(columns) for row in rows.values())
    return Table(
        f"models {condition}",
        f"Compared under {condition}",
        ["model", *(", ".join(filter(None, column)) for column in columns)],
        [[name, *(score_of(row[column]) if column in row else "" for column in columns)] for name, row in rows.items()],
        f"± is half of a 95% interval. Scored: {'; '.join(about.values())}.{blank}",
        ["(baseline)", *(number(_baseline(rows, column)) for column in columns)],
        folded,
        printed=not folded,
    )


def _figures(condition: str, rows: dict[str, dict[Column, Cell]], columns: dict[Column, Panel]) -> Iterator[Figure]:
    for task in dict.fromkeys(task for task, _ in columns):
        own = {column: panel for column, panel in columns.items() if column[0] == task}
        taking = {
            name: row for name, row in rows.items() if any(row[column].score for column in own.keys() & row.keys())
        }
        series = {c[1]: [marked(row[c]) if c in row else None for row in taking.values()] for c in own}
        baselines, first = {column[1]: _baseline(rows, column) for column in own}, next(iter(own.values()))
        if len(taking) > 1:
            draw = partial(
                drawing.dots,
                rows=list(taking),
                series=series,
                axis=first.metric,
                baselines=baselines,
                bounds=first.bounds,
            )
            height = drawing.rows_height(len(taking))
            yield Figure(
                f"models {task} {condition}",
                f"{task}, under {condition}",
                error_bars(*own.values()) + marks_in(*own.values()),
                height,
                draw,
            )
