"""What each repair won back."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from oolong.config.labels import NO_REPAIR
from oolong.report import drawing
from oolong.report.blocks import Entry, Figure, Number, Section, Table, number, score_of
from oolong.report.bootstrap import Estimate, Sample
from oolong.report.formats import csv_text
from oolong.report.results import Results
from oolong.report.sections.common import MOST_DRAWN, error_bars, headlines, point
from oolong.report.summary import Cell, Panel

HEADER = ["condition", "repair", "regime", "blind", "score", "gap closed", "map, by token", "by type", "text read"]
EXPLANATION = (
    "Gap closed: the gain over no repair, as a share of the distance from no repair to the control, on the seeds "
    "that have all three; it needs a gap that is clearly above zero. A blind repair sees only renumbered ids. Every "
    "repair gets the special tokens' rows and the token types back."
)


@dataclass(frozen=True)
class Outcome:
    cell: Cell
    series: str
    blind: bool
    closed: Estimate | None
    by_token: float | None
    by_type: float | None
    read: float | None
    unit: str

    def shown(self) -> list[Entry]:
        names = [self.cell.condition, self.cell.repair, self.cell.regime, "yes" if self.blind else "no"]
        closed = Number.of(self.closed, "z.0%", self.cell.flags) if self.closed else ""
        shares = [number(share, ".1%") for share in (self.by_token, self.by_type)]
        return [*names, score_of(self.cell), closed, *shares, f"{self.read:,.0f} {self.unit}" if self.read else ""]


def repairs(results: Results, panels: list[Panel]) -> Section:
    heads, blocks = headlines(panels), list[Table | Figure]()
    for panel in panels:
        if found := outcomes(panel, results):
            rows, name = [each.shown() for each in found], f"repairs {panel.title}"
            blocks.append(
                Table(
                    name,
                    f"Repairs of {panel.title}",
                    HEADER,
                    rows,
                    EXPLANATION,
                    folded=panel not in heads,
                    printed=True,
                )
            )
            blocks += _figures(panel, found) if panel in heads[:MOST_DRAWN] else ()
    return Section("Repairs", blocks)


def outcomes(panel: Panel, results: Results) -> list[Outcome]:
    found = []
    for cell in (cell for cell in panel.cells if cell.repair != NO_REPAIR):
        control, broken = (panel.cell(name, cell.regime) for name in (panel.control, cell.condition))
        closed = gap_closed(control.merit, broken.merit, cell.merit) if control and broken else None
        records = list(
            {each["key"]: each for row in cell.rows for each in results.upstream(row["key"], "repair")}.values()
        )
        accuracies, about = [record.get("accuracy", {}) for record in records], results.manifest["repairs"][cell.repair]
        by_token, by_type = (_mean(accuracies, key) for key in ("by_token", "by_type"))
        read, unit = _mean(records, "read"), records[0]["unit"] if records else ""
        found.append(Outcome(cell, about["series"], about["blind"], closed, by_token, by_type, read, unit))
    return found


def gap_closed(control: Sample, broken: Sample, repaired: Sample) -> Estimate | None:
    """A ratio of means. Its interval is by the delta method, which needs a gap that is clearly above zero."""
    gap, gain = (control - broken).on_seeds_of(repaired), (repaired - broken).on_seeds_of(control)
    if (size := gap.estimate()) is None or size.mean <= size.margin:
        return None
    share = gain.mean / gap.mean
    return ((gain - gap * share) * (1 / gap.mean)).plus(share).estimate()


def repairs_csv(results: Results, panels: list[Panel]) -> str | None:
    header = "model task size condition repair regime blind score gap_closed by_token by_type read unit"
    rows = [
        [
            *(panel.model, panel.task, panel.size, each.cell.condition, each.cell.repair, each.cell.regime, each.blind),
            *(estimate and estimate.mean for estimate in (each.cell.score, each.closed)),
            *(each.by_token, each.by_type, each.read, each.unit),
        ]
        for panel in panels
        for each in outcomes(panel, results)
    ]
    return csv_text(header.split(), rows) if rows else None


def _figures(panel: Panel, found: list[Outcome]) -> Iterator[Figure]:
    """For outcomes that differ only in how much text was read."""
    series: dict[str, list[Outcome]] = {}
    for outcome in sorted((each for each in found if each.read), key=lambda each: each.read or 0):
        regime = f", {outcome.cell.regime}" * (len(panel.regimes) > 1)
        series.setdefault(f"{outcome.cell.condition} + {outcome.series}{regime}", []).append(outcome)
    series = {name: own for name, own in series.items() if len(own) > 1}
    across = " or ".join(sorted({own[0].unit for own in series.values()})) + " read"
    for up, caption, value in (
        ("gap closed", error_bars(panel), lambda each: point(each.closed)),
        (
            "the map's accuracy",
            "By running token.",
            lambda each: each.by_token is not None and drawing.Point(each.by_token),
        ),
    ):
        lines = {
            name: line for name, own in series.items() if (line := [(e.read or 0, p) for e in own if (p := value(e))])
        }
        if lines:
            draw = partial(drawing.lines, series=lines, across=across, up=up, log=True, share=True)
            yield Figure(
                f"repairs {panel.title} {up}", f"{panel.title}: {up}", caption, drawing.lines_height(lines), draw
            )


def _mean(records: list[dict[str, Any]], key: str) -> float | None:
    values = [record[key] for record in records if record.get(key) is not None]
    return statistics.fmean(values) if values else None
