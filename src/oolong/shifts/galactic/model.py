"""Ordering models: Oolong's own files, and the `.orm` files released by Wang and Eisner."""

import functools
import gzip
import json
import math
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oolong.common.cache import file_digest
from oolong.common.errors import InputError, unknown_name
from oolong.common.files import atomic_write
from oolong.data.text import read_lines

FORMAT = 1
SUFFIX = ".order.json.gz"
SHIPPED = Path(__file__).parent / "models"


@dataclass(frozen=True)
class ModelFile:
    """One language's model for one class of head."""

    language: str
    node_class: str
    path: Path
    digest: str

    @property
    def is_released(self) -> bool:
        """Released models use the labels of UD v1.2, and Oolong's those of v2."""
        return self.path.suffix == ".orm"

    def weights(self) -> dict[str, float]:
        return read_orm(self.path) if self.is_released else dict(read_model(self.path)["weights"][self.node_class])


def available(folder: Path | None, node_class: str, released: bool | None = None) -> dict[str, Path]:
    """Models by language. Those in `folder` hide the shipped ones, and Oolong's own hide released ones."""
    if folder and not folder.is_dir():
        raise InputError(f"{folder}: no such folder of ordering models")
    found: dict[str, Path] = {}
    for place, ending in ((SHIPPED, SUFFIX), (folder, f"@{node_class}.orm"), (folder, SUFFIX)):
        if place and released in (None, ending != SUFFIX):
            here = {path.name.removesuffix(ending): path for path in sorted(place.glob(f"[!.]*{ending}"))}
            if ending != SUFFIX:  # `ja` finds the released `ja_ktc`, if that is the only one
                short = [name.partition("_")[0] for name in here]
                found |= {name: path for name, path in zip(short, here.values(), strict=True) if short.count(name) == 1}
            found |= here
    return found


def find_model(language: str, node_class: str, folder: Path | None, released: bool | None = None) -> ModelFile:
    models = available(folder, node_class, released)
    if language not in models:
        if released:
            raise InputError(
                f"{folder} has no {language}@{node_class}.orm to mix in; add it, or set `substrate_weight: 0`"
            )
        raise InputError(f"{unknown_name('ordering model', language, models)} (`oolong order train` fits a new one)")
    path = models[language]
    name = path.name.removesuffix(SUFFIX).partition("@")[0]
    return ModelFile(name, node_class, path, file_digest(path))


def mix(superstrate: dict[str, float], substrate: dict[str, float], share: float) -> dict[str, float]:
    names = superstrate | substrate
    return {name: (1 - share) * superstrate.get(name, 0.0) + share * substrate.get(name, 0.0) for name in names}


def read_orm(path: Path) -> dict[str, float]:
    weights = {}
    for number, line in enumerate(read_lines(path), 1):
        if parts := line.split():
            try:
                name, weight = parts
                if name in weights or not math.isfinite(float(weight)):
                    raise ValueError
            except ValueError:
                raise InputError(f"{path}, line {number}: expected a new feature's name and its weight") from None
            weights[name] = float(weight)
    if not weights:
        raise InputError(f"{path}: the file has no weights")
    return weights


def read_model(path: Path) -> dict[str, Any]:
    return _read_model(path, file_digest(path))


@functools.lru_cache(maxsize=4)
def _read_model(path: Path, _digest: str) -> dict[str, Any]:
    try:
        model = dict(json.loads(gzip.decompress(path.read_bytes())))
        version, _ = model["format"], model["weights"]
    except (OSError, EOFError, zlib.error, ValueError, KeyError, TypeError):
        raise InputError(f"{path}: not an ordering model, or damaged; fit it again with `oolong order train`") from None
    if version != FORMAT:
        raise InputError(f"{path}: written in format {version} by a newer Oolong; upgrade to open it")
    return model


def write_model(path: Path, model: dict[str, Any]) -> None:
    content = json.dumps({"format": FORMAT, **model}, separators=(",", ":"))
    with atomic_write(path) as scratch:
        scratch.write_bytes(gzip.compress(content.encode(), mtime=0))


def new_model_path(folder: Path, name: str | None, treebank: Path) -> Path:
    """By default a model is named as its treebank's file begins: `fr` for fr_gsd-ud-train.conllu."""
    name = name or re.split(r"[_.-]", treebank.name)[0]
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(f"'{name}' can't name a model; give --name letters, digits, _ or -")
    if (path := folder / f"{name}{SUFFIX}").exists():
        raise InputError(f"{path} exists already; move it, or choose another --name")
    return path


def describe_models(folder: Path | None) -> dict[str, str]:
    lines = {}
    for name, path in sorted((available(folder, "V") | available(folder, "N")).items()):
        if path.suffix == ".orm":
            lines[name] = f"released weights, {path.name.partition('@')[0]}, in {path.parent}"
        else:
            model = read_model(path)
            lines[name] = f"fitted to {model['sentences']:,} sentences of {model['treebank']}"
    return lines
