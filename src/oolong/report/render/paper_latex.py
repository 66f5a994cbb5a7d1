"""Write the main table and figure as LaTeX floats, and estimate how much of a page a table takes."""

import math
import textwrap
from collections.abc import Iterator, Sequence

import regex
from rich.cells import cell_len

from oolong.report.render.blocks import Entry, Figure, Number, Table
from oolong.report.render.table_formats import FIT_TO_LINE, escape_latex

# Lengths are in points, as the article class sets them.
PAGE_WIDTH = 345
PAGE_HEIGHT = 545
COLUMN_WIDTH = 229
MIN_SCALE = 0.9  # a table may be scaled down this much to fit a column
ROW_HEIGHTS = {"footnotesize": 9.2, "scriptsize": 8.2}  # the smaller font is for a table that needs it to fit a page
RULE_HEIGHT = 5
CAPTION_LINE_HEIGHT = 12
CAPTION_LETTER_WIDTH = 4.6
LETTER_WIDTH = 4.3
SMALL_LETTER_WIDTH = 3.6  # of an interval or a mark
GAP = 8  # between columns
HEADING_LETTERS, LABEL_LETTERS, HEADER_LETTERS = 60, 32, 12  # longer text is broken into lines
_OTHER_SCRIPTS = regex.compile(r"[^\x00-\u017f±†×−…→’]")


def fits_height(table: Table, line_width: float = PAGE_WIDTH, font: str = "scriptsize") -> bool:
    return _height(table, line_width, font) <= PAGE_HEIGHT


def table_float(table: Table) -> str:
    """Return a table that takes one column of a two-column paper if it is small, and else the page's width."""
    columns = list(zip(*table.all_rows, strict=True))[2:]
    has_intervals = [any(isinstance(entry, Number) and entry.interval for entry in column) for column in columns]
    # A number, its marks and its interval each have a column, so that the digits line up.
    layout = "".join(r"r@{}l@{\ }r" if has_interval else "r@{}l" for has_interval in has_intervals)

    def cells(entries: Sequence[Entry], is_header: bool = False) -> str:
        label, *numbers = entries
        parts = [_stacked(str(label), LABEL_LETTERS, "b" if is_header else "t", "l")]
        for entry, has_interval in zip(numbers, has_intervals, strict=True):
            if isinstance(entry, Number):
                marks = rf"\textsuperscript{{{escape_latex(entry.marks)}}}" if entry.marks else ""
                interval = rf"{{\scriptsize {_signed(entry.interval)}}}" if entry.interval else ""
                parts += [_signed(entry.digits), marks, interval][: 2 + has_interval]
            else:
                text = "$p$" if is_header and entry == "p" else _stacked(entry, HEADER_LETTERS, "b", "c")
                parts.append(rf"\multicolumn{{{2 + has_interval}}}{{{'c' if has_interval else 'r'}}}{{{text}}}")
        return " & ".join(parts) + r" \\"

    span = 1 + sum(2 + has_interval for has_interval in has_intervals)
    lines = [r"\toprule", cells(table.columns, is_header=True)]
    for heading, rows in table.blocks:
        lines.append(r"\midrule")
        if heading:
            lines.append(rf"\multicolumn{{{span}}}{{l}}{{\itshape {_stacked(heading, HEADING_LETTERS, 't', 'l')}}} \\")
        lines += map(cells, rows)
    font = "footnotesize" if fits_height(table, font="footnotesize") else "scriptsize"
    body = [rf"\setlength{{\tabcolsep}}{{{GAP // 2}pt}}", r"\renewcommand{\arraystretch}{0.95}"]
    body.append(rf"{{\{font}{FIT_TO_LINE}")
    body += [rf"\begin{{tabular}}{{l{layout}}}", *lines, r"\bottomrule", r"\end{tabular}}\par}"]
    is_small = width(table) * MIN_SCALE <= COLUMN_WIDTH and fits_height(table, COLUMN_WIDTH, font)
    return _float("table", is_small, body, table.title, table.note, f"tab:{table.name}", "booktabs and graphicx")


def figure_float(figure: Figure, path: str) -> str:
    """Return a figure that includes the file at `path`."""
    image = rf"\includegraphics[width=\linewidth,height=0.65\textheight,keepaspectratio]{{{path}}}"
    return _float("figure", figure.fits_column, [image], figure.title, figure.caption, f"fig:{figure.name}", "graphicx")


def _float(kind: str, is_small: bool, body: list[str], title: str, caption: str, label: str, packages: str) -> str:
    name = kind if is_small else f"{kind}*"
    # A long name in a narrow caption may break after its punctuation.
    text = regex.sub(r"(\\_|[/:+@])(?=\p{L})", r"\1\\allowbreak{}", escape_latex(f"{title}. {caption}"))
    lines = [rf"\begin{{{name}}}[tp]", r"\centering", *body]
    lines += [rf"\caption{{{text}}}", rf"\label{{{label}}}", rf"\end{{{name}}}"]
    engine = ", and XeLaTeX or LuaLaTeX with a font for its letters" if any(map(_OTHER_SCRIPTS.search, lines)) else ""
    return "\n".join([f"% This {kind} needs {packages}{engine}.", *lines, ""])


def _signed(digits: str) -> str:
    return digits.replace("-", "$-$").replace("<", "$<$")


def _lines(text: str, letters: int) -> list[str]:
    return textwrap.wrap(text, letters, break_long_words=False) or [""]


def _stacked(text: str, letters: int, vertical: str, horizontal: str) -> str:
    """Return the text for a cell, in several lines if it is long."""
    first, *others = map(escape_latex, _lines(text, letters))
    if not others:
        return first
    lines = r"\\".join([first, *others])
    return rf"\begin{{tabular}}[{vertical}]{{@{{}}{horizontal}@{{}}}}{lines}\end{{tabular}}"


def width(table: Table) -> float:
    """Estimate the table's width in points."""

    def text_width(text: str, letters: int) -> float:
        return LETTER_WIDTH * max(map(cell_len, _lines(text, letters)))

    def widths(column: Sequence[Entry]) -> Iterator[float]:
        yield from (text_width(entry, HEADER_LETTERS) for entry in column if isinstance(entry, str))
        if numbers := [entry for entry in column if isinstance(entry, Number)]:
            small = max(len(each.marks) for each in numbers) + max(len(each.interval) for each in numbers)
            yield LETTER_WIDTH * max(len(each.digits) for each in numbers) + SMALL_LETTER_WIDTH * small

    headings, labels, *columns = zip(table.header, *table.all_rows, strict=True)
    total = max(text_width(str(label), LABEL_LETTERS) for label in labels)
    total += sum(max(widths(column)) + GAP for column in columns)
    return GAP + max(total, *(text_width(str(heading), HEADING_LETTERS) for heading in headings))


def _height(table: Table, line_width: float, font: str) -> float:
    """Estimate the height of the table and its caption in points."""
    lines = max(len(_lines(title, HEADER_LETTERS)) for title in table.header[2:])
    for heading, rows in table.blocks:
        lines += len(_lines(heading, HEADING_LETTERS)) if heading else 0
        lines += sum(len(_lines(str(row[0]), LABEL_LETTERS)) for row in rows)
    # One more line allows for the table's number, and for a warning of stale runs.
    caption_lines = 1 + math.ceil(CAPTION_LETTER_WIDTH * cell_len(table.title + table.note) / line_width)
    return lines * ROW_HEIGHTS[font] + (len(table.blocks) + 3) * RULE_HEIGHT + caption_lines * CAPTION_LINE_HEIGHT
