"""Reports the state of each job in a store, for `oolong status`."""

from collections import Counter
from typing import Any

from oolong.executors.slurm.cluster import Submission, submissions
from oolong.store.folder import Store
from oolong.store.records import PlannedJob

STATES = ("done", "running", "queued", "failed", "waiting")


def describe_store(store: Store) -> dict[str, Any]:
    """Return each job's state, and the number of jobs in each state. A failed job also has its cause and its log."""
    manifest = store.manifest()
    # The queue is read before the store, so a job that finishes in between is seen as done.
    submitted = submissions(store)
    unfinished = store.unfinished(manifest)
    stale = store.stale(manifest)
    jobs = [
        {"key": job["key"], "kind": job["kind"], "title": job["title"], "stale": job["key"] in stale}
        | (_state(store, job, submitted.get(job["key"])) if job["key"] in unfinished else {"state": "done"})
        for job in manifest["jobs"]
    ]
    counts = Counter(job["state"] for job in jobs)
    return {
        "store": str(store.root),
        "counts": {state: counts[state] for state in STATES},
        "edited": sorted({file for files in stale.values() for file in files}),
        "jobs": jobs,
    }


def _state(store: Store, job: PlannedJob, submission: Submission | None) -> dict[str, str]:
    """Return the state of an unfinished job. `submission` is its latest submission to Slurm, if any."""
    key = job["key"]
    slurm = {"slurm_id": submission.id} if submission else {}
    # On some shared file systems a lock is invisible to other nodes, so also check Slurm and the work folder.
    if store.is_running(key) or (submission and submission.state == "RUNNING" and store.has_started(key)):
        return {"state": "running"} | slurm
    if (cause := store.cause(key)) is not None:
        return {"state": "failed", "cause": cause, "log": str(store.failure_log(key))} | slurm
    if submission is None or submission.state:
        return {"state": "queued" if submission else "waiting"} | slurm
    if not all(map(store.is_done, job["needs"])):
        return {"state": "failed", "cause": "a job that it waits for did not finish", "log": ""} | slurm
    cause = "it left Slurm's queue unfinished: cancelled, or out of memory, time or disk"
    return {"state": "failed", "cause": cause, "log": str(submission.log) if submission.log.exists() else ""} | slurm
