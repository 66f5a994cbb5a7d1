"""Atomic writes, so that an interruption never leaves a partial file, and reading of versioned JSON files."""

import json
import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from oolong.common.errors import InputError, as_os_error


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
            yield temporary
            if durable:
                flush_to_disk(temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def check_empty(out: Path) -> None:
    """Check, before any work is done, that an output folder is empty or absent, and that it can be written."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists already; move it, or choose another --out")
    out.parent.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryDirectory(dir=out.parent).cleanup()


@contextmanager
def atomic_folder(out: Path) -> Iterator[Path]:
    """Yield a temporary folder that is renamed to `out` if the block succeeds."""
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=f".{out.name}") as temporary:
        folder = Path(temporary) / "model"
        folder.mkdir()
        with _writing(out):
            yield folder
        folder.replace(out)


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
