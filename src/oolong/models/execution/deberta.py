"""Let DeBERTa v1 run in mixed precision."""

import torch
from torch import Tensor, nn


def use_autocast_queries(model: nn.Module) -> None:
    """Cast the query bias to the precision of the attention scores.

    That float32 bias makes the queries float32. The scores are then masked with the lowest value of the queries' dtype,
    which overflows in 16 bits. Other architectures are left as they are.
    """
    for module in model.modules():
        is_v1_attention = type(module).__module__.endswith(".modeling_deberta") and hasattr(module, "q_bias")
        if is_v1_attention and "transpose_for_scores" not in vars(module):
            split_heads = module.transpose_for_scores
            vars(module)["transpose_for_scores"] = lambda states, split=split_heads: split(_autocast(states))


def _autocast(states: Tensor) -> Tensor:
    device = states.device.type
    return states.to(torch.get_autocast_dtype(device)) if torch.is_autocast_enabled(device) else states
