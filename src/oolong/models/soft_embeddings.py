"""A frozen language model that embeds new tokens as mixtures of its own, and predicts the tokens at their positions."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from oolong.models.execution.forward import ForwardPass
from oolong.models.pretrained import Pretrained
from oolong.models.tokenization.tokens import Encoded


class SoftEmbeddingLM:
    """A language model with `extra_tokens` more input embeddings, whose ids start at `first_extra`.

    Its forward pass stops before the output layer: the logits are `states @ output_rows.T + bias`. They are linear in
    the states, so the states at all occurrences of a token can be summed before that product. `usable` is false if the
    model's head doesn't have this form.
    """

    def __init__(self, model: Pretrained, extra_tokens: int) -> None:
        network = model.language_model(0).requires_grad_(False).eval()
        self.forward = ForwardPass(network, segments=False, pad_id=model.tokenizer.pad_token_id)
        self.first_extra = model.token_count
        self.boundary_ids = model.boundary_ids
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
            fits = states.shape[1] == output.in_features
            self.usable = fits and torch.allclose(states @ self.output_rows.T + self.bias, logits, rtol=1e-3, atol=1e-2)
        self._table = network.get_input_embeddings()
        self._table.weight = nn.Parameter(nn.functional.pad(self._table.weight, (0, 0, 0, extra_tokens)), False)

    def set_extra_rows(self, rows: Tensor) -> None:
        """Set the embeddings of the extra tokens: (extra_tokens, width)."""
        weight = self._table.weight
        weight.data[self.first_extra :] = rows.to(weight.device)

    def states(self, batch: Sequence[Encoded], positions: Sequence[np.ndarray]) -> Tensor:
        """Return the inputs of the output layer at these positions: (positions, width)."""
        return self.forward.token_logits(batch, positions)
