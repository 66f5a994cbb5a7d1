"""How many times the examples a shift needs to match its control, read off the two learning curves.

The curves are straight between sizes on a logarithmic axis, and are never extended. A score between two sizes is a
weighted sum of scores, so the interval can hold every ratio at which the two scores don't differ significantly, as in
Fieller's method.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from oolong.report.statistics.bootstrap import Estimate, Sample
from oolong.report.statistics.trends import Trend, has_learnt

# A learning curve bends, so a straight line between sizes further apart than this ratio misplaces the crossing.
WIDEST_STEP = 5

Obstacle = Literal["baseline", "behind", "ahead", "flat", "falls", "sparse"]


class ExampleCost(NamedTuple):
    """The shifted model's examples over the control's, where both score what the worse one does at the largest size."""

    times: float
    low: float  # of the 95% interval; 0 if it reaches beyond the sizes that were run
    high: float  # likewise, or infinite


class NoCost(NamedTuple):
    """Why the curves give no ratio. `behind` and `ahead` mean that they have no score in common."""

    obstacle: Obstacle
    is_uncertain: bool = False  # with `behind` or `ahead`, they may have one within the 95% intervals


def example_cost(trend: Trend) -> ExampleCost | NoCost | None:
    """Return the cost on the slope's own sizes and seeds, or None for a mean of tasks or a trend without a slope."""
    if not (trend.slope and trend.fitted):
        return None
    if not any(has_learnt(pair.cell) for pair in trend.pairs):
        return NoCost("baseline")
    seeds = trend.slope.by_seed
    control = [pair.control.higher_is_better_scores.on_seeds(seeds) for pair in trend.fitted]
    shifted = [pair.cell.higher_is_better_scores.on_seeds(seeds) for pair in trend.fitted]
    return compare_curves([pair.examples for pair in trend.fitted], control, shifted)


def compare_curves(sizes: Sequence[int], control: Sequence[Sample], shifted: Sequence[Sample]) -> ExampleCost | NoCost:
    """The sizes must rise, and a higher score must be better."""
    xs = np.log2(sizes) - math.log2(sizes[-1])  # in doublings from the largest size, so at most 0

    def lead(doublings: float) -> Estimate:
        """The control's lead when the shifted model has that many doublings more, and one has the largest size."""
        return _estimate(_interpolate(xs, control, min(-doublings, 0)) - _interpolate(xs, shifted, min(doublings, 0)))

    knots = sorted({*xs, *-xs})
    is_behind = shifted[-1].mean <= control[-1].mean
    better, worse = (control, shifted) if is_behind else (shifted, control)
    target = worse[-1].mean
    if max(score.mean for score in worse) < min(score.mean for score in better):
        is_uncertain = any(_estimate(better[0] - score).low <= 0 for score in worse)
        return NoCost("behind" if is_behind else "ahead", is_uncertain)
    if any(_estimate(curve[-1] - curve[0]).low <= 0 for curve in (better, worse)):
        return NoCost("flat")
    reached = [score.mean >= target for score in better]
    if reached != sorted(reached) or any(score.mean > target for score in (better[0], *worse)):
        return NoCost("falls")
    after = reached.index(True)
    before = max(after - 1, 0)
    if sizes[after] > WIDEST_STEP * sizes[before]:
        return NoCost("sparse")
    scores, ends = [better[before].mean, better[after].mean], xs[[before, after]]
    x = float(np.interp(target, scores, ends))
    # A bent curve crosses earlier than the straight line. Allow for a sharp bend: an error that falls as 1 / size.
    bend = x + math.log2(np.interp(target, scores, 2**-ends))
    low = _first_zero(knots, lambda doublings: lead(doublings).low)
    high = _first_zero(knots[::-1], lambda doublings: -lead(doublings).high)
    return ExampleCost(
        times=2 ** (-x if is_behind else x),
        low=0 if low is None else 2 ** (low if is_behind else low - bend),
        high=math.inf if high is None else 2 ** (high + bend if is_behind else high),
    )


def _interpolate(xs: np.ndarray, scores: Sequence[Sample], x: float) -> Sample:
    after = max(int(np.searchsorted(xs, x)), 1)
    share = float((x - xs[after - 1]) / (xs[after] - xs[after - 1]))
    return scores[after - 1] * (1 - share) + scores[after] * share


def _first_zero(knots: Sequence[float], function: Callable[[float], float]) -> float | None:
    """Return where the function first falls to zero along the knots, or None if it starts there or never does."""
    from scipy.optimize import brentq  # it is slow to import, and few reports need it

    if function(knots[0]) <= 0:
        return None
    steps = (step for step in itertools.pairwise(knots) if function(step[1]) <= 0)
    return next((float(brentq(function, *step, xtol=1e-4)) for step in steps), None)


def _estimate(sample: Sample) -> Estimate:
    estimate = sample.estimate()
    assert estimate  # all the scores have the same seeds
    return estimate
