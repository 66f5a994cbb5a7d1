"""Runs one pretraining job on several GPUs of a machine, with one process for each."""

import json
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from oolong.common.errors import Diverged, InputError, first_line
from oolong.common.files import write_json
from oolong.jobs.base import Job, JobContext
from oolong.training.hardware import available_cores, deterministic_algorithms
from oolong.training.interruption import Interrupted, deferring_signals, stop_requested

_STOPPED = 75  # the exit code after a requested stop
_REPORTED_ERRORS = {"Diverged": Diverged, "InputError": InputError}  # re-raised as themselves, for the report


def run_distributed(job: Job, context: JobContext, out: Path) -> dict[str, Any]:
    """Run the job in `job.processes` child processes, and return the entries to add to its record.

    The children report back through files in `out`. If any of them fails, the earliest error is raised here.
    """
    with socket.socket() as probe:  # let the system choose a free port
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    context = replace(context, threads=context.threads or max(available_cores() // job.processes, 1))
    variables = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "OMP_NUM_THREADS": context.threads}
    variables |= {"WORLD_SIZE": job.processes, "LOCAL_WORLD_SIZE": job.processes}
    if sys.platform == "linux":
        variables["GLOO_SOCKET_IFNAME"] = "lo"
    if context.gpus:
        variables["CUDA_VISIBLE_DEVICES"] = ",".join(context.gpus)

    with deferring_signals(), ExitStack() as stack:
        command = [sys.executable, "-P", "-m", __name__]
        children = []
        for rank in range(job.processes):
            variables |= {"RANK": rank, "LOCAL_RANK": rank}
            environment = os.environ | {name: str(value) for name, value in variables.items()}
            child = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, env=environment))
            stack.callback(child.kill)
            assert child.stdin
            child.stdin.write(pickle.dumps((job, context, out)))
            child.stdin.flush()
            children.append(child)
        while children[0].poll() is None and not any(child.poll() for child in children):
            if stop_requested.is_set():
                children[0].terminate()  # rank 0 saves the checkpoint
            time.sleep(0.2)
        codes = [child.poll() for child in children]

    if codes[0] == _STOPPED or (codes[0] != 0 and stop_requested.is_set()):
        raise Interrupted
    if codes[0] != 0:
        if errors := list(out.glob("error-*")):
            earliest = min(errors, key=lambda path: path.stat().st_mtime_ns)  # it caused any others
            name, message = json.loads(earliest.read_bytes())
            raise _REPORTED_ERRORS[name](message) if name in _REPORTED_ERRORS else RuntimeError(f"{name}: {message}")
        raise RuntimeError(f"its processes ended with the exit codes {codes}")
    results = dict(json.loads((out / "results.json").read_bytes()))
    (out / "results.json").unlink()
    return results


def _run_rank() -> None:
    """Join the process group, and run the job that arrives on stdin. This is each child's main function."""
    for name in ("SIGINT", "SIGTERM", "SIGUSR2"):  # Ctrl-C and Slurm's warning may reach every process of the job
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: stop_requested.set())
    job, context, out = pickle.load(sys.stdin.buffer)
    # Stdin closes if the parent process dies. Exit then, so that no rank is left running.
    threading.Thread(target=lambda: os.read(0, 1) or os._exit(1), daemon=True).start()

    from oolong.training.distributed import ProcessGroup

    try:
        process_group = ProcessGroup(context.hardware.device)
        if process_group.size != job.processes:
            raise RuntimeError(f"accelerate joined {process_group.size} of {job.processes} processes")
        with deterministic_algorithms(context.deterministic):
            results = job.tracked_run(replace(context, process_group=process_group), out)
        if results:
            write_json(out / "results.json", results)
    except Interrupted:
        os._exit(_STOPPED)
    except Exception as error:
        write_json(out / f"error-{os.environ['RANK']}", [type(error).__name__, first_line(error)])
        raise
    os._exit(0)


if __name__ == "__main__":
    _run_rank()
