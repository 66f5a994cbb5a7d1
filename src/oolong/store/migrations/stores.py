"""Migrations of a store's manifest and of its records."""

from collections.abc import Callable
from typing import Any

Json = dict[str, Any]


def migrate_record(record: Json) -> Json:
    if record["format"] > 1:
        return record
    # Format 1 had a version for each part of the code. All its results count as their kind's first version.
    return record | {"versions": {record["kind"]: 1}}


def migrate_manifest(manifest: Json, read_record: Callable[[str], Json | None]) -> Json:
    if manifest["format"] > 1:
        return manifest
    manifest = {"conditions": {}, "eval_sets": {}} | manifest
    return manifest | {"runs": [_migrate_run(run, read_record(run["key"]) or {}) for run in manifest["runs"]]}


def _migrate_run(run: Json, record: Json) -> Json:
    """Add the entries that 0.1.0 left out, with the values that it always used."""
    positive = record["labels"][1] if run["metric"] == "f1" and record.get("labels") else None
    defaults = {"title": run["model"], "kind": "classification", "size": None, "select": "published"}
    return defaults | {"positive": positive} | run
