"""Confidence intervals that account for both the choice of seeds and the choice of evaluation examples.

Every run on an evaluation set is scored on the same bootstrap resamples of its examples, so any sum or difference of
runs is paired. The examples' part of an interval is Wilson's, at the sample size that the bootstrap variance implies.
The seeds are not bootstrapped: with two or three, percentile intervals cover the true value far too rarely. Their part
is Student's t times a moderated standard error. On each side, the two parts are added in quadrature (Banerjee, 1961).
"""

import functools
import math
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri, stdtrit

from oolong.report.statistics.seed_variance import Variance, moderate, pool
from oolong.tasks.metrics.base import SufficientStatistics

RESAMPLES = 1000
MAX_UNITS = 5000  # a larger evaluation set is resampled in this many random groups, which bounds the memory
MIN_EXAMPLES = 20  # the bootstrap of a smaller set is too rough for a significance test
ALPHA = 0.05
SMALLEST_P = 1e-12
SHARES = (-1, 1.5)  # a ratio outside this range no longer reads as a share of its denominator
UNBOUNDED = (-math.inf, math.inf)


@functools.lru_cache(maxsize=2)
def resample_weights(examples: int) -> np.ndarray:
    """Return how often each example occurs in each resample, with shape (resamples, examples).

    All evaluation sets of one size share the same resamples, so translations of one set are paired too.
    """
    rng = np.random.default_rng(examples)
    weights = np.empty((RESAMPLES, examples))
    for row in weights:
        row[:] = np.bincount(rng.integers(examples, size=examples), minlength=examples)
    return weights


def replicates(statistics: SufficientStatistics, clusters: np.ndarray | None = None) -> np.ndarray:
    """Return the metric's value on each resample, with shape (resamples,).

    `clusters` has the position of the first example of each example's cluster, which is drawn as often as that one.
    """
    examples = statistics.counts.shape[0]
    units = np.arange(examples) if clusters is None else clusters
    if examples > MAX_UNITS:
        # Sums over random groups are as independent as the clusters, so resampling them gives the same variance.
        units = np.random.default_rng(examples).permutation(examples)[units] % MAX_UNITS
    used, positions = np.unique(units, return_inverse=True)
    counts = statistics.counts
    if len(used) < examples:
        counts = sparse.csr_array((np.ones(examples), (positions, np.arange(examples)))) @ counts
    weights = resample_weights(min(examples, MAX_UNITS))
    if len(used) < weights.shape[1]:
        weights = weights[:, used]
        weights[~weights.any(1)] = 1  # a resample may miss every one of a few clusters
    return statistics.combine(np.asarray(weights @ counts, float))


