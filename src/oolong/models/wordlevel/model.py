"""`WordModel`: a word-level model as plain data."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from oolong.common.errors import InputError
from oolong.common.files import write_json
from oolong.models.wordlevel.cove import Cove
from oolong.models.wordlevel.elmo import Elmo
from oolong.models.wordlevel.files import DESCRIPTION, FORMAT, WEIGHTS, read_description

SCRATCH_WIDTH = 100


@dataclass(frozen=True)
class WordModel:
    """Word vectors, the weights of an LSTM encoder, or both."""

    kind: str  # scratch, vectors, cove or elmo
    words: list[str]  # the words that have a vector
    table: Tensor  # the word vectors, or ELMo's character embeddings
    encoder: dict[str, Tensor] = field(default_factory=dict)  # the state dict of CoVe or ELMo
    width: int = 0  # the encoder's hidden size
    layers: int = 0

    @classmethod
    def blank(cls) -> "WordModel":
        """Return a model with no vectors, for training from scratch."""
        return cls("scratch", [], torch.zeros(0, SCRATCH_WIDTH))

    @classmethod
    def of_vectors(cls, words: list[str], rows: np.ndarray) -> "WordModel":
        """Wrap word vectors, scaled to a standard deviation of 1 so that one learning rate suits any file."""
        return cls("vectors", words, torch.from_numpy(rows / (rows.std() or 1)))

    @classmethod
    def open(cls, folder: Path) -> "WordModel":
        meta = read_description(folder)
        try:
            tensors = load_file(folder / WEIGHTS)
        except SafetensorError:
            raise InputError(f"{folder / WEIGHTS}: the file is damaged; copy it again") from None
        return cls(meta["kind"], meta["words"], tensors.pop("table"), tensors, meta["width"], meta["layers"])

    def save(self, folder: Path) -> None:
        meta = {"format": FORMAT, "kind": self.kind, "width": self.width, "layers": self.layers, "words": self.words}
        write_json(folder / DESCRIPTION, meta, indent=None)
        save_file(self.encoder | {"table": self.table}, folder / WEIGHTS)

    def with_table(self, table: np.ndarray) -> "WordModel":
        return replace(self, table=torch.from_numpy(table))

    @cached_property
    def rows(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.words)}

    def lookup_form(self, word: str) -> str:
        """Return the spelling to look a word up by. It falls back to lower case, which is all that many files have."""
        return word.lower() if word not in self.rows and word.lower() in self.rows else word

    def vectors(self, words: list[str]) -> tuple[Tensor, Tensor]:
        """Return the words' vectors (words, width), with zeros for unknown words, and a mask (words,) of known ones."""
        rows = torch.tensor([self.rows.get(self.lookup_form(word), -1) for word in words], dtype=torch.int64)
        vectors = torch.zeros(len(words), self.table.shape[1])
        vectors[rows >= 0] = self.table[rows[rows >= 0]]
        return vectors, rows >= 0

    def build_encoder(self, words: list[str]) -> nn.Module:
        """Build the pretrained CoVe or ELMo encoder, in which id i stands for `words[i]`."""
        if self.kind == "cove":
            network: nn.Module = Cove(self.vectors(words)[0], self.width, self.layers)
            network.load_state_dict(self.encoder)
        else:
            network = Elmo(words, self.width, self.layers)
            network.load_state_dict(self.encoder | {"table": self.table})
        return network
