"""Read a store's finished runs as rows, and give access to the files that their jobs wrote."""

import functools
import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from oolong.store.folder import Store
from oolong.store.records import (
    REPAIR,
    SHIFT,
    TOKENIZE,
    Evaluation,
    FinetuneRecord,
    JobKind,
    Manifest,
    R,
    Record,
    RunLabels,
    Scored,
    ShiftRecord,
    TokenizeRecord,
)
from oolong.tasks.kinds.registry import get_kind
from oolong.tasks.metrics.base import EvalPrediction, Metric

# The columns of results.csv.
COLUMNS = (
    *("model", "method", "task", "eval_set", "condition", "repair", "regime"),
    *("train_size", "seed", "learning_rate", "metric", "score", "stale"),
)


class Row(RunLabels):
    """The result of a finished run on one evaluation set."""

    eval_set: str
    set_number: int  # the task's main set is 0
    stale: bool
    score: float | None  # None if it is undefined
    baseline: float
    held_out: float | None  # the score on held-out training rows
    first_example: int  # in the file of predictions, which has one set after another
    evaluation: Evaluation
    scored: Scored  # the part of the job's record that has `evaluation`


@dataclass(frozen=True, eq=False)
class Results:
    """The plan and the finished jobs of one store, or of several merged stores."""

    manifest: Manifest
    records: dict[str, Record]  # the record of each finished job, by key
    folders: dict[str, Path]  # the folder of each finished job, by key
    diverged: frozenset[str]  # the keys of jobs that diverged, or that depend on a job that diverged
    stale: dict[str, list[str]]  # the stale jobs by key, each with its input files that were edited

    @property
    def control(self) -> str:
        """The label of the unshifted condition, or "" if the study has none."""
        return self.manifest["control"] or ""

    @property
    def reference(self) -> str:
        """The label of the condition that drops are measured from. By default it is the unshifted one."""
        return self.manifest["reference"] or self.control

    @property
    def runs(self) -> list[RunLabels]:
        """All planned runs, whether or not they have finished."""
        return self.manifest["runs"]

    @functools.cached_property
    def rows(self) -> list[Row]:
        """One row for each finished run and evaluation set."""
        finished = [run for run in self.runs if run["key"] in self.records]
        return [self.row(run, number) for run in finished for number in range(len(run["eval_sets"]))]

    def row(self, run: RunLabels, set_number: int) -> Row:
        """Return a finished run's result on one evaluation set."""
        record = self.record_of(run)
        scored = record["layers"][str(run["layer"])] if "layer" in run else record
        if "text" in run:
            scored = scored["other_texts"][run["text"]]
        name = list(record["evaluations"])[set_number]
        evaluation = scored["evaluations"][name]
        earlier = itertools.takewhile(lambda other: other != name, scored["evaluations"])  # a text may lack some sets
        return {
            **run,
            "learning_rate": run["learning_rate"] or record["learning_rate"],  # the one that pruning kept
            "eval_set": run["eval_sets"][set_number],
            "set_number": set_number,
            "stale": run["key"] in self.stale,
            "score": evaluation["scores"][run["metric"]],
            "baseline": evaluation["baseline"][run["metric"]],
            "held_out": record.get("held_out", {}).get(run["metric"]),
            "first_example": sum(scored["evaluations"][other]["examples"] for other in earlier),
            "evaluation": evaluation,
            "scored": scored,
        }

    def record_of(self, run: RunLabels) -> FinetuneRecord:
        return cast(FinetuneRecord, self.records[run["key"]])

    def of_kind(self, kind: JobKind[R]) -> list[R]:
        return [cast(R, record) for record in self.records.values() if record["kind"] == kind.name]

    def upstream(self, key: str, kind: JobKind[R]) -> list[R]:
        """Return the records of the job's direct and indirect dependencies of one kind, nearest first.

        The search leaves out the texts that a repair read, and other versions of the evaluation sets, because the run
        did not train on them.
        """
        record = self.records[key]
        if record["kind"] == REPAIR.name:
            return []
        other_texts = cast(TokenizeRecord, record).get("other_texts", {})
        needs = [self.records[need] for need in record["needs"] if need in self.records and need not in other_texts]
        direct = [cast(R, need) for need in needs if need["kind"] == kind.name]
        return direct + [indirect for need in needs for indirect in self.upstream(need["key"], kind)]

    def distinct_upstream(self, rows: Iterable[Row], kind: JobKind[R]) -> list[R]:
        """Return the `upstream` records of several runs, without duplicates."""
        return list({record["key"]: record for row in rows for record in self.upstream(row["key"], kind)}.values())

    def evaluation_text(self, row: Row) -> ShiftRecord | None:
        """Return the record of the job that wrote the text which the row was scored on, or None if it is missing."""
        if "text" in row:
            return cast(ShiftRecord | None, self.records.get(row["text"]))
        return next(iter(self.upstream(row["key"], SHIFT)), None)

    def has_cut_text(self, row: Row) -> bool:
        """Return whether any text of the run's task or corpus was cut before the shifts."""
        return any(any(text.get("cut", ())) for text in self.upstream(row["key"], SHIFT))

    def tokenized(self, row: Row) -> list[TokenizeRecord]:
        """Return the records of the run's tokenised task, with its own evaluation text, and then of any corpus."""
        records = self.upstream(row["key"], TOKENIZE)
        if records and "text" in row:
            own = records[0]["other_texts"][row["text"]]
            records[0] = {**records[0], **own, "splits": records[0]["splits"] | own["splits"]}
        return records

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
        if "layer" in row:
            name = f"layer-{row['layer']}/{name}"
        table = self.read_parquet(row["key"], name, ["gold", "prediction"])
        inputs = self.texts(row, "original") if metric_of(row).reads_inputs else ()
        if not table or inputs is None:
            return None
        columns = table.slice(row["first_example"], row["evaluation"]["examples"]).columns
        gold, predicted = (c.to_numpy() if pyarrow.types.is_primitive(c.type) else c.to_pylist() for c in columns)
        positive = self.record_of(row)["labels"].index(row["positive"]) if "positive" in row else 1
        return EvalPrediction(gold, predicted, inputs, positive=positive)

    def texts(self, row: Row, column: str = "text", only: list[int] | None = None) -> list[list[str]] | None:
        """Return a column of the shifted evaluation set, or `only` those examples. None if its file is missing."""
        shift = self.evaluation_text(row)
        table = self.read_parquet(shift["key"], str(1 + row["set_number"]), [column]) if shift else None  # 0 is train
        if not table:
            return None
        return (table.take(only) if only else table).column(0).to_pylist()


