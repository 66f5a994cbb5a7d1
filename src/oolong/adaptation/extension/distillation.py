"""Train a `Mixture`, with the rest of the model frozen, so that a translation gets its original's states."""

import functools
import itertools
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from oolong.adaptation.extension.links import Example, Links
from oolong.adaptation.extension.mixture import Evidence, Mixture
from oolong.adaptation.request import BATCH_TOKENS
from oolong.adaptation.states import FrozenBody, States
from oolong.models.execution.device import to_device
from oolong.models.execution.forward import ForwardPass
from oolong.models.tokenization.tokens import Encoded
from oolong.parallel.links import padded
from oolong.training.config import Runtime, TrainConfig
from oolong.training.objective import Instance, Rows
from oolong.training.trainer import Trainer

RATE = 0.5  # Adagrad's, as a multiple of the standard deviation of the old embeddings
WARMUP = 0.05
INITIAL_ACCUMULATOR = 1e-4  # keeps Adagrad's first step small for a row whose gradient is small
LOSS_SCALE = 0.01  # INITIAL_ACCUMULATOR is relative to this
FIRST_TOKEN_WEIGHT = 0.3  # in the loss; a classifier reads that token
HIDDEN_SHARE = 0.3  # how often the links of a rare token are hidden
CENTRE_SENTENCES = 100
CACHED_TOKENS = 200_000  # the most whose original states are kept for the next epoch


class Distillation:
    """The `Objective`. Each of its examples is a group of sentences of similar length, with about BATCH_TOKENS tokens.

    A sentence is read without the links that came from itself, and with some others hidden. So the gates and the
    neutral row are fitted as if to new text.
    """

    def __init__(self, body: FrozenBody, mixture: Mixture, links: Links | None, examples: Sequence[Example]) -> None:
        self.body = body
        self.mixture = mixture
        self.links = links
        self.examples = examples
        lengths = np.array([len(example.new) for example in examples])
        order = np.argsort(lengths, kind="stable")
        group_numbers = np.cumsum(lengths[order]) // BATCH_TOKENS
        self.groups = np.split(order, np.flatnonzero(np.diff(group_numbers)) + 1)
        self._group_tokens = {number: lengths[group].sum() for group in self.groups for number in group}
        self._draws: dict[int, np.ndarray] = {}  # a random number for each token of this step's sentences
        self._cache: dict[tuple[int, ...], States] = {}
        self._caches = lengths.sum() <= CACHED_TOKENS
        self._used = np.unique(np.concatenate([example.new for example in examples]))
        self._evidence = mixture.evidence(self._used)
        states = body.each([example.old for example in examples[:CENTRE_SENTENCES]])
        device = body.runner.model.device
        self.centre = torch.stack([each.mean for each in states]).mean(0).to(device)
        self.first_centre = torch.stack([each.tokens[0] for each in states]).mean(0).to(device)

    def __len__(self) -> int:
        return len(self.groups)

    def items(self, rows: Rows, rng: np.random.Generator) -> list[Instance]:
        """Each token's target is given as the number of its sentence, since the states are computed when needed."""
        sentences = {number: self.examples[number].new for row in rows for number in self.groups[row]}
        self._draws = {number: rng.random(len(ids)) for number, ids in sentences.items()}
        return [Instance(Encoded(ids, np.zeros_like(ids)), np.full_like(ids, n)) for n, ids in sentences.items()]

    def loss(self, forward: ForwardPass, items: Sequence[Instance]) -> Tensor:
        numbers = tuple(item.targets[0] for item in items)
        batch = [self.examples[number] for number in numbers]
        rows = self._rows(numbers)
        starts = np.cumsum([0, *(len(example.new) for example in batch)])
        places = [np.arange(start, end) for start, end in itertools.pairwise(starts)]
        states = self.body.states(places, lambda place: rows[to_device(place, rows.device)])
        with torch.autocast(rows.device.type, enabled=False):
            losses = self._losses(numbers, states)
        # A long sentence weighs more than a short one, but less than all its words would.
        sizes = np.sqrt([len(example.new) for example in batch], dtype=np.float32)
        loss = LOSS_SCALE * (losses * to_device(sizes, rows.device)).sum()
        # Undo the runner's division by the number of tokens, or a small last group would weigh as much as a full one.
        return loss * int(self._group_tokens[numbers[0]])

    def _rows(self, numbers: Sequence[int]) -> Tensor:
        """Return the embedding of each token of these sentences, one sentence after another."""
        batch = [self.examples[number] for number in numbers]
        ids = np.concatenate([example.new for example in batch])
        places = np.searchsorted(self._used, ids)
        evidence = Evidence(*(field[places] for field in self._evidence))
        if self.links:
            draws = np.concatenate([self._draws[number] for number in numbers])
            rare, estimate = self.links.without(batch, draws, HIDDEN_SHARE)
            column = [each.name for each in self.mixture.estimates].index(estimate.name)
            for field, values in zip(evidence, self.mixture.evidence_of(estimate, np.arange(len(rare))), strict=True):
                field[rare, column] = values
        rows: Tensor = self.mixture(ids, evidence)
        return rows

    def _losses(self, numbers: tuple[int, ...], states: States) -> Tensor:
        batch = [self.examples[number] for number in numbers]
        with torch.no_grad():
            targets = self._cache.get(numbers) or self.body.states([each.old for each in batch])
        if self._caches:
            self._cache[numbers] = targets
        losses = _distance(states.mean, targets.mean, self.centre)
        losses = losses + FIRST_TOKEN_WEIGHT * _distance(states.tokens[:, 0], targets.tokens[:, 0], self.first_centre)
        best = [_best_links(example) for example in batch]
        device = states.tokens.device
        positions = to_device(padded([positions for positions, _ in best], 0), device)
        weights = to_device(padded([weights / len(weights) for _, weights in best], 0), device)
        linked = targets.tokens.take_along_dim(positions[:, :, None], dim=1)
        return losses + (weights * _distance(states.tokens, linked, self.centre)).sum(1)


def distil(objective: Distillation, steps: int, seed: int, runtime: Runtime, name: str, deadline: float) -> list[float]:
    """Train the objective's mixture, and return the losses. Training ends early at the `deadline`."""
    runner = objective.body.runner
    mixture = objective.mixture
    runner.model.add_module("new_embeddings", mixture.to(runtime.hardware.device))
    trainer = Trainer(
        runner,
        objective,
        TrainConfig(steps, 1, RATE * mixture.spread, WARMUP, seed, scheduler="cosine"),
        runtime.checkpoint(name),
        runtime.checkpoint_seconds,
        make_optimizer=functools.partial(torch.optim.Adagrad, initial_accumulator_value=INITIAL_ACCUMULATOR),
        clips_gradients=False,
    )
    with torch.sparse.check_sparse_tensor_invariants(False):
        trainer.run(deadline=deadline)
    return trainer.losses


def _best_links(example: Example) -> tuple[np.ndarray, np.ndarray]:
    if example.positions is None or example.weights is None:
        return np.zeros_like(example.new), np.zeros(len(example.new), np.float32)
    return example.positions[:, 0], example.weights[:, 0]


def _distance(states: Tensor, targets: Tensor, centre: Tensor) -> Tensor:
    """Cosine distance around the original language's mean state, so that an offset from that mean costs too."""
    return 1 - functional.cosine_similarity(states - centre, targets - centre, dim=-1)
