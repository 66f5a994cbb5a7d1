"""Add LoRA adapters (Hu et al., 2022) with peft."""

from typing import Any

import torch
from torch import nn

from oolong.models.architecture import Network
from oolong.models.pretrained import Pretrained

# peft refuses an adapter on their output projection, whose weight a fused kernel reads directly.
MAMBA_TYPES = ("mamba", "mamba2", "falcon_mamba", "falcon_h1", "nemotron_h")


def add_lora(network: Network, model: Pretrained, rank: int) -> Any:
    """Add adapters, in place, to every linear module of the transformer layers, and return peft's wrapper.

    Only the adapters and the head are trained. The head is every parameter that `model` lacks, and its task head.
    """
    from peft import LoraConfig, get_peft_model
    from transformers.pytorch_utils import Conv1D

    pretrained = model.tensors.keys() - model.task_head
    head = [value for name, value in model.parameters_of(network).items() if name not in pretrained]
    layer_prefixes = tuple(f"{name}." for name, module in network.named_modules() if isinstance(module, nn.ModuleList))
    modules = {name: module for name, module in network.named_modules() if name.startswith(layer_prefixes)}
    targets = {name: module for name, module in modules.items() if isinstance(module, nn.Linear | Conv1D)}
    if network.config.model_type in MAMBA_TYPES:
        targets = {name: module for name, module in targets.items() if not name.endswith(".out_proj")}
    transposed = any(isinstance(module, Conv1D) for module in targets.values())  # as in GPT-2
    config = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=list(targets), fan_in_fan_out=transposed)
    wrapped = get_peft_model(network, config)
    for parameter in head:
        parameter.data = parameter.data.to(torch.float32, copy=True)  # a trained head shares its memory
        parameter.requires_grad_(True)
    return wrapped


def merge_lora(wrapped: Any) -> Network:
    """Return the network with the adapters added to its weights, in float32, since bfloat16 would round them away."""
    for parameter in wrapped.parameters():
        parameter.data = parameter.data.to("cpu", torch.float32, copy=True)  # they were shared with the checkpoint
    wrapped.to("cpu")
    return wrapped.merge_and_unload()
