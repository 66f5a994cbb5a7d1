"""Train the new embeddings, with the rest of the model frozen, so that a translation gets its original's states."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from torch import Tensor, nn
from torch.nn import functional

from oolong.adaptation.request import BATCH_TOKENS, MAX_STEPS, Request
from oolong.adaptation.states import FrozenBody, States
from oolong.models.execution.device import to_device
from oolong.models.execution.forward import ForwardPass
from oolong.models.pretrained import Pretrained
from oolong.models.tokenization.tokens import Encoded
from oolong.parallel.links import padded
from oolong.training.config import Runtime, TrainConfig
from oolong.training.objective import Instance, Rows
from oolong.training.trainer import Trainer

EPOCHS = 2
RATE = 0.3  # Adagrad's, as a multiple of the standard deviation of the old embeddings
INITIAL_ACCUMULATOR = 1e-4  # keeps Adagrad's first step small for a row whose gradient is small
LOSS_SCALE = 0.01  # INITIAL_ACCUMULATOR is relative to this
OFFSET_WEIGHT = 0.3  # of the correction that all tokens share
FIRST_TOKEN_WEIGHT = 0.3  # in the loss; a classifier reads that token
CENTRE_SENTENCES = 100
CACHED_TOKENS = 200_000  # the most whose original states are kept for the next epoch


class LinkedPair(NamedTuple):
    """A translation and its original as token ids with special tokens, and each new token's link into the original."""

    new: np.ndarray
    old: np.ndarray
    positions: np.ndarray
    weights: np.ndarray


class CorrectedEmbeddings(nn.Module):
    """Fixed rows plus a trained correction, which tokens share through their character n-grams.

    So a rare form learns from its relatives. One part is shared by all tokens: it removes the constant offset between
    the two languages' states.
    """

    def __init__(self, start: Pretrained, seen: np.ndarray) -> None:
        super().__init__()
        self.rows = start.embeddings.numpy()
        size, width = self.rows.shape
        ngrams = TfidfVectorizer(analyzer="char", ngram_range=(3, 5), strip_accents="unicode", use_idf=False)
        shared = sparse.csr_array(ngrams.fit_transform(start.tokenizer.convert_ids_to_tokens(list(range(size)))))
        shared = shared[:, (shared[seen] > 0).sum(0) > 1]
        own = sparse.eye_array(size, format="csc")[:, seen]
        self.features = sparse.hstack([own, shared, np.full((size, 1), OFFSET_WEIGHT)], "csr", np.float32)
        self.weight = nn.Parameter(torch.zeros(self.features.shape[1], width))

    def forward(self, ids: np.ndarray) -> Tensor:
        on_device = functools.partial(to_device, device=self.weight.device)
        distinct, positions = np.unique(ids, return_inverse=True)
        features = self.features[distinct]
        sums = functional.embedding_bag(
            on_device(features.indices.astype(np.int64)),
            self.weight,
            offsets=on_device(features.indptr[:-1].astype(np.int64)),
            per_sample_weights=on_device(features.data),
            mode="sum",
            sparse=self.weight.is_cpu,  # a CPU is too slow to update every row in every step
        )
        return functional.embedding(on_device(positions.reshape(ids.shape)), on_device(self.rows[distinct]) + sums)


