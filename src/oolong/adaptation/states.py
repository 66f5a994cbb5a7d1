"""An encoder's hidden states for token ids, looked up in any table of embeddings."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from oolong.models.architecture import Network
from oolong.models.execution.cpu_layers import use_cpu_layers
from oolong.models.execution.deberta import use_autocast_queries
from oolong.models.execution.device import to_device
from oolong.models.pretrained import Pretrained
from oolong.parallel.links import padded
from oolong.training.batching import padded_micro_batches
from oolong.training.hardware import Hardware
from oolong.training.runner import OVERHEAD_TOKENS, autocast

TASK_HEADS = ("Classification", "QuestionAnswering", "MultipleChoice")  # the endings of their classes' names
Lookup = Callable[[Tensor], Tensor]  # from token ids to their embeddings, both on the CPU


class States(NamedTuple):
    """The states of several sentences' tokens, concatenated without padding."""

    tokens: Tensor  # (tokens, width)
    lengths: np.ndarray

    @property
    def starts(self) -> np.ndarray:
        return np.asarray(np.cumsum(self.lengths) - self.lengths)

    def at(self, indices: np.ndarray) -> Tensor:
        return self.tokens.index_select(0, to_device(indices, self.tokens.device))

    def first(self) -> Tensor:
        return self.at(self.starts)

    def mean(self, values: Tensor | None = None) -> Tensor:
        """Return each sentence's mean state, or its mean of `values`, which has an entry for each token."""
        shares = np.repeat(np.diag(1 / self.lengths).astype(np.float32), self.lengths, axis=1)
        return to_device(shares, self.tokens.device) @ (self.tokens if values is None else values)


@dataclass(frozen=True)
class FrozenBody:
    """A base model, which reads embeddings in place of ids."""

    network: Network
    hardware: Hardware
    layer: int | None  # whose states it returns; None for the last

    @classmethod
    def of(cls, model: Pretrained, hardware: Hardware) -> "FrozenBody":
        network = model.body().eval().requires_grad_(False).to(hardware.device)
        if hardware.precision == "bf16":  # autocast would convert the weights again in every pass
            for module in network.modules():
                if isinstance(module, nn.Linear):
                    module.bfloat16()
        use_autocast_queries(network)
        if hardware.device == "cpu":
            use_cpu_layers(network)
        if hardware.precision == "fp16":  # gradients this small would underflow without a loss scaler
            hardware = replace(hardware, precision="fp32")
        # The upper layers of a fine-tuned model keep little of a text besides its label, which is too little to match.
        is_fine_tuned = any(name.endswith(TASK_HEADS) for name in model.config.architectures or ())
        return cls(network, hardware, math.ceil(model.config.num_hidden_layers / 3) if is_fine_tuned else None)

    def states(self, lookup: Lookup, sentences: Sequence[np.ndarray]) -> States:
        lengths, device, parts = [*map(len, sentences)], self.network.device, dict[int, Tensor]()
        overhead = OVERHEAD_TOKENS[self.hardware.device]
        for rows in padded_micro_batches(lengths, self.hardware.micro_batch_tokens, overhead):
            ids = padded([sentences[row] for row in rows], -1)
            embeddings, mask = lookup(torch.from_numpy(ids.clip(0))).to(device), to_device(ids >= 0, device)
            with autocast(self.hardware):
                output = self.network(inputs_embeds=embeddings, attention_mask=mask, output_hidden_states=True)
            states = output.last_hidden_state if self.layer is None else output.hidden_states[self.layer]
            parts |= {row: each[: lengths[row]] for row, each in zip(rows, states.unbind(), strict=True)}
        return States(torch.cat([parts[row] for row in range(len(lengths))]).float(), np.array(lengths))
