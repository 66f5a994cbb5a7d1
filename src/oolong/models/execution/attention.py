"""Attention within each example of a packed batch, whose examples are concatenated without padding."""

import functools
import math
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from oolong.models.execution.device import to_device
from oolong.models.execution.dropout import dropout

# Adjacent examples share one masked call, up to this many tokens. Larger blocks need fewer calls, which matters most
# on a GPU, but compute more scores that are masked out, which matters most on a CPU.
BLOCK_TOKENS = {"cpu": 64}
GPU_BLOCK_TOKENS = 1024


class PackedAttention:
    """Attention in which example i has `query_lengths[i]` queries that attend only to its `key_lengths[i]` keys."""

    def __init__(self, query_lengths: np.ndarray, key_lengths: np.ndarray, device: torch.device) -> None:
        self.lengths = (query_lengths, key_lengths)
        self.device = device
        blocks = group_adjacent(key_lengths, BLOCK_TOKENS.get(device.type, GPU_BLOCK_TOKENS))
        self.query_sizes = [int(query_lengths[block].sum()) for block in blocks]
        self.key_sizes = [int(key_lengths[block].sum()) for block in blocks]
        self.masks = [self._mask(block) for block in blocks]

    def _mask(self, block: np.ndarray) -> Tensor | None:
        """Return the (queries, keys) mask that keeps a block's examples apart, or None if it has only one."""
        if len(block) == 1:
            return None
        query_owner, key_owner = (to_device(np.repeat(block, lengths[block]), self.device) for lengths in self.lengths)
        return query_owner[:, None] == key_owner

    def __call__(self, queries: Tensor, keys: Tensor, values: Tensor, rate: float) -> Tensor:
        """Attend with dropout probability `rate`. The inputs and the result are (tokens, heads, head size)."""
        # torch's variable-length kernel has no dropout, and needs half precision on a recent GPU.
        if not rate and queries.is_cuda and _has_varlen(self.device, queries.dtype, queries.shape[-1]):
            return self.variable_length(queries, keys, values)
        return self.in_blocks(queries, keys, values, rate)

    @functools.cached_property
    def _bounds(self) -> list[Tensor]:
        return [to_device(np.cumsum([0, *lengths], dtype=np.int32), self.device) for lengths in self.lengths]

    def variable_length(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """Attend with torch's variable-length kernel, which needs no masks."""
        from torch.nn.attention.varlen import varlen_attn

        query_bounds, key_bounds = self._bounds
        max_queries, max_keys = (int(n.max()) for n in self.lengths)
        return cast(Tensor, varlen_attn(queries, keys, values, query_bounds, key_bounds, max_queries, max_keys))

    def in_blocks(self, queries: Tensor, keys: Tensor, values: Tensor, rate: float) -> Tensor:
        """Attend with one masked call for each block of adjacent examples."""
        if self.device.type == "cpu" and torch.is_autocast_enabled("cpu"):
            with torch.autocast("cpu", enabled=False):  # each block has its own shape, and bf16 kernels plan for each
                return self.in_blocks(queries.float(), keys.float(), values.float(), rate)
        blocks = (queries.split(self.query_sizes), keys.split(self.key_sizes), values.split(self.key_sizes))
        outputs = []
        for *inputs, mask in zip(*blocks, self.masks, strict=True):
            query, key, value = (tensor.transpose(0, 1) for tensor in inputs)
            outputs.append(_attend(query, key, value, mask, rate).transpose(0, 1))
        return torch.cat(outputs)


@functools.cache
def _has_varlen(device: torch.device, dtype: torch.dtype, head_size: int) -> bool:
    """Return whether the variable-length kernel runs on this device and agrees with masked attention."""
    attend = PackedAttention(np.array([1, 4, 9]), np.array([3, 20, 9]), device)
    inputs = torch.randn(3, 32, 2, head_size, generator=torch.Generator().manual_seed(0)).to(device, dtype)
    queries, keys, values = inputs[0, :14], inputs[1], inputs[2]
    try:
        output = attend.variable_length(queries, keys, values)
    except (RuntimeError, ValueError):
        return False
    return torch.allclose(output.float(), attend.in_blocks(queries, keys, values, 0.0).float(), atol=0.05)


def _attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, rate: float) -> Tensor:
    """Attend within one block. The inputs are (heads, tokens, head size), and `mask` is (queries, keys)."""
    if not rate or query.device.type != "cpu":
        return scaled_dot_product_attention(query[None], key[None], value[None], mask, rate).squeeze(0)
    # The CPU has no fused kernel with dropout, and torch's fallback makes more passes over memory than this.
    bias = query.new_zeros(()) if mask is None else torch.where(mask, 0.0, -torch.inf).to(query.dtype)
    scores = torch.baddbmm(bias, query, key.transpose(1, 2), alpha=query.shape[-1] ** -0.5)
    return dropout(scores.softmax(-1), rate) @ value


def group_adjacent(lengths: np.ndarray, limit: int, enough: float = math.inf) -> list[np.ndarray]:
    """Group the indices of adjacent examples into blocks of at most `limit` tokens, or of one longer example.

    A block also ends once it has `enough` tokens.
    """
    starts = []
    size = 0
    for i, length in enumerate(lengths):
        if size and (size >= enough or size + length > limit):
            starts.append(i)
            size = 0
        size += length
    return np.split(np.arange(len(lengths)), starts)
