"""How the numbers were made: the statistics, the settings and the versions."""

from collections import defaultdict

from oolong.report.blocks import Entry, Section, Table
from oolong.report.bootstrap import RESAMPLES
from oolong.report.results import Results

SELECTION = {
    "published": "by the score on the task's main evaluation set, as published. That set is also the one reported, "
    "which flatters every condition a little",
    "held-out": "by the score on held-out training rows, so no reported set had a part in the choice",
}
STATISTICS = (
    f"A score is the mean over seeds. Its 95% interval has two parts, added in squares: {RESAMPLES:,} bootstrap "
    "resamples of the evaluated examples, the same for every run, and Student's t over the seeds. A drop is paired by "
    "seed and by example. A * marks a drop that differs from zero after Holm's correction for all the drops of its "
    "table. With one seed there is only the first part, and nothing is claimed about other seeds."
)


def selection(results: Results) -> str:
    rates: dict[tuple[str, str, str], set[float]] = defaultdict(set)
    for run in results.runs:
        rates[run["select"], run["title"], run["task"]].add(run["learning_rate"])
    choosing: dict[str, list[str]] = defaultdict(list)
    for (way, model, task), own in rates.items():
        choosing[way] += [f"{model} on {task}"] * (len(own - {None}) > 1)
    if not (ways := {way: names for way, names in choosing.items() if names}):
        return "No learning rate was chosen by a reported score: each run had one, or a note says how it was found."
    whose = {way: f" of {', '.join(names)}" if len(ways) > 1 else "" for way, names in ways.items()}
    return " ".join(f"For each seed{whose[way]}, the learning rate was chosen {SELECTION[way]}." for way in ways)


def method(results: Results) -> Section:
    blocks = [_settings(results), _versions(results)] if results.rows else []
    return Section("Method and settings", blocks, [selection(results), STATISTICS])


def _settings(results: Results) -> Table:
    """From the records, not from the study file."""
    groups: dict[tuple[str, str], list[list[object]]] = defaultdict(list)
    for row in results.rows:
        record = results.records[row["key"]]
        settings = record["settings"]
        numbers = [row["train_size"], row["examples"], record["steps"], settings["batch_size"], settings["max_length"]]
        rate = row["learning_rate"] and f"{row['learning_rate']:g}"
        groups[row["title"], row["task"]].append(
            [row["method"], *numbers, rate, row["seed"], settings["precision"], record["device"]]
        )
    rows: list[list[Entry]] = [
        [
            *names,
            *(
                ", ".join(dict.fromkeys(str(value) for value in values if value is not None))
                for values in zip(*own, strict=True)
            ),
        ]
        for names, own in groups.items()
    ]
    header = [
        "model",
        "task",
        "method",
        "training rows",
        "evaluated",
        "steps",
        "batch",
        "most tokens",
        "learning rates",
    ]
    return Table("settings", "Settings, as run", [*header, "seeds", "precision", "device"], rows, folded=True)


def _versions(results: Results) -> Table:
    versions: dict[str, set[str]] = defaultdict(set)
    for record in results.records.values():
        for name, version in record["libraries"].items():
            versions[name].add(version)
        if revision := record.get("settings", {}).get("model_revision"):
            versions[record["model"]].add(revision)
    rows = [[name, ", ".join(sorted(own))] for name, own in versions.items()]
    return Table("versions", "Versions of the libraries and the models", ["name", "version"], rows, folded=True)
