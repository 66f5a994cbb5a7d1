"""How each drop changes with the training size: its least-squares slope against the size's logarithm to base 2.

A slope is a weighted sum of scores, so it is paired by seed and by example across conditions and sizes.
"""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from oolong.report.grouping import group_by
from oolong.report.results import floor_of
from oolong.report.statistics.bootstrap import ALPHA, Estimate, Sample, corrected_p_values
from oolong.report.statistics.panels import NEAR_BASELINE, Cell, Panel, flags_of
from oolong.tasks.kinds.registry import get_kind


class Pair(NamedTuple):
    """A cell that has a drop, and its control, at one size."""

    examples: int
    control: Cell
    cell: Cell

    @property
    def drop(self) -> Sample:
        return self.control.higher_is_better_scores - self.cell.higher_is_better_scores

    @property
    def lead(self) -> Sample:
        """How much better the control is than a model that has learnt nothing."""
        control = self.control
        floor = statistics.fmean(map(floor_of, control.outcomes))
        return control.sample.plus(-floor) * control.sign

    @property
    def can_drop(self) -> bool:
        """Whether the control has anything to lose. Otherwise the drop is near zero, whatever the shift."""
        return has_learnt(self.control) and self.lead.mean > 0

    @property
    def share_lost(self) -> Sample:
        """The drop as a share of the lead, linearised by the delta method."""
        lead = self.lead
        share = self.drop.mean / lead.mean
        return ((self.drop - lead * share) * (1 / lead.mean)).plus(share)


@dataclass(frozen=True)
class Trend:
    """The change in one cell's drop for each doubling of the size. It is positive if the drop grows."""

    cell: Cell  # at any size; it gives the condition, the repair and the regime
    pairs: Sequence[Pair] = ()  # one for each size that has a drop, smallest first; none for a mean of tasks
    fitted: Sequence[Pair] = ()  # those that the slope comes from
    slope: Sample | None = None
    share_slope: Sample | None = None  # of `Pair.share_lost`
    starts_at_baseline: bool = False  # at the first of those, the control has learnt, but trails a rival baseline
    flags: str = ""
    p_value: float | None = None  # after Holm's correction within its `Curves`; None if untestable

    @cached_property
    def estimate(self) -> Estimate | None:
        return self.slope.estimate() if self.slope else None

    @property
    def is_significant(self) -> bool:
        return self.p_value is not None and self.p_value < ALPHA

    @property
    def may_follow_lead(self) -> bool:
        """Whether the drop grows, but perhaps only with the control's lead, which caps it."""
        share = self.share_slope.estimate() if self.share_slope else None
        return bool(self.estimate and self.estimate.low > 0 and share and (share.low <= 0 or self.starts_at_baseline))


class Curves(NamedTuple):
    """The trends of one model on one evaluation set, or on the mean of several tasks."""

    panels: list[Panel]  # by size, smallest first
    trends: list[Trend]

    @property
    def panel(self) -> Panel:
        """A panel that has results, which gives the model, the task and the metric."""
        return max(self.panels, key=lambda panel: any(cell.rows for cell in panel.cells))


def has_learnt(cell: Cell) -> bool:
    """Return whether it beats a model that has learnt nothing. It need not beat a rival, such as a table of tags."""
    if _knows_floor(cell):
        return not cell.at_baseline
    return cell.sample.mean > NEAR_BASELINE and not all(row["evaluation"]["constant"] for row in cell.rows)


def _knows_floor(cell: Cell) -> bool:
    return cell.has_chance or not get_kind(cell.outcomes[0]["kind"]).baseline_is_rival


def slope_of(sizes: Sequence[int], values: Sequence[Sample]) -> Sample:
    """Return the least-squares change for each doubling of the size, on the seeds that all the values have."""
    centred = np.log2(sizes) - np.log2(sizes).mean()
    weights = centred / np.mean(centred**2)
    return Sample.mean_of(value * float(weight) for value, weight in zip(values, weights, strict=True))


