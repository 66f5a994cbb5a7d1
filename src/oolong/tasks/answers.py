"""Scoring answers by SQuAD's exact match and F1 (Rajpurkar et al., 2016)."""

import statistics
import string
from collections import Counter
from collections.abc import Sequence

import regex

from oolong.data.words import lacks_spaces, split_characters, split_sentences, split_words

BASELINE_WORDS = 4
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLE = regex.compile(r"\b(a|an|the)\b")


def answer_words(text: str, unspaced: bool = False) -> list[str]:
    """Without case, punctuation and English articles. Where there are no spaces, characters count, as in MLQA."""
    plain = text.lower().translate(_NO_PUNCTUATION)
    if unspaced:
        return [*map(str, split_characters(split_words(regex.sub(r"\p{P}", "", plain))))]
    return list(_ARTICLE.sub(" ", plain).split())


def score_answers(gold: Sequence[Sequence[str]], predicted: Sequence[str], passages: Sequence[str]) -> dict[str, float]:
    """Each answer is scored against its best reference. A question with none is answered by the empty string."""
    exact, f1 = [], []
    for references, answer, passage in zip(gold, predicted, passages, strict=True):
        unspaced = lacks_spaces(passage)
        words = answer_words(answer, unspaced)
        right = [found for text in references if (found := answer_words(text, unspaced))] or [[]]
        exact.append(words in right)
        f1.append(max(_f1(words, each) for each in right))
    return {"f1": statistics.fmean(f1), "exact_match": statistics.fmean(exact)}


def _f1(words: list[str], reference: list[str]) -> float:
    shared = (Counter(words) & Counter(reference)).total()
    return 2 * shared / (len(words) + len(reference)) if words or reference else 1.0


def best_overlap(question: str, passage: str) -> str:
    """The baseline: a few words that are not the question's, from the place with the most of its words around."""
    unspaced = lacks_spaces(passage)
    words = split_characters(split_words(passage)) if unspaced else split_words(passage)
    asked = set(answer_words(question, unspaced))
    counts = Counter(" ".join(answer_words(word, unspaced)) for word in words)
    best: tuple[float, float, str] = (-1, 0, "")
    for sentence in split_sentences(words):
        plain = [" ".join(answer_words(word, unspaced)) for word in sentence]
        matches = [i for i, word in enumerate(plain) if word in asked]
        overlap = sum(1 / counts[word] for word in sorted(asked.intersection(plain)))  # a rare word says more
        for start in (i for i, word in enumerate(plain) if word and word not in asked):
            end = min([*(i for i in matches if i > start), start + BASELINE_WORDS, len(plain)])
            near = sum(1 / counts[plain[i]] / (start - i if i < start else i - end + 1) for i in matches)
            if (overlap, near) > best[:2]:
                best = (overlap, near, ("" if unspaced else " ").join(sentence[start:end]))
    return best[2]
