"""Adapting from translated sentences and dictionaries: align their words, and then distil."""

import functools
import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from oolong.adaptation.base import Candidate, Problem, Source
from oolong.adaptation.distillation import LinkedPair, distil
from oolong.adaptation.request import Request
from oolong.adaptation.rows import aligned_map, context_weights, substring_weights
from oolong.adaptation.states import enclosed, encode, token_limit
from oolong.align.token_overlap import mean_of_subwords, overlap
from oolong.common.errors import InputError
from oolong.data.corpus import count_words
from oolong.data.text.selection import take_budget
from oolong.models.pretrained import Pretrained
from oolong.models.tokenization.tokens import Tokens
from oolong.parallel.corpus import MAX_WORDS, BilingualCorpus
from oolong.parallel.links import WordAligner
from oolong.parallel.sides import swapped_by_vocabulary


class Translations(Source):
    """Sentence pairs, and dictionary entries, which are aligned and distilled as very short pairs.

    The tokenizer also learns from any plain text beside them, and rare tokens borrow links through its contexts.
    """

    title = "translations"

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.deadline = math.inf if request.minutes is None else time.monotonic() + 60 * request.minutes
        self.linked: list[LinkedPair] = []
        self.identity = request.files.identity()

    @classmethod
    def is_given(cls, request: Request) -> bool:
        return request.files.has_translations

    def inputs(self) -> dict[str, Any]:
        files = (*self.request.files.parallel, *self.request.files.dictionaries)
        layouts = [[file.path.name, file.options] for file in files if file.options]
        return {"layouts": layouts} if layouts else {}

    def read(self, model: Pretrained, corpus: BilingualCorpus) -> None:
        @functools.cache
        def is_whole_token(word: str) -> bool:
            ids = model.tokenizer(f" {word}", add_special_tokens=False)["input_ids"]
            return len(ids) == 1 and ids[0] != model.tokenizer.unk_token_id

        files = self.request.files
        if files.swapped is None:  # a study has decided already
            files = replace(files, swapped=swapped_by_vocabulary(files, is_whole_token))
        corpus.add_translations(files, self.request.seed)
        corpus.texts += take_budget(files.plain_texts(), MAX_WORDS, count_words)
        self.request.files.check_unchanged(self.identity)  # so that the record has the hashes of what was read
        corpus.check_size()

    def starts(self) -> dict[str, Callable[[Problem], Candidate]]:
        return {"aligned": self._align}

    def _align(self, problem: Problem) -> Candidate:
        """Start each new token from the old tokens that it is linked to, and keep each pair's links for training."""
        model = problem.model
        corpus = problem.corpus
        new, old = _encode_pairs(problem)
        aligner = WordAligner(new, old, overlap(problem).weights)
        counts = aligner.link_counts()
        related = substring_weights(problem.tokenizer)
        if corpus.texts:
            related += context_weights(Tokens.of([*new, *problem.target.passages()]), counts)
        aligned = problem.mapped(aligned_map(counts, related, mean_of_subwords(problem), model.embeddings.numpy()))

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

    def train(self, problem: Problem, start: Candidate) -> Candidate | None:
        if problem.model.causal or not self.linked:  # a causal model's output layer would no longer fit its input
            return None
        model, losses = distil(problem.model, start.model, self.linked, self.request, problem.runtime, self.deadline)
        if not losses:
            return None
        training = f"They were then trained for {len(losses):,} steps, to give a translation its original's states."
        details = {"steps": len(losses), "losses": {"distillation": losses}}
        return Candidate("distilled", model, f"{start.description} {training}", details)


def _encode_pairs(problem: Problem) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return the ids of the translations and of the originals, for sentence pairs and dictionary entries."""
    corpus = problem.corpus
    # The space makes a byte-level tokenizer read an entry as it would inside a sentence.
    pairs = [*corpus.pairs, *((f" {source}", f" {target}") for source, target in corpus.entries)]
    new = encode(problem.tokenizer, (target for _, target in pairs))
    old = encode(problem.model.tokenizer, (source for source, _ in pairs))
    limit = token_limit(problem.model)
    kept = [i for i in range(len(pairs)) if all(0 < len(side[i]) <= limit for side in (new, old))]
    if len(kept) < len(pairs) / 2:
        raise InputError(f"most pairs have over {limit} tokens; split them into sentences")
    if len(kept) < len(pairs):
        corpus.notes.append(f"Pairs with no tokens, or over {limit}, are left out: {len(pairs) - len(kept):,}.")
    return [new[i] for i in kept], [old[i] for i in kept]


SOURCES = [Translations]
