"""Merge several stores into one study, without pairing or comparing runs whose settings differ."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal

from oolong.common.errors import InputError
from oolong.common.hashing import digest
from oolong.report.grouping import group_by
from oolong.report.results import Results, metric_of
from oolong.store.records import NEW_MODEL, PRETRAIN, REPAIR, SHIFT, Manifest, Record, RunLabels

_LABELS = ("title", "task", "condition", "repair", "regime", "size", "seed", "learning_rate")  # these identify a run
# The settings that already vary within one store, between the runs of one model on one task.
_VARYING = {"model_shifts", "text_shifts", "tokenizer", "glossed", "seed", "sample_seed", "learning_rate", "keep_model"}

Label = Literal["title", "task", "condition", "repair"]
Stores = Mapping[str, Results]  # by name
# Pairs of a group of runs, whose first item is a label, and the settings that the group must share.
Setups = Iterator[tuple[tuple[Any, ...], object]]


def merge(stores: Stores) -> Results:
    """Pool the runs of the stores.

    If the stores scored a task, trained a model, or ran a condition or a repair differently, each store's name is
    appended to that label, so that the report shows them apart.
    """
    if len(stores) == 1:
        return next(iter(stores.values()))
    if control := next((store.control for store in stores.values() if store.control), None):
        stores = {name: _relabel(store, "condition", {store.control: control}) for name, store in stores.items()}
    _merge_definitions(stores, "conditions")  # refuse labels that are written differently before any is renamed
    _merge_definitions(stores, "repairs")
    stores, tasks = _separate(stores, "task", _evaluation_setups)
    stores, models = _separate(stores, "title", _training_setups)
    stores, conditions = _separate(stores, "condition", _shift_setups)
    stores, repairs = _separate(stores, "repair", _repair_setups)
    records = {key: record for store in stores.values() for key, record in store.records.items()}
    notes = [f"The stores scored {task} on different data or metrics, so they are shown apart." for task in tasks]
    notes += [f"The stores trained {model} with different settings, so they are shown apart." for model in models]
    notes += [
        f"The stores ran {label} with different code, files or settings, so they are shown apart."
        for label in (*conditions, *repairs)
    ]
    manifests = [store.manifest for store in stores.values()]
    references = {manifest["reference"] for manifest in manifests} - {None}
    if len(references) > 1:
        raise InputError("the stores measure drops from different conditions; give them the same `reference`")
    factorials = {digest(each): each for manifest in manifests if (each := manifest["factorial"])}
    if len(factorials) > 1:
        notes.append("The stores have different `factors`, so only the first one's effects are shown.")
    merged: Manifest = {
        **manifests[0],
        "title": " and ".join(dict.fromkeys(manifest["title"] for manifest in manifests)),
        "study": {"stores": {name: store.manifest["study"] for name, store in stores.items()}},
        "control": control,
        "reference": next(iter(references), None),
        "factorial": next(iter(factorials.values()), None),
        "conditions": _merge_definitions(stores, "conditions"),
        "repairs": _merge_definitions(stores, "repairs"),
        "outside_mean": [task for manifest in manifests for task in manifest["outside_mean"]],
        "notes": [*notes, *(note for manifest in manifests for note in manifest["notes"])],
        "remarks": [remark for manifest in manifests for remark in manifest.get("remarks", [])],
        "runs": _distinct_runs(stores, records),
    }
    folders = {key: folder for store in stores.values() for key, folder in store.folders.items()}
    diverged = frozenset().union(*(store.diverged for store in stores.values()))
    stale = {key: files for store in stores.values() for key, files in store.stale.items()}
    return Results(merged, records, folders, diverged, stale)


def _relabel(results: Results, field: Label, new_labels: Mapping[str, str]) -> Results:
    def new(label: str) -> str:
        return new_labels.get(label, label)

    manifest = results.manifest.copy()
    manifest["runs"] = [run.copy() for run in results.runs]
    for run in manifest["runs"]:
        run[field] = new(run[field])
    if field == "task":
        manifest["outside_mean"] = [new(task) for task in manifest["outside_mean"]]
    if field == "repair":
        manifest["repairs"] = {new(label): repair for label, repair in manifest["repairs"].items()}
    if field == "condition":
        manifest["conditions"] = {new(label): shifts for label, shifts in manifest["conditions"].items()}
        if reference := manifest["reference"]:
            manifest["reference"] = new(reference)
        if factorial := manifest["factorial"]:
            manifest["factorial"] = factorial | {"cells": [new(label) for label in factorial["cells"]]}
    return replace(results, manifest=manifest)


def _separate(stores: Stores, field: Label, setups: Callable[[Results], Setups]) -> tuple[Stores, list[str]]:
    """Append the store's name to each value of `field` that has several setups. Return the stores and those values."""
    digests: dict[tuple[Any, ...], set[str]] = defaultdict(set)
    for results in stores.values():
        for group, setup in setups(results):
            digests[group].add(digest(setup))
    labels = sorted({group[0] for group, distinct in digests.items() if len(distinct) > 1})
    relabelled = {name: _relabel(stores[name], field, {old: f"{old} [{name}]" for old in labels}) for name in stores}
    return relabelled, labels


