"""Runs a study in a separate process, so that tests can kill it."""

import multiprocessing
import os
import sys
import time

import oolong
from oolong.api import studies
from oolong.executors import local
from oolong.report.render import drawing
from oolong.training.trainer import Trainer

PROCESSES = multiprocessing.get_context("forkserver")
_SLOW_IMPORTS = ["transformers.models.roberta.modeling_roberta", "transformers.models.auto.tokenization_auto"]
PROCESSES.set_forkserver_preload([__name__, "oolong.tasks.finetuning", "torch._dynamo", *_SLOW_IMPORTS])


def log_steps(path, patch=setattr):
    """Patch the trainer to append one byte to `path` for each training step."""
    update = Trainer.update

    def logged(self, rows):
        update(self, rows)
        with path.open("a") as file:
            file.write(".")

    patch(Trainer, "update", logged)


def start(study, out, steps, kind=None):
    """Start the study, and wait until a job of this `kind` (or the `report`) begins. Return the process and job key."""
    parent_end, child_end = PROCESSES.Pipe()
    process = PROCESSES.Process(target=_run, args=[study, out, steps, kind, child_end])
    process.start()
    child_end.close()
    process.pipe = parent_end  # keep the pipe open while the process lives
    return process, parent_end.recv() if kind else None


def stop(process, signal, after):
    """Send the signal after `after` seconds, and return the process's exit code."""
    time.sleep(after)
    os.kill(process.pid, signal)
    process.join()
    return process.exitcode


def _run(study, out, steps, kind, pipe):
    def watched(name, key, work, *arguments):
        if name == kind:
            pipe.send(key)
        result = work(*arguments)
        if name == kind:
            time.sleep(60)  # so that a late signal can't hit the next job
        return result

    run_job, report = local.run_job, studies.report_in
    local.run_job = lambda job, context: watched(job.kind, job.key, run_job, job, context)
    studies.report_in = lambda store: watched("report", None, report, store)
    drawing.render = lambda figure: dict.fromkeys(drawing.FORMATS, b"")
    log_steps(steps)
    sys.exit(bool(oolong.run(study, out).failures))
