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
    return open_table(path, layout, wanted)


def describe(path: Path, layout: Layout) -> dict[str, Any]:
    table = open_any(path, layout, [])
    first, count = [], 0
    for count, row in enumerate(table.rows(), 1):
        if count <= SHOWN_ROWS:
            first.append(dict(zip(table.columns, row.cells, strict=True)))
    summary = {"file": str(path), "format": table.format, "columns": table.columns, "rows": count}
    return summary | table.details | {"first_rows": first}
