"""All that speaks for each pairing of a target type with one of the model's tokens."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from oolong.align.decipher.context_cca import Company
from oolong.align.decipher.lm_scoring import Listener
from oolong.align.decipher.neighbours import Neighbours, grow
from oolong.align.passages import Passages
from oolong.align.problem import BlindProblem
from oolong.common.progress import log
from oolong.models.soft_embeddings import SoftEmbeddingLM

CONTEXTS = 6000  # the most frequent types with a likely match describe all others
DENSE_SHARE = 1 / 2000  # a context that this share of all pairs have in common is quicker in a dense product
SAMPLE = 1000  # target types, against which a token's likeness to everything is measured


class Evidence:
    """Target types are numbered by falling frequency. `update` must come before `features`."""

    def __init__(self, cipher: BlindProblem, listens: bool) -> None:
        self.text, self.target_ids = cipher.target.without_repeats().ranked()
        source, self.source_ids = cipher.source.without_repeats().ranked()
        self.target, self.source = Neighbours(self.text), Neighbours(source)
        self.shape = self.target.size, cipher.shape[1]
        matches, trust = grow(self.target, self.source)
        self.grown = sparse.csr_array((trust, (np.arange(len(matches)), self.source_ids[matches])), self.shape)
        self.company = Company(cipher.model.embeddings[: self.shape[1]], source, self.source, self.source_ids)

        self.listener = _listener(cipher, self.text) if listens else None

        counts = np.zeros(self.shape[1], np.float32)
        counts[self.source_ids] = self.source.counts
        self.absent = torch.from_numpy(counts == 0).float()
        self.log_rates = torch.from_numpy(np.log((counts + 0.5) / counts.sum()))
        self.plenty = torch.from_numpy(np.log(2 * counts + 1).clip(0, 6) / 3 - 1)
        self.rank = np.full(self.shape[1], -1)
        self.rank[self.source_ids] = np.arange(self.source.size)

    def update(self, beliefs: sparse.csr_array, count: int) -> None:
        """Describe the first `count` types by their neighbours, as these beliefs read them."""
        best, certainty = self.rank[beliefs.argmax(axis=1)], beliefs.max(axis=1).toarray()
        known = np.flatnonzero((certainty > 0.2) & (best >= 0))[:CONTEXTS]
        offered = max(int((self.source.counts > 1).sum()), 1)
        ours = self.target.profiles(count, known, certainty[known]).tocsc()
        theirs = self.source.profiles(offered, best[known], certainty[known]).tocsc()
        dense = np.diff(ours.indptr) / count * np.diff(theirs.indptr) / offered > DENSE_SHARE
        self._dense = [torch.from_numpy(side[:, dense].toarray()).float() for side in (ours, theirs)]
        self._sparse = ours[:, ~dense].tocsr(), theirs[:, ~dense].T
        self._queries = self.company.queries(self.text, self.target, beliefs)

        sample = slice(0, count, max(count // SAMPLE, 1))
        self._of_tokens = {
            "absent": self.absent,
            "neighbours hub": _hubness(self._neighbours(sample)),
            "company hub": _hubness(self._queries[sample] @ self.company.keys.T),
        }
        if self.has_listened and self.listener:
            self._states, usual, likely = self.listener.summary()
            self._of_tokens |= {"usual logit": usual[: self.shape[1]], "likely anywhere": likely[: self.shape[1]]}

    @property
    def has_listened(self) -> bool:
        return self.listener is not None and bool(self.listener.heard.any())

    def amounts(self) -> Tensor:
        """By type: 1, and the logs of its distinct contexts up to 100, those beyond, and the model's answers."""
        contexts = sum(np.diff(pairs.indptr) for pairs in self.target.pairs[1:3]) / 2
        heard = self.listener.heard if self.listener else np.zeros(self.shape[0])
        logs = np.log([np.clip(contexts, 1, 100), np.clip(contexts, 100, 2000) / 100, heard.clip(0, 40) + 1])
        return torch.from_numpy(np.vstack([np.ones(self.shape[0]), logs]).T).float()

    def features(self, rows: slice) -> dict[str, Tensor]:
        """Each is (these types, tokens), or (tokens) if it is the same for all types."""
        neighbours, gap = self._neighbours(rows), self.target.log_rates[rows, None] - self.log_rates
        features = self._of_tokens | {
            "neighbours": neighbours,
            "neighbours if plenty": neighbours * self.plenty,
            "company": self._queries[rows] @ self.company.keys.T,
            "too frequent": (gap - 0.5).clamp_(min=0),
            "too rare": gap.neg_().sub_(0.5).clamp_(min=0),
        }
        if (grown := self.grown[rows]).nnz:
            features["first match"] = torch.from_numpy(grown.toarray())
        if self.has_listened and self.listener:
            features["logit"] = self.listener.logits(self._states[rows])[:, : self.shape[1]]
        return features

    def _neighbours(self, rows: slice) -> Tensor:
        cosines = torch.from_numpy((self._sparse[0][rows] @ self._sparse[1]).toarray()).float()
        cosines.addmm_(self._dense[0][rows], self._dense[1].T)
        tokens = torch.from_numpy(self.source_ids[: cosines.shape[1]])
        return torch.zeros(len(cosines), self.shape[1]).index_copy_(1, tokens, cosines)


def _listener(cipher: BlindProblem, text: Passages) -> Listener | None:
    if cipher.model.has_lm_head and (expectations := SoftEmbeddingLM(cipher.model, text.ids.max() + 1)).usable:
        listener = Listener(cipher.model, expectations, text, cipher.hardware)
        if listener.is_informed(cipher.source):
            return listener
    log("The model's predictions are no help here, so decipher goes by counts and embeddings alone.")
    return None


def _hubness(cosines: Tensor) -> Tensor:
    return cosines.topk(min(3, len(cosines)), 0).values.mean(0)
