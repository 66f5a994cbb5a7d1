"""Run BERT-style models without padding: all tokens of a batch pass through the model's own layers as one matrix.

`ForwardPass` has methods of the same names as these functions, which document their shapes.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from oolong.models.execution.attention import PackedAttention
from oolong.models.execution.device import to_device
from oolong.models.tokenization.tokens import Encoded

PACKED_TYPES = ("bert", "roberta", "xlm-roberta", "camembert")


def sequence_logits(model: Any, batch: Sequence[Encoded], segments: bool) -> Tensor:
    first = _states(model.base_model, batch, [np.zeros(1, np.int64)] * len(batch), segments)[:, None]
    if model.config.model_type == "bert":
        first = model.dropout(model.base_model.pooler(first))
    return model.classifier(first)


def position_logits(model: Any, batch: Sequence[Encoded], positions: Sequence[np.ndarray], segments: bool) -> Tensor:
    states = _states(model.base_model, batch, positions, segments)
    return model.qa_outputs(states) if hasattr(model, "qa_outputs") else model.classifier(model.dropout(states))


def position_states(model: Any, batch: Sequence[Encoded], positions: Sequence[np.ndarray], segments: bool) -> Tensor:
    return _states(model.base_model, batch, positions, segments)


def token_logits(model: Any, batch: Sequence[Encoded], positions: Sequence[np.ndarray], segments: bool) -> Tensor:
    head = model.cls if model.config.model_type == "bert" else model.lm_head
    return head(_states(model.base_model, batch, positions, segments))


def _states(encoder: Any, batch: Sequence[Encoded], positions: Sequence[np.ndarray], segments: bool) -> Tensor:
    """Return the last layer's states at `positions`: (positions, width). That layer computes no others."""
    device = encoder.device
    lengths = np.array([len(example.ids) for example in batch])
    starts = np.cumsum(lengths) - lengths
    ids = np.concatenate([example.ids for example in batch])
    type_ids = np.concatenate([example.segments for example in batch]) if segments else np.zeros_like(ids)
    position_ids = np.concatenate([_position_ids(encoder, example.ids) for example in batch])
    inputs = {"input_ids": ids, "token_type_ids": type_ids, "position_ids": position_ids}
    states = encoder.embeddings(**{name: to_device(value[None], device) for name, value in inputs.items()})[0]

    *inner, last = encoder.encoder.layer
    attend = PackedAttention(lengths, lengths, device)
    for layer in inner:
        arguments = (layer, states, states, attend)
        recomputes = layer.training and layer.gradient_checkpointing
        states = checkpoint(_layer, *arguments, use_reentrant=False) if recomputes else _layer(*arguments)
    indices = to_device(np.concatenate([start + p for start, p in zip(starts, positions, strict=True)]), device)
    attend = PackedAttention(np.array([len(p) for p in positions]), lengths, device)
    return _layer(last, states.index_select(0, indices), states, attend)


def _position_ids(encoder: Any, ids: np.ndarray) -> np.ndarray:
    """Return one example's position ids. RoBERTa counts from the padding id, and skips padding tokens."""
    if encoder.config.model_type == "bert":
        return np.arange(len(ids))
    not_padding = ids != encoder.embeddings.padding_idx
    return np.asarray(np.cumsum(not_padding) * not_padding + encoder.embeddings.padding_idx)


def _layer(layer: Any, queries: Tensor, states: Tensor, attend: PackedAttention) -> Tensor:
    """Run one layer for `queries` (queries, width), which attend to `states` (tokens, width)."""
    attention = layer.attention.self
    shape = (-1, attention.num_attention_heads, attention.attention_head_size)
    query, key, value = attention.query(queries), attention.key(states), attention.value(states)
    rate = attention.dropout.p if attention.training else 0.0
    context = attend(query.view(shape), key.view(shape), value.view(shape), rate)
    attended = layer.attention.output(context.flatten(1), queries)
    return layer.output(layer.intermediate(attended), attended)
