"""The estimate that plain text gives: a token means what the other tokens of its passages mean."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from oolong.adaptation.extension.estimates import Estimate
from oolong.align.mapping import VocabularyMap
from oolong.align.vectors import unit
from oolong.models.tokenization.tokens import Tokens

WINDOW = 40  # tokens; a longer passage is cut up
COMMON = 1e-3  # a token of this frequency counts half as context
WEIGHT = 0.1  # of a token whose contexts lean one way twice as far as chance would have it
MAX_WEIGHT = 0.3


def by_contexts(text: Tokens, estimates: Sequence[Estimate], centred: np.ndarray) -> Estimate:
    """Average what the other `estimates` say of each token's neighbours. `centred` has the model's own embeddings."""
    size = len(estimates[0].weight)
    ids, columns, counts = np.unique(text.ids, return_inverse=True, return_counts=True)
    sums = sum(each.weight[ids, None] * each.vectors(ids, centred) for each in estimates)
    doubt = 1 + sum(each.weight[ids] for each in estimates)
    meanings = sums * (COMMON / (COMMON + counts / counts.sum()) / doubt)[:, None].astype(np.float32)

    places = np.concatenate([np.arange(len(passage)) for passage in text.passages()])
    windows = np.cumsum(places % WINDOW == 0) - 1
    occurs = VocabularyMap.of((windows[-1] + 1, len(ids)), windows, columns).weights.sign()
    meanings = meanings - occurs.sum(0) @ meanings / occurs.sum()
    contexts = occurs.T @ (occurs @ meanings) - occurs.sum(0)[:, None] * meanings
    # By chance, the squared length of a sum is the sum of its parts' squared lengths.
    squares = np.square(meanings).sum(1)
    by_chance = occurs.T @ (occurs @ squares) - occurs.sum(0) * squares
    lean = np.sqrt(np.square(contexts).sum(1) / by_chance.clip(1e-9))
    is_telling = (occurs.sum(0) > 1) & (counts < COMMON * counts.sum())
    weight = (WEIGHT * (lean - 1)).clip(0, MAX_WEIGHT) * is_telling
    evidence = sparse.csr_array((weight, (ids, np.arange(len(ids)))), (size, len(ids)))
    return Estimate.of("contexts", evidence, unit(contexts) * np.median(np.linalg.norm(centred, axis=1)))
