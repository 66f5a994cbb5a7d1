"""Jobs that prepare text: counting its words, parsing it and shifting it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oolong.jobs.base import Job, JobContext
from oolong.jobs.count_words import CountWordsJob
from oolong.jobs.dataset import Dataset
from oolong.jobs.parse import ParseJob
from oolong.models.tokenizer import TokenizerSource
from oolong.shifts.base import ShiftContext, TextShift
from oolong.store.folder import Store


@dataclass(frozen=True, eq=False)
class ShiftTextJob(Job):
    kind = "shift"
    parts = ("data", "text")

    data: Dataset
    shifts: tuple[TextShift, ...]
    identities: list[dict[str, Any]]
    # Each of these is empty unless a shift needs it, so that more runs can share the job.
    seed: int | None
    parses: tuple[ParseJob, ...]  # one for each language
    words: CountWordsJob | None
    tokenizer: TokenizerSource | None

    @property
    def needs(self) -> tuple[Job, ...]:
        return tuple(job for job in (*self.parses, self.words) if job)

    def shift_versions(self) -> dict[str, int]:
        return {f"shift {shift.name}": shift.version for shift in self.shifts}

    def settings(self) -> dict[str, Any]:
        tokenizer = self.tokenizer and self.tokenizer.info["fingerprint"]
        return self.data.settings() | {"shifts": self.identities, "seed": self.seed, "tokenizer": tokenizer}

    def run(self, context: JobContext, out: Path) -> dict[str, Any]:
        from oolong.jobs.shifting import shift_text

        return shift_text(self, context.store, out)

    def setting(self, store: Store) -> ShiftContext:
        words = self.words
        return ShiftContext(self.seed or 0, lambda: words.counts(store) if words else {}, self.tokenizer)

    def column(self, store: Store, split: str, name: str) -> Iterator[Any]:
        import pyarrow.parquet as pq

        with pq.ParquetFile(store.folder(self.key) / f"{list(self.data.sizes).index(split)}.parquet") as file:
            for batch in file.iter_batches(2000, columns=[name]):
                yield from batch.column(0).to_pylist()
