"""Atomic writes, so that an interruption never leaves a partial file, and reading of versioned JSON files."""

import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from oolong.common.errors import InputError, as_os_error

UNFINISHED = "oolong-unfinished"  # the name, or the suffix, of the folder in which an output folder is written


@contextmanager
def atomic_write(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds.

    `durable` waits until the data is on the disk. It can be turned off for a file that can be recomputed.
    """
    if path.is_char_device() or path.is_fifo():  # such as /dev/null, which must not be replaced by a regular file
        yield path
        return
    path = path.resolve() if path.is_symlink() else path
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        with _writing(path):
            temporary.touch()
            mode = temporary.stat().st_mode
            yield temporary
            _set_mode(temporary, mode)
            if durable:
                flush_to_disk(temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def check_empty(out: Path) -> None:
    """Check, before any work is done, that an output folder is empty or absent, and that it can be written."""
    _refuse_contents(out)
    place = _unfinished_folder(out.resolve()).parent
    place.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=place).close()


@contextmanager
def atomic_folder(out: Path) -> Iterator[Path]:
    """Yield a temporary folder whose content becomes that of `out` if the block succeeds.

    A new `out` appears at once. An empty one is filled, not replaced, since it may be a link's target, a mount point or
    a shell's current folder. The temporary folder is visible, and the next call removes one that a kill left.
    """
    target = out.resolve()
    unfinished = _unfinished_folder(target)
    unfinished.mkdir(parents=True, exist_ok=True)
    lock = FileLock(unfinished / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"{out}: another process is writing it; wait, or choose another --out") from None
    try:
        folder = unfinished / "new"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        with _writing(out):
            yield folder
        follow_umask(folder)
        _refuse_contents(out)
        if target.exists():
            for path in list(folder.iterdir()):
                shutil.move(path, target)
        else:
            folder.rename(target)
    finally:
        lock.release()
        shutil.rmtree(unfinished, ignore_errors=True)


def follow_umask(folder: Path) -> None:
    """Let whoever may read a new folder read its files. safetensors makes them private, whatever the umask."""
    mode = folder.stat().st_mode & 0o666
    for path in folder.rglob("*"):
        if path.is_file() and not path.is_symlink():
            _set_mode(path, mode)


def _set_mode(path: Path, mode: int) -> None:
    with suppress(PermissionError):  # some file systems, such as FAT, have no modes
        path.chmod(mode & 0o777)


def _unfinished_folder(out: Path) -> Path:
    """It is on the same file system as `out`, so that its files can be renamed into place."""
    return out / UNFINISHED if out.is_dir() else out.with_name(f"{out.name}.{UNFINISHED}")


def _refuse_contents(out: Path) -> None:
    ignored = {UNFINISHED, "lost+found"}  # a newly formatted disk has the latter
    if out.exists() and (not out.is_dir() or any(path.name not in ignored for path in out.iterdir())):
        raise InputError(f"{out} exists already; move it, or choose another --out")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    """Turn a failed write that names no file, whichever library reports it, into an OSError that names `path`."""
    try:
        yield
    except Exception as error:
        if getattr(error, "filename", None) or not (failure := as_os_error(error, path)):
            raise
        raise failure from error


def flush_to_disk(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: object, *, indent: int | None = 1) -> None:
    write_text(path, json.dumps(value, indent=indent, ensure_ascii=False, allow_nan=False) + "\n")


def read_versioned_json(path: Path, newest: int) -> dict[str, Any]:
    """Read a JSON object, and check that its `format` number is at most `newest`."""
    try:
        content = dict(json.loads(path.read_bytes()))
        version = int(content["format"])
    except (ValueError, TypeError, KeyError):
        raise InputError(f"{path}: damaged; copy it again, or move it away") from None
    if version > newest:
        raise InputError(f"{path}: written in format {version} by a newer Oolong; upgrade to open it")
    return content
