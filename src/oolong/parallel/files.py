"""The files that describe a language. This module imports no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oolong.common.errors import InputError
from oolong.data.formats.header import Layout
from oolong.data.formats.tables import file_keys


@dataclass(frozen=True)
class LanguageFiles:
    parallel: tuple[Path, ...] = ()
    dictionaries: tuple[Path, ...] = ()
    texts: tuple[Path, ...] = ()
    encoding: str | None = None

    @property
    def by_role(self) -> dict[str, tuple[Path, ...]]:
        return {"parallel": self.parallel, "dictionary": self.dictionaries, "text": self.texts}

    @property
    def has_translations(self) -> bool:
        return bool(self.parallel or self.dictionaries)

    @property
    def layout(self) -> Layout:
        return Layout(encoding=self.encoding)

    def identity(self) -> dict[str, Any]:
        """Identify the files by their content, for job keys and checkpoints."""
        return {name: file_keys(paths, self.encoding) for name, paths in self.by_role.items()}

    def check_unchanged(self, planned_identity: dict[str, Any]) -> None:
        if self.identity() != planned_identity:
            raise InputError("one of the language's files changed after planning; run the study again")
