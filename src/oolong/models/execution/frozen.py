"""Feed a task network with a learned mix of a frozen model's layers."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from oolong.models.execution.deberta import use_autocast_queries
from oolong.models.execution.forward import without_cache

CACHE_BYTES = 2 << 30

# Maps (network, ids, mask, segments) to hidden states of shape (layers, batch, length, width).
Layers = Callable[[Any, Tensor, Tensor, Tensor], Tensor]


class FrozenEncoder(nn.Module):
    """ELMo's scalar mix: a softmax-weighted sum of a frozen network's normalised layers, times a learned scale."""

    def __init__(
        self, network: nn.Module, layers: Layers, chosen: Sequence[int] | None = None, joined: bool = False
    ) -> None:
        """Mix the `chosen` layers of those that `layers` returns, or all of them by default.

        If `joined`, a mix of several layers is concatenated with the lowest one, as ELMo is with word vectors.
        """
        super().__init__()
        self.network = network.requires_grad_(False).eval()
        self._layers = layers
        self.chosen = slice(None) if chosen is None else sorted(chosen)
        self._cache: dict[bytes, Tensor] = {}  # each value is (length, layers, width)
        self._free_bytes = CACHE_BYTES
        probe = torch.ones(1, 2, dtype=torch.int64)
        count, _, _, width = self._compute(probe, probe, 0 * probe).shape
        self.joined = joined and count > 1
        self.width = 2 * width if self.joined else width
        self.weights = nn.Parameter(torch.zeros(count))
        self.scale = nn.Parameter(torch.ones(()))

    def train(self, mode: bool = True) -> "FrozenEncoder":
        self.training = mode  # the frozen network stays in eval mode, so its states can be cached
        return self

    def cache_states(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor) -> None:
        """Cache these examples' states for later epochs, until the cache holds CACHE_BYTES."""
        if self._free_bytes > 0:
            states = self._compute(input_ids, attention_mask, token_type_ids).cpu()
            for i, (key, length) in enumerate(_cache_keys(input_ids, attention_mask, token_type_ids)):
                self._cache[key] = states[:, i, :length].transpose(0, 1).contiguous()
                self._free_bytes -= self._cache[key].nbytes

    def forward(self, ids: Tensor, mask: Tensor, segments: Tensor) -> Tensor:
        """Map inputs of shape (batch, length) to features of shape (batch, length, self.width)."""
        layers = self.states(ids, mask, segments)
        weights = self.scale * self.weights.softmax(0)
        mix = torch.stack([weight * layer.float() for weight, layer in zip(weights, layers, strict=True)]).sum(0)
        return torch.cat([mix, layers[0].float()], -1) if self.joined else mix

    def states(self, ids: Tensor, mask: Tensor, segments: Tensor, layers: slice = slice(None)) -> Tensor:
        """Return these of the chosen layers' states, from the cache if it has them: (layers, batch, length, width)."""
        cached = [self._cache.get(key) for key, _ in _cache_keys(ids, mask, segments)]
        hits = [states[:, layers] for states in cached if states is not None]
        if len(hits) < len(cached):
            return self._compute(ids, mask, segments)[layers]
        return nn.utils.rnn.pad_sequence(hits, batch_first=True).to(ids.device).permute(2, 0, 1, 3)

    def _compute(self, ids: Tensor, mask: Tensor, segments: Tensor) -> Tensor:
        """Return the normalised states of the chosen layers: (layers, batch, length, width)."""
        with torch.no_grad(), torch.autocast(ids.device.type, enabled=False):
            layers = self._layers(self.network, ids, mask, segments)[self.chosen].float()
            # Cached or not, states are computed in float32 and rounded to float16, so caching changes no result.
            return nn.functional.layer_norm(layers, layers.shape[-1:]).half()


def frozen_transformer(body: Any, uses_segments: bool, chosen: Sequence[int] | None) -> FrozenEncoder:
    """Return a learned mix of a transformer's hidden states."""
    use_autocast_queries(body)

    def layers(body: Any, ids: Tensor, mask: Tensor, segments: Tensor) -> Tensor:
        extra = without_cache(body) | ({"token_type_ids": segments} if uses_segments else {})
        return torch.stack(body(input_ids=ids, attention_mask=mask, output_hidden_states=True, **extra).hidden_states)

    return FrozenEncoder(body, layers, chosen)


def _cache_keys(ids: Tensor, mask: Tensor, segments: Tensor) -> list[tuple[bytes, int]]:
    """Return each example's cache key and its length without padding."""
    rows = torch.stack([ids, segments], -1).cpu().numpy()
    lengths = mask.sum(1).tolist()
    return [(row[:length].tobytes(), length) for row, length in zip(rows, lengths, strict=True)]
