"""A study in a process of its own, to be killed."""

import multiprocessing
import os
import sys
import time

import oolong
from oolong.api import studies
from oolong.executors import local
from oolong.report import drawing
from oolong.training.trainer import Trainer

PROCESSES = multiprocessing.get_context("forkserver")
_SLOW_IMPORTS = ["transformers.models.roberta.modeling_roberta", "transformers.models.auto.tokenization_auto"]
PROCESSES.set_forkserver_preload([__name__, "oolong.tasks.finetuning", "torch._dynamo", *_SLOW_IMPORTS])


def log_steps(path, patch=setattr):
    """Add a byte to a file for each training step."""
    update = Trainer.update

    def logged(self, rows):
        update(self, rows)
        with path.open("a") as file:
            file.write(".")

    patch(Trainer, "update", logged)


def start(study, out, steps, kind=None):
    """Returns once a job of that `kind` begins, or the `report`, with the process and that job's key."""
    ours, theirs = PROCESSES.Pipe()
    process = PROCESSES.Process(target=_run, args=[study, out, steps, kind, theirs])
    process.start()
    theirs.close()
    process.pipe = ours  # it stays open while the process lives
    return process, ours.recv() if kind else None


def stop(process, signal, after):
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
            time.sleep(60)  # so that a late signal finds no other job
        return result

    run_job, report = local.run_job, studies._report_in
    local.run_job = lambda job, context: watched(job.kind, job.key, run_job, job, context)
    studies._report_in = lambda store: watched("report", None, report, store)
    drawing.render = lambda figure: dict.fromkeys(drawing.FORMATS, b"")
    log_steps(steps)
    sys.exit(bool(oolong.run(study, out).failures))
