"""What the two repair jobs have in common: their key, and the texts that they may read."""

import itertools
from dataclasses import dataclass
from typing import Any, NamedTuple

from oolong.align.base import AlignmentMethod
from oolong.common.errors import InputError
from oolong.common.hashing import digest
from oolong.data.corpus import count_words
from oolong.data.text.overlap import find_shared_passages
from oolong.data.text.selection import take_budget
from oolong.jobs.base import Job, JobContext
from oolong.jobs.cost import LOADING_SECONDS, PACKED_EFFICIENCY, WORDS_PER_SECOND, Cost, flops_per_second
from oolong.jobs.dataset import Dataset
from oolong.jobs.shift_text import ShiftTextJob
from oolong.models.source import ModelSource
from oolong.store.records import RepairRecord
from oolong.training.hardware import Hardware

MAX_SHARED_WORDS = 0.05  # as a share of the target text or of the source text, whichever is shorter
TYPICAL_WORDS = 300_000  # the amount of text at which a method reaches its usual cost


class RepairTexts(NamedTuple):
    target: list[str]  # up to the word budget
    whole_target: list[str]  # the map's accuracy is measured on all of it, so that different budgets compare
    source: list[str]
    shared: int  # how many source passages were left out, since the target has them


@dataclass(frozen=True, eq=False)
class RepairJob(Job):
    """Undoes a vocabulary shift. It gets the unshifted model and training text, but never the shifted model."""

    kind = "repair"
    trains = True

    model: ModelSource
    method: AlignmentMethod
    method_identity: dict[str, Any]  # when the study was planned
    targets: tuple[ShiftTextJob, ...]  # shifted texts; each has only a training split
    source: Dataset | None  # unshifted text
    excluded_rows: tuple[tuple[int, ...], ...]  # for each target, then the source: rows found in an evaluation set
    words: int  # the budget for each target
    seed: int | None  # None if nothing is random, so that all seeds share the job
    precision: str

    def key_fields(self) -> dict[str, Any]:
        texts = {"source": self.source.key_fields() if self.source else None, "unread": digest(self.excluded_rows)}
        settings = {"words": self.words if self.targets else None, "seed": self.seed, "precision": self.precision}
        method = {**self.method_identity, "blind": self.method.blind}
        return {"model_revision": self.model.revision} | method | texts | settings

    def cost(self, hardware: Hardware) -> Cost:
        """A rough estimate: a method's work grows with the text, up to its usual cost."""
        words = sum(min(text.data.words, self.words) for text in self.targets)
        search = self.method.flops * min(words / TYPICAL_WORDS, 1) / flops_per_second(hardware, PACKED_EFFICIENCY)
        reading = (words + (self.source.words if self.source else 0)) / WORDS_PER_SECOND["tokenize"]
        return Cost(LOADING_SECONDS + reading + search, 100 * self.model.info.vocabulary)

    def read_texts(self, context: JobContext) -> RepairTexts:
        if self.method.identity() != self.method_identity:
            raise InputError(f"a file that {self.method.name} reads changed after planning; run the study again")
        target = list[str]()
        whole_target = list[str]()
        for job, excluded in zip(self.targets, map(set, self.excluded_rows), strict=False):
            rows = enumerate(job.column(context.store, "train", "text"))
            passages = [text for row, fields in rows if row not in excluded for text in fields]
            target += take_budget(passages, self.words, count_words)
            whole_target += passages
        return RepairTexts(target, whole_target, *self._read_source())

    def record(self, context: JobContext, texts: RepairTexts, read: int, unit: str, fit: float | None) -> RepairRecord:
        """Return the entries that every repair's record has."""
        import torch

        return RepairRecord(
            model=self.model.name,
            device=context.hardware.device,
            threads=torch.get_num_threads(),
            unread_passages=sum(map(len, self.excluded_rows)),
            shared_passages=texts.shared,
            source_words=sum(map(count_words, texts.source)),
            read=read,
            unit=unit,
            fit=fit,
        )

    def _read_source(self) -> tuple[list[str], int]:
        """Return the source passages that are not in the target, and how many were left out.

        If both sides were the same text, word counts alone would reveal the map.
        """
        if self.source is None:
            return [], 0
        excluded = set(self.excluded_rows[-1])
        source = [each.fields[0] for each in self.source.examples("train", "reading") if each.row not in excluded]
        examples = (example for target in self.targets for example in target.data.examples("train", "reading"))
        unshifted = [text for example in examples for text in example.fields]
        shared = find_shared_passages(source, unshifted)
        sizes = [sum(map(count_words, side)) for side in (itertools.compress(source, shared), source, unshifted)]
        if sizes[0] > MAX_SHARED_WORDS * min(sizes[1:]):
            raise InputError(
                f"the repair's source and target texts share {shared.sum():,} passages, which would give the map away; "
                "set `repair.source` to other documents"
            )
        return list(itertools.compress(source, ~shared)), int(shared.sum())
