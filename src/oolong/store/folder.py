"""`Store`: a plain folder in which each job's output appears completely or not at all.

- `store.json` is the manifest of the study that was last run here.
- `jobs/KEY/` holds a finished job's files and its `record.json`.
- `work/KEY/` holds an unfinished job's checkpoints, and its output until that is renamed into `jobs/`.
- `failures/KEY.log` holds the cause of a failure on its first line, and then any traceback.
- `locks/` lets several processes share the store.
"""

import json
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from oolong.common.errors import InputError
from oolong.common.files import flush_to_disk, follow_umask, write_json, write_text
from oolong.common.progress import log
from oolong.common.versions import result_version
from oolong.store.inputs import edited_inputs
from oolong.store.migrations.stores import migrate_manifest, migrate_record
from oolong.store.records import FINETUNE, Manifest, Record

FORMAT = 2
MANIFEST = "store.json"
PARSES = "parses"  # the cache of trees that all parse jobs fill
NAMED_FILES = 3  # the most edited files that a message names
_OWN_FOLDERS = ("jobs", "work", "locks", "failures", PARSES, "report", "slurm")


@dataclass(frozen=True)
class Store:
    """The folder of a study's results. Its methods identify a job by its key."""

    root: Path

    def check_usable(self) -> None:
        """Raise `InputError` if the store's files would replace files that Oolong didn't write."""
        has_jobs = any((self.root / "jobs").glob("*/record.json"))
        if (self.root / MANIFEST).exists():
            if _read_json(self.root / MANIFEST) or not has_jobs:  # a damaged manifest beside finished jobs is rewritten
                self.manifest()
        elif self.root.exists() and not self.root.is_dir():
            raise InputError(f"{self.root}: this is a file; give --out a folder")
        elif not has_jobs and (taken := [name for name in _OWN_FOLDERS if (self.root / name).exists()]):
            raise InputError(f"{self.root}: it has a `{taken[0]}` that Oolong didn't write; choose another --out")

    def manifest(self) -> Manifest:
        """Return the description of the study last run here: its jobs, and its runs with their labels and keys."""
        path = self.root / MANIFEST
        if not path.is_file():
            raise InputError(f"{self.root}: not a store; name the folder that `oolong run` wrote to")
        if (manifest := _read_json(path)) is None or "runs" not in manifest:
            raise InputError(f"{path}: damaged, or not Oolong's; run the study again, or choose another --out")
        return migrate_manifest(manifest, self.record)

    def write_manifest(self, manifest: Manifest) -> None:
        write_json(self.root / MANIFEST, {"format": FORMAT, **manifest}, indent=None)

    def folder(self, key: str) -> Path:
        """Return the folder of a finished job's files."""
        return self.root / "jobs" / key

    def record(self, key: str) -> Record | None:
        """Return the job's record, or None if it has not finished."""
        record = _read_json(self.folder(key) / "record.json")
        return migrate_record(record) if record else None

    def records(self, having: str = "record.json") -> Iterator[Record]:
        """Yield the record of every finished job, of any study, that has a file of this name."""
        return filter(None, (self.record(path.parent.name) for path in sorted(self.root.glob(f"jobs/*/{having}"))))

    def is_done(self, key: str) -> bool:
        """Return whether the job has a record, and each of its files still has the recorded size."""
        if record := self.record(key):
            with suppress(FileNotFoundError, NotADirectoryError):
                return all((self.folder(key) / name).stat().st_size == size for name, size in record["files"].items())
        return False

    def stale(self, manifest: Manifest) -> dict[str, list[str]]:
        """Return the manifest's finished jobs that are stale, by key, each with its input files that were edited.

        A job that has no such file is stale because its code has since been fixed.
        """
        edited = edited_inputs(manifest["inputs"], self.root) if "inputs" in manifest else {}
        stale = {}
        for job in manifest["jobs"]:
            files = [str(edited[position]) for position in job.get("inputs", []) if position in edited]
            if (record := self.record(job["key"])) and (files or is_outdated(record)):
                stale[job["key"]] = files
        return stale

    def required(self, manifest: Manifest) -> set[str]:
        """Return the keys of the unfinished runs and of all their dependencies, finished or not."""
        keys = {run["key"] for run in manifest["runs"] if not self.is_done(run["key"])}
        for job in reversed(manifest["jobs"]):
            if job["key"] in keys:
                keys.update(job["needs"])
        return keys

    def unfinished(self, manifest: Manifest) -> set[str]:
        """Return the keys of the jobs that still have to run."""
        return {key for key in self.required(manifest) if not self.is_done(key)}

    def work(self, key: str) -> Path:
        """Return the folder in which an unfinished job keeps its checkpoints."""
        return self.root / "work" / key

    def failure_log(self, key: str) -> Path:
        return self.root / "failures" / f"{key}.log"

    def cause(self, key: str) -> str | None:
        """Return why the job failed, or None if it didn't."""
        path = self.failure_log(key)
        return path.read_text("utf-8").partition("\n")[0] if path.exists() else None

    def fail(self, key: str, cause: str, details: str = "") -> None:
        write_text(self.failure_log(key), f"{' '.join(cause.split())}\n\n{details}")

    def has_started(self, key: str) -> bool:
        return self.work(key).exists() and not self.failure_log(key).exists()

    def is_running(self, key: str) -> bool:
        return self.work(key).exists() and _is_held(self._lock(key))

    def is_in_use(self) -> bool:
        """Return whether any process is inside `using`."""
        return any(_is_held(self._lock(path.stem)) for path in self.root.glob("locks/run-*.lock"))

    def locked(self) -> FileLock:
        """Return the store-wide lock, which is held while pruning or writing the report."""
        return self._lock("store")

    @contextmanager
    def using(self) -> Iterator[None]:
        """Keep the store from being pruned. Any number of processes can use it at once."""
        lock = self._lock(f"run-{uuid.uuid4().hex}")
        with self.locked():
            lock.acquire()
        try:
            yield
        finally:
            lock.release()
            Path(lock.lock_file).unlink(missing_ok=True)

    def claim(self, key: str) -> AbstractContextManager[object]:
        """Wait for the job's lock and take it. Use the result in a `with` statement, which releases the lock."""
        lock = self._lock(key)
        try:
            return lock.acquire(timeout=1)
        except Timeout:
            log(f"Waiting for another process that is running job {key}.")
            return lock.acquire()

    def begin(self, key: str) -> Path:
        """Clear an earlier attempt's failure and partial output, but not its checkpoints. Return the output folder."""
        self.failure_log(key).unlink(missing_ok=True)
        out = self.work(key) / "out"
        for leftover in (out, self.work(key) / "replaced", *self.work(key).glob(".*")):
            if leftover.is_dir():
                shutil.rmtree(leftover)
            else:
                leftover.unlink(missing_ok=True)
        out.mkdir(parents=True)
        return out

    def finish(self, key: str, record: Mapping[str, Any]) -> None:
        """Write the job's record, and move its output into `jobs/` with one atomic rename."""
        out = self.work(key) / "out"
        folder = self.folder(key)
        files = {path.relative_to(out).as_posix(): path for path in sorted(out.rglob("*")) if path.is_file()}
        follow_umask(out)
        for path in files.values():
            flush_to_disk(path)
        # No score depends on a loss curve or a kept model, so the job stays done if the user moves them away.
        optional = ("curve.parquet", "model/") if record["kind"] == FINETUNE.name else ("curve.parquet",)
        sizes = {name: path.stat().st_size for name, path in files.items() if not name.startswith(optional)}
        write_json(out / "record.json", {"format": FORMAT, "key": key, **record, "files": sizes})
        folder.parent.mkdir(exist_ok=True)
        if folder.exists():  # it was damaged or pruned, or the job would not have run
            for path in folder.rglob("*"):
                copy = out / path.relative_to(folder)
                if path.is_file() and not copy.exists():  # a file that the user put there
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(path, copy)
            folder.rename(self.work(key) / "replaced")
        out.rename(folder)
        shutil.rmtree(self.work(key), ignore_errors=True)

    def _lock(self, key: str) -> FileLock:
        return FileLock(self.root / "locks" / f"{key}.lock")


