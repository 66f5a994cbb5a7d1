"""What a network is trained to do. An objective makes items and sums their loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
from torch import Tensor
from torch.nn import functional

from oolong.models.forward import Forward
from oolong.models.prompts import with_answer
from oolong.models.tensors import to_device
from oolong.models.tokenizer import Tokenizer, end_ids
from oolong.models.tokens import Encoded, Tokens

if TYPE_CHECKING:
    from oolong.training.runner import Runner

Rows = Sequence[int] | np.ndarray
MEAN_SPAN = 3
SENTINELS = 100


class Diverged(Exception):
    """The loss or the outputs stopped being finite, so there is no score to give."""


class Item(NamedTuple):
    inputs: Encoded
    targets: np.ndarray  # a batch's loss is the mean over all its targets
    positions: np.ndarray = np.zeros(0, np.int64)


class Objective(Protocol):
    def __len__(self) -> int: ...
    def items(self, rows: Rows, rng: np.random.Generator) -> list[Item]: ...
    def loss(self, forward: Forward, items: Sequence[Item]) -> Tensor: ...


def all_items(objective: Objective) -> list[Item]:
    """With the same masks on every call."""
    return objective.items(range(len(objective)), np.random.default_rng(0))


def finite(logits: np.ndarray) -> np.ndarray:
    if not np.isfinite(logits).all():
        raise Diverged(
            "the model's outputs are not finite; lower the learning rate, or under fp16 set `precision: fp32`"
        )
    return logits


@dataclass(frozen=True)
class Subset:
    whole: Objective
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def items(self, rows: Rows, rng: np.random.Generator) -> list[Item]:
        return self.whole.items(self.rows[rows], rng)

    def loss(self, forward: Forward, items: Sequence[Item]) -> Tensor:
        return self.whole.loss(forward, items)


@dataclass(frozen=True)
class Labelling:
    """Classification for whole-number targets, regression for others."""

    tokens: Tokens
    targets: np.ndarray

    def __len__(self) -> int:
        return len(self.tokens)

    def items(self, rows: Rows, rng: np.random.Generator) -> list[Item]:
        return [Item(self.tokens[row], self.targets[row : row + 1]) for row in rows]

    def predict(self, runner: "Runner") -> np.ndarray:
        """The logits of each example."""

        def logits(part: list[Item]) -> list[np.ndarray]:
            return list(runner.forward.sequence_logits([item.inputs for item in part]).float().cpu().numpy())

        return finite(np.stack(runner.each(all_items(self), logits)))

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

    def items(self, rows: Rows, rng: np.random.Generator) -> list[Item]:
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

    def items(self, rows: Rows, rng: np.random.Generator) -> list[Item]:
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

    def items(self, rows: Rows, rng: np.random.Generator) -> list[Item]:
        examples = (self.tokens[row] for row in rows)
        return [
            Item(Encoded(ids[:-1], s[:-1]), ids[1:], np.arange(len(ids) - 1)) for ids, s in examples if len(ids) > 1
        ]


class SpanCorruption(TokenPrediction):
    """T5's objective: spans are replaced by sentinels, and the decoder writes each sentinel and its span."""

    def __init__(self, tokens: Tokens, tokenizer: Tokenizer, decoder_start: int, rate: float = 0.15) -> None:
        super().__init__(tokens)
        self.rate, self.decoder_start, ends = rate, decoder_start, end_ids(tokenizer)
        self.end, self.frame = ends["eos"], [ends[role] for role in ("bos", "eos") if role in ends]
        vocabulary = tokenizer.get_vocab()
        own = [vocabulary[name] for i in range(SENTINELS) if (name := f"<extra_id_{i}>") in vocabulary]
        # A tokenizer that has none gives up its last ordinary tokens.
        self.sentinels = own or sorted(set(vocabulary.values()) - set(tokenizer.all_special_ids))[::-1][:SENTINELS]

    def items(self, rows: Rows, rng: np.random.Generator) -> list[Item]:
        items = []
        for row in rows:
            ids = self.tokens[row].ids
            if len(ids := ids[~np.isin(ids, self.frame)]) < 2:
                continue
            hidden = int(np.clip(round(len(ids) * self.rate), 1, len(ids) - 1))
            spans = int(np.clip(round(hidden / MEAN_SPAN), 1, min(len(ids) - hidden, len(self.sentinels))))
            lengths = np.column_stack([_partition(total, spans, rng) for total in (len(ids) - hidden, hidden)])
            parts = [part.tolist() for part in np.split(ids, lengths.cumsum()[:-1])]
            read = [id for kept, mark in zip(parts[::2], self.sentinels, strict=False) for id in (*kept, mark)]
            answer = [id for span, mark in zip(parts[1::2], self.sentinels, strict=False) for id in (mark, *span)]
            inputs, positions = with_answer([*read, self.end], [*answer, self.end], self.decoder_start)
            items.append(Item(inputs, np.array([*answer, self.end]), positions))
        return items


def _partition(total: int, parts: int, rng: np.random.Generator) -> np.ndarray:
    """Random lengths of one or more that add up to `total`."""
    cuts = np.sort(rng.choice(total - 1, parts - 1, replace=False)) + 1
    return np.diff([0, *cuts, total])
