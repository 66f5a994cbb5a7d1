"""Sending a plan's training jobs to Slurm, in arrays of bundles."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from filelock import FileLock

from oolong.common.errors import InputError
from oolong.common.iteration import batched
from oolong.config.study import Slurm
from oolong.executors.slurm import cluster
from oolong.executors.slurm.bundle import WARNING_SECONDS, Bundle
from oolong.jobs.base import BlockedJob, Job, JobContext
from oolong.jobs.run import run_job
from oolong.planning.plan import Plan
from oolong.training.hardware import Hardware


def submit(plan: Plan) -> tuple[int, dict[str, str]]:
    """Submit what is neither done nor queued. Returns the number of jobs sent, and of any that can't be, why."""
    settings, store = plan.file.study.slurm, plan.context.store
    context = replace(plan.context, threads=plan.context.threads or settings.cpus)
    limit = min(cluster.array_limit(), settings.max_array_size or 1 << 30)
    failures, sent = {}, 0
    with FileLock(store.root / "locks" / "submit.lock"):
        # The queue is read before the store, so a job that finishes in between is seen as done.
        ids = {key: found.id for key, found in cluster.submissions(store).items() if found.state}
        jobs = [job for job in plan.pending() if job.key not in ids and job.stage]
        for stage in sorted({job.stage for job in jobs}):
            groups: dict[tuple[str, tuple[str, ...]], list[Job]] = defaultdict(list)
            for job in (job for job in jobs if job.stage == stage):
                awaited = [need.key for need in job.ancestors if not store.is_done(need.key)]
                if not isinstance(job, BlockedJob) and all(key in ids for key in awaited):
                    groups[job.kind, tuple(ids[key] for key in awaited)].append(job)
                elif cause := run_job(job, context):  # it can't start, and this records why
                    failures[job.title] = cause
            for (_, awaited_ids), group in groups.items():
                # Any other job goes alone, so that what waits for it waits for nothing else.
                seconds = 60 * min(settings.bundle_minutes, settings.minutes / 2) if group[0].can_be_bundled else 0
                for array in batched(bundles(group, context.hardware, seconds), limit):
                    ids |= _submit_array(array, awaited_ids, settings, context)
                sent += len(group)
    return sent, failures


def bundles(jobs: list[Job], hardware: Hardware, seconds: float) -> Iterator[list[Job]]:
    """Consecutive jobs that together take at most `seconds`; a longer job goes alone."""
    bundle: list[Job] = []
    total = 0.0
    for job in jobs:
        cost = job.cost(hardware).seconds
        if bundle and total + cost > seconds:
            yield bundle
            bundle, total = [], 0.0
        bundle.append(job)
        total += cost
    if bundle:
        yield bundle


def _submit_array(
    array: list[list[Job]], awaited: tuple[str, ...], settings: Slurm, context: JobContext
) -> dict[str, str]:
    import submitit
    from submitit.core.utils import FailedJobError

    store, processes = context.store, array[0][0].processes
    options: dict[str, Any] = {"requeue": True, **settings.options}
    if awaited:
        options |= {"dependency": f"afterok:{':'.join(awaited)}", "kill-on-invalid-dep": "yes"}
    executor = submitit.SlurmExecutor(store.root / "slurm")
    executor.update_parameters(
        job_name=cluster.job_name(store),
        partition=settings.partition,
        account=settings.account,
        qos=settings.qos,
        constraint=settings.constraint,
        time=settings.minutes,
        cpus_per_task=settings.cpus * processes,
        gpus_per_node=processes if context.hardware.device == "cuda" else None,
        mem=settings.memory_gb and f"{round(settings.memory_gb * processes * 1024)}M",
        array_parallelism=settings.parallel,
        signal_delay_s=min(WARNING_SECONDS, 30 * settings.minutes),
        setup=[*settings.setup, "export HF_HUB_OFFLINE=1"],
        srun_args=[f"--cpus-per-task={settings.cpus * processes}"],  # newer Slurms don't pass it on
        stderr_to_stdout=True,
        additional_parameters=options,
    )
    for job in (job for jobs in array for job in jobs):
        store.failure(job.key).unlink(missing_ok=True)  # from now on, a failure is this attempt's
    try:
        submitted = executor.submit_array([Bundle(jobs, context, settings.minutes) for jobs in array])
    except FailedJobError as error:
        raise InputError(
            f"Slurm refused the jobs ({' '.join(str(error).split())}); mend the study's `slurm` settings, or wait "
            "for room in the queue, then run again to send the rest"
        ) from None
    keys = {each.job_id: [job.key for job in jobs] for each, jobs in zip(submitted, array, strict=True)}
    cluster.remember_submission(store, keys)
    return {key: slurm_id for slurm_id, bundle in keys.items() for key in bundle}
