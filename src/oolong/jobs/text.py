"""The base class of jobs that write a version of a data set's text."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from oolong.data.examples import Example
from oolong.jobs.base import Job
from oolong.jobs.dataset import Dataset
from oolong.jobs.length_limit import LengthLimit
from oolong.store.folder import Store
from oolong.tasks.kinds.base import TaskKind


@dataclass(frozen=True, eq=False)
class TextJob(Job):
    """Writes a Parquet file for each split that it covers, named by the split's position in the data set."""

    data: Dataset
    limit: LengthLimit | None = field(default=None, kw_only=True)  # None if no text is too long

    @cached_property
    def needs(self) -> tuple[Job, ...]:
        jobs = (*super().needs, *(self.limit.jobs if self.limit else ()))
        return tuple({job.key: job for job in jobs}.values())

    def key_fields(self) -> dict[str, Any]:
        return self.data.key_fields() | ({"limit": self.limit.key_fields()} if self.limit else {})

    def unshifted(self, store: Store, split: str) -> Iterator[Example]:
        """Yield a split's examples as every condition gets them: cut to the limit."""
        examples = self.data.examples(split, "reading")
        return self.limit.cutter(store, self.data, split).cut(examples) if self.limit else examples

    @property
    def evaluation_sets(self) -> list[str]:
        """The names of those that it covers, in the data set's order."""
        return list(self.data.sizes)[1:]

    @property
    def in_pieces(self) -> bool:
        return False

    def column(self, store: Store, split: str, name: str) -> Iterator[Any]:
        import pyarrow.parquet as pq

        with pq.ParquetFile(store.folder(self.key) / f"{self.data.position(split)}.parquet") as file:
            for batch in file.iter_batches(2000, columns=[name]):
                yield from batch.column(0).to_pylist()

    @property
    def task_kind(self) -> TaskKind:
        """A corpus has no labels, which the base class's defaults allow for."""
        return self.data.task.kind if self.data.task else TaskKind()

    def schema(self) -> Any:
        import pyarrow as pa

        columns = {"row": "int64", "text": ["string"], **self.task_kind.stored_columns}
        types = (each if isinstance(each, str) else pa.list_(pa.type_for_alias(*each)) for each in columns.values())
        return pa.schema(zip(columns, types, strict=True))
