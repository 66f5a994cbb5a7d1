"""LoRA (Hu et al., 2022), through peft."""

from collections.abc import Collection
from typing import Any

from torch import nn

from oolong.models.architecture import Network, named_parameters


def add_lora(network: Network, pretrained: Collection[str], rank: int) -> Any:
    """In place, on every linear map of the layers. Only these and a new head are trained. Returns peft's model."""
    from peft import LoraConfig, get_peft_model
    from transformers.pytorch_utils import Conv1D

    head = [value for name, value in named_parameters(network).items() if name not in pretrained]
    stacks = tuple(f"{name}." for name, module in network.named_modules() if isinstance(module, nn.ModuleList))
    maps = {
        name: module
        for name, module in network.named_modules()
        if isinstance(module, nn.Linear | Conv1D) and name.startswith(stacks)
    }
    transposed = any(isinstance(module, Conv1D) for module in maps.values())  # GPT-2's
    config = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=list(maps), fan_in_fan_out=transposed)
    wrapped = get_peft_model(network, config)
    for parameter in head:
        parameter.requires_grad_(True)
    return wrapped