class Estimate(NamedTuple):
    """A mean over seeds, with its standard errors over seeds and over examples."""

    mean: float
    seeds: int
    seed_error: float  # unknown with one seed, and then given as 0
    example_error: float
    by_seed: tuple[float, ...] = ()  # each seed's own value
    freedom: float = math.inf  # the degrees of freedom of `seed_error`
    bounds: tuple[float, float] = UNBOUNDED  # the lowest and highest values that it could have
    examples: int = 0  # the effective number that it was scored on, in which a cluster counts as one
    is_testable: bool = False  # it has enough seeds and examples for a significance test
    is_stale: bool = False  # it rests on a stale run

    @property
    def low(self) -> float:
        """The lower end of the 95% interval."""
        return self.interval_at(ALPHA)[0]

    @property
    def high(self) -> float:
        """The upper end of the 95% interval."""
        return self.interval_at(ALPHA)[1]

    @property
    def margin(self) -> float:
        """Half the width of the 95% interval, which need not be centred on the mean."""
        return self.margin_at(ALPHA)

    def margin_at(self, alpha: float) -> float:
        """Return half the width of the interval whose confidence level is 1 - `alpha`."""
        low, high = self.interval_at(alpha)
        return (high - low) / 2

    def interval_at(self, alpha: float) -> tuple[float, float]:
        """Return the ends of the interval whose confidence level is 1 - `alpha`. They lie within `bounds`."""
        seeds = float(stdtrit(self.freedom, alpha / 2)) * self.seed_error if self.seed_error else 0
        below, above = (math.hypot(seeds, examples) for examples in self._example_margins(-float(ndtri(alpha / 2))))
        return float(max(self.mean - below, self.bounds[0])), float(min(self.mean + above, self.bounds[1]))

    def _example_margins(self, z: float) -> tuple[float, float]:
        """Return how far below and above the mean the interval reaches because of the choice of examples."""
        below = max(self.mean - self.bounds[0], 0)
        above = max(self.bounds[1] - self.mean, 0)
        margin = z * self.example_error
        if math.isinf(below + above):
            return margin, margin
        # Wilson's interval, stretched over the bounds: `pull` is z² over the effective number of examples.
        pull = margin**2 / (below * above) if below * above else 0
        shift = pull * (above - below) / 2 / (1 + pull)
        half = math.hypot(margin, pull * (above + below) / 2) / (1 + pull)
        # Even where all resamples agree, this share of the population may be unlike any example, and lie at a bound.
        unseen = z**2 / (self.examples + z**2)
        return max(half - shift, unseen * below), max(half + shift, unseen * above)

    def is_above_zero(self, alpha: float = ALPHA) -> bool:
        """Return whether it is significantly positive. It never is with one seed, or with too few examples."""
        return self.is_testable and self.interval_at(alpha)[0] > 0

    def is_below_zero(self, alpha: float = ALPHA) -> bool:
        """Return whether it is significantly negative. It never is with one seed, or with too few examples."""
        return self.is_testable and self.interval_at(alpha)[1] < 0

    @property
    def p_value(self) -> float:
        """The two-sided p-value: the `alpha` at which the interval just reaches zero, or 1 if it can't be tested."""
        if not self.is_testable:
            return 1.0
        low = math.log(SMALLEST_P)
        high = 0.0
        for _ in range(25):
            middle = (low + high) / 2
            start, end = self.interval_at(math.exp(middle))
            if start <= 0 <= end:
                low = middle
            else:
                high = middle
        return math.exp(high)


class _Separate:
    """A source of variation between seeds that only one score has."""


@dataclass(frozen=True)
class Sample:
    """A score for each seed, with its bootstrap replicates. Arithmetic keeps only the seeds that both sides have."""

    by_seed: Mapping[int, np.ndarray]  # (1 + resamples,): the observed score, then the score on each resample
    bounds: tuple[float, float] = UNBOUNDED
    examples: Mapping[Hashable, int] = field(default_factory=dict)  # the effective size of each set behind it
    is_resampled: bool = True  # False if a run's predictions are missing, so that its replicates don't vary
    # For each independent source of variation between seeds, its weight times its pooled standard deviation.
    deviations: Mapping[Hashable, float] = field(default_factory=dict)
    pooled_freedom: float = 0
    stale_seeds: frozenset[int] = frozenset()  # those whose score rests on a stale run

    @classmethod
    def mean_of(cls, samples: Iterable["Sample"]) -> "Sample":
        first, *others = samples
        return sum(others, first) * (1 / (1 + len(others)))

    def __bool__(self) -> bool:
        return bool(self.by_seed)

    def __add__(self, other: "Sample") -> "Sample":
        sources = {**self.deviations, **other.deviations}
        return Sample(
            by_seed={seed: row + other.by_seed[seed] for seed, row in self.by_seed.items() if seed in other.by_seed},
            bounds=(self.bounds[0] + other.bounds[0], self.bounds[1] + other.bounds[1]),
            examples={**self.examples, **other.examples},
            is_resampled=self.is_resampled and other.is_resampled,
            deviations={source: self.deviations.get(source, 0) + other.deviations.get(source, 0) for source in sources},
            pooled_freedom=min(self.pooled_freedom, other.pooled_freedom),
            stale_seeds=self.stale_seeds | other.stale_seeds,
        )

    def __sub__(self, other: "Sample") -> "Sample":
        return self + other * -1

    def __mul__(self, factor: float) -> "Sample":
        low, high = sorted(bound * factor if factor else 0 for bound in self.bounds)
        by_seed = {seed: row * factor for seed, row in self.by_seed.items()}
        deviations = {source: deviation * factor for source, deviation in self.deviations.items()}
        return replace(self, by_seed=by_seed, bounds=(low, high), deviations=deviations)

    def plus(self, constant: float) -> "Sample":
        by_seed = {seed: row + constant for seed, row in self.by_seed.items()}
        return replace(self, by_seed=by_seed, bounds=(self.bounds[0] + constant, self.bounds[1] + constant))

    def on_seeds(self, seeds: Collection[int]) -> "Sample":
        """Keep only those seeds."""
        return replace(self, by_seed={seed: row for seed, row in self.by_seed.items() if seed in seeds})

    def with_pool_of(self, other: "Sample") -> "Sample":
        """Join the pool of `other` as one more condition, without changing the pool."""
        deviations = {
            object() if isinstance(source, _Separate) else source: deviation
            for source, deviation in other.deviations.items()
        }
        return replace(self, deviations=deviations, pooled_freedom=other.pooled_freedom)

    @property
    def scores(self) -> tuple[float, ...]:
        """Each seed's observed score."""
        return tuple(float(row[0]) for row in self.by_seed.values())

    @property
    def mean(self) -> float:
        return min(max(float(np.mean(self.scores)), self.bounds[0]), self.bounds[1])  # rounding may pass a bound

    @property
    def example_error(self) -> float:
        """The standard error of the mean over the choice of examples."""
        return float(np.mean(list(self.by_seed.values()), 0)[1:].std(ddof=1))

    def estimate(self) -> Estimate | None:
        """Return the mean and its standard errors, or None if there are no seeds."""
        if not self:
            return None
        seeds = len(self.by_seed)
        variance = Variance(0, 0)
        if seeds > 1:
            pooled = Variance(sum(deviation**2 for deviation in self.deviations.values()), self.pooled_freedom)
            variance = moderate(Variance(float(np.var(self.scores, ddof=1)), seeds - 1), pooled)
        return Estimate(
            self.mean,
            seeds,
            seed_error=math.sqrt(variance.value / seeds),
            example_error=self.example_error,
            by_seed=self.scores,
            freedom=variance.freedom,
            bounds=self.bounds,
            examples=sum(self.examples.values()),
            is_testable=seeds > 1 and self.is_resampled and all(n >= MIN_EXAMPLES for n in self.examples.values()),
            is_stale=not self.stale_seeds.isdisjoint(self.by_seed),
        )


