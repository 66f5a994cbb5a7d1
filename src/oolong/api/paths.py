"""Paths as callers give them."""

import os
from collections.abc import Sequence
from pathlib import Path

from oolong.common.cache import file_digest

PathLike = str | os.PathLike[str]
Texts = PathLike | Sequence[PathLike]


def optional(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)


def paths_of(texts: Texts) -> list[Path]:
    return [Path(texts)] if isinstance(texts, str | os.PathLike) else [*map(Path, texts)]


def named_digests(texts: Texts) -> list[list[str]]:
    """For a record of what was read."""
    return [[path.name, file_digest(path)] for path in paths_of(texts)]
