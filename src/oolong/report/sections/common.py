"""Helpers that the sections share: grouping panels, turning cells into plotted points, and parts of captions."""

import math

from oolong.report.blocks import Number, legend, score_of
from oolong.report.bootstrap import Estimate
from oolong.report.drawing import Point
from oolong.report.summary import Cell, Panel

MAX_SEPARATE = 4  # the most models and sizes that get their own figures; more than this are only shown side by side
MARGIN_NOTE = "± is half the width of a 95% interval."


def by_subject(panels: list[Panel]) -> list[list[Panel]]:
    """Group the panels by model and training size."""
    groups: dict[str, list[Panel]] = {}
    for panel in panels:
        groups.setdefault(panel.subject, []).append(panel)
    return list(groups.values())


def headline_panels(panels: list[Panel]) -> list[Panel]:
    """Return the first panel of each model and size: the mean of its tasks if it has one, or else its first task."""
    return [group[0] for group in by_subject(panels)]


def task_panels(panels: list[Panel]) -> list[Panel]:
    """Return the panel of each task's main evaluation set, leaving out the means of tasks."""
    return [panel for panel in panels if panel.main and len(panel.tasks) == 1]


def to_point(estimate: Estimate | None, label: str = "") -> Point | None:
    return estimate and Point(estimate.mean, estimate.margin, label)


def score_point(cell: Cell, label: str = "") -> Point:
    """Return the cell's score, labelled with its flags. Without a score, the value is NaN and the label says why."""
    return to_point(cell.score, f"{label} {cell.flags}".strip()) or Point(math.nan, 0, str(score_of(cell)))


def describe_flags(*panels: Panel) -> str:
    """Return the legend of the flags in these panels with a leading space, or "" if there are none."""
    flags = "".join(cell.flags for panel in panels for cell in panel.cells if cell.score)
    return f" {legend([[Number(0, marks=flags)]])}".rstrip()


def describe_error_bars(*panels: Panel) -> str:
    """Return a caption for the error bars. It counts the seeds of the plotted estimates, so that it always matches."""
    seeds = sorted({cell.score.seeds for panel in panels for cell in panel.cells if cell.score})
    if seeds in ([], [1]):
        return "Error bars are 95% intervals over examples only, for one seed."
    count = f"{seeds[0]} to {seeds[-1]}" if len(seeds) > 1 else seeds[0]
    one_seed = " Where there is one seed, they are over examples only." if seeds[0] == 1 else ""
    return f"Error bars are 95% intervals over examples and {count} seeds.{one_seed}"


def join_with_and(names: list[str]) -> str:
    """Return the names in the form "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
