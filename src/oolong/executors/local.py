"""Runs jobs on this machine: in this process, or in parallel workers."""

import shutil
import time
from collections import Counter
from collections.abc import Generator
from contextlib import ExitStack, closing
from dataclasses import replace

from oolong.common.errors import InputError
from oolong.common.progress import format_bytes, format_duration, log, progress_bar
from oolong.jobs.base import Job, JobContext
from oolong.jobs.run import FULL_DISK, run_job
from oolong.jobs.worker import Inbox, Worker, receive
from oolong.training.hardware import available_cores, cuda_has_failed, visible_gpus
from oolong.training.interruption import Interrupted, deferring_signals, stop_requested

Outcome = tuple[Job, str | None, float]  # the job, the cause of its failure, and the seconds it took


def run_locally(jobs: list[Job], context: JobContext, workers: int | None = None) -> dict[str, str]:
    """Run jobs, which must be listed after their dependencies. Return the cause of each failure, by job title.

    By default each GPU has `jobs_per_gpu` workers; a single worker runs the jobs in this process. A failed job doesn't
    stop the others, but a full disk raises `InputError`.
    """
    if workers is not None and workers < 1:
        raise InputError(f"--workers must be 1 or more, not {workers}")
    gpus = visible_gpus(context.hardware)
    if gpus and (gpus_needed := max((job.processes for job in jobs), default=0)) > len(gpus):
        raise InputError(f"continued.gpus is {gpus_needed}, and this machine has {len(gpus)}; lower it")
    workers = workers or max(len(gpus) * context.jobs_per_gpu, 1)
    failures = {}
    root = context.store.root
    costs = {job.key: job.cost(context.hardware) for job in jobs}
    if (needed := sum(cost.bytes for cost in costs.values())) > (free := shutil.disk_usage(root).free):
        log(f"Note: these jobs need about {format_bytes(needed)}, and {format_bytes(free)} are free.")
    outcomes = run_jobs(jobs, context, workers, gpus)
    with closing(outcomes), progress_bar("study", sum(cost.seconds for cost in costs.values())) as advance:
        for number, (job, cause, seconds) in enumerate(outcomes, 1):
            if cause == FULL_DISK:  # every later job would train to its end, and then fail too
                raise InputError(
                    f"{root}: {cause}; see `oolong disk`, free some space, and run the study again to resume"
                )
            if cause:
                failures[job.title] = cause
                log(f"[{number}/{len(jobs)}] failed: {job.title}: {cause}")
            elif job.trains or seconds > 5:
                log(f"[{number}/{len(jobs)}] {job.title} ({format_duration(seconds)})")
            advance(costs[job.key].seconds)
    return failures


def run_jobs(jobs: list[Job], context: JobContext, workers: int, gpus: list[str]) -> Generator[Outcome]:
    """Yield each job's outcome. One worker is this process, unless an error has left it unable to use the GPU."""
    waiting = list(jobs)
    while waiting and workers == 1 and not cuda_has_failed():
        if stop_requested.is_set():
            raise Interrupted
        job = waiting.pop(0)
        started = time.monotonic()
        yield job, run_job(job, context), time.monotonic() - started
    if waiting:
        yield from _run_in_parallel(waiting, context, workers, gpus)


def _run_in_parallel(jobs: list[Job], context: JobContext, count: int, gpus: list[str]) -> Generator[Outcome]:
    """Run the jobs in `count` worker processes, and yield each outcome as it arrives."""
    threads = context.threads or max(available_cores() // count, 1)
    messages = Inbox()
    idle = [Worker(_run_in_worker, messages, gpus[i % len(gpus)] if gpus else None, threads) for i in range(count)]
    waiting = list(jobs)
    unfinished = {job.key for job in jobs}
    busy: dict[Worker, tuple[Job, list[Worker], float]] = {}  # the job, all the workers it holds, and its start time
    with deferring_signals(), ExitStack() as cleanup:
        # Callbacks run in reverse. All workers are stopped before any is awaited, so they save checkpoints at once.
        for callback in [worker.wait for worker in idle] + [worker.stop for worker in idle]:
            cleanup.callback(callback)
        while unfinished:
            while job := next((j for j in waiting if unfinished.isdisjoint(need.key for need in j.ancestors)), None):
                load = Counter(worker.gpu for _, held, _ in busy.values() for worker in held)
                idle.sort(key=lambda worker: load[worker.gpu])
                # A multi-GPU job holds one worker for each GPU. Later jobs queue behind it, or it might never start.
                assigned = list({worker.gpu or worker: worker for worker in idle}.values())[: job.processes]
                if len(assigned) < job.processes and busy:
                    break
                waiting.remove(job)
                idle = [worker for worker in idle if worker not in assigned]
                devices = [worker.gpu for worker in assigned if worker.gpu]
                devices += [gpu for gpu in gpus if gpu not in devices][: job.processes - len(devices)]
                assigned[0].submit(job, replace(context, threads=threads, gpus=tuple(devices)))
                busy[assigned[0]] = job, assigned, time.monotonic()

            if stop_requested.is_set():
                raise Interrupted
            if (message := receive(messages)) and message[0] in busy:
                worker, kind, cause = message
                job, assigned, started = busy.pop(worker)
                if kind == "cuda failed":
                    worker.kill()
                elif kind == "died" and context.store.is_done(job.key):
                    cause = None
                elif kind == "died":
                    context.store.fail(job.key, cause)
                unfinished.remove(job.key)
                idle += assigned
                yield job, cause, time.monotonic() - started


def _run_in_worker(job: Job, context: JobContext) -> tuple[str, str | None]:
    """After `cuda failed`, the worker's process can't use the GPU again."""
    cause = run_job(job, context)
    return "cuda failed" if cuda_has_failed() else "finished", cause
