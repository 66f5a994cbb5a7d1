"""Accumulate gradients directly into buffers that last for the whole run.

Autograd allocates each weight's gradient anew, and then adds it to the accumulated one. On a CPU, touching that much
new memory in every pass costs a tenth of the step.
"""

from typing import Any

import torch
from torch import Tensor, nn

from oolong.models.compact import CompactEmbedding


class _Linear(torch.autograd.Function):
    """A linear map on (rows, features) whose backward pass adds the weight's gradient to `weight.grad` itself."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(inputs)
        context.weight = weight
        return nn.functional.linear(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor | None, None, Tensor | None]:
        (inputs,), weight = context.saved_tensors, context.weight
        for_inputs, for_weight, for_bias = context.needs_input_grad
        if for_weight:
            _grad_buffer(weight).addmm_(upstream.T, inputs)
        return upstream @ weight if for_inputs else None, None, upstream.sum(0) if for_bias else None


class _AccumulatingLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        output = _Linear.apply(input.reshape(-1, self.in_features), self.weight, self.bias)
        return output.view(*input.shape[:-1], self.out_features)


def add_gradients_in_place(model: Any) -> None:
    """Make the model's linear layers and embeddings accumulate their gradients in place.

    This is for float32 on a CPU. Afterwards, clear the gradients with `set_to_none=False`.
    """
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = _AccumulatingLinear
    table = model.get_input_embeddings()
    if isinstance(table, nn.Embedding | CompactEmbedding) and table.weight.requires_grad:
        _grad_buffer(table.weight)
        table.sparse = True  # autograd adds a sparse gradient to a dense one, row by row


def _grad_buffer(weight: Tensor) -> Tensor:
    if weight.grad is None:
        weight.grad = torch.zeros_like(weight)
    return weight.grad
