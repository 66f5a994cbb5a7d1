"""The state of each job in a store, for `oolong status`."""

from collections import Counter
from typing import Any

from oolong.executors.slurm.cluster import Submission, submissions
from oolong.store.folder import Store

STATES = ("done", "running", "queued", "failed", "waiting")


def describe_store(store: Store) -> dict[str, Any]:
    manifest = store.manifest()
    # The queue is read before the store, so a job that finishes in between is seen as done.
    submitted, unfinished = submissions(store), store.unfinished(manifest)
    jobs = [
        {"key": job["key"], "kind": job["kind"], "title": job["title"]}
        | (_state(store, job, submitted.get(job["key"])) if job["key"] in unfinished else {"state": "done"})
        for job in manifest["jobs"]
    ]
    counts = Counter(job["state"] for job in jobs)
    return {"store": str(store.root), "counts": {state: counts[state] for state in STATES}, "jobs": jobs}


def _state(store: Store, job: dict[str, Any], sent: Submission | None) -> dict[str, str]:
    key, slurm = job["key"], {"slurm_id": sent.id} if sent else {}
    # Some shared file systems keep a lock to its own node, so a running bundle's work folder counts too.
    if store.is_running(key) or (sent and sent.state == "RUNNING" and store.is_begun(key)):
        return {"state": "running"} | slurm
    if (failed := store.cause(key)) is not None:
        return {"state": "failed", "cause": failed, "log": str(store.failure(key))} | slurm
    if sent is None:
        return {"state": "waiting"}
    if sent.state:
        return {"state": "queued"} | slurm
    if not all(map(store.is_done, job["needs"])):
        return {"state": "failed", "cause": "a job that it waits for did not finish", "log": ""} | slurm
    cause = "it left Slurm's queue unfinished: cancelled, or out of memory, time or disk"
    return {"state": "failed", "cause": cause, "log": str(sent.log) if sent.log.exists() else ""} | slurm
