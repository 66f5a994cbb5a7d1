"""The change in a drop with size, and its cost in examples: against scipy, on known curves, and by simulation."""

import csv
import math

import numpy as np
import pytest
import scipy.stats
from stores import DIVERGED, UNFINISHED, grid, make_store

import oolong
from oolong.report.results import metric_of, read_results
from oolong.report.sections.trends import describe_trend
from oolong.report.statistics.bootstrap import Sample, holm, resample_weights, with_pooled_variance
from oolong.report.statistics.example_cost import ExampleCost, NoCost, compare_curves, example_cost
from oolong.report.statistics.summary import summarise
from oolong.report.statistics.trends import find_trends, slope_of
from oolong.tasks.kinds.registry import get_kind

SIZES = (100, 400, 1600)
RISING = (0.75, 0.85, 0.9)
CATCHING_UP = (0.58, 0.72, 0.83)


def runs_of(sizes=SIZES, original=RISING, tasks=("t",), seeds=(1, 2, 3), model="m", **shifted):
    """A size is a number of rows, or an entry of `train_sizes` with its number of rows."""
    curves = {"original": original, **(shifted or {"reverse": CATCHING_UP})}
    return {
        (*labels, *(size if isinstance(size, tuple) else (size, size))): score
        for i, size in enumerate(sizes)
        for labels, score in grid({name: c[i] for name, c in curves.items()}, tasks, seeds, model=model).items()
    }


def report_of(folder, runs, **options):
    """Return the report, the rows of effects.csv, and the finding's words on the last cell of the last panel."""
    store = make_store(folder, runs, examples=1000, **options)
    report = oolong.write_report(folder)
    path = report.path.parent / "effects.csv"
    rows = list(csv.DictReader(path.read_text("utf-8").splitlines())) if path.exists() else None
    panels = summarise(read_results(store))
    return report, rows, describe_trend(panels, panels[-1], panels[-1].cells[-1])


def drops_of(report, condition="reverse", task="t"):
    return [row["drop"] for row in report.summary if (row["condition"], row["task"]) == (condition, task)]


def slope(sizes, drops):
    return pytest.approx(scipy.stats.linregress(np.log2(sizes), drops).slope)


def exact(*scores):
    return [Sample({seed: np.full(3, score) for seed in (1, 2)}) for score in scores]


def test_without_variation_over_examples_the_interval_is_students_on_each_seeds_slope():
    sizes = [90, 250, 1000, 1700]
    drops = np.random.default_rng(0).normal(0.1, 0.03, (len(sizes), 5))
    estimate = slope_of(sizes, [Sample({i: np.full(3, d) for i, d in enumerate(row)}) for row in drops]).estimate()
    test = scipy.stats.ttest_1samp(np.polyfit(np.log2(sizes), drops, 1)[0], 0)
    assert (estimate.low, estimate.high) == pytest.approx(tuple(test.confidence_interval()))


@pytest.mark.draws("svg")
def test_a_study_without_factors_gets_trends_on_the_real_numbers_of_rows(tmp_path):
    sizes = [(100, 90), (400, 360), ("all", 1234)]
    runs = runs_of(sizes, random=(0.7, 0.8, 0.85), reverse=CATCHING_UP)
    report, rows, words = report_of(tmp_path, runs)
    assert [list(row.values())[:6] for row in rows] == [
        ["m", "t", "dev", "direct", "trend", name] for name in ("random", "reverse")
    ]
    for row in rows:
        assert float(row["estimate"]) == float(row["drop"]) == slope([90, 360, 1234], drops_of(report, row["effect"]))
    assert float(rows[0]["low"]) < 0 < float(rows[0]["high"]) and float(rows[1]["high"]) < 0
    [curves] = find_trends(summarise(read_results(make_store(tmp_path / "again", runs, examples=1000))))
    assert [float(row["p_holm"]) for row in rows] == pytest.approx(holm([t.estimate.p_value for t in curves.trends]))
    assert "From 90 to 1,234 training examples, the drop under reverse shrinks with more data" in words
    assert f"needs {example_cost(curves.trends[1]).times:.1f} times the examples" in words
    assert "Cost against data" in report.text
    assert "drop in accuracy" in (report.path.parent / "figures" / "trend-m-t.svg").read_text("utf-8")


