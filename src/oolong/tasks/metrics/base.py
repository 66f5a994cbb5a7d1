"""What a metric is: a function of sums over examples, so that a bootstrap can recompute it on any resample."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np


class EvalPrediction(NamedTuple):
    """The labels and the predictions of an evaluation set, with one entry for each example."""

    gold: Any
    predicted: Any
    inputs: Sequence[Sequence[str]] = ()  # the unshifted text fields, if the metric has `reads_inputs`
    positive: int | None = 1  # the class that the F1 of a two-class task scores


class SufficientStatistics(NamedTuple):
    """Per-example counts, and the function that turns their sums into a score."""

    counts: Any  # (examples, k), dense or sparse
    combine: Callable[[np.ndarray], np.ndarray]  # (resamples, k) sums to (resamples,) scores


@dataclass(frozen=True)
class Metric:
    """A score of an evaluation set. The stored score and its bootstrap interval both come from `statistics`."""

    statistics: Callable[[EvalPrediction], SufficientStatistics]
    higher_is_better: bool = True
    bounds: tuple[float, float] = (0, 1)
    reads_inputs: bool = False
    qualifier: str = ""  # follows the task's name, to keep these scores apart from those of its other models
    # Given a task's labels: why the metric does not apply to them, or None if it does.
    incompatibility: Callable[[Sequence[str]], str | None] = lambda labels: None
    # Where this is false, as for a correlation with a constant, a record has no score, and `statistics` gives 0.
    is_defined: Callable[[EvalPrediction], bool] = lambda prediction: True

    @property
    def sign(self) -> int:
        """1 or -1: a score times this is larger when the score is better."""
        return 1 if self.higher_is_better else -1

    def score(self, prediction: EvalPrediction) -> float:
        counts, combine = self.statistics(prediction)
        return float(np.clip(combine(np.asarray(counts.sum(0))[None])[0], *self.bounds))


def safe_divide(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide, and give 0 where the denominator is not positive."""
    return np.asarray(np.divide(numerator, denominator, out=np.zeros(np.shape(numerator)), where=denominator > 0))


def ratio_of_sums(pairs: Any) -> SufficientStatistics:
    """For a metric to which each example adds a (numerator, denominator) pair."""
    return SufficientStatistics(np.asarray(pairs, float), lambda sums: safe_divide(sums[:, 0], sums[:, 1]))


def mean_over_examples(values: Any) -> SufficientStatistics:
    return ratio_of_sums(np.column_stack([values, np.ones(len(values))]))
