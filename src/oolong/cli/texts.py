"""Commands that work on text, without a study."""

from pathlib import Path
from typing import Annotated, Any

import typer

import oolong
from oolong.cli.app import AsJson, app, given, print_json
from oolong.common.table import text_table

Columns = Annotated[
    list[str] | None,
    typer.Option("--column", help="A table's text column, by name or by number from 0. Repeatable."),
]
Delimiter = Annotated[str | None, typer.Option(help="`,`, `;`, `|` or `tab`; worked out by default.")]
Quoting = Annotated[bool | None, typer.Option(help="Whether quotes enclose fields; worked out by default.")]
Header = Annotated[bool | None, typer.Option(help="Whether the first row names the columns.")]
Sheet = Annotated[str | None, typer.Option(help="Of an .xlsx file that has several.")]
ConditionText = Annotated[
    str, typer.Argument(metavar="CONDITION", help="As in a study: reverse, or '[reverse, word-swap]'.")
]
ParserName = Annotated[
    str, typer.Option(help="For trees from raw text: stanza, stanza:LANGUAGE, spacy or spacy:MODEL.")
]
OrderModels = Annotated[Path | None, typer.Option(metavar="DIR", help="A folder of further ordering models.")]
Plugins = Annotated[list[Path] | None, typer.Option("--plugin", metavar="FILE", help="A file of your own shifts.")]


@app.command("list")
def list_(plugins: Plugins = None, order_models: OrderModels = None, as_json: AsJson = False) -> None:
    """List the shifts, tasks, transfer and alignment methods and ordering models that a study can name."""
    sections = oolong.catalogue(plugins=plugins or (), order_models=order_models)
    if as_json:
        return print_json(sections)
    print("\n\n".join(text_table([section, ""], lines.items()) for section, lines in sections.items()))


@app.command()
def transform(
    condition: ConditionText,
    source: Annotated[str, typer.Argument(metavar="INPUT", help="Text, a table or CoNLL-U; - is standard input.")],
    out: Annotated[Path | None, typer.Option("--out", "-o", help="Its name sets the format.")] = None,
    seed: int = 42,
    columns: Columns = None,
    tokenizer: Annotated[str | None, typer.Option(help="For word-swap's `match: pieces`.")] = None,
    parser: ParserName = "stanza",
    order_models: OrderModels = None,
    plugins: Plugins = None,
    delimiter: Delimiter = None,
    quoting: Quoting = None,
    header: Header = None,
    sheet: Sheet = None,
) -> None:
    """Shift the text of a file."""
    counts = oolong.transform_file(
        parse_condition(condition),
        source,
        out,
        columns=parse_columns(columns),
        layout=_layout(delimiter, quoting=quoting, header=header, sheet=sheet),
        seed=seed,
        tokenizer=tokenizer,
        parser=parser,
        order_models=order_models,
        plugins=plugins or (),
    )
    for what, count in counts.items():
        typer.echo(f"{count:,} {what}", err=True)


@app.command()
def tokenizers(
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="bert, albert, a hub name or a folder.")],
    text: Annotated[str, typer.Option(metavar="FILE", help="Lines of text, or a table.")],
    columns: Columns = None,
    max_length: int = 128,
    as_json: AsJson = False,
) -> None:
    """Compare tokenizers: pieces per word, lengths, unknowns and truncation."""
    found = oolong.compare_tokenizers(names, text, columns=parse_columns(columns), max_length=max_length)
    if as_json:
        return print_json(found)
    formats = {
        "vocabulary": ("vocabulary", ","),
        "pieces_per_word": ("pieces a word", ".3f"),
        "mean_length": ("mean length", ".2f"),
        "median_length": ("median", "g"),
        "longest": ("longest", ","),
        "unknown_share": ("unknown", ".2%"),
        "truncated_share": (f"over {max_length}", ".2%"),
    }
    rows = [[name, *(format(row[key], spec) for key, (_, spec) in formats.items())] for name, row in found.items()]
    print(text_table(["tokenizer", *(title for title, _ in formats.values())], rows))


@app.command()
def data(
    file: Path,
    delimiter: Delimiter = None,
    quoting: Quoting = None,
    header: Header = None,
    sheet: Sheet = None,
    as_json: AsJson = False,
) -> None:
    """Show how a file is read: format, columns, row count and the first rows."""
    found = oolong.describe_file(file, layout=_layout(delimiter, quoting=quoting, header=header, sheet=sheet))
    if as_json:
        return print_json(found)
    rows = [[" ".join(str(cell).split())[:60] for cell in row.values()] for row in found.pop("first_rows")]
    for name, value in found.items():
        if value != []:
            print(f"{name}: {value!r}" if name == "delimiter" else f"{name}: {value}")
    print(f"\n{text_table(list(dict.fromkeys(found['columns'])), rows)}")


def parse_condition(condition: str) -> object:
    from oolong.common.options import error_prefix
    from oolong.common.yaml_text import parse_yaml

    with error_prefix(condition):
        return parse_yaml(condition if condition.lstrip().startswith(("[", "{")) else f"[{condition}]")


def parse_columns(columns: list[str] | None) -> list[str | int]:
    return [int(column) if column.isdecimal() else column for column in columns or []]


def _layout(delimiter: str | None, **others: object) -> dict[str, Any]:
    return given(delimiter="\t" if delimiter in ("tab", "\\t") else delimiter, **others)
