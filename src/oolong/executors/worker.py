"""A process that stays alive and carries out one job after another."""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from typing import IO, Any

from oolong.common import progress
from oolong.jobs.base import Job, JobContext
from oolong.jobs.run import run_job


class Worker:
    """Starts with its first job, and again after a death. What it says arrives in `messages`."""

    def __init__(self, messages: "queue.Queue[tuple[Worker, Any]]", gpu: str | None, threads: int) -> None:
        self.messages, self.gpu, self.threads = messages, gpu, threads
        self._process: subprocess.Popen[bytes] | None = None

    def submit(self, job: Job, context: JobContext) -> None:
        if self._process is None or self._process.poll() is not None:
            environment = os.environ | {"OMP_NUM_THREADS": str(self.threads), "RAYON_NUM_THREADS": str(self.threads)}
            if self.gpu is not None:
                environment["CUDA_VISIBLE_DEVICES"] = self.gpu
            # Not multiprocessing, which would run the user's script again in each worker.
            command = [sys.executable, "-P", "-m", __name__]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
            threading.Thread(target=self._listen, args=[self._process], daemon=True).start()
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):  # the listener reports its death
            _send(self._process.stdin, (job, context))

    def stop(self) -> None:
        if self._process:
            self._process.terminate()

    def wait(self) -> None:
        if self._process:
            self._process.wait()

    def _listen(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdout
        bars = set()
        with contextlib.suppress(EOFError, pickle.UnpicklingError), process.stdout:
            while True:
                kind, *details = message = pickle.load(process.stdout)
                if kind == "show":
                    bars.add(details[0])
                self.messages.put((self, message))
        code = process.wait()
        for key in bars:
            self.messages.put((self, ("close", key)))
        hint = "; it may have run out of memory, so try fewer --workers" if code == -9 else ""
        if process is self._process:
            self.messages.put((self, ("died", f"its worker died with exit code {code}{hint}")))


class _Pipe:
    """Stands in for the screen in a worker."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file

    def send(self, *message: object) -> None:
        try:
            _send(self.file, message)
        except BrokenPipeError:  # the study was killed
            os._exit(1)

    def show(self, key: object, title: str, share: float | None, left: str) -> None:
        self.send("show", key, title, share, left)

    def close(self, key: object) -> None:
        self.send("close", key)


def _send(file: IO[bytes], message: object) -> None:
    file.write(pickle.dumps(message))
    file.flush()


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C, the study stops its workers
    pipe = progress.display = _Pipe(os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # whatever a job prints must stay out of the pipe
    with contextlib.suppress(EOFError):
        while True:
            pipe.send("finished", run_job(*pickle.load(sys.stdin.buffer)))


if __name__ == "__main__":
    _serve()
