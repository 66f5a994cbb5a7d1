"""Let DeBERTa v1 run in mixed precision."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn


def use_autocast_queries(model: nn.Module) -> None:
    """Cast the query bias to the precision of the attention scores.

    That float32 bias makes the queries float32. The scores are then masked with the lowest value of the queries' dtype,
    which overflows in 16 bits. transformers 5.17 keeps the biases in float32 even when the weights are bf16. Other
    architectures are left as they are.
    """
    for module in model.modules():
        is_v1_attention = type(module).__module__.endswith(".modeling_deberta") and hasattr(module, "q_bias")
        if is_v1_attention and "transpose_for_scores" not in vars(module):
            vars(module)["transpose_for_scores"] = partial(_split_heads, module)


def _split_heads(attention: Any, states: Tensor) -> Tensor:
    device = states.device.type
    dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else attention.in_proj.weight.dtype
    return type(attention).transpose_for_scores(attention, states.to(dtype))
