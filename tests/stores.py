"""Stores with made-up predictions, so that their true scores are known."""

import itertools
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from oolong.report.paper import SCORES
from oolong.shifts.condition import Condition
from oolong.store.folder import Store
from oolong.tasks.builtin import GLUE

UNFINISHED, DIVERGED = "unfinished", "diverged"
SETTINGS = {"model_revision": "r", "data": "d", "batch_size": 32, "max_length": 128, "warmup": 0, "precision": "fp32"}


def answers(accuracy, examples, *draw):
    """Which examples are right. Their difficulty is shared by all runs, but for some noise of each run's own."""
    difficulty = np.random.default_rng(examples).random(examples)
    noise = np.random.default_rng([*repr(draw).encode()]).normal(0, 0.05, examples)
    return np.argsort(np.argsort(difficulty + noise)) < round(accuracy * examples)


def make_store(folder, runs, examples=200, **settings):
    """`runs` maps (model, task, condition, regime, seed, rate) to an accuracy, UNFINISHED or DIVERGED."""
    store, planned, conditions = Store(folder), [], {}
    for labels, outcome in runs.items():
        model, task, condition, regime, seed, rate = labels
        key = f"{abs(hash((labels, repr(settings), outcome))):x}"
        metric = GLUE[task].metric if task in GLUE else "accuracy"
        run = {"model": model, "method": "finetune", "task": task, "condition": condition, "repair": "none"}
        planned.append(
            run
            | {"regime": regime, "train_size": 96, "seed": seed, "learning_rate": rate, "metric": metric, "key": key}
        )
        shifts = Condition.parse(condition).shifts if condition[0].isalpha() else ()
        conditions[condition] = [{"shift": s.name} | s.model_dump(mode="json", exclude_defaults=True) for s in shifts]
        if outcome == DIVERGED:
            store.fail(key, "Diverged: the loss became nan")
        elif outcome != UNFINISHED:
            # For the two correlations, an accuracy a on balanced classes scores 2a - 1.
            correlates = metric != "accuracy"
            right = answers((outcome + 1) / 2 if correlates else outcome, examples, *labels)
            gold = np.arange(examples) % 2
            predicted = np.where(right, gold, 1 - gold)
            planned[-1]["kind"] = "regression" if metric == "pearson" else "classification"
            score = float(np.corrcoef(gold, predicted)[0, 1] if correlates else right.mean())
            dev = {
                "scores": {metric: score},
                "baseline": {metric: 0.0 if correlates else 0.5},
                "examples": examples,
                "constant": False,
            }
            record = {
                "key": key,
                "kind": "finetune",
                "versions": {},
                "libraries": {"torch": "2"},
                "needs": [],
                "labels": ["a", "b"],
            }
            record |= {
                "settings": SETTINGS | settings,
                "model": model,
                "device": "cpu",
                "steps": 9,
                "evaluations": {"dev": dev},
            }
            store.folder(key).mkdir(parents=True)
            pq.write_table(pa.table({"gold": gold, "prediction": predicted}), store.folder(key) / "predictions.parquet")
            (store.folder(key) / "record.json").write_text(json.dumps({"format": 1} | record))
    manifest = {"title": folder.name, "study": {}, "control": "original", "notes": [], "repairs": {}}
    store.write_manifest(manifest | {"conditions": conditions, "runs": planned, "jobs": planned})
    return store


def grid(scores, tasks=("t",), seeds=(1, 2, 3), rates=(2e-5,), model="m"):
    """Each condition's accuracy, a little apart by seed and by rate."""
    cells = itertools.product(tasks, scores, seeds, enumerate(rates))
    return {
        (model, task, condition, "direct", seed, rate): scores[condition]
        + 0.005 * ((seed + i + len(task) * len(condition)) % 3)
        for task, condition, seed, (i, rate) in cells
    }


def as_published(tasks=tuple(GLUE), models=("FacebookAI/roberta-base",), seeds=(1, 2, 3)):
    return {
        (model, task, condition, regime, seed, 2e-5): mean
        for model in models
        for (task, regime, condition), (mean, _) in SCORES.items()
        for seed in seeds
        if task in tasks
    }
