"""The base classes of shifts, and the values that their methods receive."""

import random
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field

from oolong.common.options import Options
from oolong.data.text.words import Word
from oolong.models.tokenization.tokenizer import TokenizerSource

if TYPE_CHECKING:
    from oolong.models.pretrained import Pretrained

Rewrite = Callable[[list[Word], random.Random], Sequence[str]]  # from a field's words to its shifted words
Strength = Annotated[float, Field(ge=0, le=1)]  # the share of words, tokens or phrases that a shift affects


def is_selected(rng: random.Random, strength: float) -> bool:
    """Return True with probability `strength`. At full strength, no random number is consumed."""
    return strength == 1 or rng.random() < strength


@dataclass(frozen=True)
class SearchPaths:
    """The folders in which a shift looks for the files that its options name."""

    base: Path  # relative paths start here
    order_models: Path | None = None  # a folder of the user's ordering models, for `galactic`
    # Given the name of one of a study's `languages`, it returns the key of the lexicon that is learnt from it.
    learnt_lexicon: Callable[[str], str | None] = lambda name: None
    # Given a text file and its encoding, it returns the lines that a study scores, which nothing may be trained on.
    evaluation_lines: Callable[[Path, str | None], frozenset[int]] = lambda path, encoding: frozenset()


@dataclass(frozen=True)
class ShiftContext:
    """What a text shift may use besides the example itself. `word_counts` is only called when needed."""

    seed: int
    word_counts: Callable[[], Mapping[str, int]] = dict
    tokenizer: TokenizerSource | None = None
    counts: Counter[str] = field(default_factory=Counter)  # events to report, keyed by their description
    lexicons: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # those that were learnt, by key

    def with_seed(self, seed: int) -> "ShiftContext":
        return replace(self, seed=seed)


class Shift(Options):
    """A shift, whose pydantic fields are its options. `oolong list` shows the first line of its docstring."""

    name: ClassVar[str]
    factor: ClassVar[str]  # the property that it changes; the report groups shifts by this
    argument: ClassVar[str | None] = None  # the option that follows the colon in `name:value`

    def located(self, paths: SearchPaths) -> Self:
        """Return this shift with the files that it names resolved and checked."""
        return self

    def identity(self) -> dict[str, Any]:
        """Return what decides its effect: the options that differ from their defaults, and its files' hashes."""
        return {"shift": self.name, **self.model_dump(mode="json", exclude_defaults=True)}


class TextShift(Shift):
    """A shift that rewrites the words of each example. A subclass implements `prepare`."""

    changes_length: ClassVar[bool] = False  # it may change token counts, so time estimates run it on a sample
    always_needs: ClassVar[tuple[str, ...]] = ("seed",)  # see `needs`
    keeps_words: ClassVar[bool] = False  # a later shift finds words to change where it would in the unshifted text

    @property
    def needs(self) -> set[str]:
        """The inputs that its output depends on, besides the text.

        They are among "seed", "words" (word counts), "tokenizer", "lexicon" (one that is learnt), "trees" (a dependency
        parse), "tags" (the parser's words and part-of-speech tags, without the arcs) and "pieces" (subword tokens).
        A partial shift needs the seed, to choose what it changes.
        """
        is_partial = getattr(self, "strength", 1) != 1
        return {*self.always_needs, "seed"} if is_partial else set(self.always_needs)

    def prepare(self, context: ShiftContext) -> Rewrite:
        """Return the function that rewrites the words of one text field."""
        raise NotImplementedError

    def why_unsuited(self, text: str) -> str | None:
        """If the shift can't do its job on this text, complete the sentence "it finds ...", with a remedy."""
        return None


class ModelShift(Shift):
    """A shift that edits a model's embeddings, and possibly its tokenizer, and leaves the text as it is."""

    @property
    def tokenizer(self) -> TokenizerSource | None:
        """The tokenizer that replaces the model's own, if any."""
        return None

    def segment_rows(self) -> int | None:
        """Return how many token types the shifted model has, or None if that number does not change."""
        return None

    def apply(self, model: "Pretrained", rng: np.random.Generator) -> "Pretrained":
        """Return the shifted model."""
        raise NotImplementedError

    def apply_to_table(self, table: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Shift a word-level model's (words, width) embeddings, which have no special tokens and start as N(0, 1)."""
        raise NotImplementedError
