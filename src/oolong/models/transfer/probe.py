"""A linear probe on one layer of a frozen model."""

from types import SimpleNamespace

from torch import Tensor, nn

from oolong.models.execution.frozen import FrozenEncoder
from oolong.models.wordlevel.layers import RecurrentModel


class LinearProbe(RecurrentModel):
    """Applies `head` to a layer's states or, if `pooled`, to their mean. Until a head is set, it returns its input."""

    def __init__(self, features: FrozenEncoder, pooled: bool) -> None:
        super().__init__()
        self.features = features
        self.pooled = pooled
        self.layer = 0  # its position among the encoder's chosen layers
        self.head: nn.Module = nn.Identity()

    def forward(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor) -> SimpleNamespace:
        with self.full_precision():
            states = self.features.states(input_ids, attention_mask, token_type_ids, slice(self.layer, self.layer + 1))
            inputs = mean_state(states, attention_mask)[0] if self.pooled else states[0].float()
            return SimpleNamespace(logits=self.head(inputs))


def mean_state(states: Tensor, mask: Tensor) -> Tensor:
    """Average (layers, batch, length, width) over each example's tokens."""
    return (states.float() * mask[..., None]).sum(2) / mask.sum(1, keepdim=True)
