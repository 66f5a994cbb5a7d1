"""An embedding table that holds only the rows of the tokens that a task uses."""

import numpy as np
import torch
from torch import Tensor, nn


# Weight decay would make the compact table inexact: it shrinks unused rows too, and this table leaves them unchanged.
# A setting for weight decay must therefore switch the table off (pass `used_ids=None` to `Pretrained.build`).
class CompactEmbedding(nn.Module):
    """A replacement for `nn.Embedding` that takes the same ids and returns the same vectors, but trains fewer rows.

    Adam without weight decay never changes a row whose gradient is always zero, so leaving those rows out changes no
    result. It saves their gradients, their optimiser state and their updates.
    """

    rows: Tensor  # (full vocabulary,): each id's row in `weight`
    sparse = False  # whether gradients are sparse, as in `nn.Embedding`

    def __init__(self, full: nn.Embedding, used_ids: np.ndarray) -> None:
        super().__init__()
        padding = [] if full.padding_idx is None else [full.padding_idx]
        self._ids = torch.from_numpy(np.union1d(used_ids, padding).astype(np.int64))
        self._full = full.weight.detach()
        self._full_padding = full.padding_idx
        self.weight = nn.Parameter(self._full[self._ids])
        rows = torch.full((full.num_embeddings,), len(self._ids))  # out of range, so an unexpected id fails
        rows[self._ids] = torch.arange(len(self._ids))
        self.register_buffer("rows", rows, persistent=False)
        self.padding_idx = int(rows[padding[0]]) if padding else None

    def forward(self, ids: Tensor) -> Tensor:
        return nn.functional.embedding(self.rows[ids], self.weight, self.padding_idx, sparse=self.sparse)

    def expanded(self) -> nn.Embedding:
        """Return the full table, with the trained rows written back into it."""
        weight = self._full.index_copy(0, self._ids, self.weight.detach().cpu())
        return nn.Embedding.from_pretrained(weight.to(self.weight.device), False, self._full_padding)
