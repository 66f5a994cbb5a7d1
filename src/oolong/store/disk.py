"""Measures a store's disk use by category, and deletes the categories that the user names."""

import re
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from oolong.common.errors import InputError, unknown_name
from oolong.store.folder import PARSES, Store
from oolong.store.records import FINETUNE, LEXICON, PARSE, REORDER, SHIFT

# The categories of content, with the descriptions that `oolong disk` prints.
PROTECTED = {
    "results": "this study's records, predictions, curves and shifted text",
    "needed": "the inputs and checkpoints of its unfinished runs",
    "other": "the report, logs, and any files of your own",
}
PRUNABLE = {
    "intermediate": "tokens, parse trees, and pretrained and repaired models; recomputed if a new run needs them",
    "models": "fine-tuned models that were kept",
    "earlier": "jobs and checkpoints that the study last run here doesn't use",
    "leftovers": "temporary files left by interrupted jobs",
}
_KEY = re.compile(r"[0-9a-f]{20}")
_READ_BY_REPORT = ("record.json", "curve.parquet")
_RESULT_KINDS = {kind.name for kind in (FINETUNE, SHIFT, REORDER, LEXICON)}  # all of these jobs' files are results


def measure(store: Store) -> dict[str, dict[str, Any]]:
    """Return each category's `bytes`, whether it is `prunable`, and what it `holds`."""
    sizes = dict.fromkeys(PROTECTED | PRUNABLE, 0)
    runs = 0
    for kind, path in _categorize(store):
        sizes[kind] += _size(path)
        if kind == "earlier" and any(path.rglob("predictions.parquet")):
            runs += 1
    sizes["other"] = max(_size(store.root) - sum(sizes.values()), 0)
    contents = PROTECTED | PRUNABLE | {"earlier": f"{PRUNABLE['earlier']}; finished runs among them: {runs:,}"}
    return {kind: {"bytes": sizes[kind], "prunable": kind in PRUNABLE, "holds": contents[kind]} for kind in sizes}


def check_prunable(kinds: Collection[str]) -> None:
    if unknown := [kind for kind in kinds if kind not in PRUNABLE]:
        raise unknown_name("kind to prune", unknown[0], PRUNABLE)


def prune(store: Store, kinds: Collection[str], may_be_queued: Callable[[Store], bool]) -> int:
    """Delete these categories, and return the number of bytes freed.

    It raises `InputError` while a study is running in the store, or if `may_be_queued(store)` is true.
    """
    check_prunable(kinds)
    if (unreachable := store.manifest().get("unreachable")) and "earlier" in kinds:
        problem = f"{unreachable[0]} was unreachable in the last run, so its finished jobs would count as `earlier`"
        raise InputError(f"{store.root}: {problem}; run the study again first")
    with store.locked():
        if store.is_in_use() or may_be_queued(store):
            raise InputError(f"{store.root}: a study is running, or may be queued on Slurm; prune when it has ended")
        paths = [path for kind, path in _categorize(store) if kind in kinds]
        freed = sum(map(_size, paths))
        for path in paths:
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
    return freed


def _categorize(store: Store) -> Iterator[tuple[str, Path]]:
    """Yield (category, path) for the files and folders that jobs wrote."""
    manifest = store.manifest()
    kinds = {job["key"]: job["kind"] for job in manifest["jobs"]}
    needed = store.required(manifest)
    for folder in _key_folders(store.root / "jobs"):
        if folder.name not in kinds:
            yield "earlier", folder
            continue
        written = {Path(name).parts[0] for name in (store.record(folder.name) or {}).get("files", ())}
        for path in folder.iterdir():
            if kinds[folder.name] == FINETUNE.name and path.name == "model":
                yield "models", path
            elif kinds[folder.name] in _RESULT_KINDS or path.name in _READ_BY_REPORT:
                yield "results", path
            elif path.name in written:
                yield "needed" if folder.name in needed else "intermediate", path
    for folder in _key_folders(store.root / "work"):
        if store.is_done(folder.name):
            yield "leftovers", folder
        elif folder.name in needed:
            yield "needed", folder
        else:
            yield "leftovers" if folder.name in kinds else "earlier", folder
    needs_trees = any(kinds[key] == PARSE.name for key in needed)
    for folder in _key_folders(store.root / PARSES):
        yield "needed" if needs_trees else "intermediate", folder


def _key_folders(folder: Path) -> list[Path]:
    """Return the subfolders that are named like a job key."""
    return [path for path in sorted(folder.glob("*")) if _KEY.fullmatch(path.name) and path.is_dir()]


def _size(path: Path) -> int:
    total = 0
    for entry in (path, *path.rglob("*")):
        with suppress(FileNotFoundError):  # a running job has moved it
            total += 0 if entry.is_dir() else entry.lstat().st_size
    return total
