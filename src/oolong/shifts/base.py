"""What a shift is."""

import random
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field

from oolong.common.errors import InputError
from oolong.common.options import Options
from oolong.data.words import Word
from oolong.models.tokenizer import TokenizerSource

if TYPE_CHECKING:
    from oolong.models.pretrained import Pretrained

Rewrite = Callable[[list[Word], random.Random], Sequence[str]]


Strength = Annotated[float, Field(ge=0, le=1)]


def is_selected(rng: random.Random, strength: float) -> bool:
    return strength == 1 or rng.random() < strength


@dataclass(frozen=True)
class SearchPaths:
    """Where a shift looks for the files that it names."""

    base: Path
    order_models: Path | None = None


def _no_words() -> Mapping[str, int]:
    raise InputError("this shift needs a word list")


@dataclass(frozen=True)
class ShiftContext:
    """What a text shift may draw on besides the example at hand."""

    seed: int
    word_counts: Callable[[], Mapping[str, int]] = _no_words
    tokenizer: TokenizerSource | None = None
    counts: Counter[str] = field(default_factory=Counter)  # events worth reporting, by description

    def with_seed(self, seed: int) -> "ShiftContext":
        return replace(self, seed=seed)


class Shift(Options):
    """A shift is its options. The first line of its docstring is its line in `oolong list`."""

    name: ClassVar[str]
    factor: ClassVar[str]  # what it changes, as the report ranks it
    argument: ClassVar[str | None] = None  # the option that follows the colon in `name:value`
    version: ClassVar[int] = 1  # raise it when results change

    def located(self, paths: SearchPaths) -> Self:
        """This shift with its files found and checked."""
        return self

    def identity(self) -> dict[str, Any]:
        """All that decides its effect, with files given by their content."""
        # Defaults are left out, so that adding an option leaves stored results valid.
        return {"shift": self.name, "version": self.version, **self.model_dump(mode="json", exclude_defaults=True)}


class TextShift(Shift):
    changes_length: ClassVar[bool] = False  # it respells words, so time estimates try it on a sample

    @property
    def needs(self) -> set[str]:
        """Which of `seed`, `words`, `tokenizer`, `trees` and `tags` (a parse, less its arcs) it depends on."""
        return {"seed"}

    def prepare(self, setting: ShiftContext) -> Rewrite:
        """The function that rewrites the words of one text field."""
        raise NotImplementedError


class ModelShift(Shift):
    @property
    def tokenizer(self) -> TokenizerSource | None:
        """The tokenizer that it brings, if any."""
        return None

    def segment_rows(self) -> int | None:
        """How many token types the model has afterwards, if it changes that."""
        return None

    def apply(self, model: "Pretrained", rng: np.random.Generator) -> "Pretrained":
        raise NotImplementedError

    def apply_to_table(self, table: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The same for a word-level model, whose table has no special tokens and was drawn from N(0, 1)."""
        raise NotImplementedError
