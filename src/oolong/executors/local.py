"""Running jobs on this machine: in this process, or in a worker for each GPU."""

import queue
import shutil
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from typing import Any

from oolong.common import progress
from oolong.common.errors import InputError
from oolong.common.progress import format_bytes, format_duration, log, progress_bar
from oolong.executors.worker import Worker
from oolong.jobs.base import Job, JobContext
from oolong.jobs.run import FULL_DISK, run_job
from oolong.training.hardware import available_cores, visible_gpus
from oolong.training.interruption import Interrupted, deferring_signals, stop_requested

Outcome = tuple[Job, str | None, float]  # the job, the cause of its failure, and the seconds it took


def run_locally(jobs: list[Job], context: JobContext, workers: int | None = None) -> dict[str, str]:
    """Run jobs that are in a workable order. Returns the cause of each failure, by the job's title."""
    if workers is not None and workers < 1:
        raise InputError(f"--workers must be 1 or more, not {workers}")
    gpus = visible_gpus(context.hardware)
    if gpus and (wanted := max((job.processes for job in jobs), default=0)) > len(gpus):
        raise InputError(f"continued.gpus is {wanted}, and this machine has {len(gpus)}; lower it")
    workers = workers or max(len(gpus), 1)
    failures, root = {}, context.store.root
    costs = {job.key: job.cost(context.hardware) for job in jobs}
    if (needed := sum(cost.bytes for cost in costs.values())) > (free := shutil.disk_usage(root).free):
        log(f"Note: these jobs need about {format_bytes(needed)}, and {format_bytes(free)} are free.")
    outcomes = _in_turn(jobs, context) if workers == 1 else _in_parallel(jobs, context, workers, gpus)
    with closing(outcomes), progress_bar("study", sum(cost.seconds for cost in costs.values())) as advance:
        for number, (job, cause, seconds) in enumerate(outcomes, 1):
            if cause == FULL_DISK:  # every later job would train to its end, and then fail too
                raise InputError(f"{root}: {cause}; see `oolong disk`, make room, and run the study again to go on")
            if cause:
                failures[job.title] = cause
                log(f"[{number}/{len(jobs)}] failed: {job.title}: {cause}")
            elif job.trains or seconds > 5:
                log(f"[{number}/{len(jobs)}] {job.title} ({format_duration(seconds)})")
            advance(costs[job.key].seconds)
    return failures


def _in_turn(jobs: list[Job], context: JobContext) -> Generator[Outcome, None, None]:
    for job in jobs:
        began = time.monotonic()
        yield job, run_job(job, context), time.monotonic() - began


def _in_parallel(jobs: list[Job], context: JobContext, count: int, gpus: list[str]) -> Generator[Outcome, None, None]:
    threads = context.threads or max(available_cores() // count, 1)
    messages: queue.Queue[tuple[Worker, Any]] = queue.Queue()
    idle = [Worker(messages, gpus[i % len(gpus)] if gpus else None, threads) for i in range(count)]
    workers, waiting, unfinished = list(idle), list(jobs), {job.key for job in jobs}
    busy: dict[Worker, tuple[Job, list[Worker], float]] = {}
    with deferring_signals(), _stopping(workers):
        while unfinished:
            while job := next((j for j in waiting if unfinished.isdisjoint(need.key for need in j.ancestors)), None):
                # A job on several GPUs also holds their workers. Later jobs wait, or it might never start.
                assigned = list({worker.gpu or worker: worker for worker in idle}.values())[: job.processes]
                if len(assigned) < job.processes and busy:
                    break
                waiting.remove(job)
                idle = [worker for worker in idle if worker not in assigned]
                devices = [worker.gpu for worker in assigned if worker.gpu]
                devices += [gpu for gpu in gpus if gpu not in devices][: job.processes - len(devices)]
                assigned[0].submit(job, replace(context, threads=threads, gpus=tuple(devices)))
                busy[assigned[0]] = job, assigned, time.monotonic()

            worker, (kind, *details) = _next_message(messages)
            if kind == "show":
                progress.display.show((worker, details[0]), *details[1:])
            elif kind == "close":
                progress.display.close((worker, details[0]))
            elif worker in busy:
                job, assigned, began = busy.pop(worker)
                (cause,) = details
                if kind == "died" and context.store.is_done(job.key):
                    cause = None
                elif kind == "died":
                    context.store.fail(job.key, cause)
                unfinished.remove(job.key)
                idle += assigned
                yield job, cause, time.monotonic() - began


def _next_message(messages: "queue.Queue[tuple[Worker, Any]]") -> tuple[Worker, Any]:
    while not stop_requested.is_set():
        with suppress(queue.Empty):
            return messages.get(timeout=0.2)
    raise Interrupted


@contextmanager
def _stopping(workers: list[Worker]) -> Iterator[None]:
    """Those that are training save their checkpoints side by side."""
    try:
        yield
    finally:
        for worker in workers:
            worker.stop()
        for worker in workers:
            worker.wait()