def _evaluation_setups(results: Results) -> Setups:
    """Yield the data, the metric and the number of examples that each run was scored with."""
    for row in (row for row in results.rows if row["set_number"] == 0):
        data = results.record_of(row)["settings"]["data"]
        yield (row["task"], metric_of(row).qualifier), [data, row["metric"], row["evaluation"]["examples"]]
        for text in results.upstream(row["key"], SHIFT)[:1]:
            yield (row["task"], "unscored"), text["settings"].get("unscored")
        yield (row["task"], "positive"), row.get("positive")
        yield from (((row["task"], "diagnosis", name), each["text"]) for name, each in row.get("diagnosis", {}).items())


def _training_setups(results: Results) -> Setups:
    """Yield the settings of each run's fine-tuning and, separately, of its continued pretraining."""
    rates: dict[tuple[str, str], set[float]] = defaultdict(set)
    for run in results.runs:
        if run["learning_rate"] is not None:
            rates[run["title"], run["task"]].add(run["learning_rate"])
    cut_first = {(row["title"], row["task"], row["regime"]) for row in results.rows if results.has_cut_text(row)}
    for row in results.rows:
        tried = sorted(rates[row["title"], row["task"]])
        trained = row["regime"] != "in-context"
        rate_selection = [tried, row["select"]] if trained else []
        settings = _fixed_settings(results.record_of(row))
        yield (row["title"], row["task"], row["size"], trained), [settings, rate_selection]
        # Text that was cut after the shifts has other words, so a drop from one kind to the other would mean nothing.
        subject = row["title"], row["task"], row["regime"]
        yield (*subject, row["size"], "cut"), subject in cut_first
        for model in results.upstream(row["key"], NEW_MODEL)[:1]:
            yield (row["title"], "architecture"), model["settings"]
        for pretraining in results.upstream(row["key"], PRETRAIN)[:1]:
            # Its learning rate counts as a setting only if it doesn't follow the fine-tuning rates.
            rate = pretraining["settings"]["learning_rate"]
            yield (row["title"], "pretraining"), [_fixed_settings(pretraining), None if rate in tried else rate]


def _shift_setups(results: Results) -> Setups:
    """Yield each run's shifts, with their code and files, and what any plug-in made of the texts."""
    for row in results.rows:
        settings = results.records[row["key"]]["settings"]
        own = results.evaluation_text(row) if "text" in row else None
        evaluation_shifts = own["settings"]["shifts"] if own else None
        yield (row["condition"],), [settings["text_shifts"], settings["model_shifts"], evaluation_shifts]
        if own and "seed_0_digest" in own:
            yield (row["condition"], row["title"], own["settings"]["data"], "evaluation"), own["seed_0_digest"]
        for record in (record for record in results.upstream(row["key"], SHIFT) if "seed_0_digest" in record):
            data, sizes, sample = (record["settings"][key] for key in ("data", "sizes", "sample_seed"))
            yield (row["condition"], row["title"], data), record["seed_0_digest"]
            yield (row["condition"], row["title"], data, digest(sizes, sample)), record["seed_0_training_digest"]


def _repair_setups(results: Results) -> Setups:
    for row in results.rows:
        for record in results.upstream(row["key"], REPAIR)[:1]:
            yield (row["repair"], row["title"], row["task"], row["condition"]), _fixed_settings(record)


def _fixed_settings(record: Record) -> dict[str, Any]:
    return {name: value for name, value in record["settings"].items() if name not in _VARYING}


def _merge_definitions(stores: Stores, key: Literal["conditions", "repairs"]) -> dict[str, Any]:
    """Merge the stores' conditions or repairs. A label must mean the same thing in every store."""
    definitions: dict[str, Any] = {}
    for name, results in stores.items():
        for label, definition in results.manifest[key].items():
            if definitions.setdefault(label, definition) != definition:
                raise InputError(f"{name}: its {key} define {label} differently from an earlier store; relabel one")
    return definitions


def _distinct_runs(stores: Stores, records: Mapping[str, Record]) -> list[RunLabels]:
    """Return all planned runs. A run that several stores planned appears once, as the finished one if there is one."""
    planned = (run for results in stores.values() for run in results.runs)
    distinct = []
    for labels, runs in group_by(planned, lambda run: tuple(map(run.get, _LABELS))).items():
        finished = [run for run in runs if run["key"] in records]
        # Two jobs may have trained the same model, and differ only in the other texts that they scored.
        if len({(run.get("training", run["key"]), run.get("text")) for run in finished}) > 1:
            description = " ".join(str(label) for label in labels if label is not None)
            raise InputError(f"the stores have different results for {description}; relabel one")
        run = (finished or runs)[0].copy()
        for each in finished:  # keep the diagnoses of all those jobs
            for language, entry in each.get("diagnosis", {}).items():
                run["diagnosis"] = run.get("diagnosis", {}) | {language: entry | {"key": each["key"]}}
        distinct.append(run)
    return distinct
