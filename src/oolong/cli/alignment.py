"""Commands that map a new vocabulary onto a model."""

from pathlib import Path
from typing import Annotated

import typer

import oolong
from oolong.cli.app import AsJson, app, given, print_json

Source = Annotated[
    list[Path] | None, typer.Option(metavar="TEXT", help="Text in the model's own language. Repeatable.")
]
Dictionary = Annotated[
    Path | None, typer.Option(metavar="FILE", help="For wechsel: a word and its translation a line.")
]
Vectors = Annotated[Path | None, typer.Option(metavar="FILE", help="The new language's word vectors, as text.")]
SourceVectors = Annotated[Path | None, typer.Option(metavar="FILE", help="Word vectors of the model's language.")]
Effort = Annotated[float | None, typer.Option(help="Scales how much text decipher shows the model: 1 by default.")]


@app.command()
def align(
    model: Annotated[str, typer.Option(metavar="NAME", help="A hub name or a folder.")],
    target_ids: Annotated[Path, typer.Option(metavar="FILE", help="A passage a line, as integers split by spaces.")],
    out: Annotated[Path, typer.Option("--map", metavar="OUT.tsv", help="Gets target_id, source_id, confidence.")],
    source: Source = None,
    method: Annotated[str, typer.Option(help="See `oolong list`.")] = "decipher",
    tokenizer: Annotated[str | None, typer.Option(help="That of the ids, for methods that are not blind.")] = None,
    dictionary: Dictionary = None,
    vectors: Vectors = None,
    source_vectors: SourceVectors = None,
    effort: Effort = None,
    seed: int = 42,
) -> None:
    """Map the ids of an unknown vocabulary to a model's."""
    options = given(dictionary=dictionary, vectors=vectors, source_vectors=source_vectors, effort=effort)
    found = oolong.align_ids(
        model, target_ids, out, source=source or (), method=method, tokenizer=tokenizer, seed=seed, **options
    )
    fit = "" if found.fit is None else f"; fit {found.fit:.2f}; about {found.expected_accuracy:.0%} of tokens right"
    print(f"Mapped {len(found.pairs):,} ids, {'blind' if found.blind else 'not blind'}{fit}.\nMap: {out}")
    if found.warning:
        typer.echo(f"warning: {found.warning}.", err=True)


@app.command()
def adapt(
    model: Annotated[str, typer.Argument(help="A masked or causal language model: a hub name or a folder.")],
    text: Annotated[list[Path], typer.Option(metavar="FILE", help="The new language, a passage a line. Repeatable.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the adapted model.")],
    tokenizer: Annotated[str | None, typer.Option(help="Take this one; by default one is trained.")] = None,
    vocabulary_size: Annotated[int | None, typer.Option(help="Of a trained tokenizer; by default by the text.")] = None,
    source: Source = None,
    dictionary: Dictionary = None,
    vectors: Vectors = None,
    source_vectors: SourceVectors = None,
    methods: Annotated[
        list[str] | None, typer.Option("--method", help="Repeatable; by default all that the inputs allow.")
    ] = None,
    effort: Effort = None,
    steps: Annotated[int | None, typer.Option(help="Of continued pretraining: 200 by default.")] = None,
    minutes: Annotated[float | None, typer.Option(help="Instead, as many steps as take about this long.")] = None,
    seed: int = 42,
    as_json: AsJson = False,
) -> None:
    """Move a model to a new language."""
    adapted = oolong.adapt(
        *(model, text, out),
        tokenizer=tokenizer,
        vocabulary_size=vocabulary_size,
        source=source or (),
        methods=methods or (),
        steps=steps,
        minutes=minutes,
        seed=seed,
        **given(dictionary=dictionary, vectors=vectors, source_vectors=source_vectors, effort=effort),
    )
    if as_json:
        return print_json(adapted.record)
    print(f"{adapted}\n\nModel: {adapted.path}")
