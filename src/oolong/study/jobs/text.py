"""Jobs that prepare text: counting its words, shifting it and tokenising it."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oolong.common.errors import InputError
from oolong.common.files import write_json
from oolong.common.hashing import digest, stream
from oolong.common.iteration import batched
from oolong.common.progress import track
from oolong.data.examples import Example, Source, Survey, sample_rows
from oolong.data.parsing.parsers import Parser
from oolong.data.parsing.trees import BATCH, with_trees
from oolong.models.tokenizer import TokenizerSource
from oolong.models.tokens import Tokens, tokenize
from oolong.shifts.base import Setting, TextShift
from oolong.shifts.condition import Rewriter, needs_of
from oolong.study.jobs.base import Context, Job
from oolong.study.store import Store

if TYPE_CHECKING:
    from oolong.data.parsing.cache import TreeCache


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

    def training_part(self) -> "Data":
        """All the training rows, and no evaluation set."""
        sizes, samples = {"train": self.survey.sizes["train"]}, {"train": self.survey.samples["train"]}
        return Data(self.source, self.fingerprint, replace(self.survey, sizes=sizes, samples=samples))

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
class Parse(Job):
    """Fills the store's cache of trees, which all conditions, seeds and models share."""

    kind = "parse"
    parts = ("data", "parsing")

    data: Data
    parser: Parser

    def settings(self) -> dict[str, Any]:
        return self.data.settings() | {"parser": self.parser.identity()}

    def run(self, context: Context, out: Path) -> dict[str, Any]:
        cache = self.cache(context.store)
        for split in self.data.sizes:
            for batch in batched(self.data.examples(split, "parsing"), BATCH):
                cache.fill([text for example in batch if not example.tree for text in example.fields])
        return {"parser": f"{self.parser.library}:{self.parser.model}", "newly_parsed": cache.parsed}

    def cache(self, store: Store) -> "TreeCache":
        from oolong.data.parsing.cache import TreeCache

        return TreeCache(store.root / "parses" / digest(self.parser.identity()), self.parser)


@dataclass(frozen=True, eq=False)
class ShiftText(Job):
    kind = "shift"
    parts = ("data", "text")

    data: Data
    shifts: tuple[TextShift, ...]
    identities: list[dict[str, Any]]
    # Each of these is None unless a shift needs it, so that more runs can share the job.
    seed: int | None
    parse: Parse | None
    words: CountWords | None
    tokenizer: TokenizerSource | None

    @property
    def needs(self) -> tuple[Job, ...]:
        return tuple(job for job in (self.parse, self.words) if job)

    def shift_versions(self) -> dict[str, int]:
        return {f"shift {shift.name}": shift.version for shift in self.shifts}

    def settings(self) -> dict[str, Any]:
        tokenizer = self.tokenizer and self.tokenizer.facts["fingerprint"]
        return self.data.settings() | {"shifts": self.identities, "seed": self.seed, "tokenizer": tokenizer}

    def run(self, context: Context, out: Path) -> dict[str, Any]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        if [shift.identity() for shift in self.shifts] != self.identities:
            raise InputError("a file that a shift reads changed after planning; run the study again")
        setting = self.setting(context.store)
        rewriter = Rewriter(self.shifts, setting)
        label = pa.string() if self.data.survey.labels else pa.float64()
        schema = pa.schema({"row": pa.int64(), "text": pa.list_(pa.string()), "label": label})
        parse, changed = self.parse.cache(context.store) if self.parse else None, 0
        for i, split in enumerate(self.data.sizes):
            examples, place = self.data.examples(split, "shifting"), f"{self.data.source.name}, {split}"
            parsed = with_trees(examples, parse, check="trees" in needs_of(self.shifts), place=place)
            shifted = ((example, rewriter.fields(example.fields, trees)) for example, trees in parsed)
            with pq.ParquetWriter(out / f"{i}.parquet", schema, compression="zstd") as writer:
                for batch in batched(shifted, 2000):
                    changed += sum(tuple(text) != example.fields for example, text in batch)
                    rows = [{"row": example.row, "text": text, "label": example.label} for example, text in batch]
                    writer.write_table(pa.Table.from_pylist(rows, schema))
        return {"splits": list(self.data.sizes), "changed_examples": changed, "counts": dict(setting.counts)}

    def setting(self, store: Store) -> Setting:
        words = self.words
        return Setting(self.seed or 0, lambda: words.counts(store) if words else {}, self.tokenizer)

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
            texts = track(self.texts(context.store, split), f"tokenising {split}", size)
            tokens = tokenize(tokenizer, texts, self.max_length)
            tokens.save(out / f"{i}.safetensors")
            statistics[split] = tokens.statistics(tokenizer)
        return {"splits": statistics}

    def texts(self, store: Store, split: str) -> Iterator[list[str]]:
        return self.text.column(store, split, "text")

    def tokens(self, store: Store, split: str) -> Tokens:
        return Tokens.open(store.folder(self.key) / f"{list(self.text.data.sizes).index(split)}.safetensors")
