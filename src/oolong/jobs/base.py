"""`Job`: one step of a study, which describes its own key, dependencies, cost, resources and files."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from oolong.common.errors import InputError
from oolong.common.hashing import digest
from oolong.common.versions import result_version
from oolong.jobs.cost import Cost
from oolong.store.folder import Store
from oolong.training.config import Runtime
from oolong.training.hardware import Hardware, check_hardware, deterministic_algorithms
from oolong.training.tracking import log_values, tracking

WORDS = "words.json"  # the file of a job that counts, lists or maps words


@dataclass(frozen=True)
class JobContext:
    """The store that a job reads and writes, and the hardware that it runs on."""

    store: Store
    hardware: Hardware
    checkpoint_seconds: float
    threads: int | None = None
    gpus: tuple[str, ...] = ()  # those reserved for a job that uses several
    process_group: Any = None  # a ProcessGroup, inside each process of such a job
    deterministic: bool = False
    jobs_per_gpu: int = 1
    trackers: tuple[str, ...] = ()

    @property
    def jobs_per_allocation(self) -> int:
        """How many jobs run at once in one Slurm allocation."""
        return self.jobs_per_gpu if self.hardware.device == "cuda" else 1

    def start_training(self, job: "Job") -> Runtime:
        """Check the device, set torch's thread count, and return where the job trains and keeps its checkpoints."""
        import torch

        check_hardware(self.hardware)
        if self.threads:
            torch.set_num_threads(self.threads)
        return Runtime(self.hardware, self.store.work(job.key), self.checkpoint_seconds, self.process_group)


@dataclass(frozen=True, eq=False)
class Job:
    """A step whose result is stored under its `key`. A subclass sets `kind` and implements the first three methods."""

    kind: ClassVar[str]
    trains: ClassVar[bool] = False  # it needs the training hardware; other jobs can run on a login node
    can_be_bundled: ClassVar[bool] = False  # several may share one Slurm allocation, since no job waits for them

    title: str

    def key_fields(self) -> dict[str, Any]:
        """Everything that decides the result, apart from the jobs in `needs`. The record stores it."""
        raise NotImplementedError

    def cost(self, hardware: Hardware) -> Cost:
        """Estimate the job's time and the size of its files."""
        raise NotImplementedError

    def run(self, context: JobContext, out: Path) -> Mapping[str, Any]:
        """Write the job's files into `out`, and return the entries to add to its record."""
        raise NotImplementedError

    def tracked_run(self, context: JobContext, out: Path) -> Mapping[str, Any]:
        """Run the job, and send its losses and then its scores to the study's trackers, if it trains."""
        is_main_process = context.process_group is None or context.process_group.rank == 0
        trackers = context.trackers if self.trains and is_main_process else ()
        root = context.store.root
        with (
            deterministic_algorithms(context.deterministic and self.trains),
            tracking(trackers, root.name, f"{self.title:.80} {self.key[:8]}", root / "trackers", self.key_fields()),
        ):
            results = self.run(context, out)
            for name, evaluation in results.get("evaluations", {}).items():
                scores = evaluation["scores"].items()
                defined = {f"{name}/{metric}": score for metric, score in scores if score is not None}
                log_values(defined, results["steps"])
        return results

    def read_words(self, store: Store) -> Any:
        """Return the content of the finished job's WORDS file."""
        return json.loads((store.folder(self.key) / WORDS).read_bytes())

    def memory(self, hardware: Hardware) -> float:
        """Estimate the peak bytes that it needs on its device, or return 0 if it holds no large model."""
        return 0

    @cached_property
    def needs(self) -> tuple["Job", ...]:
        """The jobs that must finish first: those that its fields hold."""
        return tuple(_jobs_in(getattr(self, field.name) for field in fields(self)))

    @property
    def processes(self) -> int:
        """How many GPUs it uses, with one process for each."""
        return 1

    @cached_property
    def ancestors(self) -> tuple["Job", ...]:
        """All its direct and indirect dependencies, in an order in which they can run. It may read their files."""
        return tuple(with_ancestors(self.needs))

    @cached_property
    def stage(self) -> int:
        """0 if neither it nor any dependency trains. Otherwise, one more than the highest stage that it needs."""
        highest = max((job.stage for job in self.needs), default=0)
        return highest + 1 if highest or self.trains else 0

    @cached_property
    def versions(self) -> dict[str, int]:
        """The result version of its own kind, and of each kind that it depends on."""
        return {job.kind: result_version(job.kind) for job in (*self.ancestors, self)}

    @cached_property
    def key(self) -> str:
        return digest(self.kind, self.key_fields(), self.versions, [job.key for job in self.needs])


def with_ancestors(goals: Iterable[Job]) -> list[Job]:
    """Return these jobs and all their dependencies, each key once, in an order in which they can run."""
    jobs: dict[str, Job] = {}
    for goal in goals:
        for job in (*goal.ancestors, goal):
            jobs.setdefault(job.key, job)
    return list(jobs.values())


def _jobs_in(values: Iterable[object]) -> Iterator[Job]:
    """Yield the jobs among these values, in their tuples, and the `job` of a provider of a model or a tokenizer."""
    for value in values:
        if isinstance(value, tuple):
            yield from _jobs_in(value)
        elif isinstance(job := getattr(value, "job", value), Job):
            yield job


@dataclass(frozen=True, eq=False)
class BlockedJob(Job):
    """A placeholder for a training job whose model or data can't be reached. Running it fails with the reason."""

    trains = True

    blocked_kind: str
    reason: str
    upstream: tuple[Job, ...] = ()

    @property
    def kind(self) -> str:  # type: ignore[override]
        return self.blocked_kind

    def key_fields(self) -> dict[str, Any]:
        return {"blocked": self.title}

    def cost(self, hardware: Hardware) -> Cost:
        return Cost(0, 0)

    def run(self, context: JobContext, out: Path) -> Mapping[str, Any]:
        raise InputError(self.reason)
