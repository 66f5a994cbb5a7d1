"""Opening an input file of any format, and describing how it is read."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from oolong.common.progress import log
from oolong.data.formats.header import Layout
from oolong.data.formats.tables import Table, format_of, open_table, open_text

SHOWN_ROWS = 5


def open_table_or_text(path: Path, layout: Layout, wanted: list[str | int]) -> Table:
    """Open a file as a table if its extension or the options call for one, and otherwise as lines of text.

    Notes on its layout go to standard error.
    """
    if format_of(path) == "text" and not layout.delimiter and not layout.sheet and not wanted:
        return open_text(path, layout.encoding)
    table = open_table(path, layout, wanted)
    for note in table.notes(layout, wanted):
        with_flag = note.replace("set `header: true`", "use --header, or name the columns")
        log(f"note: {path.name} {with_flag.replace('set `header: false`', 'use --no-header')}.")
    return table


def describe(path: Path, layout: Layout) -> dict[str, Any]:
    """Return a file's format, columns, number of rows, detected layout and first rows."""
    table = open_table_or_text(path, layout, [])
    first_rows = [dict(zip(table.columns, row.cells, strict=True)) for row in islice(table.rows(), SHOWN_ROWS)]
    count = sum(1 for _ in table.rows())
    summary = {"file": str(path), "format": table.format, "columns": table.columns, "rows": count}
    summary |= table.layout.model_dump(exclude_none=True)
    if table.layout.header is not None:
        summary["titles"] = table.titles
    found = {"row_names": table.row_names, "class_names": table.class_names}
    return summary | {key: value for key, value in found.items() if value} | {"first_rows": first_rows}


@contextmanager
def rereadable_path(source: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path that can be read more than once. A pipe, or `-` for standard input, is copied to a file first.

    The copy gets the extension `.conllu` if it looks like a treebank.
    """
    path = Path(source)
    if source != "-" and not path.is_fifo():
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "input"
        with copy.open("wb") as file:
            shutil.copyfileobj(sys.stdin.buffer if source == "-" else path.open("rb"), file)
        with copy.open("rb") as file:
            is_treebank = any(line.startswith(b"1\t") and line.count(b"\t") == 9 for line in file.readlines(1 << 14))
        yield copy.rename(copy.with_suffix(".conllu")) if is_treebank else copy
