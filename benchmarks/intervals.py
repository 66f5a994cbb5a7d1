"""Coverage and width of the report's 95% intervals: python benchmarks/intervals.py [RANDOM_SEED [STUDIES [DESIGN ...]]]

It simulates studies of accuracy whose true scores are known. Beside each figure is that of the plain interval, which
uses only a condition's own seeds: the mean ± √((z × examples' error)² + (t × seeds' error)²), cut to the range.

The design `trends` simulates learning curves instead, for the change in a drop and for the cost in examples.
"""

import sys
from typing import NamedTuple

import numpy as np
from scipy import stats

from oolong.report.statistics.bootstrap import Sample, resample_weights, with_pooled_variance
from oolong.report.statistics.example_cost import ExampleCost, compare_curves
from oolong.report.statistics.trends import slope_of


class Design(NamedTuple):
    """A panel whose first condition is the control, and in which one condition may be unlike the rest."""

    accuracies: tuple[float, ...] = (0.85, 0.82, 0.8, 0.75, 0.7, 0.75)
    spread: float = 0.02  # the standard deviation between seeds
    odd_spread: float = 0.02
    odd: int = -1  # the position of the condition that has `odd_spread`
    shared_spread: float = 0  # of an effect that a seed has on all conditions
    collapse: float = 0  # the chance that a run of the last condition gives one answer to everything
    examples: int = 500
    repeats: int = 1  # how often the evaluation set has each example


DESIGNS = {
    "equal": Design(),
    "one noisy": Design(spread=0.01, odd_spread=0.05),
    "noisy control": Design(spread=0.01, odd_spread=0.05, odd=0),
    "one quiet": Design(spread=0.05, odd_spread=0.01),
    "quiet control": Design(spread=0.05, odd_spread=0.01, odd=0),
    "shared seed effect": Design(spread=0.01, odd_spread=0.01, shared_spread=0.03),
    "shared effect, one noisy": Design(spread=0.01, odd_spread=0.05, shared_spread=0.03),
    "two conditions": Design((0.85, 0.75)),
    "near the ceiling": Design((0.99, 0.99, 0.98, 0.97, 0.95, 0.9), 0.002, 0.002, examples=50),
    "repeated rows": Design(examples=50, repeats=10),
    "collapsed": Design(spread=0.01, odd_spread=0.01, collapse=0.3),
}
# It is slow, so it runs only if it is named. Two or three seeds are known to cover too rarely here.
LARGE = {"large set": Design(spread=0.01, odd_spread=0.05, examples=5000)}


class Curve(NamedTuple):
    """Two learning curves whose error falls as a power of the size. The shifted one needs `TIMES` the examples."""

    sizes: tuple[int, ...]
    spread: float = 0.01  # of each of three effects of a seed: on all runs, on one condition's, and on a single run
    examples: int = 500


TIMES = 2.5
CURVES = {
    "five sizes, doubling": Curve((250, 500, 1000, 2000, 4000)),
    "three sizes, noisy": Curve((250, 1000, 4000), spread=0.025),
    "two sizes": Curve((250, 1000)),
    "three sizes, precise": Curve((160, 800, 4000), spread=0.002, examples=5000),
}


def draw(rng: np.random.Generator, design: Design, seeds: int, studies: int) -> tuple[np.ndarray, np.ndarray]:
    """Return which answers are right (studies, conditions, seeds, examples), and which studies saw a collapse."""
    conditions = len(design.accuracies)
    runs, shape = (studies, conditions, seeds, 1), (studies, conditions, seeds, design.examples)
    spreads = np.full((conditions, 1, 1), design.spread)
    spreads[design.odd] = design.odd_spread
    accuracy = np.array(design.accuracies)[:, None, None] + spreads * rng.normal(size=runs)
    accuracy += design.shared_spread * rng.normal(size=(studies, 1, seeds, 1))
    # An example's difficulty is mostly the same for all runs, but sometimes its condition's or its run's own.
    by_condition = (studies, conditions, 1, design.examples)
    difficulty = rng.random((studies, 1, 1, design.examples))
    for own in (by_condition, shape):
        difficulty = np.where(rng.random(own) < 0.15, rng.random(own), difficulty)
    right = difficulty < accuracy
    collapsed = rng.random((studies, seeds, 1)) < design.collapse
    right[:, -1] = np.where(collapsed, rng.random((studies, 1, design.examples)) < 0.5, right[:, -1])
    return right, collapsed.any((1, 2))


def plain_intervals(table: np.ndarray, lowest: float) -> np.ndarray:
    """Return (..., 2) ends from a (..., seeds, 1 + resamples) table."""
    scores, seeds = table[..., 0], table.shape[-2]
    seed_margin = stats.t.ppf(0.975, seeds - 1) * stats.sem(scores, -1)
    margin = np.hypot(seed_margin, stats.norm.ppf(0.975) * table[..., 1:].mean(-2).std(-1, ddof=1))
    return np.clip(scores.mean(-1)[..., None] + margin[..., None] * [-1, 1], lowest, 1)


def report_intervals(table: np.ndarray, examples: int) -> list[tuple[float, float]]:
    """Return the ends of one study's scores and then of its drops, as the report computes them."""
    samples = with_pooled_variance([Sample(dict(enumerate(runs)), (0, 1), {"dev": examples}) for runs in table])
    return [each.estimate().interval_at(0.05) for each in (*samples, *(samples[0] - other for other in samples[1:]))]


