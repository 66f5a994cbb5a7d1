"""Which tokens are related, so that one with few links can borrow another's: by spelling, and by context."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import regex
from scipy import sparse

from oolong.align import vectors
from oolong.align.mapping import VocabularyMap
from oolong.models.tokenization.tokens import Tokens

CONTEXT_WEIGHT = 0.5  # how many links the tokens with similar contexts count as
NEIGHBOURS = 10  # by context
MIN_SUBSTRING = 0.4  # as a share of the longer token's length
SUBSTRING_POWER = 3  # a substring counts as its share of the length, to this power
_ACCENT = regex.compile("[\u0300-\u036f]")


def substring_weights(pieces: Sequence[str]) -> sparse.csr_array:
    """Return how related each two tokens are if one contains the other, apart from case and accents."""
    ids = defaultdict(list)
    for id, piece in enumerate(pieces):
        ids[_ACCENT.sub("", unicodedata.normalize("NFD", piece.strip().casefold()))].append(id)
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
    shape = (len(pieces), len(pieces))
    inside = VocabularyMap.of(shape, *np.array(entries or [(0, 0, 0)]).T).weights
    return inside.maximum(inside.T)


def context_weights(text: Tokens, links: sparse.csr_array) -> sparse.csr_array:
    """Return how related each token is to the linked tokens whose contexts in `text` are most like its own."""
    ids, rows = vectors.from_text(text)
    shape = (links.shape[0], links.shape[0])
    is_linked = links.sum(1)[ids] >= 1
    cosines, neighbours = vectors.nearest(rows, rows[is_linked], NEIGHBOURS)
    weights = CONTEXT_WEIGHT / NEIGHBOURS * cosines.clip(0)
    return VocabularyMap.of(shape, ids[:, None], ids[is_linked][neighbours], weights).weights
