"""Telling from their words that two samples of text are in different languages."""

from collections import Counter
from collections.abc import Iterable

from oolong.data.text.words import plain_words

# Against English training sets, English of other domains gave 0.58 or more, and SIB-200's other languages at most 0.34.
MIN_SHARED = 0.45


def is_other_language(texts: Iterable[str], reference: Iterable[str]) -> bool:
    """Return whether the reference has far fewer of the words of `texts` than it has of each of its own texts."""
    counts = Counter(word for text in set(reference) for word in _distinct_words(text))
    words = [word for text in texts for word in _distinct_words(text)]
    if not words or not counts:
        return False
    expected = sum(count for count in counts.values() if count > 1) / counts.total()
    return sum(word in counts for word in words) / len(words) < MIN_SHARED * expected


def _distinct_words(text: str) -> set[str]:
    return {word for word in plain_words(text) if not word.isdecimal()}
