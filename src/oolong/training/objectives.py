"""What a network is trained to do. An objective makes items and sums their loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from torch import Tensor
from torch.nn import functional

from oolong.models.forward import Forward
from oolong.models.tensors import to_device
from oolong.models.tokenizer import Tokenizer
from oolong.models.tokens import Encoded, Tokens


class Item(NamedTuple):
    inputs: Encoded
    targets: np.ndarray  # a batch's loss is the mean over all its targets
    positions: np.ndarray = np.zeros(0, np.int64)


class Objective(Protocol):
    def __len__(self) -> int: ...
    def items(self, rows: Sequence[int] | np.ndarray, rng: np.random.Generator) -> list[Item]: ...
    def loss(self, forward: Forward, items: Sequence[Item]) -> Tensor: ...


@dataclass(frozen=True)
class Labelling:
    """Classification for whole-number targets, regression for others."""

    tokens: Tokens
    targets: np.ndarray
    subset: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.tokens if self.subset is None else self.subset)

    def items(self, rows: Sequence[int] | np.ndarray, rng: np.random.Generator) -> list[Item]:
        chosen = rows if self.subset is None else self.subset[rows]
        return [Item(self.tokens[row], self.targets[row : row + 1]) for row in chosen]

    def loss(self, forward: Forward, items: Sequence[Item]) -> Tensor:
        logits = forward.sequence_logits([item.inputs for item in items]).float()
        targets = np.concatenate([item.targets for item in items])
        if targets.dtype.kind == "f":
            return functional.mse_loss(
                logits[:, 0], to_device(targets.astype(np.float32), logits.device), reduction="sum"
            )
        return functional.cross_entropy(logits, to_device(targets, logits.device), reduction="sum")


class TokenPrediction:
    """Items name the tokens to predict, and the positions that predict them."""

    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens

    def __len__(self) -> int:
        return len(self.tokens)

    def items(self, rows: Sequence[int] | np.ndarray, rng: np.random.Generator) -> list[Item]:
        raise NotImplementedError

    @staticmethod
    def loss(forward: Forward, items: Sequence[Item]) -> Tensor:
        logits = forward.token_logits([item.inputs for item in items], [item.positions for item in items])
        targets = to_device(np.concatenate([item.targets for item in items]), logits.device)
        return functional.cross_entropy(logits.float(), targets, reduction="sum")


class MaskedLM(TokenPrediction):
    """Of the chosen tokens, 80% become the mask, 10% a random token, and 10% stay."""

    def __init__(self, tokens: Tokens, tokenizer: Tokenizer, rate: float = 0.15) -> None:
        super().__init__(tokens)
        self.rate, self.mask_id = rate, tokenizer.mask_token_id
        ids = np.unique(list(tokenizer.get_vocab().values()))
        self.special = np.zeros(ids[-1] + 1, bool)
        self.special[tokenizer.all_special_ids] = True
        # A padding id in mid-sentence would move RoBERTa's positions.
        self.replacements = ids[~self.special[ids]]

    def items(self, rows: Sequence[int] | np.ndarray, rng: np.random.Generator) -> list[Item]:
        items = []
        for row in rows:
            ids, segments = self.tokens[row]
            positions = np.flatnonzero((rng.random(len(ids)) < self.rate) & ~self.special[ids])
            if len(positions):  # a line with no target adds nothing to the loss
                targets, draw = ids[positions], rng.random(len(positions))
                random = rng.choice(self.replacements, len(positions))
                ids[positions] = np.select([draw < 0.8, draw < 0.9], [self.mask_id, random], targets)
                items.append(Item(Encoded(ids, segments), targets, positions))
        return items


class CausalLM(TokenPrediction):
    """Each token but the first, from those before it."""

    def items(self, rows: Sequence[int] | np.ndarray, rng: np.random.Generator) -> list[Item]:
        examples = (self.tokens[row] for row in rows)
        return [
            Item(Encoded(ids[:-1], s[:-1]), ids[1:], np.arange(len(ids) - 1)) for ids, s in examples if len(ids) > 1
        ]
