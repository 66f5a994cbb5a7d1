"""Several stores as one study, without pairing or comparing runs that were not controlled alike."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from oolong.common.errors import InputError
from oolong.common.hashing import digest
from oolong.report.results import Results, Row

_LABELS = ("title", "task", "condition", "repair", "regime", "size", "seed", "learning_rate")
# The settings in which the runs of one model on one task differ within a store.
_VARYING = {"model_shifts", "text_shifts", "tokenizer", "seed", "sample_seed", "learning_rate", "keep_model"}

Stores = Mapping[str, Results]  # by name
Ways = Iterator[tuple[tuple[Any, ...], object]]  # places, each starting with its label, and how it was done there


def merge(stores: Stores) -> Results:
    """A task that the stores scored differently, or a model that they trained differently, takes each one's name."""
    if len(stores) == 1:
        return next(iter(stores.values()))
    control = next((each.control for each in stores.values() if each.control), None)
    stores = {name: _with_control(each, control) for name, each in stores.items()}
    stores, tasks = _kept_apart(stores, "task", _scoring)
    stores, models = _kept_apart(stores, "title", _training)
    records = {key: record for each in stores.values() for key, record in each.records.items()}
    notes = [f"The stores scored {task} on different data or metrics, so they are shown apart." for task in tasks]
    notes += [f"The stores trained {model} with different settings, so they are shown apart." for model in models]
    manifests = [each.manifest for each in stores.values()]
    manifest = {
        "title": " and ".join(dict.fromkeys(each["title"] for each in manifests)),
        "study": {"stores": {name: each.manifest["study"] for name, each in stores.items()}},
        "control": control,
        "conditions": _agreed(stores, "conditions"),
        "repairs": _agreed(stores, "repairs"),
        "outside_mean": [task for each in manifests for task in each.get("outside_mean", [])],
        "notes": list(dict.fromkeys([*notes, *(note for each in manifests for note in each["notes"])])),
        "runs": _distinct_runs(stores, records),
    }
    folders = {key: folder for each in stores.values() for key, folder in each.folders.items()}
    return Results(manifest, records, folders, frozenset().union(*(each.diverged for each in stores.values())))


def _renamed(results: Results, label: str, names: Mapping[str, str]) -> Results:
    runs = [run | {label: names.get(run[label], run[label])} for run in results.runs]
    return replace(results, manifest=results.manifest | {"runs": runs})


def _with_control(results: Results, control: str | None) -> Results:
    return _renamed(results, "condition", {results.control: control} if control else {})


def _kept_apart(stores: Stores, label: str, ways: Callable[[Results], Ways]) -> tuple[Stores, list[str]]:
    found: dict[tuple[Any, ...], set[str]] = defaultdict(set)
    for results in stores.values():
        for place, way in ways(results):
            found[place].add(digest(way))
    apart = sorted({place[0] for place, own in found.items() if len(own) > 1})
    return {name: _renamed(each, label, {a: f"{a} [{name}]" for a in apart}) for name, each in stores.items()}, apart


def _scoring(results: Results) -> Ways:
    for row in (row for row in results.rows if row["main"]):
        yield (row["task"],), [results.records[row["key"]]["settings"]["data"], row["metric"], row["examples"]]


def _training(results: Results) -> Ways:
    rates: dict[tuple[str, str], set[float]] = defaultdict(set)
    for run in results.runs:
        rates[run["title"], run["task"]] |= {run["learning_rate"]} - {None}
    for row in results.rows:
        settings, trained = results.records[row["key"]]["settings"], row["regime"] != "in-context"
        choice = [sorted(rates[row["title"], row["task"]]), row["select"]] * trained
        yield (row["title"], row["task"], row["size"], trained), [_controlled(settings), choice]
        for earlier in (each["settings"] for each in results.upstream(row["key"], "pretrain")[:1]):
            own_rate = earlier["learning_rate"] not in rates[row["title"], row["task"]] and earlier["learning_rate"]
            yield (row["title"], "pretraining"), [_controlled(earlier), own_rate]


def _controlled(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in _VARYING}


def _agreed(stores: Stores, key: str) -> dict[str, Any]:
    meanings: dict[str, Any] = {}
    for name, results in stores.items():
        for label, meaning in results.manifest[key].items():
            if meanings.setdefault(label, meaning) != meaning:
                raise InputError(f"{name}: among its {key}, {label} is not that of an earlier store; relabel one")
    return meanings


def _distinct_runs(stores: Stores, records: Mapping[str, Any]) -> list[Row]:
    """A run that several stores planned counts once."""
    found: dict[tuple[Any, ...], dict[str, Row]] = defaultdict(dict)
    for results in stores.values():
        for run in results.runs:
            found[tuple(run[label] for label in _LABELS)][run["key"]] = run
    for labels, runs in found.items():
        if len(runs.keys() & records.keys()) > 1:
            described = " ".join(str(label) for label in labels if label is not None)
            raise InputError(f"the stores have different results for {described}; relabel one")
    return [max(runs.values(), key=lambda run: run["key"] in records) for runs in found.values()]
