"""Jobs that prepare text: counting its words, shifting it and tokenising it."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from oolong.common.errors import InputError
from oolong.common.files import write_json
from oolong.common.hashing import stream
from oolong.common.iteration import batched
from oolong.common.progress import track
from oolong.data.examples import Example, Source, Survey, sample_rows
from oolong.models.tokenizer import TokenizerSource
from oolong.models.tokens import Tokens, tokenize
from oolong.shifts.base import Setting, TextShift
from oolong.shifts.condition import Rewriter
from oolong.study.jobs.base import Context, Job
from oolong.study.store import Store


@dataclass(frozen=True, eq=False)
class Data:
    """A source as it was when the study was planned, and the sample to take of it."""

    source: Source
    fingerprint: str
    survey: Survey
    max_train: int | None = None
    max_eval: int | None = None
    seed: int | None = None  # of the training sample; the evaluation sample is the same for all seeds

    @cached_property
    def sizes(self) -> dict[str, int]:
        limits = {split: self.max_train if split == "train" else self.max_eval for split in self.survey.sizes}
        return {split: min(size, limits[split] or size) for split, size in self.survey.sizes.items()}

    def settings(self) -> dict[str, Any]:
        return {"data": self.fingerprint, "sizes": self.sizes, "sample_seed": self.seed}

    def examples(self, split: str, activity: str) -> Iterator[Example]:
        self._check_unchanged()
        examples, size = self.source.examples(split), self.survey.sizes[split]
        if self.sizes[split] < size:
            seed = stream(self.seed or 0, "sample") if split == "train" else stream(0, "evaluation sample")
            chosen = set(sample_rows(size, self.sizes[split], seed).tolist())
            examples = (example for example in examples if example.row in chosen)
        yield from track(examples, f"{activity} {split}", self.sizes[split])
        self._check_unchanged()

    def _check_unchanged(self) -> None:
        if self.source.fingerprint() != self.fingerprint:
            raise InputError(f"the files of {self.source.name} changed after planning; run the study again")


@dataclass(frozen=True, eq=False)
class CountWords(Job):
    kind = "count"
    parts = ("data",)

    data: Data
    splits: tuple[str, ...]

    def settings(self) -> dict[str, Any]:
        return self.data.settings() | {"splits": self.splits}

    def run(self, context: Context, out: Path) -> dict[str, Any]:
        counts: Counter[str] = Counter()
        for split in self.splits:
            for example in self.data.examples(split, "counting"):
                counts.update(" ".join(example.fields).split())
        write_json(out / "words.json", counts, indent=None)
        return {"words": counts.total(), "types": len(counts)}

    def counts(self, store: Store) -> Mapping[str, int]:
        return dict(json.loads((store.folder(self.key) / "words.json").read_bytes()))


@dataclass(frozen=True, eq=False)
class ShiftText(Job):
    kind = "shift"
    parts = ("data", "text")

    data: Data
    shifts: tuple[TextShift, ...]
    identities: list[dict[str, Any]]
    # Each of these is None unless a shift needs it, so that more runs can share the job.
    seed: int | None
    words: CountWords | None
    tokenizer: TokenizerSource | None

    @property
    def needs(self) -> tuple[Job, ...]:
        return (self.words,) if self.words else ()

    def shift_versions(self) -> dict[str, int]:
        return {f"shift {shift.kind}": shift.version for shift in self.shifts}

    def settings(self) -> dict[str, Any]:
        tokenizer = self.tokenizer and self.tokenizer.facts["fingerprint"]
        return self.data.settings() | {"shifts": self.identities, "seed": self.seed, "tokenizer": tokenizer}

    def run(self, context: Context, out: Path) -> dict[str, Any]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        if [shift.identity() for shift in self.shifts] != self.identities:
            raise InputError("a file that a shift reads changed after planning; run the study again")
        words = self.words
        setting = Setting(self.seed or 0, lambda: words.counts(context.store) if words else {}, self.tokenizer)
        rewriter = Rewriter(self.shifts, setting)
        label = pa.string() if self.data.survey.labels else pa.float64()
        schema = pa.schema({"row": pa.int64(), "text": pa.list_(pa.string()), "label": label})
        changed = 0
        for i, split in enumerate(self.data.sizes):
            with pq.ParquetWriter(out / f"{i}.parquet", schema, compression="zstd") as writer:
                for batch in batched(self.data.examples(split, "shifting"), 2000):
                    texts = [
                        rewriter.fields(example.fields, [example.tree] if example.tree else None) for example in batch
                    ]
                    changed += sum(tuple(text) != example.fields for text, example in zip(texts, batch, strict=True))
                    columns = [
                        [example.row for example in batch],
                        texts,
                        [example.label for example in batch],
                    ]
                    writer.write_table(pa.table(columns, schema=schema))
        return {"splits": list(self.data.sizes), "changed_examples": changed, "counts": dict(setting.counts)}

    def column(self, store: Store, split: str, name: str) -> Iterator[Any]:
        import pyarrow.parquet as pq

        with pq.ParquetFile(store.folder(self.key) / f"{list(self.data.sizes).index(split)}.parquet") as file:
            for batch in file.iter_batches(2000, columns=[name]):
                yield from batch.column(0).to_pylist()


@dataclass(frozen=True, eq=False)
class Tokenize(Job):
    kind = "tokenize"
    parts = ("tokens",)

    text: ShiftText
    tokenizer: TokenizerSource
    max_length: int

    @property
    def needs(self) -> tuple[Job, ...]:
        return (self.text,)

    def settings(self) -> dict[str, Any]:
        return {"tokenizer": self.tokenizer.facts["fingerprint"], "max_length": self.max_length}

    def run(self, context: Context, out: Path) -> dict[str, Any]:
        tokenizer, statistics = self.tokenizer.load(), {}
        for i, (split, size) in enumerate(self.text.data.sizes.items()):
            texts = track(self.text.column(context.store, split, "text"), f"tokenising {split}", size)
            tokens = tokenize(tokenizer, texts, self.max_length)
            tokens.save(out / f"{i}.safetensors")
            statistics[split] = tokens.statistics(tokenizer)
        return {"splits": statistics}

    def tokens(self, store: Store, split: str) -> Tokens:
        return Tokens.open(store.folder(self.key) / f"{list(self.text.data.sizes).index(split)}.safetensors")
