"""The one recipe for a small BERT or GPT, which `oolong pretrain` and a study's model from scratch both follow."""

import math
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
import transformers

from oolong.common.hashing import derive_seed
from oolong.models.architecture import stored_tensors
from oolong.models.info import ModelInfo
from oolong.models.pretrained import Pretrained
from oolong.models.saving import save_network, save_tokenizer
from oolong.models.tokenization.tokenizer import Tokenizer, with_causal_template
from oolong.models.tokenization.training import train_tokenizer
from oolong.models.tokenization.windows import tokenize_windows
from oolong.pretraining.recipe import Recipe
from oolong.pretraining.texts import Line, Text
from oolong.pretraining.training import train_network
from oolong.training.config import Runtime
from oolong.training.language_model import lm_objective
from oolong.training.objective import Objective

MAX_LENGTH = 512
HEAD_WIDTH = 32  # the preferred size of an attention head


def save_untrained(recipe: Recipe, texts: Iterable[str], folder: Path) -> tuple[Any, Tokenizer]:
    """Train a tokenizer, and save it with a network that has random weights. Return both.

    The tokenizer depends on how often each word occurs, and not on where, so that word orders can share it.
    """
    words = Counter(word for text in texts for word in text.split())
    runs = [" ".join([word] * words[word]) for word in sorted(words)]
    tokenizer = train_tokenizer(_template(recipe), runs, recipe.vocabulary_size)
    torch.manual_seed(derive_seed(recipe.seed, "weights"))
    network = _network(recipe, tokenizer)
    save_network(network, folder)
    save_tokenizer(tokenizer, folder)
    return network, tokenizer


def train_transformer(recipe: Recipe, runtime: Runtime, text: Text, folder: Path) -> dict[str, Any]:
    """Make a model, train it, save it into `folder`, and return the training record."""
    network, tokenizer = save_untrained(recipe, (passage for (passage,) in text.train), folder)
    if recipe.kind == "gpt":
        tokenizer = with_causal_template(tokenizer, "the new tokenizer")

    def objective(lines: list[Line]) -> Objective:
        # A study cuts a longer line, so that every condition takes the same steps. Here all of it is read.
        return lm_objective(network.config, tokenizer, tokenize_windows(tokenizer, lines, MAX_LENGTH, overlap=0))

    record = train_network(network, tokenizer.pad_token_id, objective, text, recipe, runtime)
    save_network(network, folder)
    return record


def untrained_info(recipe: Recipe) -> ModelInfo:
    """Describe the model that `save_untrained` will save."""
    tokenizer = _template(recipe)
    with torch.device("meta"):
        network = _network(recipe, tokenizer)
    return Pretrained(network.config, tokenizer, stored_tensors(network)).info()


def _template(recipe: Recipe) -> Tokenizer:
    """With a space before every text, a word has the same tokens at the start as anywhere else."""
    tokenizer_class = transformers.GPT2Tokenizer if recipe.kind == "gpt" else transformers.RobertaTokenizer
    return tokenizer_class(add_prefix_space=True)


def _network(recipe: Recipe, tokenizer: Tokenizer) -> Any:
    """`bert` uses RoBERTa's architecture, which has no next-sentence task, and `gpt` uses GPT-2's."""
    settings = {
        "vocab_size": recipe.vocabulary_size,  # even if the tokenizer is smaller, so a seed draws the same weights
        "hidden_size": recipe.width,
        "num_hidden_layers": recipe.layers,
        "num_attention_heads": math.gcd(recipe.width // 8, max(recipe.width // HEAD_WIDTH, 1)),
        **{f"{role}_token_id": getattr(tokenizer, f"{role}_token_id") for role in ("pad", "bos", "eos")},
    }
    if recipe.kind == "gpt":
        return transformers.GPT2LMHeadModel(transformers.GPT2Config(n_positions=MAX_LENGTH, **settings))
    sizes = {"max_position_embeddings": MAX_LENGTH + tokenizer.pad_token_id + 1, "type_vocab_size": 1}
    config = transformers.RobertaConfig(intermediate_size=4 * recipe.width, **sizes, **settings)
    return transformers.RobertaForMaskedLM(config)
