"""Check the confidence intervals against SciPy, and their coverage by simulation."""

import tracemalloc

import numpy as np
import pytest
from scipy import stats

from oolong.report.statistics.bootstrap import MAX_UNITS, UNBOUNDED, Sample, holm, replicates, with_pooled_variance
from oolong.report.statistics.seed_variance import Variance, moderate, pool
from oolong.tasks.metrics.base import EvalPrediction, mean_over_examples
from oolong.tasks.metrics.classification import ACCURACY, MACRO_F1


def sample(runs):
    """Build a Sample from which examples each seed's run got right, with shape (seeds, examples)."""
    by_seed = {seed: np.r_[right.mean(), replicates(mean_over_examples(right))] for seed, right in enumerate(runs)}
    return Sample(by_seed, (0, 1), {"dev": len(runs[0])})


def test_the_two_parts_of_an_interval_match_scipys_bootstrap_and_t_test():
    rng = np.random.default_rng(0)
    before, after = rng.random((2, 3, 400)) < rng.random(400) + np.array([0.3, 0.2])[:, None, None]
    drop, differences = (sample(before) - sample(after)).estimate(), before * 1.0 - after
    assert drop.mean == pytest.approx(differences.mean())
    expected_error = stats.bootstrap([differences.mean(0)], np.mean, rng=0).standard_error
    assert drop.example_error == pytest.approx(expected_error, rel=0.08)
    test, seeds_only = stats.ttest_1samp(differences.mean(1), 0), drop._replace(example_error=0, bounds=UNBOUNDED)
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
    control, *others = with_pooled_variance([runs(0), *(runs(drop) for _ in range(conditions))])
    return [(control - other).estimate() for other in others]


@pytest.mark.parametrize(
    ("seeds", "seed_spread", "widest"),
    [(1, 0, 0.12), (2, 0.02, 0.22), (3, 0.02, 0.17), (3, 0.06, 0.35), (5, 0.02, 0.12)],
)
def test_intervals_cover_the_true_drop_and_are_narrow_enough_to_use(seeds, seed_spread, widest):
    rng = np.random.default_rng(seeds)
    drops = [drop for _ in range(100) for drop in simulate(rng, seeds, 300, seed_spread, conditions=4, drop=0.1)]
    assert np.mean([drop.low <= 0.1 <= drop.high for drop in drops]) >= 0.92
    assert np.mean([drop.high - drop.low for drop in drops]) < widest


def test_holms_correction_limits_false_positives_when_all_drops_are_zero():
    rng = np.random.default_rng(0)
    tables = [[drop.p_value for drop in simulate(rng, 4, 200, 0.05, conditions=12)] for _ in range(60)]
    corrected, uncorrected = (np.mean([min(adjust(table)) < 0.05 for table in tables]) for adjust in (holm, list))
    assert corrected <= 0.05 < uncorrected
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


@pytest.mark.parametrize(("right", "examples"), [(0, 2), (2, 3), (30, 30), (0, 30), (29, 30), (150, 200)])
def test_one_seeds_accuracy_has_wilsons_interval(right, examples):
    score, wilson = sample([np.arange(examples) < right]).estimate(), stats.binomtest(right, examples)
    assert (score.low, score.high) == pytest.approx(tuple(wilson.proportion_ci(method="wilson")), abs=0.01)


def test_any_interval_holds_its_mean_stays_in_range_and_agrees_with_its_p_value():
    rng = np.random.default_rng(0)
    for _ in range(200):
        shape = (3, rng.integers(1, 5), rng.choice([1, 2, 25]))
        runs = rng.random(shape) < rng.choice([0, 0.1, 0.5, 0.9, 1], (3, 1, 1))
        control, *others = with_pooled_variance([sample(each) for each in runs])
        for each, lowest in ((control.estimate(), 0), ((control - Sample.mean_of(others)).estimate(), -1)):
            assert lowest <= each.low <= each.mean <= each.high <= 1 and each.high - each.low > 0.1
            assert (each.p_value < 0.05) == (each.is_above_zero() or each.is_below_zero())


