"""The public functions that report on a store of results, and that manage it."""

from pathlib import Path
from typing import Any

from oolong.api.paths import PathLike
from oolong.common.errors import InputError
from oolong.executors.slurm.cluster import may_be_queued
from oolong.executors.status import describe_store
from oolong.report import folder
from oolong.report.folder import Report
from oolong.report.merging import merge
from oolong.report.results import read_results
from oolong.store import disk
from oolong.store.folder import Store


def status(store: PathLike) -> dict[str, Any]:
    """Return the state of each job of the study that was last run in a store.

    Args:
        store: A folder that `run` wrote to.

    Returns:
        A dict with these keys:
        - `store`: the store's path.
        - `counts`: the number of jobs in each state: "done", "running", "queued", "failed" and "waiting".
        - `edited`: the input files that were edited after a job had read them, which makes that job stale.
        - `jobs`: a dict for each job, with its `key`, `kind`, `title` and `state`, and whether its result is `stale`.
          A failed job also has its `cause` and the path of its `log` (empty if there is none), and an unfinished Slurm
          job has its `slurm_id`.

    Raises:
        InputError: If the folder is not a store.

    Examples:
        >>> failed = oolong.status("runs/study")["counts"]["failed"]
    """
    return describe_store(Store(Path(store)))


def write_report(store: PathLike, *others: PathLike, out: PathLike | None = None) -> Report:
    """Write a report from the jobs that have finished, in one store or in several.

    Args:
        store: A folder that `run` wrote to.
        *others: More stores, whose results are merged into the same report.
        out: The folder for the report. It is required for several stores; for one, the default is `STORE/report`.

    Returns:
        A `Report`, which prints as tables. `path` is its index.html, `rows` and `summary` hold the rows of results.csv
        and summary.csv, and `notes` lists its caveats.

    Raises:
        InputError: If a folder is not a store, the stores can't be merged, or `out` is missing or holds files that are
            not a report's.

    Examples:
        >>> report = oolong.write_report("runs/order", "runs/vocabulary", out="combined")
    """
    roots = list(dict.fromkeys(Path(path).resolve() for path in (store, *others)))
    if out is None:
        if len(roots) > 1:
            raise InputError("a report of several stores needs its own folder; name one with --out")
        single = Store(Path(store).absolute())
        single.manifest()  # raises if the folder is not a store
        with single.locked():
            return report_in(single)
    folder.check_report_folder(Path(out))
    names_differ = len({root.name for root in roots}) == len(roots)
    results = merge({root.name if names_differ else str(root): read_results(Store(root)) for root in roots})
    return folder.write_report(results, Path(out).absolute())


def disk_usage(store: PathLike) -> dict[str, dict[str, Any]]:
    """Measure the disk space that each kind of content takes in a store.

    Args:
        store: A folder that `run` wrote to.

    Returns:
        A dict by kind of content: "results", "needed" and "other", and the four kinds that `prune` can delete. Each
        value is a dict with its size in `bytes`, whether it is `prunable`, and a description of what it `holds`.

    Raises:
        InputError: If the folder is not a store.

    Examples:
        >>> size = oolong.disk_usage("runs/study")["intermediate"]["bytes"]
    """
    return disk.measure(Store(Path(store)))


def prune(store: PathLike, *kinds: str) -> int:
    """Delete some kinds of content from a store. Unlike the command, this doesn't ask for confirmation.

    Args:
        store: A folder that `run` wrote to.
        *kinds: Any of "intermediate" (tokens, parses, and pretrained and repaired models, which are made again when
            needed), "models" (saved fine-tuned models), "earlier" (jobs that the study last run here doesn't use,
            including finished runs) and "leftovers" (files of interrupted jobs).

    Returns:
        The number of bytes freed.

    Raises:
        InputError: If the folder is not a store, a kind is unknown, or a study is running or queued there. Also for
            "earlier", if the last run could not reach one of its models or data sets.

    Examples:
        >>> freed = oolong.prune("runs/study", "intermediate", "leftovers")
    """
    return disk.prune(Store(Path(store)), kinds, may_be_queued)


def report_in(store: Store) -> Report:
    return folder.write_report(read_results(store), store.root / "report")
