"""The public functions that plan and run studies."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from oolong.align.methods import summaries
from oolong.api.paths import PathLike, optional_path
from oolong.api.stores import report_in
from oolong.common.errors import InputError
from oolong.common.options import error_prefix
from oolong.common.progress import log
from oolong.config.demo import write_demo
from oolong.config.file import StudyLike, load_study
from oolong.config.presets import write_preset
from oolong.executors.hardware import hardware_for
from oolong.executors.local import run_locally
from oolong.executors.slurm.submit import submit
from oolong.models.transfer.registry import METHODS as TRANSFER_METHODS
from oolong.planning.advice import machine_warnings
from oolong.planning.overview import describe_plan
from oolong.planning.plan import Plan, make_plan
from oolong.report.folder import Report
from oolong.shifts.galactic.model import describe_models
from oolong.shifts.registry import Registry
from oolong.store.folder import Store, stale_message
from oolong.tasks import builtin

Overrides = Mapping[str, Any] | None


def init(preset: str = "starter", out: PathLike | None = None) -> Path:
    """Write a commented study file to start from.

    Args:
        preset: Which study to write: "starter" (a small one on SST-2), "paper" (the published study), "cpu" (its
            conditions, sized for a CPU), "three-models", "xnli", "ladder" (every transfer method on one task),
            "languages" (an English model adapted to other languages), "diagnose" (why a language is hard),
            "impossible" (small models that learn shuffled and reversed English from scratch) or "morphology".
        out: The file to write. The default is `study.yaml` for "starter", and `PRESET.yaml` for the others.

    Returns:
        The path of the new file.

    Raises:
        InputError: If the preset is unknown, or the file exists already. An existing file is never replaced.

    Examples:
        >>> path = oolong.init("cpu", "my-study.yaml")
    """
    return write_preset(preset, optional_path(out))


def plan(
    study: StudyLike, out: PathLike | None = None, *, overrides: Overrides = None, executor: str = "local"
) -> dict[str, Any]:
    """Check a study, and list its jobs with their state and estimated cost. No job is run.

    Args:
        study: The path of a study file, or a mapping with the same keys.
        out: The store, which is the folder that holds the study's results. The default is `runs/NAME` beside the study
            file `NAME.yaml`, or `runs/study` in the working directory for a mapping.
        overrides: Values that replace the study's own. A dotted key reaches into a section: `{"finetune.epochs": 1}`.
        executor: Where training will run: "local" for this machine, or "slurm".

    Returns:
        A dict with these keys:
        - `store`, `device`, `precision`: where and how the study would run.
        - `runs`: the number of fine-tuning runs.
        - `counts`: the number of jobs of each kind. `cached`: the number of jobs that need not run.
        - `stale`: the number of finished jobs in the store that a fix has made stale, and that are not reused.
        - `seconds`, `bytes`: the estimated time and disk space of the remaining jobs.
        - `memory`: the estimated peak bytes on the device, of the remaining job that needs most.
        - `rows`: the size of each split, by task. `classes`: the labels of each task that has them.
        - `unreachable`: the reason for each model or data set that can't be reached.
        - `notes`: notes on the study, first those that bear on a score.
        - `jobs`: a dict for each job, with its `key`, `kind`, `title`, `state` ("cached", "to run" or "unreachable"),
          whether it `trains`, its `seconds`, `bytes` and `memory`, and the keys of the jobs that it `needs`.

    Raises:
        InputError: If the study, or a file that it names, is missing or invalid.

    Examples:
        >>> overview = oolong.plan("study.yaml", overrides={"seeds": [1, 2]})
        >>> hours = overview["seconds"] / 3600
    """
    return describe_plan(_make_plan(study, out, overrides, executor), executor)


def prepare(
    study: StudyLike,
    out: PathLike | None = None,
    *,
    overrides: Overrides = None,
    executor: str = "local",
    workers: int | None = None,
) -> dict[str, str]:
    """Download a study's models and data and preprocess its text, so that training needs no network.

    Args:
        study: The path of a study file, or a mapping with the same keys.
        out: The store, which is the folder that holds the study's results. The default is `runs/NAME` beside the study
            file `NAME.yaml`, or `runs/study` in the working directory for a mapping.
        overrides: Values that replace the study's own. A dotted key reaches into a section: `{"finetune.epochs": 1}`.
        executor: Where training will run: "local" for this machine, or "slurm". The preparation itself always runs on
            this machine.
        workers: How many jobs to run at once on this machine. The default is one per GPU, or one if there is no GPU.

    Returns:
        The cause of each failure, by the title of the failed job or the name of the unreachable model or data set. The
        dict is empty if everything was prepared.

    Raises:
        InputError: If the study is invalid, `out` can't be used as a store, or the disk fills up.

    Examples:
        >>> failures = oolong.prepare("study.yaml", executor="slurm", workers=4)
    """
    with _started_plan(study, out, overrides, executor) as planned:
        _log_notes(planned)
        return _prepare_text(planned, workers) | planned.resources.unreachable


def run(
    study: StudyLike,
    out: PathLike | None = None,
    *,
    overrides: Overrides = None,
    executor: str = "local",
    workers: int | None = None,
) -> Report:
    """Run the jobs of a study that have no stored result yet, then write the report.

    A job that fails doesn't stop the others and raises nothing: check the report's `failures`.

    Args:
        study: The path of a study file, or a mapping with the same keys.
        out: The store, which is the folder that holds the study's results. The default is `runs/NAME` beside the study
            file `NAME.yaml`, or `runs/study` in the working directory for a mapping.
        overrides: Values that replace the study's own. A dotted key reaches into a section: `{"finetune.epochs": 1}`.
        executor: "local" trains on this machine. "slurm" prepares the text here, submits the training jobs, and returns
            without waiting for them; call `write_report` when they have finished.
        workers: How many jobs to run at once on this machine. The default is `jobs_per_gpu` for each GPU, or else one.

    Returns:
        A `Report`, which prints as tables. `path` is its index.html, `rows` and `summary` hold the rows of results.csv
        and summary.csv, and `notes` lists its caveats. `failures` gives the cause of each failed job by its title, and
        `submitted` is the number of jobs sent to Slurm.

    Raises:
        InputError: If the study is invalid, `out` can't be used as a store, or the disk fills up.

    Examples:
        >>> report = oolong.run("study.yaml", overrides={"finetune.epochs": 1})
        >>> scores = report.to_frame()
    """
    with _started_plan(study, out, overrides, executor) as planned:
        store = planned.context.store
        submitted = 0
        for warning in machine_warnings(planned, executor, workers):
            log(f"Note: {warning}")
        if executor == "slurm":
            failures = _prepare_text(planned, workers)
            submitted, not_submitted = submit(planned)
            failures |= not_submitted
            if submitted:  # the report, which has the notes, is not shown until the jobs have finished
                _log_notes(planned)
        else:
            if count := len(planned.manifest["notes"]):
                log(f"Notes that bear on the scores: {count:,}. The report gives them, and so does `oolong plan`.")
            pending = planned.pending()
            kinds = Counter(job.kind for job in pending)
            by_kind = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items())
            details = f" ({by_kind})" if by_kind else ""
            log(f"{len(pending):,} of {len(planned.jobs):,} jobs to run{details}, in {store.root}")
            failures = run_locally(pending, planned.context, workers)
        with store.locked():
            store.write_manifest(planned.manifest)  # another study may have started in this store meanwhile
            return replace(report_in(store), failures=failures, submitted=submitted)


def demo(out: PathLike = "oolong-demo") -> Report:
    """Run a small built-in study on generated text, and write its report. It takes under two minutes on two cores.

    Args:
        out: The store. The study file and its data are written to `inputs/` inside it.

    Returns:
        A `Report`, as `run` returns.

    Raises:
        InputError: If `out` can't be used as a store, or the files in its `inputs/` have been edited.

    Examples:
        >>> report = oolong.demo("my-demo")
    """
    Store(Path(out)).check_usable()
    return run(write_demo(Path(out)), out)


def catalogue(*, plugins: Sequence[PathLike] = (), order_models: PathLike | None = None) -> dict[str, dict[str, str]]:
    """List the shifts, tasks, methods and ordering models that a study can name.

    Args:
        plugins: Python files that define your own shifts. These are listed too.
        order_models: A folder of ordering models for `galactic` shifts, in addition to the built-in ones.

    Returns:
        A dict with the keys "shifts", "tasks", "transfer methods", "alignment methods" and "ordering models". Each
        value maps a name to a one-line description.

    Raises:
        InputError: If a plugin or an ordering model can't be loaded.

    Examples:
        >>> shifts = oolong.catalogue(plugins=["my_shifts.py"])["shifts"]
    """
    tasks = {name: f"{task.summary}; {task.metric}" for name, task in builtin.BUILTIN_TASKS.items()}
    return {
        "shifts": Registry(plugins).summaries(),
        "tasks": {"glue": "all nine GLUE tasks"} | tasks,
        "transfer methods": {name: method.summary for name, method in TRANSFER_METHODS.items()},
        "alignment methods": summaries(),
        "ordering models": describe_models(optional_path(order_models)),
    }


def _make_plan(study: StudyLike, out: PathLike | None, overrides: Overrides, executor: str) -> Plan:
    file = load_study(study, overrides, out)
    with error_prefix(file.place):
        hardware = hardware_for(file.study, executor)
    if executor == "slurm" and "%" in str(file.store):
        raise InputError(f"{file.store}: Slurm reads a % in a path as a placeholder; choose another folder with --out")
    return make_plan(file, file.store, hardware)


@contextmanager
def _started_plan(study: StudyLike, out: PathLike | None, overrides: Overrides, executor: str) -> Iterator[Plan]:
    """Plan a study, write its manifest, and mark its store as in use for the duration of the block."""
    planned = _make_plan(study, out, overrides, executor)
    if planned.stale:
        log(stale_message(planned.stale))
    for reason in planned.resources.unreachable.values():
        log(f"Jobs will fail: {reason}")
    planned.context.store.write_manifest(planned.manifest)
    with planned.context.store.using():
        yield planned


def _log_notes(planned: Plan) -> None:
    for note in planned.notes:
        log(f"Note: {note}")


def _prepare_text(planned: Plan, workers: int | None) -> dict[str, str]:
    """Run the pending jobs that neither train nor wait for training, and return the failures."""
    return run_locally([job for job in planned.pending() if job.stage == 0], planned.context, workers)
