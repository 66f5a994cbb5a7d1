"""The part of the finding that compares a task's evaluation sets, such as its languages."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from oolong.report.results import Results
from oolong.report.sections.common import (
    MAX_NAMED,
    describe_significance,
    format_estimate,
    join_with_and,
    parallel_sets,
    regime_phrase,
)
from oolong.report.statistics.bootstrap import Estimate, Sample, corrected_p_values
from oolong.report.statistics.panels import Cell, Panel


def describe_gaps(results: Results, group: list[Panel]) -> Iterator[str]:
    """Yield a paragraph for each task and regime, with the gaps between its first evaluation set and its others."""
    for first, *others in parallel_sets(group):
        for regime in first.regimes:
            condition = first.control or first.cells[0].condition
            reference = first.cell(condition, regime)
            if not reference or not reference.score:
                continue
            gaps = []
            for panel in others:
                if (cell := panel.cell(condition, regime)) and cell.score:
                    is_paired = _has_same_examples(results, reference, cell)
                    if estimate := gap(reference.sample, cell.sample, is_paired):
                        gaps.append((_set_name(panel, cell, first), estimate, is_paired))
            if gaps:
                under = "With no shift" if first.control else f"Under {condition}"
                task = "" if first.tasks != others[-1].tasks else f" on {first.tasks[0]}"
                subject = f"{under}{regime_phrase(regime)}, the {first.metric_label} of {first.subject}{task}"
                yield _paragraph(subject, _set_name(first, reference, others[-1]), gaps)


def gap(reference: Sample, other: Sample, is_paired: bool) -> Estimate | None:
    """Estimate `other` minus `reference`. They are always paired by seed, and with `is_paired` by example too."""
    if is_paired:  # the same examples count once
        other = replace(other, examples=reference.examples)
    else:  # sets of equal size share their resamples, so match each resample with a different one
        shifted = {seed: np.r_[row[0], np.roll(row[1:], 1)] for seed, row in other.by_seed.items()}
        other = replace(other, by_seed=shifted)
    return (other - reference).estimate()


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


def _paragraph(subject: str, reference: str, gaps: list[tuple[str, Estimate, bool]]) -> str:
    gaps = sorted(gaps, key=lambda item: -abs(item[1].mean))
    named = gaps[:MAX_NAMED]
    clauses = []
    p_values = {}
    corrected = corrected_p_values([estimate for _, estimate, _ in gaps])
    for (name, estimate, _), p_value in zip(named, corrected, strict=False):
        direction = "lower" if estimate.mean < 0 else "higher"
        clauses.append(f"{direction} on {name} than on {reference} by {format_estimate(estimate, absolute=True)}")
        p_values[name] = p_value
    sentences = [f"{subject} is {join_with_and(clauses)}."]
    if rest := gaps[MAX_NAMED:]:
        sentences.append(f"No other set differs from {reference} by more than {abs(rest[0][1].mean):.3f}.")
    sentences += describe_significance(p_values, "gap")
    if paired := [name for name, _, is_paired in named if is_paired]:
        scope = f"For {join_with_and(paired)}, the" if len(paired) < len(named) else "The"
        sentences.append(f"{scope} comparison is paired by example, as the sets match row for row.")
    if unpaired := [name for name, _, is_paired in named if not is_paired]:
        scope = f"For {join_with_and(unpaired)}, the" if paired else "The"
        sentences.append(f"{scope} sets are treated as independent samples, which may also differ in difficulty.")
    return " ".join(sentences)
