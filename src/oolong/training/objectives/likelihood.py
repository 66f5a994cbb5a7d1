"""The log-likelihood of texts under a language model, and a head that chooses among several texts."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from oolong.common.iteration import batched
from oolong.models.architecture import family_of
from oolong.models.execution.device import to_device
from oolong.models.execution.forward import ForwardPass
from oolong.models.tokenization.prompts import with_answer
from oolong.models.tokenization.tokenizer import Tokenizer, special_token_ids
from oolong.models.tokenization.tokens import Encoded, Tokens
from oolong.training.objective import Instance, Rows, check_finite
from oolong.training.objectives.language_modeling import TokenPrediction
from oolong.training.objectives.sequence_classification import SequenceClassification
from oolong.training.runner import MicroBatchRunner

MASK_RATE = 0.15
INSTANCES_AT_ONCE = 8192  # a masked model has one for each token, so they are not all built together


class TextLikelihood(TokenPrediction):
    """Scores the tokens of type 1 in each entry, given those of type 0. A long entry is read in sliding windows.

    A masked model gives the pseudo-log-likelihood: each token is masked in turn (Salazar et al., 2020).
    `trained` has, for each example, the entry that training makes likelier.
    """

    def __init__(
        self, tokens: Tokens, tokenizer: Tokenizer, forward: ForwardPass, window: int, trained: Rows = ()
    ) -> None:
        super().__init__(tokens)
        self.tokenizer = tokenizer
        self.window = window
        self.trained = trained
        self.family = family_of(forward.model.config)
        self.decoder_start = forward.decoder_start
        special = special_token_ids(tokenizer)
        self.start, self.end = special.get("bos", special["eos"]), special["eos"]
        self.ties = 0

    def __len__(self) -> int:
        return len(self.trained)

    def items(self, rows: Rows, rng: np.random.Generator) -> list[Instance]:
        if self.family != "encoder":
            return [item for row in rows for item in self._instances(self.trained[row])]
        items = []
        width = self.window - 2
        for ids, is_scored in (self.tokens[self.trained[row]] for row in rows):
            for start in range(0, len(ids), width):
                if len(scored := np.flatnonzero(is_scored[start : start + width])):
                    chosen = rng.choice(scored, math.ceil(MASK_RATE * len(scored)), replace=False)
                    items.append(self._masked(ids[start : start + width], chosen))
        return items

    def predict(self, runner: MicroBatchRunner) -> np.ndarray:
        """Return each entry's log-likelihood, in nats. Equal entries get exactly equal values."""
        first: dict[bytes, int] = {}
        same_as = [first.setdefault(np.stack(self.tokens[i]).tobytes(), i) for i in range(len(self.tokens))]
        totals = np.zeros(len(self.tokens))

        def compute(batch: list[Instance]) -> list[float]:
            logits = runner.forward.token_logits([item.inputs for item in batch], [item.positions for item in batch])
            targets = to_device(np.concatenate([item.targets for item in batch]), logits.device)
            losses = functional.cross_entropy(logits.float(), targets, reduction="none").cpu().double()
            return [-float(part.sum()) for part in losses.split([len(item.targets) for item in batch])]

        numbered = ((entry, item) for entry in first.values() for item in self._instances(entry))
        for chunk in batched(numbered, INSTANCES_AT_ONCE):
            np.add.at(totals, [entry for entry, _ in chunk], runner.map([item for _, item in chunk], compute))
        return check_finite(totals[same_as])

    def truncation_counts(self) -> dict[str, int]:
        unknown = self.tokens.statistics(self.tokenizer)["unknown_tokens"]
        return {
            "unknown tokens, each scored as one token whatever text it stands for": unknown,
            "examples whose likeliest texts tie": self.ties,
        }

    def _instances(self, entry: int) -> Iterator[Instance]:
        ids, is_scored = self.tokens[entry]
        first = int((is_scored == 0).sum())
        window = self.window
        if self.family == "encoder":
            for position in range(first, len(ids)):  # the window is centred on the token
                start = max(min(position - (window - 2) // 2, len(ids) - window + 2), 0)
                yield self._masked(ids[start : start + window - 2], np.array([position - start]))
        elif self.family == "seq2seq":
            if answer := ids[first : first + window].tolist():
                prompt = [*ids[:first][1 - window :].tolist(), self.end]
                inputs, positions = with_answer(prompt, answer, self.decoder_start)
                yield Instance(inputs, np.array(answer), positions)
        else:
            inputs_ids = np.r_[self.start, ids]  # position i predicts ids[i]
            while first < len(ids):  # after the first window, each token has at least half a window before it
                stop = min(max(window, first + window // 2), len(ids))
                start = max(stop - window, 0)
                part = inputs_ids[start:stop]
                yield Instance(Encoded(part, 0 * part), ids[first:stop], np.arange(first, stop) - start)
                first = stop

    def _masked(self, ids: np.ndarray, positions: np.ndarray) -> Instance:
        inputs = np.r_[self.start, ids, self.end]
        inputs[positions + 1] = self.tokenizer.mask_token_id
        return Instance(Encoded(inputs, 0 * inputs), ids[positions], positions + 1)


@dataclass(frozen=True)
class ChoiceClassification:
    """Gives each entry one logit, and trains with a softmax over the entries of an example."""

    tokens: Tokens
    bounds: np.ndarray  # example i has the entries [bounds[i], bounds[i + 1])
    answers: np.ndarray  # the position of the right choice in each example; only needed for training

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def items(self, rows: Rows, rng: np.random.Generator) -> list[Instance]:
        """An instance joins an example's entries, so that they share a micro-batch. `positions` has where each ends."""
        items = []
        for row in rows:
            choices = [self.tokens[entry] for entry in range(self.bounds[row], self.bounds[row + 1])]
            ends = np.cumsum([len(choice.ids) for choice in choices])
            items.append(Instance(Encoded(*np.concatenate(choices, 1)), self.answers[row : row + 1], ends))
        return items

    def loss(self, forward: ForwardPass, items: Sequence[Instance]) -> Tensor:
        choices = [Encoded(*part) for item in items for part in np.split(np.stack(item.inputs), item.positions[:-1], 1)]
        logits = forward.sequence_logits(choices).float()[:, 0].split([len(item.positions) for item in items])
        right = [own.log_softmax(0)[int(item.targets[0])] for own, item in zip(logits, items, strict=True)]
        return -torch.stack(right).sum()

    def predict(self, runner: MicroBatchRunner) -> np.ndarray:
        """Return each entry's logit."""
        return SequenceClassification(self.tokens, np.zeros(len(self.tokens))).predict(runner)[:, 0]
