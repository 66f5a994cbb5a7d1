"""SQuAD's exact match and F1 (Rajpurkar et al., 2016). A label is a list of reference answers."""

import operator
import string
from collections import Counter
from collections.abc import Callable
from functools import partial

import regex

from oolong.data.text.words import character_tokens, is_latin, lacks_spaces, with_plain_spaces
from oolong.tasks.metrics.base import EvalPrediction, Metric, SufficientStatistics, mean_over_examples

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLE = regex.compile(r"\b(a|an|the)\b")


def answer_words(text: str, unspaced: bool = False, latin: bool = True) -> list[str]:
    """Split an answer into words, without case, punctuation and English articles. The flags describe its passage.

    In the Latin script only ASCII punctuation is removed, as in SQuAD. In other scripts all of it is, and where there
    are no spaces, characters count, as in MLQA.
    """
    plain = text.lower().translate(_NO_PUNCTUATION)
    if unspaced or not latin:
        plain = regex.sub(r"\p{P}", "", with_plain_spaces(plain))
    return character_tokens(plain) if unspaced else list(_ARTICLE.sub(" ", plain).split())


def _best_reference(compare: Callable[..., float], prediction: EvalPrediction) -> SufficientStatistics:
    """Score each answer against its best reference. If a question has none, the right answer is the empty string."""
    scores = []
    examples = zip(prediction.gold, prediction.predicted, prediction.inputs, strict=True)
    for references, answer, (_, passage) in examples:
        split = partial(answer_words, unspaced=lacks_spaces(passage), latin=is_latin(passage))
        gold = [words for text in references if (words := split(text))] or [[]]
        scores.append(max(compare(split(answer), words) for words in gold))
    return mean_over_examples(scores)


def _f1(words: list[str], reference: list[str]) -> float:
    shared = (Counter(words) & Counter(reference)).total()
    return 2 * shared / (len(words) + len(reference)) if words or reference else 1.0


ANSWER_F1 = Metric(partial(_best_reference, _f1), reads_inputs=True)
EXACT_MATCH = Metric(partial(_best_reference, operator.eq), reads_inputs=True)
