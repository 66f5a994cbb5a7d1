"""The files that describe a language. This module imports no torch."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from oolong.common.errors import InputError
from oolong.common.hashing import digest
from oolong.data.corpus import read_raw_text
from oolong.data.formats.lexicons import open_dictionary
from oolong.data.formats.pairs.base import PairFile, PairLayout, Pairs, unescaped
from oolong.data.formats.tables import file_keys, format_of
from oolong.data.formats.text_files import require_file
from oolong.parallel.translations import open_parallel


class TranslationFile(PairLayout):
    """A file of translations or a dictionary, with options of its own. They override those for all the files."""

    file: Path
    """The file."""


FileEntry = str | os.PathLike[str] | Mapping[str, Any] | TranslationFile


def file_entries(files: FileEntry | Sequence[FileEntry] | None) -> list[FileEntry]:
    if files is None:
        return []
    return list(files) if isinstance(files, Sequence) and not isinstance(files, str) else [files]


class OpenFile(NamedTuple):
    pairs: Pairs
    is_dictionary: bool
    swapped: bool | None  # whether the model's language comes second, if an option says


@dataclass(frozen=True)
class LanguageFiles:
    parallel: tuple[PairFile, ...] = ()
    dictionaries: tuple[PairFile, ...] = ()
    texts: tuple[Path, ...] = ()
    encoding: str | None = None  # of the texts
    swapped: tuple[bool, ...] | None = None  # for each of `open()`, once the order of its sides is decided
    left_out: frozenset[str] = frozenset()  # texts that nothing may learn from
    corrections: tuple[PairFile, ...] = ()

    @classmethod
    def find(
        cls,
        parallel: Sequence[FileEntry],
        dictionaries: Sequence[FileEntry],
        texts: Sequence[str | Path],
        shared: PairLayout,
        base: Path = Path(),
        corrections: Sequence[FileEntry] = (),
    ) -> Self:
        """Locate the files, and give each the `shared` options that it doesn't set itself."""

        def locate(path: str | Path) -> Path:
            return require_file(base / Path(path).expanduser())

        def pair_file(entry: FileEntry) -> PairFile:
            own = TranslationFile.parse({"file": entry} if isinstance(entry, str | os.PathLike) else entry)
            inherited = shared if format_of(own.file) == "xlsx" else shared.model_copy(update={"sheet": None})
            return PairFile(locate(own.file), PairLayout.parse(inherited.stated | own.stated))

        files = cls(
            parallel=tuple(map(pair_file, parallel)),
            dictionaries=tuple(map(pair_file, dictionaries)),
            texts=tuple(map(locate, texts)),
            encoding=shared.encoding,
            corrections=tuple(map(pair_file, corrections)),
        )
        pair_files = (*files.parallel, *files.dictionaries, *files.corrections)
        if shared.sheet and not any(file.layout.sheet for file in pair_files):
            raise InputError("`sheet` is for translations or a dictionary in an .xlsx file; leave it out")
        if not pair_files and (unused := shared.stated.keys() - {"encoding"}):
            raise InputError(f"`{min(unused)}` is for translations or a dictionary; leave it out")
        return files

    @property
    def by_role(self) -> dict[str, tuple[Path, ...]]:
        parallel = tuple(file.path for file in self.parallel)
        dictionaries = tuple(file.path for file in self.dictionaries)
        corrections = tuple(file.path for file in self.corrections)
        return {"parallel": parallel, "dictionary": dictionaries, "text": self.texts, "corrections": corrections}

    @property
    def has_translations(self) -> bool:
        return bool(self.parallel or self.dictionaries)

    def open(self) -> Iterator[OpenFile]:
        """Yield each parallel text, and then each dictionary."""
        for file, pairs in open_parallel(self.parallel):
            yield OpenFile(pairs, False, _stated_order(file, pairs))
        for file in self.dictionaries:
            pairs = open_dictionary(file)
            yield OpenFile(pairs, True, _stated_order(file, pairs))

    def plain_texts(self) -> Iterator[str]:
        """Yield the passages of `texts`, except those that are left out."""
        passages = (unescaped(text) for path in self.texts for text in read_raw_text(path, self.encoding))
        return (text for text in passages if text and text not in self.left_out)

    def identity(self) -> dict[str, Any]:
        """Identify the files by their content and by how they are read, for job keys and checkpoints."""
        identity: dict[str, Any] = {
            "parallel": [file.key() for file in self.parallel],
            "dictionary": [file.key() for file in self.dictionaries],
            "text": file_keys(self.texts, self.encoding),
        }
        if self.swapped is not None:
            identity["swapped"] = self.swapped
        if self.left_out:
            identity["left_out"] = digest(sorted(self.left_out))
        return identity

    def check_unchanged(self, identity: dict[str, Any]) -> None:
        if self.identity() != identity:
            raise InputError("one of the language's files changed while it was in use; run the command again")


def _stated_order(file: PairFile, pairs: Pairs) -> bool | None:
    if file.layout.swapped is None and pairs.is_ordered:
        return False
    return file.layout.swapped
