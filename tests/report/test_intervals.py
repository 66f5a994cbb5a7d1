"""Check the intervals, stars and ratios that a report gives for stores whose scores are known."""

import csv
import json

import numpy as np
import pytest
from stores import DIVERGED, UNFINISHED, make_store

import oolong
from oolong.report.document import Document
from oolong.report.published.claims import CLAIMS, verdict
from oolong.report.render import table_formats
from oolong.report.render.blocks import Table, drop_of, score_of
from oolong.report.results import read_results
from oolong.report.statistics.bootstrap import Sample, gap_closed
from oolong.report.statistics.factor_costs import rank_factors
from oolong.report.statistics.summary import summarise
from oolong.store.folder import Store


def results_of(folder, scores, examples=200, task="t"):
    """Write and read a store. `scores` has a list for each condition, with an outcome for each seed."""
    runs = {("m", task, name, "direct", i, 1e-5): s for name, seeds in scores.items() for i, s in enumerate(seeds)}
    return read_results(make_store(folder, runs, examples))


def summary_of(*arguments):
    return {row["condition"]: row for row in Document.of(results_of(*arguments)).summary()}


def edit_json(path, change):
    change(content := json.loads(path.read_bytes()))
    path.write_text(json.dumps(content))


def test_two_seeds_that_disagree_give_intervals_within_the_range(tmp_path):
    results_of(tmp_path, {"original": [0.58, 0.76], "reverse": [0.9, 0.2]}, 50)
    report = oolong.write_report(tmp_path)
    header = next(csv.reader((tmp_path / "report/summary.csv").read_text().splitlines()))
    assert header[-7:] == ["relative_drop", "marks", "score_low", "score_high", "drop_low", "drop_high", "stale"]
    reverse = report.summary[1]
    assert [reverse[column] for column in header[-5:-1]] == [0, 1, -1, 1]
    assert "0.550 [0.000, 1.000]" in str(report) and "±" not in str(report) + report.path.read_text()


def test_every_format_shows_the_ends_of_the_interval(tmp_path):
    (panel,) = summarise(results_of(tmp_path, {"original": [1, 1], "reverse": [1, 1]}, 30))
    table = Table("t", "t", ["score", "drop"], [[score_of(panel.cells[1]), drop_of(panel.cells[1])]])
    # With all 30 right, Wilson's interval starts at .886, and Tango's for the paired difference is ±.114.
    assert "1.000 [0.886, 1.000]" in table_formats.plain(table)
    assert r"0.000 \[-0.114, 0.114\]" in table_formats.markdown(table)
    assert r"0.000 {\scriptsize [$-$0.114, 0.114]}" in table_formats.latex(table)
    (row,) = csv.DictReader(table_formats.table_csv(table).splitlines())
    assert (float(row["score low"]), float(row["drop high"])) == pytest.approx((0.8865, 0.1135), abs=1e-4)


def test_two_seeds_are_enough_and_a_collapsed_run_widens_only_its_own_interval(tmp_path):
    scores = {"original": [0.9, 0.88], "reverse": [0.75, 0.77], "random": [0.72, 0.7], "reinit": [0.6, 0.62]}
    alone = summary_of(tmp_path / "a", scores, 1000)
    beside = summary_of(tmp_path / "b", scores | {"word-swap": [0.85, 0.5]}, 1000)
    assert alone["reverse"]["drop_p_holm"] < 0.05 and alone["reverse"]["score_margin"] < 0.06
    assert all(beside[name]["score_margin"] == pytest.approx(alone[name]["score_margin"], rel=0.02) for name in scores)
    collapsed = beside["word-swap"]
    assert collapsed["score_low"] < 0.5 and collapsed["score_high"] > 0.85 and collapsed["drop_p_holm"] > 0.05