class Distillation:
    """The `Objective`. Each of its examples is a group of pairs of similar length, with about BATCH_TOKENS tokens."""

    def __init__(self, body: FrozenBody, embeddings: nn.Module, pairs: Sequence[LinkedPair], seed: int) -> None:
        self.body = body
        self.embeddings = embeddings
        self.pairs = pairs
        lengths = np.array([len(pair.new) for pair in pairs])
        order = np.argsort(lengths, kind="stable")
        group_numbers = np.cumsum(lengths[order]) // BATCH_TOKENS
        self.groups = np.split(order, np.flatnonzero(np.diff(group_numbers)) + 1)
        self._group_tokens = {number: lengths[group].sum() for group in self.groups for number in group}
        self._cache: dict[tuple[int, ...], States] = {}
        self._caches = sum(len(pair.old) for pair in pairs) <= CACHED_TOKENS
        sample = np.random.default_rng(seed).permutation(len(pairs))[:CENTRE_SENTENCES]
        originals = body.each([pairs[row].old for row in sample])
        device = body.runner.model.device
        self.centre = torch.stack([states.mean for states in originals]).mean(0).to(device)
        self.first_centre = torch.stack([states.tokens[0] for states in originals]).mean(0).to(device)

    def __len__(self) -> int:
        return len(self.groups)

    def items(self, rows: Rows, rng: np.random.Generator) -> list[Instance]:
        """Each token's target is given as the number of its pair, since the states are computed when needed."""
        sentences = {number: self.pairs[number].new for row in rows for number in self.groups[row]}
        return [Instance(Encoded(ids, np.zeros_like(ids)), np.full_like(ids, n)) for n, ids in sentences.items()]

    def loss(self, forward: ForwardPass, items: Sequence[Instance]) -> Tensor:
        numbers = tuple(item.targets[0] for item in items)
        batch = [self.pairs[number] for number in numbers]
        with torch.no_grad():
            targets = self._cache.get(numbers) or self.body.states([pair.old for pair in batch])
        if self._caches:
            self._cache[numbers] = targets
        states = self.body.states([pair.new for pair in batch], self.embeddings)
        device = states.tokens.device
        positions = to_device(padded([pair.positions for pair in batch], 0), device)
        linked = targets.tokens.take_along_dim(positions[:, :, None], dim=1)
        weights = to_device(padded([pair.weights / len(pair.new) for pair in batch], 0), device)
        losses = (
            _distance(states.mean, targets.mean, self.centre)
            + FIRST_TOKEN_WEIGHT * _distance(states.tokens[:, 0], targets.tokens[:, 0], self.first_centre)
            + (weights * _distance(states.tokens, linked, self.centre)).sum(1)
        )
        # A long sentence weighs more than a dictionary entry, but less than all its words would.
        sizes = np.sqrt([len(pair.new) for pair in batch], dtype=np.float32)
        loss = LOSS_SCALE * (losses * to_device(sizes, device)).sum()
        # Undo the runner's division by the number of tokens, or a small last group would weigh as much as a full one.
        return loss * int(self._group_tokens[numbers[0]])


def distil(
    original: Pretrained,
    start: Pretrained,
    pairs: Sequence[LinkedPair],
    request: Request,
    runtime: Runtime,
    deadline: float,
) -> tuple[Pretrained, list[float]]:
    """Return `start` with trained embeddings, and the losses. Training ends early at the `deadline`."""
    body = FrozenBody(original, runtime.hardware)
    embeddings = CorrectedEmbeddings(start, seen=np.unique(np.concatenate([pair.new for pair in pairs])))
    body.runner.model.add_module("new_embeddings", embeddings.to(runtime.hardware.device))
    objective = Distillation(body, embeddings, pairs, request.seed)
    steps = EPOCHS * len(objective)
    if request.minutes is None:
        steps = request.steps or min(steps, MAX_STEPS)
    rate = RATE * float(original.embeddings.std())
    trainer = Trainer(
        body.runner,
        objective,
        TrainConfig(steps, batch_size=1, learning_rate=rate, warmup=0, seed=request.seed, scheduler="constant"),
        runtime.checkpoint("distillation"),
        runtime.checkpoint_seconds,
        make_optimizer=functools.partial(torch.optim.Adagrad, initial_accumulator_value=INITIAL_ACCUMULATOR),
        clips_gradients=False,
    )
    with torch.sparse.check_sparse_tensor_invariants(False):
        trainer.run(deadline=deadline)
    table = embeddings(np.arange(start.token_count)).detach().cpu()
    return start.changed({start.embedding_name: table}), trainer.losses


def _distance(states: Tensor, targets: Tensor, centre: Tensor) -> Tensor:
    """Cosine distance around the original language's mean state, so that an offset from that mean costs too."""
    return 1 - functional.cosine_similarity(states - centre, targets - centre, dim=-1)
