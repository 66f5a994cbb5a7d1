"""What Slurm's own commands say about the cluster, and about a store's jobs on it."""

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


def ask(*command: str) -> str:
    if not shutil.which(command[0]):
        raise InputError(f"`{command[0]}` is not on the PATH; run this on a Slurm login node")
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise InputError(f"`{command[0]}` failed ({' '.join(done.stderr.split())}); try again when Slurm answers")
    return done.stdout


def has_gpus(partition: str | None) -> bool:
    """Whether the partition, or else the default one, has any."""
    for line in ask("sinfo", "--all", "--noheader", "--format=%P %G").splitlines():
        name, _, resources = line.partition(" ")
        chosen = name.rstrip("*") in partition.split(",") if partition else name.endswith("*")
        if chosen and "gpu" in resources:
            return True
    return False


def array_limit() -> int:
    limits = re.findall(r"(?:MaxArraySize\s*= |max_array_tasks=)(\d+)", ask("scontrol", "show", "config"))
    return max(min(map(int, limits), default=1000), 1)


def remember_submission(store: Store, bundles: dict[str, list[str]]) -> None:
    """Record which of the store's jobs each Slurm id runs."""
    content = {"format": FORMAT, "name": job_name(store), "bundles": bundles}
    write_json(store.root / "slurm" / f"submitted-{time.time_ns()}.json", content)


def job_name(store: Store) -> str:
    return f"oolong-{digest(str(store.root.resolve()))[:10]}"


def submissions(store: Store) -> dict[str, Submission]:
    """Each job's latest submission, by its key."""
    if not (batches := _batches(store)) or not shutil.which("squeue"):
        return {}
    # Ids come round again, so the name must match too.
    names = ",".join({batch["name"] for batch in batches})
    listing = ask("squeue", "--all", "--array", "--noheader", f"--name={names}", "--format=%i %T")
    states = dict(line.split() for line in listing.splitlines())
    return {
        key: Submission(slurm_id, states.get(slurm_id), store.root / "slurm" / f"{slurm_id}_0_log.out")
        for batch in batches
        for slurm_id, keys in batch["bundles"].items()
        for key in keys
    }


def may_be_queued(store: Store) -> bool:
    """Away from the cluster, any job that was submitted and has not ended may be."""
    if shutil.which("squeue"):
        return any(each.state for each in submissions(store).values())
    keys = (key for batch in _batches(store) for keys in batch["bundles"].values() for key in keys)
    return any(store.record(key) is None and store.cause(key) is None for key in keys)


def _batches(store: Store) -> list[dict[str, Any]]:
    return [read_versioned_json(path, FORMAT) for path in sorted(store.root.glob("slurm/submitted-*.json"))]
