"""A table as plain text, Markdown, LaTeX and CSV. In each, a user's text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from oolong.common.iteration import batched
from oolong.common.table import text_table
from oolong.report.blocks import Entry, Number, Table

LONG_TEXT = 40  # characters; a column with longer cells wraps
PAGE_ROWS = 39
_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "`": r"\textasciigrave{}"},
    **{"±": r"$\pm$", "†": r"\dag{}", "×": r"$\times$", "…": r"\ldots{}", "-": "-{}"},
    **{"→": r"$\rightarrow$"},
}


def plain(table: Table) -> str:
    return f"{table.title}\n{text_table(table.header, table.all_rows)}"


def markdown(table: Table) -> str:
    def escaped(text: object) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(str(text).split()))

    rule = ["--:" if numeric else "---" for numeric in numeric_columns(table)]
    rows = [[*map(escaped, table.header)], rule, *([*map(escaped, row)] for row in table.all_rows)]
    lines = (f"| {' | '.join(row)} |" for row in rows)
    return "\n\n".join(filter(None, [f"**{escaped(table.title)}**", "\n".join(lines), escaped(table.note)])) + "\n"


def latex(table: Table) -> str:
    """For a document that loads booktabs and graphicx. A wide table is scaled down, and a long one split."""

    def escaped(text: object) -> str:
        return "".join(_LATEX.get(character, character) for character in " ".join(str(text).split()))

    def written(entry: Entry) -> str:
        if isinstance(entry, str):
            return escaped(entry)
        value = format(entry.value, entry.style).replace("%", r"\%").replace("-", "$-$")
        margin = "" if entry.margin is None else rf" {{\scriptsize {escaped('±' + format(entry.margin, entry.style))}}}"
        return value + margin + (rf"\textsuperscript{{{escaped(entry.marks)}}}" if entry.marks else "")

    wraps = wrapping_columns(table)
    wrapped = rf"p{{{0.7 / max(sum(wraps), 1):.2f}\linewidth}}"
    layout = "".join(wrapped if wrap else "l" for wrap in wraps)
    header, *rows = (" & ".join(map(written, row)) + r" \\" for row in (table.header, *table.all_rows))
    if table.footer:
        rows[-1] = f"\\midrule\n{rows[-1]}"
    lines = []
    for i, part in enumerate(batched(rows, PAGE_ROWS // (3 if any(wraps) else 1))):
        caption = f"{table.title}, continued." if i else f"{table.title}. {table.note}"
        lines += [
            *(
                r"\begin{table}",
                r"\centering\small",
                r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            ),
            *(rf"\begin{{tabular}}{{{layout}}}", r"\toprule", header, r"\midrule", *part, r"\bottomrule"),
            *(r"\end{tabular}}", rf"\caption{{{escaped(caption)}}}", r"\end{table}"),
        ]
    return "\n".join(lines) + "\n"


def table_csv(table: Table) -> str:
    """Numbers are not rounded, and a margin and marks get columns of their own."""
    columns: list[list[object]] = []
    for i, (title, *entries) in enumerate(zip(table.header, *table.all_rows, strict=True)):
        if table.header.count(title) > 1:  # `drop` and `relative` belong to the regime before them
            title = f"{next((name for name in table.header[i::-1] if table.header.count(name) == 1), i)} {title}"
        columns.append([title, *(each.value if isinstance(each, Number) else each for each in entries)])
        for part in ("margin", "marks"):
            values = [getattr(each, part, None) for each in entries]
            if any(value not in (None, "") for value in values):
                columns.append([f"{title} {part}", *values])
    header, *rows = zip(*columns, strict=True)
    return csv_text(header, rows)


def csv_text(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([*map(_as_text, row)] for row in (header, *rows))
    return text.getvalue()


def numeric_columns(table: Table) -> list[bool]:
    return [any(isinstance(row[i], Number) for row in table.all_rows) for i in range(len(table.header))]


def wrapping_columns(table: Table) -> list[bool]:
    return [any(len(str(row[i])) > LONG_TEXT for row in table.all_rows) for i in range(len(table.header))]


def _as_text(value: object) -> object:
    """Keep a spreadsheet from running a user's label as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
