"""A frozen language model that reads new tokens as mixtures of its own, and says what it expects in their place."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from oolong.models.forward import ForwardPass
from oolong.models.pretrained import Pretrained
from oolong.models.tokens import Encoded


class SoftEmbeddingLM:
    """Its forward pass stops short of the output layer: logits are `states @ output_rows.T + bias`.

    Log-probabilities are linear in those states, so they can be summed over a token's places before that product.
    """

    def __init__(self, model: Pretrained, extra_tokens: int) -> None:
        network = model.language_model(0).requires_grad_(False).eval()
        self.forward = ForwardPass(network, segments=False, pad_id=model.tokenizer.pad_token_id)
        self.first_extra, self.frame = len(model.embeddings), model.frame
        probe = [Encoded(np.arange(4, 9) % self.first_extra, np.zeros(5, np.int64))], [np.arange(5)]
        logits = self.forward.token_logits(*probe)

        output = network.get_output_embeddings()
        self.usable = isinstance(output, nn.Linear) and output.out_features == logits.shape[1]
        if self.usable:
            self.output_rows: Tensor = output.weight.data
            self.bias: Tensor = torch.zeros(len(output.weight)) if output.bias is None else output.bias.data
            output.forward = lambda states: states
            states = self.states(*probe)
            # Some heads scale or cap their logits, or don't call that layer.
            self.usable = states.shape[1] == output.in_features and torch.allclose(
                states @ self.output_rows.T + self.bias, logits, rtol=1e-3, atol=1e-2
            )
        self._table = network.get_input_embeddings()
        self._table.weight = nn.Parameter(nn.functional.pad(self._table.weight, (0, 0, 0, extra_tokens)), False)

    def set_extra_rows(self, rows: Tensor) -> None:
        weight = self._table.weight
        weight.data[self.first_extra :] = rows.to(weight.device)

    def states(self, batch: Sequence[Encoded], positions: Sequence[np.ndarray]) -> Tensor:
        return self.forward.token_logits(batch, positions)
