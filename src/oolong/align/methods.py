"""The alignment methods and their options. What needs torch is imported lazily, so that planning doesn't load it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

from oolong.align.base import AlignmentMethod, BlindMethod
from oolong.align.mapping import VocabularyMap
from oolong.align.problem import AlignmentProblem, BlindProblem
from oolong.align.similar_tokens import Focus, Wechsel
from oolong.align.token_overlap import mean_of_subwords, overlap
from oolong.common.errors import InputError, unknown_name
from oolong.common.options import error_prefix


class RandomMatched(AlignmentMethod):
    """Initialise embeddings at random, with the mean and standard deviation of the pretrained ones."""

    name = "random-matched"

    def align(self, problem: AlignmentProblem) -> VocabularyMap:
        return VocabularyMap.of(problem.shape, [], [])


class Random(RandomMatched):
    """Initialise embeddings at random, with the architecture's default initialisation."""

    name = "random"

    def align(self, problem: AlignmentProblem) -> VocabularyMap:
        return replace(super().align(problem), matched=False)


class Oracle(AlignmentMethod):
    """Use the true map, as an upper bound."""

    name = "oracle"
    reads = frozenset({"truth"})

    def align(self, problem: AlignmentProblem) -> VocabularyMap:
        if problem.tokenizer is not problem.model.tokenizer:
            raise InputError("oracle needs a true map, and there is none between two tokenizers; choose another method")
        ids = np.arange(problem.shape[1])
        return VocabularyMap.of(problem.shape, ids, ids)


class Overlap(AlignmentMethod):
    """Copy the embeddings of tokens that both vocabularies have."""

    name = "overlap"
    reads = frozenset({"strings"})

    def align(self, problem: AlignmentProblem) -> VocabularyMap:
        return overlap(problem)


class Fvt(Overlap):
    """Copy shared tokens; give each other token the mean of its old subwords (Gee et al., 2022)."""

    name = "fvt"

    def align(self, problem: AlignmentProblem) -> VocabularyMap:
        return super().align(problem).filled_from(mean_of_subwords(problem))


class Frequency(BlindMethod):
    """Match tokens by frequency rank, as a baseline for the blind methods."""

    name = "frequency"

    def solve(self, problem: BlindProblem) -> VocabularyMap:
        new, old = (text.ranked()[1] for text in (problem.target, problem.source))
        mapping = VocabularyMap.of(problem.shape, new[: len(old)], old[: len(new)])
        confidence = np.zeros(problem.shape[0])
        confidence[new] = 1 / np.arange(1, len(new) + 1)
        return replace(mapping, confidence=confidence)


class VecMap(BlindMethod):
    """Align the two texts' static vectors by self-learning (Artetxe et al., 2018)."""

    name = "vecmap"
    seeded = True
    flops = 6e12
    types: Annotated[int, Field(ge=20)] = 2000
    restarts: PositiveInt = 2

    def solve(self, problem: BlindProblem) -> VocabularyMap:
        from oolong.align.vecmap import vecmap

        return vecmap(problem, self.types, self.restarts)


class Decipher(BlindMethod):
    """Match tokens by their contexts in the two texts, then by the frozen model's predictions."""

    name = "decipher"
    flops = 2.8e13
    effort: Annotated[float, Field(ge=0, le=1000)] = 1.0

    def solve(self, problem: BlindProblem) -> VocabularyMap:
        from oolong.align.decipher.search import decipher

        return decipher(problem, self.effort)


METHODS: dict[str, type[AlignmentMethod]] = {
    method.name: method
    for method in (Random, RandomMatched, Overlap, Fvt, Focus, Wechsel, Frequency, VecMap, Decipher, Oracle)
}


def make_method(name: str, options: Mapping[str, object]) -> AlignmentMethod:
    """Build the method called `name`. Raise InputError for an unknown name or an invalid option."""
    if name not in METHODS:
        raise unknown_name("alignment method", name, METHODS)
    with error_prefix(name):
        return METHODS[name].parse(dict(options))


def summaries() -> dict[str, str]:
    """Return each method's line of help, by name."""
    options = {name: f" Options: {', '.join(cls.model_fields)}." for name, cls in METHODS.items() if cls.model_fields}
    return {name: f"{cls.__doc__}{options.get(name, '')}" for name, cls in METHODS.items()}
