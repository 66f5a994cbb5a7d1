"""Draw the main figure: each score beside its drop, with a series for each block of the main table."""

import textwrap
from dataclasses import replace
from itertools import chain

from rich.cells import cell_len

from oolong.report.main import captions
from oolong.report.main.lines import Line, values_of
from oolong.report.main.selection import MAX_ROWS, blocks_of, excerpts, row_axis, summaries
from oolong.report.render import drawing
from oolong.report.render.blocks import MAIN, Figure
from oolong.report.render.drawing import Chart, Heading, Point, Series
from oolong.report.results import Results
from oolong.report.sections.common import score_point, to_point

AXIS_LETTERS = 20  # the most that fit under one of two charts
MAX_POINTS = 64  # on a page; more would cover each other
COLUMN_POINTS = 24  # the most that stay legible in one column of a paper


def main_figure(results: Results, lines: list[Line]) -> Figure:
    # A trend is a rate, and so has no place on an axis of drops.
    plotted = [line for line in lines if line.kind != "trend"]
    first = next((line.panel for line in plotted if line.cell and line.cell.score), plotted[0].panel)
    plotted = [x for x in plotted if x.panel.metric == first.metric or (x.panel.can_average and first.can_average)]
    shown = next(filter(_fits, chain(summaries(plotted), excerpts(plotted))))
    axis = row_axis(shown)
    rows = values_of(shown, axis)
    scores = {}
    drops = {}
    for heading, block in blocks_of(shown).items():
        by_row = {line.labels[axis]: line for line in block}
        in_rows = [by_row.get(row) for row in rows]
        baselines = {line.cell.baseline for line in block if line.cell and line.cell.score}
        points = [score_point(line.cell) if line and line.cell else None for line in in_rows]
        scores[heading] = Series(points, baselines.pop() if len(baselines) == 1 else None)
        drops[heading] = Series([_drop_point(line) if line else None for line in in_rows], 0)
    metric = textwrap.fill(captions.metric_name(shown), AXIS_LETTERS, break_long_words=False)
    bounds = (min(line.panel.bounds[0] for line in shown), max(line.panel.bounds[1] for line in shown))
    charts = [Chart(scores, metric, "baseline", bounds)]
    if any(line.drop for line in shown):
        charts.append(Chart(drops, "drop", ""))
    caption = captions.figure_caption(results, lines, shown)
    figure = drawing.dot_charts(Heading(MAIN, captions.title(shown), caption), rows, charts)
    return replace(figure, fits_column=len(rows) * len(scores) <= COLUMN_POINTS)


def _fits(lines: list[Line]) -> bool:
    rows = values_of(lines, row_axis(lines))
    series = len(blocks_of(lines))
    height = len(rows) * (2 if max(map(cell_len, rows)) > drawing.LABEL_WIDTH else 1)
    return series <= len(drawing.PALETTE) and height <= MAX_ROWS and len(rows) * series <= MAX_POINTS


def _drop_point(line: Line) -> Point | None:
    return to_point(line.drop, "" if line.cell else line.flags)
