"""A model's hidden states, for tokens that are looked up in any table of embeddings."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from oolong.common.iteration import batched
from oolong.models.execution.device import to_device
from oolong.models.execution.forward import ForwardPass
from oolong.models.pretrained import Pretrained
from oolong.models.tokenization.tokenizer import Tokenizer
from oolong.models.tokenization.tokens import Encoded
from oolong.parallel.links import padded
from oolong.training.hardware import Hardware
from oolong.training.objective import Instance
from oolong.training.runner import MicroBatchRunner, autocast

MAX_TOKENS = 160  # of a sentence
TASK_HEADS = ("Classification", "QuestionAnswering", "MultipleChoice")  # the endings of their classes' names


class States(NamedTuple):
    tokens: Tensor  # (sentences, length, width), with padding
    mean: Tensor  # (sentences, width)


class FrozenBody:
    """A base model on the device. It never changes, and has no dropout."""

    def __init__(self, model: Pretrained, hardware: Hardware) -> None:
        self.model = model
        self.table = model.embeddings.numpy()
        network = model.body()
        if hardware.precision == "bf16":  # autocast would convert the weights again in every pass
            for module in network.modules():
                if isinstance(module, nn.Linear):
                    module.bfloat16()
        self.runner = MicroBatchRunner(ForwardPass(network, segments=False, pad_id=0, pack=False), hardware)
        # The upper layers of a fine-tuned model keep little of a text besides its label, which is too little to match.
        is_fine_tuned = any(name.endswith(TASK_HEADS) for name in model.config.architectures or ())
        self.layer = math.ceil(model.config.num_hidden_layers / 3) if is_fine_tuned else None

    def states(self, sentences: Sequence[np.ndarray], lookup: Callable[[np.ndarray], Tensor] | None = None) -> States:
        """Run one micro-batch. `lookup` gives the embeddings of ids, in place of the model's own."""
        network = self.runner.model.eval()
        ids = padded(sentences, -1)
        mask = to_device(ids >= 0, network.device)
        embeddings = lookup(ids.clip(0)) if lookup else to_device(self.table[ids.clip(0)], network.device)
        with autocast(self.runner.hardware):
            output = network(inputs_embeds=embeddings, attention_mask=mask, output_hidden_states=True)
        tokens = (output.last_hidden_state if self.layer is None else output.hidden_states[self.layer]).float()
        return States(tokens, (tokens * mask[:, :, None]).sum(1) / mask.sum(1, keepdim=True))

    def mean_states(self, texts: Sequence[str]) -> Tensor:
        """Return each text's mean state, on the CPU."""
        limit = token_limit(self.model)
        boundaries = self.model.boundary_ids
        sentences = [enclosed(ids[:limit], boundaries) for ids in encode(self.model.tokenizer, texts)]
        return torch.stack([states.mean for states in self.each(sentences)])

    def each(self, sentences: Sequence[np.ndarray]) -> list[States]:
        """Return the states of each sentence alone, on the CPU."""

        def compute(batch: list[Instance]) -> list[States]:
            states = self.states([item.inputs.ids for item in batch])
            return list(map(States, states.tokens.cpu(), states.mean.cpu()))

        return self.runner.map([Instance(Encoded(ids, np.zeros_like(ids)), ids) for ids in sentences], compute)


def token_limit(model: Pretrained) -> int:
    """Return the most tokens that a sentence may have, apart from the special ones."""
    return min(MAX_TOKENS, (model.info().max_length or MAX_TOKENS) - sum(map(len, model.boundary_ids)))


def encode(tokenizer: Tokenizer, texts: Iterable[str]) -> list[np.ndarray]:
    """Return the ids of each text, without special tokens."""
    batches = (tokenizer(list(batch), add_special_tokens=False, verbose=False) for batch in batched(texts, 2000))
    return [np.array(ids, np.int64) for batch in batches for ids in batch["input_ids"]]


def enclosed(ids: np.ndarray, boundaries: tuple[list[int], list[int]]) -> np.ndarray:
    return np.r_[boundaries[0], ids, boundaries[1]].astype(np.int64)
