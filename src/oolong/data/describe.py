"""How a file is read."""

from pathlib import Path
from typing import Any

from oolong.data.delimited import Layout
from oolong.data.tables import Table, format_of, open_table, open_text

SHOWN_ROWS = 5


def open_any(path: Path, layout: Layout, wanted: list[str | int]) -> Table:
    """A table where the name or the options say so; otherwise lines of text."""
    if format_of(path) == "text" and not layout.delimiter and not wanted:
        return open_text(path)
    table = open_table(path, layout, wanted)
    if table.format in ("csv", "tsv") and not wanted and "header" not in layout.given() and _lacks_header(table):
        return open_table(path, layout.model_copy(update={"header": False}))
    return table


def _lacks_header(table: Table) -> bool:
    """A header's names don't come back as values, as the label of a first row does."""
    repeats = [0] * len(table.columns)
    for row, _ in zip(table.rows(), range(1000), strict=False):
        for i, name in enumerate(table.columns):
            repeats[i] += bool(name) and row.cells[i].strip() == name
    return any(repeats) and not all(repeats) and not table.details["titles"]


def describe(path: Path, layout: Layout) -> dict[str, Any]:
    table = open_any(path, layout, [])
    first, count = [], 0
    for count, row in enumerate(table.rows(), 1):
        if count <= SHOWN_ROWS:
            first.append(dict(zip(table.columns, row.cells, strict=True)))
    summary = {"file": str(path), "format": table.format, "columns": table.columns, "rows": count}
    return summary | table.details | {"first_rows": first}
