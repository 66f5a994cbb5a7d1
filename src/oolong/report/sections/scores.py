"""The "Scores" and "Task by task" sections: each condition's score and drop."""

import math
from collections.abc import Iterator
from dataclasses import replace

from oolong.models.tokenization.prompts import PROMPTS_CUT
from oolong.report.render import drawing
from oolong.report.render.blocks import INTERVAL_NOTE, Entry, Figure, Number, Section, Table, drop_of, number, score_of
from oolong.report.render.drawing import Heading, Point, Series
from oolong.report.results import Results, Row
from oolong.report.sections import common
from oolong.report.sections.common import MAX_SEPARATE, PERCENT, describe_flags
from oolong.report.sections.factor_costs import factor_table
from oolong.report.statistics.factors import ORDER, factor_of
from oolong.report.statistics.gaps import parallel_sets
from oolong.report.statistics.panels import Cell, Panel

MAX_BAR_ROWS = 7  # with more conditions than this, the word orders get a figure of their own
RELATIVE = "relative drop"


def scores(results: Results, groups: list[list[Panel]]) -> Section:
    """Show the first panel of each model and size, as bar charts and as tables. Smaller sizes are folded."""
    largest = common.largest_sizes([panel for group in groups for panel in group])
    blocks: list[Table | Figure] = []
    for headline, *_ in groups:
        is_largest = headline in largest
        if len(groups) <= MAX_SEPARATE and any(cell.score for cell in headline.cells):
            for figure in _score_figures(results, headline):
                blocks.append(figure if is_largest else replace(figure, title=f"{figure.title}, as bars", folded=True))
        is_open = len(groups) <= 2 or headline is largest[0]
        blocks.append(_panel_table(results, headline, folded=not is_open))
        blocks += filter(None, [factor_table(results, headline)])
    return Section("Scores", sorted(blocks, key=lambda block: block.folded))


def by_task(results: Results, groups: list[list[Panel]]) -> Section:
    """Show the separate tasks and evaluation sets of each model and size that has several."""
    groups = [group for group in groups if len(group) > 1]
    blocks: list[Table | Figure] = []
    for i, group in enumerate(groups):
        for regime in group[0].regimes:
            if len(groups) <= MAX_SEPARATE:
                blocks += [_side_by_side(panels, regime) for panels in parallel_sets(group)[:MAX_SEPARATE]]
            blocks += [*_heat_map(group, regime, folded=i > 0), _score_matrix(group, regime, folded=i > 0)]
        blocks += [_panel_table(results, panel, folded=True) for panel in group[1:]]
    return Section("Task by task", blocks)


def _panel_table(results: Results, panel: Panel, folded: bool) -> Table:
    """Return a table with a row for each condition, and its score, drop and relative drop in each regime."""
    pushed_out = [_pushed_out(cell) for cell in panel.cells]
    measures = ["drop", "relative", *(["pushed out"] if any(pushed_out) else [])]
    header = ["condition", *(name for regime in panel.regimes for name in (regime, *measures))]
    rows: dict[str, list[Entry]] = {cell.name: [cell.name] for cell in panel.cells}
    for cell, lost in zip(panel.cells, pushed_out, strict=True):
        rows[cell.name] += [score_of(cell), drop_of(cell), number(cell.relative_drop, PERCENT)]
        if any(pushed_out):
            rows[cell.name].append(lost)
    tasks = ", ".join(task.removeprefix("glue/") for task in panel.tasks)
    scope = f"The mean is over {tasks}, for the seeds that finished all of them. " if len(panel.tasks) > 1 else ""
    title = f"{panel.title}, {panel.metric_label}"
    footer = [f"({panel.baseline_name})", number(panel.baseline)]
    caption = f"{scope}{INTERVAL_NOTE} A drop is measured from the {panel.control_score} of the same regime and seeds."
    caption += common.describe_direction(panel)
    if share := max((_cut_share(results, row) for cell in panel.cells for row in cell.rows), default=0):
        caption += (
            f" Up to {100 * share:.3g}% of a set's examples were too long, and were cut before any shift, so all"
            " conditions got the same words."
        )
    if any(pushed_out):
        caption += " Pushed out: the most evaluation text that did not fit the model once it was shifted."
    return Table(f"scores {panel.title}", title, header, list(rows.values()), caption, footer, folded, printed=True)


def _cut_share(results: Results, row: Row) -> float:
    """Return the share of the evaluation examples that were cut before the shifts."""
    text = results.evaluation_text(row)
    if not text or "cut" not in text:
        return 0
    split = 1 + row["set_number"]
    return text["cut"][split] / (text["rows"][split] if "rows" in text else row["evaluation"]["examples"])


def _pushed_out(cell: Cell) -> str:
    """Describe the shifted text that fell beyond `max_length`, or out of a prompt. It is "" for nothing."""
    share = max((row["evaluation"]["truncated"] for row in cell.rows), default=0)
    prompts = max((row["scored"]["counts"].get(PROMPTS_CUT, 0) for row in cell.rows), default=0)
    parts = [f"{100 * share:.3g}% of tokens"] if share else []
    if prompts:
        parts.append(f"part of {prompts:,} prompts")
    return ", ".join(parts)


