"""The "Repairs" section: how much of a condition's drop each repair recovered."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from oolong.config.labels import NO_REPAIR
from oolong.report.render.blocks import INTERVAL_NOTE, Entry, Figure, Number, Section, Table, number, score_of
from oolong.report.render.drawing import Point, line_chart
from oolong.report.render.table_formats import csv_text
from oolong.report.results import Results
from oolong.report.sections.common import MAX_SEPARATE, describe_error_bars, headline_panels, to_point
from oolong.report.statistics.bootstrap import Estimate, gap_closed
from oolong.report.statistics.summary import Cell, Panel

HEADER = ["condition", "repair", "regime", "blind", "score", "gap closed", "map by token", "map by type", "text read"]
CAPTION = (
    "Gap closed is the repair's gain, as a share of the gap between the unrepaired and unshifted scores. It is blank "
    "unless the gap is clearly above zero and the share is between -100% and 150%. The map columns give the "
    "share of tokens, and of distinct tokens (types), that were mapped correctly. A blind repair sees only renumbered "
    "token ids. Every repair gets back the original special-token and token-type embeddings. "
    f"{INTERVAL_NOTE}"
)


@dataclass(frozen=True)
class RepairOutcome:
    """The result of one repair of one condition in one regime, averaged over seeds."""

    cell: Cell
    series: str  # the name shared by repairs that differ only in how much text they read
    blind: bool
    gap_closed: Estimate | None
    by_token: float | None  # the map's accuracy, weighted by each token's frequency
    by_type: float | None  # the map's accuracy, counting each distinct token once
    read: float | None  # how much target text the repair read
    unit: str  # of `read`: "tokens" or "words"

    def table_row(self) -> list[Entry]:
        names = [self.cell.condition, self.cell.repair, self.cell.regime, "yes" if self.blind else "no"]
        closed = Number.of(self.gap_closed, "z.0%", self.cell.flags) if self.gap_closed else ""
        accuracies = [number(share, ".1%") for share in (self.by_token, self.by_type)]
        return [*names, score_of(self.cell), closed, *accuracies, f"{self.read:,.0f} {self.unit}" if self.read else ""]


def repairs(results: Results, panels: list[Panel]) -> Section:
    """Show a table for each panel that has repairs, and figures for the first few models and sizes."""
    headlines, blocks = headline_panels(panels), list[Table | Figure]()
    for panel in panels:
        if outcomes := repair_outcomes(panel, results):
            rows, title = [outcome.table_row() for outcome in outcomes], f"Repairs of {panel.title}"
            folded = panel not in headlines
            blocks.append(Table(f"repairs {panel.title}", title, HEADER, rows, CAPTION, folded=folded, printed=True))
            blocks += _figures(panel, outcomes) if panel in headlines[:MAX_SEPARATE] else ()
    return Section("Repairs", blocks)


def repair_outcomes(panel: Panel, results: Results) -> list[RepairOutcome]:
    """Return the outcome of each repaired cell in the panel."""
    outcomes = []
    for cell in (cell for cell in panel.cells if cell.repair != NO_REPAIR):
        control, shifted = (panel.cell(name, cell.regime) for name in (panel.control, cell.condition))
        closed = None
        if control and shifted and shifted.drop and cell.drop:  # then all three have the same seeds
            closed = gap_closed(
                control.higher_is_better_scores, shifted.higher_is_better_scores, cell.higher_is_better_scores
            )
        records, repair = results.distinct_upstream(cell.rows, "repair"), results.manifest["repairs"][cell.repair]
        accuracies = [record.get("accuracy", {}) for record in records]
        by_token, by_type = (_mean(accuracies, key) for key in ("by_token", "by_type"))
        read, unit = _mean(records, "read"), records[0]["unit"] if records else ""
        outcomes.append(RepairOutcome(cell, repair["series"], repair["blind"], closed, by_token, by_type, read, unit))
    return outcomes


def repairs_csv(results: Results, panels: list[Panel]) -> str | None:
    """Return the text of repairs.csv, or None if the study has no repairs."""
    header = "model task size condition repair regime blind score gap_closed by_token by_type read unit"
    rows = []
    for panel in panels:
        for outcome in repair_outcomes(panel, results):
            cell = outcome.cell
            labels = panel.model, panel.task, panel.size, cell.condition, cell.repair, cell.regime, outcome.blind
            means = (estimate and estimate.mean for estimate in (cell.score, outcome.gap_closed))
            rows.append([*labels, *means, outcome.by_token, outcome.by_type, outcome.read, outcome.unit])
    return csv_text(header.split(), rows) if rows else None


def _figures(panel: Panel, outcomes: list[RepairOutcome]) -> Iterator[Figure]:
    """Plot the gap closed and the map's accuracy against the text read, for repairs that differ only in that amount."""
    series: dict[str, list[RepairOutcome]] = {}
    for outcome in sorted((o for o in outcomes if o.read), key=lambda o: o.read or 0):
        regime = f", {outcome.cell.regime}" * (len(panel.regimes) > 1)
        series.setdefault(f"{outcome.cell.condition} + {outcome.series}{regime}", []).append(outcome)
    series = {name: group for name, group in series.items() if len(group) > 1}
    x_label = " or ".join(sorted({group[0].unit for group in series.values()})) + " read"
    for y_label, caption, point_of in (
        ("gap closed", describe_error_bars(panel), lambda o: to_point(o.gap_closed)),
        ("the map's accuracy", "Weighted by token frequency.", lambda o: o.by_token is not None and Point(o.by_token)),
    ):
        lines = {name: [(o.read or 0, p) for o in group if (p := point_of(o))] for name, group in series.items()}
        if lines := {name: line for name, line in lines.items() if line}:
            name, title = f"repairs {panel.title} {y_label}", f"{panel.title}: {y_label}"
            yield line_chart(name, title, caption, lines, x_label, y_label, log=True, percent=True)


def _mean(records: list[dict[str, Any]], key: str) -> float | None:
    values = [record[key] for record in records if record.get(key) is not None]
    return statistics.fmean(values) if values else None
