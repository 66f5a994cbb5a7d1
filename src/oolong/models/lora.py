"""Add LoRA adapters (Hu et al., 2022) with peft."""

from collections.abc import Collection
from typing import Any

from torch import nn

from oolong.models.architecture import Network, named_parameters


def add_lora(network: Network, pretrained: Collection[str], rank: int) -> Any:
    """Add adapters, in place, to every linear module of the transformer layers, and return peft's wrapper.

    Only the adapters and the head are trained. The head is every parameter whose name is not in `pretrained`.
    """
    from peft import LoraConfig, get_peft_model
    from transformers.pytorch_utils import Conv1D

    head = [value for name, value in named_parameters(network).items() if name not in pretrained]
    layer_prefixes = tuple(f"{name}." for name, module in network.named_modules() if isinstance(module, nn.ModuleList))
    modules = {name: module for name, module in network.named_modules() if name.startswith(layer_prefixes)}
    targets = {name: module for name, module in modules.items() if isinstance(module, nn.Linear | Conv1D)}
    transposed = any(isinstance(module, Conv1D) for module in targets.values())  # as in GPT-2
    config = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=list(targets), fan_in_fan_out=transposed)
    wrapped = get_peft_model(network, config)
    for parameter in head:
        parameter.requires_grad_(True)
    return wrapped
