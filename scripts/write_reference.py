"""Rewrite the generated parts of the reference, from the code: python scripts/write_reference.py

A page marks each part as `<!-- generated: NAME -->` ... `<!-- end -->`. NAME is `commands`, or a class of study keys.
"""

import functools
import json
import re
import typing
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import griffe
import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from oolong.align.stages import Stages
from oolong.cli import app
from oolong.config import entries, study

REPOSITORY = Path(__file__).parents[1]
PAGES = [REPOSITORY / f"docs/reference/{name}.md" for name in ("studies", "commands")]
CLASSES = vars(entries) | vars(study) | {"Stages": Stages}


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    def line(cells: list[str]) -> str:
        return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |\n"

    return line(header) + "|---" * len(header) + "|\n" + "".join(map(line, rows))


@functools.cache
def package() -> Any:
    return griffe.load("oolong", search_paths=[REPOSITORY / "src"])


def keys_table(model: type[BaseModel], section: str, first_under: dict[tuple[str, str], str]) -> str:
    """List the class's own keys first, and then those that it inherits. Each key's docstring is its meaning.

    `first_under` has the section in which each key and meaning first stood. Later sections only refer to that one.
    """
    members = package()[f"{model.__module__.removeprefix('oolong.')}.{model.__name__}"].all_members
    rows, repeated = [], defaultdict(list)
    for name, field in sorted(model.model_fields.items(), key=lambda item: members[item[0]].inherited):
        meaning = with_choices(" ".join(members[name].docstring.value.split()), field)
        if (first := first_under.setdefault((name, meaning), section)) == section:
            rows.append([key_and_default(name, field), meaning])
        else:
            repeated[first].append(key_and_default(name, field))
    rows += [[", ".join(keys), f"As under [{first}](#{first.strip('`')})."] for first, keys in repeated.items()]
    return table(["key", "meaning"], rows)


def key_and_default(name: str, field: FieldInfo) -> str:
    if field.is_required():
        return f"`{name}` (required)"
    value = field.get_default(call_default_factory=True)
    if isinstance(value, BaseModel) or value in (None, "", (), {}):
        return f"`{name}`"
    return f"`{name}: {as_yaml(value)}`"


def as_yaml(value: object) -> str:
    return re.sub(r'"([\w-]+)"', r"\1", json.dumps(value)).replace("e-0", "e-")


def with_choices(meaning: str, field: FieldInfo) -> str:
    """Add the values that the key takes, unless its meaning and its default already name them all."""
    for annotation in (field.annotation, *typing.get_args(field.annotation)):
        if typing.get_origin(annotation) is typing.Literal:
            names = {value: f"`{as_yaml(value)}`" for value in typing.get_args(annotation)}
            if any(name not in meaning and value != field.default for value, name in names.items()):
                return f"{meaning} One of {', '.join(names.values())}."
    return meaning


def commands_in(group: Any, prefix: str = "oolong") -> Iterator[tuple[str, Any]]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands_in(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def command_sections() -> Iterator[str]:
    """Describe the options that commands share once, and then each command with its own."""
    commands = dict(commands_in(typer.main.get_command(app)))
    every = (each for command in commands.values() for each in command.params if each.param_type_name == "option")
    shared: dict[str, str] = {}  # if a flag has several meanings, only the commonest is shared
    for (flag, item), count in Counter((each.opts[0], parameter_item(each)) for each in every).most_common():
        if count > 1:
            shared.setdefault(flag, item)
    yield "## Shared options\n\n" + "".join(sorted(shared.values()))
    for name, command in commands.items():
        flags = {parameter_item(each): each.opts[0] for each in command.params}
        own = "".join(item for item in flags if item not in shared.values())
        others = ", ".join(f"`{flag}`" for item, flag in flags.items() if item in shared.values())
        yield f"## `{name}`\n\n{command.help}\n\n{own}" + (
            f"- [Shared](#shared-options): {others}.\n" if others else ""
        )


def parameter_item(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        name = f"`{parameter.metavar or parameter.name.upper()}`"
    else:
        value = "" if parameter.is_flag else f" {parameter.metavar or 'VALUE'}"
        name = f"`{', '.join([*parameter.opts, *parameter.secondary_opts])}{value}`"
        name += " (required)" if parameter.required else ""
    default = "" if parameter.default in (None, False, "") else f" Default: `{parameter.default}`."
    return f"- {name}: {parameter.help}{default}\n"


def refreshed(page: str) -> str:
    first_under: dict[tuple[str, str], str] = {}

    def part(found: re.Match[str]) -> str:
        if found[1] == "commands":
            text = "\n".join(command_sections())
        else:
            section = re.findall(r"^#+ (.*)", page[: found.start()], re.M)[-1]
            text = keys_table(CLASSES[found[1]], section, first_under)
        return f"<!-- generated: {found[1]} -->\n\n{text}\n<!-- end -->"

    return re.sub(r"<!-- generated: (\w+) -->.*?<!-- end -->", part, page, flags=re.S)


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(refreshed(path.read_text("utf-8")), "utf-8")
