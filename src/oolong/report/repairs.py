"""What each repair won back."""

import statistics
from dataclasses import dataclass
from typing import Any

from oolong.report.results import Results, csv_text, repair_behind
from oolong.report.summary import Cell, Estimate, Panel
from oolong.study.repairs import NONE

HEADER = ["condition", "repair", "regime", "blind", "score", "gap closed", "map, by token", "by type", "text read"]
EXPLANATION = (
    "Gap closed: the gain over no repair, as a share of the distance from no repair to the control, on the seeds "
    "that have all three; it needs a control that scores higher. A blind repair sees only renumbered ids. Every "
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

    def shown(self) -> list[str]:
        closed = "" if self.closed is None else f"{self.closed.mean:z.0%}"
        closed += f" ±{self.closed.margin:.0%}" if self.closed and self.closed.margin is not None else ""
        shares = ["" if share is None else f"{share:.1%}" for share in (self.by_token, self.by_type)]
        names = [self.cell.condition, self.cell.repair, self.cell.regime, "yes" if self.blind else "no"]
        return [*names, self.cell.shown()[0], closed, *shares, f"{self.read:,.0f} {self.unit}" if self.read else ""]


def outcomes(panel: Panel, results: Results) -> list[Outcome]:
    scores = {(cell.condition, cell.repair, cell.regime): cell.by_seed for cell in panel.cells}
    found = []
    for cell in (cell for cell in panel.cells if cell.repair != NONE):
        control, broken = (scores.get((name, NONE, cell.regime), {}) for name in (results.control, cell.condition))
        keys = {
            repair_behind(row["key"], results.records)
            for row in results.rows
            if (row["title"], row["condition"], row["repair"]) == (panel.model, cell.condition, cell.repair)
            and row["task"] in panel.tasks
        }
        records = [results.records[key] for key in sorted(filter(None, keys))]
        about = results.manifest["repairs"][cell.repair]
        found.append(
            Outcome(
                *(cell, about["series"], about["blind"], gap_closed(control, broken, cell.by_seed)),
                by_token=_mean([record.get("accuracy", {}) for record in records], "by_token"),
                by_type=_mean([record.get("accuracy", {}) for record in records], "by_type"),
                read=_mean(records, "read"),
                unit=records[0]["unit"] if records else "",
            )
        )
    return found


def gap_closed(control: dict[int, float], broken: dict[int, float], repaired: dict[int, float]) -> Estimate | None:
    """A ratio of means over seeds. Its interval is by the delta method."""
    seeds = [seed for seed in repaired if seed in control and seed in broken]
    gaps, gains = ([scores[seed] - broken[seed] for seed in seeds] for scores in (control, repaired))
    if sum(gaps) <= 0:
        return None
    share, mean_gap = sum(gains) / sum(gaps), statistics.fmean(gaps)
    return Estimate.over(share + (gain - share * gap) / mean_gap for gain, gap in zip(gains, gaps, strict=True))


def to_csv(panels: list[Panel], found: dict[str, list[Outcome]]) -> str:
    header = "model task size condition repair regime blind score gap_closed by_token by_type read unit"
    rows = (
        [
            *(panel.model, panel.task, panel.size, each.cell.condition, each.cell.repair, each.cell.regime, each.blind),
            *(estimate and estimate.mean for estimate in (each.cell.score, each.closed)),
            *(each.by_token, each.by_type, each.read, each.unit),
        ]
        for panel in panels
        for each in found[panel.title]
    )
    return csv_text(header.split(), rows)


def curves(found: list[Outcome]) -> dict[str, list[Outcome]]:
    """The outcomes that differ only in how much text was read."""
    series: dict[str, list[Outcome]] = {}
    for outcome in sorted((each for each in found if each.read), key=lambda each: each.read or 0):
        series.setdefault(f"{outcome.cell.condition} + {outcome.series}, {outcome.cell.regime}", []).append(outcome)
    return {name: points for name, points in series.items() if len(points) > 1}


def _mean(records: list[dict[str, Any]], key: str) -> float | None:
    values = [record[key] for record in records if record.get(key) is not None]
    return statistics.fmean(values) if values else None
