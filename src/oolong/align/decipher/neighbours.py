"""Co-occurrence statistics of a text, and a first map that is bootstrapped from them alone."""

import numpy as np
import torch
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from oolong.align.vectors import csls
from oolong.models.tokenization.tokens import Tokens

DISTANCES = {-2: 0.6, -1: 1.0, 1: 1.0, 2: 0.6}  # a neighbour's relative position, and its weight
SEED_TYPES = 60
BOOTSTRAP_TYPES = 2000
MIN_COUNT = 5  # rarer types are left to the later rounds


class NeighbourCounts:
    """How often each type occurs near each other type, in a text whose ids are frequency ranks.

    `pairs` holds counts, and `weights` a smoothed, positive PMI. Each has one (types, types + 1) matrix for each of
    DISTANCES. The last column stands for the passage boundary.
    """

    def __init__(self, text: Tokens) -> None:
        self.counts = text.counts()
        self.size = size = len(self.counts)
        self.log_frequencies = torch.from_numpy(np.log(self.counts / len(text.ids))).float()
        self.pairs = []
        self.weights = []
        for distance, importance in DISTANCES.items():
            neighbours = text.neighbours(distance, edge=size)
            pairs = sparse.csr_array((np.ones(len(neighbours), np.float32), (text.ids, neighbours)), (size, size + 1))
            entries = pairs.tocoo()
            expected = self.counts[entries.row] * pairs.sum(0)[entries.col] / len(neighbours)
            weights = importance * np.log1p(entries.data / (expected + 0.5))
            self.pairs.append(pairs)
            self.weights.append(sparse.csr_array((weights, entries.coords), pairs.shape, np.float32))

    def profiles(self, count: int, anchors: np.ndarray, confidence: np.ndarray) -> sparse.csr_array:
        """Describe the first `count` types by their PMI with `anchors`, each anchor scaled by its `confidence`.

        The result is (count, distances * (anchors + 1)), with rows of unit length. Two texts' profiles are comparable
        if their anchors are matched types, in the same order.
        """
        columns = np.append(anchors, self.size)
        scale = np.append(confidence, 1).astype(np.float32)
        rows = sparse.hstack([weights[:count][:, columns] * scale for weights in self.weights], "csr")
        return sparse.csr_array(rows * (1 / np.sqrt((rows * rows).sum(1) + 1e-6))[:, None])


def bootstrap_matches(target: NeighbourCounts, source: NeighbourCounts) -> tuple[np.ndarray, np.ndarray]:
    """Return a source type for each frequent target type, and a confidence in each match.

    The matched set doubles at each step, with the current matches as the anchors of the profiles.
    """
    matches, confidence = _seed_matches(target, source)
    limit = min(BOOTSTRAP_TYPES, max(int((target.counts >= MIN_COUNT).sum()), len(matches)), source.size)
    while True:
        size = min(2 * len(matches), limit)
        source_size = min(size * 3 // 2, source.size)
        gap = (target.log_frequencies[:size, None] - source.log_frequencies[:source_size]).abs()
        for _ in range(3):
            profiles = target.profiles(size, np.arange(len(matches)), confidence)
            cosines = profiles @ source.profiles(source_size, matches, confidence).T
            scores = csls(torch.from_numpy(cosines.toarray())) - 0.02 * gap
            matches = linear_sum_assignment(scores.numpy(), maximize=True)[1]
            probabilities = torch.minimum((scores / 0.03).softmax(0), (scores / 0.03).softmax(1))
            confidence = probabilities[np.arange(size), matches].numpy() ** 0.25
        if size == limit:
            return matches, confidence


def _seed_matches(target: NeighbourCounts, source: NeighbourCounts) -> tuple[np.ndarray, np.ndarray]:
    """Match the most frequent types without anchors: start from a soft assignment by frequency, and anneal it."""
    size = min(SEED_TYPES, target.size, source.size)
    target_pmi = _centred_pmi(target, size)
    source_pmi = _centred_pmi(source, size)
    gap = (target.log_frequencies[:size, None] - source.log_frequencies[:size]).abs()
    assignment = _sinkhorn(-2 * gap)  # (target types, source types)
    for temperature in np.geomspace(0.2, 0.01, 60):
        translated = target_pmi @ torch.block_diag(assignment, torch.ones(1, 1))  # its columns are now source types
        profiles = [torch.nn.functional.normalize(pmi.transpose(0, 1).flatten(1)) for pmi in (translated, source_pmi)]
        assignment = _sinkhorn((profiles[0] @ profiles[1].T - 0.05 * gap) / temperature)
    matches = linear_sum_assignment(assignment.numpy(), maximize=True)[1]
    return matches, assignment[np.arange(size), matches].numpy()


def _centred_pmi(counts: NeighbourCounts, size: int) -> Tensor:
    """Return the PMI among the first `size` types and the boundary, less its mean: (distances, size, size + 1)."""
    pmi = torch.from_numpy(np.stack([matrix[:size][:, [*range(size), -1]].toarray() for matrix in counts.weights]))
    return pmi - pmi.mean()


def _sinkhorn(scores: Tensor) -> Tensor:
    """Scale exp(scores) so that its rows and its columns each sum to one."""
    for _ in range(30):
        scores = scores.log_softmax(0).log_softmax(1)
    return scores.exp()
