"""Format a table as plain text, Markdown, LaTeX or CSV. Text is escaped, so it is never read as markup."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from oolong.common.iteration import batched
from oolong.common.table import text_table
from oolong.report.render.blocks import Entry, Number, PValue, Table, estimates_in
from oolong.report.statistics.bootstrap import Estimate

LONG_TEXT = 40  # characters; a column with longer cells wraps
PAGE_ROWS = 39  # the table rows that fit on a LaTeX page
FIT_TO_LINE = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "`": r"\textasciigrave{}"},
    **{"±": r"$\pm$", "†": r"\dag{}", "×": r"$\times$", "…": r"\ldots{}", "→": r"$\rightarrow$"},
    **{"−": "$-$", "\u2068": "", "\u2069": ""},  # the last two isolate right-to-left text in a browser
}


def plain(table: Table) -> str:
    return f"{table.title}\n{text_table(table.header, table.all_rows)}"


def markdown(table: Table) -> str:
    def escape(text: object) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(str(text).split()))

    def format_entry(entry: Entry) -> str:
        return str(entry) if isinstance(entry, PValue) else escape(entry)

    columns = zip(*(row for _, block in table.blocks for row in block), strict=True)
    rule = ["--:" if any(isinstance(entry, Number) for entry in column) else "---" for column in columns]
    rows = [[*map(escape, table.columns)], rule]
    for heading, block in table.blocks:
        if heading:
            rows.append([f"**{escape(heading)}**", *[""] * (len(rule) - 1)])
        rows += [[*map(format_entry, row)] for row in block]
    lines = (f"| {' | '.join(row)} |" for row in rows)
    return "\n\n".join(filter(None, [f"**{escape(table.title)}**", "\n".join(lines), escape(table.note)])) + "\n"


def escape_latex(text: object) -> str:
    escaped = "".join(_LATEX.get(character, character) for character in " ".join(str(text).split()))
    escaped = re.sub(r"-(?=-)", "-{}", escaped)  # two hyphens would make a dash
    return re.sub(r'(?<![^\s(])"(?=\S)', "``", escaped)  # a straight quote is set as a closing one


def latex(table: Table) -> str:
    """Return LaTeX that needs booktabs and graphicx. A wide table is scaled down, and a long one is split."""

    def format_entry(entry: Entry) -> str:
        if isinstance(entry, str):
            return escape_latex(entry)
        interval = rf" {{\scriptsize {entry.interval}}}" if entry.interval else ""
        digits = (entry.digits + interval).replace("%", r"\%").replace("-", "$-$")
        return digits + (rf"\textsuperscript{{{escape_latex(entry.marks)}}}" if entry.marks else "")

    wraps = wrapping_columns(table)
    wrapped = rf"p{{{0.7 / max(sum(wraps), 1):.2f}\linewidth}}"
    layout = "".join(wrapped if wrap else "l" for wrap in wraps)
    header, *rows = (" & ".join(map(format_entry, row)) + r" \\" for row in (table.header, *table.all_rows))
    if table.footer:
        rows[-1] = f"\\midrule\n{rows[-1]}"
    lines = []
    for i, part in enumerate(batched(rows, PAGE_ROWS // (3 if any(wraps) else 1))):
        caption = f"{table.title}{', continued' if i else ''}. {table.note}"
        lines += [r"\begin{table}", r"\centering\small", FIT_TO_LINE, rf"\begin{{tabular}}{{{layout}}}"]
        lines += [r"\toprule", header, r"\midrule", *part, r"\bottomrule"]
        lines += [r"\end{tabular}}", rf"\caption{{{escape_latex(caption)}}}", r"\end{table}"]
    return "\n".join(lines) + "\n"


def table_csv(table: Table) -> str:
    """Return the table as CSV. Numbers are not rounded, and their intervals and marks get columns of their own."""
    columns: list[list[object]] = []
    for i, (title, *entries) in enumerate(zip(table.header, *table.all_rows, strict=True)):
        if table.header.count(title) > 1:  # prefix a repeated `drop` or `relative` with the regime to its left
            distinct = [name for name in table.header[:i] if table.header.count(name) == 1]
            title = f"{distinct[-1] if distinct else i} {title}"
        columns.append([title, *(entry.value if isinstance(entry, Number) else entry for entry in entries)])
        estimates = [getattr(entry, "estimate", None) for entry in entries]
        for part in ("margin", "low", "high", "marks"):
            values = [getattr(source, part, None) for source in (entries if part == "marks" else estimates)]
            if any(value not in (None, "") for value in values):
                columns.append([f"{title} {part}", *values])
    columns.append(["stale", *(_is_stale(table, row) for row in table.all_rows)])
    header, *rows = zip(*columns, strict=True)
    return csv_text(header, rows)


def _is_stale(table: Table, row: Sequence[Entry]) -> bool:
    estimates = estimates_in(row)
    return any(estimate.is_stale for estimate in estimates) if estimates else table.is_stale


def estimates_csv(header: Sequence[str], rows: Iterable[tuple[Sequence[object], Estimate]]) -> str:
    """Return CSV with a row for each estimate, after its labels. `header` names the labels and then the estimate."""
    values = ([*labels, estimate.mean, estimate.low, estimate.high, estimate.is_stale] for labels, estimate in rows)
    return csv_text([*header, "low", "high", "stale"], values)


def csv_text(header: Sequence[object], rows: Iterable[Sequence[object]], delimiter: str = ",") -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    writer.writerows([*map(_escape_formula, row)] for row in (header, *rows))
    return text.getvalue()


def wrapping_columns(table: Table) -> list[bool]:
    """Return, for each column, whether it has text that is long enough to wrap."""
    columns = zip(*(row for _, block in table.blocks for row in block), strict=True)
    return [any(len(str(entry)) > LONG_TEXT for entry in column) for column in columns]


def _escape_formula(value: object) -> object:
    """Keep a spreadsheet from running a user's label as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
