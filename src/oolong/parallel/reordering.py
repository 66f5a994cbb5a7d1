"""Puts the words of a text into the order of its translation. No word is lost or added."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Iterable, Sequence

import regex

from oolong.data.formats.lexicons import headword
from oolong.data.text.words import GLUED_CHARACTER, WORD_WITH_LETTERS
from oolong.parallel.segmentation import Sentence
from oolong.parallel.word_links import Alignment

_NEW_LETTERS = [chr(code) for code in range(0x10450, 0x10464)]  # Shavian, in which no task's text is written


def trailing_words(sentences: Iterable[Sentence]) -> set[str]:
    """Return the words that end a clause more often than they start one, as a postposition does."""
    balance = Counter[str]()
    for sentence in sentences:
        words = ["", *map(headword, sentence.words), ""]
        for before, word, after in zip(words, words[1:], words[2:], strict=False):
            balance[word] += _is_punctuation(after) - _is_punctuation(before)
    return {word for word, count in balance.items() if count > 0}


def order_following(alignment: Alignment, trailing: set[str]) -> list[int]:
    """Return the positions of the source words, in the order of the target words that they are linked to.

    A word with no link stays before the next word that has one or, if it is in `trailing`, after the previous one.
    """
    words = alignment.source.words
    places = list[float]()
    waiting = 0
    for word, partner in zip(words, alignment.partners, strict=True):
        if partner is not None:
            places += [partner] * (waiting + 1)
            waiting = 0
        elif places and not waiting and headword(word) in trailing:
            places.append(places[-1])
        else:
            waiting += 1
    last_place = places[-1] if places else 0
    places += [last_place] * waiting
    return sorted(range(len(words)), key=places.__getitem__)


def reordered_text(sentence: Sentence, order: Sequence[int]) -> str:
    """Join the words in this order. Those that were neighbours keep what was between them."""
    text = sentence.text
    spans = sentence.spans
    words = sentence.words
    if list(order) == sorted(order):
        return text

    def gap_before(i: int) -> str:
        return text[spans[i - 1][1] : spans[i][0]] if 0 < i < len(spans) else " "

    def separator(left: int, right: int) -> str:
        if right == left + 1:
            return gap_before(right)
        closes = _is_punctuation(words[right]) and not gap_before(right) and gap_before(right + 1)
        opens = _is_punctuation(words[left]) and not gap_before(left + 1) and gap_before(left)
        glued = GLUED_CHARACTER.match(words[right]) or GLUED_CHARACTER.search(words[left])
        return "" if closes or opens or glued else " "

    return words[order[0]] + "".join(separator(left, right) + words[right] for left, right in itertools.pairwise(order))


def swapped_share(orders: Iterable[Sequence[int]]) -> float:
    """Return the share of the pairs of words that these orders put the other way round."""
    counts = Counter(first > second for order in orders for first, second in itertools.combinations(order, 2))
    return counts[True] / max(counts.total(), 1)


def renamed(text: str) -> str:
    """Replace each word by an unrelated string of its length, and keep the order, the numbers and the punctuation."""

    def rename(match: regex.Match[str]) -> str:
        hashed = hashlib.shake_128(headword(match[0]).encode()).digest(max(len(match[0]), 3))
        return "".join(_NEW_LETTERS[byte % len(_NEW_LETTERS)] for byte in hashed)

    return str(WORD_WITH_LETTERS.sub(rename, text))


def _is_punctuation(word: str) -> bool:
    return not any(map(str.isalnum, word))
