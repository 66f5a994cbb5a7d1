"""Check the share of a drop that continued pretraining recovers."""

import numpy as np
import pytest
import scipy.stats
from stores import UNFINISHED, as_published, correct_answers, make_store

from oolong.report.results import read_results
from oolong.report.sections.continued import continued_pretraining
from oolong.report.statistics.summary import summarise

SCORES = {
    ("original", "direct"): 0.9,
    ("original", "continued"): 0.92,
    ("token-swap", "direct"): 0.5,
    ("token-swap", "continued"): 0.6,
    ("reverse", "direct"): 0.895,
    ("reverse", "continued"): 0.9,
}


def runs_of(scores, task="t", seeds=(1, 2)):
    return {("m", task, *key, seed, 2e-5): score for key, score in scores.items() for seed in seeds}


def rows_of(folder, runs, examples=1000):
    results = read_results(make_store(folder, runs, examples))
    tables = continued_pretraining(results, summarise(results)).blocks
    return {tuple(row[:2]): dict(zip(table.header, row, strict=True)) for table in tables for row in table.rows}


def test_the_share_is_of_the_direct_drop_and_blank_without_a_clear_one(tmp_path):
    rows = rows_of(tmp_path, runs_of(SCORES))
    assert rows["t", "token-swap"]["gap closed"].value == pytest.approx(0.25)
    assert rows["t", "reverse"]["gap closed"] == rows["t", "original"]["gap closed"] == ""
    assert rows["t", "original"]["continued"].value == pytest.approx(0.92) and "published" not in rows["t", "original"]


def test_its_interval_is_that_of_a_paired_bootstrap(tmp_path):
    runs = runs_of(SCORES, seeds=[1])
    share = rows_of(tmp_path, runs)["t", "token-swap"]["gap closed"]
    control, _, before, after, *_ = (correct_answers(score, 1000, *labels) for labels, score in runs.items())
    expected = scipy.stats.bootstrap(
        (control, before, after),
        lambda control, before, after: (after.mean() - before.mean()) / (control.mean() - before.mean()),
        paired=True,
        n_resamples=2000,
        random_state=np.random.default_rng(0),
    ).confidence_interval
    assert (share.estimate.low, share.estimate.high) == pytest.approx(tuple(expected), abs=0.01) and share.marks == "†"


def test_there_is_no_share_between_scores_from_different_seeds(tmp_path):
    runs = runs_of(SCORES, seeds=[1, 2, 3]) | {("m", "t", "token-swap", "continued", 3, 2e-5): UNFINISHED}
    assert rows_of(tmp_path, runs)["t", "token-swap"]["gap closed"] == ""


@pytest.mark.parametrize("left_out", [{"continued"}, {"direct"}, {"token-swap", "reverse"}])
def test_the_table_needs_a_shift_in_both_regimes(tmp_path, left_out):
    assert not rows_of(tmp_path, runs_of({key: score for key, score in SCORES.items() if left_out.isdisjoint(key)}))


def test_the_published_share_is_for_the_same_tasks(tmp_path):
    rows = rows_of(tmp_path, as_published(["glue/sst2", "glue/stsb"], seeds=[1]))
    expected = {"glue/sst2": 0.04 / 0.15, "glue/stsb": 0.70 / 0.83, "mean of 2 tasks": 0.74 / 0.98}
    for task, share in expected.items():
        row = rows[task, "reinit"]
        assert (row["published"].value, row["gap closed"].value) == pytest.approx((share, share), abs=0.005)
    assert rows["glue/sst2", "reverse"]["published"] == rows["glue/sst2", "original"]["published"] == ""
