"""What runs on a compute node."""

import os
import signal
import subprocess
import sys
import threading
from dataclasses import dataclass

from oolong.common.progress import log
from oolong.jobs.base import Job, JobContext
from oolong.jobs.run import FULL_DISK, run_job
from oolong.training.interruption import Interrupted, stop_requested

WARNING_SECONDS = 180  # before the time limit, Slurm sends SIGUSR2
MAX_REQUEUES = 200


@dataclass(frozen=True)
class Bundle:
    jobs: list[Job]
    context: JobContext
    minutes: int

    def __call__(self) -> None:
        # submitit's own handlers would act in mid-step, when no checkpoint can be taken.
        warned = threading.Event()

        def on_warning(*_: object) -> None:
            warned.set()
            stop_requested.set()
            # If no checkpoint comes in time, the last one will do.
            timer = threading.Timer(0.7 * min(WARNING_SECONDS, 30 * self.minutes), _requeue)
            timer.daemon = True
            timer.start()

        signal.signal(signal.SIGUSR2, on_warning)
        signal.signal(signal.SIGTERM, lambda *_: stop_requested.set())  # cancelled, or pre-empted: Slurm requeues
        failures = 0
        try:
            for job in self.jobs:
                if stop_requested.is_set():
                    raise Interrupted
                cause = run_job(job, self.context)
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
            sys.exit(1)  # so that what waits for these jobs never starts


def _requeue() -> None:
    if int(os.environ.get("SLURM_RESTART_COUNT", 0)) >= MAX_REQUEUES:
        return log(f"Not requeued after {MAX_REQUEUES} times; raise `slurm.minutes`, and run the study again.")
    array, task = os.environ.get("SLURM_ARRAY_JOB_ID"), os.environ.get("SLURM_ARRAY_TASK_ID")
    subprocess.run(["scontrol", "requeue", f"{array}_{task}" if array else os.environ["SLURM_JOB_ID"]], check=False)
