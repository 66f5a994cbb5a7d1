"""Scoring a model on one evaluation set, beside the baseline and the best possible score."""

from typing import Any, NotRequired, TypedDict

from oolong.tasks.kinds.base import ShiftedSplit
from oolong.tasks.metrics.base import EvalPrediction


class Evaluation(TypedDict):
    """The result on one evaluation set. Scores are by metric."""

    examples: int
    scores: dict[str, float | None]  # None if it is undefined
    baseline: dict[str, float]
    chance: NotRequired[dict[str, float]]  # what a model that knows nothing would score, if not the baseline
    ceiling: NotRequired[dict[str, float]]  # what a flawless model would score
    constant: bool  # all its predictions are the same
    truncated: float  # the share of tokens that were cut off


class Scored(TypedDict):
    """The results on one version of the evaluation sets."""

    evaluations: dict[str, Evaluation]
    counts: dict[str, int]  # of what limited the scores, by its description
    without_vector: float | None  # the share of words that a word-level model has no vector for
    other_texts: NotRequired[dict[str, "Scored"]]  # by the text's key
    layers: NotRequired[dict[str, "Scored"]]  # of a probe


def evaluate(
    split: ShiftedSplit, objective: Any, runner: Any, train: ShiftedSplit
) -> tuple[Evaluation, dict[str, Any]]:
    """Predict and score. Return the set's entry in the job's record, and the columns of its predictions."""
    kind = split.task_format.kind
    metrics = kind.metrics_for(split.task_format, objective)
    gold = kind.gold(split)
    columns = kind.predict(split, objective, runner)
    inputs = list(split.column("original")) if any(metric.reads_inputs for metric in metrics.values()) else []

    def scores(predictions: dict[str, Any]) -> dict[str, float]:
        return {
            name: metric.score(EvalPrediction(gold, predictions[name], inputs, split.task_format.positive))
            for name, metric in metrics.items()
        }

    own = EvalPrediction(gold, columns["prediction"], inputs, split.task_format.positive)
    record = Evaluation(
        examples=len(gold),
        scores={name: metric.score(own) if metric.is_defined(own) else None for name, metric in metrics.items()},
        baseline=scores(kind.baselines(split, train)),
        constant=kind.is_constant(columns["prediction"]),
        truncated=1 - len(split.tokens.ids) / max(int(split.tokens.full_lengths.sum()), 1),
    )
    if (guesses := kind.chance(split)) is not None:
        record["chance"] = scores(dict.fromkeys(metrics, guesses))
    if (best := kind.best_possible(split, objective)) is not None:
        record["ceiling"] = scores(dict.fromkeys(metrics, best))
    return record, {"row": list(split.column("row"))[: len(gold)], "gold": gold} | columns
