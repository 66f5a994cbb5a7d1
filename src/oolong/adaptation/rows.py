"""The aligned embeddings: each new token starts as a mixture of the old tokens that it is linked to.

A token with few links of its own borrows those of related tokens: by spelling, and by the contexts that it occurs in.
"""

import math
from collections import defaultdict

import numpy as np
from scipy import sparse

from oolong.align import vectors
from oolong.align.mapping import VocabularyMap
from oolong.models.tokenization.token_bytes import token_bytes
from oolong.models.tokenization.tokenizer import Tokenizer, vocabulary_size
from oolong.models.tokenization.tokens import Tokens

SPELLING_WEIGHT = 0.3  # how many links the old tokens that spell a token count as
CONTEXT_WEIGHT = 0.5  # and how many the tokens with similar contexts do
NEIGHBOURS = 10  # by context
MIN_SUBSTRING = 0.4  # as a share of the longer token's length
SUBSTRING_POWER = 3  # a substring counts as its share of the length, to this power
MIN_LINK_SHARE = 0.02  # a rarer link is not lent
# Words such as "the" collect the links of whatever has no translation, so a link counts less the more its token has.
FREQUENCY_POWER = 0.3
FREQUENCY_SMOOTHING = 5


def substring_weights(tokenizer: Tokenizer) -> sparse.csr_array:
    """Return how related each two tokens are if one contains the other, as a word contains its stem."""
    ids = defaultdict(list)
    size = vocabulary_size(tokenizer)
    for id, spelling in token_bytes(tokenizer).items():
        ids[spelling.decode(errors="replace").strip()].append(id)
    entries = [
        (part_id, id, (length / len(word)) ** SUBSTRING_POWER)
        for word, word_ids in ids.items()
        if "\ufffd" not in word  # all fragments of characters would look alike
        for length in range(max(math.ceil(MIN_SUBSTRING * len(word)), 1), len(word) + 1)
        for part in dict.fromkeys(word[start : start + length] for start in range(len(word) - length + 1))
        for part_id in ids.get(part, ())
        for id in word_ids
        if part_id != id
    ]
    inside = VocabularyMap.of((size, size), *zip(*entries or [(0, 0, 0)], strict=True)).weights
    return inside.maximum(inside.T)


def context_weights(text: Tokens, links: sparse.csr_array) -> sparse.csr_array:
    """Return how related each token is to the linked tokens whose contexts in `text` are most like its own."""
    ids, rows = vectors.from_text(text)
    shape = (links.shape[0], links.shape[0])
    is_linked = links.sum(1)[ids] >= 1
    cosines, neighbours = vectors.nearest(rows, rows[is_linked], NEIGHBOURS)
    weights = CONTEXT_WEIGHT / NEIGHBOURS * cosines.clip(0)
    return VocabularyMap.of(shape, ids[:, None], ids[is_linked][neighbours], weights).weights


def aligned_map(
    links: sparse.csr_array, related: sparse.csr_array, by_spelling: VocabularyMap, embeddings: np.ndarray
) -> VocabularyMap:
    """Mix the old tokens by each new token's `links`, by those of the new tokens `related` to it, and `by_spelling`.

    An average of embeddings is shorter than they are, which the model would read as a token with little meaning. So
    each mixture is scaled to the mean length of its parts.
    """
    counts = links.sum(1)
    shares = _row_shares(links * (links.sum(0) + FREQUENCY_SMOOTHING) ** -FREQUENCY_POWER)
    lent = sparse.csr_array(shares * counts.clip(max=1)[:, None])
    lent.data[lent.data < MIN_LINK_SHARE] = 0
    lent.eliminate_zeros()
    weights = _row_shares(shares * counts[:, None] + related @ lent + SPELLING_WEIGHT * by_spelling.weights)
    table = embeddings[: weights.shape[1]]
    scale = weights @ np.linalg.norm(table, axis=1) / np.linalg.norm(weights @ table, axis=1).clip(1e-9)
    return VocabularyMap(sparse.csr_array(weights * scale[:, None]))


def _row_shares(weights: sparse.sparray) -> sparse.csr_array:
    return sparse.csr_array(weights / weights.sum(1).clip(1e-9)[:, None], dtype=np.float32)
