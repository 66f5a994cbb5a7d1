"""Helpers that the sections share: grouping panels, turning cells into plotted points, and parts of captions."""

import math

from oolong.report.grouping import group_by
from oolong.report.render.blocks import ONE_SEED, Figure, legend, score_of
from oolong.report.render.drawing import Heading, Lines, Point, line_chart
from oolong.report.statistics.bootstrap import ALPHA, SHARES, Estimate
from oolong.report.statistics.panels import Cell, Panel, flags_of

MAX_SEPARATE = 4  # the most models and sizes that get their own figures; more than this are only shown side by side
MAX_NAMED = 3  # the most estimates that one sentence spells out
PERCENT = "z.1%"  # the format of every relative drop, so that one effect reads the same everywhere
SHARE_RANGE = f"between {SHARES[0]:.0%} and {SHARES[1]:.0%}"


def by_subject(panels: list[Panel]) -> list[list[Panel]]:
    """Group the panels by model and training size."""
    return list(group_by(panels, lambda panel: panel.subject).values())


def headline_panels(panels: list[Panel]) -> list[Panel]:
    """Return the first panel of each model and size: the mean of its tasks if it has one, or else its first task."""
    return [group[0] for group in by_subject(panels)]


def task_panels(panels: list[Panel]) -> list[Panel]:
    """Return the panel of each task's main evaluation set, leaving out the means of tasks."""
    return [panel for panel in panels if panel.main and len(panel.tasks) == 1]


def largest_sizes(panels: list[Panel]) -> list[Panel]:
    """Return each model's panels at its largest training size that has a score."""
    largest = []
    for sizes in group_by(by_subject(panels), lambda group: group[0].model).values():
        scored = [group for group in sizes if any(cell.score for panel in group for cell in panel.cells)] or sizes
        with_drops = [group for group in scored if any(cell.drop for panel in group for cell in panel.cells)] or scored
        largest += max(with_drops, key=lambda group: max(panel.examples for panel in group))
    return largest


def task_and_set(panel: Panel) -> tuple[str, str]:
    """Return the `task` and `eval_set` columns of a panel that has results. A mean of tasks has no set."""
    if len(panel.tasks) > 1:
        return panel.task, ""
    return panel.tasks[0], next(row["eval_set"] for cell in panel.cells for row in cell.rows)


def regime_phrase(regime: str) -> str:
    """Return the words that tell a regime from direct fine-tuning in a sentence, with a leading space."""
    return " after continued pretraining" if regime == "continued" else ""


def format_estimate(estimate: Estimate, style: str = "z.3f") -> str:
    """Return an estimate as a sentence gives it, with the sign and the digits that it has in a table."""
    one_seed = ONE_SEED if estimate.seeds == 1 else ""
    stale = ", stale" if estimate.is_stale else ""
    return f"{estimate.mean:{style}}{one_seed} (95% CI {estimate.low:{style}} to {estimate.high:{style}}{stale})"


def is_significant(p_value: float | None) -> bool:
    return p_value is not None and p_value < ALPHA


def star(p_value: float | None) -> str:
    return "*" if is_significant(p_value) else ""


def describe_direction(*panels: Panel) -> str:
    """Return, with a leading space, what a drop means where a lower score is better. Otherwise return ""."""
    metrics = dict.fromkeys(panel.metric_label for panel in panels if any(cell.sign < 0 for cell in panel.cells))
    return f" For {join_with_and(list(metrics))}, lower is better, so a rise counts as a drop." if metrics else ""


def to_point(estimate: Estimate | None, label: str = "") -> Point | None:
    return Point(estimate.mean, label, (estimate.low, estimate.high), estimate.by_seed) if estimate else None


def score_point(cell: Cell, label: str = "") -> Point:
    """Return the cell's score, labelled with its flags. Without a score, the value is NaN and the label says why."""
    point = to_point(cell.score, f"{label} {cell.flags}".strip())
    return point._replace(baseline=cell.baseline) if point else Point(math.nan, str(score_of(cell)))


def baseline_label(panel: Panel) -> str:
    """Return the baseline's name for a legend, in which a name such as "BM25" could pass for a model's."""
    return panel.baseline_name if "baseline" in panel.baseline_name else f"baseline: {panel.baseline_name}"


def score_axis(panel: Panel) -> str:
    return panel.metric_label + (" (lower is better)" if describe_direction(panel) else "")


def score_chart(heading: Heading, lines: Lines, x_label: str, panel: Panel, log: bool = False) -> Figure:
    """Return a line chart of scores, with the panel's metric and baseline."""
    return line_chart(
        heading,
        lines,
        x_label,
        score_axis(panel).replace(" (", "\n("),
        log=log,
        bounds=panel.bounds,
        baseline=panel.baseline,
        baseline_name=baseline_label(panel),
    )


def describe_flags(*panels: Panel) -> str:
    """Return the legend of the flags in these panels with a leading space, or "" if there are none."""
    return f" {legend(flags_of(cell for panel in panels for cell in panel.cells if cell.score))}".rstrip()


def describe_error_bars(*panels: Panel) -> str:
    """Return a caption for the error bars. It counts the seeds of the plotted estimates, so that it always matches."""
    seeds = sorted({cell.score.seeds for panel in panels for cell in panel.cells if cell.score})
    if seeds in ([], [1]):
        return "Error bars are 95% intervals over examples only, for one seed."
    count = f"{seeds[0]} to {seeds[-1]}" if len(seeds) > 1 else seeds[0]
    one_seed = " Where there is one seed, they are over examples only." if seeds[0] == 1 else ""
    return f"Error bars are 95% intervals over examples and {count} seeds.{one_seed} Each small dot is one seed."


def join_with_and(names: list[str], word: str = "and") -> str:
    """Return the names in the form "a, b and c"."""
    return f" {word} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
