"""Estimate the variance between seeds from two or three of them, by borrowing from a panel's other conditions."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

ENOUGH_FREEDOM = 3  # degrees of freedom; conditions differ, so each borrows only what it lacks of these
OUTLIER = 0.001  # a variance that is less likely than this, given the median one, is left out of the pool
# A noisy condition's seeds may agree by chance, and it then has only the pool to go by. So the pool's standard
# deviation is at least this many standard errors over examples. These two values were chosen by simulation.
LEAST_DEVIATION = 1.5
SEPARATE_SHARE = 1 / 3  # of what that adds to the pool; the rest is shared

Scores = Mapping[int, float]  # by seed


class Variance(NamedTuple):
    """An estimate of the variance between seeds."""

    value: float
    freedom: float  # its degrees of freedom


class Pool(NamedTuple):
    """The variance between seeds that is typical of a panel's conditions, in two parts."""

    shared: float  # of what a seed does to all conditions alike, which cancels in a difference
    separate: float
    freedom: float


def pool(conditions: Iterable[Scores], example_variance: float) -> Pool:
    """Pool the variances of the conditions. `example_variance` is their mean variance over examples.

    Two kinds of condition say nothing about the others, and are left out: one whose seeds all agree, as at the floor or
    the ceiling, and one that varies far more than the median one, as when a run has collapsed.
    """
    varying = [scores for scores in conditions if len(set(scores.values())) > 1]
    if not varying:
        return Pool(0, 0, 0)
    freedoms = np.array([len(scores) - 1 for scores in varying])
    # Each is the true variance times a chi-squared variable.
    squares = np.array([np.var(list(scores.values())) * len(scores) for scores in varying])
    median = np.quantile(squares / chdtri(freedoms, 0.5), 0.5, method="lower")
    kept = squares <= median * chdtri(freedoms, OUTLIER)
    total = float(squares[kept].sum() / freedoms[kept].sum())
    shared = min(_shared_variance(list(itertools.compress(varying, kept))), total)
    added = max(LEAST_DEVIATION**2 * example_variance - total, 0)
    separate = total - shared + SEPARATE_SHARE * added
    return Pool(shared + (1 - SEPARATE_SHARE) * added, separate, float(freedoms[kept].sum()))


def _shared_variance(conditions: Sequence[Scores]) -> float:
    """Return the mean covariance of two conditions, shrunk towards zero, since a few may move together by chance."""
    seeds = sorted(set.intersection(*map(set, conditions)))
    if len(conditions) < 2 or len(seeds) < 2:
        return 0
    covariances = np.cov([[scores[seed] for seed in seeds] for scores in conditions])
    return max(float(covariances.sum() - covariances.trace()) / covariances.size, 0)


def moderate(own: Variance, pooled: Variance) -> Variance:
    """Return the mean of the two variances, weighted by degrees of freedom (Smyth, 2004), but at least `own`."""
    borrowed = min(pooled.freedom, ENOUGH_FREEDOM) - own.freedom  # the pool counts this condition's seeds too
    if borrowed <= 0:
        return own
    freedom = own.freedom + borrowed
    mean = (own.freedom * own.value + borrowed * pooled.value) / freedom
    return Variance(max(mean, own.value), freedom)
