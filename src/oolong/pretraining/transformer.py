"""Pretrain a small BERT or GPT, with its own byte-level tokenizer."""

import math
from collections import Counter
from pathlib import Path
from typing import Any

import torch
import transformers

from oolong.common.hashing import derive_seed
from oolong.models.architecture import stored_tensors
from oolong.models.info import ModelInfo
from oolong.models.pretrained import Pretrained
from oolong.models.quiet import quiet_transformers
from oolong.models.tokenization.tokenizer import Tokenizer, with_causal_template
from oolong.models.tokenization.training import train_tokenizer
from oolong.models.tokenization.windows import tokenize_windows
from oolong.pretraining.recipe import Recipe
from oolong.pretraining.texts import Line, hold_out
from oolong.pretraining.training import train_network
from oolong.training.config import Runtime
from oolong.training.language_model import lm_objective
from oolong.training.objective import Objective

MAX_LENGTH = 256  # longer lines are split into windows
STUDY_MAX_LENGTH = 512  # of a model that a study pretrains, which truncates longer lines
HEAD_WIDTH = 32  # the preferred size of an attention head


def train_transformer(recipe: Recipe, runtime: Runtime, lines: list[Line], folder: Path) -> dict[str, Any]:
    """Train a tokenizer and a model, save both into `folder`, and return the training record.

    `bert` uses RoBERTa's architecture, which has no next-sentence task, and `gpt` uses GPT-2's.
    """
    causal = recipe.kind == "gpt"
    tokenizer = train_tokenizer(_template(recipe), [text for (text,) in hold_out(lines)[0]], recipe.vocabulary_size)
    input_tokenizer = with_causal_template(tokenizer, "the new tokenizer") if causal else tokenizer
    torch.manual_seed(derive_seed(recipe.seed, "weights"))
    network = _network(recipe, tokenizer, len(tokenizer), MAX_LENGTH)

    def objective(part: list[Line]) -> Objective:
        return lm_objective(network.config, tokenizer, tokenize_windows(input_tokenizer, part, MAX_LENGTH, overlap=0))

    record = train_network(network, input_tokenizer.pad_token_id, objective, lines, recipe, runtime)
    with quiet_transformers():
        network.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
    return record


def save_untrained(recipe: Recipe, words: Counter[str], folder: Path) -> None:
    """Save a model for a study to pretrain, with a tokenizer that depends on how often each word occurs, not on where.

    It has the recipe's vocabulary size even if the tokenizer is smaller, so that a seed always draws the same weights.
    """
    # With a space before every text, a word has the same tokens at the start as anywhere else.
    template, texts = (
        _template(recipe, add_prefix_space=True),
        (" ".join([word] * words[word]) for word in sorted(words)),
    )
    tokenizer = train_tokenizer(template, list(texts), recipe.vocabulary_size, keep_pipeline=True)
    with quiet_transformers():
        _network(recipe, tokenizer, recipe.vocabulary_size, STUDY_MAX_LENGTH).save_pretrained(folder)
        tokenizer.save_pretrained(folder)


def untrained_info(recipe: Recipe) -> ModelInfo:
    """Describe the model that `save_untrained` will save."""
    with torch.device("meta"):
        network = _network(recipe, tokenizer := _template(recipe), recipe.vocabulary_size, STUDY_MAX_LENGTH)
    return Pretrained(network.config, tokenizer, stored_tensors(network)).info()


def _template(recipe: Recipe, **options: Any) -> Tokenizer:
    return (transformers.GPT2Tokenizer if recipe.kind == "gpt" else transformers.RobertaTokenizer)(**options)


def _network(recipe: Recipe, tokenizer: Tokenizer, vocabulary_size: int, max_length: int) -> Any:
    settings = {
        "vocab_size": vocabulary_size,
        "hidden_size": recipe.width,
        "num_hidden_layers": recipe.layers,
        "num_attention_heads": math.gcd(recipe.width // 8, max(recipe.width // HEAD_WIDTH, 1)),
        **{f"{role}_token_id": getattr(tokenizer, f"{role}_token_id") for role in ("pad", "bos", "eos")},
    }
    if recipe.kind == "gpt":
        return transformers.GPT2LMHeadModel(transformers.GPT2Config(n_positions=max_length, **settings))
    sizes = {"max_position_embeddings": max_length + tokenizer.pad_token_id + 1, "type_vocab_size": 1}
    return transformers.RobertaForMaskedLM(
        transformers.RobertaConfig(intermediate_size=4 * recipe.width, **sizes, **settings)
    )
