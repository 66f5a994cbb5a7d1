"""Plain-text tables that are never wrapped or cut, so that no digit is lost in a pipe."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

from rich.cells import cell_len


def text_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    lines = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip_longest(*lines, fillvalue="")]
    lines.insert(1, ["-" * width for width in widths])
    padded = (
        [cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=False)] for line in lines
    )
    return "\n".join("  ".join(line).rstrip() for line in padded)