def test_one_size_or_one_condition_has_no_trend(tmp_path):
    assert report_of(tmp_path / "size", runs_of([100]))[1:] == (None, "")
    assert report_of(tmp_path / "equal", runs_of([100, ("all", 100)]))[1:] == (None, "")
    unshifted = {labels: score for labels, score in runs_of().items() if labels[2] == "original"}
    assert report_of(tmp_path / "condition", unshifted)[1:] == (None, "")


def test_size_zero_and_a_repeated_size_do_not_enter_the_slope(tmp_path):
    sizes = [0, 100, 400, 1600, ("all", 1600)]
    runs = runs_of(sizes, (0.7, *RISING, 0.9), reverse=(0.69, *CATCHING_UP, 0.83))
    report, [row], _ = report_of(tmp_path / "five", runs)
    assert float(row["estimate"]) == slope(SIZES, drops_of(report)[1:4])
    _, rows, words = report_of(tmp_path / "two", runs_of([0, 100]))
    assert rows == [] and "two sizes above 0" in words


def test_two_sizes_and_one_seed_give_a_slope_but_no_test(tmp_path):
    report, [row], words = report_of(tmp_path, runs_of(SIZES[:2], seeds=[1]))
    first, second = drops_of(report)
    assert float(row["estimate"]) == pytest.approx((second - first) / 2) and row["p_holm"] == ""
    assert "†" in words and "cannot test" in words


def test_a_size_at_which_the_unshifted_model_has_not_learnt_is_left_out(tmp_path):
    runs = runs_of((25, *SIZES), (0.5, *RISING), reverse=(0.5, *CATCHING_UP))
    report, [row], _ = report_of(tmp_path / "four", runs)
    drops = drops_of(report)
    assert np.polyfit(np.log2((25, *SIZES)), drops, 1)[0] > 0 > float(row["high"])
    assert float(row["estimate"]) == slope(SIZES, drops[1:])
    assert "100 to 1,600" in report.text and "Left out: 25 examples, where" in report.path.read_text("utf-8")
    _, rows, words = report_of(tmp_path / "two", runs_of((25, 100), (0.5, 0.8), reverse=(0.5, 0.6)))
    assert rows == [] and "learns the task only with 100 examples" in words


@pytest.mark.parametrize(
    ("shifted", "warns"), [((0.5, 0.5, 0.5), True), ((0.55, 0.62, 0.7), True), ((0.6, 0.65, 0.68), False)]
)
def test_a_drop_that_grows_only_with_the_lead_over_the_baseline_is_said_to(tmp_path, shifted, warns):
    _, [row], words = report_of(tmp_path, runs_of(original=(0.6, 0.75, 0.9), reverse=shifted))
    assert "grows with more data" in words
    assert ("more to lose" in words, "more to lose" in row["note"]) == (warns, warns)
    assert ("never beats its baseline" in words) == (shifted[-1] == 0.5)


def test_a_model_that_trails_a_rival_baseline_still_has_something_to_lose(tmp_path, monkeypatch):
    monkeypatch.setattr(type(get_kind("classification")), "baseline_is_rival", True)
    report, [row], words = report_of(tmp_path, runs_of(original=(0.3, 0.45, 0.7), reverse=(0.28, 0.35, 0.48)))
    assert float(row["estimate"]) == slope(SIZES, drops_of(report))
    assert "more to lose" in words and "times the examples" in words


