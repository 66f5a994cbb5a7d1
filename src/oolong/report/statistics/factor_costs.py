"""Rank the factors by their cost, which is the mean drop of the conditions that change that factor."""

from typing import NamedTuple

from oolong.report.grouping import group_by
from oolong.report.results import Results
from oolong.report.statistics.bootstrap import ALPHA, Estimate, Sample, corrected_p_values, share_of
from oolong.report.statistics.factors import TOKENIZER, factor_of, shifts_of, strength_of
from oolong.report.statistics.panels import Cell, Panel


class FactorCost(NamedTuple):
    """The cost of one factor in one panel and regime."""

    factor: str
    cells: list[Cell]  # the conditions that it averages
    sample: Sample
    drop: Estimate
    relative: float | None  # the drop as a fraction of the unshifted score, where that means something
    reference: str  # the condition that the drop is measured from, or "" for the unshifted one
    is_significant: bool = False  # the drop differs from zero, after Holm's correction


def rank_factors(results: Results, panel: Panel, regime: str) -> list[FactorCost]:
    """Return the mean drop of each factor's full-strength conditions, largest first.

    A new tokenizer comes with new embeddings, so its own cost is measured from the `reinit` condition. That needs a
    `reinit` score above the baseline; without one, the tokenizer and its embeddings are reported together.
    """
    control = panel.cell(panel.control, regime)
    measured = [cell for cell in panel.without_repair(regime) if cell.drop]
    full_strength = (cell for cell in measured if strength_of(results, cell.condition) == 1)
    reinits = (cell for cell in measured if shifts_of(results, cell.condition) == [{"shift": "reinit"}])
    reinit = next((cell for cell in reinits if not cell.at_baseline), None)
    costs = []
    for factor, cells in group_by(full_strength, lambda cell: factor_of(results, cell.condition)).items():
        assert control
        start = reinit if factor == TOKENIZER and reinit else control
        name = f"{factor} with its embeddings" if factor == TOKENIZER and not reinit else factor
        sample = start.higher_is_better_scores - Sample.mean_of(cell.higher_is_better_scores for cell in cells)
        if drop := sample.estimate():
            reference = "" if start is control else start.condition
            costs.append(FactorCost(name, cells, sample, drop, share_of(sample, control.sample), reference))
    costs.sort(key=lambda cost: -cost.drop.mean)
    corrected = corrected_p_values([cost.drop for cost in costs])
    return [cost._replace(is_significant=(p or 1) < ALPHA) for cost, p in zip(costs, corrected, strict=True)]


def cells_without_drop(panel: Panel, regime: str) -> list[Cell]:
    """Return the shifted conditions that were planned but have no drop, so that no factor's cost includes them."""
    return [c for c in panel.without_repair(regime) if c.is_planned and c.condition != panel.control and not c.drop]


def most_costly(ranked: list[FactorCost]) -> FactorCost | None:
    """Return the first factor if its cost is significantly above zero, and significantly above each of the others."""
    first, *others = ranked
    leads = _all_above_zero([first.sample - other.sample for other in others])
    return first if leads and first.is_significant and first.drop.mean > 0 else None


def least_costly(ranked: list[FactorCost]) -> FactorCost | None:
    """Return the last factor if its cost is significantly below each of the others."""
    *others, last = ranked
    return last if others and _all_above_zero([other.sample - last.sample for other in others]) else None


def _all_above_zero(differences: list[Sample]) -> bool:
    """Return whether every difference is significantly positive, after Bonferroni's correction."""
    estimates = (difference.estimate() for difference in differences)
    return all(estimate and estimate.is_above_zero(ALPHA / len(differences)) for estimate in estimates)
