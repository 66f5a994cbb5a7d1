"""The inputs of an alignment method."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from oolong.models.tokenization.tokenizer import Tokenizer, vocabulary_size
from oolong.models.tokenization.tokens import Tokens
from oolong.training.hardware import Hardware

if TYPE_CHECKING:
    from oolong.models.pretrained import Pretrained


@dataclass(frozen=True)
class AlignmentProblem:
    """A model, and target text in a new vocabulary that is to be mapped onto the model's."""

    model: "Pretrained"  # the original, never a shifted copy: comparing their embeddings would undo a token swap
    size: int  # of the new vocabulary
    target: Tokens
    source_text: Sequence[str]  # in the language that the model knows
    hardware: Hardware
    seed: int = 0
    tokenizer: Tokenizer | None = None  # the new one
    target_text: Sequence[str] = ()

    @functools.cached_property
    def shape(self) -> tuple[int, int]:
        """A map's shape: (new tokens, old tokens). Embedding rows past the tokenizer's last id are untrained."""
        return self.size, vocabulary_size(self.model.tokenizer)

    @functools.cached_property
    def source(self) -> Tokens:
        return Tokens.encode(self.model.tokenizer, self.source_text)


@dataclass(frozen=True)
class BlindProblem:
    """All that a blind method receives. The target's ids are secretly permuted, so they reveal nothing."""

    model: "Pretrained"
    shape: tuple[int, int]
    target: Tokens
    source: Tokens
    hardware: Hardware
    seed: int
