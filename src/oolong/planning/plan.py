"""The plan: a checked study, its jobs in order, and what the store already has."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from oolong.common.options import error_prefix
from oolong.common.versions import VERSION
from oolong.config.file import StudyFile
from oolong.data.examples import DatasetStats
from oolong.jobs.base import Job, JobContext
from oolong.planning.expand import Expansion, Run, check_size
from oolong.planning.repairs import ResolvedRepair
from oolong.planning.resources import Resources
from oolong.shifts.condition import Condition
from oolong.store.folder import Store
from oolong.training.hardware import Hardware


@dataclass(frozen=True)
class Plan:
    file: StudyFile
    context: JobContext
    runs: list[Run]
    notes: list[str]
    unreachable: dict[str, str]
    stats: dict[str, DatasetStats]
    conditions: list[Condition]
    repairs: list[ResolvedRepair]

    @cached_property
    def jobs(self) -> list[Job]:
        """Each distinct job, after those that it needs."""
        return _with_ancestors(run.job for run in self.runs)

    def pending(self) -> list[Job]:
        """The jobs that unfinished runs still need. Text comes first, so that its faults show early."""
        is_done = self.context.store.is_done
        wanted = _with_ancestors(run.job for run in self.runs if not is_done(run.job.key))
        return sorted((job for job in wanted if not is_done(job.key)), key=lambda job: job.stage > 0)

    @cached_property
    def manifest(self) -> dict[str, Any]:
        study = self.file.study
        return {
            "oolong": VERSION,
            "title": study.title or self.file.name,
            "study": study.model_dump(mode="json", exclude_unset=True),
            "control": next((each.label for each in self.conditions if not each.shifts), None),
            "conditions": {
                each.label: [{"shift": s.name} | s.model_dump(mode="json", exclude_defaults=True) for s in each.shifts]
                for each in self.conditions
            },
            "outside_mean": [task.name for task in study.tasks if not task.in_mean],
            "repairs": {each.label: {"series": each.series, "blind": each.method.blind} for each in self.repairs},
            "notes": self.notes,
            "unreachable": list(self.unreachable),
            "runs": [run.labels | {"key": run.job.key} for run in self.runs],
            "jobs": [
                {
                    "key": job.key,
                    "kind": job.kind,
                    "title": job.title,
                    "needs": [need.key for need in job.needs],
                }
                for job in self.jobs
            ],
        }


def make_plan(file: StudyFile, out: Path, hardware: Hardware) -> Plan:
    study, store = file.study, Store(out.absolute())
    store.check_usable()
    with error_prefix(file.place):
        check_size(study)
        resources = Resources(file)
        runs = Expansion(resources, hardware.precision).runs()
    context = JobContext(store, hardware, study.checkpoint_minutes * 60, study.threads)
    notes = list(dict.fromkeys(resources.notes))
    repairs = [repair for repair in resources.repairs.values() if repair]
    conditions = list(resources.written.values())
    return Plan(file, context, runs, notes, resources.unreachable, resources.stats, conditions, repairs)


def _with_ancestors(goals: Iterable[Job]) -> list[Job]:
    jobs: dict[str, Job] = {}
    for job in (job for goal in goals for job in (*goal.ancestors, goal)):
        jobs.setdefault(job.key, job)
    return list(jobs.values())
