"""Choose the examples of each batch, and split a batch into micro-batches."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from oolong.common.hashing import derive_seed
from oolong.models.execution.attention import group_adjacent


def batch_rows(size: int, batch_size: int, seed: int, first_step: int = 0) -> Iterator[np.ndarray]:
    """Yield the row indices of each batch from `first_step` on, over endless shuffled epochs.

    The batches depend on nothing that a shift changes, such as length, so all conditions see the same order.
    """
    epoch, skipped = divmod(first_step, math.ceil(size / batch_size))
    while True:
        order = np.random.default_rng(derive_seed(seed, "order", epoch)).permutation(size)
        for start in range(skipped * batch_size, size, batch_size):
            yield order[start : start + batch_size]
        epoch += 1
        skipped = 0


def packed_micro_batches(lengths: Sequence[int], max_tokens: int) -> list[np.ndarray]:
    """Split a batch that is packed without padding into few micro-batches, of about equal size.

    Each is an array of indices into `lengths`, and has at most `max_tokens` tokens unless it is a single sequence.
    """
    order = np.argsort(lengths, kind="stable")[::-1]
    target_size = sum(lengths) / max(math.ceil(sum(lengths) / max_tokens), 1)
    blocks = group_adjacent(np.asarray(lengths)[order], max_tokens, target_size)
    return [order[block] for block in blocks if len(block)]


def padded_micro_batches(lengths: Sequence[int], max_tokens: int, overhead: int) -> list[np.ndarray]:
    """Sort a batch by length, and split it into the cheapest micro-batches by dynamic programming.

    A micro-batch costs its tokens, padding included, plus `overhead`. Each is an array of indices into `lengths`.
    """
    order = np.argsort(lengths, kind="stable")
    ordered = np.asarray(lengths)[order]
    # cost[end] is the lowest cost of the first `end` sequences, whose last micro-batch starts at start_of[end].
    cost = np.zeros(len(order) + 1)
    start_of = [0]
    for end in range(1, len(order) + 1):
        starts = np.arange(max(end - max(max_tokens // max(ordered[end - 1], 1), 1), 0), end)
        candidates = cost[starts] + (end - starts) * ordered[end - 1] + overhead
        cost[end] = candidates.min()
        start_of.append(int(starts[candidates.argmin()]))
    micro_batches = []
    end = len(order)
    while end:
        micro_batches.append(order[start_of[end] : end])
        end = start_of[end]
    return micro_batches
