"""What takes the space in a store, and deleting the kinds that the user names."""

import re
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from oolong.common.errors import InputError, unknown_name
from oolong.store.folder import JobFiles, Store

KEPT = {
    "results": "this study's records, predictions, curves and shifted text",
    "needed": "what its unfinished runs start from, and their checkpoints",
    "other": "the report, logs, and any files of your own",
}
PRUNABLE = {
    "intermediate": "tokens, trees, and pretrained and repaired models; made again if a new run needs them",
    "models": "fine-tuned models that were kept",
    "earlier": "jobs and checkpoints that the study last run here doesn't use",
    "leftovers": "scraps of interrupted work",
}
_KEY = re.compile(r"[0-9a-f]{20}")
_REPORTED = ("record.json", "curve.parquet")


def measure(store: Store, files: Mapping[str, JobFiles]) -> dict[str, dict[str, Any]]:
    sizes, runs = dict.fromkeys(KEPT | PRUNABLE, 0), 0
    for kind, path in _sorted_out(store, files):
        sizes[kind] += _size(path)
        runs += kind == "earlier" and (path / "predictions.parquet").exists()
    sizes["other"] = max(_size(store.root) - sum(sizes.values()), 0)
    about = KEPT | PRUNABLE | {"earlier": f"{PRUNABLE['earlier']}; finished runs among them: {runs:,}"}
    return {kind: {"bytes": sizes[kind], "prunable": kind in PRUNABLE, "holds": about[kind]} for kind in sizes}


def check_prunable(kinds: Collection[str]) -> None:
    for kind in (kind for kind in kinds if kind not in PRUNABLE):
        raise unknown_name("kind to prune", kind, PRUNABLE)


def prune(
    store: Store, kinds: Collection[str], files: Mapping[str, JobFiles], may_be_queued: Callable[[Store], bool]
) -> int:
    """Returns the bytes that were freed."""
    check_prunable(kinds)
    if (unreachable := store.manifest().get("unreachable")) and "earlier" in kinds:
        raise InputError(
            f"{store.root}: {unreachable[0]} was out of reach in the last run, so its finished jobs would count as "
            "earlier ones; run the study again first"
        )
    with store.locked():
        if store.is_in_use() or may_be_queued(store):
            raise InputError(f"{store.root}: a study is running, or may be queued on Slurm; prune after it")
        paths = [path for kind, path in _sorted_out(store, files) if kind in kinds]
        freed = sum(map(_size, paths))
        for path in paths:
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    return freed


def _sorted_out(store: Store, files: Mapping[str, JobFiles]) -> Iterator[tuple[str, Path]]:
    """Only what Oolong wrote."""
    manifest = store.manifest()
    roles, needed = {job["key"]: files[job["kind"]] for job in manifest["jobs"]}, store.wanted(manifest)
    for folder in _keyed(store.root / "jobs"):
        if (role := roles.get(folder.name)) is None:
            yield "earlier", folder
            continue
        written = {Path(name).parts[0] for name in (store.record(folder.name) or {}).get("files", ())}
        for path in folder.iterdir():
            if path.name == role.kept_model:
                yield "models", path
            elif role.is_result or path.name in _REPORTED:
                yield "results", path
            elif path.name in written:
                yield "needed" if folder.name in needed else "intermediate", path
    for folder in _keyed(store.root / "work"):
        if store.is_done(folder.name):
            yield "leftovers", folder
        else:
            yield "needed" if folder.name in needed else "leftovers" if folder.name in roles else "earlier", folder
    for name in filter(None, {role.shared_folder for role in files.values()}):
        is_needed = any(roles[key].shared_folder == name for key in needed)
        yield from (("needed" if is_needed else "intermediate", folder) for folder in _keyed(store.root / name))


def _keyed(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.glob("*")) if _KEY.fullmatch(path.name) and path.is_dir()]


def _size(path: Path) -> int:
    total = 0
    for each in (path, *path.rglob("*")):
        try:
            total += 0 if each.is_dir() else each.lstat().st_size
        except FileNotFoundError:  # a running job has moved it
            continue
    return total
