"""Edit a model's vocabulary. Each function returns a new model and leaves the old one unchanged."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from oolong.common.errors import InputError
from oolong.models.architecture import (
    empty_model,
    initializer_std,
    name_of,
    offset_position_table,
    tensors_sized_by,
    vocabulary_settings,
)
from oolong.models.pretrained import Pretrained, listed_ids, one_or_list
from oolong.models.tokenization.tokenizer import Tokenizer, special_token_ids, vocabulary_size
from oolong.models.tokenization.training import control_tokens

# Generation settings that list ordinary tokens, which a new vocabulary doesn't have.
_TOKEN_LISTS = ("bad_words_ids", "begin_suppress_tokens", "force_words_ids", "sequence_bias", "suppress_tokens")

UNPREDICTED_BIAS = -20.0  # below the lowest of the others


def token_tensors(model: Pretrained) -> tuple[list[str], list[str]]:
    """Return the names of the per-token matrices (the embeddings, then any untied output layer), and of the biases."""
    names = [name for name in model.token_names if name in model.tensors]
    if any(len(model.tensors[name]) != model.config.vocab_size for name in names):
        raise InputError(f"{model.config.model_type} lays out its vocabulary in a way that Oolong can't edit")
    first = model.embedding_name
    names.sort(key=lambda name: name != first)
    return [n for n in names if model.tensors[n].ndim > 1], [n for n in names if model.tensors[n].ndim == 1]


def permute_rows(model: Pretrained, order: np.ndarray, bias: Literal["keep", "move", "reset"]) -> Pretrained:
    """Give token i the rows of token `order[i]`. `bias` says what happens to the output bias."""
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
    """Reinitialise every token's rows, for a new tokenizer if one is given.

    If `matched`, each dimension gets the mean and standard deviation of the old rows; otherwise the architecture's
    initialisation is used. `keep_special` keeps the special tokens' rows, and `reset_bias` zeroes the output bias.
    """
    size = model.token_count if tokenizer is None else vocabulary_size(tokenizer)
    special = match_special_tokens(model.tokenizer, tokenizer)
    new_ids, old_ids = (list(special), list(special.values())) if keep_special else ([], [])

    matrices, biases = token_tensors(model)
    tensors = {}
    for name in matrices:
        table = model.tensors[name].float()
        rows = _normal(rng, size, table.shape[1])
        trained = table[: vocabulary_size(model.tokenizer)]  # rows past the last id were never trained
        std = initializer_std(model.config, of_output=name != matrices[0])
        tensors[name] = rows.mul_(trained.std(0)).add_(trained.mean(0)) if matched else rows.mul_(std)
    for name in biases:
        tensors[name] = torch.zeros(size)
        if not reset_bias:
            tensors[name][: len(model.tensors[name])] = model.tensors[name][:size]
    for name, tensor in tensors.items():
        tensor[new_ids] = model.tensors[name][old_ids].float()
    return model.changed(tensors) if tokenizer is None else _replace_tokenizer(model, tokenizer, tensors)


def mix_rows(
    model: Pretrained, weights: csr_array, tokenizer: Tokenizer | None, rng: np.random.Generator, *, matched: bool
) -> Pretrained:
    """Give token i the mixture `weights[i]` of the old rows, in the embeddings, any untied output layer and the bias.

    `weights` is (new vocabulary, old vocabulary). Special tokens keep their rows, matched by role. Tokens with no
    weights are reinitialised, and get the mean bias.
    """
    result = reinitialize_rows(model, tokenizer, rng, matched=matched, keep_special=True, reset_bias=True)
    ordinary = np.setdiff1d(np.arange(result.token_count), list(match_special_tokens(model.tokenizer, tokenizer)))
    mixed = np.intersect1d(ordinary, np.flatnonzero(np.diff(weights.indptr)))
    matrices, biases = token_tensors(model)
    for name in matrices + biases:
        old = model.tensors[name][: weights.shape[1]].float()
        new = result.tensors[name]
        if name in biases:
            new[ordinary] = old.mean()
        new[mixed] = torch.from_numpy(weights[mixed].astype(np.float32) @ old.numpy())
    return result


def extend_rows(model: Pretrained, tokenizer: Tokenizer, embeddings: Tensor) -> Pretrained:
    """Give a model a tokenizer that has more tokens after its own, and their `embeddings`.

    An LM head goes on predicting only the old tokens: the new ones get a very low bias, and the mean of any other rows.
    """
    size = vocabulary_size(model.tokenizer)
    matrices, biases = token_tensors(model)
    tensors = {matrices[0]: embeddings}
    for name in matrices[1:] + biases:
        old = model.tensors[name][:size].float()
        added = old.min() + UNPREDICTED_BIAS if name in biases else old.mean(0)
        tensors[name] = torch.cat([old, added.expand(len(embeddings) - size, *old.shape[1:])])
    settings = dict.fromkeys(vocabulary_settings(model.config), len(embeddings))
    return replace(model.changed(tensors, **settings), tokenizer=tokenizer)


def match_special_tokens(old: Tokenizer, new: Tokenizer | None) -> dict[int, int]:
    """Map each special token id of the new tokenizer to the old id with the same role, or else the same spelling."""
    if new is None:
        return {token: token for token in old.all_special_ids}
    old_ids, new_ids = special_token_ids(old), special_token_ids(new)
    by_role = {token: old_ids[role] for role, token in new_ids.items() if role in old_ids}
    return _match_spellings(old, new) | by_role


def _match_spellings(old: Tokenizer, new: Tokenizer) -> dict[int, int]:
    """Map the id of each control token of the new tokenizer to the id of the same one in the old."""
    shared = sorted(control_tokens(old) & control_tokens(new))
    return {new.convert_tokens_to_ids(token): old.convert_tokens_to_ids(token) for token in shared}


def set_token_types(model: Pretrained, rng: np.random.Generator | None, count: int | None = None) -> Pretrained:
    """Resize the token type embeddings, if the model has any, to `count` rows. Given `rng`, reinitialise them."""
    if not getattr(model.config, "type_vocab_size", 0):
        return model
    count = count or model.config.type_vocab_size
    tensors = {}
    for name in tensors_sized_by(model.config, "type_vocab_size"):
        table = model.tensors[name]
        if rng is None:
            tensors[name] = table[torch.arange(count).clamp(max=len(table) - 1)]
        else:
            tensors[name] = _normal(rng, count, table.shape[1]) * initializer_std(model.config)
    return model.changed(tensors, type_vocab_size=count)


def take_rows(model: Pretrained, donor: Pretrained, share: float, rng: np.random.Generator) -> Pretrained:
    """Take each token's and token type's rows from `donor`, an edited copy of `model`, with probability `share`."""
    tensors = {}
    chosen: dict[int, Tensor] = {}  # by number of rows, so that a token's rows and bias are taken together
    for name, old in model.tensors.items():
        if (new := donor.tensors[name]) is not old:
            if len(old) not in chosen:
                chosen[len(old)] = torch.from_numpy(rng.random(len(old)) < share)
            tensors[name] = old.to(new.dtype, copy=True)
            tensors[name][chosen[len(old)]] = new[chosen[len(old)]]
    return model.changed(tensors)


def _replace_tokenizer(model: Pretrained, tokenizer: Tokenizer, tensors: dict[str, Tensor]) -> Pretrained:
    """Return the model with a new tokenizer and its per-token `tensors`, and update the ids in its config."""
    ids = special_token_ids(tokenizer)
    settings: dict[str, Any] = dict.fromkeys(vocabulary_settings(model.config), vocabulary_size(tokenizer))
    settings["pad_token_id"] = ids.get("pad")
    for role in {*ids, "bos", "eos"}:
        settings |= {key: ids.get(role) for key in (f"{role}_token_id", f"{role}_index") if hasattr(model.config, key)}
    if model.family == "seq2seq":
        settings["decoder_start_token_id"] = ids.get("pad")
    new_ids = {old: new for new, old in _match_spellings(model.tokenizer, tokenizer).items()}

    def stops(setting: int | list[int] | None) -> int | list[int] | None:
        """A chat model also stops at other tokens than the end token, such as the end of a turn."""
        others = [new_ids[old] for old in listed_ids(setting) if old in new_ids and old != model.tokenizer.eos_token_id]
        return one_or_list(listed_ids(ids.get("eos")) + others)

    if "eos_token_id" in settings and model.causal:
        settings["eos_token_id"] = stops(model.config.eos_token_id)
    generation = {name: value for name, value in model.generation.items() if name not in _TOKEN_LISTS}
    for name, value in generation.items():
        if name.endswith("eos_token_id") and value is not None:
            generation[name] = stops(value)
        elif name.endswith("_token_id"):
            by_role = settings.get(name)
            generation[name] = new_ids.get(value) if by_role is None else by_role

    network = empty_model(model.config)
    if table := offset_position_table(network):
        # Shift the rows by the change in padding id, so that the first token keeps its position embedding.
        name = name_of(network, table.weight)
        offset = ids["pad"] - (table.padding_idx or 0)
        old = model.tensors[name]
        tensors[name] = torch.cat([old.new_zeros(max(offset, 0), old.shape[1]), old[max(-offset, 0) :]])
        settings["max_position_embeddings"] = len(tensors[name])
    model = replace(model.changed(tensors, **settings), tokenizer=tokenizer, generation=generation)
    if (table := offset_position_table(empty_model(model.config))) and table.padding_idx != ids["pad"]:
        raise InputError(
            f"{model.config.model_type} fixes its padding id at {table.padding_idx}, and this tokenizer's is "
            f"{ids['pad']}; borrow a tokenizer with the same padding id"
        )
    return model


def _normal(rng: np.random.Generator, rows: int, width: int) -> Tensor:
    return torch.from_numpy(rng.standard_normal((rows, width), dtype=np.float32))
