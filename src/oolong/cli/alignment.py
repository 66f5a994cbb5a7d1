"""Commands that map a new vocabulary onto a model."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

import oolong
from oolong.cli.app import AsJson, Device, Encoding, Precision, Seed, app, print_json, without_none
from oolong.cli.texts import Delimiter, Header, Quoting, Sheet, parse_columns, parse_layout

Source = Annotated[list[Path] | None, Option(metavar="TEXT", help="A text file in the model's language. Repeatable.")]
Dictionary = Annotated[Path | None, Option(metavar="FILE", help="A word and its translation per line.")]
Columns = Annotated[
    list[str] | None,
    Option("--column", help="Give it twice: the column of the model's language, then the translation's."),
]
Languages = Annotated[
    list[str] | None,
    Option("--language", help="For TMX and the like, give it twice: the model's language, then the new one."),
]
Swapped = Annotated[
    bool | None, Option(help="Whether the model's language comes second in translations and dictionaries.")
]
Vectors = Annotated[Path | None, Option(metavar="FILE", help="For focus and wechsel: the new language's word vectors.")]
SourceVectors = Annotated[Path | None, Option(metavar="FILE", help="For wechsel: the original language's vectors.")]
Methods = Annotated[list[str] | None, Option("--method", help="A method to try. Repeatable. Default: all that apply.")]
Effort = Annotated[float | None, Option(help="For decipher: scales how much text the model reads. The default is 1.")]


@app.command()
def align(
    model: Annotated[str, Option(metavar="NAME", help="A masked or causal language model: a hub name or a folder.")],
    target_ids: Annotated[Path, Option(metavar="FILE", help="The ids to map: one passage per line, space-separated.")],
    out: Annotated[Path, Option("--map", metavar="OUT.tsv", help="The file to write the id pairs and confidences to.")],
    source: Source = None,
    method: Annotated[str, Option(help="The alignment method. `oolong list` describes them.")] = "decipher",
    tokenizer: Annotated[str | None, Option(help="The ids' tokenizer, for methods that read token strings.")] = None,
    dictionary: Dictionary = None,
    columns: Columns = None,
    sheet: Sheet = None,
    languages: Languages = None,
    swapped: Swapped = None,
    delimiter: Delimiter = None,
    quoting: Quoting = None,
    header: Header = None,
    vectors: Vectors = None,
    source_vectors: SourceVectors = None,
    effort: Effort = None,
    seed: Seed = 42,
    encoding: Encoding = None,
) -> None:
    """Map the token ids of an unknown vocabulary to a model's ids."""
    options = without_none(dictionary=dictionary, vectors=vectors, source_vectors=source_vectors, effort=effort)
    options |= without_none(source=source, tokenizer=tokenizer)
    options |= parse_layout(delimiter, quoting, header, sheet)
    options |= without_none(columns=parse_columns(columns) or None, languages=languages, swapped=swapped)
    result = oolong.align_ids(model, target_ids, out, method=method, seed=seed, encoding=encoding, **options)
    fit = "" if result.fit is None else f"; fit {result.fit:.2f}; about {result.expected_accuracy:.0%} of tokens right"
    print(f"Mapped {len(result.pairs):,} ids, {'blind' if result.blind else 'not blind'}{fit}.\nMap: {out}")
    if result.warning:
        echo(f"warning: {result.warning}.", err=True)


@app.command()
def adapt(
    model: Annotated[str, Argument(help="An encoder or a causal model: a hub name or a folder.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the adapted model.")],
    donor: Annotated[
        str | None,
        Option(
            metavar="NAME", help="A multilingual model whose embeddings to borrow. Try sentence-transformers/LaBSE."
        ),
    ] = None,
    parallel: Annotated[
        list[str] | None,
        Option(
            metavar="FILE",
            help="Translations: a table, JSON lines, TMX or XLIFF; or one of two aligned files. Repeatable. "
            "'{file: FILE, sheet: NAME}' gives one file its own options.",
        ),
    ] = None,
    dictionary: Annotated[
        list[str] | None, Option(metavar="FILE", help="A word and its translations per row. Repeatable.")
    ] = None,
    corrections: Annotated[
        list[str] | None,
        Option(
            metavar="FILE",
            help="A filled-in table from `oolong lexicon`, or a dictionary, that overrides all else. Repeatable.",
        ),
    ] = None,
    columns: Columns = None,
    sheet: Sheet = None,
    languages: Languages = None,
    swapped: Swapped = None,
    delimiter: Delimiter = None,
    quoting: Quoting = None,
    header: Header = None,
    text: Annotated[
        list[Path] | None, Option(metavar="FILE", help="New-language text, one passage per line. Repeatable.")
    ] = None,
    tokenizer: Annotated[str | None, Option(help="The new tokenizer. By default one is trained on the text.")] = None,
    vocabulary_size: Annotated[int | None, Option(help="The trained tokenizer's size. Default: automatic.")] = None,
    source: Source = None,
    vectors: Vectors = None,
    source_vectors: SourceVectors = None,
    methods: Methods = None,
    effort: Effort = None,
    steps: Annotated[int | None, Option(help="Training steps. Default: 200 for text alone, or 60 to 800.")] = None,
    minutes: Annotated[float | None, Option(help="Train for about this many minutes, instead of --steps.")] = None,
    device: Device = "auto",
    precision: Precision = "auto",
    seed: Seed = 42,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Adapt a model to a new language, from a donor model, translations, a dictionary or plain text."""
    options = without_none(vectors=vectors, source_vectors=source_vectors, effort=effort)
    options |= without_none(tokenizer=tokenizer, vocabulary_size=vocabulary_size, steps=steps, minutes=minutes)
    options |= without_none(donor=donor, source=source, methods=methods, device=device, precision=precision)
    options |= parse_layout(delimiter, quoting, header, sheet)
    options |= without_none(columns=parse_columns(columns) or None, languages=languages, swapped=swapped)
    options |= {"parallel": parse_files(parallel), "dictionary": parse_files(dictionary)}
    options["corrections"] = parse_files(corrections)
    adapted = oolong.adapt(model, text or (), out, seed=seed, encoding=encoding, **options)
    if not as_json:
        print(f"{adapted}\n\nModel: {adapted.path}")
        return
    if warning := adapted.record["warning"]:
        echo(f"warning: {warning}.", err=True)
    print_json(adapted.record)


def parse_files(files: list[str] | None) -> list[Any]:
    """Parse each `{file: FILE, ...}` as YAML, and leave the plain paths."""
    from oolong.common.yaml_text import parse_yaml

    return [parse_yaml(file) if file.startswith("{") and file.endswith("}") else file for file in files or []]
