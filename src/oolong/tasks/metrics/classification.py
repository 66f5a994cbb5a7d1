"""Accuracy, Matthews correlation and F1, as scikit-learn defines them. Classes are numbered from 0."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy import sparse

from oolong.tasks.metrics.base import EvalPrediction, Metric, SufficientStatistics, mean_over_examples, safe_divide


def _from_class_counts(formula: Callable[..., np.ndarray], prediction: EvalPrediction) -> SufficientStatistics:
    """`formula` gets three (resamples, classes) arrays: how often each class is gold, predicted, and both."""
    gold, predicted = np.asarray(prediction.gold), np.asarray(prediction.predicted)
    rows = np.arange(len(gold))
    shape = (len(gold), max(gold.max(), predicted.max(), 1) + 1)
    correct = (gold == predicted).astype(float)
    entries = ((np.ones(len(gold)), gold), (np.ones(len(gold)), predicted), (correct, gold))
    counts = sparse.hstack([sparse.csr_array((values, (rows, classes)), shape) for values, classes in entries])
    return SufficientStatistics(counts, lambda sums: formula(*np.split(sums, 3, axis=1)))


def _matthews(gold: np.ndarray, predicted: np.ndarray, correct: np.ndarray) -> np.ndarray:
    total = gold.sum(1)
    spread = np.sqrt((total**2 - (gold**2).sum(1)) * (total**2 - (predicted**2).sum(1)))
    return safe_divide(correct.sum(1) * total - (gold * predicted).sum(1), spread)


def _macro_f1(gold: np.ndarray, predicted: np.ndarray, correct: np.ndarray) -> np.ndarray:
    return safe_divide(safe_divide(2 * correct, gold + predicted).sum(1), (gold + predicted > 0).sum(1))


def _binary_f1(prediction: EvalPrediction) -> SufficientStatistics:
    def formula(gold: np.ndarray, predicted: np.ndarray, correct: np.ndarray) -> np.ndarray:
        return safe_divide(2 * correct, gold + predicted)[:, prediction.positive]

    return _from_class_counts(formula, prediction)


def _needs_two_classes(labels: Sequence[str]) -> str | None:
    return None if len(labels) == 2 else f"is for two classes, and this task has {len(labels)}; use macro_f1"


ACCURACY = Metric(lambda prediction: mean_over_examples(np.equal(prediction.gold, prediction.predicted)))
# As in GLUE, a model that always gives one answer has a Matthews correlation of 0.
MATTHEWS = Metric(
    partial(_from_class_counts, _matthews), bounds=(-1, 1), is_defined=lambda each: len(set(each.gold)) > 1
)
MACRO_F1 = Metric(partial(_from_class_counts, _macro_f1))
F1 = Metric(_binary_f1, incompatibility=_needs_two_classes, is_defined=lambda each: each.positive in each.gold)
