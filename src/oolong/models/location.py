"""Find a model or tokenizer, and pin it to its exact content. This module imports no torch."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oolong.common.cache import disk_cached, file_digest
from oolong.common.errors import InputError, Unreachable, first_line
from oolong.common.hashing import digest

# The files of a local folder that decide its revision.
_HASHED_SUFFIXES = {".json", ".safetensors", ".txt", ".model", ".codes", ".spm", ".bpe", ".tiktoken", ".tokenizer"}


@dataclass(frozen=True)
class Location:
    """A local folder or a hub repository, at one revision."""

    name: str  # a hub name, or an absolute path
    revision: str  # the hub's commit, or a hash of the folder's files
    folder: Path

    @property
    def is_local(self) -> bool:
        return Path(self.name).is_absolute()

    def arguments(self) -> dict[str, Any]:
        """Return the keyword arguments for `from_pretrained`."""
        pinned = {} if self.is_local else {"revision": self.revision}
        return {"trust_remote_code": False, **pinned}

    def check_unchanged(self) -> None:
        if self.is_local and _folder_digest(self.folder) != self.revision:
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


def locate(name: str, base: Path, revision: str | None = None) -> Location:
    """Resolve `name` as a folder relative to `base`, or else as a hub name. A cached copy is used without a request."""
    folder = base / Path(name).expanduser()
    if folder.is_dir():
        return Location(str(folder.resolve()), _folder_digest(folder), folder.resolve())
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
                cause = first_line(error)
                if not cached and not isinstance(error, RemoteEntryNotFoundError):
                    break  # the client has already retried for half a minute
    raise Unreachable(
        f"{name} is not a folder, and can't be reached on the hub ({cause[:100]}); "
        "check the name and the connection to huggingface.co"
    )


def _folder_digest(folder: Path) -> str:
    files = sorted(path for path in folder.iterdir() if path.suffix in _HASHED_SUFFIXES and path.is_file())
    return digest([(path.name, file_digest(path)) for path in files])
