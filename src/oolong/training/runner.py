"""Running a network over a batch in passes that fit the device."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from oolong.common.errors import Diverged
from oolong.common.progress import log, progress_bar
from oolong.models.forward import ForwardPass
from oolong.models.gradients import add_gradients_in_place
from oolong.training.batching import packed_passes, padded_passes
from oolong.training.hardware import Hardware
from oolong.training.objective import Instance, Objective, all_instances, check_finite

T = TypeVar("T")
DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}
# What one more pass costs, in tokens: a CPU sums the weight gradients again, a GPU launches every kernel.
PASS_OVERHEAD = {"cpu": 48, "mps": 512, "cuda": 2048}
EVALUATION_CHUNK = 1024
# Work that goes token by token, in an LSTM or in generating, needs more examples at once and less memory for each.
STEPWISE = 8


class MicroBatchRunner:
    def __init__(self, forward: ForwardPass, hardware: Hardware, max_tokens: int | None = None) -> None:
        self.forward, self.hardware = forward, hardware
        self.model = forward.model.to(hardware.device)
        self.max_tokens = max_tokens or hardware.micro_batch_tokens
        self._keeps_gradients = (hardware.device, hardware.precision) == ("cpu", "fp32")
        if self._keeps_gradients:
            add_gradients_in_place(self.model)
        self.scaler = torch.amp.GradScaler(hardware.device, enabled=hardware.precision == "fp16")
        self.scaler.scale(torch.zeros((), device=hardware.device))  # sets it up, even if no item ever comes here

    def gradient(self, objective: Objective, items: Sequence[Instance], targets: int) -> Tensor:
        """Set the gradients to those of the items' summed loss over `targets`, and return that loss."""

        def backward(part: list[Instance]) -> Tensor:
            with self._autocast():
                loss = objective.loss(self.forward, part) / targets
            self.scaler.scale(loss).backward()
            return loss.detach()

        self.model.train()
        losses = [loss for _, loss in self._in_passes(items, backward)]
        return torch.stack(losses).sum() if losses else torch.zeros((), device=self.model.device)

    def map(
        self, items: list[Instance], compute: Callable[[list[Instance]], Sequence[T]], stepwise: bool = False
    ) -> list[T]:
        """What `compute` makes of each item, in order."""
        found: dict[int, T] = {}
        for indices, values in self.evaluate(items, compute, stepwise):
            found.update(zip(indices.tolist(), values, strict=True))
        return [found[i] for i in range(len(items))]

    def position_logits(self, items: list[Instance]) -> list[np.ndarray]:
        """For each item, a tagger's or a reader's logits at its positions."""

        def compute(part: list[Instance]) -> list[np.ndarray]:
            positions = [item.positions for item in part]
            logits = self.forward.position_logits([item.inputs for item in part], positions).float().cpu().numpy()
            return np.split(check_finite(logits), np.cumsum([*map(len, positions)])[:-1])

        return self.map(items, compute)

    def mean_loss(self, objective: Objective) -> float | None:
        """The loss per target, with the same masks on every call."""
        items = all_instances(objective)
        losses = self.evaluate(items, lambda part: objective.loss(self.forward, part))
        mean = sum(float(loss) for _, loss in losses) / count_targets(items) if items else None
        if mean is not None and not math.isfinite(mean):
            raise Diverged(f"the held-out loss is {mean}; lower the learning rate")
        return mean

    def evaluate(
        self, items: list[Instance], compute: Callable[[list[Instance]], T], stepwise: bool = False
    ) -> list[tuple[np.ndarray, T]]:
        """For each pass, which items it held and what `compute` made of them."""
        self.model.eval()
        order = np.argsort([len(item.inputs.ids) for item in items], kind="stable")
        results = []
        total = sum(len(item.inputs.ids) for item in items)
        with torch.no_grad(), self._autocast(), progress_bar("evaluating", total) as advance:
            for start in range(0, len(order), EVALUATION_CHUNK):
                chunk = order[start : start + EVALUATION_CHUNK]

                def counted(part: list[Instance]) -> T:
                    advance(sum(len(item.inputs.ids) for item in part))
                    return compute(part)

                passes = self._in_passes([items[i] for i in chunk], counted, stepwise)
                results += [(chunk[part], value) for part, value in passes]
        return results

    def _in_passes(
        self, items: Sequence[Instance], compute: Callable[[list[Instance]], T], stepwise: bool = False
    ) -> list[tuple[np.ndarray, T]]:
        """After running out of memory, start the batch again in smaller passes."""
        lengths = [len(item.inputs.ids) for item in items]
        wider = STEPWISE if stepwise or self.forward.recurrent else 1
        while True:
            if self.forward.packs:
                passes = packed_passes(lengths, self.max_tokens)
            else:
                passes = padded_passes(lengths, wider * self.max_tokens, wider * PASS_OVERHEAD[self.hardware.device])
            if torch.is_grad_enabled():
                self.model.zero_grad(set_to_none=not self._keeps_gradients)
            try:
                return [(part, compute([items[i] for i in part])) for part in passes]
            except torch.OutOfMemoryError:
                if len(passes) == len(items):
                    raise
            largest = max(sum(lengths[i] for i in part) for part in passes)
            self.max_tokens = min(self.max_tokens, largest // wider) // 2
            log(f"Out of memory: going on with the same batches, in passes of {wider * self.max_tokens:,} tokens.")

    def _autocast(self) -> torch.autocast:
        dtype = DTYPES.get(self.hardware.precision)
        return torch.autocast(self.hardware.device, dtype, enabled=dtype is not None)


def count_targets(items: Sequence[Instance]) -> int:
    return sum(len(item.targets) for item in items)
