"""Shifts that change a model's embeddings or its tokenizer."""

from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import Field, PrivateAttr

from oolong.data.formats.text_files import Encoding
from oolong.models.tokenization.tokenizer import TokenizerSource, segment_count
from oolong.shifts.base import ModelShift, SearchPaths, Strength

if TYPE_CHECKING:
    from oolong.models.pretrained import Pretrained


class TokenSwap(ModelShift):
    """Permute the rows of the word embeddings."""

    name = "token-swap"
    factor = "word identity"
    special: Literal["scramble", "keep"] = "scramble"
    bias: Literal["keep", "move", "reset"] = "keep"
    strength: Strength = 1.0

    def permutation(self, model: "Pretrained", rng: np.random.Generator) -> np.ndarray:
        """Return the permutation: token `i` gets the embedding of token `permutation[i]`."""
        return self._order(model.token_count, model.tokenizer.all_special_ids, rng)

    def _order(self, size: int, special: list[int], rng: np.random.Generator) -> np.ndarray:
        order = np.arange(size)
        moved = np.setdiff1d(order, special) if self.special == "keep" else order.copy()
        if self.strength < 1:
            moved = moved[rng.random(len(moved)) < self.strength]
        order[moved] = rng.permutation(moved)
        return order

    def apply_to_table(self, table: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.asarray(table[self._order(len(table), [], rng)])

    def apply(self, model: "Pretrained", rng: np.random.Generator) -> "Pretrained":
        from oolong.models import surgery

        return surgery.permute_rows(model, self.permutation(model, rng), self.bias)


class NewEmbeddings(ModelShift):
    """Base class of shifts that replace the embeddings with random ones, possibly for a new tokenizer."""

    scale: Literal["initial", "matched"] = "initial"
    special: Literal["scramble", "keep"] = "scramble"
    bias: Literal["keep", "reset"] = "keep"
    token_types: Literal["redraw", "keep"] = "redraw"

    def apply(self, model: "Pretrained", rng: np.random.Generator) -> "Pretrained":
        from oolong.models import surgery

        tokenizer = self.tokenizer.load() if self.tokenizer else None
        settings = {"keep_special": self.special == "keep", "reset_bias": self.bias == "reset"}
        model = surgery.reinitialize_rows(model, tokenizer, rng, matched=self.scale == "matched", **settings)
        return surgery.set_token_types(model, rng if self.token_types == "redraw" else None, self.segment_rows())


class Reinit(NewEmbeddings):
    """Reinitialise the word embeddings at random."""

    name = "reinit"
    factor = "word identity"
    strength: Strength = 1.0

    def apply(self, model: "Pretrained", rng: np.random.Generator) -> "Pretrained":
        from oolong.models import surgery

        reinitialised = super().apply(model, rng)
        return reinitialised if self.strength == 1 else surgery.take_rows(model, reinitialised, self.strength, rng)

    def apply_to_table(self, table: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        rows = rng.standard_normal(table.shape, np.float32)
        if self.scale == "matched" and len(table):
            rows = rows * table.std(0) + table.mean(0)
        return np.where(rng.random((len(table), 1)) < self.strength, rows, table)


class BorrowTokenizer(NewEmbeddings):
    """Use another tokenizer, with new embeddings: bert, albert, flaubert, dutchbert, a hub name, a folder or a text."""

    name = "tokenizer"
    factor = "the tokenizer"
    argument = "source"
    source: str
    # That of a text file to train on. It stays out of keys, which hold the tokenizer's fingerprint.
    encoding: Encoding | None = Field(default=None, exclude=True)
    segments: Literal["tokenizer", "zeros"] = "tokenizer"
    _tokenizer: TokenizerSource | None = PrivateAttr(None)

    @property
    def tokenizer(self) -> TokenizerSource | None:
        return self._tokenizer

    def located(self, paths: SearchPaths) -> Self:
        located = self.model_copy()
        located._tokenizer = TokenizerSource.borrow(self.source, paths.base, self.encoding, paths.evaluation_lines)
        return located

    def identity(self) -> dict[str, Any]:
        return super().identity() | ({"source": self.tokenizer.info.fingerprint} if self.tokenizer else {})

    def segment_rows(self) -> int:
        assert self.tokenizer, "the shift has not been located"
        return 1 if self.segments == "zeros" else segment_count(self.tokenizer.load())
