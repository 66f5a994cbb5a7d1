"""Run a network over a batch, in micro-batches that fit the device."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from oolong.common.errors import Diverged, InputError
from oolong.common.progress import log, progress_bar
from oolong.models.execution.cpu_layers import use_cpu_layers
from oolong.models.execution.device import to_device
from oolong.models.execution.forward import ForwardPass
from oolong.training.batching import packed_micro_batches, padded_micro_batches
from oolong.training.hardware import Hardware
from oolong.training.objective import BatchObjective, Instance, Objective, all_instances, batch_objective, check_finite

T = TypeVar("T")
Compute = Callable[[list[Instance]], T]  # processes one micro-batch
Results = list[tuple[np.ndarray, T]]  # for each micro-batch, the indices of its items and what was computed
DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}
# The fixed cost of a micro-batch, in tokens: a CPU adds up the weight gradients again, and a GPU launches every kernel.
OVERHEAD_TOKENS = {"cpu": 48, "mps": 512, "cuda": 2048}
DETERMINISTIC_TOKENS = 4096  # a deterministic run can't shrink its micro-batches, so they start smaller
EVALUATION_CHUNK = 1024  # instances that are split into micro-batches at a time
# LSTMs and generation go token by token. They need more examples at once to be fast, and less memory for each.
STEPWISE_FACTOR = 8


class MicroBatchRunner:
    """Computes gradients and predictions, and shrinks its micro-batches if memory runs out."""

    def __init__(self, forward: ForwardPass, hardware: Hardware, max_tokens: int | None = None) -> None:
        self.forward = forward
        self.hardware = hardware
        self.model = forward.model.to(hardware.device)
        self.max_tokens = max_tokens or hardware.micro_batch_tokens
        if torch.are_deterministic_algorithms_enabled():
            self.max_tokens = min(self.max_tokens, DETERMINISTIC_TOKENS)
        self._reuses_gradient_buffers = hardware.device == "cpu"
        if self._reuses_gradient_buffers:
            use_cpu_layers(self.model)
        self.scaler = torch.amp.GradScaler(hardware.device, enabled=hardware.precision == "fp16")
        # The scaler initialises lazily, and this process's share of a batch may be empty.
        self.scaler.scale(torch.zeros((), device=hardware.device))

    def gradient(self, objective: Objective, items: Sequence[Instance], targets: int) -> Tensor:
        """Return the items' summed loss divided by `targets`, and replace the model's gradients with its gradients."""

        def backward(batch: list[Instance]) -> Tensor:
            with autocast(self.hardware):
                loss = objective.loss(self.forward, batch) / targets
            with _attention_kernels(self.hardware):  # gradient checkpointing repeats the forward pass
                self.scaler.scale(loss).backward()
            return loss.detach()

        self.model.train()
        if whole := batch_objective(objective):
            return self._whole_batch_gradient(whole, items, targets)
        losses = [loss for _, loss in self._in_micro_batches(items, backward)]
        return torch.stack(losses).sum() if losses else torch.zeros((), device=self.model.device)

    def _whole_batch_gradient(self, objective: BatchObjective, items: Sequence[Instance], targets: int) -> Tensor:
        """Give the gradient of the whole batch in the memory of one micro-batch (Gao et al., 2021, "GradCache").

        One pass computes the outputs. A second, with the same dropout, sends the loss's gradient back through each.
        """
        place = {id(item): i for i, item in enumerate(items)}

        def run(batch: list[Instance]) -> tuple[Tensor, np.ndarray]:
            with autocast(self.hardware):
                return objective.outputs(self.forward, batch), np.array([place[id(item)] for item in batch])

        def backward(outputs: Tensor, indices: np.ndarray) -> Tensor:
            loss = objective.batch_loss(outputs[to_device(indices.argsort(), outputs.device)], items) / targets
            with _attention_kernels(self.hardware):
                self.scaler.scale(loss).backward()
            return loss.detach()

        def first_pass(batch: list[Instance]) -> Tensor:
            outputs, indices = run(batch)
            return backward(outputs, indices) if len(batch) == len(items) else outputs.detach()

        def second_pass(gradients: Tensor, batch: list[Instance]) -> None:
            outputs, indices = run(batch)
            with _attention_kernels(self.hardware):
                outputs.backward(gradients[to_device(indices, outputs.device)])

        while True:
            torch.manual_seed(torch.initial_seed())
            splits, parts = zip(*self._in_micro_batches(items, first_pass), strict=True)
            if len(parts) == 1:  # the batch fitted, so that was its loss
                return parts[0]
            outputs = _in_order(splits, parts).requires_grad_()
            loss = backward(outputs, np.arange(len(items)))
            assert outputs.grad is not None
            max_tokens = self.max_tokens
            torch.manual_seed(torch.initial_seed())
            self._in_micro_batches(items, functools.partial(second_pass, outputs.grad))
            if self.max_tokens == max_tokens:  # otherwise memory ran out, and the passes had different dropout
                return loss

    def map(self, items: list[Instance], compute: Compute[Sequence[T]], stepwise: bool = False) -> list[T]:
        """Return one result for each item, in order. `compute` maps a micro-batch to its items' results."""
        results = self.evaluate(items, compute, stepwise)
        by_index = {i: value for indices, values in results for i, value in zip(indices.tolist(), values, strict=True)}
        return [by_index[i] for i in range(len(items))]

    def position_logits(self, items: list[Instance]) -> list[np.ndarray]:
        """Return a tagging or extractive QA model's logits for each item, as a (positions, outputs) array."""

        def compute(batch: list[Instance]) -> list[np.ndarray]:
            positions = [item.positions for item in batch]
            logits = self.forward.position_logits([item.inputs for item in batch], positions).float().cpu().numpy()
            return np.split(check_finite(logits), np.cumsum([*map(len, positions)])[:-1])

        return self.map(items, compute)

    def mean_loss(self, objective: Objective) -> float | None:
        """Return the mean loss per target, or None if there are no instances. The masks are the same on every call."""
        items = all_instances(objective)
        if not items:
            return None
        if whole := batch_objective(objective):
            splits, parts = zip(*self.evaluate(items, functools.partial(whole.outputs, self.forward)), strict=True)
            total = float(whole.batch_loss(_in_order(splits, parts), items))
        else:
            total = sum(
                float(loss) for _, loss in self.evaluate(items, functools.partial(objective.loss, self.forward))
            )
        if not math.isfinite(mean := total / count_targets(items)):
            raise Diverged(f"the held-out loss is {mean}; lower the learning rate")
        return mean

    def evaluate(self, items: list[Instance], compute: Compute[T], stepwise: bool = False) -> Results[T]:
        """Call `compute` on each micro-batch, in evaluation mode. Set `stepwise` if it generates token by token.

        Mixed precision is for training, and for weights that are held in 16 bits. Other models are evaluated in fp32,
        because bf16 rounds a logit near 100, as GPT-2's are, to a multiple of 0.5.
        """

        def compute_and_advance(batch: list[Instance]) -> T:
            advance(sum(len(item.inputs.ids) for item in batch))
            return compute(batch)

        self.model.eval()
        order = np.argsort([len(item.inputs.ids) for item in items], kind="stable")
        results = []
        total = sum(len(item.inputs.ids) for item in items)
        has_16_bit_weights = any(parameter.dtype in DTYPES.values() for parameter in self.model.parameters())
        hardware = self.hardware if has_16_bit_weights else replace(self.hardware, precision="fp32")
        with torch.no_grad(), autocast(hardware), progress_bar("evaluating", total) as advance:
            for start in range(0, len(order), EVALUATION_CHUNK):
                chunk = order[start : start + EVALUATION_CHUNK]
                computed = self._in_micro_batches([items[i] for i in chunk], compute_and_advance, stepwise)
                results += [(chunk[indices], value) for indices, value in computed]
        return results

    def _in_micro_batches(self, items: Sequence[Instance], compute: Compute[T], stepwise: bool = False) -> Results[T]:
        """Call `compute` on each micro-batch. If memory runs out, start the batch again with smaller ones."""
        lengths = [len(item.inputs.ids) for item in items]
        overhead = OVERHEAD_TOKENS[self.hardware.device]
        factor = STEPWISE_FACTOR if stepwise or self.forward.recurrent else 1
        while True:
            if self.forward.packs:
                splits = packed_micro_batches(lengths, self.max_tokens)
            else:
                splits = padded_micro_batches(lengths, factor * self.max_tokens, factor * overhead)
            if torch.is_grad_enabled():
                self.model.zero_grad(set_to_none=not self._reuses_gradient_buffers)
            try:
                return [(indices, compute([items[i] for i in indices])) for indices in splits]
            except RuntimeError as error:
                # MPS has no class of its own for this error.
                is_memory = isinstance(error, torch.OutOfMemoryError) or "MPS backend out of memory" in str(error)
                if not is_memory or len(splits) == len(items):
                    raise
            if torch.are_deterministic_algorithms_enabled():
                raise InputError(
                    "the device ran out of memory, and with `deterministic` the batch can't be split, since that "
                    "changes its rounding and dropout; set `gradient_checkpointing`, or leave it out"
                )
            torch.manual_seed(torch.initial_seed())  # the step's own seed, so the failed attempt leaves no trace
            largest = max(sum(lengths[i] for i in indices) for indices in splits)
            self.max_tokens = min(self.max_tokens, largest // factor) // 2
            log(f"Out of memory: retrying the same batch in micro-batches of {factor * self.max_tokens:,} tokens.")


@contextmanager
def autocast(hardware: Hardware) -> Iterator[None]:
    """Compute in the hardware's precision, with the attention kernels that suit it."""
    dtype = DTYPES.get(hardware.precision)
    with torch.autocast(hardware.device, dtype, enabled=dtype is not None), _attention_kernels(hardware):
        yield


def _attention_kernels(hardware: Hardware) -> AbstractContextManager[None]:
    """Leave out cuDNN, which plans anew for each shape, and a CPU's fused kernel, whose bf16 backward pass is slow."""
    if (hardware.device, hardware.precision) == ("cpu", "bf16") and torch.is_grad_enabled():
        return sdpa_kernel(SDPBackend.MATH)
    return sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])


def _in_order(splits: Sequence[np.ndarray], parts: Sequence[Tensor]) -> Tensor:
    """Join the outputs of micro-batches, in the order of their batch."""
    return torch.cat(list(parts))[to_device(np.concatenate(splits).argsort(), parts[0].device)]


def count_targets(items: Sequence[Instance]) -> int:
    return sum(len(item.targets) for item in items)
