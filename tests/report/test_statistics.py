"""Check the confidence intervals against SciPy, and their coverage by simulation."""

import numpy as np
import pytest
from scipy import stats

from oolong.report.bootstrap import Sample, holm, replicates
from oolong.tasks.metrics.base import mean_over_examples


def sample(runs):
    """Build a Sample from which examples differences seed's run got right, with shape (seeds, examples)."""
    return Sample({seed: np.r_[right.mean(), replicates(mean_over_examples(right))] for seed, right in enumerate(runs)})


def test_the_two_parts_of_an_interval_match_scipys_bootstrap_and_t_test():
    rng = np.random.default_rng(0)
    before, after = rng.random((2, 3, 400)) < rng.random(400) + np.array([0.3, 0.2])[:, None, None]
    drop, differences = (sample(before) - sample(after)).estimate(), before * 1.0 - after
    assert drop.mean == pytest.approx(differences.mean())
    expected_error = stats.bootstrap([differences.mean(0)], np.mean, rng=0).standard_error
    assert drop.example_error == pytest.approx(expected_error, rel=0.08)
    test, seeds_only = stats.ttest_1samp(differences.mean(1), 0), drop._replace(example_error=0)
    assert (drop.mean + seeds_only.margin, seeds_only.p_value) == pytest.approx(
        (test.confidence_interval().high, test.pvalue), rel=1e-4
    )


def simulate(rng, seeds, examples, seed_spread, conditions=1, drop=0.0):
    """Return each condition's estimated drop. Examples differ in difficulty, and in how a shift affects them."""
    base_accuracy = 0.7 + rng.uniform(-0.1, 0.1, examples)

    def runs(mean_drop):
        probability = (
            base_accuracy - mean_drop + rng.uniform(-0.1, 0.1, examples) + rng.normal(0, seed_spread, (seeds, 1))
        )
        # Runs agree on most examples, as real ones do.
        draws = np.where(rng.random((seeds, examples)) < 0.8, shared_draws, rng.random((seeds, examples)))
        return sample(draws < probability)

    shared_draws = rng.random(examples)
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
    print(f"{seeds} seeds with a standard deviation of {seed_spread}, {examples} examples: {covered:.1%} covered")
    assert covered >= 0.92
    assert np.mean([abs(drop.mean - 0.1) <= drop.margin / 4 for drop in drops]) < 0.9  # they are not far too wide


def test_holms_correction_limits_false_positives_when_all_drops_are_zero():
    rng = np.random.default_rng(0)
    tables = [[drop.p_value for drop in simulate(rng, 1, 300, 0, conditions=12)] for _ in range(150)]
    corrected, uncorrected = (np.mean([min(adjust(table)) < 0.05 for table in tables]) for adjust in (holm, list))
    print(f"tables with a false positive: {corrected:.1%} corrected, {uncorrected:.1%} uncorrected")
    assert corrected <= 0.08 and uncorrected > 0.25
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