@pytest.mark.parametrize(
    ("seeds", "examples", "is_tested"), [(1, 2000, False), (5, 2, False), (5, 10, False), (2, 200, True)]
)
def test_one_seed_or_a_handful_of_examples_earns_no_star_and_supports_no_claim(tmp_path, seeds, examples, is_tested):
    results = results_of(
        tmp_path, {"original": [1] * seeds, "reverse": [1] * seeds, "reinit": [0] * seeds}, examples, "glue/sst2"
    )
    (panel,) = summarise(results)
    assert ("*" in drop_of(panel.cells[2]).marks) == is_tested
    assert rank_factors(results, panel, "direct")[0].p_value == panel.cells[2].p_value
    cells = {("glue/sst2", "direct", cell.condition): cell for cell in panel.cells}
    assert {judged[0] for claim in CLAIMS.values() if (judged := verdict(claim, cells))} == {*["supported"] * is_tested}


def test_a_drop_is_the_difference_of_the_scores_beside_it(tmp_path):
    control, reverse = summary_of(tmp_path, {"original": [0.6, 1], "reverse": [0.62, UNFINISHED]}).values()
    assert (control["score"], reverse["score"], reverse["drop"]) == pytest.approx((0.6, 0.62, -0.02))
    assert (control["marks"], reverse["marks"]) == ("p", "i")


def test_a_condition_with_one_seed_does_not_take_the_others_seeds(tmp_path):
    rows = summary_of(tmp_path, {"original": [0.9] * 3, "reverse": [0.8] * 3, "random": [0.7, UNFINISHED, UNFINISHED]})
    assert [(row["seeds"], row["marks"]) for row in rows.values()] == [(3, ""), (3, ""), (1, "iu")]
    assert rows["random"]["drop"] is None


def test_a_diverged_run_counts_as_the_baseline_unless_another_learning_rate_finished(tmp_path):
    scores = {"original": [0.9] * 3, "reverse": [0.8, 0.8, DIVERGED], "random": [DIVERGED] * 3, "reinit": [0.7] * 3}
    runs = {("m", "t", name, "direct", i, 1e-5): s for name, seeds in scores.items() for i, s in enumerate(seeds)}
    runs |= {(*run[:-1], 1e-2): DIVERGED for run in runs}
    report = oolong.write_report(make_store(tmp_path, runs).root)
    assert [row["score"] for row in report.summary] == pytest.approx([0.9, 0.7, 0.5, 0.7])
    assert [row["drop"] for row in report.summary[1:]] == pytest.approx([0.2, 0.4, 0.2])
    assert [(row["seeds"], row["marks"]) for row in report.summary] == [(3, ""), (3, "d"), (3, "d"), (3, "")]
    assert "Under reverse and random, a run that diverged" in " ".join(report.text.split())


def without_scores(results, is_undefined):
    for row in filter(is_undefined, results.rows):
        path = results.folders[row["key"]] / "record.json"
        edit_json(path, lambda record: record["evaluations"]["dev"].update(scores={"pearson": None}))


def test_an_undefined_score_counts_as_the_baseline_unless_the_set_has_no_score_at_all(tmp_path):
    results = results_of(tmp_path, {"original": [0.8] * 2, "reverse": [0.6] * 2}, task="glue/stsb")
    without_scores(results, lambda row: row["condition"] == "reverse" and row["seed"] == 1)
    _, reverse = oolong.write_report(tmp_path).summary
    assert (reverse["score"], reverse["seeds"], reverse["marks"]) == (pytest.approx(0.3, abs=0.01), 2, "n")
    without_scores(results, lambda row: True)
    (panel,) = summarise(read_results(Store(tmp_path)))
    assert [score_of(cell) for cell in panel.cells] == ["undefined"] * 2


def test_an_undefined_held_out_score_never_falls_back_on_the_reported_one(tmp_path):
    store = make_store(tmp_path, {("m", "t", "original", "direct", 1, rate): s for rate, s in ((1, 0.9), (2, 0.7))})
    edit_json(tmp_path / "store.json", lambda manifest: [run.update(select="held-out") for run in manifest["runs"]])
    for row, held_out in zip(read_results(store).rows, (None, 0.6), strict=True):
        edit_json(store.folder(row["key"]) / "record.json", lambda r, s=held_out: r.update(held_out={"accuracy": s}))
    assert summarise(read_results(store))[0].cells[0].score.mean == pytest.approx(0.7)


