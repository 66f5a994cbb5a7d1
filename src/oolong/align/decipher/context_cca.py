"""From the company that a token keeps to its pretrained embedding. It reaches tokens that the source text lacks."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import normalize

from oolong.align.decipher.neighbours import Neighbours
from oolong.align.passages import Passages

NEIGHBOUR_DIMENSIONS = 160
TOPIC_DIMENSIONS = 256
TOPIC_TOKENS = 100
SHARED_DIMENSIONS = 192
MIN_COUNT = 3
RIDGE = 0.1


class Company:
    """Canonical correlation, fitted on the source, between tokens' embeddings and their neighbours' embeddings."""

    def __init__(self, embeddings: Tensor, source: Passages, neighbours: Neighbours, source_ids: np.ndarray) -> None:
        weights = torch.from_numpy(np.sqrt(neighbours.counts)).float()[:, None]
        rows = normalize(embeddings - (embeddings[source_ids] * weights).sum(0) / weights.sum())
        spread = rows[source_ids].T @ (rows[source_ids] * weights)
        self.rows = rows @ torch.linalg.eigh(spread).eigenvectors.flip(1)  # principal axes first

        taught = max(int((neighbours.counts >= MIN_COUNT).sum()), min(neighbours.size, 2))
        own = self.rows[source_ids]
        sides = [self._describe(source, neighbours, own.numpy())[:taught], own[:taught]]
        weights = torch.from_numpy(np.log(neighbours.counts[:taught].clip(2, 100))).float()[:, None]
        self.means = [(side * weights).sum(0) / weights.sum() for side in sides]
        sides = [(side - mean) * weights.sqrt() for side, mean in zip(sides, self.means, strict=True)]
        whiten = [_whitening(side) for side in sides]
        left, correlations, right = torch.linalg.svd(whiten[0] @ (sides[0].T @ sides[1]) @ whiten[1], False)
        self.projection = (whiten[0] @ left * correlations)[:, :SHARED_DIMENSIONS]
        self.keys = normalize((self.rows - self.means[1]) @ (whiten[1] @ right.T * correlations)[:, :SHARED_DIMENSIONS])

    def queries(self, text: Passages, neighbours: Neighbours, beliefs: sparse.csr_array) -> Tensor:
        """For each target type, a vector to compare with `keys`."""
        described = self._describe(text, neighbours, beliefs @ self.rows[:, :TOPIC_DIMENSIONS].numpy())
        return normalize((described - self.means[0]) @ self.projection)

    def _describe(self, text: Passages, neighbours: Neighbours, rows: np.ndarray) -> Tensor:
        near = np.pad(rows[:, :NEIGHBOUR_DIMENSIONS], ((0, 1), (0, 1)))
        near[-1, -1] = 0.5  # the edge of a passage
        blocks = [normalize(torch.from_numpy(weights @ near)) for weights in neighbours.weights]

        pieces = text.cut(TOPIC_TOKENS)
        within = sparse.csr_array((np.ones(len(text.ids), np.float32), (pieces.owners, text.ids))).sign()
        telling = np.log(len(pieces) / within.sum(0))[:, None].astype(np.float32) * rows[:, :TOPIC_DIMENSIONS]
        topics = within @ telling
        scales = 1 / (np.linalg.norm(topics, axis=1) + 5)
        # Less the type's own share, or the source would give its embedding away.
        topic = within.T @ (topics * scales[:, None]) - (within.T @ scales)[:, None] * telling
        return torch.cat([*blocks, normalize(torch.from_numpy(topic))], 1)


def _whitening(rows: Tensor) -> Tensor:
    values, axes = torch.linalg.eigh(rows.T @ rows)
    return torch.as_tensor(axes * (values.clamp(min=0) + RIDGE * values.mean() + 1e-9).rsqrt() @ axes.T)
