"""An evaluation set's scores, its baseline and its table of predictions, for each kind of task."""

from typing import Any

import numpy as np

from oolong.tasks.answers import best_overlap, score_answers
from oolong.tasks.format import TaskFormat
from oolong.tasks.generation import copying_baseline, score_texts
from oolong.tasks.metrics import constant_baseline, score
from oolong.tasks.tags import are_entities, most_frequent_tags, score_tags
from oolong.training.posing import Shifted, targets_of


def judge(
    task_format: TaskFormat, examples: Shifted, answers: Any, training: Shifted, flawless: list[str] | None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """What the record says of this set, and the columns of its predictions."""
    gold: Any = list(examples.column("label"))
    predicted, more, ceiling = answers, {}, None
    if task_format.kind in ("classification", "regression"):
        gold, classes, more = targets_of(task_format, gold), len(task_format.labels), {"logits": list(answers)}
        predicted = answers.argmax(1) if classes else answers[:, 0].astype(np.float64)
        scores, baseline = (
            score(task_format.kind, gold, predicted, classes),
            constant_baseline(task_format.kind, gold, classes),
        )
    elif task_format.kind == "tagging":
        seen = zip(training.column("original"), training.column("label"), strict=True)
        plain = most_frequent_tags(seen, examples.column("original"))
        scores, baseline = (score_tags(gold, tags, are_entities(task_format.labels)) for tags in (predicted, plain))
    elif task_format.kind == "qa":
        asked = list(examples.column("original"))
        passages, guesses = [passage for _, passage in asked], [best_overlap(*each) for each in asked]
        scores, baseline, ceiling = (
            score_answers(gold, each, passages) for each in (predicted, guesses, flawless or [])
        )
    else:
        scores, ceiling = score_texts(gold, predicted), score_texts(gold, flawless or [])
        baseline = copying_baseline(gold, [source for (source,) in examples.column("original")])
    distinct = {tag for tags in predicted for tag in tags} if task_format.kind == "tagging" else set(predicted)
    found = {"examples": len(gold), "scores": scores, "baseline": baseline, "constant": len(distinct) == 1}
    found |= {"ceiling": ceiling} if ceiling else {}
    return found, {"row": list(examples.column("row")), "gold": gold, "prediction": predicted} | more
