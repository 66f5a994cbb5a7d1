"""Coverage and width of the report's 95% intervals: python benchmarks/intervals.py [RANDOM_SEED [STUDIES]]

It simulates studies of accuracy whose true scores are known. Beside each figure is that of the plain interval, which
uses only a condition's own seeds: the mean ± √((z × examples' error)² + (t × seeds' error)²), cut to the range.
"""

import sys
from typing import NamedTuple

import numpy as np
from scipy import stats

from oolong.report.statistics.bootstrap import Sample, resample_weights, with_pooled_variance


class Design(NamedTuple):
    """A panel whose first condition is the control, and whose last may be unlike the rest."""

    accuracies: tuple[float, ...] = (0.85, 0.82, 0.8, 0.75, 0.7, 0.75)
    spread: float = 0.02  # the standard deviation between seeds
    last_spread: float = 0.02
    shared_spread: float = 0  # of an effect that a seed has on all conditions
    collapse: float = 0  # the chance that a run of the last condition gives one answer to everything
    examples: int = 500


DESIGNS = {
    "equal": Design(),
    "unequal": Design(spread=0.01, last_spread=0.05),
    "collapsed": Design(spread=0.01, last_spread=0.01, collapse=0.3),
    "shared seed effect": Design(spread=0.01, last_spread=0.01, shared_spread=0.03),
    "two conditions": Design((0.85, 0.75)),
    "near the ceiling": Design((0.99, 0.99, 0.98, 0.97, 0.95, 0.9), 0.002, 0.002, examples=50),
}


def draw(rng: np.random.Generator, design: Design, seeds: int, studies: int) -> tuple[np.ndarray, np.ndarray]:
    """Return which answers are right (studies, conditions, seeds, examples), and which studies saw a collapse."""
    conditions = len(design.accuracies)
    runs, shape = (studies, conditions, seeds, 1), (studies, conditions, seeds, design.examples)
    spreads = np.r_[[design.spread] * (conditions - 1), design.last_spread][:, None, None]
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
    weights = np.vstack([np.ones(design.examples), resample_weights(design.examples)]).astype(np.float32)
    batches, seen = [], []
    for _ in range(studies // 50):
        right, collapsed = draw(rng, design, seeds, 50)
        seen += list(collapsed)
        table = (right.reshape(-1, design.examples).astype(np.float32) @ weights.T).reshape(*right.shape[:-1], -1)
        table = table.astype(float) / design.examples
        plain = np.hstack([plain_intervals(table, 0), plain_intervals(table[:, :1] - table[:, 1:], -1)])
        batches.append([[report_intervals(study, design.examples) for study in table], plain])
    low, high = np.moveaxis(np.concatenate(batches, 1), -1, 0)
    scores = np.array(design.accuracies)
    scores[-1] += design.collapse * (0.5 - scores[-1])
    truth = np.r_[scores, scores[0] - scores[1:]]
    return (low <= truth) & (truth <= high), high - low, np.array(seen)


def main(random_seed: int = 0, studies: int = 1000) -> None:
    rng = np.random.default_rng(random_seed)
    print("| design | seeds | scores covered | their width | drops covered | their width |\n" + "|---" * 6 + "|")
    for name, design in DESIGNS.items():
        results = {seeds: simulate(rng, design, seeds, studies) for seeds in (2, 3, 5)}
        parts = {name: slice(None)}
        if design.collapse or design.last_spread != design.spread:
            parts = {f"{name}: the other five": slice(-1), f"{name}: that condition": slice(-1, None)}
        seen_only = f"{name}: that condition, if a run did collapse"
        for label, part in (parts | ({seen_only: slice(-1, None)} if design.collapse else {})).items():
            for seeds, (*figures, seen) in results.items():
                means = (each[:, seen if label == seen_only else slice(None)].mean(1) for each in figures)
                coverage, width = (np.split(each, [len(design.accuracies)], 1) for each in means)
                cells = [
                    " (".join(format(value, style).removeprefix("0") for value in each[i][:, part].mean(1)) + ")"
                    for i in (0, 1)
                    for each, style in ((coverage, ".1%"), (width, ".3f"))
                ]
                print(f"| {label} | {seeds} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
