"""The report's numbers, from stores with known scores."""

import csv
import itertools

import numpy as np
import pytest
from scipy import stats

import oolong
from oolong.report.results import read_results
from oolong.report.summary import summarise
from oolong.study.store import Store
from oolong.tasks.metrics import constant_baseline, score


def make_store(folder, scores):
    """`scores` maps (task, condition, seed, rate) to a score, or to None for an unfinished run."""
    store, runs = Store(folder), []
    for i, ((task, condition, seed, rate), value) in enumerate(scores.items()):
        labels = {"model": "m", "method": "finetune", "repair": "none", "regime": "direct", "train_size": 9}
        runs.append(labels | {"task": task, "condition": condition, "seed": seed, "learning_rate": rate})
        runs[-1] |= {"metric": "accuracy", "key": str(i)}
        if value is not None:
            store.begin(str(i))
            dev = {"scores": {"accuracy": value}, "baseline": {"accuracy": 0.5}, "constant": False}
            record = {"kind": "finetune", "versions": {}, "libraries": {}, "needs": ["tokens"]}
            store.finish(str(i), record | {"evaluations": {"dev": dev}})
    store.write_manifest({"title": "t", "study": {}, "control": "original", "notes": [], "runs": runs, "jobs": runs})
    return store


def grid(values):
    cells = itertools.product("ab", ("original", "reverse"), (1, 2, 3), (2e-5, 4e-5))
    return dict(zip(cells, values.ravel().tolist(), strict=True))


def margin(sample):
    return stats.ttest_1samp(sample, 0).confidence_interval().high - np.mean(sample)


def test_means_drops_and_intervals_match_scipy(tmp_path):
    values = np.random.default_rng(0).random((2, 2, 3, 2))
    mean, first, _ = summarise(read_results(make_store(tmp_path, grid(values))))
    for panel, (control, shifted) in ((mean, values.max(-1).mean(0)), (first, values.max(-1)[0])):
        cell = panel.cells[1]
        assert cell.score == pytest.approx((shifted.mean(), margin(shifted), 3))
        assert cell.drop == pytest.approx(((control - shifted).mean(), margin(control - shifted), 3))
        assert cell.relative_drop == pytest.approx(1 - shifted.mean() / control.mean())
    report = oolong.write_report(tmp_path)
    shown = f"{values.max(-1)[0, 1].mean():.3f} ±{margin(values.max(-1)[0, 1]):.3f}"
    assert shown in str(report) and shown in report.path.read_text()
    with (tmp_path / "report/results.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [float(row["score"]) for row in rows] == values.ravel().tolist()
    assert ",".join(rows[0]) == (
        "model,method,task,eval_set,condition,repair,regime,train_size,seed,learning_rate,metric,score"
    )


def test_no_mean_covers_fewer_tasks_and_one_seed_has_no_interval(tmp_path):
    scores = grid(np.full(24, 0.7))
    scores |= {cell: None for cell in scores if cell[:2] == ("b", "reverse") or (cell[0] == "a" and cell[2] > 1)}
    mean, _, second = summarise(read_results(make_store(tmp_path, scores)))
    assert mean.cells[0].shown()[0] == "0.700 i"
    assert mean.cells[1].shown() == second.cells[1].shown() == ["missing", "", ""]


def test_users_text_stays_text(tmp_path):
    make_store(tmp_path, {("<script>$x_$", "=cmd()", 1, 1e-5): 0.5})
    assert "<script>" not in oolong.write_report(tmp_path).path.read_text()
    assert ",'=cmd()," in (tmp_path / "report/results.csv").read_text()


def test_constant_answers():
    gold = np.array([0, 0, 0, 1])
    expected = {"accuracy": 0.75, "matthews": 0, "macro_f1": 3 / 7, "f1": 0.4}
    assert constant_baseline("classification", gold, 2) == pytest.approx(expected)
    assert score("regression", np.arange(4.0), np.ones(4), 0) == {"pearson": 0, "spearman": 0}
