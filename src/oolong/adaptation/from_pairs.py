"""The steps that adapt a model from translations, and the choice between their results."""

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from oolong.adaptation.distillation import CorrectedEmbeddings, Distillation, LinkedPair
from oolong.adaptation.new_tokenizer import survives_saving, train_language_tokenizer
from oolong.adaptation.retrieval import nearest_words, retrieval_accuracy
from oolong.adaptation.rows import aligned_map, context_weights, substring_weights
from oolong.adaptation.states import FrozenBody
from oolong.adaptation.vocabulary import bilingual_tokenizer
from oolong.align.passages import Passages
from oolong.align.problem import AlignmentProblem
from oolong.align.token_overlap import mean_of_subwords, overlap
from oolong.common.errors import InputError
from oolong.common.hashing import derive_seed
from oolong.common.iteration import batched
from oolong.common.progress import log
from oolong.models.pretrained import Pretrained
from oolong.models.tokenization.tokenizer import Tokenizer, vocabulary_size
from oolong.parallel.corpus import BilingualCorpus
from oolong.parallel.links import WordAligner
from oolong.parallel.resources import EPOCHS, MAX_STEPS, AdaptConfig
from oolong.training.config import Runtime

MAX_TOKENS = 160  # a longer pair is not trained on
FAILED_BELOW = 0.3  # retrieval accuracy


@dataclass(frozen=True, eq=False)
class BilingualAdaptation:
    """A model, and the translations from which it learns to read another language."""

    model: Pretrained
    corpus: BilingualCorpus
    config: AdaptConfig
    runtime: Runtime

    def run(self) -> tuple[Pretrained, dict[str, Any]]:
        """Return the model with its new tokenizer and embeddings, and a record of how it was made."""
        started, model, corpus = time.monotonic(), self.model, self.corpus
        notes, tokenizer = list(corpus.notes), self._new_tokenizer()
        new, old = self._encode_pairs(tokenizer, notes)
        size, hardware = vocabulary_size(tokenizer), self.runtime.hardware
        problem = AlignmentProblem(model, size, Passages.of([]), (), hardware, tokenizer=tokenizer)
        aligner = WordAligner(new, old, overlap(problem).weights)
        counts, related = aligner.link_counts(), substring_weights(tokenizer)
        if corpus.texts:
            related += context_weights(Passages.of([*new, *_encode(tokenizer, corpus.texts)]), counts)
        mapping = aligned_map(counts, related, mean_of_subwords(problem), model.embeddings.numpy())
        candidates = {"aligned": mapping.apply(model, tokenizer, derive_seed(self.config.seed, "rows"))}
        links, steps = aligner.sentence_links(), 0
        del aligner  # it holds most of the memory
        if not model.causal and self.config.steps != 0:  # a causal model's output layer would no longer fit its input
            start = candidates["aligned"]
            table, steps = self._distil(start, self._linked_pairs(start, new, old, links), started)
            candidates |= {"distilled": start.changed({start.embedding_name: table})} if steps else {}
        scores = self._retrieval({"unadapted": model} | candidates)
        chosen = _choose(list(candidates), scores, len(corpus.held_out))
        adapted = candidates[chosen]
        return adapted, {
            "seed": self.config.seed,
            "device": hardware.device,
            "precision": hardware.precision,
            "pairs": {"train": len(corpus.train), "held_out": len(corpus.held_out), "dictionary": len(corpus.entries)},
            "vocabulary": size,
            "steps": steps,
            "retrieval": scores,
            "chosen": chosen,
            "nearest_words": nearest_words(tokenizer, adapted.embeddings, new, model.tokenizer, model.embeddings),
            "warning": _warning(scores, chosen),
            "notes": notes,
        }

    @cached_property
    def _body(self) -> FrozenBody:
        return FrozenBody.of(self.model, self.runtime.hardware)

    @cached_property
    def _max_tokens(self) -> int:
        """The most tokens of a text, apart from the special ones."""
        return min(MAX_TOKENS, (self.model.info().max_length or MAX_TOKENS) - sum(map(len, self.model.boundary_ids)))

    def _new_tokenizer(self) -> Tokenizer:
        model, corpus, size = self.model, self.corpus, self.config.vocabulary_size
        texts, entries = [target for _, target in corpus.train], [target for _, target in corpus.entries]
        log("Training a tokenizer.")
        for keep_pipeline in (False, True) if model.causal else (False,):
            if model.causal:  # it also writes, so it must not have two languages' tokens for one meaning
                all_texts = [*texts, *entries, *corpus.texts]
                tokenizer = train_language_tokenizer(model.tokenizer, all_texts, size, keep_pipeline=keep_pipeline)
            else:
                tokenizer = bilingual_tokenizer(model.tokenizer, [*texts, *corpus.texts], entries, size)
            if survives_saving(tokenizer, model.config, [*texts[:500], *entries[:500]]):
                return tokenizer
        raise InputError(
            f"transformers can't load a {model.config.model_type} model with a new tokenizer; choose another"
        )

    def _encode_pairs(self, tokenizer: Tokenizer, notes: list[str]) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Return the ids of the translations and of the originals, for training pairs and dictionary entries."""
        # The space makes a byte-level tokenizer read an entry as it would inside a sentence.
        pairs = [*self.corpus.train, *((f" {source}", f" {target}") for source, target in self.corpus.entries)]
        new, old = _encode(tokenizer, (p[1] for p in pairs)), _encode(self.model.tokenizer, (p[0] for p in pairs))
        kept = [i for i in range(len(pairs)) if all(0 < len(side[i]) <= self._max_tokens for side in (new, old))]
        if len(kept) < len(pairs) / 2:
            raise InputError(f"most pairs have over {self._max_tokens} tokens; split them into sentences")
        if len(kept) < len(pairs):
            notes.append(f"Pairs with no tokens, or over {self._max_tokens}, are left out: {len(pairs) - len(kept):,}.")
        return [new[i] for i in kept], [old[i] for i in kept]

    def _linked_pairs(
        self,
        start: Pretrained,
        new: Sequence[np.ndarray],
        old: Sequence[np.ndarray],
        links: Sequence[tuple[np.ndarray, np.ndarray]],
    ) -> list[LinkedPair]:
        """Add the special tokens to each pair. They have no links."""
        boundaries, old_boundaries = start.boundary_ids, self.model.boundary_ids
        margins = [*map(len, boundaries)]
        return [
            LinkedPair(
                _enclosed(target, boundaries),
                _enclosed(source, old_boundaries),
                np.pad(positions + margins[0], margins),
                np.pad(weights, margins),
            )
            for target, source, (positions, weights) in zip(new, old, links, strict=True)
        ]

    def _distil(self, start: Pretrained, pairs: list[LinkedPair], started: float) -> tuple[Tensor, int]:
        """Return the trained embeddings, and the number of steps taken."""
        config, seen = self.config, np.unique(np.concatenate([pair.new for pair in pairs]))
        tokens = start.tokenizer.convert_ids_to_tokens(list(range(len(start.embeddings))))
        embeddings = CorrectedEmbeddings(start.embeddings, tokens, seen)
        training = Distillation(self._body, self.model.embeddings, embeddings, pairs, config.seed)
        steps = EPOCHS * len(training.batches)
        if config.minutes is None:
            steps = training.run(config.steps or min(steps, MAX_STEPS), math.inf, self.runtime)
        else:
            steps = training.run(steps, started + 60 * config.minutes, self.runtime)
        return embeddings.table(), steps

    def _retrieval(self, models: dict[str, Pretrained]) -> dict[str, float]:
        """Return each model's retrieval accuracy on the held-out pairs, if there are any."""
        if not self.corpus.held_out:
            return {}

        def vectors(model: Pretrained, texts: Sequence[str]) -> Tensor:
            boundaries = model.boundary_ids
            sentences = [_enclosed(ids[: self._max_tokens], boundaries) for ids in _encode(model.tokenizer, texts)]
            with torch.no_grad():
                return self._body.states(model.embeddings.__getitem__, sentences).mean().cpu()

        sources, targets = zip(*self.corpus.held_out, strict=True)
        originals = vectors(self.model, sources)
        return {name: retrieval_accuracy(vectors(model, targets), originals) for name, model in models.items()}


