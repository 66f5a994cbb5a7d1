"""Submits a plan's training jobs to Slurm. Short jobs are grouped into bundles, and bundles into job arrays."""

from collections import defaultdict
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
    """Submit the training jobs that are neither done nor queued, each stage depending on the earlier ones.

    Return the number of jobs submitted and, by job title, the reason for each job that couldn't be.
    """
    settings = plan.file.study.slurm
    store = plan.context.store
    context = replace(
        plan.context, threads=plan.context.threads or max(settings.cpus // plan.context.jobs_per_allocation, 1)
    )
    limit = min(cluster.array_limit(), settings.max_array_size or 1 << 30)
    failures = {}
    submitted_count = 0
    with FileLock(store.root / "locks" / "submit.lock"):
        # The queue is read before the store, so a job that finishes in between is seen as done.
        ids = {key: submission.id for key, submission in cluster.submissions(store).items() if submission.state}
        jobs = [job for job in plan.pending() if job.key not in ids and job.stage]
        for stage in sorted({job.stage for job in jobs}):
            # Jobs can share an array if they have the same kind and wait for the same Slurm ids.
            groups: dict[tuple[str, tuple[str, ...]], list[Job]] = defaultdict(list)
            for job in (job for job in jobs if job.stage == stage):
                awaited = [need.key for need in job.ancestors if not store.is_done(need.key)]
                if not isinstance(job, BlockedJob) and all(key in ids for key in awaited):
                    groups[job.kind, tuple(ids[key] for key in awaited)].append(job)
                elif cause := run_job(job, context):  # it can't start; running it here records the reason
                    failures[job.title] = cause
            for (_, awaited_ids), group in groups.items():
                # A job that others may depend on isn't bundled, so that they wait for that job alone.
                seconds = 60 * min(settings.bundle_minutes, settings.minutes / 2) if group[0].can_be_bundled else 0
                for array in batched(_bundle_jobs(group, context.hardware, seconds), limit):
                    ids |= _submit_array(array, awaited_ids, settings, context)
                submitted_count += len(group)
    return submitted_count, failures


def _bundle_jobs(jobs: list[Job], hardware: Hardware, seconds: float) -> list[list[Job]]:
    """Group consecutive jobs into bundles estimated to take at most `seconds`. A longer job gets its own bundle."""
    bundles: list[list[Job]] = []
    total = 0.0
    for job in jobs:
        cost = job.cost(hardware).seconds
        if not bundles or total + cost > seconds:
            bundles.append([])
            total = 0.0
        bundles[-1].append(job)
        total += cost
    return bundles


def _submit_array(array: list[list[Job]], after: tuple[str, ...], slurm: Slurm, context: JobContext) -> dict[str, str]:
    """Submit one array of bundles, to start once the Slurm ids in `after` succeed. Return the ids by job key."""
    import submitit
    from submitit.core.utils import FailedJobError

    store = context.store
    processes = array[0][0].processes
    options: dict[str, Any] = {"requeue": True, **slurm.options}
    if after:
        options |= {"dependency": f"afterok:{':'.join(after)}", "kill-on-invalid-dep": "yes"}
    # A request in `options` is taken to be for one GPU, so a job that needs several still asks for its own number.
    asks_for_gpus = context.hardware.device == "cuda" and (processes > 1 or not slurm.requests_gpus)
    executor = submitit.SlurmExecutor(store.root / "slurm")
    executor.update_parameters(
        job_name=cluster.job_name(store),
        **slurm.model_dump(include={"partition", "account", "qos", "constraint"}),
        time=slurm.minutes,
        cpus_per_task=slurm.cpus * processes,
        gpus_per_node=processes if asks_for_gpus else None,
        mem=slurm.memory_gb and f"{round(slurm.memory_gb * processes * 1024)}M",
        array_parallelism=slurm.parallel,
        signal_delay_s=min(WARNING_SECONDS, 30 * slurm.minutes),
        setup=[*slurm.setup, "export HF_HUB_OFFLINE=1"],
        srun_args=[f"--cpus-per-task={slurm.cpus * processes}"],  # newer versions of sbatch don't pass it to srun
        stderr_to_stdout=True,
        additional_parameters=options,
    )
    for job in (job for jobs in array for job in jobs):
        store.failure_log(job.key).unlink(missing_ok=True)  # so that `status` doesn't show an earlier failure
    try:
        submitted = executor.submit_array([Bundle(jobs, context, slurm.minutes) for jobs in array])
    except FailedJobError as error:
        remedy = "fix the study's `slurm` settings, or wait for room in the queue, then run again to submit the rest"
        raise InputError(f"Slurm refused the jobs ({' '.join(str(error).split())}); {remedy}") from None
    keys = {slurm_job.job_id: [job.key for job in jobs] for slurm_job, jobs in zip(submitted, array, strict=True)}
    cluster.record_submission(store, keys)
    return {key: slurm_id for slurm_id, bundle in keys.items() for key in bundle}
