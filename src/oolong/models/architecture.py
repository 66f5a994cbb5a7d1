"""Inspect an architecture through a network with no weights, so that no architecture needs code of its own."""

import copy
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from oolong.models.quiet import quiet_transformers

Network = Any  # a transformers PreTrainedModel
Config = Any
T5_TYPES = ("t5", "mt5", "umt5")  # other encoder-decoders put different special tokens around their targets


def empty_model(config: Config) -> Network:
    """Build the network on torch's meta device, where parameters have shapes but no values."""
    auto_class = lm_class(config) or transformers.AutoModelForSequenceClassification
    with torch.device("meta"), quiet_transformers():
        return auto_class.from_config(copy.deepcopy(config))


def parameters_sized_by(config: Config, setting: str) -> list[str]:
    """Return the names of the parameters whose shape changes when a config setting is increased."""
    larger = copy.deepcopy(config)
    setattr(larger, setting, getattr(config, setting) + 1)
    shapes = {name: value.shape for name, value in named_parameters(empty_model(larger)).items()}
    return [name for name, value in named_parameters(empty_model(config)).items() if value.shape != shapes[name]]


def name_of(model: Network, parameter: Tensor) -> str:
    return next(str(name) for name, value in named_parameters(model).items() if value is parameter)


def offset_position_table(model: Network) -> nn.Embedding | None:
    """Return the position embeddings if position ids start after the padding id, as in RoBERTa. Otherwise None."""
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    return table if isinstance(table, nn.Embedding) and table.padding_idx is not None else None


def lm_class(config: Config) -> Any:
    """Return the auto class that gives this architecture its language-model head, or None."""
    if getattr(config, "is_encoder_decoder", False):
        return transformers.AutoModelForSeq2SeqLM if config.model_type in T5_TYPES else None
    if type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING:
        return transformers.AutoModelForMaskedLM
    return transformers.AutoModelForCausalLM if type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING else None


def family_of(config: Config) -> str:
    """Return `encoder`, `causal` or `seq2seq`."""
    families = {transformers.AutoModelForCausalLM: "causal", transformers.AutoModelForSeq2SeqLM: "seq2seq"}
    return families.get(lm_class(config), "encoder")


def initializer_std(config: Config, of_output: bool = False) -> float:
    """Return the standard deviation that initialises the embeddings, or with `of_output` an untied output layer."""
    if family_of(config) == "seq2seq":  # T5 has no layer norm after its embeddings
        return float(config.initializer_factor * (config.d_model**-0.5 if of_output else 1))
    return float(getattr(config, "initializer_range", 0.02))


def head_class(config: Config, head: str) -> Any:
    """Return the auto class for a task head (`sequence`, `word`, `span` or `text`), or None if there is none."""
    if head == "text":
        return None if family_of(config) == "encoder" else lm_class(config)
    suffix = {"sequence": "SequenceClassification", "word": "TokenClassification", "span": "QuestionAnswering"}[head]
    auto_class = getattr(transformers, f"AutoModelFor{suffix}")
    return auto_class if type(config) in auto_class._model_mapping else None


def named_parameters(model: Network) -> dict[str, Tensor]:
    """Return each parameter once, by name.

    A tied parameter gets its name in the base model, even where the head is listed first, as in XLM-R.
    """
    prefix = f"{model.base_model_prefix}."
    named = sorted(model.named_parameters(remove_duplicate=False), key=lambda pair: not pair[0].startswith(prefix))
    first: dict[int, tuple[str, Tensor]] = {}
    for name, parameter in named:
        first.setdefault(id(parameter), (name, parameter))
    return dict(first.values())
