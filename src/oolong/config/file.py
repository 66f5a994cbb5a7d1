"""Loads a study from a YAML file or a mapping, and applies overrides."""

import copy
import itertools
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oolong.common.errors import InputError
from oolong.common.options import error_prefix
from oolong.common.yaml_text import MAX_SIZE, parse_yaml
from oolong.config.objects import PythonObjects
from oolong.config.study import Study
from oolong.data.formats.text_files import SAVE_AS_UTF8, read_lines

FORMAT = 1  # the version of the study file format

StudyLike = str | os.PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class StudyFile:
    """A validated study, and where it came from."""

    study: Study
    base: Path  # paths in the study are relative to this
    name: str  # the default title
    store: Path
    place: str  # how error messages refer to the study
    functions: tuple[Callable[..., Any], ...] = ()  # the shifts that a study in Python gave as functions


def load_study(
    source: StudyLike, overrides: Mapping[str, Any] | None = None, out: str | os.PathLike[str] | None = None
) -> StudyFile:
    """Read a study, apply the `overrides` (whose keys may be dotted), and validate the result.

    Any tables and models among its values are saved into the store at `out`.
    """
    if isinstance(source, Mapping):
        values = _to_yaml_types(source)
        base = Path.cwd()
        name = "study"
        place = "study"
    else:
        path = Path(source)
        characters = itertools.chain.from_iterable(read_lines(path, remedy=SAVE_AS_UTF8))
        text = "".join(itertools.islice(characters, MAX_SIZE + 1))
        # Text copied from a web page has no-break spaces, which YAML doesn't treat as white space.
        text = re.sub(r"(?m)(^|(?<=[:,-]))[ \xa0]+", lambda spaces: " " * len(spaces[0]), text)
        base = path.parent.absolute()
        name = path.stem
        place = str(path)
        with error_prefix(place):
            values = parse_yaml(text)
    with error_prefix(place):
        if not isinstance(values, dict):
            raise InputError("a study has `models`, `tasks` and `conditions`; `oolong init` writes an example")
        if (version := values.pop("format", FORMAT)) != FORMAT:
            raise InputError(f"format {version} is unknown to this Oolong, which reads {FORMAT}; upgrade it")
        for key, value in (overrides or {}).items():
            _override(values, key, _to_yaml_types(value))
        store = base / "runs" / name if out is None else Path(out).absolute()
        objects = PythonObjects(store)
        objects.replace_in(values)
        return StudyFile(Study.parse(values), base, name, store, place, tuple(objects.functions))


def _to_yaml_types(source: Any) -> Any:
    """Return a deep copy made of dicts, lists and scalars, as if it had been parsed from YAML.

    A list that occurs twice is copied once, as under a YAML alias, so one table of rows stays one table.
    """
    copies: dict[int, tuple[Any, list[Any]]] = {}  # by `id`, with the original, so that no other list gets that id

    def convert(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: convert(part) for key, part in value.items()}
        if isinstance(value, list | tuple | range):
            if id(value) not in copies:
                copies[id(value)] = value, [convert(part) for part in value]
            return copies[id(value)][1]
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    return convert(source)


def _override(values: dict[str, Any], key: str, value: Any) -> None:
    """Set a dotted key such as `finetune.epochs`, and create any missing section on the way."""
    *parents, last = key.split(".")
    for parent in parents:
        values[parent] = copy.copy(values.get(parent, {}))  # a YAML alias may share this mapping with another key
        values = values[parent]
        if not isinstance(values, dict):
            raise InputError(f"can't set {key}: {parent} has no keys; set all of {parent} instead")
    values[last] = value
