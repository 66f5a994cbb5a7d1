"""Each condition's score and drop: overall, and task by task."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from oolong.report import drawing
from oolong.report.blocks import Entry, Figure, Number, Section, Table, drop_of, number, score_of
from oolong.report.factors import ORDER, factor_of
from oolong.report.results import Results
from oolong.report.sections.common import MOST_DRAWN, by_subject, error_bars, marked, marks_in
from oolong.report.summary import Cell, Panel

MOST_BARS = 7  # rows; with more, word order gets a figure of its own
DROPS = "± is half of a 95% interval. A drop is from the unshifted score in the same regime, on the same seeds."


def scores(results: Results, panels: list[Panel], compared: bool) -> Section:
    """Where models are `compared`, a panel with no drop to show adds nothing."""
    groups = [group for group in by_subject(panels) if not compared or len(group[0].by_condition()) > 1]
    blocks: list[Table | Figure] = []
    for head, *_ in groups:
        blocks += _score_figures(results, head) if len(groups) <= MOST_DRAWN else ()
        blocks.append(replace(panel_table(head), folded=len(groups) > 2 and head is not groups[0][0]))
    return Section("Scores", blocks)


def by_task(panels: list[Panel], compared: bool) -> Section:
    groups = [
        group for group in by_subject(panels) if len(group) > 1 and (not compared or len(group[0].by_condition()) > 1)
    ]
    blocks: list[Table | Figure] = []
    for group in groups:
        sets = [panel for panel in group if len(panel.tasks) == 1]
        languages = [p for p in sets if p.task.startswith("xnli/")] or (
            sets if len({p.tasks[0] for p in sets}) == 1 else []
        )
        for regime in group[0].regimes:
            if len(languages) > 1 and len(groups) <= MOST_DRAWN:
                blocks.append(_side_by_side(languages, regime))
            blocks += _heat_map(group, regime, folded=group is not groups[0])
            blocks.append(replace(_score_matrix(group, regime), folded=group is not groups[0]))
        blocks += [replace(panel_table(panel), folded=True) for panel in group[1:]]
    return Section("Task by task", blocks)


def panel_table(panel: Panel) -> Table:
    header = ["condition", *(name for regime in panel.regimes for name in (regime, "drop", "relative"))]
    rows = [
        [
            name,
            *(entry for cell in cells for entry in (score_of(cell), drop_of(cell), number(cell.relative_drop, "z.1%"))),
        ]
        for name, cells in panel.by_condition().items()
    ]
    tasks = ", ".join(task.removeprefix("glue/") for task in panel.tasks)
    covers = f"The mean is over {tasks}, on the seeds that have them all. " * (len(panel.tasks) > 1)
    footer = [f"({panel.baseline_name})", number(panel.baseline)]
    return Table(
        f"scores {panel.title}", f"{panel.title}, {panel.metric}", header, rows, covers + DROPS, footer, printed=True
    )


def _score_figures(results: Results, panel: Panel) -> Iterator[Figure]:
    rows = panel.by_condition()
    parts = {"": list(rows)}
    order = [name for name, cells in rows.items() if factor_of(results, cells[0].condition) == ORDER]
    rest = [name for name in rows if name not in (*order, panel.control)]
    if len(rows) > MOST_BARS and order and rest:
        control = [panel.control] if panel.control in rows else []
        parts = {"word order": control + order, "words and tokenizers": control + rest}
    for part, names in parts.items() if any(cell.score for cell in panel.cells) else ():
        series = {regime: [_bar(rows[name][i]) for name in names] for i, regime in enumerate(panel.regimes)}
        drawn = replace(panel, cells=[cell for name in names for cell in rows[name]])
        yield Figure(
            f"scores {panel.title} {part}",
            panel.title + (f", by {part}" if part else ""),
            f"{error_bars(drawn)} Percentages are changes from the regime's unshifted score.{marks_in(drawn)}",
            drawing.rows_height(len(names), len(series)),
            partial(
                drawing.bars,
                rows=names,
                series=series,
                axis=panel.metric,
                bounds=panel.bounds,
                baseline=(panel.baseline_name, panel.baseline),
            ),
        )


def _bar(cell: Cell) -> drawing.Point:
    return marked(cell, "" if cell.relative_drop is None else f"{-cell.sign * cell.relative_drop:+z.0%}")


def _side_by_side(panels: list[Panel], regime: str) -> Figure:
    """Languages, or the evaluation sets of one task."""
    names = list(panels[0].by_condition())
    series = {panel.task: [_bar(cell) for cell in panel.cells if cell.regime == regime] for panel in panels}
    baselines = {panel.baseline for panel in panels}
    baseline = (panels[0].baseline_name, baselines.pop() if len(baselines) == 1 else None)
    return Figure(
        f"sets {panels[0].subject} {regime}",
        f"{panels[0].subject}, {regime}: each evaluation set",
        f"{error_bars(*panels)} Percentages are changes from the unshifted score on the same set.{marks_in(*panels)}",
        drawing.rows_height(len(names), len(series)),
        partial(
            drawing.bars, rows=names, series=series, axis=panels[0].metric, baseline=baseline, bounds=panels[0].bounds
        ),
    )


def _columns(group: list[Panel], regime: str) -> tuple[list[str], dict[str, list[Cell]]]:
    """The columns' names, and each row's cells."""
    names = ["mean" if len(panel.tasks) > 1 else panel.task.removeprefix("glue/") for panel in group]
    rows = zip(*([cell for cell in panel.cells if cell.regime == regime] for panel in group), strict=True)
    return names, {cells[0].name: list(cells) for cells in rows}


def _heat_map(group: list[Panel], regime: str, folded: bool) -> list[Table | Figure]:
    def entry(cell: Cell) -> Entry:
        if cell.relative_drop is None:
            return "n/a" if cell.drop else "unpaired" if cell.score else score_of(cell)
        return Number(cell.relative_drop, "z.0%", marks=cell.flags, shade=cell.relative_drop)

    names, cells = _columns(group, regime)
    rows = {name: [*map(entry, own)] for name, own in cells.items() if name != group[0].control}
    if not any(isinstance(each, Number) for own in rows.values() for each in own):
        return []
    name, title = f"heat {group[0].subject} {regime}", f"{group[0].subject}, {regime}: relative drop by task"
    caption = "The share of the unshifted score that is lost; darker is more."
    if any(each in ("n/a", "unpaired") for own in rows.values() for each in own):
        caption += " n/a: the unshifted score is not above zero. unpaired: it is missing."
    points = [
        [drawing.Point(e.value, 0, str(e)) if isinstance(e, Number) else drawing.Point(math.nan, 0, e) for e in own]
        for own in rows.values()
    ]
    draw = partial(drawing.heat, rows=list(rows), columns=names, points=points)
    return [
        Table(name, title, ["condition", *names], [[name, *own] for name, own in rows.items()], caption, folded=folded),
        Figure(name, title, caption + marks_in(*group), drawing.rows_height(len(rows)), draw, on_page=False),
    ]


def _score_matrix(group: list[Panel], regime: str) -> Table:
    names, cells = _columns(group, regime)
    metrics = "; ".join(
        f"{name}: {panel.metric}" for name, panel in zip(names, group, strict=True) if len(panel.tasks) == 1
    )
    return Table(
        f"tasks {group[0].subject} {regime}",
        f"{group[0].subject}, {regime}: scores by task",
        ["condition", *names],
        [[name, *map(score_of, own)] for name, own in cells.items()],
        f"± is half of a 95% interval. Metrics: {metrics}.",
        ["(baseline)", *(number(panel.baseline) for panel in group)],
    )
