"""The report as plain text."""

import textwrap

from oolong.common.table import text_table
from oolong.report import repairs
from oolong.report.comparison import compare, detailed
from oolong.report.summary import Panel, legend


def render(panels: list[Panel], repaired: dict[str, list[repairs.Outcome]], notes: list[str]) -> str:
    blocks = [textwrap.fill(note, 100) for note in notes]
    for comparison in compare(panels):
        sizes = [["", *(size for _, size in comparison.columns)]] if any(comparison.sizes) else []
        rows = [*sizes, *comparison.shown(), comparison.baselines()]
        names = ["model", *(f"{panel.task}, {panel.metric}" for panel in comparison.columns.values())]
        blocks.append(f"{comparison.title}\n{text_table(names, rows)}\n{textwrap.fill(comparison.explanation, 100)}")
    for panel in detailed(panels):
        header = ["condition", *(name for regime in panel.regimes for name in (regime, "drop", "relative"))]
        rows = [
            [name, *(text for cell in cells for text in cell.shown())] for name, cells in panel.by_condition().items()
        ]
        table = text_table(header, [*rows, [f"({panel.baseline_name})", f"{panel.baseline:.3f}"]])
        blocks.append(f"{panel.title}, {panel.metric}\n{table}")
        if found := repaired[panel.title]:
            blocks.append(text_table(repairs.HEADER, [outcome.shown() for outcome in found]))
    if any(cell.score and cell.score.margin is not None for panel in panels for cell in panel.cells):
        blocks.append("±: 95% interval over seeds" + (f"; {flags}" if (flags := legend(panels)) else ""))
    elif panels:
        blocks.append("One seed, so no intervals" + (f"; {flags}" if (flags := legend(panels)) else ""))
    return "\n\n".join(blocks)
