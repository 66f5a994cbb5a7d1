"""Pair each cell with its control, and estimate its score and its drop.

A drop is how much worse a cell is than the control in the same regime, on the same seeds. The control is the study's
`reference`, which by default is the unshifted condition.
"""

import statistics
from dataclasses import replace

from oolong.report.statistics.bootstrap import Estimate, corrected_p_values, gap_closed, share_of, with_pooled_variance
from oolong.report.statistics.panels import Cell, Panel


def with_estimates(panel: Panel) -> Panel:
    """Return the panel with its scores, drops and corrected p-values filled in."""
    samples = with_pooled_variance([cell.sample for cell in panel.cells])
    panel = replace(panel, cells=[replace(c, sample=sample) for c, sample in zip(panel.cells, samples, strict=True)])
    seeds = {regime: _paired_seeds(panel, regime) for regime in panel.regimes}
    cells = []
    for cell in panel.cells:
        control = panel.cell(panel.control, cell.regime)
        cell = _on_seeds(cell, seeds[cell.regime])
        if control and cell.condition != panel.control and cell.sample.by_seed.keys() == seeds[cell.regime]:
            drop = (control.sample - cell.sample) * cell.sign
            cell = replace(cell, drop=drop.estimate(), relative_drop=share_of(drop, control.sample))
        cells.append(replace(cell, score=cell.sample.estimate()))
    p_values = corrected_p_values([cell.drop for cell in cells])
    return replace(panel, cells=[replace(cell, p_value=p) for cell, p in zip(cells, p_values, strict=True)])


def recovered(panel: Panel, before: Cell | None, after: Cell) -> Estimate | None:
    """Return the share of the drop of `before` that `after` wins back.

    With unequal seeds there is none, since it would not follow from the scores beside it.
    """
    if not (before and before.drop and before.sample.by_seed.keys() == after.sample.by_seed.keys()):
        return None
    control = panel.cell(panel.control, before.regime)
    assert control  # the drop is measured from it
    return gap_closed(*(cell.higher_is_better_scores for cell in (control, before, after)))


def _paired_seeds(panel: Panel, regime: str) -> set[int]:
    """Return the seeds that the regime's drops, and the scores beside them, all come from.

    They are the seeds that the control shares with every condition. A condition is passed over if it would leave the
    others with no seed, or with one where they have more.
    """
    control = panel.cell(panel.control, regime)
    seeds = set(control.sample.by_seed if control else ())
    shifted = (cell for cell in panel.cells if cell.regime == regime and cell.condition != panel.control)
    overlaps = sorted((seeds & cell.sample.by_seed.keys() for cell in shifted), key=len, reverse=True)
    for overlap in filter(None, overlaps):
        if len(seeds & overlap) >= min(2, len(overlaps[0])):
            seeds &= overlap
    return seeds


def _on_seeds(cell: Cell, seeds: set[int]) -> Cell:
    """Restrict the cell to those seeds if it has them all, and flag what it then holds."""
    flags = set(cell.flags)
    if seeds and seeds < cell.sample.by_seed.keys():
        rows = [row for row in cell.rows if row["seed"] in seeds]
        diverged = [row for row in cell.diverged if row["seed"] in seeds]
        baseline = statistics.fmean(row["baseline"] for row in (*rows, *diverged))
        cell = replace(cell, sample=cell.sample.on_seeds(seeds), rows=rows, diverged=diverged, baseline=baseline)
        flags.add("p")
    elif cell.sample and not seeds <= cell.sample.by_seed.keys():
        flags.add("u")
    if any(row["stale"] for row in cell.rows):
        flags.add("s")
    if any(row["evaluation"]["constant"] for row in cell.rows):
        flags.add("c")
    return replace(cell, flags="".join(sorted(flags)))
