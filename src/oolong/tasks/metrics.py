"""The metrics of each kind of task, all fractions where higher is better, and scores for a label or a number."""

import warnings

import numpy as np

METRICS = {
    "classification": ("accuracy", "matthews", "macro_f1", "f1"),
    "regression": ("pearson", "spearman"),
    "tagging": ("accuracy", "entity_f1", "word_f1"),
    "qa": ("f1", "exact_match"),
    "generation": ("rougeL", "rouge1", "rouge2", "chrf", "bleu"),
}


def baseline_name(kind: str, metric: str) -> str:
    """What the score is shown beside: an answer that needs no model."""
    if kind == "generation":
        return "the first sentence" if metric.startswith("rouge") else "the source copied"
    return {"tagging": "each word's most frequent tag", "qa": "best word overlap"}.get(kind, "constant baseline")


def score(kind: str, gold: np.ndarray, predicted: np.ndarray, classes: int) -> dict[str, float]:
    """Every metric, from scikit-learn and SciPy. `f1` is that of class 1, and exists for two classes only.

    A correlation with a constant is undefined, and is given as 0, as Matthews' is by convention.
    """
    if kind == "regression":
        from scipy import stats

        if np.ptp(gold) == 0 or np.ptp(predicted) == 0:
            return {"pearson": 0.0, "spearman": 0.0}
        gold, predicted = gold.astype(np.float64), predicted.astype(np.float64)
        return {
            "pearson": float(stats.pearsonr(gold, predicted).statistic),
            "spearman": float(stats.spearmanr(gold, predicted).statistic),
        }

    from sklearn import metrics

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a small sample of one class
        scores = {
            "accuracy": metrics.accuracy_score(gold, predicted),
            "matthews": metrics.matthews_corrcoef(gold, predicted),
            "macro_f1": metrics.f1_score(gold, predicted, average="macro", zero_division=0),
        }
        if classes == 2:
            scores["f1"] = metrics.f1_score(gold, predicted, zero_division=0)
    return {name: float(value) for name, value in scores.items()}


def constant_baseline(kind: str, gold: np.ndarray, classes: int) -> dict[str, float]:
    """For each metric, the best that one answer given to every example can score."""
    answers = {0} if kind == "regression" else {int(np.bincount(gold).argmax()), 1}
    scores = [score(kind, gold, np.full_like(gold, answer), classes) for answer in answers]
    return {name: max(each[name] for each in scores) for name in scores[0]}
