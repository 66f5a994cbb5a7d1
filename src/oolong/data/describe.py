"""How a file is read."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from oolong.data.header import Layout
from oolong.data.tables import Table, format_of, open_table, open_text

SHOWN_ROWS = 5


def open_table_or_text(path: Path, layout: Layout, wanted: list[str | int]) -> Table:
    """A table where the name or the options say so; otherwise lines of text."""
    if format_of(path) == "text" and not layout.delimiter and not layout.sheet and not wanted:
        return open_text(path)
    return open_table(path, layout, wanted)


def describe(path: Path, layout: Layout) -> dict[str, Any]:
    table = open_table_or_text(path, layout, [])
    first, count = [], 0
    for count, row in enumerate(table.rows(), 1):
        if count <= SHOWN_ROWS:
            first.append(dict(zip(table.columns, row.cells, strict=True)))
    summary = {"file": str(path), "format": table.format, "columns": table.columns, "rows": count}
    return summary | table.details | {"first_rows": first}


@contextmanager
def rereadable_path(source: str | os.PathLike[str]) -> Iterator[Path]:
    """A file that can be read more than once: a pipe, or `-` for standard input, is first copied to one."""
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