@pytest.mark.parametrize(
    ("original", "reverse", "expected"),
    [
        (0.9, 0.85, "supported"),
        (0.58, 0.52, "contradicted"),  # a tenth of the score, but three quarters of what lies above the baseline
        (0.5, 0.5, "inconclusive"),
        (0.5, 0.7, "inconclusive"),
    ],
)
def test_a_loss_is_a_share_of_the_score_above_the_baseline(tmp_path, original, reverse, expected):
    results = results_of(tmp_path, {"original": [original] * 5, "reverse": [reverse] * 5}, 4000, "glue/sst2")
    cells = {("glue/sst2", "direct", cell.condition): cell for cell in summarise(results)[0].cells}
    assert verdict(next(iter(CLAIMS.values())), cells)[0] == expected


def test_scores_that_are_alike_because_they_are_near_the_baseline_support_nothing(tmp_path):
    scores = {"reinit": [0.52] * 5, "tokenizer:gpt2": [0.52] * 5}
    panel = summarise(results_of(tmp_path, scores, 4000, "glue/sst2"))[0]
    assert not any(cell.at_baseline for cell in panel.cells)
    cells = {("glue/sst2", "direct", cell.condition): cell for cell in panel.cells}
    assert verdict(list(CLAIMS.values())[7], cells)[0] == "inconclusive"


@pytest.mark.parametrize("seed", range(8))
def test_whichever_runs_are_missing_drops_and_scores_share_their_seeds(tmp_path, seed):
    rng, names = np.random.default_rng(seed), ("original", "reverse", "random")
    labels = [("m", task, name, "direct", i, 1e-5) for task in "ab" for name in names for i in range(4)]
    runs = {run: UNFINISHED if rng.random() < 0.15 else rng.uniform(0.5, 1) for run in labels}
    panels = summarise(read_results(make_store(tmp_path, runs, 50)))
    pairs = [(panel.cells[0], cell) for panel in panels for cell in panel.cells if cell.drop]
    assert pairs
    for control, cell in pairs:
        assert {row["seed"] for row in control.rows} == {row["seed"] for row in cell.rows}
        assert cell.drop.mean == pytest.approx(control.score.mean - cell.score.mean)


@pytest.mark.parametrize(("control", "shifted", "expected"), [(0.02, -0.3, None), (0.2, 0.8, None), (0.6, 0.3, 0.5)])
def test_a_relative_drop_is_given_only_where_it_is_a_share(tmp_path, control, shifted, expected):
    results = results_of(tmp_path, {"original": [control] * 2, "reverse": [shifted] * 2}, 1000, "glue/cola")
    (panel,) = summarise(results)
    (cost,) = rank_factors(results, panel, "direct")
    assert [panel.cells[1].relative_drop, cost.relative] == pytest.approx([expected] * 2, abs=0.01)


def test_the_gap_closed_is_a_share_with_an_interval_even_for_a_perfect_repair():
    def closed(*scores):
        return gap_closed(*(Sample(dict.fromkeys((1, 2), np.full(3, score)), (0, 1), {"dev": 100}) for score in scores))

    assert closed(0.9, 0.8, 0.55) is None  # -250%
    assert closed(0.9, 0.86, 0.89) is None  # the gap is barely above zero
    perfect = closed(1, 0.5, 1)
    assert (perfect.low, perfect.mean) == pytest.approx((1 - 0.037 / 0.5, 1), abs=0.001)


def test_f1_is_named_with_its_class_and_rests_on_that_class_alone(tmp_path):
    results = results_of(tmp_path, {"original": [1]}, 60)
    edit_json(tmp_path / "store.json", lambda manifest: manifest["runs"][0].update(metric="f1", positive="a"))
    scores = {"scores": {"f1": 1}, "baseline": {"f1": 0}}
    edit_json(results.folders[results.rows[0]["key"]] / "record.json", lambda r: r["evaluations"]["dev"].update(scores))
    (panel,) = summarise(read_results(Store(tmp_path)))
    assert (panel.metric, panel.metric_label) == ("f1", "f1 of a")
    assert panel.cells[0].score.low == pytest.approx(0.8865, abs=1e-4)  # Wilson's, for 30 of 30
