"""Build stores with synthetic predictions, so that tests know their true scores without training anything."""

import itertools
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from oolong.common.versions import result_version
from oolong.report.published.paper import SCORES
from oolong.shifts.condition import Condition
from oolong.store.folder import FORMAT, Store
from oolong.tasks.builtin import GLUE

UNFINISHED, DIVERGED = "unfinished", "diverged"
SETTINGS = {"model_revision": "r", "data": "d", "batch_size": 32, "max_length": 128, "warmup": 0, "precision": "fp32"}
SETTINGS |= {"text_shifts": [], "model_shifts": []}


def write_record(store, key, kind, stale=False, **entries):
    record = {"format": FORMAT, "key": key, "kind": kind, "title": key, "settings": {}, "needs": [], "files": {}}
    record |= {"versions": {kind: result_version(kind) - stale}, "libraries": {"torch": "2"}, "started": "2026"}
    store.folder(key).mkdir(parents=True)
    (store.folder(key) / "record.json").write_text(json.dumps(record | entries))


def correct_answers(accuracy, examples, *labels):
    """Return which examples a run gets right. Runs share each example's difficulty, plus noise seeded by `labels`."""
    difficulty = np.random.default_rng(examples).random(examples)
    noise = np.random.default_rng([*repr(labels).encode()]).normal(0, 0.05, examples)
    return np.argsort(np.argsort(difficulty + noise)) < round(accuracy * examples)


def make_store(folder, runs, examples=200, stale=False, **settings):
    """Write a store. `runs` maps (model, task, condition, regime, seed, rate) to a score, UNFINISHED or DIVERGED.

    The labels may end with an entry of `train_sizes` and the number of rows that it stands for.
    """
    store, planned, conditions = Store(folder), [], {}
    for labels, outcome in runs.items():
        model, task, condition, regime, seed, rate, *sizes = labels
        size, rows = sizes or (None, 96)
        key = f"{abs(hash((labels, repr(settings), outcome))):x}"
        metric = GLUE[task].metric if task in GLUE else "accuracy"
        run = {"model": model, "method": "finetune", "task": task, "condition": condition, "repair": "none"}
        run |= {"regime": regime, "train_size": rows, "seed": seed, "learning_rate": rate, "metric": metric, "key": key}
        run |= {"title": model, "kind": "regression" if metric == "pearson" else "classification"}
        planned.append(run | {"size": size, "select": "published"})
        shifts = Condition.parse(condition).shifts if condition[0].isalpha() else ()
        conditions[condition] = [{"shift": s.name} | s.model_dump(mode="json", exclude_defaults=True) for s in shifts]
        if outcome == DIVERGED:
            store.fail(key, "Diverged: the loss became nan")
        elif outcome != UNFINISHED:
            # On balanced classes, an accuracy of a gives a Pearson or Matthews correlation of 2a - 1.
            is_correlation = metric != "accuracy"
            right = correct_answers((outcome + 1) / 2 if is_correlation else outcome, examples, *labels)
            gold = np.arange(examples) % 2
            predicted = np.where(right, gold, 1 - gold)
            score = float(np.corrcoef(gold, predicted)[0, 1] if is_correlation else right.mean())
            baseline = 0.0 if is_correlation else 0.5
            dev = {"scores": {metric: score}, "baseline": {metric: baseline}, "examples": examples, "constant": False}
            record = {"labels": ["a", "b"], "settings": SETTINGS | settings, "model": model, "device": "cpu"}
            record |= {"steps": 9, "evaluations": {"dev": dev | {"truncated": 0}}, "counts": {}, "without_vector": None}
            write_record(store, key, "finetune", stale, **record)
            pq.write_table(pa.table({"gold": gold, "prediction": predicted}), store.folder(key) / "predictions.parquet")
    manifest = {"title": folder.name, "study": {}, "control": "original", "reference": None, "factorial": None}
    manifest |= {"notes": [], "repairs": {}, "outside_mean": [], "eval_sets": {run["task"]: ["dev"] for run in planned}}
    jobs = [{"key": run["key"], "needs": []} for run in planned]
    store.write_manifest(manifest | {"conditions": conditions, "runs": planned, "jobs": jobs})
    return store


def grid(scores, tasks=("t",), seeds=(1, 2, 3), rates=(2e-5,), model="m"):
    """Return `runs` for `make_store` from each condition's score, varied slightly by task, seed and learning rate."""
    cells = itertools.product(tasks, scores, seeds, enumerate(rates))
    return {
        (model, task, condition, "direct", seed, rate): scores[condition]
        + 0.005 * ((seed + i + len(task) * len(condition)) % 3)
        for task, condition, seed, (i, rate) in cells
    }


def as_published(tasks=tuple(GLUE), models=("FacebookAI/roberta-base",), seeds=(1, 2, 3)):
    """Return `runs` for `make_store` that have the paper's scores."""
    return {
        (model, task, condition, regime, seed, 2e-5): mean
        for model in models
        for (task, regime, condition), (mean, _) in SCORES.items()
        for seed in seeds
        if task in tasks
    }
