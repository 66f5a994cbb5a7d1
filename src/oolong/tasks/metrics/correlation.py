"""Pearson and Spearman correlation. A correlation with a constant is undefined."""

import numpy as np

from oolong.tasks.metrics.base import EvalPrediction, Metric, SufficientStatistics, safe_divide


def _pearson(prediction: EvalPrediction) -> SufficientStatistics:
    sides = (np.asarray(values, float) for values in (prediction.gold, prediction.predicted))
    # Standardising first keeps the sums of squares accurate.
    x, y = ((values - values.mean()) / values.std() if np.ptp(values) else 0 * values for values in sides)

    def combine(sums: np.ndarray) -> np.ndarray:
        x, y, xx, yy, xy = (sums[:, 1:] / sums[:, :1]).T
        variances = np.array([xx - x * x, yy - y * y])
        return safe_divide(xy - x * y, np.sqrt(np.where(variances > 1e-9, variances, 0).prod(0)))

    return SufficientStatistics(np.column_stack([np.ones(len(x)), x, y, x * x, y * y, x * y]), combine)


def _spearman(prediction: EvalPrediction) -> SufficientStatistics:
    """A resample keeps the ranks that its examples have in the whole set."""
    from scipy.stats import rankdata

    return _pearson(EvalPrediction(rankdata(prediction.gold), rankdata(prediction.predicted)))


def _both_vary(prediction: EvalPrediction) -> bool:
    return bool(np.ptp(prediction.gold) and np.ptp(prediction.predicted))


PEARSON = Metric(_pearson, bounds=(-1, 1), is_defined=_both_vary)
SPEARMAN = Metric(_spearman, bounds=(-1, 1), is_defined=_both_vary)
