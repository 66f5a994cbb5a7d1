"""The effects of a factorial design, against a regression and by simulation."""

import itertools

import numpy as np
import pytest

from oolong.report.statistics.bootstrap import Sample, resample_weights, with_pooled_variance
from oolong.report.statistics.effects import contrasts


def levels_of(shape):
    return [(f"f{i}", [str(level) for level in range(size)]) for i, size in enumerate(shape)]


def test_effects_are_the_coefficients_of_a_regression_with_simple_coding():
    shape = (2, 3, 2)
    combinations = list(itertools.product(*map(range, shape)))
    scores = np.random.default_rng(0).random(len(combinations))
    columns = {
        " × ".join(f"f{i}: {level}" for i, level in enumerate(effect) if level): [
            np.prod([(row[i] == level) - 1 / shape[i] for i, level in enumerate(effect) if level])
            for row in combinations
        ]
        for effect in combinations
    }
    expected = dict(zip(columns, np.linalg.solve(np.transpose([*columns.values()]), scores), strict=True))
    samples = {each: Sample({1: np.full(3, score)}) for each, score in zip(combinations, scores, strict=True)}
    effects = list(contrasts(levels_of(shape), samples))
    assert {effect.name: effect.drop.mean for effect in effects} == pytest.approx(dict([*expected.items()][1:]))
    assert [effect.name for effect in effects if effect.kind == "main"] == ["f0: 1", "f1: 1", "f1: 2", "f2: 1"]


@pytest.mark.parametrize(("seeds", "examples", "seed_deviation"), [(3, 400, 0.02), (5, 1000, 0.01), (2, 200, 0.0)])
def test_the_intervals_of_effects_cover_the_truth(seeds, examples, seed_deviation):
    rng, accuracies = np.random.default_rng(0), np.array([0.85, 0.75, 0.65, 0.62])
    neither, second, first, both = accuracies
    truth = [(first - neither + both - second) / 2, (second - neither + both - first) / 2]
    truth, covered = [*truth, both - first - second + neither], []
    weights = np.vstack([np.ones(examples), resample_weights(examples)[:200]]) / examples
    for _ in range(400):
        # An example is as hard in every cell, or else in each by itself. A seed moves all cells, and each by itself.
        difficulty = np.where(rng.random(examples) < 0.6, rng.random(examples), rng.random((4, examples)))
        moved = accuracies[:, None] + rng.normal(0, seed_deviation, seeds) + rng.normal(0, seed_deviation, (4, seeds))
        scores = (difficulty[:, None] < moved[..., None]) @ weights.T
        cells = with_pooled_variance([Sample(dict(enumerate(cell)), (0, 1), {"dev": examples}) for cell in scores])
        effects = contrasts(levels_of((2, 2)), dict(zip(itertools.product(range(2), repeat=2), cells, strict=True)))
        covered.append([e.drop.low <= value <= e.drop.high for e, value in zip(effects, truth, strict=True)])
    coverage = np.mean(covered, 0)
    assert np.all((coverage > 0.92) & (coverage < 0.998)), coverage
