"""Attention within each example of a packed batch."""

import functools
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from oolong.models.dropout import dropout
from oolong.models.tensors import to_device

# Neighbouring examples share one masked call, up to this many tokens. Larger blocks mean
# fewer calls and more scores thrown away; a GPU minds the first and a CPU the second.
BLOCK_TOKENS = {"cpu": 64}
GPU_BLOCK_TOKENS = 1024


class PackedAttention:
    """Example i has query_lengths[i] queries, which see its key_lengths[i] keys and no others."""

    def __init__(self, query_lengths: np.ndarray, key_lengths: np.ndarray, device: torch.device) -> None:
        self.lengths, self.device = (query_lengths, key_lengths), device
        self.query_sizes: list[int] = []
        self.key_sizes: list[int] = []
        self.masks: list[Tensor | None] = []
        for block in _blocks(key_lengths, BLOCK_TOKENS.get(device.type, GPU_BLOCK_TOKENS)):
            self.query_sizes.append(int(query_lengths[block].sum()))
            self.key_sizes.append(int(key_lengths[block].sum()))
            if len(block) == 1:
                self.masks.append(None)
            else:
                query_of, key_of = (to_device(np.repeat(block, n[block]), device) for n in (query_lengths, key_lengths))
                self.masks.append(query_of[:, None] == key_of)

    def __call__(self, queries: Tensor, keys: Tensor, values: Tensor, rate: float) -> Tensor:
        """All tensors are (tokens, heads, head size); `rate` is that of dropout."""
        # torch's variable-length kernel has no dropout, and needs half precision on a recent GPU.
        if not rate and queries.is_cuda and _has_varlen(self.device, queries.dtype, queries.shape[-1]):
            return self.variable_length(queries, keys, values)
        return self.in_blocks(queries, keys, values, rate)

    @functools.cached_property
    def _bounds(self) -> list[Tensor]:
        return [to_device(np.cumsum([0, *lengths], dtype=np.int32), self.device) for lengths in self.lengths]

    def variable_length(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        from torch.nn.attention.varlen import varlen_attn

        (query_bounds, key_bounds), (most_queries, most_keys) = self._bounds, (int(n.max()) for n in self.lengths)
        return cast(Tensor, varlen_attn(queries, keys, values, query_bounds, key_bounds, most_queries, most_keys))

    def in_blocks(self, queries: Tensor, keys: Tensor, values: Tensor, rate: float) -> Tensor:
        blocks = (queries.split(self.query_sizes), keys.split(self.key_sizes), values.split(self.key_sizes))
        outputs = []
        for *inputs, mask in zip(*blocks, self.masks, strict=True):
            query, key, value = (tensor.transpose(0, 1) for tensor in inputs)
            outputs.append(_attend(query, key, value, mask, rate).transpose(0, 1))
        return torch.cat(outputs)


@functools.cache
def _has_varlen(device: torch.device, dtype: torch.dtype, head_size: int) -> bool:
    """Whether the variable-length kernel runs here, and agrees with the masked one."""
    attend = PackedAttention(np.array([1, 4, 9]), np.array([3, 20, 9]), device)
    inputs = torch.randn(3, 32, 2, head_size, generator=torch.Generator().manual_seed(0)).to(device, dtype)
    queries, keys, values = inputs[0, :14], inputs[1], inputs[2]
    try:
        found = attend.variable_length(queries, keys, values)
    except (RuntimeError, ValueError):
        return False
    return torch.allclose(found.float(), attend.in_blocks(queries, keys, values, 0.0).float(), atol=0.05)


def _attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, rate: float) -> Tensor:
    if not rate or query.device.type != "cpu":
        return scaled_dot_product_attention(query[None], key[None], value[None], mask, rate).squeeze(0)
    # The CPU has no fused kernel with dropout, and torch's fall-back makes more passes than this.
    bias = query.new_zeros(()) if mask is None else torch.where(mask, 0.0, -torch.inf).to(query.dtype)
    scores = torch.baddbmm(bias, query, key.transpose(1, 2), alpha=query.shape[-1] ** -0.5)
    return dropout(scores.softmax(-1), rate) @ value


def _blocks(lengths: np.ndarray, limit: int) -> list[np.ndarray]:
    cuts, size = [], 0
    for i, length in enumerate(lengths):
        if size and size + length > limit:
            cuts.append(i)
            size = 0
        size += length
    return np.split(np.arange(len(lengths)), cuts)
