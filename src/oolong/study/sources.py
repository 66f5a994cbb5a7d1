"""A study's task entries as tasks with their files found."""

from pathlib import Path

from oolong.data.delimited import Layout
from oolong.data.text import existing
from oolong.study.spec import TaskEntry
from oolong.tasks.builtin import BUILTIN
from oolong.tasks.metrics import METRICS
from oolong.tasks.task import Split, Task

DEFAULT_EPOCHS = 3


def main_metric(entry: TaskEntry) -> str:
    return entry.metric or (BUILTIN[entry.name].metric if entry.name in BUILTIN else METRICS[entry.kind][0])


def usual_epochs(entry: TaskEntry) -> int:
    return BUILTIN[entry.name].epochs if entry.name in BUILTIN else DEFAULT_EPOCHS


def find_task(entry: TaskEntry, base: Path, data_dir: Path | None) -> Task:
    def file(name: str) -> Path:
        return existing(base / Path(name).expanduser())

    if entry.name not in BUILTIN:
        layout = Layout(delimiter=entry.delimiter, quoting=entry.quoting, header=entry.header)
        splits = {
            name: Split((file(path),), entry.text, entry.label, layout, decimal=entry.decimal)
            for name, path in ({"train": str(entry.train)} | entry.evals).items()
        }
        return Task(entry.name, entry.kind, main_metric(entry), splits, language=entry.language)

    builtin = BUILTIN[entry.name]
    wanted = {"train": entry.train or "train"} | (entry.evals or {name: name for name in builtin.evals})
    splits = {
        name: builtin.find(value, data_dir) if value in builtin.splits else builtin.read_as(file(value))
        for name, value in wanted.items()
    }
    notes = []
    if entry.train not in (None, "train"):
        evals = ", ".join(list(wanted.values())[1:])
        notes.append(f"{entry.name} is trained on {entry.train}, not on its training set, and evaluated on {evals}.")
    language = builtin.hub[1] if entry.name.startswith("xnli/") and entry.name != "xnli/en" else None
    return Task(entry.name, builtin.kind, main_metric(entry), splits, builtin.labels, tuple(notes), language)
