"""What each factor costs."""

from typing import NamedTuple

from oolong.config.labels import NO_REPAIR
from oolong.report.bootstrap import ALPHA, Estimate, Sample, holm
from oolong.report.factors import TOKENIZER, factor_of, shifts_of, strength_of
from oolong.report.results import Results
from oolong.report.summary import Cell, Panel


class Cost(NamedTuple):
    factor: str
    cells: list[Cell]
    sample: Sample
    drop: Estimate
    relative: float | None  # to the unshifted score
    beyond: str  # the condition that it is measured from, if not the unshifted one
    is_clear: bool = False  # it differs from zero, after Holm's correction


def costs(results: Results, panel: Panel, regime: str) -> list[Cost]:
    """The mean drop of each factor's conditions at full strength, largest first.

    A new tokenizer comes with new embeddings. Its own cost is what it adds to `reinit`, if that has room to fall.
    """
    control, groups = panel.cell(panel.control, regime), dict[str, list[Cell]]()
    cells = [cell for cell in panel.cells if (cell.regime, cell.repair) == (regime, NO_REPAIR) and cell.drop]
    for cell in (cell for cell in cells if strength_of(results, cell.condition) == 1):
        groups.setdefault(factor_of(results, cell.condition), []).append(cell)
    redrawn = next(
        (
            cell
            for cell in cells
            if shifts_of(results, cell.condition) == [{"shift": "reinit"}] and not cell.at_baseline
        ),
        None,
    )
    found = []
    for factor, own in groups.items():
        assert control
        start = redrawn if factor == TOKENIZER and redrawn else control
        name = f"{factor} with its embeddings" if factor == TOKENIZER and not redrawn else factor
        sample = (start.merit - Sample.mean_of(cell.merit for cell in own)).on_seeds_of(control.sample)
        if drop := sample.estimate():
            level, beyond = control.sample.on_seeds_of(sample).mean, "" if start is control else start.condition
            found.append(Cost(name, own, sample, drop, drop.mean / level if level > 0 else None, beyond))
    found.sort(key=lambda cost: -cost.drop.mean)
    corrected = holm([cost.drop.p_value for cost in found])
    return [cost._replace(is_clear=p_value < ALPHA) for cost, p_value in zip(found, corrected, strict=True)]


def absent(panel: Panel, regime: str) -> list[Cell]:
    """The conditions that were planned and have no drop, so that no factor's cost includes them."""
    cells = (cell for cell in panel.cells if (cell.regime, cell.repair) == (regime, NO_REPAIR) and cell.is_planned)
    return [cell for cell in cells if cell.condition != panel.control and not cell.drop]


def dearest(ranked: list[Cost]) -> Cost | None:
    """The first, if it is clearly a loss, and clearly more than each of the others."""
    first, *others = ranked
    apart = _all_above_zero([first.sample - other.sample for other in others])
    return first if apart and first.is_clear and first.drop.mean > 0 else None


def cheapest(ranked: list[Cost]) -> Cost | None:
    """The last, if it is clearly less than each of the others."""
    *others, last = ranked
    return last if others and _all_above_zero([other.sample - last.sample for other in others]) else None


def _all_above_zero(is_main_process: list[Sample]) -> bool:
    estimates = (lead.estimate() for lead in is_main_process)
    return all(each and each.mean > each.margin_at(ALPHA / len(is_main_process)) for each in estimates)