def read_results(store: Store) -> Results:
    """Read the store's manifest and the records of its finished jobs."""
    manifest = store.manifest()
    for run in manifest["runs"]:
        run["eval_sets"] = manifest["eval_sets"].get(run["task"], [])  # a task that was unreachable has none
    records = {job["key"]: record for job in manifest["jobs"] if (record := store.record(job["key"]))}
    diverged: set[str] = set()
    for job in (job for job in manifest["jobs"] if job["key"] not in records):  # listed after their dependencies
        if (store.cause(job["key"]) or "").startswith("Diverged") or diverged.intersection(job["needs"]):
            diverged.add(job["key"])
    folders = {key: store.folder(key) for key in records}
    return Results(manifest, records, folders, frozenset(diverged), store.stale(manifest))


def floor_of(row: Row) -> float:
    """Return the score of a model that has learnt nothing. A rival baseline, such as a table of tags, is above it."""
    if not get_kind(row["kind"]).baseline_is_rival:
        return row["baseline"]
    return row["evaluation"].get("chance", {}).get(row["metric"], 0)


def floor_name(rows: Iterable[Row]) -> str:
    """Return how a sentence names the floors of these runs."""
    names = set()
    for row in rows:
        if get_kind(row["kind"]).baseline_is_rival:
            names.add("chance" if "chance" in row["evaluation"] else "0")
        else:
            names.add("the baseline")
    return " or ".join(sorted(names, reverse=True)) or "the baseline"


def metric_of(run: RunLabels) -> Metric:
    return get_kind(run["kind"]).metrics[run["metric"]]
