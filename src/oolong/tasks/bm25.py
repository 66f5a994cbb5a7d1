"""BM25 (Robertson and Zaragoza, 2009), with Lucene's weights and default parameters, for text in any script."""

import itertools
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from oolong.data.text.words import GLUED_CHARACTER, plain_words

K1 = 1.2
B = 0.75


def terms(text: str) -> list[str]:
    """Return a text's words. In a script without spaces, those are its characters, and each pair of neighbours."""
    words = plain_words(text)
    if not GLUED_CHARACTER.search(text):
        return words
    return words + [
        a + b for a, b in itertools.pairwise(words) if GLUED_CHARACTER.match(a) and GLUED_CHARACTER.match(b)
    ]


def bm25_scores(queries: Sequence[str], documents: Iterable[str]) -> Iterator[np.ndarray]:
    """Yield every document's score for each query. Only the terms of the queries are kept in memory."""
    postings = {term: array("i") for query in queries for term in terms(query)}  # a document, its count, and so on
    sizes = []
    for number, text in enumerate(documents):
        counts = Counter(terms(text))
        sizes.append(counts.total())
        for term in counts.keys() & postings.keys():
            postings[term].extend((number, counts[term]))
    saturation = K1 * (1 - B + B * np.array(sizes) / (np.mean(sizes) or 1))
    for query in queries:
        scores = np.zeros(len(sizes))
        for term in terms(query):
            found, count = np.frombuffer(postings[term], np.intc).reshape(-1, 2).T
            rarity = np.log(1 + (len(sizes) - len(found) + 0.5) / (len(found) + 0.5))
            scores[found] += rarity * count / (count + saturation[found])
        yield scores
