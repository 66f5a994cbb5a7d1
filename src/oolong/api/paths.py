"""Paths as callers give them."""

import os
from pathlib import Path

PathLike = str | os.PathLike[str]


def optional(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)
