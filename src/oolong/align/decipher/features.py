"""The features of each pair of a target type and one of the model's tokens."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from oolong.align.decipher.context_cca import ContextCCA
from oolong.align.decipher.lm_scoring import LMScorer
from oolong.align.decipher.neighbours import NeighbourCounts, bootstrap_matches
from oolong.align.problem import BlindProblem
from oolong.align.repeats import without_repeats
from oolong.align.vectors import hubness
from oolong.common.progress import log
from oolong.models.soft_embeddings import SoftEmbeddingLM
from oolong.models.tokenization.tokens import Tokens

MAX_ANCHORS = 6000  # the most frequent types with a likely match; they are the columns of the co-occurrence profiles
DENSE_SHARE = 1 / 2000  # a column that is nonzero for this share of all pairs is faster in a dense product
HUBNESS_SAMPLE = 1000  # about how many target types a token's hubness is measured against
HUBNESS_NEIGHBOURS = 3


class PairFeatures:
    """Computes the features that `weights.WEIGHTS` names. Call `update` before `compute`.

    For a pair of a type and a token:
    - neighbour cosine: the similarity of their co-occurrence profiles. It also appears multiplied by the token's log
      count in the source, scaled to [-1, 1], because a frequent token's profile is more reliable.
    - cca cosine: the similarity of the type's contexts and the token's embedding.
    - more, or less, frequent in target: how far the difference of their log frequencies exceeds 0.5.
    - bootstrap match: the confidence of `bootstrap_matches` in the pair.
    - lm logit: the token's mean logit over the positions at which the model was asked about the type.

    For a token alone:
    - absent from source: 1 if the source text lacks it.
    - neighbour hubness, cca hubness: its mean cosine with the nearest types. Some tokens are close to everything.
    - lm mean logit, lm log marginal: its mean logit, and the log of its mean probability, whatever the type.
    - log unclaimed: the log of the probability that more frequent types have left on it. The search adds this one.
    """

    def __init__(self, problem: BlindProblem, use_lm: bool) -> None:
        self.text, self.target_ids = without_repeats(problem.target).ranked()
        source, self.source_ids = without_repeats(problem.source).ranked()
        self.target = NeighbourCounts(self.text)
        self.source = NeighbourCounts(source)
        self.model = problem.model
        self.shape = (self.target.size, problem.shape[1])  # (types, tokens)
        matches, confidence = bootstrap_matches(self.target, self.source)
        self.bootstrap = sparse.csr_array((confidence, (np.arange(len(matches)), self.source_ids[matches])), self.shape)
        self.cca = ContextCCA(self.model.embeddings[: self.shape[1]], source, self.source, self.source_ids)
        self.scorer = _make_scorer(problem, self.text) if use_lm else None

        counts = np.zeros(self.shape[1], np.float32)
        counts[self.source_ids] = self.source.counts
        self.absent = torch.from_numpy(counts == 0).float()
        self.log_frequencies = torch.from_numpy(np.log((counts + 0.5) / counts.sum()))
        self.scaled_counts = torch.from_numpy(np.log(2 * counts + 1).clip(0, 6) / 3 - 1)
        self.source_rank = np.full(self.shape[1], -1)
        self.source_rank[self.source_ids] = np.arange(self.source.size)

    def update(self, posteriors: sparse.csr_array, count: int) -> None:
        """Recompute the contexts of the first `count` types, reading their neighbours through `posteriors`."""
        best = self.source_rank[posteriors.argmax(axis=1)]
        confidence = posteriors.max(axis=1).toarray()
        anchors = np.flatnonzero((confidence > 0.2) & (best >= 0))[:MAX_ANCHORS]
        source_count = max(int((self.source.counts > 1).sum()), 1)
        target = self.target.profiles(count, anchors, confidence[anchors]).tocsc()
        source = self.source.profiles(source_count, best[anchors], confidence[anchors]).tocsc()
        dense = np.diff(target.indptr) / count * np.diff(source.indptr) / source_count > DENSE_SHARE
        self._dense = [torch.from_numpy(side[:, dense].toarray()).float() for side in (target, source)]
        self._sparse = target[:, ~dense].tocsr(), source[:, ~dense].T
        self._queries = self.cca.queries(self.text, self.target, posteriors)

        sample = slice(0, count, max(count // HUBNESS_SAMPLE, 1))
        self._token_features = {"absent from source": self.absent}
        self._token_features["neighbour hubness"] = hubness(self._neighbour_cosines(sample).T, HUBNESS_NEIGHBOURS)
        self._token_features["cca hubness"] = hubness(self.cca.keys @ self._queries[sample].T, HUBNESS_NEIGHBOURS)
        if self.scorer and self.has_lm_scores:
            self._states, mean_logits, log_marginals = self.scorer.summary()
            self._token_features["lm mean logit"] = mean_logits[: self.shape[1]]
            self._token_features["lm log marginal"] = log_marginals[: self.shape[1]]

    @property
    def has_lm_scores(self) -> bool:
        return self.scorer is not None and bool(self.scorer.query_counts.any())

    def covariates(self) -> Tensor:
        """Return how much data there is for each type: (types, 4).

        The columns are a constant 1, the log of its number of distinct adjacent types (up to 100), the part of that
        log beyond 100, and the log of one more than the number of times that the model was asked about it.
        """
        contexts = sum(np.diff(pairs.indptr) for pairs in self.target.pairs[1:3]) / 2
        queries = self.scorer.query_counts if self.scorer else np.zeros(self.shape[0])
        logs = np.log([np.clip(contexts, 1, 100), np.clip(contexts, 100, 2000) / 100, queries.clip(0, 40) + 1])
        return torch.from_numpy(np.vstack([np.ones(self.shape[0]), logs]).T).float()

    def compute(self, types: slice) -> dict[str, Tensor]:
        """Return the features by name. Each is (types, tokens), or (tokens,) if it is the same for all types."""
        cosines = self._neighbour_cosines(types)
        gap = self.target.log_frequencies[types, None] - self.log_frequencies
        features = self._token_features | {
            "neighbour cosine": cosines,
            "neighbour cosine x source count": cosines * self.scaled_counts,
            "cca cosine": self._queries[types] @ self.cca.keys.T,
            "more frequent in target": (gap - 0.5).clamp_(min=0),
            "less frequent in target": gap.neg_().sub_(0.5).clamp_(min=0),
        }
        matches = self.bootstrap[types]
        if matches.nnz:
            features["bootstrap match"] = torch.from_numpy(matches.toarray())
        if self.scorer and self.has_lm_scores:
            features["lm logit"] = self.scorer.logits(self._states[types])[:, : self.shape[1]]
        return features

    def _neighbour_cosines(self, types: slice) -> Tensor:
        """Return (types, tokens). The cosine is zero for a token that has no profile in the source."""
        cosines = torch.from_numpy((self._sparse[0][types] @ self._sparse[1]).toarray()).float()
        cosines.addmm_(self._dense[0][types], self._dense[1].T)
        tokens = torch.from_numpy(self.source_ids[: cosines.shape[1]])
        return torch.zeros(len(cosines), self.shape[1]).index_copy_(1, tokens, cosines)


def _make_scorer(problem: BlindProblem, text: Tokens) -> LMScorer | None:
    """Return None if the model has no usable language-model head, or predicts no better than token frequencies."""
    lm = SoftEmbeddingLM(problem.model, text.ids.max() + 1) if problem.model.has_lm_head else None
    if lm and lm.usable:
        scorer = LMScorer(problem.model, lm, text, problem.hardware)
        if scorer.beats_unigram(problem.source):
            return scorer
    log("decipher can't use this model's predictions, so it relies on co-occurrence counts and embeddings alone.")
    return None
