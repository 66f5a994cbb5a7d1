"""Synthetic stores in the shapes that studies take, for properties that every report must have."""

import itertools
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from stores import SETTINGS, correct_answers, write_record

from oolong.store.folder import Store
from oolong.tasks.kinds.registry import get_kind
from oolong.tasks.metrics.base import SufficientStatistics

OWN = {"case": [{"shift": "own-case"}], "cleaned": [{"shift": "own-clean"}], "joined": [{"shift": "own-join"}]}
OWN |= {f"{name} {x}": [{"shift": name, "strength": x}] for name in ("random", "reverse") for x in (0.25, 0.5)}
FACTORS = {"order": ["original", "random"], "marking": ["original", "case"]}
MANY = {"reverse": 0.06, "random": 0.08, "window-shuffle": 0.03, "ngram-shuffle": 0.04, "token-swap": 0.3}
MANY |= {"word-swap": 0.28, "reinit": 0.33, "tokenizer:bert": 0.4}
# Each shape's arguments for `write_study`.
SHAPES = {
    "factorial": {
        "drops": {"random": 0.15, "case": -0.04, "random+case": 0.02, "joined": 0.07, "random+joined": 0.22},
        "factors": FACTORS | {"marking": ["original", "case", "joined"]},
        "sizes": {250: 0.08, 1000: 0.03, 4000: 0},
    },
    "many shifts": {"drops": MANY, "tasks": {"glue/sst2": 0, "glue/qnli": 0.04}, "regimes": {"continued": 0.5}},
    "no effect": {"drops": {"reverse": 0, "random": 0}, "noise": 0},
    "close": {"drops": {"reverse": 0.1, "random": 0.104, "joined": 0.004}},
    "improvement": {"drops": {"cleaned": -0.07, "reverse": 0.02}},
    "lower is better": {"drops": {"reverse": 0.1, "random": 0.25}, "metric": "error", "sets": {"de": 0.08}},
    "one seed": {"drops": {"reverse": 0.1, "token-swap": 0.3}, "tasks": {"glue/sst2": 0}, "seeds": [1]},
    "dose": {"drops": {f"{name} {x}": x / 5 for name in ("random", "reverse") for x in (0.25, 0.5)}},
    "models": {"drops": {"reverse": 0.1}, "models": dict.fromkeys("abcdef", 0), "seeds": [1, 2]},
    "languages": {"drops": {}, "models": {"plain": 0.1, "adapted": 0}, "sets": {"de": 0.05, "sw": 0.2}},
    "sizes alone": {"drops": {}, "sizes": {100: 0.2, 1000: 0}},
    "repairs": {"drops": {"token-swap": 0.35, "token-swap/decipher": 0.16, "token-swap/oracle": 0}},
    "reference": {"drops": {"reverse": 0.1, "random": 0.2}, "reference": "reverse"},
}


def with_error_rate(monkeypatch):
    """Give classification the metric `error`, for which lower is better."""
    metrics = get_kind("classification").metrics
    accuracy = metrics["accuracy"]

    def statistics(prediction):
        counts, combine = accuracy.statistics(prediction)
        return SufficientStatistics(counts, lambda totals: 1 - combine(totals))

    monkeypatch.setitem(metrics, "error", replace(accuracy, statistics=statistics, higher_is_better=False))


def write_study(folder, drops, seeds=(1, 2, 3), metric="accuracy", factors=None, reference=None, noise=0.006, **axes):
    """Write a store whose unshifted accuracy is .9. A condition in `drops` may end with "/" and a repair.

    `models`, `tasks`, `sizes` and further `sets` each map their entries to what they take from the accuracy. Further
    `regimes` map to the share of each drop that remains.
    """
    models, tasks, sizes = (
        axes.get(axis, {name: 0}) for axis, name in (("models", "m"), ("tasks", "t"), ("sizes", None))
    )
    sets, regimes = {"en": 0} | axes.get("sets", {}), {"direct": 1} | axes.get("regimes", {})
    drops, store, runs, gold = {"original": 0} | drops, Store(folder), [], np.arange(600) % 2
    for labels in itertools.product(models, tasks, sizes, drops, regimes, seeds):
        model, task, size, condition, regime, seed = labels
        accuracy = 0.9 - models[model] - tasks[task] - sizes[size] - drops[condition] * regimes[regime]
        evaluations, tables, key = {}, [], f"{len(runs):04x}"
        for name, loss in sets.items():
            moved = np.random.default_rng([*repr((labels, name)).encode()]).normal(0, noise)
            right = correct_answers(accuracy - loss + moved, len(gold), *labels, name)
            tables.append(pa.table({"gold": gold, "prediction": np.where(right, gold, 1 - gold)}))
            score = right.mean() if metric == "accuracy" else 1 - right.mean()
            evaluations[name] = {"scores": {metric: score}, "baseline": {metric: 0.5}, "examples": len(gold)}
            evaluations[name] |= {"constant": False, "truncated": 0}
        record = {"labels": ["a", "b"], "settings": SETTINGS, "model": model, "device": "cpu", "steps": 9, "counts": {}}
        write_record(store, key, "finetune", evaluations=evaluations, without_vector=None, **record)
        pq.write_table(pa.concat_tables(tables), store.folder(key) / "predictions.parquet")
        run = {"key": key, "model": model, "title": model, "method": "finetune", "task": task, "kind": "classification"}
        condition, _, repair = condition.partition("/")
        run |= {
            "condition": condition,
            "repair": repair or "none",
            "regime": regime,
            "size": size,
            "train_size": size or 96,
        }
        runs.append(run | {"seed": seed, "learning_rate": 2e-5, "select": "held-out", "metric": metric})
    conditions = {
        name: [shift for part in name.split("+") for shift in _shifts(part)] for name in drops if "/" not in name
    }
    manifest = {"title": folder.name, "study": {}, "control": "original", "reference": reference, "factorial": None}
    manifest |= {"notes": [], "outside_mean": [], "eval_sets": {task: [*sets] for task in tasks}}
    manifest["repairs"] = {name: {"series": name, "blind": name != "oracle"} for name in ("decipher", "oracle")}
    if factors:
        combined = ([level for level in each if level != "original"] for each in itertools.product(*factors.values()))
        cells = ["+".join(levels) or "original" for levels in combined]
        manifest["factorial"] = {"levels": list(factors.items()), "cells": cells}
    jobs = [{"key": run["key"], "needs": []} for run in runs]
    store.write_manifest(manifest | {"conditions": conditions, "runs": runs, "jobs": jobs})
    return store


def _shifts(label):
    name, _, source = label.partition(":")
    return [] if label == "original" else OWN.get(label) or [{"shift": name} | ({"source": source} if source else {})]
