"""Changes to a model's vocabulary. Each returns a new model and leaves the old one as it was."""

from dataclasses import replace
from typing import Literal

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from oolong.common.errors import InputError
from oolong.models.architecture import (
    empty_model,
    initializer_std,
    name_of,
    parameters_sized_by,
    positions_after_padding,
)
from oolong.models.pretrained import Pretrained
from oolong.models.tokenizer import Tokenizer, special_token_ids, vocabulary_size


def token_tensors(model: Pretrained) -> tuple[list[str], list[str]]:
    """The matrices with a row per token (the embeddings, then any untied output), and the biases."""
    names = [name for name in model.token_names if name in model.tensors]
    if any(len(model.tensors[name]) != model.config.vocab_size for name in names):
        raise InputError(f"{model.config.model_type} lays out its vocabulary in a way that Oolong can't edit")
    first = model.embedding_name
    names.sort(key=lambda name: name != first)
    return [n for n in names if model.tensors[n].ndim > 1], [n for n in names if model.tensors[n].ndim == 1]


def permute_rows(model: Pretrained, order: np.ndarray, bias: Literal["keep", "move", "reset"]) -> Pretrained:
    """Token i gets the row that token order[i] had."""
    matrices, biases = token_tensors(model)
    index = torch.from_numpy(order)
    tensors = {name: model.tensors[name][index] for name in matrices + (biases if bias == "move" else [])}
    if bias == "reset":
        tensors |= {name: torch.zeros_like(model.tensors[name]) for name in biases}
    return model.changed(tensors)


def reinitialize_rows(
    model: Pretrained,
    tokenizer: Tokenizer | None,
    rng: np.random.Generator,
    *,
    matched: bool,
    keep_special: bool,
    reset_bias: bool,
) -> Pretrained:
    """Draw every token's row anew, for a new tokenizer if one is given."""
    size = len(model.embeddings) if tokenizer is None else vocabulary_size(tokenizer)
    special = match_special_tokens(model.tokenizer, tokenizer)
    kept, source = (list(special), list(special.values())) if keep_special else ([], [])

    matrices, biases = token_tensors(model)
    tensors = {}
    for name in matrices:
        table = model.tensors[name]
        rows = _normal(rng, size, table.shape[1])
        real = table[: vocabulary_size(model.tokenizer)]  # rows past the last id were never trained
        initial = initializer_std(model.config, of_output=name != matrices[0])
        tensors[name] = rows.mul_(real.std(0)).add_(real.mean(0)) if matched else rows.mul_(initial)
    for name in biases:
        tensors[name] = torch.zeros(size)
        if not reset_bias:
            tensors[name][: len(model.tensors[name])] = model.tensors[name][:size]
    for name, tensor in tensors.items():
        tensor[kept] = model.tensors[name][source]
    return model.changed(tensors) if tokenizer is None else _adopt(model, tokenizer, tensors)


def mix_rows(
    model: Pretrained,
    weights: sparse.csr_array,
    tokenizer: Tokenizer | None,
    rng: np.random.Generator,
    *,
    matched: bool,
) -> Pretrained:
    """Give token i the mixture weights[i] of the old rows: in the embeddings, any untied output, and the bias.

    Special tokens keep their rows, by role. Tokens with no weights are drawn anew, with the mean bias.
    """
    drawn = reinitialize_rows(model, tokenizer, rng, matched=matched, keep_special=True, reset_bias=True)
    ordinary = np.setdiff1d(np.arange(len(drawn.embeddings)), list(match_special_tokens(model.tokenizer, tokenizer)))
    mixed = np.intersect1d(ordinary, np.flatnonzero(np.diff(weights.indptr)))
    matrices, biases = token_tensors(model)
    for name in matrices + biases:
        old, new = model.tensors[name][: weights.shape[1]], drawn.tensors[name]
        if name in biases:
            new[ordinary] = old.mean()
        new[mixed] = torch.from_numpy(weights[mixed].astype(np.float32) @ old.numpy())
    return drawn


def match_special_tokens(old: Tokenizer, new: Tokenizer | None) -> dict[int, int]:
    """For each special token of the new tokenizer, the old one in the same role, or else of the same spelling."""
    if new is None:
        return {token: token for token in old.all_special_ids}
    old_ids, new_ids = (special_token_ids(each) for each in (old, new))
    alike = {
        new.convert_tokens_to_ids(t): old.convert_tokens_to_ids(t)
        for t in new.all_special_tokens
        if t in old.all_special_tokens
    }
    return alike | {token: old_ids[role] for role, token in new_ids.items() if role in old_ids}


def set_token_types(model: Pretrained, rng: np.random.Generator | None, count: int | None = None) -> Pretrained:
    """Redraw the token-type table if given `rng`, and resize it to `count` rows. Some models have none."""
    if not getattr(model.config, "type_vocab_size", 0):
        return model
    count = count or model.config.type_vocab_size
    tensors = {}
    for name in parameters_sized_by(model.config, "type_vocab_size"):
        table = model.tensors[name]
        if rng is None:
            tensors[name] = table[torch.arange(count).clamp(max=len(table) - 1)]
        else:
            tensors[name] = _normal(rng, count, table.shape[1]) * initializer_std(model.config)
    return model.changed(tensors, type_vocab_size=count)


def take_rows(model: Pretrained, donor: Pretrained, share: float, rng: np.random.Generator) -> Pretrained:
    """Take about `share` of the tokens, and of the token types, from a changed copy of the model."""
    tensors = {}
    chosen: dict[int, Tensor] = {}  # by table height, so that a token's rows and bias go together
    for name, old in model.tensors.items():
        if (new := donor.tensors[name]) is not old:
            if len(old) not in chosen:
                chosen[len(old)] = torch.from_numpy(rng.random(len(old)) < share)
            tensors[name] = old.clone()
            tensors[name][chosen[len(old)]] = new[chosen[len(old)]]
    return model.changed(tensors)


def _adopt(model: Pretrained, tokenizer: Tokenizer, tensors: dict[str, Tensor]) -> Pretrained:
    ids = special_token_ids(tokenizer)
    settings = {"vocab_size": vocabulary_size(tokenizer), "pad_token_id": ids.get("pad")}
    for role in {*ids, "bos", "eos"}:
        settings |= {key: ids.get(role) for key in (f"{role}_token_id", f"{role}_index") if hasattr(model.config, key)}
    if model.family == "seq2seq":
        settings["decoder_start_token_id"] = ids.get("pad")

    network = empty_model(model.config)
    if table := positions_after_padding(network):
        # Slide the table with the padding id, so that the first word keeps its position vector.
        name, offset = name_of(network, table.weight), ids["pad"] - (table.padding_idx or 0)
        old = model.tensors[name]
        tensors[name] = torch.cat([old.new_zeros(max(offset, 0), old.shape[1]), old[max(-offset, 0) :]])
        settings["max_position_embeddings"] = len(tensors[name])
    model = replace(model.changed(tensors, **settings), tokenizer=tokenizer)
    if (table := positions_after_padding(empty_model(model.config))) and table.padding_idx != ids["pad"]:
        raise InputError(
            f"{model.config.model_type} fixes its padding id at {table.padding_idx}, and this tokenizer's is "
            f"{ids['pad']}; borrow a tokenizer with the same padding id"
        )
    return model


def _normal(rng: np.random.Generator, rows: int, width: int) -> Tensor:
    return torch.from_numpy(rng.standard_normal((rows, width), dtype=np.float32))
