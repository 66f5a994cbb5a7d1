"""`Plan`: a checked study, with its runs and its jobs in dependency order."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from oolong.common.errors import InputError, require_package
from oolong.common.options import error_prefix
from oolong.common.versions import VERSION
from oolong.config.file import StudyFile
from oolong.jobs.base import Job, JobContext, with_ancestors
from oolong.planning.design import Design
from oolong.planning.expand import Expansion, Run, check_size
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
    resources: Resources
    stale: int  # how many finished jobs of the study last run in the store are stale

    @cached_property
    def jobs(self) -> list[Job]:
        """All distinct jobs, each listed after its dependencies."""
        return with_ancestors(run.job for run in self.runs)

    @cached_property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(self.resources.notes))

    def pending(self) -> list[Job]:
        """Return the jobs that unfinished runs still need. Text jobs come first, so that data errors show early."""
        unfinished = self.context.store.unfinished(self.manifest)
        return sorted((job for job in self.jobs if job.key in unfinished), key=lambda job: job.stage > 0)

    @cached_property
    def manifest(self) -> Manifest:
        """The content of the store's `store.json`, from which the report and `oolong status` know the study."""
        study = self.file.study
        design = self.resources.design
        repairs = filter(None, self.resources.repairs.values())
        jobs = [
            PlannedJob(key=job.key, kind=job.kind, title=job.title, needs=[need.key for need in job.needs])
            for job in self.jobs
        ]
        return {
            "oolong": VERSION,
            "title": study.title or self.file.name,
            "study": study.model_dump(mode="json", exclude_unset=True),
            "control": design.control,
            "reference": design.reference,
            "conditions": {label: condition.describe() for label, condition in design.conditions.items()},
            "factorial": design.factorial,
            "outside_mean": [task.name for task in study.tasks if not task.in_mean],
            "repairs": {r.label: {"series": r.series, "blind": r.method.blind} for r in repairs},
            "eval_sets": {name: list(stats.sizes)[1:] for name, stats in self.resources.stats.items()},
            "notes": self.notes,
            "unreachable": list(self.resources.unreachable),
            "runs": [run.labels for run in self.runs],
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
        runs = Expansion(resources).runs()
    return Plan(file, context, runs, resources, _count_stale(store))


def _count_stale(store: Store) -> int:
    try:
        return len(store.stale(store.manifest()))
    except InputError:  # no study has run there yet
        return 0
