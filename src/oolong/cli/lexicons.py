"""Commands that show what an adapted model knows of words, and what it should be taught next."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

import oolong
from oolong.cli.app import AsJson, Encoding, app, print_json

Folder = Annotated[str, Argument(help="An adapted model: a folder or a hub name.")]


@app.command()
def lexicon(
    model: Folder,
    words: Annotated[list[str] | None, Argument(help="The words to look up.")] = None,
    text: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Text whose poorly known words to list. Repeatable.")
    ] = None,
    count: Annotated[int, Option(help="How many of those words to list.")] = 100,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A new .xlsx, .csv or .tsv table, for a speaker to fill in.")
    ] = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Show what an adapted model takes words to mean, or which words of a text it knows poorly."""
    from oolong.api.results.lexicon import table_text

    found = oolong.lexicon(model, words or (), text=text or (), count=count, out=out, encoding=encoding)
    if as_json:
        print_json(asdict(found))
    elif out:
        print(f"{found}\n\nTable: {out}")
    elif text and not sys.stdout.isatty():  # what is redirected to a file can be filled in too
        print(table_text(found), end="")
    else:
        print(found)


@app.command()
def select(
    model: Folder,
    text: Annotated[list[Path], Option(metavar="FILE", help="The sentences to choose from, one per line. Repeatable.")],
    count: Annotated[int, Option(help="How many sentences to print.")] = 100,
    base_language: Annotated[
        bool | None, Option(help="Whether the text is in the base model's language. Default: judged from its words.")
    ] = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Print the sentences that are most worth translating next, one per line."""
    selection = oolong.select(model, text, count, base_language=base_language, encoding=encoding)
    if as_json:
        print_json(asdict(selection))
        return
    print(selection)
    chosen = len(selection.sentences)
    echo(f"Chose {chosen:,} sentences, with {selection.words:,} words.", err=True)
    if chosen < count:
        echo("The text has no more that are usable and distinct.", err=True)
    if selection.base_language:
        echo("They are in the base model's language, and have the words that it has seen least translated.", err=True)
