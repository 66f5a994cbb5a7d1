"""`Plan`: a checked study, with its runs and its jobs in dependency order."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from oolong.common.errors import InputError, require_package
from oolong.common.hashing import files_behind
from oolong.common.options import error_prefix
from oolong.common.remarks import Remark
from oolong.common.versions import VERSION
from oolong.config.file import StudyFile
from oolong.jobs.base import Job, JobContext, with_ancestors
from oolong.planning.design import Design
from oolong.planning.expand import Expansion, Run, check_size
from oolong.planning.resources import Resources
from oolong.store.folder import Store, is_outdated
from oolong.store.inputs import describe_inputs
from oolong.store.records import Manifest, PlannedJob
from oolong.training.hardware import Hardware


@dataclass(frozen=True)
class Plan:
    """Everything that an executor needs to run a study. `make_plan` builds it."""

    file: StudyFile
    context: JobContext
    runs: list[Run]
    resources: Resources
    stale: int  # how many finished jobs of the study last run in the store are from code that has since been fixed

    @cached_property
    def jobs(self) -> list[Job]:
        """All distinct jobs, each listed after its dependencies."""
        return with_ancestors(run.job for run in self.runs)

    @cached_property
    def notes(self) -> list[str]:
        """Each note once: first those that bear on a score, and then the remarks."""
        return sorted(dict.fromkeys(self.resources.notes), key=lambda note: isinstance(note, Remark))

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
        inputs = self._input_files()
        positions = {file: i for i, file in enumerate(sorted(set().union(*inputs.values())))}
        jobs = [
            PlannedJob(
                key=job.key,
                kind=job.kind,
                title=job.title,
                needs=[need.key for need in job.needs],
                inputs=sorted(positions[file] for file in inputs[job.key]),
            )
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
            "notes": [note for note in self.notes if not isinstance(note, Remark)],
            "remarks": [note for note in self.notes if isinstance(note, Remark)],
            "inputs": describe_inputs(list(positions), self.file.base, self.context.store.root),
            "unreachable": list(self.resources.unreachable),
            "runs": [run.labels for run in self.runs],
            "jobs": jobs,
        }

    def _input_files(self) -> dict[str, set[tuple[Path, str]]]:
        """Return the files that each job depends on, with their hashes. Copies of a file may lead to the same job."""
        files: dict[str, set[tuple[Path, str]]] = defaultdict(set)
        for job in (*self.jobs, *(run.job for run in self.runs)):
            files[job.key].update(files_behind(job.key).items())
        return files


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
        jobs = store.manifest()["jobs"]
    except InputError:  # no study has run there yet
        return 0
    return sum(map(is_outdated, filter(None, (store.record(job["key"]) for job in jobs))))
