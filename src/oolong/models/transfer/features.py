"""The methods in which a separate network learns the task, from word vectors or from a frozen model's states."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

from oolong.common.errors import InputError
from oolong.common.hashing import derive_seed
from oolong.models.heads.base import Head
from oolong.models.info import ModelInfo
from oolong.models.location import locate
from oolong.models.saving import save_network, save_tokenizer
from oolong.models.transfer.base import TaskModel, TaskVocabulary, TransferMethod

TASK_WIDTH = 128  # the hidden size of each direction of the task network's biLSTM
WEIGHTS = "task-network.safetensors"


class TaskNetworkMethod(TransferMethod):
    """Trains a `TaskNetwork`. A subclass says what feeds it."""

    defaults = {"learning_rates": (1e-3, 3e-3), "epochs": 10, "min_steps": 300}
    has_task_network = True
    feature_width: ClassVar[int] = 100  # of a typical word-level model, for the time estimate

    def features(self, model: Any, vocabulary: TaskVocabulary) -> Any:
        """Return the module that maps token ids to the task network's input."""
        raise NotImplementedError

    def task_network_flops(self, info: ModelInfo | None) -> int:
        return 16 * TASK_WIDTH * (TASK_WIDTH + (info.width if info else self.feature_width))

    def build(self, model: Any, head: Head, labels: Sequence[str], vocabulary: TaskVocabulary, seed: int) -> TaskModel:
        import torch
        from safetensors.torch import save_file

        from oolong.models.execution.frozen import FrozenEncoder
        from oolong.models.transfer.task_network import TaskNetwork

        torch.manual_seed(derive_seed(seed, "features"))
        features = self.features(model, vocabulary)
        torch.manual_seed(seed)  # seed again, since a shift may change how many random numbers the features use
        network = TaskNetwork(features, TASK_WIDTH, len(head.output_names(labels)), head.pooled)

        def save(folder: Path) -> None:
            self.model_folder(folder).mkdir(parents=True)
            save_file(network.trainable_tensors(), folder / WEIGHTS)
            self.save_model(model, vocabulary, self.model_folder(folder))

        frozen = features if isinstance(features, FrozenEncoder) else None
        return TaskModel(vocabulary.forward_pass(network), save, frozen)

    def load(self, folder: Path, head: Head, labels: Sequence[str], vocabulary: TaskVocabulary) -> Any:
        from safetensors.torch import load_file

        base = self.model_folder(folder)
        forward = self.build(self.open_model(base), head, labels, vocabulary, 0).forward
        tensors = load_file(folder / WEIGHTS)
        if tensors.keys() != forward.model.trainable_tensors().keys():
            raise InputError(f"{folder / WEIGHTS}: it doesn't match the model in {base}; copy the folder again")
        forward.model.load_state_dict(tensors, strict=False)
        return forward

    def model_folder(self, folder: Path) -> Path:
        return folder / "base"

    def save_model(self, model: Any, vocabulary: TaskVocabulary, folder: Path) -> None:
        model.save(folder)

    def open_model(self, folder: Path) -> Any:
        from oolong.models.wordlevel.model import WordModel

        return WordModel.open(folder)


class TunedVectors(TaskNetworkMethod):
    name = "vectors-tuned"
    summary = "Word vectors feed the task network, and are trained with it."
    word_model = "vectors"

    def features(self, model: Any, vocabulary: TaskVocabulary) -> Any:
        from oolong.models.wordlevel.embeddings import WordEmbeddings

        return WordEmbeddings(model, _words(vocabulary), vocabulary.trained_words)


class FrozenVectors(TunedVectors):
    name = "vectors-frozen"
    summary = "Word vectors feed the task network, and stay fixed."

    def features(self, model: Any, vocabulary: TaskVocabulary) -> Any:
        return super().features(model, vocabulary._replace(trained_words={}))


class Scratch(TunedVectors):
    name = "scratch"
    summary = "A small task network, with random word embeddings."
    word_model = "scratch"
    is_pretrained = False


class ElmoFeatures(TaskNetworkMethod):
    name = "elmo"
    summary = "A learned mix of a frozen LSTM language model's layers feeds the task network. Options: layers."
    options: ClassVar[tuple[str, ...]] = ("layers",)
    word_model = "elmo"
    feature_width = 1024

    def features(self, model: Any, vocabulary: TaskVocabulary) -> Any:
        from oolong.models.execution.frozen import FrozenEncoder

        encoder = model.build_encoder(_words(vocabulary))
        return FrozenEncoder(encoder, lambda network, ids, mask, _: network(ids, mask), self.layers, joined=True)


class CoveFeatures(ElmoFeatures):
    """Its encoder returns one layer, so there is none to choose."""

    name = "cove"
    summary = "Word vectors and a frozen translation encoder feed the task network."
    options = ()
    word_model = "cove"
    needs_parallel_text = True
    feature_width = 400


class FrozenTransformer(TaskNetworkMethod):
    name = "frozen"
    summary = "A learned mix of a frozen transformer's layers feeds the task network. Options: layers."
    options = ("layers",)
    limits = ("frozen",)

    def features(self, model: Any, vocabulary: TaskVocabulary) -> Any:
        from oolong.models.execution.frozen import frozen_transformer

        return frozen_transformer(model.body(self.base_dtype()), model.uses_segments, self.layers)

    def save_model(self, model: Any, vocabulary: TaskVocabulary, folder: Path) -> None:
        save_network(model.body(self.base_dtype()), folder)
        save_tokenizer(vocabulary.tokenizer, folder)

    def open_model(self, folder: Path) -> Any:
        from oolong.models.pretrained import Pretrained

        return Pretrained.load(locate(str(folder), folder))


class Probe(FrozenTransformer):
    name = "probe"
    summary = "A linear model reads each layer of a frozen transformer in turn. Options: layers."
    probes_layers = True

    def configured(self, layers: tuple[int, ...] | None, rank: int | None, info: ModelInfo | None) -> Self:
        assert info
        return super().configured(tuple(sorted(layers or range(info.layers + 1))), rank, info)

    def build(self, model: Any, head: Head, labels: Sequence[str], vocabulary: TaskVocabulary, seed: int) -> TaskModel:
        from oolong.models.transfer.probe import LinearProbe

        probe = LinearProbe(self.features(model, vocabulary), head.pooled)
        return TaskModel(vocabulary.forward_pass(probe), None)


def _words(vocabulary: TaskVocabulary) -> list[str]:
    """Return the words in the order of their ids."""
    id_of = vocabulary.tokenizer.get_vocab()
    return sorted(id_of, key=id_of.__getitem__)
