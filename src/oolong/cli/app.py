"""The application object, and what its commands share."""

import json
from typing import Annotated, Any

import typer

import oolong

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def print_json(value: object) -> None:
    print(json.dumps(value, indent=1, ensure_ascii=False, default=str))


def given(**options: object) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _print_version(wanted: bool) -> None:
    if wanted:
        print(oolong.__version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Controlled transfer studies: change one thing about a language, fine-tune, measure the drop."""
