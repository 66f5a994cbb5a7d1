"""Runs one pretraining job on several GPUs of a machine, with one worker process for each."""

import os
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from oolong.common.errors import Diverged, InputError, first_line
from oolong.jobs.base import Job, JobContext
from oolong.jobs.worker import Inbox, Worker, receive
from oolong.training.hardware import available_cores
from oolong.training.interruption import Interrupted, deferring_signals, stop_requested


def run_distributed(job: Job, context: JobContext, out: Path) -> Mapping[str, Any]:
    """Run the job in `job.processes` workers, and return the entries to add to its record, or raise the first error."""
    with socket.socket() as probe:  # let the system choose a free port
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    threads = context.threads or max(available_cores() // job.processes, 1)
    messages = Inbox()
    workers = [Worker(_run_rank, messages, ",".join(context.gpus) or None, threads) for _ in range(job.processes)]
    with deferring_signals(), ExitStack() as cleanup:
        for rank, worker in enumerate(workers):
            cleanup.callback(worker.kill)
            worker.submit(job, replace(context, threads=threads), out, rank, port)
        while True:
            if stop_requested.is_set():
                workers[0].stop()  # rank 0 saves the checkpoint
            if message := receive(messages):
                worker, kind, detail = message
                if kind == "finished" and worker is workers[0]:
                    return dict(detail)
                if kind != "finished" and stop_requested.is_set():
                    raise Interrupted
                if kind != "finished":
                    raise RuntimeError(detail) if kind == "died" else detail


def _run_rank(job: Job, context: JobContext, out: Path, rank: int, port: int) -> tuple[str, Any]:
    """Join the process group, and run the job. Return ("finished", its entries) or ("failed", an error to raise)."""
    signal.signal(signal.SIGTERM, lambda *_: stop_requested.set())  # Slurm may send it to every process of the job
    # Stdin closes if the parent process dies. Exit then, so that no rank is left waiting for the others.
    threading.Thread(target=lambda: os.read(0, 1) or os._exit(1), daemon=True).start()
    variables = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "RANK": rank, "LOCAL_RANK": rank}
    variables |= {"WORLD_SIZE": job.processes, "LOCAL_WORLD_SIZE": job.processes}
    if sys.platform == "linux":
        variables["GLOO_SOCKET_IFNAME"] = "lo"
    os.environ.update({name: str(value) for name, value in variables.items()})

    from oolong.training.distributed import ProcessGroup

    try:
        process_group = ProcessGroup(context.hardware.device)
        if process_group.size != job.processes:
            raise RuntimeError(f"accelerate joined {process_group.size} of {job.processes} processes")
        return "finished", job.tracked_run(replace(context, process_group=process_group), out)
    except (Interrupted, Diverged, InputError) as error:
        return "failed", error
    except Exception as error:  # a library's own error may not survive pickling
        traceback.print_exc()
        return "failed", RuntimeError(f"{type(error).__name__}: {first_line(error)}")
