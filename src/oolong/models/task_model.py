"""Build the network to train on a task, from any model and transfer method, and load one that was saved."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from oolong.common.errors import InputError
from oolong.common.hashing import derive_seed
from oolong.models.execution.forward import ForwardPass, without_cache
from oolong.models.execution.frozen import FrozenEncoder
from oolong.models.head_inputs import LM_HEADS
from oolong.models.loading import load_task_model
from oolong.models.location import locate
from oolong.models.lora import add_lora, merge_lora
from oolong.models.pretrained import Pretrained
from oolong.models.probe import LinearProbe
from oolong.models.quiet import quiet_transformers
from oolong.models.task_network import TaskNetwork
from oolong.models.tokenization.tokenizer import Tokenizer
from oolong.models.transfer import WORD_LEVEL_METHODS, TransferMethod
from oolong.models.wordlevel.embeddings import WordEmbeddings
from oolong.models.wordlevel.model import WordModel

BASE_FOLDER, TASK_NETWORK = "base", "task-network.safetensors"  # in a saved task network's folder

AnyModel = Pretrained | WordModel


class TaskVocabulary(NamedTuple):
    """A task's tokenizer, and which of its tokens the task uses."""

    tokenizer: Tokenizer
    used_ids: np.ndarray | None = None  # the ids that occur in any split, if they are known
    trained_words: Mapping[str, int] = {}  # for a word-level model: the count of each training word


@dataclass(frozen=True)
class TaskModel:
    """A network to train, and a function that saves it into a folder."""

    forward: ForwardPass
    save: Callable[[Path], None] | None  # a probe can't be saved

    @property
    def frozen(self) -> FrozenEncoder | None:
        """The frozen encoder that feeds the task network, if there is one."""
        features = getattr(self.forward.model, "features", None)
        return features if isinstance(features, FrozenEncoder) else None


def build_task_model(
    model: AnyModel, transfer: TransferMethod, head: str, labels: Sequence[str], vocabulary: TaskVocabulary, seed: int
) -> TaskModel:
    """Build the network that `transfer` calls for, with a task head that is initialised from `seed`."""
    if isinstance(model, WordModel) or transfer.has_task_network:
        return _with_task_network(model, transfer, head, labels, vocabulary, seed)
    model = replace(model, tokenizer=vocabulary.tokenizer)  # a causal model's task tokenizer adds a start token
    # Keep the full embedding table for an LM head, which needs every row, and for LoRA, which trains none.
    used_ids = None if head in LM_HEADS or transfer.rank else vocabulary.used_ids
    network = model.task_model(head, labels, seed, used_ids, _base_dtype(transfer) if transfer.rank else None)
    wrapped = add_lora(network, model.tensors.keys() - model.answer_head, transfer.rank) if transfer.rank else None
    forward = ForwardPass(network, segments=model.uses_segments, pad_id=model.pad_id)
    return TaskModel(forward, lambda folder: model.save(merge_lora(wrapped) if wrapped else network, folder))


def load_saved_task_model(
    folder: Path, transfer: TransferMethod, head: str, labels: Sequence[str], vocabulary: TaskVocabulary
) -> ForwardPass:
    """Load the network that `TaskModel.save` wrote into `folder`."""
    if not transfer.has_task_network:
        network = load_task_model(locate(str(folder), folder), head)
        segments = "token_type_ids" in vocabulary.tokenizer.model_input_names
        return ForwardPass(network, segments=segments, pad_id=vocabulary.tokenizer.pad_token_id)
    base = folder / BASE_FOLDER
    model = WordModel.open(base) if transfer.method in WORD_LEVEL_METHODS else Pretrained.load(locate(str(base), base))
    forward = _with_task_network(model, transfer, head, labels, vocabulary, 0).forward
    trainable_tensors = load_file(folder / TASK_NETWORK)
    if trainable_tensors.keys() != forward.model.trainable_tensors().keys():
        raise InputError(f"{folder / TASK_NETWORK}: it doesn't match the model in {base}; copy the folder again")
    forward.model.load_state_dict(trainable_tensors, strict=False)
    return forward


def _base_dtype(transfer: TransferMethod) -> torch.dtype:
    return torch.bfloat16 if transfer.bf16_base else torch.float32


def _with_task_network(
    model: AnyModel, transfer: TransferMethod, head: str, labels: Sequence[str], vocabulary: TaskVocabulary, seed: int
) -> TaskModel:
    """Build a `TaskNetwork` on the model's word vectors or hidden states."""
    torch.manual_seed(derive_seed(seed, "features"))
    if isinstance(model, Pretrained) and transfer.method == "probe":
        probe = LinearProbe(_transformer_features(model, transfer), pooled=head == "sequence")
        return TaskModel(ForwardPass(probe, segments=True, pad_id=vocabulary.tokenizer.pad_token_id), None)
    if isinstance(model, WordModel):
        features = _word_features(model, transfer, vocabulary)
    else:
        features = _transformer_features(model, transfer)
    torch.manual_seed(seed)  # seed again, since a shift may change how many random numbers the features use
    network = TaskNetwork(features, 2 if head == "span" else len(labels) or 1, pooled=head == "sequence")

    def save(folder: Path) -> None:
        (folder / BASE_FOLDER).mkdir(parents=True)
        save_file(network.trainable_tensors(), folder / TASK_NETWORK)
        if isinstance(model, WordModel):
            model.save(folder / BASE_FOLDER)
        else:
            with quiet_transformers():
                model.body(_base_dtype(transfer)).save_pretrained(folder / BASE_FOLDER)
                vocabulary.tokenizer.save_pretrained(folder / BASE_FOLDER)

    return TaskModel(ForwardPass(network, segments=True, pad_id=vocabulary.tokenizer.pad_token_id), save)


def _word_features(model: WordModel, transfer: TransferMethod, vocabulary: TaskVocabulary) -> nn.Module:
    """Return the module that maps word ids to the task network's input."""
    id_of = vocabulary.tokenizer.get_vocab()
    words = sorted(id_of, key=id_of.__getitem__)
    if transfer.method == "elmo":
        encoder = model.build_encoder(words)
        return FrozenEncoder(encoder, lambda elmo, ids, mask, _: elmo(ids, mask), transfer.layers, joined=True)
    if transfer.method == "cove":
        return FrozenEncoder(model.build_encoder(words), lambda cove, ids, mask, _: cove(ids, mask)[None])
    return WordEmbeddings(model, words, {} if transfer.method == "vectors-frozen" else vocabulary.trained_words)


def _transformer_features(model: Pretrained, transfer: TransferMethod) -> FrozenEncoder:
    """Return a learned mix of the frozen transformer's hidden states."""
    uses_segments = model.uses_segments

    def layers(body: Any, ids: Tensor, mask: Tensor, segments: Tensor) -> Tensor:
        extra = without_cache(body) | ({"token_type_ids": segments} if uses_segments else {})
        return torch.stack(body(input_ids=ids, attention_mask=mask, output_hidden_states=True, **extra).hidden_states)

    return FrozenEncoder(model.body(_base_dtype(transfer)), layers, transfer.layers)
