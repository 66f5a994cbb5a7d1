"""The job that applies a condition's text shifts to a task or a corpus."""

import functools
import itertools
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from oolong.common.errors import InputError
from oolong.common.files import atomic_write
from oolong.common.hashing import digest
from oolong.common.iteration import batched
from oolong.data.corpus import count_words
from oolong.data.examples import pick_display_example
from oolong.data.parsing.trees import with_trees
from oolong.data.text.words import Word
from oolong.jobs.base import JobContext
from oolong.jobs.cost import Cost, text_cost
from oolong.jobs.count_words import CountWordsJob
from oolong.jobs.lexicon import LexiconJob
from oolong.jobs.parse import ParseJob
from oolong.jobs.providers import TokenizerProvider
from oolong.jobs.text import TextJob
from oolong.shifts.base import ShiftContext, TextShift
from oolong.shifts.condition import JOINED_SAMPLE, Rewriter, in_pieces, needs_of
from oolong.shifts.morphology.drop import Drop
from oolong.shifts.morphology.idle import refuse_idle_shifts
from oolong.shifts.user_shift import UserShift
from oolong.store.folder import Store
from oolong.store.records import ShiftRecord
from oolong.tasks.label_projection import LabelProjector
from oolong.training.hardware import Hardware

SHARD_ROWS = 2000


