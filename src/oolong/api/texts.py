"""The public functions that shift and inspect text without a study."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack

from oolong.api.paths import PathLike, Paths, optional_path
from oolong.api.results.order import OrderComparison, compare_directions
from oolong.common.errors import InputError
from oolong.data.formats.describe import describe, open_table_or_text, rereadable_path
from oolong.data.formats.header import Layout
from oolong.data.formats.tables import Column, Row, Table
from oolong.data.parsing.parsers import DEFAULT_PARSER, find_parser
from oolong.inference.transform import Transformation, text_columns
from oolong.models.tokenization.lengths import measure_lengths
from oolong.models.tokenization.tokenizer import TokenizerSource
from oolong.shifts.base import SearchPaths
from oolong.shifts.condition import Condition, needs_parse
from oolong.shifts.galactic.model import new_model_path, write_model
from oolong.shifts.registry import Registry


class ShiftOptions(TypedDict, total=False):
    """The `**options` of the functions that shift text. `make_transformation` holds their defaults."""

    seed: int
    tokenizer: str | None
    parser: str
    order_models: PathLike | None
    plugins: Sequence[PathLike]


def transform(condition: Any, texts: str | Iterable[str], **options: Unpack[ShiftOptions]) -> Any:
    """Apply a condition's shifts to one text or to several.

    Args:
        condition: The text shifts to apply, written as in a study: a name such as "reverse", a mapping with `shift` and
            its options, or a list of these.
        texts: A string, or an iterable of strings.
        **options: Settings for the shifts.
            seed: The seed of their random choices. The default is 42.
            tokenizer: The tokenizer for shifts over subwords, and for word-swap's `match: pieces`.
            parser: The dependency parser, for shifts that need trees: "stanza" (the default), "stanza:LANGUAGE",
                "spacy" or "spacy:MODEL".
            order_models: A folder of ordering models for `galactic` shifts, in addition to the built-in ones.
            plugins: Python files that define your own shifts.

    Returns:
        The shifted string for a string, and otherwise a list of shifted strings.

    Raises:
        InputError: If the condition is invalid or changes the model instead of the text, a parser that it needs is not
            available, or a shift can't do its job on most of an iterable's texts.

    Examples:
        >>> oolong.transform("reverse", "the cat sat")
        'sat cat the'
        >>> shuffled = oolong.transform("random", ["the cat sat", "a dog ran"], seed=1)
    """
    lines = [texts] if isinstance(texts, str) else list(texts)
    table = Table(Path("texts"), "text", ["text"], lambda: (Row(i, [line]) for i, line in enumerate(lines, 1)))
    transformation = make_transformation(condition, table, [], **options)
    if not isinstance(texts, str):  # a study, too, accepts any one text
        transformation.check()
    shifted = [cells[0] for cells in transformation.rows()]
    return shifted[0] if isinstance(texts, str) else shifted


def transform_file(
    condition: Any,
    source: PathLike,
    out: PathLike | None = None,
    *,
    columns: Sequence[Column] = (),
    layout: Mapping[str, Any] | None = None,
    encoding: str | None = None,
    **options: Unpack[ShiftOptions],
) -> dict[str, int]:
    """Apply a condition's shifts to the text of a file. A table's other columns are left as they are.

    Args:
        condition: The text shifts to apply, written as in a study: a name such as "reverse", a mapping with `shift` and
            its options, or a list of these.
        source: A text file, a table or a CoNLL-U file, or "-" for standard input.
        out: The file to write, which is replaced if it exists. Its extension sets the format: .txt, .csv, .tsv, .jsonl,
            .parquet, or .conllu for CoNLL-U input. The default is standard output.
        columns: The text columns of a table, by name or by index from 0. The default is the columns with standard
            names, such as `text`, `sentence` and `premise`.
        layout: How a table is formatted: its `delimiter`, whether it has `quoting` and a `header`, and the `sheet` of a
            workbook. Whatever is left out is detected from the file.
        encoding: The encoding of the file, such as "cp1250". The default is UTF-8.
        **options: Settings for the shifts.
            seed: The seed of their random choices. The default is 42.
            tokenizer: The tokenizer for shifts over subwords, and for word-swap's `match: pieces`.
            parser: The dependency parser, for shifts that need trees: "stanza" (the default), "stanza:LANGUAGE",
                "spacy" or "spacy:MODEL".
            order_models: A folder of ordering models for `galactic` shifts, in addition to the built-in ones.
            plugins: Python files that define your own shifts.

    Returns:
        The events that the shifts counted, as a dict from a description to a count. It is empty if they count none.

    Raises:
        InputError: If the condition is invalid or changes the model instead of the text, `source` can't be read or is a
            CoNLL or SQuAD file, its text columns can't be found, a shift can't do its job on most of its texts, or
            `out` is the input or has an unsupported format.

    Examples:
        >>> counts = oolong.transform_file("reverse", "reviews.csv", "reversed.csv", columns=["review"])
    """
    with rereadable_path(source) as path:
        table = open_table_or_text(path, _layout(layout, encoding), list(columns))
        if table.format in ("conll", "squad"):
            raise InputError(f"{source}: shift CoNLL and SQuAD files within a study, which also moves their labels")
        transformation = make_transformation(condition, table, columns, encoding=encoding, **options)
        transformation.check()
        if out is None:
            transformation.write_to(sys.stdout)
        else:
            transformation.write(Path(out))
    return dict(transformation.context.counts)


def train_order_model(
    treebank: PathLike,
    out: PathLike = "order-models",
    *,
    name: str | None = None,
    held_out: PathLike | None = None,
    credit: str = "",
    encoding: str | None = None,
) -> dict[str, Any]:
    """Fit an ordering model to a treebank, so that `galactic` shifts can imitate its language's word order.

    Args:
        treebank: A Universal Dependencies treebank in CoNLL-U.
        out: The folder to write the model into. Pass it as `order_models` to use the model.
        name: The model's name, as in `galactic:NAME@N`. The default is the start of the treebank's file name: "fr" for
            fr_gsd-ud-train.conllu.
        held_out: Another treebank, on which to measure the model's log-likelihood.
        credit: The treebank's authors and licence, which are stored in the model.
        encoding: The encoding of the treebanks, such as "cp1250". The default is UTF-8.

    Returns:
        A dict with these keys:
        - `path`: the model's file.
        - `sentences`: the number of sentences in the treebank.
        - `classes`: for noun heads ("N") and verb heads ("V"), the number of `families` (a head with its dependents)
          trained on, the number of `features`, and the regularisation `penalty`. If a held-out treebank was given,
          `held_out` has its number of `families`, their mean `log_likelihood`, and that of a `uniform` order.

    Raises:
        InputError: If a treebank is invalid or too small, the name is invalid, or the model's file exists already.

    Examples:
        >>> model = oolong.train_order_model("fi_tdt-ud-train.conllu", held_out="fi_tdt-ud-dev.conllu")
    """
    from oolong.shifts.galactic.fit import train_model

    path = new_model_path(Path(out), name, Path(treebank))
    model = train_model(Path(treebank), optional_path(held_out), encoding) | {"credit": credit}
    write_model(path, model)
    return {"path": str(path), "sentences": model["sentences"], "classes": model["classes"]}


def compare_orders(
    condition: Any,
    source: PathLike,
    *,
    targets: Sequence[PathLike] = (),
    plot: PathLike | None = None,
    columns: Sequence[Column] = (),
    encoding: str | None = None,
    **options: Unpack[ShiftOptions],
) -> OrderComparison:
    """Compare head direction, by dependency relation, in a text, its shifted form, and target treebanks.

    Args:
        condition: The text shifts to apply, written as in a study: a name such as "reverse", a mapping with `shift` and
            its options, or a list of these.
        source: A CoNLL-U file, or a text file or table to parse. "-" is standard input.
        targets: CoNLL-U treebanks to compare with. The default is those that the condition's ordering models were
            fitted to.
        plot: A .png, .svg or .pdf file in which to plot the comparison.
        columns: The text columns of a table, by name or by index from 0. The default is the columns with standard
            names, such as `text`, `sentence` and `premise`.
        encoding: The encoding of `source` and the `targets`, such as "cp1250". The default is UTF-8.
        **options: Settings for the shifts.
            seed: The seed of their random choices. The default is 42.
            tokenizer: The tokenizer for shifts over subwords, and for word-swap's `match: pieces`.
            parser: The dependency parser, for shifts that need trees: "stanza" (the default), "stanza:LANGUAGE",
                "spacy" or "spacy:MODEL".
            order_models: A folder of ordering models for `galactic` shifts, in addition to the built-in ones.
            plugins: Python files that define your own shifts.

    Returns:
        An `OrderComparison`, which prints as a table and has a `plot(path)` method. `shares[relation][column]` is the
        fraction of dependents that precede their head, or None if there are too few arcs. The columns are "original",
        "shifted" and the file name of each target, or its path if two have the same name.

    Raises:
        InputError: If the condition is invalid or changes the model instead of the text, a file can't be read, the text
            has no dependency arcs, or `plot` has another extension.

    Examples:
        >>> comparison = oolong.compare_orders("galactic:ja@N+ja@V", "en_ewt-ud-dev.conllu", plot="order.png")
        >>> objects_before_verb = comparison.shares["obj"]["shifted"]
    """
    with rereadable_path(source) as path:
        table = open_table_or_text(path, _layout(None, encoding), list(columns))
        transformation = make_transformation(condition, table, columns, encoding=encoding, always_parse=True, **options)
        comparison = compare_directions(transformation, [Path(target) for target in targets], encoding)
    if plot is not None:
        comparison.plot(Path(plot))
    return comparison


def compare_tokenizers(
    names: Sequence[str],
    text: Paths,
    *,
    columns: Sequence[Column] = (),
    max_length: int = 128,
    encoding: str | None = None,
) -> dict[str, dict[str, float]]:
    """Measure how several tokenizers split the same text. Each is measured as published, with no tokens added.

    Args:
        names: The tokenizers. Each is a short name such as "bert", a hub name, a folder, or a text file on which to
            train one.
        text: One or more text files or tables, which are measured together, or "-" for standard input. Each non-empty
            line or text cell is one text.
        columns: The text columns of a table, by name or by index from 0. The default is the columns with standard
            names, such as `text`, `sentence` and `premise`.
        max_length: The length in tokens, special tokens included, above which a text counts as truncated.
        encoding: The encoding of the text files, such as "cp1250". The default is UTF-8.

    Returns:
        For each name, a dict with these keys:
        - `vocabulary`: the vocabulary size.
        - `pieces_per_word`: the mean number of subwords per word.
        - `mean_length`, `median_length`, `longest`: text lengths in subwords, without special tokens.
        - `unknown_share`: the fraction of subwords that are the unknown token.
        - `truncated_share`: the fraction of texts longer than `max_length`.

    Raises:
        InputError: If the file can't be read or has no text, or a tokenizer can't be loaded.

    Examples:
        >>> statistics = oolong.compare_tokenizers(["bert", "albert"], "text.txt", max_length=64)
    """
    files = [text] if isinstance(text, str | os.PathLike) else text
    texts = [cell for file in files for cell in _read_texts(file, columns, encoding)]
    if not texts:
        raise InputError("there is no text to tokenise; name a file")
    sources = {name: TokenizerSource(TokenizerSource.borrow(name, Path.cwd(), encoding).location) for name in names}
    return {name: measure_lengths(source.load(), texts, max_length) for name, source in sources.items()}


def describe_file(
    path: PathLike, *, layout: Mapping[str, Any] | None = None, encoding: str | None = None
) -> dict[str, Any]:
    """Show how Oolong reads a data file.

    Args:
        path: A text file, a table or a treebank.
        layout: How a table is formatted: its `delimiter`, whether it has `quoting` and a `header`, and the `sheet` of a
            workbook. Whatever is left out is detected from the file.
        encoding: The encoding of the file, such as "cp1250". The default is UTF-8.

    Returns:
        A dict with these keys:
        - `file`, `format`, `columns`: the path, the detected format and the column names.
        - `rows`: the number of rows. `first_rows`: up to five of them, as dicts by column.
        - Depending on the format: `encoding`, `delimiter`, `quoting`, `header`, `titles` (the lines above the header),
          `row_names`, `sheet` and `class_names`.

    Raises:
        InputError: If the file can't be read, or the layout is invalid.

    Examples:
        >>> columns = oolong.describe_file("reviews.xlsx", layout={"sheet": "dev"})["columns"]
    """
    return describe(Path(path), _layout(layout, encoding))


def _layout(layout: Mapping[str, Any] | None, encoding: str | None) -> Layout:
    return Layout.parse({**(layout or {}), **({} if encoding is None else {"encoding": encoding})})


def _read_texts(file: PathLike, columns: Sequence[Column], encoding: str | None) -> list[str]:
    """Return a file's non-empty lines or text cells."""
    with rereadable_path(file) as path:
        table = open_table_or_text(path, _layout(None, encoding), list(columns))
        indices = text_columns(table, columns)
        texts = [cell for row in table.rows() for i in indices if (cell := str(row.cells[i] or "").strip())]
    if not texts:
        raise InputError(f"{file}: the file has no text")
    return texts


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
    encoding: str | None = None,
    always_parse: bool = False,
) -> Transformation:
    """Build a `Transformation`. `always_parse` asks for trees even if no shift needs them; CoNLL-U has its own."""
    base = Path.cwd()
    parsed = Condition.parse(condition, Registry(plugins)).outside_study()
    if parsed.model_shifts:
        raise InputError(f"{parsed.model_shifts[0].name} changes the model, not the text; use it in a study")
    shifts = parsed.located(SearchPaths(base, optional_path(order_models))).text_shifts
    indices = text_columns(table, columns)
    needs_parser = (always_parse or needs_parse(shifts)) and not (table.format == "conllu" and indices == [0])
    source = TokenizerSource.borrow(tokenizer, base, encoding) if tokenizer else None
    return Transformation(table, indices, shifts, seed, source, find_parser(parser, base) if needs_parser else None)
