"""`Dataset`: a task or a corpus as a job reads it, fingerprinted and possibly sampled."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from oolong.common.errors import InputError
from oolong.common.hashing import derive_seed
from oolong.common.progress import track
from oolong.data.examples import DatasetStats, DataSource, Example, sample_rows
from oolong.tasks.task import Task


@dataclass(frozen=True, eq=False)
class Dataset:
    """A data source with its fingerprint and statistics at planning time, and the size of the sample to read."""

    source: DataSource
    fingerprint: str
    stats: DatasetStats
    max_train: int | None = None
    max_eval: int | None = None
    seed: int | None = None  # chooses the training sample; the evaluation sample is the same for all seeds

    @cached_property
    def sizes(self) -> dict[str, int]:
        """The number of examples in each split, after sampling."""
        sizes = {}
        for split, size in self.stats.sizes.items():
            limit = self.max_train if split == "train" else self.max_eval
            sizes[split] = size if limit is None else min(size, limit + self.stats.documents.get(split, 0))
        return sizes

    @property
    def task(self) -> Task | None:
        return self.source if isinstance(self.source, Task) else None

    @property
    def has_spans(self) -> bool:
        return bool(self.task and self.task.kind.has_spans(self.stats.labels))

    @cached_property
    def words(self) -> float:
        """The number of words in all splits, estimated from a few rows of each."""
        samples = {split: [" ".join(fields) for fields in rows] for split, rows in self.stats.samples.items() if rows}
        return sum(self.sizes[split] * len(" ".join(rows).split()) / len(rows) for split, rows in samples.items())

    def language(self, split: str) -> str | None:
        return (self.task.splits[split].language if self.task else None) or self.source.language

    def position(self, split: str) -> int:
        """Keys and file names refer to a split by this, so that renaming it changes neither."""
        return list(self.sizes).index(split)

    def key_fields(self) -> dict[str, Any]:
        return {"data": self.fingerprint, "sizes": list(self.sizes.values()), "sample_seed": self.seed}

    def training_part(self) -> "Dataset":
        """Return a data set with all the training rows, unsampled, and no evaluation set."""
        sizes = {"train": self.stats.sizes["train"]}
        samples = {"train": self.stats.samples["train"]}
        return Dataset(self.source, self.fingerprint, replace(self.stats, sizes=sizes, samples=samples))

    @cached_property
    def evaluation_part(self) -> "Dataset":
        """The same evaluation sets, with no training rows."""
        return replace(self, max_train=0, seed=None)

    def examples(self, split: str, activity: str) -> Iterator[Example]:
        """Yield a split's sampled examples in file order. `activity` labels the progress bar."""
        self.check_unchanged()
        if self.max_train == 0 and split == "train":
            return
        examples = self.source.examples(split)
        size = self.stats.sizes[split]
        if self.sizes[split] < size:
            seed = derive_seed(self.seed or 0, "sample") if split == "train" else derive_seed(0, "evaluation sample")
            documents = self.stats.documents.get(split, 0)
            chosen = set(sample_rows(size - documents, self.sizes[split] - documents, seed).tolist())
            examples = (example for example in examples if example.row in chosen or example.row >= size - documents)
        yield from track(examples, f"{activity} {split}", self.sizes[split])
        self.check_unchanged()

    def evaluation_texts(self) -> Iterator[str]:
        """Yield every text of the evaluation sets, with any references that a model is to write."""
        for split in list(self.sizes)[1:]:
            for example in self.examples(split, "reading"):
                yield from self.task.kind.scored_texts(example) if self.task else example.fields

    def check_unchanged(self) -> None:
        """Raise `InputError` if the files have changed, since results would then be stored under the wrong key."""
        if self.source.fingerprint() != self.fingerprint:
            raise InputError(f"the files of {self.source.name} changed after planning; run the study again")
