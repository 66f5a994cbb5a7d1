"""`Donor`: a multilingual model, of which only the tokenizer and the input embeddings are read."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from oolong.common.errors import InputError, Unreachable, first_line
from oolong.common.hub_errors import is_not_found
from oolong.models.location import Location, locate
from oolong.models.tokenization.tokenizer import Tokenizer, TokenizerSource, vocabulary_size

if TYPE_CHECKING:
    from torch import Tensor

RECOMMENDED = "sentence-transformers/LaBSE"
_INPUT_TABLE = re.compile(r"embed|wte|shared")
_WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)


@dataclass(frozen=True)
class Donor:
    location: Location

    @classmethod
    def find(cls, name: str, base: Path) -> "Donor":
        """Locate a donor and download its files, so that a job can read them without a connection."""
        location = locate(name, base)
        if not location.is_local:
            _download_weights(location)
        if not location.weight_files():
            raise InputError(f"{location.name}: the donor has no weights; write them with `save_pretrained`")
        donor = cls(location)
        if not donor.tokenizer.is_fast:
            raise InputError(f"{location.name}: a donor's tokenizer needs a tokenizer.json; choose another donor")
        return donor

    @property
    def tokenizer(self) -> Tokenizer:
        return TokenizerSource(self.location).load()

    def embeddings(self) -> "Tensor":
        """Return the table, memory-mapped and in its own dtype. The donor's architecture doesn't matter."""
        from oolong.models.loading import file_tensors

        self.location.check_unchanged()
        size = vocabulary_size(self.tokenizer)
        tensors = file_tensors(self.location, "cpu")
        names = [name for name, value in tensors.items() if value.ndim == 2 and len(value) >= size]
        names = [name for name in names if _INPUT_TABLE.search(name) and not re.search("position|_out", name)]
        if not names:
            raise InputError(f"{self.location.name}: it has no table of embeddings for its {size:,} tokens")
        return tensors[min(names, key=lambda name: (len(tensors[name]), len(name)))]


def _download_weights(location: Location) -> None:
    """Download the first kind of weights that a hub model has, unless they are cached."""
    for name in _WEIGHT_FILES:
        if not location.weight_files():
            _download(location, name)
    for shard in location.weight_files():
        if not shard.exists():
            _download(location, shard.name)


def _download(location: Location, name: str) -> None:
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download(location.name, name, revision=location.revision)
    except Exception as error:  # the hub client passes on the errors of several HTTP libraries
        if not is_not_found(error):
            raise Unreachable(f"{location.name}: {name} can't be downloaded ({first_line(error):.100})") from None
