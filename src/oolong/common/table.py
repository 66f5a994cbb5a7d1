"""Plain-text tables that are never wrapped or truncated, so that piped output keeps every digit."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

from rich.cells import cell_len, set_cell_size


def text_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """Format rows as left-aligned columns under an underlined header."""
    lines = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip_longest(*lines, fillvalue="")]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("  ".join(map(set_cell_size, line, widths)).rstrip() for line in lines)