def stale_message(count: int, edited: Iterable[str] = ()) -> str:
    remedy = "They stay on disk, and `oolong run` computes what has changed."
    return f"{count:,} finished jobs are stale: {stale_cause(edited)}. {remedy}"


def stale_cause(edited: Iterable[str]) -> str:
    """Say why some jobs are stale, given their edited input files."""
    files = list(dict.fromkeys(edited))
    if not files:
        return "the code that computed them has since been fixed"
    others = f" and {len(files) - NAMED_FILES:,} more" if len(files) > NAMED_FILES else ""
    return f"input files have since been edited ({', '.join(files[:NAMED_FILES])}{others})"


def is_outdated(record: Record) -> bool:
    """Return whether the job, or one that it depends on, was computed by code that has since been fixed."""
    return any(version < result_version(kind) for kind, version in record["versions"].items())


def _is_held(lock: FileLock) -> bool:
    with suppress(Timeout), lock.acquire(blocking=False):
        return False
    return True


def _read_json(path: Path) -> dict[str, Any] | None:
    """Return a manifest or a record, or None if it is missing or damaged. A newer format raises `InputError`."""
    try:
        content = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        return None
    if content["format"] > FORMAT:
        raise InputError(f"{path}: written in format {content['format']} by a newer Oolong; upgrade to open it")
    return content
