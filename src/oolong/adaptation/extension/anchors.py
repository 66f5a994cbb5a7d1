"""Carry a donor's embeddings into a model's space, through the words that both vocabularies have.

A token is estimated twice: as a mixture of its nearest anchors, and by ridge regression. Their errors differ.
"""

from collections.abc import Iterator

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from oolong.align.mapping import VocabularyMap
from oolong.common.progress import track
from oolong.models.execution.memory import release_pages
from oolong.training.hardware import Hardware
from oolong.training.runner import DTYPES

NEIGHBOURS = 12
TEMPERATURE = 0.04
FREQUENCY_BONUS = 0.02  # added to an anchor's cosine for each factor of e in its frequency
HUB_SAMPLE = 8000  # tokens, from which an anchor's closeness to everything is measured
RIDGE = 0.3  # relative to the mean variance
FITTED_TOKENS = 30_000
TYPICAL_COSINE = 0.11  # with the nearest anchor, after the corrections; such a token has the weight 1
CHUNK = 4096  # tokens that are read at once
SCORED_ROWS = 256  # their scores fit in a CPU's cache
BLOCK = 16


class Anchors:
    """A `merge` says how to average the donor's rows, since several may be one token here, such as Dog and dog."""

    def __init__(
        self,
        donor: Tensor,
        merge: sparse.csr_array,
        old: Tensor,
        ids: np.ndarray,
        ranks: np.ndarray,
        hardware: Hardware,
    ) -> None:
        """The anchors are the model's tokens `ids`, whose `ranks` are by frequency."""
        self.donor = donor
        self.ids = ids
        self.hardware = hardware
        self.old = old - old.mean(0)
        sample = donor[:: len(donor) // HUB_SAMPLE + 1].float()
        self.centre = sample.mean(0)
        self.rows = torch.cat(list(self._chunks(merge)))
        others = functional.normalize(sample - self.centre)
        hubness = torch.cat([self._nearest(chunk, others, 0)[0].mean(1) for chunk in self.rows.split(CHUNK)])
        log_frequencies = -np.log(ranks + 50.0)
        self.bias = FREQUENCY_BONUS * torch.tensor(log_frequencies - log_frequencies.mean()).float() - hubness / 2

    def neighbours(self, merge: sparse.csr_array) -> tuple[sparse.csr_array, np.ndarray]:
        """Return each token's mixture of the model's tokens, and a weight that grows with its best anchor's cosine."""
        chunks = track(self._chunks(merge), "finding each token's nearest words", merge.shape[0] // CHUNK + 1)
        found = [self._nearest(chunk, self.rows, self.bias) for chunk in chunks]
        cosines, nearest = (torch.cat(part) for part in zip(*found, strict=True))
        shares = (cosines / TEMPERATURE).softmax(1).numpy()
        tokens = np.arange(len(shares))[:, None]
        mixture = VocabularyMap.of((len(shares), len(self.old)), tokens, self.ids[nearest.numpy()], shares).weights
        return mixture, ((cosines[:, 0].clamp(0.02, 0.3) / TYPICAL_COSINE) ** 1.5).numpy()

    def regressed(self, merge: sparse.csr_array, mixture: sparse.csr_array, weight: np.ndarray) -> np.ndarray:
        """Return each token's centred row by a regression, fitted on the anchors and the surest of the first tokens.

        Those are of other languages than the anchors, so the fit learns to ignore which language a token is in.
        """
        first = weight[:FITTED_TOKENS]
        sure = np.flatnonzero(first >= np.median(first))
        inputs = torch.cat([*self._chunks(merge[sure]), self.rows])
        targets = torch.cat([torch.from_numpy(mixture[sure] @ self.old.numpy()), self.old[self.ids]])
        gram = inputs.T @ inputs
        penalty = RIDGE * gram.diagonal().mean() * torch.eye(len(gram))
        regression = torch.linalg.solve(gram + penalty, inputs.T @ targets)
        regression *= self.old.norm(dim=1).median() / (inputs @ regression).norm(dim=1).median()
        rows = torch.empty(merge.shape[0], self.old.shape[1])
        for part, chunk in zip(rows.split(CHUNK), self._chunks(merge), strict=True):
            torch.mm(chunk, regression, out=part)
        release_pages([self.donor])
        return rows.numpy()

    def _chunks(self, merge: sparse.csr_array) -> Iterator[Tensor]:
        """Yield the merged rows, centred and of unit length."""
        for start in range(0, merge.shape[0], CHUNK):
            part = merge[start : start + CHUNK]
            used, columns = np.unique(part.indices, return_inverse=True)
            weights = sparse.csr_array((part.data, columns, part.indptr), (part.shape[0], len(used)))
            rows = self.donor[used].float() - self.centre
            yield functional.normalize(torch.from_numpy(weights @ rows.numpy()))

    def _nearest(self, queries: Tensor, keys: Tensor, bias: Tensor | float) -> tuple[Tensor, Tensor]:
        """Return each query's highest cosines plus `bias`, and the indices of those keys."""
        device = self.hardware.device
        dtype = DTYPES.get(self.hardware.precision, torch.float32)
        padding = -len(keys) % BLOCK
        biases = functional.pad(torch.zeros(len(keys)) + bias, (0, padding), value=-torch.inf).to(device)
        columns = functional.pad(keys.to(device, dtype), (0, 0, 0, padding)).T
        count = min(NEIGHBOURS, len(keys))
        found = [_top(part @ columns + biases, count) for part in queries.to(device, dtype).split(SCORED_ROWS)]
        return torch.cat([values for values, _ in found]).cpu(), torch.cat([indices for _, indices in found]).cpu()


def _top(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Do as `topk`, but faster: search only the blocks of columns whose own maxima are highest."""
    blocks = scores.unflatten(1, (BLOCK, -1))
    chosen = blocks.amax(1).topk(min(count, blocks.shape[2])).indices
    offsets = blocks.shape[2] * torch.arange(BLOCK, device=scores.device)
    candidates = (chosen[:, :, None] + offsets).flatten(1)
    best = scores.gather(1, candidates).topk(count)
    return best.values, candidates.gather(1, best.indices)
