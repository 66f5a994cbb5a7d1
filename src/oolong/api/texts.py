"""Calls that work on text, without a study."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack

from oolong.api.paths import PathLike, optional
from oolong.common.errors import InputError
from oolong.data.describe import describe, open_table_or_text, rereadable_path
from oolong.data.header import Layout
from oolong.data.parsing.parsers import DEFAULT_PARSER, find_parser
from oolong.data.tables import Column, Row, Table
from oolong.inference.transform import Transformation, text_columns
from oolong.models.lengths import measure_lengths
from oolong.models.tokenizer import TokenizerSource
from oolong.report.order import OrderComparison, compare_directions
from oolong.shifts.base import SearchPaths
from oolong.shifts.condition import Condition, needs_parse
from oolong.shifts.galactic.model import new_model_path, write_model
from oolong.shifts.registry import Registry


class ShiftOptions(TypedDict, total=False):
    seed: int  # 42
    tokenizer: str | None  # for word-swap's `match: pieces`
    parser: str  # as in a study
    order_models: PathLike | None
    plugins: Sequence[PathLike]


def transform(condition: Any, texts: str | Iterable[str], **options: Unpack[ShiftOptions]) -> Any:
    """Shift one text, giving a string, or several, giving a list. The condition is written as in a study."""
    lines = [texts] if isinstance(texts, str) else list(texts)
    table = Table(Path("texts"), "text", ["text"], lambda: (Row(i, [line]) for i, line in enumerate(lines, 1)))
    shifted = [cells[0] for cells in make_transformation(condition, table, [], **options).rows()]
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
    with rereadable_path(source) as path:
        table = open_table_or_text(path, Layout.parse(layout or {}), list(columns))
        if table.format in ("conll", "squad"):
            raise InputError(f"{source}: CoNLL columns and SQuAD are shifted within a study, where labels follow")
        transformation = make_transformation(condition, table, columns, **options)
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
    model = train_model(Path(treebank), optional(held_out)) | {"credit": credit}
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
    with rereadable_path(source) as path:
        table = open_table_or_text(path, Layout(), list(columns))
        transformation = make_transformation(condition, table, columns, always_parse=True, **options)
        comparison = compare_directions(transformation, [Path(target) for target in targets])
    if plot is not None:
        comparison.plot(Path(plot))
    return comparison


def compare_tokenizers(
    names: Sequence[str], text: PathLike, *, columns: Sequence[Column] = (), max_length: int = 128
) -> dict[str, dict[str, float]]:
    """Pieces per word, lengths, unknowns and truncation, by tokenizer, on the lines or text cells of a file."""
    with rereadable_path(text) as path:
        table = open_table_or_text(path, Layout(), list(columns))
        wanted = text_columns(table, columns)
        texts = [cell for row in table.rows() for i in wanted if (cell := str(row.cells[i] or "").strip())]
    if not texts:
        raise InputError(f"{text}: the file has no text")
    sources = {name: TokenizerSource.borrow(name, Path.cwd()) for name in names}
    return {name: measure_lengths(source.load(), texts, max_length) for name, source in sources.items()}


def describe_file(path: PathLike, *, layout: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """How a file is read: its format, columns, row count and first rows."""
    return describe(Path(path), Layout.parse(layout or {}))


def make_transformation(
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
    shifts, wanted = parsed.located(SearchPaths(base, optional(order_models))).text_shifts, text_columns(table, columns)
    parses = (always_parse or needs_parse(shifts)) and not (table.format == "conllu" and wanted == [0])
    borrowed = TokenizerSource.borrow(tokenizer, base) if tokenizer else None
    return Transformation(table, wanted, shifts, seed, borrowed, find_parser(parser, base) if parses else None)
