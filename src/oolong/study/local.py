"""Running jobs on this machine."""

import time

from oolong.common.progress import bar, duration, say
from oolong.study.estimate import Estimator
from oolong.study.jobs.base import Context, Job, carry_out


def run_locally(jobs: list[Job], context: Context) -> dict[str, str]:
    """Run jobs in order. Returns the cause of each failure, by the job's title."""
    estimator, failures = Estimator(context), {}
    costs = [estimator.cost(job).seconds for job in jobs]
    with bar("study", sum(costs)) as advance:
        for number, (job, cost) in enumerate(zip(jobs, costs, strict=True), 1):
            began = time.monotonic()
            if cause := carry_out(job, context):
                failures[job.title] = cause
                say(f"[{number}/{len(jobs)}] failed: {job.title}: {cause}")
            elif job.trains or time.monotonic() - began > 5:
                say(f"[{number}/{len(jobs)}] {job.title} ({duration(time.monotonic() - began)})")
            advance(cost)
    return failures
