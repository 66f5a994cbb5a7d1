"""A per-user cache of small facts that are slow to establish. Deleting it loses nothing."""

import contextlib
import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import platformdirs

from oolong.common.files import write_json
from oolong.common.hashing import digest
from oolong.common.versions import RESULT_VERSIONS, VERSION

LARGE_FILE = 8 << 20


def cache_folder() -> Path:
    return Path(os.environ.get("OOLONG_CACHE") or platformdirs.user_cache_dir("oolong"))


def disk_cached(key: object, compute: Callable[[], Any], valid: Callable[[Any], bool] = lambda _: True) -> Any:
    """The JSON value of `compute()`, which `key` must determine."""
    path = cache_folder() / f"{digest(key, VERSION, RESULT_VERSIONS)}.json"
    with contextlib.suppress(OSError, ValueError):
        if valid(value := json.loads(path.read_bytes())):
            return value
    value = json.loads(json.dumps(compute()))
    with contextlib.suppress(OSError):  # a read-only home costs time, nothing else
        write_json(path, value, indent=None)
    return value


def file_digest(path: Path) -> str:
    """A hash of a file's content. A large file is read again only once it has been touched."""

    def compute() -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:20]

    stat = path.stat()
    if stat.st_size < LARGE_FILE:
        return compute()
    identity = [str(path.resolve()), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
    return str(disk_cached(identity, compute))
