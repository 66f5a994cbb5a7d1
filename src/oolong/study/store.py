"""The store: a plain folder in which a job appears whole or not at all."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from oolong.common.errors import InputError
from oolong.common.files import flush_to_disk, write_json, write_text
from oolong.common.progress import say

FORMAT = 1
MANIFEST = "store.json"
_OWN_FOLDERS = ("jobs", "work", "locks", "failures", "parses", "report", "slurm")


@dataclass(frozen=True)
class Store:
    root: Path

    def check_usable(self) -> None:
        """Refuse a folder in which the store's files would replace someone else's."""
        if (self.root / MANIFEST).exists():
            self.manifest()
        elif self.root.exists() and not self.root.is_dir():
            raise InputError(f"{self.root}: this is a file; give --out a folder")
        elif not any((self.root / "jobs").glob("*/record.json")):
            for name in _OWN_FOLDERS:
                if (self.root / name).exists():
                    raise InputError(f"{self.root}: it has a `{name}` that Oolong didn't write; choose another --out")

    def manifest(self) -> dict[str, Any]:
        """The study that was last run here: its runs, each with its labels and its job's key."""
        path = self.root / MANIFEST
        if not path.is_file():
            raise InputError(f"{self.root}: not a store; name the folder that `oolong run` wrote to")
        if (manifest := _read(path)) is None or "runs" not in manifest:
            raise InputError(f"{path}: damaged, or not Oolong's; move it away and run the study again")
        return manifest

    def write_manifest(self, manifest: dict[str, Any]) -> None:
        write_json(self.root / MANIFEST, {"format": FORMAT, **manifest}, indent=None)

    def folder(self, key: str) -> Path:
        return self.root / "jobs" / key

    def record(self, key: str) -> dict[str, Any] | None:
        """None unless the job is finished."""
        return _read(self.folder(key) / "record.json")

    def is_done(self, key: str) -> bool:
        return self.record(key) is not None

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
        if not self.work(key).exists():
            return False
        try:
            with self._lock(key).acquire(blocking=False):
                return False
        except Timeout:
            return True

    @contextmanager
    def claim(self, key: str) -> Iterator[None]:
        """Be the only process that works on this job."""
        lock = self._lock(key)
        try:
            lock.acquire(timeout=1)
        except Timeout:
            say(f"Waiting for another process that is running job {key}.")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def begin(self, key: str) -> Path:
        """An empty folder for the job's output."""
        self.failure(key).unlink(missing_ok=True)
        out = self.work(key) / "out"
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir(parents=True)
        return out

    def finish(self, key: str, record: dict[str, Any]) -> None:
        out, folder = self.work(key) / "out", self.folder(key)
        for path in out.rglob("*"):
            if path.is_file():
                flush_to_disk(path)
        write_json(out / "record.json", {"format": FORMAT, "key": key, **record})
        folder.parent.mkdir(exist_ok=True)
        if folder.exists():  # its record is damaged, or the job would not have run
            folder.rename(self.work(key) / "damaged")
        out.rename(folder)
        shutil.rmtree(self.work(key), ignore_errors=True)

    def _lock(self, key: str) -> FileLock:
        return FileLock(self.root / "locks" / f"{key}.lock")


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
