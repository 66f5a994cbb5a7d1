"""Intervals over seeds and examples.

Every run on an evaluation set is scored on the same resamples of its examples, so any sum or difference of runs is
paired. Two or three seeds are too few for percentiles of their own resamples, which cover far too rarely. So the seeds'
part is their standard error, with Student's t, and the two parts add in squares (Banerjee, 1961).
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
    """(resamples, examples): how often each is drawn. Sets of one size share them, which pairs translated sets too."""
    rng, weights = np.random.default_rng(examples), np.empty((RESAMPLES, examples), np.float32)
    for row in weights:
        row[:] = np.bincount(rng.integers(examples, size=examples), minlength=examples)
    return weights


def replicates(statistics: SufficientStatistics) -> np.ndarray:
    weights = resample_weights(statistics.counts.shape[0])
    # Single precision is exact for counts, and the large sets have nothing else.
    exact = isinstance(statistics.counts, np.ndarray) and np.array_equal(statistics.counts, statistics.counts.round())
    return statistics.combine(np.asarray(weights @ statistics.counts.astype(np.float32 if exact else float), float))


class Estimate(NamedTuple):
    mean: float
    seeds: int
    seed_error: float  # standard errors; with one seed, this one is unknown and given as 0
    example_error: float

    @property
    def margin(self) -> float:
        return self.margin_at(ALPHA)

    def margin_at(self, alpha: float) -> float:
        """Half of the interval that misses with the chance `alpha`."""
        seeds = float(stdtrit(self.seeds - 1, alpha / 2)) * self.seed_error if self.seeds > 1 else 0
        return math.hypot(seeds, float(ndtri(alpha / 2)) * self.example_error)

    @property
    def p_value(self) -> float:
        """The `alpha` at which the interval reaches zero."""
        low, high = math.log(SMALLEST_P), 0.0
        for _ in range(25):
            middle = (low + high) / 2
            low, high = (low, middle) if self.margin_at(math.exp(middle)) < abs(self.mean) else (middle, high)
        return math.exp(high)


@dataclass(frozen=True)
class Sample:
    """By seed: a score, and then its value on each resample. Arithmetic keeps the seeds that all sides have."""

    by_seed: Mapping[int, np.ndarray]

    @classmethod
    def mean_of(cls, samples: Iterable["Sample"]) -> "Sample":
        first, *others = samples
        return functools.reduce(cls.__add__, others, first) * (1 / (1 + len(others)))

    def __bool__(self) -> bool:
        return bool(self.by_seed)

    def __add__(self, other: "Sample") -> "Sample":
        return Sample({seed: own + other.by_seed[seed] for seed, own in self.by_seed.items() if seed in other.by_seed})

    def __sub__(self, other: "Sample") -> "Sample":
        return self + other * -1

    def __mul__(self, factor: float) -> "Sample":
        return Sample({seed: own * factor for seed, own in self.by_seed.items()})

    def plus(self, constant: float) -> "Sample":
        return Sample({seed: own + constant for seed, own in self.by_seed.items()})

    def on_seeds_of(self, other: "Sample") -> "Sample":
        return self + other * 0

    @property
    def mean(self) -> float:
        return float(np.mean([own[0] for own in self.by_seed.values()]))

    def estimate(self) -> Estimate | None:
        if not self:
            return None
        table, seeds = np.stack(list(self.by_seed.values())), len(self.by_seed)
        seed_error = float(table[:, 0].std(ddof=1)) / math.sqrt(seeds) if seeds > 1 else 0.0
        return Estimate(self.mean, seeds, seed_error, float(table[:, 1:].mean(0).std(ddof=1)))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false finding among them is at most the level."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.maximum.accumulate(np.minimum(np.asarray(p_values)[order] * np.arange(len(order), 0, -1), 1))
    return list(adjusted[np.argsort(order)].tolist())
