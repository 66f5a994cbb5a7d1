"""What every job has, and how one is carried out."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from oolong.common.errors import InputError
from oolong.common.hashing import digest
from oolong.common.versions import RESULT_VERSIONS
from oolong.store.folder import Store
from oolong.training.hardware import Hardware, check_hardware

TRAINING_KINDS = ("repair", "pretrain", "pretrain-words", "finetune")


@dataclass(frozen=True)
class JobContext:
    """Where and on what a job runs."""

    store: Store
    hardware: Hardware
    checkpoint_seconds: float
    threads: int | None = None
    gpus: tuple[str, ...] = ()  # those set aside for a job that spans several

    def set_up(self) -> None:
        """Before a job that trains."""
        import torch

        check_hardware(self.hardware)
        if self.threads:
            torch.set_num_threads(self.threads)


@dataclass(frozen=True, eq=False)
class Job:
    kind: ClassVar[str]
    parts: ClassVar[tuple[str, ...]] = ()  # of the code, as in RESULT_VERSIONS
    trains: ClassVar[bool] = False

    title: str

    @property
    def needs(self) -> tuple["Job", ...]:
        return ()

    @property
    def processes(self) -> int:
        return 1

    def settings(self) -> dict[str, Any]:
        """With the keys of the jobs that it needs, all that decides its result."""
        raise NotImplementedError

    def run(self, context: JobContext, out: Path) -> dict[str, Any]:
        """Write files to `out`, and return what the record should add."""
        raise NotImplementedError

    def shift_versions(self) -> dict[str, int]:
        return {}

    @cached_property
    def ancestors(self) -> tuple["Job", ...]:
        """All the jobs behind it, each after those that it needs. It may read the files of any."""
        return tuple({job.key: job for need in self.needs for job in (*need.ancestors, need)}.values())

    @cached_property
    def stage(self) -> int:
        """0 for text that a login node can prepare. Other jobs come after all those of lower stages that they need."""
        after = max((job.stage for job in self.needs), default=0)
        return after + 1 if after or self.kind in TRAINING_KINDS else 0

    @cached_property
    def versions(self) -> dict[str, int]:
        inherited = {part: version for job in self.needs for part, version in job.versions.items()}
        return inherited | {part: RESULT_VERSIONS[part] for part in self.parts} | self.shift_versions()

    @cached_property
    def key(self) -> str:
        return digest(self.kind, self.settings(), self.versions, [job.key for job in self.needs])


@dataclass(frozen=True, eq=False)
class BlockedJob(Job):
    """Stands in the plan for a job whose model or data can't be reached."""

    stands_for: str
    reason: str
    upstream: tuple[Job, ...] = ()

    @property
    def kind(self) -> str:  # type: ignore[override]
        return self.stands_for

    @property
    def needs(self) -> tuple[Job, ...]:
        return self.upstream

    def settings(self) -> dict[str, Any]:
        return {"blocked": self.title}

    def run(self, context: JobContext, out: Path) -> dict[str, Any]:
        raise InputError(self.reason)
