"""Runs one job: locks it, runs it, and stores its record or its failure. Every executor calls this."""

import platform
import time
import traceback
from contextlib import suppress
from datetime import UTC, datetime

from oolong.common.errors import InputError, first_line, is_full_disk
from oolong.common.progress import log
from oolong.common.versions import library_versions
from oolong.jobs.base import BlockedJob, Job, JobContext
from oolong.jobs.distributed import run_distributed
from oolong.training.hardware import release_memory

FULL_DISK = "the disk is full"


def run_job(job: Job, context: JobContext) -> str | None:
    """Run a job unless it is done. Return None on success, or else the cause, which the store also records."""
    store = context.store
    with store.claim(job.key):
        if store.is_done(job.key):
            return None
        if store.folder(job.key).exists():
            log(f"{job.title}: its files were pruned or damaged, so it runs again.")
        started_at = datetime.now(UTC)
        clock_start = time.monotonic()
        try:
            if missing := [need.title for need in job.ancestors if not store.is_done(need.key)]:
                cause = job.reason if isinstance(job, BlockedJob) else f"it needs '{missing[0]}', which failed"
                raise InputError(cause)
            out = store.begin(job.key)
            results = job.tracked_run(context, out) if job.processes == 1 else run_distributed(job, context, out)
            record = {
                "kind": job.kind,
                "title": job.title,
                "settings": job.key_fields(),
                "needs": [need.key for need in job.needs],
                "versions": job.versions,
                "libraries": library_versions() | {"python": platform.python_version()},
                "started": started_at.isoformat(timespec="seconds"),
                "seconds": round(time.monotonic() - clock_start, 3),
            }
            store.finish(job.key, {**record, **results})
        except Exception as error:  # one job's failure must not stop the others
            if is_full_disk(error):
                with suppress(OSError):  # there may be no room for the log either
                    store.fail(job.key, FULL_DISK)
                return FULL_DISK
            cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {first_line(error)}"
            store.fail(job.key, cause, traceback.format_exc())
            return cause
        finally:
            if job.trains:
                release_memory()
    return None
