"""`Source`, the base class of the ways to adapt, and what a source receives and returns."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from oolong.adaptation.extension.estimates import Estimate
from oolong.adaptation.extension.evidence import TokenEvidence
from oolong.adaptation.extension.links import Example, Links
from oolong.adaptation.request import Request
from oolong.align.mapping import VocabularyMap
from oolong.align.problem import AlignmentProblem
from oolong.common.hashing import derive_seed
from oolong.models.pretrained import Pretrained
from oolong.models.tokenization.extension import Extender, pieces_of
from oolong.models.tokenization.tokenizer import Tokenizer
from oolong.parallel.corpus import BilingualCorpus
from oolong.training.config import Runtime


@dataclass(frozen=True, kw_only=True)
class Problem(AlignmentProblem):
    """What the sources work from, once the vocabulary is settled. The target is the corpus's plain text."""

    corpus: BilingualCorpus  # what all the sources have read, less what is held out
    runtime: Runtime
    is_extended: bool  # the new tokenizer has all the old one's tokens, at their ids

    @functools.cached_property
    def pieces(self) -> list[str]:
        return pieces_of(self.tokenizer)

    def mapped(self, mapping: VocabularyMap) -> Pretrained:
        """Return the model with the new tokenizer, and with embeddings from this map."""
        return mapping.apply(self.model, self.tokenizer, derive_seed(self.seed, "rows"))


@dataclass(frozen=True)
class Candidate:
    """A model with the new vocabulary, which may be the one that is saved."""

    name: str
    model: Pretrained
    description: str  # how it was made, for the model card
    details: dict[str, Any] = field(default_factory=dict)  # for the record; after training, they include "steps"
    keeps_heads: bool = True  # whether the original's task head still fits it
    save_more: Callable[[Path], None] | None = None  # writes files of its own into the folder
    evidence: TokenEvidence | None = None  # if its vocabulary is extended


@dataclass(frozen=True)
class Contribution:
    """What a source knows about the tokens of an extended vocabulary."""

    description: str  # completes "The new embeddings come from ..."
    estimates: Sequence[Estimate]
    examples: Sequence[Example] = ()  # to train on
    links: Links | None = None  # of those examples
    frequencies: np.ndarray | float = 0  # of the tokens in the new language, apart from those in the examples
    # It returns another problem, from whose examples the weights that all tokens share can be learned first.
    calibration: Callable[[], "tuple[Problem, Contribution] | None"] | None = None
    listed: np.ndarray | float = 0  # the share of each token's links that come from a dictionary
    trust: float = 1  # a factor in its estimates' weights that is not evidence, and so is not recorded


class Source:
    """Something that is known about a language. A subclass overrides the stages that it contributes to."""

    title: ClassVar[str]  # completes "adapting from ..."
    options: ClassVar[frozenset[str]] = frozenset()  # the keyword arguments of `adapt` that it takes
    tolerates_bf16: ClassVar[bool] = True  # if not, a CPU uses fp32 by default
    extends: ClassVar[bool] = False  # it has `pieces` and a `contribution`, which are combined with other sources'

    def __init__(self, request: Request) -> None:
        """A subclass checks its options here, before any work."""
        self.request = request

    @classmethod
    def is_given(cls, request: Request) -> bool:
        """Return whether the request uses this source."""
        return not cls.options.isdisjoint(request.options)

    def inputs(self) -> dict[str, Any]:
        """Identify what its options name, for the record and for finding a checkpoint."""
        return {name: str(value) for name, value in self.request.options.items() if name in self.options}

    def read(self, model: Pretrained, corpus: BilingualCorpus) -> None:
        """Add its pairs, dictionary entries or texts to the corpus."""

    def tokenizer(self, model: Pretrained, corpus: BilingualCorpus) -> Tokenizer | None:
        """Return the new tokenizer, if it has one. Otherwise one is trained on the corpus."""
        return None

    def marks(self) -> set[str]:
        """Return the combining marks that its pieces need, for when the corpus is empty."""
        return set()

    def pieces(self, extender: Extender, corpus: BilingualCorpus) -> dict[str, float]:
        """Return the pieces that it would add to the model's vocabulary, with their log probabilities."""
        return {}

    def contribution(self, problem: Problem) -> Contribution | None:
        return None

    def starts(self, problem: Problem) -> dict[str, Callable[[], Candidate]]:
        """Return its ways to give the new tokens their first embeddings. The best of all the sources' is kept."""
        return {}

    def train(self, problem: Problem, start: Candidate) -> Candidate | None:
        """Train the best model so far, or return None. The result is kept unless the check finds it worse."""
        return None
