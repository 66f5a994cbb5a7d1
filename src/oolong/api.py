"""Everything that the command line does, as Python calls."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, Unpack

from oolong.common.errors import InputError
from oolong.common.progress import say
from oolong.data.delimited import Layout
from oolong.data.describe import describe, open_any, readable
from oolong.data.parsing.parsers import DEFAULT_PARSER, find_parser
from oolong.data.tables import Column, Row, Table
from oolong.models.lengths import measure_lengths
from oolong.models.tokenizer import TokenizerSource
from oolong.report import page
from oolong.report.order import OrderComparison, compare_directions
from oolong.report.page import Report
from oolong.shifts.base import Paths
from oolong.shifts.condition import Condition, needs_parse
from oolong.shifts.galactic.model import describe_models, new_model_path, write_model
from oolong.shifts.plugins import shift as shift
from oolong.shifts.registry import Registry
from oolong.study.demo import write_demo
from oolong.study.file import StudyLike, load_study
from oolong.study.local import run_locally
from oolong.study.overview import describe_plan, describe_store
from oolong.study.plan import Plan, make_plan
from oolong.study.presets import write_preset
from oolong.study.slurm.submit import submit
from oolong.study.store import Store
from oolong.study.transform import Transformation, text_columns
from oolong.tasks import builtin

PathLike = str | os.PathLike[str]
Overrides = Mapping[str, Any] | None


class ShiftOptions(TypedDict, total=False):
    seed: int  # 42
    tokenizer: str | None  # for word-swap's `match: pieces`
    parser: str  # as in a study
    order_models: PathLike | None
    plugins: Sequence[PathLike]


def init(preset: str = "starter", out: PathLike | None = None) -> Path:
    """Write a commented study file, and return its path. An existing file is never replaced."""
    return write_preset(preset, None if out is None else Path(out))


def plan(
    study: StudyLike, out: PathLike | None = None, *, overrides: Overrides = None, executor: str = "local"
) -> dict[str, Any]:
    """Check a study (a file, or its keys as a mapping), and list its jobs with their state and cost."""
    return describe_plan(_plan(study, out, overrides, executor))


def prepare(
    study: StudyLike,
    out: PathLike | None = None,
    *,
    overrides: Overrides = None,
    executor: str = "local",
    workers: int | None = None,
) -> dict[str, str]:
    """Fetch models and data and prepare all text, so that training needs no network. Returns any failures."""
    planned = _begin(study, out, overrides, executor)
    return _prepare_text(planned, workers) | planned.unreachable


def run(
    study: StudyLike,
    out: PathLike | None = None,
    *,
    overrides: Overrides = None,
    executor: str = "local",
    workers: int | None = None,
) -> Report:
    """Run what the store at `out` lacks, then write the report. Failed jobs are in its `failures`.

    With `executor="slurm"` it prepares the text here, submits the training, and returns at once.
    """
    planned, submitted = _begin(study, out, overrides, executor), 0
    if executor == "slurm":
        failures = _prepare_text(planned, workers)
        submitted, unsent = submit(planned)
        failures |= unsent
    else:
        pending = planned.pending()
        say(f"{len(pending):,} of {len(planned.jobs):,} jobs to run, in {planned.context.store.root}")
        failures = run_locally(pending, planned.context, workers)
    return replace(page.write_report(planned.context.store), failures=failures, submitted=submitted)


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


def catalogue(*, plugins: Sequence[PathLike] = (), order_models: PathLike | None = None) -> dict[str, dict[str, str]]:
    """What a study can name, by section, with a line on each."""
    tasks = {name: f"{task.summary}; {task.metric}" for name, task in builtin.BUILTIN.items()}
    return {
        "shifts": Registry(map(Path, plugins)).summaries(),
        "tasks": {"glue": "all nine GLUE tasks"} | tasks,
        "ordering models": describe_models(_optional(order_models)),
    }


def transform(condition: Any, texts: str | Iterable[str], **options: Unpack[ShiftOptions]) -> Any:
    """Shift one text, giving a string, or several, giving a list. The condition is written as in a study."""
    lines = [texts] if isinstance(texts, str) else list(texts)
    table = Table(Path("texts"), "text", ["text"], lambda: (Row(i, [line]) for i, line in enumerate(lines, 1)))
    shifted = [cells[0] for cells in _transformation(condition, table, [], **options).rows()]
    return shifted[0] if isinstance(texts, str) else shifted


def transform_file(
    condition: Any,
    source: PathLike,
    out: PathLike | None = None,
    *,
    columns: Sequence[Column] = (),
    layout: Mapping[str, Any] | None = None,
    **options: Unpack[ShiftOptions],
) -> dict[str, int]:
    """Shift a file, or `-` for standard input, to `out` or standard output. Returns the shifts' counts."""
    with readable(source) as path:
        table = open_any(path, Layout.parse(layout or {}), list(columns))
        transformation = _transformation(condition, table, columns, **options)
        if out is None:
            transformation.write_to(sys.stdout)
        else:
            transformation.write(Path(out))
    return dict(transformation.setting.counts)


