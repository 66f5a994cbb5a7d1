"""Queries Slurm about the cluster, and records and looks up what a store has submitted to it."""

import re
import shutil
import subprocess
import time
from pathlib import Path
from typing import Any, NamedTuple

from oolong.common.errors import InputError
from oolong.common.files import read_versioned_json, write_json
from oolong.common.hashing import digest
from oolong.store.folder import Store

FORMAT = 1


class Submission(NamedTuple):
    id: str
    state: str | None  # as squeue gives it; None once it has left the queue
    log: Path


def _query(*command: str) -> str:
    """Run a Slurm command, and return its output."""
    if not shutil.which(command[0]):
        raise InputError(f"`{command[0]}` is not on the PATH; run this on a Slurm login node")
    process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode:
        raise InputError(f"`{command[0]}` failed ({' '.join(process.stderr.split())}); try again when Slurm answers")
    return process.stdout


def has_gpus(partition: str | None) -> bool:
    """Return whether the partition, or else the default partition, has any GPUs."""
    for line in _query("sinfo", "--all", "--noheader", "--format=%P %G").splitlines():
        name, _, resources = line.partition(" ")
        chosen = name.rstrip("*") in partition.split(",") if partition else name.endswith("*")
        if chosen and "gpu" in resources:
            return True
    return False


def array_limit() -> int:
    """Return the largest job array that the cluster accepts."""
    limits = re.findall(r"(?:MaxArraySize\s*= |max_array_tasks=)(\d+)", _query("scontrol", "show", "config"))
    return max(min(map(int, limits), default=1000), 1)


def record_submission(store: Store, bundles: dict[str, list[str]]) -> None:
    """Record the job keys that each Slurm id runs."""
    content = {"format": FORMAT, "name": job_name(store), "bundles": bundles}
    write_json(store.root / "slurm" / f"submitted-{time.time_ns()}.json", content)


def job_name(store: Store) -> str:
    """Return the Slurm job name that all of this store's submissions share."""
    return f"oolong-{digest(str(store.root.resolve()))[:10]}"


def submissions(store: Store) -> dict[str, Submission]:
    """Return each job's latest submission, by its key. The result is empty on a machine without `squeue`."""
    if not (batches := _batches(store)) or not shutil.which("squeue"):
        return {}
    # Slurm reuses its ids, so the job name must match too.
    names = ",".join({batch["name"] for batch in batches})
    listing = _query("squeue", "--all", "--array", "--noheader", f"--name={names}", "--format=%i %T")
    states = dict(line.split() for line in listing.splitlines())
    logs = store.root / "slurm"
    ids = _slurm_ids(batches).items()
    return {key: Submission(slurm_id, states.get(slurm_id), logs / f"{slurm_id}_0_log.out") for key, slurm_id in ids}


def may_be_queued(store: Store) -> bool:
    """Return whether any of the store's jobs may be in Slurm's queue.

    On a machine without `squeue`, any submitted job that has neither finished nor failed counts.
    """
    if shutil.which("squeue"):
        return any(submission.state for submission in submissions(store).values())
    return any(store.record(key) is None and store.cause(key) is None for key in _slurm_ids(_batches(store)))


def _slurm_ids(batches: list[dict[str, Any]]) -> dict[str, str]:
    """Return the latest Slurm id of each job, by its key."""
    return {key: slurm_id for batch in batches for slurm_id, keys in batch["bundles"].items() for key in keys}


def _batches(store: Store) -> list[dict[str, Any]]:
    """Return what `record_submission` has written, oldest first."""
    return [read_versioned_json(path, FORMAT) for path in sorted(store.root.glob("slurm/submitted-*.json"))]
