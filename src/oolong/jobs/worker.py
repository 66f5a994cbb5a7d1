"""A long-lived child process that calls one function again and again: to run a job, or its share of one.

The calls arrive pickled on its stdin. Its messages leave pickled on its stdout, as tuples that start with `show` or
`close` (for progress bars), or else are what the function returned. The parent adds a `died` message when it ends.
"""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import IO, Any

from oolong.common import progress

Inbox = queue.Queue[tuple["Worker", Any]]


@dataclass(eq=False)
class Worker:
    """The parent's handle on a worker process. The process's messages arrive in `messages`, as (worker, message)."""

    function: Callable[..., tuple[str, Any]]  # returns the kind of its outcome, and a detail
    messages: Inbox
    gpu: str | None  # as CUDA_VISIBLE_DEVICES takes it
    threads: int
    _process: subprocess.Popen[bytes] | None = field(default=None, init=False)

    def submit(self, *arguments: object) -> None:
        """Have the process call the function, first starting it if it isn't running."""
        if self._process is None or self._process.poll() is not None:
            environment = os.environ | {"OMP_NUM_THREADS": str(self.threads), "RAYON_NUM_THREADS": str(self.threads)}
            if self.gpu is not None:
                environment["CUDA_VISIBLE_DEVICES"] = self.gpu
            # This avoids multiprocessing, which would run the user's script again in each worker.
            command = [sys.executable, "-P", "-m", __name__]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
            threading.Thread(target=self._listen, args=[self._process], daemon=True).start()
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):  # it has died, which `_listen` reports
            _send(self._process.stdin, (self.function, arguments))

    def stop(self) -> None:
        """Ask the process to exit. A job that is training saves a checkpoint first."""
        if self._process:
            self._process.terminate()

    def kill(self) -> None:
        """End the process at once, with no `died` message. The next job starts a new one."""
        process = self._process
        self._process = None
        if process:
            process.kill()
            process.wait()

    def wait(self) -> None:
        if self._process:
            self._process.wait()

    def _listen(self, process: "subprocess.Popen[bytes]") -> None:
        """Forward the process's messages until it ends. Then close its progress bars, and report its death."""
        assert process.stdout
        progress_bars = set()
        with contextlib.suppress(EOFError, pickle.UnpicklingError), process.stdout:
            while True:
                kind, *details = message = pickle.load(process.stdout)
                if kind == "show":
                    progress_bars.add(details[0])
                self.messages.put((self, message))
        code = process.wait()
        for key in progress_bars:
            self.messages.put((self, ("close", key)))
        hint = "; it may have run out of memory, so try fewer --workers" if code == -9 else ""
        if process is self._process:
            self.messages.put((self, ("died", f"its worker died with exit code {code}{hint}")))


def receive(messages: Inbox) -> tuple[Worker, str, Any] | None:
    """Wait briefly for a message. Show it if it is progress, and otherwise return its sender, kind and detail."""
    try:
        worker, (kind, detail, *bar) = messages.get(timeout=0.2)
    except queue.Empty:
        return None
    if kind == "show":
        progress.display.show((id(worker), detail), *bar)
    elif kind == "close":
        progress.display.close((id(worker), detail))
    else:
        return worker, kind, detail
    return None


class _PipeDisplay:
    """Replaces the progress display in a worker, and forwards each update to the parent process."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file

    def send(self, *message: object) -> None:
        try:
            _send(self.file, message)
        except BrokenPipeError:  # the parent process was killed
            os._exit(1)

    def show(self, key: object, title: str, share: float | None, left: str) -> None:
        self.send("show", key, title, share, left)

    def close(self, key: object) -> None:
        self.send("close", key)


def _send(file: IO[bytes], message: object) -> None:
    file.write(pickle.dumps(message))
    file.flush()


def _serve() -> None:
    """Make the calls from stdin until it closes. This is the worker process's main function."""
    for name in ("SIGINT", "SIGUSR2"):  # on Ctrl-C or Slurm's warning, the parent process stops its workers
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    pipe = progress.display = _PipeDisplay(os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # send anything that a job prints to stderr, so that it can't corrupt the pipe
    with contextlib.suppress(EOFError):
        while True:
            function, arguments = pickle.load(sys.stdin.buffer)
            pipe.send(*function(*arguments))


if __name__ == "__main__":
    _serve()
