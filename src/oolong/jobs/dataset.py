"""`Dataset`: a task or a corpus as a job reads it, fingerprinted and possibly sampled."""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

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
    # If some training sources are in a study's `languages`: that of each source, or None for the models' own.
    # Each language is then sampled apart from the others.
    languages: tuple[str | None, ...] = ()
    max_labelled: int | None = None  # replaces `max_train` in each of the study's languages

    @cached_property
    def sizes(self) -> dict[str, int]:
        """The number of examples in each split, after sampling."""
        sizes = {
            split: min(size, (self.max_eval or size) + self.stats.documents.get(split, 0))
            for split, size in self.stats.sizes.items()
        }
        return sizes | {"train": sum(self.training_sizes.values())}

    @cached_property
    def training_sizes(self) -> dict[str | None, int]:
        """The number of training examples in each of `languages`, after sampling."""
        totals = Counter[str | None]()
        for language, rows in self._sources:
            totals[language] += len(rows)
        sizes = {}
        for language, total in totals.items():
            limit = self.max_train if language is None or self.max_labelled is None else self.max_labelled
            sizes[language] = total if limit is None else min(total, limit)
        return sizes

    @cached_property
    def is_random(self) -> bool:
        """Whether the seed decides which rows are trained on."""
        totals = replace(self, max_train=None, max_labelled=None).training_sizes
        return any(0 < size < totals[language] for language, size in self.training_sizes.items())

    @cached_property
    def training_rows(self) -> np.ndarray:
        """The numbers of the sampled training rows, in order."""
        samples = []
        for language, size in self.training_sizes.items():
            rows = np.concatenate([np.arange(own.start, own.stop) for each, own in self._sources if each == language])
            samples.append(rows[sample_rows(len(rows), size, derive_seed(self.seed or 0, "sample"))])
        return np.sort(np.concatenate(samples))

    def source_of(self, row: int) -> int:
        """Return the position, in `languages`, of the source that has this training row."""
        return next(i for i, (_, rows) in enumerate(self._sources) if row in rows)

    @cached_property
    def _sources(self) -> list[tuple[str | None, range]]:
        if len(self.languages) < 2:
            return [(next(iter(self.languages), None), range(self.stats.sizes["train"]))]
        ends = itertools.pairwise(itertools.accumulate(self.stats.source_sizes, initial=0))
        return list(zip(self.languages, itertools.starmap(range, ends), strict=True))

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
        fields: dict[str, Any] = {"data": self.fingerprint, "sizes": [*self.sizes.values()], "sample_seed": self.seed}
        if self.languages:
            sources = [[len(rows), self.languages.index(language)] for language, rows in self._sources]
            fields["by_language"] = {"sources": sources, "sizes": list(self.training_sizes.values())}
        return fields

    def training_part(self) -> "Dataset":
        """Return a data set with all the training rows, unsampled, and no evaluation set."""
        sizes = {"train": self.stats.sizes["train"]}
        samples = {"train": self.stats.samples["train"]}
        return Dataset(self.source, self.fingerprint, replace(self.stats, sizes=sizes, samples=samples))

    @cached_property
    def evaluation_part(self) -> "Dataset":
        """The same evaluation sets, with no training rows."""
        return replace(self, max_train=0, seed=None, languages=(), max_labelled=None)

    def examples(self, split: str, activity: str) -> Iterator[Example]:
        """Yield a split's sampled examples in file order. `activity` labels the progress bar."""
        self.check_unchanged()
        if self.max_train == 0 and split == "train":
            return
        examples = self.source.examples(split)
        size = self.stats.sizes[split]
        if self.sizes[split] < size:
            documents = self.stats.documents.get(split, 0)
            if split == "train":
                rows = self.training_rows
            else:
                rows = sample_rows(size - documents, self.sizes[split] - documents, derive_seed(0, "evaluation sample"))
            chosen = set(rows.tolist())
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
