"""The estimates that word alignment gives: a token is a mixture of the old tokens that it is linked to."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from oolong.adaptation.extension.estimates import Estimate, row_shares
from oolong.align.mapping import VocabularyMap

LINK_WEIGHT = 2.0
MIN_LINK_SHARE = 0.02  # a rarer link is not lent
RARE = 20  # one sentence makes little difference to a token with more links
# Words such as "the" collect the links of whatever has no translation, so a link counts less the more its token has.
FREQUENCY_POWER = 0.3
FREQUENCY_SMOOTHING = 5


class Example(NamedTuple):
    """A translation and its original, as ids with the special tokens, and any links between them."""

    new: np.ndarray
    old: np.ndarray
    positions: np.ndarray | None = None  # (new tokens, links): the places in `old` that each is linked to, best first
    weights: np.ndarray | None = None  # of those links


class Links:
    """How often each new token is linked to each old one."""

    def __init__(self, counts: sparse.csr_array) -> None:
        self.counts = counts
        self.totals = counts.sum(1)
        self.damping = (counts.sum(0) + FREQUENCY_SMOOTHING) ** -FREQUENCY_POWER

    def estimate(self, counts: sparse.csr_array) -> Estimate:
        return Estimate("links", row_shares(counts * self.damping), LINK_WEIGHT * counts.sum(1))

    def borrowed(self, related: sparse.csr_array) -> Estimate:
        """Estimate each token from the links of the tokens that are `related` to it."""
        lent = sparse.csr_array(row_shares(self.counts * self.damping) * self.totals.clip(max=1)[:, None])
        lent.data[lent.data < MIN_LINK_SHARE] = 0
        lent.eliminate_zeros()
        return Estimate.of("related", related @ lent)

    def without(self, batch: Sequence[Example], draws: np.ndarray, hidden_share: float) -> tuple[np.ndarray, Estimate]:
        """Return the places of the batch's rare tokens, and their estimate without the links of their own sentence.

        A token loses all its links if its draw is below `hidden_share`, which shrinks as its links grow.
        """
        ids = np.concatenate([example.new for example in batch])
        rare = np.flatnonzero(self.totals[ids] < RARE)
        own = sparse.vstack([self._own_counts(example) for example in batch], "csr")
        counts = sparse.csr_array(self.counts[ids[rare]] - own[rare])
        counts.data[counts.data < 1e-3] = 0
        is_shown = draws[rare] >= hidden_share / (1 + self.totals[ids[rare]] / 3)
        return rare, self.estimate(sparse.csr_array(counts * is_shown[:, None]))

    def _own_counts(self, example: Example) -> sparse.csr_array:
        """Return, for each of a sentence's places, all the links that its token has in this sentence."""
        shape = (len(example.new), self.counts.shape[1])
        if example.positions is None or example.weights is None:
            return sparse.csr_array(shape, dtype=np.float32)
        places, repeats = np.nonzero(example.new[:, None] == example.new)
        linked = example.old[example.positions[repeats]]
        return VocabularyMap.of(shape, places[:, None], linked, example.weights[repeats]).weights
