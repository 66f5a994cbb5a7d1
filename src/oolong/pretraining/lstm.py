"""Pretrain ELMo's language model and CoVe's translation encoder."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from oolong.common.hashing import derive_seed
from oolong.common.iteration import batched
from oolong.data.text.words import split_sentences, split_words
from oolong.models.execution.forward import ForwardPass
from oolong.models.tokenization.tokens import Encoded, Tokens, tokenize
from oolong.models.wordlevel.cove import Translator
from oolong.models.wordlevel.elmo import ElmoLM
from oolong.models.wordlevel.model import WordModel
from oolong.models.wordlevel.vocabulary import build_vocabulary, word_tokenizer
from oolong.pretraining.recipe import Recipe
from oolong.pretraining.texts import Line, Text
from oolong.pretraining.training import train_network
from oolong.training.config import Runtime
from oolong.training.objective import Instance, Rows
from oolong.training.objectives.language_modeling import TokenPrediction

SENTENCE_WORDS = 60  # a longer sentence is split into chunks
MAX_LENGTH = 200


class BidirectionalLM(TokenPrediction):
    """ELMo's objective: predict each word from the words before it, and separately from the words after it."""

    def items(self, rows: Rows, rng: np.random.Generator) -> list[Instance]:
        examples = (self.tokens[row] for row in rows)
        return [Instance(example, example.ids[1:-1]) for example in examples if len(example.ids) > 2]

    @staticmethod
    def loss(forward: ForwardPass, items: Sequence[Instance]) -> Tensor:
        return torch.as_tensor(forward.model(**forward.padded([item.inputs for item in items])))


class Translation:
    """CoVe's objective: predict each token of the target sentence from the source and the target tokens before it."""

    def __init__(self, sources: Tokens, targets: Tokens) -> None:
        self.sources = sources
        self.targets = targets

    def __len__(self) -> int:
        return len(self.sources)

    def items(self, rows: Rows, rng: np.random.Generator) -> list[Instance]:
        return [Instance(self.sources[row], self.targets[row].ids[1:]) for row in rows]

    def loss(self, forward: ForwardPass, items: Sequence[Instance]) -> Tensor:
        start = self.targets[0].ids[:1]
        targets = [Encoded(np.concatenate([start, item.targets]), item.inputs.segments) for item in items]
        sources = [item.inputs for item in items]
        return torch.as_tensor(forward.model(*forward.padded(sources).values(), *forward.padded(targets).values()))


def train_elmo(recipe: Recipe, runtime: Runtime, text: Text) -> tuple[WordModel, dict[str, Any]]:
    """Train ELMo on the text's sentences, and return the model and its training record."""
    # Words that occur only in the held-out lines come last, so the model treats them as rare.
    trained, held_out = (build_vocabulary(passage for (passage,) in lines) for lines in text)
    words = list(dict.fromkeys(trained + held_out))
    tokenizer = word_tokenizer(words)

    def objective(part: list[Line]) -> BidirectionalLM:
        sentences = (sentence for (passage,) in part for sentence in split_sentences(split_words(passage)))
        chunks = ([" ".join(chunk)] for sentence in sentences for chunk in batched(sentence, SENTENCE_WORDS))
        return BidirectionalLM(tokenize(tokenizer, chunks, MAX_LENGTH))

    torch.manual_seed(derive_seed(recipe.seed, "weights"))
    network = ElmoLM(words, recipe.width, recipe.layers, min(recipe.vocabulary_size, len(trained)))
    record = train_network(network, tokenizer.pad_token_id, objective, text, recipe, runtime)
    tensors = network.elmo.state_dict()
    return WordModel("elmo", [], tensors.pop("table"), tensors, recipe.width, recipe.layers), record


def train_cove(recipe: Recipe, runtime: Runtime, text: Text, vectors: WordModel) -> tuple[WordModel, dict[str, Any]]:
    """Train CoVe over fixed `vectors` on (source, translation) lines, and return the model and its training record."""
    words = build_vocabulary(source for source, _ in text.lines)
    target_words = build_vocabulary(target.lower() for _, target in text.train)[: recipe.vocabulary_size]
    source_tokenizer = word_tokenizer(words)

    def objective(part: list[Line]) -> Translation:
        sources = tokenize(source_tokenizer, ([source] for source, _ in part), MAX_LENGTH)
        targets = tokenize(word_tokenizer(target_words), ([target.lower()] for _, target in part), MAX_LENGTH)
        return Translation(sources, targets)

    torch.manual_seed(derive_seed(recipe.seed, "weights"))
    network = Translator(vectors.vectors(words)[0], recipe.width, recipe.layers, len(target_words))
    record = train_network(network, source_tokenizer.pad_token_id, objective, text, recipe, runtime)
    encoder = network.cove.state_dict()
    return WordModel("cove", vectors.words, vectors.table, encoder, recipe.width, recipe.layers), record
