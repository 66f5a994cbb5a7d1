"""Rank the factors by their cost, which is the mean drop of the conditions that change that factor."""

from typing import NamedTuple

from oolong.report.grouping import group_by
from oolong.report.results import Results
from oolong.report.statistics.bootstrap import Estimate, Sample, corrected_p_values, share_of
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
    p_value: float | None  # after Holm's correction; None if it can't be tested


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
            p_value = _p_value(panel, cells, drop, reference)
            costs.append(FactorCost(name, cells, sample, drop, share_of(sample, control.sample), reference, p_value))
    return sorted(costs, key=lambda cost: -cost.drop.mean)


def _p_value(panel: Panel, cells: list[Cell], drop: Estimate, reference: str) -> float | None:
    """A factor with one condition has that condition's drop. Any other is corrected as one more of the panel's."""
    if len(cells) == 1 and not reference:
        return cells[0].p_value
    return corrected_p_values([*(cell.drop for cell in panel.cells), drop])[-1]


def cells_without_drop(panel: Panel, regime: str) -> list[Cell]:
    """Return the shifted conditions that were planned but have no drop, so that no factor's cost includes them."""
    return [c for c in panel.without_repair(regime) if c.is_planned and c.condition != panel.control and not c.drop]
