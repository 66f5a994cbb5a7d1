"""Predicting a token's pretrained embedding from its contexts. This reaches tokens that the source text lacks."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import normalize

from oolong.align.decipher.neighbours import NeighbourCounts
from oolong.models.tokenization.tokens import Tokens

NEIGHBOUR_DIMENSIONS = 160  # principal components of the embeddings that describe a neighbour
TOPIC_DIMENSIONS = 256  # and those that describe a topic
TOPIC_TOKENS = 100  # the longest chunk of text that counts as one topic
CCA_DIMENSIONS = 192
MIN_COUNT = 3  # rarer source types are left out of the fit
RIDGE = 0.1  # as a share of the mean eigenvalue


class ContextCCA:
    """Canonical correlation analysis between a type's context vector and its own embedding, fitted on the source.

    `keys` is (tokens, CCA dimensions): every token's embedding, projected and normalised.
    """

    def __init__(self, embeddings: Tensor, source: Tokens, neighbours: NeighbourCounts, ids: np.ndarray) -> None:
        """`embeddings` is (tokens, hidden). `ids` gives the token of each type of `source`."""
        weights = torch.from_numpy(np.sqrt(neighbours.counts)).float()[:, None]
        centred = normalize(embeddings - (embeddings[ids] * weights).sum(0) / weights.sum())
        covariance = centred[ids].T @ (centred[ids] * weights)
        self.rotated = centred @ torch.linalg.eigh(covariance).eigenvectors.flip(1)  # principal components first

        fit_types = max(int((neighbours.counts >= MIN_COUNT).sum()), min(neighbours.size, 2))
        by_type = self.rotated[ids]
        views = [self._context_vectors(source, neighbours, by_type.numpy())[:fit_types], by_type[:fit_types]]
        weights = torch.from_numpy(np.log(neighbours.counts[:fit_types].clip(2, 100))).float()[:, None]
        self.means = [(view * weights).sum(0) / weights.sum() for view in views]
        views = [(view - mean) * weights.sqrt() for view, mean in zip(views, self.means, strict=True)]
        whiten = [_whitening(view) for view in views]
        left, correlations, right = torch.linalg.svd(whiten[0] @ (views[0].T @ views[1]) @ whiten[1], False)
        self.projection = (whiten[0] @ left * correlations)[:, :CCA_DIMENSIONS]
        self.keys = normalize((self.rotated - self.means[1]) @ (whiten[1] @ right.T * correlations)[:, :CCA_DIMENSIONS])

    def queries(self, text: Tokens, neighbours: NeighbourCounts, posteriors: sparse.csr_array) -> Tensor:
        """Return each target type's projected context vector, to compare with `keys`: (types, CCA dimensions)."""
        contexts = self._context_vectors(text, neighbours, posteriors @ self.rotated[:, :TOPIC_DIMENSIONS].numpy())
        return normalize((contexts - self.means[0]) @ self.projection)

    def _context_vectors(self, text: Tokens, neighbours: NeighbourCounts, embeddings: np.ndarray) -> Tensor:
        """Describe each type by the `embeddings` (types, components) of the types around it.

        A row has one block of unit length for the neighbours at each distance, and one for the topic: the
        IDF-weighted embeddings of the chunks of text in which the type occurs.
        """
        padded = np.pad(embeddings[:, :NEIGHBOUR_DIMENSIONS], ((0, 1), (0, 1)))
        padded[-1, -1] = 0.5  # the passage boundary gets a row and a dimension of its own
        blocks = [normalize(torch.from_numpy(weights @ padded)) for weights in neighbours.weights]

        chunks = text.chunked(TOPIC_TOKENS)
        occurs = sparse.csr_array((np.ones(len(text.ids), np.float32), (chunks.passage_of, text.ids))).sign()
        weighted = np.log(len(chunks) / occurs.sum(0))[:, None].astype(np.float32) * embeddings[:, :TOPIC_DIMENSIONS]
        chunk_topics = occurs @ weighted
        scales = 1 / (np.linalg.norm(chunk_topics, axis=1) + 5)
        # Subtract the type's own contribution, which would leak the embedding that the fit has to predict.
        type_topics = occurs.T @ (chunk_topics * scales[:, None]) - (occurs.T @ scales)[:, None] * weighted
        return torch.cat([*blocks, normalize(torch.from_numpy(type_topics))], 1)


def _whitening(rows: Tensor) -> Tensor:
    """Return the inverse square root of the rows' covariance, with ridge regularisation."""
    values, axes = torch.linalg.eigh(rows.T @ rows)
    return torch.as_tensor(axes * (values.clamp(min=0) + RIDGE * values.mean() + 1e-9).rsqrt() @ axes.T)
