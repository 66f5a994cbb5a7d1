"""`TransferMethod`, which holds all that differs between the ways to use a model on a task."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from oolong.models.heads.base import Head
from oolong.models.info import ModelInfo
from oolong.models.tokenization.tokenizer import Tokenizer

if TYPE_CHECKING:
    from oolong.models.execution.forward import ForwardPass
    from oolong.models.execution.frozen import FrozenEncoder


class TaskVocabulary(NamedTuple):
    """A task's tokenizer, and which of its tokens the task uses."""

    tokenizer: Tokenizer
    used_ids: np.ndarray | None = None  # the ids that occur in any split, if they are known
    trained_words: Mapping[str, int] = {}  # for a word-level model: the count of each training word

    def forward_pass(self, network: Any, segments: bool = True) -> "ForwardPass":
        """Prepare to run a network on these tokens, with their token type ids if `segments`."""
        from oolong.models.execution.forward import ForwardPass

        return ForwardPass(network, segments=segments, pad_id=self.tokenizer.pad_token_id)


class TaskModel(NamedTuple):
    """A network to train, and a function that saves it into a folder."""

    forward: "ForwardPass"
    save: Callable[[Path], None] | None  # a probe can't be saved
    frozen: "FrozenEncoder | None" = None  # what feeds the task network, if its states can be cached


@dataclass(frozen=True)
class TransferMethod:
    """A way to use a model on a task. The fields are the options of one entry of a study's `models`."""

    name: ClassVar[str]
    summary: ClassVar[str]
    options: ClassVar[tuple[str, ...]] = ()  # of "layers" and "rank"
    defaults: ClassVar[Mapping[str, Any]] = {}  # of the study's `finetune` settings

    # What it needs.
    word_model: ClassVar[str | None] = None  # the kind of word-level model; None if it takes a transformer
    is_pretrained: ClassVar[bool] = True  # it starts from pretrained weights
    needs_parallel_text: ClassVar[bool] = False  # to pretrain its model
    limits: ClassVar[tuple[str, ...]] = ()  # the uses that the architecture must allow; see `support`

    # What it trains.
    trains_transformer: ClassVar[bool] = False  # the transformer's own weights
    has_task_network: ClassVar[bool] = False  # a separate network learns the task
    probes_layers: ClassVar[bool] = False  # it is fitted to each of `layers` in turn, without steps

    layers: tuple[int, ...] | None = None  # 0 is the embedding layer
    rank: int | None = None
    bf16_base: bool = False  # the frozen weights of a transformer are held in bfloat16

    @property
    def tunes_checkpoint(self) -> bool:
        """Whether this is full fine-tuning, as in the published study."""
        return self.is_pretrained and self.trains_transformer

    @property
    def needs_model(self) -> bool:
        return self.is_pretrained or not self.word_model

    def configured(self, layers: tuple[int, ...] | None, rank: int | None, info: ModelInfo | None) -> Self:
        """Return the method with an entry's options, and with defaults for those that the entry leaves out."""
        return replace(self, layers=layers, rank=rank)

    def key_fields(self) -> dict[str, Any]:
        return {"method": self.name, **vars(self)}

    def adapter_parameters(self, info: ModelInfo) -> int:
        """Estimate the number of weights that it adds to a transformer's layers."""
        return 0

    def task_network_flops(self, info: ModelInfo | None) -> int:
        """Estimate the operations that its task network needs to read a token."""
        return 0

    def base_dtype(self) -> Any:
        import torch

        return torch.bfloat16 if self.bf16_base else torch.float32

    def build(self, model: Any, head: Head, labels: Sequence[str], vocabulary: TaskVocabulary, seed: int) -> TaskModel:
        """Build the network on a `Pretrained` or a `WordModel`, with a head that is initialised from `seed`."""
        raise NotImplementedError

    def load(self, folder: Path, head: Head, labels: Sequence[str], vocabulary: TaskVocabulary) -> "ForwardPass":
        """Load the network that `TaskModel.save` wrote into `folder`."""
        raise NotImplementedError

    def model_folder(self, folder: Path) -> Path:
        """Return where `TaskModel.save` puts the pretrained model and its tokenizer."""
        return folder
