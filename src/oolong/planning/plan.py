"""`Plan`: a checked study, with its runs and its jobs in dependency order."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from oolong.common.errors import InputError, require_package
from oolong.common.options import error_prefix
from oolong.common.versions import VERSION
from oolong.config.file import StudyFile
from oolong.data.examples import DatasetStats
from oolong.jobs.base import Job, JobContext
from oolong.planning.design import Design
from oolong.planning.expand import Expansion, Run, check_size
from oolong.planning.repairs import ResolvedRepair
from oolong.planning.resources import Resources
from oolong.store.folder import Store
from oolong.store.records import Manifest, PlannedJob
from oolong.training.hardware import Hardware


@dataclass(frozen=True)
class Plan:
    """Everything that an executor needs to run a study. `make_plan` builds it."""

    file: StudyFile
    context: JobContext
    runs: list[Run]
    notes: list[str]
    unreachable: dict[str, str]  # the error for each model, task or other resource that couldn't be fetched
    stats: dict[str, DatasetStats]  # by the name of the task or text
    design: Design
    repairs: list[ResolvedRepair]
    stale: int  # how many finished jobs of the study last run in the store are stale

    @cached_property
    def jobs(self) -> list[Job]:
        """All distinct jobs, each listed after its dependencies."""
        return _with_ancestors(run.job for run in self.runs)

    def pending(self) -> list[Job]:
        """Return the jobs that unfinished runs still need. Text jobs come first, so that data errors show early."""
        is_done = self.context.store.is_done
        required = _with_ancestors(run.job for run in self.runs if not is_done(run.job.key))
        return sorted((job for job in required if not is_done(job.key)), key=lambda job: job.stage > 0)

    @cached_property
    def manifest(self) -> Manifest:
        """The content of the store's `store.json`, from which the report and `oolong status` know the study."""
        study = self.file.study
        jobs = [
            PlannedJob(key=job.key, kind=job.kind, title=job.title, needs=[need.key for need in job.needs])
            for job in self.jobs
        ]
        return {
            "oolong": VERSION,
            "title": study.title or self.file.name,
            "study": study.model_dump(mode="json", exclude_unset=True),
            "control": self.design.control,
            "reference": self.design.reference,
            "conditions": {label: condition.describe() for label, condition in self.design.conditions.items()},
            "factorial": self.design.factorial,
            "outside_mean": [task.name for task in study.tasks if not task.in_mean],
            "repairs": {r.label: {"series": r.series, "blind": r.method.blind} for r in self.repairs},
            "eval_sets": {name: list(stats.sizes)[1:] for name, stats in self.stats.items()},
            "notes": self.notes,
            "unreachable": list(self.unreachable),
            "runs": [run.labels | {"key": run.job.key} for run in self.runs],
            "jobs": jobs,
        }


def make_plan(file: StudyFile, out: Path, hardware: Hardware) -> Plan:
    """Check a study and expand it into jobs, for the store at `out`. Nothing is trained.

    A mistake in the study raises `InputError`. A resource that can't be fetched doesn't: it is listed in `unreachable`,
    and only the jobs that need it fail.
    """
    study = file.study
    store = Store(out)
    store.check_usable()
    context = JobContext(
        store,
        hardware,
        checkpoint_seconds=study.checkpoint_minutes * 60,
        threads=study.threads,
        deterministic=study.deterministic,
        jobs_per_gpu=study.jobs_per_gpu,
        trackers=study.trackers,
    )
    with error_prefix(file.place):
        for tracker in study.trackers:
            require_package(tracker, "`trackers`")
        design = Design(file)
        check_size(study, len(design.conditions))
        resources = Resources(file, design, context)
        runs = Expansion(resources, hardware.precision).runs()
    notes = list(dict.fromkeys(resources.notes))
    repairs = [repair for repair in resources.repairs.values() if repair]
    return Plan(
        file, context, runs, notes, resources.unreachable, resources.stats, design, repairs, _count_stale(store)
    )


def _count_stale(store: Store) -> int:
    try:
        return len(store.stale(store.manifest()))
    except InputError:  # no study has run there yet
        return 0


def _with_ancestors(final_jobs: Iterable[Job]) -> list[Job]:
    """Return these jobs and all their dependencies, each key once, in an order in which they can run."""
    jobs: dict[str, Job] = {}
    for goal in final_jobs:
        for job in (*goal.ancestors, goal):
            jobs.setdefault(job.key, job)
    return list(jobs.values())
