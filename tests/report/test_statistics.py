"""The bootstrap: its metrics on resamples, and its coverage by simulation."""

import numpy as np
import pytest
from scipy import stats

from oolong.report.bootstrap import Sample, holm, replicates
from oolong.tasks.metrics.base import mean_over_examples


def sample(runs):
    """From which examples each seed's run got right."""
    found = (mean_over_examples(right) for right in runs)
    return Sample(
        {
            seed: np.r_[right.mean(), replicates(each)]
            for seed, (right, each) in enumerate(zip(runs, found, strict=True))
        }
    )


def test_the_two_parts_are_scipys_bootstrap_and_t_interval():
    rng = np.random.default_rng(0)
    before, after = rng.random((2, 3, 400)) < rng.random(400) + np.array([0.3, 0.2])[:, None, None]
    drop, each = (sample(before) - sample(after)).estimate(), before * 1.0 - after
    assert drop.mean == pytest.approx(each.mean())
    assert drop.example_error == pytest.approx(stats.bootstrap([each.mean(0)], np.mean, rng=0).standard_error, rel=0.08)
    test, seeds_only = stats.ttest_1samp(each.mean(1), 0), drop._replace(example_error=0)
    assert (drop.mean + seeds_only.margin, seeds_only.p_value) == pytest.approx(
        (test.confidence_interval().high, test.pvalue), rel=1e-4
    )


def simulate(rng, seeds, examples, seed_spread, conditions=1, drop=0.0):
    """Each condition's estimated drop. Examples differ in difficulty and in what a shift does to them."""
    level = 0.7 + rng.uniform(-0.1, 0.1, examples)

    def runs(mean_drop):
        chance = level - mean_drop + rng.uniform(-0.1, 0.1, examples) + rng.normal(0, seed_spread, (seeds, 1))
        # Runs agree on most examples, as real ones do.
        draws = np.where(rng.random((seeds, examples)) < 0.8, common, rng.random((seeds, examples)))
        return sample(draws < chance)

    common = rng.random(examples)
    control = runs(0)
    return [(control - runs(drop)).estimate() for _ in range(conditions)]


@pytest.mark.parametrize(
    ("seeds", "examples", "seed_spread"),
    [(1, 300, 0), (2, 300, 0.02), (3, 100, 0), (3, 300, 0.02), (3, 1000, 0.06), (8, 300, 0.02)],
)
def test_intervals_cover_the_true_drop(seeds, examples, seed_spread):
    rng = np.random.default_rng(seeds)
    drops = [simulate(rng, seeds, examples, seed_spread, drop=0.1)[0] for _ in range(300)]
    covered = np.mean([abs(drop.mean - 0.1) <= drop.margin for drop in drops])
    print(f"{seeds} seeds with a deviation of {seed_spread}, {examples} examples: {covered:.1%} covered")
    assert covered >= 0.92
    assert np.mean([abs(drop.mean - 0.1) <= drop.margin / 4 for drop in drops]) < 0.9  # nor are they endless


def test_among_many_drops_that_are_zero_few_tables_have_a_false_finding():
    rng = np.random.default_rng(0)
    tables = [[drop.p_value for drop in simulate(rng, 1, 300, 0, conditions=12)] for _ in range(150)]
    corrected, plain = (np.mean([min(each(table)) < 0.05 for table in tables]) for each in (holm, list))
    print(f"tables with a false finding: {corrected:.1%} corrected, {plain:.1%} not")
    assert corrected <= 0.08 and plain > 0.25
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