def train_order_model(
    treebank: PathLike,
    out: PathLike = "order-models",
    *,
    name: str | None = None,
    held_out: PathLike | None = None,
    credit: str = "",
) -> dict[str, Any]:
    """Fit an ordering model to a UD treebank, and write it into the folder `out`. Returns its figures."""
    from oolong.shifts.galactic.fit import train_model

    path = new_model_path(Path(out), name, Path(treebank))
    model = train_model(Path(treebank), _optional(held_out)) | {"credit": credit}
    write_model(path, model)
    return {"path": str(path), "sentences": model["sentences"], "classes": model["classes"]}


def compare_orders(
    condition: Any,
    source: PathLike,
    *,
    targets: Sequence[PathLike] = (),
    plot: PathLike | None = None,
    columns: Sequence[Column] = (),
    **options: Unpack[ShiftOptions],
) -> OrderComparison:
    """Head direction by relation in a text, in its shifted form, and in the target languages' treebanks."""
    with readable(source) as path:
        table = open_any(path, Layout(), list(columns))
        transformation = _transformation(condition, table, columns, always_parse=True, **options)
        comparison = compare_directions(transformation, [Path(target) for target in targets])
    if plot is not None:
        comparison.plot(Path(plot))
    return comparison


def compare_tokenizers(
    names: Sequence[str], text: PathLike, *, columns: Sequence[Column] = (), max_length: int = 128
) -> dict[str, dict[str, float]]:
    """Pieces per word, lengths, unknowns and truncation, by tokenizer, on the lines or text cells of a file."""
    with readable(text) as path:
        table = open_any(path, Layout(), list(columns))
        wanted = text_columns(table, columns)
        texts = [cell for row in table.rows() for i in wanted if (cell := str(row.cells[i] or "").strip())]
    if not texts:
        raise InputError(f"{text}: the file has no text")
    sources = {name: TokenizerSource.borrow(name, Path.cwd()) for name in names}
    return {name: measure_lengths(source.load(), texts, max_length) for name, source in sources.items()}


def describe_file(path: PathLike, *, layout: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """How a file is read: its format, columns, row count and first rows."""
    return describe(Path(path), Layout.parse(layout or {}))


def _plan(study: StudyLike, out: PathLike | None, overrides: Overrides, executor: str) -> Plan:
    file = load_study(study, overrides)
    return make_plan(file, file.store_folder(out), executor)


def _begin(study: StudyLike, out: PathLike | None, overrides: Overrides, executor: str) -> Plan:
    planned = _plan(study, out, overrides, executor)
    for note in planned.notes:
        say(f"Note: {note}")
    for reason in planned.unreachable.values():
        say(f"Jobs will fail: {reason}")
    planned.context.store.write_manifest(planned.manifest())
    return planned


def _prepare_text(planned: Plan, workers: int | None) -> dict[str, str]:
    jobs = [job for job in planned.pending() if job.kind not in ("pretrain", "finetune")]
    return run_locally(jobs, planned.context, workers)


def _optional(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)


def _transformation(
    condition: Any,
    table: Table,
    columns: Sequence[Column],
    *,
    seed: int = 42,
    tokenizer: str | None = None,
    parser: str = DEFAULT_PARSER,
    order_models: PathLike | None = None,
    plugins: Sequence[PathLike] = (),
    always_parse: bool = False,
) -> Transformation:
    base, parsed = Path.cwd(), Condition.parse(condition, Registry(map(Path, plugins)))
    if parsed.model_shifts:
        raise InputError(f"{parsed.model_shifts[0].name} changes the model, not the text; use it in a study")
    shifts, wanted = parsed.located(Paths(base, _optional(order_models))).text_shifts, text_columns(table, columns)
    parses = (always_parse or needs_parse(shifts)) and not (table.format == "conllu" and wanted == [0])
    borrowed = TokenizerSource.borrow(tokenizer, base) if tokenizer else None
    return Transformation(table, wanted, shifts, seed, borrowed, find_parser(parser, base) if parses else None)
