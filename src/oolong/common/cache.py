"""A per-user disk cache of small values that are slow to compute. It is safe to delete."""

import contextlib
import hashlib
import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import platformdirs

from oolong.common.files import write_json
from oolong.common.hashing import Hash, digest
from oolong.common.versions import RESULT_VERSIONS, VERSION

LARGE_FILE_BYTES = 8 << 20


def cache_folder() -> Path:
    return Path(os.environ.get("OOLONG_CACHE") or platformdirs.user_cache_dir("oolong"))


def disk_cached(key: object, compute: Callable[[], Any], valid: Callable[[Any], bool] = lambda _: True) -> Any:
    """Return the result of `compute()` after a round trip through JSON, from the cache if possible.

    `key` must cover everything that the result depends on. A cached value that fails `valid` is computed again.
    """
    path = cache_folder() / f"{digest(key, VERSION, RESULT_VERSIONS)}.json"
    with contextlib.suppress(OSError, ValueError):
        if valid(value := json.loads(path.read_bytes())):
            return value
    value = json.loads(json.dumps(compute()))
    with contextlib.suppress(OSError):  # with a read-only cache folder, the value is computed every time
        write_json(path, value, indent=None)
    return value


def file_digest(path: Path) -> str:
    """Return a hash of a file's content. A large file's hash is cached until its size, inode or timestamps change."""

    def compute() -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:20]

    stat = path.stat()
    if stat.st_size < LARGE_FILE_BYTES:
        content = compute()
    else:
        identity = [str(path.resolve()), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
        content = disk_cached(identity, compute)
    return Hash.of_files(content, {path.absolute(): content})


def named_digests(paths: Iterable[Path]) -> list[list[str]]:
    """Return [file name, content hash] for each file, to record which inputs a model was made from."""
    return [[path.name, file_digest(path)] for path in paths]