def test_a_run_that_diverged_is_not_credited_with_a_rival_baseline(tmp_path, monkeypatch):
    monkeypatch.setattr(type(get_kind("classification")), "baseline_is_rival", True)
    runs = runs_of(sizes=SIZES[:1], original=(0.45,), reverse=(0.3,))
    report, _, _ = report_of(tmp_path, runs | {list(runs)[-1]: DIVERGED})
    [row] = (row for row in report.summary if row["condition"] == "reverse")
    assert row["score"] == pytest.approx(0.2, abs=0.03)
    assert "counts as scoring 0" in report.text


def test_unfinished_diverged_and_stale_runs_are_marked(tmp_path):
    runs = runs_of()
    report, [row], _ = report_of(tmp_path / "size", runs | {k: UNFINISHED for k in runs if k[-1] == 1600})
    assert row["marks"] == "i" and float(row["estimate"]) == slope(SIZES[:2], drops_of(report)[:2])
    last = list(runs)[-1]
    _, [row], _ = report_of(tmp_path / "seed", runs | {last: UNFINISHED})
    _, [two_seeds], _ = report_of(tmp_path / "two", runs_of(seeds=(1, 2)))
    assert row["marks"] == "ip" and float(row["estimate"]) == pytest.approx(float(two_seeds["estimate"]))
    report, [row], _ = report_of(tmp_path / "diverged", runs | {last: DIVERGED})
    assert row["marks"] == "d" and float(row["estimate"]) == slope(SIZES, drops_of(report))
    _, [row], words = report_of(tmp_path / "stale", runs, stale=True)
    assert row["stale"] == "True" and words.count("stale") == 2
    apart = {k: score for k, score in runs.items() if k[4] == 1 + SIZES.index(k[-1])}
    _, rows, words = report_of(tmp_path / "apart", apart)
    assert rows == [] and "no seed has finished every size" in words


def test_the_mean_of_tasks_averages_slopes_from_each_tasks_own_sizes(tmp_path):
    runs = runs_of([100, 400, ("all", 5000)]) | runs_of([100, ("all", 300)], tasks=["u"]) | runs_of(model="n")
    report, rows, _ = report_of(tmp_path, runs)
    assert [(r["model"], r["task"]) for r in rows] == [("m", "mean of 2 tasks"), ("m", "t"), ("m", "u"), ("n", "t")]
    mean, t, u, _ = (float(row["estimate"]) for row in rows)
    assert u == slope([100, 300], drops_of(report, task="u")) and mean == pytest.approx((t + u) / 2)


def test_each_regime_has_its_own_trend(tmp_path):
    def in_regime(regime, runs):
        return {(*labels[:3], regime, *labels[4:]): score for labels, score in runs.items()}

    prompted = runs_of([1, 2, 4], reverse=(0.75, 0.8, 0.8))
    runs = runs_of() | in_regime("continued", runs_of(reverse=RISING)) | in_regime("in-context", prompted)
    report, rows, words = report_of(tmp_path, runs)
    assert [row["regime"] for row in rows] == ["direct", "continued", "in-context"]
    assert [float(row["estimate"]) for row in rows] == pytest.approx([-0.025, 0, 0.05], abs=1e-3)
    assert "From 1 to 4 examples in the prompt" in words and "m: t, in context" in report.text


def test_where_lower_is_better_the_signs_are_the_same(tmp_path, monkeypatch):
    results = read_results(make_store(tmp_path, runs_of(), examples=1000))
    [[expected]] = (curves.trends for curves in find_trends(summarise(results)))
    times = example_cost(expected).times
    errors = {labels: 1 - score for labels, score in runs_of().items()}
    results = read_results(make_store(tmp_path / "errors", errors, examples=1000))
    monkeypatch.setattr(type(metric_of(results.runs[0])), "sign", -1)
    [[trend]] = (curves.trends for curves in find_trends(summarise(results)))
    assert trend.estimate.mean == pytest.approx(expected.estimate.mean)
    assert example_cost(trend).times == pytest.approx(times)