def find_trends(panels: list[Panel]) -> list[Curves]:
    """Return each model's curves: those of the mean of its tasks if it has one, then each evaluation set's.

    Examples in the prompt and training examples make separate curves.
    """
    found = []
    for own in group_by((panel for panel in panels if panel.size), lambda p: (p.model, p.is_in_context)).values():
        single = sorted((panel for panel in own if len(panel.tasks) == 1), key=lambda panel: panel.examples)
        by_set = [_curves(group, single) for group in group_by(single, lambda panel: panel.task).values()]
        by_set = [curves for curves in by_set if len({panel.examples for panel in curves.panels}) > 1]
        means = [panel for panel in own if len(panel.tasks) > 1]
        found += [*_mean_curves(means, by_set), *by_set]
    return [_with_p_values(curves) for curves in found if curves.trends]


def _curves(panels: list[Panel], planned: list[Panel]) -> Curves:
    """`planned` has all the model's panels: one with no result yet doesn't name its set, so `panels` may lack it."""
    pairs = (
        Pair(panel.examples, control, cell)
        for panel in panels
        for cell in panel.cells
        if cell.drop and (control := panel.cell(panel.control, cell.regime))
    )
    unfinished = {
        (cell.name, cell.regime)
        for panel in planned
        for cell in panel.cells
        if panel.tasks == panels[0].tasks and panel.examples and not cell.drop
        if "i" in flags_of(filter(None, [cell, panel.cell(panel.control, cell.regime)]))
    }
    by_cell = group_by(pairs, lambda pair: (pair.cell.name, pair.cell.regime))
    return Curves(panels, [_trend(own, key in unfinished) for key, own in by_cell.items()])


def _trend(pairs: list[Pair], lacks_a_size: bool) -> Trend:
    pairs = list({pair.examples: pair for pair in pairs}.values())  # `all` may equal another size
    fitted = [pair for pair in pairs if pair.examples and pair.can_drop]  # no doubling leads away from 0
    trend = Trend(pairs[0].cell, pairs, fitted)
    if len(fitted) < 2:
        return trend
    sizes = [pair.examples for pair in fitted]
    slope = slope_of(sizes, [pair.drop for pair in fitted])
    flags = set(flags_of(cell for pair in fitted for cell in (pair.control, pair.cell)))
    if lacks_a_size:
        flags.add("i")
    if any(len(pair.cell.sample.by_seed) > len(slope.by_seed) for pair in fitted):
        flags.add("p")
    return replace(
        trend,
        slope=slope,
        share_slope=slope_of(sizes, [pair.share_lost for pair in fitted]),
        starts_at_baseline=fitted[0].control.at_baseline,
        flags="".join(sorted(flags)),
    )


def _mean_curves(means: list[Panel], by_set: list[Curves]) -> list[Curves]:
    """Average the tasks' slopes, since their sizes may differ. A mean needs a slope from every task."""
    if not means:
        return []
    tasks = max((panel.tasks for panel in means), key=len)
    averaged = [curves for curves in by_set if curves.panel.main and curves.panel.tasks[0] in tasks]
    every_trend = (trend for curves in averaged for trend in curves.trends if trend.slope)
    trends = [
        Trend(
            parts[0].cell,
            slope=Sample.mean_of(part.slope for part in parts if part.slope),
            share_slope=Sample.mean_of(part.share_slope for part in parts if part.share_slope),
            starts_at_baseline=any(part.starts_at_baseline for part in parts),
            flags="".join(sorted({flag for part in parts for flag in part.flags})),
        )
        for parts in group_by(every_trend, lambda trend: (trend.cell.name, trend.cell.regime)).values()
        if len(parts) == len(tasks)
    ]
    return [Curves([panel for panel in means if panel.tasks == tasks], [trend for trend in trends if trend.slope])]


def _with_p_values(curves: Curves) -> Curves:
    p_values = corrected_p_values([trend.estimate for trend in curves.trends])
    return curves._replace(trends=[replace(t, p_value=p) for t, p in zip(curves.trends, p_values, strict=True)])
