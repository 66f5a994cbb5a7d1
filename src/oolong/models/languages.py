"""Reading another language with a fine-tuned network, by replacing its word embeddings."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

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


def save_language(adapted: Pretrained, folder: Path) -> None:
    """Write an adapted model's tokenizer and word embeddings."""
    save_tokenizer(adapted.tokenizer, folder)
    save_file({"weight": adapted.embeddings.contiguous()}, folder / EMBEDDINGS)


def load_embeddings(folder: Path) -> Tensor:
    return load_file(folder / EMBEDDINGS)["weight"]
