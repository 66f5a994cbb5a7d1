"""The Typer application, and the options and helpers that its commands share."""

import json
from typing import Annotated, Any

from typer import Exit, Option, Typer

import oolong

app = Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Encoding = Annotated[str | None, Option(help="The encoding of the input files, such as cp1250. Default: UTF-8.")]
Seed = Annotated[int, Option(help="The random seed.")]


def print_json(value: object) -> None:
    print(json.dumps(value, indent=1, ensure_ascii=False, default=str))


def without_none(**options: object) -> dict[str, Any]:
    """Return the options that the user gave, so that the library's defaults apply to the others."""
    return {name: value for name, value in options.items() if value is not None}


def _print_version(requested: bool) -> None:
    if requested:
        print(oolong.__version__)
        raise Exit


Version = Annotated[bool, Option("--version", callback=_print_version, help="Print the version and exit.")]


@app.callback()
def _root(version: Version = False) -> None:
    """Controlled transfer studies: change one property of a language, fine-tune a model, and measure the drop."""
