"""Confidence intervals that account for both the choice of seeds and the choice of evaluation examples.

Every run on an evaluation set is scored on the same bootstrap resamples of its examples, so any sum or difference of
runs is paired. The seeds are not bootstrapped: with two or three, percentile intervals cover the true value far too
rarely. Their part of the interval is their standard error times Student's t, and the two parts are added in quadrature
(Banerjee, 1961).
"""

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from oolong.tasks.metrics.base import SufficientStatistics

RESAMPLES = 1000
ALPHA = 0.05
SMALLEST_P = 1e-12


@functools.lru_cache(maxsize=2)
def resample_weights(examples: int) -> np.ndarray:
    """Return how often each example occurs in each resample, with shape (resamples, examples).

    All evaluation sets of one size share the same resamples, so translations of one set are paired too.
    """
    rng, weights = np.random.default_rng(examples), np.empty((RESAMPLES, examples), np.float32)
    for row in weights:
        row[:] = np.bincount(rng.integers(examples, size=examples), minlength=examples)
    return weights


def replicates(statistics: SufficientStatistics) -> np.ndarray:
    """Return the metric's value on each resample, with shape (resamples,)."""
    weights = resample_weights(statistics.counts.shape[0])
    # float32 is exact for whole numbers, and the large evaluation sets have only whole-number statistics.
    exact = isinstance(statistics.counts, np.ndarray) and np.array_equal(statistics.counts, statistics.counts.round())
    return statistics.combine(np.asarray(weights @ statistics.counts.astype(np.float32 if exact else float), float))


class Estimate(NamedTuple):
    """A mean over seeds, with its standard errors over seeds and over examples."""

    mean: float
    seeds: int
    seed_error: float  # unknown with one seed, and then given as 0
    example_error: float
    by_seed: tuple[float, ...] = ()

    @property
    def low(self) -> float:
        return self.mean - self.margin

    @property
    def high(self) -> float:
        return self.mean + self.margin

    @property
    def margin(self) -> float:
        """Half the width of the 95% interval."""
        return self.margin_at(ALPHA)

    def margin_at(self, alpha: float) -> float:
        """Return half the width of the interval whose confidence level is 1 - `alpha`."""
        seed_margin = float(stdtrit(self.seeds - 1, alpha / 2)) * self.seed_error if self.seeds > 1 else 0
        return math.hypot(seed_margin, float(ndtri(alpha / 2)) * self.example_error)

    @property
    def p_value(self) -> float:
        """The two-sided p-value: the `alpha` at which the interval just reaches zero, found by bisection."""
        low, high = math.log(SMALLEST_P), 0.0
        for _ in range(25):
            middle = (low + high) / 2
            low, high = (low, middle) if self.margin_at(math.exp(middle)) < abs(self.mean) else (middle, high)
        return math.exp(high)


@dataclass(frozen=True)
class Sample:
    """A score for each seed, with its bootstrap replicates. Arithmetic keeps only the seeds that both sides have."""

    by_seed: Mapping[int, np.ndarray]  # (1 + resamples,): the observed score, then the score on each resample

    @classmethod
    def mean_of(cls, samples: Iterable["Sample"]) -> "Sample":
        first, *others = samples
        return sum(others, first) * (1 / (1 + len(others)))

    def __bool__(self) -> bool:
        return bool(self.by_seed)

    def __add__(self, other: "Sample") -> "Sample":
        return Sample({seed: row + other.by_seed[seed] for seed, row in self.by_seed.items() if seed in other.by_seed})

    def __sub__(self, other: "Sample") -> "Sample":
        return self + other * -1

    def __mul__(self, factor: float) -> "Sample":
        return Sample({seed: row * factor for seed, row in self.by_seed.items()})

    def plus(self, constant: float) -> "Sample":
        return Sample({seed: row + constant for seed, row in self.by_seed.items()})

    def on_seeds_of(self, other: "Sample") -> "Sample":
        """Keep only the seeds that `other` has too."""
        return self + other * 0

    @property
    def mean(self) -> float:
        return float(np.mean([row[0] for row in self.by_seed.values()]))

    def estimate(self) -> Estimate | None:
        """Return the mean and its standard errors, or None if there are no seeds."""
        if not self:
            return None
        table, seeds = np.stack(list(self.by_seed.values())), len(self.by_seed)  # table: (seeds, 1 + resamples)
        seed_error = float(table[:, 0].std(ddof=1)) / math.sqrt(seeds) if seeds > 1 else 0.0
        return Estimate(
            self.mean, seeds, seed_error, float(table[:, 1:].mean(0).std(ddof=1)), tuple(table[:, 0].tolist())
        )


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values by Holm's method, which bounds the probability of any false positive among them."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.maximum.accumulate(np.minimum(np.asarray(p_values)[order] * np.arange(len(order), 0, -1), 1))
    return list(adjusted[np.argsort(order)].tolist())
