"""Find a model or tokenizer, and pin it to its exact content. This module imports no torch."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oolong.common.cache import disk_cached, named_digests
from oolong.common.errors import InputError, Unreachable, first_line
from oolong.common.hashing import digest
from oolong.common.hub_errors import access_remedy

# A local folder's revision hashes its files with these suffixes. A .json or .txt file may be notes or a log, and is
# read by transformers or by Oolong only if it has one of these words in its name.
_LOADED_NAME = re.compile(r"config|token|vocab|merges|index|dict|bpe|emoji|normalizer|byte_maps|word_|pretraining")
_HASHED_SUFFIXES = {".safetensors", ".model", ".codes", ".spm", ".bpe", ".tiktoken", ".tokenizer"}


@dataclass(frozen=True)
class Location:
    """A local folder or a hub repository, at one revision."""

    name: str  # a hub name, or an absolute path
    revision: str  # the hub's commit, or a hash of the folder's files
    folder: Path
    has_model: bool = True  # False if only the tokenizer is used, so that .bin weights are not part of the revision
    downloaded: bool = False  # all the files to load are cached, so the hub is not contacted

    @property
    def is_local(self) -> bool:
        return Path(self.name).is_absolute()

    def arguments(self) -> dict[str, Any]:
        """Return the keyword arguments for `from_pretrained`."""
        pinned = {} if self.is_local else {"revision": self.revision}
        return {"trust_remote_code": False, **pinned} | ({"local_files_only": True} if self.downloaded else {})

    def weight_files(self) -> list[Path]:
        return _weight_files(self.folder)

    def check_unchanged(self) -> None:
        if self.is_local and self.revision != _folder_revision(self.folder, self.has_model):
            raise InputError(f"{self.name} changed after the study was planned; run the study again")

    def cached_info(self, what: str, compute: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """Return the result of `compute`, cached on disk for this revision under the name `what`.

        `compute` also downloads the files, so it runs again if any of them has been deleted.
        """
        entry = disk_cached(
            [what, self.revision],
            lambda: {"facts": compute(), "files": [path.name for path in self.folder.iterdir()]},
            valid=lambda entry: all((self.folder / name).exists() for name in entry["files"]),
        )
        return dict(entry["facts"])


def locate(name: str, base: Path, revision: str | None = None, has_model: bool = True) -> Location:
    """Resolve `name` as a folder relative to `base`, or else as a hub name. A cached copy is used without a request."""
    folder = base / Path(name).expanduser()
    if folder.is_dir():
        return Location(str(folder.resolve()), _folder_revision(folder, has_model), folder.resolve(), has_model)
    if name.startswith((".", "/", "~")) or name.count("/") > 1 or folder.exists():
        raise InputError(f"{folder}: no such folder; name a folder of model files, or a model on the hub")

    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import HFValidationError, RemoteEntryNotFoundError

    cause = ""
    for cached in (True, False):
        for file in ("config.json", "tokenizer_config.json"):
            try:
                snapshot = Path(hf_hub_download(name, file, revision=revision, local_files_only=cached)).parent
                return Location(name, snapshot.name, snapshot)
            except HFValidationError:
                raise InputError(f"'{name}' is neither a folder nor a name on the hub") from None
            except Exception as error:  # the hub client passes on the errors of several HTTP libraries
                if remedy := access_remedy(error, name):
                    raise Unreachable(f"{name} is not a folder, and {remedy}") from None
                cause = first_line(error)
                if not cached and not isinstance(error, RemoteEntryNotFoundError):
                    break  # the client has already retried for half a minute
    raise Unreachable(
        f"{name} is not a folder, and can't be reached on the hub ({cause[:100]}); "
        "check the name and the connection to huggingface.co"
    )


def _weight_files(folder: Path) -> list[Path]:
    """Return the files from which transformers reads a folder's weights."""
    for name in ("model.safetensors", "pytorch_model.bin"):
        if (folder / name).is_file():
            return [folder / name]
        if (index := folder / f"{name}.index.json").is_file():
            try:
                return sorted({folder / shard for shard in json.loads(index.read_bytes())["weight_map"].values()})
            except (ValueError, LookupError, TypeError, AttributeError):
                raise InputError(f"{index}: this is not a list of weight files; save the model again") from None
    return []


def _folder_revision(folder: Path, has_model: bool) -> str:
    """Hash the files that are loaded from the folder. Others, such as notes.txt, don't count."""
    files = sorted(path for path in folder.iterdir() if path.is_file() and _is_loaded(path))
    if has_model:
        files += [path for path in _weight_files(folder) if path.suffix == ".bin" and path.is_file()]
    return digest(named_digests(files))


def _is_loaded(path: Path) -> bool:
    if path.suffix in (".json", ".txt"):
        return bool(_LOADED_NAME.search(path.name.lower()))
    return path.suffix in _HASHED_SUFFIXES
