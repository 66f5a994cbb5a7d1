"""The store: a plain folder in which a job appears whole or not at all."""

import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from oolong.common.errors import InputError
from oolong.common.files import flush_to_disk, write_json, write_text
from oolong.common.progress import log

FORMAT = 1
MANIFEST = "store.json"
_OWN_FOLDERS = ("jobs", "work", "locks", "failures", "parses", "report", "slurm")


@dataclass(frozen=True)
class JobFiles:
    """What a kind of job's files are for, which decides whether `oolong prune` may delete them."""

    is_result: bool = False  # the report reads them; otherwise only later jobs do
    kept_model: str | None = None  # the folder of a model that is kept for the user, who may move it away
    shared_folder: str | None = None  # a cache in the store's root that all jobs of this kind fill


@dataclass(frozen=True)
class Store:
    root: Path

    def check_usable(self) -> None:
        """Refuse a folder in which the store's files would replace someone else's."""
        has_jobs = any((self.root / "jobs").glob("*/record.json"))
        if (self.root / MANIFEST).exists():
            if _read(self.root / MANIFEST) or not has_jobs:  # beside finished jobs, a damaged one is written again
                self.manifest()
        elif self.root.exists() and not self.root.is_dir():
            raise InputError(f"{self.root}: this is a file; give --out a folder")
        elif not has_jobs:
            for name in _OWN_FOLDERS:
                if (self.root / name).exists():
                    raise InputError(f"{self.root}: it has a `{name}` that Oolong didn't write; choose another --out")

    def manifest(self) -> dict[str, Any]:
        """The study that was last run here: its runs, each with its labels and its job's key."""
        path = self.root / MANIFEST
        if not path.is_file():
            raise InputError(f"{self.root}: not a store; name the folder that `oolong run` wrote to")
        if (manifest := _read(path)) is None or "runs" not in manifest:
            raise InputError(f"{path}: damaged, or not Oolong's; run the study again, or choose another --out")
        return manifest

    def write_manifest(self, manifest: dict[str, Any]) -> None:
        write_json(self.root / MANIFEST, {"format": FORMAT, **manifest}, indent=None)

    def folder(self, key: str) -> Path:
        return self.root / "jobs" / key

    def record(self, key: str) -> dict[str, Any] | None:
        """None unless the job is finished."""
        return _read(self.folder(key) / "record.json")

    def is_done(self, key: str) -> bool:
        """Whether it has its record, and every file at the size that was recorded."""
        record, folder = self.record(key), self.folder(key)
        with suppress(FileNotFoundError, NotADirectoryError):
            sizes = (record or {}).get("files", {})
            return record is not None and all((folder / name).stat().st_size == size for name, size in sizes.items())
        return False

    def wanted(self, manifest: dict[str, Any]) -> set[str]:
        """The runs that are not done, and all the jobs behind them."""
        found = {run["key"] for run in manifest["runs"] if not self.is_done(run["key"])}
        for job in reversed(manifest["jobs"]):
            found.update(job["needs"] if job["key"] in found else ())
        return found

    def unfinished(self, manifest: dict[str, Any]) -> set[str]:
        return {key for key in self.wanted(manifest) if not self.is_done(key)}

    def work(self, key: str) -> Path:
        """Where an unfinished job keeps its checkpoints."""
        return self.root / "work" / key

    def failure(self, key: str) -> Path:
        return self.root / "failures" / f"{key}.log"

    def cause(self, key: str) -> str | None:
        """Why a job failed, if it did."""
        log = self.failure(key)
        return log.read_text("utf-8").partition("\n")[0] if log.exists() else None

    def fail(self, key: str, cause: str, details: str = "") -> None:
        write_text(self.failure(key), f"{' '.join(cause.split())}\n\n{details}")

    def is_begun(self, key: str) -> bool:
        return self.work(key).exists() and not self.failure(key).exists()

    def is_running(self, key: str) -> bool:
        return self.work(key).exists() and _is_held(self._lock(key))

    def is_in_use(self) -> bool:
        return any(_is_held(self._lock(path.stem)) for path in self.root.glob("locks/run-*.lock"))

    def locked(self) -> FileLock:
        """To hold while pruning, or writing the report."""
        return self._lock("store")

    @contextmanager
    def using(self) -> Iterator[None]:
        """Keep the store from being pruned. Any number of runs can use it at once."""
        lock = self._lock(f"run-{uuid.uuid4().hex}")
        with self.locked():
            lock.acquire()
        try:
            yield
        finally:
            lock.release()
            Path(lock.lock_file).unlink(missing_ok=True)

    @contextmanager
    def claim(self, key: str) -> Iterator[None]:
        """Be the only process that works on this job."""
        lock = self._lock(key)
        try:
            lock.acquire(timeout=1)
        except Timeout:
            log(f"Waiting for another process that is running job {key}.")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def begin(self, key: str) -> Path:
        """An empty folder for the job's output."""
        self.failure(key).unlink(missing_ok=True)
        out = self.work(key) / "out"
        for scrap in (out, self.work(key) / "replaced", *self.work(key).glob(".*")):
            shutil.rmtree(scrap) if scrap.is_dir() else scrap.unlink(missing_ok=True)
        out.mkdir(parents=True)
        return out

    def finish(self, key: str, record: dict[str, Any], roles: JobFiles) -> None:
        out, folder = self.work(key) / "out", self.folder(key)
        files = {path.relative_to(out).as_posix(): path for path in sorted(out.rglob("*")) if path.is_file()}
        for path in files.values():
            flush_to_disk(path)
        # No score rests on a loss curve or a kept model, so the user may move them away.
        spare = ("curve.parquet", f"{roles.kept_model}/") if roles.kept_model else ("curve.parquet",)
        sizes = {name: path.stat().st_size for name, path in files.items() if not name.startswith(spare)}
        write_json(out / "record.json", {"format": FORMAT, "key": key, **record, "files": sizes})
        folder.parent.mkdir(exist_ok=True)
        if folder.exists():  # it was damaged or pruned, or the job would not have run
            for path in (path for path in folder.rglob("*") if path.is_file()):
                if not (kept := out / path.relative_to(folder)).exists():  # the user's own
                    kept.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(path, kept)
            folder.rename(self.work(key) / "replaced")
        out.rename(folder)
        shutil.rmtree(self.work(key), ignore_errors=True)

    def _lock(self, key: str) -> FileLock:
        return FileLock(self.root / "locks" / f"{key}.lock")


def _is_held(lock: FileLock) -> bool:
    try:
        with lock.acquire(blocking=False):
            return False
    except Timeout:
        return True


def _read(path: Path) -> dict[str, Any] | None:
    try:
        content = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        return None
    if content["format"] > FORMAT:
        raise InputError(f"{path}: written in format {content['format']} by a newer Oolong; upgrade to open it")
    return content
