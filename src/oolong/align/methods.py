"""The methods by name, with their options. Their work is in modules of its own, which planning never imports."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

from oolong.align.base import AlignmentMethod, BlindMethod
from oolong.align.mapping import VocabularyMap
from oolong.align.problem import AlignmentProblem, BlindProblem
from oolong.common.errors import InputError, unknown_name
from oolong.common.options import error_prefix


class RandomMatched(AlignmentMethod):
    """Draw rows with the mean and deviation of the pretrained ones."""

    name = "random-matched"

    def align(self, problem: AlignmentProblem) -> VocabularyMap:
        return VocabularyMap.of(problem.shape, [], [])


class Random(RandomMatched):
    """Draw rows as the architecture would."""

    name = "random"

    def align(self, problem: AlignmentProblem) -> VocabularyMap:
        return replace(super().align(problem), matched=False)


class Oracle(AlignmentMethod):
    """The true map, as a ceiling."""

    name = "oracle"

    @property
    def reads(self) -> set[str]:
        return {"truth"}

    def align(self, problem: AlignmentProblem) -> VocabularyMap:
        if problem.tokenizer is not problem.model.tokenizer:
            raise InputError("oracle needs a true map, and there is none between two vocabularies")
        return VocabularyMap.of(problem.shape, *[np.arange(problem.shape[1])] * 2)


class Overlap(AlignmentMethod):
    """Copy the rows of tokens that both vocabularies have."""

    name = "overlap"

    @property
    def reads(self) -> set[str]:
        return {"strings"}

    def align(self, problem: AlignmentProblem) -> VocabularyMap:
        from oolong.align.token_overlap import overlap

        return overlap(problem)


class Fvt(Overlap):
    """Overlap, and for other tokens the mean of their pieces (Gee et al., 2022)."""

    name = "fvt"

    def align(self, problem: AlignmentProblem) -> VocabularyMap:
        from oolong.align.token_overlap import mean_of_pieces

        return super().align(problem).over(mean_of_pieces(problem))


class Focus(AlignmentMethod):
    """Overlap, and for other tokens a mixture of shared ones in like contexts (Dobler and de Melo, 2023)."""

    name = "focus"
    operations = 1e12
    vectors: Path | None = None

    @property
    def reads(self) -> set[str]:
        return {"strings", "target"}

    def align(self, problem: AlignmentProblem) -> VocabularyMap:
        from oolong.align.focus import focus

        return focus(problem, self.vectors)


class Wechsel(AlignmentMethod):
    """A mixture of the nearest tokens in word vectors aligned by a dictionary (Minixhofer et al., 2022)."""

    name = "wechsel"
    operations = 3e12
    dictionary: Path
    vectors: Path | None = None
    source_vectors: Path | None = None

    @property
    def reads(self) -> set[str]:
        return {"strings", "target"} | (set() if self.source_vectors else {"source"})

    def align(self, problem: AlignmentProblem) -> VocabularyMap:
        from oolong.align.wechsel import wechsel

        return wechsel(problem, self.dictionary, self.vectors, self.source_vectors)


class Frequency(BlindMethod):
    """Match tokens by their rank in frequency: the floor for blind methods."""

    name = "frequency"

    def solve(self, cipher: BlindProblem) -> VocabularyMap:
        new, old = (text.ranked()[1] for text in (cipher.target, cipher.source))
        found = VocabularyMap.of(cipher.shape, new[: len(old)], old[: len(new)])
        confidence = np.zeros(cipher.shape[0])
        confidence[new] = 1 / np.arange(1, len(new) + 1)
        return replace(found, confidence=confidence)


class VecMap(BlindMethod):
    """Rotate static vectors onto one another by self-learning (Artetxe et al., 2018)."""

    name = "vecmap"
    seeded = True
    operations = 6e12
    types: Annotated[int, Field(ge=20)] = 2000
    restarts: PositiveInt = 2

    def solve(self, cipher: BlindProblem) -> VocabularyMap:
        from oolong.align.vecmap import vecmap

        return vecmap(cipher, self.types, self.restarts)


class Decipher(BlindMethod):
    """Match tokens by their neighbours in the two texts, then by what the frozen model expects."""

    name = "decipher"
    operations = 2.8e13
    effort: Annotated[float, Field(ge=0, le=1000)] = 1.0

    def solve(self, cipher: BlindProblem) -> VocabularyMap:
        from oolong.align.decipher.search import decipher

        return decipher(cipher, self.effort)


_CLASSES: tuple[type[AlignmentMethod], ...] = (
    *(Random, RandomMatched, Overlap, Fvt, Focus, Wechsel),
    *(Frequency, VecMap, Decipher, Oracle),
)
METHODS = {method.name: method for method in _CLASSES}


def make_method(name: str, options: Mapping[str, object]) -> AlignmentMethod:
    if name not in METHODS:
        raise unknown_name("alignment method", name, METHODS)
    with error_prefix(name):
        return METHODS[name].parse(dict(options))


def summaries() -> dict[str, str]:
    return {
        name: str(method.__doc__) + (f" Options: {', '.join(method.model_fields)}." if method.model_fields else "")
        for name, method in METHODS.items()
    }
