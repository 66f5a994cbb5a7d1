"""Carrying out the shifting of a text, in parts that outlive an interruption."""

import itertools
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from oolong.common.errors import InputError
from oolong.common.files import atomic_write
from oolong.common.iteration import batched
from oolong.data.corpus import count_words
from oolong.data.examples import pick_display_example
from oolong.data.parsing.parsers import Parse
from oolong.data.parsing.trees import with_trees
from oolong.jobs.shift_text import ShiftTextJob
from oolong.shifts.condition import Rewriter, needs_of
from oolong.store.folder import Store
from oolong.tasks.label_projection import Carrier

PART_ROWS = 2000


def shift_text(job: ShiftTextJob, store: Store, out: Path) -> dict[str, Any]:
    _check_unchanged(job)
    setting, task = job.setting(store), job.data.task
    spans = {"has_spans": job.data.has_spans, "whole_spans": task.whole_spans} if task else {}
    carrier = Carrier(task.kind if task else None, Rewriter(job.shifts, setting), setting.counts, **spans)
    caches = {split: cache for each in job.parses for cache in [each.cache(store)] for split in each.splits}
    tallies: list[list[dict[str, Any]]] = [[] for _ in job.data.sizes]
    for i, split in enumerate(job.data.sizes):
        with pq.ParquetWriter(out / f"{i}.parquet", carrier.schema(), compression="zstd") as writer:
            for part in _parts(job, store, split, carrier, caches.get(split)):
                tallies[i].append(json.loads(part.schema.metadata[b"tally"]))
                writer.write_table(part)
    counts: Counter[str] = Counter()
    for tally in itertools.chain(*tallies):
        counts.update(tally["counts"])
    return {
        "source": job.data.source.name,
        "splits": list(job.data.sizes),
        "changed_examples": sum(tally["changed"] for tally in itertools.chain(*tallies)),
        "counts": dict(counts),
        "words": sum(tally["words"] for tally in tallies[0]),
        "sample": pick_display_example(tally["sample"] for own in tallies[1:2] for tally in own),
    }


def _parts(job: ShiftTextJob, store: Store, split: str, carrier: Carrier, trees: Parse | None) -> Iterator[pa.Table]:
    """Those that an earlier attempt left, and then the rest. Each carries its own tally."""

    def path(number: int) -> Path:
        return store.work(job.key) / f"{list(job.data.sizes).index(split)}-{number}.arrow"

    done = 0
    while (part := _read(path(done))) is not None:
        yield part
        done += 1
    examples = itertools.islice(job.data.examples(split, "shifting"), done * PART_ROWS, None)
    place = f"{job.data.source.name}, {split}"
    parsed = with_trees(examples, trees, check="trees" in needs_of(job.shifts), place=place)
    for number, batch in enumerate(batched(((each, carrier.row(each, own)) for each, own in parsed), PART_ROWS), done):
        tally = {
            "changed": sum(tuple(row["text"]) != example.fields[: len(row["text"])] for example, row in batch),
            "words": sum(count_words(text) for example, _ in batch for text in example.fields),
            "counts": carrier.counts,
            "sample": pick_display_example({"original": example.fields, "text": row["text"]} for example, row in batch),
        }
        schema = carrier.schema().with_metadata({"tally": json.dumps(tally)})
        carrier.counts.clear()
        part = pa.Table.from_pylist([row for _, row in batch], schema)
        _check_unchanged(job)  # or a later attempt would take this part for right
        packing = pa.ipc.IpcWriteOptions(compression="zstd")
        with atomic_write(path(number)) as scratch, pa.ipc.new_file(str(scratch), schema, options=packing) as writer:
            writer.write_table(part)
        yield part


def _check_unchanged(job: ShiftTextJob) -> None:
    job.data.check_unchanged()
    if [shift.identity() for shift in job.shifts] != job.identities:
        raise InputError("a file that a shift reads changed after planning; run the study again")


def _read(path: Path) -> pa.Table | None:
    try:
        return pa.ipc.open_file(path.read_bytes()).read_all()
    except (pa.ArrowException, OSError):
        return None
