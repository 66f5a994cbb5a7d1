"""Train the new embeddings, with the rest of the model frozen, so that a translation gets its original's states."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from torch import Tensor, nn
from torch.nn import functional

from oolong.adaptation.states import FrozenBody, States
from oolong.common.errors import Diverged
from oolong.common.hashing import derive_seed
from oolong.common.progress import log, progress_bar
from oolong.models.execution.device import to_device
from oolong.parallel.resources import BATCH_TOKENS
from oolong.training.checkpoint import load_checkpoint, save_checkpoint
from oolong.training.config import Runtime
from oolong.training.interruption import Interrupted, deferring_signals, stop_requested

RATE = 0.3  # Adagrad's, as a multiple of the standard deviation of the old embeddings
INITIAL_ACCUMULATOR = 1e-4  # keeps Adagrad's first step small for a row whose gradient is small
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

    def __init__(self, rows: Tensor, tokens: Sequence[str], seen: np.ndarray) -> None:
        super().__init__()
        ngrams = TfidfVectorizer(analyzer="char", ngram_range=(3, 5), strip_accents="unicode", use_idf=False)
        shared = sparse.csr_array(ngrams.fit_transform(tokens))
        own, offset = sparse.eye_array(len(rows), format="csc")[:, seen], np.full((len(rows), 1), OFFSET_WEIGHT)
        shared = shared[:, (shared[seen] > 0).sum(0) > 1]
        self.rows, self.features = rows, sparse.hstack([own, shared, offset], "csr", np.float32)
        self.weight = nn.Parameter(torch.zeros(self.features.shape[1], rows.shape[1]))

    def forward(self, ids: Tensor) -> Tensor:
        distinct, positions = ids.unique(return_inverse=True)
        features = self.features[distinct.numpy()]
        parts = (features.indices.astype(np.int64), features.indptr[:-1].astype(np.int64), features.data)
        indices, starts, weights = map(torch.from_numpy, parts)
        sums = functional.embedding_bag(
            indices, self.weight, starts, mode="sum", sparse=True, per_sample_weights=weights
        )
        return functional.embedding(positions, self.rows[distinct] + sums)

    @torch.no_grad()
    def table(self) -> Tensor:
        return self.forward(torch.arange(len(self.rows)))


class Distillation:
    """The training run. Step n always takes the same batch, so it can stop and resume."""

    def __init__(
        self, body: FrozenBody, old: Tensor, embeddings: CorrectedEmbeddings, pairs: Sequence[LinkedPair], seed: int
    ) -> None:
        self.body, self.old, self.embeddings, self.pairs, self.seed = body, old, embeddings, pairs, seed
        self.batches = _length_batches([len(pair.new) for pair in pairs])
        rate = RATE * float(old.std())
        self.optimizer = torch.optim.Adagrad([embeddings.weight], rate, initial_accumulator_value=INITIAL_ACCUMULATOR)
        self._cache: dict[int, States] = {}
        self._caches = sum(len(pair.old) for pair in pairs) <= CACHED_TOKENS
        states = self._original_states(np.random.default_rng(seed).permutation(len(pairs))[:CENTRE_SENTENCES])
        self.centre, self.first_centre = states.mean().mean(0), states.first().mean(0)

    def run(self, steps: int, deadline: float, runtime: Runtime) -> int:
        """Train for `steps`, or until `time.monotonic()` passes `deadline`. Return the number of steps taken."""
        checkpoint, saved_at = runtime.checkpoint("distillation"), time.monotonic()
        progress = load_checkpoint(checkpoint, self.optimizer) if checkpoint else None
        if step := int(progress["step"] if progress else 0):
            log(f"Resuming at step {step:,}.")
        with deferring_signals(), progress_bar("distilling", steps, step) as advance:
            while step < steps and time.monotonic() < deadline:
                self.update(step)
                step += 1
                if checkpoint and (stop_requested.is_set() or time.monotonic() - saved_at > runtime.checkpoint_seconds):
                    save_checkpoint(checkpoint, self.optimizer, {"step": step})
                    saved_at = time.monotonic()
                if stop_requested.is_set():
                    raise Interrupted
                advance(1)
        return step

    def update(self, step: int) -> None:
        epoch, place = divmod(step, len(self.batches))
        number = np.random.default_rng(derive_seed(self.seed, "batches", epoch)).permutation(len(self.batches))[place]
        batch = [self.pairs[row] for row in self.batches[number]]
        targets = self._cache.get(number) or self._original_states(self.batches[number])
        if self._caches:
            self._cache[number] = targets
        states = self.body.states(self.embeddings, [pair.new for pair in batch])
        positions = [pair.positions + start for pair, start in zip(batch, targets.starts, strict=True)]
        linked = targets.at(np.concatenate(positions))
        weights = to_device(np.concatenate([pair.weights for pair in batch]), linked.device)
        losses = (
            _distance(states.mean(), targets.mean(), self.centre)
            + FIRST_TOKEN_WEIGHT * _distance(states.first(), targets.first(), self.first_centre)
            + states.mean(weights * _distance(states.tokens, linked, self.centre))
        )
        # A long sentence weighs more than a dictionary entry, but less than all its words would.
        loss = losses @ to_device(np.sqrt(states.lengths, dtype=np.float32), linked.device) / 100
        if not loss.isfinite():
            raise Diverged(f"the loss became {loss.item()} at step {step + 1}; use --steps 0 to skip distillation")
        self.optimizer.zero_grad()
        loss.backward()
        with torch.sparse.check_sparse_tensor_invariants(False):
            self.optimizer.step()

    @torch.no_grad()
    def _original_states(self, rows: np.ndarray) -> States:
        return self.body.states(self.old.__getitem__, [self.pairs[row].old for row in rows])


def _length_batches(lengths: Sequence[int]) -> list[np.ndarray]:
    """Group the indices into batches of similar length, with about BATCH_TOKENS tokens each."""
    order = np.argsort(lengths, kind="stable")
    groups = np.cumsum(np.asarray(lengths)[order]) // BATCH_TOKENS
    return np.split(order, np.flatnonzero(np.diff(groups)) + 1)


def _distance(states: Tensor, targets: Tensor, centre: Tensor) -> Tensor:
    """Cosine distance around the original language's mean state, so that an offset from that mean costs too."""
    return 1 - functional.cosine_similarity(states - centre, targets - centre, dim=-1)
