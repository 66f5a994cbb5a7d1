"""Pretrain a small BERT or GPT, with its own byte-level tokenizer."""

import math
from pathlib import Path
from typing import Any

import torch
import transformers

from oolong.common.hashing import derive_seed
from oolong.models.quiet import quiet_transformers
from oolong.models.tokenizer import with_causal_template
from oolong.models.tokenizer_training import train_tokenizer
from oolong.models.windows import tokenize_windows
from oolong.pretraining.recipe import Recipe
from oolong.pretraining.texts import Line, hold_out
from oolong.pretraining.training import train_network
from oolong.training.config import Runtime
from oolong.training.language_model import lm_objective
from oolong.training.objective import Objective

MAX_LENGTH = 256  # longer lines are split into windows
HEAD_WIDTH = 32  # the preferred size of an attention head


def train_transformer(recipe: Recipe, runtime: Runtime, lines: list[Line], folder: Path) -> dict[str, Any]:
    """Train a tokenizer and a model, save both into `folder`, and return the training record.

    `bert` uses RoBERTa's architecture, which has no next-sentence task, and `gpt` uses GPT-2's.
    """
    causal = recipe.kind == "gpt"
    template = transformers.GPT2Tokenizer() if causal else transformers.RobertaTokenizer()
    tokenizer = train_tokenizer(template, [text for (text,) in hold_out(lines)[0]], recipe.vocabulary_size)
    input_tokenizer = with_causal_template(tokenizer, "the new tokenizer") if causal else tokenizer
    settings = {
        "vocab_size": len(tokenizer),
        "hidden_size": recipe.width,
        "num_hidden_layers": recipe.layers,
        "num_attention_heads": math.gcd(recipe.width // 8, max(recipe.width // HEAD_WIDTH, 1)),
        **{f"{role}_token_id": getattr(tokenizer, f"{role}_token_id") for role in ("pad", "bos", "eos")},
    }
    torch.manual_seed(derive_seed(recipe.seed, "weights"))
    if causal:
        network = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_positions=MAX_LENGTH, **settings))
    else:
        sizes = {"max_position_embeddings": MAX_LENGTH + tokenizer.pad_token_id + 1, "type_vocab_size": 1}
        config = transformers.RobertaConfig(intermediate_size=4 * recipe.width, **sizes, **settings)
        network = transformers.RobertaForMaskedLM(config)

    def objective(part: list[Line]) -> Objective:
        return lm_objective(network.config, tokenizer, tokenize_windows(input_tokenizer, part, MAX_LENGTH, overlap=0))

    record = train_network(network, input_tokenizer.pad_token_id, objective, lines, recipe, runtime)
    with quiet_transformers():
        network.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
    return record
