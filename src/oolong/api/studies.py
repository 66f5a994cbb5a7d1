"""Calls that work on studies and stores."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from oolong.align.methods import summaries
from oolong.api.paths import PathLike, optional
from oolong.common.errors import InputError
from oolong.common.options import error_prefix
from oolong.common.progress import log
from oolong.config.demo import write_demo
from oolong.config.file import StudyLike, load_study
from oolong.config.presets import write_preset
from oolong.executors.hardware import hardware_for
from oolong.executors.local import run_locally
from oolong.executors.slurm.cluster import may_be_queued
from oolong.executors.slurm.submit import submit
from oolong.executors.status import describe_store
from oolong.jobs.base import JOB_FILES
from oolong.models.transfer import TRANSFER_METHODS
from oolong.planning.overview import describe_plan
from oolong.planning.plan import Plan, make_plan
from oolong.report import folder
from oolong.report.folder import Report
from oolong.report.merging import merge
from oolong.report.results import read_results
from oolong.shifts.galactic.model import describe_models
from oolong.shifts.registry import Registry
from oolong.store import disk
from oolong.store.folder import Store
from oolong.tasks import builtin

Overrides = Mapping[str, Any] | None


def init(preset: str = "starter", out: PathLike | None = None) -> Path:
    """Write a commented study file, and return its path. An existing file is never replaced."""
    return write_preset(preset, None if out is None else Path(out))


def plan(
    study: StudyLike, out: PathLike | None = None, *, overrides: Overrides = None, executor: str = "local"
) -> dict[str, Any]:
    """Check a study (a file, or its keys as a mapping), and list its jobs with their state and cost."""
    return describe_plan(_plan(study, out, overrides, executor))


def prepare(
    study: StudyLike,
    out: PathLike | None = None,
    *,
    overrides: Overrides = None,
    executor: str = "local",
    workers: int | None = None,
) -> dict[str, str]:
    """Fetch models and data and prepare all text, so that training needs no network. Returns any failures."""
    with _begun(study, out, overrides, executor) as planned:
        return _prepare_text(planned, workers) | planned.unreachable


def run(
    study: StudyLike,
    out: PathLike | None = None,
    *,
    overrides: Overrides = None,
    executor: str = "local",
    workers: int | None = None,
) -> Report:
    """Run what the store at `out` lacks, then write the report. Failed jobs are in its `failures`.

    With `executor="slurm"` it prepares the text here, submits the training, and returns at once.
    """
    with _begun(study, out, overrides, executor) as planned:
        store, submitted = planned.context.store, 0
        if executor == "slurm":
            failures = _prepare_text(planned, workers)
            submitted, unsent = submit(planned)
            failures |= unsent
        else:
            pending = planned.pending()
            log(f"{len(pending):,} of {len(planned.jobs):,} jobs to run, in {store.root}")
            failures = run_locally(pending, planned.context, workers)
        with store.locked():
            store.write_manifest(planned.manifest)  # another study may have begun here since
            return replace(_report_in(store), failures=failures, submitted=submitted)


def demo(out: PathLike = "oolong-demo") -> Report:
    """Run the built-in study on generated text."""
    Store(Path(out)).check_usable()
    return run(write_demo(Path(out)), out)


def status(store: PathLike) -> dict[str, Any]:
    """The state of each job of the study last run in a store, with the cause and log of each failure."""
    return describe_store(Store(Path(store)))


def write_report(store: PathLike, *others: PathLike, out: PathLike | None = None) -> Report:
    """Write the report from whatever has finished. That of several stores together needs a folder `out`."""
    roots = list(dict.fromkeys(Path(each).resolve() for each in (store, *others)))
    if out is None:
        if len(roots) > 1:
            raise InputError("give --out a folder for the report of several stores")
        only = Store(Path(store).absolute())
        only.manifest()
        with only.locked():
            return _report_in(only)
    folder.check_report_folder(Path(out))
    distinct = len({root.name for root in roots}) == len(roots)
    results = merge({root.name if distinct else str(root): read_results(Store(root)) for root in roots})
    return folder.write_report(results, Path(out).absolute())


def disk_usage(store: PathLike) -> dict[str, dict[str, Any]]:
    """By kind of content, a store's `bytes`, whether that kind is `prunable`, and what it `holds`."""
    return disk.measure(Store(Path(store)), JOB_FILES)


def prune(store: PathLike, *kinds: str) -> int:
    """Delete these kinds of content, as `disk_usage` names them. Returns the bytes freed."""
    return disk.prune(Store(Path(store)), kinds, JOB_FILES, may_be_queued)


def catalogue(*, plugins: Sequence[PathLike] = (), order_models: PathLike | None = None) -> dict[str, dict[str, str]]:
    """What a study can name, by section, with a line on each."""
    tasks = {name: f"{task.summary}; {task.metric}" for name, task in builtin.BUILTIN_TASKS.items()}
    return {
        "shifts": Registry(map(Path, plugins)).summaries(),
        "tasks": {"glue": "all nine GLUE tasks"} | tasks,
        "transfer methods": dict(TRANSFER_METHODS),
        "alignment methods": summaries(),
        "ordering models": describe_models(optional(order_models)),
    }


def _plan(study: StudyLike, out: PathLike | None, overrides: Overrides, executor: str) -> Plan:
    file = load_study(study, overrides)
    with error_prefix(file.place):
        hardware = hardware_for(file.study, executor)
    return make_plan(file, file.store_folder(out), hardware)


@contextmanager
def _begun(study: StudyLike, out: PathLike | None, overrides: Overrides, executor: str) -> Iterator[Plan]:
    planned = _plan(study, out, overrides, executor)
    for note in planned.notes:
        log(f"Note: {note}")
    for reason in planned.unreachable.values():
        log(f"Jobs will fail: {reason}")
    planned.context.store.write_manifest(planned.manifest)
    with planned.context.store.using():
        yield planned


def _report_in(store: Store) -> Report:
    return folder.write_report(read_results(store), store.root / "report")


def _prepare_text(planned: Plan, workers: int | None) -> dict[str, str]:
    jobs = [job for job in planned.pending() if job.stage == 0]
    return run_locally(jobs, planned.context, workers)
