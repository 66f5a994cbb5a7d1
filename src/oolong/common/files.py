"""Writing files so that they appear whole or not at all."""

import json
import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from oolong.common.errors import InputError


@contextmanager
def atomic_write(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block has succeeded.

    A file that can be made again need not be `durable`, which waits for the disk.
    """
    if path.is_char_device() or path.is_fifo():  # such as /dev/null, which must stay what it is
        yield path
        return
    path = path.resolve() if path.is_symlink() else path
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        yield scratch
        if durable:
            flush_to_disk(scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def check_empty(out: Path) -> None:
    """Refuse, before any work is done, a folder that has files or can't be written."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists already; move it, or choose another --out")
    out.parent.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryDirectory(dir=out.parent).cleanup()


@contextmanager
def atomic_folder(out: Path) -> Iterator[Path]:
    """Yield a scratch folder that becomes `out` once the block has succeeded."""
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=f".{out.name}") as scratch:
        folder = Path(scratch) / "model"
        folder.mkdir()
        yield folder
        folder.replace(out)


def flush_to_disk(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: object, *, indent: int | None = 1) -> None:
    write_text(path, json.dumps(value, indent=indent, ensure_ascii=False, allow_nan=False) + "\n")


def read_versioned_json(path: Path, newest: int) -> dict[str, Any]:
    """A JSON object whose `format` this Oolong can read."""
    try:
        content = dict(json.loads(path.read_bytes()))
        version = int(content["format"])
    except (ValueError, TypeError, KeyError):
        raise InputError(f"{path}: damaged; copy it again, or move it away") from None
    if version > newest:
        raise InputError(f"{path}: written in format {version} by a newer Oolong; upgrade to open it")
    return content
