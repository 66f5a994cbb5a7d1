"""Lay out the main table.

Each line gets a row, in blocks. If no summary of the lines fits a page that way, one axis goes across the columns,
which then have room only for scores. If that doesn't fit either, lines are left out.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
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
    blocks = blocks_of(lines, across)
    rows = [
        (heading, label, own)
        for heading, block in blocks.items()
        for label, own in group_by(block, lambda line: line.labels[axis]).items()
    ]
    header = ["block", captions.capitalised(captions.axis_name(lines, axis)), *(name for name, _ in columns)]
    body: list[list[Entry]] = [
        [heading, label, *(next(filter(None, map(entry, own)), "") for _, entry in columns)]
        for heading, label, own in rows
    ]
    # A baseline is given once for each column, or else for each block, or else for each row.
    footer: list[Entry] = []
    if by_column := _baselines(group_by(lines, lambda line: across and line.labels[across]).values()):
        footer = ["", "baseline", *by_column]
    elif by_block := _baselines(blocks.values()):
        baselines = dict(zip(blocks, by_block, strict=True))
        for row, (heading, _, _) in zip(body, rows, strict=True):
            row[0] = f"{heading} (baseline {baselines[heading]})" if baselines[heading] else heading
    elif by_row := _baselines(own for _, _, own in rows):
        header.insert(2, "Baseline")
        for row, baseline in zip(body, by_row, strict=True):
            row.insert(2, baseline)
    return Table(MAIN, "", header, body, footer=footer)


def _baselines(groups: Iterable[list[Line]]) -> list[Entry]:
    """Return the baseline of each group. There are none if two within a group differ in the digits that are shown."""
    entries = [[number(line.cell.baseline) for line in group if line.cell and line.cell.score] for group in groups]
    if not any(entries) or any(len({*map(str, own)}) > 1 for own in entries):
        return []
    return [own[0] if own else "" for own in entries]


def _score(line: Line, is_brief: bool, marks: str = "") -> Entry | None:
    entry = score_of(line.cell) if line.cell else None
    return replace(entry, marks=marks + entry.marks, is_brief=is_brief) if isinstance(entry, Number) else entry


def _score_column(axis: Axis, value: str, is_brief: bool) -> Column:
    return value, lambda line: _score(line, is_brief, star(line.p_value)) if line.labels[axis] == value else None


def _drop(line: Line) -> Entry | None:
    # A score carries its own flags.
    return line.drop and Number.of(line.drop, marks=star(line.p_value) + ("" if line.cell else line.flags))
