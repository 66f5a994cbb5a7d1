"""nDCG, recall and reciprocal rank. Where documents tie, each is its mean over all the orders of the tie.

A label has the "gains" of a query's relevant documents. For each of those, a prediction has the number of documents
that score higher, "above", and the number that score the same, "tied", which includes the document itself.
"""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from oolong.tasks.metrics.base import EvalPrediction, Metric, SufficientStatistics, mean_over_examples

_DISCOUNTS = 1 / np.log2(np.arange(2, 12))  # of the ranks 1 to 10


def places(scores: np.ndarray, relevant: Sequence[int]) -> dict[str, list[int]]:
    """Return one query's prediction, given every document's score and the positions of the relevant ones."""
    own = scores[list(relevant)]
    contenders = np.sort(scores[scores >= own.min()])
    start, end = (np.searchsorted(contenders, own, side) for side in ("left", "right"))
    return {"above": (len(contenders) - end).tolist(), "tied": (end - start).tolist()}


def _ndcg_at_10(gains: list[float], above: list[int], tied: list[int]) -> float:
    """A gain is the relevance itself, as in trec_eval and BEIR."""
    found = sum(gain * _DISCOUNTS[a : a + t].sum() / t for gain, a, t in zip(gains, above, tied, strict=True))
    best = sorted(gains, reverse=True)[: len(_DISCOUNTS)]
    return float(found / (best @ _DISCOUNTS[: len(best)]))


def _recall_at_1(gains: list[float], above: list[int], tied: list[int]) -> float:
    return sum(1 / t for a, t in zip(above, tied, strict=True) if a == 0) / len(gains)


def _reciprocal_rank(gains: list[float], above: list[int], tied: list[int]) -> float:
    highest = min(above)
    size = tied[above.index(highest)]
    relevant = above.count(highest)
    # For each place in the tie: the chance that it has a relevant document, if no earlier place has one.
    is_hit = relevant / np.arange(size, relevant - 1, -1)
    is_first_hit = is_hit * np.cumprod(np.r_[1, 1 - is_hit[:-1]])
    return float(is_first_hit @ (1 / (highest + 1 + np.arange(len(is_hit)))))


def _mean_over_queries(score: Callable[..., float], prediction: EvalPrediction) -> SufficientStatistics:
    queries = zip(prediction.gold, prediction.predicted, strict=True)
    return mean_over_examples([score(gold["gains"], found["above"], found["tied"]) for gold, found in queries])


NDCG_AT_10 = Metric(functools.partial(_mean_over_queries, _ndcg_at_10))
RECALL_AT_1 = Metric(functools.partial(_mean_over_queries, _recall_at_1))
MRR = Metric(functools.partial(_mean_over_queries, _reciprocal_rank))