def _encode(tokenizer: Tokenizer, texts: Iterable[str]) -> list[np.ndarray]:
    batches = (tokenizer(list(batch), add_special_tokens=False, verbose=False) for batch in batched(texts, 2000))
    return [np.array(ids, np.int64) for batch in batches for ids in batch["input_ids"]]


def _enclosed(ids: np.ndarray, boundaries: tuple[list[int], list[int]]) -> np.ndarray:
    return np.r_[boundaries[0], ids, boundaries[1]].astype(np.int64)


def _choose(names: list[str], scores: dict[str, float], pairs: int) -> str:
    """Return the last method that is within two standard errors of the best, since few pairs can't tell them apart."""
    if not scores:
        return names[-1]
    best = max(scores[name] for name in names)
    margin = 2 * math.sqrt(max(best * (1 - best), 1 / pairs) / pairs)
    return [name for name in names if scores[name] >= best - margin][-1]


def _warning(scores: dict[str, float], chosen: str) -> str | None:
    if scores and scores[chosen] < FAILED_BELOW:
        found = f"only {scores[chosen]:.0%} of the held-out translations find their original"
        return f"adapting has probably failed: {found}; check that the pairs are translations, or add more"
    if scores and scores[chosen] <= scores["unadapted"]:
        return (
            "the adapted model finds no more translations than the unadapted one, which may know the language already"
        )
    return None
