"""`Bundle`: the code that runs on a Slurm compute node."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import closing
from dataclasses import dataclass

from oolong.common.progress import log
from oolong.executors.local import run_jobs
from oolong.jobs.base import Job, JobContext
from oolong.jobs.run import FULL_DISK
from oolong.training.interruption import Interrupted, stop_requested

WARNING_SECONDS = 180  # Slurm sends SIGUSR2 this long before the time limit
MAX_REQUEUES = 200


@dataclass(frozen=True)
class Bundle:
    """Jobs that share one allocation. Near the time limit, it saves a checkpoint and requeues."""

    jobs: list[Job]
    context: JobContext
    minutes: int  # the allocation's time limit

    def __call__(self) -> None:
        # Replace submitit's signal handlers, which would act in the middle of a step, when no checkpoint can be saved.
        warned = threading.Event()

        def on_warning(*_: object) -> None:
            warned.set()
            stop_requested.set()
            # If the job can't save a checkpoint in time, requeue anyway: it resumes from the previous one.
            timer = threading.Timer(0.7 * min(WARNING_SECONDS, 30 * self.minutes), _requeue)
            timer.daemon = True
            timer.start()

        signal.signal(signal.SIGUSR2, on_warning)
        signal.signal(signal.SIGTERM, lambda *_: stop_requested.set())  # cancelled, or pre-empted and requeued by Slurm
        failures = 0
        workers = min(self.context.jobs_per_allocation, len(self.jobs))
        try:
            with closing(run_jobs(self.jobs, self.context, workers, [])) as outcomes:
                for job, cause, _ in outcomes:
                    log(f"failed: {job.title}: {cause}" if cause else f"done: {job.title}")
                    failures += cause is not None
                    if cause == FULL_DISK:
                        break
        except Interrupted:
            log("Stopped on Slurm's signal; the job will resume from its checkpoint.")
            if warned.is_set():
                _requeue()
            sys.exit(1)
        if failures:
            sys.exit(1)  # so that Slurm never starts the jobs that depend on these


def _requeue() -> None:
    """Put this allocation back into Slurm's queue, unless it has been restarted too often."""
    if int(os.environ.get("SLURM_RESTART_COUNT", 0)) >= MAX_REQUEUES:
        return log(f"Not requeued after {MAX_REQUEUES} times; raise `slurm.minutes`, and run the study again.")
    array = os.environ.get("SLURM_ARRAY_JOB_ID")
    task = os.environ.get("SLURM_ARRAY_TASK_ID")
    subprocess.run(["scontrol", "requeue", f"{array}_{task}" if array else os.environ["SLURM_JOB_ID"]], check=False)
