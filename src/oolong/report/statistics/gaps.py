"""The gaps between a task's evaluation sets, such as its languages. Like a drop, a gap is positive if it is worse."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from oolong.report.grouping import group_by
from oolong.report.results import Results
from oolong.report.statistics.bootstrap import Estimate, Sample, corrected_p_values
from oolong.report.statistics.panels import Cell, Panel


class Gap(NamedTuple):
    """How much worse a model scores on one evaluation set than on the task's first."""

    panel: Panel
    cell: Cell
    reference: Cell  # the same condition and regime on the first set
    name: str  # of the set
    reference_name: str
    estimate: Estimate
    is_paired: bool  # by example; it is always paired by seed
    p_value: float | None = None  # after Holm's correction for the gaps from the same reference; None if untestable


def parallel_sets(panels: list[Panel]) -> list[list[Panel]]:
    """Return the panels of each model, size and task that has several sets. XNLI's languages count as one task."""
    single = (panel for panel in panels if len(panel.tasks) == 1)
    tasks = group_by(single, lambda p: (p.subject, "xnli" if p.task.startswith("xnli/") else p.tasks[0], p.metric))
    return [sets for sets in tasks.values() if len(sets) > 1]


def find_gaps(results: Results, panels: list[Panel]) -> list[Gap]:
    """Return the gaps under the panels' control, or else under their first condition, in each regime."""
    gaps = []
    for first, *others in parallel_sets(panels):
        for regime in first.regimes:
            found = list(_gaps_from(results, first, others, regime))
            p_values = corrected_p_values([gap.estimate for gap in found])
            gaps += [gap._replace(p_value=p_value) for gap, p_value in zip(found, p_values, strict=True)]
    return gaps


def _gaps_from(results: Results, first: Panel, others: list[Panel], regime: str) -> Iterator[Gap]:
    condition = first.control or first.cells[0].condition
    reference = first.cell(condition, regime)
    for panel in others:
        cell = panel.cell(condition, regime)
        if reference and reference.score and cell and cell.score:
            is_paired = _has_same_examples(results, reference, cell)
            if estimate := difference(reference.higher_is_better_scores, cell.higher_is_better_scores, is_paired):
                names = _set_name(panel, cell, first), _set_name(first, reference, panel)
                yield Gap(panel, cell, reference, *names, estimate, is_paired)


def difference(reference: Sample, other: Sample, is_paired: bool) -> Estimate | None:
    """Estimate `reference` minus `other`. They are always paired by seed, and with `is_paired` by example too."""
    if is_paired:  # the same examples count once
        other = replace(other, examples=reference.examples)
    else:  # sets of equal size share their resamples, so match each resample with a different one
        shifted = {seed: np.r_[row[0], np.roll(row[1:], 1)] for seed, row in other.by_seed.items()}
        other = replace(other, by_seed=shifted)
    return (reference - other).estimate()


def _has_same_examples(results: Results, one: Cell, other: Cell) -> bool:
    """Return whether one set is diagnosed as the other's translation, or has the same gold labels in the same order."""
    if not (one.rows and other.rows):
        return False
    numbers = {one.rows[0]["set_number"], other.rows[0]["set_number"]}
    diagnosed = (entry for row in one.rows for entry in row.get("diagnosis", {}).values())
    if one.rows[0]["task"] == other.rows[0]["task"] and any({e["source"], e["set"]} == numbers for e in diagnosed):
        return True
    if one.rows[0]["evaluation"]["examples"] != other.rows[0]["evaluation"]["examples"]:
        return False
    first, second = (results.predictions(cell.rows[0]) for cell in (one, other))
    return first is not None and second is not None and list(first.gold) == list(second.gold)


def _set_name(panel: Panel, cell: Cell, compared_with: Panel) -> str:
    """Name the panel by its evaluation set, or by its task if the other panel's task is a different one."""
    is_one_task = panel.tasks == compared_with.tasks and not panel.task.startswith("xnli/")
    return cell.outcomes[0]["eval_set"] if is_one_task else panel.task
