"""Word alignment: which tokens of a sentence and of its translation correspond.

Two models, one for each direction, are trained by expectation maximisation from the links on which they agree (Liang,
Taskar and Klein, 2006). They start as IBM model 1, and go on as hidden Markov models (Vogel, Ney and Tillmann, 1996).
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from oolong.common.progress import track

IBM_ITERATIONS = 4
HMM_ITERATIONS = 2
BATCH_CELLS = 400_000
BUCKET_RATIO = 1.5  # between the longest and the shortest sentence of a batch
NULL_PROBABILITY = 1e-4  # of a token that translates nothing
SMOOTHING = 1.0  # added to each token's count, so that a rare token doesn't collect all that is unexplained
FREE_JUMP = 0.3  # the share of jumps that go anywhere in the sentence
JUMP_DECAY = 0.7  # of the log probability of the other jumps, for each position
SPELLING_COUNT = 1.0  # two tokens with one spelling count as linked this often in advance


class WordAligner:
    """Learns links between the ids of `new` sentences and those of their `old` translations.

    `same_spelling` has a 1 for each new token and old token that are written alike.
    """

    def __init__(
        self,
        new: Sequence[np.ndarray],
        old: Sequence[np.ndarray],
        same_spelling: sparse.csr_array,
        ibm_iterations: int | None = None,
    ) -> None:
        self.new = new
        self.old = old
        self.shape = same_spelling.shape
        keys, self.batches = self._number_cells()
        ids = np.divmod(keys.clip(0), self.shape[1])
        self.new_ids, self.old_ids = (torch.from_numpy(side).int() for side in ids)
        prior = torch.from_numpy(same_spelling[ids]).float() * SPELLING_COUNT
        self.counts = torch.zeros(len(keys))
        for _, cells in self.batches:
            present = cells > 0
            self._count(cells, present / present.sum((1, 2), keepdim=True).sqrt())
        ibm_iterations = ibm_iterations or IBM_ITERATIONS
        iterations = ibm_iterations + HMM_ITERATIONS
        for iteration in track(range(iterations), "aligning", iterations):
            self.tables = [self._normalised(self.counts + prior, ids) for ids in (self.old_ids, self.new_ids)]
            self.counts = torch.zeros(len(keys))
            for _, cells in self.batches:
                self._count(cells, self._links(cells, uses_order=iteration >= ibm_iterations))

    def link_counts(self) -> sparse.csr_array:
        """Return the expected number of links between each new token and each old one."""
        kept = self.counts > 1e-3
        ids = (self.new_ids[kept].numpy(), self.old_ids[kept].numpy())
        return sparse.csr_array((self.counts[kept].numpy(), ids), self.shape)

    def link_matrices(self, first_pairs: int) -> Iterator[tuple[int, np.ndarray]]:
        """Yield the number of each of the first pairs, in any order, with its links: (new tokens, old tokens)."""
        for rows, cells in self.batches:
            wanted = rows < first_pairs
            if wanted.any():
                matrices = self._links(cells[torch.from_numpy(wanted)], uses_order=True)
                for row, links in zip(rows[wanted], matrices, strict=True):
                    yield int(row), links[: len(self.new[row]), : len(self.old[row])].numpy()

    def _number_cells(self) -> tuple[np.ndarray, list[tuple[np.ndarray, Tensor]]]:
        """Return the sorted keys of the token pairs that occur together, and batches of pairs of similar length.

        A batch has rows and cells. `cells[b, j, i]` numbers the key of new token j and old token i; 0 is padding.
        """
        lengths = np.array([(len(new), len(old)) for new, old in zip(self.new, self.old, strict=True)])
        _, buckets = np.unique(np.log(lengths + 2) // np.log(BUCKET_RATIO), axis=0, return_inverse=True)
        groups = (np.flatnonzero(buckets == bucket) for bucket in range(buckets.max() + 1))
        batches = (np.array_split(group, lengths[group].prod(1).sum() // BATCH_CELLS + 1) for group in groups)
        parts = []
        for rows in itertools.chain.from_iterable(batches):
            new, old = (padded([side[row] for row in rows], -1) for side in (self.new, self.old))
            keys = new[:, :, None] * self.shape[1] + old[:, None, :]
            keys[(new[:, :, None] < 0) | (old[:, None, :] < 0)] = -1
            distinct, cells = np.unique(keys, return_inverse=True)
            parts.append((rows, distinct, cells.astype(np.int32)))
        keys = np.sort(np.concatenate([[-1], *(distinct for _, distinct, _ in parts)]))
        keys = keys[np.diff(keys, prepend=-2) > 0]  # several times faster than np.unique's hashing
        for _, distinct, numbers in parts:
            numbers[...] = np.searchsorted(keys, distinct)[numbers]
        return keys, [(rows, torch.from_numpy(cells)) for rows, _, cells in parts]

    def _count(self, cells: Tensor, links: Tensor) -> None:
        self.counts.index_add_(0, cells.flatten(), links.flatten())

    @staticmethod
    def _normalised(counts: Tensor, given: Tensor) -> Tensor:
        """Return each pair's probability, given one of its two tokens."""
        table = (counts + 1e-9) / (torch.bincount(given, counts)[given] + SMOOTHING)
        table[0] = 0
        return table

    def _links(self, cells: Tensor, uses_order: bool) -> Tensor:
        """Return the geometric mean of the two directions' link probabilities: (pairs, new tokens, old tokens)."""
        forward, backward = (table.index_select(0, cells.flatten()).view(cells.shape) for table in self.tables)
        posteriors = _hmm_posteriors if uses_order else _ibm_posteriors
        return (posteriors(forward) * posteriors(backward.mT).mT).sqrt()


def padded(sequences: Sequence[np.ndarray], padding: float) -> np.ndarray:
    """Stack the sequences as the rows of a matrix."""
    lengths = np.array([len(sequence) for sequence in sequences])
    values = np.concatenate(sequences)
    result = np.full((len(sequences), lengths.max()), padding, values.dtype)
    result[np.arange(lengths.max()) < lengths[:, None]] = values
    return result


def _ibm_posteriors(emissions: Tensor) -> Tensor:
    return emissions / (emissions.sum(2, keepdim=True) + NULL_PROBABILITY * emissions.shape[2])


def _hmm_posteriors(emissions: Tensor) -> Tensor:
    """Run the forward-backward algorithm. `emissions[b, j, i]` is the probability of token j, given position i."""
    _, steps, width = emissions.shape
    jump = torch.arange(width)[None, :] - torch.arange(width)[:, None]
    near = torch.exp(-JUMP_DECAY * (jump - 0.5).abs())
    transitions = (1 - FREE_JUMP) * near / near.sum(1, keepdim=True) + FREE_JUMP / width
    # A token may translate nothing and keep its place. So may padding, which then has no effect on the rest.
    is_position = emissions[:, :1] > 0
    observed = torch.where(is_position, emissions + NULL_PROBABILITY, emissions).transpose(0, 1).contiguous()
    forward = torch.empty_like(observed)
    backward = torch.ones_like(observed)
    state = torch.ones_like(observed[0])
    for j in range(steps):
        state = state * observed[j]
        forward[j] = state / state.sum(1, keepdim=True)
        state = forward[j] @ transitions
    for j in range(steps - 1, 0, -1):
        state = (backward[j] * observed[j]) @ transitions.T
        backward[j - 1] = state / state.sum(1, keepdim=True)
    joint = (forward * backward).transpose(0, 1)
    return joint / joint.sum(2, keepdim=True) * emissions / (emissions + NULL_PROBABILITY)
