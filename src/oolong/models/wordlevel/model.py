"""A word-level model as plain data."""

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
    kind: str  # scratch, vectors, cove or elmo
    words: list[str]  # those with a vector
    table: Tensor  # the words' vectors, or ELMo's characters'
    encoder: dict[str, Tensor] = field(default_factory=dict)
    width: int = 0  # of the encoder
    layers: int = 0

    @classmethod
    def blank(cls) -> "WordModel":
        return cls("scratch", [], torch.zeros(0, SCRATCH_WIDTH))

    @classmethod
    def of_vectors(cls, words: list[str], rows: np.ndarray) -> "WordModel":
        """Scaled to a standard deviation of 1, so that one learning rate suits any file."""
        return cls("vectors", words, torch.from_numpy(rows / (rows.std() or 1)))

    @classmethod
    def open(cls, folder: Path) -> "WordModel":
        about = read_description(folder)
        try:
            tensors = load_file(folder / WEIGHTS)
        except SafetensorError:
            raise InputError(f"{folder / WEIGHTS}: damaged; copy it again") from None
        return cls(about["kind"], about["words"], tensors.pop("table"), tensors, about["width"], about["layers"])

    def save(self, folder: Path) -> None:
        about = {"format": FORMAT, "kind": self.kind, "width": self.width, "layers": self.layers, "words": self.words}
        write_json(folder / DESCRIPTION, about, indent=None)
        save_file(self.encoder | {"table": self.table}, folder / WEIGHTS)

    def with_table(self, table: np.ndarray) -> "WordModel":
        return replace(self, table=torch.from_numpy(table))

    @cached_property
    def rows(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.words)}

    def entry(self, word: str) -> str:
        """The spelling under which a word is looked up: many files have lower case only."""
        return word.lower() if word not in self.rows and word.lower() in self.rows else word

    def vectors(self, words: list[str]) -> tuple[Tensor, Tensor]:
        """Each word's vector, or zeros, and whether it has one."""
        rows = torch.tensor([self.rows.get(self.entry(word), -1) for word in words], dtype=torch.int64)
        vectors = torch.zeros(len(words), self.table.shape[1])
        vectors[rows >= 0] = self.table[rows[rows >= 0]]
        return vectors, rows >= 0

    def reader(self, words: list[str]) -> nn.Module:
        """The pretrained encoder of CoVe or ELMo, for ids that name these words."""
        if self.kind == "cove":
            network: nn.Module = Cove(self.vectors(words)[0], self.width, self.layers)
            network.load_state_dict(self.encoder)
        else:
            network = Elmo(words, self.width, self.layers)
            network.load_state_dict(self.encoder | {"table": self.table})
        return network