def with_pooled_variance(samples: Sequence[Sample]) -> list[Sample]:
    """Let the scores of one panel, and any sum of them, borrow each other's variance between seeds."""
    scores = [dict(zip(sample.by_seed, sample.scores, strict=True)) for sample in samples]
    example_variances = [sample.example_error**2 for sample in samples if sample]
    shared, separate, freedom = pool(scores, float(np.mean(example_variances or 0)))
    common = {object(): math.sqrt(shared)}
    return [
        replace(sample, deviations=common | {_Separate(): math.sqrt(separate)}, pooled_freedom=freedom)
        for sample in samples
    ]


def share_of(part: Sample, whole: Sample) -> float | None:
    """Return the ratio of two means on the seeds that both have, or None where it would mean nothing.

    The denominator must be clearly above zero: its whole interval lies above a third of its mean. The ratio must lie
    within `SHARES`.
    """
    denominator = whole.on_seeds(part.by_seed).estimate()
    if not denominator or denominator.mean <= 0 or denominator.low <= denominator.mean / 3:
        return None
    share = part.on_seeds(whole.by_seed).mean / denominator.mean
    return share if SHARES[0] <= share <= SHARES[1] else None


def gap_closed(control: Sample, before: Sample, after: Sample) -> Estimate | None:
    """Estimate mean(after - before) / mean(control - before), on the seeds that all three have.

    The interval comes from the delta method, which needs a denominator that is clearly above zero.
    """
    gap = (control - before).on_seeds(after.by_seed)
    gain = (after - before).on_seeds(control.by_seed)
    if (share := share_of(gain, gap)) is None:
        return None
    residual = after - control * share - before * (1 - share)  # gain - share * gap, whose mean is zero
    return (residual * (1 / gap.mean)).plus(share).estimate()


def corrected_p_values(estimates: Sequence[Estimate | None]) -> list[float | None]:
    """Return each estimate's p-value after Holm's correction, or None for one that can't be tested."""
    p_values = [estimate.p_value if estimate and estimate.is_testable else None for estimate in estimates]
    corrected = iter(holm([p_value for p_value in p_values if p_value is not None]))
    return [None if p_value is None else next(corrected) for p_value in p_values]


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values by Holm's method, which bounds the probability of any false positive among them."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.maximum.accumulate(np.minimum(np.asarray(p_values)[order] * np.arange(len(order), 0, -1), 1))
    return list(adjusted[np.argsort(order)].tolist())
