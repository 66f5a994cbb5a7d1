"""Linear layers and embeddings for training on a CPU.

Autograd allocates each weight's gradient anew, and then adds it to the accumulated one. On a CPU, touching that much
new memory in every pass costs a tenth of the step, so these layers accumulate directly into lasting buffers.
"""

from typing import Any

import torch
from torch import Tensor, nn

from oolong.models.execution.compact import CompactEmbedding

# oneDNN compiles a bf16 kernel for each new shape, which takes longer than running it. Padding keeps the shapes few.
ROW_MULTIPLE = 32


class _Linear(torch.autograd.Function):
    """A linear map on (rows, features) whose backward pass adds the weight's gradient to `weight.grad` itself."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> Tensor:
        rows = _padded(inputs, dtype)
        cast = weight.to(dtype)
        context.save_for_backward(rows if weight.requires_grad else None, cast)
        context.weight = weight
        # Some activations work in place, which torch forbids on a view that a custom function returns.
        return nn.functional.linear(rows, cast, bias)[: len(inputs)].detach()

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor | None, None, Tensor | None, None]:
        rows, cast = context.saved_tensors
        weight = context.weight
        for_inputs, for_weight, for_bias, _ = context.needs_input_grad
        padded = _padded(upstream, cast.dtype)
        if for_weight and cast.dtype == weight.dtype:
            _grad_buffer(weight).addmm_(padded.T, rows)
        elif for_weight:
            _grad_buffer(weight).add_(padded.T @ rows)
        bias = upstream.sum(0) if for_bias else None
        return (padded @ cast)[: len(upstream)] if for_inputs else None, None, bias, None


class _AccumulatingLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else input.dtype
        output = _Linear.apply(input.reshape(-1, self.in_features), self.weight, self.bias, dtype)
        return output.view(*input.shape[:-1], self.out_features)


def use_cpu_layers(model: Any) -> None:
    """Convert the model's linear layers and embeddings. Afterwards, clear its gradients with `set_to_none=False`."""
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = _AccumulatingLinear
    table = model.get_input_embeddings()
    if isinstance(table, nn.Embedding | CompactEmbedding) and table.weight.requires_grad:
        _grad_buffer(table.weight)
        table.sparse = True  # autograd adds a sparse gradient to a dense one, row by row


def _padded(rows: Tensor, dtype: torch.dtype) -> Tensor:
    """Convert the rows to `dtype`. In bfloat16, add rows of zeros up to a multiple of ROW_MULTIPLE."""
    if dtype != torch.bfloat16 or not (extra := -len(rows) % ROW_MULTIPLE):
        return rows.to(dtype)
    padded = rows.new_empty(len(rows) + extra, rows.shape[1], dtype=dtype)
    padded[: len(rows)] = rows
    padded[len(rows) :] = 0
    return padded


def _grad_buffer(weight: Tensor) -> Tensor:
    if weight.grad is None:
        weight.grad = torch.zeros_like(weight)
    return weight.grad
