"""Everything that the command line does, as Python calls."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from oolong.common.errors import InputError
from oolong.common.progress import say
from oolong.data.delimited import Layout
from oolong.data.describe import describe, open_any
from oolong.data.tables import Column, Row, Table
from oolong.models.lengths import measure_lengths
from oolong.models.tokenizer import TokenizerSource
from oolong.report import page
from oolong.report.page import Report
from oolong.shifts.condition import Condition
from oolong.shifts.registry import BUILTIN, summaries
from oolong.study.demo import write_demo
from oolong.study.file import StudyLike, load_study
from oolong.study.local import run_locally
from oolong.study.overview import describe_plan, describe_store
from oolong.study.plan import Plan, make_plan
from oolong.study.presets import write_preset
from oolong.study.store import Store
from oolong.study.transform import Transformation, text_columns, text_shifts
from oolong.tasks import builtin

PathLike = str | os.PathLike[str]
Overrides = Mapping[str, Any] | None


def init(preset: str = "starter", out: PathLike | None = None) -> Path:
    """Write a commented study file, and return its path. An existing file is never replaced."""
    return write_preset(preset, None if out is None else Path(out))


def plan(study: StudyLike, out: PathLike | None = None, *, overrides: Overrides = None) -> dict[str, Any]:
    """Check a study (a file, or its keys as a mapping), and list its jobs with their state and cost."""
    return describe_plan(_plan(study, out, overrides))


def run(study: StudyLike, out: PathLike | None = None, *, overrides: Overrides = None) -> Report:
    """Run what the store at `out` lacks, then write the report. Failed jobs are in its `failures`."""
    planned = _plan(study, out, overrides)
    for note in planned.notes:
        say(f"Note: {note}")
    store = planned.context.store
    store.write_manifest(planned.manifest())
    pending = planned.pending()
    say(f"{len(pending):,} of {len(planned.jobs):,} jobs to run, in {store.root}")
    failures = run_locally(pending, planned.context)
    return replace(page.write_report(store), failures=failures)


def demo(out: PathLike = "oolong-demo") -> Report:
    """Run the built-in study on generated text."""
    Store(Path(out)).check_usable()
    return run(write_demo(Path(out)), out)


def status(store: PathLike) -> dict[str, Any]:
    """The state of each job of the study last run in a store, with the cause and log of each failure."""
    return describe_store(Store(Path(store)))


def write_report(store: PathLike) -> Report:
    """Write the report from whatever has finished."""
    return page.write_report(Store(Path(store).absolute()))


def catalogue() -> dict[str, dict[str, str]]:
    """What a study can name, by section, with a line on each."""
    tasks = {name: f"{task.summary}; {task.metric}" for name, task in builtin.BUILTIN.items()}
    return {"shifts": summaries(BUILTIN), "tasks": {"glue": "all nine GLUE tasks"} | tasks}


def transform(condition: Any, texts: str | Iterable[str], *, seed: int = 42, tokenizer: str | None = None) -> Any:
    """Shift one text, giving a string, or several, giving a list. The condition is written as in a study."""
    lines = [texts] if isinstance(texts, str) else list(texts)
    table = Table(Path("texts"), "text", ["text"], lambda: (Row(i, [line]) for i, line in enumerate(lines, 1)))
    shifted = [cells[0] for cells in _transformation(condition, table, [], seed, tokenizer).rows()]
    return shifted[0] if isinstance(texts, str) else shifted


def transform_file(
    condition: Any,
    source: PathLike,
    out: PathLike | None = None,
    *,
    seed: int = 42,
    columns: Sequence[Column] = (),
    tokenizer: str | None = None,
    **layout: Any,
) -> dict[str, int]:
    """Shift a file, or `-` for standard input, to `out` or standard output. Returns the shifts' counts."""
    with _readable(source) as path:
        table = open_any(path, Layout.parse(layout), list(columns))
        transformation = _transformation(condition, table, columns, seed, tokenizer)
        if out is None:
            transformation.write_to(sys.stdout)
        else:
            transformation.write(Path(out))
    return dict(transformation.setting.counts)


def compare_tokenizers(
    names: Sequence[str], text: PathLike, *, columns: Sequence[Column] = (), max_length: int = 128
) -> dict[str, dict[str, float]]:
    """Pieces per word, lengths, unknowns and truncation, by tokenizer, on the lines or text cells of a file."""
    with _readable(text) as path:
        table = open_any(path, Layout(), list(columns))
        wanted = text_columns(table, columns)
        texts = [cell for row in table.rows() for i in wanted if (cell := str(row.cells[i] or "").strip())]
    if not texts:
        raise InputError(f"{text}: the file has no text")
    sources = {name: TokenizerSource.borrow(name, Path.cwd()) for name in names}
    return {name: measure_lengths(source.load(), texts, max_length) for name, source in sources.items()}


def describe_file(path: PathLike, **layout: Any) -> dict[str, Any]:
    """How a file is read: its format, columns, row count and first rows."""
    return describe(Path(path), Layout.parse(layout))


def _plan(study: StudyLike, out: PathLike | None, overrides: Overrides) -> Plan:
    file = load_study(study, overrides)
    return make_plan(file, file.store_folder(out))


def _transformation(
    condition: Any, table: Table, columns: Sequence[Column], seed: int, tokenizer: str | None
) -> Transformation:
    shifts = text_shifts(Condition.parse(condition))
    borrowed = TokenizerSource.borrow(tokenizer, Path.cwd()) if tokenizer else None
    return Transformation(table, text_columns(table, columns), shifts, seed, borrowed)


@contextmanager
def _readable(source: PathLike) -> Iterator[Path]:
    """A file that can be read more than once: a pipe is first copied to one."""
    path = Path(source)
    if source != "-" and not path.is_fifo():
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "input"
        with copy.open("wb") as file:
            shutil.copyfileobj(sys.stdin.buffer if source == "-" else path.open("rb"), file)
        with copy.open("rb") as file:
            is_treebank = any(line.startswith(b"1\t") and line.count(b"\t") == 9 for line in file.readlines(1 << 14))
        yield copy.rename(copy.with_suffix(".conllu")) if is_treebank else copy
