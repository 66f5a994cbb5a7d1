"""A frozen model as a task network's input, through a learnt mix of its layers."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

REMEMBERED_BYTES = 2 << 30

Layers = Callable[[Any, Tensor, Tensor, Tensor], Tensor]  # a network's (layers, batch, length, width)


class FrozenEncoder(nn.Module):
    """Softmax weights over normalised layers, and one scale, as in ELMo."""

    def __init__(
        self, network: nn.Module, layers: Layers, chosen: Sequence[int] | None = None, joined: bool = False
    ) -> None:
        """If `joined`, a mix of several layers comes with the lowest beside it, as ELMo comes beside word vectors."""
        super().__init__()
        self.network, self._layers = network.requires_grad_(False).eval(), layers
        self.chosen = slice(None) if chosen is None else sorted(chosen)
        self._remembered: dict[bytes, Tensor] = {}
        self._room = REMEMBERED_BYTES
        probe = torch.ones(1, 2, dtype=torch.int64)
        count, _, _, width = self._compute(probe, probe, 0 * probe).shape
        self.joined = joined and count > 1
        self.width = width * (1 + self.joined)
        self.weights, self.scale = nn.Parameter(torch.zeros(count)), nn.Parameter(torch.ones(()))

    def train(self, mode: bool = True) -> "FrozenEncoder":
        self.training = mode  # the frozen network has no dropout, so its states can be remembered
        return self

    def cache_states(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor) -> None:
        """Keep these examples' states for later epochs, while there is room."""
        if self._room > 0:
            states = self._compute(input_ids, attention_mask, token_type_ids).cpu()
            for i, (key, length) in enumerate(_keys(input_ids, attention_mask, token_type_ids)):
                self._remembered[key] = states[:, i, :length].transpose(0, 1).contiguous()
                self._room -= self._remembered[key].nbytes

    def forward(self, ids: Tensor, mask: Tensor, segments: Tensor) -> Tensor:
        known = [self._remembered.get(key) for key, _ in _keys(ids, mask, segments)]
        found = [states for states in known if states is not None]
        if len(found) == len(known):
            layers = nn.utils.rnn.pad_sequence(found, batch_first=True).to(ids.device).permute(2, 0, 1, 3)
        else:
            layers = self._compute(ids, mask, segments)
        shares = self.scale * self.weights.softmax(0)
        mix = torch.stack([share * layer.float() for share, layer in zip(shares, layers, strict=True)]).sum(0)
        return torch.cat([mix, layers[0].float()], -1) if self.joined else mix

    def _compute(self, ids: Tensor, mask: Tensor, segments: Tensor) -> Tensor:
        with torch.no_grad(), torch.autocast(ids.device.type, enabled=False):
            layers = self._layers(self.network, ids, mask, segments)[self.chosen].float()
            # Always computed in full precision and kept in half, so no result depends on what was remembered.
            return nn.functional.layer_norm(layers, layers.shape[-1:]).half()


def _keys(ids: Tensor, mask: Tensor, segments: Tensor) -> list[tuple[bytes, int]]:
    rows, lengths = torch.stack([ids, segments], -1).cpu().numpy(), mask.sum(1).tolist()
    return [(row[:length].tobytes(), length) for row, length in zip(rows, lengths, strict=True)]
