"""The files that make a model a sentence encoder in sentence-transformers. This module imports no torch."""

import json
from pathlib import Path, PurePosixPath

from oolong.common.errors import InputError, Unreachable, first_line
from oolong.common.hub_errors import is_not_found
from oolong.models.location import Location

_MODULES = "modules.json"
_SETTINGS = ("sentence_bert_config.json", "config_sentence_transformers.json")
_WEIGHTS = ("model.safetensors", "pytorch_model.bin")  # in the order that sentence-transformers prefers


def sentence_files(source: Location) -> dict[str, Path]:
    """Return, by name, the files that sentence-transformers reads beside the model itself. Most models have none.

    They are downloaded if need be. Without them it would pool by the mean, whatever the model was trained for.
    """
    found = {}

    def add(name: str) -> bool:
        if path := model_file(source, name):
            found[name] = path
        return path is not None

    if not add(_MODULES):
        return {}
    for name in _SETTINGS:
        add(name)
    for folder, kind in _modules(found[_MODULES]):
        if folder.parts:  # the transformer itself is at the top
            add(f"{folder}/config.json")
            if kind not in ("Pooling", "Normalize"):  # which have no weights
                for name in _WEIGHTS:
                    if add(f"{folder}/{name}"):
                        break
    return found


def _modules(path: Path) -> list[tuple[PurePosixPath, str]]:
    """Return the folder and the class of each module."""
    try:
        entries = json.loads(path.read_bytes())
        modules = [(PurePosixPath(each["path"]), each.get("type", "").rpartition(".")[2]) for each in entries]
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(f"{path}: this is not a list of modules; save the model again") from None
    return [(folder, kind) for folder, kind in modules if not folder.is_absolute() and ".." not in folder.parts]


def model_file(source: Location, name: str) -> Path | None:
    """Return one of the model's files, or None if it certainly has no such file."""
    if source.is_local:
        return source.folder / name if (source.folder / name).is_file() else None

    from huggingface_hub import _CACHED_NO_EXIST, hf_hub_download, try_to_load_from_cache

    if try_to_load_from_cache(source.name, name, revision=source.revision) is _CACHED_NO_EXIST:
        return None
    try:
        return Path(hf_hub_download(source.name, name, revision=source.revision))
    except Exception as error:  # the hub client passes on the errors of several HTTP libraries
        if is_not_found(error):
            return None
        raise Unreachable(
            f"{source.name}: the hub can't be asked for {name}, which would set how sentences are pooled "
            f"({first_line(error):.100}); run this once with a connection or, if the cached files are all that you "
            f"need, name their folder as the model: {source.folder}"
        ) from None
