"""Find, read and write ordering models: Oolong's own files, and the `.orm` files released by Wang and Eisner."""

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
from oolong.data.formats.text_files import SAVE_AS_UTF8, read_lines

FORMAT = 1
SUFFIX = ".order.json.gz"
SHIPPED = Path(__file__).parent / "models"  # the models that come with Oolong


@dataclass(frozen=True)
class ModelFile:
    """One language's ordering model for one class of head, "N" or "V"."""

    language: str
    node_class: str
    path: Path
    digest: str  # so that the sampler of an edited file is not taken from the cache

    @property
    def is_released(self) -> bool:
        """Whether it is one of Wang and Eisner's models. They use the labels of UD v1.2, and Oolong's use v2."""
        return self.path.suffix == ".orm"

    def weights(self) -> dict[str, float]:
        return read_orm(self.path) if self.is_released else dict(read_model(self.path)["weights"][self.node_class])


def available_models(folder: Path | None, node_class: str, released: bool | None = None) -> dict[str, Path]:
    """Return the model files by language. `released` selects only `.orm` files if True, and none of them if False.

    Models in `folder` take precedence over the shipped ones. Within it, Oolong's format takes precedence over `.orm`.
    """
    if folder and not folder.is_dir():
        raise InputError(f"{folder}: no such folder of ordering models")
    models: dict[str, Path] = {}
    for directory, ending in ((SHIPPED, SUFFIX), (folder, f"@{node_class}.orm"), (folder, SUFFIX)):
        is_released = ending != SUFFIX
        if directory and released in (None, is_released):
            files = {path.name.removesuffix(ending): path for path in sorted(directory.glob(f"[!.]*{ending}"))}
            if is_released:  # `ja` finds the released `ja_ktc`, if that is the only Japanese one
                codes = {name: name.partition("_")[0] for name in files}
                models |= {code: files[name] for name, code in codes.items() if [*codes.values()].count(code) == 1}
            models |= files
    return models


def find_model(language: str, node_class: str, folder: Path | None, released: bool | None = None) -> ModelFile:
    models = available_models(folder, node_class, released)
    if language not in models:
        if released:
            remedy = "add it, or set `substrate_weight: 0`"
            raise InputError(f"{folder} has no substrate model {language}@{node_class}.orm; {remedy}")
        raise InputError(f"{unknown_name('ordering model', language, models)} (`oolong order train` fits a new one)")
    path = models[language]
    name = path.name.removesuffix(SUFFIX).partition("@")[0]
    return ModelFile(name, node_class, path, file_digest(path))


def mix(superstrate: dict[str, float], substrate: dict[str, float], share: float) -> dict[str, float]:
    """Interpolate the weights of two models. `share` is the substrate's."""
    names = superstrate | substrate
    return {name: (1 - share) * superstrate.get(name, 0.0) + share * substrate.get(name, 0.0) for name in names}


def read_orm(path: Path) -> dict[str, float]:
    """Read a released model, which has a feature's name and its weight on each line."""
    weights = {}
    for number, line in enumerate(read_lines(path, remedy=SAVE_AS_UTF8), 1):
        if parts := line.split():
            try:
                name, weight = parts
                if name in weights or not math.isfinite(float(weight)):
                    raise ValueError
            except ValueError:
                raise InputError(f"{path}, line {number}: expected a unique feature name and its weight") from None
            weights[name] = float(weight)
    if not weights:
        raise InputError(f"{path}: the file has no weights")
    return weights


def read_model(path: Path) -> dict[str, Any]:
    """Read one of Oolong's model files."""
    try:
        model = dict(json.loads(gzip.decompress(path.read_bytes())))
        version = model["format"]
        model["weights"] = dict(model["weights"])
    except (OSError, EOFError, zlib.error, ValueError, KeyError, TypeError):
        raise InputError(f"{path}: not an ordering model, or damaged; fit it again with `oolong order train`") from None
    if version != FORMAT:
        raise InputError(f"{path}: written in format {version} by a newer Oolong; upgrade to open it")
    return model


def write_model(path: Path, model: dict[str, Any]) -> None:
    content = json.dumps({"format": FORMAT, **model}, separators=(",", ":"))
    with atomic_write(path) as temporary:
        temporary.write_bytes(gzip.compress(content.encode(), mtime=0))


def new_model_path(folder: Path, name: str | None, treebank: Path) -> Path:
    """Return an unused path for a model. The default name starts the treebank's: `fr` for fr_gsd-ud-train.conllu."""
    name = name or re.split(r"[_.-]", treebank.name)[0]
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(f"'{name}' is not a valid model name; give a --name of letters, digits, _ or -")
    path = folder / f"{name}{SUFFIX}"
    if path.exists():
        raise InputError(f"{path} exists already; move it, or choose another --name")
    return path


def describe_models(folder: Path | None) -> dict[str, str]:
    """Return a line for each available model that says where its weights come from."""
    lines = {}
    for name, path in sorted((available_models(folder, "V") | available_models(folder, "N")).items()):
        if path.suffix == ".orm":
            lines[name] = f"released weights, {path.name.partition('@')[0]}, in {path.parent}"
        else:
            model = read_model(path)
            lines[name] = f"fitted to {model['sentences']:,} sentences of {model['treebank']}"
    return lines
