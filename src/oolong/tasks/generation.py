"""Scoring generated text, by rouge-score and sacreBLEU."""

import statistics
import unicodedata
from collections.abc import Sequence
from itertools import zip_longest

import regex

from oolong.common.errors import require
from oolong.data.words import lacks_spaces, sentences, split_characters, split_words

ROUGES = ("rougeL", "rouge1", "rouge2")


class _AnyScript:
    """rouge-score's own tokenizer drops all but a to z and digits. On ASCII the two agree."""

    def tokenize(self, text: str) -> list[str]:
        plain = regex.sub(r"[^\p{L}\p{M}\p{N}]+", " ", unicodedata.normalize("NFC", text.lower()))
        return [*map(str, split_characters(split_words(plain)))]


def require_scorers() -> None:
    require("rouge_score", "a generation task")
    require("sacrebleu", "a generation task")


def score_texts(references: Sequence[Sequence[str]], predicted: Sequence[str]) -> dict[str, float]:
    """ROUGE is the mean F1 against the best reference, without stemming; chrF and BLEU are the whole set's."""
    from rouge_score.rouge_scorer import RougeScorer
    from sacrebleu.metrics import BLEU, CHRF

    scorer = RougeScorer(list(ROUGES), tokenizer=_AnyScript())
    found = [scorer.score_multi(list(own), text) for own, text in zip(references, predicted, strict=True)]
    streams = [*map(list, zip_longest(*references))]
    unspaced = sum(lacks_spaces(own[0]) for own in references) > len(references) / 2
    bleu = BLEU(tokenize="zh" if unspaced else "13a", force=True)
    return {name: statistics.fmean(each[name].fmeasure for each in found) for name in ROUGES} | {
        "chrf": CHRF().corpus_score(list(predicted), streams).score / 100,
        "bleu": bleu.corpus_score(list(predicted), streams).score / 100,
    }


def copying_baseline(references: Sequence[Sequence[str]], sources: Sequence[str]) -> dict[str, float]:
    """By ROUGE the source's first sentence, as for a summary; by chrF and BLEU all of it, as for a translation."""
    first = score_texts(references, [first_sentence(source) for source in sources])
    return score_texts(references, sources) | {name: first[name] for name in ROUGES}


def first_sentence(text: str) -> str:
    if lacks_spaces(text):
        return str(regex.split(r"(?<=[。！？])", text)[0])
    return " ".join(next(iter(sentences(split_words(text))), []))
