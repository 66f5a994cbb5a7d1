"""The published study's scores and settings, and how to recognise its conditions in another study.

The scores are for roberta-base, from Table 2 of Wu, Tamkin and Papadimitriou, "Oolong: Investigating What Makes
Transfer Learning Hard with Controlled Studies". Each is listed under the condition that the authors' own analysis gives
it; docs/results/reproduction.md lists the errata.
"""

import math
import statistics
from collections.abc import Iterator, Sequence

from oolong.models.transfer.registry import METHODS
from oolong.report.grouping import group_by
from oolong.report.results import Results, Row
from oolong.report.statistics.factors import shifts_of
from oolong.shifts.registry import ORIGINAL
from oolong.store.records import PRETRAIN, SHIFT, RunLabels, Shifts
from oolong.tasks.builtin import GLUE

# The number of training and dev rows of each task. The tables below have their columns in this order.
SIZES = {
    "glue/cola": (8551, 1043),
    "glue/sst2": (67349, 872),
    "glue/mrpc": (3668, 408),
    "glue/stsb": (5749, 1500),
    "glue/qqp": (363846, 40430),
    "glue/mnli": (392702, 9815),
    "glue/qnli": (104743, 5463),
    "glue/rte": (2490, 277),
    "glue/wnli": (635, 71),
}
# In hundredths: the mean over three seeds, and their population standard deviation.
_DIRECT = """
original             58±1  94±0  88±1  89±0  91±0  88±0  93±0  65±2  56±0
token-swap            0±0  77±1  76±1  74±1  85±0  67±1  79±1  54±2  56±0
word-swap             0±0  78±0  77±1  77±0  86±0  68±0  79±0  56±2  56±1
reinit                0±0  79±1  68±0   6±1  77±0  34±1  60±1  51±3  56±0
tokenizer:bert        0±0  75±2  68±0   6±0  77±0  50±8  54±2  51±3  56±0
tokenizer:albert      0±0  79±3  68±0   6±2  77±0  53±3  54±4  53±0  56±0
tokenizer:flaubert    0±0  73±4  68±0   9±2  76±0  54±1  55±3  53±0  56±0
tokenizer:dutchbert   0±0  68±5  68±0   8±2  75±0  53±1  52±1  53±1  58±3
random                4±5  86±1  77±1  87±0  90±0  82±0  88±0  57±1  55±1
reverse               1±1  91±0  85±2  87±0  91±0  85±0  89±0  60±2  56±1
galactic:fr@N+fr@V   16±1  92±0  85±1  88±0  90±0  86±0  90±0  60±0  56±0
galactic:ja@N+ja@V   21±1  92±0  86±1  88±0  91±0  86±0  91±0  61±1  56±0
galactic:fr@N+ja@V   12±1  92±0  83±0  88±0  90±0  85±0  90±0  59±5  56±1
"""
_CONTINUED = """
original             59±1  94±0  87±0  89±0  91±0  88±0  93±0  67±1  56±1
token-swap            1±1  82±1  83±1  77±0  86±0  71±1  82±0  57±3  56±0
word-swap             0±0  81±1  78±1  79±0  87±0  69±0  81±0  57±2  56±0
reinit                5±7  83±1  83±0  76±1  87±0  72±1  83±1  56±1  52±6
tokenizer:bert        2±2  85±1  80±4  73±3  87±0  72±1  82±1  53±1  53±5
tokenizer:albert      6±5  85±1  79±1  77±1  87±0  73±0  82±0  54±3  53±3
tokenizer:flaubert    0±0  83±0  82±1  79±1  87±0  73±1  83±0  57±1  55±2
tokenizer:dutchbert   0±0  82±0  80±1  78±0  87±0  71±0  82±0  59±2  51±7
random               22±4  88±0  81±1  88±0  90±0  82±0  88±0  59±2  55±1
reverse              35±1  93±0  87±1  87±0  91±0  86±0  91±0  58±2  51±7
galactic:fr@N+fr@V   45±3  93±0  87±1  89±0  91±0  86±0  91±0  69±1  56±1
galactic:ja@N+ja@V   47±1  93±0  87±1  89±0  91±0  86±0  92±0  64±5  56±0
galactic:fr@N+ja@V   44±1  92±0  86±0  89±0  91±0  86±0  91±0  65±3  53±5
"""
# The mean and standard deviation for each task, regime and condition.
SCORES = {
    (task, regime, condition): tuple(int(part) / 100 for part in cell.split("±"))
    for regime, table in (("direct", _DIRECT), ("continued", _CONTINUED))
    for condition, *cells in map(str.split, table.strip().splitlines())
    for task, cell in zip(SIZES, cells, strict=True)
}
CONDITIONS = {condition for _, _, condition in SCORES}
SMALLEST_GAP = 0.05  # a share of a smaller gap would be mostly rounding
CHAINS = "chains of words, not real parses"  # the trees that its Galactic orders were applied to
CORPUS_WORDS = 15_000_000
# The settings of continued pretraining.
SAME_RATE = "same as fine-tuning"
CONTINUED = {
    "learning_rate": SAME_RATE,
    "batch_size": 48,
    "max_length": 512,
    "warmup": 0.1,
    "mask_rate": 0.15,
    "train": "all",
}
PRUNED = "each rate ran for part of the steps, and only the best continued"


