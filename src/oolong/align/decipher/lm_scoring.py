"""LM scoring: the frozen model predicts uncertain types from their contexts, in the text as deciphered so far."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from oolong.models.pretrained import Pretrained
from oolong.models.soft_embeddings import SoftEmbeddingLM
from oolong.models.tokenization.tokens import Encoded, Tokens
from oolong.training.hardware import Hardware
from oolong.training.objective import Instance
from oolong.training.runner import MicroBatchRunner, autocast

WINDOW = 24  # tokens
MASKS = 5  # in a window
MAX_WINDOWS = 50_000  # in the pool that queries are selected from
WINDOWS_AT_ONCE = 100  # selected before the priorities are recomputed
CHECK_WINDOWS = 60  # of the source, for `beats_unigram`
SAMPLE_EVERY = 10  # one prediction in so many is kept, to estimate the model's marginal distribution
SAMPLE_SIZE = 1500  # the most of those that are used


class LMScorer:
    """Accumulates, for each target type, the model's final hidden states at the positions where it was queried.

    A query asks the model to predict one position of a window of the target text. Logits are linear in the state, so
    a type's mean state gives its mean logits, and no (queries, tokens) matrix is needed.
    """

    def __init__(self, model: Pretrained, lm: SoftEmbeddingLM, text: Tokens, hardware: Hardware) -> None:
        self.model = model
        self.lm = lm
        self.counts = text.counts()
        self.output_rows = lm.output_rows.cpu()
        self.bias = lm.bias.cpu()
        self.runner = MicroBatchRunner(lm.forward, hardware)
        self.rng = np.random.default_rng(0)
        offsets = text.chunked(WINDOW).offsets
        pool = self.rng.permutation(len(offsets) - 1)[:MAX_WINDOWS]
        positions = offsets[pool, None] + np.arange(WINDOW)
        self.valid = positions < offsets[pool + 1, None]  # (windows, WINDOW); false at padding
        self.windows = text.ids[np.where(self.valid, positions, 0)]
        self.unqueried = self.valid.copy()
        self.query_counts = np.zeros(len(self.counts))  # (types,)
        self.state_sums = torch.zeros(len(self.counts), self.output_rows.shape[1])  # (types, hidden)
        self._sample: list[Tensor] = []

    def query(self, mixtures: sparse.csr_array, confidence: np.ndarray, token_budget: int) -> None:
        """Run the model on about `token_budget` tokens, selected to resolve the most uncertainty.

        Each type is embedded by its row of `mixtures` (types, tokens). `confidence` (types,) is its highest posterior.
        """
        embeddings = mixtures @ self.model.embeddings[: mixtures.shape[1]].numpy()
        self.lm.set_extra_rows(torch.from_numpy(embeddings))
        # A position's clarity is the weighted confidence of the two tokens on each side of it.
        known = np.pad(np.where(self.valid, confidence[self.windows], 0.3), ((0, 0), (2, 2)), constant_values=0.3)
        clarity = (0.2 + known[:, :-4] + 2 * known[:, 1:-3] + 2 * known[:, 3:-1] + known[:, 4:]).astype(np.float32)
        uncertainty = np.minimum(self.counts, 300) * (1.02 - confidence)

        instances: list[Instance] = []
        while token_budget > 0 and (selected := self._select(uncertainty, clarity)):
            instances += selected
            token_budget -= sum(len(instance.inputs.ids) for instance in selected)

        types, states = self._run(instances)
        self.state_sums.index_add_(0, types, states)
        self._sample.append(states[::SAMPLE_EVERY].clone())

    def beats_unigram(self, source: Tokens) -> bool:
        """Return whether the model, queried in this way, predicts the source better than its unigram frequencies do.

        ALBERT doesn't: given several masks, it makes the same prediction at all of them.
        """
        windows = list(source.chunked(WINDOW).passages())
        sample = windows[:: max(len(windows) // CHECK_WINDOWS, 1)]
        tokens, states = self._run([self._instance(ids, np.arange(len(ids))[::-MASKS][::-1], 0) for ids in sample])
        loss = torch.nn.functional.cross_entropy(self.logits(states), tokens)
        return bool(loss < -np.log(source.counts()[tokens] / len(source.ids)).mean())

    def logits(self, states: Tensor) -> Tensor:
        """Apply the output layer: (n, hidden) to (n, tokens)."""
        return torch.addmm(self.bias, states, self.output_rows.T)

    def summary(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return each type's mean state (types, hidden), and each token's mean logit and log marginal (tokens,).

        A type that was never queried gets the average of the other types' mean states.
        """
        counts = torch.from_numpy(self.query_counts).float()
        means = self.state_sums / counts.clamp(min=1)[:, None]
        means[counts == 0] = average = means[counts > 0].mean(0)
        sample = torch.cat(self._sample)
        sample = sample[:: -(-len(sample) // SAMPLE_SIZE)]
        total = torch.stack([self.logits(states).softmax(1).sum(0) for states in sample.split(128)]).sum(0)
        return means, self.logits(average[None])[0], (total / len(sample) + 1e-9).log()

    def _run(self, instances: list[Instance]) -> tuple[Tensor, Tensor]:
        """Return the id at each queried position (queries,), and the model's state there (queries, hidden)."""

        def forward(batch: list[Instance]) -> Tensor:
            with autocast(self.runner.hardware):  # these states only guide a search, so speed matters more
                return self.lm.states([item.inputs for item in batch], [item.positions for item in batch]).cpu()

        batches = self.runner.evaluate(instances, forward)
        ids = np.concatenate([np.zeros(0, int), *(instances[i].targets for indices, _ in batches for i in indices)])
        return torch.from_numpy(ids), torch.cat([self.state_sums[:0], *(states.float() for _, states in batches)])

    def _select(self, uncertainty: np.ndarray, clarity: np.ndarray) -> list[Instance]:
        """Select the next windows to run, and count their queries as made.

        A position gains most if its type is uncertain (types,), has had few queries, and has a clear context
        (windows, WINDOW). Windows are ranked by their gain per token.
        """
        gain = (uncertainty / (self.query_counts + 2) ** 2).astype(np.float32)[self.windows] * clarity * self.unqueried
        queried = gain > 0
        if not self.model.causal:  # it predicts only at masks, and adjacent masks hide each other's context
            padded = np.pad(gain, ((0, 0), (1, 1)))
            gain *= (gain > padded[:, :-2]) & (gain >= padded[:, 2:])
            queried = (gain > 0) & (gain >= np.partition(gain, -MASKS)[:, -MASKS, None])
        # Noise keeps one uncertain type from filling all the windows.
        priority = (gain * queried).sum(1) / (self.valid.sum(1) + 6) * self.rng.random(len(gain)) ** 0.5
        best = [i for i in np.argsort(-priority)[:WINDOWS_AT_ONCE] if priority[i] > 0]
        self.unqueried[best] &= ~queried[best]
        np.add.at(self.query_counts, self.windows[best][queried[best]], 1)
        id_offset = self.lm.first_extra
        return [self._instance(self.windows[i, self.valid[i]], np.flatnonzero(queried[i]), id_offset) for i in best]

    def _instance(self, window: np.ndarray, queried: np.ndarray, id_offset: int) -> Instance:
        """Build the input that predicts `window[queried]`. `id_offset` moves types to their extra embedding rows."""
        before, after = self.lm.boundary_ids
        ids = np.concatenate([before, window + id_offset, after]).astype(np.int64)
        positions = queried + len(before)
        if self.model.causal:
            positions = np.maximum(positions - 1, 0)
        else:
            ids[positions] = self.model.tokenizer.mask_token_id
        return Instance(Encoded(ids, np.zeros(len(ids), np.int64)), window[queried], positions)
