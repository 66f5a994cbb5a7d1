"""Asking the frozen model what it expects in a doubtful token's place, in the text as deciphered so far."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from oolong.align.passages import Passages
from oolong.models.pretrained import Pretrained
from oolong.models.soft_embeddings import SoftEmbeddingLM
from oolong.models.tokens import Encoded
from oolong.training.hardware import Hardware
from oolong.training.objective import Instance
from oolong.training.runner import MicroBatchRunner

WINDOW = 24  # tokens
MASKS = 5  # in a window
MAX_WINDOWS = 50_000  # to choose from
WINDOWS_AT_ONCE = 100
AUDITED_WINDOWS = 60
SAMPLE_EVERY, SAMPLE = 10, 1500  # answers, for the model's mean prediction


class Listener:
    """Keeps, for each target type, the sum of the model's last states over the places where it was asked."""

    def __init__(self, model: Pretrained, expectations: SoftEmbeddingLM, text: Passages, hardware: Hardware) -> None:
        self.model, self.expectations, self.counts = model, expectations, text.counts()
        self.output_rows, self.bias = expectations.output_rows.cpu(), expectations.bias.cpu()
        self.runner, self.rng = MicroBatchRunner(expectations.forward, hardware), np.random.default_rng(0)
        offsets = text.cut(WINDOW).offsets
        chosen = self.rng.permutation(len(offsets) - 1)[:MAX_WINDOWS]
        places = offsets[chosen, None] + np.arange(WINDOW)
        self.real = places < offsets[chosen + 1, None]
        self.windows = text.ids[np.where(self.real, places, 0)]
        self.unasked = self.real.copy()
        self.heard = np.zeros(len(self.counts))
        self.sums = torch.zeros(len(self.counts), self.output_rows.shape[1])
        self._sample: list[Tensor] = []

    def listen(self, mixtures: sparse.csr_array, certainty: np.ndarray, tokens: int) -> None:
        """Show the model this many tokens, chosen for the most doubt resolved."""
        rows = mixtures @ self.model.embeddings[: mixtures.shape[1]].numpy()
        self.expectations.set_extra_rows(torch.from_numpy(rows))
        known = np.pad(np.where(self.real, certainty[self.windows], 0.3), ((0, 0), (2, 2)), constant_values=0.3)
        clarity = (0.2 + known[:, :-4] + 2 * known[:, 1:-3] + 2 * known[:, 3:-1] + known[:, 4:]).astype(np.float32)
        doubt = np.minimum(self.counts, 300) * (1.02 - certainty)

        items: list[Instance] = []
        while tokens > 0 and (chosen := self._choose(doubt, clarity)):
            items += chosen
            tokens -= sum(len(item.inputs.ids) for item in chosen)

        types, states = self._ask(items)
        self.sums.index_add_(0, types, states)
        self._sample.append(states[::SAMPLE_EVERY].clone())

    def is_informed(self, source: Passages) -> bool:
        """Whether, asked like this, the model predicts the source better than its word counts do.

        ALBERT doesn't: given several masks, it answers the same at all of them.
        """
        windows = list(source.cut(WINDOW))
        chosen = windows[:: max(len(windows) // AUDITED_WINDOWS, 1)]
        tokens, states = self._ask([self._item(ids, np.arange(len(ids))[::-MASKS][::-1], 0) for ids in chosen])
        loss = torch.nn.functional.cross_entropy(self.logits(states), tokens)
        return bool(loss < -np.log(source.counts()[tokens] / len(source.ids)).mean())

    def _ask(self, items: list[Instance]) -> tuple[Tensor, Tensor]:
        """What stands in each place asked about, and the model's state there."""

        def states(part: list[Instance]) -> Tensor:
            return self.expectations.states([item.inputs for item in part], [item.positions for item in part]).cpu()

        passes = self.runner.evaluate(items, states)
        asked = np.concatenate([np.zeros(0, int), *(items[i].targets for indices, _ in passes for i in indices)])
        return torch.from_numpy(asked), torch.cat([self.sums[:0], *(found.float() for _, found in passes)])

    def logits(self, states: Tensor) -> Tensor:
        return torch.addmm(self.bias, states, self.output_rows.T)

    def summary(self) -> tuple[Tensor, Tensor, Tensor]:
        """Each type's mean state; and over all types, each token's mean logit and log of its mean probability."""
        heard = torch.from_numpy(self.heard).float()
        means = self.sums / heard.clamp(min=1)[:, None]
        means[heard == 0] = usual = means[heard > 0].mean(0)
        sample = torch.cat(self._sample)
        sample = sample[:: -(-len(sample) // SAMPLE)]
        total = torch.stack([self.logits(states).softmax(1).sum(0) for states in sample.split(128)]).sum(0)
        return means, self.logits(usual[None])[0], (total / len(sample) + 1e-9).log()

    def _choose(self, doubt: np.ndarray, clarity: np.ndarray) -> list[Instance]:
        worth = (doubt / (self.heard + 2) ** 2).astype(np.float32)[self.windows] * clarity * self.unasked
        asked = worth > 0
        if not self.model.causal:  # it answers only at a mask, and masks side by side tell little
            beside = np.pad(worth, ((0, 0), (1, 1)))
            worth *= (worth > beside[:, :-2]) & (worth >= beside[:, 2:])
            asked = (worth > 0) & (worth >= np.partition(worth, -MASKS)[:, -MASKS, None])
        # Noise keeps one doubtful type from filling all the windows.
        value = (worth * asked).sum(1) / (self.real.sum(1) + 6) * self.rng.random(len(worth)) ** 0.5
        best = [i for i in np.argsort(-value)[:WINDOWS_AT_ONCE] if value[i] > 0]
        self.unasked[best] &= ~asked[best]
        np.add.at(self.heard, self.windows[best][asked[best]], 1)
        first = self.expectations.first_extra
        return [self._item(self.windows[i, self.real[i]], np.flatnonzero(asked[i]), first) for i in best]

    def _item(self, types: np.ndarray, places: np.ndarray, first_id: int) -> Instance:
        before, after = self.expectations.frame
        ids = np.concatenate([before, types + first_id, after]).astype(np.int64)
        positions = places + len(before)
        if self.model.causal:
            positions = np.maximum(positions - 1, 0)
        else:
            ids[positions] = self.model.tokenizer.mask_token_id
        return Instance(Encoded(ids, np.zeros(len(ids), np.int64)), types[places], positions)