def name_in_paper(shifts: Shifts) -> str | None:
    """Return the paper's name for the condition with exactly these shifts and options, or None if it has none."""
    if len(shifts) != 1:
        return None if shifts else ORIGINAL
    options = {key: value for key, value in shifts[0].items() if key not in ("trees", "strip_accents")}
    name = options.pop("shift")
    argument = options.pop("orders", None) or options.pop("source", None)
    if name == "galactic":
        orders = str(argument).replace(" ", "").replace("ja_ktc", "ja").split("+")
        argument = "+".join(sorted(orders, key=lambda order: order[-1]))  # @N before @V
    name = f"{name}:{argument}" if argument else name
    return name if name in CONDITIONS and not options else None


def gap_closed(tasks: Sequence[str], condition: str) -> float | None:
    """Return the share of the condition's drop that continued pretraining recovered, on the mean of these tasks."""
    control, before, after = (
        statistics.fmean(SCORES[task, regime, name][0] for task in tasks)
        for regime, name in (("direct", ORIGINAL), ("direct", condition), ("continued", condition))
    )
    return (after - before) / (control - before) if round(control - before, 6) >= SMALLEST_GAP else None


def is_finetuned(row: RunLabels) -> bool:
    method = METHODS.get(row["method"])
    return method is not None and method.tunes_checkpoint and row["regime"] != "in-context"


def is_comparable(row: RunLabels) -> bool:
    """Return whether the run fine-tunes on one of the paper's tasks, and is scored by the paper's metric."""
    return is_finetuned(row) and row["task"] in GLUE and row["metric"] == GLUE[row["task"]].metric


def differences(results: Results, rows: list[Row]) -> list[list[str]]:
    """Return a row for each setting in which these runs differ from the paper: its name, its values here and there."""
    pairs = {(row["title"], row["task"]) for row in rows}
    rates = sorted({run["learning_rate"] or 0 for run in results.runs if (run["title"], run["task"]) in pairs})
    settings = [setting for row in rows for setting in _settings(results, row)]
    tried = " and ".join(f"{rate:g}" if rate else PRUNED for rate in rates)
    settings.append(("learning rates", tried, "2e-05 and 4e-05"))
    settings.append(("seeds", str(len({row["seed"] for row in rows})), "3"))
    differing = group_by(((name, here, there) for name, here, there in settings if here != there), lambda row: row[0])
    return [["; ".join(dict.fromkeys(column)) for column in zip(*alike, strict=True)] for alike in differing.values()]


def _settings(results: Results, row: Row) -> Iterator[tuple[str, str, str]]:
    """Yield each setting's name, its value in this run, and its value in the paper."""
    record = results.record_of(row)
    settings = record["settings"]
    task = row["task"].removeprefix("glue/")
    train, dev = SIZES[row["task"]]
    epochs = record["steps"] / math.ceil((row["train_size"] or 1) / settings["batch_size"])
    yield "model", record["model"].removeprefix("FacebookAI/"), "roberta-base"
    yield "training rows", f"{task} {row['train_size']:,}", f"{task} {train:,}"
    yield "evaluation rows", f"{task} {row['evaluation']['examples']:,}", f"{task} {dev:,}"
    yield "epochs", f"{task} {epochs:.3g}", f"{task} {GLUE[row['task']].epochs}"
    yield "batch size", str(settings["batch_size"]), "32"
    yield "max length", str(settings["max_length"]), "128"
    if results.has_cut_text(row):
        yield "long text is cut", "before the shift", "after the shift"
    yield "warm-up", f"{settings['warmup']:.0%}", "0%"
    yield "learning rate chosen on", "dev set" if row["held_out"] is None else "held-out training rows", "dev set"
    for shift in shifts_of(results, row["condition"]):
        if shift["shift"] == "galactic":
            yield "Galactic trees", CHAINS if "trees" in shift else "real parses", CHAINS
        elif shift["shift"] == "word-swap":
            yield "accents in word-swap", "stripped" if shift.get("strip_accents") else "kept", "stripped"
    for corpus in results.upstream(row["key"], SHIFT)[1:2]:
        yield "words of continued pretraining", f"{float(format(corpus['words'], '.3g')):,.0f}", f"{CORPUS_WORDS:,}"
        yield "corpus", corpus["source"], "wikitext-103"
    for pretraining in (job["settings"] for job in results.upstream(row["key"], PRETRAIN)[:1]):
        rate = pretraining["learning_rate"]
        values = pretraining | {"learning_rate": SAME_RATE if rate == settings["learning_rate"] else f"{rate:g}"}
        for name, published in CONTINUED.items():
            yield f"continued pretraining: {name.replace('_', ' ')}", str(values[name]), str(published)
