"""Warn of stale runs in every part of a report, so that a table or a figure keeps the warning when it is used alone.

An `Estimate` knows whether it rests on a stale run, and is marked wherever it is written. This module covers the rest.
"""

from dataclasses import replace
from typing import Any

from oolong.report.render.blocks import Figure, Section, Table, estimates_in

WARNING = "This report has stale runs, whose code or input files have since changed."


def with_warning(section: Section) -> Section:
    """Return a section of a report that has stale runs."""
    blocks = [_table(block) if isinstance(block, Table) else _figure(block) for block in section.blocks]
    paragraphs = [*section.paragraphs, WARNING] if section.printed else section.paragraphs
    return replace(section, blocks=blocks, paragraphs=paragraphs)


def _table(table: Table) -> Table:
    """A table that has no estimates, such as one of verdicts, can't be cleared, and so counts as stale."""
    estimates = [estimate for row in table.rows for estimate in estimates_in(row)]
    if estimates and not any(estimate.is_stale for estimate in estimates):
        return table
    return replace(table, caption=f"{table.caption} {WARNING}".strip(), is_stale=True)


def _figure(figure: Figure) -> Figure:
    def draw(canvas: Any) -> None:
        figure.draw(canvas)
        canvas.supxlabel(WARNING, size=8, color="firebrick")

    return replace(figure, caption=f"{figure.caption} {WARNING}", height=figure.height + 0.2, draw=draw)
