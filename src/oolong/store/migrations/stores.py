"""Migrations of a store's manifest and of its records. Releases 0.1.0 and 0.2.0 both wrote format 1."""

from collections.abc import Callable
from typing import Any, cast

from oolong.store.records import Manifest, Record

Json = dict[str, Any]


def migrate_record(record: Json) -> Record:
    if record["format"] == 1:
        # Format 1 had a version for each part of the code. All its results count as their kind's first version.
        record["versions"] = {record["kind"]: 1}
        _add_later_entries(record)
    return cast(Record, record)


def _add_later_entries(record: Json) -> None:
    if record["kind"] == "finetune":
        for evaluation in record["evaluations"].values():
            evaluation.setdefault("truncated", 0)
    elif record["kind"] == "shift":
        record.setdefault("training", {"changed_examples": record["changed_examples"], "counts": record["counts"]})
    elif record["kind"] == "pretrain":
        record.setdefault("held_out_bits_per_byte", {"before": None, "after": None})
    elif record["kind"] == "adapt":
        record["notes"] = _adaptation_notes(record["adapted"])


def _adaptation_notes(adapted: Json) -> list[str]:
    notes = [f"{adapted['warning']}."] if adapted["warning"] else []
    if scores := adapted["retrieval"]:
        found = f"{scores[adapted['chosen']]:.0%} of {adapted['pairs']['held_out']} held-out translations"
        notes.append(f"{found} find their original, against {scores['unadapted']:.0%} before.")
    return [*notes, *adapted["notes"]]


def migrate_manifest(manifest: Json, read_record: Callable[[str], Any]) -> Manifest:
    if manifest["format"] == 1 and "eval_sets" not in manifest:  # 0.1.0
        manifest |= {"reference": None, "factorial": None, "eval_sets": {}}
        for run in manifest["runs"]:
            if record := read_record(run["key"]):
                manifest["eval_sets"][run["task"]] = list(record["evaluations"])
                if run["metric"] == "f1" and record["labels"]:
                    run["positive"] = record["labels"][1]
    return cast(Manifest, manifest)
