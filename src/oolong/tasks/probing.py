"""Fitting a linear probe to each layer of a frozen model, and reading the layers' mean states."""

from collections.abc import Iterable

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.preprocessing import StandardScaler
from torch import nn

from oolong.models.tokenization.tokens import Tokens
from oolong.models.transfer.probe import mean_state
from oolong.training.objective import Instance, Objective, all_instances
from oolong.training.runner import MicroBatchRunner

REGULARISATION = 0.1  # scikit-learn's C, on standardised states
RIDGE_PENALTIES = np.logspace(0, 5, 11)  # chosen by leave-one-out on the training set
MAX_ITERATIONS = 300
NEVER = -1e9  # the logit of a class that the training sample lacks


class Prober:
    """Sets the layer and the weights of the runner's `LinearProbe`."""

    def __init__(self, runner: MicroBatchRunner, training_set: Objective, classes: int) -> None:
        self.runner = runner
        self.probe = runner.model
        self.classes = classes
        self.items = all_instances(training_set)

    def cache(self, texts: Iterable[Tokens]) -> None:
        """Compute all layers' states once, as far as they fit in the cache."""
        pad = self.runner.forward.padded
        for tokens in texts:
            self.runner.evaluate(
                _instances(tokens), lambda batch: self.probe.features.cache_states(**pad([i.inputs for i in batch]))
            )

    def fit(self, layer: int) -> None:
        """Fit the probe to the layer at this position: by logistic regression or, with no classes, ridge regression."""
        self.probe.layer = layer
        self.probe.head = nn.Identity()
        if self.probe.pooled:
            means = self.runner.forward.sequence_logits
            rows = self.runner.map(self.items, lambda batch: [*means([i.inputs for i in batch]).cpu().numpy()])
        else:
            rows = self.runner.position_logits(self.items)
        scaler = StandardScaler(copy=False)
        targets = np.concatenate([item.targets for item in self.items])
        states = scaler.fit_transform(np.vstack(rows))
        weights = np.zeros((self.classes or 1, states.shape[1]))
        biases = np.full(self.classes or 1, NEVER)
        if self.classes:
            fitted = np.unique(targets)
            biases[fitted] = 0
            if len(fitted) < 3:  # with two classes, only the second has weights
                fitted = fitted[1:]
            model = LogisticRegression(C=REGULARISATION, max_iter=MAX_ITERATIONS, tol=1e-3)
        else:
            fitted = np.array([0])
            model = RidgeCV(RIDGE_PENALTIES)
        if len(fitted):
            model.fit(states, targets)
            weights[fitted] = model.coef_
            biases[fitted] = model.intercept_
        head = nn.Linear(*weights.shape[::-1])
        weights = weights / scaler.scale_
        head.load_state_dict({"weight": torch.tensor(weights), "bias": torch.tensor(biases - weights @ scaler.mean_)})
        self.probe.head = head.to(self.runner.hardware.device)

    def mean_states(self, tokens: Tokens) -> np.ndarray:
        """Return each text's mean state in each layer: (texts, layers, width)."""

        def compute(batch: list[Instance]) -> list[np.ndarray]:
            inputs = self.runner.forward.padded([item.inputs for item in batch])
            states = self.probe.features.states(*inputs.values())
            return list(mean_state(states, inputs["attention_mask"]).transpose(0, 1).cpu().numpy())

        return np.stack(self.runner.map(_instances(tokens), compute))


def _instances(tokens: Tokens) -> list[Instance]:
    return [Instance(tokens[i], np.zeros(0)) for i in range(len(tokens))]
