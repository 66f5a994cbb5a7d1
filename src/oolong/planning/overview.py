"""Describes a plan as plain data, for `oolong plan`."""

from collections import Counter
from typing import Any

from oolong.jobs.base import BlockedJob, Job
from oolong.planning.advice import machine_warnings, speed_suggestions
from oolong.planning.plan import Plan
from oolong.training.hardware import Hardware


def describe_plan(plan: Plan, executor: str) -> dict[str, Any]:
    """Return each job's state and estimated cost, with totals, notes and data sizes. The result is JSON-compatible."""
    pending = {job.key for job in plan.pending()}
    jobs = [_describe_job(job, job.key in pending, plan.context.hardware) for job in plan.jobs]
    return {
        "store": str(plan.context.store.root),
        "device": plan.context.hardware.device,
        "precision": plan.context.hardware.precision,
        "runs": len(plan.runs),
        "counts": dict(Counter(job["kind"] for job in jobs)),
        "cached": sum(job["state"] == "cached" for job in jobs),
        "stale": plan.stale,
        "seconds": round(sum(job["seconds"] for job in jobs), 1),
        "bytes": sum(job["bytes"] for job in jobs),
        "memory": max(job["memory"] for job in jobs),
        "rows": {name: stats.sizes for name, stats in plan.resources.stats.items()},
        "classes": {name: stats.labels for name, stats in plan.resources.stats.items() if stats.labels},
        "unreachable": plan.resources.unreachable,
        "notes": [*plan.notes, *machine_warnings(plan, executor), *speed_suggestions(plan, executor)],
        "jobs": jobs,
    }


def _describe_job(job: Job, is_pending: bool, hardware: Hardware) -> dict[str, Any]:
    entry = {"key": job.key, "kind": job.kind, "title": job.title, "state": "cached", "trains": job.trains}
    entry |= {"memory": 0, "seconds": 0, "bytes": 0, "needs": [need.key for need in job.needs]}
    if isinstance(job, BlockedJob):
        return entry | {"state": "unreachable"}
    if is_pending:
        seconds, size = job.cost(hardware)
        memory = job.memory(hardware)
        return entry | {"state": "to run", "memory": round(memory), "seconds": round(seconds, 1), "bytes": round(size)}
    return entry
