"""Jobs that repair a vocabulary shift. They get the original model and training text, never a shifted model."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oolong.align.base import AlignmentMethod
from oolong.align.mapping import VocabularyMap
from oolong.align.stages import Stages
from oolong.common.hashing import derive_seed, digest
from oolong.jobs.base import Job, JobContext
from oolong.jobs.dataset import Dataset
from oolong.jobs.shift_text import ShiftTextJob
from oolong.jobs.tokenize import TokenizeJob
from oolong.models.location import locate
from oolong.models.source import ModelSource
from oolong.models.tokenizer import TokenizerSource
from oolong.store.folder import Store

if TYPE_CHECKING:
    from oolong.models.pretrained import Pretrained


@dataclass(frozen=True, eq=False)
class RepairJob(Job):
    kind = "repair"
    parts = ("data", "surgery", "align", "training")
    trains = True

    model: ModelSource
    method: AlignmentMethod
    identity: dict[str, Any]
    targets: tuple[ShiftTextJob, ...]  # each has a training split alone
    source: Dataset | None
    unread: tuple[tuple[int, ...], ...]  # for each target and the source: rows that are evaluated on elsewhere
    words: int  # read from each target
    seed: int | None  # None if nothing is drawn, so that all seeds share the job
    precision: str

    @property
    def needs(self) -> tuple[Job, ...]:
        return self.targets

    def shift_versions(self) -> dict[str, int]:
        return {f"repair {self.method.name}": self.method.version}

    def settings(self) -> dict[str, Any]:
        return {
            "model_revision": self.model.location.revision,
            **self.identity,
            "blind": self.method.blind,
            "source": self.source and self.source.settings(),
            "unread": digest(self.unread),
            "words": self.words if self.targets else None,
            "seed": self.seed,
            "precision": self.precision,
        }


@dataclass(frozen=True, eq=False)
class RepairEmbeddingsJob(RepairJob):
    """Maps the new vocabulary onto the model's rows, and may then train."""

    borrowed: TokenizerSource | None
    segment_rows: int | None
    stages: Stages

    def settings(self) -> dict[str, Any]:
        tokenizer = self.borrowed and self.borrowed.info["fingerprint"]
        training = self.stages.key_fields() if self.stages.steps else None
        return super().settings() | {"tokenizer": tokenizer, "segment_rows": self.segment_rows, "train": training}

    def run(self, context: JobContext, out: Path) -> dict[str, Any]:
        from oolong.jobs.repairing import repair_rows

        return repair_rows(self, context, out)

    def mapped(self, found: VocabularyMap, seed: int) -> "Pretrained":
        from oolong.models.surgery import set_token_types

        model = found.apply(self.model.load(), self.borrowed and self.borrowed.load(), derive_seed(seed, "repair"))
        return set_token_types(model, None, self.segment_rows)

    def result(self, store: Store, seed: int) -> "Pretrained":
        folder = store.folder(self.key)
        if self.stages.steps:
            return ModelSource(locate("model", folder)).load()
        return self.mapped(VocabularyMap.load(folder / "map.safetensors"), seed)


@dataclass(frozen=True, eq=False)
class RepairWordsJob(RepairJob):
    """Maps swapped words back to the source's."""

    def run(self, context: JobContext, out: Path) -> dict[str, Any]:
        from oolong.jobs.repairing import repair_words

        return repair_words(self, context, out)


@dataclass(frozen=True, eq=False)
class TokenizeRepaired(TokenizeJob):
    """Sends the text through a repair's word map first. Words that the repair never saw stay as they are."""

    repair: RepairWordsJob

    @property
    def needs(self) -> tuple[Job, ...]:
        return (self.text, self.repair)

    def texts(self, store: Store, split: str) -> Iterator[list[str]]:
        words = json.loads((store.folder(self.repair.key) / "words.json").read_bytes())
        return (repaired_fields(fields, words) for fields in super().texts(store, split))


def repaired_fields(fields: list[str], words: dict[str, str]) -> list[str]:
    return [" ".join(words.get(word, word) for word in text.split()) for text in fields]
