"""Synthetic stores in the shapes that a study can have."""

import shutil
from pathlib import Path

from stores import DIVERGED, UNFINISHED, as_published, grid, make_store

RELEASED = Path(__file__).parents[1] / "fixtures"
SCORES = {"original": 0.9, "reverse": 0.885, "random": 0.75, "token-swap": 0.5}
MARKUP = r"_%&#\^~${}<é>--[x]"
LANGUAGES = [f"xnli/{letter}{letter}" for letter in "abcdefghijklmn"]


def with_sizes(runs, sizes):
    """Repeat the runs at each size. Each doubling adds more to a higher score."""
    return {
        (*labels, size, size): 0.5 + (score - 0.5) * (1 - 0.15 * i)
        for i, size in reversed([*enumerate(sorted(sizes, reverse=True))])
        for labels, score in runs.items()
    }


def of_models(scores, models, **options):
    runs = (grid(scores, model=model, **options).items() for model in models)
    return {run: score - 0.01 * i for i, own in enumerate(runs) for run, score in own}


def factorial(folder):
    scores = {"original": 0.9, "moved only": 0.86, "random": 0.7, "case-marking": 0.88, "case-marking+random": 0.8}
    scores |= {"agglutinate": 0.75, "agglutinate+random": 0.65}
    # A label that starts with a space is not parsed as a shift.
    runs = grid({f" {name}": score for name, score in scores.items()}, tasks=["relations"], model="owner/MiniLM-L6-v2")
    store = make_store(folder, with_sizes(runs, [200, 400, 800]), examples=500)
    manifest = store.manifest()
    manifest["runs"] = [run | {"condition": run["condition"].strip()} for run in manifest["runs"]]
    levels = [["morphology", ["original", "case-marking", "agglutinate"]], ["order", ["original", "random"]]]
    factors = {"levels": levels, "cells": [name for name in scores if name != "moved only"]}
    store.write_manifest(manifest | {"factorial": factors, "conditions": {name: [] for name in scores}})


def troubled(folder):
    runs = grid(SCORES, tasks=("a", "b"))
    runs |= {
        run: UNFINISHED for run in runs if run[1:3] == ("b", "reverse") or run[1:3] + run[4:5] == ("a", "random", 3)
    }
    runs |= {run: DIVERGED for run in runs if run[2] == "token-swap" and run[4] == 1}
    make_store(folder, runs, stale=True)


def released(name):
    return lambda folder: shutil.copytree(RELEASED / name, folder)


def synthetic(make_runs):
    return lambda folder: make_store(folder, make_runs(), examples=100)


SHAPES = {
    "factorial": factorial,
    "small": synthetic(lambda: grid(SCORES, model="/home/me/models/tiny")),
    "one-seed": synthetic(lambda: grid(SCORES, seeds=[1], tasks=["glue/cola"])),
    "published": synthetic(lambda: as_published(tasks=["glue/cola", "glue/sst2", "glue/stsb"], seeds=[1, 2])),
    "models": synthetic(lambda: of_models({"original": 0.9}, ["a/bert", "b/bert", "a/gpt"])),
    "languages": synthetic(
        lambda: of_models({"original": 0.9}, ["mBERT", "XLM-R", "LaBSE"], tasks=LANGUAGES, seeds=[1, 2])
    ),
    "models-and-sizes": synthetic(lambda: with_sizes(of_models(SCORES, "abc", seeds=[1, 2]), [100, 200, 400])),
    "many-models": synthetic(
        lambda: of_models(SCORES, [f"a-model-with-a-long-name-{i}" for i in range(12)], seeds=[1])
    ),
    "markup": synthetic(
        lambda: grid({"original": 0.9, MARKUP: 0.8}, tasks=[MARKUP, "a long name " * 6], model=f"é {MARKUP}")
    ),
    "troubled": troubled,
    "unfinished": synthetic(lambda: dict.fromkeys(grid(SCORES), UNFINISHED)),
    "diagnosed": released("release-0.2.0/languages"),
    "oldest": released("release-0.1.0/scores"),
}
