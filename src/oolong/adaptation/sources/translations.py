"""Adapting from translated sentences and dictionaries: align their words, and then distil."""

import functools
import math
import time
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from oolong.adaptation.base import Candidate, Problem, Source, Start, Training
from oolong.adaptation.distillation import LinkedPair, distil
from oolong.adaptation.request import Request
from oolong.adaptation.rows import aligned_map, context_weights, substring_weights
from oolong.adaptation.states import enclosed, token_limit
from oolong.align.problem import AlignmentProblem
from oolong.align.token_overlap import mean_of_subwords, overlap
from oolong.common.errors import InputError
from oolong.common.hashing import derive_seed
from oolong.common.iteration import batched
from oolong.models.pretrained import Pretrained
from oolong.models.tokenization.tokenizer import Tokenizer, vocabulary_size
from oolong.models.tokenization.tokens import Tokens
from oolong.parallel.corpus import BilingualCorpus, find_swapped
from oolong.parallel.files import LanguageFiles
from oolong.parallel.links import WordAligner


class Pairs(Source):
    """Sentences in the model's language, and their translations."""

    title = "translations"

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.deadline = math.inf if request.minutes is None else time.monotonic() + 60 * request.minutes
        self.linked: list[LinkedPair] = []

    @staticmethod
    def own_files(request: Request) -> LanguageFiles:
        return replace(request.files, dictionaries=())

    @classmethod
    def is_given(cls, request: Request) -> bool:
        return cls.own_files(request).has_translations

    def read(self, model: Pretrained, corpus: BilingualCorpus) -> None:
        @functools.cache
        def is_whole_token(word: str) -> bool:
            ids = model.tokenizer(f" {word}", add_special_tokens=False)["input_ids"]
            return len(ids) == 1 and ids[0] != model.tokenizer.unk_token_id

        files = self.own_files(self.request)
        corpus.add_translations(files, find_swapped(files, is_whole_token), self.request.seed)

    def starts(self) -> dict[str, Start]:
        return {"aligned": self._align}

    def trainings(self) -> dict[str, Training]:
        return {"distillation": self._distil}

    def _align(self, problem: Problem) -> Candidate:
        """Start each new token from the old tokens that it is linked to, and keep each pair's links for training."""
        model = problem.model
        tokenizer = problem.tokenizer
        corpus = problem.corpus
        new, old = _encode_pairs(problem)
        vocabularies = AlignmentProblem(
            model, vocabulary_size(tokenizer), Tokens.of([]), (), problem.runtime.hardware, tokenizer=tokenizer
        )
        aligner = WordAligner(new, old, overlap(vocabularies).weights)
        counts = aligner.link_counts()
        related = substring_weights(tokenizer)
        if corpus.texts:
            related += context_weights(Tokens.of([*new, *_encode(tokenizer, corpus.texts)]), counts)
        mapping = aligned_map(counts, related, mean_of_subwords(vocabularies), model.embeddings.numpy())
        aligned = mapping.apply(model, tokenizer, derive_seed(self.request.seed, "rows"))

        new_boundaries = aligned.boundary_ids
        old_boundaries = model.boundary_ids
        margins = [len(side) for side in new_boundaries]  # the special tokens have no links
        for row, links in aligner.link_matrices(len(new)):
            positions = np.pad(links.argmax(1) + margins[0], margins)
            weights = np.pad(links.max(1), margins)
            self.linked.append(
                LinkedPair(enclosed(new[row], new_boundaries), enclosed(old[row], old_boundaries), positions, weights)
            )
        sizes = f"{len(corpus.pairs):,} sentence pairs and {len(corpus.entries):,} dictionary entries"
        description = f"Every other weight is the original's. The embeddings come from the word alignment of {sizes}."
        return Candidate("aligned", aligned, description)

    def _distil(self, problem: Problem, start: Candidate) -> Candidate | None:
        if problem.model.causal or not self.linked:  # a causal model's output layer would no longer fit its input
            return None
        model, losses = distil(problem.model, start.model, self.linked, self.request, problem.runtime, self.deadline)
        if not losses:
            return None
        training = f"They were then trained for {len(losses):,} steps, to give a translation its original's states."
        details = {"steps": len(losses), "losses": {"distillation": losses}}
        return Candidate("distilled", model, f"{start.description} {training}", details)


class Dictionary(Pairs):
    """Words and their translations. They are aligned and distilled as very short pairs, together with any others."""

    title = "a dictionary"

    @staticmethod
    def own_files(request: Request) -> LanguageFiles:
        return replace(request.files, parallel=())


def _encode_pairs(problem: Problem) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return the ids of the translations and of the originals, for sentence pairs and dictionary entries."""
    corpus = problem.corpus
    # The space makes a byte-level tokenizer read an entry as it would inside a sentence.
    pairs = [*corpus.pairs, *((f" {source}", f" {target}") for source, target in corpus.entries)]
    new = _encode(problem.tokenizer, (target for _, target in pairs))
    old = _encode(problem.model.tokenizer, (source for source, _ in pairs))
    limit = token_limit(problem.model)
    kept = [i for i in range(len(pairs)) if all(0 < len(side[i]) <= limit for side in (new, old))]
    if len(kept) < len(pairs) / 2:
        raise InputError(f"most pairs have over {limit} tokens; split them into sentences")
    if len(kept) < len(pairs):
        corpus.notes.append(f"Pairs with no tokens, or over {limit}, are left out: {len(pairs) - len(kept):,}.")
    return [new[i] for i in kept], [old[i] for i in kept]


def _encode(tokenizer: Tokenizer, texts: Iterable[str]) -> list[np.ndarray]:
    batches = (tokenizer(list(batch), add_special_tokens=False, verbose=False) for batch in batched(texts, 2000))
    return [np.array(ids, np.int64) for batch in batches for ids in batch["input_ids"]]


SOURCES = [Pairs, Dictionary]
