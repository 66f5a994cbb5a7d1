"""A store's finished runs as rows, and the notes that a reader of them needs."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from oolong.align.fit import failure
from oolong.align.methods import METHODS
from oolong.common.versions import RESULT_VERSIONS
from oolong.shifts.registry import BUILTIN
from oolong.study.store import Store

COLUMNS = (
    *("model", "method", "task", "eval_set", "condition", "repair", "regime"),
    *("train_size", "seed", "learning_rate", "metric", "score"),
)
NOTED_LOSS = 0.1
NOTED_CEILING = 0.98


@dataclass(frozen=True)
class Results:
    manifest: dict[str, Any]
    records: dict[str, dict[str, Any]]  # of finished jobs, by key
    rows: list[dict[str, Any]]  # one for each finished run and evaluation set
    notes: list[str]

    @property
    def control(self) -> str:
        return self.manifest["control"] or ""

    def to_csv(self) -> str:
        return csv_text(COLUMNS, ([row[column] for column in COLUMNS] for row in self.rows))


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([*map(_as_text, row)] for row in (header, *rows))
    return text.getvalue()


def read_results(store: Store) -> Results:
    manifest = store.manifest()
    manifest["runs"] = [{"title": run["model"], "kind": "", "size": None} | run for run in manifest["runs"]]
    records = {job["key"]: record for job in manifest["jobs"] if (record := store.record(job["key"]))}
    rows = []
    for run in manifest["runs"]:
        if record := records.get(run["key"]):
            for i, (name, found) in enumerate(record["evaluations"].items()):
                scores = {
                    "score": found["scores"][run["metric"]],
                    "baseline": found["baseline"][run["metric"]],
                    "ceiling": found["ceiling"][run["metric"]] if "ceiling" in found else 1.0,
                }
                flags = {"main": i == 0, "constant": found["constant"], "stale": is_stale(record)}
                rate = run["learning_rate"] or record["learning_rate"]  # a race decides it
                rows.append(run | {"eval_set": name, "learning_rate": rate} | scores | flags)
    return Results(manifest, records, rows, manifest["notes"] + _notes(manifest, records, rows))


def is_stale(record: dict[str, Any]) -> bool:
    """Whether a fix has since changed what some part of the code behind it computes."""
    current = RESULT_VERSIONS | {f"shift {name}": shift.version for name, shift in BUILTIN.items()}
    current |= {f"repair {name}": method.version for name, method in METHODS.items()}
    return any(current.get(part, version) != version for part, version in record["versions"].items())


def _notes(manifest: dict[str, Any], records: dict[str, dict[str, Any]], rows: list[dict[str, Any]]) -> list[str]:
    notes = []
    if missing := sum(run["key"] not in records for run in manifest["runs"]):
        notes.append(f"{missing:,} of {len(manifest['runs']):,} runs have not finished; see `oolong status`.")
    if stale := sum(row["stale"] and row["main"] for row in rows):
        notes.append(f"{stale:,} runs are stale: a fix has changed how they are computed. Run the study again.")
    if manifest["control"] is None:
        notes.append("The study has no `original` condition, so no drop can be measured.")

    for record in (record for record in records.values() if record["kind"] == "repair"):
        if warning := failure(record["fit"]):
            notes.append(f"{record['title']}: {warning}.")
        if shared := record["shared_passages"]:
            notes.append(f"{record['title']}: source passages left out, as the target has them too: {shared:,}.")

    notes += _shortfalls(records, rows)

    # What shifting did, over the distinct texts of each condition.
    texts: dict[str, set[str]] = {}
    for row in rows:
        texts.setdefault(row["condition"], set()).update(_upstream(row["key"], records))
    for condition, keys in texts.items():
        shifts = [records[key] for key in keys if records[key]["kind"] == "shift"]
        for source in sorted({record["source"] for record in shifts if "source" in record}):
            own, counts = [record["counts"] for record in shifts if record.get("source") == source], Counter[str]()
            for each in own:
                counts.update(each)
            if counts:
                place = f"{condition} on {source}" + (f", over {len(own)} samples or seeds" if len(own) > 1 else "")
                notes.append(f"{place}: " + "; ".join(f"{count:,} {what}" for what, count in counts.items()) + ".")
        if any(record["settings"]["shifts"] and not record["changed_examples"] for record in shifts):
            notes.append(f"{condition}: the text of at least one task came out unchanged.")
        tokenised = (records[key]["splits"]["train"] for key in keys if records[key]["kind"] == "tokenize")
        lost = max((n["truncated_tokens"] / (n["tokens"] + n["truncated_tokens"]) for n in tokenised), default=0)
        if lost > NOTED_LOSS:
            notes.append(f"{condition}: up to {lost:.0%} of a training text's tokens are cut off by `max_length`.")
    return notes


def _shortfalls(records: dict[str, dict[str, Any]], rows: list[dict[str, Any]]) -> list[str]:
    """What lowers a score, or raises a drop, without being the model's failure."""
    groups: dict[str, list[dict[str, Any]]] = {}
    for row in rows:
        groups.setdefault(f"{row['title']}, {row['task']}, {row['condition']}", []).append(row)
    notes = []
    for name, own in groups.items():
        most: Counter[str] = Counter()
        for row in own:
            most |= Counter(records[row["key"]].get("counts", {}))
        found = [f"up to {count:,} {what}" for what, count in most.items()]
        if (share := max(records[row["key"]].get("without_vector") or 0 for row in own)) > NOTED_LOSS:
            found.append(f"{share:.0%} of the running words have no vector")
        if (low := min(own, key=lambda row: row["ceiling"]))["ceiling"] < NOTED_CEILING:
            cause = "a reader can't join a torn answer" if low["kind"] == "qa" else "it can't write all of a reference"
            found.append(f"a flawless model would score {low['ceiling']:.3f} on {low['eval_set']}, as {cause}")
        notes += [f"{name}: {'; '.join(found)}."] if found else []
    return notes


def _upstream(key: str, records: dict[str, dict[str, Any]]) -> set[str]:
    """The jobs behind this one, up to any repair: its texts are not those that were trained on."""
    needs = [need for need in records[key]["needs"] if need in records and records[key]["kind"] != "repair"]
    return set(needs).union(*(_upstream(need, records) for need in needs))


def repair_behind(key: str, records: dict[str, dict[str, Any]]) -> str | None:
    return next((need for need in _upstream(key, records) if records[need]["kind"] == "repair"), None)


def _as_text(value: object) -> object:
    """Keep a spreadsheet from running a user's label as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
