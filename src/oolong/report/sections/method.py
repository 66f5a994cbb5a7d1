"""The "Method and settings" section: the statistics, the settings and the versions behind the numbers."""

from collections import defaultdict

from oolong.models.tokenization.tokens import NO_LIMIT
from oolong.report.grouping import group_by
from oolong.report.render.blocks import Section, Table
from oolong.report.results import Results
from oolong.report.statistics.bootstrap import MIN_EXAMPLES, RESAMPLES

# How a learning rate is chosen, for each value of `finetune.select`.
SELECTION = {
    "published": "by the score on the task's main evaluation set, as in the paper. The same set is reported, so the "
    "score of every condition is slightly optimistic",
    "held-out": "by the score on held-out training rows, so no reported evaluation set influenced the choice",
}
STATISTICS = (
    "A score is the mean over seeds. A run that diverged, or whose score is undefined, counts as scoring the baseline, "
    "or chance in retrieval, or 0 in tagging, question answering and generation. "
    f"The 95% interval adds two parts in quadrature: one from {RESAMPLES:,} bootstrap resamples of the evaluation "
    "examples, which all runs share, and one from Student's t over the seeds. The first takes the form of Wilson's "
    "interval. Repeated rows, and rows on one passage, are resampled together and count as one example. For the "
    "second, with two or three seeds, a condition's variance between seeds is moderated towards the variance pooled "
    "over its table's conditions, but is never lowered. Intervals end at the metric's bounds. A drop is paired by seed "
    "and by example, and comes from the same seeds as the scores beside it. A * marks a drop that differs "
    "significantly from zero, after Holm's correction for all drops in its table; it needs at least two seeds and "
    f"{MIN_EXAMPLES} examples. With one seed, the interval has only the first part, and says nothing about other seeds."
)


def describe_rate_selection(results: Results) -> str:
    """Say how the learning rate was chosen wherever several were run."""
    rules: dict[str, list[str]] = defaultdict(list)
    for (rule, model, task), runs in group_by(results.runs, lambda r: (r["select"], r["title"], r["task"])).items():
        if len({run["learning_rate"] for run in runs} - {None}) > 1:
            rules[rule].append(f"{model} on {task}")
    if not rules:
        return "No learning rate was chosen by a reported score: each run had one, unless a note says otherwise."
    scope = {rule: f" of {', '.join(names)}" if len(rules) > 1 else "" for rule, names in rules.items()}
    return " ".join(f"For each seed{scope[rule]}, the learning rate was chosen {SELECTION[rule]}." for rule in rules)


def method(results: Results) -> Section:
    blocks = [_settings_table(results), _versions_table(results)] if results.rows else []
    return Section("Method and settings", blocks, [describe_rate_selection(results), STATISTICS])


def _settings_table(results: Results) -> Table:
    """List the distinct settings of each model and task. They come from the records, not from the study file."""
    groups: dict[tuple[str, str], list[list[object]]] = defaultdict(list)
    for row in (row for row in results.rows if "suffix" not in row):
        record = results.record_of(row)
        settings = record["settings"]
        rate = f"{row['learning_rate']:g}" if row["learning_rate"] else None
        sizes: list[object] = [row["train_size"], row["evaluation"]["examples"], record["steps"]]
        sizes += [settings["batch_size"], "none" if settings["max_length"] == NO_LIMIT else settings["max_length"]]
        values = [row["method"], *sizes, rate, row["seed"], settings["precision"], record["device"]]
        groups[row["title"], row["task"]].append(values)
    rows = []
    for labels, runs in groups.items():
        columns = (dict.fromkeys(str(v) for v in column if v is not None) for column in zip(*runs, strict=True))
        rows.append([*labels, *map(", ".join, columns)])
    header = ["model", "task", "method", "training rows", "evaluation rows", "steps", "batch size", "max length"]
    header += ["learning rates", "seeds", "precision", "device"]
    return Table("settings", "Settings that the runs used", header, rows, folded=True)


def _versions_table(results: Results) -> Table:
    versions: dict[str, set[str]] = defaultdict(set)
    for record in results.records.values():
        for name, version in record["libraries"].items():
            versions[name].add(version)
        if revision := record["settings"].get("model_revision"):
            versions[record["model"]].add(revision)
    rows = [[name, ", ".join(sorted(used))] for name, used in versions.items()]
    return Table("versions", "Versions of the libraries and the models", ["name", "version"], rows, folded=True)
