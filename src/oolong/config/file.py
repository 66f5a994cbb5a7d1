"""Reading a study file, with any `key=value` overrides."""

import copy
import itertools
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oolong.common.errors import InputError
from oolong.common.options import error_prefix
from oolong.common.yaml_text import MAX_SIZE, parse_yaml
from oolong.config.study import Study
from oolong.data.text import read_lines

FORMAT = 1

StudyLike = str | os.PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class StudyFile:
    study: Study
    base: Path  # paths in the study are relative to this
    name: str
    place: str

    def store_folder(self, out: str | os.PathLike[str] | None) -> Path:
        return Path(out) if out is not None else self.base / "runs" / self.name


def load_study(source: StudyLike, overrides: Mapping[str, Any] | None = None) -> StudyFile:
    if isinstance(source, Mapping):
        values, base, name, place = _plain(source), Path.cwd(), "study", "study"
    else:
        path = Path(source)
        text = "".join(itertools.islice(itertools.chain.from_iterable(read_lines(path)), MAX_SIZE + 1))
        # Text copied from a web page has no-break spaces, which YAML would take for letters.
        text = re.sub(r"(?m)(^|(?<=[:,-]))[ \xa0]+", lambda spaces: " " * len(spaces[0]), text)
        base, name, place = path.parent.absolute(), path.stem, str(path)
        with error_prefix(place):
            values = parse_yaml(text)
    with error_prefix(place):
        if not isinstance(values, dict):
            raise InputError("a study has `models`, `tasks` and `conditions`; `oolong init` writes an example")
        if (version := values.pop("format", FORMAT)) != FORMAT:
            raise InputError(f"format {version} is unknown to this Oolong, which reads {FORMAT}; upgrade it")
        for key, value in (overrides or {}).items():
            _override(values, key, _plain(value))
        return StudyFile(Study.parse(values), base, name, place)


def _plain(value: Any) -> Any:
    """A copy in YAML's own types."""
    if isinstance(value, Mapping):
        return {key: _plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(part) for part in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _override(values: dict[str, Any], key: str, value: Any) -> None:
    *parents, last = key.split(".")
    for parent in parents:
        values[parent] = copy.copy(values.get(parent, {}))  # an alias may share it
        if not isinstance(values := values[parent], dict):
            raise InputError(f"can't set {key}: {parent} has no keys; set all of {parent} instead")
    values[last] = value
