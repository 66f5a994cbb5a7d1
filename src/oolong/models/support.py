"""What works with which architecture: a list of those that have been tested, and a check on the weights for any other.

An architecture's limits are a dict from each use that doesn't work to the reason. The uses are `any`, `vocabulary`
(changing its embeddings), `language model`, `generation`, `lora`, `frozen`, `bf16 weights`, and the names of heads.
"""

import functools
import json
from collections.abc import Callable
from importlib import resources

import numpy as np
import torch
from torch import Tensor

from oolong.common.errors import InputError, first_line
from oolong.models.execution.forward import ForwardPass
from oolong.models.heads.labels import SequenceHead
from oolong.models.pretrained import Pretrained
from oolong.models.surgery import permute_rows, token_tensors
from oolong.models.tokenization.tokens import Encoded

PROBE_LENGTH = 12
TOLERANCE = 1e-3  # relative to the spread of the outputs
NOT_CAUSAL = {"language model": "its language model sees the tokens that it should predict"}
UNEVEN_TABLES = {"vocabulary": "not all of its per-token weights have one row for each token"}


@functools.cache
def tested_architectures() -> dict[str, dict[str, str]]:
    """Return the limits of each model type that has been tested."""
    return dict(json.loads((resources.files(__package__) / "architectures.json").read_bytes()))


def limits_of(shapes: Pretrained, load: Callable[[], Pretrained]) -> dict[str, str]:
    """Return a checkpoint's limits. `shapes` has no values; `load` is called only for an untested architecture."""
    config = shapes.config
    limits = tested_architectures().get(config.model_type)
    limits = probe(load()) if limits is None else limits
    # These depend on the checkpoint's config, and not only on its architecture.
    if shapes.causal and getattr(config, "use_bidirectional_attention", None) in (True, "all"):
        limits = limits | NOT_CAUSAL
    return limits if _has_even_tables(shapes) else limits | UNEVEN_TABLES


def probe(model: Pretrained) -> dict[str, str]:
    """Run the model on a few tokens, and return the limits that this shows.

    A token swap, with the same permutation applied to the ids, must leave the outputs unchanged.
    """
    rng = np.random.default_rng(0)
    special = [*model.tokenizer.all_special_ids, getattr(model.config, "pad_token_id", None) or 0]
    ordinary = np.setdiff1d(np.arange(model.token_count), special)
    ids, other = rng.choice(ordinary, (2, PROBE_LENGTH))
    half = PROBE_LENGTH // 2
    batch = [ids, np.r_[ids[:half], other[half:]], ids[:half]]
    try:
        logits, *others = _logits(model, batch)
    except Exception as error:  # each architecture fails in its own way
        return {"any": f"it fails on plain text ({first_line(error):.100})"}
    sees_ahead = model.causal and model.has_lm_head and not all(_are_close(logits[:half], x[:half]) for x in others)
    limits = dict(NOT_CAUSAL) if sees_ahead else {}
    if not _has_even_tables(model):
        return limits | UNEVEN_TABLES
    order = np.arange(model.token_count)
    order[ordinary] = rng.permutation(ordinary)
    swapped = _logits(permute_rows(model, order, "move"), [np.argsort(order)[each] for each in batch])[0]
    if not _are_close(logits[:, order] if model.has_lm_head else logits, swapped):
        limits["vocabulary"] = "it also uses token ids outside its embeddings"
    return limits


def _has_even_tables(model: Pretrained) -> bool:
    try:
        token_tensors(model)
    except InputError:
        return False
    return True


@torch.no_grad()
def _logits(model: Pretrained, sequences: list[np.ndarray]) -> list[Tensor]:
    """Return the language model's logits for each sequence or, if there is none, a random classifier's."""
    network = model.language_model(0) if model.has_lm_head else SequenceHead().build(model, ["a", "b", "c"], 0)
    forward = ForwardPass(network.eval(), segments=False, pad_id=model.pad_id)
    decoded = PROBE_LENGTH // 3 if model.family == "seq2seq" else 0  # the first tokens go to the encoder
    batch = [Encoded(ids, (np.arange(len(ids)) >= decoded).astype(np.int64)) for ids in sequences]
    torch.manual_seed(0)  # Reformer draws random numbers in evaluation too
    if not model.has_lm_head:
        return list(forward.sequence_logits(batch))
    positions = [np.arange(decoded, len(ids)) for ids in sequences]
    return list(forward.token_logits(batch, positions).split([*map(len, positions)]))


def _are_close(expected: Tensor, actual: Tensor) -> bool:
    return expected.shape == actual.shape and bool((expected - actual).abs().max() <= TOLERANCE * expected.std())
