"""What every job has, and how one is carried out."""

import platform
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from oolong.common.errors import InputError, first_line, is_full_disk
from oolong.common.hashing import digest
from oolong.common.progress import say
from oolong.common.versions import RESULT_VERSIONS, library_versions
from oolong.study.store import Store
from oolong.training.hardware import Hardware, confirm, release_memory

FULL_DISK = "the disk is full"
TRAINING_KINDS = ("repair", "pretrain", "pretrain-words", "finetune")


@dataclass(frozen=True)
class Context:
    """Where and on what a job runs."""

    store: Store
    hardware: Hardware
    checkpoint_seconds: float
    threads: int | None = None
    gpus: tuple[str, ...] = ()  # those set aside for a job that spans several

    def set_up(self) -> None:
        """Before a job that trains."""
        import torch

        confirm(self.hardware)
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

    def run(self, context: Context, out: Path) -> dict[str, Any]:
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
class Blocked(Job):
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

    def run(self, context: Context, out: Path) -> dict[str, Any]:
        raise InputError(self.reason)


def carry_out(job: Job, context: Context) -> str | None:
    """Run a job unless it is done. Returns None, or the cause of its failure, which is also logged."""
    store = context.store
    with store.claim(job.key):
        if store.is_done(job.key):
            return None
        if store.folder(job.key).exists():
            say(f"{job.title}: its files were pruned or are not whole, so it runs again.")
        started, began = datetime.now(UTC), time.monotonic()
        try:
            if lacking := [need.title for need in job.ancestors if not store.is_done(need.key)]:
                raise InputError(job.reason if isinstance(job, Blocked) else f"it needs '{lacking[0]}', which failed")
            results = job.run(context, store.begin(job.key))
            record = {
                "kind": job.kind,
                "title": job.title,
                "settings": job.settings(),
                "needs": [need.key for need in job.needs],
                "versions": job.versions,
                "libraries": library_versions() | {"python": platform.python_version()},
                "started": started.isoformat(timespec="seconds"),
                "seconds": round(time.monotonic() - began, 3),
            }
            store.finish(job.key, record | results)
        except Exception as error:  # one job's failure must not stop the others
            if is_full_disk(error):
                with suppress(OSError):
                    store.fail(job.key, FULL_DISK)
                return FULL_DISK
            cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {first_line(error)}"
            store.fail(job.key, cause, traceback.format_exc())
            return cause
        finally:
            if job.trains:
                release_memory()
    return None
