"""Record which files a study's jobs were made from, and find those that have been edited since.

A file that is absent or can't be read doesn't count as edited, since the store may have been copied without it.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from oolong.common.cache import file_digest
from oolong.store.records import Inputs


def describe_inputs(files: Sequence[tuple[Path, str]], base: Path, store: Path) -> Inputs:
    """Describe these files and their hashes for the manifest. `base` is the folder of the study file."""

    def name(path: Path) -> str:
        folder = next((folder for folder in (base, base.resolve()) if path.is_relative_to(folder)), None)
        return str(path.relative_to(folder) if folder else path)

    return {
        "base": str(base.resolve()),
        "base_from_store": os.path.relpath(base.resolve(), store.resolve()),
        "files": [{"path": name(path), "digest": content} for path, content in files],
    }


def edited_inputs(inputs: Inputs, store: Path) -> dict[int, Path]:
    """Return the files whose content has changed, by their positions in `inputs`."""
    base = _current_base(inputs, store)
    edited = {}
    for position, file in enumerate(inputs["files"]):
        path = base / file["path"]
        if _is_readable(path) and file_digest(path) != file["digest"]:
            edited[position] = path
    return edited


def _current_base(inputs: Inputs, store: Path) -> Path:
    """Return where the study's files are now: beside the store if they moved with it, or else where they were."""

    def files_found(base: Path) -> int:
        return sum(_is_readable(base / file["path"]) for file in inputs["files"])

    beside_store = (store.resolve() / inputs["base_from_store"]).resolve()
    return max(beside_store, Path(inputs["base"]), key=files_found)


def _is_readable(path: Path) -> bool:
    return os.access(path, os.R_OK) and path.is_file()
