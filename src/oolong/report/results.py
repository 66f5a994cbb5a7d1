"""Read a store's finished runs as rows, and give access to the files that their jobs wrote."""

import functools
import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oolong.store.folder import Store, is_stale
from oolong.tasks.kinds.registry import get_kind
from oolong.tasks.metrics.base import EvalPrediction, Metric

# The columns of results.csv.
COLUMNS = (
    *("model", "method", "task", "eval_set", "condition", "repair", "regime"),
    *("train_size", "seed", "learning_rate", "metric", "score"),
)
Row = dict[str, Any]  # a planned run, or the result of a finished run on one evaluation set


@dataclass(frozen=True, eq=False)
class Results:
    """The plan and the finished jobs of one store, or of several merged stores."""

    manifest: dict[str, Any]
    records: dict[str, dict[str, Any]]  # the record of each finished job, by key
    folders: dict[str, Path]  # the folder of each finished job, by key
    diverged: frozenset[str]  # the keys of jobs that diverged, or that depend on a job that diverged

    @property
    def control(self) -> str:
        """The label of the unshifted condition, or "" if the study has none."""
        return self.manifest["control"] or ""

    @property
    def reference(self) -> str:
        """The label of the condition that drops are measured from. By default it is the unshifted one."""
        return self.manifest.get("reference") or self.control

    @property
    def runs(self) -> list[Row]:
        """All planned runs, whether or not they have finished."""
        return list(self.manifest["runs"])

    @functools.cached_property
    def rows(self) -> list[Row]:
        """One row for each finished run and evaluation set."""
        return [row for run in self.runs if run["key"] in self.records for row in _rows(run, self.records[run["key"]])]

    def upstream(self, key: str, kind: str) -> list[dict[str, Any]]:
        """Return the records of the job's direct and indirect dependencies of one kind, nearest first.

        The search leaves out the texts that a repair read, and other versions of the evaluation sets, because the run
        did not train on them.
        """
        record = self.records[key]
        skipped = record["needs"] if record["kind"] == "repair" else record.get("other_texts", ())
        needs = [self.records[need] for need in record["needs"] if need in self.records and need not in skipped]
        direct = [need for need in needs if need["kind"] == kind]
        return direct + [indirect for need in needs for indirect in self.upstream(need["key"], kind)]

    def distinct_upstream(self, rows: Iterable[Row], kind: str) -> list[dict[str, Any]]:
        """Return the `upstream` records of several runs, without duplicates."""
        return list({record["key"]: record for row in rows for record in self.upstream(row["key"], kind)}.values())

    def evaluation_text(self, row: Row) -> dict[str, Any]:
        """Return the record of the job that wrote the text which the row was scored on, or {} if it is missing."""
        return (
            self.records.get(row["text"], {}) if "text" in row else next(iter(self.upstream(row["key"], "shift")), {})
        )

    def tokenized(self, row: Row) -> list[dict[str, Any]]:
        """Return the records of the run's tokenised task, with its own evaluation text, and then of any corpus."""
        records = self.upstream(row["key"], "tokenize")
        if records and (own := records[0].get("other_texts", {}).get(row.get("text"))):
            records[0] = records[0] | own | {"splits": records[0]["splits"] | own["splits"]}
        return records

    def rescored(self, row: Row, key: str, text: str | None) -> Row:
        """Return the row with the scores that a job gave to its evaluation set, or to another version of that set."""
        record, row = self.records[key], row | {"key": key} | ({"text": text} if text else {})
        return row | _scores(_part_of(record, row), list(record["evaluations"])[row["set_number"]], row["metric"])

    def read_parquet(self, key: str, name: str, columns: list[str]) -> Any:
        """Return one of a job's Parquet files as a pyarrow table, or None if it is missing or damaged."""
        import pyarrow.parquet

        try:
            with pyarrow.parquet.ParquetFile(self.folders[key] / f"{name}.parquet") as file:
                return file.read(columns, use_threads=False)
        except (OSError, pyarrow.ArrowException):
            return None

    def predictions(self, row: Row) -> EvalPrediction | None:
        """Return the labels and predictions on the row's evaluation set, or None if their files are missing."""
        import pyarrow

        name = f"predictions-{row['text']}" if "text" in row else "predictions"
        name = f"layer-{row['layer']}/{name}" if "layer" in row else name
        table = self.read_parquet(row["key"], name, ["gold", "prediction"])
        inputs = self.texts(row, "original") if metric_of(row).reads_inputs else ()
        if not table or inputs is None:
            return None
        record, columns = self.records[row["key"]], table.slice(row["first_example"], row["examples"]).columns
        gold, predicted = (c.to_numpy() if pyarrow.types.is_primitive(c.type) else c.to_pylist() for c in columns)
        positive = record["labels"].index(row["positive"]) if row["positive"] else 1
        return EvalPrediction(gold, predicted, inputs, positive=positive)

    def texts(self, row: Row, column: str = "text", only: list[int] | None = None) -> list[list[str]] | None:
        """Return a column of the shifted evaluation set, or `only` those examples. None if its file is missing."""
        shift = self.evaluation_text(row)
        table: Any = shift and self.read_parquet(shift["key"], str(1 + row["set_number"]), [column])  # 0 is train
        return (table.take(only) if table and only else table).column(0).to_pylist() if table else None