def simulate(rng: np.random.Generator, design: Design, seeds: int, studies: int) -> tuple[np.ndarray, ...]:
    """Return which intervals cover the truth, their widths, and which studies saw a collapse.

    The first two have shape (2, studies, scores and then drops): the report's intervals, and then the plain ones.
    """
    # The repeats of an example are drawn as often as its first row.
    drawn = resample_weights(design.examples * design.repeats)[:, : design.examples]
    weights = np.vstack([np.ones(design.examples), drawn]).astype(np.float32)
    batches, seen = [], []
    for _ in range(studies // 50):
        right, collapsed = draw(rng, design, seeds, 50)
        seen += list(collapsed)
        table = (right.reshape(-1, design.examples).astype(np.float32) @ weights.T).reshape(*right.shape[:-1], -1)
        table = table.astype(float) / weights.sum(1)
        plain = np.hstack([plain_intervals(table, 0), plain_intervals(table[:, :1] - table[:, 1:], -1)])
        batches.append([[report_intervals(study, design.examples) for study in table], plain])
    low, high = np.moveaxis(np.concatenate(batches, 1), -1, 0)
    scores = np.array(design.accuracies)
    scores[-1] += design.collapse * (0.5 - scores[-1])
    truth = np.r_[scores, scores[0] - scores[1:]]
    return (low <= truth) & (truth <= high), high - low, np.array(seen)


def print_row(label: str, seeds: int, covered: np.ndarray, widths: np.ndarray, columns: list[np.ndarray]) -> None:
    """Print the means over studies, for the `columns` that hold the chosen scores and then the chosen drops."""
    cells = [
        " (".join(format(value, style).removeprefix("0") for value in figures[..., chosen].mean((1, 2))) + ")"
        for chosen in columns
        for figures, style in ((covered, ".1%"), (widths, ".3f"))
    ]
    print(f"| {label} | {seeds} | {' | '.join(cells)} |", flush=True)


def simulate_trends(rng: np.random.Generator, curve: Curve, seeds: int, studies: int) -> list[str]:
    """Return the slope's coverage and width, and how often there is a ratio, its coverage and its median."""
    sizes, examples = np.array(curve.sizes), curve.examples
    truth = 0.95 - 0.25 * (sizes[:, None] / [250, 250 * TIMES]) ** -0.35  # (sizes, conditions)
    true_slope = np.polyfit(np.log2(sizes), truth[:, 0] - truth[:, 1], 1)[0]
    weights = np.vstack([np.ones(examples), resample_weights(examples)]).astype(np.float32) / examples
    slopes, costs = [], []
    for _ in range(studies):
        shapes = [(seeds,), (2, seeds), (len(sizes), 2, seeds)]  # nested samples make a seed's luck last across sizes
        accuracy = truth[..., None] + sum(rng.normal(0, curve.spread, shape) for shape in shapes)
        difficulty = rng.random(examples)
        for own in ((2, 1, examples), (*accuracy.shape, examples)):
            difficulty = np.where(rng.random(own) < 0.15, rng.random(own), difficulty)
        right = (difficulty < accuracy[..., None]).reshape(-1, examples).astype(np.float32)
        tables = (right @ weights.T).reshape(*accuracy.shape, -1).astype(float)
        panels = [[Sample(dict(enumerate(runs)), (0, 1), {"dev": examples}) for runs in table] for table in tables]
        control, shifted = zip(*map(with_pooled_variance, panels), strict=True)
        drops = [before - after for before, after in zip(control, shifted, strict=True)]
        slopes.append(slope_of(curve.sizes, drops).estimate().interval_at(0.05))
        if isinstance(cost := compare_curves(curve.sizes, control, shifted), ExampleCost):
            costs.append(cost)
    low, high = np.transpose(slopes)
    return [
        f"{np.mean((low <= true_slope) & (true_slope <= high)):.1%}",
        f"{np.mean(high - low):.3f}".removeprefix("0"),
        f"{len(costs) / studies:.0%}",
        f"{np.mean([cost.low <= TIMES <= cost.high for cost in costs]):.1%}",
        f"{np.median([cost.times for cost in costs]):.2f}",
    ]


def print_trends(random_seed: int, studies: int) -> None:
    print("| design | seeds | trends covered | their width | ratios given | of those, covered | their median |")
    print("|---" * 7 + "|")
    for name, curve in CURVES.items():
        rng = np.random.default_rng([random_seed, *name.encode()])
        for seeds in (2, 3, 5):
            print(f"| {name} | {seeds} | {' | '.join(simulate_trends(rng, curve, seeds, studies))} |", flush=True)


def main(random_seed: int = 0, studies: int = 1000, *names: str) -> None:
    if names == ("trends",):
        return print_trends(random_seed, studies)
    print("| design | seeds | scores covered | their width | drops covered | their width |\n" + "|---" * 6 + "|")
    for name in names or DESIGNS:
        design = (DESIGNS | LARGE)[name]
        rng = np.random.default_rng([random_seed, *name.encode()])  # a design gives the same figures when run alone
        results = {seeds: simulate(rng, design, seeds, studies) for seeds in (2, 3, 5)}
        conditions = np.arange(len(design.accuracies))
        parts = {name: conditions}
        if design.collapse or design.odd_spread != design.spread:
            others = np.delete(conditions, design.odd)
            parts = {f"{name}: the other five": others, f"{name}: that condition": conditions[[design.odd]]}
        for label, chosen in parts.items():
            shifted = chosen[chosen > 0] if chosen.any() else conditions[1:]  # the control takes part in every drop
            columns = [chosen, conditions[-1] + shifted]
            for seeds, (covered, widths, _) in results.items():
                print_row(label, seeds, covered, widths, columns)
        if design.collapse:
            for seeds, (covered, widths, seen) in results.items():
                print_row(f"{label}, if a run did collapse", seeds, covered[:, seen], widths[:, seen], columns)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:3]), *sys.argv[3:])