@pytest.mark.parametrize("times", [0.2, 0.9, 1, 3.1, 12])
def test_a_curve_that_is_moved_along_the_axis_costs_that_ratio(times):
    control, shifted = (exact(*(0.05 * math.log2(size / ratio) for size in SIZES)) for ratio in (1, times))
    cost = compare_curves(SIZES, control, shifted)
    assert cost.times == pytest.approx(times, rel=1e-3)
    assert (cost.low if times >= 1 else cost.high) == pytest.approx(times, rel=1e-3)


@pytest.mark.parametrize("power", [0.2, 0.5, 0.9])
@pytest.mark.parametrize("times", [0.3, 2.5, 7])
def test_the_interval_holds_the_ratio_of_curves_that_bend(times, power):
    control, shifted = (exact(*(0.95 - 0.1 * (size / ratio / 100) ** -power for size in SIZES)) for ratio in (1, times))
    cost = compare_curves(SIZES, control, shifted)
    assert cost.low < times < cost.high < 1.3 * cost.low


@pytest.mark.parametrize(
    ("sizes", "control", "shifted", "expected"),
    [
        (SIZES, RISING, (0.6, 0.7, 0.74), NoCost("behind")),
        (SIZES, (0.6, 0.7, 0.74), RISING, NoCost("ahead")),
        (SIZES, RISING, (0.8, 0.8, 0.8), NoCost("flat")),
        (SIZES, RISING, (0.6, 0.84, 0.8), NoCost("falls")),
        (SIZES, (0.85, 0.7, 0.9), (0.6, 0.7, 0.8), NoCost("falls")),
        ((100, 1000, 2000), RISING, CATCHING_UP, NoCost("sparse")),
    ],
)
def test_curves_that_allow_no_ratio_say_why(sizes, control, shifted, expected):
    assert compare_curves(sizes, exact(*control), exact(*shifted)) == expected


def test_an_interval_that_passes_the_smallest_size_is_left_open(tmp_path):
    report, _, words = report_of(tmp_path, runs_of(reverse=(0.6, 0.7, 0.755)))
    assert " or more)" in words and "unknown" in report.text


@pytest.mark.parametrize(("last", "ending"), [(0.65, "."), (0.745, ", though not significantly.")])
def test_a_curve_is_never_extended(tmp_path, last, ending):
    report, _, words = report_of(tmp_path, runs_of(reverse=(0.55, 0.6, last)))
    assert words.endswith(f"With 1,600 examples, reverse still trails original with 100{ending}")
    assert "score not reached" in report.text


def test_the_intervals_cover_the_true_slope_and_ratio():
    rng, examples, seeds, times = np.random.default_rng(0), 500, 3, 3
    truth = np.array([[0.7 + 0.05 * math.log2(size / 100 / ratio) for ratio in (1, times)] for size in SIZES])
    weights = np.vstack([np.ones(examples), resample_weights(examples)[:100]]) / examples
    slopes, ratios = [], []
    for _ in range(150):
        # Nested samples make a seed's luck in one condition last across sizes.
        moved = truth[..., None] + rng.normal(0, 0.015, (2, seeds)) + rng.normal(0, 0.015, (3, 2, seeds))
        difficulty = np.where(rng.random(examples) < 0.7, rng.random(examples), rng.random((3, 2, 1, examples)))
        tables = (difficulty < moved[..., None]) @ weights.T
        panels = [[Sample(dict(enumerate(runs)), (0, 1), {"dev": examples}) for runs in table] for table in tables]
        control, shifted = zip(*map(with_pooled_variance, panels), strict=True)
        estimate = slope_of(SIZES, [a - b for a, b in zip(control, shifted, strict=True)]).estimate()
        slopes.append(estimate.low <= 0 <= estimate.high)
        if isinstance(cost := compare_curves(SIZES, control, shifted), ExampleCost):
            ratios.append(cost.low <= times <= cost.high)
    assert len(ratios) > 120 and 0.92 < np.mean(slopes) < 1 and np.mean(ratios) > 0.92
