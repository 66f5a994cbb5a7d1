"""Lay out the main table.

Each line gets a row, in blocks. If no summary of the lines fits a page that way, one axis goes across the columns,
which then have room only for scores. If that doesn't fit either, lines are left out.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from oolong.report.grouping import group_by
from oolong.report.main import captions
from oolong.report.main.lines import Axis, Line, values_of, varying
from oolong.report.main.selection import blocks_of, excerpts, row_axis, summaries
from oolong.report.render import paper_latex
from oolong.report.render.blocks import MAIN, Entry, Number, PValue, Table, number, score_of
from oolong.report.results import Results
from oolong.report.sections.common import star

MAX_TABLE_ROWS = 36
MAX_COLUMNS = 10  # more never fit, so they are not tried
Column = tuple[str, Callable[[Line], Entry | None]]  # its header, and a line's entry if it has one there


def main_table(results: Results, lines: list[Line]) -> Table:
    for shown, across, table in _layouts(lines):
        # A tall table is as narrow as any, so it is scaled down if a label makes it too wide.
        if len(table.rows) > MAX_TABLE_ROWS or (across and paper_latex.width(table) > paper_latex.PAGE_WIDTH):
            continue
        caption = captions.table_caption(results, lines, shown, table, is_wide=across is not None)
        table = replace(table, title=captions.title(shown), caption=caption)
        if paper_latex.fits_height(table):
            break
    return table


def _layouts(lines: list[Line]) -> Iterator[tuple[list[Line], Axis | None, Table]]:
    """Yield the possible tables, the fullest first, each after its lines and any axis that goes across its columns."""
    yield from ((shown, None, _tall(shown)) for shown in summaries(lines))
    for shown in excerpts(lines):
        yield shown, None, _tall(shown)
        if len(axes := varying(shown)) > 1:
            for is_brief, axis in itertools.product((False, True), axes):
                columns = [_score_column(axis, value, is_brief) for value in values_of(shown, axis)]
                if len(columns) <= MAX_COLUMNS:
                    yield shown, axis, _tabulate(shown, columns, axis)


def _tall(lines: list[Line]) -> Table:
    has_drops = any(line.drop for line in lines)
    columns: list[Column] = [(captions.capitalised(captions.metric_name(lines)), lambda line: _score(line, has_drops))]
    if has_drops:
        columns.append(("Drop", _drop))
    if any(line.p_value is not None for line in lines):
        columns.append(("p", lambda line: None if line.p_value is None else PValue(line.p_value)))
    return _tabulate(lines, columns)


def _tabulate(lines: list[Line], columns: Sequence[Column], across: Axis | None = None) -> Table:
    axis = row_axis(lines, across)
    rows = [
        (heading, label, own)
        for heading, block in blocks_of(lines, across).items()
        for label, own in group_by(block, lambda line: line.labels[axis]).items()
    ]
    header = ["block", captions.capitalised(captions.axis_name(lines, axis)), *(name for name, _ in columns)]
    body: list[list[Entry]] = [
        [heading, label, *(next(filter(None, map(entry, own)), "") for _, entry in columns)]
        for heading, label, own in rows
    ]
    footer: list[Entry] = []
    by_row = [_baselines(own) for _, _, own in rows]
    by_column = [_baselines(own) for own in group_by(lines, lambda line: across and line.labels[across]).values()]
    if any(by_column) and all(len(baselines) <= 1 for baselines in by_column):
        footer = ["", "baseline", *(number(next(iter(baselines), None)) for baselines in by_column)]
    elif any(by_row) and all(len(baselines) <= 1 for baselines in by_row):
        header.insert(2, "Baseline")
        for row, baselines in zip(body, by_row, strict=True):
            row.insert(2, number(next(iter(baselines), None)))
    return Table(MAIN, "", header, body, footer=footer)


def _baselines(lines: list[Line]) -> list[float]:
    """Return the baselines that differ in the digits that are shown."""
    baselines = (line.cell.baseline for line in lines if line.cell and line.cell.baseline is not None)
    return list({str(Number(baseline)): baseline for baseline in baselines}.values())


def _score(line: Line, is_brief: bool, marks: str = "") -> Entry | None:
    entry = score_of(line.cell) if line.cell else None
    return replace(entry, marks=marks + entry.marks, is_brief=is_brief) if isinstance(entry, Number) else entry


def _score_column(axis: Axis, value: str, is_brief: bool) -> Column:
    return value, lambda line: _score(line, is_brief, star(line.p_value)) if line.labels[axis] == value else None


def _drop(line: Line) -> Entry | None:
    # A score carries its own flags.
    return line.drop and Number.of(line.drop, marks=star(line.p_value) + ("" if line.cell else line.flags))
