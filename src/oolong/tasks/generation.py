"""Scoring generated text, by rouge-score and sacreBLEU."""

import statistics
import unicodedata
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import regex

from oolong.common.errors import require_package
from oolong.data.words import lacks_spaces, split_characters, split_sentences, split_words

ROUGES = ("rougeL", "rouge1", "rouge2")


class _AnyScript:
    """rouge-score's own tokenizer drops all but a to z and digits. On ASCII the two agree."""

    def tokenize(self, text: str) -> list[str]:
        plain = regex.sub(r"[^\p{L}\p{M}\p{N}]+", " ", unicodedata.normalize("NFC", text.lower()))
        return [*map(str, split_characters(split_words(plain)))]


def require_scorers() -> None:
    require_package("rouge_score", "a generation task")
    require_package("sacrebleu", "a generation task")


def score_texts(references: Sequence[Sequence[str]], predicted: Sequence[str]) -> dict[str, float]:
    """ROUGE is the mean F1 against the best reference, without stemming; chrF and BLEU are the whole set's."""
    found = rouge_scores(references, predicted)
    scores = {name: statistics.fmean(each[name] for each in found) for name in ROUGES}
    for name in ("chrf", "bleu"):
        scorer, streams = corpus_scorer(name, references)
        scores[name] = scorer.corpus_score(list(predicted), streams).score / 100
    return scores


def rouge_scores(references: Sequence[Sequence[str]], predicted: Sequence[str]) -> list[dict[str, float]]:
    require_scorers()
    from rouge_score.rouge_scorer import RougeScorer

    scorer = RougeScorer(list(ROUGES), tokenizer=_AnyScript())
    found = (scorer.score_multi(list(own), text) for own, text in zip(references, predicted, strict=True))
    return [{name: score.fmeasure for name, score in each.items()} for each in found]


def corpus_scorer(metric: str, references: Sequence[Sequence[str]]) -> tuple[Any, list[list[str | None]]]:
    """sacreBLEU's scorer, and the references as it takes them."""
    require_scorers()
    from sacrebleu.metrics import BLEU, CHRF

    unspaced = sum(lacks_spaces(own[0]) for own in references) > len(references) / 2
    scorer = CHRF() if metric == "chrf" else BLEU(tokenize="zh" if unspaced else "13a", force=True)
    return scorer, [*map(list, zip_longest(*references))]


def copying_baseline(references: Sequence[Sequence[str]], sources: Sequence[str]) -> dict[str, float]:
    """By ROUGE the source's first sentence, as for a summary; by chrF and BLEU all of it, as for a translation."""
    first = score_texts(references, [first_sentence(source) for source in sources])
    return score_texts(references, sources) | {name: first[name] for name in ROUGES}


def first_sentence(text: str) -> str:
    if lacks_spaces(text):
        return str(regex.split(r"(?<=[。！？])", text)[0])
    return " ".join(next(iter(split_sentences(split_words(text))), []))
