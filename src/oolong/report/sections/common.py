"""What the sections share."""

import math

from oolong.report.blocks import Number, legend, score_of
from oolong.report.bootstrap import Estimate
from oolong.report.drawing import Point
from oolong.report.summary import Cell, Panel

MOST_DRAWN = 4  # models and sizes with figures of their own; more are seen side by side
INTERVALS = "95% intervals"


def by_subject(panels: list[Panel]) -> list[list[Panel]]:
    """The panels of each model and size. The first of each is its headline: the mean of its tasks, or its one task."""
    groups: dict[str, list[Panel]] = {}
    for panel in panels:
        groups.setdefault(panel.subject, []).append(panel)
    return list(groups.values())


def headlines(panels: list[Panel]) -> list[Panel]:
    return [group[0] for group in by_subject(panels)]


def point(estimate: Estimate | None, label: str = "") -> Point | None:
    return estimate and Point(estimate.mean, estimate.margin, label)


def marked(cell: Cell, label: str = "") -> Point:
    """With its marks in its label, or with no value and the reason."""
    return point(cell.score, f"{label} {cell.flags}".strip()) or Point(math.nan, 0, str(score_of(cell)))


def marks_in(*panels: Panel) -> str:
    flags = "".join(cell.flags for panel in panels for cell in panel.cells if cell.score)
    return f" {legend([[Number(0, marks=flags)]])}".rstrip()


def error_bars(*panels: Panel) -> str:
    """Said from the estimates that are drawn, so it can't be said wrongly."""
    seeds = sorted({cell.score.seeds for panel in panels for cell in panel.cells if cell.score})
    if seeds in ([], [1]):
        return f"Lines are {INTERVALS} over examples alone, for one seed."
    counted = f"{seeds[0]} to {seeds[-1]}" if len(seeds) > 1 else seeds[0]
    alone = " With one seed, they are over examples alone." if seeds[0] == 1 else ""
    return f"Lines are {INTERVALS} over examples and {counted} seeds.{alone}"


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
