"""`Extension`: the stages that combine what several sources know about a language, in one extended model."""

import functools
import json
import math
import time
from collections.abc import Callable, Sequence

import numpy as np

from oolong.adaptation.base import Candidate, Contribution, Problem, Source
from oolong.adaptation.extension import calibration, frequencies
from oolong.adaptation.extension.contexts import by_contexts
from oolong.adaptation.extension.distillation import Distillation, distil
from oolong.adaptation.extension.estimates import by_spelling
from oolong.adaptation.extension.evidence import TokenEvidence, by_kind
from oolong.adaptation.extension.links import Example
from oolong.adaptation.extension.mixture import Mixture
from oolong.adaptation.extension.pieces import MAX_PIECES, marks_in
from oolong.adaptation.record import RECORD
from oolong.adaptation.request import MAX_STEPS, Request
from oolong.adaptation.states import FrozenBody, encode
from oolong.common.errors import InputError
from oolong.common.progress import log
from oolong.models.pretrained import Pretrained
from oolong.models.surgery import extend_rows
from oolong.models.tokenization.extension import Extender, Spelling, description
from oolong.models.tokenization.tokenizer import Tokenizer, vocabulary_size
from oolong.parallel.corpus import BilingualCorpus

EPOCHS = 1
MIN_STEPS = 60  # by default; a few sentences are read several times
CALIBRATION_STEPS = 80


