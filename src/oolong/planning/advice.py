"""Advice on how a plan suits the machine. It says nothing about the results, so the report doesn't repeat it."""

import math
from collections.abc import Iterator
from dataclasses import replace

from oolong.common.progress import format_bytes
from oolong.jobs.base import Job
from oolong.planning.plan import Plan
from oolong.training.hardware import cpu_has_bf16, device_memory
from oolong.training.speed import matmul_rate

WORTHWHILE_SECONDS = 120  # a shorter study gains too little from another precision to mention it


def machine_warnings(plan: Plan, executor: str, workers: int | None = None) -> Iterator[str]:
    """Warn of what may keep a study from finishing here."""
    yield from _memory_warnings(plan, executor, workers)
    hardware = plan.context.hardware
    in_bf16_here = (executor, hardware.device, hardware.precision) == ("local", "cpu", "bf16")
    if not in_bf16_here or _training_seconds(plan) <= WORTHWHILE_SECONDS:
        return
    if matmul_rate(replace(hardware, precision="fp32")) > 2 * matmul_rate(hardware):
        yield "This CPU is slow in bf16, so `precision: fp32` would train much faster."


def _memory_warnings(plan: Plan, executor: str, workers: int | None) -> Iterator[str]:
    """Warn if the largest pending job, with those that run beside it, is estimated not to fit its device."""
    hardware = plan.context.hardware
    study = plan.file.study
    if not (jobs := [job for job in plan.pending() if job.trains]):
        return
    if executor == "local":
        available = float(device_memory(hardware))
    elif hardware.device == "cpu" and study.slurm.memory_gb:
        available = study.slurm.memory_gb * 2**30
    else:
        return  # a login node can't see the memory of the cluster's GPUs
    at_once = plan.context.jobs_per_allocation
    if workers and executor == "local":
        at_once = math.ceil(workers / max(hardware.gpus, 1))
    largest = max(jobs, key=lambda job: job.memory(hardware))
    needed = largest.memory(hardware)
    if needed * min(at_once, len(jobs)) > available:
        remedy = "run fewer at once" if needed <= available else f"try {_memory_remedies(largest, plan)}"
        each = f", with {at_once} jobs at once," if needed <= available else ""
        yield (
            f"'{largest.title}' needs about {format_bytes(needed)} of memory{each} and the {hardware.device} has "
            f"{format_bytes(available)}, so it may not fit; {remedy}."
        )


def speed_suggestions(plan: Plan, executor: str) -> Iterator[str]:
    """Suggest half precision for a new study that `auto` left in fp32. A study under way would have to start again."""
    hardware = plan.context.hardware
    pending = [job for job in plan.pending() if job.trains]
    is_new = len(pending) == sum(job.trains for job in plan.jobs)
    if (executor, hardware.precision, plan.file.study.precision) != ("local", "fp32", "auto") or not is_new:
        return
    if _training_seconds(plan) <= WORTHWHILE_SECONDS:
        return
    if hardware.device == "cpu" and cpu_has_bf16():
        yield "This CPU has bf16 instructions, so `precision: bf16` would train faster."
    if hardware.device == "cuda":
        yield (
            "This GPU has no bf16. `precision: fp16` would train faster, but T5 and many models that were trained in "
            "bf16 overflow in it."
        )


def _training_seconds(plan: Plan) -> float:
    hardware = plan.context.hardware
    return sum(job.cost(hardware).seconds for job in plan.pending() if job.trains and job.memory(hardware))


def _memory_remedies(job: Job, plan: Plan) -> str:
    hardware = plan.context.hardware
    # On a GPU that has bf16, `auto` would have chosen it.
    may_have_bf16 = cpu_has_bf16() if hardware.device == "cpu" else plan.file.study.precision != "auto"
    transfer = getattr(job, "transfer", None)
    untried = {
        "`method: lora`": transfer and transfer.tunes_checkpoint,
        "`precision: bf16`": hardware.precision == "fp32" and may_have_bf16,
        "`gradient_checkpointing: true`": not getattr(job, "gradient_checkpointing", True),
    }
    remedies = [name for name, applies in untried.items() if applies]
    return ", ".join([*remedies, "a lower `max_length` or a smaller model"])
