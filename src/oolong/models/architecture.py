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
AUTO_CLASSES = (
    "AutoModel",
    "AutoModelForSequenceClassification",
    "AutoModelForTokenClassification",
    "AutoModelForQuestionAnswering",
)


def empty_model(config: Config) -> Network:
    """Build the network on torch's meta device, where parameters have shapes but no values."""
    auto_class = lm_class(config) or transformers.AutoModelForSequenceClassification
    with torch.device("meta"), quiet_transformers():
        return auto_class.from_config(copy.deepcopy(config))


def text_config(config: Config) -> Config:
    """Return the config of the text model inside a multimodal one. Any other config is returned as it is."""
    if getattr(config, "text_config", None) is None:
        return config
    text = copy.deepcopy(config.text_config)
    if hasattr(config, "tie_word_embeddings"):
        text.tie_word_embeddings = config.tie_word_embeddings
    text.architectures = None
    return text


def unsupported_reason(config: Config) -> str | None:
    """Return why transformers' classes give no way to use this architecture, or None."""
    if getattr(config, "quantization_config", None):
        return "its weights are quantised, so they can't be shifted or trained; use the unquantised checkpoint"
    if getattr(config, "is_encoder_decoder", False):
        return None if config.model_type in T5_TYPES else "the only encoder-decoders that work are T5, mT5 and UMT5"
    if (text := text_config(config)) is not config:
        is_separable = family_of(text) == "causal" and type(config) in transformers.MODEL_FOR_MULTIMODAL_LM_MAPPING
        return None if is_separable else "transformers can't run its text model alone"
    if config.model_type == "canine":
        return "it hashes characters, and has no table of token embeddings"
    if family_of(config) == "encoder" and getattr(config, "is_decoder", False):
        return "it is an encoder that was saved as a decoder"
    if family_of(config) == "encoder" and "AutoModelForSequenceClassification" not in auto_classes(config):
        return "transformers has no text classifier for it"
    return None


def vocabulary_settings(config: Config) -> list[str]:
    """Return the config's settings that count tokens. Gemma 4 has a second one, for its per-layer embeddings."""
    return [name for name in ("vocab_size", "vocab_size_per_layer_input") if getattr(config, name, None)]


def tensors_sized_by(config: Config, *settings: str) -> list[str]:
    """Return the names of the parameters and buffers whose shape changes when these config settings are increased."""
    larger = copy.deepcopy(config)
    for setting in settings:
        setattr(larger, setting, getattr(config, setting) + 1)
    old, new = (stored_tensors(empty_model(each)) for each in (config, larger))
    return [name for name, value in old.items() if value.shape != new[name].shape]


def stored_tensors(model: Network) -> dict[str, Tensor]:
    """Return the network's state dict, with each tied tensor once."""
    stored = model.state_dict()
    return {name: stored[name] for name in (*named_parameters(model), *dict(model.named_buffers())) if name in stored}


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


def auto_classes(config: Config) -> list[str]:
    """Return the names of those of AUTO_CLASSES that can build this architecture."""
    return [name for name in AUTO_CLASSES if type(config) in getattr(transformers, name)._model_mapping]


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
