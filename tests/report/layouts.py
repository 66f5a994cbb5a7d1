"""Stores that call for each layout of the main table and figure."""

import shutil
from pathlib import Path

from shapes import SHAPES, write_study
from stores import DIVERGED, UNFINISHED, as_published, grid, make_store

RELEASED = Path(__file__).parents[1] / "fixtures"
SCORES = {"original": 0.9, "reverse": 0.885, "random": 0.75, "token-swap": 0.5}
MARKUP = r"_%&#\^~${}<é>--[x]"
LANGUAGES = [f"xnli/{letter}{letter}" for letter in "abcdefghijklmn"]


def of_models(scores, models, **options):
    runs = (grid(scores, model=model, **options).items() for model in models)
    return {run: score - 0.01 * i for i, own in enumerate(runs) for run, score in own}


def troubled(folder):
    runs = grid(SCORES, tasks=("a", "b"))
    runs |= {
        run: UNFINISHED for run in runs if run[1:3] == ("b", "reverse") or run[1:3] + run[4:5] == ("a", "random", 3)
    }
    runs |= {run: DIVERGED for run in runs if run[2] == "token-swap" and run[4] == 1}
    make_store(folder, runs, stale=True)


def released(name):
    return lambda folder: shutil.copytree(RELEASED / name, folder)


def shaped(**shape):
    return lambda folder: write_study(folder, **shape)


def synthetic(make_runs):
    return lambda folder: make_store(folder, make_runs(), examples=100)


LAYOUTS = {
    "factorial": shaped(
        drops={"moved only": 0.04, "random": 0.2, "case-marking": 0.02, "case-marking+random": 0.1}
        | {"agglutinate": 0.15, "agglutinate+random": 0.25},
        factors={"morphology": ["original", "case-marking", "agglutinate"], "order": ["original", "random"]},
        sizes={200: 0.08, 400: 0.03, 800: 0},
        models={"owner/MiniLM-L6-v2": 0},
        tasks={"relations": 0},
    ),
    "lower-is-better": shaped(**SHAPES["lower is better"], reference="reverse"),
    "small": synthetic(lambda: grid(SCORES, model="/home/me/models/tiny")),
    "one-seed": synthetic(lambda: grid(SCORES, seeds=[1], tasks=["glue/cola"])),
    "published": synthetic(lambda: as_published(tasks=["glue/cola", "glue/sst2", "glue/stsb"], seeds=[1, 2])),
    "models": synthetic(lambda: of_models({"original": 0.9}, ["a/bert", "b/bert", "a/gpt"])),
    "languages": synthetic(
        lambda: of_models({"original": 0.9}, ["mBERT", "XLM-R", "LaBSE"], tasks=LANGUAGES, seeds=[1, 2])
    ),
    "models-and-sizes": shaped(
        drops={"reverse": 0.02, "random": 0.2},
        models=dict.fromkeys("abc", 0),
        sizes=dict.fromkeys([50, 100, 200, 400], 0),
        seeds=[1, 2],
    ),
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
