"""`WordModelSource`: what planning needs to know about a word-level model. This module imports no torch."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from oolong.common.cache import disk_cached, file_digest
from oolong.common.errors import InputError
from oolong.common.hashing import digest
from oolong.data.formats.text_files import text_digest
from oolong.data.formats.vectors import read_vectors, vector_files
from oolong.models.wordlevel.files import DESCRIPTION, WEIGHTS, read_description

if TYPE_CHECKING:
    from oolong.models.wordlevel.model import WordModel


@dataclass(frozen=True)
class WordModelSource:
    """A file of word vectors, or a model folder that Oolong wrote, with a hash of its content as `revision`."""

    path: Path
    revision: str
    encoding: str | None = None  # of a file of vectors

    @classmethod
    def at(cls, path: Path, encoding: str | None = None) -> "WordModelSource | None":
        """Return the source at `path`, or None if there is no word-level model there."""
        path = path.resolve()
        exists = path.is_file() or (path / DESCRIPTION).is_file()
        return cls(path, _content_digest(path, encoding), encoding) if exists else None

    @functools.cached_property
    def kind(self) -> str:
        def read() -> str:
            if self.path.is_dir():
                return str(read_description(self.path)["kind"])
            read_vectors(self.path, encoding=self.encoding)  # a damaged file should fail during planning
            return "vectors"

        return str(disk_cached(["word model", self.revision], read))

    def load(self) -> "WordModel":
        if _content_digest(self.path, self.encoding) != self.revision:
            raise InputError(f"{self.path} changed after the study was planned; run the study again")
        return _load(self)


def _content_digest(path: Path, encoding: str | None) -> str:
    if path.is_dir() and not (path / WEIGHTS).is_file():
        raise InputError(f"{path}: {WEIGHTS} is missing; copy the whole folder")
    if path.is_dir():
        return digest([file_digest(path / DESCRIPTION), file_digest(path / WEIGHTS)])
    return digest([text_digest(file, encoding) for file in vector_files(path)])


@functools.lru_cache(maxsize=2)
def _load(source: WordModelSource) -> "WordModel":
    from oolong.models.wordlevel.model import WordModel

    if source.path.is_dir():
        return WordModel.open(source.path)
    return WordModel.of_vectors(*read_vectors(source.path, encoding=source.encoding))
