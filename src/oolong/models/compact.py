"""An embedding table cut down to the tokens that a task uses."""

import numpy as np
import torch
from torch import Tensor, nn


class CompactEmbedding(nn.Module):
    """Takes the full table's ids and gives its vectors.

    Adam without weight decay never moves a row whose gradient is always zero, so leaving
    those rows out changes no result. It saves their gradient, their optimiser state and their update.
    """

    rows: Tensor
    sparse = False

    def __init__(self, full: nn.Embedding, used_ids: np.ndarray) -> None:
        super().__init__()
        padding = [] if full.padding_idx is None else [full.padding_idx]
        self._ids = torch.from_numpy(np.union1d(used_ids, padding).astype(np.int64))
        self._full, self._full_padding = full.weight.detach(), full.padding_idx
        self.weight = nn.Parameter(self._full[self._ids])
        rows = torch.full((full.num_embeddings,), len(self._ids))  # any other id is out of range
        rows[self._ids] = torch.arange(len(self._ids))
        self.register_buffer("rows", rows, persistent=False)
        self.padding_idx = int(rows[padding[0]]) if padding else None

    def forward(self, ids: Tensor) -> Tensor:
        return nn.functional.embedding(self.rows[ids], self.weight, self.padding_idx, sparse=self.sparse)

    def expanded(self) -> nn.Embedding:
        weight = self._full.index_copy(0, self._ids, self.weight.detach().cpu())
        return nn.Embedding.from_pretrained(weight.to(self.weight.device), False, self._full_padding)
