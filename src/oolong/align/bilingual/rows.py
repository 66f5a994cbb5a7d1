"""The aligned embeddings: each new token starts as a mixture of the old tokens that it is linked to."""

import numpy as np
from scipy import sparse

from oolong.align.mapping import VocabularyMap

SPELLING_WEIGHT = 0.3  # how many links a token's spelling counts as


def aligned_map(links: sparse.csr_array, by_spelling: VocabularyMap, embeddings: np.ndarray) -> VocabularyMap:
    """Mix the old tokens by their `links`, and scale each mixture to the mean length of its parts.

    An average of embeddings is shorter than they are, which the model would read as a token with little meaning.
    """
    weights = links + SPELLING_WEIGHT * by_spelling.weights
    weights = sparse.csr_array(weights / weights.sum(1).clip(1e-9)[:, None], dtype=np.float32)
    table = embeddings[: weights.shape[1]]
    scale = weights @ np.linalg.norm(table, axis=1) / np.linalg.norm(weights @ table, axis=1).clip(1e-9)
    return VocabularyMap(sparse.csr_array(weights * scale[:, None]))
