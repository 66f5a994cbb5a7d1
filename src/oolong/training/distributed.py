"""Data-parallel training: several processes train one model, each on its share of every batch."""

import os
from collections.abc import Sequence

import torch
from torch import Tensor

from oolong.training.objective import Instance


class ProcessGroup:
    """Joins, through accelerate, the group of processes that the environment variables describe."""

    def __init__(self, device: str) -> None:
        from accelerate import PartialState
        from accelerate.utils import check_cuda_p2p_ib_support

        if device == "cuda" and not check_cuda_p2p_ib_support():  # as `accelerate launch` would
            os.environ.update(NCCL_P2P_DISABLE="1", NCCL_IB_DISABLE="1")
        state = PartialState(cpu=device == "cpu")
        self.rank: int = state.process_index
        self.size: int = state.num_processes

    def share(self, items: Sequence[Instance]) -> list[Instance]:
        """Return this process's items. They are assigned in turn by length, so that all shares take about as long."""
        return sorted(items, key=lambda item: len(item.inputs.ids))[self.rank :: self.size]

    def all_reduce(self, parameters: Sequence[Tensor], loss: Tensor) -> Tensor:
        """Sum the gradients over all processes, and return the summed loss.

        DistributedDataParallel is not used because it needs every process to run the same number of micro-batches.
        """
        from accelerate.utils import reduce

        gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]
        flat = reduce(torch.cat([tensor.flatten() for tensor in (*gradients, loss)]), "sum")
        *sums, total = flat.split([parameter.numel() for parameter in parameters] + [1])
        for parameter, summed in zip(parameters, sums, strict=True):
            parameter.grad = summed.view_as(parameter)
        return torch.as_tensor(total[0].clone())
