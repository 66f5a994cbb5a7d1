"""Where a model goes wrong on a labelled file: its scores for each class or type, and its worst errors."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from oolong.data.examples import Example
from oolong.tasks.kinds.base import TaskFormat
from oolong.tasks.metrics.base import EvalPrediction, Metric
from oolong.tasks.tags import entities


class Outcome(NamedTuple):
    """One model's answers on a file."""

    task_format: TaskFormat
    prediction: EvalPrediction
    margins: Sequence[float]  # for a classifier: by how much each predicted class's logit exceeds the right one's

    def labelled_parts(self, value: Any) -> set[tuple[str, int, int]]:
        """Return the class, the tags or the entities of a label or a prediction, each with its range of words."""
        task_format = self.task_format
        if not task_format.kind.has_given_words:
            return {(task_format.labels[value], 0, 0)}
        if task_format.kind.has_spans(task_format.labels):
            return set(entities(value))
        return {(tag, i, i + 1) for i, tag in enumerate(value)}


def scores_by_label(outcome: Outcome) -> list[dict[str, Any]]:
    """Return the precision, recall and F1 of each class, tag or entity type, the most frequent first."""
    if not outcome.task_format.labels:
        return []
    gold, predicted, correct = Counter[str](), Counter[str](), Counter[str]()
    for pair in zip(outcome.prediction.gold, outcome.prediction.predicted, strict=True):
        expected, found = map(outcome.labelled_parts, pair)
        for counts, parts in ((gold, expected), (predicted, found), (correct, expected & found)):
            counts.update(name for name, _, _ in parts)
    return [
        {
            "label": name,
            "count": gold[name],
            "precision": correct[name] / max(predicted[name], 1),
            "recall": correct[name] / max(gold[name], 1),
            "f1": 2 * correct[name] / (gold[name] + predicted[name]),
        }
        for name in sorted(gold + predicted, key=lambda name: (-gold[name], name))
    ]


def worst_rows(outcome: Outcome, metric: Metric, count: int) -> list[int]:
    """Return the rows of the worst errors: a classifier's surest, those with most wrong tags, or the lowest scored."""
    kind = outcome.task_format.kind
    prediction = outcome.prediction
    severity: Any = outcome.margins
    if kind.has_given_words:
        pairs = zip(prediction.gold, prediction.predicted, strict=True)
        severity = [len(outcome.labelled_parts(gold) ^ outcome.labelled_parts(found)) for gold, found in pairs]
    elif not outcome.task_format.labels:
        best = 0 if kind.name == "regression" else metric.bounds[1]  # a regression's score is minus its error
        severity = best - kind.example_scores(metric, prediction)
    order = np.argsort(-np.asarray(severity, float), kind="stable")[:count]
    return [row for row in order.tolist() if severity[row] > 0]


def describe_error(outcome: Outcome, example: Example) -> Mapping[str, Any]:
    """Return an example's text, label and prediction. Of a tagger's, only the parts in which they differ."""
    kind = outcome.task_format.kind
    values = [outcome.prediction.gold[example.row], outcome.prediction.predicted[example.row]]
    if kind.has_given_words:
        gold, found = map(outcome.labelled_parts, values)
        words = example.label.words
        in_order = (sorted(parts, key=lambda part: part[1]) for parts in (gold - found, found - gold))
        values = [", ".join(f"{' '.join(words[i:j])}/{name}" for name, i, j in parts) for parts in in_order]
    else:
        values = [kind.display(value, outcome.task_format.labels) for value in values]
    texts = example.fields[:1] if kind.name == "retrieval" else example.fields  # the second is the expected document
    return {"example": example.row + 1, "text": list(texts), "expected": values[0], "predicted": values[1]}