class Extension(Source):
    """The last source. It has no knowledge of its own, and mixes the other sources' contributions."""

    def __init__(self, request: Request, sources: Sequence[Source]) -> None:
        super().__init__(request)
        self.sources = sources
        self.deadline = math.inf if request.minutes is None else time.monotonic() + 60 * request.minutes
        self.contributions: list[Contribution] = []

    def read(self, model: Pretrained, corpus: BilingualCorpus) -> None:
        """Refuse a model whose vocabulary an earlier adaptation replaced, since it can't read the originals."""
        record = self.request.model.location.folder / RECORD
        if record.is_file() and not hasattr(model.config, frequencies.ORIGINAL_SIZE):
            earlier = json.loads(record.read_bytes())
            if any(earlier.get("pairs", {}).values()):
                problem = "adapting replaced its vocabulary, so it no longer reads its first language"
                raise InputError(f"{self.request.model.name}: {problem}; adapt {earlier['model']} instead")

    def tokenizer(self, model: Pretrained, corpus: BilingualCorpus) -> Tokenizer | None:
        """Return the extended tokenizer, or None if the vocabulary must be replaced."""
        if model.causal:  # it also writes, so it must not have two languages' tokens for one meaning
            return None
        if Spelling(description(model.tokenizer)).suffix:  # pieces can't express the end of a word
            return None
        log("Choosing tokens.")
        texts = corpus.new_texts
        marks = marks_in(texts) if texts else set().union(*(source.marks() for source in self.sources))
        extender = Extender(model.tokenizer, marks)
        scores: dict[str, float] = {}
        for source in self.sources:
            for piece, score in source.pieces(extender, corpus).items():
                scores[piece] = max(score, scores.get(piece, score))
        return extender.extended(scores, MAX_PIECES if texts else None)

    def starts(self, problem: Problem) -> dict[str, Callable[[], Candidate]]:
        name = "aligned" if problem.corpus.has_translations else "donor"
        return {name: functools.partial(self._start, problem, name)} if problem.is_extended else {}

    def _start(self, problem: Problem, name: str) -> Candidate:
        self.contributions = [each for source in self.sources if (each := source.contribution(problem))]
        self.examples = [example for each in self.contributions for example in each.examples]
        old_pieces = problem.pieces[: vocabulary_size(problem.model.tokenizer)]
        self.known = frequencies.known_frequencies(problem.model, self.request.model.location, old_pieces)
        self.mixture, self.frequencies = self._mixture(problem, self.contributions, self.examples)
        sources = " and ".join(each.description for each in self.contributions)
        return self._candidate(problem, name, f"The new embeddings come from {sources}.")

    def train(self, problem: Problem, start: Candidate) -> Candidate | None:
        if not self.contributions:
            return None
        losses = {}
        for contribution in self.contributions:
            if contribution.calibration and (sample := contribution.calibration()):
                small_problem, small = sample
                mixture, _ = self._mixture(small_problem, [small], small.examples, is_calibration=True)
                steps = self.request.steps or CALIBRATION_STEPS
                losses["calibration"] = self._distil(mixture, [small], small.examples, problem, "calibration", steps)
                self.mixture.start_from(mixture)
        if self.examples:
            arguments = (self.contributions, self.examples, problem, "distillation", self.request.steps)
            losses["distillation"] = self._distil(self.mixture, *arguments)
        steps = sum(map(len, losses.values()))
        if not steps:
            return None
        training = f"They were then trained for {steps:,} steps, to give a translation its original's states."
        trained = self._candidate(problem, "distilled", f"{start.description} {training}", steps=steps, losses=losses)
        del self.mixture, self.contributions  # a whole donor's estimates are as large as the model
        return trained

    def _mixture(
        self,
        problem: Problem,
        contributions: Sequence[Contribution],
        examples: Sequence[Example],
        is_calibration: bool = False,
    ) -> tuple[Mixture, np.ndarray]:
        """Return an untrained mixture, and each token's frequency in the new language."""
        counts = problem.target.counts(problem.size) + _count([each.new for each in examples], problem.size)
        new = (counts - 1).clip(0) / max(counts.sum(), 1)  # a single occurrence may be a quotation
        for contribution in contributions:
            new = np.maximum(new, contribution.frequencies)
        originals = [each.old for each in examples] + encode(problem.model.tokenizer, calibration.english())
        old_counts = _count(originals, len(self.known))
        known = np.maximum(self.known, (old_counts - 1).clip(0) / old_counts.sum())
        estimates = [by_spelling(problem.pieces, problem.model.tokenizer)]
        estimates += (estimate for each in contributions for estimate in each.estimates)
        if len(problem.target.ids):
            old = problem.model.embeddings
            estimates.append(by_contexts(problem.target, estimates, (old - old.mean(0)).numpy()))
        if is_calibration:  # its counts say nothing of any other text
            counts = np.zeros_like(counts)
        linked = [each.new for each in examples if each.positions is not None]
        corrected = np.flatnonzero(_count(linked, problem.size))
        plasticity = frequencies.plasticity(known, new)
        return Mixture(problem.model.embeddings, problem.pieces, estimates, plasticity, counts, corrected), new

    def _distil(
        self,
        mixture: Mixture,
        contributions: Sequence[Contribution],
        examples: Sequence[Example],
        problem: Problem,
        name: str,
        steps: int | None,
    ) -> list[float]:
        links = next((each.links for each in contributions if each.links), None)
        objective = Distillation(FrozenBody(problem.model, problem.hardware), mixture, links, examples)
        steps = steps or int(np.clip(EPOCHS * len(objective), MIN_STEPS, MAX_STEPS))
        return distil(objective, steps, self.request.seed, problem.runtime, name, self.deadline)

    def _candidate(self, problem: Problem, name: str, account: str, **details: object) -> Candidate:
        table, shares = self.mixture.table()
        model = extend_rows(problem.model, problem.tokenizer, table)
        model = model.changed({}, **{frequencies.ORIGINAL_SIZE: frequencies.original_size(problem.model)})
        save_more = functools.partial(frequencies.save_frequencies, self.known, self.frequencies)
        return Candidate(name, model, account, details, save_more=save_more, evidence=self._evidence(problem, shares))

    def _evidence(self, problem: Problem, mixed: np.ndarray) -> TokenEvidence:
        """Return the model's earlier evidence with that of the mixture, whose estimates have the shares `mixed`."""
        estimates = self.mixture.estimates
        trust = {estimate.name: each.trust for each in self.contributions for estimate in each.estimates}
        listed = sum(each.listed for each in self.contributions)
        shares = by_kind({each.name: column for each, column in zip(estimates, mixed.T, strict=True)}, listed)
        weights = by_kind({each.name: each.weight / trust.get(each.name, 1) for each in estimates}, listed)
        # What spells an old token is that token itself, so that share of it stays as it was.
        is_old = np.arange(problem.size) < len(self.known)
        changed = 1 - is_old * shares["spelling"]
        shares["spelling"] = ~is_old * shares["spelling"]
        shares = {kind: values / changed.clip(1e-6) for kind, values in shares.items()}
        evidence = TokenEvidence.read(problem.model, self.request.model.location)
        for each in self.contributions:
            if each.links:
                evidence = evidence.with_links(each.links.counts.sum(0))
        return evidence.followed_by(problem.model, shares, weights, self.mixture.plasticity * changed)


def _count(sentences: Sequence[np.ndarray], size: int) -> np.ndarray:
    return np.bincount(np.concatenate([np.zeros(0, np.int64), *sentences]), minlength=size)