def test_the_pool_is_the_within_group_variance_without_the_constant_and_the_collapsed_conditions():
    ordinary = [(0.80, 0.82, 0.81), (0.70, 0.73), (0.61, 0.60, 0.63)]
    squares = sum(np.var(scores) * len(scores) for scores in ordinary)
    conditions = [dict(enumerate(scores)) for scores in (*ordinary, (0.5, 0.5, 0.5), (0.5, 0.9, 0.9), (0.7,), ())]
    shared, separate, freedom = pool(conditions, example_variance=0)
    assert (shared + separate, freedom) == pytest.approx((squares / 5, 5))


def test_a_noisy_condition_keeps_its_variance_and_a_quiet_one_borrows():
    assert moderate(Variance(1, 1), Variance(1e-4, 10)) == (1, 3)
    assert moderate(Variance(0, 1), Variance(1, 10)) == pytest.approx((2 / 3, 3))
    assert moderate(Variance(2, 1), Variance(2, 1)) == (2, 1)  # the pool holds nothing but itself
    assert moderate(Variance(0.5, 3), Variance(1, 30)) == (0.5, 3)  # four seeds are enough


def panel_of(scores, example_error):
    """Pool the (conditions, seeds) scores, each with replicates whose standard deviation is `example_error`."""
    offsets = np.array([0, -1, 1]) * example_error / np.sqrt(2)
    return with_pooled_variance([Sample(dict(enumerate(row[:, None] + offsets))) for row in scores])


@pytest.mark.parametrize("seeds", [2, 3, 5])
def test_what_a_seed_does_to_every_condition_cancels_in_a_drop(seeds):
    scores = np.linspace(0.6, 0.9, 10)[:, None] + np.linspace(-0.05, 0.05, seeds)
    control, shifted, *_ = panel_of(scores, 0)
    assert (control - shifted).estimate().margin < control.estimate().margin / 2


def test_with_four_seeds_a_drop_has_the_paired_t_interval_whatever_else_is_in_the_panel():
    scores = np.random.default_rng(0).normal(0.7, [[0.01], [0.01], [0.05], [0.05]], (4, 4))
    control, shifted, *_ = panel_of(scores, 0)
    expected = stats.ttest_rel(scores[0], scores[1]).confidence_interval()
    assert (control - shifted).estimate().interval_at(0.05) == pytest.approx(tuple(expected))


def test_a_copy_that_joins_a_scores_pool_has_its_interval_and_its_gap():
    source, translation = (panel_of(rows, 0.01)[0] for rows in np.random.default_rng(0).normal(0.7, 0.03, (2, 4, 2)))
    first, second = (Sample(each.by_seed).with_pool_of(each) for each in (source, translation))
    assert (first.estimate(), (first - second).estimate()) == (source.estimate(), (source - translation).estimate())
    assert (first - source).estimate().seed_error > 0  # it is another condition, which may vary by itself


def test_one_noisy_condition_is_covered_with_two_seeds():
    rng = np.random.default_rng(0)
    studies = rng.normal(0, [[0.013]] * 5 + [[0.05]], (1500, 6, 2)) + rng.normal(0, 0.017, (1500, 1, 1))
    noisy = [panel_of(scores, 0.017)[-1].estimate() for scores in studies]
    assert np.mean([each.low <= 0 <= each.high for each in noisy]) >= 0.93


@pytest.mark.parametrize("clusters", [50, 400])
def test_clusters_are_resampled_whole_in_a_small_set_and_in_a_large_one(clusters):
    right = np.arange(clusters) % 2
    scores = replicates(mean_over_examples(np.tile(right, 20)), np.tile(np.arange(clusters), 20))
    assert scores.std() == pytest.approx(0.5 / np.sqrt(clusters), rel=0.08)


def test_no_resample_of_one_cluster_is_empty():
    assert set(replicates(mean_over_examples(np.ones(9)), np.zeros(9, int))) == {1}


@pytest.mark.parametrize("metric", [ACCURACY, MACRO_F1])
def test_a_large_sorted_set_is_resampled_in_little_memory_with_the_binomial_error(metric):
    examples = 20 * MAX_UNITS + 1234
    gold = np.arange(examples) % 2
    statistics = metric.statistics(EvalPrediction(gold, np.where(np.arange(examples) < 0.8 * examples, gold, 1 - gold)))
    tracemalloc.start()
    scores, peak = replicates(statistics), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert scores.std() == pytest.approx(np.sqrt(0.8 * 0.2 / examples), rel=0.08) and peak < 150e6
