"""Which examples share a batch, and how a batch is cut into passes."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from oolong.common.hashing import derive_seed


def batch_rows(size: int, batch_size: int, seed: int, first_step: int = 0) -> Iterator[np.ndarray]:
    """Endless shuffled epochs. They depend on nothing that a shift changes, such as length."""
    epoch, skipped = divmod(first_step, math.ceil(size / batch_size))
    while True:
        order = np.random.default_rng(derive_seed(seed, "order", epoch)).permutation(size)
        for start in range(skipped * batch_size, size, batch_size):
            yield order[start : start + batch_size]
        epoch, skipped = epoch + 1, 0


def packed_passes(lengths: Sequence[int], max_tokens: int) -> list[np.ndarray]:
    """As few passes as fit, of about equal size."""
    order = np.argsort(lengths, kind="stable")[::-1]
    share = sum(lengths) / max(math.ceil(sum(lengths) / max_tokens), 1)
    cuts, size = [], 0
    for i, length in enumerate(np.asarray(lengths)[order]):
        if size and (size >= share or size + length > max_tokens):
            cuts.append(i)
            size = 0
        size += length
    return np.split(order, cuts) if len(order) else []


def padded_passes(lengths: Sequence[int], max_tokens: int, overhead: int) -> list[np.ndarray]:
    """The cheapest cut of the length-sorted batch, where a pass costs its padded tokens plus `overhead`."""
    order = np.argsort(lengths, kind="stable")
    ordered = np.asarray(lengths)[order]
    cost, start_of = np.zeros(len(order) + 1), [0]
    for end in range(1, len(order) + 1):
        starts = np.arange(max(end - max(max_tokens // max(ordered[end - 1], 1), 1), 0), end)
        options = cost[starts] + (end - starts) * ordered[end - 1] + overhead
        cost[end] = options.min()
        start_of.append(int(starts[options.argmin()]))
    passes, end = [], len(order)
    while end:
        passes.append(order[start_of[end] : end])
        end = start_of[end]
    return passes
