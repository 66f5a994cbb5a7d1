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
from oolong.common.hashing import derive_seed
from oolong.models.forward import ForwardPass
from oolong.models.frozen import FrozenEncoder
from oolong.models.loading import load_task_model
from oolong.models.location import locate
from oolong.models.lora import add_lora
from oolong.models.pretrained import Pretrained
from oolong.models.quiet import quiet_transformers
from oolong.models.task_network import TaskNetwork
from oolong.models.tokenizer import Tokenizer
from oolong.models.transfer import WORD_LEVEL_METHODS, TransferMethod
from oolong.models.wordlevel.embeddings import WordEmbeddings
from oolong.models.wordlevel.model import WordModel

BASE, TASK_NETWORK = "base", "task-network.safetensors"


class TaskVocabulary(NamedTuple):
    """The tokens of a task."""

    tokenizer: Tokenizer
    used_ids: np.ndarray | None = None  # in any split, if they are known
    trained_words: Mapping[str, int] = {}  # for a word-level model: the training set's, with their counts


@dataclass(frozen=True)
class TaskModel:
    forward: ForwardPass
    save: Callable[[Path], None]

    @property
    def frozen(self) -> FrozenEncoder | None:
        features = getattr(self.forward.model, "features", None)
        return features if isinstance(features, FrozenEncoder) else None


def build_task_model(
    start: Pretrained | WordModel,
    transfer: TransferMethod,
    head: str,
    labels: Sequence[str],
    task_vocabulary: TaskVocabulary,
    seed: int,
) -> TaskModel:
    if isinstance(start, WordModel) or transfer.has_task_network:
        return _with_task_network(start, transfer, head, labels, task_vocabulary, seed)
    start = replace(start, tokenizer=task_vocabulary.tokenizer)  # a causal model's frames its texts
    # An LM head needs every row, and LoRA trains none.
    network = start.task_model(
        head, labels, seed, None if head == "text" or transfer.rank else task_vocabulary.used_ids
    )
    wrapped = add_lora(network, start.tensors.keys() - start.answer_head, transfer.rank) if transfer.rank else None
    return TaskModel(
        ForwardPass(network, segments=start.uses_segments, pad_id=start.pad_id),
        lambda folder: start.save(wrapped.merge_and_unload() if wrapped else network, folder),
    )


def load_saved_task_model(
    folder: Path, transfer: TransferMethod, head: str, labels: Sequence[str], task_vocabulary: TaskVocabulary
) -> ForwardPass:
    """What a learner saved."""
    if not transfer.has_task_network:
        network = load_task_model(locate(str(folder), folder), head)
        segments = "token_type_ids" in task_vocabulary.tokenizer.model_input_names
        return ForwardPass(network, segments=segments, pad_id=task_vocabulary.tokenizer.pad_token_id)
    base = folder / BASE
    start = WordModel.open(base) if transfer.method in WORD_LEVEL_METHODS else Pretrained.load(locate(str(base), base))
    forward, trainable_tensors = (
        _with_task_network(start, transfer, head, labels, task_vocabulary, 0).forward,
        load_file(folder / TASK_NETWORK),
    )
    if trainable_tensors.keys() != forward.model.trainable_tensors().keys():
        raise InputError(f"{folder / TASK_NETWORK}: it doesn't fit the model beside it; copy the folder again")
    forward.model.load_state_dict(trainable_tensors, strict=False)
    return forward


def _with_task_network(
    start: Pretrained | WordModel,
    transfer: TransferMethod,
    head: str,
    labels: Sequence[str],
    task_vocabulary: TaskVocabulary,
    seed: int,
) -> TaskModel:
    torch.manual_seed(derive_seed(seed, "features"))
    features = (
        _word_features(start, transfer, task_vocabulary)
        if isinstance(start, WordModel)
        else _hidden_states(start, transfer)
    )
    torch.manual_seed(seed)  # after the features, whose size a shift may change
    network = TaskNetwork(features, 2 if head == "span" else len(labels) or 1, pooled=head == "sequence")

    def save(folder: Path) -> None:
        (folder / BASE).mkdir(parents=True)
        save_file(network.trainable_tensors(), folder / TASK_NETWORK)
        if isinstance(start, WordModel):
            start.save(folder / BASE)
        else:
            with quiet_transformers():
                start.body().save_pretrained(folder / BASE)
                task_vocabulary.tokenizer.save_pretrained(folder / BASE)

    return TaskModel(ForwardPass(network, segments=True, pad_id=task_vocabulary.tokenizer.pad_token_id), save)


def _word_features(
    model: WordModel, transfer: TransferMethod, task_vocabulary: TaskVocabulary
) -> WordEmbeddings | FrozenEncoder:
    vocabulary = task_vocabulary.tokenizer.get_vocab()
    words = sorted(vocabulary, key=vocabulary.__getitem__)
    if transfer.method == "elmo":
        return FrozenEncoder(
            model.reader(words), lambda elmo, ids, mask, _: elmo(ids, mask), transfer.layers, joined=True
        )
    if transfer.method == "cove":
        return FrozenEncoder(model.reader(words), lambda cove, ids, mask, _: cove(ids, mask)[None])
    return WordEmbeddings(model, words, {} if transfer.method == "vectors-frozen" else task_vocabulary.trained_words)


def _hidden_states(model: Pretrained, transfer: TransferMethod) -> FrozenEncoder:
    reads_segments = model.uses_segments

    def layers(body: Any, ids: Tensor, mask: Tensor, segments: Tensor) -> Tensor:
        more = {"token_type_ids": segments} if reads_segments else {}
        return torch.stack(body(input_ids=ids, attention_mask=mask, output_hidden_states=True, **more).hidden_states)

    return FrozenEncoder(model.body(), layers, transfer.layers)
