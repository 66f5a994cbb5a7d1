"""Attention within each example of a packed batch."""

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
        blocks = (queries.split(self.query_sizes), keys.split(self.key_sizes), values.split(self.key_sizes))
        outputs = []
        for *inputs, mask in zip(*blocks, self.masks, strict=True):
            query, key, value = (tensor.transpose(0, 1) for tensor in inputs)
            outputs.append(_attend(query, key, value, mask, rate).transpose(0, 1))
        return torch.cat(outputs)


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
