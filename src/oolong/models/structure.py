"""Facts about an architecture, read from a network with no weights, so that none needs code of its own."""

import copy
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from oolong.models.quiet import quietly

Network = Any  # a transformers PreTrainedModel
Config = Any


def skeleton(config: Config) -> Network:
    """The network's structure, with no weights."""
    kind = lm_class(config) or transformers.AutoModelForSequenceClassification
    with torch.device("meta"), quietly():
        return kind.from_config(copy.deepcopy(config))


def sized_by(config: Config, setting: str) -> list[str]:
    """The tensors whose shape depends on a config setting, found by changing it."""
    larger = copy.deepcopy(config)
    setattr(larger, setting, getattr(config, setting) + 1)
    shapes = {name: value.shape for name, value in named_parameters(skeleton(larger)).items()}
    return [name for name, value in named_parameters(skeleton(config)).items() if value.shape != shapes[name]]


def name_of(model: Network, parameter: Tensor) -> str:
    return next(str(name) for name, value in named_parameters(model).items() if value is parameter)


def positions_after_padding(model: Network) -> nn.Embedding | None:
    """The position table, if positions are counted from the padding id, as in RoBERTa."""
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    return table if isinstance(table, nn.Embedding) and table.padding_idx is not None else None


def lm_class(config: Config) -> Any:
    """The auto class that gives this architecture its language-model head, or None."""
    if type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING:
        return transformers.AutoModelForMaskedLM
    return transformers.AutoModelForCausalLM if type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING else None


def named_parameters(model: Network) -> dict[str, Tensor]:
    """Each parameter once. A tied one goes by its name in the encoder, though XLM-R lists its head first."""
    prefix = f"{model.base_model_prefix}."
    named = sorted(model.named_parameters(remove_duplicate=False), key=lambda pair: not pair[0].startswith(prefix))
    first: dict[int, tuple[str, Tensor]] = {}
    for name, parameter in named:
        first.setdefault(id(parameter), (name, parameter))
    return dict(first.values())
