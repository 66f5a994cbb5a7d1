"""The bootstrap: its metrics on resamples, and its coverage by simulation."""

import random

import numpy as np
import pytest
from scipy import stats

from oolong.report import bootstrap
from oolong.report.bootstrap import Sample, holm, replicates, resample_weights
from oolong.tasks.answers import score_answers
from oolong.tasks.generation import score_texts
from oolong.tasks.metrics import METRICS, constant_baseline, score
from oolong.tasks.tags import score_tags
from oolong.tasks.tallies import tally


def task_of(kind, size=40):
    """Gold, predictions, and the function that the runs are scored by."""
    rng, words = random.Random(0), ["the", "cat", "sat", "on", "a", "mat", "and", "slept"]

    def text():
        return " ".join(rng.choices(words, k=rng.randint(4, 9)))

    if kind == "tagging":
        gold = [rng.choices(["O", "B-A", "I-A", "B-B"], k=rng.randint(1, 6)) for _ in range(size)]
        return (
            gold,
            [[tag if rng.random() < 0.7 else "O" for tag in row] for row in gold],
            lambda *both: score_tags(*both, True),
        )
    if kind in ("qa", "generation"):
        gold = [[text(), text()] for _ in range(size)]
        scorer = score_texts if kind == "generation" else lambda *both: score_answers(*both, ["a passage"] * size)
        return gold, [rng.choice([row[0], text()]) for row in gold], scorer
    gold = [rng.random() if kind == "regression" else rng.randrange(2) for _ in range(size)]
    predicted = [value if rng.random() < 0.6 else rng.choice(gold) for value in gold]
    return gold, predicted, lambda *both: score(kind, *map(np.array, both), 2 * (kind == "classification"))


@pytest.mark.parametrize("kind", METRICS)
def test_a_resamples_score_is_the_metric_on_those_examples(kind, monkeypatch):
    gold, predicted, scorer = task_of(kind, 800 if kind == "regression" else 40)  # Spearman keeps the whole set's ranks
    weights = resample_weights(len(gold))[:4]
    monkeypatch.setattr(bootstrap, "resample_weights", lambda _: weights)
    drawn = [np.repeat(np.arange(len(gold)), row.astype(int)) for row in weights]
    expected = [scorer([gold[i] for i in rows], [predicted[i] for i in rows]) for rows in drawn]
    for metric in METRICS[kind]:
        found = replicates(tally(kind, metric, gold, predicted, ["a passage"] * len(gold)))
        assert found == pytest.approx([each[metric] for each in expected], abs=0.01 if metric == "spearman" else 1e-9)


def sample(runs):
    """From which examples each seed's run got right."""
    found = (tally("classification", "accuracy", np.ones(len(right), int), right.astype(int)) for right in runs)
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


def test_constant_answers():
    gold = np.array([0, 0, 0, 1])
    expected = {"accuracy": 0.75, "matthews": 0, "macro_f1": 3 / 7, "f1": 0.4}
    assert constant_baseline("classification", gold, 2) == pytest.approx(expected)
    assert score("regression", np.arange(4.0), np.ones(4), 0) == {"pearson": 0, "spearman": 0}
