"""A network to train on a task, from any model and any way of using it; and keeping one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from oolong.common.errors import InputError
from oolong.common.hashing import stream
from oolong.models.forward import Forward
from oolong.models.frozen import Frozen
from oolong.models.loading import load_task_model
from oolong.models.location import locate
from oolong.models.lora import add_lora
from oolong.models.pretrained import Pretrained
from oolong.models.quiet import quietly
from oolong.models.task_network import TaskNetwork
from oolong.models.tokenizer import Tokenizer
from oolong.models.transfer import WORD_METHODS, Use
from oolong.models.wordlevel.embeddings import Lookup
from oolong.models.wordlevel.model import WordModel

BASE, TASK_NETWORK = "base", "task-network.safetensors"


class Lexicon(NamedTuple):
    """The tokens of a task."""

    tokenizer: Tokenizer
    used_ids: np.ndarray | None = None  # in any split, if they are known
    trained_words: Mapping[str, int] = {}  # for a word-level model: the training set's, with their counts


@dataclass(frozen=True)
class Learner:
    forward: Forward
    save: Callable[[Path], None]

    @property
    def frozen(self) -> Frozen | None:
        features = getattr(self.forward.model, "features", None)
        return features if isinstance(features, Frozen) else None


def make_learner(
    start: Pretrained | WordModel, use: Use, head: str, labels: Sequence[str], lexicon: Lexicon, seed: int
) -> Learner:
    if isinstance(start, WordModel) or use.has_task_network:
        return _with_task_network(start, use, head, labels, lexicon, seed)
    start = replace(start, tokenizer=lexicon.tokenizer)  # a causal model's frames its texts
    # An LM head needs every row, and LoRA trains none.
    network = start.task_model(head, labels, seed, None if head == "text" or use.rank else lexicon.used_ids)
    wrapped = add_lora(network, start.tensors.keys() - start.answer_head, use.rank) if use.rank else None
    return Learner(
        Forward(network, segments=start.uses_segments, pad_id=start.pad_id),
        lambda folder: start.save(wrapped.merge_and_unload() if wrapped else network, folder),
    )


def open_learner(folder: Path, use: Use, head: str, labels: Sequence[str], lexicon: Lexicon) -> Forward:
    """What a learner saved."""
    if not use.has_task_network:
        network = load_task_model(locate(str(folder), folder), head)
        segments = "token_type_ids" in lexicon.tokenizer.model_input_names
        return Forward(network, segments=segments, pad_id=lexicon.tokenizer.pad_token_id)
    base = folder / BASE
    start = WordModel.open(base) if use.method in WORD_METHODS else Pretrained.load(locate(str(base), base))
    forward, learnt = _with_task_network(start, use, head, labels, lexicon, 0).forward, load_file(folder / TASK_NETWORK)
    if learnt.keys() != forward.model.learnt().keys():
        raise InputError(f"{folder / TASK_NETWORK}: it doesn't fit the model beside it; copy the folder again")
    forward.model.load_state_dict(learnt, strict=False)
    return forward


def _with_task_network(
    start: Pretrained | WordModel, use: Use, head: str, labels: Sequence[str], lexicon: Lexicon, seed: int
) -> Learner:
    torch.manual_seed(stream(seed, "features"))
    features = _word_features(start, use, lexicon) if isinstance(start, WordModel) else _hidden_states(start, use)
    torch.manual_seed(seed)  # after the features, whose size a shift may change
    network = TaskNetwork(features, 2 if head == "span" else len(labels) or 1, pooled=head == "sequence")

    def save(folder: Path) -> None:
        (folder / BASE).mkdir(parents=True)
        save_file(network.learnt(), folder / TASK_NETWORK)
        if isinstance(start, WordModel):
            start.save(folder / BASE)
        else:
            with quietly():
                start.body().save_pretrained(folder / BASE)
                lexicon.tokenizer.save_pretrained(folder / BASE)

    return Learner(Forward(network, segments=True, pad_id=lexicon.tokenizer.pad_token_id), save)


def _word_features(model: WordModel, use: Use, lexicon: Lexicon) -> Lookup | Frozen:
    vocabulary = lexicon.tokenizer.get_vocab()
    words = sorted(vocabulary, key=vocabulary.__getitem__)
    if use.method == "elmo":
        return Frozen(model.reader(words), lambda elmo, ids, mask, _: elmo(ids, mask), use.layers, joined=True)
    if use.method == "cove":
        return Frozen(model.reader(words), lambda cove, ids, mask, _: cove(ids, mask)[None])
    return Lookup(model, words, {} if use.method == "vectors-frozen" else lexicon.trained_words)


def _hidden_states(model: Pretrained, use: Use) -> Frozen:
    reads_segments = model.uses_segments

    def layers(body: Any, ids: Tensor, mask: Tensor, segments: Tensor) -> Tensor:
        more = {"token_type_ids": segments} if reads_segments else {}
        return torch.stack(body(input_ids=ids, attention_mask=mask, output_hidden_states=True, **more).hidden_states)

    return Frozen(model.body(), layers, use.layers)
