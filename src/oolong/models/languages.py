"""Reading other languages with one network, by replacing its word embeddings."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from oolong.models.architecture import Network
from oolong.models.pretrained import Pretrained
from oolong.models.saving import save_tokenizer

EMBEDDINGS = "embeddings.safetensors"


@contextmanager
def using_embeddings(network: Network, table: Tensor | None) -> Iterator[None]:
    """Within the block, the network looks its tokens up in `table`. With None, it is unchanged."""
    if table is None:
        yield
        return
    own = network.get_input_embeddings()
    network.set_input_embeddings(nn.Embedding.from_pretrained(table.to(network.device)))
    try:
        yield
    finally:
        network.set_input_embeddings(own)


class JointEmbeddings:
    """One table for batches that mix languages: the model's own rows, and then the others that the text needs.

    Two languages give one id different rows, so such tokens get new ids. The rest keep theirs, as special tokens must.
    """

    def __init__(self, own: Tensor) -> None:
        self.own = own
        self.added: list[Tensor] = []

    @property
    def table(self) -> Tensor:
        return torch.cat([self.own, *self.added])

    def add(self, ids: np.ndarray, embeddings: Tensor) -> np.ndarray:
        """Return the ids in `table` of some ids of a language's `embeddings`."""
        used, positions = np.unique(ids, return_inverse=True)
        rows = embeddings[used.astype(np.int64)]
        old = used[used < len(self.own)].astype(np.int64)
        is_new = np.ones(len(used), bool)
        is_new[: len(old)] = (rows[: len(old)] != self.own[old]).any(1).numpy()
        used[is_new] = len(self.own) + sum(map(len, self.added)) + np.arange(is_new.sum())
        self.added.append(rows[is_new])
        return used[positions]


def save_language(adapted: Pretrained, folder: Path) -> None:
    """Write an adapted model's tokenizer and word embeddings."""
    save_tokenizer(adapted.tokenizer, folder)
    save_file({"weight": adapted.embeddings.contiguous()}, folder / EMBEDDINGS)


def load_embeddings(folder: Path) -> Tensor:
    return load_file(folder / EMBEDDINGS)["weight"]