def read_results(store: Store) -> Results:
    """Read the store's manifest and the records of its finished jobs."""
    manifest = store.manifest()
    for run in manifest["runs"]:
        # The study may have renamed its evaluation sets since their jobs ran.
        run["eval_sets"] = manifest["eval_sets"].get(run["task"])
    records = {job["key"]: record for job in manifest["jobs"] if (record := store.record(job["key"]))}
    diverged: set[str] = set()
    for job in (job for job in manifest["jobs"] if job["key"] not in records):  # listed after their dependencies
        if (store.cause(job["key"]) or "").startswith("Diverged") or diverged.intersection(job.get("needs", ())):
            diverged.add(job["key"])
    return Results(manifest, records, {key: store.folder(key) for key in records}, frozenset(diverged))


def metric_of(run: Row) -> Metric:
    return get_kind(run["kind"]).metrics[run["metric"]]


def _rows(run: Row, record: dict[str, Any]) -> list[Row]:
    """Return a row for each evaluation set of a finished run. The first set is the task's main one."""
    # A run that prunes learning rates has none in the plan, so its record gives the one that was kept.
    metric, rate = run["metric"], run["learning_rate"] or record["learning_rate"]
    base = run | {"learning_rate": rate, "stale": is_stale(record), "held_out": record.get("held_out", {}).get(metric)}
    base["positive"] = run.get("positive")
    base["adapted"] = "adapted" in record["settings"]
    names = run.get("eval_sets") or record["evaluations"]
    scored = _part_of(record, run)
    return [
        base | {"eval_set": name, "set_number": i, "main": i == 0} | _scores(scored, stored_name, metric)
        for i, (name, stored_name) in enumerate(zip(names, record["evaluations"], strict=True))
    ]


def _part_of(record: dict[str, Any], run: Row) -> dict[str, Any]:
    """Return the part of a job's record that has this run's scores."""
    part = record["layers"][str(run["layer"])] if "layer" in run else record
    return dict(part["other_texts"][run["text"]] if "text" in run else part)


def _scores(scored: dict[str, Any], name: str, metric: str) -> Row:
    """Return a row's entries for one set. `scored` is the part of a record that covers one version of the text."""
    result = scored["evaluations"][name]
    earlier = itertools.takewhile(lambda each: each is not result, scored["evaluations"].values())
    return {
        "constant": result["constant"],
        "examples": result["examples"],
        "first_example": sum(each["examples"] for each in earlier),  # the predictions file has one set after another
        "counts": scored.get("counts", {}),
        "without_vector": scored.get("without_vector"),
        "truncated": result.get("truncated", 0),
        "score": result["scores"][metric],
        "baseline": result["baseline"][metric],
        "ceiling": result["ceiling"][metric] if "ceiling" in result else None,
    }
