"""The command that makes a tagged training set from translations."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import oolong
from oolong.cli.alignment import parse_files
from oolong.cli.app import AsJson, Device, app, parse_pairs, print_json
from oolong.cli.models import Where


@app.command()
def project(
    model: Annotated[str, Argument(help="A tagger: a name on the hub, a folder, or a study's store.")],
    parallel: Annotated[
        list[str],
        Option(
            metavar="FILE",
            help="Translations, as for adapt. Repeatable. '{file: FILE, swapped: true}' gives a file's options.",
        ),
    ],
    out: Annotated[Path, Option(metavar="FILE", help="A new .conll file for the tagged translations.")],
    dictionary: Annotated[
        list[str] | None, Option(metavar="FILE", help="A dictionary, which helps to link the words. Repeatable.")
    ] = None,
    where: Where = None,
    device: Device = "auto",
    as_json: AsJson = False,
) -> None:
    """Carry a tagger's tags across translations, to make a training set in a language that has no labels."""
    run = parse_pairs("--where", where, "COLUMN=VALUE")
    projection = oolong.project(
        model, parse_files(parallel), out, dictionary=parse_files(dictionary), where=run, device=device
    )
    if as_json:
        return print_json(asdict(projection))
    print(projection)
