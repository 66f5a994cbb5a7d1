"""Adapting from translated sentences and dictionaries, by aligning their words."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from oolong.adaptation.base import Candidate, Contribution, Problem, Source
from oolong.adaptation.extension import calibration
from oolong.adaptation.extension.estimates import SPELLING_WEIGHT, row_shares
from oolong.adaptation.extension.links import Example, Links
from oolong.adaptation.extension.pieces import learned_pieces
from oolong.adaptation.extension.related import context_weights, substring_weights
from oolong.adaptation.request import Request
from oolong.adaptation.states import enclosed, encode, sentences_of, token_limit
from oolong.align.mapping import VocabularyMap
from oolong.align.token_overlap import mean_of_subwords, overlap
from oolong.common.errors import InputError
from oolong.common.hashing import derive_seed
from oolong.data.corpus import count_words
from oolong.data.text.selection import take_budget
from oolong.models.pretrained import Pretrained
from oolong.models.tokenization.extension import Extender
from oolong.models.tokenization.tokens import Tokens
from oolong.parallel.corpus import MAX_WORDS, BilingualCorpus, Pair
from oolong.parallel.links import WordAligner
from oolong.parallel.sides import swapped_by_vocabulary, whole_token_test

KEPT_LINKS = 4  # of each token of a sentence
MAX_EXAMPLES = 20_000  # sentences to train on
FEW_PAIRS = 500  # with fewer sentences, a dictionary is also used to make some up


class Translations(Source):
    """Sentence pairs, and dictionary entries, which are aligned as very short pairs.

    The tokenizer also learns from any plain text beside them, and rare tokens borrow links through its contexts.
    """

    title = "translations"
    extends = True

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.identity = request.files.identity()

    @classmethod
    def is_given(cls, request: Request) -> bool:
        return request.files.has_translations

    def inputs(self) -> dict[str, Any]:
        files = (*self.request.files.parallel, *self.request.files.dictionaries)
        layouts = [[file.path.name, file.options] for file in files if file.options]
        return {"layouts": layouts} if layouts else {}

    def read(self, model: Pretrained, corpus: BilingualCorpus) -> None:
        files = self.request.files
        if files.swapped is None:  # a study has decided already
            files = replace(files, swapped=swapped_by_vocabulary(files, whole_token_test(model.tokenizer)))
        corpus.add_translations(files, self.request.seed)
        corpus.texts += take_budget(files.plain_texts(), MAX_WORDS, count_words)
        self.request.files.check_unchanged(self.identity)  # so that the record has the hashes of what was read
        corpus.check_size()

    def pieces(self, extender: Extender, corpus: BilingualCorpus) -> dict[str, float]:
        # A word's translation is taken to be about as common as the word, and a vocabulary lists common words first.
        sources = encode(extender.original, (f" {source}" for source, _ in corpus.entries))
        rarity = [(len(ids), ids.max(initial=0)) for ids in sources]
        listed = [corpus.entries[i][1] for i in sorted(range(len(rarity)), key=rarity.__getitem__)]
        sentences = [*(target for _, target in corpus.pairs), *corpus.texts]
        return learned_pieces(extender, sentences, listed, self.request.vocabulary_size)

    def contribution(self, problem: Problem) -> Contribution:
        model = problem.model
        corpus = problem.corpus
        new, old, sentences = _encode_pairs(problem)
        aligner = WordAligner(new, old, sparse.eye_array(*problem.shape, format="csr"))
        links = Links(aligner.link_counts())
        boundaries = model.boundary_ids
        matrices = sorted(aligner.link_matrices(min(sentences, MAX_EXAMPLES)), key=lambda each: each[0])
        examples = [_example(new[row], old[row], matrix, boundaries) for row, matrix in matrices]
        if sentences < FEW_PAIRS and corpus.entries:
            rng = np.random.default_rng(derive_seed(problem.seed, "made-up pairs"))
            examples += _unlinked_examples(problem, calibration.made_up_pairs(corpus.entries, rng))
        estimates = [links.estimate(links.counts), links.borrowed(_related(problem, new, links))]
        counts = np.bincount(np.concatenate(new), minlength=problem.size)
        frequencies = (counts - 1).clip(0) / counts.sum()
        in_entries = np.bincount(np.concatenate([np.zeros(0, np.int64), *new[sentences:]]), minlength=problem.size)
        listed = in_entries / counts.clip(1)
        return Contribution(_description(corpus), estimates, examples, links, frequencies, listed=listed)

    def starts(self, problem: Problem) -> dict[str, Callable[[], Candidate]]:
        return {} if problem.is_extended else {"aligned": functools.partial(_replace_rows, problem)}


def _replace_rows(problem: Problem) -> Candidate:
    """For a vocabulary that replaces the old one. The output layer is mixed too, and training would part the two."""
    new, old, _ = _encode_pairs(problem)
    links = Links(WordAligner(new, old, overlap(problem).weights).link_counts())
    estimates = (links.estimate(links.counts), links.borrowed(_related(problem, new, links)))
    evidence = sum(each.mixture * each.weight[:, None] for each in estimates)
    weights = row_shares(evidence + SPELLING_WEIGHT * mean_of_subwords(problem).weights)
    # A mean is shorter than its parts, which the model would read as a token with little meaning.
    table = problem.model.embeddings.numpy()[: weights.shape[1]]
    scale = weights @ np.linalg.norm(table, axis=1) / np.linalg.norm(weights @ table, axis=1).clip(1e-9)
    model = problem.mapped(VocabularyMap(sparse.csr_array(weights * scale[:, None])))
    return Candidate("aligned", model, f"The embeddings come from {_description(problem.corpus)}.")


def _description(corpus: BilingualCorpus) -> str:
    return f"the word alignment of {len(corpus.pairs):,} sentence pairs and {len(corpus.entries):,} dictionary entries"


def _related(problem: Problem, new: Sequence[np.ndarray], links: Links) -> sparse.csr_array:
    related = substring_weights(problem.pieces)
    if problem.corpus.texts:
        related += context_weights(Tokens.of([*new, *problem.target.passages()]), links.counts)
    return related


def _example(new: np.ndarray, old: np.ndarray, links: np.ndarray, boundaries: tuple[list[int], list[int]]) -> Example:
    best = np.argsort(-links, axis=1, kind="stable")[:, :KEPT_LINKS]
    margins = ([len(side) for side in boundaries], (0, 0))  # the special tokens have no links
    positions = np.pad(best + len(boundaries[0]), margins)
    weights = np.pad(np.take_along_axis(links, best, 1), margins)
    return Example(enclosed(new, boundaries), enclosed(old, boundaries), positions, weights)


def _unlinked_examples(problem: Problem, pairs: Sequence[Pair]) -> list[Example]:
    model = problem.model
    new = sentences_of(model, problem.tokenizer, (target for _, target in pairs))
    old = sentences_of(model, model.tokenizer, (source for source, _ in pairs))
    return list(map(Example, new, old))


def _encode_pairs(problem: Problem) -> tuple[list[np.ndarray], list[np.ndarray], int]:
    """Return the ids of the translations and of the originals, and how many of them, at the start, are sentences."""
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
    return [new[i] for i in kept], [old[i] for i in kept], sum(i < len(corpus.pairs) for i in kept)


SOURCES = [Translations]