def _score_figures(results: Results, panel: Panel) -> Iterator[Figure]:
    """Yield a bar chart of the panel. If it has many conditions, yield one for word order and one for the rest."""
    rows = panel.by_condition()
    parts = {"": list(rows)}
    orders = [name for name, cells in rows.items() if factor_of(results, cells[0].condition) == ORDER]
    rest = [name for name in rows if name not in (*orders, panel.control)]
    if len(rows) > MAX_BAR_ROWS and orders and rest:
        control = [panel.control] if panel.control in rows else []
        parts = {"word order": control + orders, "other shifts": control + rest}
    for part, names in parts.items():
        plotted = replace(panel, cells=[cell for name in names for cell in rows[name]])
        series = {regime: Series(_bars(plotted, regime), panel.baseline) for regime in panel.regimes}
        title = f"{panel.title}, under {part}" if part else panel.title
        scope = " in the same regime" if len(panel.regimes) > 1 else ""
        heading = Heading(f"scores {panel.title} {part}", title, _bar_caption(scope, plotted))
        yield drawing.row_chart(
            heading,
            names,
            series,
            common.score_axis(panel),
            common.baseline_label(panel),
            panel.bounds,
            label_title=RELATIVE,
        )


def _bars(panel: Panel, regime: str) -> list[Point]:
    """Return each score in the regime, labelled with its relative drop."""
    return [common.score_point(cell, str(number(cell.relative_drop, PERCENT))) for cell in panel.in_regime(regime)]


def _bar_caption(scope: str, *panels: Panel) -> str:
    caption = common.describe_error_bars(*panels)
    if any(cell.relative_drop is not None for panel in panels for cell in panel.cells):
        caption += f" A relative drop is the share of the {panels[0].control_score}{scope} that is lost."
        caption += common.describe_direction(*panels)
    return caption + describe_flags(*panels)


def _side_by_side(panels: list[Panel], regime: str) -> Figure:
    """Return a bar chart with a series for each XNLI language, or for each evaluation set of one task."""
    first = panels[0]
    names = list(first.by_condition())
    series = {panel.task: Series(_bars(panel, regime), panel.baseline) for panel in panels}
    title = f"{first.subject}, {regime}: each evaluation set"
    heading = Heading(f"sets {first.subject} {regime}", title, _bar_caption(" on the same set", *panels))
    return drawing.row_chart(
        heading,
        names,
        series,
        common.score_axis(first),
        common.baseline_label(first),
        first.bounds,
        label_title=RELATIVE,
    )


def _task_grid(group: list[Panel], regime: str) -> tuple[list[str], dict[str, list[Cell]]]:
    """Return the name of each panel as a column, and each condition's cells in those columns."""
    columns = ["mean" if len(panel.tasks) > 1 else panel.task.removeprefix("glue/") for panel in group]
    rows = zip(*(panel.in_regime(regime) for panel in group), strict=True)
    return columns, {cells[0].name: list(cells) for cells in rows}


def _heat_map(group: list[Panel], regime: str, folded: bool) -> Iterator[Table | Figure]:
    """Yield the relative drops by condition and task, as a shaded table for the page and a figure for export."""

    def to_entry(cell: Cell) -> Entry:
        if not cell.drop:
            return "unpaired" if cell.score else score_of(cell)
        if cell.relative_drop is None:
            return "n/a"
        marks = cell.flags + "s" if cell.drop.is_stale and "s" not in cell.flags else cell.flags
        return Number(cell.relative_drop, PERCENT, marks=marks, shade=cell.relative_drop)

    columns, cells = _task_grid(group, regime)
    rows = {name: [*map(to_entry, row)] for name, row in cells.items() if name != group[0].control}
    if not any(isinstance(entry, Number) for row in rows.values() for entry in row):
        return
    name = f"heat {group[0].subject} {regime}"
    title = f"{group[0].subject}, {regime}: relative drop by task"
    reference = group[0].control_score
    caption = f"Each cell is the share of the {reference} that is lost. Darker cells lose more."
    caption += common.describe_direction(*group)
    blanks = {
        "n/a": f"the {reference} is too small or uncertain for a ratio",
        "unpaired": f"the condition and the {reference} lack the same seeds",
    }
    caption += "".join(f" {word}: {cause}." for word, cause in blanks.items() if any(word in r for r in rows.values()))
    points = [[Point(e.value if isinstance(e, Number) else math.nan, str(e)) for e in row] for row in rows.values()]
    heading = Heading(name, title, caption + describe_flags(*group))
    figure = drawing.heat_map(heading, list(rows), columns, points, RELATIVE)
    body = [[condition, *row] for condition, row in rows.items()]
    yield Table(name, title, ["condition", *columns], body, caption, folded=folded)
    yield replace(figure, on_page=figure.caption != heading.caption)  # only the page can spell out stand-ins


def _score_matrix(group: list[Panel], regime: str, folded: bool) -> Table:
    """Return a table of the scores by condition and task."""
    columns, cells = _task_grid(group, regime)
    metrics = [f"{name}: {p.metric_label}" for name, p in zip(columns, group, strict=True) if len(p.tasks) == 1]
    title = f"{group[0].subject}, {regime}: scores by task"
    caption = f"{INTERVAL_NOTE} Metrics: {'; '.join(metrics)}."
    rows = [[name, *map(score_of, row)] for name, row in cells.items()]
    footer = ["(baseline)", *(number(panel.baseline) for panel in group)]
    return Table(f"tasks {group[0].subject} {regime}", title, ["condition", *columns], rows, caption, footer, folded)
