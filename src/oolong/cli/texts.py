"""Commands that shift and inspect text without a study, and the options that they share with other commands."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

import oolong
from oolong.cli.app import AsJson, Encoding, Seed, app, print_json, without_none
from oolong.common.table import text_table

Columns = Annotated[list[str] | None, Option("--column", help="A text column, by name or index from 0. Repeatable.")]
Delimiter = Annotated[
    str | None, Option(help="The table's delimiter: `,`, `;`, `|`, `tab` or `space`. Default: detected.")
]
Quoting = Annotated[bool | None, Option(help="Whether quotes enclose the table's fields. Detected by default.")]
Header = Annotated[bool | None, Option(help="Whether the table's first row names its columns. Detected by default.")]
Sheet = Annotated[str | None, Option(help="The sheet to read, if an .xlsx file has several.")]
ConditionText = Annotated[str, Argument(metavar="CONDITION", help="The shifts, as in reverse or '[reverse, random]'.")]
ParserName = Annotated[str, Option(help="The dependency parser: stanza, stanza:LANGUAGE, spacy or spacy:MODEL.")]
OrderModels = Annotated[Path | None, Option(metavar="DIR", help="A folder of extra ordering models, for galactic.")]
Plugins = Annotated[list[Path] | None, Option("--plugin", metavar="FILE", help="A Python file of shifts. Repeatable.")]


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
    source: Annotated[str, Argument(metavar="INPUT", help="Text, a table or CoNLL-U; - is standard input.")],
    out: Annotated[Path | None, Option("--out", "-o", help="The file to write. Default: standard output.")] = None,
    seed: Seed = 42,
    columns: Columns = None,
    tokenizer: Annotated[str | None, Option(help="The tokenizer, for shifts that need subwords.")] = None,
    parser: ParserName = "stanza",
    order_models: OrderModels = None,
    plugins: Plugins = None,
    delimiter: Delimiter = None,
    quoting: Quoting = None,
    header: Header = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
) -> None:
    """Apply shifts to the text of a file.

    The extension of --out sets its format: .txt, .csv, .tsv, .jsonl, .parquet or .conllu.
    """
    options = without_none(seed=seed, tokenizer=tokenizer, parser=parser, order_models=order_models, plugins=plugins)
    layout = parse_layout(delimiter, quoting, header, sheet)
    options |= without_none(columns=parse_columns(columns), layout=layout, encoding=encoding)
    for description, count in oolong.transform_file(parse_condition(condition), source, out, **options).items():
        echo(f"{count:,} {description}", err=True)


@app.command()
def tokenizers(
    names: Annotated[list[str], Argument(metavar="NAME...", help="Tokenizers: bert, albert, hub names or folders.")],
    text: Annotated[list[str], Option(metavar="FILE", help="A text file or table to tokenise. Repeatable.")],
    columns: Columns = None,
    max_length: Annotated[int, Option(help="Count texts with more tokens than this as truncated.")] = 128,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Compare tokenizers on a text: subwords per word, lengths, unknown tokens and truncation."""
    result = oolong.compare_tokenizers(
        names, text, columns=parse_columns(columns), max_length=max_length, encoding=encoding
    )
    if as_json:
        return print_json(result)
    formats = {
        "vocabulary": ("vocabulary", ","),
        "pieces_per_word": ("subwords per word", ".3f"),
        "mean_length": ("mean length", ".2f"),
        "median_length": ("median", "g"),
        "longest": ("longest", ","),
        "unknown_share": ("unknown", ".2%"),
        "truncated_share": (f"over {max_length}", ".2%"),
    }
    rows = [[name, *(format(row[key], spec) for key, (_, spec) in formats.items())] for name, row in result.items()]
    print(text_table(["tokenizer", *(title for title, _ in formats.values())], rows))


@app.command()
def data(
    file: Annotated[Path, Argument(help="A text file, a table or a treebank.")],
    delimiter: Delimiter = None,
    quoting: Quoting = None,
    header: Header = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Show how a file is read: format, columns, row count and the first rows."""
    result = oolong.describe_file(file, layout=parse_layout(delimiter, quoting, header, sheet), encoding=encoding)
    if as_json:
        return print_json(result)
    rows = [[" ".join(str(cell).split())[:60] for cell in row.values()] for row in result.pop("first_rows")]
    for name, value in result.items():
        if value != []:
            print(f"{name}: {value!r}" if name == "delimiter" else f"{name}: {value}")
    print(f"\n{text_table(list(dict.fromkeys(result['columns'])), rows)}")


def parse_condition(condition: str) -> object:
    """Parse a condition as YAML. The brackets around a list of shifts may be left out."""
    from oolong.common.options import error_prefix
    from oolong.common.yaml_text import parse_yaml

    with error_prefix(condition):
        return parse_yaml(condition if condition.lstrip().startswith(("[", "{")) else f"[{condition}]")


def parse_columns(columns: list[str] | None) -> list[str | int]:
    """Convert the --column values that are numbers to indices."""
    return [int(column) if column.isdecimal() else column for column in columns or []]


def parse_layout(delimiter: str | None, quoting: bool | None, header: bool | None, sheet: str | None) -> dict[str, Any]:
    delimiter = {"tab": "\t", "\\t": "\t", "space": " "}.get(delimiter or "", delimiter)
    return without_none(delimiter=delimiter, quoting=quoting, header=header, sheet=sheet)
