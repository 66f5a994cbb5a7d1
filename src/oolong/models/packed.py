"""The BERT family with no padding: a batch's tokens pass through the model's own layers as one matrix."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor

from oolong.models.attention import PackedAttention
from oolong.models.tensors import to_device
from oolong.models.tokens import Encoded

PACKED_TYPES = ("bert", "roberta", "xlm-roberta", "camembert")


def sequence_logits(model: Any, batch: Sequence[Encoded], segments: bool) -> Tensor:
    first = _states(model.base_model, batch, [np.zeros(1, np.int64)] * len(batch), segments)[:, None]
    if model.config.model_type == "bert":
        first = model.dropout(model.base_model.pooler(first))
    logits: Tensor = model.classifier(first)
    return logits


def position_logits(model: Any, batch: Sequence[Encoded], positions: Sequence[np.ndarray], segments: bool) -> Tensor:
    states = _states(model.base_model, batch, positions, segments)
    logits: Tensor = (
        model.qa_outputs(states) if hasattr(model, "qa_outputs") else model.classifier(model.dropout(states))
    )
    return logits


def token_logits(model: Any, batch: Sequence[Encoded], positions: Sequence[np.ndarray], segments: bool) -> Tensor:
    head = model.cls if model.config.model_type == "bert" else model.lm_head
    logits: Tensor = head(_states(model.base_model, batch, positions, segments))
    return logits


def _states(encoder: Any, batch: Sequence[Encoded], positions: Sequence[np.ndarray], segments: bool) -> Tensor:
    """The last layer's states at `positions`. That layer computes no others."""
    device = encoder.device
    lengths = np.array([len(example.ids) for example in batch])
    starts = np.cumsum(lengths) - lengths
    ids = np.concatenate([example.ids for example in batch])
    inputs = {
        "input_ids": ids,
        "token_type_ids": np.concatenate([example.segments for example in batch]) * segments,
        "position_ids": np.concatenate([_position_ids(encoder, example.ids) for example in batch]),
    }
    states = encoder.embeddings(**{name: to_device(value[None], device) for name, value in inputs.items()})[0]

    *inner, last = encoder.encoder.layer
    attend = PackedAttention(lengths, lengths, device)
    for layer in inner:
        states = _layer(layer, states, states, attend)
    wanted = to_device(np.concatenate([start + p for start, p in zip(starts, positions, strict=True)]), device)
    attend = PackedAttention(np.array([len(p) for p in positions]), lengths, device)
    return _layer(last, states.index_select(0, wanted), states, attend)


def _position_ids(encoder: Any, ids: np.ndarray) -> np.ndarray:
    if encoder.config.model_type == "bert":
        return np.arange(len(ids))
    real = ids != encoder.embeddings.padding_idx
    return np.asarray(np.cumsum(real) * real + encoder.embeddings.padding_idx)


def _layer(layer: Any, queries: Tensor, states: Tensor, attend: PackedAttention) -> Tensor:
    attention = layer.attention.self
    heads = (-1, attention.num_attention_heads, attention.attention_head_size)
    mixed = attend(
        attention.query(queries).view(heads),
        attention.key(states).view(heads),
        attention.value(states).view(heads),
        rate=attention.dropout.p if attention.training else 0.0,
    )
    attended = layer.attention.output(mixed.flatten(1), queries)
    output: Tensor = layer.output(layer.intermediate(attended), attended)
    return output
