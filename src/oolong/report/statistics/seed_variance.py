"""Estimate the variance between seeds from two or three of them, by borrowing from a panel's other conditions."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

MAX_BORROWED = 4  # degrees of freedom; conditions differ, so even a large panel says only so much about one of them
OUTLIER = 0.001  # a variance that is less likely than this, given the median one, is left out of the pool


class Variance(NamedTuple):
    """An estimate of the variance between seeds."""

    value: float
    freedom: float  # its degrees of freedom


def pool(conditions: Iterable[Sequence[float]]) -> Variance:
    """Return the variance that is typical of the conditions, given each one's score for each of its seeds.

    Two kinds of condition say nothing about the others, and are left out: one whose seeds all agree, as at the floor or
    the ceiling, and one that varies far more than the median one, as when a run has collapsed.
    """
    varying = [(np.var(scores, ddof=1), len(scores) - 1) for scores in conditions if len(set(scores)) > 1]
    if not varying:
        return Variance(0, 0)
    values, freedoms = np.array(varying).T
    squares = values * freedoms  # each is the true variance times a chi-squared variable
    median = np.quantile(squares / chdtri(freedoms, 0.5), 0.5, method="lower")
    kept = squares <= median * chdtri(freedoms, OUTLIER)
    return Variance(float(squares[kept].sum() / freedoms[kept].sum()), float(freedoms[kept].sum()))


def moderate(own: Variance, pooled: Variance) -> Variance:
    """Return the mean of the two variances, weighted by their degrees of freedom (Smyth, 2004), but at least `own`.

    What `own` has above that mean is known only from its own seeds. The degrees of freedom of the sum are
    Satterthwaite's, so the noisier a condition is than the rest, the less it borrows from them.
    """
    borrowed = min(pooled.freedom - own.freedom, MAX_BORROWED)  # the pool counts this condition's seeds too
    if borrowed <= 0 or not pooled.value:
        return own
    freedom = own.freedom + borrowed
    mean = (own.freedom * own.value + borrowed * pooled.value) / freedom
    excess = max(own.value - mean, 0)
    return Variance(mean + excess, (mean + excess) ** 2 / (mean**2 / freedom + excess**2 / own.freedom))
