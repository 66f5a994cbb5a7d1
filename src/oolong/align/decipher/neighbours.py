"""Tokens described by the very tokens beside them, and a first map grown from that alone."""

import numpy as np
import torch
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from oolong.align.passages import Passages

DISTANCES = {-2: 0.6, -1: 1.0, 1: 1.0, 2: 0.6}  # with their weights
SEED_TYPES = 60
GROWN_TYPES = 2000
RARE = 5  # a type seen less often is left to later stages


class Neighbours:
    """For a text whose ids fall with frequency. Its last column stands for the edge of a passage."""

    def __init__(self, text: Passages) -> None:
        self.counts = text.counts()
        self.size = size = len(self.counts)
        self.log_rates = torch.from_numpy(np.log(self.counts / len(text.ids))).float()
        self.pairs, self.weights = [], []
        for distance, importance in DISTANCES.items():
            near = text.neighbours(distance, edge=size)
            pairs = sparse.csr_array((np.ones(len(near), np.float32), (text.ids, near)), (size, size + 1))
            entries = pairs.tocoo()
            expected = self.counts[entries.row] * pairs.sum(0)[entries.col] / len(near)
            weights = importance * np.log1p(entries.data / (expected + 0.5))
            self.pairs.append(pairs)
            self.weights.append(sparse.csr_array((weights, entries.coords), pairs.shape, np.float32))

    def profiles(self, count: int, contexts: np.ndarray, trust: np.ndarray) -> sparse.csr_array:
        """The first `count` types by their weights with these neighbours, each row of unit length."""
        columns, scale = np.append(contexts, self.size), np.append(trust, 1).astype(np.float32)
        rows = sparse.hstack([weights[:count][:, columns] * scale for weights in self.weights], "csr")
        return sparse.csr_array(rows * (1 / np.sqrt((rows * rows).sum(1) + 1e-6))[:, None])


def cosines(ours: sparse.csr_array, theirs: sparse.csr_array) -> Tensor:
    return torch.from_numpy((ours @ theirs.T).toarray())


def grow(target: Neighbours, source: Neighbours) -> tuple[np.ndarray, np.ndarray]:
    """A match for each frequent target type, and the trust that it deserves."""
    matches, trust = _seed(target, source)
    limit = min(GROWN_TYPES, max(int((target.counts >= RARE).sum()), len(matches)), source.size)
    size = len(matches)
    while True:
        size = min(2 * size, limit)
        offered = min(size * 3 // 2, source.size)
        gap = (target.log_rates[:size, None] - source.log_rates[:offered]).abs()
        for _ in range(3):
            known = np.arange(len(matches))
            scores = cosines(target.profiles(size, known, trust), source.profiles(offered, matches, trust))
            scores = _csls(scores) - 0.02 * gap
            matches = linear_sum_assignment(scores.numpy(), maximize=True)[1]
            shares = torch.minimum((scores / 0.03).softmax(0), (scores / 0.03).softmax(1))
            trust = shares[np.arange(size), matches].numpy() ** 0.25
        if size == limit:
            return matches, trust


def _csls(scores: Tensor) -> Tensor:
    """Less each type's likeness to its nearest few, since some are like everything."""
    count = min(10, *scores.shape)
    return 2 * scores - scores.topk(count, 1).values.mean(1, True) - scores.topk(count, 0).values.mean(0, True)


def _seed(target: Neighbours, source: Neighbours) -> tuple[np.ndarray, np.ndarray]:
    """Match the most frequent types softly, and harden the match by degrees."""
    size = min(SEED_TYPES, target.size, source.size)
    ours, theirs = (
        torch.from_numpy(np.stack([weights[:size][:, [*range(size), side.size]].toarray() for weights in side.weights]))
        for side in (target, source)
    )
    ours, theirs = (side - side.mean() for side in (ours, theirs))
    gap = (target.log_rates[:size, None] - source.log_rates[:size]).abs()
    soft = _balanced(-2 * gap)
    for temperature in np.geomspace(0.2, 0.01, 60):
        carried = ours @ torch.block_diag(soft, torch.ones(1, 1))
        units = [torch.nn.functional.normalize(side.transpose(0, 1).flatten(1)) for side in (carried, theirs)]
        soft = _balanced((units[0] @ units[1].T - 0.05 * gap) / temperature)
    matches = linear_sum_assignment(soft.numpy(), maximize=True)[1]
    return matches, soft[np.arange(size), matches].numpy()


def _balanced(scores: Tensor) -> Tensor:
    """Sinkhorn's scaling: rows and columns each sum to one."""
    for _ in range(30):
        scores = scores.log_softmax(0).log_softmax(1)
    return scores.exp()
