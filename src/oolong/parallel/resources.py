"""The files that describe a language, and the settings for adapting to it. This module imports no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oolong.data.formats.tables import file_keys
from oolong.data.formats.text_files import format_suffix

BATCH_TOKENS = 600
EPOCHS, MAX_STEPS = 2, 800  # the default length of distillation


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
    def text_files(self) -> list[Path]:
        """The files that `encoding` applies to. A TMX file declares its own."""
        return [path for paths in self.by_role.values() for path in paths if format_suffix(path) != ".tmx"]

    def identity(self) -> dict[str, Any]:
        """Identify the files by their content, for job keys and checkpoints."""
        return {name: file_keys(paths, self.encoding) for name, paths in self.by_role.items()}


@dataclass(frozen=True)
class AdaptConfig:
    """Without `steps` or `minutes`, the length of distillation depends on the amount of text."""

    seed: int
    vocabulary_size: int | None = None
    steps: int | None = None
    minutes: float | None = None
