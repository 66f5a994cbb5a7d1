"""Each metric as a function of sums over examples, so that it can be computed again on any resample of them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from oolong.tasks.answers import score_answers
from oolong.tasks.generation import ROUGES, corpus_scorer, rouge_scores
from oolong.tasks.tags import entity_sets


class Tally(NamedTuple):
    counts: Any  # (examples, k), dense or sparse
    combine: Callable[[np.ndarray], np.ndarray]  # (resamples, k) sums to their scores


def tally(kind: str, metric: str, gold: Sequence[Any], predicted: Sequence[Any], passages: Sequence[str] = ()) -> Tally:
    """`passages` are for questions."""
    pairs = zip(gold, predicted, strict=True)
    if kind == "qa":
        return _mean([score_answers([g], [p], [text])[metric] for (g, p), text in zip(pairs, passages, strict=True)])
    if kind == "generation":
        return (
            _mean([each[metric] for each in rouge_scores(gold, predicted)])
            if metric in ROUGES
            else _corpus(metric, gold, predicted)
        )
    if kind == "tagging" and metric == "accuracy":
        return _ratio([(sum(a == b for a, b in zip(g, p, strict=True)), len(g)) for g, p in pairs])
    if kind == "tagging":
        sets = ([entity_sets(tags)[metric] for tags in pair] for pair in pairs)
        return _ratio([(2 * len(true & found), len(true) + len(found)) for true, found in sets])
    if kind == "regression":
        return _correlation(metric, np.asarray(gold, float), np.asarray(predicted, float))
    return _classes(metric, np.asarray(gold), np.asarray(predicted))


def _divide(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.asarray(np.divide(above, below, out=np.zeros(np.shape(above)), where=below > 0))


def _ratio(parts: Any) -> Tally:
    return Tally(np.asarray(parts, float), lambda sums: _divide(sums[:, 0], sums[:, 1]))


def _mean(values: Any) -> Tally:
    return _ratio(np.column_stack([values, np.ones(len(values))]))


def _classes(metric: str, gold: np.ndarray, predicted: np.ndarray) -> Tally:
    if metric == "accuracy":
        return _mean(gold == predicted)
    rows, classes = np.arange(len(gold)), max(gold.max(), predicted.max(), 1) + 1
    marks = ((np.ones(len(gold)), gold), (np.ones(len(gold)), predicted), (1.0 * (gold == predicted), gold))
    counts = sparse.hstack([sparse.csr_array((ones, (rows, columns)), (len(gold), classes)) for ones, columns in marks])

    def combine(sums: np.ndarray) -> np.ndarray:
        true, found, right = np.split(sums, 3, axis=1)
        if metric == "matthews":
            total = true.sum(1)
            spread = np.sqrt((total**2 - (true**2).sum(1)) * (total**2 - (found**2).sum(1)))
            return _divide(right.sum(1) * total - (true * found).sum(1), spread)
        f1 = _divide(2 * right, true + found)
        return f1[:, 1] if metric == "f1" else _divide(f1.sum(1), (true + found > 0).sum(1))

    return Tally(counts, combine)


def _correlation(metric: str, gold: np.ndarray, predicted: np.ndarray) -> Tally:
    """A resample keeps the whole set's ranks."""
    if metric == "spearman":
        from scipy.stats import rankdata

        gold, predicted = rankdata(gold), rankdata(predicted)
    x, y = ((each - each.mean()) / each.std() if np.ptp(each) else 0 * each for each in (gold, predicted))

    def combine(sums: np.ndarray) -> np.ndarray:
        x, y, xx, yy, xy = (sums[:, 1:] / sums[:, :1]).T
        return _divide(
            xy - x * y, np.sqrt(np.maximum((xx - x * x) * (yy - y * y), 0)) * (xx - x * x > 1e-9) * (yy - y * y > 1e-9)
        )

    return Tally(np.column_stack([np.ones(len(x)), x, y, x * x, y * y, x * y]), combine)


def _corpus(metric: str, references: Sequence[Sequence[str]], predicted: Sequence[str]) -> Tally:
    """By the two steps that sacreBLEU's own bootstrap takes."""
    scorer, streams = corpus_scorer(metric, references)
    counts = np.array(scorer._extract_corpus_statistics(list(predicted), streams), float)
    return Tally(
        counts, lambda sums: np.array([scorer._compute_score_from_stats(row).score for row in sums.tolist()]) / 100
    )
