"""The Typer application, and the options and helpers that its commands share."""

import json
from collections import Counter
from typing import Annotated, Any

from typer import Exit, Option, Typer
from typer.core import TyperCommand, TyperOption

import oolong
from oolong.common.errors import InputError


class _Command(TyperCommand):
    """Refuses a second value for an option that takes one. By default the first would be dropped in silence."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        values, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count == 1 or not isinstance(option, TyperOption):
                continue
            if not option.multiple and (not option.is_flag or option.secondary_opts):
                raise InputError(f"{option.opts[0]} is given {count} times, but takes one value; keep one")
            if "=" in (option.metavar or ""):
                key, times = Counter(item.partition("=")[0] for item in values[option.name or ""]).most_common(1)[0]
                if times > 1:
                    raise InputError(f"{option.opts[0]} gives {key} {times} values; keep one")
        return super().parse_args(ctx, args)


class Commands(Typer):
    """A group of commands, none of which drops a value of a repeated option."""

    def command(self, name: str | None = None, **settings: Any) -> Any:
        return super().command(name, cls=_Command, **settings)


app = Commands(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Encoding = Annotated[str | None, Option(help="The encoding of the input files, such as cp1250. Default: UTF-8.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or mps.")]
Precision = Annotated[str, Option(help="auto, fp32, bf16 or fp16.")]
Seed = Annotated[int, Option(help="The random seed.")]


def print_json(value: object) -> None:
    print(json.dumps(value, indent=1, ensure_ascii=False, default=str))


def without_none(**options: object) -> dict[str, Any]:
    """Return the options that the user gave, so that the library's defaults apply to the others."""
    return {name: value for name, value in options.items() if value is not None}


def parse_pairs(flag: str, items: list[str] | None, form: str) -> dict[str, str]:
    """Split each value of a repeatable option at its first equals sign."""
    if malformed := [item for item in items or [] if "=" not in item]:
        raise InputError(f"{flag} {malformed[0]}: write it as {form}")
    return dict(item.split("=", 1) for item in items or [])


def _print_version(requested: bool) -> None:
    if requested:
        print(oolong.__version__)
        raise Exit


Version = Annotated[bool, Option("--version", callback=_print_version, help="Print the version and exit.")]


@app.callback()
def _root(version: Version = False) -> None:
    """Controlled transfer studies: change one property of a language, fine-tune a model, and measure the drop."""