@dataclass(frozen=True, eq=False)
class ShiftTextJob(TextJob):
    """Writes one Parquet file for each split. It saves shards as it goes, so an interruption loses little."""

    kind = "shift"

    shifts: tuple[TextShift, ...]
    identities: list[dict[str, Any]]  # of the shifts, when the study was planned
    # Each of these is empty unless a shift needs it, so that more runs can share the job.
    seed: int | None
    parses: tuple[ParseJob, ...]  # one for each language
    words: CountWordsJob | None
    tokenizer: TokenizerProvider | None
    # Set if a plug-in now gives another text than the store has under the same settings. See `planning.plugin_texts`.
    text_digest: str | None = None
    lexicons: tuple[LexiconJob, ...] = ()
    unscored: Drop | None = None  # the words that some condition of the study drops, if labels point at words

    def key_fields(self) -> dict[str, Any]:
        tokenizer = self.tokenizer.fingerprint if self.tokenizer else None
        fields = {"shifts": self.identities, "seed": self.seed, "tokenizer": tokenizer, "text": self.text_digest}
        return super().key_fields() | fields | ({"unscored": self.unscored.upos} if self.unscored else {})

    def cost(self, hardware: Hardware) -> Cost:
        activity = "galactic" if any(shift.name == "galactic" for shift in self.shifts) else "shift"
        return text_cost(activity, self.data.words, bytes_per_word=2.5)

    def run(self, context: JobContext, out: Path) -> ShiftRecord:
        import pyarrow.parquet as pq

        self._check_inputs_unchanged()
        if self.parses:
            refuse_idle_shifts(self.shifts, self._parsed_trees(context.store), self.data.source.name)
        projector = self._projector(context.store)
        summaries: list[list[dict[str, Any]]] = [[] for _ in self.data.sizes]  # by split, then by shard
        for i, split in enumerate(self.data.sizes):
            with pq.ParquetWriter(out / f"{i}.parquet", self.schema(), compression="zstd") as writer:
                for shard in self._shards(context.store, split, projector):
                    summaries[i].append(json.loads(shard.schema.metadata[b"tally"]))
                    writer.write_table(shard)
        totals = _totals([*itertools.chain(*summaries)])
        record = ShiftRecord(
            source=self.data.source.name,
            splits=list(self.data.sizes),
            changed_examples=totals["changed_examples"],
            counts=totals["counts"],
            training=_totals(summaries[0]),  # for runs that are scored on another text
            words=sum(summary["words"] for summary in summaries[0]),
            sample=pick_display_example(summary["sample"] for split in summaries[1:2] for summary in split),
        )
        if joined := [word for split in summaries for summary in split for word in summary.get("joined", [])]:
            record["joined"] = joined[:JOINED_SAMPLE]
        if self.limit:
            record["cut"] = [sum(summary["cut"] for summary in split) for split in summaries]
            record["rows"] = list(self.data.sizes.values())
        if self.has_plugins:
            self._add_plugin_digests(record, context.store, out)
        return record

    @property
    def in_pieces(self) -> bool:
        return in_pieces(self.shifts)

    @property
    def has_plugins(self) -> bool:
        """Whether a user's code takes part. Its source can't tell all that its output depends on."""
        return any(isinstance(shift, UserShift) for shift in self.shifts)

    def current_digest(self, store: Store, splits: Iterable[str]) -> str:
        """Shift these splits now, without storing them, and return a hash of the result."""
        projector = self._projector(store)
        return _digest_rows(shard for split in splits for shard in self._shards(store, split, projector))

    def _add_plugin_digests(self, record: ShiftRecord, store: Store, out: Path) -> None:
        import pyarrow.parquet as pq

        files = (pq.ParquetFile(out / f"{i}.parquet") for i in range(len(self.data.sizes)))
        record["text_digest"] = _digest_rows(batch for file in files for batch in file.iter_batches(SHARD_ROWS))
        if self.text_digest not in (None, record["text_digest"]):
            remedy = "it must depend only on the words and its `rng`"
            raise InputError(f"a plug-in's output changed after planning; {remedy}")
        # With a fixed seed, stores that ran different seeds can tell whether their plug-ins did the same.
        first, *others = self.data.sizes
        fixed = replace(self, seed=0)
        record["seed_0_digest"] = fixed.current_digest(store, others)
        record["seed_0_training_digest"] = fixed.current_digest(store, [first])

    def _projector(self, store: Store) -> LabelProjector:
        task = self.data.task
        context = self.shift_context(store)
        whole_spans = bool(task and task.whole_spans)
        rewriter = Rewriter(self.shifts, context)
        return LabelProjector(rewriter, context.counts, self.data.has_spans, whole_spans, self.unscored)

    def _parsed_trees(self, store: Store) -> Iterator[list[Word]]:
        for job in self.parses:
            cache = job.cache(store)
            for split in job.splits:
                for example in self.data.examples(split, "checking"):
                    yield from [example.tree] if example.tree else cache(example.fields)

    def shift_context(self, store: Store) -> ShiftContext:
        words = self.words
        tokenizer = self.tokenizer.resolve(store) if self.tokenizer else None
        lexicons = {job.key: job.read_words(store) for job in self.lexicons}
        return ShiftContext(
            self.seed or 0, lambda: words.read_words(store) if words else {}, tokenizer, lexicons=lexicons
        )

    def _shards(self, store: Store, split: str, projector: LabelProjector) -> Iterator[Any]:
        """Yield the Arrow tables that an earlier attempt saved, then make the rest. Each has a summary as metadata."""
        import pyarrow as pa

        def path(number: int) -> Path:
            return store.work(self.key) / f"{self.data.position(split)}-{number}.arrow"

        done = 0
        while not self.has_plugins:  # a plug-in may have changed unnoticed since the earlier attempt
            try:
                shard = pa.ipc.open_file(path(done).read_bytes()).read_all()
            except (pa.ArrowException, OSError):
                break
            yield shard
            done += 1
        examples = itertools.islice(self.data.examples(split, "shifting"), done * SHARD_ROWS, None)
        parser = next((job.cache(store) for job in self.parses if split in job.splits), None)
        place = f"{self.data.source.name}, {split}"
        shift_example = self.task_kind.shift_example
        parsed = with_trees(examples, parser, check="trees" in needs_of(self.shifts), place=place)
        cutter = self.limit.cutter(store, self.data, split) if self.limit else None
        for number, whole in enumerate(batched(parsed, SHARD_ROWS), done):
            cut = list(cutter.cut_parsed(whole)) if cutter else whole
            batch: Any = [
                (each.fields, shift_example(each, trees, projector) | {"row": each.row}) for each, trees in cut
            ]
            summary = {
                "changed": sum(tuple(row["text"]) != fields[: len(row["text"])] for fields, row in batch),
                "cut": sum(before.fields != after.fields for (before, _), (after, _) in zip(whole, cut, strict=True)),
                "words": sum(count_words(text) for each, _ in whole for text in each.fields),
                "counts": projector.counts,
                "joined": projector.rewriter.joined,
                "sample": pick_display_example({"original": fields, "text": row["text"]} for fields, row in batch),
            }
            schema = self.schema().with_metadata({"tally": json.dumps(summary)})
            projector.counts.clear()
            projector.rewriter.joined.clear()
            shard = pa.Table.from_pylist([row for _, row in batch], schema)
            self._check_inputs_unchanged()  # otherwise a later attempt would reuse a shard made from edited files
            options = pa.ipc.IpcWriteOptions(compression="zstd")
            if not self.has_plugins:
                with atomic_write(path(number)) as scratch, pa.ipc.new_file(str(scratch), schema, options=options) as f:
                    f.write_table(shard)
            yield shard

    def _check_inputs_unchanged(self) -> None:
        self.data.check_unchanged()
        if [shift.identity() for shift in self.shifts] != self.identities:
            raise InputError("a file that a shift reads changed after planning; run the study again")


def _totals(summaries: list[dict[str, Any]]) -> dict[str, Any]:
    counts: Counter[str] = Counter()
    for summary in summaries:
        counts.update(summary["counts"])
    return {"changed_examples": sum(summary["changed"] for summary in summaries), "counts": dict(counts)}


def _digest_rows(tables: Iterable[Any]) -> str:
    """Hash Arrow tables row by row, so that it doesn't matter how the rows are divided among them."""
    return functools.reduce(digest, (row for table in tables for row in table.to_pylist()), "")
