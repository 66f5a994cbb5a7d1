"""What `plan` and `status` tell the user, as plain data."""

from collections import Counter
from typing import Any

from oolong.study.estimate import Estimator
from oolong.study.jobs.base import Blocked
from oolong.study.plan import Plan
from oolong.study.store import Store

STATES = ("done", "running", "queued", "failed", "waiting")


def describe_plan(plan: Plan) -> dict[str, Any]:
    estimator, pending = Estimator(plan.context), {job.key for job in plan.pending()}
    jobs: list[dict[str, Any]] = []
    for job in plan.jobs:
        state = "unreachable" if isinstance(job, Blocked) else "to run" if job.key in pending else "cached"
        seconds, size = estimator.cost(job) if state == "to run" else (0, 0)
        entry = {"key": job.key, "kind": job.kind, "title": job.title, "state": state}
        jobs.append(entry | {"seconds": round(seconds, 1), "bytes": round(size), "needs": [n.key for n in job.needs]})
    return {
        "store": str(plan.context.store.root),
        "device": plan.context.hardware.device,
        "precision": plan.context.hardware.precision,
        "runs": len(plan.runs),
        "counts": dict(Counter(job["kind"] for job in jobs)),
        "cached": sum(job["state"] == "cached" for job in jobs),
        "seconds": round(sum(job["seconds"] for job in jobs), 1),
        "bytes": sum(job["bytes"] for job in jobs),
        "rows": {name: survey.sizes for name, survey in plan.surveys.items()},
        "classes": {name: survey.labels for name, survey in plan.surveys.items() if survey.labels},
        "unreachable": plan.unreachable,
        "notes": plan.notes,
        "jobs": jobs,
    }


def describe_store(store: Store) -> dict[str, Any]:
    jobs = []
    for job in store.manifest()["jobs"]:
        key, extra = job["key"], {}
        if store.is_done(key):
            state = "done"
        elif store.is_running(key):
            state = "running"
        elif (log := store.failure(key)).exists():
            state, extra = (
                "failed",
                {"cause": log.read_text(encoding="utf-8").partition("\n")[0], "log": str(log)},
            )
        else:
            state = "waiting"
        jobs.append({"key": key, "kind": job["kind"], "title": job["title"], "state": state} | extra)
    counts = Counter(job["state"] for job in jobs)
    return {"store": str(store.root), "counts": {state: counts[state] for state in STATES}, "jobs": jobs}
