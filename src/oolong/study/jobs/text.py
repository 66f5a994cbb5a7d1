"""Jobs that prepare text: counting its words, parsing it and shifting it."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oolong.common.files import write_json
from oolong.common.hashing import digest
from oolong.common.iteration import batched
from oolong.data.parsing.parsers import Parser
from oolong.data.parsing.trees import BATCH
from oolong.models.tokenizer import TokenizerSource
from oolong.shifts.base import Setting, TextShift
from oolong.study.data import Data
from oolong.study.jobs.base import Context, Job
from oolong.study.store import Store

if TYPE_CHECKING:
    from oolong.data.parsing.cache import TreeCache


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
    splits: tuple[str, ...]

    def settings(self) -> dict[str, Any]:
        return self.data.settings() | {"parser": self.parser.identity(), "splits": self.splits}

    def run(self, context: Context, out: Path) -> dict[str, Any]:
        cache = self.cache(context.store)
        for split in self.splits:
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
    # Each of these is empty unless a shift needs it, so that more runs can share the job.
    seed: int | None
    parses: tuple[Parse, ...]  # one for each language
    words: CountWords | None
    tokenizer: TokenizerSource | None

    @property
    def needs(self) -> tuple[Job, ...]:
        return tuple(job for job in (*self.parses, self.words) if job)

    def shift_versions(self) -> dict[str, int]:
        return {f"shift {shift.name}": shift.version for shift in self.shifts}

    def settings(self) -> dict[str, Any]:
        tokenizer = self.tokenizer and self.tokenizer.facts["fingerprint"]
        return self.data.settings() | {"shifts": self.identities, "seed": self.seed, "tokenizer": tokenizer}

    def run(self, context: Context, out: Path) -> dict[str, Any]:
        from oolong.study.jobs.shifting import shift_text

        return shift_text(self, context.store, out)

    def setting(self, store: Store) -> Setting:
        words = self.words
        return Setting(self.seed or 0, lambda: words.counts(store) if words else {}, self.tokenizer)

    def column(self, store: Store, split: str, name: str) -> Iterator[Any]:
        import pyarrow.parquet as pq

        with pq.ParquetFile(store.folder(self.key) / f"{list(self.data.sizes).index(split)}.parquet") as file:
            for batch in file.iter_batches(2000, columns=[name]):
                yield from batch.column(0).to_pylist()
