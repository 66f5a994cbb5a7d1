"""Per-word accuracy and entity F1. Labels and predictions are lists of tags."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from oolong.tasks.metrics.base import EvalPrediction, Metric, SufficientStatistics, ratio_of_sums
from oolong.tasks.tags import Tags, are_entities, entities


def _accuracy(prediction: EvalPrediction) -> SufficientStatistics:
    pairs = zip(prediction.gold, prediction.predicted, strict=True)
    return ratio_of_sums([(sum(a == b for a, b in zip(*pair, strict=True)), len(pair[0])) for pair in pairs])


def _f1(find: Callable[[Tags], Iterable[object]], prediction: EvalPrediction) -> SufficientStatistics:
    """Micro-averaged F1 over the items that `find` extracts from each sentence's tags."""
    pairs = ((set(find(a)), set(find(b))) for a, b in zip(prediction.gold, prediction.predicted, strict=True))
    return ratio_of_sums([(2 * len(gold & predicted), len(gold) + len(predicted)) for gold, predicted in pairs])


def _entity_words(tags: Tags) -> list[tuple[str, int]]:
    """The type and position of each word that is inside an entity."""
    return [(entity_type, i) for entity_type, start, end in entities(tags) for i in range(start, end)]


def _needs_entities(labels: Sequence[str]) -> str | None:
    return None if are_entities(labels) else "needs tags such as O, B-PER and I-PER; use accuracy"


def _has_entities(prediction: EvalPrediction) -> bool:
    return any(map(entities, prediction.gold))


TAG_ACCURACY = Metric(_accuracy)
ENTITY_F1 = Metric(partial(_f1, entities), incompatibility=_needs_entities, is_defined=_has_entities)
WORD_F1 = Metric(partial(_f1, _entity_words), incompatibility=_needs_entities, is_defined=_has_entities)
