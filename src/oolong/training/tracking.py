"""Sends a job's losses and scores to experiment trackers, through accelerate. A tracker's error never fails a job."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import regex
from filelock import FileLock

from oolong.common.errors import first_line
from oolong.common.progress import log

_active: dict[str, Any] = {}  # by name, the trackers of the job that this process is running
_failed: set[str] = set()  # those that get no more of its values
_NOT_IN_MLFLOW_NAMES = regex.compile(r"[^\p{L}\p{N}_\-. /]|(?<![^/])[./]")  # a name must also be a plain relative path


@contextmanager
def tracking(
    names: Sequence[str], project: str, title: str, folder: Path, settings: Mapping[str, Any]
) -> Iterator[None]:
    """Within the block, `log_values` goes to one new run of each named tracker. Local files go into `folder`."""
    plain = {key: value if isinstance(value, int | float) else str(value) for key, value in settings.items()}
    try:
        for name in names:
            with _surviving(name):
                _active[name] = _start(name, project, title, folder)
                _active[name].store_init_configuration(plain)
        yield
    finally:
        while _active:
            name, tracker = _active.popitem()
            with _surviving(name):
                tracker.finish()
        _failed.clear()


def log_values(values: Mapping[str, float | None], step: int) -> None:
    """Send the values to each tracker. An undefined one, None, is left out."""
    for name in _active.keys() - _failed:
        spell = mlflow_name if name == "mlflow" else str
        with _surviving(name):
            _active[name].log({spell(key): value for key, value in values.items() if value is not None}, step=step)


def mlflow_name(name: str) -> str:
    """Replace each character that MLflow refuses in a metric's name with its code, so that names stay distinct."""
    return _NOT_IN_MLFLOW_NAMES.sub(lambda match: f"_{ord(match[0]):x}_", name)


@contextmanager
def _surviving(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each tracker raises its own exceptions, and those of its network client
        _failed.add(name)
        log(f"The tracker {name} failed ({first_line(error):.200}). The job goes on, and the store gets its results.")


def _start(name: str, project: str, title: str, folder: Path) -> Any:
    from accelerate import PartialState, tracking

    PartialState(cpu=True)  # accelerate's trackers ask it whether this is the main process
    folder.mkdir(exist_ok=True)
    if name == "mlflow":
        return _start_mlflow(project, title, folder.resolve())
    if name == "tensorboard":
        tracker: Any = tracking.TensorBoardTracker(title.replace(os.sep, "_"), folder)
    else:
        tracker = tracking.WandBTracker(os.environ.get("WANDB_PROJECT", project), name=title, dir=folder)
    tracker.start()
    return tracker


def _start_mlflow(project: str, title: str, folder: Path) -> Any:
    """Start a run on the user's MLflow server, or else in a database in `folder`."""
    import mlflow
    from accelerate.tracking import MLflowTracker

    # An earlier job of this process may have set the database of another store.
    is_local = not mlflow.is_tracking_uri_set() or mlflow.get_tracking_uri().endswith(f"/{folder.name}/mlflow.db")
    if is_local:
        mlflow.set_tracking_uri(f"sqlite:///{folder.as_posix()}/mlflow.db")
    tracker = MLflowTracker(project, logging_dir=folder.as_uri() if is_local else None, run_name=title)
    with FileLock(folder / "mlflow.lock"):  # the first worker makes the database and the experiment
        tracker.start()
    return tracker
