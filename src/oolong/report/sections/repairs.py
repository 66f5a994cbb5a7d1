"""The "Repairs" section: how much of a condition's drop each repair recovered."""

import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from oolong.config.labels import NO_REPAIR
from oolong.report.grouping import group_by
from oolong.report.render.blocks import INTERVAL_NOTE, Entry, Figure, Number, Section, Table, number, score_of
from oolong.report.render.drawing import Heading, Lines, Point, line_chart
from oolong.report.render.table_formats import csv_text
from oolong.report.results import Results
from oolong.report.sections.common import MAX_SEPARATE, SHARE_RANGE, describe_error_bars, headline_panels, to_point
from oolong.report.statistics.bootstrap import Estimate
from oolong.report.statistics.drops import recovered
from oolong.report.statistics.panels import Cell, Panel
from oolong.store.records import REPAIR

COLUMNS = (
    *("model", "task", "size", "condition", "repair", "regime", "blind"),
    *("score", "gap_closed", "by_token", "by_type", "read", "unit", "stale"),
)
HEADER = ["condition", "repair", "regime", "blind", "score", "gap closed", "map by token", "map by type", "text read"]
CAPTION = (
    "Gap closed is the repair's gain, as a share of the gap between the unrepaired and unshifted scores. It is blank "
    f"unless the gap is clearly above zero and the share is {SHARE_RANGE}. The map columns give the "
    "share of tokens, and of distinct tokens (types), that were mapped correctly. A blind repair sees only renumbered "
    "token ids. Every repair gets back the original special-token and token-type embeddings. "
    f"{INTERVAL_NOTE}"
)


@dataclass(frozen=True)
class RepairOutcome:
    """The result of one repair of one condition in one regime, averaged over seeds."""

    cell: Cell
    series: str  # the name of its line, which it shares with repairs that differ only in how much text they read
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

    def csv_row(self) -> list[object]:
        estimates = (self.cell.score, self.gap_closed)
        labels = [self.cell.condition, self.cell.repair, self.cell.regime, self.blind]
        means = [estimate.mean if estimate else None for estimate in estimates]
        is_stale = any(estimate.is_stale for estimate in estimates if estimate)
        return [*labels, *means, self.by_token, self.by_type, self.read, self.unit, is_stale]


def repairs(results: Results, panels: list[Panel]) -> Section:
    """Show a table for each panel that has repairs, and figures for the first few models and sizes."""
    headlines = headline_panels(panels)
    blocks: list[Table | Figure] = []
    csv_rows = []
    for panel in panels:
        if outcomes := repair_outcomes(panel, results):
            rows = [outcome.table_row() for outcome in outcomes]
            title = f"Repairs of {panel.title}"
            folded = panel not in headlines
            blocks.append(Table(f"repairs {panel.title}", title, HEADER, rows, CAPTION, folded=folded, printed=True))
            if panel in headlines[:MAX_SEPARATE]:
                blocks += _figures(panel, outcomes)
            csv_rows += [[panel.model, panel.task, panel.size, *outcome.csv_row()] for outcome in outcomes]
    return Section("Repairs", blocks, files={"repairs.csv": csv_text(COLUMNS, csv_rows)} if csv_rows else {})


def repair_outcomes(panel: Panel, results: Results) -> list[RepairOutcome]:
    """Return the outcome of each repaired cell in the panel."""
    outcomes = []
    for cell in (cell for cell in panel.cells if cell.repair != NO_REPAIR):
        records = results.distinct_upstream(cell.rows, REPAIR)
        accuracies = [record["accuracy"] for record in records if "accuracy" in record]
        outcome = RepairOutcome(
            cell,
            series=cell.with_regime(f"{cell.condition} + {results.manifest['repairs'][cell.repair]['series']}"),
            blind=results.manifest["repairs"][cell.repair]["blind"],
            gap_closed=recovered(panel, panel.cell(cell.condition, cell.regime), cell),
            by_token=_mean(accuracy["by_token"] for accuracy in accuracies),
            by_type=_mean(accuracy["by_type"] for accuracy in accuracies),
            read=_mean(record["read"] for record in records),
            unit=records[0]["unit"] if records else "",
        )
        outcomes.append(outcome)
    return outcomes


def _figures(panel: Panel, outcomes: list[RepairOutcome]) -> Iterator[Figure]:
    """Plot the gap closed and the map's accuracy against the text read, for repairs that differ only in that amount."""
    by_amount = sorted((each for each in outcomes if each.read), key=lambda each: each.read or 0)
    series = {name: group for name, group in group_by(by_amount, lambda each: each.series).items() if len(group) > 1}
    x_label = " or ".join(sorted({group[0].unit for group in series.values()})) + " read"
    closed: Lines = {}
    accuracy: Lines = {}
    for name, group in series.items():
        for each in group:
            if point := to_point(each.gap_closed):
                closed.setdefault(name, []).append((each.read or 0, point))
            if each.by_token is not None:
                accuracy.setdefault(name, []).append((each.read or 0, Point(each.by_token)))
    for lines, y_label, caption, baseline in (
        (closed, "gap closed", describe_error_bars(panel), 0),
        (accuracy, "the map's accuracy", "Weighted by token frequency.", None),
    ):
        if lines:
            heading = Heading(f"repairs {panel.title} {y_label}", f"{panel.title}: {y_label}", caption)
            yield line_chart(
                heading, lines, x_label, y_label, log=True, percent=True, baseline=baseline, baseline_name="no repair"
            )


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.fmean(known) if known else None
