"""ROUGE, chrF and BLEU, through rouge-score and sacreBLEU. A label is a list of references."""

from functools import partial
from itertools import zip_longest
from types import SimpleNamespace

import numpy as np
import regex

from oolong.common.errors import require_package
from oolong.data.text.words import UNSPACED_ALPHABETS, character_tokens, lacks_spaces, plain_words, with_plain_spaces
from oolong.tasks.metrics.base import EvalPrediction, Metric, SufficientStatistics, mean_over_examples

# The scripts without spaces that sacreBLEU's `zh` tokenizer does not cut into characters.
BEYOND_ZH = regex.compile(rf"[{UNSPACED_ALPHABETS}\p{{Hiragana}}\p{{Katakana}}\p{{Yi}}]")


def require_scorers() -> None:
    require_package("rouge_score", "a generation task")
    require_package("sacrebleu", "a generation task")


def _rouge(name: str, prediction: EvalPrediction) -> SufficientStatistics:
    """The mean F1 against each example's best reference, without stemming."""
    require_scorers()
    from rouge_score.rouge_scorer import RougeScorer

    # rouge-score's own tokenizer drops all but a to z and digits. On ASCII the two agree.
    scorer = RougeScorer([name], tokenizer=SimpleNamespace(tokenize=plain_words))
    pairs = zip(prediction.gold, prediction.predicted, strict=True)
    return mean_over_examples([scorer.score_multi(list(references), text)[name].fmeasure for references, text in pairs])


def _corpus_metric(name: str, prediction: EvalPrediction) -> SufficientStatistics:
    """Corpus-level chrF or BLEU as a fraction, by the two calls that sacreBLEU's own bootstrap makes."""
    require_scorers()
    from sacrebleu.metrics import BLEU, CHRF

    unspaced = sum(lacks_spaces(references[0]) for references in prediction.gold) > len(prediction.gold) / 2
    scorer = CHRF() if name == "chrf" else BLEU(tokenize="zh" if unspaced else "13a", force=True)
    predicted = list(prediction.predicted)
    gold = list(prediction.gold)
    if name == "bleu" and unspaced and any(BEYOND_ZH.search(references[0]) for references in gold):
        predicted = _spaced(predicted)
        gold = [*map(_spaced, gold)]
    counts = scorer._extract_corpus_statistics(predicted, [*map(list, zip_longest(*gold))])

    def combine(sums: np.ndarray) -> np.ndarray:
        return np.array([scorer._compute_score_from_stats(row).score for row in sums.tolist()]) / 100

    return SufficientStatistics(np.array(counts, float), combine)


def _spaced(texts: list[str]) -> list[str]:
    return [" ".join(character_tokens(with_plain_spaces(text))) for text in texts]


ROUGES = {name: Metric(partial(_rouge, name)) for name in ("rougeL", "rouge1", "rouge2")}
CORPUS_METRICS = {name: Metric(partial(_corpus_metric, name)) for name in ("chrf", "bleu")}
