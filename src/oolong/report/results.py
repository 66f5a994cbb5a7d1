"""Finished runs as rows, and what their jobs stored."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oolong.align.methods import METHODS
from oolong.common.versions import RESULT_VERSIONS
from oolong.shifts.registry import BUILTIN
from oolong.store.folder import Store
from oolong.tasks.kinds.registry import get_kind
from oolong.tasks.metrics.base import EvalPrediction, Metric

COLUMNS = (
    *("model", "method", "task", "eval_set", "condition", "repair", "regime"),
    *("train_size", "seed", "learning_rate", "metric", "score"),
)
Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Results:
    """Of one store, or of several."""

    manifest: dict[str, Any]
    records: dict[str, dict[str, Any]]  # of finished jobs, by key
    folders: dict[str, Path]  # theirs
    diverged: frozenset[str]  # keys of jobs that did, or that needed one that did

    @property
    def control(self) -> str:
        return self.manifest["control"] or ""

    @property
    def runs(self) -> list[Row]:
        """All that were planned."""
        return list(self.manifest["runs"])

    @functools.cached_property
    def rows(self) -> list[Row]:
        """One for each finished run and evaluation set."""
        return [row for run in self.runs if run["key"] in self.records for row in _rows(run, self.records[run["key"]])]

    def upstream(self, key: str, kind: str) -> list[dict[str, Any]]:
        """The records of that kind behind a job, nearest first. Behind a repair are texts that were not trained on."""
        record = self.records[key]
        needs = [self.records[need] for need in record["needs"] if need in self.records and record["kind"] != "repair"]
        found = [need for need in needs if need["kind"] == kind]
        return found + [each for need in needs for each in self.upstream(need["key"], kind)]

    def table(self, key: str, name: str, columns: list[str]) -> Any:
        """A Parquet file of a job, or None if it is gone or damaged."""
        import pyarrow
        import pyarrow.parquet as pq

        try:
            with pq.ParquetFile(self.folders[key] / f"{name}.parquet") as file:
                return file.read(columns, use_threads=False)
        except (OSError, pyarrow.ArrowException):
            return None

    def predictions(self, row: Row) -> EvalPrediction | None:
        """The labels and predictions on the row's evaluation set, or None if their files are gone."""
        import pyarrow

        table = self.table(row["key"], "predictions", ["gold", "prediction"])
        inputs = self.texts(row, "original") if metric_of(row).reads_inputs else ()
        if not table or inputs is None:
            return None
        sizes = {name: found["examples"] for name, found in self.records[row["key"]]["evaluations"].items()}
        start = sum(list(sizes.values())[: list(sizes).index(row["eval_set"])])
        columns = table.slice(start, row["examples"]).columns
        gold, predicted = (c.to_numpy() if pyarrow.types.is_primitive(c.type) else c.to_pylist() for c in columns)
        return EvalPrediction(gold, predicted, inputs)

    def texts(self, row: Row, column: str = "text") -> list[list[str]] | None:
        """A column of the row's evaluation set as it was shifted, or None."""
        shift = next(iter(self.upstream(row["key"], "shift")), None)
        table = shift and self.table(shift["key"], str(shift["splits"].index(row["eval_set"])), [column])
        return table.column(0).to_pylist() if table else None


def read_results(store: Store) -> Results:
    manifest: dict[str, Any] = {"conditions": {}} | store.manifest()
    usual = {"kind": "classification", "size": None, "select": "published"}
    manifest["runs"] = [{"title": run["model"]} | usual | run for run in manifest["runs"]]
    records = {job["key"]: record for job in manifest["jobs"] if (record := store.record(job["key"]))}
    diverged: set[str] = set()
    for job in (job for job in manifest["jobs"] if job["key"] not in records):  # each comes after those that it needs
        if (store.cause(job["key"]) or "").startswith("Diverged") or diverged.intersection(job.get("needs", ())):
            diverged.add(job["key"])
    return Results(manifest, records, {key: store.folder(key) for key in records}, frozenset(diverged))


def metric_of(run: Row) -> Metric:
    return get_kind(run["kind"]).metrics[run["metric"]]


def _rows(run: Row, record: dict[str, Any]) -> list[Row]:
    metric, rate = run["metric"], run["learning_rate"] or record["learning_rate"]  # a race decides it
    about = run | {"learning_rate": rate, "stale": is_stale(record), "held_out": record.get("held_out", {}).get(metric)}
    return [
        about
        | {"eval_set": name, "main": i == 0, "constant": found["constant"], "examples": found["examples"]}
        | {"score": found["scores"][metric], "baseline": found["baseline"][metric]}
        | {"ceiling": found["ceiling"][metric] if "ceiling" in found else None}
        for i, (name, found) in enumerate(record["evaluations"].items())
    ]


def is_stale(record: dict[str, Any]) -> bool:
    """Whether a fix has since changed what some part of the code behind it computes."""
    current = RESULT_VERSIONS | {f"shift {name}": shift.version for name, shift in BUILTIN.items()}
    current |= {f"repair {name}": method.version for name, method in METHODS.items()}
    return any(current.get(part, version) != version for part, version in record["versions"].items())
